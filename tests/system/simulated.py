"""Runs the job simulator for the system tests and the benchmarks."""

import json
import re
import subprocess
from pathlib import Path

from harness import TEST, wait_for

WHOLE_JOB_VIEWS = [
    "jobs",
    "groups",
    "ranks",
    "steps",
    "op-stats",
    "matrix",
    "durations",
    "overlap",
    "slow-cards",
    "report",
]


def simulate(folder, *args):
    """Runs the simulator with these arguments and returns the job's truth."""
    truth = folder / "truth.json"
    command = [TEST / "commwatch-simulator", "--truth", truth, *args]
    subprocess.run(list(map(str, command)), check=True, timeout=1800)
    return json.loads(truth.read_text())


def ask(client, view, job, *args):
    return client.view(view, *([] if view == "jobs" else [job]), *args)


def counter(client, name):
    return next(row["value"] for row in client.view("status") if row["name"] == name)


def wait_until_analysed(client, limit_s=60):
    wait_for(lambda: counter(client, "log_entries_waiting") == 0, "the analysis", limit_s)


def peak_rss(process):
    """The most memory, in bytes, that a running process has held."""
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024
