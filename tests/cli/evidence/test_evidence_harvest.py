"""From a tester's archive to claims."""

import shutil
import zipfile

import pytest
from evidence_harness import adding_only, bundle, pack
from harness import BUILD, ROOT, Tree, claimgate, claims_in, group, require, run


@pytest.fixture
def made(engine, tree):
    """ALPHA passes the fixture, and BETA fails it. On the tree, both get all but one case right."""
    tree.sweep("sums", ["good", "bad"])
    engine.offer("ALPHA", "BETA").on("execute", "wrong", "bad").on("execute", "wrong", "add", engine="BETA")
    return bundle("ALPHA", "BETA", flags=[*adding_only(engine), "--tree", tree], code=1)


@pytest.mark.parametrize("given", ["archive", "renamed", "zip", "folder"])
def test_only_a_backend_that_passed_gives_claims(made, tree, tmp_path, given):
    assert "yes" in [seen["held"] for seen in made.lines("observations_BETA.jsonl")]
    path = {
        "archive": made.path,
        "renamed": shutil.copy(made.path, tmp_path / "attachment"),
        "zip": pack(made.members, "again.zip"),
        "folder": made.path.parent,
    }[given]
    said = claimgate("harvest", tree, path, "--apply", code=0).err
    assert "nothing is taken from BETA, whose verdict is FAIL" in said
    assert claims_in(tree / "sums/support.json") == {"ALPHA": [group(["good"])]}


def test_evidence_counts_by_no_way_round_the_checks(made, tree, tmp_path):
    before = tree.snapshot()
    name = "observations_ALPHA.jsonl"
    altered = pack({**made.members, name: made.members[name].replace(b'"no"', b'"yes"')})
    assert f"altered: {name}" in claimgate("harvest", tree, altered, "--apply", code=2).err

    [unpacked] = [path for path in made.path.parent.iterdir() if path.is_dir()]
    moved = pack(made.members, "moved.zip", folder="other")
    for path in (unpacked, unpacked / "observations_BETA.jsonl", moved):
        assert "give the archive" in claimgate("harvest", tree, path, "--apply", code=1).err

    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as outer:
        outer.write(made.path, "inner")
    assert "give it by name" in claimgate("harvest", tree, "outer.zip", "--apply", code=2).err
    piped = claimgate("harvest", tree, "-", "--apply", input=made.path.read_bytes(), code=2)
    assert "give it by name" in piped.err
    assert tree.snapshot() == before


def test_an_archive_with_no_tree_says_so(tree):
    tree.single("one")
    assert "no tree was run" in claimgate("harvest", tree, bundle("cpu", code=0).path, code=1).err


def test_the_round_trip_on_real_onednn(tmp_path):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "oneDNN")
    tree = Tree(tmp_path / "tree")
    shutil.copytree(ROOT / "suite/quick/Matmul", tree / "Matmul")
    for sidecar in tree.path.rglob("*support.json"):
        sidecar.unlink()
    plugin = ["--plugin", "onednn"]
    run(tree, *plugin, "--write-support-claims", env={"ONEDNN_MAX_CPU_ISA": "AVX"}, code=0)

    tester = {"ONEDNN_MAX_CPU_ISA": "SSE41"}
    assert run(tree, *plugin, "--require-claims", env=tester, code=1).guards == ["no-claims-checked"]
    made = bundle("ONEDNN_ENGINE", flags=[*plugin, "--tree", tree], env=tester, code=0)
    claimgate("harvest", tree, made.path, "--apply", code=0)
    held = [r for r in run(tree, *plugin, "--require-claims", env=tester, code=0).records if r["claimed"]]
    assert {(r["engine"], r["arch"], r["outcome"]) for r in held} == {("ONEDNN_ENGINE", "sse41", "held")}
    assert len(held) == made.rows["ONEDNN_ENGINE"]["tree"]["held"]
