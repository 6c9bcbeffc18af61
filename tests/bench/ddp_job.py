"""Trains a small transformer with DDP on gloo, once for each letter of a plan: w for watched, u for
unwatched. Prints a line of JSON for each run. Needs PyTorch.

Usage: ddp_job.py PLAN STEPS. Runs are forked, so that PyTorch is loaded only once.
"""

import gc
import json
import os
import sys
import tempfile
import time
from typing import Any

import torch
import torch.distributed as dist
from programs import OUT

RANKS, WARM_UP = 2, 2
LAYERS, WIDTH, WORDS, TOKENS = 4, 512, 4096, 256


def make_model() -> Any:
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
    ends = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Linear(WIDTH, WORDS)
    return torch.nn.Sequential(ends[0], encoder, ends[1])


def train(rank: int, store: str, steps: int) -> dict[str, int]:
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=RANKS)
    model = torch.nn.parallel.DistributedDataParallel(make_model())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    words = torch.randint(WORDS, (2, TOKENS // 2))

    def take_steps(count: int) -> dict[str, int]:
        for _ in range(count):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                model(words).flatten(0, 1), words.flatten()
            ).backward()
            optimizer.step()
        return {"ns": time.monotonic_ns(), "cpu_ns": time.process_time_ns()}

    before, after = take_steps(WARM_UP), take_steps(steps)
    dist.barrier()  # So that no rank leaves while the other still receives.
    return {"began_ns": before["ns"]} | {name: after[name] - before[name] for name in before}


def run(is_watched: bool, steps: int) -> list[dict[str, int]]:
    read, write = os.pipe()
    with tempfile.TemporaryDirectory() as folder, open(read) as answers:
        os.environ["COMMWATCH_ATTEMPT"] = folder
        for rank in range(RANKS):
            if not os.fork():
                if is_watched:
                    __import__("commwatch.torch")
                figures = train(rank, f"{folder}/store", steps)
                os.write(write, f"{json.dumps(figures)}\n".encode())
                os._exit(0)
        os.close(write)
        if any([os.wait()[1] for _ in range(RANKS)]):
            raise SystemExit("a rank failed")
        return [json.loads(line) for line in answers]


def main() -> None:
    plan, steps = sys.argv[1], int(sys.argv[2])
    __import__("torch._dynamo")
    sys.path.append(str(OUT / "lib/python"))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    gc.freeze()  # Or a pass over all of PyTorch's objects would fall into some of the short runs.
    for letter in plan:
        print(json.dumps(run(letter == "w", steps)), flush=True)


if __name__ == "__main__":
    main()
