"""Serves src/import/python_helper.cpp. Each way, a line of JSON gives the sizes of what follows it."""

import importlib
import importlib.metadata
import json
import os
import sys
from functools import cache
from pathlib import Path

OLDEST_PYTHON = (3, 10)
# What each package is for, its oldest version, and the module that answers with it.
PACKAGES = {
    "onnx": ("reading ONNX", (1, 19), "claimgate.onnx_reader"),
    "torch": ("judging a PyTorch program", (2, 5), "claimgate.pytorch.reference"),
}


@cache
def why_not(package: str) -> str:
    advice = "name another interpreter with --python PATH or CLAIMGATE_PYTHON"
    if sys.version_info < OLDEST_PYTHON:
        return f"{sys.executable} is older than Python 3.10; {advice}"
    try:
        version = importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        version = "0"
    purpose, oldest, _ = PACKAGES[package]
    if tuple(map(int, version.split(".")[:2])) >= oldest:
        return ""
    return (
        f"{purpose} takes Python's {package} package, {oldest[0]}.{oldest[1]} or later. "
        f"Run `{sys.executable} -m pip install --upgrade {package}`, or {advice}"
    )


def main() -> None:
    # Whatever else is installed, the package is the one that belongs to this claimgate.
    sys.path.insert(0, str(Path(__file__).parent))
    replies, sys.stdout = os.fdopen(os.dup(1), "wb"), sys.stderr
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        given = [sys.stdin.buffer.read(size) for size in request["sizes"]]
        package = request.get("package", "onnx")
        if complaint := why_not(package):
            reply, attached = {"missing": complaint}, []
        else:
            reply, attached = importlib.import_module(PACKAGES[package][2]).answer(request, given)
        replies.write(json.dumps(reply | {"sizes": [len(each) for each in attached]}).encode() + b"\n")
        replies.writelines(attached)
        replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
