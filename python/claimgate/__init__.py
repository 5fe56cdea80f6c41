"""Puts kernels that Python can call behind claimgate's gate. docs/python.md is the manual."""

from claimgate.engine import Engine, Options, options
from claimgate.errors import Declined, Unavailable
from claimgate.graph import Graph, Node, OnnxModel
from claimgate.tensor import Buffer, Tensor, dtype

__all__ = [
    "Buffer",
    "Declined",
    "Engine",
    "Graph",
    "Node",
    "OnnxModel",
    "Options",
    "Tensor",
    "Unavailable",
    "dtype",
    "options",
]
