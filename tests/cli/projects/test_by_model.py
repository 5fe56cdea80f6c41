"""Reports by model, and the settings of a project's engines."""

import html
import json
import platform
import re
from pathlib import Path

import pytest
from harness import ROOT, claimgate, commit, python_engine, run, write_config
from projects import ENGINE, NEW_RUNTIME, encoder, gate, index, manifest, model, sync

FAMILY = platform.machine()
ON_NEW = ["--engine-library", NEW_RUNTIME]


@pytest.fixture
def two_models():
    encoder("a.onnx")
    encoder("b.onnx", hidden=64, layers=1)
    manifest(model("a"), model("b"), ENGINE)
    sync("--claim")


def test_a_run_counts_each_model_and_can_be_of_one(two_models):
    out = gate("--strict").out
    for name in "ab":
        count = len(index(name)["cases"])
        assert re.search(rf"^    {name} +{count} of {count} +{count} ", out, re.M)
    result = run("graphs", *ON_NEW, "--model", "b", "--strict", code=0)
    assert {record["key"] for record in result.records} == set(index("b")["cases"])
    assert len(claimgate("list", "--model", "b").out.splitlines()) == len(result.records)
    assert 'unknown model "c"' in gate("--model", "c", code=2).err


def test_a_failure_of_a_shared_case_names_the_nodes_of_each_model(two_models):
    wrong = python_engine('engine.op("Layernorm")(lambda x, *others: x)')
    out = claimgate("run", *wrong, "--junit", "junit.xml", code=1).out
    for text in (out, html.unescape(Path("junit.xml").read_text())):
        assert "a: LayerNormalization of 1x4x16, 16, 16, at /layer.0/norm\n" in text
        assert "b: LayerNormalization of 1x4x16, 16, 16, at /layer.0/norm\n" in text


def test_the_matrix_tells_what_was_verified_from_what_was_only_run(two_models):
    sweep = Path("graphs/quick/Relu/b/sweep.json")
    sweep.write_text(sweep.read_text().replace('"full"', '"executable"'))
    out, count = claimgate("matrix", code=0).out, len(index("b")["cases"])
    assert f"| b | {count} | {count - 1} verified, 1 only run |" in out
    assert '"models":[{"name":"a"' in claimgate("matrix", "--format", "html", code=0).out


def test_an_index_that_does_not_load_fails_a_strict_run_until_it_is_synced(two_models):
    Path("graphs/.claimgate/models/a.json").write_text("<<<<<<<")
    assert "a.json:1:1" in gate("--strict", code=1).out
    sync()
    gate("--strict")


@pytest.mark.parametrize(
    "entries, change",
    [
        ([], "removed the plugin onnxruntime"),
        (
            [ENGINE, "options.session.disable_prepacking = true"],
            "added the option session.disable_prepacking=1",
        ),
        ([ENGINE, 'arch = "x86_64"'], "added the family x86_64"),
        ([ENGINE, 'engines = ["ORT_CUDA"]'], "added running only ORT_CUDA"),
        (None, "removed the tree graphs"),
    ],
)
def test_an_edit_of_the_manifest_that_checks_something_else_is_a_weakening(two_models, entries, change):
    commit()
    Path("claimgate.toml").unlink() if entries is None else manifest(model("a"), model("b"), *entries)
    assert f"reconfigured claimgate.toml: {change}" in claimgate("diff", "HEAD", "graphs", code=1).out
    claimgate("diff", "HEAD", "graphs", "--accept", "meant", code=0)


def test_a_new_engine_with_its_options_is_no_weakening(two_models):
    commit()
    manifest(model("a"), model("b"), ENGINE, '[[engine]]\nplugin = "openvino"\noptions = { NUM_STREAMS = 1 }')
    assert "added the plugin openvino" in claimgate("diff", "HEAD", code=0).out


def test_merge_refuses_shards_with_other_options_or_of_other_models(two_models):
    gate("--shard", "1/2", "--results", "1.jsonl")
    for flags, rule in [
        (["--engine-option", "graph_optimization_level=disable"], "engine options"),
        (["--model=a"], "model"),
    ]:
        gate("--shard", "2/2", "--results", "2.jsonl", *flags)
        assert f"differ in their {rule}" in claimgate("merge", "1.jsonl", "2.jsonl", code=1).out
    gate("--shard", "1/2", "--results", "1.jsonl", "--model=a")
    claimgate("merge", "1.jsonl", "2.jsonl", "--tree", "graphs", "--strict", code=0)


@pytest.mark.parametrize(
    "option, complaint",
    [
        ("graph_optimisation_level=all", 'did you mean "graph_optimization_level"?'),
        ("graph_optimization_level=most", 'unknown graph_optimization_level "most"'),
        ("custom_op_library=./gone.so", "gone.so"),
        ("provider.use_tf32=1", "only the CPU's is here"),
    ],
)
def test_an_option_that_cannot_be_obeyed_stops_the_run(option, complaint):
    manifest(ENGINE)
    assert complaint in claimgate("engines", *ON_NEW, "--engine-option", option, code=2).err


def test_the_level_of_optimisation_reaches_the_session():
    """The example is wrong only where ONNX Runtime fuses it."""
    manifest(ENGINE)
    case = [ROOT / "examples/fusion-bugs", "--plugin=onnxruntime", *ON_NEW, "--filter=*FourthPower*"]
    run(*case, code=1)
    run(*case, "--engine-option", "graph_optimization_level=disable", code=0)


def test_a_plugin_that_ignores_options_does_not_load(tree, engine):
    tree.single("A")
    assert "it takes no options, but was given a=1" in run(tree, engine, "--engine-option", "a=1", code=2).err


def test_a_python_engine_is_given_its_options(tree):
    tree.single("A")
    flags = python_engine("""
        engine.settings = "offset " + claimgate.options.engine_options["offset"]
        engine.op("add")(lambda a, b: a + b + float(claimgate.options.engine_options["offset"]))
    """)
    assert "; offset 0" in run(tree, *flags, "--engine-option", "offset=0", code=0).out
    run(tree, *flags, "--engine-option", "offset=1", code=1)


def test_a_family_has_one_set_of_claims_and_each_result_names_the_cpu(tree, engine):
    sidecar = tree.single("A")
    flags = ["--arch-family", FAMILY]
    run(tree, engine.offer({"name": "ALPHA", "arch": "avx2"}), *flags, "--write-support-claims", code=0)
    assert json.loads(sidecar.read_text())["claims"] == {"ALPHA": {FAMILY: ["linux"]}}

    engine.offer({"name": "ALPHA", "arch": "avx512_core"})
    result = run(tree, engine, *flags, "--strict", code=0)
    assert (result.record("A")["arch"], result.record("A")["cpu"]) == (FAMILY, "avx512_core")
    assert "1 claimed for a family of CPUs and checked on avx512_core" in result.out

    # An entry for one CPU applies there, and the matrix must not show the claim as sound.
    entry = '[[expected_failures]]\nfilters = ["*"]\nreason = "r"\narchs = ["avx512_core"]\n'
    write_config(tree / ".claimgate" / "ALPHA.toml", entry)
    assert run(tree, engine, *flags, code=1).outcomes() == {"A": "unexpected-pass"}
    assert "1 known failure" in claimgate("matrix", tree).out
