"""Whole ONNX models, judged on their real weights, and ops that only onnx.reference knows."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from harness import claimgate, commit, edit, entry, python_engine, run
from importing import bring, cases_in
from onnx import numpy_helper

WHOLE = "--filter=*OnnxModel*"
TYPES = {"float": np.float32, "float16": np.float16}

# It runs each model with onnxruntime, after `spoil` has had its way with it.
ENGINE = """
import onnx, onnxruntime
from onnx import helper, numpy_helper

def scale(model, op, nth, factor):
    nodes = [node for node in model.graph.node if node.op_type == op]
    if nth < len(nodes):
        name, nodes[nth].output[0] = nodes[nth].output[0], "unscaled"
        constant = helper.make_node("Constant", [], ["f"], value_float=factor)
        cast = helper.make_node("CastLike", ["f", "unscaled"], ["factor"])
        model.graph.node.extend([constant, cast, helper.make_node("Mul", ["unscaled", "factor"], [name])])

class Whole(claimgate.Engine):
    def query(self, graph): return graph.onnx() and "session"
    def build(self, graph): return graph.onnx()
    def execute(self, graph, given, buffers):
        model, outputs = onnx.ModelProto.FromString(given), given.outputs(buffers)
        SPOIL
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for view, result in zip(outputs.values(), session.run(list(outputs), given.inputs(buffers))):
            view[...] = result.reshape(view.shape)
engine.__class__ = Whole
"""


def judge(tree, spoil="pass", *flags):
    [record] = run(tree, *python_engine(ENGINE.replace("SPOIL", spoil)), WHOLE, *flags).records
    return record


def save(signature, body, weights, file="model.onnx", **options):
    """Each node is named after its first output."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> m {signature} {{ {body} }}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    onnx.save(model, file, **options)
    return file


def transformer(data_type="float", layers=4, seed=0, **options):
    """With a mask of the type's lowest number, as exporters write it."""
    random, dtype = np.random.default_rng(seed), TYPES[data_type]
    weights = {"mask": np.triu(np.full((12, 12), np.finfo(dtype).min, dtype), 1)}
    body = "h0 = Identity(x)\n"
    for i in range(layers):
        weights |= {f"w{i}": random.normal(0, 0.1, (32, 96)), f"gain{i}": random.uniform(0.5, 1.5, 32)}
        body += f"""
            n{i} = LayerNormalization(h{i}, gain{i})
            qkv{i} = MatMul(n{i}, w{i})
            q{i}, k{i}, v{i} = Split<axis=1, num_outputs=3>(qkv{i})
            t{i} = Transpose(k{i})
            s{i} = MatMul(q{i}, t{i})
            m{i} = Add(s{i}, mask)
            p{i} = Softmax(m{i})
            a{i} = MatMul(p{i}, v{i})
            c{i} = Cos(a{i})
            h{i + 1} = Add(h{i}, c{i})
        """
    signature = f"({data_type}[12, 32] x) => ({data_type}[12, 32] y)"
    weights = {name: value.astype(dtype) for name, value in weights.items()}
    return save(signature, body + f"y = Tanh(h{layers})", weights, **options)


def whole_case(tree):
    [case] = [case for case in cases_in(tree) if "OnnxModel" in case.key]
    return case


def edit_whole_case(tree, **keys):
    [sweep] = Path(str(tree)).glob("quick/OnnxModel/*/sweep.json")
    edit(sweep, lambda content: content["cases"][0]["metadata"].update(keys))


@pytest.mark.parametrize("data_type", TYPES)
def test_a_right_engine_passes_on_each_seed(tree, data_type):
    assert "100% verified" in bring(tree, transformer(data_type)).out
    for seed in range(4):
        edit_whole_case(tree, seed=seed)
        record = judge(tree)
        assert (record["outcome"], record["cleared"]) == ("passed", "full"), record.get("reason")
        assert "onnx.reference" in record["notes"]
        assert ("also node by node" in record["notes"]) == (data_type == "float16")


