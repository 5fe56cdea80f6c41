"""Adds each op that PyTorch runs to a region, those of a gradient too."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimgate.errors import Unrecordable
from claimgate.recording.form import Json, Op, arguments_of, results_of
from claimgate.recording.region import Region

aten = torch.ops.aten


def is_attention(op: Op) -> bool:
    """Whether it is one device's own op for attention, or for its gradient."""
    return str(op).startswith("aten._scaled_dot_product_") and "attention_math" not in str(op)


def _mask_in(call: dict[str, Any]) -> torch.Tensor | None:
    return call.get("attn_mask", call.get("attn_bias"))


def _gradients_of_attention(dout: torch.Tensor, call: dict[str, Any]) -> list[torch.Tensor | None]:
    """Of the query, the key, the value and the mask, with the roundings of a flash kernel."""
    q, k, v, mask = call["query"], call["key"], call["value"], _mask_in(call)
    group, scale = q.shape[1] // k.shape[1], call["scale"] or q.shape[-1] ** -0.5
    k, v = (each.repeat_interleave(group, 1) for each in (k, v))
    scores = q @ k.mT * scale
    scores = scores if mask is None else scores + mask
    if call["is_causal"]:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    weights = aten._safe_softmax(scores, -1)
    dscores = weights * (dout @ v.mT - (dout * call["out"]).sum(-1, keepdim=True))
    dk, dv = dscores.mT @ q * scale, weights.mT @ dout
    dk, dv = (each.unflatten(1, (-1, group)).sum(2) for each in (dk, dv))
    return [dscores @ k * scale, dk, dv, None if mask is None else dscores.sum_to_size(mask.shape)]


class Tape(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, region: Region) -> None:
        super().__init__()
        self.region = region
        self.is_paused = False
        self.labels: dict[int, str] = {}  # By the number of an autograd node.
        self._before_relu: dict[str, Json] = {}

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        # Autograd detaches what it saves.
        if self.is_paused or op is aten.detach.default or op.namespace in ("prim", "profiler"):
            return op(*given, **(keywords or {}))
        if op is aten.view.dtype:
            raise Unrecordable("it reads the bits of one type as another")
        if backward := torch._C._current_autograd_node():
            self.region.label = "gradient of " + self.labels.get(backward._sequence_nr(), "a sum")
        return self.run(op, given, keywords or {})

    def run(self, op: Op, given: Sequence[Any], keywords: dict[str, Any]) -> object:
        arguments = arguments_of(op, given, keywords)
        if is_attention(op) and "backward" in str(op):
            with self:
                return tuple(_gradients_of_attention(given[0], arguments)[: len(op._schema.returns)])
        returned = op(*given, **keywords)
        if is_attention(op):
            self._add_attention(arguments, returned[0])
        else:
            self._add(op, arguments, results_of(op, arguments, returned))
        return returned

    def _add_attention(self, call: dict[str, Any], result: torch.Tensor) -> None:
        """One op stands for each device's own."""
        arguments = {key: call[key] for key in ("query", "key", "value")}
        arguments |= {"attn_mask": _mask_in(call), "dropout_p": 0.0, "is_causal": call["is_causal"]}
        arguments |= {"scale": call["scale"], "enable_gqa": call["query"].shape[1] != call["key"].shape[1]}
        self.region.add_node(str(aten.scaled_dot_product_attention.default), arguments, [result])

    def _add(self, op: Op, arguments: dict[str, Any], results: list[Any]) -> None:
        node = self.region.add_node(str(op), arguments, results)
        # A CPU keeps a norm's statistics in the type of its weight, or else of its input.
        if "_norm" in str(op) and "backward" not in str(op) and "input" in arguments:
            like = arguments["input"] if arguments.get("weight") is None else arguments["weight"]
            for statistic in (each for each in node["results"][1:3] if each):
                statistic["type"] = str(like.dtype).removeprefix("torch.")
        # Only the value before a ReLU says how near to zero it was, and so whether its gradient is in doubt.
        spelled = node["arguments"]
        if op in (aten.relu.default, aten.relu_.default):
            self._before_relu[node["results"][0]["name"]] = spelled["self"]
        elif op is aten.threshold_backward.default:
            spelled["self"] = self._before_relu.get(spelled["self"]["value"], spelled["self"])
