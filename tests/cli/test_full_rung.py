"""What the full rung checks beyond a tolerance: stray writes, weak comparisons and the exact pass."""

import ast
import json
import struct

import pytest
from harness import BUILD, graph, require, right_only_on_ordinary_inputs, run, tensor, write_tensors

OPTED_OUT = "no exact pass, because the engine opted out"


def read_npy(file):
    data = file.read_bytes()
    start = 10 + struct.unpack("<H", data[8:10])[0]
    header = ast.literal_eval(data[10:start].decode())
    assert data[:8] == b"\x93NUMPY\x01\x00" and start % 64 == 0 and header["descr"] == "<f8"
    return header["shape"], [value for (value,) in struct.iter_unpack("<d", data[start:])]


@pytest.mark.parametrize(
    "action, said",
    [
        ("overrun", 'tensor "sum" (uid 3): written up to 4 bytes past its end'),
        ("underrun", 'tensor "sum" (uid 3): written up to 4 bytes before its start'),
        ("change-input", 'tensor "a" (uid 1): an input, but changed, first at element offset 0'),
    ],
)
def test_a_stray_write_fails_though_the_numbers_are_right(tree, engine, action, said):
    tree.single("A")
    record = run(tree, engine.on("execute", action), code=1).record("A")
    assert (record["outcome"], record["reason"]) == ("stray-write", said)


@pytest.mark.parametrize("action", ["overrun", "change-input", "write-nothing"])
def test_one_engine_leaves_nothing_behind_for_the_next(tree, engine, action):
    tree.single("A")
    engine.offer("ALPHA", "BETA", "GAMMA").on("execute", action, engine="BETA")
    result = run(tree, engine, code=1)
    assert [r["engine"] for r in result.records if r["outcome"] != "passed"] == ["BETA"]


def test_an_unwritten_output_fails_under_any_tolerance(tree, engine):
    tree.single("A", tolerance={"absolute": 1e30})
    record = run(tree, engine.on("execute", "write-nothing"), code=1).record("A")
    assert record["outcome"] == "mismatch" and "(6 never written)" in record["reason"]


def test_a_comparison_that_zeros_would_pass_verifies_nothing(tree, engine):
    tree.single("A", tolerance={"absolute": 10})
    result = run(tree, engine, code=1)
    assert result.outcomes() == {"A": "weak-comparison"} and result.guards == ["nothing-verified"]
    assert result.record("A")["reason"] == 'all zeros would pass for tensor "sum" (uid 3)'


def test_a_weak_comparison_earns_no_claim(tree, engine):
    weak, strong = tree.single("A", tolerance={"absolute": 10}), tree.single("B")
    run(tree, engine, "--write-support-claims", code=0)
    assert strong.exists() and not weak.exists()


def test_upstreams_table_lets_through_what_the_bounds_catch(tree, engine):
    tree.single("A", inputs={"1": {"kind": "fixed", "value": 1e5}})
    result = run(tree, engine.on("execute", "wrong"), code=1)
    assert result.outcomes() == {"A": "mismatch"}
    assert run(tree, engine, "--tolerances", "upstream", code=0).outcomes() == {"A": "passed"}


def test_the_command_that_repeats_a_failure_keeps_its_settings(tree, engine):
    tree.single("A")
    flags = ["--tolerances=upstream", "--sdpa-meaning=later"]
    assert " ".join(flags) in run(tree, engine.on("execute", "wrong"), *flags, code=1).out


def test_the_exact_pass_is_a_second_run_that_can_fail(tree, engine):
    right_only_on_ordinary_inputs(tree)
    record = run(tree, engine, code=1).record("A")
    assert record["outcome"] == "mismatch" and "this is the exact pass" in record["reason"]


