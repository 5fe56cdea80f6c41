"""Providers other than the CPU's, played by tests/engines/onnxruntime_stand_in around the real library."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, CONDA, add_graph, claimgate, claims_in, require, run

STAND_IN = BUILD / "tests" / "onnxruntime_stand_in.so"
LIBRARY = CONDA / "onnxruntime" / "lib" / "libonnxruntime.so.1"
ORT = ("--plugin", "onnxruntime", "--engine-library", STAND_IN)


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    require(STAND_IN.exists() and LIBRARY.exists(), "conda-forge's onnxruntime-cpp")
    monkeypatch.setenv("STAND_IN_LIBRARY", str(LIBRARY))
    monkeypatch.setenv("STAND_IN_PROVIDERS", "Xnnpack")


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    for name in ("libcuda.so.1", "libamdhip64.so.7"):
        shutil.copy(STAND_IN, tmp_path / name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))


def engines(tmp_path, *arguments, **variables):
    """The arch of each engine, in rank order, and what the plugin printed."""
    log = tmp_path / "engine.log"
    listing = claimgate("engines", *ORT, "--engine-log", log, *arguments, env=variables, code=0).out
    rows = [line.split() for line in listing.splitlines() if line.startswith("  ORT_")]
    return {row[0]: row[1] for row in rows}, log.read_text()


def product_graph():
    content = add_graph()
    content["nodes"][0]["inputs"]["operation"] = "mul"
    return content


def test_a_provider_that_would_fall_back_to_the_cpu_has_declined(tree):
    tree.single("add")
    tree.single("mul", content=product_graph())
    result = run(tree, *ORT, env={"STAND_IN_TAKES": "Add"}, code=0)
    assert result.outcomes("ORT_CPU") == {"add": "passed", "mul": "passed"}
    assert result.outcomes("ORT_XNNPACK") == {"add": "passed", "mul": "declined"}
    assert "would hand a node to the CPU provider" in result.record("mul", "ORT_XNNPACK")["reason"]


def test_a_new_fall_back_breaks_the_claim(tree):
    sidecar = tree.single("add")
    run(tree, *ORT, "--write-support-claims", env={"STAND_IN_TAKES": "Add"}, code=0)
    assert set(claims_in(sidecar)) == {"ORT_CPU", "ORT_XNNPACK"}
    result = run(tree, *ORT, code=1)
    assert result.record("add", "ORT_XNNPACK")["outcome"] == "claim-broken"
    assert result.record("add", "ORT_CPU")["held"] == "yes"


def test_a_failure_is_never_a_decline(tree):
    tree.single("add")
    result = run(tree, *ORT, env={"STAND_IN_FAILS": "the device fell off the bus"}, code=1)
    record = result.record("add", "ORT_XNNPACK")
    assert record["verdict"] == "unknown"
    assert "fell off the bus" in record["reason"]


def test_a_provider_that_cannot_start_is_left_out_with_its_reason(tmp_path):
    found, log = engines(tmp_path, STAND_IN_ABSENT="libcudnn is missing")
    assert list(found) == ["ORT_CPU"]
    assert "ORT_XNNPACK is left out: libcudnn is missing" in log


def test_remote_and_unknown_providers_are_never_started(tmp_path):
    found, log = engines(tmp_path, STAND_IN_PROVIDERS="Azure Novel")
    assert list(found) == ["ORT_CPU"]
    assert "ORT_AZURE is left out" in log
    assert "stand-in: add" not in log


def test_telemetry_is_turned_off(tmp_path):
    _, log = engines(tmp_path, ORT_DISABLE_TELEMETRY="0")
    assert "ORT_DISABLE_TELEMETRY=1" in log
    assert "telemetry events disabled" in log


def test_a_gpu_provider_has_the_arch_of_its_device(tmp_path, gpus):
    found, _ = engines(tmp_path, STAND_IN_PROVIDERS="CUDA MIGraphX WebGpu")
    assert list(found) == ["ORT_CUDA", "ORT_MIGRAPHX", "ORT_WEBGPU", "ORT_CPU"]
    assert list(found.values())[:3] == ["sm_80", "gfx942", "gpu_1002_744c"]


def test_the_device_index_reaches_the_provider(tmp_path, gpus):
    found, log = engines(tmp_path, "--device-index", 1, STAND_IN_PROVIDERS="CUDA MIGraphX")
    assert found["ORT_CUDA"] == "sm_90"
    assert "add CUDA device_id=1 use_tf32=0" in log
    assert "add MIGraphX 1" in log


def test_half_gemms_keep_float_partial_sums_unless_the_user_says_otherwise(tmp_path):
    assert "ORT_CUDA_GEMM_OPTIONS=2" in engines(tmp_path)[1]
    assert "ORT_CUDA_GEMM_OPTIONS=0" in engines(tmp_path, ORT_CUDA_GEMM_OPTIONS="0")[1]


@pytest.mark.parametrize("wanted, is_started", [("ORT_CPU", False), ("ORT_CUDA", True)])
def test_only_a_provider_that_is_wanted_is_started(tree, gpus, wanted, is_started):
    tree.single("add")
    run(tree, *ORT, "--only-engine", wanted, "--engine-log", "log", env={"STAND_IN_PROVIDERS": "CUDA"})
    assert ("stand-in: add" in Path("log").read_text()) == is_started


def test_a_provider_that_ships_as_a_plugin_is_an_engine(tree, tmp_path, gpus):
    tree.single("add")
    flags = ["--plugin", shutil.copy(STAND_IN, tmp_path / "provider.so"), "--engine-log", "log"]
    record = run(tree, *ORT, *flags, env={"STAND_IN_TAKES": "Add"}, code=0).record("add", "ORT_CUDA")
    assert (record["arch"], record["cleared"]) == ("sm_80", "full")
    assert "add a listed device use_tf32=0" in (tmp_path / "log").read_text()


def test_a_provider_without_its_device_is_left_out(tmp_path, gpus):
    found, log = engines(tmp_path, "--device-index", 64, STAND_IN_PROVIDERS="CUDA MIGraphX WebGpu")
    assert list(found) == ["ORT_CPU"]
    assert "ORT_CUDA is left out: cuDeviceGet of" in log
    assert "none has the index 64" in log


def test_a_release_that_is_too_old_is_refused():
    result = claimgate("engines", *ORT, env={"STAND_IN_VERSION": "1.15.1"})
    assert result.code != 0
    assert "is ONNX Runtime 1.15.1, but this plugin drives only 1.18" in result.err


def test_the_system_s_library_comes_first_unless_it_is_too_old(tmp_path):
    on_path = shutil.copy(STAND_IN, tmp_path / "libonnxruntime.so.1")
    variables = {"LD_LIBRARY_PATH": tmp_path}
    assert str(on_path) in claimgate("engines", *ORT[:2], env=variables, code=0).out
    listing = claimgate("engines", *ORT[:2], env={**variables, "STAND_IN_VERSION": "1.15.1"}, code=0).out
    assert "ORT_CPU" in listing
    assert str(on_path) not in listing
