"""Flight Recorder dumps that Python's own pickle and json have written, imported by the CLI."""

import gzip
import json
import pickle

import pytest
from harness import BIN, commwatch, wait_for
from planted import pick
from recorder_dumps import (
    EPOCH_NS,
    Run,
    as_json,
    as_pickle,
    counters,
    dump,
    entry,
    hybrid,
    write_dumps,
)

WORLD, PIPE = ("0", "default_pg"), ("7", "PIPELINE_MODEL_PARALLEL_GROUP")
GROUPS = {WORLD: range(8), PIPE: [1, 3, 5, 7]}
PENDING = {"state": "scheduled"}


def exported(job, kind=None):
    lines = map(json.loads, job.client.run("export", job.name).stdout.splitlines())
    return sorted(
        (line for line in lines if kind in (None, line["type"])),
        key=lambda line: (int(line.get("start_ns", 0)), json.dumps(line)),
    )


def outcomes(job):
    return [(op["op"], op.get("peer"), "end_ns" in op) for op in exported(job, "op")]


def message(record_id, number, name, **fields):
    fields = {"pg_id": 1, "p2p_seq_id": number, "is_p2p": True} | PENDING | fields
    return entry(record_id, 0, f"nccl:{name}", PIPE, **fields)


@pytest.fixture
def rank_3(imported, tmp_path):
    """Imports one dump with these entries."""

    def load(*entries, groups=GROUPS, status=None):
        return imported(write_dumps(tmp_path, {3: dump(list(entries), groups, status)}))

    return load


def stalled_run():
    run = Run(*hybrid(tp=2, pp=2, dp=1, steps=2, batched=True), seed=1)
    run.ranks[2].host_stops_at = 20
    run.play()
    return run


def test_every_form_of_a_dump_gives_the_same_records(imported, tmp_path):
    dumps = stalled_run().dumps(timing=True)

    def backwards(value):
        if isinstance(value, dict):
            return {key: backwards(value[key]) for key in reversed(value)}
        return list(map(backwards, value)) if isinstance(value, list) else value

    forms = {f"p{n}_{{}}": lambda data, n=n: as_pickle(data, n) for n in (2, 3, 4, 5)} | {
        "rank-0{}.pkl.gz": as_pickle,
        "node1.trace.{}.json": as_json,
        "{}.json.gz": lambda data: (
            b"\xef\xbb\xbf" + as_json(data, indent=2).replace(b"\n", b"\r\n")
        ),
        "utf16_{}.txt": lambda data: as_json(data).decode().encode("utf-16"),
        "converted_{}": lambda data: json.dumps(backwards(data)).encode(),
    }
    results = []
    for number, (name, encode) in enumerate(forms.items()):
        job = imported(write_dumps(tmp_path / str(number), dumps, encode, name))
        assert not job.warnings
        results.append([line | {"caller": None} for line in exported(job)])
    assert all(result == results[0] for result in results)
    parts = [e for data in dumps.values() for e in data["entries"] if e["input_sizes"]]
    assert len(exported(job, "op")) == len(parts)
    assert exported(imported(tmp_path), "op") == exported(job, "op")


@pytest.mark.parametrize("timing", [False, True])
def test_an_earlier_dump_adds_nothing_to_a_later_one(imported, tmp_path, timing):
    run = Run(*hybrid(tp=2, pp=2, dp=1, steps=2), seed=2)
    run.play(rounds=30)
    early = run.dumps(timing=timing)
    for data in early.values():  # The watchdog has not yet retired the last to complete.
        last = [each for each in data["entries"] if each["retired"]][-1]
        last.pop("duration_ms", None)
        last |= {"retired": False, "time_discovered_completed_ns": EPOCH_NS}
    run.play()
    write_dumps(tmp_path / "early", early)
    late = write_dumps(tmp_path / "late", run.dumps(timing=timing), as_json)
    both, alone = imported(late).more(tmp_path / "early"), imported(late)
    for view in "ops", "op-stats", "ranks", "matrix", "incidents":
        assert both(view) == alone(view)
    assert alone("incidents") == []


@pytest.mark.parametrize(
    ("later", "status", "finished"),
    [
        ([], counters(6, 6), [True, True]),
        ([], counters(4, 4), [False, False]),  # It is the earlier one after all.
        ([entry(1, 6, **PENDING)], counters(6, 5), [True, False]),
        ([entry(2, 7, **PENDING)], counters(7, 4), [False, False, False]),  # The ring is too short.
    ],
)
def test_what_a_later_dump_no_longer_lists_has_finished(
    imported, tmp_path, later, status, finished
):
    early = [entry(0, 5, **PENDING), entry(1, 6, **PENDING)]
    dumps = {
        "a_3": dump(later, GROUPS, {0: status}),
        "b_3": dump(early, GROUPS, {0: counters(6, 4)}),
    }
    assert [ended for *_, ended in outcomes(imported(write_dumps(tmp_path, dumps)))] == finished


