"""The pointwise modes. A backward one is the gradient of its forward one, by autograd."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from claimgate.pytorch.call import Call, Results, gradients, require

Function = Callable[..., torch.Tensor]

# The others have their own name in torch, less "cmp_" and "_fwd".
RENAMED: dict[str, Function] = {
    "add_square": lambda a, b: torch.addcmul(a, b, b),
    "gelu": F.gelu,
    "gelu_approx_tanh": partial(F.gelu, approximate="tanh"),
    "max_op": torch.maximum,
    "min_op": torch.minimum,
    "neq": torch.ne,
}
# Autograd takes their gradients from the rounded result.
FROM_THE_RESULT = ("sigmoid_bwd", "tanh_bwd")
# Beyond it, softplus(x) is x even in a double.
SOFTPLUS_THRESHOLD = 40


def _clamp(x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """PyTorch refuses a limit past the end of x's type, and gives floats if a limit is one."""
    ends = torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(x.dtype)
    limits = [
        None
        if not ends.min <= limit <= ends.max
        else limit
        if x.is_floating_point() or limit % 1
        else int(limit)
        for limit in (low, high)
    ]
    return x.clamp(*limits) if limits != [None, None] else x.clone()


def _relu(call: Call) -> tuple[Function, bool]:
    low, high = call.setting("relu_lower_clip", 0), call.setting("relu_upper_clip", torch.inf)
    slope = call.setting("relu_lower_clip_slope", 0)
    if (low, high) == (0, torch.inf):
        return (partial(F.leaky_relu, negative_slope=slope) if slope else F.relu), True
    if slope:
        return lambda x: torch.where(x <= low, low + slope * (x - low), x.clamp(max=high)), False
    if (
        call.settings["operation"] == "relu_bwd"
    ):  # Versions of PyTorch differ on a clamp's gradient at a clip.
        return lambda x: torch.where(x <= high, F.threshold(x, low, low), high), True
    return partial(_clamp, low=low, high=high), True


def _function(call: Call) -> tuple[Function, bool]:
    """The forward function, and whether it rounds only once."""
    name = call.settings["operation"].removeprefix("cmp_").removesuffix("_fwd").removesuffix("_bwd")
    if name == "relu":
        return _relu(call)
    if name == "elu":
        return partial(F.elu, alpha=call.setting("elu_alpha", 1)), True
    if name == "softplus":
        return partial(F.softplus, beta=call.setting("softplus_beta", 1), threshold=SOFTPLUS_THRESHOLD), True
    if name == "swish":
        beta = call.setting("swish_beta", 1)
        return (F.silu, True) if beta == 1 else (lambda x: x * torch.sigmoid(beta * x), False)
    return RENAMED.get(name) or getattr(torch, name), True


def pointwise(call: Call) -> Results:
    mode = call.settings["operation"]
    shape = call.shape("out_0")
    inputs = [port for port in call.ports if port.startswith("in_")]
    require(mode != "gen_index", mode)
    if mode == "identity":
        result = (
            call.operand("in_0").clone()
            if call.dtype("in_0") == call.dtype("out_0")
            else call.operand("in_0")
        )
    elif mode == "binary_select":
        dtype = call.working_type("in_0", "in_1", "out_0")
        result = torch.where(
            call.operand("in_2", torch.bool), call.operand("in_0", dtype), call.operand("in_1", dtype)
        )
    elif mode.startswith("logical_"):
        result = _function(call)[0](*[call.operand(port) for port in inputs])
    else:
        function, rounds_once = _function(call)
        judged = inputs if mode.startswith("cmp_") else [*inputs, "out_0"]
        dtype = call.working_type(*judged, in_one_kernel=rounds_once and mode not in FROM_THE_RESULT)
        operands = [call.operand(port, dtype) for port in inputs]
        if mode.endswith("_bwd"):
            result = gradients(function, *[each.expand(shape) for each in operands])[0]
        else:
            result = function(*operands)
    return {"out_0": result.expand(shape)}
