"""Simulated jobs through the real programs, against the simulator's own truth."""

import gzip
import json
import random
import re
from collections import Counter, defaultdict

import pytest
from harness import Client, commwatch, write_events
from pytest import approx
from simulated import WHOLE_JOB_VIEWS, ask, simulate, wait_until_analysed

SLOW = 29
# More ranks than one band of the store holds, over more time than one slice.
JOB = f"--tp 2 --pp 3 --dp 6 --steps 8 --step-us 900000 --slow-rank {SLOW} --seed 7".split()
SYNCHRONISING = ("all_reduce", "all_gather", "reduce_scatter")
QUESTIONS = [(view,) for view in WHOLE_JOB_VIEWS] + [
    ("ops", "--rank", SLOW),
    ("overlap", "--by", "step"),
    ("durations", "--step", "2:5"),
    ("slow-cards", "--step", 3),
    ("matrix", "--op", "send"),
]


def exactly(value):
    return approx(value, rel=1e-12)


def answers(client):
    found = {question: ask(client, question[0], "job", *question[1:]) for question in QUESTIONS}
    for row in found["jobs",]:
        del row["started_at"]  # For a file, the time of its import.
    # An incident's id and times belong to one store and clock, and only a live job's end closes it.
    found["report",] = [
        (row["rank"], re.sub("^(Open|Until the job ended): ", "", row["text"]))
        for row in found["report",]
        if not row["text"].startswith("It began")
    ]
    return found


class Imported:
    """One simulated job as an events file, in a store of its own."""

    def __init__(self, folder, *args):
        self.file = folder / "events.jsonl"
        self.truth = simulate(folder, *JOB, *args, "--events", self.file)
        self.lines = self.file.read_text().splitlines()
        self.client = Client("--data", folder / "store")
        self.client.run("import", self.file, "--job", "job")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    imported = Imported(tmp_path_factory.mktemp("job"), "--transfers")
    imported.answers = answers(imported.client)
    return imported


def check_operations(client, truth):
    summary = client.job("job")
    assert (summary["ranks"], summary["ops"]) == (len(truth["ranks"]), truth["ops"])
    assert not summary["dropped"]
    assert {
        (r["rank"], r["op"]): (r["count"], r["total_us"]) for r in client.view("op-stats", "job")
    } == {
        (rank["rank"], op): (total["count"], exactly(total["elapsed_ns"] / 1e3))
        for rank in truth["ranks"]
        for op, total in rank["ops"].items()
    }


def check_waits(client, truth):
    for op in SYNCHRONISING:
        rows = client.view("durations", "job", "--op", op)
        for row, rank in zip(rows, truth["ranks"], strict=True):
            for figure in ("elapsed", "transit", "wait"):
                assert row[f"{figure}_ms"] == exactly(rank["ops"][op][f"{figure}_ns"] / 1e6)


def check_overlap(client, truth):
    for row, rank in zip(client.view("overlap", "job"), truth["ranks"], strict=True):
        assert row["computing_us"] == exactly(rank["compute_ns"] / 1e3)
        assert row["communication_us"] == exactly(rank["communication_ns"] / 1e3)
        assert row["overlapped_us"] == exactly(rank["overlapped_ns"] / 1e3)
        assert rank["overlapped_ns"] > 0


def check_sends(client, truth):
    cells = client.view("matrix", "job", "--op", "send")
    assert {(cell["src"], cell["dst"]): cell["size_mb"] for cell in cells} == {
        (pair["src"], pair["dst"]): exactly(pair["send_bytes"] / 1e6)
        for pair in truth["pairs"]
        if pair["send_bytes"]
    }


def check_truth(client, truth):
    check_operations(client, truth)
    check_waits(client, truth)
    check_sends(client, truth)
    assert client.view("slow-cards", "job")[0]["rank"] == truth["slow_rank"] == SLOW


def test_a_file_with_every_kind_of_record_gives_the_truth(job):
    check_truth(job.client, job.truth)
    check_overlap(job.client, job.truth)
    cells = job.answers["matrix",]
    assert {(c["src"], c["dst"]): (c["size_mb"], c["time_ms"], c["basis"]) for c in cells} == {
        (p["src"], p["dst"]): (exactly(p["bytes"] / 1e6), exactly(p["time_ns"] / 1e6), "measured")
        for p in job.truth["pairs"]
    }


def test_wide_windows_of_a_sparse_job_take_less_room_and_answer_alike(cluster, tmp_path):
    shape = "--no-compute", "--step-us", 20_000_000, "--steps", 24
    sparse = Imported(tmp_path, *shape)
    check_truth(sparse.client, sparse.truth)
    live = cluster.aggregator()
    simulate(tmp_path, *JOB, *shape, "--server", live.address, "--job", "job")
    wait_until_analysed(live.client)
    # Too few operations to judge their pace by, which reach to the end of the job's time.
    ends = tmp_path / "ends.jsonl"
    own = [line for line in sparse.lines if json.loads(line).get("rank") == 0]
    ends.write_text("\n".join(own[:10] + own[-10:]) + "\n")
    narrow = Client("--data", tmp_path / "narrow")
    for file in ends, sparse.file:
        narrow.run("import", file, "--job", "job")
    assert answers(narrow) == answers(sparse.client)
    check_truth(live.client, sparse.truth)
    (wide_mb,), (live_mb,), (narrow_mb,) = (
        [row["rollups_mb"] for row in client.view("storage")]
        for client in (sparse.client, live.client, narrow)
    )
    assert wide_mb < narrow_mb / 2 and live_mb < narrow_mb * 0.6