def test_a_call_that_has_since_started_is_no_longer_queued(imported, tmp_path):
    for state in "scheduled", "started":
        write_dumps(tmp_path / state, {0: dump([entry(0, 1, state=state)])})
    assert [op.get("not_started") for op in exported(imported(tmp_path), "op")] == [None]


def test_names_sizes_and_types(rank_3):
    def call(seq, name, inputs, outputs, dtype="Float"):
        sides = {"input": inputs, "output": outputs}
        fields = {f"{side}_sizes": shapes for side, shapes in sides.items()}
        fields |= {f"{side}_dtypes": [dtype] * len(shapes) for side, shapes in sides.items()}
        return entry(seq, seq, f"nccl:{name}", **fields)

    cases = [
        (("all_reduce", [[3, 5]], [[3, 5]], "BFloat16"), ("all_reduce", 30, 15, "bfloat16")),
        (("all_reduce", [[]], [[]], "Long"), ("all_reduce", 8, 1, "int64")),
        (("allreduce_coalesced", [[2], [3]], [[2], [3]]), ("all_reduce", 20, 5, "float32")),
        (("_all_gather_base", [[4]], [[32]]), ("all_gather", 128, 32, "float32")),
        (("all_gather_into_tensor_coalesced", [[1]], [[8]]), ("all_gather", 32, 8, "float32")),
        (("_reduce_scatter_base", [[32]], [[4]], "Half"), ("reduce_scatter", 64, 32, "float16")),
        (("all_to_all", [[16]], [[24]], "Byte"), ("alltoall", 16, 16, "uint8")),
        (("gather", [[6]], [[6]] * 8), ("gather", 24, 6, "float32")),
        (("scatter", [[8, 6]], [[6]]), ("scatter", 24, 6, "float32")),
        (("scatter", [[6]], [[0]]), ("scatter", 24, 6, "float32")),
        (("scatter", [], [[6]]), ("scatter", 24, 6, "float32")),
        (("all_reduce_barrier", [[1]], [[1]]), ("barrier", None, None, None)),
        (("broadcast", [[7]], [[7]], "Float3"), ("broadcast", None, 7, "Float3")),
        (("reduce", [[2**40, 2**40]], []), ("reduce", None, None, "float32")),
        (("sparse_all_reduce", [[2]], [[2]]), ("sparse_all_reduce", 8, 2, "float32")),
    ]
    job = rank_3(*(call(seq, *given) for seq, (given, _) in enumerate(cases, 1)))
    assert pick(job("ops"), "op", "bytes", "count", "dtype") == [wanted for _, wanted in cases]
    assert pick(job("groups"), "group", "role", "ranks") == [
        ("0", "world", list(range(8))),
        ("7", "pp", [1, 3, 5, 7]),
    ]


def test_only_a_stated_duration_is_shown(rank_3):
    job = rank_3(entry(0, 1, duration_ms=2.5), entry(1, 2), entry(2, 3, "nccl:broadcast"))
    for view in "ops", "timeline":
        assert dict(pick(job(view), "seq", "elapsed_ms")) == {1: 2.5, 2: None, 3: None}
    assert pick(job("op-stats"), "op", "count", "total_us", "min_us", "avg_us", "basis") == [
        ("all_reduce", 2, 2500, 2500, 2500, "measured"),
        ("broadcast", 1, None, None, None, None),
    ]
    assert "TORCH_NCCL_ENABLE_TIMING" in job.said("op-stats")
    assert "never ended" not in job.client.run("timeline", job.name).stdout


def test_no_view_makes_up_a_time(imported, tmp_path):
    job = imported(write_dumps(tmp_path, stalled_run().dumps()))
    for view in "op-stats", "durations", "overlap", "ops", "matrix", "bandwidth":
        rows = job(view)
        times = {v for row in rows for k, v in row.items() if k.endswith(("_ms", "_us", "_gb_s"))}
        assert rows and times == {None}, view
    assert job("slow-cards") == []


def test_durations_split_into_wait_and_transit(imported, tmp_path):
    dumps = {r: dump([entry(0, 1, duration_ms=ms)], {WORLD: [0, 1]}) for r, ms in enumerate([9, 2])}
    job = imported(write_dumps(tmp_path, dumps))
    assert pick(job("durations"), "wait_ms", "transit_ms") == [(7, 2), (0, 2)]
    assert pick(job("overlap"), "communication_us") == [None, None]


