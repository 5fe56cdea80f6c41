"""A Triton matmul, behind the gate: claimgate run graphs --plugin examples/python/triton_matmul.py

With TRITON_INTERPRET=1 it runs on the CPU. On a GPU, tl.dot takes floats as tf32, which
suite/.claimgate/TRITON_MATMUL.toml allows.
"""

import os

import torch
import triton
import triton.language as tl

import claimgate

TILE = 64
device = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
engine = claimgate.Engine("TRITON_MATMUL", version=triton.__version__, torch_device=device)


@triton.jit  # type: ignore[misc]
def kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    sizes: tl.tuple,
    a_strides: tl.tuple,
    b_strides: tl.tuple,
    c_strides: tl.tuple,
    tile: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    columns = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    sums = tl.zeros((tile, tile), tl.float32)
    for first in range(0, sizes[1], tile):
        depth = first + tl.arange(0, tile)
        across, down = depth[None, :], depth[:, None]
        left = tl.load(
            a + rows * a_strides[0] + across * a_strides[1], (rows < sizes[0]) & (across < sizes[1]), 0
        )
        right = tl.load(
            b + down * b_strides[0] + columns * b_strides[1], (down < sizes[1]) & (columns < sizes[2]), 0
        )
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * c_strides[0] + columns * c_strides[1], sums, (rows < sizes[0]) & (columns < sizes[2]))


def accepts(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> bool:
    is_one_matrix = out.numel() == out.shape[-2] * out.shape[-1]
    return is_one_matrix and a.dtype == b.dtype == out.dtype and a.dtype in (torch.float32, torch.float16)


@engine.op("Matmul", accepts=accepts)
def matmul(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    a, b, out = (each.view(each.shape[-2:]) for each in (a, b, out))
    grid = tuple(triton.cdiv(extent, TILE) for extent in out.shape)
    kernel[grid](a, b, out, (*a.shape, b.shape[1]), a.stride(), b.stride(), out.stride(), TILE)
