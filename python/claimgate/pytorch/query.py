"""Asks PyTorch about a node, without the memory of its tensors.

PyTorch has no such question. It says that a kernel is missing only when it is called, so a miniature of the
node runs. It chooses backends by the true shapes, so the node also runs on tensors that have no data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.arrays import check_shape
from claimgate.errors import Declined
from claimgate.graph import Node
from claimgate.pytorch.call import Call, used
from claimgate.pytorch.ops import FUNCTIONS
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
    backends: list[str]  # Of convolution and attention.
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


def ask(node: Node, tensors: TorchTensors, is_malformed: bool) -> Answer:
    """Only PyTorch's "not implemented" is a decline."""
    function = FUNCTIONS[node.op]
    miniature, hollow = _Miniature(node, tensors.device), _Hollow(node, tensors)
    try:
        with _KernelNames() as kernels:
            function(miniature)
    except RuntimeError as error:
        if isinstance(error, NotImplementedError) or "not implemented for" in str(error):
            raise Declined("PyTorch: " + str(error).splitlines()[0]) from None
        raise
    if is_malformed or node.op.startswith(("Convolution", "Sdpa")):
        results = function(hollow)
        for port, tensor in used(node.outputs).items():
            check_shape(results[port].shape, tensor)
    name = " ".join(hollow.backends or kernels.names) or "copy"
    if miniature.widened_to:
        name += " in " + str(miniature.widened_to).removeprefix("torch.")
    return Answer(hollow.backends, name)
