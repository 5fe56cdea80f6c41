"""Times what could grow faster than its input, at one size and at ten times that, and diff against lint.

python3 -m bench.scale.growth
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CLAIMGATE = Path(__file__).resolve().parents[2] / "build" / "release" / "bin" / "claimgate"
METADATA = {"format_version": 1, "enforcement_level": "applicability"}
DIFF_BUNDLES = 20_000

Command = list[str | Path]


def write(path: Path, value: object, indent: int | None = 2) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=indent, sort_keys=True) + "\n")


def relu(length: int) -> dict[str, Any]:
    node = {
        "type": "PointwiseAttributes",
        "compute_data_type": "float",
        "inputs": {"operation": "relu_fwd", "in_0_tensor_uid": 1},
        "outputs": {"out_0_tensor_uid": 2},
    }
    tensors = [
        {"uid": uid, "dims": [length], "strides": [1], "data_type": "float", "virtual": False}
        for uid in (1, 2)
    ]
    return {"name": "relu", "nodes": [node], "tensors": tensors}


def seconds(command: Command, code: int) -> float:
    start = time.perf_counter()
    done = subprocess.run([CLAIMGATE, *command], capture_output=True, text=True)
    if done.returncode != code:
        raise SystemExit(f"exit code {done.returncode}: {command}\n{done.stdout[-2000:]}{done.stderr}")
    return time.perf_counter() - start


def writing_in_one_folder(tree: Path, count: int) -> float:
    for number in range(count):
        write(tree / f"g{number}.json", relu(number + 1))
        write(tree / f"g{number}.meta.json", METADATA)
    return seconds(["run", tree, "--plugin", "example", "--write-support-claims"], 0)


def orphaned_claims(tree: Path, count: int) -> float:
    write(tree / "S/graph.template.json", relu(1))
    write(tree / "S/sweep.json", {"version": 1, "cases": [{"id": "kept", "metadata": METADATA}]})
    group = {"cases": [f"gone{number}" for number in range(count)], "support": {"cpu": ["linux"]}}
    write(tree / "S/support.json", {"version": 1, "claims": {"EXAMPLE_ENGINE": [group]}})
    return seconds(["lint", tree], 1)


def errors_on_one_line(tree: Path, count: int) -> float:
    write(tree / "S/graph.template.json", relu(1))
    cases = [{"id": f"c{number}", "metadata": {"enforcement_level": "ful"}} for number in range(count)]
    write(tree / "S/sweep.json", {"version": 1, "cases": cases}, indent=None)
    return seconds(["lint", tree], 1)


def git(folder: Path, *arguments: str) -> None:
    settings = ["user.name=bench", "user.email=bench@localhost", "commit.gpgsign=false", "gc.auto=0"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


def diff_against_lint(folder: Path) -> None:
    tree = folder / "tree"

    def claim(numbers: range, archs: list[str]) -> None:
        for number in numbers:
            claims = {"EXAMPLE_ENGINE": {arch: ["linux"] for arch in archs}}
            write(tree / f"quick/g{number}/g{number}.support.json", {"version": 1, "claims": claims})

    def report(what: str) -> None:
        lint = min(seconds(["lint", tree], 0) for _ in range(3))
        diff = min(seconds(["diff", "HEAD", tree], 0) for _ in range(3))
        print(f"diff of {DIFF_BUNDLES:,} bundles, {what}: {diff:.2f} s, {diff / lint:.1f} times lint")

    for number in range(DIFF_BUNDLES):
        write(tree / f"quick/g{number}/g{number}.json", relu(number + 1))
        write(tree / f"quick/g{number}/g{number}.meta.json", METADATA)
    claim(range(DIFF_BUNDLES), ["cpu"])
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=base")
    claim(range(200), ["cpu", "gpu"])
    report("200 changed, loose objects")
    git(folder, "gc")
    report("200 changed, packed")
    claim(range(DIFF_BUNDLES), ["cpu", "gpu"])
    report("all changed, packed")


def main() -> None:
    jobs: dict[Callable[[Path, int], float], int] = {
        writing_in_one_folder: 2_000,
        orphaned_claims: 40_000,
        errors_on_one_line: 40_000,
    }
    for job, count in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = job(Path(folder, "small"), count), job(Path(folder, "large"), 10 * count)
        print(
            f"{job.__name__}: {count:,} take {small:.2f} s; ten times as many, {large / small:.1f} times that"
        )
    with tempfile.TemporaryDirectory() as folder:
        diff_against_lint(Path(folder))


if __name__ == "__main__":
    main()
