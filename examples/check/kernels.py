"""Nine kernels in Triton. test_kernels.py checks each against its function in references.py."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _add_rmsnorm(
    x: tl.tensor,
    res: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    h: tl.tensor,
    cols: tl.tensor,
    eps: tl.tensor,
    block: tl.constexpr,
) -> None:
    col = tl.arange(0, block)
    at, inside = tl.program_id(0) * cols + col, col < cols
    total = tl.load(x + at, inside, 0.0).to(tl.float32) + tl.load(res + at, inside, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(total * total) / cols + eps)
    tl.store(h + at, total, inside)
    tl.store(y + at, total * scale * tl.load(w + col, inside).to(tl.float32), inside)


def add_rmsnorm(x: Tensor, res: Tensor, w: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    y, h = torch.empty_like(x), torch.empty_like(x)
    _add_rmsnorm[(len(x),)](x, res, w, y, h, len(w), eps, triton.next_power_of_2(len(w)))
    return y, h


@triton.jit
def _swiglu(gate: tl.tensor, up: tl.tensor, y: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    g = tl.load(gate + at, at < count).to(tl.float32)
    tl.store(y + at, g / (1 + tl.exp(-g)) * tl.load(up + at, at < count).to(tl.float32), at < count)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    y = torch.empty_like(gate)
    _swiglu[(triton.cdiv(y.numel(), 1024),)](gate, up, y, y.numel(), 1024)
    return y


@triton.jit
def _rope(
    q: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    token_stride: tl.tensor,
    heads: tl.constexpr,
    half: tl.constexpr,
) -> None:
    token, col = tl.program_id(0), tl.arange(0, half)[None, :]
    at = q + token * token_stride + tl.arange(0, heads)[:, None] * 2 * half + col
    a, b = tl.load(at).to(tl.float32), tl.load(at + half).to(tl.float32)
    c, s = tl.load(cos + token * half + col), tl.load(sin + token * half + col)
    tl.store(at, a * c - b * s)
    tl.store(at + half, b * c + a * s)


def rope_(q: Tensor, cos: Tensor, sin: Tensor) -> None:
    _rope[(len(q),)](q, cos, sin, q.stride(0), q.shape[1], q.shape[2] // 2)


@triton.jit
def _cross_entropy(
    logits: tl.tensor,
    targets: tl.tensor,
    losses: tl.tensor,
    slopes: tl.tensor,
    classes: tl.tensor,
    block: tl.constexpr,
) -> None:
    row, col = tl.program_id(0), tl.arange(0, block)
    x = tl.load(logits + row * classes + col, col < classes, -float("inf")).to(tl.float32)
    target = tl.load(targets + row)
    x -= tl.max(x)
    total = tl.sum(tl.exp(x))
    loss = tl.log(total) - tl.sum(tl.where(col == target, x, 0.0))
    slope = tl.exp(x) / total - tl.where(col == target, 1.0, 0.0)
    tl.store(losses + row, tl.where(target >= 0, loss, 0.0))
    tl.store(slopes + row * classes + col, tl.where(target >= 0, slope, 0.0), col < classes)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor) -> Tensor:  # noqa: ANN401
        rows, classes = logits.shape
        losses, slopes = logits.new_empty(rows), torch.empty_like(logits)
        _cross_entropy[(rows,)](logits, targets, losses, slopes, classes, triton.next_power_of_2(classes))
        counted = (targets >= 0).sum()
        context.save_for_backward(slopes / counted)
        return losses.sum() / counted

    @staticmethod
    def backward(context: Any, dloss: Tensor) -> tuple[Tensor, None]:  # noqa: ANN401
        return context.saved_tensors[0] * dloss, None


@triton.jit
def _attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    first, col = tl.program_id(1) * length * width, tl.arange(0, width)[None, :]
    row = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    queries = tl.load(q + first + row * width + col, row < length, 0.0)
    top, total = tl.full([tile], -float("inf"), tl.float32), tl.zeros([tile], tl.float32)
    result = tl.zeros([tile, width], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * tile, tile):
        key = start + tl.arange(0, tile)
        at, inside = first + key[:, None] * width + col, key[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, 0.0))) * scale
        scores = tl.where(key[None, :] <= row, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * fade + tl.sum(weights, 1)
        result = result * fade[:, None] + tl.dot(weights.to(queries.dtype), tl.load(v + at, inside, 0.0))
    tl.store(out + first + row * width + col, result / total[:, None], row < length)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    out, (batch, heads, length, width) = torch.empty_like(q), q.shape
    _attention[(triton.cdiv(length, 32), batch * heads)](q, k, v, out, length, width**-0.5, width, 32)
    return out


@triton.jit
def _route(
    logits: tl.tensor,
    weights: tl.tensor,
    chosen: tl.tensor,
    experts: tl.tensor,
    k: tl.constexpr,
    block: tl.constexpr,
) -> None:
    row, col, rank = tl.program_id(0), tl.arange(0, block), tl.arange(0, k)
    x = tl.load(logits + row * experts + col, col < experts, -float("inf")).to(tl.float32)
    best = tl.zeros([k], tl.float32)
    for i in tl.static_range(k):
        expert = tl.argmax(x, 0)
        best = tl.where(rank == i, tl.max(x), best)
        x = tl.where(col == expert, -float("inf"), x)
        tl.store(chosen + row * k + i, expert)
    shares = tl.exp(best - tl.max(best))
    tl.store(weights + row * k + rank, shares / tl.sum(shares))


def route(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    tokens, experts = logits.shape
    weights, chosen = (logits.new_empty(tokens, k, dtype=each) for each in (torch.float32, torch.int64))
    _route[(tokens,)](logits, weights, chosen, experts, k, triton.next_power_of_2(experts))
    return weights, chosen


@triton.jit
def _grouped_gemm(
    x: tl.tensor,
    w: tl.tensor,
    offsets: tl.tensor,
    y: tl.tensor,
    depth: tl.constexpr,
    cols: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    group, inner, col = tl.program_id(0), tl.arange(0, depth), tl.arange(0, cols)[None, :]
    weights = tl.load(w + (group * depth + inner[:, None]) * cols + col)
    end = tl.load(offsets + group + 1)
    for start in range(tl.load(offsets + group), end, tile):
        row = start + tl.arange(0, tile)[:, None]
        product = tl.dot(tl.load(x + row * depth + inner[None, :], row < end, 0.0), weights)
        tl.store(y + row * cols + col, product, row < end)


def grouped_gemm(x: Tensor, w: Tensor, offsets: Tensor) -> Tensor:
    y = x.new_empty(len(x), w.shape[2])
    _grouped_gemm[(len(w),)](x, w, offsets, y, w.shape[1], w.shape[2], 16)
    return y


@triton.jit
def _int4_matmul(
    x: tl.tensor,
    packed: tl.tensor,
    scales: tl.tensor,
    y: tl.tensor,
    depth: tl.tensor,
    rows: tl.constexpr,
    cols: tl.constexpr,
    group: tl.constexpr,
) -> None:
    row, col = tl.arange(0, rows)[:, None], tl.arange(0, cols)[None, :]
    total = tl.zeros([rows, cols], tl.float32)
    for start in range(0, depth, group):
        inner = start + tl.arange(0, group)
        pairs = tl.load(packed + inner[:, None] // 2 * cols + col).to(tl.int32)
        steps = (pairs >> inner[:, None] % 2 * 4 & 15) - 8
        weights = steps.to(tl.float16) * tl.load(scales + start // group * cols + col)
        total += tl.dot(tl.load(x + row * depth + inner[None, :]), weights)
    tl.store(y + row * cols + col, total)


def int4_matmul(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    y = x.new_empty(len(x), packed.shape[1])
    _int4_matmul[(1,)](x, packed, scales, y, x.shape[1], *y.shape, x.shape[1] // len(scales))
    return y


@triton.jit
def _fp8_matmul(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    y: tl.tensor,
    depth: tl.tensor,
    rows: tl.constexpr,
    cols: tl.constexpr,
) -> None:
    row, col = tl.arange(0, rows)[:, None], tl.arange(0, cols)[None, :]
    total = tl.zeros([rows, cols], tl.float32)
    for start in range(0, depth, 32):
        inner = start + tl.arange(0, 32)
        total += tl.dot(tl.load(a + row * depth + inner[None, :]), tl.load(b + inner[:, None] * cols + col))
    tl.store(y + row * cols + col, total * tl.load(a_scales + row) * tl.load(b_scales + col))


def fp8_matmul(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    y = a.new_empty(len(a), b.shape[1], dtype=torch.float16)
    _fp8_matmul[(1,)](a, b, a_scales, b_scales, y, len(b), *y.shape)
    return y
