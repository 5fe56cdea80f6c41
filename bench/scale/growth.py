"""Times what could grow faster than its input, at one size and at ten times that, and diff against lint.

python -m bench.scale.growth    # a Python that has the onnx package
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

CLAIMGATE = Path(__file__).resolve().parents[2] / "build" / "release" / "bin" / "claimgate"
METADATA = {"format_version": 1, "enforcement_level": "applicability"}
DIFF_BUNDLES = 20_000
MOST_TENSORS = 16_384  # A node with more is left out.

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


def cases_with_expected_failures(tree: Path, count: int) -> float:
    """Each has an entry of its own, for another arch."""
    write(tree / "S/graph.template.json", relu(1))
    cases = [{"id": f"c{number}", "metadata": METADATA} for number in range(count)]
    write(tree / "S/sweep.json", {"version": 1, "cases": cases})
    entries = [
        f'[[expected_failures]]\nfilters=["*.c{n}"]\nreason="r"\narchs=["gpu"]\n' for n in range(count)
    ]
    (tree / ".claimgate").mkdir()
    (tree / ".claimgate/EXAMPLE_ENGINE.toml").write_text("[meta]\nversion = 1\n" + "".join(entries))
    return seconds(["run", tree, "--plugin", "example"], 0)


def importing(tree: Path, nodes: list[onnx.NodeProto], inputs: list[str]) -> float:
    values = [onnx.helper.make_tensor_value_info(name, 1, [4, 8]) for name in [*inputs, nodes[-1].output[0]]]
    graph = onnx.helper.make_graph(nodes, "net", values[:-1], values[-1:])
    onnx.save(onnx.helper.make_model(graph), file := tree.with_suffix(".onnx"))
    return seconds(
        ["import", file, "--into", tree, "--python", sys.executable], int(len(inputs) > MOST_TENSORS)
    )


def nodes_of_a_model(tree: Path, count: int) -> float:
    ops = ["Relu", "Add", "Softmax", "Mul", "Sigmoid"]
    reads = [[f"v{n}", "v0"][: 1 + (ops[n % 5] in ("Add", "Mul"))] for n in range(count)]
    nodes = [onnx.helper.make_node(ops[n % 5], reads[n], [f"v{n + 1}"]) for n in range(count)]
    return importing(tree, nodes, ["v0"])


def inputs_of_a_sum(tree: Path, count: int) -> float:
    inputs = [f"v{number}" for number in range(count)]
    return importing(tree, [onnx.helper.make_node("Sum", inputs, ["y"])], inputs)


def lines_of_a_log(tree: Path, count: int) -> float:
    sizes = [f"-n {1 + number % 50} -c 8 -H {8 + number // 50} -W 8" for number in range(count)]
    log = tree.with_suffix(".log")
    log.write_text("".join(f"MIOpenDriver conv {each} -k 8 -y 3 -x 3 -F 1\n" for each in sizes))
    return seconds(["import", log, "--into", tree], 0)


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
        cases_with_expected_failures: 1_500,
        nodes_of_a_model: 3_000,
        inputs_of_a_sum: 2_000,
        lines_of_a_log: 5_000,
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
