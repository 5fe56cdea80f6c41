"""claimgate lint."""

import math
import re
import struct

import pytest
from harness import (
    HERE,
    ROOT,
    add_graph,
    canonical,
    claimgate,
    edit,
    entry,
    graph,
    group,
    run,
    tensor,
    unknown_graph,
    write_json,
)

CLAIMED = {"ALPHA": HERE}
PROBLEM = re.compile(r"^(.+):(\d+):(\d+): (error|warning): (.+) \[([a-z-]+)\]$", re.M)


def lint(*arguments, code):
    """The rules that were broken, in order."""
    return [problem[-1] for problem in PROBLEM.findall(claimgate("lint", *arguments, code=code).out)]


def golden(folder, prefix, sizes):
    folder.mkdir(parents=True, exist_ok=True)
    for uid, values in sizes.items():
        (folder / f"{prefix}tensor{uid}.bin").write_bytes(struct.pack(f"<{len(values)}f", *values))


def test_what_the_writer_writes_is_clean(tree, engine):
    tree.single("quick/A")
    tree.sweep("quick/S", ["b", "a"])
    tree.single("quick/Unclaimed", level=None, expected_rejection=True)
    run(tree, engine.on("query", "decline", "Unclaimed"), "--write-support-claims", code=0)
    assert claimgate("lint", tree, code=0).out == "Checked 4 cases in 3 bundles: 0 errors, 0 warnings.\n"


@pytest.mark.parametrize(
    "claims, rule, at",
    [
        ({"A": [group(["gone"])]}, "orphaned-claim", '"gone"'),
        ({"A": [group(["a"]), group(["a", "b"], {"x": ["linux"]})]}, "ambiguous-claim", '"a",'),
        ({"A": [group(["a"], {"x": ["Linux"]})]}, "sidecar-schema", '"Linux"'),
        ({"A": [group(["a"], {"x": "linux"})]}, "sidecar-schema", '"linux"'),
        ({"A": [group(["a"], {"gfx9*": ["linux"]})]}, "sidecar-schema", '"gfx9*"'),
        ({"A": HERE}, "sidecar-schema", "{"),
        ({"A": [group(["b"], {"x": ["linux"]}), group(["a"])]}, "non-canonical-sidecar", 'b"'),
    ],
)
def test_a_sidecars_fault_is_told_with_its_place(tree, claims, rule, at):
    sidecar = tree.sweep("S", ["a", "b"], claims=claims)
    [(file, line, column, *_, found)] = PROBLEM.findall(claimgate("lint", tree, code=1).out)
    assert (file, found) == (str(sidecar), rule)
    assert sidecar.read_text().splitlines()[int(line) - 1][int(column) - 1 :].startswith(at)
    assert lint(tree, "--allow", rule, code=0) == []


def test_one_case_may_be_claimed_for_two_engines_and_a_sidecar_may_be_empty_or_crlf(tree):
    tree.sweep("S", ["a"], claims={"A": [group(["a"])], "B": [group(["a"])]})
    sidecar = tree.single("E", claims={})
    sidecar.write_bytes(sidecar.read_bytes().replace(b"\n", b"\r\n"))
    assert lint(tree, code=0) == []


def test_every_problem_is_reported_in_one_pass(tree):
    misshapen = add_graph()
    misshapen["tensors"][2].update(dims=[2, 2])
    tree.single("A", None, CLAIMED)
    tree.single("B", "ful", content=misshapen)
    tree.single("C", claims=CLAIMED).write_text('{"version": 2}')
    tree.single("D", claims=CLAIMED).write_text("<<<<<<< ours")
    tree.single("E", claims=CLAIMED)
    (tree / "E/E.json").unlink()
    tree.single("F", claims=CLAIMED, expected_rejection=True)
    tree.sweep(
        "G", {"x-1": "full", "x_1": "full", "bare": None, "free": None}, claims={"A": [group(["bare"])]}
    )
    tree.sweep("H/I", ["a"])
    tree.sweep("H_I", ["a"])
    assert lint(tree, code=1) == [
        *["missing-enforcement-level", "invalid-enforcement-level", "bad-case", "sidecar-version"],
        *["sidecar-syntax", "orphaned-sidecar", "claimed-rejection", "test-name-collision"],
        *["missing-enforcement-level", "test-name-collision"],
    ]


def test_a_fault_of_the_template_is_told_once(tree):
    tree.sweep("S", ["a", "b", "c"])
    edit(tree / "S/graph.template.json", lambda graph: graph["tensors"][0].update(data_type="flaot"))
    [problem] = PROBLEM.findall(claimgate("lint", tree, code=1).out)
    assert problem[0].endswith("graph.template.json") and problem[4].endswith("(and 2 more cases)")


