"""What the onnx package says of one node: by its inference, or by evaluating it."""

import contextlib
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from claimgate.onnx_reader.model import Dims, Model, Value

MOST_FOLDED_ELEMENTS = 256  # No shape, and nothing that one is computed from, has more.
MOST_EVALUATED_ELEMENTS = 1 << 24
SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
LACKING = ("BitCast", "ImageDecoder", "Scatter")  # It has no such op, or none that works in float64.


@dataclass
class Site:
    """A node with its inputs. One that is left out is None."""

    model: Model
    node: onnx.NodeProto
    inputs: list[Value | None]

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def __getitem__(self, index: int) -> Value:
        return self.inputs[index] or Value()

    def dims(self, index: int) -> Dims:
        return list(self[index].dims or [])

    def setting(self, name: str, fallback: Any = 0) -> Any:  # noqa: ANN401
        return next(
            (helper.get_attribute_value(each) for each in self.node.attribute if each.name == name), fallback
        )

    def named_inputs(self) -> dict[str, Value]:
        return {name: value for name, value in zip(self.node.input, self.inputs, strict=False) if value}


def _value_of(kind: onnx.TypeProto) -> Value:
    tensor = kind.tensor_type
    if tensor.HasField("shape") and all(
        dim.HasField("dim_value") and dim.dim_value >= 0 for dim in tensor.shape.dim
    ):
        return Value(tensor.elem_type, [dim.dim_value for dim in tensor.shape.dim])
    return Value(tensor.elem_type, other_type=kind if kind.WhichOneof("value") else None)


def inferred(site: Site, like: str = "", opset: int = 0) -> list[Value]:
    """With `like`, by the rule of that standard op, for those of the node's attributes that it has."""
    node = onnx.NodeProto()
    node.CopyFrom(site.node)
    if like:
        node.op_type, node.domain = like, ""
    version = opset or (onnx.defs.onnx_opset_version() if like else site.model.opsets[node.domain])
    try:
        schema = onnx.defs.get_schema(node.op_type, version, node.domain)
    except (onnx.defs.SchemaError, TypeError):
        return []
    if like:
        kept = [each for each in site.node.attribute if each.name in schema.attributes]
        del node.attribute[:], node.input[len(site.inputs) :]
        node.attribute.extend(kept)
    if 0 in site.setting("strides", []):
        raise ValueError("a stride is 0")  # ONNX would divide by it.
    given = site.named_inputs()
    if not all(value.element or value.other_type for value in given.values()):
        return []
    types = {
        name: value.other_type or helper.make_tensor_type_proto(value.element, value.dims)
        for name, value in given.items()
    }
    small = {
        name: value.array
        for name, value in given.items()
        if value.array is not None and value.array.size <= MOST_FOLDED_ELEMENTS
    }
    data = {name: numpy_helper.from_array(array) for name, array in small.items()}
    opsets = [helper.make_opsetid(node.domain, version)]
    found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
    return [_value_of(found.get(name, onnx.TypeProto())) for name in node.output]


def why_no_reference(site: Site) -> str:
    """onnx.reference has each standard op, but for a few."""
    op, domain = site.node.op_type, site.node.domain
    # A Dropout's further inputs are its ratio, and whether it is in training.
    drops = op == "Dropout" and site.has(2) and all(site[i].array is None or site[i].array for i in (1, 2))
    if drops or op.startswith("Random") or op in ("Bernoulli", "Multinomial"):
        return f"{op} is random"
    version = site.model.opsets[domain]
    is_lacking = op in LACKING or (op == "Scan" and version < 9) or domain == "ai.onnx.preview"
    if is_lacking or not onnx.defs.has(op, version, domain):
        return f"neither claimgate nor onnx.reference computes this {domain and domain + '.'}{op}"
    return ""


def evaluated(site: Site, arrays: dict[str, Any]) -> list[Any]:
    """Empty if the evaluator cannot."""
    from onnx.reference import ReferenceEvaluator  # It takes longer to import than most models do to read.

    def untyped(names: Any) -> list[onnx.ValueInfoProto]:  # noqa: ANN401
        return [onnx.ValueInfoProto(name=name) for name in names if name]

    with contextlib.suppress(Exception), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        graph = helper.make_graph([site.node], "node", untyped(arrays), untyped(site.node.output))
        results = iter(ReferenceEvaluator(graph, opsets=site.model.opsets).run(None, arrays))
        return [next(results) if name else None for name in site.node.output]
    return []


def by_example(site: Site) -> list[Value]:
    """What it gives for its constants and seeded numbers. Empty if only an input can say its dims."""
    op, random, arrays = site.node.op_type, np.random.RandomState(0), {}
    schema = onnx.defs.get_schema(op, site.model.opsets[site.node.domain], site.node.domain)
    if schema.has_type_and_shape_inference_function and op not in SIZED_BY_DATA:
        return []
    for name, value in site.named_inputs().items():
        # Any boxes will do as an example, and the evaluator compares every pair.
        dims = [min(extent, 32) if op == "NonMaxSuppression" else extent for extent in value.dims or []]
        if (
            value.dims is None
            or math.prod(dims) > MOST_EVALUATED_ELEMENTS
            or value.element == onnx.TensorProto.STRING
        ):
            return []
        element = helper.tensor_dtype_to_np_dtype(value.element)
        numbers = (
            random.randint(0, 2, dims)
            if element.kind == "b"
            else random.uniform(0, 1, dims) + (element.kind in "iu")
        )
        is_known = value.array is not None and dims == value.dims
        arrays[name] = value.array if is_known else np.asarray(numbers).astype(element)
    return [
        Value(helper.np_dtype_to_tensor_dtype(each.dtype), list(each.shape), is_example=op in SIZED_BY_DATA)
        if isinstance(each, np.ndarray) and each.size > 0 and each.dtype.kind not in "OU"
        else Value()
        for each in evaluated(site, arrays)
    ]
