"""A region that is recorded on real tensors, whose ops may write to them and to views of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from claimgate.errors import Unrecordable
from claimgate.recording.form import Json, values_in
from claimgate.recording.region import Region


def storage_span(tensor: torch.Tensor) -> torch.Tensor:
    """All its elements from the first to the last, gaps included."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((extent - 1) * step for extent, step in steps) if tensor.numel() else 0
    return tensor.detach().resolve_neg().as_strided([length], [1])


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, whatever they are. It is no view, and needs no gradient."""
    return storage_span(tensor).clone().as_strided(tensor.shape, tensor.stride()).detach()


class _Layout(NamedTuple):
    offset: int
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "_Layout":
        dtype = str(tensor.dtype).removeprefix("torch.")
        return cls(tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), dtype)


@dataclass
class _Memory:
    whole: _Layout  # Every view lies within this one, whose name is always known.
    names: dict[_Layout, str] = field(default_factory=dict)  # Of the values that it holds now.
    was_written: bool = False
    is_captured: bool = False  # The function reached it by other means than its arguments.


class EagerRegion(Region):
    """A form has no mutation. So a write gives a new value for the whole memory, and views are taken anew."""

    def __init__(self) -> None:
        super().__init__()
        self.examples: dict[str, torch.Tensor] = {}  # Of each input and constant.
        self.redrawn_in: dict[
            str, frozenset[str]
        ] = {}  # The labels of the inputs that each value comes from.
        self.hidden: list[torch.Tensor] = []  # Results that no node gives.
        self._memories: dict[int, _Memory] = {}

    def _memory_at(self, tensor: torch.Tensor) -> _Memory | None:
        return self._memories.get(tensor.untyped_storage()._cdata)

    def define(self, tensor: torch.Tensor) -> Json:
        described, layout = super().define(tensor), _Layout.of(tensor)
        memory = self._memories.setdefault(tensor.untyped_storage()._cdata, _Memory(layout))
        memory.names[layout] = described["name"]
        return described

    def add_example(self, tensor: torch.Tensor, label: str, is_redrawn: bool) -> Json:
        described = self.add_input(tensor, "inputs" if is_redrawn else "constants")
        described["label"] = label
        self.examples[described["name"]] = copy_of(tensor)
        self.redrawn_in[described["name"]] = frozenset([label] if is_redrawn else [])
        return described

    def refer_to(self, tensor: torch.Tensor) -> str:
        memory, layout = self._memory_at(tensor), _Layout.of(tensor)
        if memory and layout in memory.names:
            return memory.names[layout]
        if memory and not memory.is_captured:
            return self._add_strided("aten.as_strided.default", memory, layout, layout)
        if any(tensor is each for each in self.hidden):
            raise Unrecordable("it reads the statistics of one device's own op for attention")
        name = str(self.add_example(tensor, "", False)["name"])
        self._memories[tensor.untyped_storage()._cdata].is_captured = True
        return name

    def add_node(self, op: str, arguments: dict[str, Any], results: Sequence[object]) -> Json:
        return self._with_origins(super().add_node(op, arguments, results))

    def _with_origins(self, node: Json) -> Json:
        reads = [self.redrawn_in[name] for each in node["arguments"].values() for name in values_in(each)]
        self.redrawn_in |= {each["name"]: frozenset().union(*reads) for each in node["results"] if each}
        return node

    def _add_strided(self, op: str, memory: _Memory, part: _Layout, result: _Layout, **more: Json) -> str:
        arguments: Json = {"self": {"value": memory.names[memory.whole]}, **more, "size": [*part.dims]}
        arguments |= {"stride": [*part.strides], "storage_offset": part.offset - memory.whole.offset}
        described = self._define(result.dtype, result.dims, result.strides)
        node = {"op": op, "label": self.label, "arguments": arguments, "results": [described]}
        self.json["nodes"].append(self._with_origins(node))
        memory.names[result] = described["name"]
        return str(described["name"])

    def require_own(self, tensor: torch.Tensor) -> None:
        memory = self._memory_at(tensor)
        if memory is None or memory.is_captured:
            raise Unrecordable("it changes a tensor that is none of its arguments")

    def was_written(self, tensor: torch.Tensor) -> bool:
        return self._memories[tensor.untyped_storage()._cdata].was_written

    def note_write(self, tensor: torch.Tensor) -> None:
        """After the node that gave the tensor its new value."""
        memory, layout = self._memories[tensor.untyped_storage()._cdata], _Layout.of(tensor)
        name, memory.was_written = memory.names[layout], True
        if tensor.nbytes == tensor.untyped_storage().nbytes():
            memory.whole = layout
        elif layout != memory.whole:
            self._add_strided(
                "aten.as_strided_scatter.default", memory, layout, memory.whole, src={"value": name}
            )
        memory.names = {memory.whole: memory.names[memory.whole], layout: name}
