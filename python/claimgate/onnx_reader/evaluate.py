"""Evaluates one node with onnx.reference, in float64, for src/programs/foreign_step.cpp."""

import pickle
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from claimgate.onnx_reader.model import Json, Malformed, Reply, type_name

WIDENED = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
TYPE_ATTRIBUTES = ("to", "dtype", "output_datatype", "output_dtype")


def _widen(graph: onnx.GraphProto) -> None:
    """Or the floats that a node makes would not mix with those that it is given."""
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.name in TYPE_ATTRIBUTES and attribute.i in WIDENED:
            attribute.i = TensorProto.DOUBLE
        elif attribute.t.data_type in WIDENED:
            attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t).astype(float)))
        elif attribute.HasField("g"):
            _widen(attribute.g)


@lru_cache(maxsize=256)
def _evaluator(encoded: bytes, widens: bool) -> tuple[onnx.GraphProto, Any]:
    from onnx.reference import ReferenceEvaluator  # It takes longer to import than most models do to read.

    model = onnx.ModelProto.FromString(encoded)
    if widens:
        _widen(model.graph)
    return model.graph, ReferenceEvaluator(model)


def _element(described: Json) -> int:
    return int(TensorProto.DataType.Value(described["type"].upper()))


def _decoded(described: Json, data: bytes, widens: bool) -> Any:  # noqa: ANN401
    if described["is_opaque"]:
        return pickle.loads(data)  # An earlier node's result, which _encoded() made.
    element = TensorProto.DOUBLE if described["is_widened"] else _element(described)
    array = numpy_helper.to_array(TensorProto(data_type=element, dims=described["dims"], raw_data=data))
    return array.astype(float) if widens and element in WIDENED else array


def _encoded(result: Any, declared: int, first_input: int, widens: bool) -> tuple[Json, bytes]:  # noqa: ANN401
    """What is no tensor of numbers, such as a sequence, has the type of the tensors that it came from."""
    if not isinstance(result, np.ndarray | np.generic) or result.dtype.kind in "OUS":
        return {"type": type_name(first_input), "dims": [], "is_opaque": True}, pickle.dumps(result)
    own = helper.np_dtype_to_tensor_dtype(result.dtype)
    element = declared or (first_input if own in WIDENED and first_input in WIDENED else own)
    is_widened = widens and element in WIDENED
    array = np.asarray(result).astype(float if is_widened else helper.tensor_dtype_to_np_dtype(element))
    described = {"type": type_name(element), "dims": array.shape, "is_widened": is_widened}
    return described, numpy_helper.from_array(array).raw_data


def evaluate(request: Json, model: bytes, data: list[bytes]) -> Reply:
    widens, inputs = request["widens"], request["inputs"]
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            graph, evaluator = _evaluator(model, widens)
            arrays = {
                declared.name: _decoded(described, each, widens)
                for declared, described, each in zip(graph.input, inputs, data, strict=True)
            }
            first_input = _element(inputs[0]) if inputs else TensorProto.UNDEFINED
            results = [
                _encoded(result, declared.type.tensor_type.elem_type, first_input, widens)
                for result, declared in zip(evaluator.run(None, arrays), graph.output, strict=True)
            ]
    except Exception as error:  # The onnx package raises many kinds.
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise Malformed(
            f"onnx.reference {onnx.__version__} fails: {type(error).__name__}: {cause}"
        ) from error
    return {"results": [described for described, _ in results]}, [each for _, each in results]
