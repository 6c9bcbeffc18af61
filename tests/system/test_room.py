"""The room that records take in the store, against what their planted contents hold."""

import random

from harness import write_events
from planted import EPOCH

KERNELS, NAMES, NAME_BYTES = 10_000, 200, 100


def test_kernels_take_little_more_than_their_lengths_and_each_name_once(local, tmp_path):
    chance, now, records = random.Random(1), EPOCH, []
    names = [chance.randbytes(NAME_BYTES).hex() for _ in range(NAMES)]
    for number in range(KERNELS):
        start, now = now + 1000, now + 1000 * chance.randrange(2, 64)
        times = {"start_ns": start, "end_ns": now}
        records.append({"type": "compute", "rank": 0, "name": names[number % NAMES]} | times)
    local.run("import", write_events(tmp_path / "kernels.jsonl", records), "--job", "j")
    (row,) = local.view("storage", "j")
    held = NAMES * NAME_BYTES + KERNELS * 6 / 8
    assert held < row["raw_mb"] * 1e6 < 1.6 * held
