"""Gives the caller its random state and PyTorch's flags back, whatever a check did to them."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch

FLAGS_OF_BACKENDS = [
    (torch.backends.cudnn, "allow_tf32 benchmark deterministic enabled"),
    (
        torch.backends.cuda.matmul,
        "allow_fp16_reduced_precision_reduction allow_bf16_reduced_precision_reduction",
    ),
    (torch.backends.mkldnn, "enabled"),
]


def _accessors() -> Iterator[tuple[Callable[[], Any], Callable[[Any], object]]]:
    yield torch.get_default_dtype, torch.set_default_dtype
    yield torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
    yield torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode
    yield torch.get_num_threads, torch.set_num_threads
    yield torch.is_grad_enabled, torch.set_grad_enabled
    for backend, names in FLAGS_OF_BACKENDS:
        for name in names.split():
            yield partial(getattr, backend, name), partial(setattr, backend, name)


def _restore(get: Callable[[], Any], put: Callable[[Any], object], value: object) -> None:
    """Setting some flags changes others, so only one that differs is set."""
    with suppress(RuntimeError):
        if get() == value:
            return
    put(value)


@contextmanager
def surroundings_restored(buffers: Iterable[torch.Tensor] = ()) -> Iterator[None]:
    with ExitStack() as stack:
        for buffer in buffers:
            stack.callback(torch.inference_mode()(buffer.copy_), buffer.clone())
        for get, put in _accessors():
            with suppress(RuntimeError):  # PyTorch will not tell a precision that was set in its newer way.
                stack.callback(_restore, get, put, get())
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
