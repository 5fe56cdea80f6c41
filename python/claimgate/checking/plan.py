"""Runs a user's kernel on the buffers of its check's graph."""

from contextlib import ExitStack
from typing import Any

import torch

from claimgate.checking.call import Call, Function, Slot, leaves_of
from claimgate.checking.watch import (
    CAN_WATCH_ALLOCATIONS,
    Allocations,
    WrongBehaviour,
    on_memory,
    other_streams_delayed,
)
from claimgate.graph import Graph
from claimgate.pytorch.form import Json, dtype_in, form_of, inputs_of, strides_of
from claimgate.pytorch.tensors import TorchTensors
from claimgate.recording.eager_region import copy_of, storage_span
from claimgate.tensor import Buffer

__tracebackhide__ = True  # For pytest.


def _described(value: object) -> str:
    return f"{[*value.shape]} of {value.dtype}" if isinstance(value, torch.Tensor) else repr(value)


def _first_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return storage_span(tensor)[:1].view(torch.uint8).clone()


class KernelPlan:
    def __init__(self, graph: Graph, kernel: Function, call: Call, arrays: TorchTensors) -> None:
        self.graph, self.kernel, self.call, self.arrays = graph, kernel, call, arrays
        self.form = form_of(graph)
        self.outputs = {each["name"]: each for each in self.form["outputs"]}
        self.gradients = {x["gradient_of"]: name for name, x in self.outputs.items() if "gradient_of" in x}
        self.labels = {each["name"]: each.get("label", "") for each in inputs_of(self.form)}
        places = call.places(kernel)
        self.parameters = {
            name for path, name in call.state.items() if isinstance(places[path].tensor, torch.nn.Parameter)
        }

    def tensor_for(self, value: Json, views: dict[int, torch.Tensor]) -> torch.Tensor:
        if "tensor_uid" not in value:
            return torch.empty(value["dims"], dtype=dtype_in(value), device=self.arrays.device)
        view = views[value["tensor_uid"]]
        tensor = view.as_strided(value["dims"], strides_of(value))
        return tensor if view.untyped_storage().device.type == "meta" else on_memory(view, tensor)

    def inputs(self, views: dict[int, torch.Tensor]) -> dict[str, torch.Tensor]:
        values = {each["name"]: self.tensor_for(each, views) for each in inputs_of(self.form)}
        return values | {name: values[name].cpu() for name in self.call.on_host}

    def execute(self, buffers: dict[int, Buffer]) -> float | None:
        """Gives the kernel's seconds, unless it was watched."""
        with torch.inference_mode(False), self.arrays.views(self.graph, buffers) as views:
            outputs = {name: self.tensor_for(each, views) for name, each in self.outputs.items()}
            first = next(storage_span(each)[0] for each in outputs.values() if each.numel())
            # A marker is a NaN, if the type has one to spare. With none there, this run is only being timed.
            is_watched = not first.is_floating_point() or first.itemsize == 1 or bool(first.isnan())
            allocations = Allocations({x.dtype: _first_bytes(x) for x in outputs.values() if x.numel()})
            values = self.inputs(views)
            with ExitStack() as stack:
                stack.enter_context(torch.set_grad_enabled(bool(self.gradients)))
                leaves = self.prepare(values, outputs)
                stack.enter_context(self.call.state_set(self.kernel, values))
                start = self.arrays.clock()
                if is_watched:
                    stack.enter_context(other_streams_delayed(self.arrays.device))
                if is_watched and CAN_WATCH_ALLOCATIONS:
                    stack.enter_context(allocations)
                results = self.run(values, leaves)
                seconds = None if is_watched else self.arrays.clock() - start
            # At once, so that nothing counts which another stream or thread writes later.
            for name, each in results.items():
                outputs[name].detach().copy_(each.detach())
            self.arrays.clock()
            allocations.check_guards()
        return seconds

    def launch(self) -> float:
        """Only calls the kernel, on tensors that have no data."""
        with torch.inference_mode(False), self.arrays.views(self.graph, {}) as views:
            values = self.inputs(views)
            with torch.set_grad_enabled(bool(self.gradients)):
                outputs = {name: self.tensor_for(each, views) for name, each in self.outputs.items()}
                leaves = self.prepare(values, outputs)
                with self.call.state_set(self.kernel, values):
                    self.run(values, leaves)
        return 0.0

    def prepare(
        self, values: dict[str, torch.Tensor], outputs: dict[str, torch.Tensor]
    ) -> list[torch.Tensor]:
        """An argument that is to change moves into its output's buffer. Gives the leaves of the gradients."""
        for name in self.parameters:
            values[name] = torch.nn.Parameter(values[name], requires_grad=False)
        leaves = [values[name].requires_grad_() for name in self.gradients]
        for name, output in self.call.changes.items():
            values[name] = outputs[output].copy_(values[name]) if output else copy_of(values[name])
        return leaves

    def run(self, values: dict[str, torch.Tensor], leaves: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        arguments, keywords = self.call.filled(values)
        returned = self.kernel(*arguments, **keywords)
        results = self.results_in(leaves_of(returned, "result"))
        if not leaves:
            return results
        seeds = {x["gradient_of"]: values[x["name"]] for x in self.form["inputs"] if "gradient_of" in x}
        for name in seeds:
            if not results[name].requires_grad:
                raise WrongBehaviour(
                    f"its {self.outputs[name]['label']} has no gradient, and the reference's has"
                )
        # The backward pass may reuse the memory of a result.
        forward = {name: each.detach().clone() for name, each in results.items()}
        found = torch.autograd.grad(
            [results[name] for name in seeds], leaves, [*seeds.values()], allow_unused=True
        )
        for (name, output), gradient in zip(self.gradients.items(), found, strict=True):
            if gradient is None:
                raise WrongBehaviour(f"it gives no gradient of {self.labels[name]}")
            forward[output] = gradient
        return forward

    def results_in(self, returned: dict[str, Any]) -> dict[str, torch.Tensor]:
        expected, results = self.call.results, {}
        if expected == {"result": None}:  # Such a reference only changes its arguments.
            return {}
        if returned.keys() != expected.keys():
            raise WrongBehaviour(
                f"it gives {', '.join(returned) or 'nothing'}, and the reference {', '.join(expected)}"
            )
        for label, wanted in expected.items():
            shown = repr(wanted)
            if isinstance(wanted, Slot):
                results[wanted.name], output = returned[label], self.outputs[wanted.name]
                shown = f"{output['dims']} of {dtype_in(output)}"
            if _described(returned[label]) != shown:
                raise WrongBehaviour(
                    f"its {label} is {_described(returned[label])}, and the reference's is {shown}"
                )
        return results
