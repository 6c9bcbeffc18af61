"""Writes logs as the benchmark suites print them, with times that a test plants."""

import json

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
