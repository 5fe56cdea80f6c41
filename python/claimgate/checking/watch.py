"""Shows what a kernel does besides giving its results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.recording.eager_region import storage_span
from claimgate.recording.eager_tape import users_line
from claimgate.recording.form import Json, Op, name_of

GUARD_SIZE, GUARD_BYTE = 4096, 5
POISON_BYTE = 0xFF  # A NaN in every type that has one.
UNSET = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
FILLED = {
    "zeros",
    "zeros_like",
    "new_zeros",
    "ones",
    "ones_like",
    "new_ones",
    "full",
    "full_like",
    "new_full",
}
CYCLES_OF_DELAY = 20_000_000
# In an older PyTorch, a compiled function would silently run eagerly while it is watched.
CAN_WATCH_ALLOCATIONS = hasattr(TorchDispatchMode, "ignore_compile_internals")


class WrongBehaviour(Exception):
    """The kernel broke the contract of its call, whatever its numbers are."""


def on_memory(memory: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """A tensor with that layout, whose storage starts where `memory` does, as that of a new one would."""
    start = memory.storage_offset() * memory.itemsize
    storage = memory.untyped_storage()[start : start + storage_span(like).nbytes]
    return like.new_empty(0).set_(storage, 0, like.shape, like.stride())


def _python_kernel_of(op: Op, given: Sequence[Any]) -> Callable[..., object] | None:
    """Of an op that torch.library.custom_op made."""
    definition = torch._library.custom_ops.OPDEFS.get(op.name())
    device = next((each.device.type for each in given if isinstance(each, torch.Tensor)), None)
    kernels: dict[str | None, Callable[..., object]] = definition._backend_fns if definition else {}
    return kernels.get(device) or kernels.get(None)


class Allocations(TorchDispatchMode):  # type: ignore[misc]
    """Puts each new tensor between two guards, and poisons those that would be uninitialised."""

    supports_higher_order_operators = True

    def __init__(self, markers: dict[torch.dtype, torch.Tensor]) -> None:
        """A marker is an element by which the judge knows that a result was never written."""
        super().__init__()
        self.markers = markers
        self.guarded: list[tuple[torch.Tensor, tuple[str, int]]] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        keywords = keywords or {}
        if not isinstance(op, torch._ops.OpOverload):
            return op(*given, **keywords)
        if function := _python_kernel_of(op, given):
            with self:  # A mode is off within an op, and this one allocates there.
                return function(*given, **keywords)
        made = op(*given, **keywords)
        name = name_of(str(op)) if op.namespace == "aten" and "out" not in keywords else ""
        is_plain = type(made) is torch.Tensor and made.layout == torch.strided and not made.is_meta
        if (name in UNSET or name in FILLED) and is_plain and made.numel() and not keywords.get("pin_memory"):
            return self._guarded(made, name in UNSET)
        return made

    def _guarded(self, made: torch.Tensor, is_unset: bool) -> torch.Tensor:
        size = storage_span(made).nbytes
        whole = torch.full([size + 2 * GUARD_SIZE], GUARD_BYTE, dtype=torch.uint8, device=made.device)
        self.guarded.append((whole, users_line()))
        inside = whole[GUARD_SIZE:-GUARD_SIZE]
        if not is_unset:
            inside.copy_(storage_span(made).view(torch.uint8))
        elif made.dtype in self.markers:
            inside.view(-1, made.itemsize).copy_(self.markers[made.dtype])
        else:
            inside.fill_(1 if made.dtype == torch.bool else POISON_BYTE)
        return on_memory(inside, made)

    def check_guards(self) -> None:
        for whole, (file, line) in self.guarded:
            for side, guard in (
                ("past the end", whole[-GUARD_SIZE:]),
                ("before the start", whole[:GUARD_SIZE].flip(0)),
            ):
                if len(changed := (guard != GUARD_BYTE).nonzero()):
                    reach = int(changed[-1]) + 1
                    raise WrongBehaviour(
                        f"it wrote up to {reach:,} bytes {side} of the tensor made at {file}:{line}"
                    )


@contextmanager
def other_streams_delayed(device: torch.device) -> Iterator[None]:
    """Work that the kernel leaves on another stream is then sure to be missing from its results."""
    if device.type != "cuda":
        yield
        return
    own, set_stream = torch.cuda.current_stream(), torch.cuda.set_stream
    seen = {own}

    def set_and_delay(stream: torch.cuda.Stream) -> None:
        set_stream(stream)
        if stream not in seen:
            seen.add(stream)
            torch.cuda._sleep(CYCLES_OF_DELAY)

    torch.cuda.set_stream = set_and_delay
    try:
        yield
    finally:
        torch.cuda.set_stream = set_stream
        set_stream(own)
