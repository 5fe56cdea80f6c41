"""Run `pytest` in this folder. With no GPU, run `TRITON_INTERPRET=1 pytest`."""

import kernels
import references
import torch

import claimgate

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)


def randn(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    return torch.randn(shape, device=device).to(dtype)


def test_add_rmsnorm() -> None:
    args = randn(5, 4097), randn(5, 4097), randn(4097)
    claimgate.check(kernels.add_rmsnorm, references.add_rmsnorm, args, {"eps": 1e-6})


def test_swiglu() -> None:
    claimgate.check(kernels.swiglu, references.swiglu, (randn(7, 333), randn(7, 333)))


def test_rope() -> None:
    q = randn(9, 3, 4, 32)[:, 0]  # A part of a fused projection.
    angles = torch.outer(torch.arange(9.0), 1e4 ** -torch.linspace(0, 1, 16)).to(device)
    claimgate.check(kernels.rope_, references.rope_, (q, angles.cos(), angles.sin()), keep=["cos", "sin"])


def test_cross_entropy() -> None:
    logits = randn(6, 1000, dtype=torch.float32).requires_grad_()
    targets = torch.tensor([0, 999, -100, 17, 500, -100], device=device)
    claimgate.check(kernels.CrossEntropy.apply, references.cross_entropy, (logits, targets), backward=True)


def test_causal_attention() -> None:
    args = [randn(1, 2, 70, 32) for _ in "qkv"]
    claimgate.check(kernels.causal_attention, references.causal_attention, args)


def test_route() -> None:
    claimgate.check(kernels.route, references.route, (randn(12, 60), 4))


def test_grouped_gemm() -> None:
    offsets = torch.tensor([0, 19, 19, 24, 60], device=device)
    claimgate.check(kernels.grouped_gemm, references.grouped_gemm, (randn(60, 64), randn(4, 64, 32), offsets))


def test_int4_matmul() -> None:
    packed = torch.randint(256, (128, 32), dtype=torch.uint8, device=device)
    claimgate.check(kernels.int4_matmul, references.int4_matmul, (randn(16, 256), packed, randn(4, 32) / 16))


def test_fp8_matmul() -> None:
    a, b = (randn(*shape, dtype=torch.float8_e4m3fn) for shape in ((16, 256), (256, 32)))
    scales = [torch.rand(count, device=device) / 8 for count in (16, 32)]
    claimgate.check(kernels.fp8_matmul, references.fp8_matmul, (a, b, *scales))
