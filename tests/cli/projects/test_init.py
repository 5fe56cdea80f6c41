"""`claimgate init`, and the life of the project that it starts."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomllib
import yaml
from harness import CONDA, SANITIZED, claimgate, commit, git, require
from onnx import helper, numpy_helper
from projects import OLD_RUNTIME, decoder, encoder, gate, index, require_plugin, save, snapshot, sync

MINILM = CONDA.parent / "models" / "onnx" / "model.onnx"


def init(*arguments):
    """Keeps only ONNX Runtime of what it finds, and gives what it printed."""
    require_plugin()
    out = claimgate("init", *arguments, code=0).out
    text = Path("claimgate.toml").read_text()
    Path("claimgate.toml").write_text(text.partition('\n[[engine]]\nplugin = "openvino"')[0])
    return out


def rewrite_weights(path, change):
    model = onnx.load(path)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and weight.dims:
            weight.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(weight)), weight.name))
    onnx.save(model, path)


def widened(array, old, new):
    return np.pad(array, [(0, new - old if extent == old else 0) for extent in array.shape], "wrap")


def test_minilm_is_gated_in_two_commands_through_retraining_a_wider_layer_and_an_upgrade():
    if SANITIZED or not MINILM.exists():
        pytest.skip("left out: MiniLM" + " is too slow under a sanitizer" * SANITIZED)
    require(OLD_RUNTIME.exists(), "ONNX Runtime 1.24")
    shutil.copy(MINILM, "minilm.onnx")
    init("minilm.onnx", "--dim", "sequence_length=16")
    sync("--claim", library=OLD_RUNTIME)
    cases = len(index("minilm")["cases"])
    assert (
        f"PASSED: {cases} of {cases} claims held; {cases} verified"
        in gate("--strict", library=OLD_RUNTIME).out
    )
    Path(".gitignore").write_text("*.onnx\n")
    commit()

    rewrite_weights("minilm.onnx", lambda array: array * np.float32(0.97))
    sync("--check")

    rewrite_weights("minilm.onnx", lambda array: widened(array, 1536, 2048))
    sync("--check", code=1)
    sync("--claim", library=OLD_RUNTIME)
    lines = claimgate("diff", "HEAD", code=1).out.splitlines()
    assert "minilm: MatMul 384x1536 became 384x2048, in 6 nodes" in lines[:3]
    assert len(lines) < 25

    assert "claims held" in gate("--strict").out


def test_day_one_on_a_runtime_with_a_known_bug_and_the_upgrade_that_mends_it():
    require(OLD_RUNTIME.exists(), "ONNX Runtime 1.24")
    encoder()
    init("net.onnx")
    red = sync("--claim", code=1, library=OLD_RUNTIME).out
    assert "examples/onnxruntime-bugs/quick/LayernormLargeMean" in red and "is gone in 1.27" in red
    assert "net: LayerNormalization of 1x128x16, 16, 16, at /layer.0/norm" in red
    assert "sync --accept-failures" in red

    sync("--accept-failures", 'the "mean" bug', library=OLD_RUNTIME)
    [entry] = tomllib.loads(Path("graphs/.claimgate/ORT_CPU.toml").read_text())["expected_failures"]
    assert entry["reason"] == 'the "mean" bug' and entry["versions"] == ["1.24.*"]
    assert entry["outcomes"] == ["mismatch"] and entry["passes"] == ["large-mean"]
    assert [name.split(".")[0] for name in entry["filters"]] == ["quick_LayerNormalization_net"] * 2
    assert "2 failed as expected" in gate("--strict", library=OLD_RUNTIME).out

    before = snapshot()
    sync("--accept-failures", "again", library=OLD_RUNTIME)
    assert snapshot() == before

    assert "failed as expected" not in gate("--strict").out
    assert "2 claims added" in sync("--claim").out

    # An entry for a case that is gone would fail --strict.
    text = Path("claimgate.toml").read_text()
    Path("claimgate.toml").write_text(text.replace("seq = 128", "seq = 8"))
    sync("--claim")
    assert tomllib.loads(Path("graphs/.claimgate/ORT_CPU.toml").read_text()) == {"meta": {"version": 1}}
    gate("--strict")


def test_a_decoder_gets_prefill_and_decode_from_one_entry():
    decoder()
    assert "shapes.decode: batch = 1, seq = 1, past = 32" in init("llm.onnx")
    sync("--claim")
    assert index("llm")["sizes"] == ["batch=1 past=0 seq=32 total=32", "batch=1 past=32 seq=1 total=33"]
    gate("--strict")


def test_it_says_which_sizes_it_still_needs():
    save(
        "img.onnx",
        [helper.make_node("Relu", ["x"], ["y"])],
        {"x": ["batch", "my height", "w"]},
        {"y": None},
        {},
    )
    out = init("img.onnx", "--dim", "w=4,8")
    assert (
        'still needed. Add them to the manifest:\n  img, shapes.default: "my height" (of the input x)' in out
    )
    [entry] = tomllib.loads(Path("claimgate.toml").read_text())["model"]
    assert entry["shapes"] == {"default": {"w": [4, 8], "batch": 1}}
    assert 'claimgate.toml:8:8: shapes.default of img needs a size for "my height"' in sync(code=2).err


def test_the_workflow_lies_at_the_top_of_the_checkout_and_its_commands_pass(monkeypatch):
    git("init")
    encoder("a b/net.onnx", layers=1)
    monkeypatch.chdir("a b")
    init("net.onnx")
    sync("--claim")
    git("add", "--all")
    git("commit", "--message=gate")
    workflow = yaml.safe_load(Path("../.github/workflows/claimgate.yml").read_text())
    assert workflow["defaults"]["run"]["working-directory"] == "a b"
    steps = [step["run"] for step in workflow["jobs"]["gate"]["steps"] if "run" in step]
    assert " onnxruntime==1." in steps[0]
    for step in steps[1:]:
        words = step.split("|")[0].replace('"$BASE"', "HEAD").split()
        claimgate(*words[1:], code=0, env={"CLAIMGATE_PYTHON": "python3"})


def test_it_overwrites_nothing():
    encoder()
    Path(".github/workflows").mkdir(parents=True)
    Path(".github/workflows/claimgate.yml").write_text("mine")
    init("net.onnx")
    assert "a project here already" in claimgate("init", "net.onnx", code=2).err
    assert Path(".github/workflows/claimgate.yml").read_text() == "mine"
