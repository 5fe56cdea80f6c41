"""Makes one form of a region that Dynamo captured: its ops with no mutation, and then its gradient's."""

import re
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from claimgate.errors import Unrecordable
from claimgate.recording.form import Json, Op, arguments_of, listed
from claimgate.recording.region import Region
from claimgate.recording.tape import Tape, is_attention

aten = torch.ops.aten
# Where a region draws random numbers, they become inputs from this range.
DRAWS = {"rand": (0, 1), "uniform": (0, 1), "bernoulli": (0, 1), "randn": (-2, 2), "normal": (-2, 2)}
MOST_LITERALS = 1024


class _CompiledRegion(Region):
    def __init__(self, blurs: bool) -> None:
        """If it `blurs`, it keeps only two digits of each real number."""
        super().__init__()
        self.blurs = blurs
        self.remarks.add("each region is one case, which only an engine such as TORCH_CPU_COMPILED compiles")

    def spelled(self, value: object) -> Json:
        if self.blurs and isinstance(value, float):
            blurred = float(Context(2, ROUND_DOWN).create_decimal(repr(value)))
            if blurred != value:
                self.remarks.add("a region that is given a float keeps only two digits of its numbers")
            value = blurred
        return super().spelled(value)


class _RegionTape(Tape):
    def run(self, op: Op, given: Sequence[Any], keywords: dict[str, Any]) -> object:
        if op is aten.sort.default:
            self.region.remarks.add(
                "a region's sorts are made stable, since the order of ties is otherwise open"
            )
            order = arguments_of(op, given, keywords)
            op, given, keywords = aten.sort.stable, [order.pop("self")], order | {"stable": True}
        return super().run(op, given, keywords)


def _label_of(node: torch.fx.Node) -> str:
    """The innermost module, and the line that made the call."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    lines = re.findall(r'File "(?:[^"]*[/\\])?([^"]*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [f"{file}:{line}" for file, line in lines[-1:]]
    return " at ".join([_plain(path) for path in paths[-1:]] + own).replace("$", "_") or node.name


def _plain(source: str) -> str:
    """Of "L['self']._modules['fc']._parameters['weight']", that is "fc.weight"."""
    words = re.findall(r"\w+", source)
    return ".".join(x for x in words if x not in ("L", "G", "self", "_modules", "_parameters", "_buffers"))


class _Forward(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: torch.fx.GraphModule, tape: Tape) -> None:
        super().__init__(module)
        self.tape, self.region = tape, tape.region
        self.extra_traceback = False

    def run_node(self, node: torch.fx.Node) -> object:
        self.region.label, first = _label_of(node), torch.autograd._get_sequence_nr()
        result = self._result_of(node)
        self.tape.labels |= dict.fromkeys(range(first, torch.autograd._get_sequence_nr()), self.region.label)
        return result

    def _input_like(self, like: torch.Tensor, fill: Json, kind: str = "constants") -> torch.Tensor:
        self.tape.is_paused = True
        tensor = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=like.device)
        self.tape.is_paused = False
        self.region.fills[self.region.add_input(tensor, kind)["name"]] = fill
        return tensor

    def _result_of(self, node: torch.fx.Node) -> object:
        op = node.target
        if node.op == "get_attr":
            literal = self.fetch_attr(op)
            if not isinstance(literal, torch.Tensor):
                raise Unrecordable("it has control flow or a function as an argument")
            if literal.numel() > MOST_LITERALS:
                return self._input_like(literal, None)
            with torch.utils._python_dispatch._disable_current_modes():
                numbers = literal.flatten().double().tolist()
            return self._input_like(literal, {"values": [self.region.spelled(x)["float"] for x in numbers]})
        if isinstance(op, torch._ops.HigherOrderOperator):
            raise Unrecordable(f"it calls {op.name()}, which is no op of ATen")
        if not isinstance(op, torch._ops.OpOverload):
            return super().run_node(node)
        name, call = op.overloadpacket.__name__, arguments_of(op, *self.fetch_args_kwargs_from_env(node))
        if is_attention(op):
            if call["dropout_p"]:
                self.region.remarks.add("attention's dropout is left out")
        elif torch.Tag.nondeterministic_seeded in op.tags:
            if not (draws := DRAWS.get(name.removesuffix("_like").removesuffix("_functional"))):
                raise Unrecordable(f"{name} draws random numbers")
            self.region.remarks.add("a region's random numbers, as of dropout, are inputs of its case")
            return self._input_like(node.meta["val"], {"low": draws[0], "high": draws[1]}, "inputs")
        result = super().run_node(node)
        if op is aten.detach.default:
            self.region.add_node(str(op), call, [result])
        return result


def _dropout(x: torch.Tensor, share: float, _is_training: object) -> tuple[torch.Tensor, torch.Tensor]:
    is_kept = torch.rand_like(x, dtype=torch.float32) > share
    return x * is_kept * (1 / (1 - share) if share < 1 else 0), is_kept


def _without_mutation(module: torch.fx.GraphModule, arguments: Sequence[Any]) -> torch.fx.GraphModule:
    """Takes the tensors among those. It gives the module's results, and then each input that was changed."""

    def run(*tensors: torch.Tensor) -> list[object]:
        with FunctionalTensorMode():
            given = [FunctionalTensor.to_functional(each) for each in tensors]
            rest = iter(given)
            filled = [next(rest) if isinstance(each, torch.Tensor) else each for each in arguments]
            results = listed(torch.fx.Interpreter(module).run(*filled))
            results += [x for x in given if torch._functionalize_has_data_mutation(x.elem)]
            return [x.from_functional() if isinstance(x, FunctionalTensor) else None for x in results]

    # These are for one kind of device alone.
    names = ("cudnn_batch_norm", "_fused_rms_norm")
    pieces = torch._decomp.get_decompositions([getattr(aten, name) for name in names if hasattr(aten, name)])
    pieces[aten.native_dropout.default] = _dropout
    tensors = [each.detach() for each in arguments if isinstance(each, torch.Tensor)]
    with torch.no_grad(), enable_python_dispatcher(), torch.fx.traceback.preserve_node_meta():
        return make_fx(run, pieces, "fake", _allow_non_fake_inputs=True)(*tensors)


