"""Records the ops that PyTorch runs in this process, for src/import/torch/torch.cpp.

Each line has a call, which holds a native form, and a count; counts add up. A tensor is its type, dims and
strides, and never its contents.
"""

import atexit
import json
import math
import os
import struct
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from claimgate_fills import fills_of, is_among
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from claimgate.errors import Unrecordable
from claimgate.recording.form import (
    COMPOSITE,
    Form,
    Json,
    Op,
    arguments_of,
    is_only_composite,
    listed,
    name_of,
    results_of,
)

FOLDER = Path(os.environ["CLAIMGATE_TRACE_FOLDER"])
# PyTorch takes these apart before a mode sees them, and in another way on each device.
WHOLE_NAMES = ("scaled_dot_product_attention", "batch_norm", "group_norm", "layer_norm", "rms_norm")
WHOLE_OPS = {getattr(torch.ops.aten, name).default for name in WHOLE_NAMES} | {torch.ops.aten.lstm.input}
AUTOGRAD_KEYS = ("AutogradCPU", "AutogradCUDA", "AutogradMPS", "AutogradXPU")
# These allocate, initialise or view a tensor, so they do not count as ops.
NO_WORK = (
    "empty* new_empty* *zeros *zeros_like *ones *ones_like full* new_full arange linspace eye scalar_tensor"
    " fill zero _foreach_zero rand* normal uniform exponential lift_fresh* detach set resize* _unsafe_view"
    " unsafe_split* _pin_memory _efficientzerotensor"
)
# A number under one of these names is data, such as a step size. It may have come out of a tensor.
OPERANDS = {"self", "other", "value", "weight", "scalar", "scalars", "lr"}
SCALED_SUMS = ("add", "sub", "rsub")
# So are the limits of a clamp, but for those that activations are defined by.
USUAL_LIMITS = (0, 1, -1, 6, math.inf, -math.inf)
# Their operands hold the state of one library, which no drawn values can stand in for.
OF_ONE_LIBRARY = "*cudnn* *miopen* *mkldnn* _thnn_* *pack* _scaled_dot_product_* _*_attention_*"
# Their errors depend on how well their matrix is conditioned, or their results are not unique.
FACTORISATIONS = "*linalg_[!cv]* linalg_cholesky* *solve* cholesky* geqrf ormqr"
IS_A_PIECE = "claimgate: piece of a whole op"

modules_of_ops: dict[str, str] = {}  # What must be imported for each custom op that is kept.
calls: dict[str, str] = {}  # What is written for each form.
repeats: Counter[str] = Counter()  # Of each call, since it was written.
repeats_are_due = 0.0  # They are written every second, so that a program which is killed loses few.
within_whole_op = threading.local()


def write(call: str, count: int) -> None:
    """At once, since the program may end in any way."""
    # The folder is gone if this process has outlived the command that was traced.
    with suppress(FileNotFoundError), open(FOLDER / f"{os.getpid()}.jsonl", "a") as file:
        file.write(f'{{"call": {call}, "count": {count}, "is_complete": true}}\n')


def write_repeats() -> None:
    global repeats_are_due
    repeats_are_due = time.monotonic() + 1
    for call, count in list(repeats.items()):
        if count:
            repeats[call] -= count
            write(call, count)


def count(call: str) -> None:
    if call in repeats:
        repeats[call] += 1
    else:
        repeats[call] = 0
        write(call, 1)
    if time.monotonic() > repeats_are_due:
        write_repeats()


def has_data(values: Sequence[object]) -> bool:
    """torch.export and the like run a model on tensors that have none."""
    return not any(
        isinstance(value, torch.Tensor)
        and (value.is_meta or type(value).__name__ in ("FakeTensor", "FunctionalTensor"))
        for value in values
    )


