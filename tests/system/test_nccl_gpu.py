"""Rings that the NCCL plugin wrote on a real GPU, against PyTorch's profiler in the same run.

`./run gpu-check` makes the recordings. Until one exists, only the means of checking are tested.
"""

import json
import os
import statistics
import struct
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import nccl_host
import pytest
from harness import ROOT, environment, wait_for

US = 1000
JOB = "gpu-check"
NAMED = os.environ.get("COMMWATCH_GPU_RECORDING")
RECORDINGS = [Path(NAMED)] if NAMED else sorted((ROOT / "tests/gpu/recordings").glob("*.tar.gz"))


def replay(cluster, rings):
    """A client of a store that has all of those rings."""
    aggregator = cluster.aggregator()
    folder = cluster.agent(aggregator.address).rings
    paths = list(rings.iterdir())
    for path in paths:
        path.rename(folder / path.name)

    def has_all():
        ranks = aggregator.client.view("ranks", JOB) if aggregator.client.job(JOB) else []
        return [row["state"] for row in ranks] == ["exited"] * len(paths)

    wait_for(has_all, "every rank to have left in good order")
    return aggregator.client


def pair_with_kernels(truth, lines):
    """For each call: its phase, its operations, and its kernel's length by the profiler."""
    ops = [line for line in lines if line["type"] == "op" and line["rank"] == truth["rank"]]
    ops.sort(key=lambda op: op["enqueue_ns"])
    assert len(truth["kernels_ns"]) == len(truth["calls"]), "the profiler missed or added kernels"
    for call, kernel_ns in zip(truth["calls"], truth["kernels_ns"], strict=True):
        own, ops = ops[: len(call["ops"])], ops[len(call["ops"]) :]
        assert sorted([op["op"], op["bytes"]] for op in own) == sorted(call["ops"])
        yield call["phase"], own, kernel_ns
    assert ops == []


def check_times(calls):
    """A kernel begins a little before its first stamp, and much before if ranks share the GPU and
    its turn ends there. After an all-to-all NCCL's stamps may be wrong, and must be left out."""
    shortfalls = []
    for phase, ops, kernel_ns in calls:
        timed = [op for op in ops if op["end_ns"] > op["start_ns"]]
        assert timed or phase == "all-to-all", ops
        for op in timed:
            assert op["end_ns"] - op["start_ns"] <= kernel_ns * 1.001 + 5 * US, (phase, op)
        if phase != "all-to-all":
            shortfalls.append(kernel_ns - (timed[0]["end_ns"] - timed[0]["start_ns"]))
    print(f"stamps are {statistics.median(shortfalls) / US} us shorter than kernels at the median")
    assert statistics.median(shortfalls) <= 25 * US


def check(client, truths):
    lines = [json.loads(line) for line in client.run("export", JOB).stdout.splitlines()]
    devices = {line["rank"]: line.get("device_uuid") for line in lines if line["type"] == "rank"}
    rows = {(r["rank"], r["op"], r["seq"]): r for r in client.view("ops", JOB)}
    for truth in truths:
        rank, late_rank = truth["rank"], truth["late_rank"]
        assert devices[rank] == "GPU-" + truth["uuid"].removeprefix("GPU-")
        calls = list(pair_with_kernels(truth, lines))
        check_times(calls)
        late = [rows[rank, op["op"], op["seq"]] for phase, (op, *_), _ in calls if phase == "late"]
        assert {row["waited_for"] for row in late} == {late_rank} or rank == late_rank
    cells = client.view("matrix", JOB, "--op", "all_reduce")
    assert {cell["src"] for cell in cells} == {truth["rank"] for truth in truths}
    assert {(cell["transport"], cell["basis"]) for cell in cells} == {("tcp", "measured")}
    assert all(cell["bandwidth_gb_s"] > 0 for cell in cells)


def ring_version(path):
    with path.open("rb") as ring:
        return struct.unpack("<8xI", ring.read(12))[0]


def record_with_the_test_host(folder):
    """Two ranks, of which the second is 3 ms late. Returns what a profiler would have seen."""
    script = f"""
import ctypes, os, sys
from nccl_job import MS, Plan, Rank
from harness import TEST
ctypes.CDLL(TEST / "libfake-cuda.so").fake_cuda_set_device(0)
rank = Rank(Plan({time.monotonic_ns()}, ranks=2), int(os.environ["RANK"]))
begin_ns = rank.plan.begin_ns
task, channels = rank.start(rank.world, ("AllReduce", 0, 256, 0, 2), begin_ns + 3 * MS * rank.rank)
rank.send(rank.world, task, 1 - rank.rank, begin_ns + 3 * MS + MS // 10, MS // 2)
rank.stop(channels, begin_ns + 4 * MS)
"""
    env = {"COMMWATCH_RINGS": folder, "COMMWATCH_JOB": JOB, "WORLD_SIZE": 2}
    for rank in range(2):
        command, here = [sys.executable, "-S", "-c", script], Path(__file__).parent
        rank_env = environment(RANK=rank, **env, **nccl_host.environment())
        subprocess.run(command, env=rank_env, cwd=here, check=True)
    same = {"late_rank": 1, "uuid": "00010203-0405-0607-0809-0a0b0c0d0e0f"}
    same["calls"] = [{"phase": "late", "ops": [["all_reduce", 1024]]}]
    return [same | {"rank": r, "kernels_ns": [(4004 - 3000 * r) * US]} for r in range(2)]


@pytest.mark.parametrize("recording", RECORDINGS or [None], ids=lambda path: path and path.name)
def test_recording_from_a_real_gpu(cluster, tmp_path, recording):
    if not recording:
        pytest.skip("the plugin has not met a GPU; './run gpu-check' records one")
    folder = tmp_path / "recording"
    with tarfile.open(recording) as tar:
        for member in tar:
            name = Path(member.name)
            path = folder / ("rings" if name.suffix == ".ring" else "") / name.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tar.extractfile(member).read())
    record_with_the_test_host(tmp_path / "today")
    versions = [ring_version(next(f.iterdir())) for f in (folder / "rings", tmp_path / "today")]
    assert versions[0] == versions[1], "the ring's layout has changed, so record it again"
    truths = [json.loads(path.read_text()) for path in sorted(folder.glob("rank-*.json"))]
    check(replay(cluster, folder / "rings"), truths)


def test_the_check_passes_what_is_right_and_nothing_else(cluster, tmp_path):
    truths = record_with_the_test_host(tmp_path / "rings")
    client = replay(cluster, tmp_path / "rings")
    check(client, truths)
    for wrong in (
        {"kernels_ns": [3900 * US]},
        {"kernels_ns": [4100 * US]},
        {"late_rank": 2},
        {"uuid": "0"},
        {"calls": [{"phase": "late", "ops": [["all_reduce", 512]]}]},
    ):
        with pytest.raises(AssertionError):
            check(client, [truths[0] | wrong, truths[1]])


@pytest.mark.heavy
def test_the_job_runs_on_gloo(torch_python, tmp_path):
    command = [torch_python, ROOT / "tests/gpu/record.py", "--rehearse", tmp_path]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    with tarfile.open(archive) as tar:
        truths = [json.load(tar.extractfile(f"rank-{rank}.json")) for rank in range(3)]
    assert [len(truth["calls"]) for truth in truths] == [55, 55, 50]
