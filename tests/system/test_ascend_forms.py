"""Which form of a synthetic Ascend capture is used when it has raw files and summaries.

The forms disagree on purpose, so that each figure shows where it came from."""

import gzip
import json

import ascend_raw as raw
import pytest
from ascend_summaries import HASH, Rank, elapsed_ms, write
from planted import pick

START_US = 7_000_000  # Where the summaries have step 7.
CAPTURE = raw.Capture(
    ops=[
        raw.Op("allReduce", index, start, 2000, [raw.copy(start, 1000, 1, 10**6)])
        for index, start in enumerate(range(START_US, START_US + 150_000, 50_000))
    ],
    kernels=[raw.Kernel(START_US + 3000, 700)],
    steps={7: (START_US - 10, START_US + 200_000)},
)


def write_trace(root, rank=0, **how):
    return raw.write_trace(root, raw.trace_events(CAPTURE, **how), rank)


def cut(path, kept=0.9):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    return path


def figures(job):
    return (
        pick(job("durations"), "elapsed_ms"),
        pick(job("matrix"), "size_mb"),
        pick(job("overlap"), "computing_us"),
    )


MEASURED = [6], [3], [700]
REPORTED = [elapsed_ms(0)], [126], [1500.25]


@pytest.fixture
def summarised(tmp_path):
    """The folder of rank 0, with its summaries."""
    folder = raw.output_folder(tmp_path, 0)
    Rank(0).write_text(folder)
    group = {"group_name": "dp", "group_rank": 0, "global_ranks": [0, 1, 2, 3]}
    write(
        folder.parent / "profiler_metadata.json", {"parallel_group_info": {"group_name_0": group}}
    )
    return folder


def test_raw_files_displace_summaries_in_one_import_or_several(imported, tmp_path, summarised):
    earlier = imported(tmp_path)
    assert figures(earlier) == REPORTED
    trace = write_trace(tmp_path)
    raw.write_kernels(tmp_path, CAPTURE)
    raw.write_database(tmp_path, CAPTURE)
    for job in imported(tmp_path), earlier.more(trace), imported(trace).more(tmp_path):
        assert not job.warnings
        assert figures(job) == MEASURED


def test_summaries_stand_in_for_a_cut_trace_until_it_is_whole(imported, tmp_path, summarised):
    trace = cut(write_trace(tmp_path))
    job = imported(tmp_path)
    assert job.warned(str(trace), "cut short", "used instead")
    assert figures(job) == REPORTED
    assert job.by_rank("ranks", "dropped") == {0: 0}
    write_trace(tmp_path)
    assert figures(job.more(tmp_path)) == MEASURED


def test_a_trace_stands_in_for_a_cut_database(imported, tmp_path, summarised):
    write_trace(tmp_path)
    raw.write_database(tmp_path, CAPTURE)
    database = cut(next(summarised.glob("*.db")), 0.6)
    job = imported(tmp_path)
    assert job.warned(str(database), "used instead")
    assert figures(job) == MEASURED


@pytest.mark.parametrize("name", ["analysis.db", "step_trace_time.csv", "communication.json.gz"])
def test_a_cut_file_is_named_even_if_it_is_not_needed(imported, tmp_path, summarised, name):
    write_trace(tmp_path)
    Rank(0).write_db(summarised)
    plain = summarised / "communication.json"
    (summarised / "communication.json.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert not imported(tmp_path).warnings
    cut(summarised / name, 0.8)
    job = imported(tmp_path)
    assert job.warned(name, "cut short", "used instead")
    assert figures(job) == MEASURED


def test_a_cut_trace_keeps_its_tasks_beside_a_list_of_kernels(imported, tmp_path):
    trace = cut(write_trace(tmp_path), 0.99)
    raw.write_kernels(tmp_path, CAPTURE)
    job = imported(tmp_path)
    assert job.warned(str(trace), "is kept")
    assert job.by_rank("ranks", "dropped") == {0: 1}
    assert pick(job("ops"), "tasks") == [1, 1, 1]
    # Whole kernels do not make the time of lost operators free.
    assert pick(job("overlap"), "computing_us", "free_us") == [(700, None)]
    write_trace(tmp_path)
    assert pick(job.more(tmp_path)("overlap"), "free_us") == [102_000 - 3 * 2000 - 700]


def test_a_list_of_kernels_leaves_operations_and_step_times_to_the_summaries(
    imported, tmp_path, summarised
):
    kernels = raw.write_kernels(tmp_path, CAPTURE, lambda _: 7)
    job = imported(tmp_path)
    assert "from 4 files" in job.message
    assert figures(job) == REPORTED
    kernels.write_text(kernels.read_text().replace(raw.ts(START_US + 3000), "1.76E+15"))
    job = imported(tmp_path)
    assert job.warned(str(kernels), "rounded", "1.76E+15", "spreadsheet")
    assert figures(job) == REPORTED


def test_cycles_in_different_forms_all_count(imported, tmp_path):
    write_trace(tmp_path / "first")
    Rank(0, step=20).write(tmp_path / "second")
    assert pick(imported(tmp_path)("durations"), "elapsed_ms") == [6 + elapsed_ms(0)]


def test_an_old_trace_gets_its_groups_hash_from_any_summary(imported, tmp_path):
    traces = [write_trace(tmp_path, rank, old=True) for rank in (0, 1)]
    bare = imported(tmp_path)
    assert pick(bare("groups"), "group", "reporting") == [(HASH[-3:], 2)]
    Rank(0).write_text(traces[0].parent)
    assert pick(imported(tmp_path)("groups"), "group", "reporting") == [(HASH, 2)]
    assert pick(imported(traces[0])("groups"), "group") == [HASH]
    assert pick(bare.more(tmp_path)("ops"), "group") == [HASH] * 6


def test_an_old_trace_gets_its_groups_hash_from_metadata(imported, tmp_path, summarised):
    for path in summarised.iterdir():
        path.unlink()
    write_trace(tmp_path, old=True)
    assert pick(imported(tmp_path)("groups"), "group", "role", "reporting") == [(HASH, "dp", 1)]


def test_slices_are_one_trace_and_a_second_export_adds_nothing(imported, tmp_path):
    events = raw.trace_events(CAPTURE)
    raw.write_slices(tmp_path, [events[: len(events) // 2], events[len(events) // 2 :]])
    for path in list(tmp_path.rglob("*.json")):
        write(path.with_name(path.name.replace("0100", "0200")), json.loads(path.read_text()))
    job = imported(tmp_path)
    assert job.warned("guessing 0 from its device")
    assert pick(job("ranks"), "rank", "ops") == [(0, 3)]


@pytest.mark.parametrize(
    ("ending", "is_exact"), [("0", False), ("0.000", False), ("0.000\t", True), ("1", True)]
)
def test_times_cut_to_fifteen_digits_are_noticed(imported, tmp_path, ending, is_exact):
    rows = [f"MatMul,AI_CORE,{raw.EPOCH_US // 10 + row}{ending},2.5\n" for row in range(40)]
    header = "Name,Accelerator Core,Start Time(us),Duration(us)\n"
    job = imported(write(tmp_path / "k.csv", header + "".join(rows)), "--rank", 0, status=None)
    assert job.warned("k.csv", "rounded") != is_exact
    if is_exact:
        assert pick(job("overlap"), "computing_us") == [100]
