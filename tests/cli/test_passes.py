"""The passes of a full case, on one plan: which run, what they find, and how a waiver is counted."""

import json
import math
from pathlib import Path

import pytest
from harness import (
    HERE,
    add_graph,
    claimgate,
    commit,
    entry,
    graph,
    matmul_graph,
    pointwise_node,
    python_engine,
    right_only_on_ordinary_inputs,
    run,
    tensor,
    write_tensors,
)

MATMUL = {"type": "MatmulAttributes", "inputs": {"a_tensor_uid": 1, "b_tensor_uid": 4}}


def write_golden(tree, a, b, total):
    write_tensors(tree / "A", "A.", {1: a, 2: b, 3: total})


def test_a_failure_names_its_pass(tree, engine):
    right_only_on_ordinary_inputs(tree)
    record = run(tree, engine, "--passes=large-values", code=1).record("A")
    assert (record["outcome"], record["failed_pass"]) == ("mismatch", "large-values")
    assert "this is the large-values pass, on " in record["reason"]


def test_passes_that_a_flag_leaves_out_are_counted(tree, engine):
    right_only_on_ordinary_inputs(tree)
    result = run(tree, engine, "--passes=ordinary", code=0)
    assert result.record("A")["passes"] == ["ordinary"]
    assert "no large-values pass, because --passes leaves it out" in result.out
    assert "1 with a pass waived" in result.out


def test_a_skipped_pass_is_counted_and_seen_by_diff(tree, engine):
    right_only_on_ordinary_inputs(tree, claims={"ALPHA": HERE})
    commit()
    tree.configure(entry("pass_skips", "A.*", passes=["exact", "large-values"], platforms=["windows"]))
    run(tree, engine, code=1)
    tree.configure(entry("pass_skips", "A.*", passes=["exact", "large-values"]))
    assert "consistent with" not in run(tree, engine, code=1).out, "only the exact pass could tell"
    tree.configure(entry("pass_skips", "A.*", passes=["exact", "large-values", "small-values"]))
    assert "no large-values pass, because the engine opted out" in run(tree, engine, code=0).out
    assert "the large-values pass is skipped" in claimgate("diff", "HEAD", tree, code=1).out


@pytest.mark.parametrize(("name", "said"), [("ordinary", "cannot be skipped"), ("large", "unknown pass")])
def test_a_pass_that_cannot_be_skipped_is_an_error(tree, engine, name, said):
    tree.single("A")
    tree.configure(entry("pass_skips", "A.*", passes=[name]))
    assert said in run(tree, engine, code=2).err


