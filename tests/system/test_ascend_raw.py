"""Synthetic Ascend traces, kernel lists and databases, against arithmetic by hand."""

import gzip
import itertools
import json
import sqlite3

import pytest
from ascend_raw import (
    EPOCH_US,
    NONE,
    Capture,
    Database,
    Kernel,
    Op,
    Task,
    chore,
    copy,
    group_hash,
    payload,
    signal,
    trace_events,
    wait,
    write_database,
    write_kernels,
    write_slices,
    write_trace,
)
from harness import Cluster

MB = 1_000_000


def sliced(root, capture):
    """Every third event in each slice, and the metadata in the last alone."""
    events = trace_events(capture)
    rest = [event for event in events if event["ph"] != "M"]
    write_slices(root, [rest[::3], rest[1::3], rest[2::3], [e for e in events if e["ph"] == "M"]])


TRACES = {
    "trace": lambda root, capture: write_trace(root, trace_events(capture)),
    "shuffled": lambda root, capture: write_trace(root, trace_events(capture, "shuffled")),
    "object": lambda root, capture: write_trace(
        root, {"other": [{"ph": "X"}], "traceEvents": trace_events(capture, "time")}
    ),
    "slices": sliced,
}
FORMS = TRACES | {"database": write_database}
each_form = pytest.mark.parametrize("form", FORMS)
both_forms = pytest.mark.parametrize("form", ["trace", "database"])


class Imported:
    def __init__(self, client, name, path, *args, status=0):
        self.client, self.name = client, name
        self.done = client.run("import", path, "--job", name, *args, status=status)
        self.warnings = self.done.stderr

    def view(self, view, *args):
        return self.client.view(view, self.name, *args)

    def columns(self, view, names, *args):
        return [tuple(row[name] for name in names.split()) for row in self.view(view, *args)]

    def splits_us(self):
        """Transit, wait and synchronisation of each operator whose split was measured."""
        return [
            tuple(round(op[f"{part}_ms"] * 1000, 3) for part in ("transit", "wait", "sync"))
            for op in self.view("ops")
            if op["basis"] == "measured"
        ]


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """Imports a path as a new job."""
    cluster = Cluster(tmp_path_factory.mktemp("raw"))
    client, numbers = cluster.aggregator().client, itertools.count()
    yield lambda *args, **options: Imported(client, f"job-{next(numbers)}", *args, **options)
    cluster.close()


@pytest.fixture
def read(take, tmp_path):
    def write_and_take(capture, form):
        FORMS[form](tmp_path / form, capture)
        return take(tmp_path / form, "--rank", 0)

    return write_and_take


def mesh(index, start):
    """Plane 0 only copies, plane 1 is the main one, and plane 2 waits longest."""
    tasks = [
        copy(0, 5, NONE, 1 * MB, "ON_CHIP"),
        wait(5, 20, 1, plane=1),
        copy(25, 10, 1, 2 * MB, "HCCS_SW", plane=1),
        wait(35, 7, 1, plane=1),
        Task("Reduce_Inline", 42, 8, 1, 2 * MB, "SIO", plane=1),
        wait(5, 60, 3, plane=2),
        copy(65, 30, 3, 3 * MB, "PCIE", plane=2),
        copy(95, 5, 0, 1 * MB, "ON_CHIP"),
    ]
    for task in tasks:
        task.start += start
    return Op("allReduce", index, start, 100, tasks)


MESH_SPLIT = (10 + 8, 20 + 7, 20)


@each_form
def test_the_main_plane_splits_the_time_and_all_planes_move_data(read, form):
    job = read(Capture([mesh(0, 100), mesh(1, 200)], [Kernel(0, 150)]), form)
    assert job.splits_us() == [MESH_SPLIT] * 2
    assert job.columns("ops", "op seq elapsed_ms bytes") == [
        ("all_reduce", seq, 0.1, 4000) for seq in (0, 1)
    ]
    moved = job.columns(
        "tasks", "kind link local_peer bytes duration_us main_plane", "--op", mesh(1, 0).name
    )
    assert sorted(row[1:] for row in moved if row[0] == "transfer") == [
        ("hccs", 1, 2 * MB, 10, "yes"),
        ("local", 0, 1 * MB, 5, "no"),
        ("local", 0, 1 * MB, 5, "no"),
        ("pcie", 3, 3 * MB, 30, "no"),
        ("sio", 1, 2 * MB, 8, "yes"),
    ]
    assert job.columns("groups", "group size") == [(group_hash("group_name_0"), 4)]


