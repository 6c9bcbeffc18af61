"""Ranks, attempts and names under PyTorch's own launchers."""

import socket

import pytest

pytestmark = pytest.mark.heavy

# Ten all-reduces. In torchrun's first attempt, rank 1 dies after six.
SCRIPT = """
import os, torch, torch.distributed as dist

def work(rank):
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT")
    meeting = f"file://{os.getcwd()}/meeting-{restarts}"
    dist.init_process_group("gloo", init_method=meeting, rank=rank, world_size=2)
    for call in range(10):
        if (call, rank, restarts) == (6, 1, "0"):
            os._exit(3)
        dist.all_reduce(torch.ones(8))
    dist.destroy_process_group()

if __name__ == "__main__":
    if "RANK" in os.environ:
        work(int(os.environ["RANK"]))
    else:
        torch.multiprocessing.spawn(work, nprocs=2)
"""


def launch(client, folder, *command, job="train.py", **env):
    (folder / "train.py").write_text(SCRIPT)
    client.run(
        "run", "--", *command, "train.py", cwd=folder, env={"GLOO_SOCKET_IFNAME": "lo"} | env
    )
    ranks = client.view("ranks", job)
    assert [(row["rank"], row["state"], row["ops"]) for row in ranks] == [
        (0, "exited", 10),
        (1, "exited", 10),
    ]
    return [(row["state"], row["ranks"]) for row in client.view("attempts", job)]


def test_a_restart_by_torchrun_is_a_new_attempt(local, tmp_path, torch_python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--max-restarts=1", "--master-addr=127.0.0.1", f"--master-port={port}"]
    assert launch(local, tmp_path, *torchrun) == [("failed", 2), ("finished", 2)]


def test_ranks_that_one_slurm_task_spawns_keep_their_own_numbers(local, tmp_path, torch_python):
    one_task = {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_JOB_ID": 7}
    assert launch(local, tmp_path, torch_python, job="slurm-7", **one_task) == [("finished", 2)]
