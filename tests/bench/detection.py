"""Scores `commwatch incidents` on seeded simulated jobs, through the real programs.

Tune on the set `tuning`. The set `held-out` has other seeds and other layouts, and is for the
published figures alone.
"""

import argparse
import functools
import itertools
import json
import os
import shlex
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import detection_rules as rules
from detection_cases import KINDS, SETS, STALL_S, Case, draw, kind_of
from programs import aggregator, incidents, print_table, run

JOBS_PER_STORE = 50  # So that the disk holds few at a time.
COLUMNS = {
    "culprits": "faults that stop the job or cost at least"
    f" {rules.LEAST_COST_PERCENT}%: the exact culprits and kind, and nobody else blamed;"
    f" a stop is watched for {STALL_S} s",
    "kind": "imbalances and slowdowns that cost as much: the right kind, and the right stage",
    "opened": f"slow faults that were named: within {rules.STEPS_TO_OPEN} steps of the onset,"
    " not counting steps in an outage",
    "recoverable": f"the same: within {rules.RECOVERABLE_TOLERANCE:.0%} of the true cost",
    "closed": f"the same: closed after its end if {rules.STEPS_TO_CLOSE} steps follow,"
    " and never closed if it goes on",
    "innocent": "jobs in which no healthy hardware was blamed",
    "quiet": "healthy jobs without any incident",
    "small": f"faults under {rules.LEAST_COST_PERCENT}% that were named all the same",
}


def score_case(case: Case, address: str) -> rules.Score:
    job, server = f"case-{case.number}", ("--server", address)
    with tempfile.TemporaryDirectory() as folder:
        truth, events = Path(folder, "truth.json"), Path(folder, "events.jsonl")
        output = (*server, "--job", job) if case.live else ("--events", events)
        run("test/commwatch-simulator", *case.flags, "--truth", truth, *output)
        if not case.live:
            run("bin/commwatch", "import", events, "--job", job, *server)
        faults = json.loads(truth.read_text())["faults"]
    return rules.judge(case, faults, incidents(address, job))


def score_number(set_name: str, address: str, number: int) -> rules.Score:
    try:
        return score_case(draw(set_name, number), address)
    except SystemExit as failure:
        raise SystemExit(f"case {number}: {failure}") from None


def score_all(set_name: str, numbers: Sequence[int], workers: int) -> Iterator[rules.Score]:
    for first in range(0, len(numbers), JOBS_PER_STORE):
        with (
            tempfile.TemporaryDirectory() as folder,
            aggregator(Path(folder)) as (_, address),
            ThreadPoolExecutor(workers) as pool,
        ):
            score = functools.partial(score_number, set_name, address)
            yield from pool.map(score, numbers[first : first + JOBS_PER_STORE])


def table_row(name: str, scores: Sequence[rules.Score]) -> list[str]:
    counts = Counter(check for score in scores for check in score.checks)
    totals = [(counts[it, True], counts[it, True] + counts[it, False]) for it in COLUMNS]
    cells = [f"{passed}/{total}" if total else "-" for passed, total in totals]
    return [name, str(len(scores)), *cells, str(sum(len(it.excuses) for it in scores) or "-")]


def print_scores(scores: Sequence[rules.Score]) -> None:
    by_kind = {kind: [it for it in scores if it.case.kind == kind] for kind in KINDS}
    rows = [table_row(kind, some) for kind, some in by_kind.items() if some]
    print_table([["Planted", "jobs", *COLUMNS, "undecidable"], *rows, table_row("all", scores)])
    for column, meaning in COLUMNS.items():
        print(f"{column}: {meaning}")
    print("undecidable: faults left out of `culprits`, since the records cannot show them")
    for excuse, count in Counter(it for score in scores for it in score.excuses).most_common():
        print(f"  {count}: {excuse}")


def print_misses(score: rules.Score) -> None:
    case = score.case
    print(f"\nCase {case.number}, {case.kind}", *score.misses, sep="\n  ")
    output = "--server ADDR" if case.live else "--events FILE"
    print(f"  commwatch-simulator {shlex.join(case.flags)} {output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="tuning")
    parser.add_argument("--jobs", type=int, default=100, help="how many cases (100)")
    parser.add_argument("--first", type=int, default=0, help="the first case's number (0)")
    parser.add_argument("--only", choices=KINDS, action="append", help="may be repeated")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="jobs at a time")
    args = parser.parse_args()
    if not 0 <= args.first < SETS["held-out"] // 2 or args.jobs < 1 or args.workers < 1:
        parser.error("--first, --jobs or --workers is out of range")

    wanted = (it for it in itertools.count(args.first) if kind_of(it) in (args.only or KINDS))
    scores = list(score_all(args.set, list(itertools.islice(wanted, args.jobs)), args.workers))
    print_scores(scores)
    for score in scores:
        if score.misses:
            print_misses(score)


if __name__ == "__main__":
    main()
