"""The load for the aggregator's benchmarks: a simulated job of 50 events a second on each rank,
with one slow rank, sent as its agents would send it."""

import json
import resource
import time
from dataclasses import dataclass

from programs import PATIENCE_S, Row, incidents, run

RANKS_PER_HOST = 8
RANKS_PER_REPLICA = 32
SLOW_RANK = 5
OPS_PER_STEP = 19  # For each rank, on average.
STEP_S = 0.37  # What a step comes to, with the pipeline's bubble and the slow rank.


@dataclass(frozen=True)
class Job:
    ranks: int
    seconds: float
    has_compute: bool = False

    def steps(self) -> int:
        return max(1, round(self.seconds / STEP_S))

    def events(self) -> int:
        return self.ranks * self.steps() * OPS_PER_STEP

    def flags(self) -> list[str]:
        layout = f"--tp 8 --pp 4 --dp {self.ranks // RANKS_PER_REPLICA} --steps {self.steps()}"
        work = f"--step-us 115000 --slow-rank {SLOW_RANK} --skew-ms 60000"
        return [*layout.split(), *work.split(), *([] if self.has_compute else ["--no-compute"])]

    def sending_flags(self, address: str) -> list[str]:
        """A stream for each host, and on it a request a second."""
        streams = f"--connections {self.ranks // RANKS_PER_HOST} --interval-ms 1000"
        return [*self.flags(), *streams.split(), "--server", address]

    def stream(self, address: str, *flags: str) -> None:
        run("test/commwatch-simulator", *self.sending_flags(address), *flags)


def allow_many_streams() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def await_analysis(address: str, events: int) -> list[Row]:
    """Returns the incidents, once every event is counted and judged."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        jobs = json.loads(run("bin/commwatch", "jobs", "--server", address, "--format", "json"))
        if (counted := sum(job["ops"] or 0 for job in jobs)) == events:
            return incidents(address, "simulated")
        time.sleep(0.1)
    raise SystemExit(f"the aggregator counts {counted} of {events} events")
