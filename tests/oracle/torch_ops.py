"""Each node type in terms of PyTorch's own operators. Backward nodes come from autograd."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Json = dict[str, Any]
Tensors = dict[str, torch.Tensor]

NARROW_TYPES = {
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
    "fp8_e4m3_fnuz": torch.float8_e4m3fnuz,
    "fp8_e5m2_fnuz": torch.float8_e5m2fnuz,
}


class Node:
    """A node's settings, the values of its inputs, and the descriptions of all its tensors, by port."""

    def __init__(self, source: Json, values: Tensors, tensors: dict[str, Json]) -> None:
        self.settings = {key: value for key, value in flattened(source).items() if value is not None}
        self.values = values
        self.tensors = tensors

    def __getitem__(self, port: str) -> torch.Tensor:
        return self.values[port]

    def single(self, key: str, default: float) -> float:
        """A setting, narrowed to 32 bits as every reader does."""
        return float(torch.tensor(self.settings.get(key, default), dtype=torch.float32))

    def zeros(self, port: str) -> torch.Tensor:
        return torch.zeros(self.tensors[port]["dims"], dtype=torch.float64)


def flattened(source: Json) -> Json:
    groups = [source.get(key, {}) for key in ("inputs", "outputs", "parameters", "attributes")]
    return {key: value for group in (source, *groups) for key, value in group.items()}


def gradients(function: Callable[..., torch.Tensor], dy: torch.Tensor, **at: torch.Tensor) -> Tensors:
    leaves = [value.clone().requires_grad_() for value in at.values()]
    return dict(zip(at, torch.autograd.grad(function(*leaves), leaves, dy), strict=True))


def padded(node: Node, x: torch.Tensor, value: float = 0) -> torch.Tensor:
    pairs = list(zip(node.settings["pre_padding"], node.settings["post_padding"], strict=True))
    return F.pad(x, [amount for pair in reversed(pairs) for amount in pair], value=value)


