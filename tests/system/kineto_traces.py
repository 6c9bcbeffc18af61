"""Traces of PyTorch's profiler for made-up jobs, laid out as Kineto writes them.

`Trace` builds one rank's by hand, and `play` a whole job's. Times are nanoseconds from the start of
the job, and each rank's clock is somewhere else.
"""

import gzip
import itertools
import json
import random
import re

BASE_NS = 1_790_857_026 * 10**9
US, MS = 1000, 1_000_000
OLD_CATEGORIES = {"kernel": "Kernel", "cuda_runtime": "Runtime", "gpu_memcpy": "Memcpy"}
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
WORLD = ("0", "default_pg")


class Trace:
    """`era` is "offset" (since May 2024), "epoch" (spring 2024) or "old" (until 2022). `groups`
    maps (name, description) to ranks."""

    def __init__(self, rank=0, world=2, groups=None, era="offset", backend="nccl", start=0):
        self.rank, self.era, self.pid = rank, era, 4000 + 100 * (rank or 0)
        self.groups = {key: ranks for key, ranks in (groups or {}).items() if rank in ranks}
        self.clock = 7_340_000 * 10**9 + (rank or 0) * 7001 * MS + start
        self.events, self.ids = [], itertools.count(100)
        self.info = {"backend": backend, "rank": rank, "world_size": world}
        if groups and era != "old":
            config = "cuda:nccl" if backend == "nccl" else "cpu:gloo,cuda:gloo"
            self.info["pg_config"] = [
                {"pg_name": name, "pg_desc": desc, "backend_config": config}
                | {"pg_size": len(ranks), "ranks": list(ranks)}
                for (name, desc), ranks in self.groups.items()
            ]

    def wall(self, time):
        return BASE_NS + self.clock + time

    def add(self, category, name, start, end, track=None, args=None):
        track = self.pid if track is None else track
        if self.era == "old":
            track = f"stream {track}" if category == "kernel" else str(track)
            category = OLD_CATEGORIES.get(category, "Operator")
        time = self.wall(start) - (BASE_NS if self.era == "offset" else 0)
        event = {"ph": "X", "cat": category, "name": name, "pid": self.pid, "tid": track}
        self.events.append(event | {"ts": f"@{time}", "dur": f"@{end - start}", "args": args or {}})
        return self.events[-1]

    def step(self, number, start, end):
        self.add("user_annotation", f"ProfilerStep#{number}", start, end)

    def kernel(self, name, start, end, launch=None, stream=7, args=None):
        ids = {"correlation": next(self.ids)}
        if launch is not None:
            self.add("cuda_runtime", "cudaLaunchKernel", launch, launch + US, args=ids)
        ids = ids | {"device": 0, "stream": stream}
        return self.add("kernel", name, start, end, stream, ids | (args or {}))

    def record(self, name, count, group=WORLD, out=None, **more):
        """The args of record_param_comms."""
        ranks = self.groups[group]
        return {
            "Collective name": name,
            "In msg nelems": count,
            "Out msg nelems": count if out is None else out,
            "dtype": "Float",
            "Group size": len(ranks),
            "Process Group Name": group[0],
            "Process Group Description": group[1],
            "Process Group Ranks": str(list(ranks)),
        } | {key.replace("_", " "): value for key, value in more.items()}

    def call(self, name, time, count, record=None):
        """The host's side, which lasts 6 us and may launch at 3 us."""
        if record:
            self.add("cpu_op", "record_param_comms", time, time + 6 * US, args=record)
        shapes = {"Input Dims": [[count]], "Input type": ["float"]}
        self.add("user_annotation", f"nccl:{name}", time + US, time + 5 * US, args=shapes)

    def nccl(self, name, time, start, end, count=1024, record=None, stream=20):
        self.call(name, time, count, record)
        return self.kernel(SEND_RECV, start, end, time + 3 * US, stream, record)

    def gloo(self, time, start, end, count, thread):
        shapes = {"Input Dims": [[[count]], []], "Input type": ["TensorList", ""]}
        self.add("cpu_op", "c10d::allreduce_", time, time + 6 * US, args=shapes)
        shapes = {"Input Dims": [[count]], "Input type": ["float"]}
        self.add("user_annotation", "gloo:all_reduce", start, end, thread, shapes)

    def text(self, info_last=False, **style):
        """The host's events come first, and the base time last."""
        info = {} if self.rank is None else {"distributedInfo": self.info}
        events = {"traceEvents": sorted(self.events, key=lambda e: "stream" in e["args"])}
        whole = {"schemaVersion": 1, "deviceProperties": []}
        whole |= events | info if info_last else info | events
        whole |= {"traceName": "trace.json"}
        if self.era == "offset":
            whole["baseTimeNanoseconds"] = BASE_NS

        def microseconds(found):
            whole, rest = divmod(int(found[1]), 1000)
            return str(whole) if self.era == "old" else f"{whole}.{rest:03}"

        return re.sub(r'"@(\d+)"', microseconds, json.dumps(whole, **({"indent": 1} | style)))

    def write(self, path, **how):
        path.parent.mkdir(parents=True, exist_ok=True)
        pack = gzip.compress if path.suffix == ".gz" else bytes
        path.write_bytes(pack(self.text(**how).encode()))
        return path


def write_traces(folder, traces, name="host_{}.pt.trace.json"):
    return [trace.write(folder / name.format(trace.pid)) for trace in traces]


PAIRS = {WORLD: [0, 1, 2, 3], ("1", "tp"): [0, 1], ("2", "tp"): [2, 3]}


def play(groups, steps, slow=None, idle=(), named=True, marks=True, seed=1, **form):
    """In each step the ranks work for about 10 ms, `slow` for 20, before an all-reduce in each of
    their groups that is not `idle`, the last made first."""
    world, chance = len(groups[WORLD]), random.Random(seed)
    traces = [Trace(rank, world, groups, **form) for rank in range(world)]
    used = [group for group in reversed(groups) if group not in idle]
    now = [0] * world
    for number in steps:
        began = list(now)
        for rank, trace in enumerate(traces):
            now[rank] += (20 if rank == slow else 10) * MS + chance.randrange(1500) * US
            if trace.info["backend"] == "nccl":
                trace.kernel("gemm", began[rank] + 10 * US, now[rank], began[rank] + US)
        for group in used:
            end = max(now[rank] for rank in groups[group]) + 300 * US
            for rank in groups[group]:
                communicate(traces[rank], group, number, now[rank], end, named)
                now[rank] = end + 20 * US
        for rank, trace in enumerate(traces):
            trace.add("user_annotation", "Optimizer.step#SGD.step", now[rank] - US, now[rank])
            if marks:
                trace.step(number, began[rank], now[rank])
    return traces


def communicate(trace, group, step, time, end, named):
    place, count = list(trace.groups).index(group), 1024 if group == WORLD else 256
    if trace.info["backend"] == "gloo":
        trace.gloo(time, time + 10 * US, end, count, trace.pid + 10 + 3 * place + step % 2)
    else:
        record = trace.record("allreduce", count, group) if named else None
        trace.nccl("all_reduce", time, time + 10 * US, end, count, record, 20 + place)
