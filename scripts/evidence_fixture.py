#!/usr/bin/env python3
"""Prints src/evidence/engines/fixture.json: small graphs, their inputs, and their pinned outputs.

The outputs are worked out here, in plain loops that share nothing with claimgate's reference. Inputs are
multiples of 1/4, so every sum is exact in half precision and in any order.
"""

import itertools
import json
import math
import random
from typing import Any

Json = dict[str, Any]
Dims = tuple[int, ...]
Values = dict[Dims, float]

# Room for a transform such as Winograd's, and well under the 1/16 that one wrong product adds at least.
TOLERANCES = {"float": 1e-4, "half": 2e-2}


def indices(dims: Dims) -> list[Dims]:
    return list(itertools.product(*map(range, dims)))


class Builder:
    def __init__(self, name: str, data_type: str = "float", channels_last: bool = False) -> None:
        self.name, self.data_type, self.channels_last = name, data_type, channels_last
        self.random = random.Random(name)
        self.tensors: list[Json] = []
        self.nodes: list[Json] = []
        self.values: list[Values] = []  # By uid.

    def tensor(self, values: Values, virtual: bool) -> int:
        dims = [last + 1 for last in max(values)]
        order = [0, *range(2, len(dims)), 1] if self.channels_last else list(range(len(dims)))
        strides = [math.prod(dims[a] for a in order[order.index(axis) + 1 :]) for axis in range(len(dims))]
        uid = len(self.tensors)
        layout = {"dims": dims, "strides": strides, "data_type": self.data_type, "virtual": virtual}
        self.tensors.append({"uid": uid, "name": f"t{uid}", **layout})
        self.values.append(values)
        return uid

    def input(self, *dims: int, least: int = -4) -> int:
        drawn = {i: (least + int(self.random.random() * 9)) / 4 for i in indices(dims)}
        return self.tensor(drawn, virtual=False)

    def node(self, kind: str, inputs: Json, port: str, values: Values, **more: Json) -> int:
        uid = self.tensor(values, virtual=True)
        head = {"type": f"{kind}Attributes", "name": "", "compute_data_type": "float"}
        self.nodes.append({**head, "inputs": inputs, "outputs": {f"{port}_tensor_uid": uid}, **more})
        return uid

    def pointwise(self, operation: str, a: int, b: int | None = None) -> int:
        def other(index: Dims) -> float:
            assert b is not None
            dims = self.tensors[b]["dims"]
            return self.values[b][tuple(i % extent for i, extent in zip(index, dims, strict=True))]

        def apply(index: Dims, x: float) -> float:
            if operation == "add":
                return x + other(index)
            return max(x, 0) if operation == "relu_fwd" else round(math.tanh(x), 8)

        unused = ["in_2_tensor_uid", "axis_tensor_uid", "relu_lower_clip", "relu_upper_clip"]
        unused += ["relu_lower_clip_slope", "swish_beta", "elu_alpha", "softplus_beta"]
        inputs = {"operation": operation, "in_0_tensor_uid": a, "in_1_tensor_uid": b, **dict.fromkeys(unused)}
        return self.node("Pointwise", inputs, "out_0", {i: apply(i, x) for i, x in self.values[a].items()})

    def matmul(self) -> int:
        a, b = self.input(1, 5, 8), self.input(1, 8, 6)
        values: Values = {
            (0, m, n): sum(self.values[a][0, m, k] * self.values[b][0, k, n] for k in range(8))
            for m, n in indices((5, 6))
        }
        return self.node("Matmul", {"a_tensor_uid": a, "b_tensor_uid": b}, "c", values)

    def convolution(self) -> int:
        x, w = self.input(1, 4, 4, 5), self.input(4, 4, 3, 3)
        values: Values = {
            (0, k, i, j): sum(
                self.values[x].get((0, c, i + r - 1, j + s - 1), 0) * self.values[w][k, c, r, s]
                for c, r, s in indices((4, 3, 3))
            )
            for k, i, j in indices((4, 4, 5))
        }
        ones: Json = dict.fromkeys(["pre_padding", "post_padding", "stride", "dilation"], (1, 1))
        inputs = {"x_tensor_uid": x, "w_tensor_uid": w}
        parameters = {**ones, "conv_mode": "CROSS_CORRELATION"}
        return self.node("ConvolutionFwd", inputs, "y", values, parameters=parameters)

    def batchnorm(self) -> int:
        ports = {"x": self.input(2, 4, 2, 3), "inv_variance": self.input(1, 4, 1, 1, least=1)}
        ports |= {name: self.input(1, 4, 1, 1) for name in ("mean", "scale", "bias")}
        values: Values = {}
        for index, x in self.values[ports["x"]].items():
            of = {name: self.values[uid][0, index[1], 0, 0] for name, uid in ports.items()}
            values[index] = (x - of["mean"]) * of["inv_variance"] * of["scale"] + of["bias"]
        inputs = {f"{name}_tensor_uid": uid for name, uid in ports.items()}
        return self.node("BatchnormInference", inputs, "y", values)

    def entry(self, output: int) -> Json:
        fills = {
            str(t["uid"]): {"kind": "values", "values": list(self.values[t["uid"]].values())}
            for t in self.tensors
            if not t["virtual"]
        }
        self.tensors[output]["virtual"] = False
        types = {"compute_data_type": "float", "intermediate_data_type": "float"}
        graph = {"name": self.name, "io_data_type": self.data_type, **types}
        return {
            "name": self.name,
            "graph": {**graph, "nodes": self.nodes, "tensors": self.tensors},
            "inputs": fills,
            "tolerance": TOLERANCES[self.data_type],
            "values": list(self.values[output].values()),
        }


def entries() -> list[Json]:
    shape = (2, 3, 2, 3)
    return [
        (b := Builder("add")).entry(b.pointwise("add", b.input(*shape), b.input(*shape))),
        (b := Builder("relu")).entry(b.pointwise("relu_fwd", b.input(*shape))),
        (b := Builder("tanh")).entry(b.pointwise("tanh_fwd", b.input(*shape))),
        (b := Builder("matmul")).entry(b.matmul()),
        (b := Builder("matmul_half", "half")).entry(b.matmul()),
        (b := Builder("conv")).entry(b.convolution()),
        (b := Builder("conv_half_nhwc", "half", channels_last=True)).entry(b.convolution()),
        (b := Builder("conv_bias_relu", channels_last=True)).entry(
            b.pointwise("relu_fwd", b.pointwise("add", b.convolution(), b.input(1, 4, 1, 1)))
        ),
        (b := Builder("batchnorm")).entry(b.batchnorm()),
    ]


if __name__ == "__main__":
    print('{"graphs": [\n' + ",\n".join(json.dumps(entry) for entry in entries()) + "\n]}")
