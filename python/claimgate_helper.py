"""Serves src/import/python_helper.cpp. Each way, a line of JSON gives the sizes of what follows it."""

import importlib
import importlib.metadata
import json
import os
import sys
from functools import cache
from pathlib import Path

OLDEST_PYTHON = (3, 10)
OLDEST = {"onnx": (1, 19), "torch": (2, 5)}
# For each service: what it is for, the package that it takes, and the module that answers.
SERVICES = {
    "onnx": ("reading ONNX", "onnx", "claimgate.onnx_reader"),
    "torch": ("judging a PyTorch program", "torch", "claimgate.pytorch.reference"),
    "problems": ("checking an answer", "torch", "claimgate.checking.problems"),
    "pinned": ("shrinking a check", "torch", "claimgate.checking.pinned"),
}


@cache
def why_not(service: str) -> str:
    advice = "name another interpreter with --python PATH or CLAIMGATE_PYTHON"
    if sys.version_info < OLDEST_PYTHON:
        return f"{sys.executable} is older than Python 3.10; {advice}"
    purpose, package, _ = SERVICES[service]
    oldest = OLDEST[package]
    try:
        version = importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        version = "0"
    if tuple(map(int, version.split(".")[:2])) >= oldest:
        return ""
    return (
        f"{purpose} takes Python's {package} package, {oldest[0]}.{oldest[1]} or later. "
        f"Run `{sys.executable} -m pip install --upgrade {package}`, or {advice}"
    )


def main() -> None:
    # Whatever else is installed, the package is the one that belongs to this claimgate.
    sys.path.insert(0, str(Path(__file__).parent))
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # Each job has a process of its own.
    replies, sys.stdout = os.fdopen(os.dup(1), "wb"), sys.stderr
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        given = [sys.stdin.buffer.read(size) for size in request["sizes"]]
        service = request.get("service", "onnx")
        if complaint := why_not(service):
            reply, attached = {"missing": complaint}, []
        else:
            reply, attached = importlib.import_module(SERVICES[service][2]).answer(request, given)
        replies.write(json.dumps(reply | {"sizes": [len(each) for each in attached]}).encode() + b"\n")
        replies.writelines(attached)
        replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
