"""Tensors on a GPU that is not here. They have shapes, strides and types, and no data."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from claimgate.graph import Graph
from claimgate.pytorch.tensors import TorchTensors
from claimgate.tensor import Buffer


class TensorsOnTarget(TorchTensors):
    """Its tensors can be made only under FakeTensorMode."""

    def __init__(self) -> None:
        super().__init__(torch.device("cuda", 0))

    def select_device(self) -> None:
        pass

    @contextmanager
    def views(self, graph: Graph, buffers: dict[int, Buffer]) -> Iterator[dict[int, torch.Tensor]]:
        # Autograd needs the real runtime of a tensor's device, so a check of gradients uses the CPU.
        has_gradients = '"gradient_of"' in graph.text
        self.device = torch.device("cpu") if has_gradients else torch.device("cuda", 0)
        stored = [each for each in graph.tensors.values() if not each.is_virtual]
        yield {each.uid: self.empty(each) if each.value is None else self.hollow(each) for each in stored}

    def clock(self) -> float:
        return 0.0
