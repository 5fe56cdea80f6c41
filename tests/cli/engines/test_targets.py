"""--target: what a GPU that is only described can and cannot say. Triton is the real one."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    ROOT,
    claimgate,
    claims_in,
    commit,
    entry,
    environment,
    matmul_graph,
    python_engine,
    python_with,
    run,
    write_json,
)

EXAMPLE = (ROOT / "examples/python/triton_matmul.py").read_text()
DESCRIBED = """
    engine.take_target(claimgate.options.target)
    engine.op("add", accepts=lambda a, b: engine.arch != "sm_75")(lambda a, b: 1 / 0)
"""


@pytest.fixture(autouse=True)
def own_triton_cache(monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(BUILD / "triton-cache"))


def triton_engine(*replacements, name="kernels.py"):
    source = EXAMPLE
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    Path(name).write_text(source)
    return ["--plugin", name, "--python", python_with("torch")]


def by_arch(result, engine):
    return {record["arch"]: record for record in result.records if record["engine"] == engine}


def test_a_full_case_is_enforced_as_far_as_built_and_everything_says_so(tree):
    sidecar = tree.single("A")
    flags = [*python_engine(DESCRIBED), "--target", "sm_80", "--target", "sm_90"]
    run(tree, *flags, "--write-support-claims", code=0)
    assert claims_in(sidecar) == {"MINE": {"sm_80": ["linux"], "sm_90": ["linux"]}}

    result = run(
        tree, *flags, "--strict", "--require-engine", "MINE@sm_90", "--emit-support-observations=o", code=0
    )
    assert "2 of 2 claims held; 0 verified, 2 only built" in result.out
    assert result.out.endswith("sm_80, sm_90 were described, not present\n")
    assert {(r["device"], r["cleared"]) for r in result.records} == {("described", "buildable")}
    observed = [json.loads(line) for line in Path("o").read_text().splitlines()]
    assert {(each["device"], each["held"]) for each in observed} == {("described", "not-run")}
    assert "only as far as `buildable`" in claimgate("matrix", tree, "--target", "sm_90", code=0).out


def test_a_described_device_keeps_a_claim_that_it_declines(tree):
    sidecar = tree.single("A", claims={"MINE": {"sm_75": ["linux"]}})
    result = run(tree, *python_engine(DESCRIBED), "--target", "sm_75", "--write-support-claims", code=1)
    assert result.outcomes() == {"A": "claim-broken"} and "sm_75" in claims_in(sidecar)["MINE"]


def test_building_does_not_show_that_a_wrong_result_was_mended(tree):
    tree.single("A")
    flags = [*python_engine(DESCRIBED), "--target", "sm_90"]
    tree.configure(entry("expected_failures", "*", outcomes=["mismatch"]), engine="MINE")
    run(tree, *flags, code=0)
    tree.configure(entry("expected_failures", "*", outcomes=["build-failed"]), engine="MINE")
    assert run(tree, *flags, code=1).outcomes() == {"A": "unexpected-pass"}


def test_a_plugin_that_cannot_answer_says_so_and_a_target_must_be_known(tree, engine):
    tree.single("A")
    assert (
        "cannot answer for a GPU that is only described" in run(tree, engine, "--target", "sm_90", code=2).err
    )
    assert 'did you mean "gfx942"' in run(tree, engine, "--target", "gfx492", code=2).err
    write_json(Path("gpu.json"), {"version": 1, "arch": "sm_90"})
    assert "gpu.json:1:1" in run(tree, engine, "--target", "gpu.json", code=2).err


def test_a_saved_description_serves_as_a_target(tree):
    sizes = {"multiprocessors": 1, "warp_size": 32, "shared_memory": 1024, "memory_mib": 8}
    real = python_engine(f"engine.description = {dict(version=1, arch='sm_87', **sizes)}", "real.py")
    claimgate("engines", *real, "--save-target", "gpu.json", code=0)
    assert "sm_87" in claimgate("engines", *python_engine(DESCRIBED), "--target", "gpu.json", code=0).out
    assert "no engine describes" in claimgate("engines", "--plugin=example", "--save-target=x", code=2).err


def test_the_manifest_lists_targets_and_dropping_one_is_a_weakening(tree):
    tree.single("A")
    python = python_engine(DESCRIBED)[2:]
    manifest = 'tree = "tree"\n[[engine]]\nplugin = "kernels.py"\ntargets = ["sm_80", "sm_90"]\n'
    Path("claimgate.toml").write_text(manifest)
    assert "2 claims added" in claimgate("run", *python, "--write-support-claims", code=0).out
    commit()
    Path("claimgate.toml").write_text(manifest.replace('"sm_80", ', ""))
    assert "removed the target sm_80 of kernels.py" in claimgate("diff", "HEAD", code=1).out


def test_tiles_that_fit_one_gpu_and_not_another(tree):
    claims = {"TRITON_MATMUL": {"sm_90": ["linux"], "gfx942": ["linux"]}}
    tree.single("M", content=matmul_graph(256, 256, 256, "half"), claims=claims)
    flags = triton_engine(
        ("TILE = 64", "TILE = 128"), ("out.stride(), TILE)", "out.stride(), TILE, num_stages=3)")
    )
    targets = ["--target", "sm_90", "--target", "gfx942", "--only-engine", "TRITON_MATMUL"]
    records = by_arch(run(tree, *flags, *targets, code=1), "TRITON_MATMUL")
    assert (records["sm_90"]["outcome"], records["gfx942"]["outcome"]) == ("held", "build-failed")
    assert records["sm_90"]["implementation"] == "matmul: kernel with wgmma"
    assert "kernel needs 131,072 bytes of shared memory, and gfx942 has 65,536" in records["gfx942"]["reason"]


def test_compare_and_the_optimized_engine_notice_when_matrix_instructions_stop(tree):
    tree.single("M", content=matmul_graph(64, 64, 64))
    triton_engine(name="before.py")
    python = triton_engine(("right, sums)", 'right, sums, input_precision="ieee")'), name="after.py")[2:]
    out = claimgate(
        "compare", tree, "--before=before.py", "--after=after.py", "--target=sm_80", *python, code=1
    ).out
    assert "TRITON_MATMUL_OPTIMIZED  no kernel of matmul uses matrix instructions on sm_80" in out
    assert "kernel with mma.sync -> matmul: kernel with no matrix instructions" in out


def test_a_function_that_launches_no_kernel_is_not_called_built(tree):
    tree.single("M", content=matmul_graph(8, 8, 8))
    flags = triton_engine(("    kernel[grid](", "    torch.mm(a, b, out=out)\n    ("))
    record = run(tree, *flags, "--target=sm_90", "--only-engine=TRITON_MATMUL", code=1).record("M")
    assert record["outcome"] == "support-unknown" and "launched no Triton kernel" in record["reason"]


def test_checks_that_were_pinned_on_a_cpu_are_compiled_for_gpus():
    for file in (ROOT / "examples/check").glob("*.py"):
        shutil.copy(file, ".")
    variables = {"TRITON_INTERPRET": 1, "PYTHONPATH": BUILD / "lib/claimgate/python"}
    pin = [
        "-m",
        "pytest",
        "-p",
        "claimgate.pytest_plugin",
        "--claimgate-pin=tree",
        "-k",
        "cross_entropy or fp8",
    ]
    subprocess.run([python_with("torch"), *pin], env=environment(variables), check=True)
    flags = ["--plugin=pinned", "--python", python_with("torch"), "--target=sm_80", "--target=sm_90"]
    records = run("tree", *flags, "--only-engine=PINNED_CUDA", code=1).records
    outcomes = {("fp8" in each["key"], each["arch"]): each["outcome"] for each in records}
    assert outcomes.pop((True, "sm_80")) == "build-failed" and set(outcomes.values()) == {"passed"}
    assert "fp8_matmul: _fp8_matmul with mma.sync" in [each.get("implementation") for each in records]
