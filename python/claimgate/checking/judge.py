"""Has the executable judge one check, and runs the kernel here. src/checks/caller.cpp is the other end."""

import json
import os
import subprocess
from typing import Any

import numpy as np
import torch

from claimgate._library import executable
from claimgate.checking.call import Function
from claimgate.checking.plan import KernelPlan
from claimgate.checking.record import Recorded
from claimgate.graph import parse
from claimgate.pytorch import reference
from claimgate.pytorch.devices import describe
from claimgate.pytorch.form import Json
from claimgate.pytorch.tensors import PAGE, TorchTensors
from claimgate.recording.eager_region import copy_of
from claimgate.tensor import Buffer

__tracebackhide__ = True  # For pytest.
# A debugger raises one of these when its user quits.
QUITTING = ("BdbQuit", "Exit")


class Judge:
    def __init__(self, kernel: Function, recorded: Recorded, pin_tree: str | None) -> None:
        self.kernel, self.recorded, self.pin_tree = kernel, recorded, pin_tree
        devices = [each.device for each in recorded.examples.values() if not each.is_cpu]
        self.device = describe(str(devices[0]) if devices else "cpu", 0)
        self.memory = np.empty(0, np.uint8)
        # Of the last run for the verdict. Later runs only look for a cause.
        self.has_verdict = False
        self.latest: tuple[Json, bytes] | None = None
        self.error: Exception | None = None

    def verdict(self) -> Json:
        command = [str(executable()), "--for-caller"]
        # In a session of its own, so that Ctrl-C in a debugger does not end it.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        ) as judge:
            assert judge.stdin and judge.stdout
            try:
                for line in judge.stdout:
                    request = json.loads(line)
                    reply, attached = self.answer(
                        request, [judge.stdout.read(size) for size in request["sizes"]]
                    )
                    judge.stdin.write(
                        json.dumps(reply | {"sizes": [len(each) for each in attached]}).encode() + b"\n"
                    )
                    judge.stdin.writelines(attached)
                    judge.stdin.flush()
                    if request["do"] == "end":
                        return request
            except BaseException:
                judge.terminate()  # It then deletes its files.
                judge.wait()
                raise
        raise RuntimeError(f"claimgate ended with the status {judge.returncode}, and gave no verdict")

    def answer(self, request: Json, attached: list[bytes]) -> tuple[Json, list[Any]]:
        verb = request["do"]
        if verb == "begin":
            reply, examples = self.recorded.message()
            return reply | {"arch": self.device.arch, "pin": os.fsencode(self.pin_tree or "").hex()}, examples
        if verb == "build":
            self.plan = KernelPlan(
                parse(request["graph"].encode()),
                self.kernel,
                self.recorded.call,
                TorchTensors(self.device.device),
            )
        elif verb == "evaluate":
            with torch.device("cpu"), torch.autocast("cpu", enabled=False):
                return reference.answer(request, attached)
        elif verb == "execute":
            return self.execute(request, attached[0])
        elif verb == "release":
            self.has_verdict = True
        return {}, []

    def buffers(self, request: Json, data: bytes) -> tuple[Any, dict[int, Buffer]]:
        """The memory stays where it is, so that each buffer moves just when the judge moves it."""
        if not len(self.memory):
            room = np.empty(len(data) + 2 * PAGE, np.uint8)
            self.memory = room[-room.ctypes.data % PAGE :]
        used, guard = self.memory[: len(data)], request["guard_size"]
        used[:] = np.frombuffer(data, np.uint8)
        return used, {
            x["uid"]: Buffer(used[x["offset"] - guard : x["offset"] + x["size"] + guard], guard)
            for x in request["places"]
        }

    def execute(self, request: Json, data: bytes) -> tuple[Json, list[Any]]:
        self.latest = self.latest if self.has_verdict else (request, data)
        used, buffers = self.buffers(request, data)
        try:
            self.plan.execute(buffers)
        except Exception as error:
            if type(error).__name__ in QUITTING:
                raise
            self.error = self.error if self.has_verdict else error
            return {"failure": f"{type(error).__name__}: {error}".removeprefix("WrongBehaviour: ")}, []
        return {}, [used]

    def failing_inputs(self) -> dict[str, torch.Tensor]:
        """By their names in the form."""
        if self.latest is None:
            return self.recorded.examples
        self.memory = np.empty(0, np.uint8)  # A debugger may still show the kernel's own.
        with self.plan.arrays.views(self.plan.graph, self.buffers(*self.latest)[1]) as views:
            return {name: copy_of(each) for name, each in self.plan.inputs(views).items()}
