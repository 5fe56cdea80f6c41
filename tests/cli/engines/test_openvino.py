"""The OpenVINO plugin, on the real library."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, add_graph, assert_judged, claimgate, entry, matmul_graph, python_with, run
from importing import bring
from onnx import TensorProto, helper, numpy_helper
from projects import ENGINE, encoder, manifest, model, save, sync

IN_FLOAT = ["--engine-option", "openvino:INFERENCE_PRECISION_HINT=f32"]


@pytest.fixture
def openvino():
    return ["--plugin", "openvino", "--python", python_with("numpy")]


def test_a_model_is_verified_with_its_weights_as_constants_and_its_kernels_named(openvino):
    encoder(layers=1)
    bring("graphs", "net.onnx", "--dim=batch=1", "--dim=seq=4")
    result = run("graphs", *openvino, *IN_FLOAT, "--only-engine", "OPENVINO_CPU", code=0)
    assert set(result.outcomes().values()) == {"passed"}
    [whole] = [record for record in result.records if "OnnxModel" in record["key"]]
    assert re.search(r"FullyConnected:(?!undef)\w+_f32", whole["implementation"])


def test_weights_of_four_bits_arrive_as_onnx_packs_them(openvino):
    random = np.random.default_rng(0)
    weights = {"w": random.integers(0, 256, (8, 2, 16), np.uint8), "s": random.random(16, np.float32) + 0.5}
    node = helper.make_node(
        "MatMulNBits", ["x", "w", "s"], ["y"], domain="com.microsoft", K=64, N=8, bits=4, block_size=32
    )
    save("q.onnx", [node], {"x": [1, 3, 64]}, {"y": [1, 3, 8]}, weights, [("com.microsoft", 1)])
    bring("graphs", "q.onnx")
    flags = ["--engine-option", "DYNAMIC_QUANTIZATION_GROUP_SIZE=0", "--only-engine", "OPENVINO_CPU"]
    assert set(run("graphs", *openvino, *IN_FLOAT, *flags, code=0).outcomes().values()) == {"passed"}


def test_an_op_that_it_lacks_is_declined_and_a_graph_that_it_cannot_hold_is_not(openvino, tree):
    save(
        "m.onnx",
        [helper.make_node("Mystery", ["x"], ["y"], domain="my")],
        {"x": [4]},
        {"y": [4]},
        {},
        [("my", 1)],
    )
    bring(tree, "m.onnx")
    tree.single("Huge", "applicability", content=add_graph("Huge", (1 << 20, 1 << 20)))
    outcomes = run(tree, *openvino, code=0).outcomes("OPENVINO_CPU")
    assert outcomes.pop("Huge") == "support-unknown" and list(outcomes.values()) == ["declined"]


def test_the_optimized_engine_declines_a_reference_kernel(openvino):
    save(
        "m.onnx",
        [helper.make_node("LRN", ["x"], ["y"], size=3, beta=0.6)],
        {"x": [1, 5, 4, 4]},
        {"y": None},
        {},
    )
    bring("graphs", "m.onnx")
    plain, optimized = run("graphs", *openvino, *IN_FLOAT, "--max-level=applicability", code=0).records
    assert "Lrn:ref" in plain["implementation"] and plain["verdict"] == "supported"
    assert optimized["outcome"] == "declined" and "reference kernel" in optimized["reason"]


def test_its_bfloat16_default_is_named_and_can_be_allowed_or_turned_off(openvino, tree):
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("left out: this CPU has no bfloat16")
    tree.single("M", content=matmul_graph(32, 200, 48))
    flags = [*openvino, "--only-engine", "OPENVINO_CPU"]
    out = run(tree, *flags, code=1).out
    assert "INFERENCE_PRECISION_HINT=bf16 (default)" in out and "runs float models in bfloat16 here" in out
    run(tree, *flags, *IN_FLOAT, code=0)
    tree.configure(entry("arithmetic", "*", allow=["bfloat16-tensors"], reason="r"), engine="OPENVINO_CPU")
    assert "1 with an allowance" in run(tree, *flags, code=0).out


def test_an_unknown_option_is_refused_with_the_nearest(openvino):
    err = claimgate("engines", *openvino, "--engine-option", "inference_precision=f32", code=2).err
    assert 'did you mean "INFERENCE_PRECISION_HINT"?' in err


def test_its_usage_report_is_never_loaded(openvino):
    claimgate("engines", *openvino, "--engine-log", "log", env={"PYTHONPROFILEIMPORTTIME": 1}, code=0)
    imported = Path("log").read_text()
    assert "openvino._pyopenvino" in imported and "telemetry" not in imported


def test_compare_says_by_model_what_another_runtime_lacks_and_gives_the_times():
    python_with("numpy")
    encoder(layers=1)
    save("odd.onnx", [helper.make_node("Det", ["x"], ["y"], "det")], {"x": [3, 3]}, {"y": None}, {})
    other = '[[engine]]\nplugin = "openvino"\noptions = { INFERENCE_PRECISION_HINT = "f32" }\n'
    manifest(model(), model("odd", "{}"), ENGINE, other)
    sync()
    flags = [
        "--before",
        "onnxruntime",
        "--after",
        "openvino",
        "--max-slowdown",
        1e6,
        "--python",
        sys.executable,
    ]
    of_net, of_odd = claimgate("compare", *flags, code=1).out.split("== odd")
    assert "Unsupported on OPENVINO_CPU (1)\n  Det of 3x3, at det\n" in of_odd
    assert "Unsupported" not in of_net and "Kernel changed" not in of_net
    assert re.search(
        r"Times \(1\)\n  as a whole, on 1x4x16\n.* times as \w+: .* -> .*, with \d+% noise", of_net
    )


def test_the_known_bugs_of_openvino_are_judged(openvino):
    assert_judged(run(ROOT / "examples/openvino-bugs", *openvino, *IN_FLOAT, "--only-engine", "OPENVINO_CPU"))


def test_a_formula_that_is_fused_in_spite_of_its_exposed_values_is_no_false_alarm(openvino):
    steps = [("Div", "x root", "a"), ("Erf", "a", "b"), ("Add", "b one", "c"), ("Mul", "c x", "d")]
    nodes = [
        helper.make_node(op, reads.split(), [out]) for op, reads, out in [*steps, ("Mul", "d half", "e")]
    ]
    nodes.append(helper.make_node("Cast", ["e"], ["y"], to=TensorProto.FLOAT16))
    constants = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    declared = [helper.make_tensor_value_info(*each, [64, 64]) for each in (("x", 1), ("y", 10))]
    tensors = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    gelu = helper.make_graph(nodes, "gelu", declared[:1], declared[1:], tensors)
    Path("gelu.onnx").write_bytes(
        helper.make_model(gelu, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )
    bring("graphs", "gelu.onnx")
    result = run("graphs", *openvino, *IN_FLOAT, "--only-engine=OPENVINO_CPU", "--filter=*OnnxModel*", code=0)
    assert "had an activation or a norm in pieces judged as one node" in result.out