def test_only_a_configuration_opts_out_of_the_exact_pass_and_is_counted(tree, engine, tmp_path):
    right_only_on_ordinary_inputs(tree)
    skip = '[meta]\nversion = 1\n[[exact_pass_skips]]\nfilters = ["{}"]\nreason = "Winograd"\n'
    (tmp_path / "other.toml").write_text(skip.format("B.*"))
    (tmp_path / "this.toml").write_text(skip.format("A.*"))
    two = "--passes=ordinary,exact"
    run(tree, engine, two, "--config", "other.toml", code=1)
    assert f"1  result had {OPTED_OUT}" in run(tree, engine, two, "--config", "this.toml", code=0).out
    inexact = engine.offer({"name": "ALPHA", "inexact": True})
    assert run(tree, inexact, two, code=1).record("A")["failed_pass"] == "exact", "it is no convolution"


def test_a_fixed_tolerance_wins_over_the_exact_pass(tree, engine):
    right_only_on_ordinary_inputs(tree, tolerance={"relative": 1e-3})
    assert run(tree, engine, code=0).record("A")["notes"] == [
        "no exact pass, because a fixed tolerance applies"
    ]


def test_the_exact_pass_verifies_a_real_matmul_whose_first_pass_is_weak(tree):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "oneDNN")
    node = {
        "type": "MatmulAttributes",
        "inputs": {"a_tensor_uid": 1, "b_tensor_uid": 2},
        "outputs": {"c_tensor_uid": 4},
    }
    tensors = [tensor(1, "a", (3, 5000)), tensor(2, "b", (5000, 7)), tensor(4, "c", (3, 7))]
    tree.single("A", content=graph("A", [node], tensors))
    write_tensors(tree / "A", "A.", {1: [1] * 15_000, 2: [0] * 35_000})
    record = run(tree, "--plugin=onednn", "--engine=ONEDNN_ENGINE", code=0).record("A", "ONEDNN_ENGINE")
    assert (record["outcome"], "exact" in record["passes"]) == ("passed", True)


def test_a_kept_failure_repeats_away_from_its_tree(tree, engine, tmp_path):
    tree.sweep("S", ["good", "bad"])
    first = run(tree, engine.on("execute", "wrong", "bad"), "--keep-failures", "kept", code=1).record("bad")
    [folder] = (tmp_path / "kept").iterdir()
    *mismatch, kept = first["reason"].splitlines()
    assert kept == f"kept in kept/{folder.name}"
    assert [record["reason"] for record in run("kept", engine, code=1).records] == ["\n".join(mismatch)]
    run("kept", engine.set(rules=[]), code=0)

    (shape, expected), (_, actual), (_, allowed) = (
        read_npy(folder / f"tensor3.{what}.npy") for what in ("expected", "actual", "allowed")
    )
    wrong = [abs(a - e) > most for a, e, most in zip(actual, expected, allowed, strict=True)]
    assert shape == (2, 3) and wrong == [False] * 5 + [True]
    assert json.loads((folder / "case.meta.json").read_text())["kept_from"] == "S#bad"


def test_a_kept_failure_of_the_exact_pass_repeats(tree, engine):
    right_only_on_ordinary_inputs(tree)
    run(tree, engine, "--keep-failures", "kept", code=1)
    assert list(run("kept", engine, code=1).outcomes().values()) == ["mismatch"]


def test_a_failure_that_cannot_be_kept_still_fails_and_says_why(tree, engine, tmp_path):
    tree.single("A")
    (tmp_path / "kept").write_text("a file")
    record = run(tree, engine.on("execute", "wrong"), "--keep-failures", "kept", code=1).record("A")
    assert record["outcome"] == "mismatch" and "not kept: kept/" in record["reason"]


def test_a_fill_that_does_not_suit_its_tensor_fails_the_case(tree, engine):
    tree.single("A", format_version=2, inputs={"1": {"kind": "values", "values": [1] * 7}})
    record = run(tree, engine, code=1).record("A")
    assert (
        record["outcome"] == "bad-case" and "has 6 elements, but its fill lists 7 values" in record["reason"]
    )