@both_forms
def test_every_field_is_kept(read, form):
    tasks = [wait(0, 4, 2, plane=3), wait(4, 1, 1, plane=3), copy(5, 5, 2, 64, "HCCS_SW", plane=3)]
    gather = Op("allGather", 9, 0, 10, tasks, local_rank=1, dtype="BFP16", relay=True)
    job = read(Capture([gather, Op("broadcast", 10, 20, 5, retry=True)]), form)
    assert job.columns("ops", "name op count dtype bytes algorithm relay retry connection_id") == [
        (gather.name, "all_gather", 1000, "bfloat16", 1000 * 2 * 4, "MESH-RING", "yes", "no", 1),
        (
            "hcom_broadcast__612_10_1",
            "broadcast",
            1000,
            "float32",
            4000,
            "MESH-RING",
            "no",
            "yes",
            2,
        ),
    ]
    assert job.columns("tasks", "task kind local_peer notify_id transport link_type dtype") == [
        ("Notify_Wait", "wait", 2, "77", "LOCAL", None, None),
        ("Notify_Wait", "wait", None, "77", "LOCAL", None, None),
        ("Memcpy", "transfer", 2, None, "SDMA", "HCCS_SW", "bfloat16"),
    ]
    ids = job.columns("tasks", "plane local_rank stream task_id context_id model_id estimated_us")
    assert set(ids) == {(3, 1, 4, 807, 3, None, 1.5 if form == "trace" else None)}


def test_a_database_says_which_plane_is_the_main_one(read):
    op = mesh(0, 0)
    for task in op.tasks:
        task.master = task.plane == 2
    assert read(Capture([op]), "database").splits_us() == [(30, 60, 60)]


@each_form
def test_rdma_payloads_and_their_tail_are_one_transfer(read, form):
    handshake = [signal(0, 2), wait(1, 9, 2)]
    run = [payload(10, 2, 3 * MB), payload(11, 2, 1 * MB), signal(12, 2), wait(13, 30, 2)]
    barrier = [signal(43, 2), wait(44, 6, 2)]
    without_tail = [wait(50, 3, 2), payload(53, 2, 9 * MB), signal(54, 2), wait(55, 5, 2)]
    collective = Op("allReduce", 0, 0, 60, handshake + run + barrier + without_tail)
    scalar = [
        wait(100, 2, 1),
        payload(102, 1, 4),
        signal(103, 1),
        wait(104, 11, 1),
        wait(115, 5, 1),
    ]
    job = read(Capture([collective, Op("send", 1, 100, 20, scalar)]), form)

    assert job.splits_us() == [(50 - 10, 9 + 3 + 5, 9), (115 - 102, 2 + 5, 2)]
    tasks = job.columns("tasks", "kind link local_peer bytes offset_us duration_us")
    assert [task[1:] for task in tasks if task[0] == "transfer"] == [
        ("rdma", 2, 4 * MB, 10, 40),
        ("rdma", 1, 4, 2, 13),
    ]
    assert len(tasks) == len(collective.tasks) + len(scalar) + 2
    assert job.view("ops")[0]["rdma_gb_s"] == pytest.approx(4 * MB / 40_000)


@both_forms
def test_ub_writes_are_transfers(read, form):
    tasks = [wait(0, 4, 1), Task("Ub_Write_Or_Read", 4, 6, 1, 5 * MB, "UB", "UB")]
    job = read(Capture([Op("allReduce", 0, 0, 10, tasks)]), form)
    assert job.splits_us() == [(6, 4, 4)]
    assert job.columns("tasks", "link bytes")[1] == ("ub", 5 * MB)


@both_forms
def test_operators_that_meet_or_overlap_keep_their_own_tasks(read, form):
    def simple(kind, index, start, waited, moved, stream=4, **more):
        tasks = [wait(start, waited, 1, stream=stream)]
        tasks.append(copy(start + waited, moved, 1, MB, stream=stream))
        return Op(kind, index, start, waited + moved, tasks, **more)

    ops = [
        simple("allReduce", -1, 0, 1, 9),
        simple("allReduce", -1, 10, 2, 8),
        simple("allReduce", 0, 20, 3, 7),
        simple("allReduce", 0, 21, 4, 2, group="group_name_19"),
        simple("receive", 1, 40, 10, 1, stream=5),
        simple("send", 2, 45, 6, 20, stream=6),
    ]
    job = read(Capture(ops), form)
    assert sorted(job.splits_us()) == sorted(
        (op.tasks[1].duration, op.tasks[0].duration, op.tasks[0].duration) for op in ops
    )
    assert {row["group"] for row in job.view("groups")} == {
        "5862276093215481612",
        "3985310405473756128",
    }
    assert job.columns("overlap", "communication_us bubble_us") == [(30 + 31, 11)]


