"""Imports PyTorch once, which takes seconds, and forks the ranks of any number of jobs.

Each line of input is a job: {"script", "args", "ranks", "env", "folder", "watched"}. A rank leaves
its pid, output and exit status in the folder.
"""

import gc
import json
import os
import runpy
import sys
import time
from pathlib import Path

import torch
import torch._dynamo
import torch.distributed.fsdp

ENDS = "*.done", "*.status"

torch.compile(lambda x: x + 1, backend="aot_eager")(torch.ones(1))  # For all that it imports.
gc.freeze()


def become_rank(job, rank):
    folder = Path(job["folder"])
    log = os.open(folder / f"{rank}.log", os.O_WRONLY | os.O_CREAT, 0o644)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.chdir(folder)
    os.environ.update(job["env"], RANK=str(rank), WORLD_SIZE=str(job["ranks"]))
    if job["watched"]:
        import commwatch.torch  # noqa: F401
    sys.argv = [job["script"], *job["args"]]
    runpy.run_path(job["script"], run_name="__main__")
    # Taking an interpreter apart costs a second. A script that wants that calls sys.exit().
    (folder / f"{rank}.done").touch()
    while len({path.stem for kind in ENDS for path in folder.glob(kind)}) < job["ranks"]:
        time.sleep(0.02)
    os._exit(0)


def attend(job):
    ranks = {}
    for rank in range(job["ranks"]):
        if not (pid := os.fork()):
            become_rank(job, rank)
        ranks[pid] = rank
        Path(job["folder"], f"{rank}.pid").write_text(str(pid))
    while ranks:
        pid, status = os.wait()
        status = os.waitstatus_to_exitcode(status)
        Path(job["folder"], f"{ranks.pop(pid)}.status").write_text(f"{status}\n")
    os._exit(0)


for line in sys.stdin:
    if not os.fork():
        attend(json.loads(line))
