import os
import re
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
pytest.register_assert_rewrite("harness", "wine")

import wine  # noqa: E402
from harness import Tree  # noqa: E402

wine.take_over_the_harness()


@pytest.fixture(autouse=True, scope="session")
def windows():
    try:
        wine.start()
        wine.unpack()
        yield
    finally:
        wine.stop()


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if re.match(r"CI$|CI_|GITHUB_|GTEST_|HIPDNN_|SLURM_|NO_COLOR|CLAIMGATE_PLUGIN_DIR", name):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "tree")


@pytest.fixture
def engine(tmp_path):
    return wine.ScriptedPlugin(tmp_path / "plugins", "alpha", ["ALPHA"])
