"""Records the ops that PyTorch runs in this process, for src/import/torch/torch.cpp.

A line is {"count": N, "call": {"op": NAME, "is_pointwise": BOOL, "given": {...}, "results": [...]}}, and
counts add up. A tensor is its type, dims and strides, and never its contents.
"""

import atexit
import json
import math
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Op: TypeAlias = Any
Json: TypeAlias = Any

FOLDER = Path(os.environ["CLAIMGATE_TRACE_FOLDER"])
# PyTorch takes these apart before a mode sees them, and in another way on each device.
WHOLE_OPS = ("scaled_dot_product_attention", "batch_norm", "group_norm", "layer_norm", "rms_norm")
AUTOGRAD_KEYS = ("AutogradCPU", "AutogradCUDA", "AutogradMPS", "AutogradXPU")
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
KERNEL_KEYS = ("CPU", "CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
# A number under one of these names is data, such as a step size. It may have come out of a tensor.
OPERANDS = {"self", "other", "value", "weight", "fill_value", "start", "end", "step"}
SCALED_SUMS = ("add", "sub", "rsub")
# So are the limits of a clamp, but for those that activations are defined by.
LIMITS = {"min", "max", "min_val", "max_val"}
USUAL_LIMITS = (0, 1, -1, 6, math.inf, -math.inf)
IS_A_PIECE = "claimgate: piece of a whole op"

repeats: Counter[str] = Counter()  # Of each call, since it was written.
repeats_are_due = 0.0  # They are written every second, so that a program which is killed loses few.
within_whole_op = threading.local()


def write(call: str, count: int) -> None:
    """At once, since the program may end in any way."""
    # The folder is gone if this process has outlived the command that was traced.
    with suppress(FileNotFoundError), open(FOLDER / f"{os.getpid()}.jsonl", "a") as file:
        file.write(f'{{"count": {count}, "call": {call}}}\n')


def write_repeats() -> None:
    global repeats_are_due
    repeats_are_due = time.monotonic() + 1
    for call, count in list(repeats.items()):
        if count:
            repeats[call] -= count
            write(call, count)


def described(value: object, is_operand: bool = False) -> Json:
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_nested:
            return {"type": "sparse or nested tensors"}
        return {
            "type": str(value.dtype).removeprefix("torch."),
            "dims": value.shape,
            "strides": value.stride(),
        }
    if isinstance(value, list | tuple):
        return [described(item, is_operand) for item in value]
    if isinstance(value, int | float) and is_operand:
        return "a number"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, int | float | str) else None


def has_data(values: Sequence[object]) -> bool:
    """torch.export and the like run a model on tensors that have none."""
    return not any(
        isinstance(value, torch.Tensor)
        and (value.is_meta or type(value).__name__ in ("FakeTensor", "FunctionalTensor"))
        for value in values
    )


def arguments_of(op: Op, given: Sequence[object], keywords: dict[str, object]) -> Json:
    name = op.overloadpacket.__name__
    arguments = {}
    for position, argument in enumerate(op._schema.arguments):
        value = (
            given[position] if position < len(given) else keywords.get(argument.name, argument.default_value)
        )
        is_factor = argument.name == "alpha" and value != 1 and any(word in name for word in SCALED_SUMS)
        is_limit = argument.name in LIMITS and isinstance(value, int | float) and value not in USUAL_LIMITS
        arguments[argument.name] = described(value, argument.name in OPERANDS or is_factor or is_limit)
    return arguments


def record(name: str, arguments: Json, results: object, is_pointwise: bool = False) -> None:
    listed = described(results if isinstance(results, list | tuple) else [results], is_operand=True)
    call = json.dumps({"op": name, "is_pointwise": is_pointwise, "given": arguments, "results": listed})
    if call in repeats:
        repeats[call] += 1
    else:
        repeats[call] = 0
        write(call, 1)
    if time.monotonic() > repeats_are_due:
        write_repeats()


def mark_pieces(result: torch.Tensor, first_number: int) -> None:
    """The autograd nodes of a whole op are those that were numbered while it ran."""
    waiting = [result.grad_fn]
    while waiting:
        node = waiting.pop()
        is_own = node is not None and node._sequence_nr() >= first_number and not hasattr(node, "variable")
        if is_own and IS_A_PIECE not in node.metadata:
            node.metadata[IS_A_PIECE] = True
            waiting += [earlier for earlier, _ in node.next_functions]


def run_whole(op: Op, *given: object, **keywords: object) -> torch.Tensor:
    if getattr(within_whole_op, "is_set", False) or not has_data(given):
        return op._op_dk(COMPOSITE, *given, **keywords)
    first_number = torch.autograd._get_sequence_nr()
    within_whole_op.is_set = True
    try:
        result = op._op_dk(COMPOSITE, *given, **keywords)
    finally:
        within_whole_op.is_set = False
    name, arguments = op.overloadpacket.__name__, arguments_of(op, given, keywords)
    record(name, arguments, result)
    if result.grad_fn is not None:
        mark_pieces(result, first_number)
        result.grad_fn.register_prehook(partial(record_backward, name, arguments, described(result)))
    return result


def record_backward(
    name: str, arguments: Json, result: Json, gradients: Sequence[torch.Tensor | None]
) -> None:
    if gradients[0] is not None:
        record(f"{name}_backward", arguments | {"result": result, "grad_output": described(gradients[0])}, [])


def is_a_piece() -> bool:
    node = torch._C._current_autograd_node()
    # Checkpointing runs forward ops again from within a node, and turns gradients on for them.
    is_in_backward = node is not None and IS_A_PIECE in node.metadata and not torch.is_grad_enabled()
    return is_in_backward or getattr(within_whole_op, "is_set", False)


@cache
def is_only_composite(op: Op) -> bool:
    """Whether it is made of other ops, and has no kernel of its own."""
    has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    return op.namespace == "aten" and has_kernel(COMPOSITE) and not any(map(has_kernel, KERNEL_KEYS))


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first op would import it, even from within its own import.

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[object] = (), keywords: Json = None
    ) -> object:
        keywords = keywords or {}
        if not isinstance(op, torch._ops.OpOverload):
            return op(*given, **keywords)
        # Under inference_mode, nothing has taken such ops apart yet.
        if is_only_composite(op):
            if op.overloadpacket.__name__ in WHOLE_OPS:
                return run_whole(op, *given, **keywords)
            with self:
                return op._op_dk(COMPOSITE, *given, **keywords)
        results = op(*given, **keywords)
        if (
            not op.is_view
            and op.namespace not in ("prim", "profiler")
            and not is_a_piece()
            and has_data([*given, results])
        ):
            name = op.overloadpacket.__name__
            record(
                name if op.namespace == "aten" else f"{op.namespace}.{name}",
                arguments_of(op, given, keywords),
                results,
                torch.Tag.pointwise in op.tags,
            )
        return results


def start_in_this_thread(*_: object) -> None:
    sys.setprofile(None)
    torch._C._push_on_torch_dispatch_stack(Recorder())


library = torch.library.Library("aten", "IMPL")
for whole_op in (getattr(torch.ops.aten, name).default for name in WHOLE_OPS):
    for key in AUTOGRAD_KEYS:
        library.impl(whole_op, partial(run_whole, whole_op), key)
Recorder().__enter__()
threading.setprofile(start_in_this_thread)
atexit.register(write_repeats)
os.register_at_fork(after_in_child=repeats.clear)
