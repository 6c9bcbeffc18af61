"""Measures the aggregator end to end, and the import of an events file, on simulated jobs.

An event is one completed operation on one rank. The aggregator's CPU time covers all its threads,
from the socket until the last event is analysed.
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from programs import PATIENCE_S, aggregator, cpu_seconds, peak_rss, print_table, run

AIM = 1_000_000
VIEWS = ["jobs", "groups", "ranks", "steps", "op-stats"]
VIEWS += ["matrix", "durations", "overlap", "slow-cards", "report"]


@dataclass(frozen=True)
class Scenario:
    name: str
    steps: int
    flags: str


SCENARIOS = [
    Scenario("large batches, 64 ranks", 4000, "--dp 2 --no-compute --interval-ms 30000"),
    Scenario("large batches, with compute", 4000, "--dp 2 --interval-ms 30000"),
    Scenario("live-sized batches, 1,024 ranks", 200, "--dp 32 --no-compute"),
    Scenario("the same in real time", 50, "--dp 32 --no-compute --paced"),
]


@dataclass
class Ingest:
    events: int
    cpu_s: float
    wall_s: float
    peak_rss: int
    store_size: int
    view_ms: dict[str, float]


def simulate(folder: Path, steps: int, *args: object) -> int:
    """Returns the number of events."""
    truth = folder / "truth.json"
    job = ["--tp", "8", "--pp", "4", "--slow-rank", "5", "--skew-ms", "60000"]
    run("test/commwatch-simulator", *job, "--steps", steps, "--truth", truth, *args)
    return int(json.loads(truth.read_text())["ops"])


def ask(address: str, view: str) -> str:
    job = [] if view == "jobs" else ["simulated"]
    return run("bin/commwatch", view, *job, "--server", address, "--format", "json")


def wait_until_analysed(address: str, events: int) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while (analysed := sum(job["ops"] or 0 for job in json.loads(ask(address, "jobs")))) != events:
        if time.monotonic() > deadline:
            raise SystemExit(f"the aggregator counts {analysed} of {events} events")
        time.sleep(0.1)


def latency_ms(address: str, view: str) -> float:
    def once() -> float:
        began = time.monotonic()
        ask(address, view)
        return (time.monotonic() - began) * 1e3

    return statistics.median(once() for _ in range(3))


def measure_ingest(folder: Path, scenario: Scenario, scale: float) -> Ingest:
    steps = max(1, round(scenario.steps * scale))
    with aggregator(folder) as (pid, address):
        idle_s, began = cpu_seconds(pid), time.monotonic()
        events = simulate(folder, steps, "--server", address, *scenario.flags.split())
        wait_until_analysed(address, events)
        cpu_s, wall_s, rss = cpu_seconds(pid) - idle_s, time.monotonic() - began, peak_rss(pid)
        view_ms = {view: latency_ms(address, view) for view in VIEWS}
    size = sum(file.stat().st_size for file in (folder / "data").rglob("*") if file.is_file())
    return Ingest(events, max(cpu_s, 0.01), wall_s, rss, size, view_ms)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_import(folder: Path, scale: float) -> list[str]:
    """Into a local store, so the figures include storage and analysis."""
    file = folder / "events.jsonl"
    simulate(folder, max(1, round(1000 * scale)), "--dp", 2, "--events", file)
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


def ingest_row(name: str, result: Ingest) -> list[str]:
    return [
        name,
        f"{result.events:,}",
        f"{result.events / result.cpu_s:,.0f}",
        f"{AIM:,}",
        f"{result.events / result.wall_s:,.0f}",
        f"{result.peak_rss / 1e6:,.0f}",
        f"{result.store_size / result.events:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each job's steps")
    scale = parser.parse_args().scale

    results = {}
    for scenario in SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            results[scenario.name] = measure_ingest(Path(folder), scenario, scale)
    heading = ["events", "per CPU-second", "aim", "per second", "peak RSS MB", "store B/event"]
    print_table([["Ingest", *heading], *(ingest_row(*item) for item in results.items())])
    print_table(
        [
            ["Whole-job views through the CLI, ms", *VIEWS],
            *([name, *(f"{ms:.0f}" for ms in r.view_ms.values())] for name, r in results.items()),
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        row = measure_import(Path(folder), scale)
    print_table([["Import", "lines", "per CPU-second", "per second", "MB/s"], row])


if __name__ == "__main__":
    main()
