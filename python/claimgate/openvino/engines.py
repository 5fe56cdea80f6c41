"""OPENVINO_CPU, and OPENVINO_CPU_OPTIMIZED, which declines a reference kernel."""

from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import openvino as ov

from claimgate._library import library
from claimgate.engine import Engine, options
from claimgate.errors import Declined
from claimgate.graph import Graph, parse
from claimgate.openvino.plan import Plan
from claimgate.tensor import Buffer

# Layers that only hold or rename data.
PASSIVE_LAYERS = {"Const", "Input", "Output", "Reshape"}
# Those that have quicker kernels than "ref". Many others, such as Gather, call their only kernel so.
LAYERS_WITH_QUICK_KERNELS = {
    *("Convolution", "Deconvolution", "FullyConnected", "MatMul", "Pooling", "Softmax", "MVN", "NormalizeL2"),
    *("Eltwise", "Reduce", "Interpolate", "FakeQuantize", "Lrn"),
}
# Their defaults trade accuracy for speed, so every report names them.
SETTINGS_TO_NAME = ("INFERENCE_PRECISION_HINT", "DYNAMIC_QUANTIZATION_GROUP_SIZE")


def configured_core() -> ov.Core:
    core = ov.Core()
    known = [
        key for key, access in core.get_property("CPU", "SUPPORTED_PROPERTIES").items() if access != "RO"
    ]
    for key, value in {"INFERENCE_NUM_THREADS": str(options.threads), **options.engine_options}.items():
        if key not in known:
            near = get_close_matches(key.upper(), known, 1)
            raise Declined(
                f'unknown option "{key}"; '
                + (f'did you mean "{near[0]}"?' if near else f"there are {', '.join(known)}")
            )
        try:
            core.set_property("CPU", {key: value})
        except RuntimeError as error:
            raise Declined(f"{key}={value}: {str(error).strip().splitlines()[-1]}") from None
    return core


def describe_settings(core: ov.Core) -> str:
    settings = {}
    for key in SETTINGS_TO_NAME:
        value = core.get_property("CPU", key)
        settings[key] = f"{value.get_type_name() if isinstance(value, ov.Type) else value} (default)"
    return ", ".join(f"{key}={value}" for key, value in (settings | options.engine_options).items())


@lru_cache(maxsize=1)
def kernels_for(core: ov.Core, text: str) -> list[tuple[str, str]]:
    """Both engines are asked about a graph in turn."""
    plan = Plan(core, parse(text.encode()).onnx(any_type=True))
    return [(layer, kernel) for layer, kernel in plan.kernels() if layer not in PASSIVE_LAYERS]


class OpenVino(Engine):
    def __init__(self, name: str, core: ov.Core, takes_reference_kernels: bool) -> None:
        super().__init__(
            name, library().claimgate_instruction_set().decode(), version=ov.get_version().split("-")[0]
        )
        self.library_file, self.settings = ov.__path__[0], describe_settings(core)
        self.core, self.takes_reference_kernels = core, takes_reference_kernels

    def query(self, graph: Graph) -> str:
        kernels = kernels_for(self.core, graph.text)
        for layer, kernel in [] if self.takes_reference_kernels else kernels:
            if layer in LAYERS_WITH_QUICK_KERNELS and kernel.startswith("ref"):
                raise Declined(f"its {layer} would run on the reference kernel {kernel}")
        return " + ".join(f"{layer}:{kernel}" for layer, kernel in kernels)

    def build(self, graph: Graph) -> Plan:
        return Plan(self.core, graph.onnx(any_type=True))

    def execute(self, graph: Graph, plan: Any, buffers: dict[int, Buffer]) -> float:  # noqa: ANN401
        return float(plan.run(buffers))


def make_engines() -> None:
    core = configured_core()
    OpenVino("OPENVINO_CPU", core, takes_reference_kernels=True)
    OpenVino("OPENVINO_CPU_OPTIMIZED", core, takes_reference_kernels=False)
