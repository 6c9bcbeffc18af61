"""Makes every kind of call on two ranks, and writes down what each should be recorded as."""

import json
import os
import pickle
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

rank = int(os.environ["RANK"])
dist.init_process_group("gloo", sys.argv[1], rank=rank, world_size=2)
world, other = dist.group.WORLD, 1 - rank
expected, results = [], []


def floats(count):
    return torch.arange(count, dtype=torch.float32) + rank


def expect(op, size, peer=None, *tensors):
    expected.append([op, size, peer])
    results.extend(tensor.tolist() for tensor in tensors)


def collectives():
    dist.all_reduce(one := floats(3))
    expect("all_reduce", 12, None, one)
    dist.all_reduce(one := floats(5).double(), async_op=True).wait()
    expect("all_reduce", 40, None, one)
    with torch.inference_mode():
        dist.broadcast(one := floats(7), 1)
    expect("broadcast", 28, 1, one)
    dist.reduce(one := floats(2), 0)
    expect("reduce", 8, 0)
    dist.all_gather(many := [floats(4), floats(4)], floats(4))
    expect("all_gather", 32, None, *many)
    dist.all_gather_into_tensor(one := floats(12), floats(6))
    expect("all_gather", 48, None, one)
    dist.reduce_scatter_tensor(one := floats(5), floats(10))
    expect("reduce_scatter", 40, None, one)
    dist.gather(floats(3), [floats(3), floats(3)] if rank else None, 1)
    expect("gather", 12, 1)
    dist.scatter(one := floats(9), None if rank else [floats(9), floats(9)], 0)
    expect("scatter", 36, 0, one)
    dist.all_to_all_single(one := floats(8), floats(8))
    expect("alltoall", 32, None, one)
    dist.all_to_all_single(one := floats(6 if rank else 2), floats(4), [1 + 2 * rank] * 2, [1, 3])
    expect("alltoallv", 16, None, one)
    dist.barrier()
    expect("barrier", None)
    dist.monitored_barrier()
    expect("barrier", None)
    dist.all_reduce(floats(4).to_sparse())
    expect("all_reduce", None)


def messages():
    (dist.recv if rank else dist.send)(one := floats(11), other)
    expect("recv" if rank else "send", 44, other, one)
    dist.send(floats(13), 0) if rank else dist.recv(floats(13))
    expect("send" if rank else "recv", 52, other)
    batch = [dist.P2POp(dist.isend, floats(2), other), dist.P2POp(dist.irecv, floats(2), other)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    expect("send", 8, other)
    expect("recv", 8, other)


def compound():
    with dist.distributed_c10d._coalescing_manager():
        dist.all_reduce(floats(3))
        dist.all_reduce(one := floats(4))
    expect("all_reduce", 28, None, one)
    dist.broadcast_object_list(words := [f"from {rank}"], 0)
    results.append(words)
    expect("broadcast", 8, 0)
    expect("broadcast", len(pickle.dumps("from 0")), 0)
    expect("all_reduce", 24, None, functional.all_reduce(floats(6), "sum", world) + 0)
    expect("all_gather", 56, None, functional.all_gather_tensor(floats(7), 0, world) + 0)
    scattered = functional.reduce_scatter_tensor(floats(16), "sum", 0, world)
    expect("reduce_scatter", 64, None, scattered + 0)


def compiled():
    graphs = []

    def backend(graph, inputs):
        graphs.append(len(graph.graph.nodes))
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    @torch.compile(backend=backend, fullgraph=True)
    def whole(tensor):
        dist.all_reduce(doubled := tensor * 2)
        return doubled + 1

    @torch.compile(backend=backend)
    def broken(tensor):
        dist.all_reduce(doubled := tensor * 2, async_op=True).wait()
        return doubled + 1

    for _ in range(2):
        expect("all_reduce", 68, None, whole(floats(17)))
        expect("all_reduce", 76, None, broken(floats(19)))
    results.append(graphs)


def refused():
    for attempt in lambda: dist.broadcast(floats(1), 5), lambda: dist.all_gather([], floats(1)):
        try:
            attempt()
        except Exception as error:
            results.append([type(error).__name__, str(error).splitlines()[0]])


def late():
    """Rank 0 computes for a while, and then waits for rank 1."""
    dist.barrier()
    expect("barrier", None)
    time.sleep(0.6 * rank)
    work = dist.all_reduce(floats(250), async_op=True)
    time.sleep(0.2 * other)
    work.wait()
    expect("all_reduce", 1000)


for part in collectives, refused, messages, compound, compiled, late:
    part()
Path(f"{rank}.json").write_text(json.dumps({"expected": expected, "results": results}))
