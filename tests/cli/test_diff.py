"""claimgate diff."""

import html
import json
import shutil
import subprocess

import pytest
from harness import HERE, add_graph, claimgate, group, write_json

CLAIMED = {"ALPHA": HERE}
BOTH = {"gfx90a": ["linux"], "gfx942": ["linux"]}


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def commit():
    git("init")
    git("add", "--all")
    git("commit", "--message=base")
    return "HEAD"


@pytest.fixture(params=["revision", "folder"])
def keep(request, tree):
    """Records the tree as it is, and gives the BASE that names it."""
    return commit if request.param == "revision" else lambda: shutil.copytree(tree.path, "old", symlinks=True)


def changes(base, tree, code):
    return [" ".join(line.split()) for line in claimgate("diff", base, tree, code=code).out.splitlines()[:-1]]


def test_every_kind_of_change(tree, keep):
    ids = ["lost", "deleted", "lowered", "same"]
    tree.sweep("S", [*ids, "free", "new"], claims={"ALPHA": [group(ids, BOTH)]})
    for name in ["Edited", "Gone", "Bare", "Loose", "Torn"]:
        tree.single(name, claims=CLAIMED)
    tree.single("Raised", "buildable", CLAIMED)
    tree.single("Unclaimed")
    base = keep()

    levels = {"lost": "full", "lowered": "buildable", "same": None, "new": "full"}
    tree.sweep("S", levels, claims={"ALPHA": [group(["lost", "new"]), group(ids[1:], BOTH)]})
    write_json(tree / "Edited/Edited.json", add_graph("Edited", dims=(4, 3)))
    shutil.rmtree(tree / "Gone")
    (tree / "Bare/Bare.support.json").unlink()
    tree.single("Loose", tolerance={"absolute": 0.5})
    (tree / "Torn/Torn.support.json").write_text("")
    tree.single("Raised")
    tree.single("Unclaimed", "applicability", content=add_graph(dims=(9, 9)))
    assert changes(base, tree, 1) == [
        "lost Bare: ALPHA on gfx942/linux",
        "lost S#lost: ALPHA on gfx90a/linux",
        "deleted Gone: was claimed for ALPHA on gfx942/linux",
        "deleted S#deleted: was claimed for ALPHA on gfx90a/linux, gfx942/linux",
        "lowered S#lowered: from full to buildable",
        "edited Edited: tensors[0].dims was [2,3], is [4,3]",
        "relaxed Loose: tolerance fixed at absolute 0.5, relative 0",
        f"unreadable Torn: {tree}/Torn/Torn.support.json:1:1: not valid JSON: the file is empty",
        "gained S#new: ALPHA on gfx942/linux",
        "raised Raised: from buildable to full",
    ]


def test_regrouping_and_reformatting_change_nothing(tree, keep):
    tree.sweep("S", ["a", "b"], claims={"ALPHA": [group(["a", "b"])]})
    base = keep()
    tree.sweep("S", ["b", "a", "c"], claims={"ALPHA": [group(["b"]), group(["a"])]})
    (tree / "S/graph.template.json").write_text(json.dumps(add_graph("${case.name}")), "utf-16")
    assert "The contract is the same" in claimgate("diff", base, tree, code=0).out


def test_gains_and_repairs_pass(tree, keep):
    tree.sweep("S", ["a", "b"], claims={"ALPHA": [group(["a", "orphan"])]})
    tree.single("T").write_text("{")
    base = keep()
    tree.sweep("S", ["a", "b"], claims={"ALPHA": [group(["a", "b"], BOTH)]})
    tree.single("T", claims={})
    out = claimgate("diff", base, tree, code=0).out
    assert f"no weaker than in {base}: 3 claims gained, 1 bundle or case not readable in the base" in out
    assert f"{base}/T/T.support.json:1:2" in out


def test_a_template_edit_reaches_each_claimed_case_behind_a_link(tree, tmp_path, keep):
    tree.sweep("../shared/S", ["a", "free"], claims={"ALPHA": [group(["a"])]})
    (tree / "quick").symlink_to("../shared")
    (tmp_path / "shared/loop").symlink_to(".")
    base = commit() if keep is commit else shutil.copytree(tmp_path / "shared/S", "old/quick/S").split("/")[0]
    assert changes(base, tree, 0) == []
    write_json(tree / "quick/S/graph.template.json", {**add_graph("${case.name}"), "extra": 1})
    assert changes(base, tree, 1) == ["edited quick/S#a: extra is new"]


def test_a_revision_is_read_from_anywhere_and_the_checkout_is_untouched(tree, tmp_path):
    sidecar = tree.single('é "x"', claims=CLAIMED)
    (tmp_path / ".gitattributes").write_text("*.json export-ignore\n")
    commit()
    sidecar.unlink()
    before = git("status", "--porcelain")
    (scratch := tmp_path / ".git/scratch").mkdir()
    assert (
        "1 claim lost" in claimgate("diff", "HEAD", ".", cwd=tree.path, env={"TMPDIR": scratch}, code=1).out
    )
    assert "1 claim lost" in claimgate("diff", "HEAD", tree, cwd="/", code=1).out
    assert "1 claim lost" in claimgate("diff", "HEAD", ".", code=1).out
    assert git("status", "--porcelain") == before and not list(scratch.iterdir())
    tree.single("../fresh/A", claims=CLAIMED)
    assert "1 claim gained. Compared 1 bundle with none" in claimgate("diff", "HEAD", "fresh", code=0).out


def test_a_base_that_is_not_there_is_no_pass(tree, tmp_path):
    tree.single("A")
    assert "not in a git checkout" in claimgate("diff", "main", tree, code=2).err
    commit()
    assert "neither a folder nor a git revision" in claimgate("diff", "origin/main", tree, code=2).err
    (tmp_path / "empty").mkdir()
    assert "nothing was compared" in claimgate("diff", "empty", tree, code=2).err


def test_markdown_keeps_names_as_text_and_fits_a_comment(tree):
    ids = ["<script>", "a|b", '"`*x*`']
    sidecar = tree.sweep("S", ids, claims={"<b>": [group(ids)]})
    shutil.copytree(tree.path, "old")
    sidecar.unlink()
    many = [f"c{i}" for i in range(1500)]
    tree.sweep("T", many, claims={"A": [group([i], {i: ["linux"]}) for i in many]})
    out = claimgate("diff", "old", tree, "--format", "md", code=1).out
    [row] = [line for line in out.splitlines() if "**lost**" in line]
    assert row.count("|") == 5 and "<script>" not in row and "<b>" not in row and "*x*" not in row
    assert all(f"<code>{i}</code>" in html.unescape(row) for i in ids)
    assert len(out) < 65536 and "3 claims lost, 1,500 claims gained" in out and "more rows left out" in out


def test_a_link_out_of_the_repository_matters_only_if_it_leads_to_bundles(tree, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    tree.single("A", claims=CLAIMED)
    (tree / "data").symlink_to(outside)
    assert changes(commit(), tree, 0) == []
    tree.single("data/B", claims=CLAIMED)
    assert "outside the repository" in claimgate("diff", "HEAD", tree, code=2).err
