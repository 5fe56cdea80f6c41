"""What claimgate must know of a PyTorch device. Finding it out takes no context there."""

import re
from dataclasses import dataclass

import torch

from claimgate.errors import Unavailable

ACCELERATORS = ("cuda", "xpu", "mps")


@dataclass
class Device:
    device: torch.device
    arch: str = "cpu"
    memory_bytes: int = 0
    lock: str = ""  # As every plugin spells it.


def is_available(kind: str) -> bool:
    return bool((torch.backends.mps if kind == "mps" else getattr(torch, kind)).is_available())


def describe(name: str, default_index: int) -> Device:
    named = torch.device(name)
    if named.type not in ACCELERATORS:
        return Device(named)
    index = default_index if named.index is None else named.index
    module = getattr(torch, named.type)
    if not is_available(named.type) or index >= module.device_count():
        raise Unavailable(f"PyTorch has no {named.type} device {index}")
    if named.type == "mps":
        arch, memory_bytes = "mps", module.recommended_max_memory()
    else:
        found = module.get_device_properties(index)
        memory_bytes = found.total_memory
        if named.type == "xpu":
            arch = re.sub(r"\W+", "_", found.name.lower()).strip("_")
        else:
            arch = found.gcnArchName if torch.version.hip else f"sm_{found.major}{found.minor}"
    return Device(torch.device(named.type, index), arch, memory_bytes, f"gpu:{index}")
