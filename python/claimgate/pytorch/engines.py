"""PyTorch's engines: three for the CPU, and three for an accelerator if there is one."""

import contextlib
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from claimgate.engine import Engine, options
from claimgate.errors import Declined, Unavailable
from claimgate.graph import Graph, Node
from claimgate.pytorch.call import Call, require, used
from claimgate.pytorch.devices import ACCELERATORS, is_available
from claimgate.pytorch.form import (
    Forward,
    Json,
    dtype_in,
    form_of,
    function_in,
    inputs_of,
    numbers_of,
    strides_of,
)
from claimgate.pytorch.ops import FUNCTIONS, calls_of
from claimgate.pytorch.query import Answer, ask, ask_form
from claimgate.pytorch.tensors import TorchTensors, converted, dtype_of
from claimgate.tensor import Buffer, Tensor

OLDEST_VERSION = "2.5"
FALLBACKS = ("Slow", "MATH")  # How the names of those backends start.
MOST_RECOMPILATIONS = 64  # Each pass may give a number another value.
SCALAR_PORTS = ("epsilon", "momentum")

Values = dict[int, torch.Tensor]


def _run(calls: list[Node], device_type: str, inputs: Values, scalars: dict[int, float]) -> Values:
    values, outputs = dict(inputs), {}
    for node in calls:
        results = FUNCTIONS[node.op](Call(node, values, scalars, device_type))
        for port, tensor in used(node.outputs).items():
            values[tensor.uid] = converted(results[port], dtype_of(tensor.data_type)).reshape(tensor.shape)
            if not tensor.is_virtual:
                outputs[tensor.uid] = values[tensor.uid]
    return outputs


def _scalars_of(graph: Graph) -> list[Tensor]:
    """The tensors that PyTorch takes as numbers."""
    return [
        tensor
        for node in graph.nodes
        for port, tensor in used(node.inputs).items()
        if port in SCALAR_PORTS or (port == "scale" and node.op.startswith("Sdpa"))
    ]


def _inputs_of(graph: Graph) -> list[Tensor]:
    written = {tensor.uid for node in graph.nodes for tensor in used(node.outputs).values()}
    return [tensor for uid, tensor in graph.tensors.items() if uid not in written]


class _Nodes:
    """The plan of a graph that has no PyTorch form."""

    def __init__(self, graph: Graph, arrays: TorchTensors) -> None:
        self.graph = graph
        self.function: Callable[..., Any] = partial(_run, calls_of(graph), arrays.device.type)

    def operands(self, views: Values, number_in: Callable[[Tensor], Any]) -> tuple[Any, ...]:
        inputs = {each.uid: views[each.uid] for each in _inputs_of(self.graph)}
        return inputs, {each.uid: float(number_in(each)) for each in _scalars_of(self.graph)}

    def run(self, *operands: object) -> Any:  # noqa: ANN401
        return self.function(*operands)

    def store(self, results: Values, views: Values, arrays: TorchTensors) -> None:
        for uid, values in results.items():
            arrays.store(values, self.graph.tensors[uid], views[uid])


class _Form:
    """The plan of one that has. Its calls run as they were recorded."""

    def __init__(self, graph: Graph, form: Json, arrays: TorchTensors) -> None:
        self.graph, self.form, self.device = graph, form, arrays.device
        self.addresses_storage = any("as_strided" in node["op"] for node in form["nodes"])
        self.forward = Forward(form)
        self.function: Callable[..., Any] = function_in(self.forward.text_of())

    def operands(self, views: Values, number_in: Callable[[Tensor], Any]) -> tuple[Any, ...]:
        values, numbers = {}, numbers_of(self.form)
        for tensor in inputs_of(self.form):
            name, uid, layout = tensor["name"], tensor.get("tensor_uid"), (tensor["dims"], strides_of(tensor))
            if uid is None:  # It is empty, or only its shape counts.
                values[name] = torch.empty_strided(*layout, dtype=dtype_in(tensor), device=self.device)
                values[name].untyped_storage().fill_(0)
            elif name in numbers:
                values[name] = number_in(self.graph.tensors[uid])
            else:
                values[name] = views[uid].as_strided(*layout).detach()
                # Such an op counts from the start of the storage, where the guard bytes are.
                values[name] = values[name].clone() if self.addresses_storage else values[name]
        return (values,)

    def run(self, values: dict[str, Any]) -> Any:  # noqa: ANN401
        return self.forward.run(self.function, values, self.device)

    def store(self, results: dict[str, torch.Tensor], views: Values, _: TorchTensors) -> None:
        # How wide those are differs between devices.
        statistics = [
            x["name"]
            for node in self.form["nodes"]
            if "_norm" in node["op"]
            for x in node["results"][1:]
            if x
        ]
        for tensor in (each for each in self.form["outputs"] if "tensor_uid" in each):
            result = results[tensor["name"]].detach()
            has_its_type = result.dtype == dtype_in(tensor) or tensor["name"] in statistics
            if [*result.shape] != tensor["dims"] or not has_its_type:
                recorded = f"{tensor['dims']} of {dtype_in(tensor)}"
                raise TypeError(f"PyTorch gives {[*result.shape]} of {result.dtype}, and not {recorded}")
            views[tensor["tensor_uid"]].as_strided(tensor["dims"], strides_of(tensor)).copy_(result)


