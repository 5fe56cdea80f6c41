import os
import re
import sys
from pathlib import Path

import pytest

SCENARIOS = Path(__file__).resolve().parent / "cli"
sys.path += [str(folder) for folder in (SCENARIOS, *SCENARIOS.glob("*/"))]
pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    """Each test starts in an empty folder, with none of the variables that steer claimgate.

    ONEDNN_MAX_CPU_ISA stays, so that the tests can be run as if on an older CPU.
    """
    for name in list(os.environ):
        if re.match(
            r"CI$|CI_|GITHUB_|GTEST_|HIPDNN_|SLURM_|ONEDNN_(?!MAX_CPU_ISA)|DNNL_|ATEN_|NO_COLOR"
            r"|CLAIMGATE_(PLUGIN_DIR|PYTHON)",
            name,
        ):
            monkeypatch.delenv(name)
    # `import` reads ONNX with the first Python on PATH.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # A sanitized worker has a shared C++ runtime, which must be new enough for conda-forge's engines.
    runtime = harness.CONDA / "onednn/lib/libstdc++.so.6"
    if harness.SANITIZED and runtime.exists():
        monkeypatch.setenv("LD_PRELOAD", str(runtime))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tree(tmp_path):
    return harness.Tree(tmp_path / "tree")


@pytest.fixture
def engine(tmp_path):
    """A scripted plugin with the one engine ALPHA on gfx942."""
    return harness.ScriptedPlugin(tmp_path / "plugins", "alpha", ["ALPHA"])
