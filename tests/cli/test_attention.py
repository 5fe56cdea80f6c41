"""Attention as hipDNN's trees hold it: ragged, paged and scaled, through golden data and the bridge."""

import struct

import pytest
from harness import claimgate, graph, run, tensor
from rocm import MIOPEN, StandIn

UNUSED_INPUTS = """attn_mask scale seq_len_q seq_len_kv seed offset dropout_mask dropout_scale page_table_k
    page_table_v block_mask sink_token descale_q descale_k descale_v descale_s scale_s scale_o"""
UNUSED_OUTPUTS = "stats max sum_exp rng_dump amax_s amax_o"
SETTINGS = {
    **dict.fromkeys(["alibi_mask", "padding_mask", "causal_mask", "causal_mask_bottom_right"], False),
    **dict.fromkeys(["generate_stats", "dropout_probability", "attn_scale_value", "max_seq_len_kv"]),
    **{"left_bound": None, "right_bound": 0, "diagonal_alignment": "TOP_LEFT"},
    **{"mma_core_mode": "unset", "implementation": "AUTO"},
}
BATCHES, HEADS, ROWS, DEPTH = 3, 4, 24, 16
TOKEN = HEADS * DEPTH
SHAPE = [BATCHES, HEADS, ROWS, DEPTH]
BY_TOKEN = [ROWS * TOKEN, DEPTH, TOKEN, 1]
PORTS = {"q": 0, "k": 1, "v": 2, "o": 3}
OFFSETS = 9


def attention(more=(), each=None, **settings):
    """`more` are further tensors, named after their ports. `each` changes q, k, v and o, or some of them."""
    tensors = [
        tensor(uid, name, SHAPE, "bfloat16") | (each or {}).get(name, {}) for name, uid in PORTS.items()
    ]
    tensors += more
    uids = {each["name"]: each["uid"] for each in tensors}

    def ports(names):
        return {f"{name}_tensor_uid": uids.get(name) for name in names.split()}

    totals = " ".join(name for name in uids if name.startswith("cu_"))
    node = {
        "type": "SdpaAttributes",
        "inputs": ports(f"q k v {UNUSED_INPUTS} {totals}"),
        "outputs": ports(f"o {UNUSED_OUTPUTS}"),
        "attributes": SETTINGS | settings,
    }
    return graph("attention", [node], tensors)


def counts(uid, name, length=BATCHES):
    return tensor(uid, name, [length, 1, 1, 1], "int32")


def ragged(*more, **layout):
    own = {"strides": BY_TOKEN, "ragged_offset_tensor_uid": OFFSETS, "ragged_offset_multiplier": TOKEN}
    return attention([counts(OFFSETS, "offsets", BATCHES + 1), *more], dict.fromkeys(PORTS, own | layout))


def paged():
    cache = {"dims": [11, 2, 8, DEPTH], "strides": [16 * DEPTH, DEPTH, 2 * DEPTH, 1]}
    tables = [
        tensor(uid, f"page_table_{name}", [BATCHES, 1, 5, 1], "int32") for uid, name in [(4, "k"), (5, "v")]
    ]
    more = [
        *tables,
        counts(6, "seq_len_q"),
        counts(7, "seq_len_kv"),
        tensor(8, "sink_token", [1, HEADS, 1, 1]),
    ]
    settings = {"max_seq_len_kv": 40, "left_bound": 12, "diagonal_alignment": "BOTTOM_RIGHT"}
    return attention(more, {"k": cache, "v": cache}, **settings)


def in_fp8():
    names = ["descale_q", "descale_k", "descale_v", "descale_s", "scale_s", "scale_o", "amax_s", "amax_o"]
    scales = [tensor(uid, name, [1, 1, 1, 1]) for uid, name in enumerate(names, 4)]
    return attention(scales, dict.fromkeys("qkv", {"data_type": "fp8_e4m3"}))


GRAPHS = {
    "ragged": ragged(),
    "ragged_with_lengths": ragged(counts(4, "seq_len_q"), counts(5, "seq_len_kv")),
    "positions_first": ragged(dims=[BATCHES, ROWS, HEADS, DEPTH], strides=[ROWS * TOKEN, TOKEN, DEPTH, 1]),
    "cumulative": attention([counts(4, "cu_seq_len_q", 4), counts(5, "cu_seq_len_kv", 4)]),
    "paged": paged(),
    "fp8": in_fp8(),
    "alibi": attention(alibi_mask=True),
}
WRITTEN_BY = {"generator": "a test", "reference_source": "claimgate"}


@pytest.fixture
def through_the_bridge(tree, tmp_path):
    rocm = StandIn(tmp_path / "stand-in.log")

    def gate(*parts, mode, code):
        flags = ["--plugin", MIOPEN, "--only-engine", "MIOPEN_ENGINE", "--verification-mode", mode]
        return run(tree, *flags, env=rocm.playing(*parts), code=code).record("A")

    yield gate
    assert rocm.complaints() == []


@pytest.mark.parametrize("name", GRAPHS)
def test_a_right_engine_passes_and_a_wrong_one_fails(tree, through_the_bridge, name):
    tree.single("A", content=GRAPHS[name], **WRITTEN_BY)
    assert through_the_bridge(mode="cpu", code=0)["oracle"] == "cpu"
    assert through_the_bridge("miopen:wrong", mode="cpu", code=1)["outcome"] == "mismatch"

    claimgate("golden", "write", tree, code=0)
    claimgate("golden", "check", tree, code=0)
    claimgate("lint", tree, "--for", "hipdnn", code=0)
    assert through_the_bridge(mode="golden", code=0)["oracle"] == "golden"
    assert through_the_bridge("miopen:writes-nothing", mode="golden", code=1)["outcome"] == "mismatch"


def test_a_ragged_golden_file_holds_the_packed_rows(tree, through_the_bridge):
    offsets = [0, 5, 5, 29]
    fill = {str(OFFSETS): {"kind": "values", "values": offsets}}
    tree.single("A", content=ragged(), format_version=2, inputs=fill)
    claimgate("golden", "write", tree, code=0)
    assert (tree / f"A/A.tensor{OFFSETS}.bin").read_bytes() == struct.pack("<4i", *offsets)
    assert {(tree / f"A/A.tensor{uid}.bin").stat().st_size for uid in PORTS.values()} == {29 * TOKEN * 2}
    through_the_bridge(mode="golden", code=0)

    (tree / "A/A.tensor0.bin").write_bytes(bytes(28 * TOKEN * 2))
    assert "[golden-size]" in claimgate("lint", tree, code=1).out


@pytest.mark.parametrize(
    ("offsets", "complaint"),
    [([0, 30, 31, 32], "may have 0 to 24"), ([0, 9, 5, 12], "-4 rows"), ([0, 0, 0, 0], "any rows")],
)
def test_offsets_that_cannot_be_are_named(tree, offsets, complaint):
    fill = {str(OFFSETS): {"kind": "values", "values": offsets}}
    tree.single("A", content=ragged(), format_version=2, inputs=fill)
    assert complaint in claimgate("lint", tree, code=1).out
