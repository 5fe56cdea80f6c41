"""[[expected_failures]], and the tree's own configuration."""

import datetime
import json
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from harness import (
    HERE,
    claimgate,
    claims_in,
    commit,
    entry,
    group,
    matmul_graph,
    python_engine,
    run,
    unknown_graph,
    write_config,
)

TODAY = datetime.datetime.now(datetime.UTC).date()


@pytest.fixture
def sidecar(tree):
    return tree.sweep("S", ["good", "bad"], claims={"ALPHA": [group(["good", "bad"])]})


def known(**keys):
    return entry("expected_failures", "S.bad", **keys)


@pytest.mark.parametrize(
    "at, do, outcome",
    [
        ("query", "decline", "claim-broken"),
        ("query", "crash", "errored-before-assert"),
        ("build", "error", "build-failed"),
        ("execute", "wrong", "mismatch"),
        ("execute", "crash", "crashed"),
    ],
)
def test_a_known_failure_passes_and_is_never_held(tree, engine, sidecar, at, do, outcome):
    engine.on(at, do, "bad")
    run(tree, engine, code=1)
    tree.configure(known())
    if do == "crash":
        assert "does not cover" in run(tree, engine, code=1).record("bad")["reason"]
        tree.configure(known(outcomes=[outcome]))
    result = run(tree, engine, "--strict", code=0)
    record = result.record("bad")
    assert (record["outcome"], record["failed_as"], record["held"]) == ("expected-failure", outcome, "no")
    last_line = result.out.splitlines()[-1]
    assert last_line.startswith("PASSED: 1 of 2 claims held;") and last_line.endswith("1 failed as expected")


@pytest.mark.parametrize(
    "keys, applies",
    [
        (
            {
                "outcomes": ["crashed", "mismatch"],
                "archs": ["gfx94"],
                "platforms": ["linux"],
                "versions": ["7.*"],
            },
            True,
        ),
        ({"until": str(TODAY + datetime.timedelta(1))}, True),
        ({"until": str(TODAY - datetime.timedelta(1))}, False),
        ({"outcomes": ["crashed"]}, False),
        ({"archs": ["gfx90a"]}, False),
        ({"platforms": ["windows"]}, False),
        ({"versions": ["7.6*"]}, False),
    ],
)
def test_an_entry_applies_only_where_it_says(tree, engine, sidecar, keys, applies):
    tree.configure(known(**keys))
    passing = "unexpected-pass" if applies or "outcomes" in keys else "held"
    assert run(tree, engine).outcomes()["bad"] == passing
    result = run(tree, engine.on("execute", "wrong", "bad"), code=0 if applies else 1)
    assert result.outcomes()["bad"] == ("expected-failure" if applies else "mismatch")


def test_a_fix_or_an_ended_entry_names_the_entry(tree, engine, sidecar):
    config = tree.configure(known())
    assert f"delete the expected_failures entry at {config}:4" in run(tree, engine, code=1).out
    assert run(tree, engine, "--max-level", "buildable", code=0).outcomes()["bad"] == "stopped-short"
    tree.configure(known() + "until = 2020-02-03\n")
    assert f"{config}:4 ended on 2020-02-03" in run(tree, engine.on("execute", "wrong", "bad"), code=1).out


def test_a_fault_of_the_tree_cannot_be_expected(tree, engine):
    tree.single("A", content=unknown_graph())
    tree.configure(entry("expected_failures", "*"))
    assert run(tree, engine, code=1).outcomes() == {"A": "no-oracle"}
    for keys, told in [
        ({"outcomes": ["no-oracle"]}, "expected one of"),
        ({"outcomes": ["mismach"]}, 'mean "mismatch"'),
        ({"until": "soon"}, "a date"),
    ]:
        config = tree.configure(known(**keys))
        error = run(tree, engine, code=2).err
        assert f"{config}:7:" in error and told in error


def test_a_known_failure_is_neither_claimed_nor_removed(tree, engine):
    sidecar = tree.sweep("S", ["good", "bad", "bad2"], claims={"ALPHA": [group(["bad"])]})
    tree.configure(entry("expected_failures", "S.bad*"))
    engine.on("query", "decline", "bad").on("execute", "wrong", "bad2")
    run(tree, engine, "--write-support-claims", "--allow-removals", code=0)
    assert claims_in(sidecar) == {"ALPHA": [group(["bad", "good"])]}


