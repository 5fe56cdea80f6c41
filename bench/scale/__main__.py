"""Measures the gate, lint, matrix, the writer and harvest on large trees, as ratios within one run.

WORK holds the workloads, each a folder with tree/ and benchdnn.batch. Those that are absent are
generated, and kept for the next run.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.scale import workload

ROOT = Path(__file__).resolve().parents[2]
CLAIMGATE = ROOT / "build" / "release" / "bin" / "claimgate"
LOAD_JSON = (
    "import json, pathlib, sys\nfor f in pathlib.Path(sys.argv[1]).rglob('*.json'): json.load(open(f))"
)
IDLE_ENGINE = "import claimgate\nclaimgate.Engine('IDLE').op('ConvolutionFwd')(lambda x, w: None)\n"

Command = list[str | Path]
ONE_ENGINE: Command = ["--plugin", "onednn", "--only-engine", "ONEDNN_ENGINE"]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # The sum of each process's own peak.


def note_peaks(process_id: int, peaks: dict[int, int]) -> None:
    try:
        status = Path(f"/proc/{process_id}/status").read_text()
        peaks[process_id] = int(status.split("VmHWM:")[1].split()[0])
        for listing in Path(f"/proc/{process_id}/task").glob("*/children"):
            for child in listing.read_text().split():
                note_peaks(int(child), peaks)
    except (OSError, IndexError):
        pass  # It ended meanwhile.


def measure(command: Command) -> Cost:
    peaks: dict[int, int] = {}
    before, start = os.times(), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        polls = 0
        while process.poll() is None:
            if polls % 25 == 0:
                note_peaks(process.pid, peaks)
            polls += 1
            time.sleep(0.002)
    seconds, after = time.perf_counter() - start, os.times()
    if process.returncode != 0:
        sys.exit(f"exit code {process.returncode}: {' '.join(map(str, command))}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu, sum(peaks.values()) / 1024)


def medians(rounds: int, jobs: dict[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """Takes the jobs in turn, so that a noisy moment falls on all of them."""
    samples = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {
        name: Cost(
            statistics.median(sample[name].seconds for sample in samples),
            statistics.median(sample[name].cpu_seconds for sample in samples),
            max(sample[name].megabytes for sample in samples),
        )
        for name in jobs
    }


def report(costs: dict[str, Cost], baselines: dict[str, str]) -> None:
    for name, cost in costs.items():
        ratio = (
            f"{cost.seconds / costs[baselines[name]].seconds:.3g} x {baselines[name]}"
            if name in baselines
            else ""
        )
        figures = f"{cost.seconds:.2f} s | {cost.cpu_seconds:.2f} s | {cost.megabytes:.0f} MB"
        print(f"| {name} | {figures} | {ratio} |", flush=True)


def tree_of(work: Path, count: int, level: str) -> Path:
    folder = work / f"{level}-{count}"
    if not folder.exists():
        workload.write(folder, count, level)
    return folder / "tree"


def write_claims(tree: Path, flags: Command) -> Cost:
    for sidecar in tree.rglob("support.json"):
        sidecar.unlink()
    return measure([CLAIMGATE, "run", tree, *flags, "--write-support-claims"])


def enforce(tree: Path, flags: Command) -> Cost:
    return measure([CLAIMGATE, "run", tree, *flags, "--require-engine", "ONEDNN_ENGINE"])


def against_benchdnn(args: argparse.Namespace) -> None:
    tree = tree_of(args.work, 10_000, "buildable")
    flags: Command = [*ONE_ENGINE, "--engine-library", args.benchdnn_library]
    write_claims(tree, flags)
    peer: Command = [args.benchdnn, "--conv", "--mode=I", f"--batch={tree.parent / 'benchdnn.batch'}"]
    # Half of this one's time is what benchdnn's own work would take, split perfectly over two cores.
    twice: Command = ["sh", "-c", '"$@" & "$@" && wait $!', "sh", *peer]
    jobs = {
        "benchdnn --mode=I": lambda: measure(peer),
        "two of those at once": lambda: measure(twice),
        "gate, 10,000 buildable": lambda: enforce(tree, flags),
    }
    report(medians(args.rounds, jobs), dict.fromkeys(list(jobs)[1:], "benchdnn --mode=I"))


def against_python(args: argparse.Namespace) -> None:
    tree = tree_of(args.work, 100_000, "applicability")
    flags: Command = ["--plugin", "onednn"]
    name = subprocess.check_output([CLAIMGATE, "list", tree], text=True).split()[-1]
    jobs: dict[str, Callable[[], Cost]] = {
        "write run": lambda: write_claims(tree, flags),
        "json.load": lambda: measure([sys.executable, "-c", LOAD_JSON, tree]),
        "gate": lambda: enforce(tree, flags),
        "gate, one engine": lambda: enforce(tree, ONE_ENGINE),
        "lint": lambda: measure([CLAIMGATE, "lint", tree]),
        "matrix": lambda: measure([CLAIMGATE, "matrix", tree]),
        "one case by name": lambda: enforce(tree, [*flags, f"--filter={name}"]),
        "one case by *.id": lambda: enforce(tree, [*flags, f"--filter=*.{name.split('.')[1]}"]),
    }
    baselines = {
        name: "json.load" if name.startswith(("gate", "lint")) else "gate"
        for name in jobs
        if name != "json.load"
    }
    report(medians(args.rounds, jobs), baselines)


def ten_times_the_cases(args: argparse.Namespace) -> None:
    flags: Command = ["--plugin", "onednn"]
    small, large = (tree_of(args.work, count, "applicability") for count in (100_000, 1_000_000))
    write_claims(small, flags)
    report({"write run, 1,000,000": write_claims(large, flags)}, {})
    jobs = {"gate, 100,000": lambda: enforce(small, flags), "gate, 1,000,000": lambda: enforce(large, flags)}
    report(medians(args.rounds, jobs), {"gate, 1,000,000": "gate, 100,000"})


def harvest_a_long_log(args: argparse.Namespace) -> None:
    tree = tree_of(args.work, 100_000, "applicability")
    once, repeated = args.work / "observations.jsonl", args.work / "long.log"
    once.unlink(missing_ok=True)
    with once.with_suffix(".log").open("w+b") as log:
        subprocess.run(
            [CLAIMGATE, "run", tree, "--plugin", "onednn", f"--emit-support-observations={once}"],
            stdout=log,
            check=True,
        )
    text = once.with_suffix(".log").read_bytes()
    with repeated.open("wb") as long_log:
        while long_log.tell() < 1 << 30:
            long_log.write(text)
    jobs = {
        f"harvest, {len(text) >> 20} MB log": lambda: measure(
            [CLAIMGATE, "harvest", tree, once.with_suffix(".log")]
        ),
        "harvest, 1 GB log of the same cells": lambda: measure([CLAIMGATE, "harvest", tree, repeated]),
    }
    report(medians(1, jobs), {})
    repeated.unlink()


def idle_python_engine(args: argparse.Namespace) -> None:
    """The first row is the time that the interpreters take to start."""
    engine = args.work / "idle.py"
    tree = tree_of(args.work, 100_000, "applicability")
    engine.write_text(IDLE_ENGINE)
    gate: Command = [CLAIMGATE, "run", tree, "--jobs", "1", "--python", sys.executable, "--plugin"]
    name = subprocess.check_output([CLAIMGATE, "list", tree], text=True).split()[-1]
    jobs = {
        "Python engine, one case": lambda: measure([*gate, engine, f"--filter={name}"]),
        "Python engine, 100,000": lambda: measure([*gate, engine]),
        "C engine, 100,000": lambda: measure([*gate, "example"]),
    }
    report(medians(args.rounds, jobs), {"Python engine, 100,000": "C engine, 100,000"})


PARTS = {
    "idle": idle_python_engine,
    "benchdnn": against_benchdnn,
    "python": against_python,
    "million": ten_times_the_cases,
    "harvest": harvest_a_long_log,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--benchdnn", type=Path, help="oneDNN's test driver")
    parser.add_argument("--benchdnn-library", type=Path, help="the libdnnl that it runs on")
    args = parser.parse_args()

    print("| Work | Wall time | CPU time | Memory | Ratio of wall times |\n|---|--:|--:|--:|---|")
    for part in args.only or PARTS:
        if part == "benchdnn" and not (args.benchdnn and args.benchdnn_library):
            print("left out: benchdnn needs --benchdnn and --benchdnn-library", file=sys.stderr)
        else:
            PARTS[part](args)


if __name__ == "__main__":
    main()
