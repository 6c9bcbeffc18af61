"""How RapidsMPF would show each statistic, which only serialize() tells."""

from __future__ import annotations

import io
import struct
import sys
from typing import Any

from commwatch import _native as native

# For each of a formatter's statistics, its unit and its style.
_FORMATS: dict[str, list[tuple[str | None, int]]] = {
    "Bytes": [("bytes", native.TOTAL)],
    "Duration": [("seconds", native.TOTAL)],
    "HitRate": [(None, native.HIT_RATE)],
    "Gauge": [(None, native.GAUGE)],
    "MemoryThroughput": [(unit, native.THROUGHPUT) for unit in ("bytes", "seconds", "seconds")],
}
_THROUGHPUT_ENDINGS = "-bytes", "-time", "-stream-delay"


def _entries(data: bytes) -> list[tuple[str, int, list[str]]]:
    """Each entry of the report, with its formatter's number and its statistics."""
    stream = io.BytesIO(data)

    def number(form: str = "=Q") -> int:
        return int(struct.unpack(form, stream.read(struct.calcsize(form)))[0])

    def text() -> str:
        return stream.read(number()).decode()

    number("=B")
    for _ in range(number()):
        text()
        number("=Qdd")
    entries = [(text(), number("=B"), [text() for _ in range(number())]) for _ in range(number())]
    return [] if stream.read() else entries


def formats_of(statistics: Any) -> dict[str, tuple[str | None, int]]:
    """The layout has no version. Where it is not as expected, the names are left to decide."""
    formats: dict[str, tuple[str | None, int]] = {}
    try:
        formatter_of = sys.modules[type(statistics).__module__].Formatter
        for label, number, names in _entries(statistics.serialize()):
            parts = _FORMATS.get(formatter_of(number).name, [])
            if len(parts) > 1 and names != [label + ending for ending in _THROUGHPUT_ENDINGS]:
                parts = [(unit, native.TOTAL) for unit, _ in parts]
            formats.update(zip(names, parts))
    except Exception:
        return {}
    return formats
