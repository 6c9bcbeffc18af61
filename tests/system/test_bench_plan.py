"""The scripts of `bench plan`, run for real, with a stand-in for the accelerators' suite."""

import shlex
import shutil
import subprocess
from collections import Counter

import pytest
from acceptance import CASES, bench, notes, rows
from bench_logs import GIB, KIB, MIB
from harness import MPIRUN, ROOT, commwatch, environment

HYDRA = "mpiexec.mpich -iface lo -launcher fork"
ONE_CASE = ("--collectives", "all_reduce", "--types", "half")

# Slurm's two commands, as far as a script uses them. Only rank 0 of the stand-in does anything.
SRUN = """#!/usr/bin/env bash
[[ $1 == --version ]] && exec echo slurm 22.05.8
export STAND_IN_HOSTS=$SLURM_JOB_NODELIST
while [[ $1 == --* ]]; do
    [[ $1 == --nodelist=* ]] && STAND_IN_HOSTS=${1#*=}
    [[ $1 == --ntasks=* ]] && export SLURM_STEP_NUM_TASKS=${1#*=}
    shift
done
exec "$@"
"""
SCONTROL = '#!/bin/sh\necho "$3" | tr , "\\n"\n'


class Site:
    def __init__(self, folder, programs="bin"):
        self.folder, self.programs = folder, folder / programs
        self.script, self.logs = folder / "plan.sh", folder / "the logs"
        self.programs.mkdir()
        for name in CASES:
            (self.programs / f"{name}_perf").symlink_to(ROOT / "tests/system/stand_in_perf.sh")
        for name, text in ("srun", SRUN), ("scontrol", SCONTROL):
            (self.programs / name).write_text(text)
            (self.programs / name).chmod(0o755)

    def plan(self, *args):
        return commwatch("bench", "plan", "--output", self.script, *args)

    def run(self, status=0, **variables):
        env = environment(**variables)
        env["PATH"] = f"{self.programs}:{env['PATH']}"
        done = subprocess.run(
            ["bash", self.script, self.logs], env=env, capture_output=True, text=True, timeout=300
        )
        assert (done.returncode, done.stderr) == (status, ""), done.stdout
        return done.stdout

    def texts(self):
        return {log.stem: log.read_text() for log in self.logs.iterdir()}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def planted_s(size, mask):
    return (20 + size / 1e5) * (0.8 if mask == "0x1" else 1) / 1e6


@pytest.mark.heavy
def test_the_whole_plan_under_mpirun_meets_all_80_cells(site, local):
    where = ("--launcher", "mpirun", "--launch-with", HYDRA, "--hosts", "127.0.0.1")
    site.plan(*where, "--ranks-per-node", 6, "--programs", site.programs)
    site.run()
    bench(local, "import", site.logs, "--system", "su")
    cells = rows(local, "coverage", "su")
    assert Counter(cell["status"] for cell in cells) == {"met": 80}
    for cell in cells:
        expected = planted_s(cell["size_bytes"], cell["mask"])
        assert cell["latency_s"] == pytest.approx(expected, rel=1e-3)
    # 95% of 100 GB/s is reached at 19 x 20 us x 100 GB/s = 38 MB.
    assert {cell["size_bytes"] for cell in cells if cell["size"] == "Optimal"} == {64 * MIB}
    unvalidated = {cell["size_bytes"] for cell in cells if "unvalidated" in cell["file"]}
    assert unvalidated == {32 * GIB}
    compared = rows(local, "compare", "su", "--tolerance", 0)
    speedups = [row["speedup"] for row in compared if row["size_bytes"].bit_count() == 1]
    assert speedups == pytest.approx([1.25] * 160, rel=1e-3)  # 10 cases of 16 sizes.


