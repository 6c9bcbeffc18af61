"""Runs each fuzz target for a while, prints a line for each, and fails if any finds a fault."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from seeds import write_seeds

# Their inputs pass through a store and every view, so they run far fewer a second.
SHARES = {"job": 6, "request": 2}
LONGEST_INPUT = {"job": 1024, "ring": 1024, "query": 512, "spool": 1024}
FUNCTION = re.compile(r"^(?:UN)?COVERED_FUNC: hits: \d+ edges: (\d+)/(\d+) (\S+) (\S+):\d+$", re.M)
SOURCE = re.compile(r"(?:^|/)((?:agent|aggregator|cli|common|proto|storage|tests)/.*)")


@dataclass
class Outcome:
    target: str
    log: str
    has_failed: bool

    def last(self, pattern: str) -> str:
        found = re.findall(pattern, self.log)
        return str(found[-1]) if found else "?"

    def line(self) -> str:
        runs = self.last(r"number_of_executed_units: (\d+)")
        edges, memory = self.last(r" cov: (\d+)"), self.last(r"peak_rss_mb: +(\d+)")
        verdict = "FAILED" if self.has_failed else "PASSED"
        return f"fuzz:{self.target:<20} {verdict} {runs:>9} inputs {edges:>6} edges {memory:>5} MB"


def fuzz(options: argparse.Namespace, target: str) -> Outcome:
    """The inputs that reached new code are kept, so each run goes on from the last."""
    kept, findings = options.work / "inputs" / target, options.work / "findings" / target
    for folder in kept, findings:
        folder.mkdir(parents=True, exist_ok=True)
    corpus = os.environ.get("COMMWATCH_CORPUS")
    write_seeds(target, kept, Path(corpus) if corpus else None)
    command = [options.program, f"--target={target}", f"--seeds={kept}", kept]
    command += [f"--cpu-seconds={options.seconds * SHARES.get(target, 1)}"]
    command += [f"-max_len={LONGEST_INPUT.get(target, 65536)}", f"-artifact_prefix={findings}/"]
    command += [
        "-timeout=600",
        "-report_slow_units=600",
        "-rss_limit_mb=1536",
        "-malloc_limit_mb=256",
        "-reload=0",
        f"-seed={options.seed}",
    ]
    command += [
        "-print_final_stats=1",
        "-print_funcs=0",
        "-entropic=0",
        "-detect_leaks=0",
        f"-print_coverage={options.coverage:d}",
    ]
    # The targets write files for each input, and a store syncs them.
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    ) as (scratch):
        settings = {
            "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
            "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
        }
        done = subprocess.run(
            command,
            env=settings | dict(os.environ) | {"TMPDIR": scratch},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    (options.work / f"{target}.log").write_bytes(done.stdout)
    return Outcome(target, done.stdout.decode(errors="replace"), done.returncode != 0)


def print_coverage(outcomes: list[Outcome]) -> None:
    """A function counts with the target that covered most of it, so this is a lower bound."""
    best: dict[tuple[str, str], tuple[int, int]] = {}
    for outcome in outcomes:
        for covered, edges, name, path in FUNCTION.findall(outcome.log):
            source = SOURCE.search(path)
            if source and not source[1].startswith("tests/"):
                key = source[1], name
                best[key] = max(best.get(key, (0, 0)), (int(covered), int(edges)))
    folders: dict[str, list[tuple[int, int]]] = {}
    for (path, _), counts in best.items():
        folders.setdefault("/".join(Path(path).parent.parts[:3]), []).append(counts)
    for folder, functions in sorted(folders.items()):
        covered, edges = map(sum, zip(*functions, strict=True))
        print(f"{folder:<32} {covered:>6} of {edges:>6} edges {100 * covered / edges:4.0f}%")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("seconds", type=float, nargs="?", default=2, help="of processor time each")
    parser.add_argument("targets", nargs="*", help="by default all")
    parser.add_argument("--jobs", type=int, default=min(4, len(os.sched_getaffinity(0))))
    parser.add_argument("--seed", type=int, default=0, help="by default a new one each time")
    parser.add_argument("--coverage", action="store_true", help="print it by folder")
    options = parser.parse_intermixed_args()
    known = subprocess.check_output([options.program, "--list"], text=True).split()
    if not set(options.targets) <= set(known):
        parser.error(f"the targets are {', '.join(known)}")

    outcomes = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(lambda target: fuzz(options, target), options.targets or known):
            print(outcome.line(), flush=True)
            if outcome.has_failed:
                report = re.sub(
                    r"(?m)^(#\d+\t|INFO:|stat::|\w*COVERED_| *UNCOVERED_).*\n", "", outcome.log
                )
                print("\n".join(line[:200] for line in report.splitlines()[:60]), flush=True)
            outcomes.append(outcome)
    if options.coverage:
        print_coverage(outcomes)
    return any(outcome.has_failed for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
