"""What the benchmarks of answers share: a large job that runs meanwhile, and asking over HTTP."""

import json
import math
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from programs import OUT, PATIENCE_S, Row

RANKS = 1024
# Six operations a rank in a step of about 0.35 s.
LARGE_JOB = "--tp 8 --pp 1 --dp 128 --layers 1 --microbatches 1 --no-compute --step-us 200000"
LARGE_JOB += " --skew-ms 60000"


class Http:
    """The API of the aggregator that `programs.aggregator` has started in `folder`."""

    def __init__(self, folder: Path) -> None:
        log = folder / "aggregator.log"
        while not (found := re.search(r"http on (127\S+:\d+)", log.read_text())):
            time.sleep(0.005)
        self.url = f"http://{found[1]}/api/v1/"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, query: str) -> bytes:
        with self.opener.open(self.url + query, timeout=PATIENCE_S) as answer:
            return bytes(answer.read())

    def rows(self, query: str) -> list[Row]:
        return list(json.loads(self.get(query)))

    def wait_for_step(self, job: str, step: int) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not any(r["job"] == job and (r["last_step"] or 0) >= step for r in self.rows("jobs")):
            if time.monotonic() > deadline:
                raise SystemExit(f"{job} never reached step {step}")
            time.sleep(0.5)


@contextmanager
def streaming(address: str, job: str, *flags: object) -> Iterator[None]:
    """The large job goes on in real time, with a request from each host every second."""
    command = [OUT / "test/commwatch-simulator", *LARGE_JOB.split(), "--steps", 1_000_000, *flags]
    command += ["--paced", "--interval-ms", 1000, "--job", job, "--server", address]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as simulator:
        try:
            yield
            if simulator.poll() is not None:
                raise SystemExit("the simulator ended before the measurement")
        finally:
            simulator.kill()


def percentile(values: Sequence[float], percent: float) -> float:
    """The least value that so many percent of them do not exceed."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