def test_an_older_trace_matches_a_database_of_another_rank(take, tmp_path):
    write_trace(tmp_path, trace_events(Capture([mesh(0, 0)], [Kernel(0, 1)]), "time", old=True))
    late = Op("allReduce", 0, 60, 40, [wait(60, 1, 0), copy(61, 39, 0, MB)], local_rank=3)
    write_database(tmp_path, Capture([late], device=5), rank=3, old=True)
    job = take(tmp_path)
    assert job.columns("ops", "rank group members_seen waited_for") == [
        (0, group_hash("group_name_0"), 2, 3),
        (3, group_hash("group_name_0"), 2, 0),
    ]
    assert job.columns("ops", "relay") == [(None,), ("no",)]
    assert job.columns("op-stats", "rank device") == [(0, 0), (3, 5)]


def test_groups_that_an_older_trace_cannot_tell_apart_get_a_warning(take, tmp_path):
    twin = next(name for name in map("g{}".format, range(9999)) if group_hash(name)[-3:] == "612")
    ops = [Op("allReduce", 0, 0, 10), Op("allReduce", 1, 20, 10, group=twin)]
    job = take(write_trace(tmp_path, trace_events(Capture(ops), old=True)))
    assert job.warnings.count("two of its groups count as one") == 1


def test_a_wait_that_began_before_its_operator_counts_from_there(read):
    tasks = [wait(2, 3, 1), wait(5, 15, 1), copy(20, 10, 1, MB)]
    job = read(Capture([Op("allReduce", 0, 10, 20, tasks)]), "trace")
    assert job.splits_us() == [(10, 10, 10)]
    assert "lie in no operator and are left out: 1" in job.warnings


def test_events_without_arguments_are_known_by_metadata_that_follows(take, tmp_path):
    capture = Capture([Op("allReduce", 0, 5, 20)], [Kernel(0, 10)])
    events = trace_events(capture, "shuffled", analysed=False)
    job = take(write_trace(tmp_path, [e | {"args": {}} if e["ph"] == "X" else e for e in events]))
    assert job.columns("overlap", "computing_us communication_us overlapped_us") == [(10, 20, 5)]


def three_steps():
    """The host is far ahead in step 7, and the device waits for it after step 8."""
    kernels = [
        chore(20, 5, launched=1),
        Kernel(30, 100, launched=10),
        Kernel(250, 50, launched=90),
        Kernel(310, 40, launched=110),
        Kernel(420, 30, launched=130),
        Kernel(700, 50, launched=610),
        chore(760, 10, launched=620),
    ]
    ops = [Op("allReduce", 0, 100, 120, launched=50), Op("receive", 1, 360, 50, launched=120)]
    return Capture(ops, kernels, {7: (0, 100), 8: (100, 600), 9: (600, 800)})


STEP_COLUMNS = "step computing_us communication_us overlapped_us free_us stage_us bubble_us"


@pytest.mark.parametrize("form", TRACES)
def test_a_traces_steps_are_cut_where_the_device_ran_them(read, form):
    job = read(three_steps(), form)
    # 300 to 310 starts in no step. 450 to 700 starts in step 8, which the host had not ended.
    assert job.columns("overlap", STEP_COLUMNS + " preparing_us", "--by", "step") == [
        (7, 150, 120, 30, 10 + 30, 300 - 20, 0, 30),
        (8, 70, 50, 0, 10 + 10 + 250, 700 - 310 - 50, 50, 210),
        (9, 50, 0, 0, 20, 770 - 700, 0, 100),
    ]
    assert job.columns("ops", "step") == [(7,), (8,)]


def test_other_forms_count_free_time_only_between_a_steps_own_work(read, take, tmp_path):
    expected = [(7, 150, 120, 30, 30, 270, 0), (8, 70, 50, 0, 20, 90, 50), (9, 50, 0, 0, 0, 50, 0)]
    job = read(three_steps(), "database")
    assert job.columns("overlap", STEP_COLUMNS, "--by", "step") == expected
    assert job.columns("overlap", "preparing_us", "--by", "step") == [(30,), (210,), (100,)]

    write_kernels(tmp_path / "list", three_steps(), lambda w: 7 + (w.start > 300) + (w.start > 600))
    job = take(tmp_path / "list")
    assert job.columns("overlap", STEP_COLUMNS, "--by", "step") == expected
    assert job.columns("ops", "step op") == [(7, "all_reduce"), (8, "recv")]


