"""Checks kernels against their PyTorch functions (docs/check.md), and makes engines (docs/python.md)."""

import importlib
from typing import TYPE_CHECKING, Any

from claimgate.checking.report import CheckFailed, Report
from claimgate.engine import Engine, Options, options
from claimgate.errors import Declined, Unavailable, Unrecordable
from claimgate.graph import Graph, Node, OnnxModel
from claimgate.tensor import Buffer, Tensor, dtype

if TYPE_CHECKING:
    from claimgate.checking.check import check as check
    from claimgate.checking.explore import explore as explore

__all__ = [
    "Buffer",
    "CheckFailed",
    "Declined",
    "Engine",
    "Graph",
    "Node",
    "OnnxModel",
    "Options",
    "Report",
    "Tensor",
    "Unavailable",
    "Unrecordable",
    "dtype",
    "options",
]


def __getattr__(name: str) -> Any:  # noqa: ANN401
    """These two take PyTorch, which an engine need not have."""
    if name in ("check", "explore"):
        return getattr(importlib.import_module(f"claimgate.checking.{name}"), name)
    raise AttributeError(f"module 'claimgate' has no attribute {name!r}")
