"""The ONNX Runtime plugin, on the real library's CPU provider."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CONDA,
    ROOT,
    add_graph,
    assert_judged,
    claimgate,
    claims_in,
    graph,
    require,
    run,
    tensor,
    write_json,
)

PLUGIN = BUILD / "lib" / "claimgate" / "onnxruntime.so"
LIBRARY = CONDA / "onnxruntime" / "lib" / "libonnxruntime.so.1"
ORT = ("--plugin", "onnxruntime", "--engine-library", LIBRARY)
FAMILIES = ["ConvolutionFwd", "Matmul", "PointwiseUnary", "PointwiseBinary", "PointwiseBackward"]
FAMILIES += ["BatchnormInference", "Layernorm", "RMSNorm", "Reduction", "ResampleFwd", "Sdpa", "Softmax"]


@pytest.fixture(autouse=True)
def onnxruntime():
    require(PLUGIN.exists() and LIBRARY.exists(), "conda-forge's onnxruntime-cpp")


def ports(**uids):
    return {f"{port}_tensor_uid": uid for port, uid in uids.items()}


def pointwise(operation, inputs, out, **settings):
    """Each operand is its dims and type."""
    tensors = [tensor(uid, f"t{uid}", *operand) for uid, operand in enumerate([*inputs, out])]
    operands = ports(**{f"in_{uid}": uid for uid in range(len(inputs))})
    node = {"inputs": {"operation": operation, **operands, **settings}, "outputs": ports(out_0=len(inputs))}
    return graph(operation, [{"type": "PointwiseAttributes", **node}], tensors)


def convolution(x, w, y, types=("float",) * 3, mode="CROSS_CORRELATION"):
    none, ones = [0] * (len(x) - 2), [1] * (len(x) - 2)
    window = {"pre_padding": none, "post_padding": none, "stride": ones, "dilation": ones, "conv_mode": mode}
    node = {"inputs": ports(x=0, w=1), "outputs": ports(y=2), "parameters": window}
    tensors = list(map(tensor, range(3), "xwy", [x, w, y], types))
    return graph("conv", [{"type": "ConvolutionFwdAttributes", **node}], tensors)


def matmul(a, b, c, types=("float",) * 3):
    node = {"type": "MatmulAttributes", "inputs": ports(a=0, b=1), "outputs": ports(c=2)}
    return graph("matmul", [node], list(map(tensor, range(3), "abc", [a, b, c], types)))


def pooling(x, y, window, padding):
    node = {"type": "ResampleFwdAttributes", **ports(x=0, y=1), "window": window, "stride": [1] * len(window)}
    node |= {"pre_padding": padding, "post_padding": padding}
    node |= {"resample_mode": "maxpool", "padding_mode": "zero_pad"}
    return graph("pool", [node], [tensor(0, "x", x), tensor(1, "y", y)])


def attention(queries, keys, heads=(2, 2, 2), depth=8, stats=False, **settings):
    lengths = [queries, keys, keys, queries]
    dims = [[1, count, length, depth] for count, length in zip([*heads, heads[0]], lengths, strict=True)]
    tensors = list(map(tensor, range(4), "qkvo", dims))
    tensors += [tensor(4, "stats", [1, heads[0], queries, 1])] if stats else []
    flags = dict.fromkeys(["alibi_mask", "padding_mask", "causal_mask", "causal_mask_bottom_right"], False)
    node = {"inputs": ports(q=0, k=1, v=2), "outputs": ports(o=3, stats=4 if stats else None)}
    node["attributes"] = {**flags, "diagonal_alignment": "TOP_LEFT", **settings}
    return graph("attention", [{"type": "SdpaAttributes", **node}], tensors)


def with_strides(content, uid, strides):
    content["tensors"][uid]["strides"] = strides
    return content


def between(low, high, *uids):
    return {str(uid): {"kind": "free", "lo": low, "hi": high} for uid in uids}


def test_random_graphs_of_every_family_are_verified_or_meet_a_known_bug():
    explore = ["explore", "--into=found", "--count=400", *(f"--op={name}" for name in FAMILIES), *ORT]
    claimgate(*explore)
    # The bug that a large mean shows would leave no layernorm.
    text = claimgate(*explore, "--passes=exact").out
    for family in FAMILIES:
        assert int(re.search(rf"^ +{family} +\d+ +\d+ +(\d+)", text, re.M)[1]) >= 10, text
    kinds = {bundle.name.split("_")[0] for bundle in Path("found").glob("quick/*")}
    assert kinds <= {"Attention", "ELU", "Layernorm", "Softplus", "TanhGELU"}  # Of examples/onnxruntime-bugs.


ROW = [3, 17]
BYTES = between(-100, 100, 0, 1)
EMPTY_ROWS = {"causal_mask_bottom_right": True}
# What the random graphs leave out, with the fills that make each a test.
UNUSUAL = {
    "flipped_filter": (convolution([1, 2, 6, 7], [3, 2, 2, 3], [1, 3, 5, 5], mode="CONVOLUTION"), {}),
    "int8_convolution": (convolution([1, 2, 6], [3, 2, 3], [1, 3, 4], ["int8", "int8", "int32"]), BYTES),
    "saturating_matmul": (matmul([4, 2], [2, 9], [4, 9], ["int8"] * 3), between(-12, 12, 0, 1)),
    "double_matmul": (matmul([4, 5], [5, 6], [4, 6], ["double"] * 3), {}),
    "fp8_matmul": (matmul([4, 5], [5, 6], [4, 6], ["fp8_e4m3", "fp8_e5m2", "half"]), {}),
    "batches_that_divide": (matmul([2, 6, 3, 4], [4, 3, 4, 5], [4, 6, 3, 5]), {}),
    "stride_of_zero": (with_strides(pointwise("add", [[ROW], [ROW]], [ROW]), 1, [0, 1]), {}),
    "output_wider_than_inputs": (pointwise("mul", [[[17]], [[1, 1]]], [ROW]), {}),
    "gen_index": (pointwise("gen_index", [[[2, 5, 3]]], [[2, 5, 3], "int32"], axis_tensor_uid=1), {}),
    "logical_and": (pointwise("logical_and", [[ROW, "boolean"]] * 2, [ROW, "boolean"]), {}),
    "logical_or": (pointwise("logical_or", [[ROW, "int8"]] * 2, [ROW, "boolean"]), between(-2, 2, 0, 1)),
    "logical_not": (pointwise("logical_not", [[ROW, "boolean"]], [ROW]), {}),
    "saturating_add": (pointwise("add", [[ROW, "int8"]] * 2, [ROW, "int8"]), BYTES),
    "integer_div": (pointwise("div", [[ROW, "int32"]] * 2, [ROW, "int32"]), BYTES | between(2, 9, 1)),
    "to_fp8": (pointwise("identity", [[ROW]], [ROW, "fp8_e4m3"]), between(-600, 600, 0)),
    "leaky_clip": (
        pointwise(
            "relu_fwd", [[ROW]], [ROW], relu_lower_clip=-0.2, relu_upper_clip=0.5, relu_lower_clip_slope=0.1
        ),
        {},
    ),
    "zero_padding_wins": (pooling([1, 2, 4, 4], [1, 2, 5, 5], [2, 2], [1, 1]), between(-2, -1, 0)),
    "negative_scale": (attention(5, 7, attn_scale_value=-0.5), {}),
}


def test_unusual_graphs_are_verified(tree):
    for name, (content, fills) in UNUSUAL.items():
        tree.single(name, content=content, inputs=fills)
    assert run(tree, *ORT, code=0).outcomes() == dict.fromkeys(UNUSUAL, "passed")


def test_a_decline_says_what_is_missing(tree):
    bfloat16 = ["bfloat16"] * 3
    cases = {
        "no_kernel": (matmul([2, 3], [3, 4], [2, 4], bfloat16), "implementation for MatMul"),
        "no_such_form": (pointwise("exp", [[ROW, "int32"]], [ROW, "int32"]), "of operator (Exp)"),
        "no_such_type": (pointwise("abs", [[ROW, "fp6_e2m3"]], [ROW]), "fp6_e2m3"),
        "wide_padding": (pooling([1, 1, 4, 4], [1, 1, 7, 7], [2, 2], [2, 2]), "smaller than the window"),
        "rows_with_no_key_step_by_step": (attention(9, 4, heads=(4, 2, 1), **EMPTY_ROWS), "is masked"),
        "alibi": (attention(4, 4, alibi_mask=True), "alibi_mask"),
    }
    for name, (content, _) in cases.items():
        tree.single(name, content=content)
    result = run(tree, *ORT, code=0)
    for name, (_, reason) in cases.items():
        assert result.record(name)["outcome"] == "declined"
        assert reason in result.record(name)["reason"]


def test_onnx_runtime_rejects_shapes_that_disagree(tree):
    tree.single("inner", content=matmul([2, 3], [4, 5], [2, 5]), expected_rejection=True)
    tree.single("result", content=convolution([1, 2, 6], [3, 2, 3], [1, 3, 5]), expected_rejection=True)
    tree.single("broadcast", content=pointwise("add", [[[2]], [[3]]], [[3]]), expected_rejection=True)
    result = run(tree, *ORT, code=0)
    assert all("ShapeInferenceError" in record["reason"] for record in result.records)
    assert len(result.records) == 3


def test_building_allocates_no_tensor(tree):
    """Each of these graphs has a tensor, or a mask, of terabytes."""
    n = 2**20
    huge = {
        "matmul": matmul([n, n], [n, n], [n, n]),
        "conv": convolution([n, n, 4], [n, n, 1], [n, n, 4]),
        "pool": pooling([1, 1, n, n], [1, 1, n, n], [3, 3], [1, 1]),
        "band": attention(n, n, left_bound=9, right_bound=0),
        "gen_index": pointwise("gen_index", [[[n, n]]], [[n, n]], axis_tensor_uid=0),
    }
    for name, content in huge.items():
        tree.single(name, level="buildable", content=content)
    result = run(tree, *ORT, code=0)
    assert {r["key"]: r["cleared"] for r in result.records} == dict.fromkeys(huge, "buildable")


def test_the_arch_is_spelled_as_onednn_spells_it(monkeypatch):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    require((PLUGIN.parent / "onednn.so").exists(), "oneDNN")
    listing = claimgate("engines", *ORT, "--plugin", "onednn", code=0).out
    arch = {words[0]: words[1] for words in map(str.split, listing.splitlines()) if len(words) > 1}
    assert arch["ORT_CPU"] == arch["ONEDNN_ENGINE"]


def test_the_library_that_was_loaded_is_named(tree):
    tree.single("add", content=add_graph())
    assert str(LIBRARY.resolve()) in run(tree, *ORT, code=0).out
    assert str(LIBRARY.parent) in claimgate("engines", *ORT[:3], LIBRARY.parent, code=0).out
    assert "libonnxruntime" in claimgate("engines", *ORT[:2], code=0).out


def test_a_missing_or_wrong_library_is_an_error(tmp_path):
    missing = claimgate("engines", *ORT[:3], tmp_path)
    assert missing.code != 0
    assert f"ONNX Runtime is not in {tmp_path}" in missing.err
    wrong = claimgate("engines", *ORT[:3], PLUGIN.parent / "example.so")
    assert wrong.code != 0
    assert "does not export OrtGetApiBase" in wrong.err


def test_the_known_bugs_of_onnx_runtime_are_judged():
    assert_judged(run(ROOT / "examples" / "onnxruntime-bugs", *ORT))


def lend_claims(suite, lender, borrower):
    """Makes ORT_CPU's claims for one arch those of another."""
    for sidecar in suite.rglob("*support.json"):
        claims = claims_in(sidecar)
        own = claims.get("ORT_CPU", {})
        for support in [own] if isinstance(own, dict) else [group["support"] for group in own]:
            if lender in support:
                support[borrower] = support.pop(lender)
        write_json(sidecar, {"version": 1, "claims": claims})


