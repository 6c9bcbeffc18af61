"""One rank, from its first process group to the end of the process."""

from __future__ import annotations

import _thread
import ctypes
import platform
import threading

import torch

from commwatch import _native as native
from commwatch.torch import _gloo, _groups
from commwatch.torch._safety import guarded
from commwatch.torch._stall import Stall
from commwatch.torch._steps import Steps

_QUICK_POLL_S = 0.25
_POLL_S = 1  # Each poll takes the GIL and starts from cold caches.


def open_rank(number: int, world_size: int, device: int | None, sees_calls: bool) -> int | None:
    """The C API's handle, or None if the collector is off."""
    versions = f"torch={torch.__version__}\npython={platform.python_version()}\n"
    flags = native.IN_FRAMEWORK | (0 if device is None else native.HAS_DEVICE)
    flags |= 0 if sees_calls else native.NO_COLLECTIVES | native.NO_P2P
    size = ctypes.sizeof(native.Options)
    options = native.Options(size, flags, number, world_size, device or 0, b"pytorch")
    options.versions = native.encode(versions)
    handle: int | None = native.init(options)
    return handle


class Session:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.groups = _groups.registry = _groups.Registry(rank)
        self.steps = Steps(rank)
        self.stall = Stall(rank, threading.get_ident())
        self.closing = threading.Event()
        self.closed = threading.Event()
        # Not a Thread, which a script that joins all of its threads would wait for.
        _thread.start_new_thread(self._keep_polling, ())
        native.hold(rank)

    def _keep_polling(self) -> None:
        chores = self.stall.poll, _gloo.sweep, self.groups.adopt_others, self._poll_recorder
        guarded_chores = [guarded(chore) for chore in chores]
        while not self.closing.wait(_QUICK_POLL_S if self._polls_end_operations() else _POLL_S):
            native.beat()
            for chore in guarded_chores:
                chore()
            native.beat()
        self.closed.set()

    def _polls_end_operations(self) -> bool:
        return self.groups.nccl.recorder is not None or _gloo.needs_sweeps

    def _poll_recorder(self) -> None:
        if recorder := self.groups.nccl.recorder:
            recorder.poll()

    def close(self) -> None:
        """Says no goodbye: that depends on how the process ends."""
        self.closing.set()
        self.closed.wait(1)
        self.steps.close()
