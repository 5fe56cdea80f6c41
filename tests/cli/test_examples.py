"""The example workflow and the pre-commit file, run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    HERE,
    PROGRAM,
    ROOT,
    SANITIZED,
    Tree,
    claimgate,
    commit,
    environment,
    git,
    require,
    require_avx2,
)


def blocks(document, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / document).read_text(), re.S)


def shell(script, variables=None):
    variables = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", **(variables or {})}
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=environment(variables), capture_output=True, text=True
    )


@pytest.mark.skipif(SANITIZED, reason="the reference would take minutes for a whole model")
def test_the_workflow_passes_on_claims_written_under_its_cap():
    require((BUILD / "lib/claimgate/onednn.so").exists(), "oneDNN")
    require_avx2()
    require(shell("python3 -c 'import yaml'").returncode == 0, "PyYAML")
    import yaml

    claimgate("import", ROOT / "examples/import/resnet50.onnx", "--dim=batch=1", "--into=graphs", code=0)
    claimgate(
        "run",
        "graphs",
        "--plugin=onednn",
        "--write-support-claims",
        env={"ONEDNN_MAX_CPU_ISA": "AVX2"},
        code=0,
    )
    commit()

    workflow = yaml.safe_load((ROOT / "examples/cluster/github-actions.yml").read_text())
    variables = {**workflow["env"], "BASE": "HEAD", "GITHUB_STEP_SUMMARY": "summary.md", "SHARDS": 4}
    for name in ("shard", "merge", "contract"):
        job = workflow["jobs"][name]
        assert job["container"] == "debian:12"
        for shard in job.get("strategy", {}).get("matrix", {}).get("shard", [1]):
            for step in job["steps"]:
                if step.get("run", "").startswith("claimgate"):
                    done = shell(step["run"], {**variables, "SHARD": shard})
                    assert done.returncode == 0, done.stdout + done.stderr
    assert Path("report/junit.xml").exists() and "is the same" in Path("summary.md").read_text()


def test_the_pre_commit_file():
    require(shutil.which("pre-commit"), "pre-commit")
    [config] = blocks("docs/upkeep.md", "yaml")
    Path(".pre-commit-config.yaml").write_text(config)
    tree = Tree(Path("graphs"))
    tree.single("quick/A", claims={"ALPHA": HERE})
    tree.single("quick/B")
    commit()
    home = {"PRE_COMMIT_HOME": Path(".git/pre-commit").resolve()}
    done = shell("pre-commit run --all-files", home)
    assert done.returncode == 0 and done.stdout.count("Passed") == 2, done.stdout + done.stderr
    git("rm", "graphs/quick/A/A.json")
    done = shell("pre-commit run", home)
    assert done.returncode == 1 and "orphaned-sidecar" in done.stdout
