"""What an engine prints, or a tree names, is no command to a CI service and no observation."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import claimgate, entry, group, run

COMMANDS = "x\n::error::one\r::error::two\n \u00a0::error::three ##[error]four ##vso[task.complete]"
OBEYED = re.compile(r"^\s*::|##\w*\[", re.M)


def test_no_line_is_a_command(tree, engine):
    ids = ["a", "b" + COMMANDS]
    sidecar = tree.sweep("::error::S", ids, claims={"ALPHA": [group([*ids, "gone" + COMMANDS])]})
    shutil.copytree(tree.path, "old")
    tree.configure(entry("expected_failures", "*.a", reason=COMMANDS), entry("test_skips", COMMANDS))
    engine.on("build", "print", reason=COMMANDS).on("build", "error", reason=COMMANDS)
    results = [
        claimgate(
            "run", tree, "--plugin", engine.file, "--strict", "--results=r.jsonl", "--engine-log=log", code=1
        ),
        claimgate("merge", "r.jsonl", code=1),
        claimgate("lint", tree, code=1),
        claimgate("list", tree),
    ]
    sidecar.unlink()
    results += [claimgate("diff", "old", tree, "--format", form, code=1) for form in ("text", "md")]
    for printed in [Path("log").read_text(), *(result.out + result.err for result in results)]:
        assert "three" in printed and not OBEYED.search(printed), printed


@pytest.mark.parametrize("lead", ["[[HIPDNN_SUPPORT_OBS]] ", ""])
def test_an_engine_cannot_propose_a_claim(tree, engine, lead):
    tree.single("A")
    forged = {
        "schema": "support_observation/1",
        "bundle": "A",
        "engine": "FORGED",
        "arch": "gfx1",
        "platform": "linux",
    }
    line = "\n" + lead + json.dumps({**forged, "verdict": "supported"}) + "\n"
    Path("control.log").write_text(line)
    assert "FORGED" in claimgate("harvest", tree, "control.log", code=0).out

    engine.on("build", "print", reason=line).on("build", "error", reason=line)
    outputs = [
        "--emit-support-observations=logs/seen",
        "--engine-log=logs/engine",
        "--gtest_output=xml:logs/junit",
    ]
    result = run(tree, engine, *outputs, code=1)
    assert result.out.count("FORGED") == 2
    Path("logs/console").write_text(result.out)
    Path("logs/results").write_text("".join(json.dumps(line) + "\n" for line in result.lines))
    assert claimgate("harvest", tree, "logs", code=0).out == ""
