"""The engines that run pinned checks in a worker, and what `claimgate shrink` asks about them."""

import json
import os
import sys
from functools import lru_cache
from typing import Any

import torch

from claimgate.checking.call import Call, Function, state_of
from claimgate.checking.plan import KernelPlan
from claimgate.checking.record import OWN_WEIGHTS, Options, record
from claimgate.checking.spelling import read, read_call, spelled_call
from claimgate.engine import Engine, options
from claimgate.errors import Declined
from claimgate.graph import Graph
from claimgate.pytorch.devices import ACCELERATORS, is_available
from claimgate.pytorch.engines import take_no_shortcuts
from claimgate.pytorch.form import Json, dtype_in, inputs_of, strides_of
from claimgate.pytorch.tensors import TorchTensors
from claimgate.tensor import Buffer


def engine_name(device_type: str) -> str:
    is_amd = options.target["arch"].startswith("gfx") if options.target else torch.version.hip
    return "PINNED_" + ("ROCM" if device_type == "cuda" and is_amd else device_type.upper())


def interpret_triton_on(device_type: str) -> None:
    """Triton has no other way to run on a CPU. It reads this when a kernel is defined."""
    if device_type == "cpu" and not options.target:
        os.environ.setdefault("TRITON_INTERPRET", "1")


@lru_cache(maxsize=1)
def _kernel(spelled: str) -> Function:
    """The same one serves all of an answer's cases, so that what it caches shows."""
    return read(json.loads(spelled))  # type: ignore[no-any-return]


class Pinned(Engine):
    arrays: TorchTensors

    def load(self, graph: Graph) -> tuple[str, Function, Call]:
        native = json.loads(graph.text).get("native") or {}
        kernel = native.get("kernel") or {}
        # A target also takes a check that was pinned in Triton's interpreter.
        if "call" not in kernel or not (self.is_described or kernel["device"] == self.arrays.device.type):
            raise Declined(f"it is no check that was pinned on a {self.arrays.device.type} device")
        interpret_triton_on(kernel["device"])
        self.arrays.select_device()
        call = read_call(kernel["call"])
        function = _kernel(json.dumps(kernel["call"]["kernel"]))
        values = {each["name"]: each for each in inputs_of(native["torch"])}
        wanted = {
            path: (values[x]["dims"], strides_of(values[x]), dtype_in(values[x]))
            for path, x in call.state.items()
        }
        tensors = {path: place.tensor for path, place in call.places(function).items()}
        has = {path: ([*each.shape], [*each.stride()], each.dtype) for path, each in tensors.items()}
        # One that has more may have worked those out from its own weights.
        is_shared = any(path in wanted for path in state_of(function))
        if any(has.get(path) != layout for path, layout in wanted.items()) or (is_shared and has != wanted):
            raise Declined(f"{kernel['name']} has other weights than its reference")
        return kernel["name"], function, call

    def query(self, graph: Graph) -> str:
        return self.load(graph)[0]

    def build(self, graph: Graph) -> KernelPlan:
        return KernelPlan(graph, *self.load(graph)[1:], self.arrays)

    def execute(self, graph: Graph, plan: KernelPlan, buffers: dict[int, Buffer]) -> float | None:
        return plan.launch() if self.is_described else plan.execute(buffers)


def make_engines() -> None:
    torch.set_num_threads(options.threads)
    take_no_shortcuts()
    sys.path.insert(0, os.getcwd())
    for device in ["cuda"] if options.target else [*filter(is_available, ACCELERATORS), "cpu"]:
        version = str(torch.__version__)
        engine = Pinned(
            engine_name(device), version=version, torch_device=device, inexact_on_integers=device == "cuda"
        )
        engine.library_file = torch._C.__file__


def _resized(example: torch.Tensor, axes: list[int], extent: int) -> torch.Tensor:
    """Its elements repeat if it grows. Its axes keep their order in memory, and rows keep their gaps."""
    values = example
    for axis in axes:
        values = values.index_select(axis, torch.arange(extent) % example.shape[axis])
    strides, old_step, new_step = [0] * example.dim(), 1, 1
    for axis in sorted(range(example.dim()), key=lambda each: (example.stride(each), example.shape[each])):
        strides[axis] = new_step + max(0, example.stride(axis) - old_step)
        old_step, new_step = (
            max(1, example.stride(axis)) * example.shape[axis],
            strides[axis] * values.shape[axis],
        )
    return torch.empty_strided(values.shape, strides, dtype=values.dtype).copy_(values)


def _recorded_again(request: Json, attached: list[bytes]) -> tuple[Json, list[Any]]:
    form, kernel = request["native"]["torch"], request["native"]["kernel"]
    interpret_triton_on(kernel["device"])
    call = read_call(kernel["call"])
    function, reference = read(kernel["call"]["kernel"]), read(kernel["call"]["reference"])
    [size] = [each for each in kernel["sizes"] if each["name"] == request["size"]]
    size["value"] = request["value"]
    data = dict(zip(request["uids"], attached, strict=True))
    leaves = {each["gradient_of"] for each in form["outputs"] if "gradient_of" in each}
    places, values = call.places(reference), {}
    parameters = {x for path, x in call.state.items() if isinstance(places[path].tensor, torch.nn.Parameter)}
    for each in inputs_of(form):
        flat = torch.frombuffer(bytearray(data[each["tensor_uid"]]), dtype=dtype_in(each))
        axes = [axis for label, axis in size["axes"] if label == each.get("label")]
        if axes and each["name"] in call.state.values():
            raise ValueError("the size of a module's weights cannot change")
        value = _resized(flat.as_strided(each["dims"], strides_of(each)), axes, size["value"])
        value = value if each["name"] in call.on_host else value.to(kernel["device"])
        value = torch.nn.Parameter(value, False) if each["name"] in parameters else value
        values[each["name"]] = value.requires_grad_(each["name"] in leaves)
    kept = [each["label"] for each in form.get("constants", []) if each.get("label")]
    own = Options(bool(leaves), kernel["allow"], kept, kernel["passes"], OWN_WEIGHTS not in kernel["remarks"])
    with call.state_set(reference, values):
        recorded = record(kernel["name"], reference, *call.filled(values), own)
    recorded.kernel = kernel | {"call": spelled_call(recorded.call, function, reference)}
    return recorded.message()


def answer(request: Json, attached: list[bytes]) -> tuple[Json, list[Any]]:
    """For src/search/shrink/resized_check.cpp."""
    try:
        return _recorded_again(request, attached)
    except Exception as error:  # The user's reference may raise anything for sizes that it does not take.
        return {"error": f"{type(error).__name__}: {error}"}, []
