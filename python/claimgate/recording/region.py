"""A form of several nodes."""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from claimgate.errors import Unrecordable
from claimgate.recording.form import Form, Json, values_in


class Region(Form):
    """Knows each tensor that it has met, so that nodes can read each other's results."""

    def __init__(self) -> None:
        super().__init__()
        self.remarks: set[str] = set()
        self.label = ""  # Of the nodes that are being added.
        self._names: dict[object, str] = {}
        self._alive: list[torch.Tensor] = []

    @staticmethod
    def _memory_of(tensor: torch.Tensor) -> object:
        """What autograd saves comes back as another object on the same memory."""
        return tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.shape, tensor.stride()

    def define(self, tensor: torch.Tensor) -> Json:
        described = super().define(tensor)
        self._names[id(tensor)] = self._names[self._memory_of(tensor)] = described["name"]
        self._alive.append(tensor)
        return described

    def refer_to(self, tensor: torch.Tensor) -> str:
        name = self._names.get(id(tensor)) or self._names.get(self._memory_of(tensor))
        if name is None:
            raise Unrecordable("it reads a tensor that is none of its inputs")
        return name

    def add_node(self, op: str, arguments: dict[str, Any], results: Sequence[object]) -> Json:
        node = super().add_node(op, arguments, results)
        node["label"] = self.label
        return node

    def add_output(self, tensor: torch.Tensor, **more: str) -> None:
        """One that is an input, or an output already, has nothing of its own to compare."""
        name, form = self.refer_to(tensor), self.json
        if all(each["name"] != name for each in form["inputs"] + form["constants"] + form["outputs"]):
            form["outputs"].append(self.tensors[name] | more)

    def drop_what_is_unread(self, needed: Collection[str] = ()) -> None:
        read = {*needed, *(each["name"] for each in self.json["outputs"])}
        kept = []
        for node in reversed(self.json["nodes"]):
            if any(each and each["name"] in read for each in node["results"]):
                read.update(name for each in node["arguments"].values() for name in values_in(each))
                kept.append(node)
        self.json["nodes"] = kept[::-1]
        for kind in ("inputs", "constants"):
            self.json[kind] = [x for x in self.json[kind] if x["name"] in read or "gradient_of" in x]
