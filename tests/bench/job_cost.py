"""Measures what being watched costs two real jobs: LAMMPS, and PyTorch's DDP on gloo.

Watched and unwatched runs take turns, in pairs, beside a real agent and aggregator. On a shared
machine their differences are too noisy to show half a percent, so the added CPU time is also
measured directly: `perf` counts how much more of the ranks' time falls in the code that a collector
runs. That leaves out the kernel, so pairs that are clearly over the target overrule it.
"""

import argparse
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from programs import OUT, agent, aggregator, cpu_ns, print_table, run

TARGET_PERCENT = 0.5
RANKS = 2
PERF = "perf", "record", "-q", "-e", "cpu-clock", "-F", "10000", "-k", "CLOCK_MONOTONIC", "-o"
# Student's t at 95%, from one degree of freedom on.
STUDENT = 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13

# The size and settings of LAMMPS's own Lennard-Jones benchmark: 32,000 atoms.
MELT = """
units lj
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neighbor 0.3 bin
neigh_modify every 20 delay 0 check no
fix 1 all nve
run {steps}
"""


@dataclass
class Run:
    """The timed steps of one launch. `cpu_s` is the mean of its ranks."""

    wall_s: float
    cpu_s: float
    began_s: float
    ended_s: float


@dataclass
class Job:
    name: str
    steps: int
    warm_up: int  # Steps before those.
    pairs: int
    sampled_pairs: int
    # Makes a run for each letter of a plan, w for watched and u for not, under the given command.
    launch: Callable[["Job", str, Sequence[str], dict[str, str]], Iterator[Run]]
    ours: str  # Matches the libraries in which a collector spends time,
    work: str  # and those that count as the step.


