"""Which rank and device the NCCL plugin takes a communicator's member for; fork and exit."""

import json
import sys
from pathlib import Path

import nccl_host
import pytest
from harness import BIN, MPIRUN, TEST, wait_for

PRELUDE = f"""
import ctypes, os, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from nccl_host import Host
cuda = ctypes.CDLL({str(TEST / "libfake-cuda.so")!r})
host = Host()

def join(device, id, size, rank):
    cuda.fake_cuda_set_device(device)
    context = host.init(id, size, rank, None)
    host.run_at_once(context)
    return context
"""


def program(body):
    return ["env", f"LD_PRELOAD={nccl_host.HOST}", sys.executable, "-S", "-c", PRELUDE + body]


def members(client, job="j"):
    return {row["group"]: sorted(row["ranks"]) for row in client.view("groups", job)}


def uuid_of(device):
    digits = bytes(range(16 * device, 16 * device + 16)).hex()
    return f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def processes(client, job="j"):
    """The lines of the export that describe ranks."""
    lines = map(json.loads, client.run("export", job).stdout.splitlines())
    return {line["rank"]: line for line in lines if line["type"] == "rank"}


@pytest.mark.parametrize("launcher", [{}, {"SLURM_PROCID": 0, "SLURM_NTASKS": 1}])
def test_one_process_with_four_gpus(local, launcher):
    body = """
for rank in 2, 0, 3, 1:
    join(rank, 1, 4, rank)
for device, rank in (3, 0), (1, 1):
    join(device, 2, 2, rank)
"""
    local.run("run", "--job", "j", "--", *program(body), env=launcher)
    assert members(local) == {"0x1": [0, 1, 2, 3], "0x2": [1, 3]}
    assert local.job("j")["state"] == "finished"
    for rank, line in processes(local).items():
        assert (line["device_uuid"], line["device_pci"]) == (
            uuid_of(rank),
            f"0000:{rank + 1}b:00.0",
        )
        assert line["versions"]["nccl"] == "2.28.9"


def test_members_that_come_one_after_another_are_different_ranks(local):
    body = "for rank in range(3): host.finalize(join(rank, 1, 3, rank))"
    local.run("run", "--job", "j", "--", *program(body))
    assert sorted(op["rank"] for op in local.view("ops", "j")) == [0, 1, 2]


def test_a_copy_to_self_leaves_the_time_in_communication_known(local):
    body = 'host.issue(join(0, 1, 1, 0), ("Send", 0, 1, 0, 1), ("Recv", 0, 1, 0, 1))'
    local.run("run", "--job", "j", "--", *program(body))
    assert [row["communication_us"] for row in local.view("overlap", "j")] == [0.064]


def test_the_launchers_rank_holds_in_any_communicator(local):
    body = "join(0, 1, 2, 0); join(0, 2, 8, 3)"
    local.run("run", "--job", "j", "--", *program(body), env={"RANK": 5, "WORLD_SIZE": 8})
    assert members(local) == {"0x1": [5], "0x2": [5]}


def test_mpirun_with_two_gpus_in_each_process(cluster):
    body = """
for device in 0, 1:
    join(device, 1, 4, 2 * int(os.environ["OMPI_COMM_WORLD_RANK"]) + device)
"""
    aggregator = cluster.aggregator()
    rings = cluster.agent(aggregator.address).rings
    run = [BIN / "commwatch", "run", "--job", "j", "--rings", rings, "--"]
    assert cluster.start(*MPIRUN["openmpi"], "-np", 2, *run, *program(body)).popen.wait(60) == 0
    wait_for(lambda: (aggregator.client.job("j") or {}).get("ops") == 4, "four ranks in one job")
    assert members(aggregator.client) == {"0x1": [0, 1, 2, 3]}


def test_forked_ranks_without_a_launcher_are_one_job(local):
    body = """
for rank in range(3):
    if os.fork() == 0:
        join(rank, 1, 3, rank)
        join(rank, 2, 3, 2 - rank)
        sys.exit(0)
    assert os.wait()[1] == 0
"""
    local.run("run", "--job", "j", "--", *program(body))
    assert len(local.view("attempts", "j")) == 1
    assert sorted(op["rank"] for op in local.view("ops", "j")) == [0, 0, 1, 1, 2, 2]


def test_a_forked_child_leaves_its_parents_rank_alone(local):
    body = """
world = join(0, 1, 2, 1)
(task,) = host.issue(world, ("AllReduce", 1, 1, 0, 1))
stamp = host.virtual_time_now() + (1 << 60)
channel = host.start_channel(world, task, 0, stamp)
if os.fork() == 0:
    host.stop_channel(channel, stamp + 999)
    host.run_at_once(world, 2)
    host.finalize(world)
    sys.exit(0)
assert os.wait()[1] == 0
host.stop_channel(channel, stamp + 128)
"""
    local.run("run", "--job", "j", "--", *program(body))
    ops = sorted((op["seq"], round(op["elapsed_ms"] * 1e6)) for op in local.view("ops", "j"))
    assert (ops, local.job("j")["dropped"]) == ([(0, 64), (1, 128)], 0)


def test_what_a_neighbour_sends_is_in_the_ranks_own_cell(local):
    body = """
if os.fork() == 0:
    join(2, 1, 3, 2)
    sys.exit(0)
assert os.wait()[1] == 0
world = join(0, 1, 3, 0)
(task,) = host.issue(world, ("AllReduce", 1, 1, 0, 1))
channel = host.start_channel(world, task, 0, host.virtual_time_now() + (1 << 60))
origin = os.getpid()
if os.fork() == 0:
    join(1, 1, 3, 1)
    proxy_op = host.start_proxy_op(world, task, origin, 2, True)
    step = host.start_step(world, proxy_op)
    host.state(step, 9, 5_000_000)
    host.stop(step)
    host.stop(proxy_op)
    sys.exit(0)
assert os.wait()[1] == 0
host.stop_channel(channel, host.virtual_time_now() + (1 << 60))
"""
    local.run("run", "--job", "j", "--", *program(body))
    (cell,) = [
        cell for cell in local.view("matrix", "j") if cell["time_ms"] and cell["size_mb"] > 1
    ]
    assert (cell["src"], cell["dst"], cell["size_mb"]) == (0, 2, 5)
    assert len(local.view("attempts", "j")) == 1


@pytest.mark.parametrize(
    ("ending", "status", "state"),
    [
        ("pass", 0, "exited"),
        ("host.finalize(world); os._exit(0)", 0, "exited"),
        ("host.finalize(world); sys.exit(3)", 3, "died"),
        ("os._exit(0)", 0, "died"),
    ],
)
def test_how_a_rank_ends(local, ending, status, state):
    body = f"world = join(0, 1, 1, 0); {ending}"
    local.run("run", "--job", "j", "--", *program(body), status=status)
    assert [row["state"] for row in local.view("ranks", "j")] == [state]


def test_rccl_names_itself_and_its_device(local):
    local.run("run", "--job", "j", "--", *program("host.become_rccl(2); host.init(1, 2, 0, None)"))
    line = processes(local)[0]
    assert (line["collector"], line["device_uuid"]) == ("rccl", "GPU-" + "c" * 16)
    assert line["device_pci"] == "0000:c2:00.0"


def test_ranks_says_what_a_setting_leaves_out(local):
    env = {"COMMWATCH_NCCL_EVENTS": "kernels"}
    local.run("run", "--job", "j", "--", *program("join(0, 1, 2, 0)"), env=env)
    assert (
        'COMMWATCH_NCCL_EVENTS lacks \\"network'
        in local.run("ranks", "j", "--format", "json").stdout
    )
