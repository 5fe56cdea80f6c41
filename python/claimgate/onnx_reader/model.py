"""A model whose values have names of ours, and its JSON."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper

Json: TypeAlias = dict[str, Any]
Dims: TypeAlias = list[int]
Reply: TypeAlias = tuple[Json, list[bytes]]

MOST_CONSTANT_BYTES = 1 << 15  # Enough for a list of zero points, positions or a small mask.
LAST_KNOWN_TYPE = 28  # The end of the list in src/onnx/model.hpp.
TYPES_OF_NO_SIZE = (TensorProto.UNDEFINED, TensorProto.STRING)


class Malformed(Exception):
    pass


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def type_name(element: int) -> str:
    return str(TensorProto.DataType.Name(element if 0 <= element <= LAST_KNOWN_TYPE else 0)).lower()


def is_here(tensor: TensorProto, folder: Path) -> bool:
    """A weight may have been stripped, or be in a file that is missing."""
    if tensor.data_location == TensorProto.EXTERNAL:
        return any(
            each.key == "location" and (folder / each.value).is_file() for each in tensor.external_data
        )
    listed = (tensor.float_data, tensor.double_data, tensor.int32_data, tensor.int64_data, tensor.uint64_data)
    return 0 in tensor.dims or any(listed) or bool(tensor.raw_data)


def array_of(tensor: TensorProto, folder: Path) -> Any:  # noqa: ANN401
    if not is_here(tensor, folder):
        raise Malformed(f'the data of "{text(tensor.name)}" is missing')
    if tensor.data_location == TensorProto.EXTERNAL:  # Reading would keep the data in the model.
        tensor = TensorProto.FromString(tensor.SerializeToString())
    try:
        return numpy_helper.to_array(tensor, str(folder))
    except (ValueError, OSError, onnx.checker.ValidationError) as error:
        raise Malformed(
            f'the tensor "{text(tensor.name)}" does not fill its dims {list(tensor.dims)}: {error}'
        ) from error


@dataclass
class Value:
    element: int = TensorProto.UNDEFINED
    dims: Dims | None = None
    array: Any = None  # Known for small constants, and for all that a test case gives.
    label: str = ""
    name: str = ""
    no_reference: str = ""  # Why onnx.reference cannot give it.
    axis_names: list[str] = field(default_factory=list)
    is_constant: bool = False
    is_weight: bool = False
    fault: str = ""
    is_example: bool = False  # Its dims are those for some data.
    follows_example: bool = False
    byte_range: tuple[int, int] | None = None
    other_type: onnx.TypeProto | None = None  # Of a sequence, an optional, or a tensor of unknown dims.

    @staticmethod
    def stored(tensor: TensorProto, folder: Path = Path(), most_bytes: int = MOST_CONSTANT_BYTES) -> "Value":
        value = Value(
            tensor.data_type if type_name(tensor.data_type) != "undefined" else 0, list(tensor.dims)
        )
        if min(tensor.dims, default=0) < 0:
            raise Malformed(f'the tensor "{text(tensor.name)}" has the dims {value.dims}')
        count = math.prod(tensor.dims)
        if value.element in TYPES_OF_NO_SIZE or not is_here(tensor, folder):
            return value
        is_small = count * onnx.helper.tensor_dtype_to_np_dtype(value.element).itemsize <= most_bytes
        has_bytes = value.element in (TensorProto.INT8, TensorProto.UINT8) and count > 0
        array = array_of(tensor, folder) if is_small or has_bytes else None
        value.array = array if is_small else None
        value.byte_range = (int(np.min(array)), int(np.max(array))) if has_bytes else None
        return value

    def hex(self) -> str | None:
        return None if self.array is None else str(numpy_helper.from_array(self.array).raw_data.hex())

    def as_json(self) -> Json:
        described: Json = {
            "type": type_name(self.element),
            "dims": self.dims,
            "bytes": self.hex(),
            "label": self.label,
            "name": self.name,
            "no_reference": self.no_reference,
        }
        described |= {"axis_names": self.axis_names, "constant": self.is_constant, "weight": self.is_weight}
        described |= {
            "fault": self.fault,
            "example": self.is_example,
            "follows_example": self.follows_example,
        }
        return described | dict(zip(("lowest", "highest"), self.byte_range or (), strict=False))


@dataclass
class Declaration:
    """What a model says of a value. It may be stale."""

    element: int = TensorProto.UNDEFINED
    extents: list[int | None] | None = None

    @property
    def dims(self) -> Dims | None:
        known = [extent for extent in self.extents or [] if extent is not None]
        return known if known == self.extents else None

    def allows(self, dims: Dims) -> bool:
        if self.extents is None:
            return True
        return len(dims) == len(self.extents) and all(
            own in (None, extent) for own, extent in zip(self.extents, dims, strict=True)
        )


@dataclass
class Node:
    proto: onnx.NodeProto  # Less the attributes that hold graphs.
    bodies: dict[str, "Graph"]


@dataclass
class Graph:
    inputs: list[str] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def _real(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _attribute_json(attribute: AttributeProto) -> object:
    """The oldest models do not give an attribute's type."""
    kind = attribute.type
    if attribute.HasField("f") or kind == AttributeProto.FLOAT:
        return {"float": _real(attribute.f)}
    if attribute.HasField("i") or kind == AttributeProto.INT:
        return attribute.i
    if attribute.ints or kind == AttributeProto.INTS:
        return list(attribute.ints)
    if attribute.floats or kind == AttributeProto.FLOATS:
        return {"floats": [_real(number) for number in attribute.floats]}
    if (attribute.HasField("s") or kind == AttributeProto.STRING) and attribute.s.isascii():
        return attribute.s.decode()
    if kind == AttributeProto.STRINGS and all(each.isascii() for each in attribute.strings):
        return {"strings": [each.decode() for each in attribute.strings]}
    if (value := Value.stored(attribute.t)).array is not None:
        return {"tensor": {"type": type_name(value.element), "dims": value.dims, "hex": value.hex()}}
    return {"encoded": attribute.SerializeToString().hex()}


