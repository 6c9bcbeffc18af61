"""Trains a tiny model with DDP on gloo, under torchrun. Each layer's gradients make one bucket.

Usage: buckets_job.py LAYERS STEPS
"""

import sys

import torch
import torch.distributed as dist

WIDTH = 64

layers, steps = map(int, sys.argv[1:])
dist.init_process_group("gloo")
linear = (torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(layers))
model = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Sequential(*linear), bucket_cap_mb=WIDTH * WIDTH * 4 / 2**20
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(steps):
    batch = torch.randn(16, WIDTH)
    optimizer.zero_grad()
    (model(batch) - batch).square().mean().backward()
    optimizer.step()
dist.destroy_process_group()
