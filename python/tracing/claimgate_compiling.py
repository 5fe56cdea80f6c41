"""Replaces torch.compile's compiler. Each region that Dynamo captures is recorded, and run eagerly."""

import json
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import claimgate_recorder as recorder
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from claimgate.errors import Unrecordable
from claimgate.recording.form import listed

# With more variants of one function than this, Dynamo captures no further ones.
MOST_VARIANTS = 256
real_compile = torch.compile


def _record(name: str, *region: Any) -> None:  # noqa: ANN401
    from claimgate_regions import region_of

    try:
        with _disable_current_modes():
            form = region_of(*region)
        if form.json["nodes"]:
            recorder.count(recorder.finished(form, True, region=name, remarks=sorted(form.remarks)))
    except Exception as error:  # The program must go on, whatever PyTorch's tracing makes of it.
        cause = str(error).partition("\n")[0]
        reason = cause if isinstance(error, Unrecordable) else f"PyTorch cannot trace it: {cause}"
        recorder.count(json.dumps({"name": f"the region {name}", "left_out": reason}))


def _backend(module: torch.fx.GraphModule, _: object) -> Callable[..., object]:
    frame = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx()
    # A module's forward() often has the name of a decorator.
    nearby = [x for key in ("self", "args", "fn") for x in listed(frame.f_locals.get(key))]
    modules = [getattr(each, "__self__", each) for each in nearby]
    names = [type(each).__name__ for each in modules if isinstance(each, torch.nn.Module)]
    name = names[0] if names else frame.f_code.co_name
    given = [node for node in module.graph.nodes if node.op == "placeholder"]
    sources = [x.meta["grapharg"].source.name if x.meta["grapharg"].source else "" for x in given]
    sources = [each() if callable(each) else each for each in sources]
    # Dynamo writes such a number into the region, and it may have come out of a tensor.
    blurs = any(isinstance(x, float) for each in frame.f_locals.values() for x in listed(each))
    seen = set()

    def run(*arguments: object) -> object:
        # One region may serve many sizes.
        sizes = tuple((x.shape, x.stride()) if isinstance(x, torch.Tensor) else x for x in arguments)
        results = module(*arguments)
        if sizes not in seen:
            seen.add(sizes)
            has_gradients = [getattr(each, "requires_grad", False) for each in listed(results)]
            _record(name, module, sources, arguments, has_gradients, blurs)
        return results

    return run


@cache
def _prepare_dynamo() -> bool:
    """Says whether it can capture anything beside the recorder."""
    if not hasattr(TorchDispatchMode, "ignore_compile_internals"):
        reason = f"PyTorch {torch.__version__} is too old to capture them while it is traced"
        recorder.count(json.dumps({"name": "regions", "left_out": reason}))
        return False
    import torch._dynamo as dynamo

    recorder.call = dynamo.disable(recorder.call)
    for entry in (recorder.enter, recorder.Recorder.__torch_dispatch__):
        dynamo.eval_frame.skip_code(entry.__code__)
    dynamo.config.specialize_float = True
    dynamo.config.cache_size_limit = MOST_VARIANTS
    return True


@wraps(real_compile)
def compile_and_record(model: Any = None, **options: Any) -> Any:  # noqa: ANN401
    """PyTorch's own functions rely on the eager backend and on callable ones, so those are left alone."""
    backend = options.get("backend")
    if _prepare_dynamo() and backend != "eager" and not callable(backend):
        options = {key: options[key] for key in ("dynamic", "disable") if key in options} | {
            "backend": _backend
        }
    return real_compile(model, **options)


def keep(wanted: str, module_name: str, owner: object, name: str) -> None:
    """Has a function or a module's class captured as if it were compiled, or allows a custom op."""
    found = getattr(owner, name)
    say_it_ran = cache((recorder.FOLDER.parent / "kept" / wanted).touch)
    op = getattr(getattr(found, "_opoverload", found), "_overloadpacket", found)
    if isinstance(op, torch._ops.OpOverloadPacket):
        recorder.modules_of_ops[str(op)] = "" if module_name == "__main__" else module_name
        say_it_ran()
        return
    if isinstance(found, torch.nn.Module) or (isinstance(found, type) and issubclass(found, torch.nn.Module)):
        owner, name = found, "forward"
    function = getattr(owner, name)
    compiled = cache(partial(compile_and_record, function, dynamic=False))

    @wraps(function)
    def kept(*given: object, **keywords: object) -> object:
        if torch.compiler.is_compiling():
            return function(*given, **keywords)
        say_it_ran()
        return compiled()(*given, **keywords)

    setattr(owner, name, kept)


torch.compile = compile_and_record
