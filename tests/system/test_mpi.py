"""Real MPI jobs, through the collector, an agent and the aggregator, to the command line."""

import re
import shutil
import subprocess
from collections import Counter

import pytest
from harness import BIN, LIB, MPIRUN, TEST, environment, wait_for

BOTH = f"{LIB}/libcommwatch-openmpi.so:{LIB}/libcommwatch-mpich.so"
OPS_PER_STEP = 2 * 4 + 4 + 1  # The training loop's all-reduces in tp, dp and world.

MELT = """
units lj
atom_style atomic
lattice fcc 0.8442
region box block 0 8 0 8 0 8
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify every 10 delay 0 check no
fix 1 all nve
run 40
"""

each_mpi = pytest.mark.parametrize("mpi", MPIRUN)


def launch(mpi, ranks, *command, env=None, before=(), cwd=None):
    """Runs a job to its end. Returns its exit status, output and errors."""
    done = subprocess.run(
        list(map(str, [*before, *MPIRUN[mpi], "-np", ranks, *command])),
        env=environment(**(env or {})),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    return done.returncode, done.stdout, done.stderr


def watched(rings, job, **more):
    """The launcher gets both collectors too, as it does from a pod's environment."""
    return {"LD_PRELOAD": BOTH, "COMMWATCH_RINGS": rings, "COMMWATCH_JOB": job, **more}


def finished(client, job, rings):
    """The job's row, once the agent has delivered and removed every ring."""
    wait_for(lambda: not list(rings.glob("*.ring")), "the rings to be removed")
    wait_for(lambda: (client.job(job) or {}).get("state") == "finished", "the job to finish")
    return client.job(job)


def matrix_bytes(client, job, *filters):
    cells = client.view("matrix", job, "--inner", *filters)
    found = {(cell["src"], cell["dst"]): round(cell["size_mb"] * 1e6) for cell in cells}
    return {pair: size for pair, size in found.items() if size}


@each_mpi
def test_every_family_of_calls_arrives(cluster, mpi):
    server = cluster.aggregator()
    rings, client = cluster.agent(server.address).rings, server.client
    status, output, errors = launch(mpi, 4, TEST / f"exercise-{mpi}", env=watched(rings, "all"))
    assert status == 0, errors
    ops, lost = map(int, re.search(r"(\d+) operations, (\d+) lost", output).groups())

    job = finished(client, "all", rings)
    assert (job["ranks"], job["ops"], job["dropped"]) == (4, ops, lost)
    assert {row["collector"] for row in client.view("ranks", "all")} == {mpi}
    assert {row["op"] for row in client.view("op-stats", "all")} == {
        *("send", "recv", "barrier", "broadcast", "reduce", "all_reduce", "scan", "exscan"),
        *("reduce_scatter", "gather", "scatter", "all_gather", "alltoall", "alltoallv"),
        *("neighbor_allgather", "neighbor_allgatherv"),
        *("neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"),
    }
    groups = {row["group"]: row["ranks"] for row in client.view("groups", "all")}
    assert (groups["world.3-2"], groups["world.4-1"]) == ([2, 0], [1, 2, 3])

    # In both forms: i + 2j ints, i + j ints, and i + 2j chars or shorts.
    assert matrix_bytes(client, "all", "--op", "alltoallv") == {
        (i, j): 2 * (4 * (i + 2 * j) + 4 * (i + j) + (j % 2 + 1) * (i + 2 * j))
        for i in range(4)
        for j in range(4)
        if i or j
    }


@each_mpi
def test_run_watches_an_unmodified_job_and_each_launch_is_an_attempt(local, mpi):
    run = [BIN / "commwatch", "run", *local.where, "--job", "train", "--"]
    for steps in (2, 3):
        status, output, errors = launch(mpi, 4, TEST / f"train-{mpi}", "--steps", steps, before=run)
        assert status == 0 and f"after {steps} steps" in output, errors

    attempts = local.view("attempts", "train")
    assert sorted(row["ops"] for row in attempts) == [4 * n * OPS_PER_STEP for n in (2, 3)]
    assert len({row["token"] for row in attempts}) == 2
    assert [row["step"] for row in local.view("steps", "train")] == [0, 1, 2]
    assert sorted((row["role"], row["ranks"]) for row in local.view("groups", "train")) == [
        ("dp", [0, 2]),
        ("dp", [1, 3]),
        ("tp", [0, 1]),
        ("tp", [2, 3]),
        ("world", [0, 1, 2, 3]),
    ]
    # The first of four buckets is in flight while three blocks sleep for 4 ms each.
    for row in local.view("overlap", "train"):
        assert row["basis"] == "inferred" and row["overlapped_us"] >= 3 * 3 * 4000


@each_mpi
def test_a_run_round_each_rank_still_gives_one_attempt_a_launch(cluster, mpi):
    client = cluster.aggregator().client
    run = [BIN / "commwatch", "run", *client.where, "--job", "train", "--"]
    for steps in (1, 2):
        status, _, errors = launch(mpi, 2, *run, TEST / f"train-{mpi}", "--tp", 1, "--steps", steps)
        assert status == 0, errors

    attempts = client.view("attempts", "train")
    assert sorted(row["ops"] for row in attempts) == [2 * n * OPS_PER_STEP for n in (1, 2)]
    assert len({row["token"] for row in attempts}) == 2


def test_lammps_sends_equal_open_mpis_own_count(cluster, tmp_path):
    if not shutil.which("lmp"):
        pytest.skip("LAMMPS is not installed")
    server = cluster.aggregator()
    rings = cluster.agent(server.address).rings
    (tmp_path / "melt").write_text(MELT)
    monitoring = {
        "OMPI_MCA_pml_monitoring_enable": 2,
        "OMPI_MCA_pml_monitoring_enable_output": 3,
        "OMPI_MCA_pml_monitoring_filename": tmp_path / "own",
    }
    env = watched(rings, "melt", **monitoring)
    status, _, errors = launch("openmpi", 8, "lmp", "-in", "melt", env=env, cwd=tmp_path)
    assert status == 0, errors

    expected = Counter()
    for path in tmp_path.glob("own.*.prof"):
        for src, dst, size in re.findall(r"^E\t(\d+)\t(\d+)\t(\d+) bytes", path.read_text(), re.M):
            expected[int(src), int(dst)] += int(size)
    assert len(expected) == 8 * 3  # Each corner of a cube has three neighbours.
    assert finished(server.client, "melt", rings)["dropped"] == 0
    assert matrix_bytes(server.client, "melt", "--op", "send") == expected


@each_mpi
def test_the_job_is_the_same_whatever_becomes_of_its_records(cluster, tmp_path, mpi):
    steps, slots = 4, 16
    rings = tmp_path / "node-0-rings"

    def train(env):
        return launch(mpi, 2, TEST / f"train-{mpi}", "--tp", 1, "--steps", steps, env=env)

    alone = train({})
    assert alone[0] == 0 and alone[1].startswith("loss ")
    assert train(watched(rings, "off", COMMWATCH_DISABLE=1)) == alone
    assert train(watched("/dev/null/rings", "nowhere")) == alone
    assert not rings.exists()
    assert train(watched(rings, "late")) == alone
    assert train(watched(rings, "full", COMMWATCH_RING_SIZE=slots * 128)) == alone

    # Only now does an agent come. Each step is a record too, and a ring held one of those.
    server = cluster.aggregator()
    cluster.agent(server.address)
    late, full = (finished(server.client, job, rings) for job in ("late", "full"))
    assert (late["ops"], late["dropped"]) == (2 * steps * OPS_PER_STEP, 0)
    assert full["ops"] == 2 * (slots - 1)
    assert full["dropped"] == 2 * (steps * (OPS_PER_STEP + 1) - slots)


@each_mpi
def test_a_failing_jobs_status_and_message_are_its_own(tmp_path, mpi):
    env = watched(tmp_path, "wrong", OMPI_MCA_odls_base_sigkill_timeout=0)
    status, _, errors = launch(mpi, 1, TEST / f"train-{mpi}", "--tp", 3, env=env)
    assert status == 2 and "usage: train" in errors
