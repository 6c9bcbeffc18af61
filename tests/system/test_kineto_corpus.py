"""Real traces, against a calculation of this file's own and against HolisticTraceAnalysis (HTA)."""

import csv
import functools
import gzip
import json
import re
from collections import Counter, namedtuple
from decimal import Decimal

import pytest
from planted import first_named, pick

WITH_DEVICE = [
    "hta-a100-nccl-args",
    "hta-mi250-rocm",
    "param-dlrm-8rank",
    pytest.param("tracelens-b200-ncclDevKernel", marks=pytest.mark.heavy),
    pytest.param("hta-a100-rank0of16", marks=pytest.mark.heavy),
    pytest.param("hta-a100-rank3of8", marks=pytest.mark.heavy),
    pytest.param("hta-v100-many-allreduce", marks=pytest.mark.heavy),
    pytest.param("hta-v100-ns-epoch", marks=pytest.mark.heavy),
]
Event = namedtuple("Event", "category name start end correlation")


@functools.lru_cache(maxsize=8)
def read_trace(path):
    """Its rank, and its events in whole nanoseconds."""
    trace = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)
    events = [
        Event(
            event["cat"],
            event["name"],
            int(event["ts"] * 1000),
            int((event["ts"] + event["dur"]) * 1000),
            event.get("args", {}).get("correlation"),
        )
        for event in trace["traceEvents"]
        if event["ph"] == "X"
        and (event["cat"] not in ("cpu_op", "python_function") or "stream" in event["args"])
    ]
    return trace.get("distributedInfo", {}).get("rank", 0), events


def on_device(events):
    return [e for e in events if e.category in ("kernel", "gpu_memcpy", "gpu_memset")]


def steps_of(events):
    marks = [e for e in events if e.category == "user_annotation" and "ProfilerStep#" in e.name]
    return {int(e.name.partition("#")[2]): e for e in sorted(marks, key=lambda e: e.start)}


def covered(events):
    total, reached = 0, float("-inf")
    for event in sorted(events, key=lambda e: e.start):
        total += max(0, event.end - max(event.start, reached))
        reached = max(reached, event.end)
    return total


def by_category(event):
    if event.category != "kernel":
        return None
    return "communication" if re.search("^nccl|multimem_", event.name) else "compute"


def figures(device, kind_of=by_category):
    """Computing, communication, both at once, and the span."""
    compute = [e for e in device if kind_of(e) == "compute"]
    communication = [e for e in device if kind_of(e) == "communication"]
    both = covered(compute) + covered(communication) - covered(compute + communication)
    span = max(e.end for e in device) - min(e.start for e in device)
    return covered(compute), covered(communication), both, span


def our_figures(row):
    compute, communication, both, rest, free = (
        round((row[f"{name}_us"] or 0) * 1000)
        for name in ("computing", "communication", "overlapped", "not_overlapped", "free")
    )
    return compute, communication, both, compute + rest + free


def by_hta_s_names(event):
    if re.search("^(nccl|hip|hccl)|ncclKernel", event.name):
        return "communication"
    return None if re.search("Memcpy|Memset|dma|Sync", event.name) else "compute"


