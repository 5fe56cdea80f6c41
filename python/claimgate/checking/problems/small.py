"""Chooses sizes for --small."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.recording.form import Json, Op, listed

LEAST_SIZE = 8  # Below it, many an op would have nothing to get wrong.
MOST_WORK = 200_000  # Elements, of all the tensors that the problem makes.


class Work(TorchDispatchMode):  # type: ignore[misc]
    """Counts that, on tensors that have no data."""

    def __init__(self) -> None:
        super().__init__()
        self.elements = 0

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        if op is torch.ops.aten._local_scalar_dense.default and given[0].is_meta:
            return 0
        made = op(*given, **(keywords or {}))
        if not op.is_view and not op._schema.is_mutable:
            self.elements += sum(each.numel() for each in listed(made) if isinstance(each, torch.Tensor))
        return made


def small_sizes(sizes: set[int], work_at: Callable[[dict[int, int]], int | None]) -> dict[int, int]:
    """Gives a smaller value for some of those. `work_at` gives None for values that the problem refuses.

    Equal sizes stay equal, and each is only halved, so that most of an answer's assumptions still hold.
    """
    steps = {
        size: [size >> n for n in range(size.bit_length()) if size >> n >= LEAST_SIZE][::-1] for size in sizes
    }
    steps = {size: steps[size] for size in sorted(sizes, reverse=True) if len(steps[size]) > 1}
    chosen = {size: values[0] for size, values in steps.items()}
    if work_at(chosen) is None:
        chosen = {}
        for size, values in steps.items():
            chosen[size] = next((x for x in values[:-1] if work_at(chosen | {size: x}) is not None), size)
    # The least grow again while there is room.
    growing = set(chosen)
    while growing:
        size = min(growing, key=lambda each: (chosen[each], -each))
        larger = next((each for each in steps[size] if each > chosen[size]), None)
        work = None if larger is None else work_at(chosen | {size: larger})
        if larger is None or work is None or work > MOST_WORK:
            growing.remove(size)
        else:
            chosen[size] = larger
    return {size: value for size, value in chosen.items() if value != size}
