"""`bench import` on every layout of the suites, with planted times."""

import gzip
import itertools
import json
import re

import pytest
from bench_logs import (
    FOOTER,
    MIB,
    System,
    annotated,
    figures,
    head,
    nccl_json,
    osu,
    pieces,
    planted_us,
    rccl_csv,
    rccl_records,
    table,
    text,
    without_groups,
)
from harness import Cluster
from planted import pick

SIZES = MIB, 2 * MIB
PLANTED = pytest.approx([planted_us(size) / 1e6 for size in SIZES])
INFO = "{}:41:52 [0] NCCL INFO Channel 00/0 : 7[3] -> 0[0] [receive] via NET/IB/2/GDRDMA"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("bench"))
    yield cluster.aggregator(), itertools.count()
    cluster.close()


@pytest.fixture
def system(served, tmp_path):
    aggregator, numbers = served
    return System(aggregator.client, f"system-{next(numbers)}", tmp_path)


def import_each(system, logs, **options):
    """Imports the logs at once. Gives each one's runs, and each one's in-place latencies."""
    for name, content in logs.items():
        content = text(content) if isinstance(content, list) else content
        (system.folder / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    system.said = system.import_paths(*logs, cwd=system.folder, **options).stderr
    runs, results = system.view("runs"), system.view("results")
    return (
        {run["file"]: run for run in runs},
        {name: [row["latency_s"] for row in results if row["file"] == name] for name in logs},
    )


def assert_all_planted(system, logs, **expected):
    runs, latencies = import_each(system, logs)
    for name in logs:
        assert latencies[name] == PLANTED, name
        assert {key: runs[name][key] for key in expected} == expected, name


def laid_out(heading, row, places="out-of-place   in-place", start=None, end=FOOTER):
    """`row` is a format of size, count, the two times, algbw and busbw."""
    rows = []
    for size in SIZES:
        _, count, us, algbw, busbw = figures("all_reduce", size, "float", 8)
        values = {"us": us, "ms": us / 1e3, "other": 2 * us, "bw": f"{algbw:.2f}  {busbw:.2f}"}
        rows.append(f"  {size}  {count}  float  " + row.format(**values))
    return [*(head() if start is None else start), f"#   {places}", f"#  {heading}", *rows, *end]


def test_each_layout_gives_the_in_place_time_in_seconds(system):
    now, block = "size count type redop root", " time algbw busbw #wrong"
    old_ranks = [f"#   Rank {r} on node{r // 4} device {r % 4} [0x04] GPU" for r in range(8)]
    rccl_2022 = [
        "# nThreads: 1 nGpus: 8 nRanks: 1 minBytes: 8 maxBytes: 64 step: 2(factor)"
        " warmupIters: 5 iters: 20 validation: 1",
        *(line.replace(" on ", " Pid 7 on ") for line in old_ranks),
    ]
    both = "sum -1 {other} {bw} 0 {us} {bw} 0"
    logs = {
        "2017": laid_out(
            "bytes N type op" + " time algbw busbw res" * 2,
            "sum {other} {bw} 0e+00 {ms} {bw} 0e+00",
            start=["# Using devices", *old_ranks],
            end=[" Out of bounds values : 0 OK"],
        ),
        "2019": laid_out(
            "size count type redop" + " time algbw busbw error" * 2,
            "sum {other} {bw} 4e-07 {us} {bw} 4e-07",
        ),
        "timestamps": laid_out(now + block * 2 + " timestamp", both + " 2026-01-02 03:04:05"),
        "per-iteration": laid_out(
            now + (block + " i_min i_max i_p99 i_cv%") * 2,
            "sum -1 {other} {bw} 0 1.0 9.0 8.0 2.50 {us} {bw} 0 1.0 7.0 6.0 2.50",
            "out-of-place (+ per-iteration)   in-place (+ per-iteration)",
        ),
        "algorithms": laid_out(now + block * 2 + " algo proto nchannels", both + " RING LL128 16"),
        "in-place-alone": laid_out(now + block, "sum -1 {us} {bw} 0", "in-place"),
        "exponents": laid_out(now + block * 2, "sum -1 1.7e+07 0.00 0.00 0 {us:.3e} {bw} 0"),
        "rccl-2022": laid_out(now + block * 2, both, start=rccl_2022),
    }
    assert_all_planted(system, logs, collective="all_reduce", status="ok", ranks=8, hosts=2, rows=2)
    results = system.view("results")
    assert {row["slowest_iteration_s"] for row in results if row["file"] == "per-iteration"} == {
        7e-6
    }
    assert {row["aggregation"] for row in results} == {None}
    (old,) = (run for run in system.view("runs") if run["file"] == "rccl-2022")
    assert pick([old], "suite", "warmups", "iterations") == [("rccl-tests", 5, 20)]


def test_a_time_that_is_not_an_in_place_latency_is_not_given_as_one(system):
    logs = {
        "cpu": [line.replace("  time", "  cputime") for line in table()],
        "cpu.json": nccl_json(clock="cpu_time"),
        "apart": laid_out(
            "size count type redop root time algbw busbw #wrong",
            "sum -1 {us} {bw} 0",
            "out-of-place",
        ),
    }
    _, latencies = import_each(system, logs)
    assert latencies == {"cpu": [None, None], "cpu.json": [None], "apart": [None, None]}
    assert system.said.count("-C 1") == 2
    assert pick(system.view("results"), "out_of_place_s")[:2] == PLANTED


def in_pieces(glue, host="node"):
    """The table, with `glue` after the first and the second piece of each row."""
    rows = [glue.join(pieces("all_reduce", size)) for size in SIZES]
    return text([*table(sizes=(), named=False, host=host)[: -len(FOOTER)], *rows, *FOOTER])


def test_prefixes_and_noise_change_nothing(system):
    def prefixed(prefix, content):
        return text(prefix + line for line in content.splitlines())

    plain, stamp = in_pieces(""), "Thu Jul 18 12:00:00 2024"
    noise = text([INFO.format("node0"), "12 34", INFO.format("node1"), "NCCL version 2.22.3"])
    logs = {
        "srun": prefixed("   0: ", in_pieces(noise)),
        "open-mpi-4": prefixed("[1,0]<stdout>:", in_pieces("[1,0]<stdout>:")),
        "open-mpi-5": prefixed("[run-h-7@1,0]<stdout>: ", in_pieces("[run-h-7@1,0]<stdout>: ")),
        "stamped": prefixed(f"{stamp}[1,0]<stdout>:", in_pieces(f"{stamp}[1,0]<stdout>:")),
        "inside-words": re.sub(
            r"(on no|Ran|\d\.)", r"\1[1,0]<stdout>:", prefixed("[1,0]<stdout>:", plain)
        ),
        "tag-before-info": prefixed(
            "[1,0]<stdout>:", in_pieces(text(["[1,5]<stdout>:" + INFO.format("7up")]))
        ),
        "torchrun": prefixed("[rank0]:", in_pieces(noise)),
        "epoch": prefixed("1700000000.25 ", in_pieces(noise)),
        "numbers-and-a-name": prefixed("Jan 12 2026 login ", plain),
        "mpich": prefixed("[0] ", in_pieces("[0] ")),
        "pals": prefixed("x3006c0s1b1n0 0: ", plain),
        "kubectl": prefixed("[pod/launcher/mpi] 2026-01-02T03:04:05.123Z ", in_pieces(noise)),
        "info": in_pieces(noise),
        "host-of-digits": in_pieces(text([INFO.format("12e0")]), host="12e"),
        "warning": in_pieces("\nnode1:7:8 [1] net.cc:45 NCCL WARN NET/IB : slow 1 2 3\n"),
        "colour": prefixed("\033[32m", plain.replace("\n", "\033[0m\n")) + "one",
        "pasted": plain.replace("  ", " \u00a0"),
        "windows": ("\ufeff" + plain + "two").replace("\n", "\r\n"),
        "cr-only": plain.replace("\n", "\r"),
        "utf-16": (plain + "three").encode("utf-16"),
        "zipped.gz": gzip.compress((plain + "four").encode()),
        "no-last-newline": plain.split(" OK")[0] + " OK",
    }
    logs = {
        name: (f"{name}\n" + log if isinstance(log, str) else log) for name, log in logs.items()
    }
    assert_all_planted(system, logs, collective="all_reduce", status="ok", ranks=8, hosts=2)
    assert {row["wrong"] for row in system.view("results")} == {0}


def test_a_collective_is_inferred_where_only_one_fits(system):
    certain = "all_reduce all_gather reduce_scatter alltoall broadcast reduce sendrecv hypercube"
    logs = {f"{name} 1": table(name, named=False) for name in certain.split()}
    logs |= {f"{name} 2": table(name, named=False, mask=1, ranks=4) for name in certain.split()}
    for name in "all_reduce", "sendrecv":
        logs[f"{name} 3"] = table(name, named=False, validation=0)
    runs, _ = import_each(system, logs)
    assert {name: run["collective"] for name, run in runs.items()} == {n: n[:-2] for n in logs}


@pytest.mark.parametrize(
    ("collective", "how", "question"),
    [
        ("alltoall", {"validation": 0}, "all_gather|alltoall"),
        ("scatter", {}, "gather|scatter"),
        ("sendrecv", {"validation": 0, "ranks": 2}, "all_reduce|sendrecv"),
    ],
)
def test_otherwise_it_is_asked_for(system, collective, how, question):
    lines = table(collective, named=False, **how)
    system.add(table("reduce"), file="logs/other.log")
    system.add(lines, "--collective", "broadcast", file="logs/open.log", status=1)
    said = system.import_paths(system.folder / "logs", status=1).stderr
    assert "open.log: run 1" in said and f"--collective {question}\n" in said
    assert pick(system.view("runs"), "collective") == ["reduce"]
    said = system.import_paths(system.folder / "logs", "--collective", collective).stderr
    assert "other.log: --collective is not applied to run 1, which shows reduce" in said
    assert pick(system.view("runs"), "collective") == [collective, "reduce"]


def test_masks_come_from_groups_or_else_from_counts_and_bandwidths(system):
    large = {"sizes": [1 << 30]}
    logs = {
        "single": table(),
        "odd-even": table(mask=1),
        "by-four": table(mask=3),
        "no-mask": [line.replace("Group  0", "Group  9") for line in table(mask=1)],
        "ignored": annotated(table(), mask="0x1"),
        "hidden-single": without_groups(table(**large)),
        "hidden-split": without_groups(table(mask=1, **large)),
        "hidden-four": without_groups(table(mask=3, **large)),
        "hidden-counts": without_groups(table("all_gather", mask=1)),
        "hidden-noted": annotated(without_groups(table(mask=1)), mask="0x1", suite="rccl-tests"),
        "hidden-large": without_groups(table(ranks=2048, **large)),
    }
    runs, _ = import_each(system, logs)
    assert {name: (run["mask"], run["groups"]) for name, run in runs.items()} == {
        "single": ("0x0", 1),
        "odd-even": ("0x1", 2),
        "by-four": ("0x3", 4),
        "no-mask": (None, 2),
        "ignored": ("0x0", 1),
        "hidden-single": ("0x0", 1),
        "hidden-split": (None, 2),
        "hidden-four": (None, 4),
        "hidden-counts": (None, 2),
        "hidden-noted": ("0x1", 2),
        "hidden-large": (None, 1),
    }
    said = system.import_paths(*logs, "--mask", "0x1", cwd=system.folder).stderr
    assert "hidden-four: --mask is not applied to run 1, which shows 4 groups" in said
    stated = [run for run in system.view("runs") if run["facts"].get("stated") == "mask"]
    assert pick(stated, "file", "mask", "groups") == [
        (f"hidden-{name}", "0x1", 2) for name in ("counts", "large", "split")
    ]


def test_statuses(system):
    good, records = table(), list(rccl_records())
    wrong = text(good).replace("      0\n", "  3.5e+07\n")
    old = "size count type redop" + " time algbw busbw error" * 2
    bad = "wrong-values"
    cases = {
        "failed": (text(good).replace(": 0 OK", ": 4 FAILED"), bad, 2),
        "wrong-rows": (wrong, bad, 2),
        "starred": (laid_out(old, "sum {us} {bw} 1e+00* {us} {bw} 1e+00*"), bad, 2),
        "too-slow": (text(good).replace("1.5 ", "1.5 FAILED"), "ok", 2),
        "no-rows": (table(sizes=()), "incomplete", 0),
        "no-footer": (good[:-3], "incomplete", 2),
        "wrong-and-no-footer": (wrong.split("# Out")[0], "incomplete", 2),
        "cut-row": (text(good[:-3])[:-20], "incomplete", 1),
        "timeout": ([*good[:-3], "node1: Test timeout (5s) common.cu:9", *FOOTER], "incomplete", 2),
        "exit-status": (annotated(good, 137), "incomplete", 2),
        "no-exit-status": (annotated(good)[:-1], "incomplete", 2),
        "never-started": (annotated(["srun: error"], 1, hosts="a,b"), "incomplete", 0),
        "unclosed.json": (nccl_json().split(', "out_of_bounds')[0], "incomplete", 1),
        "cut-result.json": (nccl_json().split('"in_place"')[0], "incomplete", 0),
        "cut-env.json": (nccl_json().split('"nccl_version')[0], "incomplete", 0),
        "wrong.json": (nccl_json(out_of_bounds={"count": 2, "okay": "false"}), bad, 1),
        "cut.csv": (rccl_csv(records)[:-20], "incomplete", 1),
        "half.csv": (rccl_csv(records[:3]), "incomplete", 1),
        "wrong.csv": (rccl_csv(record | {"wrong": "3"} for record in records), bad, 2),
        "open-array.json": (json.dumps(records)[:-1], "incomplete", 2),
        "osu-failed": (osu(more="  Validation", cells="  Fail"), bad, 2),
        "osu-cut": (text(osu())[:-9], "incomplete", 1),
        "osu-killed": ([*osu(), "srun: error: n1: task 3: Killed"], "incomplete", 2),
        "osu-mean": (
            ["# OSU MPI Gather Latency Test", "# Size Avg Latency(us)", "1 2.5"],
            "avg-only",
            1,
        ),
    }
    runs, _ = import_each(system, {name: case[0] for name, case in cases.items()})
    found = {name: (run["status"], run["rows"]) for name, run in runs.items()}
    assert found == {name: case[1:] for name, case in cases.items()}
    assert runs["never-started"]["host_names"] == ["a", "b"]
    assert "timeout: run 1 is incomplete: node1: Test timeout" in system.said


def test_a_file_holds_several_runs_and_sizes_repeat(system):
    cycles = table("alltoall", named=False)
    cycles[-3:-3] = ["# Testing 2 cycle.", *cycles[-5:-3]]
    system.add([*table()[:-3], *cycles, *osu(), *table("reduce", named=False)])
    assert pick(system.view("runs"), "run", "collective", "rows", "status") == [
        (1, "all_reduce", 2, "incomplete"),
        (2, "alltoall", 4, "ok"),
        (3, "all_reduce", 2, "ok"),
        (4, "reduce", 2, "ok"),
    ]


def test_rccl_records_of_each_age(system):
    def without(records, *keys):
        return [{key: value for key, value in r.items() if key not in keys} for r in records]

    records = list(rccl_records())
    early = without(records, "numCycle")
    alone = without(records, "nodes", "ranks", "ranksPerNode", "gpusPerRank")
    logs = {
        "today.csv": rccl_csv(records),
        "short.csv": rccl_csv(records, leaves_out=["nodes"]),
        "spaced.csv": rccl_csv(early, ", ", ["nodes"]),
        "no-mpi.csv": rccl_csv({"gpus": 8} | record for record in alone),
        "resaved.csv": rccl_csv(r | {"size": r["size"] * 1.0, "ranks": 4.0} for r in records),
        "array.json": json.dumps(records, indent=1),
        "no-mpi.json": json.dumps([record | {"gpus": 8} for record in alone]),
        "lines.json": text(json.dumps(record).replace("wrong", "#wrong") for record in early),
    }
    assert_all_planted(
        system, logs, suite="rccl-tests", collective="all_reduce", ranks=8, groups=None, status="ok"
    )
    for run in system.view("runs"):
        assert run["hosts"] == (1 if "no-mpi" in run["file"] else 2), run["file"]


def test_osu_gives_its_maximum(system):
    tails = "  P50 Tail Lat(us)  P99 Tail Lat(us)  Validation"
    logs = {
        "plain": osu(),
        "with-barrier": ["# OSU MPI Barrier Latency Test v7.4", "# Avg Latency(us)", "9.5", *osu()],
        "labelled": [f"0: {line}" for line in osu()],
        "stamped": [f"12:00:01 [rank0]:{line}" for line in osu()],
        "tails": osu(more=tails, cells="  1.00  999.00  Pass"),
        "host": osu("MPI All-to-All Personalized Exchange", before=["# Datatype: MPI_INT."]),
    }
    assert_all_planted(system, logs, status="ok", aggregation="max", ranks=None, iterations=1000)
    assert "is read: OSU MPI Barrier Latency Test" in system.said
    system.import_paths("host", "--ranks", 16, cwd=system.folder)
    columns = "collective", "dtype", "memory", "size_bytes", "nominal_bytes"
    assert pick(system.view("results"), *columns)[::2][:2] == [
        ("alltoall", "int", "host-memory", MIB, 16 * MIB),
        ("all_reduce", "float", "accelerator", MIB, MIB),
    ]


def test_json_tells_the_aggregation_and_counts_every_gpu(system):
    spellings = {"-a 3": "max", "-a3": "max", "--average=3": "max", "--aver 2": "min", "": "mean"}
    spellings |= {"-a 3 -a 0": "rank-0", "--agg_iters 3": "mean", "-m 3": "mean"}
    runs, _ = import_each(
        system, {f"[{a}]": nccl_json(a.split(), gpus=2, mask=1) for a in spellings}
    )
    assert {name[1:-1]: run["aggregation"] for name, run in runs.items()} == spellings
    columns = "collective", "ranks", "hosts", "groups", "mask", "warmups", "iterations"
    assert set(pick(runs.values(), *columns)) == {("all_gather", 8, 2, 2, "0x1", 7, 11)}
    assert system.view("results")[0]["slowest_iteration_s"] == 99e-6


def test_no_secret_is_shown_or_stored(cluster, tmp_path):
    names = [
        "AWS_SECRET",
        "HOME",
        "NCCL_API_TOKEN",
        "NCCL_ANYTHING",
        "FI_ENDPOINT",
        "NCCL_NET=x://",
    ]
    env = [f"{name}=hunter2" for name in names] + ["NCCL_IB_KEY=48151623", "PLAIN=48151623"]
    env += ["NCCL_ALGO=Ring", "NCCL_BUFFSIZE=4096"]
    whole = nccl_json(["-J", "/hunter2/x.json", "--key=hunter2"], env, errors=["hunter2"])
    system = System(cluster.aggregator().client, "s", tmp_path)
    traced = [f"+ export {each}" for each in env] + table()
    logs = {"whole": whole, "cut": whole[: whole.index("FI_END") - 6], "traced": traced}
    runs, _ = import_each(system, logs | {"broken": whole.replace('", "NCCL_ANY', '" "NCCL_ANY')})
    for name in "whole", "traced":
        assert runs[name]["environment"] == {"NCCL_ALGO": "Ring", "NCCL_BUFFSIZE": "4096"}
    # The write-ahead log has the values as they are, uncompressed.
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*.log"))
    assert b"NCCL_BUFFSIZE" in stored
    assert not re.search(
        "hunter2|48151623", json.dumps(runs) + system.said + stored.decode("latin1")
    )


def test_annotations_record_what_the_suites_do_not_print(system):
    lines = table(sizes=[MIB], mask=1)
    lines[-3:-3] = [
        "# commwatch group-time: size=1048576 type=float group=0 ranks=4 time_us=30.49",
        "# commwatch group-time: size=1048576 type=float group=1 ranks=4 time_us=11",
        "# commwatch skipped: size=4096 type=half reason=too large: 3 of 2",
    ]
    notes = {"suite": "commwatch", "memory": "host", "purpose": "pair", "hosts": "a.site,b.site"}
    lines = annotated(lines, version="mpi=Open MPI 4", env="UCX_TLS=rc", mapping="by core", **notes)
    run = system.add([f"  0: {line}" for line in lines]).run()
    columns = "suite", "memory", "aggregation", "purpose", "host_names", "status"
    assert pick([run], *columns) == [
        ("commwatch", "host-memory", "max", "pair", ["a.site", "b.site"], "ok")
    ]
    assert (run["versions"], run["environment"]) == ({"mpi": "Open MPI 4"}, {"UCX_TLS": "rc"})
    assert run["facts"]["mapping"] == "by core"
    assert run["skipped"] == [{"dtype": "half", "size_bytes": 4096, "reason": "too large: 3 of 2"}]
    assert system.view("results")[0]["group_latencies_s"] == pytest.approx([30.49e-6, 11e-6])


def test_a_log_is_stored_once_however_it_grows_or_is_restated(system):
    whole = text([*table(named=False), *table("reduce")])
    for end in 60, 300, whole.index("2097152") + 9, whole.index("reduce_perf") + 3, len(whole):
        system.add(whole[:end])
    before = system.view("runs")
    assert pick(before, "status", "aggregation") == [("ok", None)] * 2
    assert "1 stored before" in system.add(gzip.compress(whole.encode()), file="b/copy.gz").said
    assert "a later state" in system.add(whole[: whole.index("2097152")]).said
    assert system.view("runs") == before
    system.add(whole, "--aggregation", "mean").add(whole, "--aggregation", "max").add(whole)
    system.add(whole + text(table("broadcast")))
    assert pick(system.view("runs"), "aggregation") == ["max"] * 3


def test_an_overwritten_log_is_another_unless_it_retries_a_planned_run(system):
    def slow(size):
        return 2 * planted_us(size)

    assert "run.log (2)" in system.add(table()).add(table(time=slow)).said
    system.add(annotated(table(time=slow)[:-3], 1), file="plan.log")
    system.add(annotated(table()), file="plan.log")
    files = [run["file"] for run in system.view("runs")]
    assert files == [str(system.folder / name) for name in ("plan.log", "run.log", "run.log (2)")]
    system.client.run("bench", "delete", system.name, "--file", files[2])
    assert system.latencies()[2:] == PLANTED


def test_a_file_without_a_run_fails_only_if_it_is_named(system):
    system.add(table(), file="logs/good.log")
    assert (
        "no run of"
        in system.add("# The in-place launch failed\n", file="logs/bad.log", status=1).said
    )
    assert "bad.log: no run" in system.import_paths(system.folder / "logs").stderr
    assert "absent" in system.import_paths(system.folder / "absent", status=1).stderr
    system.import_paths("-", input=text(table("reduce")))
    assert pick(system.view("runs"), "collective") == ["all_reduce", "reduce"]
    for flag in "--ranks=0", "--collective=sum", "--aggregation=worst", "--mask=z":
        assert flag.split("=")[0] in system.import_paths("x", flag, status=2).stderr


def test_plain_import_points_to_bench_import(system):
    records = list(rccl_records())
    logs = [text(table()), text(osu()), nccl_json(), rccl_csv(records), json.dumps(records)]
    logs += [text(map(json.dumps, records)), in_pieces(text([INFO.format("node0")]))]
    for number, log in enumerate(logs):
        (system.folder / str(number)).write_text(log)
    said = system.client.run("import", system.folder, "--job", "j", status=None).stderr
    assert said.count("'commwatch bench import' reads") == len(logs)