def test_a_step_lasts_until_the_work_that_was_launched_last_has_ended(read):
    kernels = [Kernel(10, 10, launched=1), Kernel(40, 10, launched=21), Kernel(90, 10, launched=22)]
    ops = [Op("allGather", 0, 20, 60, launched=2)]
    job = read(Capture(ops, kernels, {1: (0, 20), 2: (20, 30)}), "trace")
    assert job.columns("overlap", "step computing_us", "--by", "step") == [(1, 20), (2, 10)]


def kernel_names(job):
    lines = map(json.loads, job.client.run("export", job.name).stdout.splitlines())
    return [line["name"] for line in lines if line["type"] == "compute" and "name" in line]


@pytest.mark.parametrize("source", ["analysed", "bare", "database"])
@pytest.mark.parametrize("typed", [True, False])
def test_only_kernels_that_compute_count(take, tmp_path, source, typed):
    kernels = [
        Kernel(0, 10),
        Kernel(5, 10, "Add", stream=3),
        chore(20, 10),
        Kernel(30, 10, "allreduceAicpuKernel", "AI_CPU", computes=False),
        Kernel(40, 10, "allGatherAivKernel", "AI_VECTOR_CORE", computes=False),
        Kernel(60, 5, "Cast"),
    ]
    if source == "analysed":  # Only the vendor's own union shows a fused operator's stream.
        kernels.append(Kernel(50, 5, "FusedStreamTask", "AI_CPU", computes=False, stream=9))
    if source == "database":
        write_database(tmp_path, Capture([], kernels))
    else:
        for kernel in kernels:
            kernel.type = kernel.type if typed else "Other"
        write_trace(tmp_path, trace_events(Capture([], kernels), analysed=source == "analysed"))
    job = take(tmp_path)
    columns = "computing_us free_us communication_us overlapped_us not_overlapped_us"
    assert job.columns("overlap", columns) == [(20, 45, None, None, None)]
    assert kernel_names(job) == ["aclnnMatmul_MatMulV2", "Add", "Cast"]


@pytest.mark.parametrize("analysed", [False, True])
def test_free_time_counts_from_an_operator_that_precedes_all_kernels(take, tmp_path, analysed):
    capture = Capture([Op("allReduce", 0, 0, 50), Op("allReduce", 1, 100, 50)], [Kernel(20, 60)])
    events = trace_events(capture, analysed=analysed)
    events = [event for event in events if event["name"] not in ("Communication", "Free")]
    job = take(write_trace(tmp_path, events))
    assert job.columns("overlap", "computing_us free_us stage_us") == [(60, 20, 150)]


def test_a_named_group_stands_whatever_digits_its_operators_have(take, tmp_path):
    events = trace_events(Capture([Op("allReduce", 0, 0, 50)]))
    renamed = json.dumps(events).replace("__612_", "__123_")
    job = take(write_trace(tmp_path, json.loads(renamed)))
    assert job.columns("ops", "name group") == [("hcom_allReduce__123_0_1", "5862276093215481612")]


def test_a_guessed_rank_is_no_lower_than_its_place_in_a_group(take, tmp_path):
    op = Op("allReduce", 0, 0, 50, [wait(0, 50, 1)], local_rank=10, size=16)
    (tmp_path / "trace.json").write_text(json.dumps(trace_events(Capture([op], device=2))))
    job = take(tmp_path / "trace.json")
    assert job.columns("op-stats", "rank device") == [(10, 2)]
    assert "guessing 10 from its place in a group" in job.warnings


def test_compute_that_no_kernel_accounts_for_still_counts(take, tmp_path):
    events = trace_events(Capture([], [Kernel(0, 10, "A"), Kernel(10, 10), Kernel(30, 10, "A")]))
    job = take(write_trace(tmp_path, [event for event in events if event["name"] != "A"]))
    assert job.columns("overlap", "computing_us free_us") == [(30, 10)]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("form", ["trace", "database"])
