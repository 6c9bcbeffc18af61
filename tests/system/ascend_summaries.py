"""Writes synthetic summaries in the layouts of Ascend's profiler and of msprof-analyze.

Every rank of the planted job runs the same operators in one group of four. The figures are chosen
so that each total is simple arithmetic: see `elapsed_ms` and `Rank`.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass

HASH = "5862276093215481612"  # Of the id group_name_0.
EPOCH_US = 1_760_000_000_000_000
TYPES = ["allReduce", "reduceScatter", "alltoallv"]
LABELS = ["allreduce", "reduce", "alltoall"]
STEP_COLUMNS = {
    "Computing": "computing",
    "Communication(Not Overlapped)": "communication_not_overlapped",
    "Overlapped": "overlapped",
    "Communication": "communication",
    "Free": "free",
    "Stage": "stage",
    "Bubble": "bubble",
    "Preparing": "preparing",
}
OUTPUT = "ASCEND_PROFILER_OUTPUT"


def elapsed_ms(rank):
    """Of all three operators in one step."""
    return sum(10 + index + rank for index in range(len(TYPES)))


def link(size_mb=0, time_ms=0, sizes=None):
    return {
        "Transit Size(MB)": size_mb,
        "Transit Time(ms)": time_ms,
        "Size Distribution": sizes or {},
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def write_tables(path, tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        for name, rows in tables.items():
            db.execute(f"CREATE TABLE {name} ({', '.join(f'[{column}]' for column in rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            db.executemany(f"INSERT INTO {name} VALUES ({marks})", [[*r.values()] for r in rows])
    return path


@dataclass
class Rank:
    """Each operator moves 42 MB over HCCS to the next rank in 2.5 ms, as two packets of 1 MB and
    one of 40, and 5 MB more in 0.5 ms over an SDMA link that has no name."""

    rank: int
    step: int = 7
    later_s: int = 0
    old: bool = False  # As in 2023: names have no iteration, and the matrix lists each operator.
    device: int = 0

    def name(self, index):
        return f"hcom_{TYPES[index]}__{HASH[-3:]}_{index}" + ("" if self.old else "_1")

    def entry(self, index):
        start = EPOCH_US + (self.later_s + self.step) * 10**6 + index * 50_000 - self.rank * 1000
        return {
            "Communication Time Info": {
                "Start Timestamp(us)": start + 0.25,
                "Elapse Time(ms)": 10 + index + self.rank,
                "Transit Time(ms)": 3,
                "Wait Time(ms)": 4,
                "Synchronization Time(ms)": 1,
            },
            "Communication Bandwidth Info": {
                "RDMA": link(),
                "HCCS": link(42, 2.5, {"1.0": [2, 0.5], "40.0": [1, 2]}),
                "SDMA": link(47, 3),
            },
        }

    def operators(self):
        entries = {f"{self.name(i)}@{HASH}": self.entry(i) for i in range(len(TYPES))}
        return entries | {"Total Op Info": self.entry(0)}

    def cells(self):
        """By the name of an entry, without its hash."""
        cell = {"Transport Type": "HCCS", "Transit Size(MB)": 42, "Transit Time(ms)": 2.5}
        if self.old:
            return {self.name(i): cell for i in range(len(TYPES))} | {"Total Op Info": cell}
        return {
            f"{label}-{pick}": cell | ({} if pick == "total" else {"Op Name": self.name(i)})
            for i, label in enumerate(LABELS)
            for pick in ("top1", "middle", "bottom1", "total")
        }

    def ends(self):
        return self.rank, (self.rank + 1) % 4

    def matrix(self):
        key = "{}-{}".format(*self.ends())
        return {f"{name}@{HASH}": {key: cell} for name, cell in self.cells().items()}

    def step_times(self):
        times = [1500.25 + self.rank, 2000.5, 250.125, 2250.625, 1234.5, 4735.25, 0, 12.5]
        return dict(zip(STEP_COLUMNS, times, strict=True))

    def step_csv(self):
        row = {"Device_id": self.device, "Step": self.step} | self.step_times()
        return ",".join(row) + "\n" + ",".join(map(str, row.values())) + "\n"

    def in_step(self, entries):
        return {f"step{self.step}": {"p2p": {}, "collective": entries}}

    def write_text(self, folder, suffix=""):
        write(folder / f"communication{suffix}.json", self.in_step(self.operators()))
        write(folder / f"communication_matrix{suffix}.json", self.in_step(self.matrix()))
        write(folder / f"step_trace_time{suffix}.csv", self.step_csv())

    def rows(self, merged):
        """Of the tables for times, bandwidth, the matrix and steps."""
        key = {"group_name": HASH, "step": f"step{self.step}"}
        own = key | ({"rank_id": self.rank} if merged else {})
        times, traffic = [], []
        for index in range(len(TYPES)):
            op, entry = own | {"hccl_op_name": self.name(index)}, self.entry(index)
            columns = ["start_timestamp", "elapsed_time" if merged else "elapse_time"]
            columns += ["transit_time", "wait_time", "synchronization_time"]
            values = entry["Communication Time Info"].values()
            times.append(op | dict(zip(columns, values, strict=True)))
            columns = ["band_type" if merged else "transport_type", "transit_size", "transit_time"]
            columns += ["package_size", "count", "total_duration"]
            packets = [("HCCS", 42, 2.5, 1, 2, 0.5), ("HCCS", 42, 2.5, 40, 1, 2)]
            for values in [*packets, ("SDMA", 47, 3, 0, 0, 0)]:
                traffic.append(op | dict(zip(columns, values, strict=True)))
        times.append(times[0] | {"hccl_op_name": "Total Op Info"})
        src, dst = map(str, self.ends())
        cell = key | {"src_rank": src, "dst_rank": dst, "transport_type": "HCCS"}
        cell |= {"transit_size": 42, "transit_time": 2.5}
        matrix = [
            cell | {"hccl_op_name": name, "op_name": entry.get("Op Name", "")}
            for name, entry in self.cells().items()
        ]
        step = {"step": str(self.step)} | ({"type": "rank", "index": src} if merged else {})
        step |= {STEP_COLUMNS[name]: time for name, time in self.step_times().items()}
        return times, traffic, matrix, [step]

    def write_db(self, folder):
        names = ["CommAnalyzerTime", "CommAnalyzerBandwidth", "CommAnalyzerMatrix", "StepTraceTime"]
        return write_tables(folder / "analysis.db", dict(zip(names, self.rows(False), strict=True)))

    def describe(self, folder):
        config = {"experimental_config": {"_profiler_level": "Level1"}}
        info = {"config": config, "cann_version": "8.1", "rank_id": str(self.rank)}
        write(folder / f"profiler_info_{self.rank}.json", info)

    def write(self, folder, *forms):
        """A whole capture, as text unless `forms` has "db" alone."""
        self.describe(folder)
        if "text" in forms or not forms:
            self.write_text(folder / OUTPUT)
        if "db" in forms:
            self.write_db(folder / OUTPUT)
        return folder


def write_job(folder, *forms, ranks=range(4), **how):
    for rank in ranks:
        Rank(rank, **how).write(folder / f"node_{100 + rank}_ascend_pt", *forms)
    return folder


def write_merged_text(folder, outer="(0, 1, 2, 3)", **how):
    ranks = [Rank(rank, **how) for rank in range(4)]
    operators, matrix = {}, {}
    for rank in ranks:
        for name, entry in rank.operators().items():
            operators.setdefault(name, {})[rank.rank] = entry
        for name, cells in rank.matrix().items():
            matrix.setdefault(name, {}).update(cells)
    step = ranks[0].step
    write(folder / "cluster_communication.json", {outer: {f"step{step}": operators}})
    write(folder / "cluster_communication_matrix.json", {outer: {f"step{step}": matrix}})
    rows = [["Step", "Type", "Index", *STEP_COLUMNS]]
    rows += [[step, "rank", rank.rank, *rank.step_times().values()] for rank in ranks]
    rows += [[step, "stage", '"(0, 1)"', *ranks[1].step_times().values()]]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    write(folder / "cluster_step_trace_time.csv", text)
    return folder


def write_merged_db(folder, prefix="ClusterCommunication"):
    names = [f"{prefix}Time", f"{prefix}Bandwidth", f"{prefix}Matrix", "ClusterStepTraceTime"]
    tables = {name: [] for name in names}
    for rank in range(4):
        for name, rows in zip(names, Rank(rank).rows(True), strict=True):
            tables[name] += rows
    tables["HostInfo"] = [{"hostUid": "11", "hostName": "node-a"}]
    tables["RankDeviceMap"] = [{"rankId": r, "deviceId": r + 4, "hostUid": "11"} for r in range(4)]
    return write_tables(folder / "cluster_analysis.db", tables)