def convolve(node: Node, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    if node.settings["conv_mode"] == "CONVOLUTION":
        w = w.flip(list(range(2, w.dim())))
    operator = getattr(F, f"conv{x.dim() - 2}d")
    return operator(
        padded(node, x),
        w,
        None,
        node.settings["stride"],
        0,
        node.settings["dilation"],
        x.shape[1] // w.shape[1],
    )


def matmul(node: Node) -> Tensors:
    a, b = node["a"], node["b"]
    for axis, extent in enumerate(node.tensors["c"]["dims"][:-2]):
        a, b = (operand.repeat_interleave(extent // operand.shape[axis], axis) for operand in (a, b))
    return {"c": a @ b}


def pointwise(node: Node) -> Tensors:
    low, high = node.single("relu_lower_clip", 0), node.single("relu_upper_clip", math.inf)
    swish = node.single("swish_beta", 1)
    functions: dict[str, Callable[..., torch.Tensor]] = {
        "relu": lambda a: (low + F.leaky_relu(a - low, node.single("relu_lower_clip_slope", 0))).clamp(
            max=high
        ),
        "elu": lambda a: F.elu(a, node.single("elu_alpha", 1)),
        "gelu": F.gelu,
        "gelu_approx_tanh": lambda a: F.gelu(a, approximate="tanh"),
        "softplus": lambda a: F.softplus(a, node.single("softplus_beta", 1), threshold=700),
        "swish": lambda a: F.silu(swish * a) / swish,
        "identity": torch.clone,
        "add_square": lambda a, b: torch.addcmul(a, b, b),
        "max_op": torch.maximum,
        "min_op": torch.minimum,
        "neq": torch.ne,
        "binary_select": lambda a, b, c: torch.where(c != 0, a, b),
        "gen_index": lambda a: torch.ones_like(a).cumsum(node.settings["axis_tensor_uid"]) - 1,
    }
    operation = node.settings["operation"]
    name = operation.removeprefix("cmp_").removesuffix("_fwd").removesuffix("_bwd")
    function = functions.get(name) or getattr(torch, name)
    operands = [node[port].expand(node.tensors["out_0"]["dims"]) for port in sorted(node.values)]
    if operation.endswith("_bwd"):
        return gradients(function, operands[0], out_0=operands[1])
    return {"out_0": function(*operands)}


def batchnorm_inference(node: Node) -> Tensors:
    epsilon = float(node["epsilon"]) if "epsilon" in node.values else 1e-300
    variance = node["variance"] if "variance" in node.values else node["inv_variance"] ** -2
    channels = (tensor.flatten() for tensor in (node["mean"], variance, node["scale"], node["bias"]))
    return {"y": F.batch_norm(node["x"], *channels, training=False, eps=epsilon)}


def batchnorm(node: Node) -> Tensors:
    running = {
        "next_running_" + name: node["prev_running_" + name].flatten().clone()
        for name in ("mean", "variance")
        if "prev_running_" + name in node.values
    }
    y, mean, inverse = torch.native_batch_norm(
        node["x"],
        node["scale"].flatten(),
        node["bias"].flatten(),
        running.get("next_running_mean"),
        running.get("next_running_variance"),
        True,
        float(node.values.get("momentum", 0.1)),
        float(node["epsilon"]),
    )
    return {"y": y, "mean": mean, "inv_variance": inverse, **running}


def layernorm(node: Node) -> Tensors:
    shape = node["x"].shape[-node.settings["normalized_dim_count"] :]
    results = torch.native_layer_norm(
        node["x"], shape, node["scale"].reshape(shape), node["bias"].reshape(shape), float(node["epsilon"])
    )
    return dict(zip(("y", "mean", "inv_variance"), results, strict=True))


def rms_axes(x: torch.Tensor, scale: torch.Tensor) -> list[int]:
    first = next(axis for axis in range(1, x.dim()) if x.shape[axis:] == scale.shape[axis:])
    return list(range(first, x.dim()))


def rmsnorm(node: Node) -> Tensors:
    x, epsilon = node["x"], float(node["epsilon"])
    axes = rms_axes(x, node["scale"])
    y = F.rms_norm(x, x.shape[axes[0] :], eps=epsilon) * node["scale"] + node.values.get("bias", 0)
    return {"y": y, "inv_rms": (x.square().mean(axes) + epsilon).rsqrt()}


def norm_backward(forward: Callable[[Node], Tensors]) -> Callable[[Node], Tensors]:
    def backward(node: Node) -> Tensors:
        def function(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
            default = {"epsilon": torch.tensor(1e-5, dtype=torch.float64)}
            return forward(
                Node(node.settings, default | node.values | {"x": x, "scale": scale, "bias": bias}, {})
            )["y"]

        return gradients(function, node["dy"], dx=node["x"], dscale=node["scale"], dbias=node["scale"])

    return backward


def reduction(node: Node) -> Tensors:
    x = node["in"]
    axes = [axis for axis, extent in enumerate(node.tensors["out"]["dims"]) if extent != x.shape[axis]]
    rows = x.movedim(axes, list(range(len(axes)))).flatten(0, len(axes) - 1)
    functions: dict[str, Callable[[], torch.Tensor]] = {
        "add": lambda: rows.sum(0),
        "mul": lambda: rows.prod(0),
        "min": lambda: rows.amin(0),
        "max": lambda: rows.amax(0),
        "avg": lambda: rows.mean(0),
        "amax": lambda: rows.norm(math.inf, 0),
        "norm1": lambda: rows.norm(1, 0),
        "norm2": lambda: rows.norm(2, 0),
        "mul_no_zeros": lambda: rows.masked_fill(rows == 0, 1).prod(0),
    }
    return {"out": functions[node.settings["mode"]]()}


def pool(node: Node, x: torch.Tensor) -> Tensors:
    window = node.settings["window"], node.settings["stride"]
    if node.settings["resample_mode"] == "maxpool":
        filler = -math.inf if node.settings["padding_mode"] == "neg_inf_pad" else 0
        y, winners = getattr(F, f"max_pool{x.dim() - 2}d")(
            padded(node, x, filler), *window, return_indices=True
        )
        positions = torch.arange(x[0, 0].numel()).reshape(x.shape[2:])
        return {"y": y, "index": padded(node, positions, -1).flatten()[winners]}

    def average(image: torch.Tensor) -> torch.Tensor:
        return getattr(F, f"avg_pool{x.dim() - 2}d")(padded(node, image), *window)

    includes_padding = node.settings["resample_mode"] == "avgpool_include_padding"
    return {"y": average(x) / (1 if includes_padding else average(torch.ones_like(x)))}


def alibi_slopes(heads: int) -> list[float]:
    """A geometric series. Heads past a power of two take every other slope of the next power's."""
    whole = 2 ** int(math.log2(heads))
    slopes = [2 ** (-8 * (head + 1) / whole) for head in range(whole)]
    return slopes if whole == heads else slopes + alibi_slopes(2 * whole)[::2][: heads - whole]


def as_attended(node: Node, name: str, operand: torch.Tensor) -> torch.Tensor:
    """With its pages in order, each head as often as it is used, and its scale undone."""
    heads = node.tensors["q"]["dims"][1]
    if (table := node.values.get("page_table_" + name)) is not None:
        operand = operand[table[:, 0, :, 0].long()].transpose(1, 2).flatten(2, 3)
    descale = node.values.get("descale_" + name, torch.ones(1, 1, 1, 1))
    operand, descale = (each.repeat_interleave(heads // each.shape[1], 1) for each in (operand, descale))
    return operand * descale


def attend(node: Node, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> Tensors:
    q, k, v = as_attended(node, "q", q), as_attended(node, "k", k), as_attended(node, "v", v)
    settings = node.settings
    queries = node.values.get("seq_len_q", torch.tensor(q.shape[2])).reshape(-1, 1, 1, 1)
    keys = node.values.get("seq_len_kv", torch.tensor(k.shape[2])).reshape(-1, 1, 1, 1)
    i, j = torch.arange(q.shape[2])[:, None], torch.arange(k.shape[2])
    distance = j - i - (keys - queries if settings["diagonal_alignment"] == "BOTTOM_RIGHT" else 0)
    in_band = (distance >= -settings.get("left_bound", math.inf)) & (
        distance <= settings.get("right_bound", math.inf)
    )
    if settings["alibi_mask"]:
        mask = mask + torch.tensor(alibi_slopes(q.shape[1]), dtype=torch.float64).reshape(-1, 1, 1) * (j - i)
    mask = torch.where(in_band & (i < queries) & (j < keys), mask, -math.inf)
    if "sink_token" in node.values:
        # One more key, which is zero, as its value is, and so has the sink for its score.
        rows = q.shape[:3]
        mask = torch.cat([mask.expand(*rows, k.shape[2]), node["sink_token"].expand(*rows, 1)], -1)
        k, v = F.pad(k, [0, 0, 0, 1]), F.pad(v, [0, 0, 0, 1])
    scale = node.single("attn_scale_value", 0) or None
    o = F.scaled_dot_product_attention(q, k, v, mask, scale=scale)
    o = o * node.values.get("scale_s", 1) * node.values.get("descale_s", 1)
    scores = q @ k.mT * (scale or q.shape[3] ** -0.5) + mask
    return {
        "o": o * node.values.get("scale_o", 1),
        "stats": scores.logsumexp(-1),
        "amax_s": (scores - scores.amax(-1, keepdim=True)).exp().nan_to_num().max(),
        "amax_o": o.abs().max(),
    }


def attention_operands(node: Node) -> Tensors:
    mask = node.values.get("attn_mask", torch.zeros(1, dtype=torch.float64))
    return {"dq": node["q"], "dk": node["k"], "dv": node["v"], "dbias": mask}


def rope(node: Node) -> Tensors:
    y, angles = node["x"].clone(), node["freqs"]
    length = angles.shape[-1]
    segment = y.narrow(-1, node.settings.get("rope_offset_ext", y.shape[-1] - length), length)
    first, second = segment.chunk(2, -1)
    segment.copy_(segment * angles.cos() + torch.cat([-second, first], -1) * angles.sin())
    return {"y": y * node.single("output_scale", 1)}


def dequantize(node: Node) -> Tensors:
    scale = node["scale"]
    for axis, block in enumerate(node.settings["block_size"], -len(node.settings["block_size"])):
        scale = scale.repeat_interleave(block, axis).narrow(axis, 0, node["x"].shape[axis])
    return {"y": node["x"] * (2**-scale if node.settings.get("is_negative_scale") else scale)}


def quantize(node: Node) -> Tensors:
    narrow = NARROW_TYPES[node.tensors["y"]["data_type"]]
    blocks = node["x"].unflatten(-1, (-1, node.settings["block_size"]))
    scale = blocks.abs().amax(-1, keepdim=True) / torch.finfo(narrow).max
    if node.tensors["scale"]["data_type"] == "fp8_e8m0":
        scale = scale.log2().ceil().exp2()
    return {"y": (blocks / scale).to(narrow), "scale": scale}


def grouped_matmul(node: Node, weight: torch.Tensor) -> torch.Tensor:
    tokens, mode = node["token"][0], node.settings.get("mode")
    if mode == "gather":
        tokens = tokens[node["token_index"].flatten().long()]
    groups = torch.bucketize(torch.arange(len(tokens)), node["first_token_offset"].flatten(), right=True) - 1
    rows = torch.einsum("rk,rkn->rn", tokens, weight[groups % len(weight)]) * (groups >= 0)[:, None]
    if mode == "scatter":
        rows = rows[(node["token_index"] * node.settings["top_k"] + node["token_ks"]).flatten().argsort()]
    return rows[None]


OPS: dict[str, Callable[[Node], Tensors]] = {
    "ConvolutionFwd": lambda n: {"y": convolve(n, n["x"], n["w"])},
    "ConvolutionBwd": lambda n: gradients(lambda x: convolve(n, x, n["w"]), n["dy"], dx=n.zeros("dx")),
    "ConvolutionWrw": lambda n: gradients(lambda w: convolve(n, n["x"], w), n["dy"], dw=n.zeros("dw")),
    "Matmul": matmul,
    "MoeGroupedMatmul": lambda n: {"output": grouped_matmul(n, n["weight"])},
    "MoeGroupedMatmulBwd": lambda n: gradients(
        lambda w: grouped_matmul(n, w), n["doutput"], dweight=n.zeros("dweight")
    ),
    "Pointwise": pointwise,
    "BatchnormInference": batchnorm_inference,
    "BatchnormInferenceVarianceExt": batchnorm_inference,
    "Batchnorm": batchnorm,
    "BatchnormBackward": norm_backward(batchnorm),
    "Layernorm": layernorm,
    "LayernormBackward": norm_backward(layernorm),
    "RMSNorm": rmsnorm,
    "RMSNormBackward": norm_backward(rmsnorm),
    "Reduction": reduction,
    "ResampleFwd": lambda n: pool(n, n["x"]),
    "ResampleBwd": lambda n: gradients(lambda x: pool(n, x)["y"], n["dy"], dx=n["x"]),
    "Sdpa": lambda n: attend(n, *attention_operands(n).values()),
    "SdpaBackward": lambda n: gradients(lambda *all: attend(n, *all)["o"], n["do"], **attention_operands(n)),
    "Softmax": lambda n: {"s": n["p"].softmax(-1), "stats": n["p"].logsumexp(-1, keepdim=True)},
    "Rope": rope,
    "Gather": lambda n: {"y": n["x"].index_select(n.settings["axis"], n["indices"].flatten().long())},
    "BlockScaleDequantize": dequantize,
    "BlockScaleQuantize": quantize,
}
