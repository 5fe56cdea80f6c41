"""PyTorch's own engines, and PyTorch tensors for any other. Only this folder imports torch."""

import importlib.util
import sys

from claimgate.errors import Unavailable


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise Unavailable(
            f"{sys.executable} has no PyTorch. "
            "Install it there, or name another interpreter with --python PATH."
        )
