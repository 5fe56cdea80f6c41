"""What version 1 stored still opens, whole. The evidence samples are read in test_evidence_inspect.py."""

import shutil
import subprocess

import pytest
from harness import BUILD, CONDA, ROOT, Tree, claimgate, python_with, require, run

SAMPLES = ROOT / "tests/samples/v1"


@pytest.fixture
def stored(tmp_path):
    return Tree(shutil.copytree(SAMPLES / "tree", tmp_path / "stored"))


def test_sidecars_and_golden_data(stored):
    result = run(stored, "--plugin", "example", "--verification-mode", "golden", code=0)
    assert [(r["outcome"], r.get("oracle")) for r in result.records] == [
        ("held", "golden"),
        ("held", None),
        ("held", "golden"),
    ]
    claimgate("golden", "check", stored, code=0)
    claimgate("lint", stored, code=0)


def test_a_plugin_built_against_the_first_header(stored):
    example = SAMPLES / "example.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", SAMPLES / "include", example, "-o", "old.so"], check=True)
    assert "3 of 3 claims held; 2 verified" in run(stored, "--plugin", "./old.so", code=0).out


def test_results(stored):
    merged = claimgate("merge", SAMPLES / "results.jsonl", "--tree", stored, code=0)
    assert "3 of 3 claims held; 2 verified" in merged.out


def test_observations(stored):
    claimed = stored.snapshot()
    for sidecar in stored.path.rglob("*support.json"):
        sidecar.unlink()
    claimgate("harvest", stored, SAMPLES / "observations.jsonl", "--confirmed-only", "--apply", code=0)
    assert stored.snapshot() == claimed


def test_a_configuration():
    result = run(SAMPLES / "weakened/after", "--plugin", "example", code=0)
    assert "1 skipped, 1 judged by a fixed tolerance, 1 with a pass waived" in result.out


def test_accepted_weakenings():
    out = claimgate("diff", SAMPLES / "weakened/before", SAMPLES / "weakened/after", code=0).out
    accepted = [line.split()[0] for line in out.splitlines() if line.endswith("(accepted)")]
    assert accepted == ["lost", "deleted", "lowered", "edited", "relaxed", "relaxed", "skipped", "expected"]


def test_native_forms():
    library = CONDA / "onnxruntime/lib/libonnxruntime.so.1"
    require((BUILD / "lib/claimgate/onnxruntime.so").exists() and library.exists(), "ONNX Runtime")
    plugins = ["--plugin=onednn", "--plugin=onnxruntime", "--engine-library", library]
    result = run(SAMPLES / "native", *plugins, code=0)
    for engine in ["ONEDNN_ENGINE", "ORT_CPU"]:
        assert list(result.outcomes(engine).values()) == ["passed", "passed"]


def test_a_pinned_check():
    pinned = ["--plugin=pinned", "--python", python_with("torch")]
    assert "1 verified" in run(SAMPLES / "pinned", *pinned, code=0).out


def test_a_manifest_and_its_list_of_a_models_cases(monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "project", "project"))
    assert claimgate("list", "--model", "net", code=0).out.count("quick/Add/net#") == 2
