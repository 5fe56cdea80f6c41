"""Attention and softmax."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend

from claimgate.pytorch.call import Call, Results, gradients, require

FORWARD_PORTS = {"q", "k", "v", "o", "attn_mask", "scale"}
BACKWARD_PORTS = FORWARD_PORTS | {"stats", "do", "dq", "dk", "dv", "dbias"}


def _band(call: Call, queries: int, keys: int) -> tuple[int | None, int | None]:
    """How many keys before and after its own position a query sees. None means all."""
    settings = call.settings
    left, right = (None if settings[side] == -1 else settings[side] for side in ("left_bound", "right_bound"))
    if right is None and (settings["causal_mask"] or settings["causal_mask_bottom_right"]):
        right = 0
    ends_on_diagonal = (
        settings["diagonal_alignment"] == "BOTTOM_RIGHT" or settings["causal_mask_bottom_right"]
    )
    shift = keys - queries if ends_on_diagonal else 0
    return None if left is None else left - shift, None if right is None else right + shift


def attention(call: Call) -> Results:
    is_backward = call.has("do")
    known = BACKWARD_PORTS if is_backward else FORWARD_PORTS
    features = [port for port in call.ports if port not in known]
    features += [name for name in ("alibi_mask", "dropout_probability") if call.settings[name]]
    require(not features, f"attention with {', '.join(features)}")

    ports = ["q", "k", "v", "o", "do", "dq", "dk", "dv"]
    # Only the CPU's kernel takes a float mask beside narrower queries.
    dtype = call.working_type(*ports, *([] if call.device_type == "cpu" else ["attn_mask"]))
    q, k, v = (call.operand(port, dtype) for port in "qkv")
    left, right = _band(call, q.shape[2], k.shape[2])
    is_causal = (left, right) == (None, 0) and not call.has("attn_mask")
    options = {
        "is_causal": is_causal,
        "scale": call.scalar("scale") if call.has("scale") else call.settings["attn_scale_value"],
        "enable_gqa": not q.shape[1] == k.shape[1] == v.shape[1],
    }
    bias = None
    if call.has("attn_mask"):
        shape = (1,) * (4 - len(call.shape("attn_mask"))) + call.shape("attn_mask")
        is_own = call.dtype("attn_mask") == dtype
        bias = call.operand(
            "attn_mask", dtype if is_own else torch.promote_types(dtype, torch.float32), shape
        )
    require(bias is not None or not call.has("dbias"), "the gradient of a mask that is not given")

    def masked(bias: torch.Tensor | None) -> torch.Tensor | None:
        if is_causal or (left is None and right is None):
            return bias
        seen = q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool)
        seen = seen if left is None else seen.triu(-left)
        seen = seen if right is None else seen.tril(right)
        return seen if bias is None else torch.where(seen, bias, -torch.inf)

    def attend(
        q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, bias: torch.Tensor | None = bias
    ) -> torch.Tensor:
        return F.scaled_dot_product_attention(q, k, v, masked(bias), **options)

    def backend_of(*operands: torch.Tensor) -> str:
        for operand in operands[: 4 if call.has("dbias") else 3]:
            operand.requires_grad_(is_backward)
        return str(SDPBackend(torch._fused_sdp_choice(*operands, **options)).name)

    call.choose(backend_of, q, k, v, masked(bias))
    if not is_backward:
        return {"o": attend(q, k, v)}
    found = gradients(attend, call.operand("do", dtype), q, k, v, *([bias] if call.has("dbias") else []))
    return dict(zip(("dq", "dk", "dv", "dbias"), found, strict=False))


def softmax(call: Call) -> Results:
    scores = call.operand("p", call.working_type("p", "s", "stats"))
    results = {"s": torch.softmax(scores, -1)}
    if call.has("stats"):
        require(not call.settings["stats_use_log2"], "statistics to the base 2")
        results["stats"] = torch.logsumexp(scores, -1, keepdim=True)
    return results
