"""Short jobs. The first argument names one; what it returns goes into RANK.json."""

import gc
import json
import os
import sys
import threading
import time
import traceback
import weakref
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

rank, size, meeting = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), sys.argv[-1]


def join(suffix="", **options):
    dist.init_process_group("gloo", meeting + suffix, rank=rank, world_size=size, **options)


def reduce(count=1, **options):
    return dist.all_reduce(torch.ones(count), **options)


def optimizer(kind=torch.optim.SGD):
    weight = torch.nn.Parameter(torch.ones(2))
    weight.grad = torch.ones(2)
    return kind([weight], lr=0.1)


class Wrapping(torch.optim.SGD):
    def step(self):
        self.inner.step()
        super().step()


def optimizers():
    """Iteration N makes three all-reduces of N + 1 elements."""
    import commwatch.torch

    join()
    first, second = optimizer(), optimizer(Wrapping)
    second.inner = optimizer()
    compiled = torch.compile(first.step, backend="eager")
    for number in range(8):
        if number == 6:
            commwatch.torch.step(100)
        if number == 7:
            commwatch.torch.step()
        for _ in range(3):
            reduce(number + 1)
        (compiled if number in (3, 4) else first.step)()
        second.step()


def sharded():
    """Three steps of each kind of FSDP, the second on a mesh of 2 by 2."""
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

    def train(model):
        step, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
        for _ in range(3):
            loss = model(torch.randn(4, 16)).square().mean()
            loss.backward()
            step.step()
            step.zero_grad()
            losses.append(loss.item().hex())
        return losses

    join()
    torch.manual_seed(rank)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp_shard", "tp"))
    first = FullyShardedDataParallel(torch.nn.Linear(16, 8), device_id=torch.device("cpu"))
    second = fully_shard(torch.nn.Linear(16, 4), mesh=mesh["dp_shard"])
    return train(first) + train(second)


class Numbers(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        optimizer().step()
        return index


def lifetime():
    """Data-loader workers, a fork, a second world, and work that nobody waits for."""
    join()
    pair = dist.new_group([0, 1], group_desc="PIPELINE_MODEL_PARALLEL_GROUP")
    for _ in torch.utils.data.DataLoader(Numbers(), num_workers=1):
        reduce(1, group=pair)
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    groups = [weakref.ref(pair), weakref.ref(dist.group.WORLD)]
    del pair
    dist.destroy_process_group()
    gc.collect()
    freed = [group() is None for group in groups]

    join("-again")
    init_device_mesh("cpu", (2,), mesh_dim_names=("dp",))
    reduce(2)
    time.sleep(0.3 * rank)
    reduce(3, async_op=True)
    return freed, [thread.name for thread in threading.enumerate()]


def endings():
    """Each rank ends in its own way."""
    join()
    dist.barrier()
    dist.destroy_process_group()
    [lambda: sys.exit(0), lambda: os._exit(0), lambda: sys.exit(3), lambda: 1 / 0][rank]()


def timeout():
    """Rank 0 gives up on a group, and goes on in another."""
    join()
    hasty = dist.new_group(timeout=timedelta(seconds=1))
    errors = []
    for asynchronous in () if rank else (False, True):
        try:
            work = reduce(group=hasty, async_op=asynchronous)
            work.wait()
        except Exception as error:
            errors.append([type(error).__name__, "_gloo.py" in traceback.format_exc()])
    dist.barrier()
    return errors


def windows():
    """Steps that compute during an all-reduce, and profilers of the script's own among them."""
    join()
    step, matrix, seen, spans = optimizer(), torch.ones(300, 300), [], {}

    def profile():
        with torch.profiler.profile() as profiler:
            torch.ones(5).cumsum(0)
        seen.append(sum(event.name == "aten::cumsum" for event in profiler.events()))

    scheduled = torch.profiler.profile(schedule=torch.profiler.schedule(wait=0, warmup=2, active=1))
    for number in range(14):
        if number == 4:
            with torch.profiler.record_function("around"):
                profile()
        if number == 6:
            (other := threading.Thread(target=profile)).start()
            time.sleep(0.3)
        if number == 7:
            other.join()
        if number == 9:
            scheduled.start()
        work = reduce(100000, async_op=True)
        began = time.time_ns()
        matrix @ matrix
        spans[number] = began, time.time_ns()
        work.wait()
        if number in (9, 10):
            scheduled.step()
        if number == 11:
            scheduled.stop()
            seen.append(sum(event.name == "aten::mm" for event in scheduled.events()))
        step.step()
    return seen, spans


Path(f"{rank}.json").write_text(json.dumps(globals()[sys.argv[1]]()))
if sys.argv[1] == "lifetime":
    sys.exit()
