"""claimgate harvest, on the SUPPORT CLAIM SUMMARY blocks that hipDNN's own harness prints."""

import json
from itertools import chain, zip_longest

import pytest
from harness import HERE, claimgate, claims_in, group

SWEEP = "integration-test-bundles/quick/Add/sweep.json"
SINGLE = "integration-test-bundles/quick/One-off/One-off.json"
CLOSING = "[==========] 5 tests from 1 test suite ran. (9 ms total)"


def supported(*cases, reached="verified", required="verified", **more):
    where = {"bundle": SWEEP, "cases": list(cases)} if cases else {"bundle": SINGLE}
    return {**where, "reached": reached, "required": required, **more}


def process(results, *entries, arch="gfx942", closing=CLOSING, **changes):
    """What one test program prints. `results` maps a test's name to OK, FAILED or SKIPPED."""
    summary = {
        "schema_version": 1,
        "mode": "enforcing",
        "run": {"engine": "ALPHA", "arch": arch, "platform": "linux"},
        "counters_consistent": True,
        "harness_defects": {"missed_query": 0},
        "unclaimed_support": entries,
        "claim_failures": [],
        "failed_in_use": [],
    }
    labels = {"OK": "\x1b[0;32m[       OK ] \x1b[m", "FAILED": "[  FAILED  ] ", "SKIPPED": "[  SKIPPED ] "}
    return [
        *(f"{labels[result]}{test} (1 ms)" for test, result in results.items()),
        closing,
        "==== SUPPORT CLAIM SUMMARY (ENFORCING) ====",
        *json.dumps({"support_claim_summary": summary | changes}, indent=2).splitlines(),
    ]


def ok(*cases):
    return {f"quick_Add.{case}": "OK" for case in cases}


def github_log(path, *streams, tail=()):
    """CTest's numbered streams, line by line in turn, under GitHub's timestamps."""
    numbered = [[f"{number}: {line}" for line in lines] for number, lines in enumerate(streams, 7)]
    lines = [*filter(None, chain(*zip_longest(*numbered))), *tail]
    mark = {0: "\ufeff", 11: "\ufeff"}
    path.write_text(
        "".join(f"{mark.get(i, '')}2026-10-01T12:00:00.1234567Z {line}\r\n" for i, line in enumerate(lines))
    )
    return path


@pytest.fixture
def sweep(tree):
    return tree.sweep("quick/Add", ["a", "b", "failed", "skipped", "silent", "shallow"], claims={})


def test_interleaved_streams_give_the_cells_whose_own_tests_passed(tree, sweep, tmp_path):
    single = tree.single("quick/One-off", claims={})
    first = process(
        ok("a", "b", "shallow") | {"quick_Add.failed": "FAILED", "quick_Add.skipped": "SKIPPED"},
        supported("a", "b", "failed", "skipped", "silent"),
        supported("shallow", reached="executed"),
    )
    second = process(
        ok("a", "silent") | {"quick_One_off.One_off": "OK"},
        supported("a", "silent"),
        supported(engine="BETA"),
        arch="gfx90a",
    )
    # CTest prints a failed test's output once more, with no prefix.
    result = claimgate(
        "harvest", tree, github_log(tmp_path / "ci.log", first, second, tail=first), "--apply", code=0
    )
    older = {"gfx90a": ["linux"]}
    assert claims_in(sweep) == {"ALPHA": [group("a", HERE | older), group("b"), group(["silent"], older)]}
    assert claims_in(single) == {"BETA": older}
    assert "3 summaries" in result.err and "short of the required depth" in result.err


def test_a_cell_that_one_run_drops_is_vetoed_in_all(tree, sweep, tmp_path):
    good = github_log(tmp_path / "good.log", process(ok("a", "b"), supported("a", "b")))
    bad = github_log(tmp_path / "bad.log", process({"quick_Add.a": "FAILED"}, supported("a")))
    for logs in ([good, bad], [bad, good]):
        claimgate("harvest", tree, *logs, "--apply", code=0)
        assert claims_in(sweep) == {"ALPHA": [group("b")]}


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (process(ok("b"), closing="Segmentation fault"), "closing line"),
        (process(ok("b"))[:-3], "the log ends within it"),
        (process(ok("b"), counters_consistent=False), "counters_consistent"),
        (process(ok("b"), harness_defects={"missed_query": 2}), "missed_query is 2"),
        (process(ok("b"), harness_defects={}), "missed_query"),
        (process(ok("b"), schema_version=2), "schema_version 2"),
        (process(ok("b"), arch="unknown"), "not a gfx target"),
    ],
)
def test_one_invalid_block_voids_its_log(tree, sweep, tmp_path, faulty, cause):
    void = github_log(tmp_path / "void.log", process(ok("a"), supported("a")), faulty)
    sound = github_log(tmp_path / "sound.log", process(ok("b"), supported("b")))
    result = claimgate("harvest", tree, void, sound, "--apply", code=1)
    assert "void.log:" in result.err and cause in result.err
    assert '"b"' in result.out and '"a"' not in result.out
    assert claims_in(sweep) == {}
