"""Each layout of Ascend's summaries, on synthetic files whose totals are known by arithmetic."""

import gzip
import json
import subprocess

import pytest
from ascend_summaries import (
    HASH,
    OUTPUT,
    Rank,
    elapsed_ms,
    write,
    write_job,
    write_merged_db,
    write_merged_text,
)
from planted import pick

LAYOUTS = {
    "text": write_job,
    "text of 2023": lambda folder: write_job(folder, old=True),
    "databases": lambda folder: write_job(folder, "db"),
    "both": lambda folder: write_job(folder, "text", "db"),
    "merged text": write_merged_text,
    "merged text of 2023": lambda folder: write_merged_text(folder, outer="p2p", old=True),
    "merged database": write_merged_db,
    "merged database of 2024": lambda folder: write_merged_db(folder, "ClusterCommAnalyzer"),
}
STATISTICS = (
    "Device_id,OP Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)\n"
    "5,hcom_allReduce_,3,3000.75,500.25,1000.25,1500.25,75.0\n"
    "5,hcom_send_,1,1000.25,1000.25,1000.25,1000.25,25.0\n"
)


def assert_is_the_planted_job(job):
    columns = "rank", "elapsed_ms", "transit_ms", "wait_ms", "sync_ms", "basis"
    assert pick(job("durations"), *columns) == [
        (rank, elapsed_ms(rank), 9, 12, 3, "reported") for rank in range(4)
    ]
    assert pick(job("matrix"), "src", "dst", "transport", "size_mb", "time_ms") == [
        (rank, (rank + 1) % 4, "hccs", 126, 7.5) for rank in range(4)
    ]
    assert pick(job("overlap"), "computing_us", "overlapped_us", "free_us") == [
        (1500.25 + rank, 250.125, 1234.5) for rank in range(4)
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_planted_figures(imported, tmp_path, layout):
    LAYOUTS[layout](tmp_path)
    job = imported(tmp_path)
    assert not job.warnings
    assert_is_the_planted_job(job)
    assert pick(job("groups"), "group", "ranks") == [(HASH, [0, 1, 2, 3])]
    links = {row["link"]: row for row in job("bandwidth", "--rank", 2)}
    assert {name: row["size_mb"] for name, row in links.items()} == {"hccs": 126, "sdma": 15}
    assert pick(links["hccs"]["packet_sizes"], "packet_mb", "count") == [(1, 6), (40, 3)]
    for mislabelled in "reduce_scatter", "alltoallv":
        assert pick(job("matrix", "--op", mislabelled), "size_mb") == [42] * 4


def test_a_pick_names_its_operator(imported, tmp_path):
    job = imported(write_job(tmp_path, ranks=[0, 1]))
    rows = job("matrix", "--pick", "top1", "--op", "reduce_scatter", "--rank", 0)
    assert pick(rows, "op_name") == [Rank(0).name(1)]


def test_a_merged_database_gives_hosts_and_devices(imported, tmp_path):
    rows = imported(write_merged_db(tmp_path))("ranks")
    assert pick(rows, "host", "device") == [("node-a", 4 + rank) for rank in range(4)]


@pytest.mark.parametrize("layout", ["text", "databases", "merged text", "merged database"])
def test_files_are_known_by_content_when_renamed_and_gzipped(imported, tmp_path, layout):
    LAYOUTS[layout](tmp_path)
    for number, path in enumerate([path for path in tmp_path.rglob("*") if path.is_file()]):
        path.with_name("file" + "x" * number).write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    job = imported(tmp_path)
    assert not job.warnings
    assert_is_the_planted_job(job)


@pytest.mark.parametrize("name", ["communication.json", "analysis.db"])
def test_a_summary_may_come_through_a_pipe(imported, tmp_path, name):
    path = Rank(1).write(tmp_path, "text", "db") / OUTPUT / name
    with subprocess.Popen(["gzip", "-c", path], stdout=subprocess.PIPE) as packer:
        job = imported("-", "--rank", 9, stdin=packer.stdout)
    assert job.by_rank("durations", "elapsed_ms") == {9: elapsed_ms(1)}


def test_plain_msprof_has_no_levels_above_its_operators(imported, tmp_path):
    rank, root = Rank(2, old=True), tmp_path / "PROF_000001_20260101120000000_ABCDEFGH"
    write(root / "analyze/communication.json", rank.operators())
    write(root / "analyze/communication_matrix.json", rank.matrix())
    write(root / "mindstudio_profiler_output/communication_statistic_20260101.csv", STATISTICS)
    write(root / "device_5/info.json.5", {"rank_id": 2, "hostname": "node-b"})
    job = imported(tmp_path)
    assert not job.warnings
    assert pick(job("ranks"), "rank", "host", "device", "ops") == [(2, "node-b", 5, 3)]
    assert pick(job("ops"), "step") == [None] * 3
    assert pick(job("matrix"), "src", "dst", "size_mb") == [(2, 3, 126)]


def test_statistics_alone_give_op_stats_for_each_device(imported, tmp_path):
    write(
        tmp_path / "communication_statistic_1.csv", STATISTICS + "6,hcom_receive_,2,8,3,4,5,100\n"
    )
    kernels = "Device_id,OP Type,Core Type,Count,Total Time(us)\n5,MatMul,AI_CORE,1,9\n"
    write(tmp_path / "op_statistic_1.csv", kernels)
    job = imported(tmp_path)
    assert job.warned("guessing 5 from its device")
    assert pick(job("op-stats"), "rank", "op", "count", "total_us", "min_us", "max_us") == [
        (5, "all_reduce", 3, 3000.75, 500.25, 1500.25),
        (5, "send", 1, 1000.25, 1000.25, 1000.25),
        (6, "recv", 2, 8, 3, 5),
    ]


def saved(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def with_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def formatted(rows, spec):
    return [rows[0], rows[1][:2] + [format(float(cell), spec) for cell in rows[1][2:]]]


def quoted(rows):
    return [[f'"{cell}"' for cell in row] for row in rows]


SPREADSHEETS = {
    "semicolons and decimal commas": lambda rows: saved(with_commas(rows), ";", "\r\n").encode(),
    "quoted decimal commas": lambda rows: saved(quoted(with_commas(rows))).encode(),
    "byte order mark": lambda rows: saved(rows).encode("utf-8-sig"),
    "UTF-16 with tabs": lambda rows: saved(rows, "\t", "\r\n").encode("utf-16"),
    "old Mac line ends": lambda rows: saved(rows, end="\r").encode(),
    "title and blank rows": lambda rows: saved(
        [["Step times", "", ""], [], rows[0], [""] * 10, rows[1], []]
    ).encode(),
    "a row of units": lambda rows: saved([rows[0], ["-", "-"] + ["us"] * 8, rows[1]]).encode(),
    "trailing tabs": lambda rows: saved(rows, "\t,").encode(),
    "no last line end": lambda rows: saved(rows).rstrip().encode(),
    "columns moved": lambda rows: saved([row[::-1] for row in rows]).encode(),
    "scientific": lambda rows: saved(formatted(rows, ".7E")).encode(),
    "grouped digits": lambda rows: saved(quoted(formatted(rows, ",.3f"))).encode(),
    "digits grouped by points": lambda rows: (
        saved(formatted(rows, ",.3f"), ";").translate(str.maketrans(",.", ".,")).encode()
    ),
}


@pytest.mark.parametrize("way", SPREADSHEETS)
def test_a_csv_file_reads_the_same_however_it_was_saved(imported, tmp_path, way):
    rows = [line.split(",") for line in Rank(0).step_csv().splitlines()]
    (tmp_path / "times.csv").write_bytes(SPREADSHEETS[way](rows))
    job = imported(tmp_path / "times.csv", "--rank", 0)
    assert not job.warnings
    columns = "step", "computing_us", "communication_us", "overlapped_us", "free_us"
    assert pick(job("overlap", "--by", "step"), *columns) == [
        (7, 1500.25, 2250.625, 250.125, 1234.5)
    ]


@pytest.mark.parametrize("cell", ["#VALUE!", ""])
def test_a_cell_that_is_no_number_costs_its_row_and_is_named(imported, tmp_path, cell):
    later = Rank(0, step=8).step_csv().splitlines()[1].replace("1234.5", cell)
    job = imported(write(tmp_path / "times.csv", Rank(0).step_csv() + later), "--rank", 0)
    assert job.warned("times.csv", "line 3", "Free", cell)
    assert pick(job("overlap", "--by", "step"), "step") == [7]
    assert job.by_rank("ranks", "dropped") == {0: 1}


def test_a_cut_file_keeps_every_whole_operator_and_can_be_completed(imported, tmp_path):
    path = Rank(1).write(tmp_path) / OUTPUT / "communication.json"
    whole = path.read_text()
    entries = [json.dumps(Rank(1).entry(index)) for index in range(3)]
    ends = [whole.index(entry) + len(entry) for entry in entries]
    for size in sorted({*range(0, len(whole), 131), *ends, *(end - 1 for end in ends)}):
        path.write_text(whole[:size])
        job = imported(tmp_path)
        assert len(job.warnings) == 1
        assert job.warned(str(path), "cut short")
        assert pick(job("ranks"), "ops", "dropped") == [(sum(end <= size for end in ends), 1)]
        if size == ends[0]:
            begun = job
    path.write_text(whole)
    assert begun.more(tmp_path).by_rank("durations", "elapsed_ms") == {1: elapsed_ms(1)}
    assert begun.by_rank("ranks", "dropped") == {1: 0}


@pytest.mark.parametrize("name", ["analysis.db", "communication.json", "communication_matrix.json"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_a_whole_form_stands_in_for_a_cut_one(imported, tmp_path, name, kept):
    path = write_job(tmp_path, "text", "db") / "node_102_ascend_pt" / OUTPUT / name
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)].rstrip(b"}"))
    job = imported(tmp_path)
    assert len(job.warnings) == 1
    assert job.warned(str(path), "used instead")
    assert_is_the_planted_job(job)
    assert set(job.by_rank("ranks", "dropped").values()) == {0}


def test_a_merged_file_stands_in_for_a_cut_one(imported, tmp_path):
    path = write_job(tmp_path) / "node_102_ascend_pt" / OUTPUT / "communication.json"
    path.write_text(path.read_text()[:900])
    write_merged_text(tmp_path / "cluster_analysis_output")
    job = imported(tmp_path)
    assert job.warned(str(path), "used instead")
    assert_is_the_planted_job(job)


def test_a_cut_row_is_left_out(imported, tmp_path):
    path = write(tmp_path / "times.csv", Rank(0).step_csv() + "0,8,15")
    job = imported(path, "--rank", 0)
    assert job.warned("times.csv", "cut short")
    assert job.by_rank("overlap", "computing_us") == {0: 1500.25}


def test_damage_alone_is_a_failure(imported, tmp_path):
    job = imported(write(tmp_path / "communication.json", '{"step1": {"p2'), status=1)
    assert job.warned("communication.json", "cut short")
    assert job.client.job(job.name) is None
