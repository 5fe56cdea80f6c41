"""How far a case climbs, and the outcome of each thing that can happen on the way."""

import pytest
from harness import HERE, ScriptedPlugin, add_graph, group, run, unknown_graph

LEVELS = ["applicability", "buildable", "full"]
MODES = ["auto", "golden", "gpu", "cpu"]
CLAIMED = {"ALPHA": HERE}


def test_each_level_stops_at_its_own_rung(tree, engine):
    tree.sweep("quick/Sweep", {level: level for level in LEVELS}, claims={"ALPHA": [group(LEVELS)]})
    for level in LEVELS:
        tree.single(f"quick/single_{level}", level, CLAIMED)
    result = run(tree, engine, code=0)
    assert set(result.outcomes().values()) == {"held"}
    assert len(engine.calls("query")) == 6
    assert {name for name, _ in engine.calls("build")} == {
        "buildable",
        "full",
        "single_buildable",
        "single_full",
    }
    assert {name for name, _ in engine.calls("execute")} == {"full", "single_full"}
    assert "PASSED: 6 of 6 claims held; 2 verified, 2 only built, 2 only accepted" in result.out


def test_a_missing_level_runs_as_full(tree, engine):
    tree.single("Unclaimed", None)
    tree.single("Claimed", None, CLAIMED)
    assert [r["cleared"] for r in run(tree, engine, code=0).records] == ["full", "full"]


@pytest.mark.parametrize("claims", [None, CLAIMED])
def test_an_invalid_level_fails(tree, engine, claims):
    tree.single("A", "buildible", claims)
    tree.single("B")
    result = run(tree, engine, code=1)
    assert result.outcomes() == {"A": "bad-case", "B": "passed"}
    assert 'A.meta.json:2:24: unknown enforcement level "buildible"; did you mean "buildable"?' in result.out


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("at, rung", [("query", "applicability"), ("build", "buildable")])
def test_a_declined_claim_fails_in_every_verification_mode(tree, engine, mode, at, rung):
    levels = LEVELS[LEVELS.index(rung) :]
    tree.sweep("S", {level: level for level in levels}, claims={"ALPHA": [group(levels)]})
    result = run(tree, engine.on(at, "decline"), "--verification-mode", mode, code=1)
    assert {(r["outcome"], r["rung"]) for r in result.records} == {("claim-broken", rung)}
    assert f"rung     {rung}" in result.out


@pytest.mark.parametrize("level", ["applicability", "buildable"])
def test_lower_rungs_hold_in_golden_mode_and_never_open_tensor_files(tree, engine, level):
    tree.single("A", level, CLAIMED)
    (tree / "A/A.tensor1.bin").mkdir()  # Opening it would be an error.
    assert run(tree, engine, "--verification-mode", "golden", code=0).outcomes() == {"A": "held"}


@pytest.mark.parametrize(
    "at, do, claimed, unclaimed",
    [
        ("query", "decline", "claim-broken", "declined"),
        ("query", "error", "errored-before-assert", "support-unknown"),
        ("query", "invalid", "errored-before-assert", "support-unknown"),
        ("query", "out-of-memory", "errored-before-assert", "support-unknown"),
        ("query", "device-lost", "errored-before-assert", "support-unknown"),
        ("query", "stay-silent", "errored-before-assert", "support-unknown"),
        ("query", "crash", "errored-before-assert", "crashed"),
        ("query", "exit", "errored-before-assert", "crashed"),
        ("build", "decline", "claim-broken", "declined"),
        ("build", "error", "build-failed", "build-failed"),
        ("build", "crash", "crashed", "crashed"),
        ("execute", "decline", "execution-failed", "execution-failed"),
        ("execute", "error", "execution-failed", "execution-failed"),
        ("execute", "exit", "crashed", "crashed"),
        ("execute", "wrong", "mismatch", "mismatch"),
        ("execute", "write-nothing", "mismatch", "mismatch"),
    ],
)
def test_outcome_of_each_misbehaviour(tree, engine, at, do, claimed, unclaimed):
    tree.sweep("S", ["bad_claimed", "bad_free", "good"], claims={"ALPHA": [group(["bad_claimed", "good"])]})
    engine.on(at, do, "bad_*")
    assert run(tree, engine, code=1).outcomes() == {
        "bad_claimed": claimed,
        "bad_free": unclaimed,
        "good": "held",
    }
    is_note = unclaimed in ("declined", "support-unknown")
    run(tree, engine, "--filter=-*bad_claimed", code=0 if is_note else 1)


