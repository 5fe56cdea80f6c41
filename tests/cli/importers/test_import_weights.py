"""No learned value reaches a tree, and what stands in for one raises no false alarm."""

import json
import re
import struct

import numpy as np
import onnx
import pytest
from harness import CONDA, Tree, require, run
from importing import bring, cases_in
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

LIBRARY = CONDA / "onnxruntime/lib/libonnxruntime.so.1"
ORT = ("--plugin", "onnxruntime", "--engine-library", LIBRARY, "--only-engine", "ORT_CPU")
ML = "ai.onnx.ml"


class Marked:
    """A random chain of layers on [2, width]. `structure` picks them, and `training` their weights."""

    def __init__(self, structure, training):
        self.choose, self.train = np.random.default_rng(structure), np.random.default_rng(training)
        self.nodes, self.weights, self.outputs, self.marks = [], [], [], []
        self.x, self.width = "x", 3
        layers = [getattr(self, name) for name in dir(self) if name.startswith("layer_")]
        for index in self.choose.permutation(len(layers))[:8]:
            self.x = layers[index]()

    def floats(self, *dims):
        self.marks.append(self.train.uniform(1100, 1900, dims).astype(np.float32))
        return self.marks[-1]

    def integers(self, *dims, dtype=np.int64):
        self.marks.append(self.train.integers(70_001, 79_999, dims).astype(dtype))
        return self.marks[-1]

    def stored(self, array):
        """In each way that exporters have."""
        name, way = f"w{len(self.weights) + len(self.nodes)}", self.choose.integers(3)
        tensor = numpy_helper.from_array(np.asarray(array), name)
        if way == 0:
            return self.node("Constant", value=tensor)
        self.weights.append(tensor)
        return self.node("Identity", name) if way == 1 else name

    def node(self, op, *inputs, domain="", outputs=1, **attributes):
        names = [f"n{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
        return names[0]

    def aside(self, name, element, *dims):
        self.outputs.append(helper.make_tensor_value_info(name, element, dims))
        return self.x

    def layer_dense(self):
        before, self.width = self.width, int(self.choose.integers(1, 6))
        product = self.node("MatMul", self.x, self.stored(self.floats(before, self.width)))
        return self.node("Add", product, self.stored(self.floats(self.width)))

    def layer_slope(self):
        return self.node("PRelu", self.x, self.stored(self.floats(1)))

    def layer_temperature(self):
        return self.node("Mul", self.x, self.node("Neg", self.stored(self.floats())))

    def layer_clip(self):
        return self.node("Clip", self.x, self.stored(-self.floats()), self.stored(self.floats()))

    def layer_power(self):
        return self.node("Pow", self.x, self.stored(self.floats()))

    def layer_norm(self):
        return self.node(
            "BatchNormalization", self.x, *(self.stored(self.floats(self.width)) for _ in range(4))
        )

    def layer_attention(self):
        scores = self.node("MatMul", self.x, self.node("Transpose", self.x))
        weights = self.node("Softmax", self.node("Mul", scores, self.stored(self.floats())))
        return self.node("MatMul", weights, self.x)

    def layer_spread(self):
        value = numpy_helper.from_array(self.floats(1))
        return self.node("Add", self.x, self.node("ConstantOfShape", self.node("Shape", self.x), value=value))

    def layer_quantised(self):
        scales = self.floats(), self.floats()
        of_x, of_w = (
            [self.stored(s), self.stored(self.train.integers(1, 255, dtype=np.uint8))] for s in scales
        )
        x = self.node("DequantizeLinear", self.node("QuantizeLinear", self.x, *of_x), *of_x)
        w = self.stored(self.train.integers(0, 256, (self.width, 40), np.uint8))
        bias = self.stored(self.integers(40, dtype=np.int32)), self.stored(scales[0] * scales[1])
        self.width = 40
        return self.node(
            "Gemm", x, self.node("DequantizeLinear", w, *of_w), self.node("DequantizeLinear", *bias)
        )

    def layer_label_table(self):
        best = self.node("ArgMax", self.x, axis=1, keepdims=0)
        labels = self.node("Gather", self.stored(self.integers(self.width)), best)
        return self.aside(self.node("Add", labels, self.stored(self.integers())), TensorProto.INT64, 2)

    def layer_pruned(self):
        kept = self.stored(self.train.integers(0, self.width, 4))
        self.width = 4
        return self.node("Gather", self.x, kept, axis=1)

    def layer_branch(self):
        def branch():
            weight = numpy_helper.from_array(self.floats(self.width), f"b{len(self.marks)}")
            node = helper.make_node("Add", [self.x, weight.name], [weight.name + "_sum"])
            result = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, [2, self.width])
            return helper.make_graph([node], "branch", [], [result], [weight])

        return self.node("If", "flag", then_branch=branch(), else_branch=branch())

    def layer_regressor(self):
        learned = {"coefficients": self.floats(self.width).tolist(), "intercepts": self.floats(1).tolist()}
        return self.aside(self.node("LinearRegressor", self.x, domain=ML, **learned), TensorProto.FLOAT, 2, 1)

    def layer_scaler(self):
        learned = {key: self.floats(self.width).tolist() for key in ("offset", "scale")}
        return self.aside(self.node("Scaler", self.x, domain=ML, **learned), TensorProto.FLOAT, 2, self.width)

    def layer_forest(self):
        trees = int(self.train.integers(1, 9))
        nodes = {"nodeids": [0, 1, 2], "featureids": [0] * 3, "modes": ["BRANCH_LT", "LEAF", "LEAF"]}
        nodes |= {"truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
        learned = {f"nodes_{key}": values * trees for key, values in nodes.items()}
        learned |= {
            "nodes_treeids": sorted([*range(trees)] * 3),
            "nodes_values": self.floats(3 * trees).tolist(),
        }
        learned |= {"target_treeids": sorted([*range(trees)] * 2), "target_nodeids": [1, 2] * trees}
        learned |= {"target_ids": [0, 0] * trees, "target_weights": self.floats(2 * trees).tolist()}
        forest = self.node("TreeEnsembleRegressor", self.x, domain=ML, n_targets=1, **learned)
        return self.aside(forest, TensorProto.FLOAT, 2, 1)

    def layer_encoder(self):
        learned = {"keys_floats": self.floats(3).tolist(), "values_int64s": self.integers(3).tolist()}
        return self.aside(
            self.node("LabelEncoder", self.x, domain=ML, **learned), TensorProto.INT64, 2, self.width
        )

    def save(self, path):
        self.aside(self.x, TensorProto.FLOAT, 2, self.width)
        inputs = [("x", TensorProto.FLOAT, [2, 3]), ("flag", TensorProto.BOOL, [])]
        return save(path, self.nodes, inputs, self.outputs, self.weights)


def save(path, nodes, inputs, outputs, weights, opset=17):
    graph = helper.make_graph(
        nodes, "g", [helper.make_tensor_value_info(*each) for each in inputs], outputs, weights
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ML, 3)]
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


