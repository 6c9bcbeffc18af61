"""From real raw files alone, the figures that the vendor's own summaries of them give."""

import csv
import gzip
import json
import shutil
import sqlite3
from collections import defaultdict

import pytest

OUTPUT = "ASCEND_PROFILER_OUTPUT"
TRACE, DATABASE, KERNELS = "trace_view.json*", "ascend_pytorch_profiler_*", "kernel_details.csv*"
WITH_TASKS = [
    ("ddp-2of8-text-level1", TRACE),
    ("ddp-2of8-db-level1", DATABASE),
    ("ddp2024-2of8-db-level1", DATABASE),
]
WITH_OVERLAP = [
    *WITH_TASKS[:2],
    ("ddp-2of8-text-level0", TRACE),
    ("ddp-2of8-db-level0", DATABASE),
    ("ddp-2of8-text-level1", KERNELS),
    ("ddp-2of8-text-level0", KERNELS),
    ("pp2dp2-4rank", KERNELS),
]
SPLIT = {
    "elapsed_ms": ("Elapse Time(ms)", "elapse_time"),
    "transit_ms": ("Transit Time(ms)", "transit_time"),
    "wait_ms": ("Wait Time(ms)", "wait_time"),
    "sync_ms": ("Synchronization Time(ms)", "synchronization_time"),
    "idle_ms": ("Idle Time(ms)", "idle_time"),
}
STEP_TIMES = {
    "computing_us": ("Computing", "computing"),
    "communication_us": ("Communication", "communication"),
    "overlapped_us": ("Overlapped", "overlapped"),
    "not_overlapped_us": ("Communication(Not Overlapped)", "communication_not_overlapped"),
    "free_us": ("Free", "free"),
    "stage_us": ("Stage", "stage"),
    "bubble_us": ("Bubble", "bubble"),
    "preparing_us": ("Preparing", "preparing"),
}


def import_raw(local, corpus, tmp_path, case, pattern):
    """Imports one form of a case without the others. Returns each rank's original folder."""
    folders = {}
    for info in sorted((corpus / "ascend" / case).glob("*/profiler_info_*.json")):
        for raw in (info.parent / OUTPUT).glob(pattern):
            target = tmp_path / "raw" / info.parent.name / OUTPUT
            target.mkdir(parents=True)
            shutil.copyfile(raw, target / raw.name)
            shutil.copyfile(info, target.parent / info.name)
            folders[int(info.stem.rpartition("_")[2])] = raw.parent
    assert len(folders) == 2
    done = local.run("import", tmp_path / "raw", "--job", "j")
    assert "warning" not in done.stderr
    return folders


def table(folder, name):
    connection = sqlite3.connect(f"file:{folder}/analysis.db?immutable=1", uri=True)
    connection.row_factory = sqlite3.Row
    return connection.execute(f"SELECT * FROM {name}").fetchall()


def collectives(folder, name):
    (step,) = json.loads((folder / name).read_text()).values()
    return {key.partition("@")[0]: value for key, value in step["collective"].items() if "@" in key}


def vendor_split(folder):
    if (folder / "analysis.db").exists():
        rows = [row for row in table(folder, "CommAnalyzerTime") if "hcom" in row["hccl_op_name"]]
        return {r["hccl_op_name"]: {ours: r[k[1]] for ours, k in SPLIT.items()} for r in rows}
    return {
        name: {ours: op["Communication Time Info"][keys[0]] for ours, keys in SPLIT.items()}
        for name, op in collectives(folder, "communication.json").items()
    }


def vendor_links(folder):
    """By operator and link: megabytes, milliseconds and GB/s."""
    if (folder / "analysis.db").exists():
        return {
            (r["hccl_op_name"], r["transport_type"]): (
                r["transit_size"],
                r["transit_time"],
                r["bandwidth"],
            )
            for r in table(folder, "CommAnalyzerBandwidth")
            if r["transit_size"] and "hcom" in r["hccl_op_name"]
        }
    return {
        (name, link): (row["Transit Size(MB)"], row["Transit Time(ms)"], row["Bandwidth(GB/s)"])
        for name, op in collectives(folder, "communication.json").items()
        for link, row in op["Communication Bandwidth Info"].items()
        if row["Transit Size(MB)"]
    }


def vendor_cells(folder):
    if (folder / "analysis.db").exists():
        return {
            (int(r["src_rank"]), int(r["dst_rank"])): (
                r["transport_type"].lower(),
                r["transit_size"],
                r["transit_time"],
            )
            for r in table(folder, "CommAnalyzerMatrix")
            if r["hccl_op_name"].endswith("-total")
        }
    return {
        tuple(map(int, ends.split("-"))): (
            cell["Transport Type"].lower(),
            cell["Transit Size(MB)"],
            cell["Transit Time(ms)"],
        )
        for ends, cell in collectives(folder, "communication_matrix.json")[
            "allreduce-total"
        ].items()
    }


def vendor_step(folder):
    if not (folder / "step_trace_time.csv").exists():
        (row,) = table(folder, "StepTraceTime")
        return int(row["step"]), {ours: row[keys[1]] for ours, keys in STEP_TIMES.items()}
    (row,) = csv.DictReader((folder / "step_trace_time.csv").read_text().splitlines())
    return int(row["Step"]), {ours: float(row[keys[0]]) for ours, keys in STEP_TIMES.items()}


