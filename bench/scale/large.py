"""Runs single large cases, and prints each one's time, and its peak memory beside that of its tensors.

Memory is the proportional set size of all of a run's processes, so a shared page counts once.
"""

import argparse
import json
import math
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build" / "release"
ELEMENT_SIZES = {"float": 4, "half": 2, "int8": 1}
MEGABYTE = 1e6

Json = dict[str, Any]


@dataclass
class Problem:
    nodes: list[Json]
    shapes: list[list[int]]  # By uid.
    data_type: str = "float"
    virtual: set[int] = field(default_factory=set)
    sample: bool = False
    # What the tests' scripted engine does in oneDNN's place. Doing nothing, it gives zeros at no cost.
    script: str | None = None
    inputs: Json = field(default_factory=dict)

    def tensor_bytes(self) -> int:
        real = [dims for uid, dims in enumerate(self.shapes) if uid not in self.virtual]
        return ELEMENT_SIZES[self.data_type] * sum(map(math.prod, real))

    def write(self, folder: Path) -> None:
        tensors = [
            {"uid": uid, "dims": dims, "strides": [math.prod(dims[i + 1 :]) for i in range(len(dims))]}
            | {"data_type": self.data_type, "virtual": uid in self.virtual}
            for uid, dims in enumerate(self.shapes)
        ]
        folder.mkdir()
        (folder / "g.json").write_text(json.dumps({"nodes": self.nodes, "tensors": tensors}))
        metadata = {"format_version": 2, "sample": self.sample, "inputs": self.inputs}
        (folder / "g.meta.json").write_text(json.dumps(metadata))


def ports(**uids: int) -> Json:
    return {f"{name}_tensor_uid": uid for name, uid in uids.items()}


def node(op: str, **keys: object) -> Json:
    return {"type": f"{op}Attributes", "compute_data_type": "float", **keys}


def pointwise(mode: str, out: int, **operands: int) -> Json:
    return node("Pointwise", inputs={"operation": mode, **ports(**operands)}, outputs=ports(out_0=out))


def problems() -> dict[str, Problem]:
    side, tokens = 1 << 14, [1, 32, 1 << 16, 128]
    matmul = node("Matmul", inputs=ports(a=0, b=1), outputs=ports(c=2))
    tail = [pointwise("add", 4, in_0=2, in_1=3), pointwise("relu_fwd", 5, in_0=4)]
    product = [[side, 64], [64, side], [side, side]]
    relu, past_2_31 = [pointwise("relu_fwd", 1, in_0=0)], [[(1 << 15) + 1, 1 << 16]] * 2
    total = node("Reduction", mode="add", **ports(**{"in": 0, "out": 1}))
    band = {"causal_mask": True, "diagonal_alignment": "TOP_LEFT"}
    causal = node("Sdpa", inputs=ports(q=0, k=1, v=2), outputs=ports(o=3), attributes=band)
    return {
        "matmul": Problem([matmul], product),
        "matmul-bias-relu": Problem(
            [matmul, *tail],
            [[side, 64], [64, 2048], [side, 2048], [1, 2048], *[[side, 2048]] * 2],
            virtual={2, 4},
        ),
        "sum": Problem([total], [[side, side], [side, 1]]),
        "relu-2^31": Problem(relu, past_2_31, "int8", sample=True),
        "relu-2^31-narrow-index": Problem(
            relu, past_2_31, "int8", sample=True, script="relu-with-31-bit-index"
        ),
        # Zeros are right only while v is zero, which the ordinary pass and those on large scores keep.
        "attention-65536": Problem(
            [causal], [tokens] * 4, "half", sample=True, script="zeros", inputs={"2": {"kind": "fixed"}}
        ),
    }


def scripted_engine(folder: Path, action: str) -> list[str]:
    plugin = Path(shutil.copy(BUILD / "tests" / "scripted.so", folder))
    rules = [{"at": "execute", "do": action}]
    script = {"engines": [{"name": "SCRIPTED", "arch": "cpu"}], "rank": [0], "rules": rules}
    plugin.with_suffix(".json").write_text(json.dumps(script))
    return [f"--plugin={plugin}"]


def bytes_in_use(process_id: int) -> int:
    try:
        own = Path(f"/proc/{process_id}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
        listings = Path(f"/proc/{process_id}/task").glob("*/children")
        children = [int(child) for listing in listings for child in listing.read_text().split()]
        return 1024 * int(own) + sum(map(bytes_in_use, children))
    except (OSError, IndexError):
        return 0  # It ended meanwhile.


def measure(name: str, problem: Problem, folder: Path) -> None:
    problem.write(folder / "tree")
    engine = scripted_engine(folder, problem.script) if problem.script else ["--only-engine=ONEDNN_ENGINE"]
    results = folder / "results.jsonl"
    command = [BUILD / "bin" / "claimgate", "run", folder / "tree", *engine, "--results", results]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, bytes_in_use(process.pid))
            time.sleep(0.25)
    seconds = time.perf_counter() - start
    record = json.loads(results.read_text().splitlines()[1])
    tensors = problem.tensor_bytes()
    memory = f"{tensors / MEGABYTE:,.0f} MB | {(peak - tensors) / MEGABYTE:,.0f} MB"
    print(
        f"| {name} | {seconds:.1f} s | {memory} | {record['outcome']} {record.get('reason', '')} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=problems(), action="append")
    args = parser.parse_args()
    print("| Case | Wall time | Tensors | Besides them | Outcome |\n|---|--:|--:|--:|---|")
    for name in args.only or problems():
        with tempfile.TemporaryDirectory() as folder:
            measure(name, problems()[name], Path(folder))


if __name__ == "__main__":
    main()
