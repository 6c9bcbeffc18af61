"""Compares `commwatch import` with HolisticTraceAnalysis (HTA), on the same synthetic traces.

CPU time and memory are measured as in ascend_import.py.
"""

import argparse
import gzip
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ascend_import import NotMeasuredError, measure, measure_import, peer_name, print_costs
from programs import run

AIMS = 1 / 15, 1 / 4
RANKS, KERNELS_PER_BUCKET, STEP = 4, 20, 7
PEER_SCRIPT = """
import json, sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_comm_comp_overlap(visualize=False)
times = analysis.get_temporal_breakdown(visualize=False).sort_values("rank")
json.dump(times["compute_time(us)"].tolist(), open(sys.argv[2], "w"))
"""
LAUNCH_SHAPE = {"registers per thread": 96, "shared memory": 0, "blocks per SM": 0.074074}
LAUNCH_SHAPE |= {"warps per SM": 1.259259, "est. achieved occupancy %": 25}


def event(category: str, name: str, track: int, start: int, length: int, args: object) -> str:
    """Laid out as Kineto does it. Whole microseconds leave HTA nothing to round."""
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 1, "tid": {track},\n'
        f'    "ts": {4_458_676_000_000 + start}, "dur": {length},\n'
        f'    "args": {json.dumps(args)}\n  }}'
    )


def events(rank: int, kernels: int) -> Iterator[str]:
    """Each kernel has three operators, a launch and two flow events, about as in real traces."""
    chance = random.Random(rank)
    yield event("user_annotation", f"ProfilerStep#{STEP}", 1, 0, kernels * 100 + 200, {})
    for index in range(1, kernels + 1):
        at, size = index * 100, chance.randrange(1, 4096)
        communicates = index % KERNELS_PER_BUCKET == 0
        for depth, name in enumerate(["aten::linear", "aten::addmm", "aten::empty"]):
            shapes = {"Input Dims": [[size, 1024], []], "Input type": ["float", "Scalar"]}
            args = {"External id": 3 * index + depth, "Ev Idx": 3 * index + depth} | shapes
            yield event("cpu_op", name, 1, at + depth, 30 - 2 * depth, args)
        if communicates:
            bucket = {"Input Dims": [[1 << 20]], "Input type": ["float"]}
            yield event("user_annotation", "nccl:all_reduce", 1, at + 4, 20, bucket)
        ids = {"External id": 3 * index, "correlation": 1_000_000 + index}
        yield event("cuda_runtime", "cudaLaunchKernel", 1, at + 5, chance.randrange(3, 9), ids)
        name = f"void at::native::elementwise_kernel<128, {size % 50}>(int, float*)"
        stream, length = 7, chance.randrange(20, 60)
        if communicates:
            name, stream, length = "ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)", 20, 300
        where = ids | {"device": rank, "stream": stream, "grid": [size, 1, 1]} | LAUNCH_SHAPE
        yield event("kernel", name, stream, at + 20, length, where)
        for phase in "sf":
            flow = {"ph": phase, "id": index, "pid": 1, "tid": 1, "ts": 4_458_676_000_000 + at}
            yield "  " + json.dumps(flow | {"cat": "ac2g", "name": "ac2g"})


def write_trace(path: Path, rank: int, kernels: int) -> int:
    """Returns its size before packing."""
    info = json.dumps({"backend": "nccl", "rank": rank, "world_size": RANKS})
    with gzip.open(path, "wt", compresslevel=6) as file:
        size = file.write(f'{{\n  "schemaVersion": 1,\n  "distributedInfo": {info},\n')
        for index, text in enumerate(events(rank, kernels)):
            size += file.write((",\n" if index else '  "traceEvents": [\n') + text)
        return size + file.write('\n],\n  "baseTimeNanoseconds": 1711964646000000000\n}')


def compare(peer: Path, folder: Path, traces: Path, title: str, is_synthetic: bool) -> None:
    store = ["--data", folder / "store"]
    ours, name = measure_import(traces, folder), peer_name("HolisticTraceAnalysis", peer)
    try:
        theirs = measure([peer, "-c", PEER_SCRIPT, traces, folder / "hta"], folder / "peer.log")
    except NotMeasuredError as error:
        print_costs(title, ours, name, error, AIMS)
        return
    overlap = json.loads(run("bin/commwatch", "overlap", "bench", "--format", "json", *store))
    computing = [row["computing_us"] for row in overlap]
    if is_synthetic and computing != json.loads((folder / "hta").read_text()):
        raise SystemExit(f"{title}: the compute times differ")
    print_costs(title, ours, name, theirs, AIMS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default="python3", help="a Python that has HTA")
    parser.add_argument("--traces", type=Path, help="a folder of real traces to use instead")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the kernels")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.traces:
            compare(args.peer, folder, args.traces, args.traces.name, is_synthetic=False)
            return
        (traces := folder / "traces").mkdir()
        kernels = max(KERNELS_PER_BUCKET, round(20_000 * args.scale))
        size = sum(write_trace(traces / f"{r}.json.gz", r, kernels) for r in range(RANKS))
        title = f"PyTorch traces, {RANKS} ranks x {kernels:,} kernels, {size / 1e6:,.0f} MB"
        compare(args.peer, folder, traces, title, is_synthetic=True)


if __name__ == "__main__":
    main()
