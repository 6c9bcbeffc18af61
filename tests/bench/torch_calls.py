"""What the PyTorch collector adds to a call, beside a plain Python hook. Needs PyTorch.

The groups have one rank, so that no peer's timing hides the cost. Each figure is CPU time of the
whole process, gloo's threads included, in the best of several turns.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from programs import OUT

CALLS, TURNS = 400, 12
CASES = "gloo, blocking", "gloo, async as in DDP", "NCCL with the plugin", "optimizer step"


def best_us(call: Callable[[], object]) -> float:
    turns = []
    for _ in range(TURNS):
        began = time.process_time_ns()
        for _ in range(CALLS):
            call()
        turns.append((time.process_time_ns() - began) / CALLS / 1000)
    return min(turns)


def hook_plainly() -> Any:
    """The obvious way to learn the same of each call."""
    operator, records = torch.ops.c10d.allreduce_.default, []
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def kernel(keys: Any, tensors: Any, boxed: Any, *args: Any) -> Any:
        group = dist.ProcessGroup.unbox(boxed)
        size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
        record = [group.group_name, dist.get_process_group_ranks(group), size, time.monotonic_ns()]
        records.append(record)
        result = operator.redispatch(keys & below, tensors, boxed, *args)
        future = dist.Work.unbox(result[1]).get_future()
        future.add_done_callback(lambda _: record.append(time.monotonic_ns()))
        return result

    library = torch.library.Library("c10d", "IMPL")
    library.impl("allreduce_", kernel, "BackendSelect", with_keyset=True)
    return library


def pass_for_nccl(group: Any) -> None:
    """As a group is once it has found its communicator among the plugin's."""
    nccl, groups = sys.modules["commwatch.torch._nccl"], sys.modules["commwatch.torch._groups"]
    ours = groups.find(group)
    channel = nccl.NcclChannel(ours.membership, "bench", groups.registry.nccl, "nccl")
    channel.probes[nccl._WHOLE] = nccl._PROBES
    ours.channels["cpu"] = channel


def measure(how: str) -> list[float]:
    library = hook_plainly() if how == "plain" else None
    if how == "commwatch":
        __import__("commwatch.torch")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    idle = dist.new_group(backend="fake")  # Like NCCL's, its calls return without a thread's help.
    if how == "commwatch":
        pass_for_nccl(idle)
    tensor = torch.ones(4)
    optimizer = torch.optim.SGD([torch.nn.Parameter(tensor)], lr=0.1)
    costs = [
        best_us(lambda: dist.all_reduce(tensor)),
        best_us(lambda: dist.all_reduce(tensor, async_op=True).wait()),
        best_us(lambda: dist.all_reduce(tensor, group=idle)),
        best_us(optimizer.step),
    ]
    del library
    return costs


def measure_in_child(how: str) -> list[float]:
    read, write = os.pipe()
    if not (child := os.fork()):
        os.write(write, " ".join(map(str, measure(how))).encode())
        os._exit(0)
    os.close(write)
    os.waitpid(child, 0)
    with open(read) as file:
        return [float(word) for word in file.read().split()]


def main() -> None:
    for module in "torch._dynamo", "torch.testing._internal.distributed.fake_pg":
        __import__(module)
    sys.path.append(str(OUT / "lib/python"))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Wake-ups across cores vary widely.
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    costs: dict[str, list[list[float]]] = {"none": [], "plain": [], "commwatch": []}
    for _ in range(3):
        for how, runs in costs.items():
            with tempfile.TemporaryDirectory() as rings:
                os.environ["COMMWATCH_RINGS"] = rings
                runs.append(measure_in_child(how))
    alone, plain, ours = ([*map(min, *runs)] for runs in costs.values())
    print(f"PyTorch {torch.__version__}, us of CPU a call")
    print(f"{'':24}{'unwatched':>10}{'plain hook adds':>17}{'commwatch adds':>16}")
    for case, base, hooked, watched in zip(CASES, alone, plain, ours, strict=True):
        hook = f"{hooked - base:.1f}" if case != CASES[-1] else "-"
        print(f"{case:24}{base:10.1f}{hook:>17}{watched - base:16.1f}")


if __name__ == "__main__":
    main()
