"""Records a reference on its examples, for src/checks/recorded_check.cpp."""

import linecache
import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from claimgate.checking.call import (
    Call,
    Function,
    Slot,
    leaves_of,
    mapped,
    name_of,
    parameter_names,
    state_of,
)
from claimgate.checking.watch import CAN_WATCH_ALLOCATIONS
from claimgate.errors import Unrecordable
from claimgate.recording.eager_region import EagerRegion, copy_of, storage_span
from claimgate.recording.eager_tape import LIBRARIES, EagerTape, recording
from claimgate.recording.form import Json

OWN_WEIGHTS = (
    "a module whose weights are its own, so they are not redrawn and their gradients are not checked"
)


NO_POISON = "no poison or guards on what the kernel allocates, which take a newer PyTorch"
INTERPRETER = "the arithmetic of Triton's interpreter, which truncates to bfloat16"


@dataclass
class Options:
    backward: bool = False
    allow: Sequence[str] = ()
    keep: Collection[str | int] = ()
    passes: Sequence[str] | None = None
    shares_weights: bool = True  # The kernel's module is given those of the reference's.
    is_interpreted: bool = False  # The kernel runs in Triton's interpreter.
    redraws_weights: bool = True
    compares_buffers: bool = True  # Such as a batchnorm's running statistics.


@dataclass
class Recorded:
    form: Json
    call: Call
    examples: dict[str, torch.Tensor]  # By their names in the form.
    kernel: Json = field(default_factory=dict)  # As src/graph/native_kernel.cpp reads it.

    def message(self) -> tuple[Json, list[Any]]:
        examples = [self.examples[each["name"]] for each in self.form["inputs"] + self.form["constants"]]
        data = [storage_span(each).cpu().view(torch.uint8).numpy() for each in examples]
        return {"form": self.form, "kernel": self.kernel}, data


def have_like_weights(kernel: object, reference: object) -> bool:
    def layouts(function: object) -> dict[str, object]:
        tensors = {path: place.tensor for path, place in state_of(function).items()}
        return {path: (each.shape, each.stride(), each.dtype) for path, each in tensors.items()}

    return layouts(kernel) == layouts(reference)


def _is_within(label: str, name: str) -> bool:
    return label == name or label.startswith((f"{name}[", f"{name}."))


class _Recorder:
    def __init__(
        self, reference: Function, args: Sequence[Any], kwargs: dict[str, Any], options: Options
    ) -> None:
        self.reference, self.options = reference, options
        self.region = EagerRegion()
        self.tape = EagerTape(self.region)
        self.call = Call([*args], dict(kwargs), parameter_names(reference, len(args)))
        self.kept = {self.call.labels[x] if isinstance(x, int) else x for x in options.keep}
        self.slots: dict[int, Slot] = {}  # By the id of a user's tensor.
        self.given: dict[str, torch.Tensor] = {}  # The copies that the reference gets.
        self.leaves: dict[str, torch.Tensor] = {}  # Those whose gradients are checked.
        self.own_weights = set() if options.shares_weights else set(state_of(reference))

    def slot_for(self, label: str, example: object, is_fixed: bool = False) -> Any:  # noqa: ANN401
        if not isinstance(example, torch.Tensor):
            return example
        if id(example) not in self.slots:
            if example.layout != torch.strided or example.is_meta or example.is_complex():
                raise Unrecordable(
                    f"{label} is sparse, complex or without data, and graphs have no such tensor"
                )
            is_kept = is_fixed or label in self.own_weights or any(_is_within(label, x) for x in self.kept)
            given = copy_of(example)
            name = self.region.add_example(given, label, example.is_floating_point() and not is_kept)["name"]
            if self.options.backward and example.requires_grad and label not in self.own_weights:
                # Autograd lets nothing write to a leaf.
                self.leaves[name] = copy_of(example).requires_grad_()
                given = given.requires_grad_() if 0 in given.stride() else given.copy_(self.leaves[name])
                self.leaves[name] = given if given.is_leaf else self.leaves[name]
            self.slots[id(example)], self.given[name] = Slot(name), given
        return self.slots[id(example)]

    def take_examples(self) -> None:
        call = self.call
        call.arguments = [mapped(x, self.slot_for, label) for label, x in call.labelled()[: len(call.labels)]]
        call.keywords = {key: mapped(each, self.slot_for, key) for key, each in call.keywords.items()}
        for path, place in call.places(self.reference).items():
            is_redrawn = self.options.redraws_weights and isinstance(place.tensor, torch.nn.Parameter)
            call.state[path] = self.slot_for(path, place.tensor, not is_redrawn).name
        labels = [self.region.tensors[name]["label"] for name in self.given] + [
            *dict(call.labelled()),
            *call.state,
        ]
        for name in self.kept:
            if not any(_is_within(label, name) for label in labels):
                raise ValueError(
                    f"keep names {name!r}, but the arguments are {', '.join(dict.fromkeys(labels))}"
                )

    def add_output(self, tensor: torch.Tensor, keeps_layout: bool = False, **more: str) -> str:
        """Under a name of its own, since it may also be an input or another output."""
        like = tensor if keeps_layout else tensor.new_empty(tensor.shape)
        result = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device="meta")
        [described] = self.region.add_node("aten.alias.default", {"self": tensor}, [result])["results"]
        self.region.json["outputs"].append(described | more)
        return str(described["name"])

    def add_forward(self) -> dict[str, torch.Tensor]:
        """Gives each result that has a gradient, by its name."""
        call = self.call
        ends: dict[str, torch.Tensor] = {}
        arguments, keywords = call.filled(self.given)
        with recording(self.tape), torch.set_grad_enabled(self.options.backward):
            results = leaves_of(self.reference(*arguments, **keywords), "result")
        for label, result in results.items():
            if isinstance(result, torch.Tensor):
                call.results[label] = slot = Slot(self.add_output(result, label=label))
                ends |= {slot.name: result} if result.requires_grad else {}
            elif result is None or isinstance(result, int | float | str):
                call.results[label] = result
            else:
                raise Unrecordable(
                    f"its {label} is a {type(result).__name__}; return tensors, in tuples, lists or dicts"
                )
        for name, given in self.given.items():
            if self.region.was_written(given):
                label = self.region.tensors[name]["label"]
                is_compared = name not in call.state.values() or (
                    self.options.compares_buffers and label not in self.own_weights
                )
                call.changes[name] = (
                    self.add_output(given, True, label=f"{label} after the call") if is_compared else None
                )
        return ends

    def add_backward(self, ends: dict[str, torch.Tensor]) -> None:
        generator = torch.Generator().manual_seed(0)
        seeds = [
            torch.randn(x.shape, generator=generator, device="cpu").to(x.device, x.dtype)
            for x in ends.values()
        ]
        labels = {each["name"]: each["label"] for each in self.region.json["outputs"]}
        for name, seed in zip(ends, seeds, strict=True):
            self.region.add_example(seed, f"gradient of {labels[name]}", True)["gradient_of"] = name
        found: Sequence[torch.Tensor | None] = []
        if ends and self.leaves:
            with recording(self.tape):
                found = torch.autograd.grad(
                    [*ends.values()], [*self.leaves.values()], seeds, allow_unused=True
                )
        if all(each is None for each in found):
            raise ValueError("backward=True, but no result depends on an argument that has requires_grad")
        for name, gradient in zip(self.leaves, found, strict=True):
            if gradient is not None:
                self.add_output(gradient, gradient_of=name)

    def run(self) -> Recorded:
        self.take_examples()
        with self.call.state_set(self.reference, self.given):
            ends = self.add_forward()
            if self.options.backward:
                self.add_backward(ends)
        if not any(0 not in each["dims"] for each in self.region.json["outputs"]):
            raise ValueError(
                "the reference gives no element and changes no argument, so there is nothing to check"
            )
        self.region.drop_what_is_unread(self.given)
        self.call.state = {path: x for path, x in self.call.state.items() if path not in self.own_weights}
        return Recorded(self.region.json, self.call, self.region.examples)


