"""A graph, as an engine is asked about it."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from claimgate._library import library
from claimgate.errors import Declined, Unreadable
from claimgate.tensor import Buffer, Tensor, dtype


@dataclass
class Node:
    op: str  # Its type without "Attributes", such as "Matmul".
    compute_type: str
    inputs: dict[str, Tensor | None]  # By port, in order. An unused port has None.
    outputs: dict[str, Tensor | None]
    settings: dict[str, Any]


class OnnxModel(bytes):
    """A model's bytes, which also know the arrays of a run by their names in the model."""

    described: dict[str, Any]

    def inputs(self, buffers: dict[int, Buffer]) -> dict[str, Any]:
        """With any mask that the graph's settings imply."""
        tables = self.described["tables"].items()
        masks = {
            name: np.array(table["values"], np.float32).reshape(table["shape"]) for name, table in tables
        }
        return self._views("inputs", buffers) | masks

    def outputs(self, buffers: dict[int, Buffer]) -> dict[str, Any]:
        """To be assigned to."""
        return self._views("outputs", buffers)

    def _views(self, side: str, buffers: dict[int, Buffer]) -> dict[str, Any]:
        views = {}
        for name, fields in self.described[side].items():
            tensor, buffer = Tensor(**fields), buffers.get(fields["uid"])
            if buffer is None:  # A scalar that is written in the graph.
                views[name] = np.full(tensor.shape, tensor.value, dtype(tensor.data_type))
            else:
                views[name] = tensor.laid_out(buffer.whole, buffer.offset)
        return views


@dataclass
class Graph:
    name: str
    nodes: list[Node]  # In the order in which they run.
    tensors: dict[int, Tensor]  # By uid.
    text: str  # hipDNN's JSON, for what the members above leave out.
    fault: str | None  # Why claimgate calls it malformed. Such a graph is sent to see it refused.

    def onnx(self, *, any_type: bool = False) -> OnnxModel:
        """Its native form if it has one, or else its nodes in ONNX's operators. May raise Declined.

        With `any_type`, a value of a type that graphs lack is not declined, and its array holds its bytes.
        """
        found = json.loads(library().claimgate_to_onnx(self.text.encode()))
        if "model" not in found:
            raise Declined(found["declined"]) if "declined" in found else Unreadable(found["fault"])
        if not any_type and (other := next(iter(found.get("other_types", {}).values()), None)):
            raise Declined(f"the claimgate package has no arrays of ONNX's {other['type']}")
        model = OnnxModel(bytes.fromhex(found.pop("model")))
        model.described = found
        return model


def parse(text: bytes) -> Graph:
    found = json.loads(library().claimgate_describe(text))
    if "nodes" not in found:
        raise Unreadable(found["fault"])
    tensors = {fields["uid"]: Tensor(**fields) for fields in found["tensors"]}
    for node in found["nodes"]:
        for side in ("inputs", "outputs"):
            node[side] = {port: tensors.get(uid) for port, uid in node[side].items()}
    nodes = [Node(**fields) for fields in found["nodes"]]
    return Graph(found["name"], nodes, tensors, text.decode(), found.get("fault"))
