"""One node, as the function that puts it to PyTorch sees it."""

from collections.abc import Callable, Sequence
from functools import reduce

import torch

from claimgate.errors import Declined
from claimgate.graph import Node
from claimgate.pytorch.tensors import dtype_of
from claimgate.tensor import Tensor

Results = dict[str, torch.Tensor]  # By port. One that the node does not use is passed over.


class Call:
    """Has the values of a graph's tensors, and those of its scalars as numbers, by uid."""

    def __init__(
        self, node: Node, values: dict[int, torch.Tensor], scalars: dict[int, float], device_type: str
    ) -> None:
        self.device_type = device_type
        self.node = node
        self.settings = node.settings
        self.ports = {port: each for port, each in (node.inputs | node.outputs).items() if each is not None}
        self.values = values
        self.scalars = scalars

    def has(self, port: str) -> bool:
        return port in self.ports

    def setting(self, name: str, default: float) -> float:
        return default if self.settings[name] is None else float(self.settings[name])

    def shape(self, port: str) -> tuple[int, ...]:
        return self.ports[port].shape

    def dtype(self, port: str) -> torch.dtype:
        return dtype_of(self.ports[port].data_type)

    def operand(
        self, port: str, dtype: torch.dtype | None = None, shape: Sequence[int] | None = None
    ) -> torch.Tensor:
        """`shape` is for one that has the right elements in any shape."""
        values = self.values[self.ports[port].uid]
        return (values if shape is None else values.reshape(shape)).to(dtype or values.dtype)

    def blank(self, port: str, dtype: torch.dtype) -> torch.Tensor:
        """In an output's layout, for a backward call that wants the forward operand but does not read it."""
        device = next(iter(self.values.values())).device
        return torch.empty_strided(self.shape(port), self.ports[port].strides, dtype=dtype, device=device)

    def scalar(self, port: str, default: float = 0) -> float:
        return self.scalars[self.ports[port].uid] if self.has(port) else default

    def working_type(self, *ports: str, in_one_kernel: bool = True) -> torch.dtype:
        """The type in which these tensors go to PyTorch: their own, if they share one that is exact enough.

        PyTorch rounds each call's result to its operands' type, and wraps small integers. Where the graph
        promises more, a user would widen the operands first.
        """
        types = [self.dtype(port) for port in ports if self.has(port)]
        if len(set(types)) == 1 and types[0].is_floating_point and in_one_kernel:
            return types[0]
        compute = dtype_of("float" if self.node.compute_type == "unset" else self.node.compute_type)
        types = [torch.float32 if each.is_floating_point and each.itemsize == 1 else each for each in types]
        return reduce(torch.promote_types, types, compute)

    def choose(self, backend_of: Callable[..., str], *operands: torch.Tensor | None) -> None:
        """Before a call for which PyTorch has several backends. Only a query asks which."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise Declined(f"claimgate's pytorch plugin has no call for {what}")


def used(ports: dict[str, Tensor | None]) -> dict[str, Tensor]:
    return {port: tensor for port, tensor in ports.items() if tensor is not None}


def gradients(
    function: Callable[..., torch.Tensor], dy: torch.Tensor, *at: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """By autograd, in the form that torch.compile takes whole. With a graph, other kernels would run."""
    return tuple(torch.func.vjp(function, *at)[1](dy, create_graph=False))
