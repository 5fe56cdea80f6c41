"""--verification-mode gpu, on PoCL. tests/unit/opencl compares its numbers with the CPU reference's."""

from pathlib import Path

import pytest
from emulation import EMULATED, emulating, matmul, paste_allowance
from harness import BUILD, HERE, claimgate, random_graphs, require, run, unknown_graph
from rocm import MIOPEN, StandIn

GPU = ["--verification-mode", "gpu"]
POCL = {"CLAIMGATE_OPENCL_PLATFORM": "portable"}
FAMILIES = ["ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw", "Matmul", "Sdpa"]


@pytest.fixture(autouse=True)
def pocl():
    require((BUILD / "lib" / "claimgate" / "reference" / "opencl.so").exists(), "opencl-c-headers")
    require(Path("/etc/OpenCL/vendors/pocl.icd").exists(), "pocl-opencl-icd")


@pytest.mark.parametrize(("parts", "outcome"), [([], "passed"), (["miopen:wrong"], "mismatch")])
def test_it_tells_a_right_engine_from_a_wrong_one(tree, tmp_path, parts, outcome):
    tree.single("add")
    random_graphs(tree, len(FAMILIES), *(f"--op={name}" for name in FAMILIES))
    variables = StandIn(tmp_path / "log").playing(*parts, **POCL)
    result = run(tree, "--plugin", MIOPEN, "--engine", "MIOPEN_ENGINE", *GPU, env=variables)
    records = [record for record in result.records if record["engine"] == "MIOPEN_ENGINE"]
    assert [(r["outcome"], r["oracle"]) for r in records] == [(outcome, "gpu")] * (1 + len(FAMILIES))


def test_the_device_index_picks_the_device(tree, engine):
    two = {**POCL, "POCL_DEVICES": "basic pthread"}
    for index, name in enumerate(["basic", "pthread"]):
        assert f"GPU reference\n  {name}" in claimgate("engines", "--device-index", index, env=two).out
    tree.single("add")
    assert run(tree, engine, *GPU, "--device-index", 1, env=two, code=0).record("add")["oracle"] == "gpu"
    beyond = run(tree, engine, *GPU, "--device-index", 2, env=two, code=1).record("add")
    assert beyond["outcome"] == "no-oracle" and "no device 2: 0 is basic" in beyond["reason"]


def test_auto_passes_over_a_device_that_is_no_gpu(tree, engine):
    tree.single("add")
    only_pocl = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
    assert run(tree, engine, env=only_pocl, code=0).record("add")["oracle"] == "cpu"


def test_auto_gives_a_chosen_platform_the_graphs_that_multiply_matrices(tree):
    tree.single("add")
    tree.single("product", content=matmul(64, 64, 64, "half"))
    tree.single("opted_out", content=matmul(8, 8, 8, "half"), no_gpu_reference=True)
    result = run(tree, "--plugin", EMULATED, env=POCL | emulating("sm_80"), code=0)
    assert {r["key"]: r["oracle"] for r in result.records} == {
        "add": "cpu",
        "product": "gpu",
        "opted_out": "cpu",
    }


def test_it_has_the_bounds_of_the_arch_and_of_each_allowance(tree):
    tree.single("long", content=matmul(8, 4096, 8, "half"))
    tree.single("floats", content=matmul(32, 64, 32, "float"))
    variables = POCL | emulating("sm_70", operands="bfloat16")
    result = run(tree, "--plugin", EMULATED, *GPU, env=variables, code=1)
    assert result.outcomes() == {"long": "passed", "floats": "mismatch"}
    paste_allowance(tree, result.record("floats"))
    assert run(tree, "--plugin", EMULATED, *GPU, env=variables, code=0).record("floats")["oracle"] == "gpu"


def test_gpu_mode_never_falls_back(tree, engine):
    tree.single("mystery", content=unknown_graph())
    tree.single("opted_out", no_gpu_reference=True)
    result = run(tree, engine, *GPU, env=POCL, code=1)
    assert set(result.outcomes().values()) == {"no-oracle"}
    for case, reason in {"mystery": "Mystery", "opted_out": "no_gpu_reference"}.items():
        assert reason in result.record(case)["reason"]


def test_without_a_driver_the_run_fails_and_says_so(tree, engine, tmp_path):
    tree.single("add", claims={"ALPHA": HERE})
    (tmp_path / "none").mkdir()
    result = run(tree, engine, *GPU, env={"OCL_ICD_VENDORS": tmp_path / "none"}, code=1)
    assert "OpenCL finds no device" in result.record("add")["reason"]


def test_it_is_never_offered_as_an_engine():
    listed = claimgate("engines", code=0).out
    assert "EXAMPLE_ENGINE" in listed and "OPENCL_REFERENCE" not in listed
    assert "unknown plugin" in claimgate("engines", "--plugin", "opencl", code=2).err
