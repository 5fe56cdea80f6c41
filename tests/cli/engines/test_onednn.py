"""The onednn plugin, on the system's oneDNN and on conda-forge's 3.x."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from harness import (
    BUILD,
    CONDA,
    ROOT,
    SANITIZED,
    assert_judged,
    claimgate,
    command,
    graph,
    random_graphs,
    require,
    require_avx2,
    run,
    tensor,
)

ENGINES = ANY, OPTIMIZED, ZERO_COPY = "ONEDNN_ENGINE", "ONEDNN_OPTIMIZED", "ONEDNN_ZERO_COPY"
NEWER = CONDA / "onednn" / "lib" / "libdnnl.so.3"
PLUGIN = ["--plugin", "onednn"]


@dataclass
class OneDnn:
    flags: list

    def run(self, tree, *arguments, **options):
        return run(tree, *self.flags, *arguments, **options)

    def engines(self, **options):
        return claimgate("engines", *self.flags, code=0, **options).out

    def archs(self, **options):
        rows = [line.split() for line in self.engines(**options).splitlines()]
        return [row[1] for row in rows if row and row[0] in ENGINES]

    @property
    def version(self):
        return self.engines().splitlines()[0].rsplit("(", 1)[1].rstrip(")")


@pytest.fixture(autouse=True)
def capped_to_avx2(plain_environment, monkeypatch):
    """Which kernel oneDNN picks depends on the instruction set."""
    require((BUILD / "lib" / "claimgate" / "onednn.so").exists(), "oneDNN")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    require_avx2()


@pytest.fixture
def system():
    return OneDnn(PLUGIN)


@pytest.fixture
def newer():
    require(NEWER.exists(), "oneDNN 3.x from conda-forge")
    return OneDnn([*PLUGIN, "--engine-library", NEWER])


@pytest.fixture(params=["system", "newer"])
def onednn(request):
    return request.getfixturevalue(request.param)


def image(uid, name, dims, channels_last):
    _, channels, height, width = dims
    strides = [height * width * channels, 1, width * channels, channels]
    return tensor(uid, name, dims, **({"strides": strides} if channels_last else {}))


def convolution(x=(1, 16, 8, 8), w=(16, 16, 3, 3), y=None, channels_last=False, **parameters):
    same = {"pre_padding": [1, 1], "post_padding": [1, 1], "stride": [1, 1], "dilation": [1, 1]}
    node = {
        "type": "ConvolutionFwdAttributes",
        "inputs": {"x_tensor_uid": 1, "w_tensor_uid": 2},
        "outputs": {"y_tensor_uid": 3},
        "parameters": {"conv_mode": "CROSS_CORRELATION", **same, **parameters},
    }
    shapes = {"x": x, "w": w, "y": y or (x[0], w[0], *x[2:])}
    tensors = [image(uid, *named, channels_last) for uid, named in enumerate(shapes.items(), 1)]
    return graph("convolution", [node], tensors)


def matmul(a, b, c):
    node = {
        "type": "MatmulAttributes",
        "inputs": {"a_tensor_uid": 1, "b_tensor_uid": 2},
        "outputs": {"c_tensor_uid": 3},
    }
    return graph("matmul", [node], [tensor(1, "a", a), tensor(2, "b", b), tensor(3, "c", c)])


def changed(content, uids, **fields):
    return {**content, "tensors": [t | fields if t["uid"] in uids else t for t in content["tensors"]]}


def accepting(result, key):
    return [engine for engine in ENGINES if result.record(key, engine)["verdict"] == "supported"]


@pytest.mark.parametrize("cap", ["SSE41", "AVX", "AVX2"])
def test_the_arch_is_the_effective_instruction_set(onednn, cap):
    assert onednn.archs(env={"ONEDNN_MAX_CPU_ISA": cap}) == [cap.lower()] * 3


def test_both_versions_call_this_machine_the_same(system, newer, monkeypatch):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    assert system.archs()[0].split(":")[0] == newer.archs()[0].split(":")[0]


def test_the_library_really_loaded_is_named(newer):
    assert str(NEWER.resolve()) in newer.engines()
    assert newer.version.startswith("3.")


@pytest.mark.parametrize(
    ("library", "reason"),
    [("missing.so", "missing.so"), (BUILD / "lib" / "claimgate" / "example.so", "is not oneDNN")],
)
def test_a_library_that_is_not_onednn_fails_the_run(tree, library, reason):
    tree.single("quick/Add")
    result = run(tree, *PLUGIN, "--engine-library", library)
    assert result.code != 0
    assert reason in result.out + result.err


def test_an_absent_system_library_is_listed_with_the_names_tried(tmp_path):
    for name in ("libdnnl.so.2", "libdnnl.so.3", "libdnnl.so"):  # The loader stops at an unreadable file.
        (tmp_path / name).write_text("not a library")
    listing = claimgate("engines", env={"LD_LIBRARY_PATH": tmp_path}, code=0).out
    assert ANY not in listing
    assert all(text in listing for text in ("libdnnl.so.2", "libdnnl.so.3", "--engine-library"))


def test_each_engine_takes_less_than_the_one_before(onednn, tree):
    tree.single("quick/InPlace", content=convolution())
    tree.single("quick/Reordered", content=convolution(channels_last=True))
    tree.single("quick/Slow", content=changed(convolution(), [1], strides=[2048, 128, 16, 2]))
    result = onednn.run(tree, code=0)
    assert accepting(result, "quick/InPlace") == [ANY, OPTIMIZED, ZERO_COPY]
    assert accepting(result, "quick/Reordered") == [ANY, OPTIMIZED]
    assert accepting(result, "quick/Slow") == [ANY]
    assert {r["cleared"] for r in result.records if r["verdict"] == "supported"} == {"full"}
    assert "own strides" in result.record("quick/Reordered", ZERO_COPY)["reason"]
    assert (
        result.record("quick/Slow", ANY)["implementation"] in result.record("quick/Slow", OPTIMIZED)["reason"]
    )


def test_a_copy_that_no_kernel_name_shows_still_fails_zero_copy(onednn, tree):
    node = {
        "type": "PointwiseAttributes",
        "inputs": {"operation": "relu_fwd", "in_0_tensor_uid": 1},
        "outputs": {"out_0_tensor_uid": 2},
    }
    tensors = [image(1, "x", (2, 8, 3, 5), True), image(2, "y", (2, 8, 3, 5), False)]
    tree.single("quick/Relu", content=graph("relu", [node], tensors))
    result = onednn.run(tree, code=0)
    assert accepting(result, "quick/Relu") == [ANY, OPTIMIZED]
    assert "copied" in result.record("quick/Relu", ZERO_COPY)["reason"]


def test_a_fusion_is_one_primitive(onednn):
    result = onednn.run(ROOT / "suite", "--filter=*ResnetBlockEnd", code=0)
    record = result.record("quick/ConvolutionFwdPointwise/ResnetBlockEnd", ANY)
    assert record["cleared"] == "full"
    assert "," not in record["implementation"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (changed(convolution(), [1, 2, 3], data_type="bfloat16"), "unimplemented"),
        (convolution(conv_mode="CONVOLUTION"), "flip"),
        (matmul([2, 4, 4], [4, 4, 4], [4, 4, 4]), "batch"),
    ],
)
def test_a_decline_says_why(onednn, tree, content, reason):
    tree.single("quick/Case", content=content)
    records = onednn.run(tree).records
    assert [record["outcome"] for record in records] == ["declined"] * 3
    assert all(reason in record["reason"] for record in records)


def test_a_failure_other_than_unimplemented_is_no_decline(onednn, tree):
    overlapping = changed(convolution(), [1], strides=[1024, 60, 8, 1])
    tree.single("quick/Case", content=overlapping, claims={ANY: {"avx2": ["linux"]}})
    record = onednn.run(tree, code=1).record("quick/Case", ANY)
    assert record["verdict"] == "unknown"
    assert "invalid_arguments" in record["reason"]


def test_malformed_graphs_are_rejected_without_a_crash(onednn, tree):
    judged_by_onednn = {
        "OutputSize": convolution(y=(1, 16, 9, 9)),
        "Channels": convolution(w=(16, 5, 3, 3)),
        "ZeroStride": convolution(stride=[0, 0]),
        "InnerExtent": matmul([4, 5], [6, 7], [4, 7]),
        "Batch": matmul([2, 4, 4], [3, 4, 4], [3, 4, 4]),
    }
    unspeakable = {
        "ShortSetting": convolution(dilation=[]),
        "NoChannels": convolution(w=(16, 0, 3, 3)),
        "NoAxes": changed(convolution(), [2], dims=[], strides=[]),
        "Overflow": changed(convolution(), [1], dims=[2**40] * 4),
    }
    for name, content in (judged_by_onednn | unspeakable).items():
        tree.single(f"quick/{name}", content=content, expected_rejection=True)
    result = onednn.run(tree, code=0)
    assert len(result.records) == 27
    assert all(
        "invalid_arguments" in result.record(f"quick/{name}", ANY)["reason"] for name in judged_by_onednn
    )


@pytest.mark.skipif(SANITIZED, reason="the sanitizers' own memory is counted")
def test_terabyte_graphs_are_queried_and_built_in_under_100_mb(onednn, tree):
    for name, channels_last in (("Nchw", False), ("Nhwc", True)):
        content = convolution((65536, 256, 128, 128), (256, 256, 3, 3), channels_last=channels_last)
        tree.single(f"quick/{name}", "buildable", {OPTIMIZED: {"avx2": ["linux"]}}, content)
    # A process of its own, so that the peak is that of this run's processes and no others.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    gate = command("run", tree, *onednn.flags, "--require-claims")
    output = subprocess.run(
        [sys.executable, "-c", measure, *gate], capture_output=True, text=True, check=True
    ).stdout
    assert int(output.split()[-1]) * 1024 < 100e6


@pytest.mark.parametrize("threads", [1, 3])
def test_the_thread_budget_reaches_onednn(onednn, tree, tmp_path, threads):
    tree.single("quick/Case", content=convolution())
    log = tmp_path / "engine.log"
    onednn.run(tree, "--engine-threads", threads, "--engine-log", log, env={"ONEDNN_VERBOSE": 1}, code=0)
    assert f"nthr:{threads}\n" in log.read_text()


@pytest.mark.parametrize("cap", ["SSE41", "AVX", "AVX2"])
def test_the_suite_holds(onednn, cap):
    required = [word for engine in ENGINES for word in ("--require-engine", engine)]
    result = onednn.run(ROOT / "suite", *required, env={"ONEDNN_MAX_CPU_ISA": cap}, code=0)
    held = [record for record in result.records if record["claimed"] and record["engine"] == ANY]
    assert len(held) > 250
    assert {record["cleared"] for record in held} == {"applicability", "buildable", "full"}


def test_the_example_engine_has_claims_in_the_suite():
    run(ROOT / "suite", "--plugin", "example", "--require-engine", "EXAMPLE_ENGINE", code=0)


def test_claims_written_against_2_6_break_against_3_13(system, newer, tmp_path):
    if not system.version.startswith("2.6"):
        pytest.skip("the system's oneDNN is not 2.6")
    tree = shutil.copytree(ROOT / "examples" / "regression", tmp_path / "regression")
    system.run(tree, "--write-support-claims", "--allow-removals", code=0)
    result = newer.run(tree, code=1)
    assert [result.record("c128_3x3_4k", engine)["outcome"] for engine in ENGINES] == [
        "held",
        "claim-broken",
        "claim-broken",
    ]
    assert "ref:any" in result.record("c128_3x3_4k", OPTIMIZED)["reason"]
    assert result.record("c128_3x3_1080p", ZERO_COPY)["outcome"] == "held"


def test_the_known_bugs_of_onednn_are_listed_and_judged(onednn):
    bugs = ROOT / "examples/onednn-bugs"
    listed = re.findall(r"^\| `(\w+)` \|", (bugs / "README.md").read_text(), re.M)
    assert set(listed) == {folder.name for folder in (bugs / "quick").iterdir()}
    assert_judged(onednn.run(bugs, "--only-engine", ANY))


def test_random_graphs_of_every_family_get_an_answer_and_build(onednn, tree):
    random_graphs(tree, 600)
    records = onednn.run(tree, "--max-level=buildable", code=0).records
    assert {record["verdict"] for record in records} == {"supported", "declined"}
    built = " ".join(record["key"] for record in records if record["cleared"] == "buildable")
    for start in (
        "ConvolutionDgrad",
        "Matmul",
        "BatchnormBackward",
        "Layernorm",
        "Softmax",
        "Attention_",
        "Reduce",
    ):
        assert f"quick/{start}" in built
