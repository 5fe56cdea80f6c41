"""Engines are untrusted: whatever one does costs a single case."""

import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import SANITIZED, ScriptedPlugin, add_graph, command, group, run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    "at, do, outcome",
    [
        ("query", "crash", "errored-before-assert"),
        ("query", "hang", "errored-before-assert"),
        ("build", "crash", "crashed"),
        ("build", "flood-forever", "timed-out"),
    ],
)
def test_one_bad_case_of_a_thousand_fails_alone(tree, engine, at, do, outcome):
    ids = [f"case{i:03}" for i in range(1000)]
    tree.sweep("S", ids, "buildable", claims={"ALPHA": [group(ids)]})
    outcomes = run(tree, engine.on(at, do, "case500"), "--timeout", 2, code=1).outcomes()
    assert outcomes["case500"] == outcome
    assert Counter(outcomes.values()) == {"held": 999, outcome: 1}


def test_the_timeout_is_for_each_case_not_for_a_batch(tree, engine):
    tree.sweep("S", [f"case{i}" for i in range(20)], "applicability")
    outcomes = run(tree, engine.on("query", "pause", ms=150), "--timeout", 2, "--jobs", 1, code=0).outcomes()
    assert list(outcomes.values()) == ["passed"] * 20


def test_a_hang_in_execution_times_out(tree, engine):
    tree.single("A")
    assert "no answer within 1 s" in run(tree, engine.on("execute", "hang"), "--timeout", 1, code=1).out


@pytest.mark.parametrize("at, level", [("query", "applicability"), ("execute", "full")])
def test_a_case_that_fails_only_after_another_is_unstable(tree, engine, at, level):
    tree.sweep("S", ["culprit", "victim", "bystander"], level)
    result = run(tree, engine.on(at, "poison", "culprit"), "--jobs", 1, code=1)
    assert result.outcomes() == {"culprit": "passed", "victim": "unstable", "bystander": "passed"}
    assert "S#culprit" in result.record("victim")["reason"]


def test_a_worker_is_replaced_after_an_engine_error(tree, engine):
    tree.sweep("S", ["erring", "later"], "applicability")
    run(tree, engine.on("query", "error", "erring"), "--jobs", 1, code=0)
    assert len({process for process, step, _, _ in engine.events() if step == "query"}) == 2


def test_output_belongs_to_the_case_that_printed_it(tree, engine, tmp_path):
    ids = ["a", "b", "c"]
    tree.sweep("S", ids, "applicability", claims={"ALPHA": [group(ids)]})
    for name in ids:
        engine.on("query", "print", name, reason=f"looking at {name}")
    result = run(tree, engine.on("query", "decline"), "--engine-log", "engine.log", code=1)
    assert [r["output"] for r in result.records] == [f"looking at {name}\n" for name in ids]
    assert (tmp_path / "engine.log").read_text() == "".join(f"looking at {name}\n" for name in ids)


def test_a_flood_is_neither_shown_nor_kept(tree, engine):
    tree.sweep("S", ["fine", "failing"])
    result = run(tree, engine.on("build", "flood").on("build", "error", "failing"), code=1)
    assert result.outcomes() == {"fine": "passed", "failing": "build-failed"}
    assert len(result.out) < 10_000


def test_a_plugin_can_limit_its_workers(tree, engine):
    tree.sweep("S", [f"case{i}" for i in range(8)])
    run(tree, engine.set(max_workers=1).on("execute", "pause", ms=20), "--jobs", 4, code=0)
    assert len({process for process, *_ in engine.events()}) == 1


def test_a_device_gets_four_workers_at_most(tree, engine):
    for index in range(16):
        tree.single(f"case{index}")
    engine.offer({"name": "ALPHA", "device": "gpu:0"})
    run(tree, engine.on("query", "pause", ms=50).on("execute", "pause", ms=10), "--jobs", 16, code=0)
    assert len({process for process, *_ in engine.events()}) <= 4


@pytest.mark.parametrize("devices, overlap", [(("gpu0", "gpu0"), False), (("gpu0", "gpu1"), True)])
def test_engines_take_turns_only_on_one_device(tree, engine, tmp_path, devices, overlap):
    engine.offer({"name": "ALPHA", "device": devices[0]})
    beta = ScriptedPlugin(
        tmp_path / "plugins", "beta", [{"name": "BETA", "device": devices[1]}], log=str(engine.log)
    )
    tree.sweep("S", [f"case{i}" for i in range(6)])
    run(tree, engine.on("execute", "pause", ms=100), beta.on("execute", "pause", ms=100), "--jobs", 4, code=0)
    busy, most = set(), 0
    for process, step, _, _ in engine.events():
        busy = busy | {process} if step == "execute" else busy - {process}
        most = max(most, len(busy))
    assert most == (2 if overlap else 1)


def test_results_are_the_same_for_any_number_of_jobs(tree, engine):
    for n in range(4):
        levels = ["applicability", "buildable", "applicability", "full"]
        tree.sweep(f"S{n}", {f"s{n}c{i}": levels[i % 4] for i in range(40)})
    engine.on("query", "decline", "*3").on("build", "error", "s1c1").on("query", "crash", "s2c20")
    first, *others = (run(tree, engine, "--jobs", jobs, code=1) for jobs in (1, 2, 7))
    assert all(other.lines == first.lines for other in others)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_ends_the_workers_and_writes_no_claims(tree, engine, sent):
    tree.sweep("S", ["quick", "stuck"])
    before = tree.snapshot()
    engine.on("execute", "hang", "stuck")
    with subprocess.Popen(command("run", tree, "--plugin", engine.file, "--write-support-claims")) as gate:
        wait_until(lambda: len(engine.calls("execute")) == 2)
        gate.send_signal(sent)
        assert gate.wait(30) != 0
    wait_until(lambda: not any(is_running(process) for process, *_ in engine.events()))
    assert tree.snapshot() == before


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory would be measured")
def test_terabyte_tensors_cost_nothing_on_the_lower_rungs(tree, engine):
    for level in ("applicability", "buildable"):
        tree.single(level, level, content=add_graph(dims=[1 << 20, 1 << 20]))
    timed = ["/usr/bin/time", "-f", "%M", *command("run", tree, "--plugin", engine.file)]
    peak_kib = subprocess.run(timed, check=True, capture_output=True, text=True).stderr
    assert int(peak_kib) < 100_000


def test_a_full_case_too_large_for_memory_fails_with_advice(tree, engine):
    tree.single("Huge", content=add_graph(dims=[1 << 20, 1 << 20]))
    tree.single("Small")
    result = run(tree, engine, code=1)
    assert result.outcomes() == {"Huge": "too-large", "Small": "passed"}
    assert "buildable" in result.record("Huge")["reason"]