def test_merge_refuses_shards_with_other_passes(tree, engine):
    tree.sweep("S", list("abcdefgh"))
    for shard, passes in enumerate(["default", "ordinary"]):
        env = {"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": str(shard)}
        lines = run(tree, engine, "--passes", passes, env=env, code=0).lines
        Path(f"{shard}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    merged = claimgate("merge", "0.jsonl", "1.jsonl")
    assert merged.code != 0 and "passes" in merged.out + merged.err


def test_the_non_finite_pass_runs_only_when_asked_for(tree, engine):
    tree.single("A", claims={"ALPHA": HERE}, passes=["non-finite"])
    tree.single("B")
    result = run(tree, engine, code=0)
    assert ["non-finite" in result.record(key)["passes"] for key in "AB"] == [True, False]
    assert "non-finite" in run(tree, engine, "--passes=all", code=0).record("B")["passes"]
    commit()
    tree.single("A", claims={"ALPHA": HERE})
    assert "the non-finite pass is no longer asked for" in claimgate("diff", "HEAD", tree, code=1).out


@pytest.mark.parametrize("action", ["keep-weights", "wrong-when-moved"])
def test_a_plan_that_is_right_only_once_fails(tree, engine, action):
    tree.single("A")
    record = run(tree, engine.on("execute", action), code=1).record("A")
    assert record["outcome"] == "mismatch" and "a new plan is right on the same inputs" in record["reason"]


def test_repeats_show_a_rare_fault(tree, engine):
    tree.single("A")
    run(tree, engine.on("execute", "wrong-in-run-50"), "--passes=ordinary", code=0)
    result = run(tree, engine, "--passes=ordinary", "--repeat=50", code=1)
    assert "run number 50" in result.record("A")["reason"]


def test_the_gaps_of_an_output_must_stay_as_they_are(tree, engine):
    content = add_graph("A")
    content["tensors"][2]["strides"] = [4, 1]
    tree.single("A", content=content)
    record = run(tree, engine.on("execute", "zeros"), code=1).record("A")
    assert record["outcome"] == "stray-write" and "gap" in record["reason"]


def test_writing_nothing_fails_a_matmul_that_saturates(tree, engine):
    tensors = [tensor(uid, f"t{uid}", (8, 8), "uint8") for uid in (1, 4, 5)]
    large = dict.fromkeys("14", {"kind": "fixed", "value": 200})
    tree.single("A", content=graph("A", [{**MATMUL, "outputs": {"c_tensor_uid": 5}}], tensors), inputs=large)
    record = run(tree, engine.on("execute", "write-nothing"), "--passes=ordinary", code=1).record("A")
    assert "64 never written" in record["reason"]


def test_a_fill_pins_an_infinity(tree, engine):
    tree.single("A", inputs={"1": {"kind": "fixed", "value": "inf"}})
    assert run(tree, engine, "--passes=ordinary", code=0).outcomes() == {"A": "passed"}
    assert "expected inf, actual 0" in run(tree, engine.on("execute", "zeros"), code=1).record("A")["reason"]


def test_a_pole_that_a_pass_meets_by_chance_is_not_judged(tree):
    softmax = {"type": "SoftmaxAttributes", "inputs": {"p_tensor_uid": 2}, "outputs": {"s_tensor_uid": 3}}
    dims = [200, 1]
    tensors = [tensor(1, "x", dims), tensor(2, "logarithm", dims, virtual=True), tensor(3, "y", dims)]
    tree.single("A", content=graph("A", [pointwise_node("log", 1, output=2), softmax], tensors))
    engine = python_engine(
        """
        engine.op("log")(lambda x: np.log(x))
        engine.op("Softmax")(lambda x: np.exp(x - x))
        """
    )
    assert "large-values" in run(tree, *engine, code=0).record("A")["passes"]


def test_an_exponential_near_the_end_of_double_may_be_an_ulp_off(tree):
    tensors = [tensor(1, "x", [3], "double"), tensor(2, "y", [3], "double")]
    node = pointwise_node("exp", 1, output=2) | {"compute_data_type": "double"}
    tree.single(
        "A", content=graph("A", [node], tensors), inputs={"1": {"kind": "values", "values": [708, 1, 2]}}
    )
    engine = python_engine('engine.op("exp")(lambda x: np.exp(x) * (1 + 2**-50))')
    assert run(tree, *engine, code=0).outcomes() == {"A": "passed"}


def test_golden_data_pins_a_nan(tree, engine):
    tree.single("A")
    write_golden(tree, [math.nan, *[1] * 5], [1] * 6, [math.nan, *[2] * 5])
    assert run(tree, engine, code=0).record("A")["oracle"] == "golden"
    assert "6 of 6 elements wrong" in run(tree, engine.on("execute", "zeros"), code=1).record("A")["reason"]


def test_golden_data_that_the_reference_contradicts_judges_nothing(tree, engine):
    tree.single("A")
    write_golden(tree, [1] * 6, [1] * 6, [*[2] * 5, 2.5])
    assert run(tree, engine.on("execute", "wrong"), code=1).outcomes() == {"A": "bad-golden-data"}


def test_every_pass_keeps_a_fill_and_the_passes_that_this_costs_are_counted(tree):
    tree.single("A", content=matmul_graph(3, 4, 5), inputs={"1": {"kind": "free", "lo": 2, "hi": 3}})
    flags = python_engine('engine.op("Matmul")(lambda a, b: a @ b * (2 <= a.min() <= a.max() <= 3))')
    result = run(tree, *flags, code=0)
    assert "no exact pass, because the metadata sets its inputs" in result.out
    assert result.out.endswith("1 with a pass waived\n")
