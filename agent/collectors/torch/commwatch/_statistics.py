"""Reads a library's statistics, in whichever shape it gives them."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

UNKNOWN_COUNT = -1


class Totals(NamedTuple):
    samples: int
    value: float
    max: float


class Snapshot(NamedTuple):
    statistics: dict[str, Any]  # Each as `totals_of` takes it.
    memory_records: dict[str, Any]  # As in RapidsMPF's JSON.
    clears_together: bool  # So a total that falls or goes missing means that all were reset.
    origin: Any = None  # RapidsMPF's object, which knows the formatters.


def totals_of(entry: Any) -> Totals:
    """From {"count", "value", "max"}, (count, value, max), (count, value) or a plain total."""
    if isinstance(entry, Mapping):
        value = entry["value"] if "value" in entry else entry["sum"]
        count, most = entry.get("count"), entry.get("max")
    elif isinstance(entry, (tuple, list)):
        count, value, most = entry if len(entry) == 3 else (*entry, None)
    else:
        count, value, most = None, entry, None
    if isinstance(value, (str, bytes)) or not math.isfinite(value):
        raise ValueError(f"{value!r} is no finite number")
    count = UNKNOWN_COUNT if count is None else int(count)
    return Totals(count, float(value), math.nan if most is None else float(most))


def _memory_records(statistics: Any) -> dict[str, Any]:
    """Not by get_memory_records(), which takes no lock and so is unsafe while the job runs."""
    try:
        return dict(json.loads(statistics.write_json_string()).get("memory_records", {}))
    except (AttributeError, ValueError):  # An old release, or a name that JSON cannot hold.
        return {}


def _of_rapidsmpf(statistics: Any) -> Snapshot:
    """A copy is of one moment, and get_stat() is exact where to_dict() has six digits."""
    still = statistics.copy() if hasattr(statistics, "copy") else statistics
    entries = {}
    for name in still.list_stat_names():
        try:
            entries[name] = still.get_stat(name)
        except KeyError:  # Cleared meanwhile.
            return Snapshot({}, {}, clears_together=True)
    return Snapshot(entries, _memory_records(statistics), clears_together=True, origin=still)


def _of_mapping(mapping: Mapping[Any, Any], clears_together: bool = False) -> Snapshot:
    entries = dict(mapping)
    inner = entries.get("statistics")
    if isinstance(inner, Mapping) and all(isinstance(each, Mapping) for each in inner.values()):
        return Snapshot(dict(inner), dict(entries.get("memory_records", {})), clears_together=True)
    return Snapshot(entries, {}, clears_together)


def snapshot_of(source: Any) -> Snapshot:
    if callable(source):
        source = source()
    if isinstance(source, Mapping):
        return _of_mapping(source)
    if hasattr(source, "list_stat_names") and hasattr(source, "get_stat"):
        return _of_rapidsmpf(source)
    if hasattr(source, "write_json_string"):
        return _of_mapping(json.loads(source.write_json_string()))
    if hasattr(source, "to_dict"):
        return _of_mapping(source.to_dict(), clears_together=True)
    raise TypeError(f"a {type(source).__name__} is no mapping, and cannot list its statistics")
