"""Runs a user's function on real tensors, and refuses whatever would make its form a wrong one for others."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from claimgate.errors import Unrecordable
from claimgate.recording.eager_region import EagerRegion
from claimgate.recording.form import COMPOSITE, Json, Op, arguments_of, is_only_composite, listed, written_by
from claimgate.recording.tape import Tape, is_attention

aten = torch.ops.aten
LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent.parent), "<")
# These take values out of PyTorch's sight, with no op.
READERS = ("tolist", "numpy", "__array__", "__dlpack__", "data_ptr")


def users_line() -> tuple[str, int]:
    """The innermost that is running, and is neither PyTorch's nor ours."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _scaled_mm(call: dict[str, Any]) -> torch.Tensor:
    if any(call[key].dim() == 1 and call[key].numel() > 1 for key in ("scale_a", "scale_b")):
        raise Unrecordable("_scaled_mm has block scales; spell them out")
    product = call["self"].float() @ call["mat2"].float() * call["scale_a"] * call["scale_b"]
    product = product if call["bias"] is None else product + call["bias"]
    return product.to(call["out_dtype"] or call["self"].dtype)


def _has_cpu_kernel(op: Op) -> bool:
    return bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"))


class EagerTape(Tape):
    region: EagerRegion

    def require_fixed(self, tensors: Sequence[object], what: str) -> None:
        names = [self.region.refer_to(each) for each in tensors if isinstance(each, torch.Tensor)]
        if labels := sorted({label for name in names for label in self.region.redrawn_in[name]}):
            raise Unrecordable(
                f"{what} depends on the values of {', '.join(labels)}, which passes redraw. Say it with "
                f"tensors of fixed shapes, as torch.where does, or give the check keep={labels}"
            )

    def run(self, op: Op, given: Sequence[Any], keywords: dict[str, Any]) -> object:
        if not torch._C._current_autograd_node():
            file, line = users_line()
            self.region.label = f"{Path(file).name}:{line}"
            self.labels[torch.autograd._get_sequence_nr() - 1] = self.region.label
        call = arguments_of(op, given, keywords)
        if pieces := self._pieces_of(op, given, keywords, call):
            with self:
                return pieces()
        if torch.Tag.nondeterministic_seeded in op.tags and (not is_attention(op) or call["dropout_p"]):
            raise Unrecordable(f"{op.__name__.partition('.')[0]} draws random numbers; make them an argument")
        if torch.Tag.data_dependent_output in op.tags or op is aten.is_nonzero.default:
            self.require_fixed(given, "a Python number or condition")
            return op(*given, **keywords)
        if torch.Tag.dynamic_output_shape in op.tags:
            self.require_fixed(self._tensors_that_give_shape(op, call), "the shape of a result")
        # They compute nothing, and the region tells views apart by their layouts.
        if torch.Tag.inplace_view in op.tags and "set_" not in str(op) and "resize" not in str(op):
            self.region.refer_to(given[0])
            return op(*given, **keywords)
        if not op._schema.is_mutable and not any("Tensor" in str(each.type) for each in op._schema.returns):
            return op(*given, **keywords)
        written = written_by(op, call)
        for tensor in written:
            self.region.require_own(tensor)
        returned = self._copy(*given[:2]) if op is aten.copy_.default else super().run(op, given, keywords)
        for tensor in written:
            self.region.note_write(tensor)
        if is_attention(op) and "backward" not in str(op):
            self.region.hidden += [each for each in listed(returned)[1:] if isinstance(each, torch.Tensor)]
        return returned

    @staticmethod
    def _tensors_that_give_shape(op: Op, call: dict[str, Any]) -> list[object]:
        if op is aten.index.Tensor:
            return [each for each in call["indices"] if each is not None and each.dtype == torch.bool]
        if op is aten.bincount.default and call["minlength"] > 0:  # It counts as many as were asked for.
            return []
        return [call["mask"]] if "mask" in call else listed(next(iter(call.values())))

    def _pieces_of(
        self, op: Op, given: Sequence[Any], keywords: dict[str, Any], call: dict[str, Any]
    ) -> Callable[[], object] | None:
        """Other ops that do the same, if the reference could not evaluate this one."""
        if is_only_composite(op):  # Under inference_mode, nothing has taken it apart yet.
            return lambda: op._op_dk(COMPOSITE, *given, **keywords)
        if op is aten.lift_fresh.default:  # The function may go on to write to it.
            return given[0].clone  # type: ignore[no-any-return]
        if op is aten._scaled_mm.default:
            return lambda: _scaled_mm(call)
        if op is aten.native_batch_norm.default and call["training"] and call["running_mean"] is not None:
            return lambda: aten._native_batch_norm_legit.default(*given)  # It declares what it changes.
        if not is_attention(op) and (not _has_cpu_kernel(op) or "_fused_rms_norm" in str(op)):
            from torch._decomp import decomposition_table

            if op in decomposition_table:
                return lambda: decomposition_table[op](*given, **keywords)
        return None

    def _copy(self, destination: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        """As ops that are known to lose nothing but what the conversion does."""
        with self:
            values = source.to(destination.dtype).expand(destination.shape)
        self.region.add_node("aten.clone.default", {"self": values}, [destination.copy_(source)])
        return destination


class _Readers(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, tape: EagerTape) -> None:
        super().__init__()
        self.tape = tape

    def __torch_function__(
        self, function: Op, _: object, given: Sequence[Any] = (), keywords: Json = None
    ) -> object:
        name = getattr(function, "__name__", "")
        if name in READERS or name == "__repr__":
            with _disable_current_modes():
                self.tape.require_fixed(given[:1] if name in READERS else [], f"what {name}() gives")
                return function(*given, **(keywords or {}))
        return function(*given, **(keywords or {}))


@contextmanager
def recording(tape: EagerTape) -> Iterator[None]:
    """The libraries are off, since their ops hold state that no form can say."""
    was_on = torch._C._get_mkldnn_enabled(), torch._C._get_cudnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    torch._C._set_cudnn_enabled(False)
    try:
        with tape, _Readers(tape), torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        torch._C._set_mkldnn_enabled(was_on[0])
        torch._C._set_cudnn_enabled(was_on[1])
