"""Gives each value a name of ours, inlines functions, and moves every constant to the top."""

import shlex
import sys
import zipfile
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from claimgate.onnx_reader.model import (
    MOST_CONSTANT_BYTES,
    Declaration,
    Graph,
    Malformed,
    Model,
    Node,
    Value,
    is_here,
    text,
)

MOST_TEST_BYTES = 1 << 28  # A test case's tensors are kept while they fit in this together.
DEEPEST_NESTING = 12
MOST_VALUES = 1_000_000
OLDEST_IR_VERSION = 4  # Before it, a constant also had to be an input.


@dataclass
class Scope:
    """A graph, or one call of a function."""

    names: ChainMap[str, str] = field(default_factory=ChainMap)  # Ours, by the model's.
    call_attributes: dict[str, AttributeProto] = field(default_factory=dict)
    depth: int = 0

    def nested(self, names: ChainMap[str, str], call_attributes: dict[str, AttributeProto]) -> "Scope":
        if self.depth == DEEPEST_NESTING:
            raise Malformed(f"its functions and subgraphs nest more than {DEEPEST_NESTING} deep")
        return Scope(names, call_attributes, self.depth + 1)

    def define(self, theirs: str, ours: str) -> str:
        if theirs in self.names.maps[0]:
            raise Malformed(f'it gives "{text(theirs)}" a second time')
        self.names[theirs] = ours
        return ours


def _parse(file: Path, message: onnx.ModelProto | TensorProto, what: str) -> None:
    try:
        message.ParseFromString(file.read_bytes())
    except OSError as error:
        raise Malformed(f"cannot read {file.name}: {error.strerror}") from error
    except DecodeError as error:
        raise Malformed(f"{file.name} is damaged or cut short, or is not {what}") from error


