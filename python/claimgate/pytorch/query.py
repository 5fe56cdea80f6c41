"""Asks PyTorch about a node, without the memory of its tensors.

PyTorch has no such question. It says that a kernel is missing only when it is called, so a miniature of the
node runs. It chooses backends by the true shapes, so the node also runs on tensors that have no data.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.arrays import check_shape
from claimgate.errors import Declined
from claimgate.graph import Node
from claimgate.pytorch.call import Call, used
from claimgate.pytorch.form import (
    Forward,
    Json,
    Source,
    dtype_in,
    function_in,
    inputs_of,
    numbers_of,
    op_of,
    reads_of,
)
from claimgate.pytorch.ops import FUNCTIONS, gemm_backend
from claimgate.pytorch.tensors import TorchTensors, dtype_of

SMALL_EXTENT = 2  # The least that is not broadcast.
# What prepares operands is no kernel of the node.
PREPARATION = {
    "_to_copy",
    "_unsafe_view",
    "clone",
    "copy_",
    "empty",
    "new_empty",
    "ones",
    "zeros",
    "full_like",
    "promote_types",
    "scalar_tensor",
}


@dataclass
class Answer:
    backends: list[str]  # Of convolution and attention, and of a matmul that has no real kernel.
    implementation: str


class _Miniature(Call):
    """On the real device. Floats are ones and indices are zeros, which every op takes."""

    def __init__(self, node: Node, device: torch.device) -> None:
        super().__init__(node, {}, {}, device.type)
        self.device = device
        self.widened_to: torch.dtype | None = None

    def shape(self, port: str) -> tuple[int, ...]:
        true_shape = super().shape(port)
        limits = [SMALL_EXTENT] * len(true_shape)
        if "stride" in self.settings and port in ("x", "dx"):
            # A window must still fit, and the last one end where it did.
            reaches = self.settings.get("window") or [step + 1 for step in self.settings["dilation"]]
            axes = zip(true_shape[2:], reaches, self.settings["stride"], strict=True)
            limits[2:] = [reach + (extent - reach) % step for extent, reach, step in axes]
        return tuple(map(min, true_shape, limits))

    def operand(
        self, port: str, dtype: torch.dtype | None = None, shape: Sequence[int] | None = None
    ) -> torch.Tensor:
        own = self.dtype(port)
        make = torch.ones if own.is_floating_point else torch.zeros
        if dtype and dtype != own and port in ("x", "dy", "a", "q", "p", "in", "in_0"):
            self.widened_to = dtype
        return make(shape or self.shape(port), dtype=own, device=self.device).to(dtype or own)

    def blank(self, port: str, dtype: torch.dtype) -> torch.Tensor:
        return torch.zeros(self.shape(port), dtype=dtype, device=self.device)

    def scalar(self, port: str, default: float = 0) -> float:
        return 1


class _Hollow(Call):
    """On the meta device, which only works out shapes."""

    def __init__(self, node: Node, tensors: TorchTensors) -> None:
        values = {
            each.uid: torch.empty_strided(
                each.shape, each.strides, dtype=dtype_of(each.data_type), device="meta"
            )
            for each in used(node.inputs).values()
        }
        super().__init__(node, values, dict.fromkeys(values, 1), tensors.device.type)
        self.tensors = tensors
        self.backends: list[str] = []

    def choose(self, backend_of: Callable[..., str], *operands: torch.Tensor | None) -> None:
        real = [x if x is None else self.tensors.hollow_like(x.shape, x.stride(), x.dtype) for x in operands]
        self.backends.append(backend_of(*real))


class _KernelNames(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, None] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or it would be imported, which takes seconds.

    def __torch_dispatch__(self, op: Any, _: object, given: Any = (), keywords: Any = None) -> object:  # noqa: ANN401
        name = op.overloadpacket.__name__
        if not op.is_view and name not in PREPARATION:
            self.names[name] = None
        return op(*given, **(keywords or {}))


@contextmanager
def _declining_what_is_not_implemented() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, NotImplementedError) or "not implemented for" in str(error):
            raise Declined("PyTorch: " + str(error).splitlines()[0]) from None
        raise


def _in_miniature(argument: Json) -> Json:
    """A list of integers is taken for sizes."""
    is_sizes = isinstance(argument, list) and all(isinstance(each, int) for each in argument)
    return [min(each, SMALL_EXTENT) for each in argument] if is_sizes else argument


def ask_form(form: Json, device: torch.device) -> Answer:
    """Not every call can be made small. If PyTorch refuses the tiny tensors, only a real run can decide."""
    nodes = Forward(form).nodes
    results = [each for node in nodes for each in node["results"] if each]
    tensors = {each["name"]: each for each in inputs_of(form) + results}
    numbers, asked, backends = numbers_of(form), set(), set()
    for node in nodes:
        reads = list(dict.fromkeys(reads_of(node)))
        kind = (node["op"], *(tensors[name]["type"] for name in reads))
        # A custom op need not check what it is given.
        if kind in asked or "module" in node:
            continue
        asked.add(kind)
        source = Source(reads)
        source.add(node | {"arguments": {key: _in_miniature(x) for key, x in node["arguments"].items()}})
        operands = []
        for tensor in map(tensors.__getitem__, reads):
            make = torch.ones if "float" in tensor["type"] else torch.zeros
            small = make(_in_miniature(tensor["dims"]), dtype=dtype_in(tensor), device=device)
            operands.append(small.item() if tensor["name"] in numbers else small)
        if not op_of(node).is_view:
            with suppress(RuntimeError, IndexError, ValueError), _declining_what_is_not_implemented():
                function_in(source.text([]))(*operands, device)
        if node["op"].split(".")[1] in ("mm", "bmm", "addmm", "baddbmm"):
            backends.add(gemm_backend(dtype_in(node["results"][0]), device.type))
    name = nodes[0]["op"].split(".")[1] if len(nodes) == 1 else f"{len(nodes)} ops"
    return Answer(sorted(backends - {""}), name)


def ask(node: Node, tensors: TorchTensors, is_malformed: bool) -> Answer:
    """Only PyTorch's "not implemented" is a decline."""
    function = FUNCTIONS[node.op]
    miniature, hollow = _Miniature(node, tensors.device), _Hollow(node, tensors)
    with _declining_what_is_not_implemented(), _KernelNames() as kernels:
        function(miniature)
    if node.op == "Matmul" and (
        slow := gemm_backend(miniature.working_type("a", "b", "c", "bias"), tensors.device.type)
    ):
        hollow.backends.append(slow)
    if is_malformed or node.op.startswith(("Convolution", "Sdpa")):
        results = function(hollow)
        for port, tensor in used(node.outputs).items():
            check_shape(results[port].shape, tensor)
    name = " ".join(hollow.backends or kernels.names) or "copy"
    if miniature.widened_to:
        name += " in " + str(miniature.widened_to).removeprefix("torch.")
    return Answer(hollow.backends, name)