@pytest.mark.parametrize("data_type, factor", [("float", 1.001), ("float16", 1.01)])
@pytest.mark.parametrize("op, nth, name", [("MatMul", 3, "qkv1"), ("Softmax", 2, "p2"), ("Cos", 0, "c0")])
def test_a_small_fault_in_one_node_is_caught_and_named(tree, data_type, factor, op, nth, name):
    bring(tree, transformer(data_type))
    record = judge(tree, f"scale(model, {op!r}, {nth}, {factor})")
    assert record["outcome"] == "mismatch"
    assert f'the first to be wrong is node "/{name}" ({op})' in record["reason"]
    assert record["imported_from"] == "model.onnx"


def test_a_fault_that_exposing_hides_is_called_a_fusion(tree):
    bring(tree, transformer())
    sums = '[node.output[0] for node in model.graph.node if node.op_type == "Add"]'
    spoil = f'len({sums}) < 3 or {sums}[2] in outputs or scale(model, "Softmax", 1, 1.01)'
    reason = judge(tree, spoil)["reason"]
    assert reason.endswith('probably a fusion of:\nnode "/m1" (Add)\nnode "/p1" (Softmax)')


def test_the_real_weights_are_run_and_never_stored(tree):
    weights = {"w": np.full((8, 8), 1234.5, np.float32)}
    bring(tree, save("(float[8, 8] x) => (float[8, 8] y)", "p = MatMul(x, w)\ny = Relu(p)", weights))
    assert whole_case(tree).metadata["weights_file"] == "../model.onnx"
    assert not any(b"1234" in content for content in tree.snapshot().values())
    is_real = "assert any((each == 1234.5).all() for each in given.inputs(buffers).values())"
    assert judge(tree, is_real)["outcome"] == "passed"
    kept = judge(tree, 'scale(model, "Relu", 0, 2.0)', "--keep-failures=kept")
    assert "not kept: that would copy the model's weights" in kept["reason"] and not Path("kept").exists()


def test_shrink_cuts_a_model_to_the_nodes_that_fail_and_keeps_no_weight(tree):
    bring(tree, transformer())
    flags = python_engine(ENGINE.replace("SPOIL", 'scale(model, "Softmax", 0, 1.1)'))
    printed = claimgate("shrink", tree, WHOLE, *flags, "--into=small", code=0).out
    assert "it takes 1 of the program's 42 nodes" in printed
    [model] = [onnx.load(file) for file in Path().glob("small/quick/*/report/model.onnx")]
    assert [node.op_type for node in model.graph.node] == ["Softmax"] and not model.graph.initializer
    assert set(run("small", *flags, code=1).outcomes().values()) == {"mismatch"}
    [script] = Path().glob("small/quick/*/report/reproduce.py")
    assert "optimised, against onnx.reference" in subprocess.check_output([sys.executable, script], text=True)


def test_compare_judges_the_numbers_of_a_whole_model(tree):
    bring(tree, transformer())
    for name, spoil in (("before", "pass"), ("after", 'scale(model, "Cos", 1, 1.01)')):
        flags = python_engine(ENGINE.replace("SPOIL", spoil), f"{name}.py")[2:]
    printed = claimgate("compare", tree, WHOLE, "--before=before.py", "--after=after.py", *flags, code=1).out
    assert "mismatch" in printed and "OnnxModel" in printed


def test_explore_finds_a_wrong_op_within_random_models_and_shrinks_to_it():
    flags = ["explore", "--nodes=10", "--dtype=float", "--count=24", "--into=found"]
    right = claimgate(*flags, *python_engine(ENGINE.replace("SPOIL", "pass")), code=0)
    assert "in float" in right.out and "in half" not in right.out
    wrong = python_engine(ENGINE.replace("SPOIL", 'scale(model, "Conv", 0, 1.01)'))
    assert "it takes 1 of the program's" in claimgate(*flags, *wrong, code=1).out


