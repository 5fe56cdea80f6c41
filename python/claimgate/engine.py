"""An engine: a function for each op, or else three methods on whole graphs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from typing import Any, TypeVar

from claimgate.arrays import Array, Arrays, NumpyArrays
from claimgate.errors import Declined
from claimgate.graph import Graph, Node
from claimgate.tensor import Buffer, Tensor

AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])


@dataclass
class Options:
    """What the command line asks of engines. It is set before their file runs."""

    device_index: int = 0
    threads: int = 1
    named_engines: list[str] = field(default_factory=list)  # By --engine or --only-engine.
    engine_options: dict[str, str] = field(default_factory=dict)  # An engine that obeys them sets `settings`.
    library: str = ""  # By --engine-library. An engine that loads it sets `library_file`.
    target: dict[str, Any] | None = None  # The description of the GPU that --target names.


class InexactKernel(str):
    """From query(), the name of a convolution that is Winograd or FFT."""


options = Options()
engines: list["Engine"] = []  # All that were made, the most preferred first.


@cache
def _is_near(given: str, op: str) -> bool:
    """Whether one may be a slip for the other, as "relu" is for "relu_fwd"."""
    given, op = given.lower(), op.lower()
    return op.startswith(given) or SequenceMatcher(None, given, op).ratio() > 0.85


class _Function:
    """A user's function, which gets of a node what its parameters ask for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.call = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.parameters = inspect.signature(function).parameters
        self.positional = [p for p in self.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]

    def arguments(
        self, node: Node, array_of: Callable[[Tensor], Array]
    ) -> tuple[list[Array], dict[str, Any]]:
        def arrays(ports: dict[str, Tensor | None]) -> list[Array]:
            found = [array_of(tensor) if tensor else None for tensor in ports.values()]
            while found and found[-1] is None:
                found.pop()
            return found

        # A default stands in for a setting that the node leaves out.
        keywords = {
            name: value
            for name, value in node.settings.items()
            if name in self.parameters
            and (value is not None or self.parameters[name].default is inspect.Parameter.empty)
        }
        if "node" in self.parameters:
            keywords["node"] = node
        if "out" in self.parameters:
            outputs = arrays(node.outputs)
            keywords["out"] = outputs[0] if len(outputs) == 1 else tuple(outputs)
        inputs = arrays(node.inputs)
        required = sum(p.default is p.empty and p.name not in keywords for p in self.positional)
        inputs += [None] * (min(required, len(node.inputs)) - len(inputs))
        return inputs, keywords

    def __call__(self, node: Node, array_of: Callable[[Tensor], Array]) -> object:
        inputs, keywords = self.arguments(node, array_of)
        return self.call(*inputs, **keywords)