def test_each_cell_is_planned_once_with_the_warm_ups_of_the_rules(site):
    site.plan("--nodes", 384, "--ranks-per-node", 4, "--suite", "rccl-tests")
    lines = site.script.read_text().splitlines()
    assert {"#SBATCH --nodes=384", "#SBATCH --ntasks-per-node=4"} <= set(lines[:6])
    tasks = [tuple(line.split()[2:]) for line in lines if line.startswith("task ")]
    warmups = {"4K": "100", "32M": "50", "1G": "3", "32G": "3"}
    assert sorted(task for task in tasks if task[0] == "cell") == sorted(
        ("cell", collective, dtype, mask, size, size, warmups[size], "20")
        for collective, dtypes in CASES.items()
        for dtype in dtypes
        for mask in ("0x0", "0x1")
        for size in ("4K" if collective == "all_reduce" else "32G", "32M", "1G")
    )
    assert len({task[1:4] for task in tasks if task[0] == "sweep"}) == 20


@pytest.mark.heavy
def test_open_mpi_hands_the_ranks_the_mask_and_the_logs_keep_no_secret(site, local):
    where = ("--launcher", "mpirun", "--launch-with", shlex.join(MPIRUN["openmpi"]))
    site.plan(*where, "--hosts", "localhost", "--ranks-per-node", 4, *ONE_CASE, "--sizes", "4K")
    site.run(NCCL_ALGO="Ring", NCCL_TOKEN="hush", HF_HOME="hush", NCCL_TESTS_SPLIT_MASK="0x7")
    for text in site.texts().values():
        assert "NCCL_ALGO=Ring" in notes(text, "env") and "hush" not in text
        assert "-x NCCL_TESTS_SPLIT_MASK" in text and "-x NCCL_ALGO" in text
    bench(local, "import", site.logs, "--system", "su")
    found = {(row["mask"], row["aggregation"]): row for row in rows(local, "results", "su")}
    for mask in "0x0", "0x1":
        assert found[mask, "max"]["latency_s"] == pytest.approx(planted_s(4 * KIB, mask), rel=1e-3)


@pytest.mark.heavy
def test_a_run_that_fails_or_hangs_does_not_stop_the_rest_and_is_repeated_alone(site, local):
    sizes = ("--sizes", "4K,8K,16K,32K", "--masks", "0")
    site.plan("--nodes", 2, "--ranks-per-node", 2, *ONE_CASE, *sizes)
    nodes = {"SLURM_JOB_NODELIST": "a,b"}
    fault = "case $from in 4K) printf half; exit 7;; 8K) exit 124;; 16K) exit 0;; esac"
    said = site.run(status=1, STAND_IN_FAULT=fault, **nodes)
    assert [line.split()[0] for line in said.splitlines()[:4]] == ["FAILED"] * 3 + ["ok"]
    bench(local, "import", site.logs, "--system", "su")
    assert Counter(run["status"] for run in rows(local, "runs", "su")) == {"incomplete": 3, "ok": 1}
    said = site.run(**nodes)
    assert [line.split()[0] for line in said.splitlines()[:4]] == ["ok"] * 3 + ["kept"]

    site.plan("--nodes", 2, "--ranks-per-node", 4, *ONE_CASE, *sizes)
    assert "kept" not in site.run(**nodes)

    site.plan("--nodes", 2, "--ranks-per-node", 2, *ONE_CASE, "--sizes", "1K", "--timeout", "1s")
    said = site.run(status=1, STAND_IN_FAULT="((mask)) && exit 3; exec sleep 200", **nodes)
    assert "0x0 (exit status 124)" in said and "0x1 (exit status" in said


def test_a_suite_built_without_mpi_gives_no_result(site, local):
    where = ("--launcher", "mpirun", "--launch-with", HYDRA, "--hosts", "127.0.0.1")
    site.plan(*where, "--ranks-per-node", 4, *ONE_CASE, "--sizes", "4K", "--masks", "0")
    program = site.programs / "all_reduce_perf"
    stand_in = program.resolve()
    program.unlink()
    program.write_text(f'#!/bin/sh\nunset PMI_RANK PMI_SIZE\nexec "{stand_in}" "$@"\n')
    program.chmod(0o755)
    site.run(status=1)
    assert "built with MPI=1?" in "".join(site.texts().values())
    bench(local, "import", site.logs, "--system", "su", status=None)
    assert [(run["status"], run["rows"]) for run in rows(local, "runs", "su")] == [
        ("incomplete", 0)
    ]