def with_claims_for_this_cpu(suite):
    """ONNX Runtime cannot be capped to an older CPU, and its kernels are registered alike on every x86-64
    one. So a CPU that has no claims is held to those of avx2, never to any that it wrote itself."""
    [arch] = [w[1] for w in map(str.split, claimgate("engines", *ORT).out.splitlines()) if "ORT_CPU" in w]
    if not any(f'"{arch}"' in json.dumps(claims_in(f).get("ORT_CPU")) for f in suite.rglob("*support.json")):
        lend_claims(suite, "avx2", arch)
    return suite


@pytest.fixture
def suite(tmp_path):
    return with_claims_for_this_cpu(shutil.copytree(ROOT / "suite", tmp_path / "suite"))


def test_the_suite_holds(suite):
    result = run(suite, *ORT, "--require-engine", "ORT_CPU", code=0)
    held = [record for record in result.records if record["claimed"]]
    assert len(held) > 200
    assert {record["cleared"] for record in held} == {"applicability", "buildable", "full"}


def test_a_borrowed_claim_is_enforced(tree):
    unsupported = matmul([2, 3], [3, 4], [2, 4], ["fp6_e2m3"] * 3)
    tree.single("single", content=unsupported, claims={"ORT_CPU": {"other": ["linux"]}})
    tree.sweep("sweep", ["add"], claims={"ORT_CPU": [{"cases": ["add"], "support": {"other": ["linux"]}}]})
    result = run(tree, *ORT, code=0)
    lend_claims(tree.path, "other", result.record("add")["arch"])
    assert run(tree, *ORT, code=1).outcomes() == {"single": "claim-broken", "add": "held"}


