"""claimgate import on ONNX models and test cases."""

import math
import random
import re
import subprocess
import sys
import venv
from pathlib import Path

import onnx
import pytest
from harness import BUILD, ROOT, claimgate, require, run
from importing import EXAMPLES, bring, cases_in, onnx_model, onnx_node, onnx_tensor

TEST_DATA = Path("/usr/share/libonnx-testdata/data")
ONEDNN = ("--plugin", "onednn", "--engine", "ONEDNN_ENGINE")


def test_onnxs_own_node_tests_agree_with_our_reference(tree):
    require(TEST_DATA.exists(), "libonnx-testdata")
    result = bring(tree, TEST_DATA / "node")
    whole = int(re.search(r"(\d+) of 932 tests imported whole", result.out)[1])
    assert whole >= 850
    assert f"**{whole} of the 932**" in (ROOT / "bench/README.md").read_text()
    checked = claimgate("golden", "check", tree, code=1).out
    assert int(re.search(r"(\d+) cases checked", checked)[1]) >= 830
    # bench/README.md says how the stored outputs of these differ.
    known = (
        "FLOAT_to_BFLOAT16|window|gridsample_bicubic|roialign|adam_multiple|maxunpool|resize.*align_corners"
    )
    assert all(re.search(known, key) for key in re.findall(r"^FAILED (.*)", checked, re.M))
    assert checked.count("FLOAT_to_BFLOAT16") >= 3
    claimgate("lint", tree, code=0)
    before = tree.snapshot()
    bring(tree, TEST_DATA / "node")
    assert tree.snapshot() == before


def test_resnet50_has_every_convolution_and_matmul_covered(tree):
    result = bring(tree, EXAMPLES / "resnet50.onnx", "--dim", "batch=8")
    assert "122 of 122 ops expressed" in result.out and "arithmetic: 100% verified" in result.out
    cases = cases_in(tree)
    assert sum(case.ops == ["ConvolutionFwd", "add"] for case in cases) == 23
    first = next(case for case in cases if case.ops == ["ConvolutionFwd", "add", "relu_fwd"])
    assert first.dims("x", "w", "bias", "y") == [
        [8, 3, 224, 224],
        [64, 3, 7, 7],
        [1, 64, 1, 1],
        [8, 64, 112, 112],
    ]
    assert any(case.ops == ["ConvolutionFwd", "add", "add", "relu_fwd"] for case in cases)
    [classifier] = [case for case in cases if case.ops[0] == "Matmul"]
    assert (classifier["b"]["dims"], classifier["b"]["strides"]) == ([2048, 1000], [1, 2048])


def test_a_transformer_block_has_its_attention_and_every_matmul_covered(tree):
    result = bring(tree, EXAMPLES / "transformer.onnx", "--dim", "batch=3")
    assert "Left out" not in result.out
    cases = cases_in(tree)
    assert {(*case["a"]["dims"], case["b"]["dims"][-1]) for case in cases if case.ops[0] == "Matmul"} == {
        (64, 3, 256, 768),
        (3, 4, 64, 64, 64),
        (192, 256, 256),
        (3, 64, 256, 1024),
        (3, 64, 1024, 256),
    }
    assert any(case.ops == ["Matmul", "add", "gelu_fwd"] for case in cases)
    [attention] = [case for case in cases if case.ops == ["Sdpa"]]
    assert attention.dims("q", "k", "v", "y") == [[3, 4, 64, 64]] * 4
    assert attention.node["attributes"]["attn_scale_value"] == pytest.approx(1 / 8)


@pytest.mark.parametrize("model", ["resnet50", "transformer"])
def test_a_real_network_goes_to_enforced_claims_in_two_commands(tree, model):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "the oneDNN plugin")
    bring(tree, EXAMPLES / f"{model}.onnx", "--dim", "batch=1")
    run(tree, *ONEDNN, "--write-support-claims", code=0)
    outcomes = run(tree, *ONEDNN, "--require-claims", code=0).records
    held = {r["key"] for r in outcomes if r["engine"] == "ONEDNN_ENGINE" and r["outcome"] == "held"}
    assert held == {case.key for case in cases_in(tree) if case.ops[0] not in ("OnnxModel", "Gather")}
    claimgate("lint", tree, code=0)


