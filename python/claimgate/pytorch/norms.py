"""Batchnorm, layernorm and RMSNorm."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F

from claimgate.pytorch.call import Call, Results, gradients, require

aten = torch.ops.aten

# What a backward node means if it has neither saved statistics nor an epsilon.
DEFAULT_EPSILON = 1e-5
DEFAULT_MOMENTUM = 0.1
DATA_PORTS = ("x", "y", "dy", "dx")
SCALAR_PORTS = ("epsilon", "momentum")


def _types(call: Call) -> tuple[torch.dtype, torch.dtype]:
    """Of the data, and of the parameters and statistics. PyTorch takes float ones beside narrower data."""
    require(not call.has("peer_stats_0"), "peer_stats")
    data = call.working_type(*DATA_PORTS)
    others = call.working_type(*(port for port in call.ports if port not in SCALAR_PORTS))
    return (data, others) if others == torch.float32 else (others, others)


def _parameters(call: Call, dtype: torch.dtype, shape: Sequence[int], *ports: str) -> list[torch.Tensor]:
    return [call.operand(port, dtype, shape) for port in ports]


def _saved(call: Call, dtype: torch.dtype, shape: Sequence[int]) -> list[torch.Tensor]:
    """A GPU's kernels save their statistics in float at least, whatever the type of the parameters."""
    dtype = dtype if call.device_type == "cpu" else torch.promote_types(dtype, torch.float32)
    return [each.contiguous() for each in _parameters(call, dtype, shape, "mean", "inv_variance")]


def batchnorm_inference(call: Call) -> Results:
    data, wide = _types(call)
    x = call.operand("x", data)
    mean, scale, bias = _parameters(call, wide, x.shape[1:2], "mean", "scale", "bias")
    if call.has("variance"):
        variance, epsilon = call.operand("variance", wide, x.shape[1:2]), call.scalar("epsilon")
    else:
        # The inverse deviation may be of either sign, so it joins the scale.
        mean, scale, bias = (
            each.to(torch.promote_types(wide, torch.float32)) for each in (mean, scale, bias)
        )
        scale = scale * call.operand("inv_variance", scale.dtype, x.shape[1:2])
        variance, epsilon = torch.full_like(mean, 0.5), 0.5
    return {"y": F.batch_norm(x, mean, variance, scale, bias, eps=epsilon)}


def _trained(x: torch.Tensor, *parameters: torch.Tensor | None, momentum: float, epsilon: float) -> Results:
    """What F.batch_norm calls. It also gives the statistics that it saves."""
    found = torch._batch_norm_impl_index(x, *parameters, True, momentum, epsilon, True)
    return {"y": found[0], "mean": found[1], "inv_variance": found[2]}


def batchnorm(call: Call) -> Results:
    data, wide = _types(call)
    x = call.operand("x", data)
    running = {
        f"next_running_{name}": call.operand(f"prev_running_{name}", wide, x.shape[1:2]).clone()
        for name in ("mean", "variance")
        if call.has(f"prev_running_{name}")
    }
    wanted = [port for port in call.ports if port.startswith("next_")]
    require(len(running) != 1 and (running or not wanted), "some of the running statistics, but not all")
    parameters = [
        *_parameters(call, wide, x.shape[1:2], "scale", "bias"),
        *(running.values() or [None, None]),
    ]
    momentum = call.scalar("momentum", DEFAULT_MOMENTUM)
    return _trained(x, *parameters, momentum=momentum, epsilon=call.scalar("epsilon")) | running


def batchnorm_backward(call: Call) -> Results:
    data, wide = _types(call)
    x, dy = call.operand("x", data), call.operand("dy", data)
    scale = call.operand("scale", wide, x.shape[1:2])
    if call.has("mean"):
        saved = _saved(call, wide, x.shape[1:2])
    else:
        forward = _trained(x, scale, scale, None, None, momentum=0, epsilon=DEFAULT_EPSILON)
        saved = [forward["mean"], forward["inv_variance"]]
    no_reserve = x.new_empty(0, dtype=torch.uint8)
    found = aten.batch_norm_backward(
        dy, x, scale, None, None, *saved, True, DEFAULT_EPSILON, [True] * 3, no_reserve
    )
    return dict(zip(("dx", "dscale", "dbias"), found, strict=True))


