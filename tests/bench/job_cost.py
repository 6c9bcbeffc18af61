"""Measures what being watched costs two real jobs: LAMMPS, and PyTorch's DDP on gloo.

A watched and an unwatched job live side by side, with a real agent and aggregator, and take turns
of a fraction of a second. So the machine's changes of speed hit both alike, and the difference in
their whole CPU time shows the cost. `perf` also counts how much more of the time falls in the code
that a collector runs, which is more exact but leaves out the kernel.
"""

import argparse
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from paced_jobs import LAMMPS_TURN, RANKS, Launch, Ranks, ddp, lammps, torch_python
from programs import agent, aggregator, cpu_ns, minor_faults, print_table, run

TARGET_PERCENT = 0.5
WARM_UP, TURNS = 2, 6
PERF = "perf", "record", "-q", "-e", "cpu-clock", "-F", "10000", "-o"
# Student's t at 95%, from one degree of freedom on.
STUDENT = 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13
# By default glibc returns freed tensors to the kernel or not, as the heap happens to lie. A step of
# DDP then takes anything from no page faults to 16,000, which is several times the target.
KEPT_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


@dataclass
class Job:
    name: str
    launcher: Callable[[dict[str, str]], AbstractContextManager[Launch]]
    steps: int  # In a turn.
    pairs: int
    ours: str  # Matches the libraries in which a collector spends time,
    work: str  # and those that count as the step.


@dataclass
class Cost:
    """Of the timed turns of one job, for all its ranks."""

    wall_ns: int = 0
    cpu_ns: int = 0
    faults: int = 0


@contextmanager
def warm_pair(launch: Launch, number: int) -> Iterator[list[Ranks]]:
    """The unwatched job, then the watched one. Each starts first in half of the pairs."""
    with ExitStack() as stack:
        order = (False, True) if number % 2 else (True, False)
        sides = {is_watched: stack.enter_context(launch(is_watched)) for is_watched in order}
        for is_watched in order * WARM_UP:
            sides[is_watched].take_turn()
        yield [sides[False], sides[True]]


def take_turns(sides: Sequence[Ranks], number: int) -> list[Cost]:
    """CPU time includes what a job's threads use during the other's turns."""
    costs = [
        Cost(0, -sum(map(cpu_ns, ranks.pids)), -sum(map(minor_faults, ranks.pids)))
        for ranks in sides
    ]
    for turn in range(number + 1, number + 1 + 2 * TURNS):
        began_ns = time.monotonic_ns()
        sides[turn % 2].take_turn()
        costs[turn % 2].wall_ns += time.monotonic_ns() - began_ns
    for ranks, cost in zip(sides, costs, strict=True):
        cost.cpu_ns += sum(map(cpu_ns, ranks.pids))
        cost.faults += sum(map(minor_faults, ranks.pids))
    return costs


def time_pair(launch: Launch, number: int) -> list[Cost]:
    with warm_pair(launch, number) as sides:
        return take_turns(sides, number)


def sample_pair(job: Job, launch: Launch, number: int, data: Path) -> float:
    """How many more samples the watched job has in `job.ours`, for every hundred in `job.work`."""
    with warm_pair(launch, number) as sides:
        pids = ",".join(str(pid) for ranks in sides for pid in ranks.pids)
        with subprocess.Popen([*PERF, str(data), "-p", pids]) as perf:
            take_turns(sides, number)
            perf.send_signal(signal.SIGINT)
    text = subprocess.check_output(["perf", "script", "-i", data, "-F", "pid,ip,dso"], text=True)
    samples = Counter(re.findall(r"^ *(\d+) .*?([^/(]+)\)$", text, re.MULTILINE))

    def count(ranks: Ranks, pattern: str) -> int:
        return sum(
            number
            for (pid, library), number in samples.items()
            if int(pid) in ranks.pids and re.search(pattern, library)
        )

    bare, watched = (100 * count(ranks, job.ours) / count(ranks, job.work) for ranks in sides)
    return watched - bare


