"""Harvest on the shipped suite, with a real engine."""

import json
import platform
import shutil
from pathlib import Path

from harness import BUILD, ROOT, Tree, claimgate, require


def test_observations_under_three_caps_give_the_bytes_of_three_write_runs(tmp_path):
    require(
        (BUILD / "lib/claimgate/onednn.so").exists() and platform.machine() == "x86_64", "oneDNN on x86-64"
    )
    no_claims = shutil.ignore_patterns("*support.json")
    written, harvested = (
        Tree(shutil.copytree(ROOT / "suite", tmp_path / name, ignore=no_claims)) for name in "wh"
    )
    for cap in ["SSE41", "AVX", "AVX2"]:
        flags = ["--plugin", "onednn", "--write-support-claims", "--emit-support-observations", "seen"]
        claimgate("run", written, *flags, env={"ONEDNN_MAX_CPU_ISA": cap})
    assert len({json.loads(line)["arch"] for line in Path("seen").read_text().splitlines()}) == 3
    claimgate("harvest", harvested, "seen", "--apply", code=0)
    assert harvested.snapshot() == written.snapshot()
    assert any(b'"sse41"' in content for content in harvested.snapshot().values())
