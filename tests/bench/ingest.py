"""Measures the aggregator end to end, and the import of an events file, on simulated jobs.

An event is one completed operation on one rank. The aggregator's CPU time covers all its threads,
from the socket until the last event is analysed.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

OUT = Path(os.environ.get("COMMWATCH_OUT", Path(__file__).resolve().parents[2] / "out"))
AIM = 1_000_000
PATIENCE_S = 600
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


def run(program: str, *args: object) -> str:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("COMMWATCH_")}
    command = [str(OUT / program), *map(str, args)]
    done = subprocess.run(command, env=clean, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{program} failed: {done.stderr}")
    return done.stdout


def simulate(folder: Path, steps: int, *args: object) -> int:
    """Returns the number of events."""
    truth = folder / "truth.json"
    job = ["--tp", "8", "--pp", "4", "--slow-rank", "5", "--skew-ms", "60000"]
    run("test/commwatch-simulator", *job, "--steps", steps, "--truth", truth, *args)
    return int(json.loads(truth.read_text())["ops"])


@contextmanager
def aggregator(folder: Path) -> Iterator[tuple[int, str]]:
    """The process id and the address of a ready aggregator."""
    log = folder / "aggregator.log"
    command = [str(OUT / "bin/commwatch-aggregator"), "--data", str(folder / "data")]
    command += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while not (ready := re.search(r"listening on (127\S+:\d+)", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(f"the aggregator did not start: {log.read_text()}")
                time.sleep(0.02)
            yield process.pid, ready[1]
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")


def peak_rss(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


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


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        print(name.ljust(widths[0]), *cells, sep="  ")
    print()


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