def test_retired_means_finished_on_gloo_alone(imported, rank_3, tmp_path):
    timed_out = entry(0, 1, retired=True, **PENDING)
    job = rank_3(timed_out)
    assert pick(job("ops"), "caller") == ["step (/src/train.py:34)"]
    assert outcomes(job) == [("all_reduce", None, False)]
    gloo = [
        timed_out | {"profiling_name": "gloo:all_reduce"},
        entry(1, 2, "gloo:reduce", **PENDING),
    ]
    assert outcomes(rank_3(*gloo, groups=None)) == [
        ("all_reduce", None, True),
        ("reduce", None, False),
    ]


def test_gloo_s_members_are_those_who_logged_the_group(imported, tmp_path):
    run = Run(*hybrid(tp=2, pp=1, dp=2, steps=1), seed=3, backend="gloo")
    run.play()
    job = imported(write_dumps(tmp_path, run.dumps(without=[2])))
    wanted = {name: [r for r in ranks if r != 2] for (name, _), ranks in run.groups.items()}
    assert dict(pick(job("groups"), "group", "ranks")) == wanted | {"0": [0, 1, 2, 3]}


def test_a_group_on_two_backends_is_two_groups(imported, tmp_path):
    write_dumps(tmp_path / "a", {3: dump([entry(0, 1)], GROUPS)})
    write_dumps(tmp_path / "b", {3: dump([entry(1, 1, "gloo:barrier", retired=True, **PENDING)])})
    ops = imported(tmp_path)("ops")
    assert pick(ops, "group", "op") == [("0", "all_reduce"), ("0/gloo", "barrier")]


def test_the_parts_of_a_batch_take_the_state_of_its_end(rank_3):
    job = rank_3(
        message(0, 1, "send 1->2"),
        message(1, 1, "recv 1<-0"),
        message(2, 1, "coalesced", state="completed"),
        message(3, 2, "send 1->3"),
        message(4, 2, "coalesced"),
        entry(5, 1, "nccl:_broadcast_oop", **PENDING),
        entry(6, 1, "nccl:_broadcast_oop", **PENDING),
        entry(7, 1, "nccl:ALLGATHER_coalesced", input_sizes=[], output_sizes=[]),
    )
    assert outcomes(job) == [
        ("send", 5, True),
        ("recv", 1, True),
        ("send", 7, False),
        ("all_gather", None, True),
    ]


@pytest.mark.parametrize("parts", [1, 2])
def test_parts_that_outlive_their_batch_are_not_pending(rank_3, parts):
    """A dump of pending entries has dropped the ends of the first two batches."""
    entries = [message(10 * n + at, n, "send 1->2") for n in (1, 2, 3) for at in range(parts)]
    job = rank_3(*entries, message(30 + parts, 3, "coalesced"), status={1: counters(3, 2)})
    assert [ended for *_, ended in outcomes(job)] == [True] * 2 * parts + [False] * parts


def test_a_lone_message_stays_pending_though_later_ones_completed(rank_3):
    job = rank_3(message(4, 5, "send 1->2"), message(9, 8, "recv 1<-0"), status={1: counters(8, 7)})
    assert outcomes(job) == [("send", 5, False), ("recv", 1, False)]


def test_counters_are_named_by_the_rank_s_own_entries(imported, tmp_path):
    dumps = {
        1: dump([entry(9, 5, pg_id=4, **PENDING)], GROUPS, {4: counters(5, 4), 0: counters(9, 9)}),
        3: dump([], GROUPS, {4: counters(2, 2)}),
    }
    lines = exported(imported(write_dumps(tmp_path, dumps, as_json)))
    found = {(p["rank"], p.get("group"), p["enqueued"]) for p in lines if "enqueued" in p}
    assert found == {(1, "0", 5), (1, None, 9), (3, None, 2)}


def test_dumps_of_pytorch_2_3(imported, tmp_path):
    """Groups have only a local id, one number counts all calls, and there are no data types."""

    def old(pg_id, *names):
        keys = "record_id", "profiling_name", "time_created_ns", "input_sizes", "state"
        entries = [
            {key: entry(seq, seq, name)[key] for key in keys} | {"pg_id": pg_id, "seq_id": seq}
            for seq, name in enumerate(names, 1)
        ]
        return {"entries": entries, "version": "1.4", "pg_config": {pg_id: [2, 6]}}

    dumps = {2: old(1, "nccl:all_reduce"), 6: old(3, "nccl:all_reduce", "nccl:send 1->0")}
    job = imported(write_dumps(tmp_path, dumps))
    assert pick(job("groups"), "ranks", "ops") == [([2, 6], 3)]
    assert pick(job("ops", "--rank", 6), "op", "peer", "count", "bytes") == [
        ("all_reduce", None, 1024, None),
        ("send", 2, 1024, None),
    ]


