"""Data-parallel jobs on named hosts and cards, planted as lines of an events file."""

from planted import EPOCH, MS, collective, group, op, pick, record, transfer

STEPS = 40
WORK = 100  # Milliseconds, as are the next two.
EXCHANGE = 10
STALL = 600_000


def cards(*hosts, each=4):
    """The slots of these hosts, as (host, index, UUID)."""
    return [(host, index, f"GPU-{host}-{index}") for host in hosts for index in range(each)]


def describe(slots):
    ranks = [
        {"type": "rank", "rank": rank, "host": host, "device": index, "device_uuid": uuid}
        | {"device_pci": f"0000:{(index or 0) + 1:02}:00.0", "versions": {"nccl": "2.27.3"}}
        for rank, (host, index, uuid) in enumerate(slots)
    ]
    return [*ranks, group(list(range(len(slots))), role="dp")]


def training(slots, slow=(), extra=50, during=range(STEPS), steps=STEPS, slow_link=None):
    """In the steps `during`, the ranks `slow` work `extra` ms longer. A `slow_link` is the sender
    whose transfers to the next rank take that much longer."""
    lines, now, ranks = describe(slots), 0, range(len(slots))
    for step in range(steps):
        work = [WORK + extra * (rank in slow and step in during) for rank in ranks]
        start = now + max(work)
        end = start + EXCHANGE + extra * (slow_link is not None)
        lines += [record("step", rank, now, end, step=step) for rank in ranks]
        lines += collective(step, end, [end - now - own for own in work], bytes=10**8)
        for rank in ranks if slow_link is not None else ():
            sent = end if rank == slow_link else start + EXCHANGE
            lines.append(transfer(rank, step, start, sent, (rank + 1) % len(slots), 10**8, "rdma"))
        now = end
    return lines


def stopped(slots, absent=None, odd=None, stall=STALL):
    """A job in which the rank `absent` never calls, or the rank `odd` calls something else."""
    lines, now = training(slots), STEPS * (WORK + EXCHANGE) + WORK
    for rank in range(len(slots)):
        if rank != absent:
            kind = "all_gather" if rank == odd else "all_reduce"
            lines.append(op(rank, STEPS, now, None, kind, bytes=10**8))
        beat_ns = EPOCH + (rank * 7001 + now + stall) * MS
        lines.append({"type": "heartbeat", "rank": rank, "time_ns": beat_ns})
    return lines


def hours(ms, ranks):
    """Device-hours, if a job of that many ranks loses that much."""
    return ms * ranks / 3_600_000


def by(rows, key, *columns):
    return dict(zip(pick(rows, key), pick(rows, *columns), strict=True))
