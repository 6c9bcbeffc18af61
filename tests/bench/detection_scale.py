"""Measures how the aggregator's time and memory, detection included, grow with a job's ranks and
with its age. Every job has one slow rank, which must be named."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from programs import aggregator, cpu_seconds, incidents, peak_rss, print_table, run

JOB = "--tp 8 --pp 4 --layers 1 --step-us 200000 --no-compute --skew-ms 60000 --interval-ms 4000"
REPLICA = 32
WIDE_STEPS, WIDE_RANKS = 24, (256, 1024, 4096, 16384)
LONG_RANKS, LONG_STEPS = 64, 12000
STRETCHES, SAMPLE_S = 6, 0.5


@dataclass
class Cost:
    cpu_s: float
    peak_rss: int
    named: bool


@dataclass
class Sample:
    records: int
    cpu_s: float
    peak_rss: int
    store_memory: int


def stream(ranks: int, steps: int, marks: bool, address: str) -> bool:
    """Returns whether the rank is named. The fault never ends, so its incident ages too."""
    slow = ranks * 5 // 7
    flags = [*JOB.split(), "--dp", ranks // REPLICA, "--steps", steps]
    flags += ["--fault", f"slow-rank,rank={slow},from=6", *([] if marks else ["--no-step-marks"])]
    run("test/commwatch-simulator", *flags, "--server", address)
    found = [(row["kind"], row["ranks"]) for row in incidents(address, "simulated")]
    return found == [("slow_rank", [slow])]


def measure(ranks: int, steps: int, marks: bool) -> Cost:
    with tempfile.TemporaryDirectory() as folder, aggregator(Path(folder)) as (pid, address):
        idle_s = cpu_seconds(pid)
        named = stream(ranks, steps, marks, address)
        return Cost(cpu_seconds(pid) - idle_s, peak_rss(pid), named)


def sample(pid: int, address: str) -> Sample:
    rows = json.loads(run("bin/commwatch", "status", "--server", address, "--format", "json"))
    status = {row["name"]: int(row["value"]) for row in rows}
    return Sample(
        status["records_filed"], cpu_seconds(pid), peak_rss(pid), status["store_memory_bytes"]
    )


def follow(steps: int, marks: bool) -> tuple[list[Sample], bool]:
    with (
        tempfile.TemporaryDirectory() as folder,
        aggregator(Path(folder)) as (pid, address),
        ThreadPoolExecutor(1) as pool,
    ):
        samples = [sample(pid, address)]
        named = pool.submit(stream, LONG_RANKS, steps, marks, address)
        while not wait([named], SAMPLE_S).done:
            samples.append(sample(pid, address))
        return [*samples, sample(pid, address)], named.result()


def age_rows(steps: int, marks: bool) -> Iterator[list[str]]:
    """Stretches of one run. The detectors trail behind, so their last work falls in the last."""
    samples, named = follow(steps, marks)
    records, first = samples[-1].records, samples[0]
    for stretch in range(1, STRETCHES + 1):
        so_far = [it for it in samples if it.records * STRETCHES <= records * stretch]
        last = so_far[-1]
        if last.records == first.records:
            continue
        rank_steps = LONG_RANKS * steps * (last.records - first.records) / records
        yield [
            "with step marks" if marks else "without",
            f"{steps * last.records // records:,}",
            f"{(last.cpu_s - first.cpu_s) * 1e6 / rank_steps:.0f}",
            f"{last.peak_rss / 1e6:,.0f}",
            f"{max(it.store_memory for it in so_far) / 1e6:,.0f}",
            "yes" if named else "NO",
        ]
        first = last


def table_row(ranks: int, steps: int, marks: bool) -> list[str]:
    cost = measure(ranks, steps, marks)
    return [
        "with step marks" if marks else "without",
        f"{ranks:,}",
        f"{steps:,}",
        f"{cost.cpu_s:.1f}",
        f"{cost.cpu_s * 1e6 / ranks / steps:.0f}",
        f"{cost.peak_rss / 1e6:,.0f}",
        "yes" if cost.named else "NO",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the ranks or the age")
    scale = parser.parse_args().scale

    wide = [(max(2, round(ranks * scale / REPLICA)) * REPLICA, WIDE_STEPS) for ranks in WIDE_RANKS]
    rate, memory = "CPU us per rank and step", "peak RSS MB"
    rows = [table_row(ranks, steps, marks) for marks in (True, False) for ranks, steps in wide]
    heading = ["Detection by ranks", "ranks", "steps", "CPU s", rate, memory, "rank named"]
    print_table([heading, *rows])

    steps = max(WIDE_STEPS, round(LONG_STEPS * scale))
    rows = [row for marks in (True, False) for row in age_rows(steps, marks)]
    heading = ["Detection by age", "up to step", rate, memory, "RocksDB's peak MB", "rank named"]
    print_table([heading, *rows])


if __name__ == "__main__":
    main()
