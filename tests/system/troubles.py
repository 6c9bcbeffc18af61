"""Small jobs with a planted cause, for tests of how incidents are shown. Times are milliseconds."""

import itertools

from harness import write_events
from planted import EPOCH, MS, collective, group, op, record

WORK, TRANSIT = 80, 20
HUNG_FOR = 600_000


def places(ranks):
    hosts = [{"type": "rank", "rank": r, "host": f"node-{r // 2}", "device": r % 2} for r in ranks]
    return [group(list(ranks), role="dp"), *hosts]


def training(lateness, ranks=4, slow=2):
    """A step for each item of `lateness`, which says how much longer rank `slow` works in it."""
    lines, start = places(range(ranks)), 0
    for step, late in enumerate(lateness):
        end = start + WORK + late + TRANSIT
        durations = [TRANSIT + (0 if rank == slow else late) for rank in range(ranks)]
        lines += collective(step, end, durations, bytes=4096)
        lines += [record("step", rank, start, end, step=step) for rank in range(ranks)]
        start = end
    return lines


def hang(ranks=4, absent=1, steps=10):
    """After some good steps, one rank stays alive and never makes the next call."""
    start = steps * (WORK + TRANSIT) + WORK
    lines = training([0] * steps, ranks)
    lines += [op(rank, steps, start, None, bytes=4096) for rank in range(ranks) if rank != absent]
    for rank in range(ranks):
        time_ns = EPOCH + (rank * 7001 + start + HUNG_FOR) * MS
        lines.append({"type": "heartbeat", "rank": rank, "time_ns": time_ns})
    return lines


def no_hang_after_all(ranks=4, steps=10):
    """Late records which show that the operation of `hang` ended as usual."""
    return collective(steps, (steps + 1) * (WORK + TRANSIT), [TRANSIT] * ranks, bytes=4096)


_numbers = itertools.count()


def store(client, folder, job, lines, *args):
    path = write_events(folder / f"events-{next(_numbers)}.jsonl", lines)
    client.run("import", path, "--job", job, *args)