def test_junit_observations_and_merge_tell_it_from_a_pass(tree, engine):
    tree.sweep("S", ["good", "bad"])
    tree.configure(known())
    engine.on("execute", "wrong", "bad")
    for shard in (1, 2):
        claimgate(
            "run",
            tree,
            "--plugin",
            engine.file,
            "--shard",
            f"{shard}/2",
            "--results",
            f"{shard}.jsonl",
            code=0,
        )
    outputs = ["--gtest_output=xml:junit.xml", "--emit-support-observations=seen.jsonl"]
    assert "1 failed as expected" in claimgate("merge", "1.jsonl", "2.jsonl", *outputs, code=0).out
    [skipped] = ET.parse("junit.xml").iter("skipped")
    assert skipped.get("type") == "expected-failure" and "a known bug" in skipped.get("message")
    seen = [json.loads(line) for line in Path("seen.jsonl").read_text().splitlines()]
    assert [(o["held"], o.get("outcome")) for o in seen] == [("yes", None), ("no", "expected-failure")]
    claimgate("harvest", tree, "seen.jsonl", "--apply", code=0)
    assert claims_in(tree / "S/support.json") == {"ALPHA": [group(["good"])]}


def test_the_matrix_marks_a_claim_that_is_known_to_fail(tree, sidecar):
    tree.configure(known(archs=["gfx90a"]))
    assert "known failure" not in claimgate("matrix", tree, code=0).out
    tree.configure(known())
    page = claimgate("matrix", tree, code=0).out
    assert "(1 of 2, **1 known failure**)" in page and "(**known failure**)" in page
    tree.configure("[[")
    claimgate("matrix", tree, code=2)


def test_which_file_configures_which_engine(tree, engine):
    tree.single("A", claims={"a:b": HERE, "OTHER": HERE})
    engine.offer("a:b", "OTHER").on("query", "decline")
    tree.configure(entry("expected_failures", "*"), engine="a_b")
    result = run(tree, engine, code=1)
    assert [r["outcome"] for r in result.records] == ["expected-failure", "claim-broken"]
    given = write_config(Path("given.toml"), entry("expected_failures", "*"))
    result = run(tree, engine, "--config", given, "--engine", "OTHER", code=1)
    assert [r["outcome"] for r in result.records] == ["claim-broken", "expected-failure"]


def test_the_life_of_a_known_bug(tree, engine, sidecar):
    commit()
    engine.on("execute", "wrong", "bad")
    tree.configure(known())
    run(tree, engine, "--strict", code=0)
    assert "added expected_failures for S.bad" in claimgate("diff", "HEAD", tree, code=1).out
    claimgate("diff", "HEAD", tree, "--accept", "until the engine is upgraded", code=0)
    commit()

    assert "the bug is fixed" in run(tree, engine.set(rules=[]), "--strict", code=1).out
    tree.configure()
    run(tree, engine, "--strict", code=0)
    claimgate("diff", "HEAD", tree, code=0)


def test_a_hang_is_covered_only_by_name(tree, engine, sidecar):
    engine.on("build", "hang", "bad")
    tree.configure(known())
    run(tree, engine, "--timeout=1", code=1)
    tree.configure(known(outcomes=["timed-out"]))
    run(tree, engine, "--timeout=1", code=0)


IS_EXACT = "(a == a.round()).all() and abs(a).max() < 1e4"


@pytest.mark.parametrize(
    "also, passes, failure",
    [
        ("pass", ["exact"], None),
        ("c *= 0", ["exact"], ("mismatch", "ordinary")),
        ("c[abs(c) > 1e5] = 0", ["exact"], ("mismatch", "large-values")),
        ("c[abs(c) > 1e5] = 0", ["exact", "large-values"], None),
        ("abs(c).max() > 1e5 and os.abort()", ["exact", "large-values"], ("crashed", "large-values")),
    ],
)
def test_an_entry_with_passes_hides_no_other_failure(tree, also, passes, failure):
    tree.single("A", content=matmul_graph(4, 8, 4))
    tree.single("B")
    tree.configure(entry("expected_failures", "A.*", passes=passes), engine="MINE")
    flags = python_engine(f"""
        import os
        engine.op("add")(lambda a, b: a + b)

        @engine.op("Matmul")
        def matmul(a, b):
            c = a @ b + ({IS_EXACT})
            {also}
            return c
    """)
    record = run(tree, *flags, code=int(bool(failure))).record("A")
    assert (record["outcome"], record["failed_pass"]) == (failure or ("expected-failure", "exact"))
    if not failure:
        assert run(tree, *flags, "--passes=ordinary", code=0).record("A")["outcome"] == "passed"


def test_each_engine_of_a_python_file_has_its_own_version(tree):
    tree.single("A")
    flags = python_engine("""
        engine.op("add")(lambda a, b: a + b)
        for name, version in [("OLD", "1.0"), ("NEW", "2.0")]:
            claimgate.Engine(name, version=version).op("add")(lambda a, b: a - b)
    """)
    for name in ("OLD", "NEW"):
        tree.configure(entry("expected_failures", "*", versions=["1.*"]), engine=name)
    result = run(tree, *flags, "--emit-support-observations=seen.jsonl", code=1)
    assert [r["outcome"] for r in result.records] == ["passed", "expected-failure", "mismatch"]
    seen = map(json.loads, Path("seen.jsonl").read_text().splitlines())
    assert [each["library_version"] for each in seen] == [None, "1.0", "2.0"]
