"""A pooling, through cuDNN's backend, since the frontend's Python has none.

The numbers of descriptors, attributes and types are those of cudnn_graph.h.
"""

import ctypes
from ctypes import c_char, c_double, c_int, c_int64, c_void_p
from typing import Any

from claimgate.errors import Declined, Failed
from claimgate.graph import Node
from claimgate.tensor import Tensor

# Each type of attribute: its number, and the type of its elements.
HANDLE, DATA_TYPE, INTEGER, DOUBLE, POINTER = (
    (0, c_void_p),
    (1, c_int),
    (3, c_int64),
    (5, c_double),
    (6, c_void_p),
)
HEURISTIC, NAN, DESCRIPTOR, MODE, PADDING, TEXT = (
    (8, c_int),
    (10, c_int),
    (15, c_void_p),
    (21, c_int),
    (22, c_int),
    (24, c_char),
)
DATA_TYPES = {"float": 0, "double": 1, "half": 2, "int8": 3, "bfloat16": 9, "fp8_e4m3": 12, "fp8_e5m2": 13}
MODES = {"avgpool_include_padding": 2, "maxpool": 3, "avgpool_exclude_padding": 4}
NOT_SUPPORTED = 3  # In thousands, of a status.
MOST_CONFIGS = 16


class Descriptor:
    def __init__(self, library: ctypes.CDLL, kind: int, attributes: dict[int, Any] | None = None) -> None:
        """Each attribute is its type, and then its elements. With any, the descriptor is finalised."""
        self.library, self.attributes, self.address = library, attributes, c_void_p()
        self.call("CreateDescriptor", kind, ctypes.byref(self.address))
        for name, ((type_number, element), *items) in (attributes or {}).items():
            array = (element * len(items))(*(x.address if isinstance(x, Descriptor) else x for x in items))
            self.call("SetAttribute", self.address, name, type_number, c_int64(len(items)), array)
        if attributes:
            self.call("Finalize", self.address)

    def __del__(self) -> None:
        self.library.cudnnBackendDestroyDescriptor(self.address)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, f"cudnnBackend{function}")(*arguments):
            self.library.cudnnGetLastErrorString(
                message := ctypes.create_string_buffer(1000), ctypes.c_size_t(1000)
            )
            kind = Declined if status // 1000 == NOT_SUPPORTED else Failed
            raise kind(f"{message.value.decode(errors='replace')} (status {status})")

    def integer(self, name: int) -> int:
        value = c_int64()
        self.call("GetAttribute", self.address, name, INTEGER[0], c_int64(1), None, ctypes.byref(value))
        return value.value

    def descriptors(self, name: int, kind: int, most: int) -> list["Descriptor"]:
        found, count = [Descriptor(self.library, kind) for _ in range(most)], c_int64()
        array = (c_void_p * most)(*(each.address for each in found))
        self.call(
            "GetAttribute", self.address, name, DESCRIPTOR[0], c_int64(most), ctypes.byref(count), array
        )
        return found[: count.value]


class Pooling:
    """A plan with the methods that the engine calls on the frontend's. A device is a handle or JSON."""

    def __init__(self, library: ctypes.CDLL, node: Node, device: int | str) -> None:
        if node.inputs.get("index") or node.outputs.get("index"):
            raise Declined("cuDNN's pooling has an index in a format of its own")
        self.library = library
        of_plan: dict[int, tuple[Any, ...]]
        if isinstance(device, str):
            properties = (DESCRIPTOR, Descriptor(library, 38, {2702: (TEXT, *device.encode())}))
            of_graph, of_heuristics, of_plan = {}, {204: properties}, {407: properties}
        else:
            of_graph, of_heuristics, of_plan = {800: (HANDLE, device)}, {}, {400: (HANDLE, device)}
        graph = Descriptor(library, 15, {801: (DESCRIPTOR, self.operation(node)), **of_graph})
        refusal = Declined("no engine accepts it")
        for mode in (3, 2):  # The heuristics A, and then the fallback.
            self.heuristics = Descriptor(
                library, 4, {200: (HEURISTIC, mode), 201: (DESCRIPTOR, graph), **of_heuristics}
            )
            for config in self.heuristics.descriptors(202, 3, MOST_CONFIGS):
                try:
                    self.plan = Descriptor(library, 5, {401: (DESCRIPTOR, config), **of_plan})
                except Declined as declined:
                    refusal = declined
                else:
                    self.name = f"eng{config.descriptors(300, 2, 1)[0].integer(1301)}"
                    return
        raise refusal

    def tensor(self, tensor: Tensor | None) -> tuple[Any, Descriptor]:
        assert tensor
        if tensor.data_type not in DATA_TYPES:
            raise Declined(f"cuDNN pools no {tensor.data_type}")
        layout = {902: (INTEGER, *tensor.shape), 903: (INTEGER, *tensor.strides), 906: (INTEGER, tensor.uid)}
        return DESCRIPTOR, Descriptor(
            self.library, 17, {900: (INTEGER, 16), 901: (DATA_TYPE, DATA_TYPES[tensor.data_type]), **layout}
        )

    def operation(self, node: Node) -> Descriptor:
        settings, mode = node.settings, node.settings["resample_mode"]
        pads_with_infinity = mode == "maxpool" and settings["padding_mode"] != "zero_pad"
        keys = {1703: "post_padding", 1704: "pre_padding", 1705: "stride", 1706: "window"}
        attributes: dict[int, Any] = {1700: (MODE, MODES[mode]), 1701: (DATA_TYPE, 0), 1707: (NAN, 1)}
        attributes |= {1708: (PADDING, int(pads_with_infinity)), 1702: (INTEGER, len(settings["window"]))}
        attributes |= {name: (INTEGER, *settings[key]) for name, key in keys.items()}
        window, alpha, beta = (DESCRIPTOR, Descriptor(self.library, 24, attributes)), (DOUBLE, 1), (DOUBLE, 0)
        if node.op == "ResampleFwd":
            ports = {1710: self.tensor(node.inputs["x"]), 1711: self.tensor(node.outputs["y"])}
            return Descriptor(self.library, 25, {**ports, 1713: alpha, 1714: beta, 1716: window})
        ports = {1720: self.tensor(node.outputs["dx"]), 1721: self.tensor(node.inputs["dy"])}
        return Descriptor(self.library, 26, {**ports, 1723: alpha, 1724: beta, 1725: window})

    def build_plans(self) -> None:
        """The backend has no way to accept a graph but to build it."""

    def get_workspace_size(self) -> int:
        return self.plan.integer(402)

    def _execute(self, pointers: dict[int, int], workspace: int, handle: int) -> None:
        places = {1000: (INTEGER, *pointers), 1001: (POINTER, *pointers.values()), 1003: (POINTER, workspace)}
        pack = Descriptor(self.library, 16, places)
        pack.call("Execute", c_void_p(handle), self.plan.address, pack.address)
