"""One rank with more records in a window than are analysed at once. Synthetic."""

import random

from planted import EPOCH, group, pick


def test_a_dense_rank_beside_sparse_ones_is_counted_whole(load):
    def line(kind, rank, start, end, **fields):
        times = {"start_ns": EPOCH + start, "end_ns": EPOCH + end}
        return {"type": kind, "rank": rank} | times | fields

    # Each 100 us: a step whose operation covers 10 to 90, and 47 kernels of 2 us, end to end.
    steps, lines = 6000, []
    for n in range(steps):
        at, call = n * 100_000, {"group": "g", "seq": n, "op": "all_reduce"}
        lines += [line("op", rank, at + 10_000, at + 90_000, **call) for rank in range(3)]
        lines += [line("step", 1, at, at + 100_000, step=n)]
        lines += [line("wait", 1, at + 10_000, at + 70_000, peer=0, **call)]
        lines += [line("transfer", 1, at + 70_000, at + 85_000, peer=2, bytes=1000, **call)]
        lines += [line("compute", 1, at + k * 2000, at + k * 2000 + 2000) for k in range(47)]
    random.Random(1).shuffle(lines)
    job = load([group([0, 1, 2])], lines)

    columns = "computing_us", "communication_us", "overlapped_us", "free_us"
    assert pick(job("overlap", "--rank", 1, "--by", "step"), *columns) == [(94, 80, 80, 6)] * steps
    assert pick(job("durations"), "elapsed_ms", "wait_ms", "transit_ms") == [
        (0.08 * steps, 0, 0.08 * steps),
        (0.08 * steps, 0.06 * steps, 0.015 * steps),
        (0.08 * steps, 0, 0.08 * steps),
    ]
    assert pick(job("ops", "--rank", 1), "step", "tasks") == [(n, 2) for n in range(steps)]
    assert job.client.run("export", job.name).stdout.count('"compute"') == 47 * steps
