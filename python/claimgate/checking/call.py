"""A call of a user's function, with names in the places of its tensors."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch

Function: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Slot:
    """Stands for one value of the form."""

    name: str


def mapped(nest: Any, change: Callable[[str, Any], Any], label: str = "") -> Any:  # noqa: ANN401
    """Changes each leaf of lists, tuples and dicts. A leaf's label is such as "cache[0]"."""
    if isinstance(nest, dict):
        return {key: mapped(each, change, f"{label}[{key!r}]") for key, each in nest.items()}
    if isinstance(nest, list | tuple) and not isinstance(nest, torch.Size):
        items = [mapped(each, change, f"{label}[{index}]") for index, each in enumerate(nest)]
        return getattr(type(nest), "_make", list if isinstance(nest, list) else tuple)(items)
    return change(label, nest)


def leaves_of(nest: object, label: str) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    mapped(nest, leaves.__setitem__, label)
    return leaves


def name_of(function: object) -> str:
    function = getattr(function, "func", getattr(function, "_orig_mod", function))
    owner = getattr(function, "__self__", None)
    named = owner if isinstance(owner, type) else function
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def parameter_names(function: Function, count: int) -> list[str]:
    """Of its first so many arguments."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    except (TypeError, ValueError):  # Most of PyTorch's own functions have no signature.
        names = []
    return names[:count] + [f"args[{index}]" for index in range(len(names), count)]


@dataclass
class Place:
    """Where a module keeps one tensor."""

    holder: dict[str, Any]
    key: str

    @property
    def tensor(self) -> torch.Tensor:
        return self.holder[self.key]


def state_of(thing: object, prefix: str = "") -> dict[str, Place]:
    """The tensors of a module, or of the module whose method this is."""
    module = getattr(thing, "__self__", thing)
    module = getattr(module, "_orig_mod", module)
    if not isinstance(module, torch.nn.Module):
        return {}
    return {
        f"{path}.{key}".lstrip(".").replace("_orig_mod.", ""): Place(holder, key)
        for path, part in module.named_modules(prefix=prefix, remove_duplicate=False)
        for holder in (part._parameters, part._buffers, vars(part))
        for key, value in holder.items()
        if isinstance(value, torch.Tensor)
    }


@dataclass
class Call:
    """A pinned check stores these members, under these names."""

    arguments: list[Any]
    keywords: dict[str, Any]
    labels: list[str]  # Of the arguments.
    state: dict[str, str] = field(default_factory=dict)  # The form's name for each tensor of a module.
    # What the reference gives, by labels such as "result[1]": a slot, or a plain value.
    results: dict[str, Any] = field(default_factory=dict)
    # For each input that it changes, the output that has the new values. None if they are not compared.
    changes: dict[str, str | None] = field(default_factory=dict)
    on_host: list[str] = field(default_factory=list)  # Inputs that stay on the CPU, beside others on a GPU.

    def labelled(self) -> list[tuple[str, Any]]:
        return [*zip(self.labels, self.arguments, strict=True), *self.keywords.items()]

    def places(self, function: Function) -> dict[str, Place]:
        """Those of the function, and of each module among the arguments."""
        places = state_of(function)
        for label, argument in self.labelled():
            for inner_label, leaf in leaves_of(argument, label).items():
                places |= state_of(leaf, inner_label)
        return places

    def filled(self, values: Mapping[str, torch.Tensor]) -> tuple[list[Any], dict[str, Any]]:
        def fill(_: str, leaf: object) -> object:
            return values[leaf.name] if isinstance(leaf, Slot) else leaf

        return mapped(self.arguments, fill), mapped(self.keywords, fill)

    @contextmanager
    def state_set(self, function: Function, values: Mapping[str, torch.Tensor]) -> Iterator[None]:
        """The modules get their own tensors back afterwards."""
        own = [
            (place, place.tensor, self.state[path])
            for path, place in self.places(function).items()
            if path in self.state
        ]
        try:
            for place, _, name in own:
                place.holder[place.key] = values[name]
            yield
        finally:
            for place, tensor, _ in own:
                place.holder[place.key] = tensor