def test_warnings_do_not_fail(tree):
    tree.single("A", content=unknown_graph())
    tree.single("B", "buildable", content=unknown_graph())
    tree.sweep("S", ["a"])
    edit(tree / "S/sweep.json", lambda sweep: sweep["cases"][0]["values"].update(more={"spare": 1}))
    write_json(tree / "notes.json", {})
    assert lint(tree, code=0) == ["unknown-op", "no-oracle", "unknown-op", "unused-value", "stray-file"]


@pytest.mark.parametrize(
    "inputs",
    [
        [],
        {"x": {}},
        {"1": {"kind": "fxed"}},
        {"1": {"kind": "free", "lo": 2, "hi": 1}},
        {"1": {"kind": "values", "values": [1] * 7}},
        {"1": {"kind": "values", "values": [1], "repeat": False}},
        {"1": {"seed": -1}},
    ],
)
def test_a_bad_fill_is_found_as_a_run_finds_it(tree, engine, inputs):
    tree.single("A", inputs=inputs)
    tree.single("NeverFilled", "buildable", inputs=inputs)
    assert run(tree, engine, code=1).outcomes() == {"A": "bad-case", "NeverFilled": "passed"}
    assert lint(tree, code=1) == ["bad-case"]


def test_a_value_that_an_op_refuses(tree, engine):
    ports = {
        f"{name}_tensor_uid": uid for uid, name in enumerate(["q", "k", "v", "seq_len_q", "seq_len_kv"], 1)
    }
    node = {
        "type": "SdpaAttributes",
        "inputs": ports,
        "outputs": {"o_tensor_uid": 6},
        "attributes": {"padding_mask": True, "diagonal_alignment": "TOP_LEFT"},
    }
    tensors = [tensor(uid, "", [1, 1, 4, 8]) for uid in (1, 2, 3, 6)] + [
        tensor(uid, "", [1, 1, 1, 1], "int32") for uid in (4, 5)
    ]
    for name, length in (("Fits", 4), ("TooLong", 5)):
        tree.single(
            name, content=graph(name, [node], tensors), inputs={"4": {"kind": "fixed", "value": length}}
        )
    assert run(tree, engine, code=1).outcomes()["TooLong"] == "bad-case"
    [problem] = PROBLEM.findall(claimgate("lint", tree, code=1).out)
    assert problem[0].endswith("TooLong.meta.json") and "not a length" in problem[4]


def test_a_fill_of_no_input_and_a_configuration_that_does_not_load(tree):
    tree.single("quick/A", inputs={"3": {}, "9": {}})
    assert lint(tree, code=0) == ["unused-fill", "unused-fill"]
    config = tree.configure(entry("test_skips"))
    assert lint(config, code=1) == ["bad-config"]


SIX = [1.0] * 6


@pytest.mark.parametrize(
    "level, files, rules",
    [
        ("full", {}, []),
        ("full", {1: SIX, 2: SIX}, []),
        ("full", {1: SIX, 2: SIX, 3: [math.inf] * 6}, []),
        ("full", {1: SIX, 3: SIX}, ["golden-partial"]),
        ("full", {1: SIX[:5], 2: SIX, 3: SIX}, ["golden-size"]),
        ("full", {1: SIX, 2: SIX, 3: [*SIX[:5], math.nan]}, ["golden-nan"]),
        ("full", {1: [*SIX[:5], math.nan], 2: SIX, 3: [*SIX[:5], math.nan]}, []),
        ("buildable", {1: [math.nan]}, []),
    ],
)
def test_golden_files(tree, level, files, rules):
    tree.single("A", level)
    golden(tree / "A", "A.", files)
    tree.sweep("S", ["a"], level)
    edit(
        tree / "S/sweep.json", lambda sweep: sweep["cases"][0].update(golden={"path": "golden/a/tensors.dvc"})
    )
    golden(tree / "S/golden/a", "", files)
    assert lint(tree, code=1 if rules else 0) == rules * 2


