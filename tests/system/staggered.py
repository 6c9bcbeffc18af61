"""Jobs whose ranks work for stated times, and then meet. Times here are milliseconds."""

from planted import group, op, record

TRANSIT = 10


def lockstep(work, ranks, steps, marks=True, hosts=4):
    """Each step takes its longest `work(rank, step)` and then TRANSIT. `steps` lists numbers."""
    lines = [group(list(range(ranks)))]
    lines += [{"type": "rank", "rank": rank, "host": f"h{rank // hosts}"} for rank in range(ranks)]
    now = 0
    for seq, step in enumerate(steps):
        works = [work(rank, step) for rank in range(ranks)]
        end = now + max(works) + TRANSIT
        for rank, worked in enumerate(works):
            lines.append(op(rank, seq, now + worked, end, step=step, bytes=1000))
            lines.append(record("compute", rank, now, now + worked, step=step))
            if marks:
                lines.append(record("step", rank, now, end, step=step))
        now = end
    return lines


def one_slow(slow_rank, first, end=2**63, by=40):
    """90 ms of work, but for one rank in some steps."""
    return lambda rank, step: 90 + by * (rank == slow_rank and first <= step < end)
