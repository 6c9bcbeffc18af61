"""Measures how old an answer about a running job is: from the end of a step in a process, through
its ring, an agent and an aggregator, until the CLI has printed that step."""

import ctypes
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from ingest import ask
from programs import OUT, PATIENCE_S, aggregator, print_table

SAMPLES = 50
AIM_MS = 2000


def age_ms(address: str, step: int) -> float:
    began = time.monotonic()
    while not any(job["last_step"] == step for job in json.loads(ask(address, "jobs"))):
        if time.monotonic() - began > PATIENCE_S:
            raise SystemExit(f"step {step} never appeared")
    return (time.monotonic() - began) * 1e3


def measure(address: str, rings: Path) -> list[float]:
    os.environ.update(COMMWATCH_RINGS=str(rings), COMMWATCH_JOB="freshness")
    library = ctypes.CDLL(str(OUT / "lib/libcommwatch.so"))
    library.commwatch_init.restype = ctypes.c_void_p
    rank = ctypes.c_void_p(library.commwatch_init(None))
    ages = []
    for step in range(SAMPLES):
        time.sleep(random.uniform(0, 0.3))  # Out of step with the agent's batches.
        library.commwatch_step_begin(rank, ctypes.c_int64(step))
        library.commwatch_step_end(rank)
        ages.append(age_ms(address, step))
    library.commwatch_finish(rank)
    return ages


def main() -> None:
    with tempfile.TemporaryDirectory() as name, aggregator(Path(name)) as (_, address):
        rings = Path(name, "rings")
        rings.mkdir()
        command = [str(OUT / "bin/commwatch-agent"), "--server", address, "--rings", str(rings)]
        command += ["--spool", f"{name}/spool"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as agent:
            try:
                ages = measure(address, rings)
            finally:
                agent.terminate()
    figures = statistics.median(ages), max(ages), AIM_MS
    row = ["one rank, otherwise idle", *(f"{ms:,.0f}" for ms in figures)]
    print_table([["Event to answer, ms", "median", "longest", "aim"], row])


if __name__ == "__main__":
    main()
