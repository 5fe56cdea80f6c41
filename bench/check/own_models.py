"""Runs `claimgate check --small` on KernelBench's problems, with each one's own model as its answer."""

import argparse
import subprocess
import tempfile
from pathlib import Path

ANSWERS = {
    "eager": "class ModelNew(Model):\n    pass\n",
    "compiled": "class ModelNew(Model):\n    forward = torch.compile(Model.forward)\n",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `claimgate check`.")
    parser.add_argument("claimgate", help="the executable")
    parser.add_argument("checkout", type=Path, help="of ScalingIntelligence/KernelBench")
    parser.add_argument("answer", choices=ANSWERS)
    parser.add_argument("--levels", default="1,2,3")
    options, flags = parser.parse_known_args()
    for level in options.levels.split(","):
        problems = options.checkout / "KernelBench" / f"level{level}"
        with tempfile.TemporaryDirectory() as answers:
            for file in problems.glob("*.py"):
                Path(answers, file.name).write_text(f"{file.read_text()}\n\n{ANSWERS[options.answer]}")
            subprocess.run([options.claimgate, "check", problems, answers, "--small", *flags], check=False)


if __name__ == "__main__":
    main()
