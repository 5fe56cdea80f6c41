"""PyTorch's engines: three for the CPU, and three for an accelerator if there is one."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from claimgate.engine import Engine, options
from claimgate.errors import Declined, Unavailable
from claimgate.graph import Graph, Node
from claimgate.pytorch.call import Call, require, used
from claimgate.pytorch.devices import ACCELERATORS, is_available
from claimgate.pytorch.ops import FUNCTIONS, calls_of
from claimgate.pytorch.query import Answer, ask
from claimgate.pytorch.tensors import TorchTensors, converted, dtype_of
from claimgate.tensor import Buffer, Tensor

OLDEST_VERSION = "2.5"
FALLBACKS = ("Slow", "MATH")  # How the names of those backends start.
SCALAR_PORTS = ("epsilon", "momentum")

Values = dict[int, torch.Tensor]
Program = Callable[[Values, dict[int, float]], Values]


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
        inputs = _inputs_of(graph)
        require(all(scalar in inputs for scalar in _scalars_of(graph)), "a scalar that a node computes")
        return [ask(node, self.arrays, graph.fault is not None) for node in calls_of(graph)]

    def query(self, graph: Graph) -> str:
        return " + ".join(answer.implementation for answer in self.answers(graph))

    def build(self, graph: Graph) -> Program:
        self.query(graph)
        return partial(_run, calls_of(graph), self.arrays.device.type)

    def execute(self, graph: Graph, plan: Program, buffers: dict[int, Buffer]) -> float:
        with self.arrays.views(graph, buffers) as views:
            scalars = {each.uid: float(views[each.uid]) for each in _scalars_of(graph)}
            inputs = {each.uid: views[each.uid] for each in _inputs_of(graph)}
            start = self.arrays.clock()
            outputs = plan(inputs, scalars)
            seconds = self.arrays.clock() - start
            for uid, values in outputs.items():
                self.arrays.store(values, graph.tensors[uid], views[uid])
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

    def build(self, graph: Graph) -> Program:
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
        program: Program = torch.compile(super().build(graph), backend=backend, fullgraph=True, dynamic=False)
        inputs = {
            x.uid: self.arrays.hollow_like(x.shape, x.strides, dtype_of(x.data_type))
            for x in _inputs_of(graph)
        }
        with contextlib.suppress(_CompiledEnough):
            program(inputs, {x.uid: 1.0 if x.value is None else x.value for x in _scalars_of(graph)})
        is_built = True
        return program


def _take_no_shortcuts() -> None:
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
    _take_no_shortcuts()
    cpu_arch = torch.backends.cpu.get_cpu_capability().lower().replace(" ", "_")
    for device in [*filter(is_available, ACCELERATORS), "cpu"]:
        name = "ROCM" if device == "cuda" and torch.version.hip else device.upper()
        kinds: dict[str, type[Eager]] = {f"TORCH_{name}": Eager, f"TORCH_{name}_OPTIMIZED": Optimized}
        if f"TORCH_{name}_COMPILED" in options.named_engines:
            kinds[f"TORCH_{name}_COMPILED"] = Compiled
        for engine_name, kind in kinds.items():
            kind(engine_name, cpu_arch if device == "cpu" else None, device)