def test_retraining_and_renaming_change_nothing_in_the_tree(tree):
    bring(tree, transformer())
    before = tree.snapshot()
    model = onnx.load(transformer(seed=1))
    for node in model.graph.node:
        node.name += "_again"
    onnx.save(model, "model.onnx")
    bring(tree, "model.onnx")
    assert tree.snapshot() == before
    assert judge(tree)["outcome"] == "passed"


def test_external_data_is_read(tree):
    bring(tree, transformer(save_as_external_data=True, location="data.bin", size_threshold=0))
    assert judge(tree)["outcome"] == "passed"
    os.truncate("data.bin", 100)
    record = judge(tree)
    assert record["fails"] and "model.onnx: " in record["reason"]


def test_a_missing_or_another_model_fails_and_says_so(tree):
    bring(tree, transformer())
    transformer(layers=3)
    record = judge(tree)
    assert record["fails"] and "no longer the model of this case; import it again" in record["reason"]
    os.remove("model.onnx")
    record = judge(tree)
    assert (record["outcome"], record["fails"]) == ("bad-golden-data", True)
    assert "model.onnx is missing" in record["reason"]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_seeded_weights_need_no_file(tree, is_stripped):
    file = transformer(save_as_external_data=is_stripped, location="data.bin")
    Path("data.bin").unlink(missing_ok=True)
    printed = bring(tree, file, *["--seeded-weights"] * (not is_stripped)).out
    assert ("runs on seeded ones" in printed) == is_stripped
    os.remove(file)
    assert "weights_file" not in whole_case(tree).metadata
    assert judge(tree)["outcome"] == "passed"
    assert judge(tree, 'scale(model, "MatMul", 3, 1.001)')["outcome"] == "mismatch"


def test_real_inputs_give_the_extents_and_are_run(tree):
    file = save("(float[rows, 4] x) => (float[rows, 4] y)", "e = Exp(x)\ny = Sqrt(e)", {})
    np.savez("inputs.npz", x=np.full((5, 4), 3.25))
    bring(tree, file, "--inputs=inputs.npz")
    assert (
        judge(tree, "assert all((x == 3.25).all() for x in given.inputs(buffers).values())")["outcome"]
        == "passed"
    )
    np.savez("inputs.npz", z=np.zeros(1))
    assert 'has no input "x"; it has z' in bring(tree, file, "--inputs=inputs.npz", code=2).err
    np.savez("inputs.npz", x=np.zeros((5, 3)))
    assert '"x" is [5, 4], but [5, 3]' in bring(tree, file, "--inputs=inputs.npz", code=2).err
    assert judge(tree)["fails"]


def test_diff_sees_that_a_case_no_longer_runs_its_weights(tree):
    bring(tree, transformer())
    run(tree, *python_engine(ENGINE.replace("SPOIL", "pass")), WHOLE, "--write-support-claims", code=0)
    commit()
    edit_whole_case(tree, weights_file=None)
    assert 'weights_file was "../model.onnx", is ""' in claimgate("diff", "HEAD", tree, code=1).out


def test_a_model_that_ignores_its_inputs_is_verified_only_node_by_node(tree):
    weights = {"tiny": np.full(64, 1e-9, np.float32), "bias": np.linspace(1, 2, 64, dtype=np.float32)}
    bring(tree, save("(float[64] x) => (float[64] y)", "p = Mul(x, tiny)\ny = Add(p, bias)", weights))
    assert "only node by node" in judge(tree)["notes"]
    assert '"/p" (Mul)' in judge(tree, 'scale(model, "Mul", 0, 2.0)')["reason"]
    record = judge(tree, "assert len(outputs) == 1")
    assert record["outcome"] == "weak-comparison" and "hardly depends on the inputs" in record["reason"]
    assert any(each.startswith("no check of each node") for each in record["liberties"])


