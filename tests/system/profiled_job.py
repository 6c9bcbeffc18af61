"""A gloo job under PyTorch's profiler, with a rank that is slow. Arguments: folder, rank, world."""

import sys
import time

import torch
import torch.distributed as dist
from torch.profiler import profile, schedule, tensorboard_trace_handler

SLOW, ACTIVE, CYCLES = 1, 6, 2

folder, rank, world = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=world)
pair = [dist.new_group([first, first + 1]) for first in range(0, world, 2)][rank // 2]
with profile(
    schedule=schedule(wait=0, warmup=1, active=ACTIVE, repeat=CYCLES),
    on_trace_ready=tensorboard_trace_handler(f"{folder}/traces", use_gzip=True),
    record_shapes=True,
) as profiler:
    for _ in range(CYCLES * (ACTIVE + 1)):
        time.sleep(0.15 if rank == SLOW else 0.03)
        dist.all_reduce(torch.ones(256), group=pair)
        dist.all_gather([torch.empty(100) for _ in range(world)], torch.ones(100))
        dist.broadcast(torch.ones(50, dtype=torch.int64), 0)
        dist.all_to_all_single(torch.empty(8 * world), torch.ones(8 * world))
        for work in [dist.all_reduce(torch.ones(1024), async_op=True) for _ in range(3)]:
            work.wait()
        dist.barrier()
        profiler.step()
dist.destroy_process_group()
