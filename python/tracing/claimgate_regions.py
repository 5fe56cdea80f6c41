"""Makes one form of a region that Dynamo captured: its ops with no mutation, and then its gradient's."""

import re
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context
from typing import Any

import torch
from claimgate_form import Form, Json, Op, Unrecordable, arguments_of, listed, results_of, values_in
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
# Where a region draws random numbers, they become inputs from this range.
DRAWS = {"rand": (0, 1), "uniform": (0, 1), "bernoulli": (0, 1), "randn": (-2, 2), "normal": (-2, 2)}
MOST_LITERALS = 1024


class Region(Form):
    """Knows each tensor that it has met, so that nodes can read each other's results."""

    def __init__(self, blurs: bool) -> None:
        """If it `blurs`, it keeps only two digits of each real number."""
        super().__init__()
        self.blurs = blurs
        self.remarks = {"each region is one case, which only an engine such as TORCH_CPU_COMPILED compiles"}
        self.label = ""  # Of the nodes that are being added.
        self._names: dict[object, str] = {}
        self._alive: list[torch.Tensor] = []

    @staticmethod
    def _memory_of(tensor: torch.Tensor) -> object:
        """What autograd saves comes back as another object on the same memory."""
        return tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.shape, tensor.stride()

    def define(self, tensor: torch.Tensor) -> Json:
        described = super().define(tensor)
        self._names[id(tensor)] = self._names[self._memory_of(tensor)] = described["name"]
        self._alive.append(tensor)
        return described

    def spelled(self, value: object) -> Json:
        if self.blurs and isinstance(value, float):
            blurred = float(Context(2, ROUND_DOWN).create_decimal(repr(value)))
            if blurred != value:
                self.remarks.add("a region that is given a float keeps only two digits of its numbers")
            value = blurred
        return super().spelled(value)

    def refer_to(self, tensor: torch.Tensor) -> str:
        name = self._names.get(id(tensor)) or self._names.get(self._memory_of(tensor))
        if name is None:
            raise Unrecordable("it reads a tensor that is none of its inputs")
        return name

    def add_node(self, op: str, arguments: dict[str, Any], results: Sequence[object]) -> Json:
        node = super().add_node(op, arguments, results)
        node["label"] = self.label
        return node

    def add_output(self, tensor: torch.Tensor, **more: str) -> None:
        """One that is an input, or an output already, has nothing of its own to compare."""
        name, form = self.refer_to(tensor), self.json
        if all(each["name"] != name for each in form["inputs"] + form["constants"] + form["outputs"]):
            form["outputs"].append(self.tensors[name] | more)

    def drop_what_is_unread(self) -> None:
        read = {each["name"] for each in self.json["outputs"]}
        kept = []
        for node in reversed(self.json["nodes"]):
            if any(each and each["name"] in read for each in node["results"]):
                read.update(name for each in node["arguments"].values() for name in values_in(each))
                kept.append(node)
        self.json["nodes"] = kept[::-1]
        for kind in ("inputs", "constants"):
            self.json[kind] = [x for x in self.json[kind] if x["name"] in read or "gradient_of" in x]


class _Tape(TorchDispatchMode):  # type: ignore[misc]
    """Adds each op to a region, as it runs on tensors that have no data."""

    def __init__(self, region: Region) -> None:
        super().__init__()
        self.region = region
        self.is_paused = False
        self.labels: dict[int, str] = {}  # By the number of an autograd node.
        self._before_relu: dict[str, Json] = {}

    def __torch_dispatch__(
        self, op: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        if op is aten.sort.default:
            self.region.remarks.add(
                "a region's sorts are made stable, since the order of ties is otherwise open"
            )
            order = arguments_of(op, given, keywords or {})
            op, given, keywords = aten.sort.stable, [order.pop("self")], order | {"stable": True}
        returned = op(*given, **(keywords or {}))
        # Autograd detaches what it saves.
        if self.is_paused or op is aten.detach.default or op.namespace == "prim":
            return returned
        if op is aten.view.dtype:
            raise Unrecordable("it reads the bits of one type as another")
        if backward := torch._C._current_autograd_node():
            self.region.label = "gradient of " + self.labels.get(backward._sequence_nr(), "a sum")
        arguments = arguments_of(op, given, keywords or {})
        node = self.region.add_node(str(op), arguments, results_of(op, arguments, returned))
        # A CPU keeps a norm's statistics in the type of its weight, or else of its input.
        if "_norm" in str(op) and "backward" not in str(op) and "input" in arguments:
            like = arguments["input"] if arguments.get("weight") is None else arguments["weight"]
            for statistic in (each for each in node["results"][1:] if each):
                statistic["type"] = str(like.dtype).removeprefix("torch.")
        # Only the value before a ReLU says how near to zero it was, and so whether its gradient is in doubt.
        spelled = node["arguments"]
        if op is aten.relu.default:
            self._before_relu[node["results"][0]["name"]] = spelled["self"]
        elif op is aten.threshold_backward.default:
            spelled["self"] = self._before_relu.get(spelled["self"]["value"], spelled["self"])
        return returned


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    """Stands for each device's own op. Its gradient is spelled with the roundings of a flash kernel."""

    @staticmethod
    def forward(context: Any, tape: _Tape, result: torch.Tensor, call: Json, *operands: Any) -> torch.Tensor:  # noqa: ANN401
        q, k, v, mask = operands
        arguments = {"query": q, "key": k, "value": v, "attn_mask": mask, "dropout_p": 0.0}
        arguments |= {"is_causal": call["is_causal"], "scale": call["scale"]}
        arguments |= {"enable_gqa": q.shape[1] != k.shape[1]}
        tape.is_paused = True
        out = torch.empty_strided(result.shape, result.stride(), dtype=result.dtype, device=result.device)
        tape.is_paused = False
        tape.region.add_node(str(aten.scaled_dot_product_attention.default), arguments, [out])
        context.save_for_backward(*operands, out)
        context.is_causal, context.scale = call["is_causal"], call["scale"] or q.shape[-1] ** -0.5
        return out

    @staticmethod
    def backward(context: Any, dout: torch.Tensor) -> tuple[torch.Tensor | None, ...]:  # noqa: ANN401
        q, k, v, mask, out = context.saved_tensors
        group = q.shape[1] // k.shape[1]
        k, v = (each.repeat_interleave(group, 1) for each in (k, v))
        scores = q @ k.mT * context.scale
        scores = scores if mask is None else scores + mask
        if context.is_causal:
            scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
        weights = aten._safe_softmax(scores, -1)
        dscores = weights * (dout @ v.mT - (dout * out).sum(-1, keepdim=True))
        dk, dv = dscores.mT @ q * context.scale, weights.mT @ dout
        dk, dv = (each.unflatten(1, (-1, group)).sum(2) for each in (dk, dv))
        dmask = dscores.sum_to_size(mask.shape) if context.needs_input_grad[-1] else None
        return None, None, None, dscores @ k * context.scale, dk, dv, dmask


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
    def __init__(self, module: torch.fx.GraphModule, tape: _Tape) -> None:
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
        if name.startswith("_scaled_dot_product_") and "attention_math" not in name:
            if call["dropout_p"]:
                self.region.remarks.add("attention's dropout is left out")
            operands = call["query"], call["key"], call["value"], call.get("attn_mask", call.get("attn_bias"))
            return [_Attention.apply(self.tape, node.meta["val"][0], call, *operands)] * len(
                op._schema.returns
            )
        if torch.Tag.nondeterministic_seeded in op.tags:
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
    region = Region(blurs)
    tape = _Tape(region)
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
