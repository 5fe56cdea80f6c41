"""claimgate.explore()."""

import itertools
import math
import random
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from claimgate.checking.call import Function
from claimgate.checking.check import judged, options_of
from claimgate.checking.report import CheckFailed, Report, observer
from claimgate.checking.surroundings import surroundings_restored

__tracebackhide__ = True  # For pytest.
Point = tuple[int, ...]  # For each size, the place of its value among those that it may have.
# The kernel was not judged there.
NO_VERDICT = ("weak-comparison", "reference-failed", "too-large")
DRAWS_FOR_A_POINT = 1000
TRIED_ONE_BY_ONE = 34  # Failures come and go with residues, so bisection would miss the least.


def _landmarks(values: Sequence[Any]) -> list[int]:
    """The places of the ends, and of the numbers around each power of two, where tiles end."""
    if not isinstance(values, range) or values.step < 0:
        return [*range(len(values))]
    places = [bisect_left(values, 2**power) + step for power in range(63) for step in (-1, 0, 1)]
    return sorted({0, len(values) - 1, *(each for each in places if 0 <= each < len(values))})


class _Search:
    def __init__(
        self,
        judge: Callable[..., Report | CheckFailed],
        sizes: Mapping[str, Sequence[Any]],
        where: Function | None,
    ) -> None:
        self.judge, self.sizes, self.where = judge, sizes, where
        self.results: dict[Point, Report | CheckFailed] = {}

    def named(self, point: Point) -> dict[str, Any]:
        return {name: values[place] for (name, values), place in zip(self.sizes.items(), point, strict=True)}

    def is_valid(self, point: Point) -> bool:
        return self.where is None or bool(self.where(**self.named(point)))

    def points(self, count: int, dice: random.Random) -> Iterator[Point]:
        lengths = [len(values) for values in self.sizes.values()]
        if math.prod(lengths) <= count:
            yield from filter(self.is_valid, itertools.product(*map(range, lengths)))
            return

        def place_in(values: Sequence[Any]) -> int:
            # A half are at landmarks. Among the others, small sizes come more often than large ones.
            return (
                dice.choice(_landmarks(values))
                if dice.random() < 0.5
                else int(len(values) * dice.random() ** 2)
            )

        drawn = (tuple(map(place_in, self.sizes.values())) for _ in range(count * DRAWS_FOR_A_POINT))
        ends = [tuple(0 for _ in lengths), tuple(length - 1 for length in lengths)]
        fresh = (x for x in itertools.chain(ends, drawn) if x not in self.results and self.is_valid(x))
        yield from itertools.islice(fresh, count)

    def fails(self, point: Point) -> bool:
        if point not in self.results and self.is_valid(point):
            self.results[point] = self.judge(self.named(point))
        result = self.results.get(point)
        return isinstance(result, CheckFailed) and result.report.outcome not in NO_VERDICT

    def moved(self, point: Point, axis: int, place: int) -> Point:
        return (*point[:axis], place, *point[axis + 1 :])

    def least_along(self, point: Point, axis: int) -> Point:
        values = [*self.sizes.values()][axis]
        below, failing = -1, point[axis]
        for place in (each for each in _landmarks(values) if each < failing):
            if self.fails(self.moved(point, axis, place)):
                failing = place
                break
            below = place
        while failing - below > 1:
            middle = below + 1 if failing - below <= TRIED_ONE_BY_ONE else (below + failing) // 2
            below, failing = (
                (below, middle) if self.fails(self.moved(point, axis, middle)) else (middle, failing)
            )
        return self.moved(point, axis, failing)

    def shrunk(self, point: Point) -> Point:
        before = None
        while point != before:
            before = point
            for axis in range(len(point)):
                point = self.least_along(point, axis)
        return point

    def causes(self, point: Point) -> list[str]:
        """For each size, the nearest value below that passes. If there is none, some above are tried."""
        below, above = [], []
        for axis, (name, values) in enumerate(self.sizes.items()):
            lower = itertools.islice(
                (x for x in reversed(range(point[axis])) if self.is_valid(self.moved(point, axis, x))), 1
            )
            below.append((axis, name, values, [*lower]))
            above.append(
                (axis, name, values, [x for x in _landmarks(values) if x > point[axis]][:TRIED_ONE_BY_ONE])
            )
        for neighbours in (below, above):
            found = []
            for axis, name, values, places in neighbours:
                passing = (x for x in places if self.passes(self.moved(point, axis, x)))
                found += [
                    f"fails at {name} = {values[point[axis]]}, passes at {values[x]}"
                    for x in itertools.islice(passing, 1)
                ]
            if found:
                return found
        return ["no other value of one size makes it pass"]

    def passes(self, point: Point) -> bool:
        return not self.fails(point) and isinstance(self.results.get(point), Report)

    def summary(self) -> Report | CheckFailed:
        reports = [each for each in self.results.values() if isinstance(each, Report)]
        if not self.results:
            raise ValueError("`where` refuses every combination of sizes that was drawn")
        if not reports:
            return next(iter(self.results.values()))
        notes = [f"verified at {len(reports)} combinations of sizes"]
        if unjudged := len(self.results) - len(reports):
            notes.append(f"had no verdict at {unjudged} combinations of sizes")
        notes += dict.fromkeys(note for each in reports for note in each.notes)
        passes = [*dict.fromkeys(name for each in reports for name in each.passes)]
        elements = [sum(getattr(each, key) for each in reports) for key in ("elements", "unjudged_elements")]
        return Report(reports[0].kernel, "passed", reports[0].arch, passes, notes, elements[0], elements[1])


def explore(
    kernel: Function,
    reference: Function,
    make_args: Function,
    sizes: Mapping[str, Sequence[Any]],
    *,
    where: Function | None = None,
    kwargs: Mapping[str, Any] | None = None,
    count: int = 40,
    seed: int = 0,
    **options: Any,  # noqa: ANN401
) -> Report:
    """Checks `kernel` at up to `count` combinations of `sizes`, and shrinks the first that fails.

    Each size has a range or a list, of anything, with the plainest value first. `make_args` and `where` take
    them by name. The former gives a tuple of arguments, or a dict of them. The other options are check()'s.
    """

    def judge(named: dict[str, Any], pins: bool = False) -> Report | CheckFailed:
        with surroundings_restored():
            torch.manual_seed(seed)
            made = make_args(**named)
        args, own = ((), made) if isinstance(made, dict) else (made, {})
        return judged(kernel, reference, args, {**(kwargs or {}), **own}, options_of(**options), pins)

    search = _Search(judge, {name: x if isinstance(x, range) else [*x] for name, x in sizes.items()}, where)
    failing = next(filter(search.fails, search.points(count, random.Random(seed))), None)
    if failing is None:
        result = search.summary()
    else:
        least = search.shrunk(failing)
        result = search.results[least]
        assert isinstance(result, CheckFailed)
        result.sizes = search.named(least)
        at = ", ".join(f"{name} = {value}" for name, value in result.sizes.items())
        result.args = (
            "\n".join([result.args[0], f"the least sizes that fail are {at}", *search.causes(least)]),
        )
        if observer.pin_tree is not None:
            judge(result.sizes, pins=True)
    observer.on_report(result.report if isinstance(result, CheckFailed) else result)
    if isinstance(result, CheckFailed):
        raise result
    return result
