"""Measures a problem before it is run, and chooses sizes for --small."""

import os
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.checking.problems.trial import BadProblem
from claimgate.recording.form import Json, Op, listed

LEAST_SIZE = 8  # Below it, many an op would have nothing to get wrong.
LEAST_BATCH, LEAST_SAMPLE = 2, 16
BYTES_FOR_AN_ELEMENT = 200
MOST_WORK = 200_000  # Elements, of all the tensors that the problem makes.


class Work(TorchDispatchMode):  # type: ignore[misc]
    """Counts that, on tensors that have no data."""

    def __init__(self) -> None:
        super().__init__()
        self.has_tiny_sample = False  # The statistics of so few elements would magnify each rounding.
        self.elements = 0
        self.largest = 0  # Of one tensor.

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        if op is torch.ops.aten._local_scalar_dense.default and given[0].is_meta:
            return 0
        if "batch_norm" in str(op) and given[0].numel() < LEAST_SAMPLE * given[0].shape[1]:
            self.has_tiny_sample = True
        made = op(*given, **(keywords or {}))
        if not op.is_view and not op._schema.is_mutable:
            counts = [each.numel() for each in listed(made) if isinstance(each, torch.Tensor)]
            self.elements, self.largest = self.elements + sum(counts), max([self.largest, *counts])
        return made


def require_room_for(elements: int, file: Path) -> None:
    """Before the problem's tensors are made, since making them could already take all the memory."""
    needed = elements * BYTES_FOR_AN_ELEMENT
    if needed > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise BadProblem(
            f"{file}: judging a tensor of {elements:,} elements takes about {needed / 2**30:,.0f} GiB, which "
            "this machine lacks; give --small, or smaller sizes with --set"
        )


def small_sizes(least: dict[int, int], work_at: Callable[[dict[int, int]], int | None]) -> dict[int, int]:
    """`least` has each size's least value. `work_at` gives None for values that the problem refuses.

    Equal sizes stay equal, and each is only halved, so that most of an answer's assumptions still hold.
    """
    steps = {size: [size >> n for n in range((size // least[size]).bit_length())] for size in least}
    steps = {size: steps[size] for size in sorted(least, reverse=True) if len(steps[size]) > 1}
    chosen = {size: values[-1] for size, values in steps.items()}
    if work_at(chosen) is None:
        # Each is halved as often as it can be. Some can only be halved together.
        chosen = {size: size for size in steps}
        for group in [*combinations(steps, 1), *combinations(steps, 2), *combinations(steps, 3)]:
            for halvings in range(min((chosen[x] // least[x]).bit_length() for x in group) - 1, 0, -1):
                if work_at(halved := chosen | {x: chosen[x] >> halvings for x in group}) is not None:
                    chosen = halved
                    break
    # The least grow again while there is room.
    growing = set(chosen)
    while growing:
        size = min(growing, key=lambda each: (chosen[each], -each))
        larger = min((each for each in steps[size] if each > chosen[size]), default=None)
        work = None if larger is None else work_at(chosen | {size: larger})
        if larger is None or work is None or work > MOST_WORK:
            growing.remove(size)
        else:
            chosen[size] = larger
    return {size: value for size, value in chosen.items() if value != size}
