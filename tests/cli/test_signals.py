"""A signal ends any command, wherever it is stuck, and leaves nothing behind."""

import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import HERE, claimgate, command, commit, environment

SIGNALS = [signal.SIGINT, signal.SIGTERM]


def temporary_files():
    return [*Path().rglob("*.partial"), *Path("scratch").iterdir()]


def start(*arguments):
    Path("scratch").mkdir(exist_ok=True)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        command(*arguments), env=environment({"TMPDIR": Path("scratch").resolve()}), **pipes
    )


@pytest.mark.parametrize("sent", SIGNALS)
def test_a_writer_that_waits_for_a_lock(tree, engine, sent):
    first, locked = tree.single("A"), tree.single("B")
    folder = os.open(locked.parent, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with start(
        "run", tree, "--plugin", engine.file, "--write-support-claims", "--gtest_output=xml:junit.xml"
    ) as gate:
        while not first.exists() and gate.poll() is None:
            time.sleep(0.01)
        assert temporary_files(), "the JUnit report is not finished"
        gate.send_signal(sent)
        assert gate.wait(30) != 0
    os.close(folder)
    assert json.loads(first.read_text())["claims"] and not locked.exists() and not temporary_files()


@pytest.mark.parametrize("sent", [*SIGNALS, signal.SIGPIPE])
@pytest.mark.parametrize("name", ["run", "merge", "diff", "lint", "list"])
def test_a_command_whose_output_nobody_reads(tree, engine, name, sent):
    ids = [f"{number:0200}" for number in range(2000)]
    sidecar = tree.sweep("S", ids, "applicability", claims={"ALPHA": [{"cases": ids, "support": HERE}]})
    commit()
    gate = ["run", tree, "--plugin", engine.file]
    claimgate(*gate, "--results=results.jsonl", code=0)
    sidecar.write_text(sidecar.read_text().replace('"0', '"gone'))
    outputs = ["--gtest_output=xml:junit.xml", "--emit-support-observations=seen.jsonl"]
    arguments = {
        "run": [*gate, *outputs],
        "merge": [name, "results.jsonl", *outputs],
        "diff": [name, "HEAD", tree],
    }
    with start(*arguments.get(name, [name, tree])) as process:
        assert process.stdout.read(1)
        if sent == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(sent)
        assert process.wait(30) != 0
        assert sent != signal.SIGPIPE or process.stderr.read() == b""
    assert not temporary_files()
