"""Eager PyTorch, with the fault that a graph's name gives as "NUMBER KIND VALUE". It logs other checks."""

import json
import os
from collections.abc import Callable
from typing import Any

import torch

from claimgate import Graph
from claimgate.pytorch.engines import Eager
from claimgate.pytorch.form import Forward, Source, function_in


def rms(x: torch.Tensor) -> torch.Tensor:
    return x.detach().double().square().mean().sqrt()


def replaced(x: torch.Tensor, places: slice, values: torch.Tensor | float) -> torch.Tensor:
    flat = x.flatten().clone()
    flat[places] = values
    return flat.view(x.shape)


FAULTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "scaled": lambda x: x * 1.03,
    "shifted": lambda x: x + 0.03 * rms(x).item(),
    "column": lambda x: replaced(x, slice(x.shape[-1] - 1, None, x.shape[-1]), 0),
    "stale": lambda x: replaced(x, slice(-8, None), x.flatten()[-16:-8]),
    "element": lambda x: replaced(x, slice(11, 12), x.flatten()[11] + rms(x).item()),
    "narrowed": lambda x: x + ((x.half() if x.dtype == torch.float32 else with_4_bits(x)) - x).detach(),
}
logged = set()


def with_4_bits(x: torch.Tensor) -> torch.Tensor:
    fraction, exponent = torch.frexp(x.detach())
    return torch.ldexp((fraction * 16).round() / 16, exponent).to(x.dtype)


def with_fault(forward: Forward, kind: str, value: str) -> Callable[..., list[torch.Tensor]]:
    source = Source([each["name"] for each in forward.inputs])
    for node in forward.nodes:
        source.add(node)
        if any(each and each["name"] == value for each in node["results"]):
            source.lines.append(f"    {source.names[value]} = fault({source.names[value]})")
    function = function_in(source.text(forward.results))
    function.__globals__["fault"] = FAULTS.get(kind)
    return function


def other_checks(plan: Any, values: dict[str, Any]) -> dict[str, bool]:  # noqa: ANN401
    """Says of each whether it fails."""

    def outputs(function: Callable[..., list[torch.Tensor]], widens: bool = False) -> list[torch.Tensor]:
        own = {k: (x.double() if widens and x.is_floating_point() else x).detach() for k, x in values.items()}
        results = plan.forward.run(function, own, plan.device)
        return [results[each["name"]].detach() for each in plan.form["outputs"]]

    actual, eager = outputs(plan.function), outputs(function_in(plan.forward.text_of()))
    try:
        exact = outputs(function_in(plan.forward.text_of(widens=True)), widens=True)
        errors = [
            ((a - x).abs().max(), (e - x).abs().max()) for a, e, x in zip(actual, eager, exact, strict=True)
        ]
        verdicts = {"twice eager's error": any(bool(own > 2 * usual) for own, usual in errors)}
    except RuntimeError:  # PyTorch has no grouped matmul in float64.
        verdicts = {}
    try:
        torch.testing.assert_close(actual, eager)
        verdicts["assert_close"] = False
    except AssertionError:
        verdicts["assert_close"] = True
    return verdicts | {"changes": not all(map(torch.equal, actual, eager))}


class Faulty(Eager):
    def build(self, graph: Graph) -> Any:  # noqa: ANN401
        plan: Any = super().build(graph)
        plan.function = with_fault(plan.forward, *graph.name.split()[1:])
        return plan

    def execute(self, graph: Graph, plan: Any, buffers: Any) -> float:  # noqa: ANN401
        if graph.name not in logged:  # Later runs are of its parts.
            logged.add(graph.name)
            with self.arrays.views(graph, buffers) as views, open(os.environ["OTHER_CHECKS"], "a") as log:
                [values] = plan.operands(views, float)
                print(json.dumps([graph.name.split()[0], other_checks(plan, values)]), file=log)
        return super().execute(graph, plan, buffers)


torch.set_num_threads(1)
Faulty("FAULTY", "cpu", "cpu")
