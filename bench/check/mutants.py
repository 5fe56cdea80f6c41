"""Plants faults in KernelBench's own models, and counts those that claimgate and KernelBench's rule catch.

It needs PyTorch, and claimgate's package on PYTHONPATH. The judge is that of `claimgate check --small`, but
each mutant runs in this process, which spares the start of a worker.
"""

import argparse
import copy
import random
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from mutations import HELD_BACK_KINDS, KINDS, Mutation, is_real

from claimgate.checking.judge import Judge
from claimgate.checking.problems import kernelbench
from claimgate.checking.problems.trial import Choices, Trial

Forward = Callable[..., Any]
Mutate = Callable[[Forward], Forward]


def planted(kind: Any, number: int) -> Mutate:  # noqa: ANN401
    def mutate(forward: Forward) -> Forward:
        def run(*inputs: object) -> object:
            with Mutation(kind, number):
                return forward(*inputs)

        return run

    return mutate


def cached(forward: Forward) -> Forward:
    results: dict[int, object] = {}
    return lambda *inputs: results.setdefault(inputs[0].data_ptr(), forward(*inputs))


def overwriting(forward: Forward) -> Forward:
    return lambda *inputs: (forward(*inputs), inputs[0].mul_(0.5))[0]


def for_positive_inputs(forward: Forward) -> Forward:
    return lambda first, *others: forward(first.abs(), *others)


# The first two are wrong whatever the numbers are.
OF_WHOLE_MODELS = {
    "result cached by address": cached,
    "input overwritten": overwriting,
    "inputs taken to be positive": for_positive_inputs,
}


class Problem:
    def __init__(self, file: Path) -> None:
        choices = Choices({}, True, [], True, torch.device("cpu"))
        self.trials: list[Trial] = [kernelbench.trial(file, file, 0, choices)]
        self.trials += [
            kernelbench.trial(file, file, index, choices) for index in range(1, self.trials[0].count)
        ]
        loader = self.trials[0].answer
        self.model: Any = loader.function(*loader.arguments)
        self.source = sys.modules["claimgate_problem"]
        self.varied = copy.deepcopy(self.model)
        recorded = self.trials[0].recorded
        self.varied.load_state_dict(
            {path: recorded.examples[name] for path, name in recorded.call.state.items()}, strict=False
        )
        self.probes = [
            self.probe(scale, shift) for scale, shift in ((1, 0), (2, -1), (200, -100), (2e-3, -1e-3))
        ]

    def probe(self, scale: float, shift: float) -> tuple[list[Any], torch.Tensor, float] | None:
        """Inputs, the model's result in float64, and its own error in float."""
        inputs = self.source.get_inputs()
        inputs[0] = inputs[0] * scale + shift
        doubles = [each.double() if is_real(each) else each for each in inputs]
        exact = copy.deepcopy(self.varied).double()(*doubles).double()
        error = (self.varied(*copy.deepcopy(inputs)) - exact).abs().max()
        return (inputs, exact, max(error, exact.abs().max() * 2**-24)) if error.isfinite() else None

    def mutants(self, kinds: dict[str, Any], dice: random.Random) -> Iterator[tuple[str, Mutate]]:
        for name, kind in kinds.items():
            model, inputs = copy.deepcopy(self.varied), self.source.get_inputs()
            with Mutation(kind, None) as survey:
                model.forward(*inputs)
            if survey.suitable:
                yield name, planted(kind, dice.choice(survey.suitable))

    def is_changed_by(self, mutate: Mutate) -> bool:
        """Whether on some probe its largest error is over ten times the model's own."""
        return any(
            not (mutate(self.varied.forward)(*copy.deepcopy(inputs)) - exact).abs().max() <= 10 * error
            for inputs, exact, error in filter(None, self.probes)
        )

    def outcome(self, mutate: Mutate) -> str:
        self.model.forward = mutate(type(self.model).forward.__get__(self.model))
        try:
            outcomes = (Judge(self.model, each.recorded, None).verdict()["outcome"] for each in self.trials)
            return next(
                (
                    x
                    for index, x in enumerate(outcomes)
                    if x != "passed" and not (index and x == "weak-comparison")
                ),
                "passed",
            )
        finally:
            del self.model.forward

    def passes_kernelbench(self, mutate: Mutate) -> bool:
        """Its rule: five trials on the problem's own inputs and weights, within 1e-4."""
        mutant = mutate(copy.deepcopy(self.model).forward)
        trials = (self.source.get_inputs() for _ in range(5))
        return all(
            torch.allclose(self.model(*inputs), mutant(*inputs), atol=1e-4, rtol=1e-4) for inputs in trials
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path, nargs="+", help="folders such as KernelBench/level1, or files")
    parser.add_argument("--held-back", action="store_true", help="plant the kinds that were held back")
    parser.add_argument("--most", type=int, default=4, help="mutants of each problem")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file in (
        x for place in options.problems for x in (sorted(place.glob("*.py")) if place.is_dir() else [place])
    ):
        try:
            problem = Problem(file)
            outcome = problem.outcome(lambda forward: forward)
        except Exception as error:
            outcome = str(error).partition("\n")[0]
        if outcome != "passed":
            print(f"left out: {file.name}: {outcome}", flush=True)
            continue
        dice = random.Random(file.name)
        mutants = [*problem.mutants(HELD_BACK_KINDS if options.held_back else KINDS, dice)]
        mutants += [] if options.held_back else OF_WHOLE_MODELS.items()
        for name, mutate in dice.sample(mutants, min(options.most, len(mutants))):
            if mutate not in (cached, overwriting) and not problem.is_changed_by(mutate):
                counts[name]["no change"] += 1
                continue
            is_caught = problem.outcome(mutate) in ("mismatch", "stray-write")
            counts[name].update(
                mutants=1, claimgate=is_caught, KernelBench=not problem.passes_kernelbench(mutate)
            )
            if not is_caught:
                print(f"missed: {file.name}: {name}", flush=True)
    columns = ["mutants", "claimgate", "KernelBench", "no change"]
    print(f"{'':34}" + "".join(f"{each:>13}" for each in columns))
    for name, row in [*sorted(counts.items()), ("all", sum(counts.values(), Counter[str]()))]:
        print(f"{name:34}" + "".join(f"{row[each]:13}" for each in columns))


if __name__ == "__main__":
    main()
