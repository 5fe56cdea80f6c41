"""claimgate.check()."""

import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

from claimgate.checking.call import Function, name_of, state_of
from claimgate.checking.judge import Judge
from claimgate.checking.record import Options, Recorded, have_like_weights, record
from claimgate.checking.report import CheckFailed, Report, observer
from claimgate.checking.spelling import CannotPin, spelled_call
from claimgate.checking.surroundings import surroundings_restored
from claimgate.pytorch.form import Json

__tracebackhide__ = True  # For pytest.


def options_of(
    backward: bool = False,
    allow: Sequence[str] = (),
    keep: Collection[str | int] = (),
    passes: Sequence[str] | None = None,
) -> Options:
    def listed(words: Any) -> Any:  # noqa: ANN401
        return [words] if isinstance(words, str) else words if words is None else [*words]

    return Options(backward, listed(allow), listed(keep), listed(passes))


def _prepare_pin(recorded: Recorded, kernel: Function, reference: Function) -> str | None:
    """Gives the tree, if the check is to be pinned and can be."""
    if observer.pin_tree is None:
        return None
    observer.checks += 1
    try:
        recorded.kernel["call"] = spelled_call(recorded.call, kernel, reference, observer.folder)
    except CannotPin as reason:
        observer.on_pin(str(reason))
        return None
    recorded.kernel["test"] = observer.test + (f" #{observer.checks}" if observer.checks > 1 else "")
    return observer.pin_tree


def _failure(judge: Judge, verdict: Json, report: Report) -> CheckFailed:
    reason = re.sub(r" \(uid \d+\)", "", verdict["reason"])  # The caller never sees the graph.
    failure = CheckFailed(f"{report.kernel}: {verdict['label']}\n{reason}")
    failure.report, failure.failed_pass = report, verdict["failed_pass"]
    values, form = judge.failing_inputs(), judge.recorded.form
    for output in (each for each in form["outputs"] if "gradient_of" in each):
        values[output["gradient_of"]].requires_grad_()
    arguments, failure.keywords = judge.recorded.call.filled(values)
    failure.arguments = tuple(arguments)
    failure.inputs = {x["label"]: values[x["name"]] for x in form["inputs"] + form["constants"] if x["label"]}
    if judge.error is not None:  # So that a debugger opens where the kernel raised it.
        failure.__traceback__, failure.__cause__ = judge.error.__traceback__, judge.error.with_traceback(None)
    return failure


def judged(
    kernel: Function,
    reference: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None,
    options: Options,
    pins: bool,
) -> Report | CheckFailed:
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple, such as (x,), and is a {type(args).__name__}")
    options.shares_weights = have_like_weights(kernel, reference)
    options.is_interpreted = os.environ.get("TRITON_INTERPRET") == "1" and "triton" in sys.modules
    # A module that is not given the reference's weights runs on its own, and may update its statistics.
    own = [] if options.shares_weights else [place.tensor for place in state_of(kernel).values()]
    with surroundings_restored(
        each for each in own if not isinstance(each, torch.nn.Parameter) and 0 not in each.stride()
    ):
        recorded = record(name_of(kernel), reference, args, dict(kwargs or {}), options)
        judge = Judge(kernel, recorded, _prepare_pin(recorded, kernel, reference) if pins else None)
        verdict = judge.verdict()
    if "is_newly_pinned" in verdict:
        observer.on_pin("new" if verdict["is_newly_pinned"] else "known")
    if "error" in verdict:
        raise ValueError(verdict["error"])
    found = [verdict[key] for key in ("passes", "notes", "elements", "unjudged_elements")]
    report = Report(name_of(kernel), verdict["outcome"], judge.device.arch, *found)
    return report if report.outcome == "passed" else _failure(judge, verdict, report)


def check(
    kernel: Function,
    reference: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    backward: bool = False,
    allow: Sequence[str] = (),
    keep: Collection[str | int] = (),
    passes: Sequence[str] | None = None,
) -> Report:
    """Checks that `kernel` computes what `reference` does, on these examples and on inputs like them.

    With `backward`, the gradient of each argument that requires one is checked too. `allow` names ways of
    trading accuracy for speed, such as "tf32". Real tensors are redrawn, but for those that `keep` names.
    `passes` chooses the kinds of input. Raises CheckFailed if the kernel is wrong or the check is too weak to
    count, and Unrecordable if the reference is no fixed sequence of PyTorch's ops.
    """
    result = judged(kernel, reference, args, kwargs, options_of(backward, allow, keep, passes), pins=True)
    observer.on_report(result.report if isinstance(result, CheckFailed) else result)
    if isinstance(result, CheckFailed):
        raise result
    return result
