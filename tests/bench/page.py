"""Times each screen of the web page on a large job, from a pasted link until it is painted."""

import argparse
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import dense_job
from chromium import SETTLE, chromium
from programs import aggregator, cpu_seconds, incidents, print_table, run

AIM_MS = 1000
LIMIT_MS = 120_000
JOB = "--tp 8 --pp 4 --dp 32 --step-us 1000000 --interval-ms 4000 --transfers"

# Besides each screen as it first comes.
CLOSER_LOOKS = [
    "job?job=slow&step=10:20",
    "matrix?job=slow&step=15",
    "matrix?job=slow&pick=bottom1",
    "matrix?job=slow&src=0:63&dst=0:63",
    "matrix?job=dense-modelled",
    "matrix?job=dense-modelled&pick=middle",
    "matrix?job=dense-measured",
    "durations?job=slow&step=15",
    "durations?job=slow&group=dp-5",
    "durations?job=slow&lanes=0:1024",
    "timeline?job=slow&rank=421&step=15",
    "compare?job=slow&baseline=healthy",
    "compare?job=dense-measured&baseline=dense-modelled",
    "compare?job=slow&step=15&baseline=healthy&baseline-step=5&form=durations&rank=421",
]

TIMES = f"""async () => {{
    const settle = {SETTLE};
    const until = (inSight) => settle({LIMIT_MS}, inSight).then(() => performance.now());
    const seen = await until(true);
    const isWhole = document.querySelector('#progress[data-postponed="0"]');
    return [seen, isWhole ? seen : await until(false)];
}}"""

RECEIVED = """() => performance.getEntriesByType("resource")
    .filter((each) => each.name.includes("/api/"))
    .reduce((sum, each) => sum + each.decodedBodySize, 0)"""


class Stopwatch:
    def __init__(self, browser: Any, pid: int, http: str) -> None:
        self.pid, self.http = pid, http
        self.session = browser.new_browser_cdp_session()
        self.page = browser.new_page(viewport={"width": 1400, "height": 1000})
        self.page.set_default_timeout(LIMIT_MS)

    def browser_seconds(self) -> dict[int, float]:
        processes = self.session.send("SystemInfo.getProcessInfo")["processInfo"]
        return {process["id"]: process["cpuTime"] for process in processes}

    def draw(self, place: str) -> list[float]:
        """Milliseconds until the window and the page are drawn and of CPU, and kilobytes."""
        self.page.goto("about:blank")
        server_s, browser_s = cpu_seconds(self.pid), self.browser_seconds()
        self.page.goto(f"http://{self.http}/#/{place}")
        took_ms = self.page.evaluate(TIMES)
        server_s = cpu_seconds(self.pid) - server_s
        spent_s = sum(now - browser_s.get(pid, 0) for pid, now in self.browser_seconds().items())
        if failures := self.page.locator("[data-state=error]").all_text_contents():
            raise SystemExit(f"{place}: {failures[0]}")
        return [*took_ms, server_s * 1000, spent_s * 1000, self.page.evaluate(RECEIVED) / 1000]

    def screens(self) -> list[str]:
        self.draw("job?job=slow")
        tabs = self.page.get_by_role("navigation", name="Screens").get_by_role("link").all()
        return [tab.get_attribute("href").removeprefix("#/") for tab in tabs]

    def row(self, place: str, rounds: int) -> list[str]:
        times, *costs = zip(*(self.draw(place) for _ in range(rounds)), strict=True)
        median = statistics.median(times)
        figures = [median, max(times), *map(statistics.median, costs)]
        return [
            place,
            *(f"{figure:,.0f}" for figure in figures),
            "yes" if median <= AIM_MS else "NO",
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, aggregator(Path(folder)) as (pid, address):
        flags = [*JOB.split(), "--server", address]
        for job, more in ("slow", "--fault slow-rank,rank=421,from=10"), ("healthy", ""):
            steps = options.steps if more else 20
            run("test/commwatch-simulator", *flags, "--job", job, "--steps", steps, *more.split())
            incidents(address, job)
        for job, steps in ("dense-modelled", options.steps), ("dense-measured", 1):
            path = dense_job.write(Path(folder, "events"), steps, job == "dense-measured")
            run("bin/commwatch", "import", path, "--job", job, "--server", address)
        time.sleep(3)  # For the last rollups.
        http = re.findall(r"http on (\S+)", Path(folder, "aggregator.log").read_text())[0]
        with chromium() as browser:
            watch = Stopwatch(browser, pid, http)
            rows = [watch.row(place, options.rounds) for place in watch.screens() + CLOSER_LOOKS]
    heading = [
        f"1,024 ranks, {options.steps:,} steps",
        "median ms",
        "longest ms",
        "whole page ms",
        "server CPU ms",
        "browser CPU ms",
        "kB",
        "within 1 s",
    ]
    print_table([heading, *rows])
    return 0


if __name__ == "__main__":
    sys.exit(main())
