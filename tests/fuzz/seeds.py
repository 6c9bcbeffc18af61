"""Seeds for the importers, from the system tests' writers of each format.

A seed is a folder of files in the form that bundle.h describes."""

import gzip
import json
import math
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

import ascend_raw as raw
import ascend_summaries as summaries
import bench_logs as bench
import kineto_traces as kineto
import msmonitor_files as msmonitor
import nccl_files as nccl
import recorder_dumps as recorder
import statistics_files as statistics

LARGEST_CAPTURE = 48 << 10
EVENTS = Path(__file__).with_name("events.jsonl")
STATISTICS = (
    "Device_id,OP Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)\n"
    "0,hcom_allReduce_,3,30.5,5,10.1,20,100\n"
)
GROUP = {"group_name": "dp", "group_rank": 0, "global_ranks": [0, 1, 2, 3]}
TASKS = [raw.wait(110, 20, 1), raw.copy(130, 40, 1, 4096), raw.payload(171, 2, 8192)]
CAPTURE = raw.Capture(
    ops=[
        raw.Op("allReduce", 0, 100, 200, [*TASKS, raw.signal(173, 2)], launched=20),
        raw.Op("send", 0, 1100, 50, [raw.copy(1110, 30, 3, 512, plane=1)], group="group_name_1"),
    ],
    kernels=[raw.Kernel(50, 100, launched=10), raw.chore(400, 10)],
    steps={1: (0, 1000), 2: (1000, 2000)},
)


def content_of(path: Path, as_sql: bool) -> bytes:
    """With an object on each line, so that lines can be dropped and repeated."""
    if path.suffix == ".db" and as_sql:
        with closing(sqlite3.connect(path)) as database:
            return "\n".join(list(database.iterdump())[1:-1]).encode()
    data = path.read_bytes()
    return data.replace(b"}, ", b"},\n") if path.suffix == ".json" else data


def bundle(*writers: Callable[[Path], object], as_sql: bool = True) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        for write in writers:
            write(Path(name))
        files = sorted(path for path in Path(name).rglob("*") if path.is_file())
        return b"".join(
            f"\n@@ {path.relative_to(name)}\n".encode() + content_of(path, as_sql) for path in files
        )


def put(name: str, content: object) -> Callable[[Path], object]:
    return lambda root: summaries.write(root / name, content)


def events() -> Iterator[bytes]:
    text = EVENTS.read_text()
    yield from (text.encode(), text.replace("\n", "\r\n").encode("utf-16"))
    yield gzip.compress(text[:500].encode()) + gzip.compress(text[500:].encode())


def ascend_trace() -> Iterator[bytes]:
    layers, old = raw.trace_events(CAPTURE), raw.trace_events(CAPTURE, "time", old=True)
    facts = {
        "parallel_group_info": {"group_name_0": GROUP},
        "distributed_args": {"rank": 0, "world_size": 4, "tensor_model_parallel_size": 2},
        "ENV_VARIABLES": {"HCCL_BUFFSIZE": "200"},
        "end_info": {"collectionTimeEnd": "1760000000009000"},
    }
    metadata = put("rank0_ascend_pt/profiler_metadata.json", facts)
    yield bundle(lambda root: raw.write_trace(root, layers), metadata)
    yield bundle(lambda root: raw.write_slices(root, [old[:30], old[30:]]))


def ascend_database() -> Iterator[bytes]:
    yield bundle(lambda root: raw.write_database(root, CAPTURE))
    yield bundle(lambda root: raw.write_database(root, CAPTURE, old=True))
    yield bundle(lambda root: raw.write_database(root, CAPTURE), as_sql=False)