def test_attention_in_another_layout_computes_what_its_nodes_do(tree, tmp_path):
    heads, queries, keys, depth = 2, 3, 5, 4
    dims = {
        "q": [1, queries, heads, depth],
        "k": [1, keys, heads, depth],
        "v": [1, heads, keys, depth],
        "mask": [queries, keys],
    }
    draw = random.Random(1)
    data = {name: [draw.randint(-16, 16) / 8 for _ in range(math.prod(dims[name]))] for name in dims}
    q, k, v, mask = data.values()
    y = []
    for h in range(heads):
        for i in range(queries):
            scores = [
                sum(q[(i * heads + h) * depth + d] * k[(j * heads + h) * depth + d] for d in range(depth))
                for j in range(keys)
            ]
            weights = [math.exp(score / 4 + mask[i * keys + j]) for j, score in enumerate(scores)]
            y += [
                sum(w * v[(h * keys + j) * depth + d] for j, w in enumerate(weights)) / sum(weights)
                for d in range(depth)
            ]
    nodes = [
        onnx_node("Transpose", "q", "qt", perm=[0, 2, 1, 3]),
        onnx_node("Transpose", "k", "kt", perm=[0, 2, 3, 1]),
        onnx_node("MatMul", "qt kt", "scores"),
        onnx_node("Div", "scores four", "scaled"),
        onnx_node("Add", "mask scaled", "masked"),
        onnx_node("Softmax", "masked", "weights"),
        onnx_node("MatMul", "weights v", "y"),
    ]
    model = onnx_model(tmp_path / "case/model.onnx", nodes, dims, [onnx_tensor("four", [], [4.0])])
    tensors = model.with_name("test_data_set_0")
    tensors.mkdir()
    for index, name in enumerate(dims):
        (tensors / f"input_{index}.pb").write_bytes(onnx_tensor(name, dims[name], data[name]))
    (tensors / "output_0.pb").write_bytes(onnx_tensor("y", [1, heads, queries, depth], y))

    assert "1 of 1 test imported whole" in bring(tree, model).out
    assert [case.ops for case in cases_in(tree)] == [["Sdpa"]]
    claimgate("golden", "check", tree, code=0)
    # The check can fail: the same graph with a wrong output is another case.
    (tensors / "output_0.pb").write_bytes(onnx_tensor("y", [1, heads, queries, depth], y[::-1]))
    bring(tree, model)
    claimgate("golden", "check", tree, code=1)


def test_an_unbound_dimension_is_an_error_that_names_it(tree, tmp_path):
    model = onnx_model(tmp_path / "m.onnx", [onnx_node("Relu", "x", "y")], {"x": ["batch", -1, 3]})
    error = bring(tree, model, code=2).err
    assert '"batch" of the input "x"' in error and "--dim batch=1 --dim x:1=1" in error
    assert "--dim bach=2" in bring(tree, model, "--dim=batch=2", "--dim=x:1=5", "--dim=bach=2", code=2).err
    bring(tree, model, "--dim", "batch=2", "--dim", "x:1=5")
    assert cases_in(tree)[0].dims("y") == [[2, 5, 3]]


def test_settings_that_are_inputs_give_shapes(tree, tmp_path):
    nodes = [
        onnx_node("Gelu", "x", "a", approximate="tanh"),
        onnx_node("ReduceMean", "a axes", "y", keepdims=0),
    ]
    bring(
        tree, onnx_model(tmp_path / "m", nodes, {"x": [2, 3, 4]}, [onnx_tensor("axes", [1], [-2])], opset=20)
    )
    gelu, _whole, mean = cases_in(tree)
    assert gelu.ops == ["gelu_approx_tanh_fwd"] and mean.dims("y") == [[2, 1, 4]]


@pytest.mark.parametrize(
    "node",
    [
        onnx_node("MaxPool", "x", "y", kernel_shape=[2, 2], dilations=[2, 2]),
        onnx_node(
            "AveragePool", "x", "y", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1
        ),
        onnx_node("Cos", "x", "y"),
    ],
    ids=["dilations", "ceil_mode", "cosine"],
)
def test_what_our_ops_cannot_say_is_left_to_onnx_reference(tree, tmp_path, node):
    bring(tree, onnx_model(tmp_path / "m.onnx", [node], {"x": [1, 2, 5, 5]}))
    [case] = cases_in(tree)
    assert case.metadata["enforcement_level"] == "full" and case.ops[0].startswith("Onnx")


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (onnx_node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[0, 0]), "stride"),
        (onnx_node("Relu", "x", "y", novelty=1), "novelty"),
    ],
)
def test_a_node_that_breaks_its_own_rules_is_left_out(tree, tmp_path, node, reason):
    assert reason in bring(tree, onnx_model(tmp_path / "m.onnx", [node], {"x": [1, 2, 5, 5]}), code=1).out


def test_a_shape_is_never_guessed(tree, tmp_path):
    # From opset 22, a window that would start in the padding after the image is dropped.
    pool = onnx_node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    bring(tree, onnx_model(tmp_path / "a.onnx", [pool], {"x": [1, 1, 5, 5]}, opset=22))
    assert cases_in(tree)[0].dims("y") == [[1, 1, 3, 3]]
    model = onnx_model(tmp_path / "b.onnx", [onnx_node("Relu", "x", "y")], {"x": [2, 3]}, output=[2, 4])
    assert "declares other dims" in bring(tree, model, code=1).out


