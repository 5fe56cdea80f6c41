"""Asks cuDNN's heuristics about a graph, builds its plan, and on a real GPU runs that."""

import ctypes
import json
import re
from dataclasses import dataclass
from typing import Any

import cudnn
import numpy as np

from claimgate.cudnn.libraries import driver_version, loaded_file
from claimgate.cudnn.lowering import Lowering
from claimgate.cudnn.pooling import Pooling
from claimgate.engine import Engine, InexactKernel, options
from claimgate.errors import Declined, Failed, Unavailable
from claimgate.graph import Graph, Node
from claimgate.tensor import Buffer, Tensor, dtype

# The C++ frontend. cudnn.pygraph would also offer kernels of the frontend's own, which are not the library's.
FrontendGraph = cudnn._pybind_module.backend_graph
DEFAULT_TYPES = dict.fromkeys(("intermediate_data_type", "compute_data_type"), cudnn.data_type.FLOAT)
# Limits that cuDNN reports as if the graph were malformed.
LIMITS = ("_NOT_SUPPORTED", "should be virtual", "Expected scale tensor", "getNumElementsWithStride() !=")
NOTES = (
    "TENSOR_CORE",
    "DOWN_CONVERT_INPUTS",
    "REDUCED_PRECISION_REDUCTION",
    "FFT",
    "WINOGRAD",
    "NONDETERMINISTIC",
)


