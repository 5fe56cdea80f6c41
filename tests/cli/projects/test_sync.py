"""The manifest, and `claimgate sync`."""

import json
import shutil
from pathlib import Path

import pytest
from harness import claimgate, commit, edit, python_with
from importing import bring
from onnx import helper
from projects import ENGINE, decoder, encoder, gate, index, keys, manifest, model, save, snapshot, sync


@pytest.mark.parametrize(
    "entry, complaint",
    [
        (model().replace("shapes.", "shape."), '5:1: unknown key "shape"; did you mean "shapes"?'),
        (model(shapes="{ batch = 1, sqe = 4 }"), '5:31: unknown dimension "sqe"; did you mean "seq"?'),
        (model(shapes='{ batch = 1, seq = "batch +" }'), '5:31: "batch +" is neither a whole number nor'),
        (model(shapes='{ batch = "seq", seq = "batch" }'), '5:20: the extent of "batch" depends on itself'),
        (model(shapes='{ batch = 1, seq = "batch - 2" }'), "gives -1, and no extent can be negative"),
        (model(shapes="{ batch = 1.5, seq = 4 }"), "5:28: expected a whole number or a string"),
        (model(shapes="{ batch = [], seq = 4 }"), "5:28: the list must not be empty"),
        (model(path="gone.onnx"), "4:8: there is no file gone.onnx"),
        (model(name="../net"), "3:8: a name has up to 64 letters"),
        (model() + model("NET", path="net.onnx"), '7:8: line 4 has the name "net" already'),
        (model().replace("[[model]]", "[model]"), "write [[model]], with two brackets"),
        (
            model() + ENGINE + 'arch = "x86-64"',
            '8:8: unknown family of CPUs "x86-64"; did you mean "x86_64"?',
        ),
        (model() + ENGINE + ENGINE, "9:10: a plugin can have only one entry"),
        (model() + '[[unchecked]]\nops = ["Foo"]', 'the key "reason" is missing'),
    ],
)
def test_a_fault_in_the_manifest_has_its_line(entry, complaint):
    encoder()
    manifest(entry)
    err = sync(code=2).err
    assert err.startswith("error: claimgate.toml:") and complaint in err
    assert not Path("graphs").exists()


def test_lists_are_combined_and_formulas_follow_them():
    decoder()
    manifest(model("llm", '{ batch = 1, seq = 1, past = [3, "2 * (n + 1)"], total = "past + seq", n = 3 }'))
    sync()
    assert index("llm")["sizes"] == ["batch=1 n=3 past=3 seq=1 total=4", "batch=1 n=3 past=8 seq=1 total=9"]


def test_import_takes_a_formula_too_and_suggests_the_plugin_for_onnx():
    decoder()
    dims = [f"--dim={each}" for each in ("batch=1", "seq=2", "past=3,5", "total=past+seq")]
    assert "--plugin onnxruntime" in bring("tree", "llm.onnx", *dims).out
    listed = claimgate("list", "tree").out
    assert "1x2x5_1x1x5" in listed and "1x2x7_1x1x7" in listed


def test_it_adds_and_prunes_and_a_check_writes_nothing():
    encoder()
    manifest(model(), ENGINE)
    sync("--check", code=1)
    assert not Path("graphs").exists()
    sync("--claim")
    before = snapshot()
    sync("--check")
    sync("--claim")
    assert snapshot() == before
    commit()

    encoder(hidden=64)
    assert "Would prune" in sync("--check", code=1).out
    assert snapshot() == before
    assert "net: MatMul 16x48 became 16x64, in 2 nodes" in sync("--claim").out
    assert keys() == set(index()["cases"]) and not any("48" in key.split("_float")[0] for key in keys())
    gate("--strict")
    claimgate("lint", code=0)
    out = claimgate("diff", "HEAD", code=1).out
    assert out.startswith("net: MatMul 16x48 became 16x64, in 2 nodes\n")
    assert "\ndeleted    quick/MatMul/net#" in out and "\ngained" not in out and "claims gained" in out


def test_a_model_that_leaves_takes_only_the_cases_that_no_other_has():
    encoder("a.onnx")
    encoder("b.onnx", hidden=64)
    manifest(model("a"), model("b"), ENGINE)
    sync("--claim")
    shared = set(index("a")["cases"]) & set(index("b")["cases"])
    assert shared
    manifest(model("b"), ENGINE)
    sync()
    assert keys() == set(index("b")["cases"]) >= shared
    assert not Path("graphs/.claimgate/models/a.json").exists() and not Path("graphs/quick/MatMul/a").exists()
    gate("--strict")


