"""Which function puts each node type to PyTorch, with those that are too short for a file of their own."""

import dataclasses
from collections import Counter
from collections.abc import Callable

import torch
import torch.nn.functional as F

from claimgate.graph import Graph, Node
from claimgate.pytorch import attention, norms, pointwise, windows
from claimgate.pytorch.call import Call, Results, require, used


def matmul(call: Call) -> Results:
    dtype = call.working_type("a", "b", "c", "bias")
    a, b = call.operand("a", dtype), call.operand("b", dtype)
    if call.has("bias"):
        bias = call.operand("bias", dtype, b.shape[-1:])
        return {"c": F.linear(a, b.mT, bias) if b.dim() == 2 else torch.baddbmm(bias, a, b)}
    # PyTorch broadcasts a batch extent only if it is 1.
    for axis, extent in enumerate(call.shape("c")[:-2]):
        a, b = [
            x.repeat_interleave(extent // x.shape[axis], axis) if 1 < x.shape[axis] < extent else x
            for x in (a, b)
        ]
    return {"c": torch.matmul(a, b)}


def gemm_backend(dtype: torch.dtype, device_type: str) -> str:
    """Names PyTorch's plain loops, which a CPU gets where neither BLAS nor oneDNN takes the type."""
    if device_type != "cpu" or dtype in (torch.float32, torch.float64) or dtype.is_complex:
        return ""
    kind = {torch.float16: "fp16", torch.bfloat16: "bf16"}.get(dtype)
    has_onednn = kind and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return "" if has_onednn and getattr(torch.ops.mkldnn, f"_is_mkldnn_{kind}_supported")() else "SlowGemm"


def reduction(call: Call) -> Results:
    mode = call.settings["mode"]
    require(mode != "mul_no_zeros", "a product that passes over zeros")
    axes = [axis for axis, extent in enumerate(call.shape("in")) if extent != call.shape("out")[axis]]
    x = call.operand("in", call.working_type("in", "out", in_one_kernel=mode != "mul"))
    if mode == "mul":
        for axis in axes:
            x = torch.prod(x, axis, keepdim=True)
        return {"out": x}
    orders = {"amax": torch.inf, "norm1": 1, "norm2": 2}
    if mode in orders:
        require(x.is_floating_point(), "a norm of integers")
        return {"out": torch.linalg.vector_norm(x, orders[mode], axes, keepdim=True)}
    require(x.is_floating_point() or mode != "avg", "an average of integers")
    function = {"add": torch.sum, "avg": torch.mean, "min": torch.amin, "max": torch.amax}[mode]
    return {"out": function(x, axes, keepdim=True)}


def gather(call: Call) -> Results:
    x, axis, indices = call.operand("x"), call.settings["axis"], call.operand("indices")
    if x.dim() == 2 and axis == 0:
        return {"y": F.embedding(indices, x)}
    return {"y": torch.index_select(x, axis, indices.flatten()).unflatten(axis, indices.shape)}


FUNCTIONS: dict[str, Callable[[Call], Results]] = {
    "Batchnorm": norms.batchnorm,
    "BatchnormBackward": norms.batchnorm_backward,
    "BatchnormInference": norms.batchnorm_inference,
    "BatchnormInferenceVarianceExt": norms.batchnorm_inference,
    "ConvolutionBwd": windows.convolution,
    "ConvolutionFwd": windows.convolution,
    "ConvolutionWrw": windows.convolution,
    "Gather": gather,
    "Layernorm": norms.layernorm,
    "LayernormBackward": norms.layernorm_backward,
    "Matmul": matmul,
    "Pointwise": pointwise.pointwise,
    "RMSNorm": norms.rmsnorm,
    "RMSNormBackward": norms.rmsnorm_backward,
    "Reduction": reduction,
    "ResampleBwd": windows.pooling_backward,
    "ResampleFwd": windows.pooling,
    "Sdpa": attention.attention,
    "SdpaBackward": attention.attention,
    "Softmax": attention.softmax,
}


def _with_bias(product: Node, after: Node, reads: Counter[int]) -> Node | None:
    """One node for both, if PyTorch's own call for the product takes what `after` adds to it."""
    if product.op not in ("ConvolutionFwd", "Matmul") or after.settings.get("operation") != "add":
        return None
    [(port, result)] = used(product.outputs).items()
    addends = [each for each in used(after.inputs).values() if each is not result]
    if "bias" in product.inputs or not result.is_virtual or reads[result.uid] != 1 or len(addends) != 1:
        return None
    [bias], [total], rank = addends, used(after.outputs).values(), len(result.shape)
    axis = rank - 1 if product.op == "Matmul" else 1
    wanted = [extent if each == axis else 1 for each, extent in enumerate(result.shape)]
    batches = {each.shape[:-2] for each in used(product.inputs).values()}
    takes_one = product.op != "Matmul" or (rank <= 3 and len(batches) == 1)
    if (
        not takes_one
        or total.shape != result.shape
        or [1] * (rank - len(bias.shape)) + [*bias.shape] != wanted
    ):
        return None
    # A sum that the graph keeps wider than its result must not be rounded before the bias joins it.
    if result.data_type != total.data_type:
        return None
    return dataclasses.replace(product, inputs=product.inputs | {"bias": bias}, outputs={port: total})


def calls_of(graph: Graph) -> list[Node]:
    """The graph's nodes, with each bias joined to its convolution or matmul."""
    require(not any(tensor.is_ragged for tensor in graph.tensors.values()), "ragged tensors")
    reads = Counter(tensor.uid for node in graph.nodes for tensor in used(node.inputs).values())
    calls: list[Node] = []
    for node in graph.nodes:
        require(node.op in FUNCTIONS, node.op)
        if calls and (joined := _with_bias(calls[-1], node, reads)):
            calls[-1] = joined
        else:
            calls.append(node)
    return calls
