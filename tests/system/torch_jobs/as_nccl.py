"""Makes gloo pass for NCCL, on four ranks. The first argument says whether it has the plugin."""

import os
import sys
import time

import torch
import torch.distributed as dist
from commwatch.torch import _groups
from torch.distributed.device_mesh import init_device_mesh

rank = int(os.environ["RANK"])
_groups.backends_of = lambda process_group: {"cpu": "nccl"}
library = torch.library.Library("c10d", "IMPL")


def join():
    # As under torch.multiprocessing.spawn, only PyTorch knows the rank.
    del os.environ["RANK"], os.environ["WORLD_SIZE"]
    dist.init_process_group("gloo", sys.argv[-1], rank=rank, world_size=4)


def with_plugin():
    """Calls the real plugin from inside the backend, and makes communicators when PyTorch would."""
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    from nccl_host import Host

    host, communicators, counts = Host(), {}, {}

    def communicator(kind, members):
        key = kind + sum(16 << member for member in members)
        if key not in communicators:
            communicators[key] = host.init(key, len(members), members.index(rank), None)
        return communicators[key]

    def report(context, function, peer):
        seq = counts[context, function] = counts.get((context, function), -1) + 1
        (task,) = host.issue(context, (function, seq, 1, peer, 1))
        stamp = time.time_ns()
        host.stop_channel(host.start_channel(context, task, 0, stamp), stamp + 64)

    def intercept(operator, function):
        original = torch.library.get_kernel("c10d::" + operator, "CPU")

        def kernel(keys, tensors, boxed, *args):
            members = dist.get_process_group_ranks(dist.ProcessGroup.unbox(boxed))
            if function == "AllReduce":
                report(communicator(1, members), function, 0)
            else:
                ends = sorted([rank, members[args[0]]])
                report(communicator(2, ends), function, 1 - ends.index(rank))
            return original.call_boxed(keys, tensors, boxed, *args)

        library.impl(operator, kernel, "CPU", with_keyset=True)

    for operator, function in ("allreduce_", "AllReduce"), ("send", "Send"), ("recv_", "Recv"):
        intercept(operator, function)

    # With a device given, the world's communicator is made together with its group.
    describe = dist.ProcessGroup._set_group_desc
    dist.ProcessGroup._set_group_desc = lambda *args: (
        describe(*args),
        communicator(1, [0, 1, 2, 3]),
    )
    join()
    communicator(3, [0, 1, 2, 3])  # Another library's.
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=1)
    for _ in range(3):
        # Rank 0 is the first of two in both, and uses them in the other order than it made them.
        for dimension in "tp", "dp":
            dist.all_reduce(torch.ones(1), group=mesh.get_group(dimension))
        if rank in (1, 2):
            dist.send(torch.ones(1), 2) if rank == 1 else dist.recv(torch.ones(1), 1)
        optimizer.step()
    for context in communicators.values():
        host.finalize(context)


def stuck_in_loader():
    time.sleep(600)


def without_plugin():
    """gloo's Flight Recorder stands in for NCCL's. Rank 3 never makes its sixth call."""
    c10d = torch._C._distributed_c10d
    c10d._dump_nccl_trace = c10d._dump_fr_trace
    join()
    pair = [dist.new_group([0, 1]), dist.new_group([2, 3])][rank // 2]
    for number in range(6):
        if (rank, number) == (3, 5):
            stuck_in_loader()
        dist.all_reduce(torch.ones(4), group=pair)
        dist.all_reduce(torch.ones(8))


globals()[sys.argv[1]]()
