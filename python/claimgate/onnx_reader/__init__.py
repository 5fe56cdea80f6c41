"""Restates an ONNX model as src/import/onnx/shaped_model.hpp describes it. Only this folder imports onnx."""

import os
from typing import Any

from claimgate.onnx_reader.load import Loader
from claimgate.onnx_reader.model import Malformed
from claimgate.onnx_reader.shapes import ShapeWalk


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Names and paths need not be UTF-8, so they cross as hex."""
    file, data_set = (os.fsdecode(bytes.fromhex(request[key])) for key in ("file", "data_set"))
    dims = {bytes.fromhex(name): extent for name, extent in request["dims"].items()}
    try:
        model = Loader(dims, data_set).load(file)
        ShapeWalk(model).walk(model.graph)
        return model.as_json()
    except Malformed as error:
        return {"error": str(error)}
