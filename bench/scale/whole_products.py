"""Imports products that are too large to compute in float64, and plants one wrong element in each result.

    python bench/scale/whole_products.py    # a Python that has PyTorch

claimgate's own time is that of a run that passes, less what the engine spends. It is set against one float64
matmul with as many multiply-adds.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

CLAIMGATE = Path(__file__).resolve().parents[2] / "build/release/bin/claimgate"
SIDE = 8192
PROBLEMS = {
    "matmul, float": f"benchdnn --matmul --dt=f32 {SIDE}x{SIDE}:{SIDE}x{SIDE}",
    "matmul, bfloat16": f"benchdnn --matmul --dt=bf16 {SIDE}x{SIDE}:{SIDE}x{SIDE}",
    "convolution, float": "benchdnn --conv --dir=FWD_I --stag=axb --dtag=axb mb57ic1024ih32oc1024oh32kh3ph1",
}
ENGINE = """
import os, time
started = time.perf_counter()
import torch, claimgate

def spent(since):
    with open(os.environ["TIMES"], "a") as file:
        print(time.perf_counter() - since, file=file)

def finish(out, result, since):
    out.copy_(result)
    if place := os.environ.get("WRONG"):
        index = torch.unravel_index(torch.tensor(int(float(place) * out.numel())), out.shape)
        out[index] += 1 + out[index].abs() / 64
    spent(since)

engine = claimgate.Engine("PRODUCTS", torch_device="cpu")

@engine.op("Matmul")
def matmul(a, b, out):
    since = time.perf_counter()
    finish(out, a @ b, since)

@engine.op("ConvolutionFwd")
def convolution(x, w, out):
    since = time.perf_counter()
    finish(out, torch.conv2d(x, w, padding=1), since)

spent(started)
"""


def run(folder: Path, wrong_at: str = "") -> tuple[str, float]:
    """Gives the output, and claimgate's own seconds."""
    times = folder / "times"
    times.write_text("")
    flags = [f"--plugin={folder / 'engine.py'}", f"--python={sys.executable}"]
    flags += [f"--engine-threads={os.cpu_count()}"]
    start = time.perf_counter()
    done = subprocess.run(
        [str(CLAIMGATE), "run", str(folder / "tree"), *flags],
        env=os.environ | {"TIMES": str(times), "WRONG": wrong_at},
        capture_output=True,
        text=True,
    )
    return done.stdout, time.perf_counter() - start - sum(map(float, times.read_text().split()))


def main() -> None:
    a = torch.rand(SIDE, SIDE, dtype=torch.float64)
    start = time.perf_counter()
    torch.mm(a, a)
    in_float64 = time.perf_counter() - start
    print(f"One float64 product: {in_float64:.2f} s")
    for name, problem in PROBLEMS.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "engine.py").write_text(ENGINE)
            command = [str(CLAIMGATE), "import", "-", "--into", str(folder / "tree")]
            subprocess.run(command, input=problem + "\n", text=True, capture_output=True, check=True)
            output, seconds = run(folder)
            if "100% of the elements compared in the exact pass" not in output or "PASSED" not in output:
                raise SystemExit(output)
            verdict = (
                "caught"
                if " 1 of " in run(folder, str(random.random()))[0].partition("reason")[2]
                else "MISSED"
            )
        print(
            f"{name}: {seconds:.2f} s, or {seconds / in_float64:.2f} of that; one wrong element is {verdict}"
        )


if __name__ == "__main__":
    main()