def test_any_text_reaches_the_log_as_it_was_given(tmp_path):
    text = 'it\'s "$(touch made)" `touch made` \\n %s ${x} ! * ~ “é” ; # \\'
    site = Site(tmp_path, programs="a b'$(touch made)=*")
    launch = ("--launch-with", "srun '--comment=a b;$(touch made)'", "--programs", site.programs)
    facts = ("--hardware", text, "--mapping", "two\nlines\r")
    site.plan(
        "--hosts", "n[08-10]", "--ranks-per-node", 2, *ONE_CASE, *launch, *facts, "--sizes=1M"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        site.run()
    for log in site.texts().values():
        assert notes(log, "hardware") == [text] and notes(log, "mapping") == ["two lines "]
        assert "--comment=a b;$(touch made) " in log and "--nodelist=n08,n09,n10 " in log
    assert not (tmp_path / "made").exists()
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not installed; './run lint' does that")
    subprocess.run(["shellcheck", site.script], check=True)


@pytest.mark.parametrize(("count", "rounds", "pairs"), [(6, "3", 9), (5, "all", 10)])
def test_pairs_in_rounds_name_the_slow_host(site, local, count, rounds, pairs):
    hosts = [f"gpu{number}" for number in range(count)]
    site.plan("--nodes", count, "--ranks-per-node", 2, "--pairs", "--rounds", rounds)
    site.run(SLURM_JOB_NODELIST=",".join(hosts), STAND_IN_SLOW="gpu3")
    met = [
        (*notes(log, "round"), notes(log, "hosts")[0].split(",")) for log in site.texts().values()
    ]
    assert len({frozenset(pair) for _, pair in met}) == len(met) == pairs
    assert len({(turn, host) for turn, pair in met for host in pair}) == 2 * pairs
    bench(local, "import", site.logs, "--system", "su")
    verdicts = rows(local, "compare", "su", "--tolerance", 10, status=1)
    assert {row["host"]: row["verdict"] for row in verdicts} == {
        host: "fail" if host == "gpu3" else "pass" for host in hosts
    }
    bench(local, "compare", "su", "--tolerance", 51)


@pytest.mark.heavy
def test_a_plan_for_our_own_suite(site, local):
    where = ("--launcher", "mpirun", "--launch-with", shlex.join(MPIRUN["openmpi"]))
    only = (*ONE_CASE, "--sizes", "4K", "--masks", "0x1")
    site.plan(*where, "--nodes", 1, "--ranks-per-node", 4, "--suite", "commwatch", *only)
    site.run()
    bench(local, "import", site.logs, "--system", "su")
    (met,) = [c for c in rows(local, "coverage", "su", "--memory", "host") if c["status"] == "met"]
    assert (met["dtype"], met["size"], met["mask"]) == ("half", "4 KiB", "0x1")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--nodes 2", "--ranks-per-node"),
        ("--hosts a,b,a", "a is named twice"),
        ("--hosts a;b", "not the name of a host"),
        ("--hosts n[3-1]", "not a range"),
        ("--hosts a,b --nodes 3", "--hosts names 2"),
        ("--nodes 4 --pairs --launcher mpirun", "needs --hosts"),
        ("--nodes 1 --pairs", "two nodes"),
        ("--nodes 4 --launch-with 'srun", "not closed"),
    ],
)
def test_wrong_usage_writes_no_script(args, words):
    ranks = () if words == "--ranks-per-node" else ("--ranks-per-node", 4)
    done = commwatch("bench", "plan", *args.split(), *ranks, status=2)
    assert words in done.stderr and not done.stdout
