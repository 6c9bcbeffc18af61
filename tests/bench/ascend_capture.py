"""Writes a synthetic capture as Ascend's PyTorch profiler lays out its summaries.

Each host has 8 ranks that form a tensor-parallel group over HCCS, and ranks at the same place on
their hosts form a data-parallel group over RDMA. There is one step.
"""

import csv
import json
import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOST_RANKS = 8
STEP = 10
START_US = 1_764_246_877_000_000
PERIOD_US = 12_000
LINKS = ["RDMA", "HCCS", "PCIE", "SDMA", "SIO"]
SIZE, TIME, BANDWIDTH = "Transit Size(MB)", "Transit Time(ms)", "Bandwidth(GB/s)"
SPLIT = ["Elapse", "Transit", "Wait", "Synchronization", "Idle"]
STEP_COLUMNS = ["Computing", "Communication(Not Overlapped)", "Overlapped", "Communication", "Free"]
STEP_COLUMNS += ["Stage", "Bubble", "Communication(Not Overlapped and Exclude Receive)"]
STEP_COLUMNS += ["Preparing"]
SCHEMA = """
CREATE TABLE CommAnalyzerTime (hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC,
    elapse_time NUMERIC, transit_time NUMERIC, wait_time NUMERIC, synchronization_time NUMERIC,
    idle_time NUMERIC, step TEXT, type TEXT);
CREATE TABLE CommAnalyzerBandwidth (hccl_op_name TEXT, group_name TEXT, transport_type TEXT,
    transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC, large_packet_ratio NUMERIC,
    package_size NUMERIC, count NUMERIC, total_duration NUMERIC, step TEXT, type TEXT);
CREATE TABLE CommAnalyzerMatrix (hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT,
    transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC, step TEXT,
    type TEXT, op_name TEXT);
CREATE TABLE StepTraceTime (deviceId INTEGER, step TEXT, computing NUMERIC,
    communication_not_overlapped NUMERIC, overlapped NUMERIC, communication NUMERIC, free NUMERIC,
    stage NUMERIC, bubble NUMERIC, communication_not_overlapped_and_exclude_receive NUMERIC,
    preparing NUMERIC);
"""

Json = dict[str, Any]


@dataclass(frozen=True)
class Group:
    id: str
    role: str
    ranks: range
    link: str

    @property
    def hash(self) -> str:
        high = low = 0
        for byte in self.id.encode():
            high, low = (high * 29 + byte) % 2**32, (low * 131 + byte) % 2**32
        return str(high << 32 | low)


@dataclass(frozen=True)
class Operator:
    """It sends one packet to each other member of its group."""

    type: str
    name: str
    group: Group
    start_us: float
    packet_mb: float
    packet_ms: float
    wait_ms: float
    idle_ms: float

    @property
    def split_ms(self) -> list[float]:
        elapsed = self.packet_ms + self.wait_ms + self.idle_ms
        return [elapsed, self.packet_ms, self.wait_ms, self.wait_ms, self.idle_ms]

    @property
    def packets(self) -> int:
        return len(self.group.ranks) - 1


def groups_of(rank: int, ranks: int) -> tuple[Group, Group]:
    host, place = divmod(rank, HOST_RANKS)
    neighbours = range(host * HOST_RANKS, (host + 1) * HOST_RANKS)
    return (
        Group(f"group_name_{HOST_RANKS + host}", "tp", neighbours, "HCCS"),
        Group(f"group_name_{place}", "dp", range(place, ranks, HOST_RANKS), "RDMA"),
    )


def operators_of(rank: int, ranks: int, count: int) -> Iterator[Operator]:
    tp, dp = groups_of(rank, ranks)
    cycle = [("allGather", tp, 2.097152), ("reduceScatter", tp, 4.194304)] * 2
    cycle += [("allReduce", dp, 8.388608)]
    suffixes = {group: group.hash[-3:] for group in (tp, dp)}
    indexes = {tp: 0, dp: 0}
    noise = random.Random(rank)
    for number in range(count):
        kind, group, packet_mb = cycle[number % len(cycle)]
        name = f"hcom_{kind}__{suffixes[group]}_{indexes[group]}_1"
        indexes[group] += 1
        packet_ms = round(packet_mb / noise.uniform(15, 20), 5)
        wait_ms, idle_ms = round(noise.uniform(0, 2), 5), round(noise.uniform(0, 0.05), 5)
        start_us = START_US + (number + 1) * PERIOD_US - (packet_ms + wait_ms + idle_ms) * 1e3
        yield Operator(kind, name, group, start_us, packet_mb, packet_ms, wait_ms, idle_ms)


def traffic(size_mb: float, time_ms: float) -> Json:
    return {SIZE: size_mb, TIME: time_ms, BANDWIDTH: round(size_mb / time_ms, 4) if time_ms else 0}


def time_info(split_ms: list[float]) -> Json:
    _, transit, wait, sync, _ = split_ms
    return {f"{name} Time(ms)": ms for name, ms in zip(SPLIT, split_ms, strict=True)} | {
        "Wait Time Ratio": round(wait / (wait + transit), 4),
        "Synchronization Time Ratio": round(sync / (sync + transit), 4),
    }


def link_info(link: str, operators: list[Operator]) -> Json:
    """SDMA is the sum of the links inside a host, and lists no packets."""
    sizes: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for operator in operators:
        if operator.group.link == ("HCCS" if link == "SDMA" else link):
            sizes[str(operator.packet_mb)][0] += operator.packets
            sizes[str(operator.packet_mb)][1] += operator.packets * operator.packet_ms
    size_mb = sum(float(size) * count for size, (count, _) in sizes.items())
    return traffic(size_mb, sum(ms for _, ms in sizes.values())) | {
        "Large Packet Ratio": 1.0 if link == "RDMA" and sizes else 0,
        "Size Distribution": {} if link == "SDMA" else sizes,
    }


