"""Measures what counters cost the aggregator, by the job's ranks and by its age."""

import random
import tempfile
from collections.abc import Iterator
from functools import partial
from json import loads
from pathlib import Path

from programs import aggregator, cpu_seconds, print_table, run

CASES = ((8, 100), (8, 8640), (1024, 100))  # Ranks, and snapshots 10 s apart.
NAMES = [f"event-loop-part-{number}" for number in range(20)]
EPOCH_NS, GAP_NS, REPEATS = 1_790_000_000 * 10**9, 10**10, 5


def lines(ranks: int, snapshots: int) -> Iterator[str]:
    chance = random.Random(1)
    sums = {(rank, name): 0.0 for rank in range(ranks) for name in NAMES}
    for count in range(1, snapshots + 1):
        for rank, name in sums:
            sums[rank, name] += chance.uniform(0.5, 1)
            yield (
                f'{{"type":"counter","rank":{rank},"name":"{name}","set":"s","count":{count},'
                f'"sum":{sums[rank, name]:.6g},"max":1,"time_ns":{EPOCH_NS + count * GAP_NS}}}\n'
            )


def measure(ranks: int, snapshots: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, aggregator(Path(folder)) as (pid, address):
        ask = partial(run, "bin/commwatch")
        events = Path(folder, "counters.jsonl")
        with events.open("w") as file:
            file.writelines(lines(ranks, snapshots))
        ask("import", events, "--job", "job", "--server", address)
        total = ranks * snapshots * len(NAMES)
        figures = [ranks, snapshots, total / cpu_seconds(pid)]
        (held,) = loads(ask("storage", "--format", "json", "--server", address))
        figures.append(held["rollups_mb"] * 1e6 / total)
        for flags in [], ["--since", EPOCH_NS + 50 * GAP_NS], ["--by", "time", "--name", NAMES[0]]:
            before_s = cpu_seconds(pid)
            for _ in range(REPEATS):
                ask("counters", "job", *flags, "--server", address)
            figures.append((cpu_seconds(pid) - before_s) / REPEATS * 1000)
    return [f"{figure:,.0f}" for figure in figures]


if __name__ == "__main__":
    heading = ["ranks", "snapshots", "counters a CPU-second", "bytes each"]
    heading += ["totals, CPU ms", "a range", "one over time"]
    print_table([heading, *(measure(*case) for case in CASES)])