@dataclass
class Model:
    ir_version: int
    opsets: dict[str, int] = field(default_factory=dict)
    graph: Graph = field(default_factory=Graph)
    values: dict[str, Value] = field(default_factory=dict)
    declared: dict[str, Declaration] = field(default_factory=dict)
    expected: dict[str, Value] = field(default_factory=dict)  # A test case's outputs.
    bound_dims: set[bytes] = field(default_factory=set)
    lacks_weights: bool = False

    def _graph_json(self, graph: Graph) -> Json:
        def node_json(node: Node) -> Json:
            attributes = {text(each.name): _attribute_json(each) for each in node.proto.attribute}
            attributes |= {name: {"graph": self._graph_json(body)} for name, body in node.bodies.items()}
            ports = {"inputs": list(node.proto.input), "outputs": list(node.proto.output)}
            return {
                "op": node.proto.op_type,
                "domain": node.proto.domain,
                **ports,
                "attributes": dict(sorted(attributes.items())),
            }

        def typed(name: str) -> Json:
            return {"name": name, "type": type_name(self.declared[name].element)}

        return {
            "inputs": [typed(name) | {"dims": self.declared[name].dims} for name in graph.inputs],
            "nodes": [node_json(node) for node in graph.nodes],
            "outputs": [typed(name) for name in graph.outputs],
        }

    def as_json(self) -> Json:
        return {
            "form": {"ir_version": self.ir_version, "opsets": self.opsets, **self._graph_json(self.graph)},
            "values": {name: value.as_json() for name, value in self.values.items()},
            "expected": {name: value.as_json() for name, value in self.expected.items()},
            "bound_dims": [name.hex() for name in self.bound_dims],
            "lacks_weights": self.lacks_weights,
        }