def entry(operators: list[Operator], start: Json) -> Json:
    split_ms = [sum(column) for column in zip(*(op.split_ms for op in operators), strict=True)]
    return {
        "Communication Time Info": start | time_info(split_ms),
        "Communication Bandwidth Info": {link: link_info(link, operators) for link in LINKS},
    }


def matrix_of(rank: int, operators: list[Operator]) -> dict[str, Json]:
    by_type = defaultdict(list)
    for operator in sorted(operators, key=lambda op: op.packet_ms):
        by_type[operator.type].append(operator)
    matrix = {}
    for kind, ranked in by_type.items():
        group = ranked[0].group
        places = {"top1": 0, "middle": len(ranked) // 2, "bottom1": -1, "bottom2": -2}
        cells = {
            pick: traffic(ranked[at].packet_mb, ranked[at].packet_ms) | {"Op Name": ranked[at].name}
            for pick, at in (places | {"bottom3": -3}).items()
        }
        cells["total"] = traffic(
            sum(op.packet_mb for op in ranked), sum(op.packet_ms for op in ranked)
        )
        own = group.ranks.index(rank)
        label = "reduce" if kind == "reduceScatter" else kind.lower()
        for pick, cell in cells.items():
            matrix[f"{label}-{pick}@{group.hash}"] = {
                f"{own}-{peer}": {"Transport Type": "LOCAL" if peer == own else group.link} | cell
                for peer in range(len(group.ranks))
            }
    return matrix


def step_times_us(operators: list[Operator]) -> list[float]:
    span = len(operators) * PERIOD_US
    waiting = sum(op.split_ms[0] for op in operators) * 1e3
    return [
        0.9 * (span - waiting),
        waiting,
        0,
        waiting,
        0.1 * (span - waiting),
        span,
        0,
        waiting,
        0,
    ]


def write_text(output: Path, rank: int, operators: list[Operator]) -> None:
    entries = {
        f"{op.name}@{op.group.hash}": entry([op], {"Start Timestamp(us)": op.start_us})
        for op in operators
    } | {"Total Op Info": entry(operators, {})}
    files = {"communication.json": entries, "communication_matrix.json": matrix_of(rank, operators)}
    for name, content in files.items():
        (output / name).write_text(json.dumps({f"step{STEP}": {"p2p": {}, "collective": content}}))
    with (output / "step_trace_time.csv").open("w", newline="") as file:
        values = [rank % HOST_RANKS, STEP, *step_times_us(operators)]
        csv.writer(file).writerows([["Device_id", "Step", *STEP_COLUMNS], values])


def write_database(output: Path, rank: int, operators: list[Operator]) -> None:
    where = (f"step{STEP}", "collective")
    tables: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for op in operators:
        named = (op.name, op.group.hash)
        tables["CommAnalyzerTime"].append((*named, op.start_us, *op.split_ms, *where))
        for link in ["HCCS", "SDMA"] if op.group.link == "HCCS" else ["RDMA"]:
            *totals, sizes = link_info(link, [op]).values()
            packets = (op.packet_mb, *sizes[str(op.packet_mb)]) if sizes else (0, 0, 0)
            tables["CommAnalyzerBandwidth"].append((*named, link, *totals, *packets, *where))
    for name, cells in matrix_of(rank, operators).items():
        for ends, cell in cells.items():
            figures = [cell[key] for key in ("Transport Type", SIZE, TIME, BANDWIDTH)]
            tables["CommAnalyzerMatrix"].append(
                (*name.split("@"), *ends.split("-"), *figures, *where, cell.get("Op Name", ""))
            )
    tables["StepTraceTime"].append((rank % HOST_RANKS, STEP, *step_times_us(operators)))
    with closing(sqlite3.connect(output / "analysis.db")) as database, database:
        database.executescript(SCHEMA)
        for table, rows in tables.items():
            database.executemany(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows
            )


def write_description(folder: Path, rank: int, ranks: int, form: str) -> None:
    config = {"experimental_config": {"_profiler_level": "Level1", "_export_type": [form]}}
    groups = {
        group.id: {
            "group_name": group.role,
            "group_rank": group.ranks.index(rank),
            "global_ranks": list(group.ranks),
        }
        for group in groups_of(rank, ranks)
    }
    (folder / f"profiler_info_{rank}.json").write_text(
        json.dumps({"config": config, "rank_id": rank})
    )
    sizes = {"tensor_model": HOST_RANKS, "data": ranks // HOST_RANKS}
    sizes |= {"pipeline_model": 1, "context": 1, "expert_model": 1}
    arguments = {f"{name}_parallel_size": size for name, size in sizes.items()}
    arguments |= {"sequence_parallel": True, "rank": rank, "world_size": ranks}
    (folder / "profiler_metadata.json").write_text(
        json.dumps({"distributed_args": arguments, "parallel_group_info": groups})
    )


def write_capture(root: Path, form: str, ranks: int, count: int) -> None:
    """`form` is text or db, `ranks` is a multiple of 8 from 16, and `count` is at least 15."""
    for rank in range(ranks):
        folder = root / f"node{rank // HOST_RANKS}_{4000 + rank}_20251127123437000_ascend_pt"
        output = folder / "ASCEND_PROFILER_OUTPUT"
        output.mkdir(parents=True)
        write_description(folder, rank, ranks, form)
        write = write_text if form == "text" else write_database
        write(output, rank, list(operators_of(rank, ranks, count)))
