"""Trains a small transformer with DDP on gloo, a step whenever it is told to. Needs PyTorch.

Each line of input, `watched FOLDER` or `unwatched FOLDER`, starts a job. Its ranks connect to
FOLDER/turns, send their process ids, and take a step for each `s` that they receive. They are
forked, so that PyTorch is loaded only once.
"""

import ctypes
import gc
import os
import random
import signal
import socket
import sys
from typing import Any

import torch
import torch.distributed as dist
from paced_jobs import RANKS
from programs import OUT

LAYERS, WIDTH, WORDS, TOKENS = 4, 512, 4096, 256
HEAP_BYTES = 512 << 20


def make_model() -> Any:
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
    ends = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Linear(WIDTH, WORDS)
    return torch.nn.Sequential(ends[0], encoder, ends[1])


def stir_heap() -> None:
    """Forked ranks would all have one layout on each side, whose luck no mean takes out."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    sizes = [int(2 ** random.uniform(4, 16)) for _ in range(random.randrange(200, 2000))]
    for block in random.sample([libc.malloc(size) for size in sizes], len(sizes) // 2):
        libc.free(block)


def grow_heap() -> None:
    """If glibc keeps it, no step pays for fresh memory, which is slow in a virtual machine."""
    blocks = [bytearray(1 << 16) for _ in range(HEAP_BYTES >> 16)]
    blocks.clear()


def train(rank: int, folder: str, link: socket.socket) -> None:
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    model = torch.nn.parallel.DistributedDataParallel(make_model())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    words = torch.randint(WORDS, (2, TOKENS // 2))
    link.sendall(str(os.getpid()).encode())
    while link.recv(1) == b"s":
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten()).backward()
        optimizer.step()
        link.sendall(b"s")
    dist.barrier()  # So that no rank leaves while the other still receives.


def be_rank(rank: int, side: str, folder: str) -> None:
    link = socket.socket(socket.AF_UNIX)
    link.connect(f"{folder}/turns")
    os.environ["COMMWATCH_ATTEMPT"] = folder
    if side == "watched":
        __import__("commwatch.torch")
    stir_heap()
    grow_heap()
    train(rank, folder, link)
    os._exit(0)


def main() -> None:
    __import__("torch._dynamo")
    sys.path.append(str(OUT / "lib/python"))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    gc.freeze()  # Or a pass over all of PyTorch's objects would fall into some of the short runs.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        for rank in range(RANKS):
            if not os.fork():
                be_rank(rank, *line.rstrip("\n").split(" ", 1))


if __name__ == "__main__":
    main()