def test_without_enforcement_claims_are_reported_but_crashes_still_fail(tree, engine):
    ids = ["declined", "erring", "crashing", "good"]
    tree.sweep("S", ids, claims={"ALPHA": [group(ids)]})
    engine.on("query", "decline", "declined").on("query", "error", "erring").on("query", "crash", "crashing")
    result = run(tree, engine, "--enforce-support-claims=false", "--filter=-*crashing", code=0)
    assert "NOTE claim-broken" in result.out and "NOTE errored-before-assert" in result.out
    assert "1 of 3 claims held" in result.out
    run(tree, engine, "--enforce-support-claims=false", code=1)
    run(tree, engine, "--enforce-support-claims", "--filter=-*crashing", code=1)


def test_support_that_a_sidecar_does_not_list_is_a_note(tree, engine):
    tree.single("WithSidecar", claims={"ALPHA": {"gfx942": ["windows"]}})
    tree.single("Without")
    result = run(tree, engine, code=0)
    assert result.outcomes() == {"WithSidecar": "unclaimed-support", "Without": "passed"}
    assert "--write-support-claims records it\n  WithSidecar  ALPHA\n\n" in result.out


def test_two_plugins_are_enforced_independently(tree, engine, tmp_path):
    beta = ScriptedPlugin(tmp_path / "plugins", "beta", ["BETA"])
    ids = ["declined", "crashing"]
    tree.sweep("S", ids, claims={"ALPHA": [group(ids)], "BETA": [group(ids)]})
    result = run(
        tree, engine.on("query", "decline", "declined").on("query", "crash", "crashing"), beta, code=1
    )
    assert result.outcomes("ALPHA") == {"declined": "claim-broken", "crashing": "errored-before-assert"}
    assert result.outcomes("BETA") == {"declined": "held", "crashing": "held"}


def test_one_engines_error_does_not_taint_its_sibling(tree, engine):
    tree.single("A", claims={"ALPHA": HERE, "BETA": HERE})
    result = run(tree, engine.offer("ALPHA", "BETA").on("query", "error", engine="ALPHA"), code=1)
    assert [r["outcome"] for r in result.records] == ["errored-before-assert", "held"]


def test_mode_a_takes_the_top_ranked_engine_and_those_with_a_claim(tree, engine, tmp_path):
    ScriptedPlugin(tmp_path / "plugins", "beta", ["BETA"])
    engine.offer("LOW", "HIGH").set(rank=[1, 0]).on("query", "decline", "second", engine="HIGH")
    tree.single("first", claims={"BETA": HERE})
    tree.single("second")
    result = run(tree, env={"CLAIMGATE_PLUGIN_DIR": tmp_path / "plugins"}, code=0)
    assert {(r["key"], r["engine"]): r["held"] for r in result.records} == {
        ("first", "LOW"): "not-run",
        ("first", "HIGH"): "yes",
        ("first", "BETA"): "yes",
        ("second", "LOW"): "yes",
        ("second", "HIGH"): "no",
        ("second", "BETA"): "not-run",
    }


def test_mode_b_takes_every_engine(tree, engine):
    tree.single("A")
    run(tree, engine.offer("ALPHA", "BETA"), code=0)
    assert engine.calls("execute") == {("A", "ALPHA"), ("A", "BETA")}