@pytest.mark.parametrize("structure", range(25))
def test_no_mark_is_in_the_tree_and_retraining_changes_nothing(tmp_path, structure):
    trees = []
    for training in (1, 2):
        model = Marked(structure, training)
        trees.append(Tree(tmp_path / f"tree{training}"))
        said = bring(trees[-1], model.save(tmp_path / "m.onnx")).out
        assert "0% left out" in said and "as a whole is left out" not in said
    # Since the two models differ in every learned value, equal trees hold none, in any encoding.
    assert trees[0].snapshot() == trees[1].snapshot()
    text = b"".join(trees[1].snapshot().values()).decode()
    numbers = {abs(float(number)) for number in re.findall(r"(?<!\w)\d+\.?\d*(?!\w)", text)}
    for mark in np.concatenate([marks.ravel() for marks in model.marks]):
        assert not any(abs(number - mark) < 0.01 for number in numbers)
        assert struct.pack("<f", mark).hex() not in text


@pytest.mark.parametrize("structure", range(6))
def test_the_engine_runs_every_stand_in(tree, tmp_path, structure):
    require(LIBRARY.exists(), "ONNX Runtime")
    bring(tree, Marked(structure, 1).save(tmp_path / "m.onnx"))
    assert set(run(tree, *ORT, code=0).outcomes().values()) == {"passed"}


