"""A graph's nodes, as calls of cuDNN's frontend."""

from collections.abc import Callable
from typing import Any

import cudnn

from claimgate.errors import Declined, Failed
from claimgate.graph import Graph, Node
from claimgate.tensor import Tensor

# Any other mode is the name of its method, but for its suffix.
POINTWISE_METHODS = {"max_op": "max", "min_op": "min"}
LEAST_RANK = 3  # cuDNN has no matrix without a batch.
WINDOW_OPS = ("Convolution", "Batchnorm", "Sdpa")
LONE_POOLING = "this plugin can ask cuDNN about a pooling only by itself, and not in a chain"


def data_type_of(name: str) -> cudnn.data_type:
    if not hasattr(cudnn.data_type, name.upper()):
        raise Declined(f"cuDNN has no type {name}")
    return getattr(cudnn.data_type, name.upper())


def is_passed_by_value(tensor: Tensor) -> bool:
    return tensor.value is not None or tensor.is_runtime_scalar


class Lowering:
    """Adds a graph to an empty one of the frontend's. Each tensor keeps its uid."""

    def __init__(self, graph: Graph, target: Any) -> None:  # noqa: ANN401
        self.graph, self.target = graph, target
        self.made: dict[int, Any] = {}
        scalar_ports = ("epsilon", "momentum")
        self.on_host = {each.uid for each in graph.tensors.values() if is_passed_by_value(each)}
        self.on_host |= {
            x.uid for node in graph.nodes for port in scalar_ports if (x := node.inputs.get(port))
        }
        # All of a node's tensors must have one rank. Axes of 1 in front change no layout.
        self.rank = max(len(each.shape) for each in graph.tensors.values())
        if not any(node.op.startswith(WINDOW_OPS) for node in graph.nodes):
            self.rank = max(self.rank, LEAST_RANK)

    def add_nodes(self) -> None:
        for node in self.graph.nodes:
            if node.op not in RULES:
                raise (
                    Declined(f"cuDNN has no {node.op}") if "Resample" not in node.op else Failed(LONE_POOLING)
                )
            ports = {port: tensor and self.input(tensor) for port, tensor in node.inputs.items()}
            results = RULES[node.op](
                self, node, ports, {"compute_data_type": data_type_of(node.compute_type)}
            )
            for port, tensor in node.outputs.items():
                if tensor and results.get(port) is None:
                    raise Declined(f"cuDNN's {node.op} does not give {port} here")
                if tensor:
                    self.output(results[port], tensor)

    def layout(self, tensor: Tensor) -> tuple[list[int], list[int]]:
        added = self.rank - len(tensor.shape)
        outermost = max(
            [1, *(extent * step for extent, step in zip(tensor.shape, tensor.strides, strict=True))]
        )
        return [*[1] * added, *tensor.shape], [*[outermost] * added, *tensor.strides]

    def input(self, tensor: Tensor) -> Any:  # noqa: ANN401
        if tensor.uid not in self.made:
            made = self.target.tensor(
                *self.layout(tensor),
                data_type_of(tensor.data_type),
                is_pass_by_value=tensor.uid in self.on_host,
            )
            self.name(made, tensor)
        return self.made[tensor.uid]

    def output(self, made: Any, tensor: Tensor) -> None:  # noqa: ANN401
        dims, strides = self.layout(tensor)
        made.set_dim(dims).set_stride(strides).set_data_type(data_type_of(tensor.data_type))
        self.name(made.set_output(not tensor.is_virtual), tensor)

    def name(self, made: Any, tensor: Tensor) -> None:  # noqa: ANN401
        self.made[tensor.uid] = made.set_uid(tensor.uid).set_name(tensor.name or f"t{tensor.uid}")
        if tensor.ragged_offsets is not None:
            made.set_ragged_offset(self.input(self.graph.tensors[tensor.ragged_offsets]))
            made.set_ragged_offset_multiplier(tensor.ragged_multiplier)


Ports = dict[str, Any]
Rule = Callable[[Lowering, Node, Ports, dict[str, Any]], Ports]
RULES: dict[str, Rule] = {}


def rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def named(names: str, results: list[Any]) -> Ports:
    return dict(zip(names.split(), results, strict=False))


def phase_for(node: Node, statistic: str) -> cudnn.norm_forward_phase:
    return (
        cudnn.norm_forward_phase.TRAINING if node.outputs[statistic] else cudnn.norm_forward_phase.INFERENCE
    )


