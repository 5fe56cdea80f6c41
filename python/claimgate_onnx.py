"""Serves src/import/onnx/python.cpp. Each way, a line of JSON gives the sizes of the bytes that follow it."""

import importlib.metadata
import json
import os
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 10)
OLDEST_ONNX = (1, 19)


def why_not() -> str:
    advice = "name another interpreter with --python PATH or CLAIMGATE_PYTHON"
    if sys.version_info < OLDEST_PYTHON:
        return f"{sys.executable} is older than Python 3.10; {advice}"
    try:
        version = importlib.metadata.version("onnx")
    except importlib.metadata.PackageNotFoundError:
        version = "0"
    if tuple(map(int, version.split(".")[:2])) >= OLDEST_ONNX:
        return ""
    return (
        "reading ONNX takes Python's onnx package, 1.19 or later. "
        f"Run `{sys.executable} -m pip install --upgrade onnx`, or {advice}"
    )


def main() -> None:
    # Whatever else is installed, the package is the one that belongs to this claimgate.
    sys.path.insert(0, str(Path(__file__).parent))
    replies, sys.stdout = os.fdopen(os.dup(1), "wb"), sys.stderr
    complaint = why_not()
    if not complaint:
        from claimgate.onnx_reader import answer
    for line in sys.stdin.buffer:
        request = json.loads(line)
        given = [sys.stdin.buffer.read(size) for size in request["sizes"]]
        reply, attached = ({"missing": complaint}, []) if complaint else answer(request, given)
        replies.write(json.dumps(reply | {"sizes": [len(each) for each in attached]}).encode() + b"\n")
        replies.writelines(attached)
        replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