def test_every_combination_of_extents_is_imported_and_checked(tree, tmp_path):
    model = onnx_model(tmp_path / "m.onnx", [onnx_node("Relu", "x", "y")], {"x": ["batch", "seq"]})
    bring(tree, model, "--dim=batch=1,2", "--dim=seq=3", "--dim=seq=4")
    assert sorted(case["y"]["dims"] for case in cases_in(tree)) == [[1, 3], [1, 4], [2, 3], [2, 4]]
    before = tree.snapshot()
    assert "has 2 of 2 cases" in bring(tree, model, "--check", "--dim=batch=1,2", "--dim=seq=3").out
    assert "has 1 of 2 cases" in bring(tree, model, "--check", "--dim=batch=1,8", "--dim=seq=3", code=1).out
    assert tree.snapshot() == before


def test_a_damaged_model_leaves_the_tree_as_it_was(tree, tmp_path):
    whole = (EXAMPLES / "resnet50.onnx").read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: len(whole) // 2])
    onnx_model(tmp_path / "dangling.onnx", [onnx_node("Relu", "nothing", "y")], {"x": [1]})
    for name, complaint in (("cut.onnx", "cut short"), ("dangling.onnx", '"nothing"')):
        error = bring(tree, EXAMPLES / "training.log", name, code=2).err
        assert f"{name}: " in error and complaint in error
    assert tree.snapshot() == {}


def test_the_node_tests_of_the_newest_onnx_import_whole(tree, tmp_path):
    subprocess.run([sys.executable, ROOT / "bench/onnx_node_tests.py", tmp_path / "node"], check=True)
    counts = re.search(
        r"([\d,]+) of ([\d,]+) tests imported whole", bring(tree, tmp_path / "node").out
    ).groups()
    whole, total = (int(count.replace(",", "")) for count in counts)
    assert whole >= 0.97 * total


def model_of(path, text):
    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text), path)
    return path


def test_a_transposed_convolution_gets_the_size_that_the_specification_gives(tree, tmp_path):
    text = """g (float[1,2,4,5] x, float[2,3,3,3] w) => (float y) {
        t = ConvTranspose<auto_pad="SAME_UPPER", strides=[2,2], output_padding=[1,1]>(x, w)
        y = ReduceSum<keepdims=0>(t) }"""
    bring(tree, model_of(tmp_path / "m.onnx", text))
    [case] = [case for case in cases_in(tree) if case.ops == ["ConvolutionBwd"]]
    assert case.dims("y") == [[1, 3, 8, 10]]


@pytest.mark.parametrize(
    "nodes",
    [
        """k = Constant<value_ints=[5]>()
           picked = NonMaxSuppression(boxes, scores, k)
           some = Cast<to=1>(picked)""",
        """found = NonZero(scores)
           some = Cast<to=1>(found)""",
        """some = If(flag) <then_branch = a () => (float[?,?,?] p) { p = Neg(boxes) },
                            else_branch = b () => (float[?,?,?] q) { q = Neg(scores) }>""",
        """n = Constant<value_int=3>()
           some = Loop(n, flag) <body = b (int64 i, bool go) => (bool on, float[?,?,?] each) {
               on = Identity(go)
               each = Neg(boxes) }>""",
    ],
)
def test_nodes_after_one_whose_shapes_depend_on_the_data_are_imported(tree, tmp_path, nodes):
    text = f"""g (float[1,900,4] boxes, float[1,2,900] scores, bool flag) => (float y) {{
        {nodes}
        bent = Tanh(some)
        y = ReduceMax<keepdims=0>(bent) }}"""
    assert "Left out" not in bring(tree, model_of(tmp_path / "m.onnx", text)).out
    assert ["tanh_fwd"] in [case.ops for case in cases_in(tree)]
    require((BUILD / "lib/claimgate/onnxruntime.so").exists(), "the ONNX Runtime plugin")
    records = run(tree, "--plugin", "onnxruntime", code=0).records
    # The loop's copy of its one flag is too little to compare.
    assert {record["outcome"] for record in records if "/Identity/" not in record["key"]} == {"passed"}


def test_a_missing_or_old_onnx_package_is_an_error_that_gives_the_command(tree, tmp_path):
    model = onnx_model(tmp_path / "m.onnx", [onnx_node("Relu", "x", "y")], {"x": [2]})
    venv.create(tmp_path / "bare")
    error = bring(tree, model, "--python", tmp_path / "bare/bin/python", code=2).err
    assert "m.onnx: " in error and "bare/bin/python -m pip install --upgrade onnx" in error
    assert "pip install onnx" in bring(tree, model, "--python", "no-such-python", code=2).err
    onnx_model(model, [onnx_node("Relu", "x", "y")], {"x": [2]}, opset=999)
    assert "-m pip install --upgrade onnx" in bring(tree, model, code=2).err
    assert tree.snapshot() == {}
