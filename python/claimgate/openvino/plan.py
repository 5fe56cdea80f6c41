"""One graph, compiled by OpenVINO, with its weights as constants."""

import math
import os
from typing import Any

import numpy as np
import onnx
import openvino as ov

from claimgate.errors import Declined
from claimgate.graph import OnnxModel
from claimgate.tensor import Buffer, Tensor, dtype

# As the location of external data, this makes its offset an address. So no weight is written to a file.
IN_MEMORY = "*/_ORT_MEM_ADDR_/*"

# OpenVINO has one exception for everything. Should its words change, the answer is an error, never a decline.
REFUSALS = (
    "No conversion rule found for operations",
    "Unsupported operation of type",
    "Supported primitive descriptors list is empty",
    "could not create a primitive descriptor",
    "Unsupported data type",
    "unsupported element type",
    "is not supported",
    "are not supported",
    "doesn't support",
)


def as_onnx_stores_it(array: Any, is_unsigned: bool) -> Any:  # noqa: ANN401
    """Bytes in row-major order. A graph has a byte for each 4-bit integer, and lowers unsigned ones by 8."""
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if array.dtype.name != "int4":
        return raw
    nibbles = np.pad((raw + (8 if is_unsigned else 0)) & 0xF, (0, raw.size % 2))
    return nibbles[::2] | nibbles[1::2] << 4


def bytes_in(tensor: ov.Tensor) -> Any:  # noqa: ANN401
    return tensor.data.reshape(-1).view(np.uint8)


def require_room_for(model: OnnxModel) -> None:
    """OpenVINO allocates and clears every tensor while it compiles, which could exhaust the machine."""
    tensors = [Tensor(**each) for side in ("inputs", "outputs") for each in model.described[side].values()]
    needed = sum(math.prod(each.shape) * dtype(each.data_type).itemsize for each in tensors)
    if needed > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 4:
        raise MemoryError(f"to compile this, OpenVINO would allocate over {needed / 2**30:,.0f} GiB")


class Plan:
    def __init__(self, core: ov.Core, model: OnnxModel) -> None:
        self.core, self.model = core, model
        require_room_for(model)
        # The real ones come with the first run. A scale of 0 would be refused, and one of 1 left out.
        self.weights = {}
        for name in model.described.get("weights", []):
            tensor = Tensor(**model.described["inputs"][name])
            self.weights[name] = self._bytes_of(
                name, np.broadcast_to(np.array(0.5).astype(dtype(tensor.data_type)), tensor.shape)
            )
        self.compiled = self._compile()
        self.request: Any = None

    def _bytes_of(self, name: str, array: Any) -> Any:  # noqa: ANN401
        return as_onnx_stores_it(array, name in self.model.described.get("other_types", {}))

    def _shape_of(self, name: str) -> list[int]:
        described = self.model.described
        for table in (described.get("other_types", {}), described["tables"], described["inputs"]):
            if name in table:
                return list(table[name]["shape"])
        raise KeyError(name)

    def _with_weights(self) -> bytes:
        proto = onnx.ModelProto.FromString(self.model)
        for value in [each for each in proto.graph.input if each.name in self.weights]:
            weight = self.weights[value.name]
            constant = proto.graph.initializer.add(
                name=value.name,
                data_type=value.type.tensor_type.elem_type,
                dims=self._shape_of(value.name),
                data_location=onnx.TensorProto.EXTERNAL,
            )
            for key, entry in {
                "location": IN_MEMORY,
                "offset": weight.ctypes.data,
                "length": weight.size,
            }.items():
                constant.external_data.add(key=key, value=str(entry))
            proto.graph.input.remove(value)
        return bytes(proto.SerializeToString())

    def _compile(self, fixes_shapes: bool = False) -> ov.CompiledModel:
        try:
            model = self.core.read_model(self._with_weights())
            if fixes_shapes:
                model.reshape(
                    {port: ov.PartialShape(self._shape_of(self._name_of(port))) for port in model.inputs}
                )
            return self.core.compile_model(model, "CPU")
        except (RuntimeError, ov.frontend.OpConversionFailure, ov.frontend.GeneralFailure) as error:
            if "bad_alloc" in str(error) or "Failed to allocate" in str(error):
                raise MemoryError(str(error)) from None
            if refusals := [
                line for line in str(error).splitlines() if any(each in line for each in REFUSALS)
            ]:
                raise Declined(refusals[-1].strip()) from None
            raise

    def _name_of(self, port: ov.Output) -> str:
        """A port also has the names of values that OpenVINO found equal to it."""
        described = self.model.described
        return str(min(port.names & {*described["inputs"], *described["tables"]}))

    def kernels(self) -> list[tuple[str, str]]:
        """Each distinct layer type and kernel, in the order in which they run."""

        def of(compiled: ov.CompiledModel) -> list[tuple[str, str]]:
            infos = [node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops()]
            return [(info["layerType"].astype(str), info["primitiveType"].astype(str)) for info in infos]

        found = of(self.compiled)
        # With a symbolic dimension, some kernels are chosen only in a run, which a query must not make.
        if any(kernel.startswith("undef") for _, kernel in found):
            found = of(self._compile(fixes_shapes=True))
        return list(dict.fromkeys(found))

    def run(self, buffers: dict[int, Buffer]) -> float:
        """Gives the seconds that OpenVINO took."""
        given = {name: self._bytes_of(name, array) for name, array in self.model.inputs(buffers).items()}
        if any(not np.array_equal(given[name], weight) for name, weight in self.weights.items()):
            self.request = self.compiled = None  # They point into the old weights.
            self.weights = {name: given[name].copy() for name in self.weights}
            self.compiled = self._compile()
        self.request = self.request or self.compiled.create_infer_request()
        for port in self.compiled.inputs:
            name = self._name_of(port)
            tensor = ov.Tensor(port.element_type, self._shape_of(name))
            bytes_in(tensor)[:] = given[name]
            self.request.set_tensor(port, tensor)
        self.request.infer(share_outputs=True)
        for name, view in self.model.outputs(buffers).items():
            result = self.request.get_tensor(name)
            shape = self.model.described.get("other_types", {}).get(name, {"shape": view.shape})["shape"]
            if list(result.shape) != list(shape):
                raise RuntimeError(f"an output has the dims {list(result.shape)}, not {list(shape)}")
            view[...] = bytes_in(result).view(view.dtype).reshape(view.shape)
        return float(self.request.latency) / 1000