def properties_of(target: dict[str, Any]) -> dict[str, Any]:
    """cuDNN's own description of a device. The figures written here hold for every arch from sm_75."""
    version = int(target["arch"].removeprefix("sm_")) * 10
    return {
        **{"deviceVer": version, "deviceName": target["name"], "driverVer": driver_version()},
        **{
            "multiProcessorCount": target["multiprocessors"],
            "smCountOrigin": 0,
            "warpSize": target["warp_size"],
        },
        **{"maxSharedMemoryPerBlock": 48 << 10, "maxSharedMemoryPerBlockOptin": target["shared_memory"]},
        **{"reservedSharedMemoryPerBlock": 1024 if version >= 800 else 0, "oversizedSharedMemoryPerBlock": 0},
        **{"maxRegistersPerSM": 1 << 16, "regsPerBlock": 1 << 16, "maxThreadsPerBlock": 1024},
        **{
            "maxCtasPerSM": target["blocks_per_multiprocessor"],
            "maxThreadsPerSM": target["threads_per_multiprocessor"],
        },
        **{"maxBlockSize": [1024, 1024, 64], "maxGridSize": [(1 << 31) - 1, 65535, 65535]},
        **{"totalGlobalMem": target["memory_mib"] << 20, "l2CacheSize": target["l2_cache_kib"] << 10},
        **{
            "smClockRateKHz": target["clock_mhz"] * 1000,
            "memClockRateKHz": target["memory_clock_mhz"] * 1000,
        },
        **{"memoryBusWidth": target["memory_bus_bits"], "supportCoopLaunch": 1},
        **{"pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0},
    }


def refusal_for(message: str) -> Exception:
    """cuDNN lists each engine that it tried, with a stack of reasons, of which the first says most."""
    if "create_cublas_handle" in message:
        return Failed(
            "only cuDNN's cuBLASLt engine might support this, and that cannot answer without a real GPU"
        )
    stacks = message.split('{"engineId"')[1:]
    of_this_arch = [each for each in stacks if "_ARCH_MISMATCH" not in each] or stacks
    firsts = [re.search(r"Reason: (.*?)(?: at: .*)?$", each, re.M) for each in of_this_arch]
    reasons = dict.fromkeys(found[1] for found in firsts if found)
    return Declined("no engine accepts it: " + "; ".join(reasons) if reasons else message.strip())


def canary() -> Graph:
    """A matmul and a ReLU in half, which every arch supports through cuDNN's compiler."""
    a, b, c, y = (Tensor(uid, "", "half", (1, 64, 64), (4096, 64, 1), uid == 3) for uid in range(1, 5))
    relu = dict.fromkeys(("relu_lower_clip", "relu_upper_clip", "relu_lower_clip_slope")) | {
        "operation": "relu_fwd"
    }
    nodes = [
        Node("Matmul", "float", {"a": a, "b": b}, {"c": c}, {}),
        Node("Pointwise", "float", {"in_0": c}, {"out_0": y}, relu),
    ]
    return Graph("", nodes, {each.uid: each for each in (a, b, c, y)}, "", None)


@dataclass
class Plan:
    frontend: Any
    on_host: set[int]


class Cudnn(Engine):
    def __init__(self) -> None:
        version, target = cudnn.backend_version_string(), options.target
        self.handle: int | None = None
        if target is None:
            self.use_real_device(version)
        elif target["arch"].startswith("sm_"):
            super().__init__("CUDNN", version=version)
            self.take_target(target)
            self.properties = json.dumps(target.get("cudnn") or properties_of(target))
            try:
                properties = cudnn.create_device_properties(self.properties)
            except RuntimeError as error:
                raise Failed(f"cuDNN {version} refuses the description of {self.arch}: {error}") from None
            self.device_arguments = {
                "device_property": properties,
                "sm_version": int(self.arch.removeprefix("sm_")),
            }
        else:
            raise Failed(f"cuDNN cannot answer for {target['arch']}, which is no GPU of NVIDIA's")
        self.library_file = loaded_file()
        try:
            self.planned(canary())
        except (Declined, Failed) as refusal:
            raise Unavailable(
                f"cuDNN declines even a plain matmul on {self.arch}, so none of its answers could be "
                "trusted. It needs libcuda and NVRTC of its own CUDA version, and a true description of "
                f"the device. It says: {refusal}"
            ) from None

    def use_real_device(self, version: str) -> None:
        try:
            super().__init__("CUDNN", version=version, torch_device="cuda")
        except (ImportError, Unavailable) as error:
            raise Unavailable(
                f"to run, cuDNN needs a GPU and PyTorch ({error}). Without those, give --target"
            ) from None
        self.arrays.select_device()  # type: ignore[attr-defined]
        self.handle = cudnn._pybind_module.create_handle()
        self.device_arguments = {"handle": self.handle}
        saved = cudnn.create_device_properties(options.device_index).serialize()
        self.description = self.description and self.description | {"cudnn": json.loads(saved.rstrip("\0"))}

    def planned(self, graph: Graph) -> Plan:
        """With the engines that the heuristics offer, of which at least one accepts it."""
        if len(graph.nodes) == 1 and graph.nodes[0].op.startswith("Resample"):
            return Plan(
                Pooling(ctypes.CDLL(self.library_file), graph.nodes[0], self.handle or self.properties), set()
            )
        lowering = Lowering(graph, FrontendGraph(**DEFAULT_TYPES, **self.device_arguments))
        frontend = lowering.target
        try:
            lowering.add_nodes()
            frontend.validate()
            frontend.build_operation_graph()
            frontend.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
            frontend.check_support()
        except cudnn.cudnnGraphNotSupportedError as refusal:
            raise refusal_for(str(refusal)) from None
        except (RuntimeError, ValueError) as error:
            is_limit = any(each in str(error) for each in LIMITS)
            raise refusal_for(str(error)) if is_limit else Failed(str(error)) from None
        return Plan(frontend, lowering.on_host)

    def query(self, graph: Graph) -> str:
        frontend = self.planned(graph).frontend
        if isinstance(frontend, Pooling):
            return frontend.name
        name, choice = frontend.get_plan_name_at_index(0), frontend.get_engine_and_knobs_at_index(0)
        notes = [
            note for note in NOTES if self.has_note(frontend, choice, getattr(cudnn.numerical_note, note))
        ]
        told: str = name.partition("_")[0] + (
            f" ({', '.join(notes).lower().replace('_', ' ')})" if notes else ""
        )
        return InexactKernel(told) if {"FFT", "WINOGRAD"} & {*notes} else told

    @staticmethod
    def has_note(frontend: Any, choice: tuple[int, Any], note: cudnn.numerical_note) -> bool:  # noqa: ANN401
        """The frontend can only filter by a note, and for good. So the engine is added anew each time."""
        frontend.select_numeric_notes([note])
        frontend.deselect_numeric_notes([note])
        try:
            frontend.create_execution_plan(*choice)
            frontend.select_numeric_notes([note])
            frontend.check_support()
        except (cudnn.cudnnGraphNotSupportedError, RuntimeError):
            return False
        return True

    def build(self, graph: Graph) -> Plan:
        plan = self.planned(graph)
        try:
            plan.frontend.build_plans()
        except (cudnn.cudnnGraphNotSupportedError, RuntimeError) as error:
            raise Failed(str(error)) from None
        return plan

    def execute(self, graph: Graph, plan: Plan, buffers: dict[int, Buffer]) -> float:
        has_4_bits = any(each.data_type in ("int4", "fp4_e2m1") for each in graph.tensors.values())
        if has_4_bits or any(node.op.startswith("BlockScale") for node in graph.nodes):
            raise Failed(
                "this plugin cannot run block scales or 4-bit types, which cuDNN lays out in its own way"
            )
        size = max(plan.frontend.get_workspace_size(), 1)
        # As a float of any width this is a NaN, which shows up an engine that reads it before writing.
        workspace = self.arrays.empty(Tensor(0, "", "uint8", (size,), (1,))).fill_(0xFF)
        scalars = {}
        for tensor in (graph.tensors[uid] for uid in plan.on_host):
            if tensor.value is None:
                scalars[tensor.uid] = tensor.laid_out(buffers[tensor.uid].whole, buffers[tensor.uid].offset)
            else:
                scalars[tensor.uid] = np.array([tensor.value], dtype(tensor.data_type))
        with self.arrays.views(graph, buffers) as views:
            pointers = {uid: view.data_ptr() for uid, view in views.items()}
            pointers |= {uid: array.ctypes.data for uid, array in scalars.items()}
            start = self.arrays.clock()
            plan.frontend._execute(pointers, workspace.data_ptr(), self.handle)
            return self.arrays.clock() - start
