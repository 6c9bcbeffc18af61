"""Writes logs as the benchmark suites print them, with times that a test plants."""

import json
import re

from harness import Client

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
ELEMENT = {"half": 2, "bfloat16": 2, "float": 4}
SHARED_OUT = {"all_gather", "reduce_scatter", "alltoall", "gather", "scatter", "hypercube"}
REDUCING = {"all_reduce", "reduce_scatter", "reduce", "sendrecv"}
ROOTED = {"broadcast", "reduce", "gather", "scatter"}
FOOTER = ["# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 1.5 ", "#"]


def planted_us(size):
    """20 us, and then 100 GB/s."""
    return round(20 + size / 1e5, 2)


def figures(collective, size, dtype, n, time=planted_us):
    """The printed size, the count, the time, and both bandwidths."""
    sharers = n if collective in SHARED_OUT else 1
    share = size // sharers // 16 * 16 if sharers > 1 else size
    factor = (n - 1) / n * (2 if collective == "all_reduce" else 1)
    if collective in {"broadcast", "reduce", "sendrecv"}:
        factor = 1
    algbw = share * sharers / time(size) / 1e3
    return share * sharers, share // ELEMENT[dtype], time(size), algbw, algbw * factor


def head(ranks=8, per_node=4, mask=0, warmups=5, iterations=20, validation=1, host="node"):
    return [
        f"# nThread 1 nGpus 1 minBytes 8 maxBytes 64 step: 2(factor) warmup iters: {warmups}"
        f" iters: {iterations} agg iters: 1 validation: {validation} graph: 0",
        "#",
        "# Using devices",
        *(
            f"#  Rank {r:2} Group {r & mask:2} Pid {100 + r:6} on {host}{r // per_node}"
            f" device {r % per_node:2} [0000:1b:00] Some GPU"
            for r in range(ranks)
        ),
        "#",
    ]


def pieces(collective, size, dtype="float", n=8, validation=1, time=planted_us):
    """The three writes that make a row. Out of place takes twice as long."""
    printed, count, us, algbw, busbw = figures(collective, size, dtype, n, time)
    redop = "sum" if collective in REDUCING else "" if collective == "hypercube" else "none"
    wrong = "0" if validation else "N/A"
    in_place = "N/A" if collective in {"alltoall", "sendrecv"} else wrong
    return [
        f"{printed:12}  {count:12}  {dtype:>8}  {redop:>6}  {0 if collective in ROOTED else -1:6}",
        f"  {2 * us:7.2f}  {algbw / 2:6.2f}  {busbw / 2:6.2f}  {wrong:>5}",
        f"  {us:7.2f}  {algbw:6.2f}  {busbw:6.2f}  {in_place:>5}",
    ]


def table(collective="all_reduce", sizes=(MIB, 2 * MIB), dtype="float", named=True, **how):
    """The lines of one run in today's layout."""
    time, validation = how.pop("time", planted_us), how.get("validation", 1)
    n = sum(not rank & how.get("mask", 0) for rank in range(how.get("ranks", 8)))
    return [
        *([f"# Collective test starting: {collective}_perf"] if named else []),
        *head(**how),
        "#                                  out-of-place                       in-place",
        "#  size  count  type  redop  root" + 2 * "  time  algbw  busbw  #wrong",
        "#   (B)  (elements)              " + 2 * "  (us)  (GB/s)  (GB/s)",
        *("".join(pieces(collective, size, dtype, n, validation, time)) for size in sizes),
        *FOOTER,
    ]


def without_groups(lines):
    """As rccl-tests printed them until 2025, here with nothing but the bus id to tell the suite."""
    return [re.sub(r"Group +\d+ ", "", line).replace(":00] Some GPU", ":00.0]") for line in lines]


def text(lines):
    return "".join(f"{line}\n" for line in lines)


