#!/usr/bin/env python3
"""Times the reference, bounds and conversion included, against PyTorch in float64 on the same cores.

The two sides take turns, and each figure is the best of the rounds. Use `taskset` for fewer threads.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F

PROGRAM = Path(__file__).resolve().parents[2] / "build/release/bench/reference_benchmark"


def uniform(*dims: int) -> torch.Tensor:
    return torch.rand(dims, dtype=torch.float64) * 2 - 1


def problems() -> dict[str, list[Callable[[], object]]]:
    """PyTorch is credited with the fastest of the ways listed."""
    x, w = uniform(8, 64, 56, 56), uniform(64, 64, 3, 3)
    x_last, w_last = (tensor.contiguous(memory_format=torch.channels_last) for tensor in (x, w))
    a, b = uniform(2048, 2048), uniform(2048, 2048)
    q, k, v = (uniform(1, 8, 1024, 64) for _ in range(3))
    return {
        "convolution": [lambda: F.conv2d(x, w, padding=1), lambda: F.conv2d(x_last, w_last, padding=1)],
        "matmul": [lambda: a @ b],
        "attention": [lambda: F.scaled_dot_product_attention(q, k, v)],
    }


def timed(step: Callable[[], object]) -> list[float]:
    step()
    wall, cpu = time.perf_counter(), time.process_time()
    step()
    return [time.perf_counter() - wall, time.process_time() - cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads; wall (CPU) time\n")
    print("| Problem | Reference | PyTorch | Ratio | Fill | Compare |\n|---|--:|--:|--:|--:|--:|")
    for name, ways in problems().items():
        samples: dict[str, list[list[float]]] = {}
        for _ in range(args.rounds):
            samples.setdefault("pytorch", []).extend(timed(way) for way in ways)
            for line in subprocess.check_output([args.program, name], text=True).splitlines():
                step, *figures = line.split()
                samples.setdefault(step, []).append([float(figure) for figure in figures])
        best = {step: [min(column) for column in zip(*rows, strict=True)] for step, rows in samples.items()}
        ours, theirs = best["reference"], best["pytorch"]
        cells = [f"{1000 * wall:.0f} ({1000 * cpu:.0f}) ms" for wall, cpu, *_ in (ours, theirs)]
        cells.append(f"{ours[0] / theirs[0]:.2f} ({ours[1] / theirs[1]:.2f})")
        cells += [f"{best[step][2] / best[step][0] / 1e9:.1f} GB/s" for step in ("fill", "compare")]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
