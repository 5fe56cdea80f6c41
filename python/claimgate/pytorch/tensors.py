"""A graph's tensors as PyTorch's, on any device."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import torch

from claimgate.arrays import check_shape
from claimgate.errors import Declined
from claimgate.graph import Graph
from claimgate.tensor import Buffer, Tensor

TORCH_NAMES = {
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "boolean": "bool",
    "fp8_e4m3": "float8_e4m3fn",
    "fp8_e5m2": "float8_e5m2",
    "fp8_e4m3_fnuz": "float8_e4m3fnuz",
    "fp8_e5m2_fnuz": "float8_e5m2fnuz",
    "fp8_e8m0": "float8_e8m0fnu",
    **{name: name for name in ("bfloat16", "int8", "uint8", "int32", "int64")},
}
DTYPES = {ours: getattr(torch, theirs) for ours, theirs in TORCH_NAMES.items() if hasattr(torch, theirs)}
ALIGNMENT = 256  # Of a buffer, unless its case asks otherwise.
PAGE = 4096  # How far the host moves a buffer between runs.
CODED_TYPES = ("int4", "fp4_e2m1", "fp6_e2m3", "fp6_e3m2")  # A function gets each one's bits in a uint8.


def dtype_of(data_type: str) -> torch.dtype:
    if data_type not in DTYPES:
        raise Declined(f"PyTorch has no type for {data_type}, one element to a byte")
    return DTYPES[data_type]


def _held_as(tensor: Tensor) -> torch.dtype:
    return torch.uint8 if tensor.data_type in CODED_TYPES else dtype_of(tensor.data_type)


def converted(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """As graphs mean it: an integer is the nearest, and a byte saturates unless it has an infinity."""
    if values.dtype == dtype or dtype == torch.bool:
        return values.to(dtype)
    if not dtype.is_floating_point and values.is_floating_point():
        values = values.round()
    if dtype.itemsize == 1 and dtype != torch.float8_e5m2:
        limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        values = values.float().clamp(limits.min, limits.max)
    return values.to(dtype)


class TorchTensors:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.copies = device.type != "cpu"

    @cached_property
    def _anchor(self) -> torch.Tensor:
        """Not before it is needed, since any memory on a GPU takes a context there."""
        return torch.zeros(ALIGNMENT, dtype=torch.uint8, device=self.device)

    def select_device(self) -> None:
        """Triton and extensions launch on the current device, wherever their arguments are."""
        if self.device.type in ("cuda", "xpu"):
            getattr(torch, self.device.type).set_device(self.device)

    def hollow_like(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype
    ) -> torch.Tensor:
        """A real tensor whose storage only claims its size. For fake ones, PyTorch chooses other kernels."""
        size = Tensor(0, "", "", shape, strides).span * dtype.itemsize
        storage = torch._C._construct_storage_from_data_pointer(
            self._anchor.data_ptr(), self._anchor.device, size
        )
        return torch.empty(0, dtype=dtype, device=self.device).set_(storage, 0, shape, strides)

    def hollow(self, tensor: Tensor) -> torch.Tensor:
        dtype = _held_as(tensor)
        if tensor.value is not None:
            return torch.full(tensor.shape, tensor.value, device=self.device, dtype=dtype)
        return torch.empty_strided(tensor.shape, tensor.strides, dtype=dtype, device="meta")

    def empty(self, tensor: Tensor) -> torch.Tensor:
        dtype = _held_as(tensor)
        return torch.empty_strided(tensor.shape, tensor.strides, dtype=dtype, device=self.device)

    @contextmanager
    def views(self, graph: Graph, buffers: dict[int, Buffer]) -> Iterator[dict[int, torch.Tensor]]:
        """Each buffer goes up whole and comes back whole, so that stray and missing writes show."""
        self.select_device()
        on_host = {id(each.whole): torch.from_numpy(each.whole) for each in buffers.values()}
        on_device = {key: self._uploaded(whole) if self.copies else whole for key, whole in on_host.items()}
        views = {}
        for uid, each in buffers.items():
            tensor = graph.tensors[uid]
            dtype = _held_as(tensor)
            own = on_device[id(each.whole)][each.offset : each.offset + tensor.span * dtype.itemsize]
            views[uid] = own.view(dtype).as_strided(tensor.shape, tensor.strides)
        yield views
        if self.copies:
            for key, whole in on_host.items():
                whole.copy_(on_device[key])

    def _uploaded(self, whole: torch.Tensor) -> torch.Tensor:
        """PyTorch gives the same block run after run, so the copy moves within it as the host's does."""
        shift = whole.data_ptr() % (2 * PAGE)
        room = torch.empty(2 * PAGE + len(whole), dtype=torch.uint8, device=self.device)
        return room[shift : shift + len(whole)].copy_(whole)

    def store(self, values: torch.Tensor, tensor: Tensor, destination: torch.Tensor) -> None:
        values = values if isinstance(values, torch.Tensor) else torch.from_dlpack(values)
        if tensor.data_type in CODED_TYPES and values.dtype != torch.uint8:
            raise TypeError(f'"{tensor.name}" must be a uint8 with the bits of each {tensor.data_type}')
        check_shape(values.shape, tensor)
        destination.copy_(converted(values.detach(), destination.dtype).reshape(tensor.shape))

    def clock(self) -> float:
        if self.device.type == "mps":
            torch.mps.synchronize()
        elif self.device.type != "cpu":
            getattr(torch, self.device.type).synchronize(self.device)
        return time.perf_counter()
