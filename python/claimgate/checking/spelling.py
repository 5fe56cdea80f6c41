"""A kernel, its reference and its call as JSON, so that a worker can make the call again."""

import base64
import importlib
import io
import os
import pickle
import sys
from dataclasses import fields
from functools import partial, reduce
from pathlib import Path
from typing import Any

import torch

from claimgate.checking.call import Call, Function, Slot, name_of
from claimgate.pytorch.form import Json


class CannotPin(Exception):
    """Says why no worker could make the call."""


def _import_name_of(thing: object) -> str | None:
    """A compiled function has the name of the one that it wraps, so names are looked up and not trusted."""
    own = sys.modules.get(getattr(thing, "__module__", None) or "")
    for module in [own, *sys.modules.copy().values()]:
        scope = getattr(module, "__dict__", {})
        name = next((key for key, value in [*scope.items()] if value is thing and key.isidentifier()), None)
        if (
            name
            and scope.get("__name__") in sys.modules
            and scope["__name__"] not in ("__main__", "__mp_main__")
        ):
            return f"{scope['__name__']}:{name}"
    return None


def _imported(name: str) -> Any:  # noqa: ANN401
    module, _, path = name.partition(":")
    return reduce(getattr, path.split("."), importlib.import_module(module))


class _Speller:
    def __init__(self, shared: set[int]) -> None:
        self.shared = shared  # The ids of the weights that a run is given.
        self.modules: set[str] = set()

    def spelled(self, thing: object) -> Json:
        if isinstance(thing, Slot):
            return {"value": thing.name}
        if thing is None or type(thing) in (bool, int, str):
            return thing
        if type(thing) is float:
            return {"float": repr(thing)}
        if type(thing) in (list, tuple):
            return {type(thing).__name__: [self.spelled(each) for each in thing]}  # type: ignore[attr-defined]
        if type(thing) is dict:
            return {"dict": [[self.spelled(key), self.spelled(each)] for key, each in thing.items()]}
        if type(thing) is partial:
            return {"partial": self.spelled([thing.func, thing.args, thing.keywords])}
        if isinstance(thing, torch.dtype):
            return {"import": str(thing).replace(".", ":")}
        if callable(thing) and not isinstance(thing, torch.nn.Module) and (name := _import_name_of(thing)):
            self.modules.add(name.partition(":")[0])
            return {"import": name}
        return {"pickle": base64.b64encode(self.pickled(thing)).decode()}

    def pickled(self, thing: object) -> bytes:
        def stand_in_for(part: Any) -> object:  # noqa: ANN401
            self.modules.add(str(getattr(part, "__module__", "")))
            is_parameter = isinstance(part, torch.nn.Parameter)
            return (
                (tuple(part.shape), part.stride(), part.dtype, is_parameter)
                if id(part) in self.shared
                else None
            )

        file = io.BytesIO()
        pickler = type("Pickler", (pickle.Pickler,), {"persistent_id": staticmethod(stand_in_for)})(file, 4)
        try:
            pickler.dump(thing)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise CannotPin(
                f"a worker cannot import {name_of(thing)}; define it at the top of a module"
            ) from error
        return file.getvalue()

    def folders(self, top: Path) -> list[str]:
        """Those within that one from which the modules were imported."""
        if "__main__" in self.modules:
            raise CannotPin("a worker cannot import what a script defines; move it into a module")
        tops = [getattr(sys.modules.get(name), "__file__", None) for name in sorted(self.modules)]
        roots = {
            Path(file).absolute().parents[name.count(".") + (Path(file).stem == "__init__")]
            for name, file in zip(sorted(self.modules), tops, strict=True)
            if file
            and "-packages" not in file
            and not file.startswith((sys.base_prefix + os.sep + "lib", str(Path(__file__).parents[1])))
        }
        return sorted(root.relative_to(top).as_posix() for root in roots if root.is_relative_to(top))


def spelled_call(call: Call, kernel: object, reference: Function | None, folder: str = ".") -> Json:
    """The reference is needed only to shrink the case, so it is left out if it cannot be imported."""
    shared = [call.places(each).items() for each in (kernel, reference) if callable(each)]
    speller = _Speller(
        {id(place.tensor) for places in shared for path, place in places if path in call.state}
    )
    spelled = {"kernel": speller.spelled(kernel)}
    spelled |= {each.name: speller.spelled(getattr(call, each.name)) for each in fields(call)}
    try:
        spelled["reference"] = speller.spelled(reference)
    except CannotPin:
        spelled["reference"] = None
    return spelled | {"folders": speller.folders(Path(folder).absolute())}


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, layout: Any) -> torch.Tensor:  # noqa: ANN401
        tensor = torch.empty_strided(layout[0], layout[1], dtype=layout[2])
        return torch.nn.Parameter(tensor, requires_grad=False) if layout[3] else tensor


def read(spelled: Json) -> Any:  # noqa: ANN401
    if not isinstance(spelled, dict):
        return spelled
    [(kind, content)] = spelled.items()
    if kind == "pickle":
        return _Unpickler(io.BytesIO(base64.b64decode(content))).load()
    if kind == "partial":
        function, arguments, keywords = read(content)
        return partial(function, *arguments, **keywords)
    if kind == "dict":
        return {read(key): read(each) for key, each in content}
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(map(read, content))
    readers: dict[str, Function] = {"value": Slot, "float": float, "import": _imported}
    return readers[kind](content)


def read_call(spelled: Json) -> Call:
    """After this, its kernel and its reference can be read too."""
    folders = [str(Path(folder).absolute()) for folder in spelled["folders"]]
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    return Call(**{each.name: read(spelled[each.name]) for each in fields(Call)})
