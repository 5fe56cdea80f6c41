"""Turns each launch of a Triton kernel into its compilation for a target."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
import triton
from torch._subclasses.fake_tensor import FakeTensorMode
from triton.backends.compiler import GPUTarget

from claimgate.errors import Failed

MATRIX_INSTRUCTION = re.compile(r"\b(tcgen05\.mma|wgmma|mma\.sync|v_s?mfma|v_s?wmma)")
TENSOR_MEMORY_COLUMNS = 512  # Of every GPU that has tensor memory.


@dataclass(frozen=True)
class Kernel:
    name: str
    matrix_instruction: str  # Empty if it has none.


class Pointer:
    """What Triton asks of a tensor when it specialises a kernel. Its storage is taken to be aligned."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.dtype, self.offset = tensor.dtype, int(tensor.storage_offset() * tensor.element_size())
        self.size = int(tensor.untyped_storage().nbytes())

    def data_ptr(self) -> int:
        return self.offset

    def ptr_range(self) -> int:
        return self.size


def _with_pointers(value: Any) -> Any:  # noqa: ANN401
    if type(value) in (tuple, list):
        return type(value)(map(_with_pointers, value))
    return Pointer(value) if isinstance(value, torch.Tensor) else value


class Compiler:
    """It takes over Triton's driver and PyTorch's questions about the GPU, so a process can have only one."""

    def __init__(self, target: dict[str, Any]) -> None:
        self.target = target
        self.launched: list[Kernel] = []
        self._describe_to_triton()
        self._describe_to_pytorch()
        launch = triton.JITFunction.run

        def compile_only(function: triton.JITFunction, *arguments: object, **keywords: object) -> object:
            given = {name: _with_pointers(value) for name, value in keywords.items()} | {"warmup": True}
            compiled = launch(function, *_with_pointers(arguments), **given)
            self._check_resources(compiled.metadata)
            assembly = compiled.asm["ptx" if "ptx" in compiled.asm else "amdgcn"]
            found = MATRIX_INSTRUCTION.search(assembly)
            self.launched.append(Kernel(compiled.name, found[1] if found else ""))
            return compiled

        triton.JITFunction.run = compile_only

    def _describe_to_triton(self) -> None:
        arch, target = self.target["arch"], self.target
        backend, name = ("cuda", int(arch.removeprefix("sm_"))) if arch.startswith("sm_") else ("hip", arch)
        properties = {
            "max_shared_mem": target["shared_memory"],
            "multiprocessor_count": target["multiprocessors"],
        }
        properties |= {"warpSize": target["warp_size"], "max_num_regs": 1 << 16}

        # Nothing can be timed, so an autotuner takes the first configuration that fits.
        def benchmark(launch: Callable[[], object], **_: object) -> list[float]:
            known = len(self.launched)
            launch()
            del self.launched[known:]
            return [0.0] * 3

        driver = SimpleNamespace(
            get_current_target=lambda: GPUTarget(backend, name, target["warp_size"]),
            get_current_device=lambda: 0,
            get_current_stream=lambda _device: 0,
            get_active_torch_device=lambda: torch.device("cuda", 0),
            get_benchmarker=lambda: benchmark,
            utils=SimpleNamespace(get_device_properties=lambda _device: properties),
        )
        triton.runtime.driver.set_active(driver)

    def _describe_to_pytorch(self) -> None:
        """Kernels often choose their tiles by these."""
        target = self.target
        digits = target["arch"].removeprefix("sm_")
        major, minor = (
            divmod(int(digits), 10) if digits.isdigit() else (int(target["arch"][3:-2]), int(digits[-2]))
        )
        properties = SimpleNamespace(
            **{"name": target.get("name", ""), "major": major, "minor": minor, "gcnArchName": target["arch"]},
            multi_processor_count=target["multiprocessors"],
            warp_size=target["warp_size"],
            shared_memory_per_block_optin=target["shared_memory"],
            total_memory=target["memory_mib"] << 20,
        )
        torch.cuda.get_device_properties = lambda device=None: properties
        torch.cuda.current_device = lambda: 0
        torch.cuda.synchronize = lambda device=None: None
        torch.cuda._exchange_device = torch.cuda._maybe_exchange_device = lambda device: 0

    def _check_resources(self, metadata: Any) -> None:  # noqa: ANN401
        """A real launch checks these when it loads the kernel. An autotuner passes over this exception."""
        for needed, limit, what in [
            (metadata.shared, self.target["shared_memory"], "bytes of shared memory"),
            (getattr(metadata, "tmem_size", None) or 0, TENSOR_MEMORY_COLUMNS, "columns of tensor memory"),
            (metadata.num_warps * self.target["warp_size"], 1024, "threads"),
        ]:
            if needed > limit:
                raise triton.OutOfResources(needed, limit, f"{what}|{metadata.name}")

    def kernels_of(self, launch: Callable[[], object]) -> list[Kernel]:
        """Each distinct one that the function launches."""
        self.launched = []
        try:
            with FakeTensorMode(allow_non_fake_inputs=True):
                launch()
        except triton.OutOfResources as error:
            what, _, kernel = error.name.partition("|")
            raise DoesNotCompile(
                f"{kernel} needs {error.required:,} {what}, and {self.target['arch']} has {error.limit:,}"
            ) from None
        except triton.TritonError as error:
            raise DoesNotCompile(
                f"it does not compile for {self.target['arch']}: {_causes_of(error)}"
            ) from None
        if not self.launched:
            raise Failed("it launched no Triton kernel, so nothing can be said of it on a described GPU")
        return list(dict.fromkeys(self.launched))


class DoesNotCompile(Failed):
    pass


def _causes_of(error: BaseException) -> str:
    """Triton wraps an error once for each function that it was compiling."""
    return str(error) if error.__cause__ is None else f"{str(error.__cause__).splitlines()[-1]}\n{error}"
