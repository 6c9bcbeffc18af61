"""Publishes a library's statistics while the job runs. It needs no PyTorch.

    import commwatch.counters

    commwatch.counters.sample(statistics)

Nothing here raises into the job. A fault gives one warning on standard error.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from commwatch._statistics import snapshot_of

if TYPE_CHECKING:
    from commwatch._publisher import Publisher

__all__ = ["Sampler", "sample"]

_SHORTEST_INTERVAL_S = 0.01
_PATIENCE_S = 2  # With a sample in progress, which may be stuck inside the library.
_MOST_WARNINGS = 5

_running: set[Sampler] = set()
_ranks: set[int] = set()
_hooked_in: int | None = None


class Sampler:
    """What `sample` returns. As a context manager it stops at the end of the block."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._publisher: Publisher | None = None
        self._pid = os.getpid()
        self._busy = threading.Lock()
        self._stopping = threading.Event()
        self._warnings: set[str] = set()

    def now(self) -> None:
        """Takes a sample at once. Call it before clearing the statistics, to lose nothing."""
        self._sample(is_last=False)

    def stop(self) -> None:
        """Takes a last sample, and lets go of the source."""
        if os.getpid() != self._pid or self._stopping.is_set():
            return
        self._stopping.set()
        self._sample(is_last=True)
        _running.discard(self)

    def __enter__(self) -> Sampler:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _sample(self, is_last: bool) -> None:
        # In a forked child the library's lock may be held by a thread that is not there.
        if os.getpid() != self._pid or not self._busy.acquire(timeout=_PATIENCE_S):
            return
        try:
            if publisher := self._publisher:
                publisher.publish(snapshot_of(self._source))
        except Exception as error:
            self._complain(f"a sample is missed: {error!r}")
        finally:
            if is_last:  # Under the lock, so that the timer cannot be in the library at exit.
                if self._publisher:
                    self._publisher.stop()
                self._publisher = self._source = None
            self._busy.release()

    def _complain(self, message: str) -> None:
        """Not through `warnings`, which a job may have turned into errors."""
        if message not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(message)
            with contextlib.suppress(Exception):
                sys.stderr.write(f"commwatch: warning: counters: {message}\n")

    def _keep_sampling(self, interval: float) -> None:
        while not self._stopping.wait(interval):
            self.now()


def _at_exit() -> None:
    if os.getpid() != _hooked_in:
        return
    from commwatch import _native

    for sampler in list(_running):
        sampler.stop()
    has_failed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    while _ranks and not has_failed:
        _native.finish(_ranks.pop())


def _hook_exit() -> None:
    global _hooked_in
    if _hooked_in == os.getpid():
        return
    _hooked_in = os.getpid()
    _ranks.clear()  # The parent's, after a fork.
    atexit.register(_at_exit)
    # Its processes end by os._exit(), and run only its own handlers.
    util = sys.modules.get("multiprocessing.util")
    if util and sys.modules["multiprocessing.process"].parent_process():
        util.Finalize(None, _at_exit, exitpriority=0)


def sample(
    source: object,
    interval: float = 1.0,
    *,
    rank: int | None = None,
    world_size: int | None = None,
    units: Mapping[str, str] | None = None,
    gauges: Collection[str] = (),
) -> Sampler:
    """Samples `source` now, every `interval` seconds, and when the process ends.

    `source` is RapidsMPF's Statistics, a mapping, or a function that returns either. A mapping has
    cumulative totals: numbers, (count, sum, max), or dicts with "count", "value" and "max".

    `rank` and `world_size` are the launcher's unless given. `units` maps names to "bytes",
    "seconds" or another word. The numbers named in `gauges` are levels, such as a queue's length.
    """
    sampler = Sampler(source)
    try:
        from commwatch._publisher import Publisher, open_rank

        interval = min(max(_SHORTEST_INTERVAL_S, float(interval)), threading.TIMEOUT_MAX)
        if not (handle := open_rank(rank, world_size)):
            return sampler
        for other in list(_running):
            if other._source is source and getattr(other._publisher, "rank", None) == handle:
                other.stop()  # Or it would count twice.
        sampler._publisher = Publisher(handle, units or {}, gauges, sampler._complain)
        if not getattr(source, "enabled", True):
            sampler._complain("the statistics are disabled; set RAPIDSMPF_STATISTICS=true")
        _hook_exit()
        _ranks.add(handle)
        _running.add(sampler)
        sampler.now()
        # Not a Thread, which a script that joins all of its threads would wait for.
        _thread.start_new_thread(sampler._keep_sampling, (interval,))
    except Exception as error:
        sampler._complain(f"they are not sampled: {error!r}")
    return sampler