def test_three_plugins_in_one_run_each_answer_for_their_own_claims(suite):
    require((PLUGIN.parent / "onednn.so").exists(), "oneDNN")
    engines = ["ORT_CPU", "ONEDNN_ENGINE", "EXAMPLE_ENGINE"]
    arguments = [*ORT, "--plugin", "onednn", "--plugin", "example", "--tier", "quick"]
    arguments += [word for engine in engines for word in ("--require-engine", engine)]
    capped = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    records = run(suite, *arguments, env=capped, code=0).records

    # A case that oneDNN holds and ONNX Runtime declines is now claimed for both.
    cases = {}
    for record in records:
        cases.setdefault(record["key"], {})[record["engine"]] = record
    false = next(
        by["ORT_CPU"]
        for by in cases.values()
        if by["ONEDNN_ENGINE"]["outcome"] == "held" and by["ORT_CPU"]["outcome"] == "declined"
        if "case_id" in by["ORT_CPU"]
    )
    claims = claims_in(suite / false["sidecar"])
    claim = {"cases": [false["case_id"]], "support": {false["arch"]: ["linux"]}}
    claims.setdefault("ORT_CPU", []).append(claim)
    write_json(suite / false["sidecar"], {"version": 1, "claims": claims})
    result = run(suite, *arguments, f"--filter={false['test_name']}:*Pointwise*", env=capped, code=1)
    failed = [(r["key"], r["engine"], r["outcome"]) for r in result.records if r["fails"]]
    assert failed == [(false["key"], "ORT_CPU", "claim-broken")]