class System:
    """One system, as the CLI shows it."""

    def __init__(self, client: Client, name, folder):
        self.client, self.name, self.folder = client, name, folder

    def import_paths(self, *args, **options):
        return self.client.run("bench", "import", "--system", self.name, *args, **options)

    def add(self, content, *flags, file="run.log", **options):
        """Writes text, bytes or lines to a file and imports that. `said` is what the CLI said."""
        path = self.folder / file
        path.parent.mkdir(exist_ok=True)
        content = text(content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.said = self.import_paths(path, *flags, **options).stderr
        return self

    def view(self, name, *args):
        return json.loads(self.client.run("bench", name, self.name, "--format=json", *args).stdout)

    def run(self):
        (only,) = self.view("runs")
        return only

    def latencies(self):
        return [row["latency_s"] for row in self.view("results")]


def nccl_json(args=("-a", "3"), env=(), gpus=1, mask=0, clock="time", **changes):
    """What all_gather_perf -J writes for 1 MiB on 4 processes."""
    _, count, us, algbw, busbw = figures("all_gather", MIB, "half", 4 * gpus // (1 + mask))
    timing = {clock: us, "alg_bw": algbw, "bus_bw": busbw, "nwrong": 0.0}
    devices = [
        {"rank": r, "group": r & mask, "pid": r, "hostname": f"node{r // 2}", "device_info": "GPU"}
        for r in range(4)
    ]
    result = {"size": MIB, "count": count, "type": "half", "redop": "none", "root": "    -1"}
    result |= {"out_of_place": timing | {clock: 2 * us}, "in_place": timing}
    document = {
        "version": 3,
        "start_time": "2026-01-02 03:04:05",
        "args": ["/opt/build/all_gather_perf", "-b", "1M", *args],
        "env": list(env),
        "nccl_version": 22807,
        "config": {"nthreads": 1, "ngpus": gpus, "warmup_iters": 7, "iterations": 11}
        | {"validation": 1, "devices": devices},
        "results": [result | {"in_place_per_iter": {"max_us": 99.0, "times_us": [1.0, 99.0]}}],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "errors": [""],
    }
    return json.dumps(document | changes)


def rccl_records(sizes=(MIB, 2 * MIB), name="AllReduce"):
    """Of 4 processes with 2 GPUs each, on 2 nodes."""
    for size in sizes:
        _, _, us, algbw, busbw = figures("all_reduce", size, "float", 8)
        for in_place in 0, 1:
            yield {
                **{"numCycle": 0, "name": name, "nodes": 2, "ranks": 4, "ranksPerNode": 2},
                **{"gpusPerRank": 2, "size": size, "type": "float", "redop": "sum"},
                **{"inPlace": in_place, "time": us * (2 - in_place), "algBw": round(algbw, 4)},
                **{"busBw": round(busbw, 4), "wrong": "0"},
            }


def rccl_csv(records, comma=",", leaves_out=()):
    renamed = {"name": "collective", "wrong": "#wrong"}
    records = list(records)
    names = [renamed.get(key, key.lower()) for key in records[0] if key not in leaves_out]
    rows = (comma.join(map(json.dumps, record.values())) for record in records)
    return text([comma.join(names), *rows])


def osu(title="MPI-CUDA Allreduce", more="", cells="", before=()):
    """Of -f, with `more` headings over more `cells`."""
    heading = "# Size   Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations"
    rows = (
        f"{size:<10}  10.00  5.00  {planted_us(size):.2f}  1000{cells}" for size in (MIB, 2 * MIB)
    )
    return ["", f"# OSU {title} Latency Test v7.4", *before, heading + more, *rows]


def annotated(lines, status=0, **notes):
    """As a script of `bench plan` wraps a table."""
    notes = {"begin": "a-label", "suite": "nccl-tests", "aggregation": "max"} | notes
    before = (f"# commwatch {key}: {value}" for key, value in notes.items())
    return [*before, *lines, f"# commwatch exit-status: {status}"]
