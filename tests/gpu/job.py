"""One rank of the check on a real GPU: `job.py FOLDER BACKEND`. record.py starts it.

It makes one call at a time under PyTorch's profiler, so that each has one kernel. It leaves
FOLDER/rank-N.json, which says what was called and how long the profiler found each kernel to run.
"""

from __future__ import annotations

import datetime
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

LATE_RANK, LATE_S = 1, 0.2
APART_S = 0.05  # The stamps of a call this long ago cannot pass for those of the next.
REPEATS = 5
MEGABYTE = 1 << 20


class Job:
    def __init__(self, folder: Path, backend: str) -> None:
        self.rank, self.size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        self.on_gpu = backend == "nccl"
        self.calls: list[dict[str, Any]] = []
        self.device = torch.device("cpu")
        if self.on_gpu:
            self.device = torch.device("cuda", self.rank % torch.cuda.device_count())
            torch.cuda.set_device(self.device)
        dist.init_process_group(
            backend,
            init_method=f"file://{folder}/store",
            rank=self.rank,
            world_size=self.size,
            timeout=datetime.timedelta(seconds=90),
            device_id=self.device if self.on_gpu else None,
        )

    def ones(self, size_bytes: int) -> Any:
        return torch.ones(size_bytes // 4, device=self.device)

    def settle(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def call(self, phase: str, ops: list[tuple[str, int]], run: Callable[[], object]) -> None:
        """`ops` are the types and sizes that the plugin must report for it."""
        self.settle()
        run()
        self.settle()
        self.calls.append({"phase": phase, "ops": ops})

    def all_reduce(self, phase: str, size_bytes: int) -> None:
        data = self.ones(size_bytes)
        self.call(phase, [("all_reduce", size_bytes)], lambda: dist.all_reduce(data))
        if not bool((data == self.size).all()):
            sys.exit("an all-reduce gave a wrong sum")

    def collectives(self) -> None:
        for size_bytes in 1024, MEGABYTE, 32 * MEGABYTE:
            self.all_reduce("collectives", size_bytes)
        total = self.size * MEGABYTE
        share, whole = self.ones(MEGABYTE), self.ones(total)
        runs: dict[str, Callable[[], object]] = {
            "all_gather": lambda: dist.all_gather_into_tensor(whole, share),
            "reduce_scatter": lambda: dist.reduce_scatter_tensor(share, whole),
            "broadcast": lambda: dist.broadcast(whole, 0),
            "reduce": lambda: dist.reduce(whole, 0),
        }
        for name, run in runs.items():
            self.call("collectives", [(name, total)], run)

    def message(self) -> None:
        data = self.ones(8 * MEGABYTE)
        if self.rank == 0:
            self.call("messages", [("send", 8 * MEGABYTE)], lambda: dist.send(data, 1))
        elif self.rank == 1:
            self.call("messages", [("recv", 8 * MEGABYTE)], lambda: dist.recv(data, 0))

    def late_all_reduce(self) -> None:
        time.sleep(LATE_S if self.rank == LATE_RANK else 0)
        self.all_reduce("late", MEGABYTE)

    def graph(self) -> None:
        data, graph = self.ones(MEGABYTE), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            dist.all_reduce(data)
        for _ in range(REPEATS):
            self.call("graph", [("all_reduce", MEGABYTE)], graph.replay)

    def all_to_all(self) -> None:
        """It has a send to self, from which on NCCL up to 2.30 may give the wrong stamps."""
        source, target = self.ones(self.size * MEGABYTE), self.ones(self.size * MEGABYTE)
        ops = [("send", MEGABYTE), ("recv", MEGABYTE)] * self.size
        time.sleep(APART_S)
        self.call("all-to-all", ops, lambda: dist.all_to_all_single(target, source))
        time.sleep(APART_S)
        self.all_reduce("all-to-all", MEGABYTE)

    def run(self) -> None:
        for phase in self.collectives, self.message, self.late_all_reduce:
            for _ in range(REPEATS):
                phase()
        if self.on_gpu:
            self.graph()
        for _ in range(REPEATS):
            self.all_to_all()

    def describe(self) -> dict[str, Any]:
        facts = {"rank": self.rank, "late_rank": LATE_RANK, "torch": torch.__version__}
        if self.on_gpu:
            card = torch.cuda.get_device_properties(self.device)
            facts["nccl"] = ".".join(map(str, torch.cuda.nccl.version()))
            facts |= {"gpu": card.name, "uuid": str(card.uuid)}
        return facts | {"calls": self.calls}


def kernel_lengths_ns(trace: Path) -> list[int]:
    events = json.loads(trace.read_text(errors="replace"))["traceEvents"]
    kernels = [e for e in events if e.get("cat") == "kernel" and "ccl" in e["name"].lower()]
    return [round(e["dur"] * 1000) for e in sorted(kernels, key=lambda e: float(e["ts"]))]


def main() -> None:
    folder = Path(sys.argv[1])
    job = Job(folder, sys.argv[2])
    activity = torch.profiler.ProfilerActivity
    with torch.profiler.profile(
        activities=[activity.CUDA if job.on_gpu else activity.CPU]
    ) as trace:
        job.run()
    path = folder / f"trace-{job.rank}.json"
    trace.export_chrome_trace(str(path))
    truth = job.describe() | {"kernels_ns": kernel_lengths_ns(path)}
    (folder / f"rank-{job.rank}.json").write_text(json.dumps(truth))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
