"""The engines of one Python file, as a plugin of the C ABI."""

import ctypes
import importlib.util
import itertools
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from claimgate import _abi as abi
from claimgate._abi import Status
from claimgate._library import library
from claimgate.engine import Engine, InexactKernel, engines, options
from claimgate.errors import Declined, Failed, Unavailable, Unreadable
from claimgate.graph import Graph, parse
from claimgate.tensor import Buffer

Pointer: TypeAlias = Any
LONGEST_REASON = 1400  # The host keeps the start of a longer one, and a traceback's point is at its end.
SHIPPED_PLUGINS = Path(__file__).parents[1] / "plugins"
ROUTINE_FRAMES = ("<frozen ", __file__, str(Path(__file__).with_name("engine.py")))


def _told(error: BaseException) -> bytes:
    if isinstance(error, Declined | Unavailable | Unreadable | Failed):
        text = str(error)
    else:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ROUTINE_FRAMES)]
        text = "".join(report.format()).rstrip()
    told = text.encode(errors="backslashreplace")
    half = LONGEST_REASON // 2
    return told if len(told) <= LONGEST_REASON else told[:half] + b"\n...\n" + told[-half:]


def _status_of(error: BaseException, graph: Graph | None = None) -> Status:
    for kind, status in [
        (Declined, Status.DECLINED),
        (Unreadable, Status.INVALID_GRAPH),
        (Unavailable, Status.UNAVAILABLE),
        (MemoryError, Status.OUT_OF_MEMORY),
    ]:
        if isinstance(error, kind):
            return status
    # PyTorch and CuPy each have an exception of this name, and neither need be installed.
    if any(kind.__name__ == "OutOfMemoryError" for kind in type(error).__mro__):
        return Status.OUT_OF_MEMORY
    return Status.INVALID_GRAPH if graph and graph.fault else Status.ERROR


def _buffers_of(given: list[abi.Buffer]) -> dict[int, Buffer]:
    wholes = {}
    for each in given:
        if not each.owner:
            size = each.size + 2 * each.guard_size
            memory = (ctypes.c_uint8 * size).from_address(each.data - each.guard_size)
            wholes[each.uid] = np.frombuffer(memory, np.uint8)
    buffers = {}
    for each in given:
        owner = abi.Buffer.from_address(each.owner) if each.owner else each
        buffers[each.uid] = Buffer(wholes[owner.uid], each.data - owner.data + owner.guard_size)
    return buffers


class Session:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.host: Pointer = None
        self.wanted: list[tuple[int, Engine]] = []
        self.plan: tuple[Engine, Graph, object] | None = None  # A worker holds one at a time.

    def tell(self, callback: str, what: object) -> None:
        getattr(self.host, callback)(ctypes.addressof(self.host), what)

    def guarded(self, method: Callable[..., None]) -> Callable[..., Status]:
        def call(*arguments: object) -> Status:
            try:
                method(*arguments)
            except BaseException as error:  # Even sys.exit(), which ctypes would print and pass over.
                self.tell("explain", _told(error))
                return _status_of(error)
            return Status.OK

        return call

    def open(self, host: int, asked: Pointer, _session: int) -> None:
        self.host = abi.Host.from_address(host)
        asked = asked.contents
        only = [name.decode() for name in itertools.takewhile(bool, asked.only_engines or [])]
        options.device_index, options.threads = asked.device_index, asked.threads
        options.named_engines = only + ([asked.test_engine.decode()] if asked.test_engine else [])
        given = itertools.takewhile(bool, asked.engine_options or [])
        options.engine_options = dict(os.fsdecode(each).split("=", 1) for each in given)
        options.library = os.fsdecode(asked.library_path or b"")
        if asked.target:
            options.target = json.loads(asked.target)
            os.environ.pop("TRITON_INTERPRET", None)
        self.run_file()
        if options.target and any(each.launches_triton for each in engines):
            from claimgate.targets.engines import with_compiling_engines

            engines[:] = with_compiling_engines(engines)
        if not engines:
            raise Declined(
                'it makes no engine. Add `engine = claimgate.Engine("MY_KERNELS")`, and give that a function '
                'with `@engine.op("Matmul")`; see docs/python.md'
            )
        versions = {each.version for each in engines}
        shared_version = versions.pop() if len(versions) == 1 else None
        first = engines[0]
        self.tell(
            "describe_session", abi.SessionInfo(first.library_file, shared_version, None, 0, first.settings)
        )
        for each in engines:
            arithmetic = abi.INEXACT_ON_INTEGERS if each.inexact_on_integers else 0
            takes = abi.TAKES_VIEWS | abi.TAKES_START_OFFSETS
            self.tell(
                "add_engine",
                abi.EngineInfo(
                    *(each.name, each.arch, each.device, each.memory_bytes, arithmetic, takes, each.version),
                    abi.DEVICE_IS_DESCRIBED if each.is_described else 0,
                    json.dumps(each.description) if each.description else None,
                ),
            )
        self.wanted = [(number, each) for number, each in enumerate(engines) if not only or each.name in only]

    def run_file(self) -> None:
        """As a module, so that what it does under `if __name__ == "__main__"` is left out."""
        # Otherwise JAX takes three quarters of the GPU in each worker.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        sys.argv = [str(self.file)]
        if self.file.parent != SHIPPED_PLUGINS:  # Those are named after the packages that they import.
            sys.path.insert(0, str(self.file.parent))
        spec = importlib.util.spec_from_file_location("claimgate_engine_file", self.file)
        assert spec and spec.loader
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])

    def query(self, _session: int, text: bytes, _size: int) -> None:
        graph = parse(text)
        for number, engine in self.wanted:
            try:
                name = engine.query(graph)
                arithmetic = abi.INEXACT_ON_INTEGERS if isinstance(name, InexactKernel) else 0
                verdict = abi.Verdict(number, Status.OK, None, name, arithmetic)
            except Exception as error:
                verdict = abi.Verdict(number, _status_of(error, graph), _told(error))
            self.tell("give_verdict", verdict)

    def build(self, _session: int, number: int, text: bytes, _size: int, _plan: int) -> None:
        graph = parse(text)
        self.plan = engines[number], graph, engines[number].build(graph)

    def execute(self, _session: int, _plan: int, buffers: Pointer, count: int) -> None:
        assert self.plan
        engine, graph, plan = self.plan
        seconds = engine.execute(graph, plan, _buffers_of([buffers[i].contents for i in range(count)]))
        if seconds is not None:
            self.tell("report_time", seconds)

    def destroy(self, _session: int, _plan: int) -> None:
        self.plan = None


def serve(mailbox_name: str, file: Path) -> int:
    """Gives the worker's exit status, once its parent has no more to ask."""
    session = Session(file)
    table = abi.Plugin(
        abi.VERSION,
        file.stem.encode(errors="replace"),
        library().claimgate_version(),
        None,
        abi.Open(session.guarded(session.open)),
        abi.Close(lambda _: None),
        abi.Query(session.guarded(session.query)),
        abi.Build(session.guarded(session.build)),
        abi.Execute(session.guarded(session.execute)),
        abi.Destroy(session.destroy),
    )
    return int(library().claimgate_serve(mailbox_name.encode(), ctypes.addressof(table)))
