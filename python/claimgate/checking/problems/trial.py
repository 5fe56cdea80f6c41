"""What the readers of problems share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.checking.record import Options, Recorded
from claimgate.recording.form import Json, Op, name_of

SEED = 42
DRAWS = ("rand", "rand_like", "randn", "randn_like", "uniform", "normal")
KEEP_VALUES_FREE = ("add", "sub", "rsub", "mul", "div", "neg", "_to_copy", "clone")


class BadProblem(Exception):
    """Says, with the file, why a problem cannot be tried."""


@dataclass
class Choices:
    settings: dict[str, Any]
    is_small: bool
    allow: list[str]
    shares_weights: bool
    device: torch.device

    def options_for(self, answer: Path, keep: Collection[str | int]) -> Options:
        options = Options(allow=self.allow, keep=keep, shares_weights=self.shares_weights)
        options.is_interpreted = self.device.type == "cpu" and b"triton" in answer.read_bytes()
        options.redraws_weights = options.compares_buffers = False
        return options


@dataclass
class Loader:
    """Is pickled as a call, so that only the worker loads the answer."""

    function: Callable[..., object]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


@dataclass
class Trial:
    """One of a problem's checks."""

    recorded: Recorded
    answer: Loader
    title: str  # Says which inputs it has.
    count: int  # Of the problem's checks.
    is_optional: bool = False


class Draws(TorchDispatchMode):  # type: ignore[misc]
    """Watches a problem make its inputs. If `is_signed`, rand() gives both signs.

    An answer may rely on a structure in them, such as a triangle, so only plain random ones can be redrawn.
    """

    def __init__(self, is_signed: bool) -> None:
        super().__init__()
        self.is_signed = is_signed
        self.free: dict[int, torch.Tensor] = {}  # By storage.

    def is_free(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage()._cdata in self.free

    def has_structure(self, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.is_floating_point() and not self.is_free(value)

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        made, name = op(*given, **(keywords or {})), name_of(str(op))
        if not isinstance(made, torch.Tensor) or op.is_view:
            return made
        operands = [each for each in given if isinstance(each, torch.Tensor) and each.dim() > 0]
        if name in DRAWS or (name in KEEP_VALUES_FREE and len(operands) == 1 and self.is_free(operands[0])):
            self.free[made.untyped_storage()._cdata] = made
        else:
            self.free.pop(made.untyped_storage()._cdata, None)
        return made.mul_(2).sub_(1) if self.is_signed and name in ("rand", "rand_like") else made
