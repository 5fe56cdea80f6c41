"""What claimgate must know of a PyTorch device. Finding it out takes no context there."""

import re
from dataclasses import dataclass, field
from typing import Any

import torch

from claimgate.errors import Unavailable

ACCELERATORS = ("cuda", "xpu", "mps")


@dataclass
class Device:
    device: torch.device
    arch: str = "cpu"
    memory_bytes: int = 0
    lock: str = ""  # As every plugin spells it.
    description: dict[str, Any] = field(default_factory=dict)  # As --target takes it.


def is_available(kind: str) -> bool:
    return bool((torch.backends.mps if kind == "mps" else getattr(torch, kind)).is_available())


def _description_of(found: Any, arch: str) -> dict[str, Any]:  # noqa: ANN401
    """Empty if this PyTorch is too old to know the shared memory."""
    limits = [getattr(found, f"shared_memory_per_block{suffix}", 0) for suffix in ("", "_optin")]
    if not any(limits):
        return {}
    sizes = {"multiprocessors": found.multi_processor_count, "warp_size": found.warp_size}
    sizes |= {"shared_memory": max(limits), "memory_mib": found.total_memory >> 20}
    return {"version": 1, "arch": arch.partition(":")[0], "name": found.name, **sizes}


def describe(name: str, default_index: int) -> Device:
    named = torch.device(name)
    if named.type not in ACCELERATORS:
        return Device(named)
    index = default_index if named.index is None else named.index
    module = getattr(torch, named.type)
    if not is_available(named.type) or index >= module.device_count():
        raise Unavailable(f"PyTorch has no {named.type} device {index}")
    description = {}
    if named.type == "mps":
        arch, memory_bytes = "mps", module.recommended_max_memory()
    else:
        found = module.get_device_properties(index)
        memory_bytes = found.total_memory
        if named.type == "xpu":
            arch = re.sub(r"\W+", "_", found.name.lower()).strip("_")
        else:
            arch = found.gcnArchName if torch.version.hip else f"sm_{found.major}{found.minor}"
            description = _description_of(found, arch)
    return Device(torch.device(named.type, index), arch, memory_bytes, f"gpu:{index}", description)
