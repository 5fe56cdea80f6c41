"""What the kernels of kernels.py compute, in plain PyTorch."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor


def add_rmsnorm(x: Tensor, res: Tensor, w: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    h = x.float() + res.float()
    y = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps) * w
    return y.to(x.dtype), h.to(x.dtype)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def rope_(q: Tensor, cos: Tensor, sin: Tensor) -> None:
    a, b = q.float().chunk(2, -1)
    cos, sin = cos[:, None], sin[:, None]
    q.copy_(torch.cat([a * cos - b * sin, b * cos + a * sin], -1))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits, targets)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def route(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    best, chosen = logits.topk(k)
    return best.float().softmax(-1), chosen


def grouped_gemm(x: Tensor, w: Tensor, offsets: Tensor) -> Tensor:
    spans = itertools.pairwise(offsets.tolist())
    return torch.cat([x[start:end] @ w[group] for group, (start, end) in enumerate(spans)])


def int4_matmul(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    steps = torch.stack([packed & 15, packed >> 4], 1).flatten(0, 1).to(x.dtype) - 8
    return x @ (steps * scales.repeat_interleave(len(steps) // len(scales), 0))


def fp8_matmul(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    return (a.float() @ b.float() * a_scales[:, None] * b_scales).half()
