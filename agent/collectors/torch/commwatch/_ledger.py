"""One counter of a rank, which several sources may feed at once or in turn."""

from __future__ import annotations

import functools
import math
import os
import threading

from commwatch import _native as native
from commwatch._statistics import UNKNOWN_COUNT, Totals

_NOTHING = Totals(0, 0.0, math.nan)
_MOST_STOPPED = 16


def _plus(a: Totals, b: Totals) -> Totals:
    samples = UNKNOWN_COUNT if min(a.samples, b.samples) < 0 else a.samples + b.samples
    return Totals(samples, a.value + b.value, math.nan)  # The C API keeps the largest max.


def _has_fallen(before: Totals, now: Totals) -> bool:
    if min(before.samples, now.samples) < 0 or before.samples == now.samples:
        return now.value < before.value
    return now.samples < before.samples


class Ledger:
    """Sets the counter to the sum of its sources. Set by each in turn, it would seem reset."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._lock = threading.RLock()
        self._kept = _NOTHING  # From before resets.
        self._sampled: dict[object, Totals] = {}
        self._stopped: list[Totals] = []
        self._time = 0

    def set(self, source: object, totals: Totals, now: int, may_resume: bool) -> None:
        """With `may_resume` it can be a source that was sampled before, if its totals fit."""
        with self._lock:
            fitting = [each for each in self._stopped if not _has_fallen(each, totals)]
            if may_resume and fitting:
                self._stopped.remove(max(fitting))
            if source in self._sampled and _has_fallen(self._sampled[source], totals):
                self._kept = _plus(self._kept, self._sampled[source])
            self._sampled[source] = totals
            whole = functools.reduce(_plus, [*self._stopped, *self._sampled.values()], self._kept)
            self._time = max(self._time, now)
            native.counter_set(self._handle, whole.samples, whole.value, totals.max, self._time)

    def stop(self, source: object) -> None:
        with self._lock:
            if source in self._sampled:
                self._stopped.append(self._sampled.pop(source))
            if len(self._stopped) > _MOST_STOPPED:
                self._kept = _plus(self._kept, self._stopped.pop(0))


_ledgers: dict[tuple[int, int], Ledger] = {}


def ledger_of(handle: int) -> Ledger:
    """A forked child has its own, though a handle of its may equal one of its parent's."""
    key = os.getpid(), handle
    return _ledgers.get(key) or _ledgers.setdefault(key, Ledger(handle))
