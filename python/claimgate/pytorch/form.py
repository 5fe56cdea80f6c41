"""A graph's PyTorch form, as the source of a Python function. docs/native-forms.md describes the form."""

import importlib
import json
import keyword
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch

from claimgate.errors import Declined
from claimgate.graph import Graph

Json: TypeAlias = Any

COPY = """def copy_of(x):
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device).copy_(x)


"""


def form_of(graph: Graph) -> Json:
    return (json.loads(graph.text).get("native") or {}).get("torch")


def inputs_of(form: Json) -> list[Json]:
    return [*form.get("inputs", []), *form.get("constants", [])]


def strides_of(tensor: Json) -> list[int]:
    dims = tensor["dims"]
    return tensor.get("strides") or [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]


def dtype_in(tensor: Json) -> torch.dtype:
    return getattr(torch, tensor["type"])


def _items(argument: Json) -> list[Json]:
    return argument if isinstance(argument, list) else [argument]


def reads_of(node: Json, kinds: tuple[str, ...] = ("value", "number")) -> Iterator[str]:
    for item in (x for each in node["arguments"].values() for x in _items(each) if isinstance(x, dict)):
        yield from (item[kind] for kind in kinds if kind in item)


def numbers_of(form: Json) -> set[str]:
    """The inputs that PyTorch is given as numbers."""
    return {name for node in form["nodes"] for name in reads_of(node, ("number",))}


def op_of(node: Json) -> Any:  # noqa: ANN401
    if "module" in node:
        importlib.import_module(node["module"])
    op = torch.ops
    for word in node["op"].split("."):
        op = getattr(op, word, None) if word.isidentifier() else None
    if not isinstance(op, torch._ops.OpOverload):
        raise Declined(f"PyTorch has no op {node['op']}")
    known = {each.name for each in op._schema.arguments}
    if unknown := node["arguments"].keys() - known:
        raise Declined(f"PyTorch's {node['op']} has no argument {min(unknown)}")
    return op


def _is_written(argument: torch.Argument) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


class Source:
    """Only checked names and literals go into it, so a form cannot bring code of its own."""

    def __init__(self, parameters: list[str], widens: bool = False) -> None:
        self.names = {name: f"v{index}" for index, name in enumerate(parameters)}
        self.lines = [f"def program({', '.join([*self.names.values(), 'device'])}):"]
        self.widens = widens

    def _new(self, tensor: Json) -> str:
        return self.names.setdefault(tensor["name"], f"v{len(self.names)}") if tensor else "_"

    def _spelled(self, argument: Json) -> str:
        if isinstance(argument, list):
            return f"[{', '.join(map(self._spelled, argument))}]"
        if not isinstance(argument, dict):
            return repr(argument)
        [(kind, content)] = argument.items()
        if kind == "float":
            return repr(float(content)) if math.isfinite(float(content)) else f"float('{float(content)}')"
        if kind != "torch":
            return self.names[content]
        found = getattr(torch, content, None)
        if self.widens and found in (torch.float32, torch.float16, torch.bfloat16):
            return "torch.float64"
        is_constant = isinstance(found, torch.dtype | torch.layout | torch.memory_format)
        if not is_constant and content != "device":
            raise Declined(f"PyTorch has no {content}")
        return str(found) if is_constant else "device"

    def add(self, node: Json) -> None:
        op, given = op_of(node), node["arguments"]
        schema = op._schema
        spelled = {name: self._spelled(argument) for name, argument in given.items()}
        # A call works on a copy of what it changes, and that copy is a result.
        written = [each.name for each in schema.arguments if _is_written(each) and given.get(each.name)]
        results = [self._new(each) for each in node["results"]]
        returned = len(results) - sum(len(_items(given[name])) for name in written)
        copies = iter(results[returned:])
        for name in written:
            own = {next(copies): self._spelled(item) for item in _items(given[name])}
            self.lines += [f"    {copy} = copy_of({original})" for copy, original in own.items()]
            spelled[name] = f"[{', '.join(own)}]" if isinstance(given[name], list) else next(iter(own))
        words = [
            f"{each.name}={spelled[each.name]}" if each.kwarg_only else spelled[each.name]
            for each in schema.arguments
            if each.name in given and not (each.kwarg_only and given[each.name] is None)
        ]
        # Another device may lay a result out so that no view of it exists.
        is_view = node["op"] in ("aten.view.default", "aten._unsafe_view.default")
        path = ["aten", "reshape", "default"] if is_view else node["op"].split(".")
        callee = f"torch.ops.{'.'.join(path)}"
        if keyword.iskeyword(path[-1]):
            callee = f"getattr(torch.ops.{path[0]}.{path[1]}, {path[2]!r})"
        is_one = len(schema.returns) == 1 and not isinstance(schema.returns[0].type, torch.ListType)
        targets = results[0] if is_one else f"({', '.join(results[:returned])},)"
        self.lines.append(f"    {f'{targets} = ' if returned else ''}{callee}({', '.join(words)})")

    def text(self, results: list[str]) -> str:
        body = "\n".join([*self.lines, f"    return [{', '.join(self.names[name] for name in results)}]\n"])
        return COPY + body if "copy_of(" in body else body


def function_in(text: str) -> Callable[..., list[torch.Tensor]]:
    scope: dict[str, Any] = {"torch": torch, "__name__": "form"}
    exec(compile(text, "<form>", "exec"), scope)
    return scope["program"]  # type: ignore[no-any-return]


class Forward:
    """What an engine runs of a form. Autograd works out the gradients, as it does for a user."""

    def __init__(self, form: Json) -> None:
        self.gradients = [each for each in form["outputs"] if "gradient_of" in each]
        self.outputs = [each for each in form["outputs"] if "gradient_of" not in each]
        self.seeds = [each for each in inputs_of(form) if "gradient_of" in each]
        self.inputs = [each for each in inputs_of(form) if "gradient_of" not in each]
        self.results = [each["name"] for each in self.outputs] + [each["gradient_of"] for each in self.seeds]
        self.results = list(dict.fromkeys(self.results))
        self.nodes: list[Json] = []
        needed = set(self.results)
        for node in reversed(form["nodes"]):
            if not self.gradients or any(each and each["name"] in needed for each in node["results"]):
                needed.update(reads_of(node))
                self.nodes.insert(0, node)

    def text_of(self, widens: bool = False) -> str:
        source = Source([each["name"] for each in self.inputs], widens)
        for node in self.nodes:
            source.add(node)
        return source.text(self.results)

    def run(
        self, function: Callable[..., list[torch.Tensor]], values: dict[str, Any], device: torch.device
    ) -> dict[str, torch.Tensor]:
        """Gives each output by its name."""
        leaves = [values[each["gradient_of"]].requires_grad_() for each in self.gradients]
        with torch.set_grad_enabled(bool(leaves)):
            made = function(*[values[each["name"]] for each in self.inputs], device)
        results = dict(zip(self.results, made, strict=True))
        if leaves:
            # One may depend only on inputs whose gradients are not asked for.
            seeds = [each for each in self.seeds if results[each["gradient_of"]].requires_grad]
            ends = [results[each["gradient_of"]] for each in seeds]
            found = torch.autograd.grad(ends, leaves, [values[each["name"]] for each in seeds])
            results |= {each["name"]: gradient for each, gradient in zip(self.gradients, found, strict=True)}
        return results
