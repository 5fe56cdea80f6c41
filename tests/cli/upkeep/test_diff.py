"""claimgate diff."""

import hashlib
import html
import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import HERE, add_graph, claimgate, commit, edit, entry, git, group, write_config, write_json

CLAIMED = {"ALPHA": HERE}
BOTH = {"gfx90a": ["linux"], "gfx942": ["linux"]}


@pytest.fixture(params=["revision", "folder"])
def keep(request, tree):
    """Records the tree as it is, and gives the BASE that names it."""
    return commit if request.param == "revision" else lambda: shutil.copytree(tree.path, "old", symlinks=True)


def changes(base, tree, code, *flags):
    """Less the marks of states."""
    return [
        re.sub(r" \(now \w{16}\)", "", " ".join(line.split()))
        for line in claimgate("diff", base, tree, *flags, code=code).out.splitlines()[:-1]
    ]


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
        "edited Edited: tensors[0].dims was [2,3], is [4,3], and 2 more differences",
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


@pytest.mark.parametrize(
    "before, after, told",
    [
        ({}, {"inputs": {"1": {"kind": "fixed", "value": 1e30}}}, "inputs.1 is new"),
        (
            {"inputs": {"1": {"kind": "free", "hi": 2}}},
            {"inputs": {"1": {"kind": "free", "hi": 3}}},
            "inputs.1.hi was 2, is 3",
        ),
        ({}, {"seed": 7}, "seed was 42, is 7"),
        ({}, {"no_cpu_reference": True}, "no_cpu_reference is now true"),
        ({}, {"no_gpu_reference": True}, "no_gpu_reference is now true"),
        ({}, {"minimum_vram_mb": 9}, "minimum_vram_mb raised to 9"),
        (
            {"tolerance": {"absolute": 0}},
            {},
            "the fixed tolerance is gone, and the derived bounds may be wider",
        ),
        (
            {"tolerance": {"absolute": 0.6}},
            {},
            "the fixed tolerance is gone, and the derived bounds may be wider",
        ),
        ({"tolerance": {"absolute": 0.6}}, {"tolerance": {"absolute": 0.5}}, None),
        ({"no_cpu_reference": True, "minimum_vram_mb": 9, "gpu_architecture": "x"}, {}, None),
        ({}, {"notes": "new", "seed": 42, "format_version": 2}, None),
    ],
)
def test_metadata(tree, keep, before, after, told):
    tree.single("A", claims=CLAIMED, **before)
    tree.single("OnlyAsked", "applicability", CLAIMED, **before)
    base = keep()
    tree.single("A", **after)
    tree.single("OnlyAsked", "applicability", **after)
    assert changes(base, tree, 1 if told else 0) == ([f"relaxed A: {told}"] if told else [])


def write_tensors(folder, prefix, value, uids=(1, 2, 3)):
    folder.mkdir(parents=True, exist_ok=True)
    for uid in uids:
        (folder / f"{prefix}tensor{uid}.bin").write_bytes(struct.pack("<6f", *[value] * 6))


