"""Writes a model, its inputs, and a script that runs them without claimgate."""

from pathlib import Path

import onnx

from claimgate.onnx_reader.model import Json, Reply

SCRIPT = """\
# Runs model.onnx on the engine, and compares its outputs with those of onnx.reference.
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

here = Path(__file__).parent
model = onnx.load(here / "model.onnx")
inputs = {x.name: onnx.numpy_helper.to_array(x) for x in map(onnx.load_tensor, here.glob("input_*.pb"))}


def compare(title, actual, expected):
    for output, a, b in zip(model.graph.output, actual, expected):
        a, b = a.astype(float), b.astype(float)
        if a.shape != b.shape:
            print(f"{title}: {output.name} has the shape {a.shape}, not {b.shape}")
        else:
            print(f"{title}: {output.name} is off by {np.abs(a - b).max():.3g}, of {np.abs(b).max():.3g}")


"""
ON_ONNXRUNTIME = """\
import onnxruntime as ort

print("ONNX Runtime", ort.__version__)
results = []
for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    results.append(ort.InferenceSession(model.SerializeToString(), options).run(None, inputs))
compare("optimised, against not", results[1], results[0])
compare("optimised, against onnx.reference", results[1], ReferenceEvaluator(model).run(None, inputs))
"""
ON_OPENVINO = """\
import sys

sys.modules["openvino.tools.ovc"] = None  # It would send a usage report.
import openvino as ov

print("OpenVINO", ov.get_version())
compiled = ov.Core().compile_model(here / "model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
compare("against onnx.reference", compiled(inputs).to_tuple(), ReferenceEvaluator(model).run(None, inputs))
"""


def reproduce(folder: Path, request: Json, encoded: bytes, data: list[bytes]) -> Reply:
    (folder / "model.onnx").write_bytes(encoded)
    declared = onnx.ModelProto.FromString(encoded).graph.input
    for index, (described, each) in enumerate(zip(request["inputs"], data, strict=True)):
        name, element = declared[index].name, declared[index].type.tensor_type.elem_type
        tensor = onnx.TensorProto(name=name, data_type=element, dims=described["dims"], raw_data=each)
        onnx.save_tensor(tensor, folder / f"input_{index}.pb")
    engine = ON_OPENVINO if request["engine"].startswith("OPENVINO_") else ON_ONNXRUNTIME
    (folder / "reproduce.py").write_text(SCRIPT + engine)
    return {}, []