def _narrow_doubles(form: Json) -> None:
    """A reference may compute in float64 to be exact. That is not asked of a kernel with narrower tensors."""
    edges = {each["name"] for each in form["outputs"]} | {
        x["name"] for x in form["inputs"] + form["constants"]
    }
    if any(each["type"] == "float64" for each in form["inputs"] + form["outputs"]):
        return
    for node in form["nodes"]:
        for result in node["results"]:
            if result and result["type"] == "float64" and result["name"] not in edges:
                result["type"] = "float32"
        for key, argument in node["arguments"].items():
            if argument == {"torch": "float64"}:
                node["arguments"][key] = {"torch": "float32"}


def _sizes_of(form: Json) -> list[Json]:
    """Axes of one extent are taken to be tied."""
    sizes: dict[int, Json] = {}
    for tensor in form["inputs"] + form["constants"]:
        for axis, extent in enumerate(
            tensor["dims"] if tensor["label"] and "gradient_of" not in tensor else []
        ):
            size = {"name": f"{tensor['label']}.shape[{axis}]", "value": extent, "axes": []}
            sizes.setdefault(extent, size)["axes"].append([tensor["label"], axis])
    return [size for extent, size in sizes.items() if extent > 1]


def _with_its_line(error: Unrecordable, reference: Function) -> Unrecordable:
    frames = [x for x in traceback.extract_tb(error.__traceback__) if not x.filename.startswith(LIBRARIES)]
    text = f"the reference {name_of(reference)} cannot be recorded: {error}"
    for frame in frames[-1:]:
        line = linecache.getline(frame.filename, frame.lineno or 0).strip()
        text += f"\n  {frame.filename}:{frame.lineno}: {line}"
    return Unrecordable(text)


def record(
    name: str, reference: Function, args: Sequence[Any], kwargs: dict[str, Any], options: Options
) -> Recorded:
    """`name` is the kernel's. Neither the arguments nor any module's tensors are changed."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            recorder = _Recorder(reference, args, kwargs, options)
            recorded = recorder.run()
    except Unrecordable as error:
        raise _with_its_line(error, reference) from None
    _narrow_doubles(recorded.form)
    devices = {each.device.type for each in recorder.given.values()} - {"cpu"}
    recorded.call.on_host = [x for x, tensor in recorder.given.items() if devices and tensor.is_cpu]
    recorded.kernel = {"name": name, "device": min(devices, default="cpu"), "sizes": _sizes_of(recorded.form)}
    truncates = options.is_interpreted and any(
        x["type"] == "bfloat16" for x in recorder.region.tensors.values()
    )
    recorded.kernel |= {
        "allow": [*options.allow, *["truncating-stores"] * truncates],
        "passes": options.passes and [*options.passes],
    }
    remarks = {
        OWN_WEIGHTS: recorder.own_weights,
        NO_POISON: not CAN_WATCH_ALLOCATIONS,
        INTERPRETER: truncates,
    }
    recorded.kernel["remarks"] = [remark for remark, applies in remarks.items() if applies]
    return recorded
