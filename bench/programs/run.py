#!/usr/bin/env python3
"""Plants one fault in a middle node of traced models, and counts what each check catches.

Usage: run.py CLAIMGATE FOLDER [FAULTS_FOR_EACH_MODEL [SEEDS]]. This Python needs PyTorch and transformers.
"""

import json
import math
import os
import random
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
KINDS = ("scaled", "shifted", "column", "stale", "element", "narrowed")
COMPUTING = (
    "mm bmm addmm _grouped_mm convolution add mul div silu exp softplus _softmax scaled_dot_product_attention"
)


def expanded(value: Any, case: dict[str, Any]) -> Any:  # noqa: ANN401
    """A sweep's template, with one case's values."""
    if isinstance(value, dict):
        own: dict[str, Any] = next((x for x in case.get("tensors", []) if x["uid"] == value.get("uid")), {})
        return {key: expanded(each, case | own) for key, each in value.items()}
    if isinstance(value, list):
        return [expanded(each, case) for each in value]
    return case[value[7:-1]] if isinstance(value, str) and value.startswith("${case.") else value


def region_in(tree: Path) -> tuple[Any, Any]:
    """The graph and the metadata of the largest."""
    found = []
    for file in tree.glob("quick/*/*/graph.template.json"):
        if '"TorchProgram' in file.read_text():
            for case in json.loads(file.with_name("sweep.json").read_text())["cases"]:
                found.append((expanded(json.loads(file.read_text()), case["values"]), case["metadata"]))
    return max(found, key=lambda each: len(each[0]["native"]["torch"]["nodes"]))


def write_copies(traced: Path, tree: Path, faults: int, seeds: int) -> dict[str, str]:
    """Gives the value that each faulty copy spoils."""
    graph, metadata = region_in(traced)
    nodes = graph["native"]["torch"]["nodes"]
    forward = [node for node in nodes if not node["label"].startswith("gradient of")]
    for node in nodes:
        node["label"] = next(each["name"] for each in node["results"] if each)
    middle = [
        node["label"]
        for node in forward[len(forward) // 4 : 3 * len(forward) // 4]
        if node["op"].split(".")[1] in COMPUTING.split()
        and "float" in node["results"][0]["type"]
        and math.prod(node["results"][0]["dims"]) >= 16
    ]
    dice, spoiled = random.Random(traced.name), {}
    for number in range(faults + seeds):
        name = f"case{number}"
        if number < faults:
            spoiled[name] = dice.choice(middle)
        graph["name"] = f"{name} {KINDS[number % len(KINDS)]} {spoiled.get(name, 'none')}"
        (folder := tree / "quick" / name).mkdir(parents=True)
        (folder / f"{name}.json").write_text(json.dumps(graph))
        (folder / f"{name}.meta.json").write_text(json.dumps(metadata | {"seed": number}))
    return spoiled


def measure(claimgate: str, folder: Path, model: tuple[str, ...], faults: int, seeds: int) -> Counter[str]:
    traced, copies = folder / "-".join(model), folder / "-".join((*model, "copies"))
    trace = [claimgate, "trace", "--into", str(traced), "--", sys.executable, str(HERE / "models.py"), *model]
    subprocess.run(trace, check=True, capture_output=True)
    spoiled = write_copies(traced, copies, faults, seeds)
    results, log = copies.with_suffix(".jsonl"), copies.with_suffix(".log")
    run = [
        claimgate,
        "run",
        str(copies),
        "--plugin",
        str(HERE / "faulty_engine.py"),
        "--python",
        sys.executable,
    ]
    subprocess.run(
        [*run, "--results", str(results)], env=os.environ | {"OTHER_CHECKS": str(log)}, capture_output=True
    )
    others = dict(reversed([json.loads(line) for line in log.read_text().splitlines()]))
    counts: Counter[str] = Counter()
    for record in (each for each in map(json.loads, results.read_text().splitlines()) if "outcome" in each):
        name, fails = record["key"].split("/")[1], record["outcome"] == "mismatch"
        if name not in spoiled:
            counts.update({"seeds": 1, "not verified": record["outcome"] != "passed", "false alarms": fails})
        elif others[name].pop("changes"):
            is_named = f'the first to be wrong is node "{spoiled[name]}"' in record.get("reason", "")
            counts.update({"faults": 1, "caught": fails, "named": is_named} | others[name])
            counts["with a float64 run"] += len(others[name]) > 1
    return counts


def main() -> None:
    claimgate, folder, faults, seeds = [*sys.argv[1:], *["18", "20"][len(sys.argv) - 3 :]]
    for dtype in ("float32", "bfloat16"):
        total: Counter[str] = Counter()
        for name, mode in product(("llama", "moe", "mamba"), ("infer", "train")):
            counts = measure(claimgate, Path(folder), (name, dtype, mode), int(faults), int(seeds))
            print(name, dtype, mode, {key: int(count) for key, count in counts.items()}, flush=True)
            total.update(counts)
        print("all in", dtype, {key: int(count) for key, count in total.items()}, flush=True)


if __name__ == "__main__":
    main()