def without_data(form: Form, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A number that may be data becomes an input, or gets a stand-in that some usual inputs are past."""
    kept = dict(arguments)
    first = next(
        (x for each in arguments.values() for x in listed(each) if isinstance(x, torch.Tensor)), None
    )
    reach = 0.5 if first is not None and first.is_floating_point() else 3
    for key, value in arguments.items():
        is_factor = key == "alpha" and value != 1 and any(word in name for word in SCALED_SUMS)
        if key in OPERANDS or is_factor:
            items = [form.add_number(x) if isinstance(x, int | float) else x for x in listed(value)]
            kept[key] = items if isinstance(value, list | tuple) else items[0]
        elif key in ("min", "min_val", "max", "max_val") and isinstance(value, int | float):
            pick, other, step = (min, "max", -reach) if "min" in key else (max, "min", reach)
            far = arguments.get(other + key[3:])
            stand_in = pick(far if far in USUAL_LIMITS else 0, 0) + step
            # An integer tensor becomes a float one if its limit is.
            kept[key] = value if value in USUAL_LIMITS else type(value + step)(stand_in)
        elif isinstance(value, float) and first is not None and first.dtype == torch.float64:
            # A graph's settings are floats.
            kept[key] = struct.unpack("f", struct.pack("f", value))[0] if abs(value) < 1e38 else value
    if name == "rms_norm" and kept["eps"] is None:  # Its default has changed.
        kept["eps"] = torch.finfo(torch.float32).eps
    return kept


def why_not_compared(op: Op, arguments: dict[str, Any]) -> str:
    if torch.Tag.nondeterministic_seeded in op.tags and op not in WHOLE_OPS:
        return "it draws random numbers"
    if name_of(str(op)) == "nextafter":
        return "float64 has other steps than its type"
    masks = [x for x in listed(arguments.get("indices")) if x is not None and x.dtype == torch.bool]
    if torch.Tag.dynamic_output_shape in op.tags and (masks or op is not torch.ops.aten.index.Tensor):
        return "the size of its result depends on the data"
    return ""


def module_of(op_name: str) -> str:
    """What an engine must import for a custom op. PyTorch knows that of one that is written in Python."""
    if op_name.startswith("prims."):  # Dynamo writes some that only Inductor defines.
        return "torch._inductor.inductor_prims"
    definition = torch._library.custom_ops.OPDEFS.get(op_name.replace(".", "::"))
    module = definition._init_fn.__module__ if definition else ""
    return modules_of_ops.get(op_name) or ("" if module == "__main__" else module)


def finished(form: Form, is_region: bool, **more: object) -> str:
    """The call of a form that has all its nodes."""
    for node in form.json["nodes"]:
        own_name = node["op"].rpartition(".")[0]
        if module := module_of(own_name):
            node["module"] = module
        elif not own_name.startswith(("aten.", "autograd.")):
            raise Unrecordable(
                "a custom op must be in a module that an engine can import, which --keep MODULE:NAME names"
            )
        elif is_among(name_of(node["op"]), OF_ONE_LIBRARY):
            raise Unrecordable("its operands hold the state of one library")
        elif is_among(name_of(node["op"]), FACTORISATIONS):
            more["why_not_compared"] = "no bound is known for a factorisation of a matrix"
    return json.dumps({"fills": fills_of(form, is_region), "form": form.json} | more)


def record(op: Op, arguments: dict[str, Any], results: list[Any], spelling: str = "") -> None:
    """`spelling` names the gradient of a whole op, for which PyTorch has no op."""
    form, name = Form(), name_of(str(op))
    title = name_of(spelling or str(op)) if op.namespace == "aten" else str(op.overloadpacket)
    remarks = []
    for key in ("dropout_p", "dropout") if op in WHOLE_OPS else ():
        if arguments.get(key):
            arguments = arguments | {key: 0.0}
            owner = "an LSTM" if name == "lstm" else "attention"
            remarks = [f"{owner}'s dropout is left out, and PyTorch may choose another kernel without it"]
    if name == "scaled_dot_product_attention" and arguments["query"].dim() < 4:
        remarks.append(
            "attention's backend is asked for with four axes, and PyTorch may run another on three"
        )
    try:
        node = form.add_node(spelling or str(op), without_data(form, name, arguments), results)
        key = json.dumps([node, form.json["inputs"], remarks])
        if key not in calls:
            why = why_not_compared(op, arguments)
            form.json["outputs"] = [each for each in node["results"] if each]
            more = {"name": title, "why_not_compared": why, "is_pointwise": torch.Tag.pointwise in op.tags}
            calls[key] = finished(form, False, remarks=remarks, **more)
        count(calls[key])
    except Unrecordable as reason:
        count(json.dumps({"name": title, "left_out": str(reason)}))


def mark_pieces(result: torch.Tensor, first_number: int) -> None:
    """The autograd nodes of a whole op are those that were numbered while it ran."""
    waiting = [result.grad_fn]
    while waiting:
        node = waiting.pop()
        is_own = node is not None and node._sequence_nr() >= first_number and not hasattr(node, "variable")
        if is_own and IS_A_PIECE not in node.metadata:
            node.metadata[IS_A_PIECE] = True
            waiting += [earlier for earlier, _ in node.next_functions]


def run_whole(op: Op, *given: object, **keywords: object) -> object:
    if getattr(within_whole_op, "is_set", False) or not has_data(given):
        return op._op_dk(COMPOSITE, *given, **keywords)
    first_number = torch.autograd._get_sequence_nr()
    within_whole_op.is_set = True
    try:
        result = op._op_dk(COMPOSITE, *given, **keywords)
    finally:
        within_whole_op.is_set = False
    arguments = arguments_of(op, given, keywords)
    record(op, arguments, listed(result))
    # Our ops have no gradient of the others, so the kernels that PyTorch runs for it are recorded.
    name = name_of(str(op))
    is_own = name not in ("group_norm", "lstm") and arguments.get("training", True)
    if is_own and result.grad_fn is not None and ("norm" in name or result.dim() <= 4):
        mark_pieces(result, first_number)
        # Their shapes are enough, and the hook must keep no memory alive.
        with torch._C._DisableTorchDispatch():
            shapes = tree_map_only(torch.Tensor, without_memory, arguments | {"result": result})
        result.grad_fn.register_prehook(partial(enter, record_backward, op, shapes))
    return result


def without_memory(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def record_backward(op: Op, arguments: dict[str, Any], gradients: Sequence[torch.Tensor | None]) -> None:
    if gradients[0] is not None:
        spelling = f"autograd.{name_of(str(op))}_backward.default"
        record(op, arguments | {"grad_output": gradients[0]}, [], spelling)


def is_a_piece() -> bool:
    node = torch._C._current_autograd_node()
    # Checkpointing runs forward ops again from within a node, and turns gradients on for them.
    is_in_backward = node is not None and IS_A_PIECE in node.metadata and not torch.is_grad_enabled()
    return is_in_backward or getattr(within_whole_op, "is_set", False)


@cache
def does_work(op: Op) -> bool:
    is_view = op.is_view or torch.Tag.inplace_view in op.tags
    draws_a_mask = op is torch.ops.aten.bernoulli_.float
    is_none = op.namespace == "aten" and is_among(name_of(str(op)), NO_WORK)
    return not (is_view or draws_a_mask or is_none or op.namespace in ("prim", "profiler"))


def dispatch(mode: TorchDispatchMode, op: Op, given: Sequence[object], keywords: dict[str, Any]) -> object:
    if not isinstance(op, torch._ops.OpOverload):
        return op(*given, **keywords)
    # Under inference_mode, nothing has taken such ops apart yet.
    if is_only_composite(op):
        if op in WHOLE_OPS:
            return run_whole(op, *given, **keywords)
        with mode:
            return op._op_dk(COMPOSITE, *given, **keywords)
    returned = op(*given, **keywords)
    if does_work(op) and not is_a_piece() and has_data([*given, returned]):
        arguments = arguments_of(op, given, keywords)
        results = results_of(op, arguments, returned)
        if any(isinstance(each, torch.Tensor) and each.numel() for each in results):
            record(op, arguments, results)
    return returned


def call(function: Callable[..., Any], *given: object, **keywords: object) -> Any:  # noqa: ANN401
    """PyTorch enters this file through here. Once Dynamo is in use, one that it passes over replaces it."""
    return function(*given, **keywords)


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first op would import it, even from within its own import.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Or Dynamo would capture nothing.

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[object] = (), keywords: Json = None
    ) -> object:
        return call(dispatch, self, op, given, keywords or {})


def enter(function: Callable[..., Any], *given: object, **keywords: object) -> object:
    return call(function, *given, **keywords)


def start_in_this_thread(*_: object) -> None:
    sys.setprofile(None)
    torch._C._push_on_torch_dispatch_stack(Recorder())


library = torch.library.Library("aten", "IMPL")
for whole_op in WHOLE_OPS:
    for key in AUTOGRAD_KEYS:
        library.impl(whole_op, partial(enter, run_whole, whole_op), key)
Recorder().__enter__()
threading.setprofile(start_in_this_thread)
atexit.register(write_repeats)
os.register_at_fork(after_in_child=repeats.clear)