def test_a_gap_between_rows_may_hold_nan_and_a_baked_scalar_needs_no_file(tree):
    graph = add_graph()
    graph["tensors"][0].update(strides=[4, 1])
    graph["tensors"][1].update(dims=[1, 1], value_type="Float32Value", value=2)
    tree.single("A", content=graph)
    golden(tree / "A", "A.", {1: [1, 1, 1, math.nan, 1, 1, 1], 3: SIX})
    assert lint(tree, code=0) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_fix_adds_levels_and_changes_no_other_byte(tree, encoding):
    ids = ["some", "empty", "null", "none"]
    tree.sweep("S", ids, claims={"A": [group(ids)]})
    lines = [
        '{"cases":[ {"id":"free", "values":{"name":"é😀"}},',
        '{"id":"some","values":{"name":"x"},"metadata":{«\r\n\t"enforcement_level": "full",»',
        '\t"seed": 1.0 }},',
        '{"id":"empty","values":{"name":"x"},"metadata":{«"enforcement_level": "full"» }},',
        '{"id":"null","values":{"name":"x"},"metadata":NULL},',
        '{« "metadata": FILLED,» "id":"none","values":{"name":"x"}}]}',
    ]
    text = "\r\n".join(lines)
    (tree / "S/sweep.json").write_bytes(re.sub("«[^»]*»", "", text).replace("NULL", "null").encode(encoding))
    assert "full spelled out for 4 cases" in claimgate("lint", tree, "--fix", code=0).out
    filled = re.sub("NULL|FILLED", '{"format_version": 1, "enforcement_level": "full"}', text)
    assert (tree / "S/sweep.json").read_bytes() == re.sub("[«»]", "", filled).encode(encoding)


def test_fix_chooses_buildable_only_where_nothing_can_be_compared(tree):
    for name in ["Bare", "Mystery", "Stored"]:
        tree.single(name, None, CLAIMED, None if name == "Bare" else unknown_graph())
    (tree / "Bare/Bare.meta.json").unlink()
    (tree / "Stored/Stored.tensors.dvc").touch()
    assert "Mystery is now buildable, not full" in claimgate("lint", tree, "--fix", code=0).out
    levels = [line.split("\t")[1] for line in claimgate("list", tree).out.splitlines()]
    assert levels == ["full", "buildable", "full"]
    before = tree.snapshot()
    assert "fixed" not in claimgate("lint", tree, "--fix", code=0).out and tree.snapshot() == before


def test_fix_regroups_a_sidecar_but_gives_up_no_claim(tree):
    messy = tree.sweep("S", ["a", "b"], claims={"A": [group(["gone", "b"]), group(["a"])]})
    faulty = tree.single("T", "ful", {"A": {"x": ["linux", "mac"]}})
    before = tree.snapshot()
    lint(tree, "--fix", "--allow", "non-canonical-sidecar", code=1)
    assert tree.snapshot() == before
    assert lint(tree, "--fix", code=1) == ["orphaned-claim", "sidecar-schema", "invalid-enforcement-level"]
    assert messy.read_text() == canonical({"version": 1, "claims": {"A": [group(["a", "b", "gone"])]}})
    assert faulty.read_bytes() == before["T/T.support.json"]


def test_file_names_choose_their_bundles(tree, tmp_path):
    tree.single("quick/A", None, CLAIMED)
    tree.single("quick/B", claims=CLAIMED)
    (tree / "quick/B/B.json").unlink()
    tree.sweep("quick/C/D", {"a": "ful"})
    tree.single("quick/Fine")
    tree.sweep("quick/C_D", ["a"])
    golden(tree / "quick/C/D/golden/a", "", {1: SIX})
    (tmp_path / "README.md").touch()
    assert lint("tree/quick/Fine/Fine.json", "README.md", code=0) == []
    assert lint("tree/quick/A/A.json", tree / "quick/Fine/Fine.json", code=1) == ["missing-enforcement-level"]
    assert lint("tree", "README.md", code=1) == lint("tree", code=1)
    assert lint("tree", "tree/quick/B/B.json", code=1) == ["orphaned-sidecar"]
    expected = ["invalid-enforcement-level", "test-name-collision"]
    assert lint("tree/quick/C/D/golden/a/tensor1.bin", "tree/quick/C/D/sweep.json", code=1) == expected


def test_the_hook_matches_the_files_of_bundles():
    pattern = re.search(r"files: '(.*)'", (ROOT / ".pre-commit-hooks.yaml").read_text())[1]
    names = [
        "t/quick/A/A.json",
        "t/full/S/golden/a/tensor1.bin",
        "S/sweep.json",
        "A.support.json",
        "package.json",
    ]
    assert [bool(re.search(pattern, name)) for name in names] == [True, True, True, True, False]


def test_checking_nothing_is_no_pass(tree):
    assert lint(tree, code=1) == ["empty-tree"]
    for arguments in [[], ["absent"], ["absent.json"], ["absent/a.json"], [tree, "--allow", "everything"]]:
        claimgate("lint", *arguments, code=2)


def test_every_rule_is_documented(tree):
    rules = claimgate("lint", tree, "--allow", "?", code=2).err.split("one of: ")[1].strip().split(", ")
    assert (
        re.findall(r"^\| `([a-z-]+)` \| (?:error|warning)", (ROOT / "docs/commands.md").read_text(), re.M)
        == rules
    )