Plan = _Nodes | _Form


class Eager(Engine):
    """Takes what PyTorch can run."""

    arrays: TorchTensors

    def __init__(self, name: str, arch: str | None, device: str) -> None:
        # cuDNN and MIOpen may choose Winograd or FFT for any convolution, and PyTorch does not say when.
        super().__init__(
            name,
            arch,
            version=str(torch.__version__),
            torch_device=device,
            inexact_on_integers=device == "cuda",
        )
        self.library_file = torch._C.__file__

    def answers(self, graph: Graph) -> list[Answer]:
        self.arrays.select_device()
        # A node knows how to ask for its backend. Where it takes several, the form's own op must answer.
        form = form_of(graph)
        if form and "kernel" in json.loads(graph.text)["native"]:
            raise Declined("it is a check of a user's kernel, which --plugin pinned runs")
        if form and (graph.nodes[0].op not in FUNCTIONS or len(calls_of(graph)) > 1):
            return [ask_form(form, self.arrays.device)]
        inputs = _inputs_of(graph)
        require(all(scalar in inputs for scalar in _scalars_of(graph)), "a scalar that a node computes")
        return [ask(node, self.arrays, graph.fault is not None) for node in calls_of(graph)]

    def query(self, graph: Graph) -> str:
        return " + ".join(answer.implementation for answer in self.answers(graph))

    def build(self, graph: Graph) -> Plan:
        self.query(graph)
        form = form_of(graph)
        return _Form(graph, form, self.arrays) if form else _Nodes(graph, self.arrays)

    def execute(self, graph: Graph, plan: Plan, buffers: dict[int, Buffer]) -> float:
        with self.arrays.views(graph, buffers) as views:
            operands = plan.operands(views, lambda tensor: views[tensor.uid].item())
            start = self.arrays.clock()
            results = plan.run(*operands)
            seconds = self.arrays.clock() - start
            plan.store(results, views, self.arrays)
        return seconds


class Optimized(Eager):
    """Declines what PyTorch would run on a fallback."""

    def answers(self, graph: Graph) -> list[Answer]:
        answers = super().answers(graph)
        for backend in (backend for answer in answers for backend in answer.backends):
            if backend.startswith(FALLBACKS):
                raise Declined(f"PyTorch falls back to {backend}")
        return answers


class _CompiledEnough(Exception):
    """Ends the call that only compiles, before a kernel reads tensors that have no memory."""


class Compiled(Eager):
    """Runs the whole graph through torch.compile. Building compiles it."""

    def query(self, graph: Graph) -> str:
        return "inductor: " + super().query(graph)

    def build(self, graph: Graph) -> Plan:
        from torch._inductor.compile_fx import compile_fx

        is_built = False

        def backend(module: torch.fx.GraphModule, examples: list[torch.Tensor]) -> Callable[..., Any]:
            kernels = compile_fx(module, examples)

            def run(*arguments: object) -> object:
                if not is_built:
                    raise _CompiledEnough
                return kernels(*arguments)

            return run

        torch.compiler.reset()  # Or it would soon stop compiling a function that it has seen so often.
        torch._dynamo.config.cache_size_limit = MOST_RECOMPILATIONS
        plan = super().build(graph)
        plan.function = torch.compile(plan.function, backend=backend, fullgraph=True)
        hollow = {
            x.uid: self.arrays.hollow_like(x.shape, x.strides, dtype_of(x.data_type))
            for x in _inputs_of(graph)
        }
        with contextlib.suppress(_CompiledEnough):
            plan.run(*plan.operands(hollow, _any_number_for))
        is_built = True
        return plan


def _any_number_for(tensor: Tensor) -> Any:  # noqa: ANN401
    return torch.tensor(1 if tensor.value is None else tensor.value, dtype=dtype_of(tensor.data_type)).item()


def take_no_shortcuts() -> None:
    """TF32 and narrow sums are not what a graph's compute type says."""
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(False)


def make_engines() -> None:
    if torch.__version__ < OLDEST_VERSION:
        raise Unavailable(f"PyTorch {torch.__version__} is older than {OLDEST_VERSION}")
    torch.set_num_threads(options.threads)
    take_no_shortcuts()
    cpu_arch = torch.backends.cpu.get_cpu_capability().lower().replace(" ", "_")
    for device in [*filter(is_available, ACCELERATORS), "cpu"]:
        name = "ROCM" if device == "cuda" and torch.version.hip else device.upper()
        kinds: dict[str, type[Eager]] = {f"TORCH_{name}": Eager, f"TORCH_{name}_OPTIMIZED": Optimized}
        if f"TORCH_{name}_COMPILED" in options.named_engines:
            kinds[f"TORCH_{name}_COMPILED"] = Compiled
        for engine_name, kind in kinds.items():
            kind(engine_name, cpu_arch if device == "cpu" else None, device)
