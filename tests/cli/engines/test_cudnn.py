"""The cuDNN plugin, on the real library and GPUs that are only described. It has never run a plan."""

import json
from pathlib import Path

import pytest
from harness import CONDA, ROOT, claimgate, graph, matmul_graph, python_with, require, run, tensor, write_json
from importing import bring, cases_in

PYTHON = CONDA.parent / "cudnn/bin/python"
DRIVER = CONDA / "cuda-compat/cuda-compat"
CUDNN = ["--plugin", "cudnn", "--python", PYTHON]


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    python_with("numpy")
    require(PYTHON.exists() and DRIVER.exists(), "cuDNN")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(DRIVER))


def attention(head_size, **settings):
    ports = {f"{name}_tensor_uid": uid for uid, name in enumerate("qkv", 1)}
    settings |= {"diagonal_alignment": "TOP_LEFT", "implementation": "AUTO", "mma_core_mode": "unset"}
    node = {"type": "SdpaAttributes", "inputs": ports, "outputs": {"o_tensor_uid": 4}, "attributes": settings}
    return graph(
        "A", [node], [tensor(uid, name, [1, 2, 64, head_size], "half") for uid, name in enumerate("qkvo", 1)]
    )


def attention_backward(head_size):
    names = ["q", "k", "v", "o", "do", "stats", "dq", "dk", "dv"]
    ports = [(f"{name}_tensor_uid", uid) for uid, name in enumerate(names, 1)]
    node = {"type": "SdpaBackwardAttributes", "inputs": dict(ports[:6]), "outputs": dict(ports[6:])}
    tensors = [tensor(uid, name, [1, 2, 64, head_size], "half") for uid, name in enumerate(names, 1)]
    tensors[5] = tensor(6, "stats", [1, 2, 64, 1])
    return graph("A", [node | {"parameters": {"diagonal_alignment": "TOP_LEFT"}}], tensors)


def test_support_differs_by_arch_and_the_engine_is_named_with_its_notes(tree):
    tree.single("M", content=matmul_graph(64, 64, 64, "half"))
    tree.single("A", content=attention(64))
    records = run(tree, *CUDNN, "--target=sm_75", "--target=sm_90", code=0).records
    assert {(r["key"], r["arch"]): r["verdict"] for r in records if r["key"] == "A"} == {
        ("A", "sm_75"): "declined",
        ("A", "sm_90"): "supported",
    }
    assert records[-1]["implementation"].endswith(" (tensor core)") and records[-1]["cleared"] == "buildable"


def test_what_only_a_real_gpu_could_answer_is_no_decline(tree):
    tree.single("M", content=matmul_graph(8, 8, 8, "double"))
    record = run(tree, *CUDNN, "--target=sm_90", code=1).record("M")
    assert record["outcome"] == "support-unknown" and "cuBLASLt" in record["reason"]


def test_without_a_driver_it_says_what_to_install(monkeypatch):
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("left out: this machine has NVIDIA's driver")
    assert "give --target" in claimgate("engines", *CUDNN, code=2).err
    assert "no GPU of NVIDIA's" in claimgate("engines", *CUDNN, "--target=gfx942", code=2).err
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "install conda-forge's cuda-compat" in claimgate("engines", *CUDNN, "--target=sm_90", code=2).err


def test_a_wrong_description_is_noticed():
    [shipped] = [x for x in json.loads((ROOT / "src/host/targets.json").read_text()) if x["arch"] == "sm_90"]
    write_json(Path("gpu.json"), shipped | {"arch": "sm_30"})
    assert "refuses the description of sm_30" in claimgate("engines", *CUDNN, "--target=gpu.json", code=2).err
    write_json(Path("gpu.json"), shipped | {"shared_memory": 1024})
    assert (
        "none of its answers could be trusted"
        in claimgate("engines", *CUDNN, "--target=gpu.json", code=2).err
    )


@pytest.mark.parametrize("arch, edge", [("sm_80", "128 accepted"), ("sm_90", "256 accepted")])
def test_shrink_finds_the_largest_head_that_has_a_gradient(tree, arch, edge):
    tree.single("A", "applicability", content=attention_backward(512))
    assert edge in claimgate("shrink", tree, *CUDNN, "--target", arch, "--into", "edge", code=0).out


def test_a_logged_graph_becomes_the_case_that_it_came_from(tree):
    tree.single(
        "A", "applicability", content=attention(64, left_bound=7, right_bound=0, attn_scale_value=0.25)
    )
    logging = {"CUDNN_FRONTEND_LOG_INFO": 1, "CUDNN_FRONTEND_LOG_FILE": "stderr"}
    run(tree, *CUDNN, "--target=sm_90", "--engine-log", "cudnn.log", env=logging, code=0)
    assert "--plugin cudnn" in bring("found", "cudnn.log").out
    [case] = [each for each in cases_in("found") if each.ops == ["Sdpa"]]
    assert [case.node["attributes"][key] for key in ("left_bound", "right_bound", "attn_scale_value")] == [
        7,
        0,
        0.25,
    ]
    assert case.dims("q", "o") == [[1, 2, 64, 64]] * 2


def test_the_claims_that_an_upgrade_gains_hold_on_this_release():
    run(ROOT / "examples/cudnn-upgrade", *CUDNN, "--target=sm_90", "--target=sm_100", "--strict", code=0)
