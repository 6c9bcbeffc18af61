"""Planted jobs for the detectors of slowness. A fault's cost is measured by running the same
program without it."""

import pytest
from clockwork import Clockwork, call, join, post, receive, send, unrecorded, work

BLAMING = {"slow_rank", "slow_host", "slow_link", "slow_transfer"}


def slowing(ranks, factor, first=0, end=999):
    return lambda rank, step: factor if rank in ranks and first <= step < end else 1


HEALTHY = slowing([], 1)


def data_parallel(speed, ranks=8, buckets=4, stall=HEALTHY, transfer=3, **options):
    """Gradient buckets are posted during the backward pass."""

    def program(rank, step):
        yield work(40 * speed(rank, step) + 100 * (stall(rank, step) - 1))
        for _ in range(buckets):
            yield work(60 / buckets * speed(rank, step))
            yield post("dp", length=transfer)
        yield join()

    return Clockwork(program, {"dp": list(range(ranks))}, **{"steps": 40} | options)


def three_ways(speed, tp=2, pp=3, dp=2, idles=False, group_ms=None, **options):
    """Tensor, pipeline and data groups, and no collective of all ranks."""
    grid = {
        (d * pp + p) * tp + t: (d, p, t) for d in range(dp) for p in range(pp) for t in range(tp)
    }
    groups = {"all": list(grid)}
    for rank, (d, p, t) in grid.items():
        for name in f"tp{d}.{p}", f"pp{d}.{t}", f"dp{p}.{t}":
            groups.setdefault(name, []).append(rank)

    def program(rank, step):
        d, p, t = grid[rank]
        for way in [1] * 4 + [-1] * 4:
            if 0 <= p - way < pp:
                yield receive(rank - way * tp)
            for _ in range(2):
                yield work((4 if way > 0 else 8) * speed(rank, step))
                yield call(f"tp{d}.{p}", length=0.5, bytes=1000)
            if 0 <= p + way < pp:
                yield send(rank + way * tp)
        name = f"dp{p}.{t}"
        yield call(name, "reduce_scatter", group_ms(name, step) if group_ms else 5, bytes=9000)
        yield work(5 * speed(rank, step))
        yield call(name, "all_gather", 3, bytes=9000)
        if idles:
            yield unrecorded("all")

    return Clockwork(program, groups, **{"steps": 40} | options)


def cost(slow, healthy, first, end):
    return pytest.approx(
        100 * (1 - healthy.step_ms(first, end) / slow.step_ms(first, end)), rel=0.2
    )


def only(job):
    (incident,) = job("incidents")
    return incident
