"""The traces of a job's ranks: which calls are one operation, and what dumps add."""

import pytest
from harness import BIN, ROOT, wait_for
from kineto_traces import BASE_NS, MS, PAIRS, US, WORLD, Trace, play, write_traces
from planted import first_named, pick
from recorder_dumps import counters, dump, entry, write_dumps

STEPS = range(3, 17)
MESH = PAIRS | {("3", "dp"): [0, 2], ("4", "dp"): [1, 3]}
MESH = {group: MESH[group] for group in sorted(MESH, key=lambda group: group[1] == "tp")}


def blamed(job):
    return pick(job("incidents"), "kind", "ranks")


def used_groups(job):
    return {row["group"]: row["ranks"] for row in job("groups") if row["ops"]}


def is_all_matched(job):
    return None not in pick(job("ops"), "transit_ms")


def is_none_matched(job):
    return set(pick(job("ops"), "transit_ms")) == {None} and not job("incidents")


@pytest.mark.parametrize(
    "form", [{}, {"marks": False}, {"backend": "gloo"}], ids=["nccl", "optimizer", "gloo"]
)
def test_the_slow_rank_is_named_however_the_files_come(imported, tmp_path, form):
    paths = write_traces(tmp_path, play(PAIRS, STEPS, slow=2, **form))
    together, singly = imported(tmp_path), imported(paths[-1])
    assert not together.warnings and is_all_matched(together)
    assert used_groups(together) == {name: ranks for (name, _), ranks in PAIRS.items()}
    assert blamed(together) == [("slow_rank", [2])]
    for path in *paths, tmp_path:
        singly.more(path)
    assert singly("ops") == together("ops") and blamed(singly) == blamed(together)


def test_an_agent_takes_in_traces_with_its_patterns(cluster, tmp_path):
    aggregator, watched = cluster.aggregator(), tmp_path / "watched"
    traces = play(PAIRS, STEPS, slow=2)
    traces[0].kernel("my_exchange", 900 * MS, 901 * MS)
    write_traces(watched / "llama", traces, "{}.pt.trace.json.gz")
    flags = "--server", aggregator.address, "--spool", tmp_path / "spool", "--watch", watched
    cluster.start(BIN / "commwatch-agent", *flags, "--comm-kernels", "my_exchange")
    client = aggregator.client
    wait_for(lambda: (row := client.job("llama")) and row["ops"] == 8 * len(STEPS) + 1, "all ops")
    assert pick(client.view("incidents", "llama"), "ranks") == [[2]]


def test_pytorch_s_own_numbers_match_captures_that_began_apart(imported, tmp_path):
    for rank in range(2):
        trace = Trace(rank, 2, {WORLD: [0, 1]})
        for seq in range(40 + rank, 44):
            record = trace.record("allreduce", 8, Seq=seq, Comms_Id=2**64 - seq)
            trace.nccl("all_reduce", seq * MS, seq * MS + 10 * US, seq * MS + 90 * US, 8, record)
        trace.write(tmp_path / f"{rank}.json")
    rows = pick(imported(tmp_path)("ops", "--rank", 0), "seq", "members_seen")
    assert rows == [(40, 1), (41, 2), (42, 2), (43, 2)]


def test_a_call_that_one_rank_lacks_spoils_its_step_alone(imported, tmp_path):
    for rank in range(2):
        trace = Trace(rank, 2, {WORLD: [0, 1]})
        for step in range(3):
            trace.step(step, step * MS, step * MS + MS)
            for at in range(step * MS + (rank == step == 1) * 200 * US, step * MS + MS, 200 * US):
                trace.nccl("all_reduce", at, at + 10 * US, at + 90 * US)
        trace.write(tmp_path / f"{rank}.json")
    assert set(pick(imported(tmp_path)("ops"), "step", "members_seen")) == {(0, 2), (1, 1), (2, 2)}


def test_captures_without_a_schedule_that_began_apart_are_not_matched(imported, tmp_path):
    first, later = (play({WORLD: [0, 1]}, range(12), marks=False) for _ in range(2))
    per_step = len(first[0].events) // 12
    first[0].events, later[1].events = first[0].events[:-per_step], later[1].events[per_step:]
    job = imported(*write_traces(tmp_path, [first[0], later[1]]))
    assert job.warned("did not capture the same calls") and is_none_matched(job)


@pytest.mark.parametrize("idle", [[WORLD], [("1", "tp"), ("2", "tp")]], ids=["pairs", "world"])
def test_other_ranks_show_which_gloo_groups_were_used(imported, tmp_path, idle):
    paths = write_traces(tmp_path, play(PAIRS, STEPS, idle=idle, backend="gloo", slow=1))
    job = imported(paths[0])
    assert job.warned("which group") and is_none_matched(job)
    job.more(tmp_path)
    assert not job.warnings and is_all_matched(job)
    assert used_groups(job) == {key[0]: ranks for key, ranks in PAIRS.items() if key not in idle}
    assert job.client.job(job.name)["ops"] == 4 * len(STEPS)


def test_a_gloo_group_that_could_be_the_world_is_not_matched(imported, tmp_path):
    """Pairs that keep in step leave their two dp groups together, as they would leave one."""
    job = imported(*write_traces(tmp_path, play(MESH, STEPS, idle=[WORLD], backend="gloo")))
    assert job.warned("which group") and not job("incidents")
    assert not used_groups(job).keys() & {"0", "3", "4"}


def test_thread_ids_that_wrap_keep_their_order(imported, tmp_path):
    traces = play(PAIRS, range(4), backend="gloo")
    for event in traces[0].events:
        event["tid"] -= 3700 * (event["tid"] >= traces[0].pid + 13)
    assert is_all_matched(imported(*write_traces(tmp_path, traces)))