def test_each_device_of_a_file_is_a_rank(take, tmp_path, form, old):
    devices = [Capture([mesh(0, 0)], [Kernel(0, 10 * n)], device=n) for n in (2, 3)]
    devices[1].ops = [Op("allReduce", 0, 0, 70, [wait(0, 70, 0)], local_rank=1)]
    if form == "trace":
        write_slices(tmp_path, [[e for d in devices for e in trace_events(d, old=old)]])
    else:
        database = Database()
        for device in devices:
            database.capture(device, old)
        database.save(tmp_path / "msprof_20251009090100.db")
    job = take(tmp_path)
    assert job.columns("op-stats", "device count total_us") == [(2, 1, 100), (3, 1, 70)]
    assert job.columns("overlap", "computing_us") == [(20,), (30,)]
    assert job.splits_us() == [MESH_SPLIT, (0, 70, 70)]


def test_msprofs_table_of_operators_is_a_kernel_list(take, tmp_path):
    path = tmp_path / "op_summary_20251009090100.csv"
    path.write_text(
        "Device_id,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us)\n"
        f"1,MatMul,MatMul,AI_CORE,{EPOCH_US}.250\t,10.5\n"
        f"1,hcom_allReduce__612_0_1,hcom_allReduce_,COMMUNICATION,{EPOCH_US + 5}.250\t,20\n"
        f"1,allreduceAicpuKernel,allreduceAicpuKernel,AI_CPU,{EPOCH_US + 5}.250\t,20\n"
    )
    job = take(path, "--rank", 4)
    assert job.columns("overlap", "rank computing_us communication_us overlapped_us") == [
        (4, 10.5, 20, 5.5)
    ]
    assert len(job.view("ops")) == 1


def long_capture(steps=6):
    starts = range(0, 200 * steps, 200)
    ops = [mesh(index, start + 60) for index, start in enumerate(starts)]
    kernels = [Kernel(start + offset, 20) for start in starts for offset in (10, 40, 170)]
    for work in ops + kernels:
        work.launched = work.start - 5
    return Capture(ops, kernels, {n: (start, start + 200) for n, start in enumerate(starts)})


