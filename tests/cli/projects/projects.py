"""What the tests of projects share: small models, and a manifest for them."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import BUILD, CONDA, claimgate, require
from onnx import TensorProto, helper, numpy_helper

OLD_RUNTIME = CONDA / "onnxruntime" / "lib"
NEW_RUNTIME = Path(onnxruntime.__file__).parent / "capi"
ENGINE = '[[engine]]\nplugin = "onnxruntime"\n'


def require_plugin():
    require((BUILD / "lib/claimgate/onnxruntime.so").exists(), "the onnxruntime plugin")


def save(path, nodes, inputs, outputs, weights, opsets=()):
    def declared(values):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in values.items()]

    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "net", declared(inputs), declared(outputs), stored)
    imports = [helper.make_opsetid(*each) for each in (("", 17), *opsets)]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=8), path)


def encoder(path="net.onnx", hidden=48, layers=2, seed=0):
    """Each layer is a layernorm and two matmuls."""
    random, nodes, weights, last = np.random.default_rng(seed), [], {}, "x"
    for i in range(layers):
        for name, dims in {"scale": [16], "bias": [16], "up": [16, hidden], "down": [hidden, 16]}.items():
            weights[f"{name}{i}"] = random.normal(0, 0.3, dims).astype(np.float32)
        steps = [("LayerNormalization", "norm", [f"scale{i}", f"bias{i}"]), ("MatMul", "up", [f"up{i}"])]
        for op, name, more in [*steps, ("Relu", "act", []), ("MatMul", "down", [f"down{i}"])]:
            nodes.append(helper.make_node(op, [last, *more], [last := f"t_{name}{i}"], f"/layer.{i}/{name}"))
    save(path, nodes, {"x": ["batch", "seq", 16]}, {last: None}, weights)


def decoder(path="llm.onnx"):
    """Attention over a cache of keys, under a mask that is as long as the cache and the new tokens."""
    nodes = [
        helper.make_node("Concat", ["past_k", "x"], ["k"], "append", axis=1),
        helper.make_node("Transpose", ["k"], ["kt"], "transpose", perm=[0, 2, 1]),
        helper.make_node("MatMul", ["x", "kt"], ["scores"], "scores"),
        helper.make_node("Add", ["scores", "mask"], ["y"], "mask"),
    ]
    inputs = {"x": ["batch", "seq", 8], "past_k": ["batch", "past", 8], "mask": ["batch", 1, "total"]}
    save(path, nodes, inputs, {"y": None}, {})


def model(name="net", shapes="{ batch = 1, seq = 4 }", path=None):
    return f'[[model]]\nname = "{name}"\npath = "{path or name + ".onnx"}"\nshapes.default = {shapes}\n'


def manifest(*entries):
    require_plugin()
    Path("claimgate.toml").write_text('tree = "graphs"\n' + "".join(entries))


def sync(*flags, code=0, library=NEW_RUNTIME, **options):
    runs = "--claim" in flags or "--accept-failures" in flags
    return claimgate("sync", *flags, *["--engine-library", library] * runs, code=code, **options)


def gate(*flags, code=0, library=NEW_RUNTIME, **options):
    return claimgate("run", "--engine-library", library, *flags, code=code, **options)


def index(name="net"):
    return json.loads(Path(f"graphs/.claimgate/models/{name}.json").read_text())


def keys():
    return {line.split("\t")[0] for line in claimgate("list", code=0).out.splitlines()}


def snapshot():
    return {path: path.read_bytes() for path in Path("graphs").rglob("*") if path.is_file()}