def test_golden_files_and_entries(tree, keep):
    def point(case, path):
        edit(
            tree / "S/sweep.json",
            lambda sweep: sweep["cases"]["abc".index(case)].update(golden={"path": path}),
        )

    for name in ("Changed", "Gone", "New", "Pulled", "Repointed"):
        tree.single(name, claims=CLAIMED)
    tree.sweep("S", "abc", claims={"ALPHA": [group("abc")]})
    for name in ("Changed", "Gone"):
        write_tensors(tree / name, f"{name}.", 1)
    for name in ("Pulled", "Repointed"):
        (tree / name / f"{name}.tensors.dvc").write_text("md5: 1\n")
    point("a", ".data/a/tensors.dvc")
    write_tensors(tree / "S/.data/a", "", 1)
    point("c", "old/tensors.dvc")
    write_tensors(tree / "S/old", "", 1)
    base = keep()
    assert changes(base, tree, 0) == []

    write_tensors(tree / "Changed", "Changed.", 2, [3])
    (tree / "Gone/Gone.tensor3.bin").unlink()
    write_tensors(tree / "New", "New.", 1, [3])
    write_tensors(tree / "Pulled", "Pulled.", 1)
    (tree / "Pulled/Pulled.tensors.dvc").write_bytes(b"md5: 1\r\n")
    (tree / "Repointed/Repointed.tensors.dvc").write_text("md5: 2\n")
    write_tensors(tree / "S/.data/a", "", 2, [1])
    point("b", "nowhere/tensors.dvc")
    (tree / "S/old").rename(tree / "S/new")
    point("c", "new/tensors.dvc")
    assert changes(base, tree, 1) == [
        "relaxed Changed: the golden file Changed.tensor3.bin changed",
        "relaxed Gone: the golden file Gone.tensor3.bin is gone",
        "relaxed New: the golden file New.tensor3.bin is new",
        "relaxed Repointed: the golden file Repointed.tensors.dvc changed",
        "relaxed S#a: the golden file tensor1.bin changed",
        "relaxed S#b: the golden entry is now nowhere/tensors.dvc",
    ]


def test_golden_files_that_git_does_not_hold_itself(tree):
    for name in ("Ignored", "Large"):
        tree.single(name, claims=CLAIMED)
        write_tensors(tree / name, f"{name}.", 1)
    Path(".gitignore").write_text("Ignored.*.bin\n")
    file = tree / "Large/Large.tensor3.bin"
    content = file.read_bytes()
    oid = hashlib.sha256(content).hexdigest()
    file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 24\n")
    commit()
    file.write_bytes(content)
    assert changes("HEAD", tree, 0) == []
    file.write_bytes(bytes(24))
    assert changes("HEAD", tree, 1) == ["relaxed Large: the golden file Large.tensor3.bin changed"]


SKIP = entry("test_skips", "A.*")
KNOWN = entry("expected_failures", "A.*", until="2030-01-01", outcomes=["mismatch"])
RMS = entry("validator_overrides", "A.*", tensors=["sum"], validator="rms", rms_threshold=0.1)


@pytest.mark.parametrize(
    "before, after, weakenings",
    [
        ([], [SKIP], ["skipped"]),
        ([], [entry("test_skips", "*", archs=["xnack-"])], ["skipped"]),
        ([entry("test_skips", "A.*", archs=["xnack-"])], [SKIP], ["skipped"]),
        ([], [entry("test_skips", "Free.*"), entry("test_skips", "*", archs=["gfx90a"])], []),
        ([entry("test_skips", "*", reason="other words")], [SKIP], []),
        ([], [KNOWN], ["excused", "expected"]),
        ([], [entry("expected_failures", "Free.*")], ["expected"]),
        ([KNOWN], [KNOWN.replace("2030", "2031")], ["excused", "expected"]),
        ([KNOWN], [entry("expected_failures", "A.*", until="2030-01-01")], ["excused", "expected"]),
        ([entry("expected_failures", "*")], [KNOWN], []),
        ([], [entry("tolerance_overrides", "A.*", atol=0.6, rtol=0)], ["relaxed"]),
        ([], [RMS], ["relaxed"]),
        ([RMS], [RMS.replace("0.1", "0.01")], []),
        ([], [entry("exact_pass_skips", "*")], ["relaxed"]),
        ([SKIP, KNOWN, entry("tolerance_overrides", "*", atol=0.6, rtol=0)], [], ["relaxed"]),
        ([SKIP, KNOWN], [], []),
        ([], ["[["], ["unreadable"]),
    ],
)
def test_configuration(tree, keep, before, after, weakenings):
    tree.single("A", claims=CLAIMED)
    tree.single("Free")
    tree.configure(*before)
    base = keep()
    tree.configure(*after)
    tree.configure(SKIP, engine="UNCLAIMED")
    kinds = [line.split()[0] for line in changes(base, tree, 1 if weakenings else 0)]
    assert [kind for kind in kinds if kind != "configured"] == weakenings and "configured" in kinds


