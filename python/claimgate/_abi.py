"""include/claimgate/engine.h, for ctypes. Each struct lists its fields after `struct_size`."""

import ctypes
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

VERSION = 1
INEXACT_ON_INTEGERS = 1
TAKES_VIEWS = 1
TAKES_START_OFFSETS = 2
DEVICE_IS_DESCRIBED = 1


class Status(IntEnum):
    OK = 0
    DECLINED = 1
    INVALID_GRAPH = 2
    UNAVAILABLE = 3
    OUT_OF_MEMORY = 4
    ERROR = 6


class Struct(ctypes.Structure):
    _fields_: Sequence[tuple[str, Any]] = [("struct_size", c_size_t)]

    def __init__(self, *fields: object) -> None:
        super().__init__(ctypes.sizeof(self), *(f.encode() if isinstance(f, str) else f for f in fields))


class OpenOptions(Struct):
    _fields_ = [
        ("device_index", c_int32),
        ("threads", c_int32),
        ("library_path", c_char_p),
        ("foreign_plugin", c_char_p),
        ("only_engines", POINTER(c_char_p)),
        ("test_engine", c_char_p),
        ("engine_options", POINTER(c_char_p)),
        ("target", c_char_p),
    ]


class SessionInfo(Struct):
    _fields_ = [
        ("library_file", c_char_p),
        ("library_version", c_char_p),
        ("rocm_version", c_char_p),
        ("max_workers", c_uint32),
        ("settings", c_char_p),
    ]


class EngineInfo(Struct):
    _fields_ = [
        ("name", c_char_p),
        ("arch", c_char_p),
        ("device", c_char_p),
        ("memory_bytes", c_uint64),
        ("arithmetic", c_uint32),
        ("takes", c_uint64),
        ("version", c_char_p),
        ("device_traits", c_uint64),
        ("description", c_char_p),
    ]


class Verdict(Struct):
    _fields_ = [
        ("engine", c_uint32),
        ("status", c_int32),
        ("reason", c_char_p),
        ("implementation", c_char_p),
        ("arithmetic", c_uint32),
    ]


class Buffer(Struct):
    _fields_ = [
        ("uid", c_int64),
        ("data", c_void_p),
        ("size", c_size_t),
        ("guard_size", c_size_t),
        ("owner", c_void_p),
        ("start_offset", c_size_t),
    ]


class Host(Struct):
    _fields_ = [
        ("explain", CFUNCTYPE(None, c_void_p, c_char_p)),
        ("describe_session", CFUNCTYPE(None, c_void_p, POINTER(SessionInfo))),
        ("add_engine", CFUNCTYPE(None, c_void_p, POINTER(EngineInfo))),
        ("give_verdict", CFUNCTYPE(None, c_void_p, POINTER(Verdict))),
        ("report_time", CFUNCTYPE(None, c_void_p, ctypes.c_double)),
    ]


Open = CFUNCTYPE(c_int32, c_void_p, POINTER(OpenOptions), c_void_p)
Close = CFUNCTYPE(None, c_void_p)
Query = CFUNCTYPE(c_int32, c_void_p, c_char_p, c_size_t)
Build = CFUNCTYPE(c_int32, c_void_p, c_uint32, c_char_p, c_size_t, c_void_p)
Execute = CFUNCTYPE(c_int32, c_void_p, c_void_p, POINTER(POINTER(Buffer)), c_size_t)
Destroy = CFUNCTYPE(None, c_void_p, c_void_p)


class Plugin(Struct):
    _fields_ = [
        ("abi_version", c_uint32),
        ("name", c_char_p),
        ("version", c_char_p),
        ("foreign_symbol", c_char_p),
        ("open", Open),
        ("close", Close),
        ("query", Query),
        ("build", Build),
        ("execute", Execute),
        ("destroy", Destroy),
    ]