def test_like_calls_that_queue_are_taken_in_turn(imported, tmp_path):
    trace = Trace(0, 2, {WORLD: [0, 1]}, backend="gloo")
    for turn, (start, end) in enumerate([(100, 500), (110, 700), (500, 1200), (700, 1900)]):
        trace.gloo(turn * 10 * US, start * US, end * US, 64, trace.pid + 10 + turn % 2)
    rows = pick(imported(trace.write(tmp_path / "trace.json"))("ops"), "seq", "elapsed_ms")
    assert rows == [(0, 0.4), (1, 0.59), (2, 0.7), (3, 1.2)]


def test_an_old_trace_s_only_stream_is_the_world(imported, tmp_path):
    traces = play({WORLD: range(4)}, STEPS, slow=3, named=False, era="old")
    job = imported(*write_traces(tmp_path, traces))
    assert used_groups(job) == {"0": [0, 1, 2, 3]} and blamed(job) == [("slow_rank", [3])]


@pytest.mark.parametrize("idle", [[], [WORLD]], ids=["two streams", "pairs alone"])
def test_old_traces_of_subgroups_are_never_matched(imported, tmp_path, idle):
    traces = play(PAIRS, STEPS, slow=2, idle=idle, named=False, era="old")
    job = imported(*write_traces(tmp_path, traces))
    assert job.warned("and 3 more", "which group") and is_none_matched(job)
    assert pick(job("op-stats"), "count") == [(2 - len(idle)) * len(STEPS)] * 4


@pytest.mark.parametrize(
    ("marks", "steps"), [(True, [2, 3, 4, 12, 13, 14]), (False, [0, 1, 2, 3, 4, 5])]
)
def test_all_of_a_schedule_s_captures_count(imported, tmp_path, marks, steps):
    for cycle in range(2):
        numbers = range(10 * cycle + 2, 10 * cycle + 5)
        traces = play(PAIRS, numbers, marks=marks, seed=cycle, start=cycle * 60_000 * MS)
        write_traces(tmp_path, traces, f"{{}}.{cycle}.json")
    job = imported(tmp_path)
    job.more(next(tmp_path.glob("*.1.json")))
    assert not job.warnings and is_all_matched(job)
    assert pick(job("steps"), "step", "ops") == [(step, 8) for step in steps]
    assert max(pick(job("overlap"), "free_us")) < 1000  # The minute between them was not watched.


def test_of_two_runs_in_one_folder_the_newer_counts(imported, tmp_path):
    write_traces(tmp_path, play(PAIRS, range(5)), "{}.old.json")
    write_traces(tmp_path, play(PAIRS, range(3), start=3_600_000 * MS), "{}.new.json")
    job = imported(tmp_path)
    assert job.warned("old.json: skipped", "--attempt-token")
    assert pick(job("steps"), "step", "ops") == [(0, 8), (1, 8), (2, 8)]


def hung_dumps(traces, after_s):
    """Rank 1 never enters the world's 31st collective. The recorder also has 16 from before."""
    dumps = {}
    for trace in traces:
        count = 30 + (trace.rank != 1)
        start_ns = BASE_NS + trace.clock + after_s * 1000 * MS
        entries = [entry(i, i + 1, time_created_ns=start_ns + i * 10 * MS) for i in range(count)]
        for pending in entries[30:]:
            pending |= {"state": "scheduled", "retired": False}
        dumps[trace.rank] = dump(entries, {WORLD: range(4)}, {0: counters(count, 30)})
    return dumps


@pytest.mark.parametrize("after_s", [0, 600])
@pytest.mark.parametrize("order", [1, -1], ids=["traces first", "dumps first"])
def test_traces_and_dumps_make_one_attempt(imported, tmp_path, order, after_s):
    traces = play({WORLD: range(4)}, range(100, 114), slow=2)
    write_traces(tmp_path / "traces", traces)
    write_dumps(tmp_path / "dumps", hung_dumps(traces, after_s))
    alone = imported(tmp_path / "traces")
    first, second = [tmp_path / "traces", tmp_path / "dumps"][::order]
    job = imported(first).more(second)
    assert len(job("attempts")) == 1
    (events := tmp_path / "events.jsonl").write_text(job.client.run("export", job.name).stdout)
    for each in job, imported(events):
        assert sorted(blamed(each)) == [("hang", [1]), ("slow_rank", [2])]
        for view in "overlap", "op-stats", "durations":
            assert each(view) == alone(view)
        assert pick(each("ranks"), "ops", "pending") == [(14, 1), (14, 0), (14, 1), (14, 1)]


@pytest.mark.heavy
def test_fresh_traces_of_a_real_job(imported, cluster, torch_python, tmp_path):
    script, env = ROOT / "tests/system/profiled_job.py", {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [cluster.start(torch_python, script, tmp_path, rank, 4, env=env) for rank in range(4)]
    for rank in ranks:
        assert rank.popen.wait(timeout=300) == 0, rank.output()
    job = imported(tmp_path / "traces")
    assert not job.warnings
    assert pick(job("steps"), "step") == [*range(1, 7), *range(8, 14)]
    assert pick(job("ops", "--rank", 3, "--step", 9), "group", "op", "bytes", "members_seen") == [
        ("2", "all_reduce", 1024, 2),
        ("0", "all_gather", 1600, 4),
        ("0", "broadcast", 400, 4),
        ("0", "alltoall", 128, 4),
        *[("0", "all_reduce", 4096, 4)] * 3,
        ("0", "barrier", None, 4),
    ]
    assert first_named(job("report")) == 1
