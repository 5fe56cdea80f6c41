"""A graph's tensors, their memory, and the types of their elements."""

import importlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

NUMPY_NAMES = {"double": "float64", "float": "float32", "half": "float16", "boolean": "bool"}
NUMPY_NAMES |= {name: name for name in ("int8", "uint8", "int32", "int64")}
ML_DTYPES_NAMES = {
    "bfloat16": "bfloat16",
    "int4": "int4",
    "fp4_e2m1": "float4_e2m1fn",
    "fp6_e2m3": "float6_e2m3fn",
    "fp6_e3m2": "float6_e3m2fn",
    "fp8_e4m3": "float8_e4m3fn",
    "fp8_e5m2": "float8_e5m2",
    "fp8_e4m3_fnuz": "float8_e4m3fnuz",
    "fp8_e5m2_fnuz": "float8_e5m2fnuz",
    "fp8_e8m0": "float8_e8m0fnu",
}


@cache
def dtype(data_type: str) -> "np.dtype[Any]":
    """That of an array of a graph's type. Those that NumPy lacks come from the ml_dtypes package."""
    if data_type in ML_DTYPES_NAMES:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), ML_DTYPES_NAMES[data_type]))
    return np.dtype(NUMPY_NAMES[data_type])


@dataclass
class Tensor:
    uid: int
    name: str
    data_type: str  # As graphs spell it: "float", "half", "bfloat16", "fp8_e4m3".
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    is_virtual: bool = False  # It passes from node to node, and has no buffer.
    is_ragged: bool = False
    value: float | None = None  # Of a scalar that is written in the graph.
    is_runtime_scalar: bool = False  # It is passed by value, at each run.
    ragged_offsets: int | None = None  # The uid of the tensor that says where each batch starts.
    ragged_multiplier: int = 1

    def __post_init__(self) -> None:
        self.shape, self.strides = tuple(self.shape), tuple(self.strides)

    @property
    def span(self) -> int:
        """The elements from the first to the last, gaps included."""
        return 1 + sum((extent - 1) * step for extent, step in zip(self.shape, self.strides, strict=True))

    def laid_out(self, memory: object, offset: int = 0) -> "np.ndarray[Any, Any]":
        element = dtype(self.data_type)
        return np.ndarray(
            self.shape, element, memory, offset, [step * element.itemsize for step in self.strides]
        )


@dataclass
class Buffer:
    """The memory of a tensor that is not virtual."""

    whole: "np.ndarray[Any, Any]"  # Bytes, with the guards on both sides. A view shares its owner's.
    offset: int  # Of the first element in them.