def test_steps_of_several_long_bands_add_up(cluster):
    aggregator = cluster.aggregator()
    shape = "--tp 8 --pp 1 --dp 12 --layers 1 --microbatches 1 --no-compute --steps 700"
    truth = simulate(cluster.folder, *shape.split(), "--server", aggregator.address, "--job", "job")
    rows = aggregator.client.view("steps", "job")
    assert [(row["step"], row["ranks"]) for row in rows] == [(step, 96) for step in range(700)]
    assert sum(row["ops"] for row in rows) == truth["ops"]


def test_operations_alone_give_the_truth(tmp_path):
    bare = Imported(tmp_path, "--no-step-marks", "--no-compute", "--no-groups", "--skew-ms", 60000)
    check_truth(bare.client, bare.truth)
    assert {row["overlap_percent"] for row in bare.client.view("overlap", "job")} == {None}


def test_live_agents_give_the_truth(cluster, tmp_path):
    aggregator = cluster.aggregator()
    live = ("--server", aggregator.address, "--job", "job", "--skew-ms", 60000)
    truth = simulate(tmp_path, *JOB, *live)
    wait_until_analysed(aggregator.client)
    check_truth(aggregator.client, truth)
    check_overlap(aggregator.client, truth)

    exported = tmp_path / "exported.jsonl"
    exported.write_text(aggregator.client.run("export", "job").stdout)
    copy = Client("--data", tmp_path / "copy")
    copy.run("import", exported, "--job", "job")
    assert aggregator.client.job("job")["state"] == "finished"
    assert answers(copy) == answers(aggregator.client)


def test_a_range_of_steps_holds_the_operations_of_those_steps(job, tmp_path):
    labelled = tmp_path / "labelled.jsonl"
    simulate(tmp_path, *JOB, "--step-fields", "--events", labelled)
    expected = defaultdict(int)
    for record in map(json.loads, labelled.read_text().splitlines()):
        if record["type"] == "op" and 2 <= record["step"] <= 5:
            expected[record["rank"]] += record["end_ns"] - record["start_ns"]
    rows = job.answers["durations", "--step", "2:5"]
    assert {row["rank"]: row["elapsed_ms"] for row in rows} == {
        rank: exactly(elapsed_ns / 1e6) for rank, elapsed_ns in expected.items()
    }


def test_clocks_a_minute_apart_change_no_answer(job, tmp_path):
    skewed = Imported(tmp_path, "--transfers", "--skew-ms", 60000)
    assert skewed.lines != job.lines
    assert answers(skewed.client) == job.answers


def test_export_then_import_gives_the_same_answers(job, local):
    exported = job.client.run("export", "job").stdout
    assert sorted(exported.splitlines()) == sorted(job.lines)
    local.run("import", "-", "--job", "job", input=exported)
    assert answers(local) == job.answers


def test_any_order_of_lines_in_any_files_gives_the_same_answers(job, local, tmp_path):
    lines = random.Random(1).sample(job.lines, len(job.lines))
    parts = tmp_path / "parts"
    parts.mkdir()
    (parts / "a.jsonl").write_text("\n".join(lines[:3000]))
    (parts / "b.jsonl.gz").write_bytes(gzip.compress("\n".join(lines[2000:7000]).encode()))
    (tmp_path / "later").write_text("\n".join(lines[7000:]))
    local.run("import", parts, "--job", "job")
    local.run("import", tmp_path / "later", "--job", "job")
    assert answers(local) == job.answers


def test_importing_again_changes_nothing(job, local, tmp_path):
    simulate(tmp_path, *JOB, "--transfers", "--events-dir", tmp_path / "ranks")
    for path in (tmp_path / "ranks", tmp_path / "ranks", job.file):
        local.run("import", path, "--job", "job")
    assert answers(local) == job.answers
    assert len(local.view("attempts", "job")) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bad_lines_are_reported_and_the_rest_is_kept(job, local, tmp_path, encoding):
    lines = ["Starting", "", *job.lines[:50], job.lines[-1][:-9], "  ", *job.lines[50:]]
    file = tmp_path / "windows.jsonl"
    file.write_bytes("\r\n".join(lines).encode(encoding))
    for _ in range(2):
        warnings = local.run("import", file, "--job", "job").stderr
        assert f"{file}:1: not valid JSON" in warnings
        assert f"{file}:53: the line ends before its JSON does" in warnings
    assert local.job("job")["dropped"] == 2
    assert local.view("durations", "job") == job.answers["durations",]


def test_a_json_array_is_refused_with_the_reason(job, tmp_path):
    file = write_events(tmp_path / "array.json", [[json.loads(line) for line in job.lines[:200]]])
    assert f"{file}: it is one JSON array" in commwatch("analyze", file, status=1).stderr


@pytest.mark.parametrize("case", ["slow-worker", "stage-imbalance"])
def test_real_traces_import_whole(corpus, local, case):
    file = corpus / "stragglers" / case / "events.jsonl.gz"
    with gzip.open(file) as lines:
        ops = [record for record in map(json.loads, lines) if record["type"] == "op"]
    counts, elapsed_ns = Counter(), Counter()
    for op in ops:
        counts[op["rank"], op["op"]] += 1
        elapsed_ns[op["rank"], op["op"]] += op["end_ns"] - op["start_ns"]

    assert "events.jsonl.gz:" not in local.run("import", file, "--job", case).stderr
    assert local.job(case)["ops"] == len(ops)
    assert {
        (r["rank"], r["op"]): (r["count"], r["total_us"]) for r in local.view("op-stats", case)
    } == {key: (count, exactly(elapsed_ns[key] / 1e3)) for key, count in counts.items()}
