"""Runs one aggregator under a cluster of 16,384 ranks in real time, and under a tenth of that.

It keeps up if the generator is never held back and no event waits long to be filed, and if all is
counted and judged soon after the job's end.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from load import RANKS_PER_HOST, SLOW_RANK, Job, allow_many_streams, await_analysis
from programs import OUT, aggregator, cpu_seconds, peak_rss, print_table, run

RANKS = (1632, 16384)  # The first is the nearest to a tenth that the job's layout allows.
MOST_BYTES = 4e9
MOST_COST = 12
MOST_LAG_S = 10
LEAST_RATE = 48  # Events a second and rank; starting and connecting take a little of the 50.


@dataclass
class Result:
    job: Job
    wall_s: float
    cpu_s: float
    longest_lag_s: float
    last_answer_s: float
    memory: int
    disk: int
    culprits: list[list[int]]

    def rate(self) -> float:
        return self.job.events() / self.job.ranks / self.wall_s

    def keeps_up(self) -> bool:
        return (
            self.rate() >= LEAST_RATE and max(self.longest_lag_s, self.last_answer_s) < MOST_LAG_S
        )


def lag_s(address: str) -> float:
    rows = json.loads(run("bin/commwatch", "status", "--server", address, "--format", "json"))
    return next(float(row["value"]) for row in rows if row["name"] == "analysis_lag_ms") / 1e3


def measure(folder: Path, job: Job) -> Result:
    with aggregator(folder) as (pid, address):
        # Real agents would have machines of their own, so the generator gives way.
        command = ["chrt", "--idle", "0", str(OUT / "test/commwatch-simulator"), "--paced"]
        command += job.sending_flags(address)
        began, longest_lag_s = time.monotonic(), 0.0
        with subprocess.Popen(command) as generator:
            while generator.poll() is None:
                longest_lag_s = max(longest_lag_s, lag_s(address))
                time.sleep(1.3)
        if generator.returncode:
            raise SystemExit("the generator failed")
        ended = time.monotonic()
        found = await_analysis(address, job.events())
        return Result(
            job,
            ended - began,
            cpu_seconds(pid),
            longest_lag_s,
            time.monotonic() - ended,
            peak_rss(pid),
            store_size(folder / "data"),
            [incident["ranks"] for incident in found],
        )


def store_size(folder: Path) -> int:
    return int(subprocess.run(["du", "-sb", folder], capture_output=True).stdout.split()[0])


def word(holds: bool) -> str:
    return "yes" if holds else "no"


def column(result: Result) -> dict[str, str]:
    job = result.job
    return {
        "Ranks": f"{job.ranks:,}",
        "Streams": f"{job.ranks // RANKS_PER_HOST:,}",
        "Events": f"{job.events():,}",
        "Events a second and rank": f"{result.rate():.1f}",
        "Cores": f"{result.cpu_s / result.wall_s:.3f}",
        "Events per CPU-second": f"{job.events() / result.cpu_s:,.0f}",
        "Longest wait to be filed, s": f"{result.longest_lag_s:.1f}",
        "From the end to the last answer, s": f"{result.last_answer_s:.1f}",
        "Peak memory, MB": f"{result.memory / 1e6:,.0f}",
        "Data folder, bytes an event": f"{result.disk / job.events():.1f}",
        "Keeps up": word(result.keeps_up()),
        "Under 4 GB": word(result.memory < MOST_BYTES),
        "Names the planted rank alone": word(result.culprits == [[SLOW_RANK]]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the ten minutes")
    seconds = 600 * parser.parse_args().scale
    allow_many_streams()

    results = []
    for ranks in RANKS:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), Job(ranks, seconds)))
    small, large = map(column, results)
    print_table([[name, small[name], large[name]] for name in small])
    cost = results[1].cpu_s / results[0].cpu_s
    holds = word(cost <= MOST_COST)
    print(f"The larger costs {cost:.1f} times as much; at most {MOST_COST}: {holds}\n")


if __name__ == "__main__":
    main()
