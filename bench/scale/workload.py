"""A tree of distinct channels-last float convolutions, and the same problems as a benchdnn batch."""

import json
import math
import random
from pathlib import Path
from typing import Any

CASES_PER_SWEEP = 500
# Batch, input channels, image size, output channels, filter size, stride.
AXES = (range(1, 9), range(8, 520, 8), range(7, 39), range(8, 520, 8), (1, 3), (1, 2))

TEMPLATE = {
    "name": "conv",
    **{f"{kind}_data_type": "float" for kind in ("compute", "io", "intermediate")},
    "nodes": [
        {
            "type": "ConvolutionFwdAttributes",
            "name": "conv",
            "compute_data_type": "float",
            "inputs": {"x_tensor_uid": 1, "w_tensor_uid": 2},
            "outputs": {"y_tensor_uid": 3},
            "parameters": {
                "conv_mode": "CROSS_CORRELATION",
                "dilation": [1, 1],
                "stride": "${case.stride}",
                "pre_padding": "${case.padding}",
                "post_padding": "${case.padding}",
            },
        }
    ],
    "tensors": [
        {"uid": uid, "name": name, "virtual": False, "data_type": "float"}
        | {"dims": "${case.dims}", "strides": "${case.strides}"}
        for uid, name in ((1, "x"), (2, "w"), (3, "y"))
    ],
}


def problem(number: int, level: str) -> tuple[dict[str, Any], str]:
    """The sweep case and the benchdnn descriptor at one point of the grid."""
    n, c, size, k, taps, stride = (
        axis[number // math.prod(map(len, AXES[:i])) % len(axis)] for i, axis in enumerate(AXES)
    )
    pad = taps // 2
    out = (size - 1) // stride + 1
    descriptor = f"mb{n}ic{c}ih{size}oc{k}oh{out}kh{taps}sh{stride}ph{pad}"
    tensors = [
        {
            "uid": uid,
            "dims": [outer, inner, side, side],
            "strides": [side * side * inner, 1, side * inner, inner],
        }
        for uid, outer, inner, side in ((1, n, c, size), (2, k, c, taps), (3, n, k, out))
    ]
    values = {"tensors": tensors, "stride": [stride] * 2, "padding": [pad] * 2}
    metadata = {"format_version": 1, "enforcement_level": level}
    return {"id": descriptor, "values": values, "metadata": metadata}, descriptor


def write(folder: Path, count: int, level: str) -> None:
    """Writes FOLDER/tree and FOLDER/benchdnn.batch."""
    numbers = random.Random(1).sample(range(math.prod(map(len, AXES))), count)
    batch = ["--dir=FWD_I --dt=f32 --stag=axb --dtag=axb"]
    for start in range(0, count, CASES_PER_SWEEP):
        problems = [problem(number, level) for number in numbers[start : start + CASES_PER_SWEEP]]
        batch += [descriptor for _, descriptor in problems]
        sweep = folder / "tree" / "quick" / "ConvolutionFwd" / f"From{start:07}"
        sweep.mkdir(parents=True)
        (sweep / "graph.template.json").write_text(json.dumps(TEMPLATE, indent=2) + "\n")
        cases = {"version": 1, "cases": [case for case, _ in problems]}
        (sweep / "sweep.json").write_text(json.dumps(cases, indent=2) + "\n")
    (folder / "benchdnn.batch").write_text("\n".join(batch) + "\n")