def test_it_never_prunes_a_case_that_it_did_not_make():
    encoder()
    bring("graphs", "net.onnx", "--dim=batch=1", "--dim=seq=4")
    imported = set(claimgate("list", "graphs").out.splitlines())
    manifest(model(shapes="{ batch = 1, seq = [4, 5] }"))
    sync()
    shutil.copytree("graphs/quick/Relu/net", "graphs/standard/Relu/copied")
    sweep = Path("graphs/quick/LayerNormalization/net/sweep.json")
    edited = json.loads(sweep.read_text())["cases"][-1]["id"]
    edit(sweep, lambda content: content["cases"][-1]["values"]["native"]["onnx"].update(ir_version=7))

    manifest(model(shapes="{ batch = 1, seq = 6 }"))
    sync()
    assert imported <= set(claimgate("list").out.splitlines())
    [kept_copy, kept_edit] = sorted(key for key in keys() if "1x5x" in key)[::-1]
    assert kept_copy.startswith("standard/Relu/copied#") and kept_edit.endswith(edited)


def test_one_model_can_be_synced_alone():
    encoder("a.onnx")
    encoder("b.onnx")
    manifest(model("a"), model("b"))
    sync()
    of_b = set(index("b")["cases"])
    encoder("a.onnx", hidden=64)
    Path("b.onnx").unlink()
    sync("--model", "a")
    assert keys() == of_b | set(index("a")["cases"])


def test_a_sidecar_that_does_not_load_stops_the_pruning():
    encoder()
    manifest(model(), ENGINE)
    sync("--claim")
    Path("graphs/quick/Relu/net/support.json").write_text("<<<<<<<")
    before = snapshot()
    encoder(hidden=64)
    assert "support.json:1:1" in sync(code=2).err
    assert snapshot() == before


def test_an_op_with_no_case_must_be_named_and_is_then_counted():
    nodes = [helper.make_node("Mystery", ["x"], ["m"], domain="my"), helper.make_node("Relu", ["x"], ["r"])]
    nodes.append(helper.make_node("Tanh", ["m"], ["y"]))
    save("net.onnx", nodes, {"x": [4]}, {"y": None, "r": None}, {}, [("my", 1)])
    manifest(model(shapes="{}"), ENGINE)
    assert 'ops = ["Tanh"]' in sync("--claim", code=1).out
    commit()
    manifest(model(shapes="{}"), ENGINE, '[[unchecked]]\nops = ["Tanh"]\nreason = "it follows a custom op"\n')
    assert "PASSED: the tree matches the manifest; 1 op unchecked" in sync("--check").out
    assert "1 of the models' ops with no case" in gate("--strict").out
    assert "added leaving the op Tanh unchecked" in claimgate("diff", "HEAD", code=1).out


def test_commands_find_the_manifest_from_below_and_from_outside(monkeypatch, tmp_path):
    encoder("p/net.onnx", layers=1)
    monkeypatch.chdir("p")
    manifest(model(), ENGINE, 'options = { graph_optimization_level = "basic" }\n')
    sync("--claim")
    monkeypatch.chdir("graphs/quick")
    sync("--check")
    assert "graph_optimization_level=basic" in gate("--strict").out
    monkeypatch.chdir(tmp_path)
    assert "graph_optimization_level=basic" in gate("p/graphs", "--strict").out
    assert "level=all" in gate("p/graphs", "--engine-option", "graph_optimization_level=all").out
    shutil.copytree("p/graphs", "p/other")
    assert (
        "graph_optimization_level"
        not in gate("p/other", "--plugin", "onnxruntime", "--max-level=buildable").out
    )


def test_a_program_is_traced_and_one_that_fails_prunes_nothing():
    Path("train.py").write_text("import torch\ntorch.ones(2, 3) @ torch.ones(3, 5)\n")
    manifest(f'[[program]]\nname = "train"\ncommand = ["{python_with("torch")}", "train.py"]\n')
    sync()
    assert "2x3, 3x5" in [case["inputs"] for case in index("train")["cases"].values()]
    before = snapshot()
    Path("train.py").write_text("import torch\ntorch.ones(2).exp()\nexit(3)\n")
    assert "claimgate.toml:3:8: train.py exited with status 3" in sync(code=2).err
    assert snapshot() == before
