#!/usr/bin/env python3
"""Times a whole `full` run against `benchdnn --mode=C`, on ResNet-50's 23 convolutions.

All check float, channels-last, forward convolutions at batch 8. They take turns; figures are medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/release/bin/claimgate"
BATCH = 8

Layer = tuple[int, int, int, int, int]  # Channels, side of the image, filters, side of a filter, stride.


def layers() -> list[Layer]:
    found = [(3, 224, 64, 7, 2)]
    for stage in range(4):
        width, side = 64 << stage, 56 >> stage
        channels, step = (2 * width, 2) if stage else (width, 1)
        first_block = [(channels, side * step, width, 1, 1), (width, side * step, width, 3, step)]
        shortcut = (channels, side * step, 4 * width, 1, step)
        later_blocks = [
            (4 * width, side, width, 1, 1),
            (width, side, width, 3, 1),
            (width, side, 4 * width, 1, 1),
        ]
        found += [*first_block, shortcut, *later_blocks]
    return list(dict.fromkeys(found))


def write_problem(folder: Path, layer: Layer) -> str:
    """Writes the bundle, and gives benchdnn's name for the same problem."""
    channels, side, filters, kernel, stride = layer
    shapes = [(BATCH, channels, side), (filters, channels, kernel), (BATCH, filters, side // stride)]
    tensors = [
        {
            "uid": uid,
            "data_type": "float",
            "virtual": False,
            "dims": [n, c, s, s],
            "strides": [s * s * c, 1, s * c, c],
        }
        for uid, (n, c, s) in enumerate(shapes)
    ]
    settings = {"pre_padding": kernel // 2, "post_padding": kernel // 2, "stride": stride, "dilation": 1}
    node = {
        "type": "ConvolutionFwdAttributes",
        "compute_data_type": "float",
        "inputs": {"x_tensor_uid": 0, "w_tensor_uid": 1},
        "outputs": {"y_tensor_uid": 2},
        "parameters": {"conv_mode": "CROSS_CORRELATION"}
        | {key: [value] * 2 for key, value in settings.items()},
    }
    name = f"mb{BATCH}ic{channels}ih{side}oc{filters}oh{side // stride}kh{kernel}sh{stride}ph{kernel // 2}"
    (folder / f"{name}.json").write_text(json.dumps({"nodes": [node], "tensors": tensors}))
    return name


def timed(command: list[str | Path], proof: str) -> tuple[float, float]:
    before, start = os.times(), time.perf_counter()
    output = subprocess.check_output(command, text=True)
    wall, after = time.perf_counter() - start, os.times()
    if proof not in output:
        raise SystemExit(f"{command[0]} did not say {proof!r}:\n{output}")
    return wall, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchdnn", type=Path)
    parser.add_argument("library", type=Path, help="the libdnnl that this benchdnn loads")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as tree:
        names = [write_problem(Path(tree), layer) for layer in layers()]
        ours = [
            args.program,
            "run",
            tree,
            "--plugin=onednn",
            "--only-engine=ONEDNN_ENGINE",
            "--verification-mode=cpu",
            "--engine-library",
            args.library,
        ]
        theirs = [
            args.benchdnn,
            "--conv",
            "--mode=C",
            "--dir=FWD_I",
            "--dt=f32",
            "--stag=axb",
            "--dtag=axb",
            *names,
        ]
        sides = {
            "claimgate": (ours, f"{len(names)}  results also verified by the exact pass"),
            "benchdnn": (theirs, f"passed:{len(names)} "),
        }
        rounds = [{name: timed(*side) for name, side in sides.items()} for _ in range(args.rounds)]
    wall, cpu = (
        {name: statistics.median(each[name][i] for each in rounds) for name in sides} for i in (0, 1)
    )
    print("| Program | Wall time | CPU time | claimgate's share of each |\n|---|--:|--:|--:|")
    for name in sides:
        shares = ", ".join(f"{times['claimgate'] / times[name]:.3f}" for times in (wall, cpu))
        print(f"| {name} | {wall[name]:.2f} s | {cpu[name]:.2f} s | {shares} |")


if __name__ == "__main__":
    main()