def arrays_in(file: str, names: list[str]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(file), np.load(file) as archive:
            if missing := [name for name in names if name not in archive]:
                raise Malformed(f'{file} has no input "{missing[0]}"; it has {", ".join(archive) or "none"}')
            return {name: archive[name] for name in names}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise Malformed(f"cannot read {file} as an .npz of arrays: {error}") from error


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def _symbols(value: onnx.ValueInfoProto) -> list[str]:
    """Empty for a fixed axis. One with no name is "INPUT:AXIS"."""
    return [
        ""
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else text(dim.dim_param) or f"{text(value.name)}:{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]


def symbols_in(file: Path) -> list[dict[str, str]]:
    """Each symbolic dimension, with the first input that has it."""
    _parse(file, source := onnx.ModelProto(), "an ONNX model")
    if not source.HasField("graph"):
        raise Malformed("it is cut short, or is not an ONNX model: it lacks a graph")
    graph, found = source.graph, dict[str, str]()
    weights = {each.name for each in graph.initializer}
    for values, are_inputs in ((graph.input, True), (graph.output, False), (graph.value_info, False)):
        for value in values:
            for symbol in _symbols(value):
                if symbol and value.name not in weights:
                    found.setdefault(symbol, text(value.name) if are_inputs else "")
    return [{"name": name, "input": holder} for name, holder in found.items()]


def _tensor_in(attribute: AttributeProto) -> TensorProto | None:
    """What a Constant node gives, unless it is sparse or holds text."""
    numbers = {
        "value_int": attribute.i,
        "value_ints": attribute.ints,
        "value_float": attribute.f,
        "value_floats": attribute.floats,
    }
    if attribute.name in numbers:
        return numpy_helper.from_array(
            np.array(numbers[attribute.name], np.int64 if "int" in attribute.name else np.float32)
        )
    return attribute.t if attribute.name == "value" and attribute.t.data_type != TensorProto.STRING else None


class Loader:
    def __init__(self, dims: dict[bytes, int] | None, data_set: str = "", inputs: str = "") -> None:
        self.needs_dims, self.dims = dims is not None, dims or {}
        self.inputs = inputs  # An .npz, whose arrays give the extents that `dims` does not.
        self.folder = Path()  # Of external data.
        self.weights: dict[str, TensorProto] = {}
        self.data_set = data_set  # A test case's folder of tensors, or empty.
        self.room = MOST_TEST_BYTES if data_set else 0
        self.unbound: dict[str, str] = {}  # The first input that has each.

    def load(self, file: Path) -> Model:
        _parse(file, source := onnx.ModelProto(), "an ONNX model")
        self.folder = file.parent
        if self.inputs:
            self.take_extents(source.graph)
        return self.restate(source)

    def take_extents(self, graph: onnx.GraphProto) -> None:
        weights = {each.name for each in graph.initializer}
        inputs = {text(each.name): each for each in graph.input if each.name not in weights}
        for name, array in arrays_in(self.inputs, list(inputs)).items():
            declared = inputs[name].type.tensor_type.shape.dim
            for symbol, extent in zip(_symbols(inputs[name]), array.shape, strict=False):
                self.dims.setdefault(symbol.encode(), extent)
            wanted = [
                self.dims.get(symbol.encode()) if symbol else dim.dim_value
                for symbol, dim in zip(_symbols(inputs[name]), declared, strict=True)
            ]
            if wanted != list(array.shape):
                raise Malformed(f'its input "{name}" is {wanted}, but {list(array.shape)} in {self.inputs}')

    def restate(self, source: onnx.ModelProto) -> Model:
        if not source.HasField("graph") or not source.opset_import:
            raise Malformed("it is cut short, or is not an ONNX model: it lacks a graph or an operator set")
        self.model = model = Model(max(source.ir_version, OLDEST_IR_VERSION))
        self.functions = {(each.domain, each.name, each.overload): each for each in source.functions}
        for holder in (source, *source.functions):
            for opset in holder.opset_import:
                model.opsets.setdefault(_domain(opset.domain), opset.version)
        if model.ir_version > onnx.IR_VERSION or model.opsets.get("", 0) > onnx.defs.onnx_opset_version():
            raise Malformed(
                f"its opset {model.opsets.get('', 0)} or IR version {model.ir_version} is too new for "
                f"onnx {onnx.__version__}. Run `{sys.executable} -m pip install --upgrade onnx`"
            )
        model.graph = self.graph(source.graph, Scope())
        for index, name in enumerate(model.graph.outputs if self.data_set else []):
            if element := model.declared[name].element:
                model.expected[name] = self.test_value(f"output_{index}.pb", element)
        return model

    def stored(self, tensor: TensorProto) -> Value:
        value = Value.stored(tensor, self.folder, max(MOST_CONSTANT_BYTES, self.room))
        self.room -= 0 if value.array is None else value.array.nbytes
        return value

    def test_value(self, name: str, declared: int) -> Value:
        _parse(Path(self.data_set, name), tensor := TensorProto(), "an ONNX tensor")
        if (tensor.data_type, declared) == (
            TensorProto.UINT16,
            TensorProto.BFLOAT16,
        ):  # As older tests store it.
            tensor.data_type = declared
        return self.stored(tensor) if tensor.data_type == declared else Value(declared, list(tensor.dims))

    def add(self, value: Value, own_name: str, label: str = "") -> str:
        if len(self.model.values) == MOST_VALUES:
            raise Malformed(f"it has too many values; the limit is {MOST_VALUES:,}")
        value.name, value.label, name = text(own_name), text(label or own_name), f"v{len(self.model.values)}"
        self.model.values[name] = value
        return name

    def add_weight(self, scope: Scope, name: str, tensor: TensorProto) -> None:
        value = self.stored(tensor) if tensor.data_type else Value()
        value.is_constant = value.is_weight = True
        self.weights[scope.define(name, self.add(value, name))] = tensor
        self.model.lacks_weights |= value.array is None and not is_here(tensor, self.folder)

    def declaration(self, value: onnx.ValueInfoProto) -> Declaration:
        tensor, symbols = value.type.tensor_type, [symbol.encode() for symbol in _symbols(value)]
        self.model.bound_dims |= self.dims.keys() & symbols
        extents = [
            self.dims.get(symbol) if symbol else dim.dim_value
            for symbol, dim in zip(symbols, tensor.shape.dim, strict=True)
        ]
        return Declaration(tensor.elem_type, extents if tensor.HasField("shape") else None)

    def axis_names(self, value: onnx.ValueInfoProto) -> list[str]:
        return _symbols(value) if any(_symbols(value)) and not self.data_set else []

    def model_input(self, source: onnx.ValueInfoProto, index: int) -> Value:
        declared = self.declaration(source)
        if not source.type.HasField("tensor_type"):
            return Value(other_type=source.type)
        if self.data_set:
            return self.test_value(f"input_{index}.pb", declared.element)
        for symbol, extent in zip(_symbols(source), declared.extents or [], strict=True):
            if extent is None:
                self.unbound.setdefault(symbol, text(source.name))
        return Value(declared.element, declared.dims, axis_names=self.axis_names(source))

    def graph(self, source: onnx.GraphProto, scope: Scope) -> Graph:
        graph, declared = Graph(), self.model.declared
        for weight in source.initializer:
            self.add_weight(scope, weight.name, weight)
        for sparse in source.sparse_initializer:
            self.add_weight(scope, sparse.values.name, TensorProto())
        for each in source.input:
            if each.name not in scope.names.maps[0]:
                value = Value() if scope.depth else self.model_input(each, len(graph.inputs))
                graph.inputs.append(scope.define(each.name, self.add(value, each.name)))
                declared[graph.inputs[-1]] = self.declaration(each)
        if self.needs_dims and (unbound := sorted(self.unbound.items())):
            places = ", nor for ".join(f'"{symbol}" of the input "{name}"' for symbol, name in unbound)
            flags = " ".join("--dim " + shlex.quote(f"{symbol}=1") for symbol, _ in unbound)
            raise Malformed(
                f"no extent is given for the symbolic dimension {places}; give one, as in {flags}"
            )
        for node in source.node:
            self.node(node, scope, graph.nodes)
        for each in source.value_info:
            if name := scope.names.maps[0].get(each.name, ""):
                declared.setdefault(name, self.declaration(each))
                self.model.values[name].axis_names = (
                    self.axis_names(each) or self.model.values[name].axis_names
                )

        # Each output is made by a node of this graph, so that the engine has something to write.
        made = {name for node in graph.nodes for name in node.proto.output}
        for each in source.output:
            if not (name := scope.names.get(each.name, "")):
                raise Malformed(f'nothing gives the output "{text(each.name)}"')
            if name not in made:
                graph.nodes.append(
                    Node(helper.make_node("Identity", [name], [self.add(Value(), each.name)]), {})
                )
                name = graph.nodes[-1].proto.output[0]
            made.discard(name)
            graph.outputs.append(name)
            declared[name] = self.declaration(each)
        return graph

    def node(self, source: onnx.NodeProto, scope: Scope, nodes: list[Node]) -> None:
        for name in source.input:
            if name and name not in scope.names:
                where = f'the {text(source.op_type)} node "{text(source.name)}"'
                raise Malformed(f'{where} reads "{text(name)}", which nothing before it gives')
        inputs = [name and scope.names[name] for name in source.input]
        attributes = {}
        for each in source.attribute:
            if given := scope.call_attributes.get(each.ref_attr_name) if each.ref_attr_name else each:
                attributes[text(each.name)] = given
        if function := self.functions.get((source.domain, source.op_type, source.overload)):
            body = scope.nested(
                ChainMap(), {each.name: each for each in function.attribute_proto} | attributes
            )
            for index, name in enumerate(function.input):
                body.define(name, inputs[index] if index < len(inputs) else "")
            for inner in function.node:
                self.node(inner, body, nodes)
            for own, theirs in zip(function.output, source.output, strict=False):
                if theirs and own in body.names:
                    scope.define(theirs, body.names[own])
            return

        node = Node(helper.make_node(text(source.op_type), inputs, [], domain=_domain(source.domain)), {})
        for name, each in sorted(attributes.items()):
            if each.HasField("g"):
                node.bodies[name] = self.graph(
                    each.g, scope.nested(scope.names.new_child(), scope.call_attributes)
                )
            else:
                node.proto.attribute.append(each)
                node.proto.attribute[-1].name = name
        is_constant = source.op_type == "Constant" and len(node.proto.attribute) == len(source.output) == 1
        if is_constant and (tensor := _tensor_in(node.proto.attribute[0])) is not None:
            self.add_weight(scope, source.output[0], tensor)
            return
        node.proto.output.extend(
            name and scope.define(name, self.add(Value(), name, source.name)) for name in source.output
        )
        self.model.opsets.setdefault(node.proto.domain, 1)
        nodes.append(node)
