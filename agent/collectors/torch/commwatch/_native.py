"""commwatch.h and interpreter.h, as ctypes sees them."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
)
from ctypes import c_void_p as handle
from functools import cache
from typing import Any

UNKNOWN = -1
NOW = 0

HAS_DEVICE, NO_COLLECTIVES, NO_P2P, IN_FRAMEWORK, TRANSIENT, HAS_RANK = 1, 4, 8, 16, 64, 128
BY_NAME, TOTAL, HIT_RATE, GAUGE, THROUGHPUT, MEMORY = range(6)
END_UNOBSERVED, HAS_HOST_TIMES = 1, 16
ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALLTOALL, ALLTOALLV, BARRIER = range(1, 7)
BROADCAST, REDUCE, GATHER, SCATTER, SEND, RECV = range(7, 13)


def _fields(*runs: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in runs for name in names.split()]


class Options(ctypes.Structure):
    _fields_ = _fields(
        (c_uint32, "size flags"),
        (c_int32, "rank world_size"),
        (c_int64, "device"),
        (c_char_p, "collector versions world_id device_uuid device_pci"),
    )


class GroupOptions(ctypes.Structure):
    _fields_ = _fields(
        (c_uint32, "size"),
        (c_int32, "member_count"),
        (c_int64, "local_rank"),
        (c_char_p, "id role name"),
        (POINTER(c_int32), "members"),
    )


class GroupState(ctypes.Structure):
    _fields_ = _fields(
        (handle, "group"), (c_uint64, "serial operations"), (c_int32, "member_count local_rank")
    )


class CounterOptions(ctypes.Structure):
    _fields_ = _fields((c_uint32, "size style"), (c_char_p, "name unit"))


class Op(ctypes.Structure):
    _fields_ = _fields(
        (c_uint32, "size flags"),
        (handle, "group"),
        (c_uint32, "type name dtype algorithm"),
        (c_int64, "peer bytes count seq enqueue_ns stream outside_ns blocked_ns"),
        (c_int64 * 4, "internal"),
    )


OP_SIZE = ctypes.sizeof(Op)


def _load(name: str) -> ctypes.PyDLL:
    """As a PyDLL its calls keep the GIL. They are short, and getting it back may take long."""
    inside = os.path.dirname(os.path.realpath(__file__))  # As in the wheel.
    beside = os.path.dirname(os.path.dirname(inside))
    for folder in os.environ.get("COMMWATCH_LIB"), inside, beside:
        if folder and os.path.exists(path := os.path.join(folder, name)):
            return ctypes.PyDLL(path)
    return ctypes.PyDLL(name)


_API, _PYTHON = _load("libcommwatch.so"), _load("libcommwatch-python.so")


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = (_PYTHON if name.startswith("python_") else _API)["commwatch_" + name]
    function.restype, function.argtypes = result, parameters
    return function


init = _declare("init", handle, POINTER(Options))
finish = _declare("finish", None, handle)
moves = _declare("moves", c_uint64, handle)
stack = _declare("stack", None, handle, c_char_p)
group_close = _declare("group_close", None, handle)
step_begin = _declare("step_begin", None, handle, c_int64)
step_end = _declare("step_end", None, handle)
step_cancel = _declare("step_cancel", None, handle)
op_enqueue = _declare("op_enqueue", None, POINTER(Op), c_int64)
op_begin = _declare("op_begin", None, POINTER(Op), c_int64)
op_end = _declare("op_end", None, POINTER(Op), c_int64)
op_cancel = _declare("op_cancel", None, POINTER(Op))
op_missed = _declare("op_missed", None, handle)
transfer = _declare("transfer", None, POINTER(Op), c_int64, c_int64, c_uint32, c_int64, c_int64)
compute = _declare("compute", None, handle, c_uint32, c_int64, c_int64, c_int64)
compute_window = _declare("compute_window", None, handle, c_int64, c_int64, c_int64)
now = _declare("now", c_int64)
counter_add = _declare("counter_add", None, handle, c_double)
counter_set = _declare("counter_set", None, handle, c_int64, c_double, c_double, c_int64)
counter_peaks = _declare("counter_peaks", None, handle, c_int64, c_int64)
hold = _declare("python_hold", None, handle)
give_up = _declare("python_give_up", None)
beat = _declare("python_beat", None)
stand_down = _declare("python_stand_down", None)
# The one call that lets go of the GIL.
stand_guard = ctypes.CFUNCTYPE(None, c_uint64, c_int, c_int)(
    ("commwatch_python_stand_guard", _PYTHON)
)

_name_of = _declare("name_of", c_uint32, c_char_p)
_note = _declare("note", None, handle, c_uint32, c_uint32)
_group_open = _declare("group_open", handle, handle, POINTER(GroupOptions))
_group_describe = _declare("group_describe", None, handle, c_char_p, c_char_p, POINTER(c_int32))
_counter_open = _declare("counter_open", handle, handle, POINTER(CounterOptions))
_library_groups = _declare("library_groups", c_size_t, handle, POINTER(GroupState), c_size_t)


def encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


def _array(members: Sequence[int]) -> Any:
    return (c_int32 * len(members))(*members)


@cache
def name_of(text: str) -> int:
    return int(_name_of(encode(text)))


def note(rank: int, subject: str, text: str | None) -> None:
    _note(rank, name_of(subject), name_of(text) if text else 0)


def group_open(rank: int, identity: str, members: Sequence[int], local_rank: int) -> int:
    size = ctypes.sizeof(GroupOptions)
    options = GroupOptions(size, len(members), local_rank, encode(identity))
    options.members = _array(members)
    return int(_group_open(rank, options))


def group_describe(group: int, role: str | None, name: str | None, members: Sequence[int]) -> None:
    _group_describe(group, encode(role), encode(name), _array(members))


def library_groups(rank: int) -> list[GroupState]:
    capacity = _library_groups(rank, None, 0)
    states = (GroupState * capacity)()
    return list(states[: _library_groups(rank, states, capacity)])


def counter_open(rank: int, name: str, unit: str | None, style: int) -> int | None:
    options = CounterOptions(ctypes.sizeof(CounterOptions), style, encode(name), encode(unit))
    counter: int | None = _counter_open(rank, options)
    return counter
