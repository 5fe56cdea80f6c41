"""`claimgate trace` puts this folder on PYTHONPATH, so that every Python below it starts here."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from types import FrameType, ModuleType

HERE = Path(__file__).parent
# Each is MODULE:NAME.
waiting = set(os.environ.get("CLAIMGATE_TRACE_KEEP", "").split())


class _Finder:
    """Finds this folder's modules, and starts the recorder once the program has imported PyTorch."""

    def find_spec(
        self, name: str, _path: "Sequence[str] | None", _target: "ModuleType | None" = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name.startswith("claimgate_"):
            return importlib.machinery.PathFinder.find_spec(name, [str(HERE)])
        if name == "claimgate":  # Whatever else is installed, it is the one that belongs to this recorder.
            return importlib.machinery.PathFinder.find_spec(name, [str(HERE.parent)])
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_record(module: ModuleType) -> None:
                load(module)
                importlib.import_module("claimgate_compiling")
                _keep_what_is_defined()

            spec.loader.exec_module = load_and_record  # type: ignore[assignment]
        return spec


def _keep_what_is_defined() -> None:
    script = Path(getattr(sys.modules["__main__"], "__file__", "")).stem
    for wanted in sorted(waiting) if "claimgate_compiling" in sys.modules else []:
        module, _, path = wanted.partition(":")
        module = "__main__" if module == script and module not in sys.modules else module
        *owners, name = path.split(".")
        owner = reduce(lambda x, word: getattr(x, word, None), owners, sys.modules.get(module))
        if name in getattr(owner, "__dict__", ()):
            waiting.remove(wanted)
            sys.modules["claimgate_compiling"].keep(wanted, module, owner, name)
    if not waiting and sys.gettrace() is _watch:
        sys.settrace(None)


def _watch(frame: FrameType, event: str, _: object) -> object:
    """Looks after each top-level statement, so that a name is kept before anything else refers to it."""
    if frame.f_code.co_name != "<module>":
        return None
    own = frame.f_globals.get("__name__")
    if event != "call":
        _keep_what_is_defined()
    return _watch if own == "__main__" or any(x.startswith(f"{own}:") for x in waiting) else None


sys.meta_path.insert(0, _Finder())
if waiting:
    sys.settrace(_watch)  # type: ignore[arg-type]
# This file hides any other of its name, which must still run.
sys.path = [folder for folder in sys.path if Path(folder) != HERE]
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden and hidden.loader:
    sys.modules[hidden.name] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[hidden.name])
