"""An allowance in the configuration: how it is read, counted, diffed, merged and shown."""

import json
from pathlib import Path

import pytest
from emulation import matmul, run_emulated
from harness import claimgate, commit, entry
from test_matrix import browse

CLAIMS = {"EMULATED": {"sm_90": ["linux"]}}


def allow(tree, *names, filters="*", **scope):
    tree.configure(entry("arithmetic", filters, allow=names, reason="on purpose", **scope), engine="EMULATED")


@pytest.fixture
def claimed(tree):
    tree.single("quick/Matmul", content=matmul(8, 64, 8, "float"), claims=CLAIMS)
    tree.single("quick/Add", claims=CLAIMS)
    return tree


def test_it_is_counted_where_it_touches_a_bound_and_every_pass_still_runs(claimed):
    plain = run_emulated(claimed, "sm_90", code=0)
    allow(claimed, "tf32")
    result = run_emulated(claimed, "sm_90", "--strict", operands="tf32", code=0)
    assert "1  result had the allowance tf32" in result.out and "1 with an allowance" in result.out
    assert result.record("quick/Matmul")["passes"] == plain.record("quick/Matmul")["passes"]


@pytest.mark.parametrize(
    "scope", [{"archs": ["sm_80"]}, {"platforms": ["windows"]}, {"versions": ["9.*"]}, {"filters": "*Add*"}]
)
def test_it_does_not_reach_past_its_scope(claimed, scope):
    allow(claimed, "tf32", **scope)
    assert run_emulated(claimed, "sm_90", operands="tf32", code=1).outcomes()["quick/Matmul"] == "mismatch"


def test_a_plugin_that_reports_winograd_gains_nothing_for_a_matmul(claimed):
    result = run_emulated(claimed, "sm_90", operands="tf32", reports_winograd=True, code=1)
    assert "consistent with tf32 operands" in result.out and "Winograd" not in result.out


@pytest.mark.parametrize(
    "names, scope, said",
    [
        (["fp16"], {}, 'unknown allowance "fp16"; the known ones are tf32, half, bfloat16'),
        ([], {}, "allow must name at least one of tf32"),
        (["tf32"], {"arch": ["sm_80"]}, "archs"),
    ],
)
def test_a_faulty_entry_is_an_error(claimed, names, scope, said):
    allow(claimed, *names, **scope)
    error = run_emulated(claimed, "sm_90", code=2).err
    assert said in error and "EMULATED.toml:" in error


def test_diff_sees_a_new_or_wider_one(claimed):
    commit()
    allow(claimed, "tf32", archs=["sm_90"])
    printed = claimgate("diff", "HEAD", claimed, code=1).out
    assert "quick/Matmul: " in printed and "tf32 is allowed" in printed and "quick/Add" not in printed
    commit()
    allow(claimed, "tf32")
    claimgate("diff", "HEAD", claimed, code=1)
    allow(claimed, "tf32", "bfloat16", archs=["sm_90"])
    assert "bfloat16 is allowed" in claimgate("diff", "HEAD", claimed, code=1).out
    claimed.configure(engine="EMULATED")
    claimgate("diff", "HEAD", claimed, code=0)


@pytest.mark.parametrize("second, agree", [("tf32", True), ("bfloat16", False)])
def test_merge_compares_them(claimed, second, agree):
    for shard, name in enumerate(["tf32", second]):
        allow(claimed, name)
        lines = run_emulated(claimed, "sm_90", "--shard", f"{shard + 1}/2").lines
        Path(f"{shard}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    merged = claimgate("merge", "0.jsonl", "1.jsonl")
    assert (merged.code == 0) == agree
    assert ("1 with an allowance" if agree else "configuration") in merged.out + merged.err


def test_the_matrix_names_it_beside_the_claims_that_it_touches(claimed):
    allow(claimed, "tf32")
    assert claimgate("matrix", claimed, code=0).out.count("sm_90/linux *allowing tf32*") == 1
    steps = 'set("claims", "with an allowance"); seen.bundles = texts("h3"); seen.chips = texts(".allowed");'
    assert browse(claimed, steps) == {"bundles": ["quick/Matmul"], "chips": ["allowing tf32"] * 2}