def test_a_configuration_outside_the_tree(tree):
    tree.single("A", claims=CLAIMED)
    config = write_config(Path("configs/ALPHA.toml"))
    shutil.copytree(tree.path, "old")
    shutil.copy(config, "old.toml")
    commit()
    write_config(config, SKIP)
    skipped = "skipped A: ALPHA on gfx942/linux (a known bug)"
    for path in (config, config.parent):
        assert skipped in changes("HEAD", tree, 1, "--config", path)
    assert skipped in changes("old", tree, 1, "--config", config, "--base-config", "old.toml")
    commit()
    assert changes("HEAD", tree, 0, "--config", config) == []
    assert skipped in changes("old", tree, 1, "--config", config), "it has no past, so all of it is new"
    claimgate("diff", "HEAD", tree, "--config", "absent.toml", code=2)


def test_a_case_that_only_moved_is_no_weakening(tree, keep):
    def single(folder, name, level="full", claims=CLAIMED):
        tree.single(folder, level, claims, add_graph(name))

    for name in ("sooner", "later", "lowered", "bare", "under_a_skip", "twin"):
        single(f"standard/{name}", name)
    single("quick/other_twin", "twin")
    tree.sweep("standard/S", ["split"], claims={"ALPHA": [group(["split"])]})
    tree.configure(entry("test_skips", "*hidden*"))
    base = keep()
    for tier in ("quick", "standard"):
        shutil.rmtree(tree / tier)
    single("quick/A", "sooner")
    single("full/B", "later")
    single("quick/C", "lowered", "buildable")
    single("quick/D", "bare", claims=None)
    single("quick/E", "split")
    single("quick/hidden", "under_a_skip")
    single("quick/Z", "twin")
    single("standard/Y", "twin")
    assert changes(base, tree, 1) == [
        "deleted standard/bare: was claimed for ALPHA on gfx942/linux",
        "lowered quick/C: from full to buildable",
        "deferred full/B: was standard/later",
        "skipped quick/hidden: ALPHA on gfx942/linux (a known bug)",
        "moved quick/A: was standard/sooner",
        "moved quick/C: was standard/lowered",
        "moved quick/E: was standard/S#split",
        "moved quick/Z: was quick/other_twin",
        "moved quick/hidden: was standard/under_a_skip",
        "moved standard/Y: was standard/twin",
    ]


@pytest.mark.parametrize("new_place", ["graphs", "tests/deep/graphs", "tree/v2"])
@pytest.mark.parametrize("new_name", ["Conv", "Renamed"])
def test_a_tree_that_was_renamed_is_compared_with_its_past(tree, new_place, new_name):
    tree.sweep("quick/Conv", "ab", claims={"ALPHA": [group("ab")]})
    tree.configure(entry("test_skips", "*.a"))
    tree.single("../other/quick/Stays", claims=CLAIMED)
    commit()
    tree.path.rename("aside")
    Path(new_place).parent.mkdir(parents=True, exist_ok=True)
    moved = Path("aside").rename(new_place)
    sweep = (moved / "quick/Conv").rename(moved / "quick" / new_name)
    assert "Compared 1 bundle with 1 there" in claimgate("diff", "HEAD", moved, code=0).out
    write_json(sweep / "support.json", {"version": 1, "claims": {"ALPHA": [group("a")]}})
    assert "#b: " in changes("HEAD", moved, 1)[0]


def test_deleting_a_sidecar_that_does_not_load_is_no_repair(tree, keep):
    sidecar = tree.single("A")
    sidecar.write_text("<<<<<<< HEAD")
    base = keep()
    sidecar.unlink()
    assert changes(base, tree, 1)[0].startswith("deleted A: its sidecar is gone")


