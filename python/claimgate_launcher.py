"""Starts the wheel's executable, whose Python engines then run in this environment's interpreter."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ["CLAIMGATE_PYTHON"] = os.environ.get("CLAIMGATE_PYTHON") or sys.executable
    os.execv(Path(__file__).parent / "claimgate" / "prefix" / "bin" / "claimgate", sys.argv)