def rounded_inwards(event):
    """HTA reads times as doubles, and keeps the whole microseconds between them."""
    start, length = (float(Decimal(ns) / 1000) for ns in (event.start, event.end - event.start))
    return event._replace(start=-int(-start // 1) * 1000, end=int((start + length) // 1) * 1000)


def kept_by_hta(events):
    """It drops the last of several steps, and takes a host operator with a stream for a kernel."""
    steps = steps_of(events)
    if len(steps) < 2:
        return on_device(events) + [e for e in events if e.category == "cpu_op"]
    launches = [e for e in events if e.category in ("cuda_runtime", "cuda_driver")]
    kept = {e.correlation for e in launches if e.start < steps[max(steps)].start}
    return [e for e in on_device(events) if e.correlation in kept]


def stored(folder, name):
    with (folder / "expected" / name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("case", WITH_DEVICE)
def test_overlap_is_exact_and_hta_differs_by_its_own_rules(imported, corpus, case):
    folder = corpus / "pytorch" / case
    paths = sorted(folder.glob("*.json.gz"))
    job = imported(*paths)
    rows = {row["rank"]: row for row in job("overlap")}
    overlaps = {int(row["rank"]): row for row in stored(folder, "hta_overlap.csv")}
    breakdowns = {int(row["rank"]): row for row in stored(folder, "hta_temporal_breakdown.csv")}
    assert rows.keys() == overlaps.keys()
    for rank, events in map(read_trace, paths):
        assert our_figures(rows[rank]) == figures(on_device(events))
        assert pick(job("steps", "--rank", rank), "step") == list(steps_of(events))

        # Those same events, less the last step, rounded, and sorted by name, give HTA's figures.
        kept = [rounded_inwards(event) for event in kept_by_hta(events)]
        compute, communication, both, span = figures(kept, by_hta_s_names)
        assert compute == float(breakdowns[rank]["compute_time(us)"]) * 1000
        assert span == float(breakdowns[rank]["kernel_time(us)"]) * 1000
        percent = round(100 * both / communication, 2) if communication else "NaN"
        assert str(percent) == overlaps[rank]["comp_comm_overlap_pctg"]


def test_each_step_has_the_kernels_that_it_launched(imported, corpus):
    path = corpus / "pytorch/hta-a100-nccl-args/nccl_data.json.gz"
    events = read_trace(path)[1]
    rows = {row["step"]: row for row in imported(path)("overlap", "--by", "step")}
    for number, step in steps_of(events).items():
        launched = {
            e.correlation
            for e in events
            if e.category == "cuda_runtime" and step.start <= e.start <= step.end
        }
        own = [e for e in on_device(events) if e.correlation in launched]
        assert our_figures(rows[number])[:3] == figures(own)[:3]


def test_operations_of_kernels_whose_names_mislead(imported, corpus):
    folder = corpus / "pytorch"
    job = imported(folder / "hta-a100-rank0of16/rank0.json.gz")
    kinds = {"alltoall", "all_reduce", "all_gather", "reduce_scatter", "unknown"}
    assert set(pick(job("op-stats"), "op")) == kinds
    # Five of its 80 kernels were launched before the capture began.
    assert sum(pick(job("op-stats"), "count")) == 80 and len(job("ops", "--op", "unknown")) == 5
    job = imported(folder / "tracelens-b200-ncclDevKernel/eager_trace.json.gz")
    assert dict(pick(job("op-stats"), "op", "count")) == {"all_reduce": 73, "all_gather": 1}
    assert pick(job("ops", "--op", "all_gather"), "group", "bytes") == [("3", 201088 * 2)]


@pytest.mark.parametrize(
    ("case", "rank", "ops", "warning"),
    [
        ("hta-gloo-rank34of300", 34, 10, None),
        ("hta-no-rank", 0, 6, "does not state its rank"),
        ("invalid-json-quote", 0, 0, "1 mended"),
    ],
)
def test_traces_without_a_device(imported, corpus, case, rank, ops, warning):
    job = imported(*(corpus / "pytorch" / case).rglob("*.json.gz"))
    assert pick(job("ranks", "--rank", rank), "rank", "ops", "dropped") == [(rank, ops, 0)]
    assert job.warned(warning) if warning else not job.warnings


@pytest.mark.parametrize("forms", [["trace"], ["trace", "pickle"], ["json", "trace"]], ids="+".join)
@pytest.mark.parametrize(("case", "culprits"), [("gloo-slow-rank2", [[2]]), ("gloo-healthy", [])])
def test_gloo(imported, corpus, case, culprits, forms):
    job = imported(corpus / "pytorch" / case / forms[0])
    for form in forms[1:]:
        job.more(corpus / "pytorch" / case / form)
    assert pick(job("incidents"), "ranks") == culprits
    assert first_named(job("report")) == (2 if culprits else None)
    assert pick(job("groups"), "group", "ranks", "ops") == [
        ("0", [0, 1, 2, 3], 4 * 4 * 10),
        ("1", [0, 1], 2 * 10),
        ("2", [2, 3], 2 * 10),
    ]


@pytest.mark.parametrize("form", ["pickle", "json"])
@pytest.mark.parametrize(("case", "culprits"), [("gloo-slow-rank2", [[2]]), ("gloo-healthy", [])])
def test_gloo_from_dumps_alone(imported, corpus, case, culprits, form):
    assert pick(imported(corpus / "pytorch" / case / form)("incidents"), "ranks") == culprits


def test_rank_7_is_last_most_often(imported, corpus):
    folder = corpus / "pytorch" / "param-dlrm-8rank"
    first, *others = sorted(folder.glob("*.json.gz"))
    job = imported(first)
    for path in others:
        job.more(path)
    last = [int(row["last_rank"]) for row in stored(folder, "derived_arrivals.csv")]
    assert pick(job("ops", "--rank", 0), "waited_for") == last
    assert pick(job("slow-cards"), "rank", "came_last", "compared_ops")[0] == (
        *Counter(last).most_common(1)[0],
        len(last),
    )
    assert first_named(job("report")) == 7
    assert "came last to 5 of 8" in " ".join(job.client.run("report", job.name).stdout.split())