@pytest.mark.parametrize(("case", "pattern"), WITH_TASKS)
def test_split_links_and_matrix_are_the_vendors(local, corpus, tmp_path, case, pattern):
    folders = import_raw(local, corpus, tmp_path, case, pattern)
    ops, tasks = local.view("ops", "j"), local.view("tasks", "j")
    cells = {}
    for rank, folder in folders.items():
        ours = {op["name"]: op for op in ops if op["rank"] == rank}
        splits = vendor_split(folder)
        assert ours.keys() == splits.keys() and len(splits) == 4
        for name, split in splits.items():
            assert ours[name]["basis"] == "measured"
            # Each task's time is rounded to a nanosecond.
            assert {key: ours[name][key] for key in split} == pytest.approx(split, abs=5e-5)

        moved = defaultdict(lambda: [0, 0])
        for task in tasks:
            if task["rank"] == rank and task["kind"] == "transfer" and task["link"] != "local":
                for link in task["link"].upper(), "SDMA":
                    moved[task["name"], link][0] += task["bytes"] / 1e6
                    moved[task["name"], link][1] += task["duration_us"] / 1e3
        links = vendor_links(folder)
        assert moved.keys() == links.keys()
        for (name, link), (size, time, bandwidth) in links.items():
            assert moved[name, link] == pytest.approx([size, time], abs=5e-5)
            if link == "SDMA":
                assert ours[name]["sdma_gb_s"] == pytest.approx(bandwidth, abs=2e-4)
        cells |= vendor_cells(folder)

    matrix = {(c["src"], c["dst"]): c for c in local.view("matrix", "j", "--inner")}
    assert matrix.keys() == cells.keys()
    for ends, (link, size, time) in cells.items():
        assert (matrix[ends]["transport"], matrix[ends]["basis"]) == (link, "measured")
        ours = [matrix[ends]["size_mb"], matrix[ends]["time_ms"]]
        assert ours == pytest.approx([size, time], abs=5e-5)


@pytest.mark.parametrize(("case", "pattern"), WITH_OVERLAP)
def test_overlap_is_the_vendors(local, corpus, tmp_path, case, pattern):
    folders = import_raw(local, corpus, tmp_path, case, pattern)
    rows = local.view("overlap", "j", "--by", "step")
    assert [row["rank"] for row in rows] == list(folders)
    for row in rows:
        step, expected = vendor_step(folders[row["rank"]])
        assert (row["step"], row["basis"]) == (step, "measured")
        if pattern == KERNELS:
            assert row["preparing_us"] is None
            del expected["preparing_us"]
        for key, value in expected.items():
            # The vendor subtracts times since 1970 as doubles, which resolve a quarter of a
            # microsecond. A kernel list also rounds each start.
            coarse = key in ("stage_us", "preparing_us") or pattern == KERNELS
            assert row[key] == pytest.approx(value, abs=0.5 if coarse else 0.02), key


def test_a_database_names_its_group_as_the_vendors_summary_does(local, corpus, tmp_path):
    folders = import_raw(local, corpus, tmp_path, "ddp-2of8-db-level1", DATABASE)
    rows = [row for row in table(folders[0], "CommAnalyzerTime") if "hcom" in row["hccl_op_name"]]
    assert {g["group"] for g in local.view("groups", "j")} == {row["group_name"] for row in rows}


def test_the_late_rank_is_named_though_it_was_not_captured(local, corpus, tmp_path):
    import_raw(local, corpus, tmp_path, "ddp-2of8-text-level1", TRACE)
    ops = local.view("ops", "j")
    for rank in 0, 1:
        longest = max((op for op in ops if op["rank"] == rank), key=lambda op: op["elapsed_ms"])
        assert longest["waited_for"] == 5
    links = {(cell["src"], cell["dst"]) for cell in local.view("matrix", "j")}
    assert links == {(src, dst) for src in (0, 1) for dst in range(8) if src != dst}


def test_an_export_gives_the_same_answers(local, corpus, tmp_path):
    import_raw(local, corpus, tmp_path, "ddp-2of8-text-level1", TRACE)
    (tmp_path / "export.jsonl").write_text(local.run("export", "j").stdout)
    local.run("import", tmp_path / "export.jsonl", "--job", "copy")
    for view, *args in ["ops"], ["tasks"], ["matrix", "--inner"], ["overlap", "--by", "step"]:
        assert local.view(view, "copy", *args) == local.view(view, "j", *args) != []


def test_a_cut_trace_costs_only_its_tail(local, corpus, tmp_path):
    folders = import_raw(local, corpus, tmp_path, "ddp-2of8-text-level1", TRACE)
    (packed,) = (tmp_path / "raw").glob(f"rank1*/{OUTPUT}/{TRACE}")
    text = gzip.decompress(packed.read_bytes())
    packed.unlink()
    cut = packed.with_suffix("")
    cut.write_bytes(text[: text.index(b"hcom_allReduce__586_2_1") + 9000])
    warnings = local.run("import", tmp_path / "raw", "--job", "cut").stderr
    assert f"{cut}: " in warnings and "cut short" in warnings

    ops = local.view("ops", "cut", "--rank", 1)
    measured = {op["seq"]: op for op in ops if op["basis"] == "measured"}
    assert (sorted(op["seq"] for op in ops), sorted(measured)) == ([0, 1, 2], [0, 1])
    for op in measured.values():
        split = vendor_split(folders[1])[op["name"]]
        assert {key: op[key] for key in split} == pytest.approx(split, abs=5e-5)
    assert local.view("overlap", "cut", "--rank", 0) == local.view("overlap", "j", "--rank", 0)
