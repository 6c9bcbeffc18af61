"""Runs PyTorch's profiler for one step in every so many, to learn when the device computes.

Windows go by step number, so all ranks pay for them in the same steps and none looks slow. The
profiler starts and stops between two steps. A process can run only one, so ours gives way.
"""

from __future__ import annotations

import functools
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import _autograd, _profiler

from commwatch import _native as native
from commwatch.torch._kernel_names import computes
from commwatch.torch._safety import guarded, warn

_EVERY = "COMMWATCH_OVERLAP_EVERY"
# Signs of tools that hold the device's tracing interface, or may take it at any time.
_OTHER_TOOLS = ("CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID", "KINETO_USE_DAEMON")
_PATIENCE_S = 30

Interval = tuple[int, int]


def is_compute(event: Any, on_gpu: bool) -> bool:
    if not on_gpu:
        return bool(event.name().startswith("aten::"))
    return event.device_type() == _autograd.DeviceType.CUDA and computes(event.name())


def merge(intervals: Iterable[Interval], start_ns: int, end_ns: int) -> Iterator[Interval]:
    """Their union, as far as it lies between these times."""
    first = last = start_ns
    for begins, ends in sorted(intervals):
        if begins > last:
            if last > first:
                yield first, last
            first = last = min(begins, end_ns)
        last = max(last, min(ends, end_ns))
    if last > first:
        yield first, last


def _period() -> int:
    text = os.environ.get(_EVERY) or "0"
    if not re.fullmatch("[0-9]{1,9}", text):
        warn(f"{_EVERY} must be a number of steps, not {text!a}; overlap is not measured")
        return 0
    return int(text)


@dataclass
class _Window:
    step: int
    on_gpu: bool
    thread: int  # The profiler belongs to the thread that started it.
    start_ns: int


class Windows:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.period = _period()
        self.open: _Window | None = None
        self.user_profiles = False
        self.waiters = 0  # Other threads that want to start a profiler.
        self.changed = threading.Condition()
        tool = next((name for name in _OTHER_TOOLS if os.environ.get(name)), None)
        if not self.period:
            self._note(f"not watched: {_EVERY} is not set")
        elif tool:
            self.period = 0
            self._note(f"not watched: {tool} shows that another profiler is in use")
        else:
            self._note(None)
            self._watch_user()

    def _note(self, text: str | None) -> None:
        native.note(self.rank, "compute", text or f"one step in {self.period}")

    def between_steps(self, next_step: int) -> None:
        is_due = self.period and next_step and next_step % self.period == 0
        if not is_due and not self.open:
            return
        on_gpu = torch.cuda.is_initialized()
        if on_gpu and torch.cuda.is_current_stream_capturing():
            return
        with self.changed:
            if self.open and self.open.thread != threading.get_ident():
                return
            if self.open and self.user_profiles:
                return  # Its thread did not wait for us, and stopping would end its profile too.
            if on_gpu:
                # Not the whole device: a receive that was posted early would never let that end.
                torch.cuda.current_stream().synchronize()
            native.step_end(self.rank)
            try:
                if self.open:
                    self._report(self.open)
                if is_due and not self._is_wanted():
                    self._start(next_step, on_gpu)
            except Exception as error:
                self.period = 0
                self._note(f"not watched: the profiler failed with {type(error).__name__}")
                raise

    def _is_wanted(self) -> bool:
        return self.user_profiles or self.waiters > 0 or _autograd._profiler_enabled()

    def _start(self, step: int, on_gpu: bool) -> None:
        activity = _profiler.ProfilerActivity.CUDA if on_gpu else _profiler.ProfilerActivity.CPU
        config = torch.autograd.profiler.profile(use_kineto=True).config()
        _autograd._prepare_profiler(config, {activity})
        # Operators alone, since a scope of the script's own could outlive the window.
        _autograd._enable_profiler(config, {activity}, {_profiler.RecordScope.FUNCTION})
        self.open = _Window(step, on_gpu, threading.get_ident(), time.monotonic_ns())

    def _stop(self) -> Any:
        self.open = None
        self.changed.notify_all()
        return _autograd._disable_profiler()

    def _report(self, window: _Window) -> None:
        end_ns = time.monotonic_ns()
        wall_ahead_ns = time.time_ns() - time.monotonic_ns()
        intervals = [
            (start_ns := event.start_ns() - wall_ahead_ns, start_ns + event.duration_ns())
            for event in self._stop().events()
            if is_compute(event, window.on_gpu)
        ]
        busy = list(merge(intervals, window.start_ns, end_ns))
        if not busy:  # A profiler that lacks the right to trace says nothing of it.
            self._note("not watched: the profiler reports no kernels")
            return
        self._note(None)
        native.compute_window(self.rank, window.step, window.start_ns, end_ns)
        for start_ns, stop_ns in busy:
            native.compute(self.rank, 0, 0, start_ns, stop_ns)

    def give_up(self) -> None:
        """Drops the open window, if this thread can."""
        with self.changed:
            if self.open and self.open.thread == threading.get_ident() and not self.user_profiles:
                self._stop()

    @guarded
    def _before_user(self) -> None:
        with self.changed:
            if not self.user_profiles:
                self.give_up()
                self.waiters += 1
                self.changed.wait_for(lambda: not self.open, _PATIENCE_S)
                self.waiters -= 1
            self.user_profiles = True

    def _watch_user(self) -> None:
        """A scheduled profiler is prepared some steps before it is enabled."""

        def starting(original: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(original)
            def start(*args: Any, **kwargs: Any) -> Any:
                self._before_user()
                return original(*args, **kwargs)

            return start

        def stopping(original: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(original)
            def stop(*args: Any, **kwargs: Any) -> Any:
                try:
                    return original(*args, **kwargs)
                finally:
                    self.user_profiles = False

            return stop

        for module in torch.autograd.profiler, torch.autograd.profiler_legacy:
            for name, original in list(vars(module).items()):
                if name.startswith(("_prepare_profiler", "_enable_profiler")):
                    setattr(module, name, starting(original))
                elif name.startswith("_disable_profiler"):
                    setattr(module, name, stopping(original))
