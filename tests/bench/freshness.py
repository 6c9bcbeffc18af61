"""Measures how old an answer about a running job is: from the end of a step in a process, through
its ring, an agent and an aggregator, until a view has given that step. Every step is a sample."""

import argparse
import ctypes
import os
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from live import Http, percentile, streaming
from programs import OUT, PATIENCE_S, aggregator, print_table

SAMPLES = 1000
TARGET_MS = 2000
STEP_S = 0.03  # On average.
POLL_S = 0.1
SETTLING_S = 11  # An agent sends more often in a ring's first 10 s.


@contextmanager
def stepping(rings: Path) -> Iterator[list[float]]:
    """A rank that takes steps meanwhile. The list gets the time at which each has ended."""
    os.environ.update(COMMWATCH_RINGS=str(rings), COMMWATCH_JOB="freshness")
    library = ctypes.CDLL(str(OUT / "lib/libcommwatch.so"))
    library.commwatch_init.restype = ctypes.c_void_p
    rank = ctypes.c_void_p(library.commwatch_init(None))
    ends: list[float] = []
    enough = threading.Event()

    def take_steps() -> None:
        while not enough.wait(random.uniform(0, 2 * STEP_S)):
            library.commwatch_step_begin(rank, ctypes.c_int64(len(ends)))
            ends.append(time.monotonic())
            library.commwatch_step_end(rank)

    thread = threading.Thread(target=take_steps)
    thread.start()
    try:
        yield ends
    finally:
        enough.set()
        thread.join()
        library.commwatch_finish(rank)


def ages_ms(http: Http, ends: list[float], samples: int) -> list[float]:
    """Of the next steps. `jobs` is asked, which waits for the analysis of every job."""
    first, began = len(ends), time.monotonic()
    ages: list[float] = []
    while len(ages) < samples:
        if time.monotonic() - began > PATIENCE_S:
            raise SystemExit(f"step {first + len(ages)} never appeared")
        time.sleep(POLL_S)
        last = next(row["last_step"] for row in http.rows("jobs") if row["job"] == "freshness")
        now = time.monotonic()
        ages += [(now - end) * 1e3 for end in ends[first + len(ages) : last + 1]]
    return ages[:samples]


@contextmanager
def agent(address: str, folder: Path) -> Iterator[Path]:
    """Gives the folder of its rings."""
    rings = folder / "rings"
    rings.mkdir()
    command = [str(OUT / "bin/commwatch-agent"), "--server", address, "--rings", str(rings)]
    command += ["--spool", str(folder / "spool")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield rings
        finally:
            process.terminate()


def row(name: str, ages: list[float]) -> list[str]:
    figures = len(ages), percentile(ages, 50), percentile(ages, 99), max(ages), TARGET_MS
    holds = "yes" if percentile(ages, 99) < TARGET_MS else "NO"
    return [name, *(f"{figure:,.0f}" for figure in figures), holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the samples")
    samples = max(1, round(SAMPLES * parser.parse_args().scale))
    with (
        tempfile.TemporaryDirectory() as folder,
        aggregator(Path(folder)) as (_, address),
        agent(address, Path(folder)) as rings,
        stepping(rings) as ends,
    ):
        http = Http(Path(folder))
        time.sleep(SETTLING_S)
        http.wait_for_step("freshness", 1)
        rows = [row("otherwise idle", ages_ms(http, ends, samples))]
        with streaming(address, "large"):
            http.wait_for_step("large", 5)
            rows.append(row("beside a job of 1,024 ranks", ages_ms(http, ends, samples)))
    heading = ["Event to answer, ms", "samples", "median", "p99", "longest", "target", "holds"]
    print_table([heading, *rows])


if __name__ == "__main__":
    main()
