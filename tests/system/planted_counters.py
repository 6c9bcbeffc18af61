"""Counter lines of an events file. Times here are seconds, on one clock for all ranks."""

from planted import EPOCH

MIB, GIB = 2**20, 2**30


def at(seconds):
    return EPOCH + round(seconds * 10**9)


def counter(rank, name, count, total, largest=None, time=None, **fields):
    line = {"type": "counter", "rank": rank, "name": name, "count": count, "sum": total}
    return line | {"max": largest, "time_ns": None if time is None else at(time)} | fields


def steady(rank, name, per_second, seconds, **fields):
    """A snapshot each second of a counter that gains one sample in each."""
    return [counter(rank, name, t, t * per_second, per_second, t, **fields) for t in seconds]


def figures(rows):
    return {row["name"]: (row["count"], row["value"], row["max"]) for row in rows}
