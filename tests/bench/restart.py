"""Measures how soon an aggregator answers again on a large store, with none of its files in memory.

The store is made through the product. It holds many small simulated jobs, one of 1,024 ranks, and
for its bulk imported jobs whose kernels have long random names: 10 GB of operations would take too
long to make, and would give the start no more files, jobs or log to read.
"""

import argparse
import base64
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from live import LARGE_JOB, Http, streaming
from programs import OUT, aggregator, incidents, print_table, run

TARGET_S = 5
SMALL_JOBS_PER_GB = 20
NAME_BYTES = 12_000  # Random ones, which are 16,000 characters.
KERNELS_OF_A_JOB = 20_000
KERNEL = b'{"type":"compute","rank":%d,"start_ns":%d,"end_ns":%d,"name":"%s"}\n'


def start(folder: Path) -> AbstractContextManager[tuple[int, str]]:
    return aggregator(folder, "--raw-size", "off", "--rollup-size", "off")


def size_of(folder: Path, pattern: str) -> int:
    size = 0
    for file in (folder / "data/db").glob(pattern):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def import_bulk(address: str, kernels: int, written: threading.Event | None = None) -> int:
    """Returns the import's exit status."""
    command = [str(OUT / "bin/commwatch"), "import", "-", "--server", address]
    command += ["--job", f"bulk-{time.time_ns()}"]
    process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin as file:
        for i in range(kernels):
            name = base64.b64encode(os.urandom(NAME_BYTES))
            file.write(KERNEL % (i % 8, i * 10**7, i * 10**7 + 1000, name))
            if written and written.is_set():
                process.kill()
    return process.wait()


def fill(folder: Path, gigabytes: float) -> None:
    with start(folder) as (_, address):
        simulate = "test/commwatch-simulator", "--server", address
        run(*simulate, *LARGE_JOB.split(), "--steps", 200, "--job", "large")
        small_jobs = 0
        while (made := size_of(folder, "*.sst") / 1e9) < gigabytes:
            for number in range(small_jobs, small_jobs := int(made * SMALL_JOBS_PER_GB)):
                run(*simulate, "--tp", 8, "--dp", 4, "--steps", 10, "--job", f"small-{number}")
            if import_bulk(address, KERNELS_OF_A_JOB):
                raise SystemExit("an import failed")
        incidents(address, "large")


@contextmanager
def importing(address: str) -> Iterator[None]:
    enough = threading.Event()
    thread = threading.Thread(target=import_bulk, args=(address, 10**9, enough))
    thread.start()
    try:
        yield
    finally:
        enough.set()
        thread.join()


def kill_under_load(folder: Path) -> None:
    """While a large job runs and an import fills the write-ahead log."""
    job = f"running-{time.time_ns()}"
    with start(folder) as (pid, address), streaming(address, job):
        Http(folder).wait_for_step(job, 20)
        with importing(address):
            deadline = time.monotonic() + 20
            while size_of(folder, "*.log") < 120e6 and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(pid, signal.SIGKILL)


def drop_from_memory(folder: Path) -> None:
    for file in (folder / "data").rglob("*"):
        if file.is_file():
            descriptor = os.open(file, os.O_RDONLY)
            os.fsync(descriptor)  # Only clean pages can be dropped.
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)


def restart(name: str, folder: Path) -> list[str]:
    drop_from_memory(folder)
    store_gb, log_mb = size_of(folder, "*") / 1e9, size_of(folder, "*.log") / 1e6
    began = time.monotonic()
    with start(folder):
        times = [time.monotonic() - began]
        http = Http(folder)
        jobs = http.rows("jobs")
        times.append(time.monotonic() - began)
        if jobs:
            http.get("report?job=large")
        times.append(time.monotonic() - began)
    sizes = f"{store_gb:.1f}", f"{log_mb:.0f}", str(len(jobs))
    holds = "yes" if times[-1] < TARGET_S else "NO"
    return [name, *sizes, *(f"{s:.2f}" for s in times), str(TARGET_S), holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the 10 GB")
    parser.add_argument("--keep", type=Path, help="make the store in this folder, or use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [restart("an empty store", Path(scratch))]
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if size_of(folder, "*.sst") < 10e9 * options.scale:
            fill(folder, 10 * options.scale)
        rows.append(restart("after a clean stop", folder))
        kill_under_load(folder)
        rows.append(restart("after SIGKILL under load", folder))
    heading = ["GB", "log MB", "jobs", "listens, s", "has listed jobs", "and given a report"]
    print_table([["Restart", *heading, "target", "holds"], *rows])


if __name__ == "__main__":
    main()
