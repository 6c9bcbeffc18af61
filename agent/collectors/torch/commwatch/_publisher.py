"""Hands one source's snapshots to the C API."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from commwatch import _native as native
from commwatch._formatters import formats_of
from commwatch._ledger import ledger_of
from commwatch._statistics import Snapshot, Totals, totals_of

_MOST_NAMES = 1024  # As many as a process's ring holds.
_BAD_ENTRY = (ArithmeticError, LookupError, TypeError, ValueError, ctypes.ArgumentError)


def open_rank(number: int | None, world_size: int | None) -> int | None:
    """The C API's handle, or None if the collector is off."""
    flags = native.NO_COLLECTIVES | native.NO_P2P | native.TRANSIENT
    flags |= 0 if number is None else native.HAS_RANK
    options = native.Options(ctypes.sizeof(native.Options), flags, collector=b"counters")
    if number is not None:
        options.rank, options.world_size = number, world_size or 0
    handle: int | None = native.init(options)
    return handle


class Publisher:
    def __init__(
        self,
        rank: int,
        units: Mapping[str, str],
        gauges: Collection[str],
        complain: Callable[[str], None],
    ) -> None:
        self.rank = rank
        self.units, self.gauges = dict(units), frozenset(gauges)
        self.complain = complain
        self.handles: dict[tuple[str, int], int | None] = {}
        self.formats: dict[str, tuple[str | None, int]] = {}
        self.latest: dict[str, Totals] = {}
        self.is_new = True

    def _handle(self, name: str, style: int) -> int | None:
        key = name, style
        if key not in self.handles and len(self.handles) <= _MOST_NAMES:
            unit, own_style = self.formats.get(name, (None, native.BY_NAME))
            unit = self.units.get(name, unit)
            self.handles[key] = native.counter_open(self.rank, name, unit, style or own_style)
        if not (handle := self.handles.get(key)):
            self.complain(f"{name} is left out: a process may have {_MOST_NAMES} counters")
        return handle

    def _set(self, name: str, totals: Totals, now: int) -> None:
        style = native.GAUGE if name in self.gauges else native.BY_NAME
        if handle := self._handle(name, style):
            ledger_of(handle).set(self, totals, now, self.is_new)
            self.latest[name] = totals

    def _was_cleared(self, entries: dict[str, Totals], names: Collection[str]) -> bool:
        return any(
            entries[name].samples < before.samples if name in entries else name not in names
            for name, before in self.latest.items()
            if before.samples > 0
        )

    def _publish_scope(self, name: str, record: Mapping[str, Any], now: int) -> None:
        if handle := self._handle(name, native.MEMORY):
            totals = totals_of((record["num_calls"], record["total_bytes"]))
            native.counter_peaks(handle, record["peak_bytes"], record["global_peak_bytes"])
            ledger_of(handle).set(self, totals, now, self.is_new)

    def publish(self, snapshot: Snapshot) -> None:
        now = native.now()
        entries = {}
        for name, entry in snapshot.statistics.items():
            try:
                entries[str(name)] = totals_of(entry)
            except _BAD_ENTRY as error:
                self.complain(f"{name} is left out: {error!r}")
        if snapshot.origin is not None and entries.keys() - self.latest.keys():
            self.formats = formats_of(snapshot.origin)
        # A statistic may be back above its old count, and has been reset all the same.
        if snapshot.clears_together and self._was_cleared(entries, snapshot.statistics):
            for name in self.latest:
                self._set(name, Totals(0, 0.0, math.nan), now - 1)
        for name, totals in (self.latest | entries).items():
            if name not in self.gauges or totals.samples >= 0:
                self._set(name, totals, now)
            else:
                native.counter_add(self._handle(name, native.GAUGE), totals.value)
        for name, record in snapshot.memory_records.items():
            try:
                self._publish_scope(str(name), record, now)
            except _BAD_ENTRY as error:
                self.complain(f"{name} is left out: {error!r}")
        self.is_new = False

    def stop(self) -> None:
        for handle in filter(None, self.handles.values()):
            ledger_of(handle).stop(self)