@pytest.mark.parametrize("order", ["time", "layers", "shuffled"])
def test_a_cut_trace_gives_no_wrong_figure(take, tmp_path, order):
    """Each rank has the same trace, cut at another place."""
    text = json.dumps(trace_events(long_capture(), order))
    cuts = range(700, len(text), len(text) // 97)
    for rank, cut in enumerate(cuts):
        write_trace(tmp_path, [], rank).write_text(text[:cut])
    job = take(tmp_path)
    assert job.warnings.count("trace_view.json: the JSON is cut short") == len(cuts)
    assert set(job.splits_us()) <= {MESH_SPLIT}

    steps = job.columns("overlap", "step computing_us communication_us free_us", "--by", "step")
    known = {row for row in steps if row[-1] is not None}
    whole = {(n, 60, 100, 10 + 0 + 10 + 20) for n in range(5)} | {(5, 60, 100, 20)}
    assert known == (set() if order == "shuffled" else whole)

    ops = job.columns("ops", "rank basis")
    for rank, cut in enumerate(cuts):
        read_whole = text[:cut].count('"retry": "no"}, "ph": "X"}')
        bases = [basis for each, basis in ops if each == rank]
        assert len(bases) == read_whole
        if order != "shuffled":
            assert bases.count("measured") >= read_whole - 1


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_cut_trace_in_the_order_of_time_keeps_the_splits_of_its_head(
    take, tmp_path, has_metadata
):
    """Each operator outlasts its tasks, and the second plane is first used after the cut."""
    ops = [Op("allReduce", i, 100 * i, 50, [wait(100 * i, 20, 1)]) for i in range(10)]
    ops[-1].tasks.append(wait(900, 20, 1, plane=1))
    events = trace_events(Capture(ops), "time", analysed=False)
    path = write_trace(tmp_path, [e for e in events if has_metadata or e["ph"] != "M"])
    path.write_text(path.read_text().split(ops[6].name)[0])
    assert take(path).splits_us() == [(0, 20, 20)] * 6


def test_a_cut_slice_costs_only_its_own_tail(take, tmp_path):
    events = trace_events(long_capture(), "time")
    middle = next(n for n, event in enumerate(events) if event["name"].endswith("_3_1"))
    first, _ = write_slices(tmp_path, [events[: middle - 1], events[middle - 1 :]])
    text = first.read_text()
    first.write_text(text[: text.index("_2_1") + 1500])
    job = take(tmp_path, "--rank", 0)
    assert f"{first}: " in job.warnings
    assert [op["seq"] for op in job.view("ops") if op["basis"] == "measured"] == [0, 1, 4, 5]
    free = job.columns("overlap", "free_us", "--by", "step")
    assert free == [(40,), (40,), (None,), (None,), (40,), (20,)]


def test_a_whole_trace_replaces_what_its_cut_copy_gave(take, tmp_path):
    path = write_trace(tmp_path, trace_events(long_capture(), "time"))
    whole, text = take(tmp_path), path.read_text()
    path.write_text(text[: len(text) // 2])
    job = take(tmp_path)
    path.write_text(text)
    job.client.run("import", tmp_path, "--job", job.name)
    for view in "ops", "tasks", "overlap":
        assert job.view(view) == whole.view(view)


def test_a_cut_kernel_list_has_no_free_time_in_its_last_step(take, tmp_path):
    path = write_kernels(tmp_path, long_capture(3), lambda work: work.start // 200)
    path.write_bytes(path.read_bytes()[:-30])
    job = take(tmp_path)
    assert f"{path}: " in job.warnings
    assert job.columns("overlap", "free_us", "--by", "step") == [(20,), (20,), (None,)]


def test_a_cut_database_gives_no_wrong_figure(take, tmp_path):
    whole = write_database(tmp_path / "whole", long_capture(60)).read_bytes()
    cuts = range(len(whole) - 1000, 0, -3000)
    for rank, cut in enumerate(cuts):
        write_database(tmp_path / "cut", Capture(), rank).write_bytes(whole[:cut])
    job = take(tmp_path / "cut", status=None)
    assert job.warnings.count("cut short") >= len(cuts)
    assert set(job.splits_us()) <= {MESH_SPLIT}
    assert len(job.view("ops", "--rank", 0)) == 60
    assert {row["free_us"] for row in job.view("overlap", "--by", "step")} <= {20, None}


def test_packed_files_are_read_and_nothing_is_left_behind(take, tmp_path):
    path = write_database(tmp_path / "in", long_capture(1))
    packed = path.with_suffix(".db.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    (tmp_path / "scratch").mkdir()
    before = sorted(tmp_path.rglob("*"))
    client = take(tmp_path / "in").client
    client.run("import", packed, "--job", "packed", env={"TMPDIR": tmp_path / "scratch"})
    assert client.view("ranks", "packed")[0]["host"] == "node-a"
    assert sorted(tmp_path.rglob("*")) == before


HOSTILE = [None, True, "", "x", -1, 1e308, -(2**63), 2**63 - 1, 2**64, float("nan"), [1], {"a": 1}]


def test_hostile_values_in_a_trace_cost_only_their_own_events(take, tmp_path):
    events = trace_events(long_capture(1))
    spoilt = []
    for event in trace_events(Capture([mesh(0, 9000)], [Kernel(9000, 1, launched=1)], {5: (0, 1)})):
        if event["ph"] == "M":
            continue
        for value in HOSTILE:
            spoilt += [event | {key: value} for key in event if (key, value) != ("ts", -1)]
            spoilt += [
                event | {"args": event["args"] | {key: value}} for key in event.get("args", [])
            ]
    job = take(write_trace(tmp_path, [*HOSTILE[-2:], *events, *HOSTILE, *spoilt]))
    assert 'has no usable "ts" and "dur"' in job.warnings
    first = job.view("ops", "--step", 0)[0]
    assert (first["transit_ms"], first["wait_ms"]) == pytest.approx((0.018, 0.027))


def test_hostile_values_in_a_database_cost_only_their_own_rows(take, tmp_path):
    path = write_database(tmp_path, long_capture(1))
    with sqlite3.connect(path) as connection:
        for table in "TASK", "COMMUNICATION_TASK_INFO", "COMMUNICATION_OP", "STEP_TIME":
            width = len(connection.execute(f"SELECT * FROM {table}").fetchone())
            for value in None, "x", b"\xff", -1, 1e308, -(2**63), 2**63 - 1, 2**62 - 1:
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * width)})"
                connection.execute(insert, [value] * width)
    job = take(path)
    assert f"{path}: a row of" in job.warnings
    assert job.splits_us() == [MESH_SPLIT]


def test_another_vendors_trace_is_refused_with_the_reason(take, tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 1, "dur": 2}
    path = tmp_path / "gpu.json"
    path.write_text(json.dumps({"traceEvents": [kernel]}))
    assert "without an Ascend device" in take(path, status=1).warnings
