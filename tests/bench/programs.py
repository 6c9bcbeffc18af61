"""Runs and measures the real programs for the benchmarks."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

OUT = Path(os.environ.get("COMMWATCH_OUT", Path(__file__).resolve().parents[2] / "out"))
PATIENCE_S = 600

Row = dict[str, Any]


def execute(program: str, *args: object) -> subprocess.CompletedProcess[str]:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("COMMWATCH_")}
    command = [str(OUT / program), *map(str, args)]
    done = subprocess.run(command, env=clean, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{program} failed: {done.stderr}")
    return done


def run(program: str, *args: object) -> str:
    return execute(program, *args).stdout


def incidents(address: str, job: str) -> list[Row]:
    """Once the analysis has seen all that was sent."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        done = execute("bin/commwatch", "incidents", job, "--server", address, "--format", "json")
        if "analysis is behind" not in done.stderr:
            return list(json.loads(done.stdout))
    raise SystemExit(f"the analysis of {job} never caught up")


def aggregator(folder: Path, *flags: str) -> AbstractContextManager[tuple[int, str]]:
    command = [str(OUT / "bin/commwatch-aggregator"), "--data", str(folder / "data")]
    command += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags]
    return server(command, folder / "aggregator.log")


def bare_receiver(folder: Path) -> AbstractContextManager[tuple[int, str]]:
    return server([str(OUT / "test/bare-receiver"), str(folder / "bare")], folder / "bare.log")


@contextmanager
def server(command: list[str], log: Path) -> Iterator[tuple[int, str]]:
    """Its process id and its address, once it is ready."""
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while not (ready := re.search(r"listening on (127\S+:\d+)", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} did not start: {log.read_text()}")
                time.sleep(0.02)
            yield process.pid, ready[1]
        finally:
            process.terminate()


@contextmanager
def agent(folder: Path, address: str) -> Iterator[tuple[int, str]]:
    """The process id of an agent, and its rings folder, which is in memory as on a real node."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as rings:
        command = [str(OUT / "bin/commwatch-agent"), "--server", address, "--rings", rings]
        command += ["--spool", str(folder / "spool"), "--http", "127.0.0.1:0"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield process.pid, rings
            finally:
                process.terminate()


def cpu_ns(pid: int) -> int:
    """Of all its threads, for amounts that the kernel's ticks are too coarse for."""
    return time.clock_gettime_ns(~pid << 3 | 2)  # As clock_getcpuclockid(3) names it.


def stat_field(pid: int, number: int) -> int:
    """Numbered as in proc(5)."""
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[number - 3])


def cpu_seconds(pid: int) -> float:
    return (stat_field(pid, 14) + stat_field(pid, 15)) / os.sysconf("SC_CLK_TCK")


def minor_faults(pid: int) -> int:
    return stat_field(pid, 10)


def peak_rss(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        print(name.ljust(widths[0]), *cells, sep="  ")
    print()