def test_mode_c_takes_one_engine_and_still_asks_its_siblings(tree, engine):
    tree.single("A", claims={"ALPHA": HERE, "BETA": HERE})
    result = run(tree, engine.offer("ALPHA", "BETA"), "--engine", "ALPHA", code=0)
    assert engine.calls("build") == {("A", "ALPHA")}
    assert result.outcomes("BETA") == {"A": "stopped-short"}
    assert "1 of 2 claims held, 1 checked short of its level" in result.out
    result = run(tree, engine.on("query", "decline", engine="BETA"), "--engine", "ALPHA", code=1)
    assert result.outcomes("BETA") == {"A": "claim-broken"}
    assert 'did you mean "ALPHA"' in run(tree, engine, "--engine", "ALPA", code=2).err


def test_max_level_stops_every_case_and_says_so(tree, engine):
    tree.single("A", claims=CLAIMED)
    result = run(tree, engine, "--max-level", "buildable", code=0)
    assert (result.record("A")["outcome"], result.record("A")["held"]) == ("stopped-short", "skipped")
    assert not engine.calls("execute")
    assert "--max-level stopped every case at buildable" in result.out and "0 of 1 claim held" in result.out


SKIP = '[meta]\nversion = 1\n[[test_skips]]\nfilters = ["A.*"]\narchs = ["xnack"]\nreason = "known bug"\n'


@pytest.mark.parametrize("how", [{}, {"minimum_vram_mb": 65}, {"gpu_architecture": "gfx90a"}])
def test_skips_stop_the_build_but_never_the_query(tree, engine, tmp_path, how):
    (tmp_path / "ALPHA.toml").write_text(SKIP if not how else "[meta]\nversion = 1\n")
    tree.single("A", claims=CLAIMED, **how)
    tree.single("B", minimum_vram_mb=64, gpu_architecture="gfx942")
    engine.offer({"name": "ALPHA", "memory_mb": 64})
    result = run(tree, engine, "--config", tmp_path, code=0)
    assert result.outcomes() == {"A": "skipped", "B": "passed"}
    assert engine.calls("build") == {("B", "ALPHA")} and "0 of 1 claim held" in result.out
    result = run(tree, engine.on("query", "decline", "A"), "--config", tmp_path / "ALPHA.toml", code=1)
    assert result.outcomes()["A"] == "claim-broken"


@pytest.mark.parametrize(
    "at, do, outcome, code",
    [
        ("query", "decline", "rejected-as-expected", 0),
        ("query", "invalid", "rejected-as-expected", 0),
        ("build", "error", "rejected-as-expected", 0),
        ("build", "print", "unexpectedly-accepted", 1),
        ("build", "crash", "crashed", 1),
        ("query", "error", "errored-before-assert", 1),
    ],
)
@pytest.mark.parametrize("level", ["applicability", "full"])
def test_expected_rejection(tree, engine, level, at, do, outcome, code):
    misshapen = add_graph("A")
    misshapen["tensors"][0]["dims"] = [5, 7]
    tree.single("A", level, content=misshapen, expected_rejection=True)
    assert run(tree, engine.on(at, do), code=code).outcomes() == {"A": outcome}


def test_an_expected_rejection_cannot_be_claimed(tree, engine):
    tree.single("A", claims=CLAIMED, expected_rejection=True)
    assert run(tree, engine, code=1).outcomes() == {"A": "bad-case"}


def test_an_unknown_op_is_gated_but_has_no_oracle(tree, engine):
    tree.single("Built", "buildable", CLAIMED, unknown_graph())
    tree.single("Full", "full", CLAIMED, unknown_graph())
    tree.single("Known")
    result = run(tree, engine, code=1)
    assert result.outcomes() == {"Built": "held", "Full": "no-oracle", "Known": "passed"}
    assert "Mystery" in result.record("Full")["reason"]
    allowed = run(tree, engine, "--allow", "no-oracle", code=0).record("Full")
    assert (allowed["held"], allowed["cleared"]) == ("yes", "buildable")
    assert (
        run(tree, engine.on("build", "decline"), "--allow", "no-oracle", code=1).outcomes()["Full"]
        == "claim-broken"
    )
