"""Writes calls of PyTorch's ops as a native form, which docs/native-forms.md describes."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import torch

from claimgate.errors import Unrecordable

Op: TypeAlias = Any
Json: TypeAlias = Any

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
KERNEL_KEYS = ("CPU", "CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


def name_of(op: str) -> str:
    """Of "aten.add_.Tensor", that is "add"."""
    name = op.split(".")[1]
    return name if name.endswith("__") else name.removesuffix("_")


def arguments_of(op: Op, given: Sequence[object], keywords: dict[str, Any]) -> dict[str, Any]:
    """Every one, by its name in the op's schema."""
    return {
        each.name: given[position] if position < len(given) else keywords.get(each.name, each.default_value)
        for position, each in enumerate(op._schema.arguments)
    }


@cache
def is_only_composite(op: Op) -> bool:
    """Whether it is made of other ops, and has no kernel of its own."""
    has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    return op.namespace == "aten" and has_kernel(COMPOSITE) and not any(map(has_kernel, KERNEL_KEYS))


def listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def results_of(op: Op, arguments: dict[str, Any], returned: object) -> list[Any]:
    """What a call returns anew, and then each argument that it writes to."""
    is_new = op._schema.returns and not any(map(_is_written, op._schema.returns))
    return (listed(returned) if is_new else []) + written_by(op, arguments)


def written_by(op: Op, arguments: dict[str, Any]) -> list[torch.Tensor]:
    written = [listed(arguments[each.name]) for each in op._schema.arguments if _is_written(each)]
    return [x for each in written for x in each if x is not None]


def _is_written(argument: torch.Argument) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


def values_in(argument: Json) -> Iterator[str]:
    """The names that one of a node's arguments refers to."""
    for item in listed(argument):
        if isinstance(item, dict):
            yield from (item[key] for key in ("value", "number") if key in item)


class Form:
    def __init__(self) -> None:
        self.json: Json = {"inputs": [], "constants": [], "nodes": [], "outputs": []}
        self.tensors: dict[str, Json] = {}  # Every value so far, by name.
        self.fills: dict[str, Json] = {}  # Of the inputs whose values are known to matter.

    def define(self, tensor: torch.Tensor) -> Json:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
            raise Unrecordable("graphs have no sparse, nested or quantised tensors")
        return self._define(str(tensor.dtype).removeprefix("torch."), tensor.shape, tensor.stride())

    def _define(self, dtype: str, dims: Sequence[int], strides: Sequence[int]) -> Json:
        name = f"v{len(self.tensors)}"
        self.tensors[name] = {"name": name, "type": dtype, "dims": [*dims], "strides": [*strides]}
        return self.tensors[name]

    def add_input(self, tensor: torch.Tensor, kind: str = "inputs") -> Json:
        self.json[kind].append(self.define(tensor))
        return self.json[kind][-1]

    def add_number(self, number: float) -> Json:
        """An input that stands for a number, which the form then leaves out."""
        dtype = {bool: "bool", int: "int64"}.get(type(number), "float32")
        self.json["inputs"].append(self._define(dtype, [], []))
        return {"number": self.json["inputs"][-1]["name"]}

    def refer_to(self, tensor: torch.Tensor) -> str:
        return str(self.add_input(tensor)["name"])

    def spelled(self, value: object) -> Json:
        if isinstance(value, torch.Tensor):
            return {"value": self.refer_to(value)}
        if isinstance(value, list | tuple):
            return [self.spelled(item) for item in value]
        if isinstance(value, float):
            return {"float": value if math.isfinite(value) else str(value)}
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return {"torch": str(value).removeprefix("torch.")}
        if isinstance(value, torch.device):
            return {"torch": "device"}
        if value is None or isinstance(value, torch.Generator):
            return None
        if isinstance(value, int | str | dict):
            return value
        raise Unrecordable(f"an argument is a {type(value).__name__}")

    def add_node(self, op: str, arguments: dict[str, Any], results: Sequence[object]) -> Json:
        if not all(each is None or isinstance(each, torch.Tensor) for each in results):
            raise Unrecordable("a result is no tensor")
        # Such an op addresses its operand's storage, of which a form has only the operand's own part.
        if "as_strided" in op and (base := arguments["self"]).untyped_storage().nbytes() != base.nbytes:
            raise Unrecordable("it reads memory outside its operand")
        node = {"op": op, "arguments": {name: self.spelled(value) for name, value in arguments.items()}}
        node["results"] = [self.define(each) if isinstance(each, torch.Tensor) else None for each in results]
        self.json["nodes"].append(node)
        return node
