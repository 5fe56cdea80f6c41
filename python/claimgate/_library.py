"""The worker's C++ side: helpers/python/exports.cpp."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).parent.parent / "libclaimgate-worker.so"))
    for name, result, arguments in [
        ("version", c_char_p, []),
        ("serve", c_int, [c_char_p, c_void_p]),
        ("describe", c_char_p, [c_char_p]),
        ("to_onnx", c_char_p, [c_char_p]),
    ]:
        function = getattr(loaded, f"claimgate_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