class Engine:
    """Give it functions with op(), or derive from it and replace query(), build() and execute().

    With `torch_device`, such as "cuda", the functions get PyTorch tensors on that device, and the arch is the
    device's. `from_dlpack`, such as CuPy's or JAX's, turns each array into that library's. `version` is for
    reports and configurations. Winograd and FFT convolutions are `inexact_on_integers`.
    """

    def __init__(
        self,
        name: str,
        arch: str | None = None,
        *,
        version: str = "",
        torch_device: str | None = None,
        from_dlpack: Callable[[Array], Array] | None = None,
        inexact_on_integers: bool = False,
    ) -> None:
        self.name, self.arch, self.version = name, arch or "cpu", version
        self.inexact_on_integers = inexact_on_integers
        self.library_file = ""
        self.settings = ""  # Those in force, for reports.
        self.device = ""  # "gpu:N", so that engines take turns on it. Empty for the CPU.
        self.memory_bytes = 0  # Of the device; 0 if unknown.
        self.arrays: Arrays = NumpyArrays()
        self.description: dict[str, Any] = {}  # Of a GPU that is here, for `engines --save-target`.
        self.is_described = False
        self.launches_triton = options.target is not None and str(torch_device).startswith("cuda")
        if options.target and self.launches_triton:
            from claimgate.targets.tensors import TensorsOnTarget

            self.take_target(options.target)
            self.arrays = TensorsOnTarget()
        elif torch_device is not None:
            from claimgate.pytorch.devices import describe
            from claimgate.pytorch.tensors import TorchTensors

            found = describe(torch_device, options.device_index)
            self.arch, self.device, self.memory_bytes = arch or found.arch, found.lock, found.memory_bytes
            self.arrays, self.description = TorchTensors(found.device), found.description
        self._from_dlpack = from_dlpack or (lambda array: array)
        self._kernels: dict[str, list[tuple[_Function, _Function | None]]] = {}
        engines.append(self)

    def take_target(self, target: dict[str, Any]) -> None:
        """Makes this an engine for that description. It must then query and build with no device."""
        self.arch, self.memory_bytes, self.is_described = target["arch"], target["memory_mib"] << 20, True

    def op(
        self, name: str, accepts: Callable[..., object] | None = None
    ) -> Callable[[AnyFunction], AnyFunction]:
        """Makes a function the kernel of a node type, such as "Matmul", or a pointwise mode, such as "add".

        Of several for one op, the first that accepts a node runs it.
        """

        def register(function: AnyFunction) -> AnyFunction:
            self._kernels.setdefault(name, []).append(
                (_Function(function), _Function(accepts) if accepts else None)
            )
            return function

        return register

    def query(self, graph: Graph) -> str:
        """Gives the name of the implementation, or raises Declined."""
        return " + ".join(self._kernel_for(node).name for node in graph.nodes)

    def build(self, graph: Graph) -> object:
        """Gives a plan for execute(). Like query(), it must not allocate the graph's tensors."""
        return [self._kernel_for(node) for node in graph.nodes]

    def execute(self, graph: Graph, plan: Any, buffers: dict[int, Buffer]) -> float | None:  # noqa: ANN401
        """Runs a plan to its end. It is run many times, on other addresses and contents.

        It may give the seconds that its kernels took, so that `claimgate compare` leaves out its copies.
        """
        seconds = 0.0
        last_reader = {each.uid: node for node in graph.nodes for each in node.inputs.values() if each}
        with self.arrays.views(graph, buffers) as arrays:

            def array_of(tensor: Tensor) -> Array:
                if tensor.uid not in arrays:
                    arrays[tensor.uid] = self.arrays.empty(tensor)
                return arrays[tensor.uid]

            for node, kernel in zip(graph.nodes, plan, strict=True):
                inputs, keywords = kernel.arguments(node, lambda each: self._from_dlpack(array_of(each)))
                start = self.arrays.clock()
                returned = kernel.call(*inputs, **keywords)
                seconds += self.arrays.clock() - start
                for each in node.inputs.values():
                    if each and each.is_virtual and last_reader[each.uid] is node:
                        arrays.pop(each.uid, None)
                if returned is None and "out" in kernel.parameters:
                    continue
                results = iter(returned if isinstance(returned, tuple | list) else [returned])
                for port, tensor in node.outputs.items():
                    result = next(results, None)
                    if tensor and result is None:
                        raise TypeError(f'{kernel.name}() returned nothing for the output "{port}"')
                    if tensor:
                        self.arrays.store(result, tensor, array_of(tensor))
        return seconds

    def _kernel_for(self, node: Node) -> _Function:
        names = [node.settings["operation"], node.op] if node.op == "Pointwise" else [node.op]
        kernels = [kernel for name in names for kernel in self._kernels.get(name, [])]
        if not kernels:
            near = [name for name in self._kernels if _is_near(name, names[0])]
            hint = f', though it has one for "{near[0]}"' if near else ""
            raise Declined(f"{self.name} has no function for {names[0]}{hint}")
        if any(tensor and tensor.is_ragged for tensor in (*node.inputs.values(), *node.outputs.values())):
            raise Declined("the claimgate package gives no ragged tensor to a function of one op")
        for kernel, accepts in kernels:
            if accepts is None or accepts(node, self.arrays.hollow):
                return kernel
        raise Declined(f"{' and '.join(kernel.name for kernel, _ in kernels)} did not accept this {names[0]}")
