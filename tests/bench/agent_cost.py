"""Measures what a node's agent takes while 8 ranks complete 1,000 operations a second each.

The ranks record through the C API, and a real aggregator must in the end hold every operation.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from programs import OUT, PATIENCE_S, agent, aggregator, cpu_ns, peak_rss, print_table, run

RANKS = 8
SETTLING_S = 12  # The agent sends more often while a job is new.
MOST_PERCENT, MOST_MB = 1, 40


def percent_over(pid: int, seconds: float) -> float:
    cpu, began = cpu_ns(pid), time.monotonic_ns()
    time.sleep(seconds)
    return 100 * (cpu_ns(pid) - cpu) / (time.monotonic_ns() - began)


def start_rank(rings: str, rank: int, rate: int, seconds: int) -> subprocess.Popen[bytes]:
    env = {"COMMWATCH_RINGS": rings, "COMMWATCH_JOB": "steady"}
    env |= {"RANK": str(rank), "WORLD_SIZE": str(RANKS)}
    return subprocess.Popen([OUT / "test/steady-job", str(rate), str(seconds)], env=env)


def stored_events(address: str, rings: str) -> int:
    """The agent removes a ring when all of it is safe."""
    deadline = time.monotonic() + PATIENCE_S
    while any(name.endswith(".ring") for name in os.listdir(rings)) and time.monotonic() < deadline:
        time.sleep(0.05)
    rows = run("bin/commwatch", "op-stats", "steady", "--server", address, "--format", "json")
    return sum(row["count"] for row in json.loads(rows))


def measure(folder: Path, rate: int, seconds: int) -> list[float]:
    with aggregator(folder) as (_, address), agent(folder, address) as (pid, rings):
        time.sleep(1)
        idle = percent_over(pid, seconds / 10)
        length_s = SETTLING_S + seconds + 1
        with ExitStack() as ranks:
            for rank in range(RANKS):
                ranks.enter_context(start_rank(rings, rank, rate, length_s))
            new = percent_over(pid, SETTLING_S)
            steady = percent_over(pid, seconds)
        if (stored := stored_events(address, rings)) != (sent := RANKS * rate * length_s):
            raise SystemExit(f"the aggregator holds {stored:,} of {sent:,} operations")
        return [steady, peak_rss(pid) / 1e6, new, idle]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the time, which is 80 s")
    parser.add_argument("--rate", type=int, default=1000, help="events a second of each rank")
    options = parser.parse_args()
    seconds = max(round(60 * options.scale), 1)
    with tempfile.TemporaryDirectory() as name:
        steady, megabytes, new, idle = measure(Path(name), options.rate, seconds)

    def judged(label: str, figure: float, target: float) -> list[str]:
        return [label, f"{figure:.2f}", str(target), "yes" if figure <= target else "NO"]

    print_table(
        [
            [f"Agent, {RANKS} ranks at {options.rate:,} events/s", "measured", "target", "holds"],
            judged(f"% of a core, over {seconds} s", steady, MOST_PERCENT),
            judged("peak resident memory with the rings, MB", megabytes, MOST_MB),
            [f"% of a core in the job's first {SETTLING_S} s", f"{new:.2f}", "", ""],
            ["% of a core without a job", f"{idle:.2f}", "", ""],
        ]
    )


if __name__ == "__main__":
    main()
