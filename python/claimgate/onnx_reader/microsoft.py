"""The shapes of ONNX Runtime's own ops, which the onnx package does not know."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from claimgate.onnx_reader.library import Site, inferred
from claimgate.onnx_reader.model import Dims, Value


def _like_first(site: Site, dims: Dims | None = None) -> Value:
    return Value(site[0].element, site.dims(0) if dims is None else dims)


def _with_width(site: Site, width: int) -> Value:
    return _like_first(site, [*site.dims(0)[:-1], width])


def _past(site: Site, index: int) -> int:
    return site.dims(index)[2] if site.has(index) else 0


def _multi_head_attention(site: Site) -> list[Value]:
    """k and v have their heads on axis 1, or side by side on the last. Other forms pack their operands."""
    if not site.has(2):
        return []
    heads = site.setting("num_heads")
    k, v = (
        dims if len(dims) == 4 else [dims[0], heads, dims[1], dims[2] // heads]
        for dims in map(site.dims, (1, 2))
    )
    k[2] = v[2] = k[2] + _past(site, 6)
    return [
        _with_width(site, v[3] if len(site.dims(0)) == 4 else heads * v[3]),
        _like_first(site, k),
        _like_first(site, v),
    ]


def _group_query_attention(site: Site) -> list[Value]:
    batch, queries, width = site.dims(0)
    heads, kv_heads = site.setting("num_heads"), site.setting("kv_num_heads")
    depth = width // (heads if site.has(1) else heads + 2 * kv_heads)
    # A cache may have room to spare, and then keeps its size.
    total, past = site[6].array, _past(site, 3)
    length = past + queries if total is None else max(past, int(total.flat[0]))
    return [_with_width(site, heads * depth), *[_like_first(site, [batch, kv_heads, length, depth])] * 2]


def _fused_matmul(site: Site) -> list[Value]:
    a, b = site.dims(0), site.dims(1)
    if min(len(a), len(b)) < 2 or site.setting("transBatchA") or site.setting("transBatchB"):
        return []
    dims = [
        *np.broadcast_shapes(a[:-2], b[:-2]),
        a[-1 if site.setting("transA") else -2],
        b[-2 if site.setting("transB") else -1],
    ]
    return [Value(site[2 if site.node.op_type.endswith("ToFloat") else 0].element, dims)]


def _embedding(site: Site) -> list[Value]:
    embedded = Value(site[2].element, [*site.dims(0), site.dims(2)[1]])
    return [embedded, Value(TensorProto.INT32, site.dims(0)[:1]), embedded]


def _channels_last_convolution(site: Site) -> list[Value]:
    usual = [Value(site[0].element, [dims[0], dims[-1], *dims[1:-1]]) for dims in map(site.dims, (0, 1))]
    batch, channels, *plane = inferred(replace(site, inputs=[*usual]), "Conv")[0].dims or []
    return [_like_first(site, [batch, *plane, channels])]


_GROUPS: dict[str, Callable[[Site], list[Value]]] = {
    "Attention": lambda site: [
        _with_width(site, site.setting("qkv_hidden_sizes", [site.dims(1)[1] // 3] * 3)[2])
    ],
    "DequantizeLinear": lambda site: [Value(site[1].element, site.dims(0))],
    "QuantizeLinear": lambda site: [
        Value(site[2].element if site.has(2) else TensorProto.UINT8, site.dims(0))
    ],
    "EmbedLayerNormalization": _embedding,
    "FusedConv": lambda site: inferred(replace(site, inputs=site.inputs[:2]), "Conv"),
    "FusedGemm": lambda site: inferred(site, "Gemm"),
    "FusedMatMul DynamicQuantizeMatMul MatMulIntegerToFloat": _fused_matmul,
    "GroupQueryAttention": _group_query_attention,
    "MatMulNBits": lambda site: [_with_width(site, site.setting("N"))],
    "MultiHeadAttention": _multi_head_attention,
    "NhwcConv": _channels_last_convolution,
    "QLinearAdd QLinearMul": lambda site: [
        _like_first(site, list(np.broadcast_shapes(site.dims(0), site.dims(3))))
    ],
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": lambda site: [
        _like_first(site),
        Value(),
        Value(),
        _like_first(site),
    ],
    "BiasAdd BiasGelu BiasSoftmax FastGelu Gelu GroupNorm QLinearLeakyRelu QLinearSigmoid QLinearSoftmax "
    "QuickGelu RotaryEmbedding": lambda site: [_like_first(site)],
}
# By domain and op.
RULES = {("com.microsoft", op): rule for ops, rule in _GROUPS.items() for op in ops.split()}
RULES["", "SimplifiedLayerNormalization"] = lambda site: [_like_first(site)]
