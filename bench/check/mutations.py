"""Faults for one call of a PyTorch model. Each kind gives None for a call that it does not suit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

CONVOLUTIONS = "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
PRODUCTS = f"matmul bmm mm linear einsum {CONVOLUTIONS}"
NORMS = "layer_norm group_norm batch_norm instance_norm"
SUMS = "sum mean cumsum logsumexp norm"
ACTIVATIONS = "relu relu6 leaky_relu elu selu hardtanh clamp abs"
MOVERS = "view reshape transpose permute contiguous flatten squeeze unsqueeze __get__ __getitem__ to dropout"


@dataclass
class Call:
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def is_among(self, names: str) -> bool:
        return getattr(self.function, "__name__", "") in names.split()

    def run(self) -> Any:  # noqa: ANN401
        return self.function(*self.args, **self.kwargs)

    def with_operands(self, change: Callable[[Tensor], Tensor], count: int = 1) -> Any:  # noqa: ANN401
        places = [place for place, each in enumerate(self.args) if is_real(each)][:count]
        return replace(
            self, args=tuple(change(x) if i in places else x for i, x in enumerate(self.args))
        ).run()

    def with_setting(self, key: str, place: int, value: object) -> Any:  # noqa: ANN401
        if place < len(self.args):
            return replace(self, args=(*self.args[:place], value, *self.args[place + 1 :])).run()
        return replace(self, kwargs=self.kwargs | {key: value}).run()

    def with_result(self, change: Callable[[Tensor], Tensor]) -> Tensor | None:
        if self.is_among(MOVERS) or not any(map(is_real, self.args)):
            return None
        result = self.run()
        return change(result.clone()) if is_real(result) else None

    @property
    def dim(self) -> Any:  # noqa: ANN401
        return self.kwargs.get("dim", self.args[1] if len(self.args) > 1 else None)


def is_real(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def without_last(x: Tensor, axis: int = -1) -> Tensor:
    x = x.clone()
    (x.select(axis, -1) if x.dim() else x).zero_()
    return x


def in_tf32(x: Tensor) -> Tensor:
    return ((x.contiguous().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


def softmax_with_no_shift(call: Call) -> Tensor:
    powers = call.args[0].exp()
    return powers / powers.sum(call.dim, keepdim=True)


def with_one_element_wrong(x: Tensor) -> Tensor:
    flat = x.contiguous().view(-1)
    flat[len(flat) * 2 // 3] += 0.05 * flat.abs().mean()
    return flat.view(x.shape)


def with_last_row_repeated(x: Tensor) -> Tensor:
    if x.dim() and len(x) > 1:
        x[-1] = x[-2]
    return x


def with_constant_changed(call: Call) -> Any:  # noqa: ANN401
    places = [place for place, each in enumerate(call.args) if isinstance(each, float) and each]
    return call.with_setting("", places[0], call.args[places[0]] * 1.01) if places else None


def sum_in_half(call: Call) -> Tensor | None:
    if not isinstance(call.dim, int):
        return None
    terms = call.args[0].half().unbind(call.dim)
    total = sum(terms[1:], terms[0]).float() / (len(terms) if call.is_among("mean") else 1)
    return total.unsqueeze(call.dim) if call.kwargs.get("keepdim") else total


def norm_with_sample_variance(call: Call) -> Tensor | None:
    x = call.args[0]
    count = math.prod(call.args[1]) if call.is_among("layer_norm") else x[0].numel() // call.args[1]
    plain = replace(call, args=call.args[:2], kwargs={"eps": call.kwargs["eps"]}).run()
    shape = [-1] + [1] * (x.dim() - 2) if call.is_among("group_norm") else call.args[1]
    weight = 1 if call.kwargs["weight"] is None else call.kwargs["weight"].view(shape)
    return call.run() + plain * weight * ((1 - 1 / count) ** 0.5 - 1)


Kind = Callable[[Call], Any]


def of(names: str, kind: Kind) -> Kind:
    return lambda call: kind(call) if call.is_among(names) else None


KINDS: dict[str, Kind] = {
    "last column left at zero": lambda call: call.with_result(without_last),
    "result 0.1% too large": lambda call: call.with_result(lambda x: x * 1.001),
    "result rounded to half": lambda call: call.with_result(lambda x: x.half().float()),
    "product in tf32": of(PRODUCTS, lambda call: call.with_operands(in_tf32, 2)),
    "last term dropped": of(f"{PRODUCTS} {SUMS}", lambda call: call.with_operands(without_last)),
    "activation left out": of(ACTIVATIONS, lambda call: call.args[0]),
    "epsilon ten times too large": of(NORMS, lambda call: call.with_setting("eps", 99, 1e-4)),
    "norm's weight ignored": of(
        NORMS, lambda call: call.with_setting("weight", 3 if call.is_among("batch_norm") else 99, None)
    ),
    "softmax with no shift": of("softmax", softmax_with_no_shift),
}
# These were first run once claimgate.check had stopped changing.
HELD_BACK_KINDS: dict[str, Kind] = {
    "one element 5% off": lambda call: call.with_result(with_one_element_wrong),
    "last row repeats the one before": lambda call: call.with_result(with_last_row_repeated),
    "result saturates at 6": lambda call: call.with_result(lambda x: x.clamp(-6, 6)),
    "constant 1% off": of("mul add sub div __rsub__ __rdiv__ leaky_relu clamp", with_constant_changed),
    "bias left out": of(f"linear {CONVOLUTIONS}", lambda call: call.with_setting("bias", 2, None)),
    "filter mirrored": of(CONVOLUTIONS, lambda call: call.with_setting("", 1, call.args[1].flip(-1))),
    "maximum starts from zero": of(
        "max_pool1d max_pool2d max_pool3d max", lambda call: call.with_operands(F.relu)
    ),
    "GELU by tanh": of("gelu", lambda call: F.gelu(call.args[0], approximate="tanh")),
    "sum kept in half": of("sum mean", sum_in_half),
    "variance over n - 1": of("layer_norm group_norm", norm_with_sample_variance),
}


class Mutation(TorchFunctionMode):  # type: ignore[misc]
    """Plants a fault in the call with that number. With none, it lists the calls that the kind suits."""

    def __init__(self, kind: Kind, number: int | None) -> None:
        super().__init__()
        self.kind, self.number, self.count = kind, number, 0
        self.suitable: list[int] = []

    def __torch_function__(
        self, function: object, _: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        call = Call(function, args, kwargs or {})
        self.count += 1
        if self.number is None and self.kind(call) is not None:
            self.suitable.append(self.count)
        return self.kind(call) if self.count == self.number else call.run()
