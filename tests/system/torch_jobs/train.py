"""Trains a small model with DDP. Ranks 0 and 1 also form a pair, as do 2 and 3.

It knows nothing of commwatch. It stops after --steps, or once the file --until exists.
"""

import argparse
import json
import os
import re
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist


def wait_for_disk():
    time.sleep(600)


def match_for_ever():
    re.match("(a+)+$", "a" * 80 + "!")  # It never lets go of the GIL.


def raise_error():
    raise ValueError("a bad sample")


def be_killed():
    os.kill(os.getpid(), signal.SIGKILL)


parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100000)
parser.add_argument("--until", type=Path)
parser.add_argument("--init", default="env://")
parser.add_argument("--culprit", type=int)
parser.add_argument("--delay", type=float, default=0)
parser.add_argument("--fault", help="the function to call in step 5")
parser.add_argument("--out", type=Path, default=Path())
args = parser.parse_args()

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
is_first_try = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") == "0"
dist.init_process_group("gloo", args.init, rank=rank, world_size=size)
pair = [dist.new_group([first, first + 1]) for first in range(0, size, 2)][rank // 2]
torch.manual_seed(rank)
layers = torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

losses = []
for step in range(args.steps):
    time.sleep(0.04 + (args.delay if rank == args.culprit else 0))
    if rank == args.culprit and args.fault and step == 5 and is_first_try:
        globals()[args.fault]()
    batch = torch.randn(16, 32)
    dist.all_reduce(batch, group=pair)
    loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item().hex())
    if args.until:
        stop = torch.tensor([args.until.exists()], dtype=torch.int32)
        dist.broadcast(stop, 0)
        if stop:
            break

dist.barrier()
dump = getattr(torch._C._distributed_c10d, "_dump_fr_trace_json", lambda: '{"entries": null}')
result = {"losses": losses, "entries": json.loads(dump())["entries"]}
(args.out / f"{rank}.json").write_text(json.dumps(result))
dist.destroy_process_group()