def test_a_weakening_is_accepted_once_and_alone(tree):
    first, second = tree.single("A", claims=CLAIMED), tree.single("B", claims=CLAIMED)
    commit()
    first.unlink()
    assert "--accept REASON" in claimgate("diff", "HEAD", tree, code=1).out
    claimgate("diff", "HEAD", tree, "--accept", " ", code=2)
    claimgate("diff", "HEAD", tree, "--accept", "<b>retired", code=0)
    [record] = (tree / ".claimgate/accepted").iterdir()
    assert json.loads(record.read_text())["changes"] == ["lost A: ALPHA on gfx942/linux"]
    assert changes("HEAD", tree, 0) == [
        "lost A: ALPHA on gfx942/linux (accepted)",
        "Accepted, because: <b>retired",
    ]
    as_markdown = claimgate("diff", "HEAD", tree, "--format", "md", code=0).out
    assert "retired" in as_markdown and "<b>" not in as_markdown
    second.unlink()
    assert "lost B: ALPHA on gfx942/linux" in changes("HEAD", tree, 1)

    tree.single("A", claims=CLAIMED)
    commit()
    first.unlink()
    record.rename(record.with_name("again.json"))
    assert changes("HEAD", tree, 1) == ["lost A: ALPHA on gfx942/linux"]


def rename(tree):
    edit(tree / "A/A.json", lambda content: content.update(name="Renamed"))


def resize(tree):
    edit(tree / "A/A.json", lambda content: content.update(tensors=add_graph(dims=(1, 3))["tensors"]))


def filled(*values):
    inputs = {str(uid): {"kind": "fixed", "value": value} for uid, value in enumerate(values, 1)}
    return lambda tree: tree.single("A", inputs=inputs)


def configured(*arguments, **keys):
    return lambda tree: tree.configure(entry(*arguments, **keys))


@pytest.mark.parametrize(
    "accepted, later",
    [
        (rename, resize),
        (rename, lambda tree: edit(tree / "A/A.json", lambda content: content.update(native={}))),
        (filled(1), filled(0)),
        (filled(1), filled(1, 0)),
        (lambda tree: write_tensors(tree / "A", "A.", 1), lambda tree: write_tensors(tree / "A", "A.", 2)),
        (
            configured("pass_skips", "A.*", passes=["exact"], archs=["gfx90a"]),
            configured("pass_skips", "A.*", passes=["exact"]),
        ),
    ],
)
def test_a_state_is_accepted_and_not_its_first_difference(tree, accepted, later):
    tree.single("A", claims=CLAIMED)
    commit()
    accepted(tree)
    claimgate("diff", "HEAD", tree, "--accept", "meant", code=0)
    later(tree)
    claimgate("diff", "HEAD", tree, code=1)


@pytest.mark.parametrize(
    "before, after, code",
    [
        ({}, {"outcomes": ["crashed"]}, 1),
        ({}, {"outcomes": ["mismatch"], "passes": ["exact"]}, 0),
        ({"passes": ["exact"]}, {"passes": ["exact", "ordinary"]}, 1),
        ({"passes": ["exact"]}, {}, 1),
    ],
)
def test_an_expected_failure_that_covers_more_is_a_weakening(tree, before, after, code):
    tree.single("A", claims=CLAIMED)
    tree.configure(entry("expected_failures", "A.*", **before))
    commit()
    tree.configure(entry("expected_failures", "A.*", **after))
    claimgate("diff", "HEAD", tree, code=code)


@pytest.mark.parametrize(
    "claimed, skipped, code",
    [
        ("avx512_core_bf16", "avx512_core_fp16", 1),
        ("avx2_vnni", "avx2_vnni_2", 1),
        ("cpu", "cpu:fast", 1),
        ("cpu", "fast", 1),
        ("avx2", "avx512_core", 0),
        ("gfx942", "gfx90a:xnack-", 0),
    ],
)
def test_a_skip_that_may_match_only_the_raw_arch_is_seen(tree, claimed, skipped, code):
    tree.single("A", claims={"ALPHA": {claimed: ["linux"]}})
    commit()
    tree.configure(entry("test_skips", "A.*", archs=[skipped]))
    claimgate("diff", "HEAD", tree, code=code)