def output_of(command: Sequence[object], env: dict[str, str], text: str = "") -> str:
    done = subprocess.run([*map(str, command)], env=env, input=text, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def launch_lammps(job: Job, plan: str, under: Sequence[str], env: dict[str, str]) -> Iterator[Run]:
    """Its own clock times the steps. Samples include its start, and so the collector's."""
    mpirun = f"mpirun.openmpi --allow-run-as-root --oversubscribe -np {RANKS}".split()
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self,vader"]
    for letter in plan:
        preload = OUT / "lib/libcommwatch-openmpi.so" if letter == "w" else ""
        command = [*under, *mpirun, "env", f"LD_PRELOAD={preload}", "lmp", "-log", "none"]
        began_s = time.monotonic()
        text = output_of(command, env, MELT.format(steps=job.steps))
        wall_s = float(re.findall(r"Loop time of (\S+)", text)[0])
        share = float(re.findall(r"(\S+)% CPU use", text)[0]) / 100
        yield Run(wall_s, wall_s * share, began_s, time.monotonic())


def launch_ddp(job: Job, plan: str, under: Sequence[str], env: dict[str, str]) -> Iterator[Run]:
    script = Path(__file__).with_name("ddp_job.py")
    for line in output_of([*under, torch_python(), script, plan, job.steps], env).splitlines():
        ranks = json.loads(line)
        wall_s, cpu_s, began_s = (
            statistics.mean(rank[name] for rank in ranks) / 1e9
            for name in ("ns", "cpu_ns", "began_ns")
        )
        yield Run(wall_s, cpu_s, began_s, began_s + wall_s)


def torch_python() -> str:
    return os.environ.get("COMMWATCH_TORCH_PYTHON", str(OUT.parent / ".venv/torch/bin/python"))


def plan_of(pairs: int) -> str:
    """Each side goes first in half of the pairs, so that a drift favours neither."""
    return ("uwwu" * pairs)[: 2 * pairs]


def paired(plan: str, figures: Sequence[float]) -> list[tuple[float, float]]:
    """Watched, then unwatched."""
    sides = (
        [f for letter, f in zip(plan, figures, strict=True) if letter == side] for side in "wu"
    )
    return list(zip(*sides, strict=True))


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% confidence interval."""
    factor = STUDENT[min(len(values) - 1, len(STUDENT)) - 1]
    return statistics.mean(values), factor * statistics.stdev(values) / math.sqrt(len(values))


def added_percent(plan: str, figures: Sequence[float]) -> tuple[float, float]:
    return interval([100 * (watched / bare - 1) for watched, bare in paired(plan, figures)])


def sampled_percents(job: Job, plan: str, env: dict[str, str], data: Path) -> Iterator[float]:
    """For each run, the samples in `job.ours` for every hundred in `job.work`."""
    for each in job.launch(job, plan, [*PERF, str(data)], env):
        span = f"{each.began_s:.6f},{each.ended_s:.6f}"
        command = ["perf", "script", "-i", data, "--time", span, "-F", "ip,dso"]
        samples = Counter(re.findall(r"([^/(]+)\)$", output_of(command, env), re.MULTILINE))
        ours, work = (
            sum(count for library, count in samples.items() if re.search(pattern, library))
            for pattern in (job.ours, job.work)
        )
        yield 100 * ours / work


def can_sample(data: Path) -> bool:
    probe = [*PERF, str(data), "true"]
    return bool(shutil.which("perf")) and not subprocess.run(probe, capture_output=True).returncode


def events_a_step(job: Job, address: str) -> float:
    """Of one rank, as the aggregator has them. The few of its start are included."""
    flags = "--server", address, "--format", "json"
    if json.loads(run("bin/commwatch", "jobs", *flags))[0]["dropped"]:
        raise SystemExit(f"{job.name} lost records, so its figures are too low")
    attempts = json.loads(run("bin/commwatch", "attempts", job.name, *flags))
    return float(max(attempt["ops"] for attempt in attempts) / RANKS / (job.steps + job.warm_up))


def shown(figure: tuple[float, float], digits: int) -> str:
    return f"{figure[0]:+.{digits}f} ± {figure[1]:.{digits}f}"


def verdict(mean: float, doubt: float) -> str:
    if mean + doubt < TARGET_PERCENT:
        return "yes"
    return "NO" if mean - doubt >= TARGET_PERCENT else "within the noise"


def measure(job: Job, folder: Path) -> dict[str, str]:
    with aggregator(folder) as (_, address), agent(folder, address) as (agent_pid, rings):
        env = os.environ | {"COMMWATCH_RINGS": rings, "COMMWATCH_JOB": job.name}
        plan, agent_ns, began_ns = plan_of(job.pairs), cpu_ns(agent_pid), time.monotonic_ns()
        runs = list(job.launch(job, plan, [], env))
        agent_share = (cpu_ns(agent_pid) - agent_ns) / (time.monotonic_ns() - began_ns)
        bare_s = statistics.median(bare for _, bare in paired(plan, [each.cpu_s for each in runs]))
        in_all = added_percent(plan, [each.cpu_s for each in runs])
        figures = {
            "CPU time of a step, unwatched, ms": f"{1e3 * bare_s / job.steps:.1f}",
            "operations of a rank in a step": f"{events_a_step(job, address):.1f}",
            "pairs of runs, and steps in each": f"{job.pairs}, {job.steps}",
            "added wall time, %": shown(added_percent(plan, [each.wall_s for each in runs]), 1),
            "added CPU time, %": shown(in_all, 1),
        }
        direct = holds = "not measured"
        if can_sample(folder / "samples"):
            plan = plan_of(job.sampled_pairs)
            percents = list(sampled_percents(job, plan, env, folder / "samples"))
            added = interval([watched - bare for watched, bare in paired(plan, percents)])
            direct, holds = shown(added, 2), verdict(*added)
    return figures | {
        "added CPU time by perf's samples, %": direct,
        f"under the target of {TARGET_PERCENT}%": "NO" if verdict(*in_all) == "NO" else holds,
        "the agent meanwhile, % of a core": f"{100 * agent_share:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the number of pairs")
    parser.add_argument("--only", choices=("lammps", "ddp"))
    options = parser.parse_args()

    def scaled(pairs: int) -> int:
        return max(2, round(pairs * float(options.scale)))

    # MPI spins while it waits, so only LAMMPS's own time counts as its step.
    in_mpi, in_python = "libcommwatch|vdso", r"libcommwatch|vdso|python|libffi|libstdc\+\+"
    jobs = {
        "lmp": Job("lammps", 150, 0, scaled(12), scaled(4), launch_lammps, in_mpi, "lammps"),
        torch_python(): Job("ddp", 6, 2, scaled(6), scaled(4), launch_ddp, in_python, ""),
    }
    for needed, job in jobs.items():
        if options.only not in (None, job.name):
            continue
        if not shutil.which(needed):
            print(f"Cost to {job.name}: not measured, since {needed} is missing\n")
            continue
        with tempfile.TemporaryDirectory() as folder:
            rows = measure(job, Path(folder)).items()
        print_table([[f"Cost to {job.name}, {RANKS} ranks", "± at 95%"], *rows])


if __name__ == "__main__":
    main()