def region_of(
    module: torch.fx.GraphModule,
    sources: list[str],
    arguments: Sequence[Any],
    has_gradients: list[bool],
    blurs: bool,
) -> Region:
    """`sources` say where each argument came from, and `has_gradients` which results need one."""
    with torch.set_grad_enabled(torch.is_grad_enabled()):  # The module may change that.
        forward = _without_mutation(module, arguments)
    region = _CompiledRegion(blurs)
    tape = _RegionTape(region)
    inputs = []
    with torch.inference_mode(False), torch.enable_grad(), torch._C._DisableAutocast(), FakeTensorMode():
        for source, real in zip(sources, arguments, strict=True):
            if isinstance(real, torch.Tensor):
                fake = torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device=real.device)
                inputs.append(fake.requires_grad_(real.requires_grad and any(has_gradients)))
                kind = "constants" if isinstance(real, torch.nn.Parameter) else "inputs"
                region.add_input(fake, kind)["label"] = _plain(source)
        with tape:
            results = _Forward(forward, tape).run(*inputs)
        for result in results:
            if result is not None:
                region.add_output(result)
        ends = {id(x): x for x, has in zip(results, has_gradients, strict=False) if has and x.grad_fn}
        leaves = [each for each in inputs if each.requires_grad]
        seeds = [torch.empty_like(each) for each in ends.values()]
        for seed, end in zip(seeds, ends.values(), strict=True):
            region.add_input(seed)["gradient_of"] = region.refer_to(end)
        if ends:
            with tape, torch.autograd.set_multithreading_enabled(False):
                found = torch.autograd.grad([*ends.values()], leaves, seeds, allow_unused=True)
                for leaf, gradient in zip(leaves, found, strict=True):
                    if gradient is not None:  # Two may be one tensor, and each output needs its own name.
                        region.add_output(aten.alias(gradient), gradient_of=region.refer_to(leaf))
    region.drop_what_is_unread()
    return region
