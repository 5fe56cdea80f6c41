"""A whole model's real weights and inputs, a tensor at a time."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from onnx import TensorProto, helper, numpy_helper

from claimgate.onnx_reader.load import Loader, arrays_in
from claimgate.onnx_reader.model import Graph, Json, Malformed, Reply, array_of, text, type_name


def _reads(graph: Graph) -> Iterator[str]:
    for node in graph.nodes:
        yield from node.proto.input
        for body in node.bodies.values():
            yield from _reads(body)


@lru_cache(maxsize=1)
def _weights(file: Path) -> list[TensorProto]:
    """In the order of their first use, as a native form lists them. A new export may rename them."""
    loader = Loader(None)
    model = loader.load(file)
    return [loader.weights[name] for name in dict.fromkeys(_reads(model.graph)) if name in loader.weights]


def weight_in(file: Path, wanted: Json) -> Reply:
    if wanted["is_first"]:
        _weights.cache_clear()
    weights = _weights(file)
    if wanted["is_last"]:
        _weights.cache_clear()
    advice = "so it is no longer the model of this case; import it again"
    if len(weights) != wanted["count"]:
        raise Malformed(f"it has {len(weights):,} constants and not {wanted['count']:,}, {advice}")
    weight = weights[wanted["index"]]
    if (type_name(weight.data_type), list(weight.dims)) != (wanted["type"], wanted["dims"]):
        raise Malformed(f'"{text(weight.name)}" is not {wanted["type"]} {wanted["dims"]}, {advice}')
    return {}, [weight.raw_data or numpy_helper.from_array(array_of(weight, file.parent)).raw_data]


def input_in(file: str, wanted: Json) -> Reply:
    element = TensorProto.DataType.Value(wanted["type"].upper())
    array = arrays_in(file, [wanted["name"]])[wanted["name"]]
    if list(array.shape) != wanted["dims"]:
        raise Malformed(f'"{wanted["name"]}" is {list(array.shape)}, and this case takes {wanted["dims"]}')
    return {}, [numpy_helper.from_array(array.astype(helper.tensor_dtype_to_np_dtype(element))).raw_data]
