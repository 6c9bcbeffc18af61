"""Measures the aggregator from socket to synced disk with all analysis on, beside the limit:
a receiver that stores the same requests undecoded. Also measures the import of an events file.

An event is one completed operation on one rank. CPU time covers all threads, until the last event
is summarised and judged.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from load import Job, allow_many_streams, await_analysis
from programs import aggregator, bare_receiver, cpu_seconds, peak_rss, print_table, run

TARGET = 1_500_000
TARGET_SHARE = 0.25


@dataclass(frozen=True)
class Scenario:
    name: str
    ranks: int
    seconds: float  # Of the job's time.
    flags: str


SCENARIOS = [
    Scenario("A backlog: 64 ranks, 30 s a batch", 64, 3000, "--interval-ms 30000"),
    Scenario("The same with compute records", 64, 3000, "--interval-ms 30000"),
    Scenario("1,024 ranks, 1 s a batch, at full speed", 1024, 200, ""),
    Scenario("The same in real time", 1024, 30, "--paced"),
]


def measure(folder: Path, scenario: Scenario, scale: float) -> list[str]:
    job = Job(scenario.ranks, scenario.seconds * scale, has_compute="compute" in scenario.name)
    flags = scenario.flags.split()
    with aggregator(folder) as (pid, address):
        idle_s = cpu_seconds(pid)
        job.stream(address, *flags)
        await_analysis(address, job.events())
        rate = job.events() / max(cpu_seconds(pid) - idle_s, 0.01)
        memory = peak_rss(pid)
    with bare_receiver(folder) as (pid, address):
        idle_s = cpu_seconds(pid)
        job.stream(address, *flags)
        limit = job.events() / max(cpu_seconds(pid) - idle_s, 0.01)
    return [
        scenario.name,
        *(f"{figure:,.0f}" for figure in (job.events(), memory / 1e6, rate)),
        "yes" if rate >= TARGET else "no",
        f"{limit:,.0f}",
        f"{rate / limit:.2f}",
        "yes" if rate / limit >= TARGET_SHARE else "no",
    ]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_import(folder: Path, scale: float) -> list[str]:
    """Into a local store, so the figures include storage and analysis."""
    file = folder / "events.jsonl"
    run(
        "test/commwatch-simulator",
        *Job(64, 400 * scale, has_compute=True).flags(),
        "--events",
        file,
    )
    with file.open("rb") as text:
        lines = sum(1 for _ in text)
    before_s, began = children_cpu_seconds(), time.monotonic()
    run("bin/commwatch", "import", file, "--job", "file", "--data", folder / "data")
    cpu_s, wall_s = children_cpu_seconds() - before_s, time.monotonic() - began
    megabytes = file.stat().st_size / 1e6
    return [
        "events file, into a local store",
        *(
            f"{figure:,.0f}"
            for figure in (lines, lines / cpu_s, lines / wall_s, megabytes / wall_s)
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each job's steps")
    scale = parser.parse_args().scale
    allow_many_streams()

    heading = ["Ingest", "events", "peak MB", "per CPU-second", f"{TARGET:,}?"]
    rows = [[*heading, "the limit", "share", f"{TARGET_SHARE}?"]]
    for scenario in SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(Path(folder), scenario, scale))
    print_table(rows)
    with tempfile.TemporaryDirectory() as folder:
        row = measure_import(Path(folder), scale)
    print_table([["Import", "lines", "per CPU-second", "per second", "MB/s"], row])


if __name__ == "__main__":
    main()