def network(path):
    """Two convolutions with a residual, pooling, and two dense layers."""
    draw = np.random.default_rng(0)
    dims = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 8, 3, 3), "b2": (8,), "w3": (10, 128), "b3": (10,)}
    dims["w4"] = (10, 32)
    weights = [numpy_helper.from_array(draw.normal(0, 0.3, d).astype(np.float32), n) for n, d in dims.items()]
    layers = [
        ("Conv", "x w1 b1", "c1", {"pads": [1] * 4}),
        ("Relu", "c1", "r", {}),
        ("Conv", "r w2 b2", "c2", {"pads": [1] * 4}),
        ("Add", "c2 r", "sum", {}),
        ("MaxPool", "sum", "pooled", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("Sigmoid", "pooled", "s", {}),
        ("Flatten", "s", "flat", {}),
        ("Gemm", "flat w3 b3", "dense", {"transB": 1}),
        ("MatMul", "dense w4", "y", {}),
    ]
    nodes = [helper.make_node(op, reads.split(), [made], made, **more) for op, reads, made, more in layers]
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 32])
    return save(path, nodes, [("x", TensorProto.FLOAT, [2, 3, 8, 8])], [result], weights, opset=21)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = list(np.random.default_rng(1).normal(0, 1, (4, 2, 3, 8, 8)).astype(np.float32))

    def get_next(self):
        return {"x": self.left.pop()} if self.left else None


S8, U8 = QuantType.QInt8, QuantType.QUInt8
STATIC_MODES = [
    {"quant_format": form, "activation_type": activations, "weight_type": weights, **more}
    for form in QuantFormat
    for activations, weights in [(U8, U8), (U8, S8), (S8, S8)]
    for more in [{}, {"per_channel": True}, {"per_channel": True, "reduce_range": True}]
]
STATIC_MODES += [
    {"extra_options": {"ActivationSymmetric": True}},
    {"activation_type": QuantType.QUInt16, "weight_type": QuantType.QInt16},
    {"activation_type": U8, "weight_type": QuantType.QInt4},
]
DYNAMIC_MODES = [
    {"weight_type": weights, "op_types_to_quantize": ["MatMul"] + ["Conv"] * (weights == U8), **more}
    for weights in (U8, S8)
    for more in [{}, {"per_channel": True}, {"reduce_range": True}]
]


def name_of(mode):
    return "-".join(key if value is True else str(value) for key, value in mode.items())


@pytest.mark.parametrize("mode", STATIC_MODES + DYNAMIC_MODES, ids=name_of)
def test_no_mode_of_onnx_runtimes_quantiser_gives_a_false_alarm(tree, tmp_path, mode):
    require(LIBRARY.exists(), "ONNX Runtime")
    files = network(tmp_path / "float.onnx"), tmp_path / "quantised.onnx"
    if mode in STATIC_MODES:
        quantization.quantize_static(*files, Samples(), **mode)
    else:
        quantization.quantize_dynamic(*files, **mode)
    bring(tree, files[1])
    # ONNX Runtime documents that signed weights of all 8 bits saturate on a CPU without VNNI.
    weights = onnx.load(files[1]).graph.initializer
    may_saturate = any(w.data_type == TensorProto.INT8 for w in weights) and not mode.get("reduce_range")
    for record in run(tree, *ORT).records:
        is_whole_without_vnni = "OnnxModel" in record["key"] and "vnni" not in record["arch"]
        shows_saturation = record.get("failed_pass") == "full-range" or is_whole_without_vnni
        assert record["outcome"] == "passed" or (may_saturate and shows_saturation), (
            record["key"],
            record["reason"],
        )


@pytest.mark.parametrize("factor", [1, 4])
def test_a_bias_scale_is_the_product_of_the_others_only_if_it_is_in_the_model(tree, tmp_path, factor):
    files = network(tmp_path / "float.onnx"), tmp_path / "quantised.onnx"
    quantization.quantize_static(*files, Samples(), per_channel=True)
    model = onnx.load(files[1])
    [scale] = [each for each in model.graph.initializer if each.name == "b1_quantized_scale"]
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(factor), scale.name))
    onnx.save(model, files[1])
    bring(tree, files[1])
    [case] = [case for case in cases_in(tree) if "LinearConvQuantize" in case.key and "#2x3x8x8" in case.key]
    fills = [
        case.metadata["inputs"][str(t["uid"])] for t in case.graph["tensors"] if t["name"].startswith("scale")
    ]
    x, w, bias = (fill.get("values", fill.get("value")) for fill in fills[:3])
    assert (bias is not None and np.allclose(bias, np.multiply(x, w), rtol=1e-6, atol=0)) == (factor == 1)


def test_an_axis_that_is_symbolic_in_the_model_is_so_in_each_node(tree, tmp_path):
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    bring(
        tree,
        save(tmp_path / "m.onnx", nodes, [("x", TensorProto.FLOAT, ["past", 4])], [result], []),
        "--dim=past=3",
    )
    [form] = [case.graph["native"]["onnx"] for case in cases_in(tree)]
    assert [bool(name) for name in form["inputs"][0]["axis_names"]] == [True, False], json.dumps(form)
