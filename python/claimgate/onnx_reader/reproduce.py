"""Writes a model, its inputs, and a script that runs them without claimgate."""

from pathlib import Path

import onnx

from claimgate.onnx_reader.model import Json, Reply

SCRIPT = """\
# Runs model.onnx on ONNX Runtime, with and without its optimisations, and compares with onnx.reference.
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx.reference import ReferenceEvaluator

here = Path(__file__).parent
model = onnx.load(here / "model.onnx")
inputs = {x.name: onnx.numpy_helper.to_array(x) for x in map(onnx.load_tensor, here.glob("input_*.pb"))}
results = {}
for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    results[level] = ort.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def compare(title, actual, expected):
    for output, a, b in zip(model.graph.output, actual, expected):
        a, b = a.astype(float), b.astype(float)
        print(f"{title}: {output.name} is off by {np.abs(a - b).max():.3g}, of {np.abs(b).max():.3g}")


print("ONNX Runtime", ort.__version__)
compare("optimised, against not", results["ORT_ENABLE_ALL"], results["ORT_DISABLE_ALL"])
expected = ReferenceEvaluator(model).run(None, inputs)
compare("optimised, against onnx.reference", results["ORT_ENABLE_ALL"], expected)
"""


def reproduce(folder: Path, request: Json, encoded: bytes, data: list[bytes]) -> Reply:
    (folder / "model.onnx").write_bytes(encoded)
    declared = onnx.ModelProto.FromString(encoded).graph.input
    for index, (described, each) in enumerate(zip(request["inputs"], data, strict=True)):
        name, element = declared[index].name, declared[index].type.tensor_type.elem_type
        tensor = onnx.TensorProto(name=name, data_type=element, dims=described["dims"], raw_data=each)
        onnx.save_tensor(tensor, folder / f"input_{index}.pb")
    (folder / "reproduce.py").write_text(SCRIPT)
    return {}, []