def _layernorm_operands(call: Call) -> tuple[torch.Tensor, torch.Size, torch.Tensor]:
    data, wide = _types(call)
    x = call.operand("x")
    shape = x.shape[-call.settings["normalized_dim_count"] :]
    # Only the CPU's kernel takes two types.
    return x.to(data if call.device_type == "cpu" else wide), shape, call.operand("scale", wide, shape)


def layernorm(call: Call) -> Results:
    x, shape, scale = _layernorm_operands(call)
    found = torch.native_layer_norm(
        x, shape, scale, call.operand("bias", scale.dtype, shape), call.scalar("epsilon")
    )
    return dict(zip(("y", "mean", "inv_variance"), found, strict=True))


def layernorm_backward(call: Call) -> Results:
    x, shape, scale = _layernorm_operands(call)
    if call.has("mean"):
        rows = [*x.shape[: -len(shape)], *[1] * len(shape)]
        saved = _saved(call, scale.dtype, rows)
    else:
        saved = torch.native_layer_norm(x, shape, scale, None, call.scalar("epsilon", DEFAULT_EPSILON))[1:]
    found = aten.native_layer_norm_backward(
        call.operand("dy", x.dtype), x, shape, *saved, scale, scale, [True] * 3
    )
    return dict(zip(("dx", "dscale", "dbias"), found, strict=True))


def _rmsnorm_operands(call: Call, in_one_kernel: bool) -> tuple[torch.Tensor, torch.Size, torch.Tensor]:
    """The normalised axes are the last ones, short of the first, on which the scale has the extents of x."""
    x_shape, scale_shape = call.ports["x"].shape, call.ports["scale"].shape
    most = min(len(x_shape) - 1, len(scale_shape))
    count = max(n for n in range(most + 1) if n == 0 or x_shape[-n:] == scale_shape[-n:])
    dtype = call.working_type(*DATA_PORTS, "scale", "dscale", in_one_kernel=in_one_kernel)
    x = call.operand("x", dtype)
    return x, x.shape[-count:], call.operand("scale", dtype, x.shape[-count:])


def rmsnorm(call: Call) -> Results:
    require(not call.has("inv_rms"), "the statistics of an RMSNorm")
    x, shape, scale = _rmsnorm_operands(call, in_one_kernel=not call.has("bias"))
    y = F.rms_norm(x, shape, scale, call.scalar("epsilon"))
    return {"y": y + call.operand("bias", x.dtype, shape) if call.has("bias") else y}


def _has_fused_rmsnorm(device_type: str) -> bool:
    return device_type == "cuda" and hasattr(aten, "_fused_rms_norm_backward")


def _rmsnorm_in_pieces(x: torch.Tensor, scale: torch.Tensor, inv_rms: torch.Tensor) -> torch.Tensor:
    """The ops that F.rms_norm is made of. A graph has no epsilon, so the saved statistic stands in."""
    wide = x.to(inv_rms.dtype)
    squares = wide.pow(2).mean(list(range(-scale.ndim, 0)), keepdim=True)
    inverse = torch.rsqrt(squares - squares.detach() + inv_rms.pow(-2)) * inv_rms.sign()
    return (wide * inverse * scale).to(x.dtype)


def rmsnorm_backward(call: Call) -> Results:
    x, shape, scale = _rmsnorm_operands(call, in_one_kernel=not call.has("dbias"))
    dy = call.operand("dy", x.dtype)
    rows = [*x.shape[: -len(shape)], *[1] * len(shape)]
    inv_rms = call.operand("inv_rms", torch.promote_types(x.dtype, torch.float32), rows)
    if _has_fused_rmsnorm(call.device_type):
        dx, dscale = aten._fused_rms_norm_backward(dy, x, shape, inv_rms.contiguous(), scale, [True, True])
    else:
        dx, dscale = gradients(partial(_rmsnorm_in_pieces, inv_rms=inv_rms), dy, x, scale)
    return {"dx": dx, "dscale": dscale} | ({"dbias": dy.sum_to_size(shape)} if call.has("dbias") else {})
