"""NCCL's side of the profiler plugin, for processes that the system tests start.

It is the host of tests/agent/collectors/nccl/host.h. The process must have been started with
`environment()`, which gives it the clocks too.
"""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int, c_int32, c_int64, c_uint64, c_void_p

from harness import LIB, TEST

PLUGIN = LIB / "libnccl-profiler-commwatch.so"
HOST = TEST / "libnccl-host.so"
SEND_WAIT, SEND_PEER_WAIT = 9, 20


class Task(ctypes.Structure):
    _fields_ = [
        ("function", c_char_p),
        ("dtype", c_char_p),
        ("algorithm", c_char_p),
        ("seq", c_uint64),
        ("count", c_uint64),
        ("peer", c_int32),
        ("channels", c_int32),
        ("is_captured", c_bool),
        ("call", c_void_p),
        ("handle", c_void_p),
    ]


FUNCTIONS = {
    "host_load": (None, c_char_p, c_int),
    "host_init": (c_void_p, c_uint64, c_int, c_int, c_char_p),
    "host_finalize": (None, c_void_p),
    "host_call": (None, c_void_p, c_void_p, c_int),
    "host_launch": (None, c_void_p, c_void_p, c_int),
    "host_start_channel": (c_void_p, c_void_p, c_void_p, c_int, c_uint64),
    "host_stop_channel": (None, c_void_p, c_uint64),
    "host_start_proxy_op": (c_void_p, c_void_p, c_void_p, c_int, c_int, c_bool),
    "host_start_step": (c_void_p, c_void_p, c_void_p),
    "host_state": (None, c_void_p, c_int, c_uint64),
    "host_stop": (None, c_void_p),
    "host_become_rccl": (None, c_int),
    "virtual_time_set": (None, c_int64),
    "virtual_time_now": (c_int64,),
    "virtual_time_release": (None,),
}


def environment():
    return {"LD_PRELOAD": HOST}


def tasks(*described):
    """An array of tasks from (function, seq, count of float32, peer, channels)."""
    made = [Task(name.encode(), b"ncclFloat32", b"RING", *rest) for name, *rest in described]
    return (Task * len(made))(*made)


class Host:
    """Has the functions of the C host, without their prefix."""

    def __init__(self, version=5):
        library = ctypes.CDLL(None)  # A second copy beside a preloaded one would lack its state.
        if not hasattr(library, "host_load"):
            library = ctypes.CDLL(HOST)
        for name, (result, *arguments) in FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
            setattr(self, name.removeprefix("host_"), function)
        self.load(os.fsencode(os.environ.get("NCCL_PROFILER_PLUGIN", PLUGIN)), version)

    def issue(self, context, *described):
        """Calls and launches one group, and returns the handles of its tasks."""
        group = tasks(*described)
        self.call(context, group, len(group))
        self.launch(context, group, len(group))
        return [task.handle for task in group]

    def run_at_once(self, context, seq=0):
        """An all-reduce on one channel that takes 64 ns."""
        (task,) = self.issue(context, ("AllReduce", seq, 1, 0, 1))
        stamp = self.virtual_time_now() + (1 << 60)
        self.stop_channel(self.start_channel(context, task, 0, stamp), stamp + 64)