@pytest.mark.parametrize(
    "decision",
    [
        "i = ArgMax<axis=1>(p)\nd = Cast<to=10>(i)",
        "top, i = TopK(p, three)\nd = GatherElements<axis=1>(x, i)",
        "i = Greater(p, x)\nd = Where(i, p, half)",
        "e = Exp(p)\nd = Floor(e)",
        "i = QuantizeLinear(p, step, zero)\nd = DequantizeLinear(i, step, zero)",
    ],
)
def test_a_decision_near_its_threshold_may_go_either_way(tree, decision):
    weights = {
        "w": np.random.default_rng(0).normal(0, 0.2, (64, 64)).astype(np.float16),
        "three": np.array([3]),
    }
    weights |= {
        "half": np.array(0.5, np.float16),
        "step": np.array(0.03, np.float16),
        "zero": np.array(0, np.int8),
    }
    bring(
        tree,
        save(
            "(float16[2000, 64] x) => (float16[2000, n] y)",
            f"p = MatMul(x, w)\n{decision}\ny = Neg(d)",
            weights,
        ),
    )
    record = judge(tree)
    assert record["outcome"] == "passed", record["reason"]
    assert judge(tree, 'scale(model, "Neg", 0, 1.5)')["outcome"] == "mismatch"


def test_an_allowance_widens_the_products_of_a_model(tree):
    random = np.random.default_rng(0)
    weights = {"w": random.normal(0, 0.2, (64, 64)).astype(np.float32)}
    bring(tree, save("(float[16, 64] x) => (float[16, 64] y)", "p = MatMul(x, w)\ny = Erf(p)", weights))
    narrow = (
        "given.inputs = lambda _, own=given.inputs: {n: x.astype('e').astype('f') for n, x in own(_).items()}"
    )
    assert judge(tree, narrow)["outcome"] == "mismatch"
    tree.configure(entry("arithmetic", "*", allow=["half"], reason="on purpose"), engine="MINE")
    record = judge(tree, narrow)
    assert record["outcome"] == "passed" and "the allowance half" in record["liberties"]
    assert judge(tree, 'scale(model, "MatMul", 0, 1.02)')["outcome"] == "mismatch"


def test_an_op_that_is_not_ours_is_judged_by_onnx_reference(tree):
    bring(tree, save("(float[7, 9] x) => (float[7, 9] y)", "y = Asinh(x)", {}))
    for spoil, outcome in [("pass", "passed"), ('scale(model, "Asinh", 0, 1.0001)', "mismatch")]:
        result = run(tree, *python_engine(ENGINE.replace("SPOIL", spoil)))
        assert list(result.outcomes().values()) == [outcome]
        assert "1  result judged with the help of onnx.reference" in result.out
    assert "source   model.onnx, node /y" in result.out
    claimgate("lint", tree, code=0)


def test_without_the_onnx_package_it_has_no_oracle(tree, engine):
    bring(tree, save("(float[7] x) => (float[7] y)", "y = Asinh(x)", {}))
    Path("bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    os.chmod("bare", 0o755)
    [record] = run(tree, engine.on("execute", "zeros"), "--python=./bare", code=1).records
    assert record["outcome"] == "no-oracle" and "pip install --upgrade onnx" in record["reason"]


def test_a_random_op_is_only_run(tree):
    printed = bring(
        tree, save("(float[7] x) => (float[7] y)", "n = RandomNormalLike(x)\ny = Add(x, n)", {})
    ).out
    assert "2  executable: RandomNormalLike is random" in printed


def test_golden_data_beside_external_weights_is_kept(tree):
    folder = Path("test_product/test_data_set_0")
    folder.mkdir(parents=True)
    x, w = np.random.default_rng(0).normal(size=(2, 24, 24)).astype(np.float32)
    options = {"save_as_external_data": True, "location": "data.bin"}
    save(
        "(float[24, 24] x) => (float[24, 24] y)",
        "y = MatMul(x, w)",
        {"w": w},
        "test_product/model.onnx",
        **options,
    )
    for name, array in {"input_0": x, "output_0": x @ w}.items():
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"{name}.pb")
    assert "1 of 1 test imported whole" in bring(tree, "test_product").out
    claimgate("golden", "check", tree, code=0)
