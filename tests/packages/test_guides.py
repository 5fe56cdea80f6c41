"""The README and the guides, run as they are written on the packages. Run by scripts/test-packages."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CONDA, ROOT, Tree, commit, environment, git, python_with, write_config
from rocm import MIOPEN, ROCM

TRAINING_STEP = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.Linear(16, 4))
model(torch.randn(5, 8)).sum().backward()
"""


def script_of(page):
    """A `sh` block must succeed. What a `console` block prints goes to a file, to be compared."""
    script, shown = "", []
    blocks = re.findall(r"(?:Save this as `(\S+)`:\s+)?```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S)
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "sh":
            script += text
        elif language == "console":
            commands = re.findall(r"^\$ (.*)", text, re.M)
            script += "".join(f"{command} >>printed.txt || true\n" for command in commands)
            shown += [line for line in text.splitlines() if not line.startswith("$ ")]
    return script, shown


def follow(page, before="", **variables):
    script, shown = script_of(page)
    for line in re.findall(r"^scripts/.*\n", script, re.M):
        assert f" {line.split()[0]}\n" in (ROOT / ".ci/run").read_text(), "CI itself runs these"
        script = script.replace(line, "")
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": "reader", f"GIT_{role}_EMAIL": "reader@example.invalid"}
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", before + script],
        env=environment({"PATH": "/usr/bin:/bin", **variables}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert re.search(f"^{pattern}$", Path("printed.txt").read_text(), re.M), line
    return done.stdout


@pytest.fixture(autouse=True)
def packages(tmp_path):
    for pattern in ("*.whl", "*.tar.gz"):
        [package] = (BUILD / "packages").glob(pattern)
        (tmp_path / package.name).symlink_to(package)


@pytest.fixture
def in_environment(tmp_path_factory):
    """The command that enters a new virtual environment, with NumPy and PyTorch."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([python_with("torch"), "-m", "venv", "--system-site-packages", folder], check=True)
    return f"source {shlex.quote(str(folder))}/bin/activate\n"


def test_the_readme():
    Path("examples").symlink_to(ROOT / "examples")
    Path("onednn3").symlink_to(CONDA / "onednn")
    follow("README.md", PATH=f"{BUILD / 'bin'}:/usr/bin:/bin")


def test_a_team_with_a_model(in_environment):
    shutil.copy(ROOT / "examples/import/transformer.onnx", "model.onnx")
    Path("train.py").write_text(TRAINING_STEP)
    commit()
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert re.search(r"PASSED: (\d+) of \1 claims held", follow("docs/guide-model.md", in_environment))


def test_a_kernel_author(in_environment):
    shutil.copy(ROOT / "examples/check/kernels.py", "kernels.py")
    commit()
    # This environment's pytest is that of the one it was made from, which would not see the wheel.
    enter = in_environment + 'pytest() { python -m pytest "$@"; }\n'
    assert "PASSED: 2 of 2 claims held" in follow("docs/guide-kernel.md", enter)


def test_a_hipdnn_maintainer():
    Path(MIOPEN.name).symlink_to(MIOPEN)
    write_config(Path("MIOPEN_ENGINE.toml"))
    tree = Tree(Path("bundles"))
    origin = {"generator": "a test", "reference_source": "a test"}
    tree.single("quick/Claimed", level=None, claims={"MIOPEN_ENGINE": {"gfx942": ["linux"]}}, **origin)
    tree.single("quick/ConvolutionFwd", **origin)
    commit()
    follow("docs/guide-hipdnn.md", ROCM_PATH=ROCM)
    assert "PASSED: 4 of 4 claims held" in Path("nightly.log").read_text()  # The plugin has two engines.


def test_an_outside_tester():
    assert "ONEDNN_ENGINE: PASS" in follow("docs/guide-tester.md")
