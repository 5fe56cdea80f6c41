"""Where expected outputs come from, and whose tolerance applies."""

import struct

import pytest
from harness import entry, run, unknown_graph

A = [1, 2, 3, 4, 5, 6]


def store(tree, name, tensors):
    for uid, values in tensors.items():
        (tree / name / f"{name}.tensor{uid}.bin").write_bytes(struct.pack(f"<{len(values)}f", *values))


def test_golden_data_is_used_when_it_is_there(tree, engine):
    tree.single("A")
    store(tree, "A", {1: A, 2: A, 3: [2, 4, 6, 8, 10, 12]})
    assert run(tree, engine, code=0).record("A")["oracle"] == "golden"
    assert run(tree, engine, "--verification-mode", "cpu", code=0).record("A")["oracle"] == "cpu"


def test_a_mismatch_gives_the_worst_element(tree, engine):
    tree.single("A")
    store(tree, "A", {1: A, 2: A, 3: [2, 4, 6, 8, 10, 12]})
    reason = run(tree, engine.on("execute", "wrong"), code=1).record("A")["reason"]
    for part in ['"sum"', "[1, 2]", "expected 12", "12.5", "allowed", "1 of 6"]:
        assert part in reason


def test_golden_data_judges_an_op_with_no_reference(tree, engine):
    tree.single("A", content=unknown_graph())
    store(tree, "A", {1: [1] * 4, 2: [1] * 4})
    assert run(tree, engine, code=1).outcomes() == {"A": "mismatch"}


def test_data_that_was_not_pulled_fails_only_in_golden_mode(tree, engine):
    tree.single("A")
    (tree / "A/A.tensors.dvc").write_text("not: [even, yaml")
    assert run(tree, engine, "--verification-mode", "golden", code=1).outcomes() == {"A": "golden-not-pulled"}
    result = run(tree, engine, code=0)
    assert result.record("A")["oracle"] == "cpu" and "1  result had golden-not-pulled" in result.out


def test_golden_mode_skips_a_case_that_never_had_data(tree, engine):
    tree.single("A")
    tree.single("B")
    store(tree, "B", {1: A, 2: A, 3: [2, 4, 6, 8, 10, 12]})
    result = run(tree, engine, env={"HIPDNN_TEST_VERIFICATION_MODE": "golden"}, code=0)
    assert result.outcomes() == {"A": "no-golden-data", "B": "passed"}


@pytest.mark.parametrize(
    "tensors, named", [({1: A, 3: A}, "tensor2.bin"), ({1: A, 2: A, 3: A[:5]}, "tensor3.bin")]
)
def test_partial_or_short_golden_files_fail(tree, engine, tensors, named):
    tree.single("A")
    store(tree, "A", tensors)
    record = run(tree, engine, code=1).record("A")
    assert record["outcome"] == "bad-golden-data" and named in record["reason"]


def test_no_cpu_reference_is_honoured(tree, engine):
    tree.single("A", no_cpu_reference=True)
    assert run(tree, engine, "--verification-mode", "cpu", code=1).outcomes() == {"A": "no-oracle"}


def test_the_last_toml_override_beats_the_metadata_which_beats_our_bound(tree, engine, tmp_path):
    fills = {uid: {"kind": "fixed", "value": 5} for uid in "12"}
    tree.single("A", inputs=fills, tolerance={"absolute": 0.6, "relative": 0})
    engine.on("execute", "wrong")
    run(tree, engine, code=0)
    override = '[[tolerance_overrides]]\nfilters = ["A.*"]\natol = {}\nrtol = 0\n'
    for first, last, code in [(0.6, 0.4, 1), (0.4, 0.6, 0)]:
        (tmp_path / "c.toml").write_text(
            "[meta]\nversion = 1\n" + override.format(first) + override.format(last)
        )
        run(tree, engine, "--config", "c.toml", code=code)


def test_a_validator_may_carry_its_own_tolerance(tree, engine):
    tree.single("A", inputs={uid: {"kind": "fixed", "value": 5} for uid in "12"})
    engine.on("execute", "wrong")
    for limits, code in [({"atol": 0.6, "rtol": 0}, 0), ({"atol": 0.4, "rtol": 0}, 1), ({"rtol": 0.06}, 0)]:
        tree.configure(entry("validator_overrides", "A.*", tensors=["sum"], validator="allclose", **limits))
        run(tree, engine, code=code)
