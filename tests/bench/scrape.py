"""Measures what one scrape of /metrics costs the aggregator, by the size and number of jobs."""

import re
import tempfile
import urllib.request
from pathlib import Path

from programs import aggregator, cpu_seconds, incidents, print_table, run

JOB = "--tp 8 --pp 1 --layers 1 --step-us 1000000 --interval-ms 8000"
CASES = ((1, 1024, 80), (1, 8192, 12), (1, 16, 4000), (100, 16, 80))  # Jobs, ranks and steps.
SCRAPES = 20


def measure(jobs: int, ranks: int, steps: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, aggregator(Path(folder)) as (pid, address):
        flags = [*JOB.split(), "--dp", ranks // 8, "--steps", steps, "--slow-rank", 5]
        for job in range(jobs):
            run("test/commwatch-simulator", *flags, "--server", address, "--job", job)
            incidents(address, str(job))
        http = re.findall(r"http on (\S+)", Path(folder, "aggregator.log").read_text())[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        before_s = cpu_seconds(pid)
        for _ in range(SCRAPES):
            with direct.open(f"http://{http}/metrics") as answer:
                lines = answer.readlines()
        each_ms = (cpu_seconds(pid) - before_s) / SCRAPES * 1000
    series = sum(not line.startswith(b"#") for line in lines)
    return [f"{figure:,.0f}" for figure in (jobs, ranks, steps, series, each_ms)]


if __name__ == "__main__":
    heading = ["jobs", "ranks of each", "steps", "series", "CPU ms a scrape"]
    print_table([heading, *(measure(*case) for case in CASES)])
