"""--emit-support-observations."""

import json
import subprocess
from datetime import datetime, timezone

import pytest
from harness import HERE, ScriptedPlugin, claimgate, command, group, run

TAG = "[[HIPDNN_SUPPORT_OBS]] "
EMIT = "--emit-support-observations"


def read(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_one_record_for_each_case_and_loaded_engine_in_the_file_and_the_log(tree, engine, tmp_path):
    tree.sweep("quick/S", ["ok", "no", "err", "wrong"])
    engine.offer("ALPHA", "BETA").on("query", "decline", "no").on("query", "error", "err")
    file = tmp_path / "new" / "seen.jsonl"
    result = run(tree, engine.on("execute", "wrong", "wrong"), "--engine", "ALPHA", EMIT, file, code=1)
    assert sorted((r["bundle"], r["engine"], r["verdict"], r["held"]) for r in read(file)) == [
        ("quick/S#err", "ALPHA", "unknown", "no"),
        ("quick/S#err", "BETA", "unknown", "no"),
        ("quick/S#no", "ALPHA", "declined", "no"),
        ("quick/S#no", "BETA", "declined", "no"),
        ("quick/S#ok", "ALPHA", "supported", "yes"),
        ("quick/S#ok", "BETA", "supported", "not-run"),
        ("quick/S#wrong", "ALPHA", "supported", "no"),
        ("quick/S#wrong", "BETA", "supported", "not-run"),
    ]
    tagged = [line.removeprefix(TAG) for line in result.out.splitlines() if TAG in line]
    assert tagged == file.read_text().splitlines()


@pytest.mark.parametrize(
    "variables, flags, expected",
    [
        ({}, [], [None, None, None]),
        ({"GITHUB_SHA": "abc", "GITHUB_RUN_ID": "7"}, [], ["abc", "7", None]),
        ({"CI_COMMIT_SHA": "def", "CI_PIPELINE_ID": "8"}, [], ["def", "8", None]),
        ({"GITHUB_SHA": "abc"}, ["--commit=c", "--run-id=r", "--rocm-version=6.4"], ["c", "r", "6.4"]),
    ],
)
def test_provenance(tree, engine, tmp_path, variables, flags, expected):
    tree.single("A", "buildable")
    start = datetime.now(timezone.utc)
    run(tree, engine, EMIT, "seen", *flags, env=variables, code=0)
    [record] = read(tmp_path / "seen")
    assert [record["commit"], record["run_id"], record["rocm_version"]] == expected
    assert (
        start
        <= datetime.strptime(record["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z")
        <= datetime.now(timezone.utc)
    )
    fixed = {"schema": "support_observation/1", "arch": "gfx942", "platform": "linux"}
    assert {**fixed, "enforcement_level": "buildable"}.items() <= record.items()


@pytest.mark.parametrize("declined, code", [("nothing", 0), ("a", 1)])
def test_emitting_changes_no_result_and_no_file_of_the_tree(tree, engine, declined, code):
    tree.sweep("S", ["a", "b"], claims={"ALPHA": [group(["a"], HERE)]})
    before = tree.snapshot()
    engine.on("query", "decline", declined)
    assert run(tree, engine, EMIT, "seen", code=code).records == run(tree, engine, code=code).records
    assert tree.snapshot() == before


def test_the_file_is_appended_to_even_after_half_a_line(tree, engine, tmp_path):
    tree.single("A")
    (tmp_path / "seen").write_text('{"schema":"supp')
    for _ in range(2):
        claimgate("run", tree, "--plugin", engine.file, EMIT, "seen", code=0)
    half, *whole = (tmp_path / "seen").read_text().splitlines()
    assert half == '{"schema":"supp' and [json.loads(line)["bundle"] for line in whole] == ["A", "A"]


def test_runs_that_share_a_file_and_a_pipe_tear_no_line(tree, tmp_path):
    tree.sweep("S", [f"c{i}" for i in range(400)], "applicability")
    plugins = [ScriptedPlugin(tmp_path / "plugins", name, [name]) for name in "ABC"]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=(tmp_path / "log").open("w")) as pipe:
        commands = [command("run", tree, "--plugin", plugin.file, EMIT, "seen") for plugin in plugins]
        runs = [subprocess.Popen(words, stdout=pipe.stdin) for words in commands]
        assert [one.wait() for one in runs] == [0, 0, 0]
    assert len({(r["bundle"], r["engine"]) for r in read(tmp_path / "seen")}) == 1200
    tagged = [line for line in (tmp_path / "log").read_text().splitlines() if TAG in line]
    assert sorted(tagged) == sorted(TAG + line for line in (tmp_path / "seen").read_text().splitlines())
