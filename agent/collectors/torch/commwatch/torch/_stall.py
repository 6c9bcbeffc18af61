"""Publishes where the rank's program stands while none of its operations begins or ends."""

from __future__ import annotations

import _thread
import faulthandler
import os
import signal
import sys
import time
from types import FrameType

from commwatch import _native as native

_STILL_S = 2
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_TORCH_FOLDER = os.sep + "torch" + os.sep
_ROOM = 3900


def describe(frame: FrameType | None) -> str:
    """Innermost first. Of each run of PyTorch's own frames only the outermost is kept, which is
    the call that the script made; a model would fill the room with the others."""
    lines: list[str] = []
    in_torch = False
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith(_OUR_FOLDER):
            was_in_torch, in_torch = in_torch, _TORCH_FOLDER in file and "-packages" in file
            if was_in_torch and in_torch and len(lines) > 1:
                lines.pop()
            file = file.rpartition("-packages" + os.sep)[2]
            lines.append(f"{frame.f_code.co_name} ({file}:{frame.f_lineno})\n")
        frame = frame.f_back
    text = "".join(lines)
    return text[: text.rfind("\n", 0, _ROOM) + 1]


def start_sentry(thread: int) -> None:
    """For the case that some call keeps the GIL, so that Stall cannot run."""
    for number in range(signal.SIGRTMAX - 1, signal.SIGRTMIN, -1):
        if signal.getsignal(number) == signal.SIG_DFL and hasattr(os, "memfd_create"):
            file = os.memfd_create("commwatch-stacks")
            faulthandler.register(number, file, all_threads=True)
            _thread.start_new_thread(native.stand_guard, (thread, file, number))
            return


class Stall:
    def __init__(self, rank: int, thread: int) -> None:
        self.rank = rank
        self.thread = thread
        self.moves = -1
        self.since = time.monotonic()

    def poll(self) -> None:
        moves, now = native.moves(self.rank), time.monotonic()
        if moves != self.moves:
            self.moves, self.since = moves, now
            native.stack(self.rank, None)
        elif now - self.since >= _STILL_S:
            self.since = now
            stack = describe(sys._current_frames().get(self.thread))
            native.stack(self.rank, native.encode(stack))