def can_sample(data: Path) -> bool:
    probe = [*PERF, str(data), "true"]
    return bool(shutil.which("perf")) and not subprocess.run(probe, capture_output=True).returncode


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% confidence interval."""
    factor = STUDENT[min(len(values) - 1, len(STUDENT)) - 1]
    return statistics.mean(values), factor * statistics.stdev(values) / math.sqrt(len(values))


def added_percent(pairs: Sequence[Sequence[Cost]], name: str) -> tuple[float, float]:
    ratios = (getattr(watched, name) / getattr(bare, name) for bare, watched in pairs)
    return interval([100 * math.log(ratio) for ratio in ratios])  # Noise raises a mean of ratios.


def events_a_step(job: Job, address: str) -> float:
    """Of one rank, as the aggregator has them. The few of its start are included."""
    flags = "--server", address, "--format", "json"
    if json.loads(run("bin/commwatch", "jobs", *flags))[0]["dropped"]:
        raise SystemExit(f"{job.name} lost records, so its figures are too low")
    attempts = json.loads(run("bin/commwatch", "attempts", job.name, *flags))
    steps = (WARM_UP + TURNS) * job.steps
    return float(max(attempt["ops"] for attempt in attempts) / RANKS / steps)


def shown(figure: tuple[float, float], digits: int = 2) -> str:
    return f"{figure[0]:+.{digits}f} ± {figure[1]:.{digits}f}"


def verdict(mean: float, doubt: float) -> str:
    if mean + doubt < TARGET_PERCENT:
        return "yes"
    return "NO" if mean - doubt >= TARGET_PERCENT else "within the noise"


def measure(job: Job, folder: Path, heap: dict[str, str]) -> dict[str, str]:
    with ExitStack() as stack:
        _, address = stack.enter_context(aggregator(folder))
        agent_pid, rings = stack.enter_context(agent(folder, address))
        env = os.environ | heap | {"COMMWATCH_RINGS": rings, "COMMWATCH_JOB": job.name}
        launch = stack.enter_context(job.launcher(env))
        agent_ns, began_ns = cpu_ns(agent_pid), time.monotonic_ns()
        pairs = [time_pair(launch, number) for number in range(job.pairs)]
        agent_share = (cpu_ns(agent_pid) - agent_ns) / (time.monotonic_ns() - began_ns)
        events = events_a_step(job, address)
        sampled = "not measured"
        if can_sample(data := folder / "samples"):
            sampled = shown(interval([sample_pair(job, launch, n, data) for n in range(4)]))
    rank_steps = RANKS * TURNS * job.steps
    bare_ms = statistics.median(bare.cpu_ns for bare, _ in pairs) / 1e6 / rank_steps
    faults = interval([(watched.faults - bare.faults) / rank_steps for bare, watched in pairs])
    added = added_percent(pairs, "cpu_ns")
    return {
        "CPU time of a step, unwatched, ms": f"{bare_ms:.1f}",
        "operations of a rank in a step": f"{events:.1f}",
        "pairs of jobs, and steps in each": f"{job.pairs}, {TURNS * job.steps}",
        "added wall time, %": shown(added_percent(pairs, "wall_ns")),
        "added page faults in a step": shown(faults, 0),
        "added CPU time by perf's samples, %": sampled,
        "added CPU time in all, %": shown(added),
        f"under the target of {TARGET_PERCENT}%": verdict(*added),
        "the agent meanwhile, % of a core": f"{100 * agent_share:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20, help="of a watched and an unwatched job")
    parser.add_argument("--only", choices=("lammps", "ddp"))
    parser.add_argument("--trim", action="store_true", help="let glibc return freed memory")
    options = parser.parse_args()
    pairs = max(2, options.pairs)

    # MPI spins while it waits, so only LAMMPS's own time counts as its step.
    in_mpi, in_python = "libcommwatch|vdso", r"libcommwatch|vdso|python|libffi|libstdc\+\+"
    jobs = {
        "lmp": Job("lammps", lammps, LAMMPS_TURN, pairs, in_mpi, "lammps"),
        torch_python(): Job("ddp", ddp, 1, pairs, in_python, ""),
    }
    for needed, job in jobs.items():
        if options.only not in (None, job.name):
            continue
        if not shutil.which(needed):
            print(f"Cost to {job.name}: not measured, since {needed} is missing\n")
            continue
        with tempfile.TemporaryDirectory() as folder:
            rows = measure(job, Path(folder), {} if options.trim else KEPT_HEAP).items()
        print_table([[f"Cost to {job.name}, {RANKS} ranks", "± at 95%"], *rows])


if __name__ == "__main__":
    main()
