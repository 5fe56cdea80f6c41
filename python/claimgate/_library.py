"""The package's C++ side: the executable, and helpers/python/exports.cpp."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path


def _python_folder() -> Path:
    """The package lies in PREFIX/lib/claimgate/python. The wheel has a second copy, which holds PREFIX."""
    package = Path(__file__).parent
    return next(package.glob("prefix/lib*/claimgate/python"), package.parent)


def executable() -> Path:
    return _python_folder().parents[2] / "bin" / "claimgate"


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(_python_folder() / "libclaimgate-worker.so"))
    for name, result, arguments in [
        ("version", c_char_p, []),
        ("instruction_set", c_char_p, []),
        ("serve", c_int, [c_char_p, c_void_p]),
        ("describe", c_char_p, [c_char_p]),
        ("to_onnx", c_char_p, [c_char_p]),
    ]:
        function = getattr(loaded, f"claimgate_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
