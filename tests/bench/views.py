"""Measures every view of a job of 1,024 ranks while it runs, at 10,000 steps and at a tenth.

The simulator sends the job's past at once and then goes on in real time. Each view is asked over
HTTP after a pause, in random order, and timed until its last byte. So the time includes any wait
for the analysis to catch up.
"""

import argparse
import json
import math
import random
import statistics
import tempfile
import time
from pathlib import Path

from live import LARGE_JOB, Http, percentile, streaming
from programs import aggregator, incidents, print_table, run

STEPS = 10_000
SUMMARY_MS, DRILL_DOWN_MS = 100, 1000

# Of the whole job, in an answer that does not grow with its length.
SUMMARIES = """
    jobs top nodes attempts storage ranks groups links choices?of=group incidents report slow-cards
    advice counters matrix heat-map bandwidth overlap durations op-stats steps?bins=200 lateness
"""
# Of a part that the reader has chosen, or with a row for each step or operation.
DRILL_DOWNS = """
    steps steps?rank=5 overlap?by=step&rank=5 overlap?by=step&page-size=1000 overlap?group=tp-0
    durations?step={step} durations?step={part} matrix?step={part} slow-cards?step={part}
    report?step={part} lateness?step={few} compare?step={late}&baseline=large&baseline-step={early}
    ops?step={step} ops?rank=5&step={part} ops?op=all_reduce%23{step} ops?longest=20
    ops?page-size=1000 tasks?step={step} timeline timeline?step={step} lanes
    lanes?step={step} matrix?pick=top1 bandwidth?by=size choices?of=op evidence?subject=node-0
"""
WITHOUT_JOB = {"jobs", "top", "nodes", "evidence"}


def address_of(view: str, steps: int) -> str:
    step, tenth = random.randrange(steps), steps // 10
    name, _, arguments = view.format(
        step=step,
        few=f"{step}:{step + 20}",
        part=f"{step // 2}:{step // 2 + steps // 3}",
        early=f"0:{4 * tenth}",
        late=f"{6 * tenth}:",
    ).partition("?")
    job = "" if name in WITHOUT_JOB else "job=large"
    return f"{name}?{'&'.join(filter(None, [job, arguments]))}"


def time_ms(http: Http, query: str) -> float:
    began = time.monotonic()
    http.get(query)
    return (time.monotonic() - began) * 1e3


def ask_all(http: Http, steps: int, rounds: int) -> dict[str, list[float]]:
    """Drill-downs take longer, and are asked less often."""
    views = SUMMARIES.split() * rounds + DRILL_DOWNS.split() * max(1, rounds // 4)
    times_ms: dict[str, list[float]] = {view: [] for view in views}
    for view in random.sample(views, len(views)):
        time.sleep(random.uniform(0, 0.04))
        times_ms[view].append(time_ms(http, address_of(view, steps)))
    return times_ms


def cli_start_ms(address: str) -> float:
    """`status` reads next to nothing."""

    def once() -> float:
        began = time.monotonic()
        run("bin/commwatch", "status", "--server", address)
        return (time.monotonic() - began) * 1e3

    return statistics.median(once() for _ in range(9))


def slow_end(steps: int) -> tuple[str, str]:
    return "--fault", f"slow-rank,rank=5,from={steps * 9 // 10}"


def seconds_for(steps: int) -> int:
    """Of the job's own time, going by a short one."""
    with tempfile.TemporaryDirectory() as folder:
        truth = Path(folder, "truth.json")
        flags = *LARGE_JOB.split(), *slow_end(100), "--steps", 100, "--truth", truth
        run("test/commwatch-simulator", *flags)
        return math.ceil(float(json.loads(truth.read_text())["duration_ns"]) / 1e9 * steps / 100)


def measure(steps: int, rounds: int) -> tuple[dict[str, list[float]], float, float]:
    flags = "--rush-s", seconds_for(steps), *slow_end(steps)
    with (
        tempfile.TemporaryDirectory() as folder,
        aggregator(Path(folder)) as (_, address),
        streaming(address, "large", *flags),
    ):
        http, began = Http(Path(folder)), time.monotonic()
        http.wait_for_step("large", steps)
        incidents(address, "large")
        # Only by then is it rolled up and followed, as a job with so many steps would be.
        time.sleep(max(12, began + 22 - time.monotonic()))
        first_ms = time_ms(http, "report?job=large")
        return ask_all(http, steps, rounds), first_ms, cli_start_ms(address)


def print_class(name: str, views: str, target_ms: int, *runs: dict[str, list[float]]) -> None:
    def row(label: str, these: list[str]) -> list[str]:
        samples = [[ms for view in these for ms in times[view]] for times in runs]
        figures = [percentile(each, percent) for each in samples for percent in (50, 95)]
        return [label, *(f"{ms:,.0f}" for ms in figures), "yes" if figures[1] < target_ms else "NO"]

    heading = [f"{name}, ms", "median", "p95", "a tenth: median", "p95", f"under {target_ms:,}"]
    each = (row(view, [view]) for view in views.split())
    print_table([heading, *each, row("all together", views.split())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the steps")
    parser.add_argument("--rounds", type=int, default=20, help="how often each summary is asked")
    options = parser.parse_args()
    steps = round(STEPS * options.scale)
    short, _, _ = measure(steps // 10, options.rounds // 2)
    long, first_ms, start_ms = measure(steps, options.rounds)
    print_class(f"Summaries of {steps:,} steps", SUMMARIES, SUMMARY_MS, long, short)
    print_class(f"Drill-downs in {steps:,} steps", DRILL_DOWNS, DRILL_DOWN_MS, long, short)
    print(f"The first report after 12 s without a question takes {first_ms:.0f} ms.")
    print(f"The CLI adds {start_ms:.0f} ms to start and connect.\n")


if __name__ == "__main__":
    main()
