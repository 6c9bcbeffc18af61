"""Measures how the aggregator's time and memory, detection included, grow with a job's ranks and
with its age. Every job has one slow rank, which must be named."""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from programs import aggregator, cpu_seconds, incidents, peak_rss, print_table, run

JOB = "--tp 8 --pp 4 --layers 1 --step-us 200000 --no-compute --skew-ms 60000 --interval-ms 4000"
REPLICA = 32
WIDE_STEPS, WIDE_RANKS = 24, (256, 1024, 4096, 16384)
LONG_RANKS, LONG_STEPS = 64, (500, 2000, 4000, 8000)
SAMPLE_S = 0.5


@dataclass
class Cost:
    cpu_s: float
    peak_rss: int
    store_memory: int
    named: bool


def stream(ranks: int, steps: int, marks: bool, address: str) -> bool:
    """Returns whether the rank is named. The fault never ends, so its incident ages too."""
    slow = ranks * 5 // 7
    flags = [*JOB.split(), "--dp", ranks // REPLICA, "--steps", steps]
    flags += ["--fault", f"slow-rank,rank={slow},from=6", *([] if marks else ["--no-step-marks"])]
    run("test/commwatch-simulator", *flags, "--server", address)
    found = [(row["kind"], row["ranks"]) for row in incidents(address, "simulated")]
    return found == [("slow_rank", [slow])]


def store_memory(address: str) -> int:
    rows = json.loads(run("bin/commwatch", "status", "--server", address, "--format", "json"))
    return next(int(row["value"]) for row in rows if row["name"] == "store_memory_bytes")


def measure(ranks: int, steps: int, marks: bool) -> Cost:
    with (
        tempfile.TemporaryDirectory() as folder,
        aggregator(Path(folder)) as (pid, address),
        ThreadPoolExecutor(1) as pool,
    ):
        idle_s, in_store = cpu_seconds(pid), 0
        named = pool.submit(stream, ranks, steps, marks, address)
        while not named.done():
            wait([named], SAMPLE_S)
            in_store = max(in_store, store_memory(address))
        return Cost(cpu_seconds(pid) - idle_s, peak_rss(pid), in_store, named.result())


def table_row(ranks: int, steps: int, marks: bool) -> list[str]:
    cost = measure(ranks, steps, marks)
    return [
        "with step marks" if marks else "without",
        f"{ranks:,}",
        f"{steps:,}",
        f"{cost.cpu_s:.1f}",
        f"{cost.cpu_s * 1e6 / ranks / steps:.0f}",
        f"{cost.peak_rss / 1e6:,.0f}",
        f"{cost.store_memory / 1e6:,.0f}",
        "yes" if cost.named else "NO",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the ranks or the age")
    scale = parser.parse_args().scale

    wide = [(max(2, round(ranks * scale / REPLICA)) * REPLICA, WIDE_STEPS) for ranks in WIDE_RANKS]
    long = [(LONG_RANKS, max(WIDE_STEPS, round(steps * scale))) for steps in LONG_STEPS]
    heading = ["ranks", "steps", "CPU s", "CPU us per rank and step", "peak RSS MB"]
    heading += ["RocksDB's peak MB", "rank named"]
    for title, sizes in ("Detection by ranks", wide), ("Detection by age", long):
        rows = [table_row(ranks, steps, marks) for marks in (True, False) for ranks, steps in sizes]
        print_table([[title, *heading], *rows])


if __name__ == "__main__":
    main()
