"""What claimgate asks of the onnx package. Only this folder imports it."""

import os
from pathlib import Path

import onnx

from claimgate.onnx_reader.evaluate import evaluate
from claimgate.onnx_reader.load import Loader, symbols_in
from claimgate.onnx_reader.model import Json, Malformed, Model, Reply
from claimgate.onnx_reader.reproduce import reproduce
from claimgate.onnx_reader.shapes import ShapeWalk
from claimgate.onnx_reader.stored import input_in, weight_in


def _path(request: Json, key: str) -> str:
    """Names and paths need not be UTF-8, so they cross as hex."""
    return os.fsdecode(bytes.fromhex(request[key]))


def _shaped(model: Model) -> Reply:
    """As src/import/onnx/shaped_model.hpp describes it."""
    ShapeWalk(model).walk(model.graph)
    return model.as_json(), []


def answer(request: Json, attached: list[bytes]) -> Reply:
    try:
        match request["do"]:
            case "read":
                dims = {bytes.fromhex(name): extent for name, extent in request["dims"].items()}
                loader = Loader(dims, _path(request, "data_set"), _path(request, "inputs"))
                return _shaped(loader.load(Path(_path(request, "file"))))
            case "symbols":
                return {"symbols": symbols_in(Path(_path(request, "file")))}, []
            case "infer":
                return _shaped(Loader({}).restate(onnx.ModelProto.FromString(attached[0])))
            case "weight":
                return weight_in(Path(_path(request, "file")), request)
            case "input":
                return input_in(_path(request, "file"), request)
            case "reproduce":
                return reproduce(Path(_path(request, "folder")), request, attached[0], attached[1:])
            case _:
                return evaluate(request, attached[0], attached[1:])
    except Malformed as error:
        return {"error": str(error)}, []
