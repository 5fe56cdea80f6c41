"""How an engine sees tensors. These are NumPy's arrays; claimgate.pytorch.tensors has PyTorch's."""

import importlib
import mmap
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from claimgate.graph import Graph
from claimgate.tensor import ML_DTYPES_NAMES, Buffer, Tensor, dtype

Array: TypeAlias = Any


class Arrays(Protocol):
    def hollow(self, tensor: Tensor) -> Array:
        """With its shape, strides and type, and no memory."""

    def empty(self, tensor: Tensor) -> Array:
        """With memory of its own."""

    def views(self, graph: Graph, buffers: dict[int, Buffer]) -> AbstractContextManager[dict[int, Array]]:
        """Of the buffers, by uid. What is written to them is in the buffers when the context ends."""

    def store(self, values: Array, tensor: Tensor, destination: Array) -> None:
        """Converts a result to its tensor's type."""

    def clock(self) -> float:
        """In seconds, once the device has done what it was given."""


@lru_cache(maxsize=64)
def _zeros(size: int) -> mmap.mmap:
    """Address space that can only be read costs no memory, however large."""
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)


def _saturated(values: Array, data_type: str) -> Array:
    """Graphs round to nearest and saturate, where NumPy would truncate and wrap, or give a NaN."""
    element = dtype(data_type)
    if np.can_cast(values.dtype, element) or data_type in (
        "double",
        "float",
        "half",
        "bfloat16",
        "fp8_e5m2",
        "boolean",
    ):
        return values
    limits = importlib.import_module("ml_dtypes") if data_type in ML_DTYPES_NAMES else np
    if "int" not in data_type:
        return values.astype(np.float64).clip(
            float(limits.finfo(element).min), float(limits.finfo(element).max)
        )
    whole = np.rint(np.nan_to_num(values.astype(np.longdouble)))
    return whole.clip(limits.iinfo(element).min, limits.iinfo(element).max).astype(np.int64)


def _size_of(tensor: Tensor) -> int:
    return int(tensor.span * dtype(tensor.data_type).itemsize)


def check_shape(shape: tuple[int, ...], tensor: Tensor) -> None:
    """Axes of 1 may differ. Broadcasting any other would hide a result of the wrong shape."""
    if [extent for extent in shape if extent != 1] != [extent for extent in tensor.shape if extent != 1]:
        raise ValueError(f'the result for "{tensor.name}" has the shape {tuple(shape)}, not {tensor.shape}')


class NumpyArrays:
    def hollow(self, tensor: Tensor) -> Array:
        if tensor.value is not None:
            return tensor.laid_out(np.full(tensor.span, tensor.value, dtype(tensor.data_type)).view(np.uint8))
        return tensor.laid_out(_zeros(1 << _size_of(tensor).bit_length()))

    def empty(self, tensor: Tensor) -> Array:
        return tensor.laid_out(np.empty(_size_of(tensor), np.uint8))

    @contextmanager
    def views(self, graph: Graph, buffers: dict[int, Buffer]) -> Iterator[dict[int, Array]]:
        yield {uid: graph.tensors[uid].laid_out(each.whole, each.offset) for uid, each in buffers.items()}

    def store(self, values: Array, tensor: Tensor, destination: Array) -> None:
        values = (
            np.asarray(values)
            if hasattr(values, "__array__") or not hasattr(values, "__dlpack__")
            else np.from_dlpack(values)
        )
        check_shape(values.shape, tensor)
        destination[...] = _saturated(values, tensor.data_type).reshape(tensor.shape)

    def clock(self) -> float:
        return time.perf_counter()