@rule("ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw")
def convolution(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    method, operands = {
        "ConvolutionFwd": ("conv_fprop", ("x", "w")),
        "ConvolutionBwd": ("conv_dgrad", ("dy", "w")),
        "ConvolutionWrw": ("conv_wgrad", ("x", "dy")),
    }[node.op]
    modes = cudnn._pybind_module.convolution_mode
    window = {key: node.settings[key] for key in ("pre_padding", "post_padding", "stride", "dilation")}
    mode = modes.CONVOLUTION if node.settings["conv_mode"] == "CONVOLUTION" else modes.CROSS_CORRELATION
    result = getattr(to.target, method)(
        *(x[port] for port in operands), **window, convolution_mode=mode, **common
    )
    return dict.fromkeys(node.outputs, result)


@rule("Matmul")
def matmul(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    return {"c": to.target.matmul(x["a"], x["b"], **common)}


@rule("MoeGroupedMatmul")
def grouped_matmul(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    mode = getattr(cudnn.moe_grouped_matmul_mode, node.settings["mode"].upper())
    return {"output": to.target.moe_grouped_matmul(**x, mode=mode, top_k=node.settings["top_k"], **common)}


@rule("MoeGroupedMatmulBwd")
def grouped_matmul_backward(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    return {"dweight": to.target.moe_grouped_matmul_bwd(**x, **common)}


@rule("Pointwise")
def pointwise(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    settings, mode = node.settings, node.settings["operation"]
    method = POINTWISE_METHODS.get(mode, mode.removesuffix("_fwd").replace("_bwd", "_backward"))
    keywords = {}
    if method.startswith("relu"):
        keywords = {"negative_slope": settings["relu_lower_clip_slope"]}
        keywords |= {"lower_clip": settings["relu_lower_clip"], "upper_clip": settings["relu_upper_clip"]}
    elif method.startswith("swish"):
        keywords = {"swish_beta": settings["swish_beta"]}
    elif method == "gen_index":
        source = node.inputs["in_0"]
        assert source
        keywords = {"axis": (settings["axis"] or 0) + to.rank - len(source.shape)}
    elif settings["elu_alpha" if method.startswith("elu") else "softplus_beta"] not in (None, 1):
        raise Declined(f"cuDNN's frontend takes no setting for {method}")
    operands = [each for each in x.values() if each is not None]
    return {"out_0": getattr(to.target, method)(*operands, **keywords, **common)}


@rule("Reduction")
def reduction(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    return {
        "out": to.target.reduction(
            x["in"], getattr(cudnn.reduction_mode, node.settings["mode"].upper()), **common
        )
    }


@rule("BatchnormInference", "BatchnormInferenceVarianceExt")
def batchnorm_inference(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    if "inv_variance" not in x:
        raise Declined("cuDNN's batchnorm takes an inverse variance, and no variance with an epsilon")
    return {
        "y": to.target.batchnorm_inference(
            x["x"], x["mean"], x["inv_variance"], x["scale"], x["bias"], **common
        )
    }


@rule("Batchnorm")
def batchnorm(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    running = x["prev_running_mean"], x["prev_running_variance"]
    results = to.target.batchnorm(
        x["x"], x["scale"], x["bias"], *running, x["epsilon"], x["momentum"], **common
    )
    return named("y mean inv_variance next_running_mean next_running_variance", results)


def saved_statistics(node: Node, x: Ports) -> tuple[Any, Any]:
    if x["mean"] is None or x["inv_variance"] is None:
        raise Declined(f"cuDNN's {node.op} needs the saved mean and inverse variance")
    return x["mean"], x["inv_variance"]


@rule("BatchnormBackward", "LayernormBackward")
def norm_backward(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    method = to.target.batchnorm_backward if node.op == "BatchnormBackward" else to.target.layernorm_backward
    return named("dx dscale dbias", method(x["dy"], x["x"], x["scale"], *saved_statistics(node, x), **common))


@rule("Layernorm")
def layernorm(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    results = to.target.layernorm(
        phase_for(node, "mean"), x["x"], x["scale"], x["bias"], x["epsilon"], **common
    )
    return named("y mean inv_variance", results)


@rule("RMSNorm")
def rms_norm(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    results = to.target.rmsnorm(
        phase_for(node, "inv_rms"), x["x"], x["scale"], x["bias"], x["epsilon"], **common
    )
    return named("y inv_rms", results)


@rule("RMSNormBackward")
def rms_norm_backward(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    has_dbias = node.outputs["dbias"] is not None
    return named(
        "dx dscale dbias",
        to.target.rmsnorm_backward(x["dy"], x["x"], x["scale"], x["inv_rms"], has_dbias, **common),
    )


@rule("Rope")
def rope(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    if node.settings["rope_offset_ext"] is not None:
        raise Declined("cuDNN's Rope takes no offset")
    scale = 1.0 if node.settings["output_scale"] is None else node.settings["output_scale"]
    return {"y": to.target.rope(x["x"], x["freqs"], scale, node.settings["rope_dim"], **common)}


@rule("BlockScaleDequantize")
def dequantize(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    x["scale"].set_reordering_type(cudnn.tensor_reordering.F8_128x4)
    size, is_negative = node.settings["block_size"], node.settings["is_negative_scale"]
    return {"y": to.target.block_scale_dequantize(x["x"], x["scale"], size, is_negative, **common)}


@rule("BlockScaleQuantize")
def quantize(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    settings, source = node.settings, node.inputs["x"]
    assert source
    axis = (
        None
        if settings["axis"] is None
        else settings["axis"] % len(source.shape) + to.rank - len(source.shape)
    )
    results = to.target.block_scale_quantize(
        x["x"], settings["block_size"], axis, settings["transpose"], **common
    )
    results[1].set_reordering_type(cudnn.tensor_reordering.F8_128x4)
    return named("y scale", results)


def attention_keywords(node: Node, x: Ports) -> dict[str, Any]:
    """Takes from `x` each port that it uses. Its bounds have the earlier meaning, and cuDNN's the later."""
    settings, query = node.settings, node.inputs["q"]
    assert query
    left, right = (
        None if settings[key] in (None, -1) else settings[key] for key in ("left_bound", "right_bound")
    )
    is_at_bottom = settings["diagonal_alignment"] == "BOTTOM_RIGHT" or settings["causal_mask_bottom_right"]
    is_causal = settings["causal_mask"] or settings["causal_mask_bottom_right"]
    scale = query.shape[-1] ** -0.5 if settings["attn_scale_value"] is None else settings["attn_scale_value"]
    keywords = {
        "attn_scale": x.pop("scale") or scale,
        "bias": x.pop("attn_mask"),
        "use_alibi_mask": settings["alibi_mask"],
        "use_padding_mask": x["seq_len_q"] is not None or x["seq_len_kv"] is not None,
        "diagonal_alignment": getattr(
            cudnn.diagonal_alignment, "BOTTOM_RIGHT" if is_at_bottom else "TOP_LEFT"
        ),
        "diagonal_band_left_bound": None if left is None else left + 1,
        "diagonal_band_right_bound": 0 if right is None and is_causal else right,
    }
    if settings["dropout_probability"]:
        keywords["dropout"] = (settings["dropout_probability"], x.pop("seed", None), x.pop("offset", None))
    return keywords | {port: x.pop(port) for port in ("q", "k", "v", "seq_len_q", "seq_len_kv")}


def refuse_other_ports(x: Ports) -> None:
    if others := [port for port, tensor in x.items() if tensor is not None]:
        raise Declined(f"this plugin does not give {', '.join(others)} to cuDNN's attention")


@rule("Sdpa")
def attention(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    keywords = attention_keywords(node, x) | common | {"generate_stats": node.outputs["stats"] is not None}
    keywords |= {f"paged_attention_{side}_table": x.pop(f"page_table_{side}", None) for side in "kv"}
    keywords |= {
        "paged_attention_max_seq_len_kv": node.settings["max_seq_len_kv"],
        "sink_token": x.pop("sink_token", None),
    }
    scales = ("descale_q", "descale_k", "descale_v", "descale_s", "scale_s", "scale_o")
    if all(port in x for port in scales):
        keywords |= {
            f"{side}_bound": keywords.pop(f"diagonal_band_{side}_bound") for side in ("left", "right")
        }
        keywords |= {port: x.pop(port) for port in scales}
        refuse_other_ports(x)
        return named("o stats amax_s amax_o", to.target.sdpa_fp8(**keywords))
    refuse_other_ports(x)
    return named("o stats", to.target.sdpa(**keywords))


@rule("SdpaBackward")
def attention_backward(to: Lowering, node: Node, x: Ports, common: dict[str, Any]) -> Ports:
    keywords = attention_keywords(node, x) | {"o": x.pop("o"), "dO": x.pop("do"), "stats": x.pop("stats")}
    refuse_other_ports(x)
    dbias = node.outputs["dbias"] and to.input(node.outputs["dbias"])
    return named("dq dk dv", to.target.sdpa_backward(**keywords, dBias=dbias, **common)) | {"dbias": dbias}
