"""examples/cluster/slurm.sh on a real Slurm, which each test starts and stops."""

import os
import shutil
import subprocess
import tempfile

import pytest
from harness import PROGRAM, ROOT, claimgate, environment, group, require

SCRIPT = ROOT / "examples/cluster/slurm.sh"
IDS = [f"case{i}" for i in range(60)]


@pytest.fixture(autouse=True)
def sweep(tree):
    require(shutil.which("sbatch") and shutil.which("slurmd", path="/usr/sbin"), "Slurm")
    if os.geteuid() != 0:
        pytest.skip("left out: the Slurm tests need root")
    tree.sweep("quick/S", IDS, claims={"ALPHA": [group(IDS)]})


def beside_slurm(*command):
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        sandboxed = [ROOT / "tests/cli/slurm_sandbox.sh", folder, *map(str, command)]
        variables = environment({"CLAIMGATE": PROGRAM})
        return subprocess.run(sandboxed, capture_output=True, text=True, env=variables, timeout=300)


def test_four_shards_merge_to_the_unsharded_result(tree, engine, tmp_path):
    claimgate("run", tree, "--plugin", engine.file, "--results", "whole.jsonl", code=0)
    done = beside_slurm(
        SCRIPT, 4, tree, "100% out", "--plugin", engine.file, "--", "--results", "merged.jsonl"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED: 60 of 60 claims held" in done.stdout
    assert (tmp_path / "merged.jsonl").read_text() == (tmp_path / "whole.jsonl").read_text()


def test_a_killed_task_fails_the_merge_by_name(tree, engine):
    victim = claimgate("list", tree, "--shard", "3/4").out.split("\t")[0].split("#")[1]
    engine.on("execute", "hang", victim)
    kill_task_3 = """
        log=$1 victim=$2; shift 2
        "$@" &
        until grep -qsP "execute\\t$victim\\t" "$log"; do sleep 0.2; done
        scancel --full --signal=KILL "$(squeue --noheader --name=claimgate --format=%F | head -n 1)_3"
        wait $!
    """
    done = beside_slurm(
        "bash", "-c", kill_task_3, "-", engine.log, victim, SCRIPT, 4, tree, "out", "--plugin", engine.file
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "shard 3/4: out/shard-3.jsonl: cut short" in done.stdout