def ascend_tables() -> Iterator[bytes]:
    yield bundle(lambda root: raw.write_kernels(root, CAPTURE, lambda work: work.start // 1000))
    yield bundle(put("rank0/step_trace_time.csv", summaries.Rank(0).step_csv()))
    yield bundle(put("rank0/communication_statistic_1.csv", STATISTICS))


def ascend_summary() -> Iterator[bytes]:
    yield bundle(lambda root: summaries.write_job(root, ranks=[0, 1]))
    yield bundle(lambda root: summaries.write_job(root, ranks=[2], old=True))


def ascend_summary_db() -> Iterator[bytes]:
    yield bundle(lambda root: summaries.write_job(root, "db", ranks=[0]))
    yield bundle(summaries.write_merged_db)


def ascend_merged() -> Iterator[bytes]:
    row = {"group_name": summaries.HASH, "group_id": "group_name_0", "pg_name": "dp"}
    rows = [row | {"type": "collective", "rank_set": [0, 1, 2, 3]}]
    groups = {"collective": [[0, 1, 2, 3]], "p2p": [[0, 1]], "comm_group_parallel_info": rows}
    yield bundle(summaries.write_merged_text, put("communication_group.json", groups))
    yield bundle(lambda root: summaries.write_merged_text(root, old=True))


def monitor_lines() -> list[list[object]]:
    kernel = msmonitor.kernel(msmonitor.EPOCH_NS, msmonitor.EPOCH_NS + 1000)
    ranks = enumerate(msmonitor.job(2, 6, slow=1))
    return [[kernel, *calls, *msmonitor.farewell(rank, 2)] for rank, calls in ranks]


def monitor() -> Iterator[bytes]:
    first, second = monitor_lines()
    yield bundle(
        lambda root: msmonitor.write(root, 0, first),
        lambda root: msmonitor.write(root, -1, second[:3]),
        lambda root: msmonitor.write(root, -1, second[3:], part=1),
    )


def dumps(encode: Callable[[object], bytes], name: str) -> Iterator[bytes]:
    for backend, batched in ("nccl", False), ("nccl", True), ("gloo", False):
        run = recorder.Run(*recorder.hybrid(1, 2, 1, 2, 1, batched), 1, backend, timing=batched)
        run.ranks[1].host_stops_at = 5
        run.play()
        yield b"".join(
            f"\n@@ {name.format(rank)}\n".encode() + encode(dump)
            for rank, dump in run.dumps().items()
        )


def pickles() -> Iterator[bytes]:
    yield from dumps(recorder.as_pickle, "trace_{}")
    yield recorder.as_pickle(recorder.dump([recorder.entry(0, 1)]), protocol=5)


def json_dumps() -> Iterator[bytes]:
    return dumps(lambda dump: recorder.as_json(dump).replace(b"}, ", b"},\n"), "trace_{}.json")


def traces() -> Iterator[bytes]:
    groups = {kineto.WORLD: [0, 1], ("1", "tp"): [0, 1]}
    for form in {}, {"named": False, "marks": False}, {"backend": "gloo"}, {"era": "old"}:
        played = kineto.play(groups, [1, 2], **form)
        for trace in played:
            split = trace.record("all_to_allv", 4, In_split_size="[1, 3]", Out_split_size="[2, 2]")
            trace.nccl("all_to_all", 10**8, 10**8 + 9000, 10**8 + 90000, record=split)
            trace.nccl(f"send {trace.rank}->{1 - trace.rank}", 10**9, 10**9 + 9000, 10**9 + 90000)
        yield bundle(*(put(f"{each.pid}.json", each.text(indent=None)) for each in played))


def inspected() -> nccl.Inspected:
    job = nccl.Inspected(4, per_host=2).train(1)
    job.message(job.world, 0, 3)
    return job


def inspector() -> Iterator[bytes]:
    yield bundle(inspected().save)
    yield nccl.text_of(nccl.in_batches(inspected().lines[0], dropped=3)).encode()


def logs() -> Iterator[bytes]:
    ranks, rings = [0, 1, 2, 3], [[0, 1, 2, 3], [0, 3, 2, 1]]
    job = nccl.Logged(4).set_up(0, ranks, rings).connect(ranks, rings, "NET/IB/2(1)/GDRDMA")
    yield job.set_up(1, [0, 2], [[0, 1]]).text(lambda rank: f"[rank{rank}]: ").encode()
    yield nccl.Logged(4).set_up(0, ranks, rings, "", names_start=False).text().encode()


def statistics_json() -> Iterator[bytes]:
    scope = {"num_calls": 2, "peak_bytes": 5, "total_bytes": 9, "global_peak_bytes": 6}
    text = statistics.as_json({"a": (2, 3e9, 2e9), "b-time": (1, 0.5, -math.inf)}, {"f:1": scope})
    yield from (text.encode(), (text.replace("\n}", ",\n}") + statistics.as_json({})).encode())
    yield b'{"q": [\n' + b'{"shuffle_stats": {"a": {"count": 2, "value": 8}}},\n' * 2 + b"]}"
    yield bundle(*(put(name, text) for name in ("rank1-1.json", "rank1-2.json", "all.json")))


def statistics_text() -> Iterator[bytes]:
    entries = {
        "a": "2 GiB | 5 ms | 4 GiB/s | avg-stream-delay 2.06 us",
        "b": "max 3 GiB | avg 2 GiB | count 9",
        "c": "max 4 | avg 1.5 (28 samples)",
        "d": "7/9 (hits/lookups)",
        "e": "2.25 min | avg 30 us",
        "f": "42 (count 6)",
        "g": "3.00 GiB (avg 6.00 MiB)",
        "h": "No data collected",
    }
    table = "\nMemory Profiling\n  ncalls peak g-peak accum\n 1 3 GiB 4 GiB 5 B  f:1\nNote:\n"
    header = "[1:PRINT:0:2026-08-26 19:26:33.13] Statistics (of the last run):"
    text = statistics.as_text(header, table, **entries) + statistics.as_text(**entries)
    yield text.encode()
    for prefixes in ("0: ", "[1,1]<stdout>:"), ("\x1b[36m(W pid=4)\x1b[0m ",), ("", ""):
        yield "".join(f"{each}{line}\n" for line in text.splitlines() for each in prefixes).encode()


def rewritten() -> Iterator[bytes]:
    yield from (*statistics_json(), *statistics_text())


def growing() -> Iterator[bytes]:
    yield from (*events(), *logs())
    yield msmonitor.text(monitor_lines()[0]).encode()
    alone = nccl.Inspected(1)
    for _ in range(4):
        alone.collective(alone.world)
    yield nccl.text_of(alone.lines[0]).encode()


def benchmarks() -> Iterator[bytes]:
    records = list(bench.rccl_records())
    sweep = bench.table("alltoall", [bench.MIB << n for n in range(7)], mask=1, named=False)
    tagged = [f"[1,0]<stdout>:{line}" for line in bench.table(ranks=2)]
    logs = [bench.annotated(sweep, mask="0x1", hosts="a,b"), tagged, bench.osu()]
    texts = [*map(bench.text, logs), bench.nccl_json(), bench.rccl_csv(records)]
    texts += [json.dumps(records), bench.text(map(json.dumps, records))]
    yield from (text.encode() for text in texts)


# With the patterns of real captures that suit each.
WRITERS: dict[str, tuple[Callable[[], Iterator[bytes]], list[str]]] = {
    "events": (events, []),
    "ascend-trace": (ascend_trace, ["ascend/**/trace_view.json*", "ascend/**/msprof_*.json*"]),
    "ascend-database": (ascend_database, []),
    "ascend-tables": (ascend_tables, ["ascend/**/*.csv"]),
    "ascend-summary": (ascend_summary, ["ascend/**/communication*.json"]),
    "ascend-summary-db": (ascend_summary_db, []),
    "ascend-merged": (ascend_merged, ["ascend/**/cluster_*.json"]),
    "msmonitor": (monitor, []),
    "recorder-pickle": (pickles, ["pytorch/gloo-hang*/**/*[0-9]", "pytorch/nvrx*/**/*[0-9]"]),
    "recorder-json": (json_dumps, ["pytorch/nvrx*/**/*.json"]),
    "kineto": (traces, ["pytorch/hta*/**/*.json*", "pytorch/invalid*/*.json*"]),
    "inspector": (inspector, ["nccl/inspector*/*.log"]),
    "nccl-log": (logs, ["nccl/debug-log*/*.log"]),
    "rapidsmpf-json": (statistics_json, ["rapidsmpf/*/*.json"]),
    "rapidsmpf-text": (statistics_text, ["rapidsmpf/*/*.log", "rapidsmpf/*/report*.txt"]),
    "rewritten": (rewritten, []),
    "bench-log": (benchmarks, ["benchmarks/layout-2019/all*.log", "benchmarks/made-up/*.log"]),
    "follow": (growing, []),
}


def write_seeds(target: str, folder: Path, corpus: Path | None) -> None:
    """Does nothing for a target that makes its own."""
    if target not in WRITERS:
        return
    writer, patterns = WRITERS[target]
    for number, seed in enumerate(writer()):
        (folder / f"seed-{number}").write_bytes(seed)
    captures = [path for pattern in patterns if corpus for path in sorted(corpus.glob(pattern))]
    small = [path for path in captures if path.is_file() and path.stat().st_size < LARGEST_CAPTURE]
    for number, path in enumerate(small[:8]):
        shutil.copyfile(path, folder / f"capture-{number}")
