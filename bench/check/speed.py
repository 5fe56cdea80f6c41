"""Times a check of a 64x1024 norm beside the assert_close test of the same kernel."""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import claimgate

Norm = Callable[[Tensor, Tensor], Tensor]


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, w.shape, w, 1e-6)


def rms_norm_in_steps(x: Tensor, w: Tensor) -> Tensor:
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def layer_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w)


def by_assert_close(kernel: Norm, reference: Norm, args: tuple[Tensor, Tensor]) -> None:
    torch.testing.assert_close(kernel(*args), reference(*args))


def seconds_of(test: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(test, number=1, repeat=10)[1:])


for kernel, reference in ((rms_norm, rms_norm_in_steps), (layer_norm, layer_norm)):
    for dtype in (torch.float32, torch.bfloat16):
        args = torch.randn(64, 1024).to(dtype), torch.randn(1024).to(dtype)
        ours = seconds_of(partial(claimgate.check, kernel, reference, args))
        theirs = seconds_of(partial(by_assert_close, kernel, reference, args))
        print(f"{reference.__name__:18} {dtype!s:15} {ours:.3f} s, {ours / theirs:,.0f} times assert_close")