def test_the_rank_comes_from_the_name_or_the_flag(imported, tmp_path):
    data = as_pickle(dump([entry(0, 1)], GROUPS))
    for name in "dump.pkl", "dump_20260101", "dump_8":
        (tmp_path / name).write_bytes(data)
        assert imported(tmp_path / name, status=1).warned(name, "--rank")
    assert pick(imported(tmp_path / "dump.pkl", "--rank", 5)("ops"), "rank") == [5]
    piped = imported("-", "--rank", 6, input=as_json(dump([entry(0, 1)])).decode())
    assert pick(piped("ops"), "rank") == [6]
    two = write_dumps(tmp_path / "two", dict.fromkeys([0, 1], dump([entry(0, 1)])))
    assert "one rank" in imported(two, "--rank", 1, status=2).message


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_that_would_run_code_is_refused(imported, tmp_path, protocol):
    proof = tmp_path / "it-ran"

    class Hostile:
        def __reduce__(self):
            return open, (str(proof), "w")

    dumps = {0: dump([entry(0, 1)]), 1: dump([entry(0, 1, thread_name=Hostile())])}
    folder = write_dumps(tmp_path / "dumps", dumps, lambda data: as_pickle(data, protocol))
    job = imported(folder)
    assert job.warned("trace_1", "import or call") and pick(job("ops"), "rank") == [0]
    assert not proof.exists()
    pickle.loads((folder / "trace_1").read_bytes())["entries"][0]["thread_name"].close()
    assert proof.exists()


@pytest.mark.parametrize("encode", [as_pickle, as_json, lambda data: gzip.compress(as_json(data))])
def test_a_cut_dump_is_left_out_until_it_is_whole(imported, tmp_path, encode):
    run = Run(*hybrid(tp=1, pp=1, dp=3, steps=20), seed=4)
    run.play()
    cut = write_dumps(tmp_path, run.dumps(), encode) / "trace_1"
    whole = cut.read_bytes()
    cut.write_bytes(whole[: len(whole) * 3 // 4])
    job = imported(tmp_path)
    assert len(job.warnings) == 1 and job.warned("trace_1", "cut short")
    assert set(pick(job("ops"), "rank")) == {0, 2} and job("incidents") == []
    cut.write_bytes(whole)
    assert pick(job.more(tmp_path)("ranks"), "ops", "dropped") == [(40, 0)] * 3


def test_a_bad_entry_is_counted_and_the_rest_is_kept(rank_3):
    job = rank_3(entry(0, 1), entry(1, -2), "text", entry(3, 4), entry(4, 5, state="done"))
    assert job.warned("trace_3", "skipped 3", "collective_seq_id")
    assert pick(job("ranks", "--rank", 3), "ops", "dropped") == [(2, 3)]


def test_other_files_are_named_for_what_they_are(imported, tmp_path):
    write_dumps(tmp_path, {0: dump([entry(0, 1)])})
    (tmp_path / "weights_1").write_bytes(pickle.dumps({"weights": [1.0]}))
    (tmp_path / "postgres_2.json").write_text('{"tools": {"version": 1, "pg_config": "/bin"}}')
    kineto = {"schemaVersion": 1, "distributedInfo": {"rank": 3, "pg_config": []}}
    kineto["traceEvents"] = []
    (tmp_path / "rank-3.json").write_text(json.dumps(kineto))
    job = imported(tmp_path)
    assert job.warned("weights_1", "a Python pickle") and job.warned("rank-3.json", "no events")
    assert job.warned("postgres_2.json", "not laid out as") and len(job.warnings) == 3
    assert pick(job("ranks"), "rank") == [0]


def test_a_recorder_that_was_off_is_pointed_out(tmp_path):
    done = commwatch("analyze", write_dumps(tmp_path, {0: dump([]), 1: dump([])}))
    assert "TORCH_FR_BUFFER_SIZE" in done.stderr


def test_an_agent_takes_in_dumps_as_they_are_written(cluster, tmp_path):
    aggregator, watched, run = cluster.aggregator(), tmp_path / "watched", stalled_run()
    flags = "--server", aggregator.address, "--spool", tmp_path / "spool", "--watch", watched
    write_dumps(watched / "llama", {r: run.dump(r, ring=5) for r in range(4)})
    cluster.start(BIN / "commwatch-agent", *flags)
    client = aggregator.client
    wait_for(lambda: (row := client.job("llama")) and row["ranks"] == 4, "the first dumps")
    client.run("import", write_dumps(watched / "llama", run.dumps()), "--job", "imported")
    wanted = client.view("ops", "imported")
    assert len(wanted) > 4 * 5
    wait_for(lambda: client.view("ops", "llama") == wanted, "the dumps that replaced them", 30)
