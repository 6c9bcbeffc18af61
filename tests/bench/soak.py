"""Leaves a real agent and aggregator running under one long job and many short ones, with caps that
are reached early, and fails unless their memory, file descriptors and disk stay flat."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from programs import OUT, PATIENCE_S, Row, aggregator, cpu_seconds, print_table, run

MB = 1e6
CALLS = 20  # In a step of soak_job.c, which lasts a tenth of a second.
LONG_RANKS, SLOW_EVERY, CULPRIT = 16, 1800, 1
SHORT_RANKS, SHORT_STEPS, SHORT_GAP_S = 4, 50, 2
# For each minute of the run. Each class fills in about a fifth of it.
CAPS_MB = {"raw": 1.0, "rollup": 0.025, "incident": 0.2}


@dataclass
class Gauge:
    name: str
    read: Callable[[], float]
    slack: float  # The last third's level may pass the middle third's by this and a tenth.
    samples: list[float] = field(default_factory=list)

    def levels(self) -> list[float]:
        """Each third's 95th percentile. Its peak depends on whether a sample met a compaction."""
        count = len(self.samples)
        thirds = [sorted(self.samples[i * count // 3 : (i + 1) * count // 3]) for i in range(3)]
        return [third[len(third) * 19 // 20] for third in thirds]

    def is_flat(self) -> bool:
        _, middle, last = self.levels()
        return last <= 1.1 * middle + self.slack


def memory_mb(pid: int) -> float:
    """Without the rings and the programs' own files, which are mapped."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / MB


def descriptors(pid: int) -> float:
    return len(os.listdir(f"/proc/{pid}/fd"))


def folder_mb(folder: Path) -> float:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total / MB


def launch(
    rings: Path, job: str, ranks: int, steps: int, slow_every: int
) -> list[subprocess.Popen[bytes]]:
    command = [OUT / "test/soak-job", time.monotonic_ns(), steps, slow_every]
    shared = {"COMMWATCH_RINGS": str(rings), "COMMWATCH_JOB": job, "WORLD_SIZE": str(ranks)}
    shared["COMMWATCH_RING_SIZE"] = "4M" if slow_every else "512K"
    return [
        subprocess.Popen(list(map(str, command)), env=shared | {"RANK": str(rank)})
        for rank in range(ranks)
    ]


@contextmanager
def agent(folder: Path, address: str) -> Iterator[int]:
    (folder / "rings").mkdir()
    command = [str(OUT / "bin/commwatch-agent"), "--server", address, "--http", "127.0.0.1:0"]
    command += ["--rings", f"{folder}/rings", "--spool", f"{folder}/spool"]
    with (folder / "agent.log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


class Soak:
    def __init__(self, folder: Path, address: str, seconds: float) -> None:
        self.rings, self.address, self.seconds = folder / "rings", address, seconds
        # Whole rounds of slowness, each of which must become one incident.
        self.steps = max(1, round(seconds * 9.5 / SLOW_EVERY)) * SLOW_EVERY
        self.short_jobs = 0
        self.incidents: dict[str, Row] = {}  # As last seen; most have expired by the end.

    def view(self, *args: str) -> list[Row]:
        return list(
            json.loads(run("bin/commwatch", *args, "--server", self.address, "--format", "json"))
        )

    def look(self, turn: int) -> None:
        """As a person or a dashboard would."""
        self.incidents |= {row["id"]: row for row in self.view("incidents")}
        views = [["jobs"], ["report", "long"], ["nodes"], ["durations", "long"], ["storage"]]
        self.view(*views[turn % len(views)])

    def load(self, gauges: list[Gauge]) -> None:
        long = launch(self.rings, "long", LONG_RANKS, self.steps, SLOW_EVERY)
        short: list[subprocess.Popen[bytes]] = []
        began = time.monotonic()
        try:
            while any(rank.poll() is None for rank in long):
                short = [rank for rank in short if rank.poll() is None]
                short += launch(self.rings, f"short-{self.short_jobs}", SHORT_RANKS, SHORT_STEPS, 0)
                self.short_jobs += 1
                for gauge in gauges:
                    gauge.samples.append(gauge.read())
                if self.short_jobs % 5 == 0:
                    self.look(self.short_jobs // 5)
                time.sleep(max(0, began + self.short_jobs * SHORT_GAP_S - time.monotonic()))
            for rank in short:
                rank.wait()
        finally:
            for rank in long + short:
                rank.kill()
                rank.wait()

    def long_job(self) -> Row:
        """Once it has been delivered."""
        deadline = time.monotonic() + PATIENCE_S / 10
        while True:
            row = next(row for row in self.view("jobs") if row["job"] == "long")
            if row["ops"] == LONG_RANKS * self.steps * CALLS or time.monotonic() > deadline:
                return row
            time.sleep(0.5)

    def checks(self) -> dict[str, bool]:
        job = self.long_job()
        self.look(0)
        held = {row["job"]: row for row in self.view("storage")}
        classes = [row for row in self.view("storage", "--by", "class") if row["limit_mb"]]
        found = [(row["job"], row["kind"], row["ranks"]) for row in self.incidents.values()]
        planted = [("long", "slow_rank", [CULPRIT])] * (self.steps // SLOW_EVERY)
        return {
            "every operation of the long job is counted once": (job["ops"], job["dropped"])
            == (LONG_RANKS * self.steps * CALLS, 0),
            "each slow spell is one incident, and there is no other": found == planted,
            "the long job was trimmed as it ran": held["long"]["rollups_since"]
            > job["started_at"] + self.seconds * 1e9 / 4,
            "most short jobs are gone": len(held) < self.short_jobs / 2,
            "each class is near its cap or below": all(
                row["size_mb"] < 1.2 * row["limit_mb"] for row in classes
            ),
        }


def soak(folder: Path, minutes: float) -> bool:
    caps = [f"--{name}-size={mb * minutes:.3f}MB" for name, mb in CAPS_MB.items()]
    with aggregator(folder, *caps) as (server, address), agent(folder, address) as node:
        gauges = [
            Gauge("aggregator's memory, MB", lambda: memory_mb(server), 4),
            Gauge("agent's memory, MB", lambda: memory_mb(node), 1),
            Gauge("aggregator's descriptors", lambda: descriptors(server), 4),
            Gauge("agent's descriptors", lambda: descriptors(node), 12),
            Gauge("store, MB", lambda: folder_mb(folder / "data/db"), 1),
            Gauge(
                "spool and rings, MB",
                lambda: folder_mb(folder / "spool") + folder_mb(folder / "rings"),
                8,
            ),
        ]
        running = Soak(folder, address, 60 * minutes)
        running.load(gauges)
        (folder / "samples.json").write_text(json.dumps({g.name: g.samples for g in gauges}))
        checks = running.checks()
        cpu = cpu_seconds(server), cpu_seconds(node)
    operations = CALLS * (
        LONG_RANKS * running.steps + SHORT_RANKS * SHORT_STEPS * running.short_jobs
    )
    print(
        f"{minutes:g} minutes, {running.short_jobs} short jobs, {operations:,} operations;", *caps
    )
    print(f"CPU time: aggregator {cpu[0]:.0f} s, agent {cpu[1]:.0f} s")
    rows = [
        [g.name, *(f"{level:,.1f}" for level in g.levels()), "yes" if g.is_flat() else "NO"]
        for g in gauges
    ]
    print_table([["Soak: 95th percentile in the", "first third", "second", "last", "flat"], *rows])
    for name, holds in checks.items():
        print("holds:" if holds else "FAILS:", name)
    return all(checks.values()) and all(gauge.is_flat() for gauge in gauges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    minutes = float(os.environ.get("COMMWATCH_SOAK_MINUTES", "30"))
    parser.add_argument("--minutes", type=float, default=minutes, help="10 or more")
    parser.add_argument("--keep", type=Path, help="a new folder for the store, logs and samples")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        sys.exit(not soak(folder, options.minutes))


if __name__ == "__main__":
    main()
