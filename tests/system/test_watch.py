"""A real agent watches folders that are written piecemeal, and a real aggregator answers.

The files are synthetic, except in the test that takes the corpus.
"""

import gzip
import json
import os
import shutil
import signal
import sys

import msmonitor_files as monitor
import pytest
from harness import BIN, ROOT, wait_for

sys.path.append(str(ROOT / "tests/bench"))
from ascend_capture import write_capture  # noqa: E402

VIEWS = ["op-stats", "durations", "overlap", "matrix", "groups", "slow-cards"]


@pytest.fixture
def aggregator(cluster):
    return cluster.aggregator()


@pytest.fixture
def watched(tmp_path):
    return tmp_path / "watched"


def start_agent(cluster, address, *args, spool="spool", env=None):
    flags = ["--server", address, "--spool", cluster.folder / spool]
    agent = cluster.start(BIN / "commwatch-agent", *flags, *args, env=env)
    agent.wait_for_output("watching")
    return agent


def wait_for_ops(aggregator, job, count):
    """Returns how many records were dropped."""
    row = wait_for(
        lambda: (row := aggregator.client.job(job)) and (row["ops"] or 0) >= count and row,
        f"{count} operations in {job}",
    )
    assert row["ops"] == count
    return row["dropped"]


def answers(client, job):
    return {view: client.view(view, job) for view in VIEWS}


def wait_until_equal(aggregator, job, path):
    """Until the job answers as a plain import of `path` does."""
    client = aggregator.client
    client.run("import", path, "--job", f"{job}-imported")
    expected = answers(client, f"{job}-imported")
    assert wait_for_ops(aggregator, job, client.job(f"{job}-imported")["ops"]) == 0
    wait_for(lambda: answers(client, job) == expected, "the answers of an import", 20)


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def warnings(agent):
    return [line for line in agent.output().splitlines() if "warning" in line or "error" in line]


def events(rank, numbers):
    op = {"type": "op", "rank": rank, "group": "g", "op": "all_reduce"}
    times = ({"seq": n, "start_ns": n * 1000, "end_ns": n * 1000 + 500} for n in numbers)
    return "".join(json.dumps(op | each) + "\n" for each in times)


def test_events_files_as_they_appear_and_grow(cluster, aggregator, watched, tmp_path):
    other = tmp_path / "other"
    agent = start_agent(
        cluster,
        aggregator.address,
        "--node",
        "here",
        env={"COMMWATCH_WATCH": f"{watched}:{other}/"},
    )
    path, first = watched / "llama/deep/er/0.log", events(0, range(4))
    append(path, first[:-20])
    append(watched / "llama/1.jsonl.gz", gzip.compress(events(1, range(2)).encode()))
    append(watched / "llama/2", '{"type":"rank","rank":2,"host":"there"}\n' + events(2, [0]))
    append(watched / "llama/train.log", "loss 2.5\n")
    append(watched / "llama/config.json", '{"layers": 32}')
    append(other / "direct.jsonl", events(0, [0]).strip())
    assert wait_for_ops(aggregator, "llama", 6) == 0
    wait_for_ops(aggregator, "other", 1)

    append(path, first[-20:] + "{bad\n" + events(0, [4]))
    assert wait_for_ops(aggregator, "llama", 8) == 1
    hosts = [row["host"] for row in aggregator.client.view("ranks", "llama")]
    assert hosts == ["here", "here", "there"]
    aggregator.client.run("import", watched / "llama", "--job", "llama")
    assert wait_for_ops(aggregator, "llama", 8) == 1
    assert agent.stop() == 0
    [warning] = warnings(agent)
    assert f"{path}:5: " in warning


def test_a_watched_file_may_end_its_lines_in_any_way(cluster, aggregator, watched):
    agent = start_agent(cluster, aggregator.address, "--watch", watched)
    path = watched / "ends/0.jsonl"
    append(path, events(0, range(2)).replace("\n", "\r"))
    wait_for_ops(aggregator, "ends", 2)
    append(path, "\n{bad\r" + events(0, [2]).replace("\n", "\r"))
    assert wait_for_ops(aggregator, "ends", 3) == 1
    assert agent.stop() == 0
    [warning] = warnings(agent)
    assert f"{path}:3: " in warning


def rotate_by_new_file(path):
    return path.with_name(path.name.replace("437000", "438000"))


def rotate_by_renaming(path):
    path.rename(path.with_name("old"))
    return path


def rotate_by_copying(path):
    shutil.copy(path, f"{path}.1")
    os.truncate(path, 0)
    return path


def rotate_by_replacing(path):
    shutil.copy(path, path.with_name(".next"))
    path.with_name(".next").replace(path)
    return path


def test_msmonitor_files_grow_and_rotate(cluster, aggregator, watched):
    rotations = [rotate_by_new_file, rotate_by_renaming, rotate_by_copying, rotate_by_replacing]
    agent = start_agent(cluster, aggregator.address, "--watch", watched, "--job", "job")
    ranks = monitor.job(4, 30, slow=1)
    paths = [monitor.path_of(watched, rank) for rank in range(4)]
    for path, lines in zip(paths, ranks, strict=True):
        append(path, monitor.text(lines[:11])[:-30])
    wait_for_ops(aggregator, "job", 4 * 10)

    agent.popen.send_signal(signal.SIGSTOP)  # So that each file is rotated with lines unread.
    for rank, (path, lines) in enumerate(zip(paths, ranks, strict=True)):
        append(path, monitor.text(lines[:11])[-30:] + monitor.text(lines[11:15]))
        append(rotations[rank](path), monitor.text(lines[15:] + monitor.farewell(rank, 4)))
    agent.popen.send_signal(signal.SIGCONT)

    assert wait_for_ops(aggregator, "job", 4 * 30) == 0
    assert all(monitor.numbers(aggregator.client, "job", r) == list(range(30)) for r in range(4))
    assert [row["rank"] for row in aggregator.client.view("slow-cards", "job")] == [1]
    aggregator.client.run("import", *paths, "--job", "job")
    wait_for_ops(aggregator, "job", 4 * 30)
    assert warnings(agent) == []


@pytest.mark.parametrize("state", ["kept", "lost", "damaged"])
def test_the_count_goes_on_after_a_restart(cluster, aggregator, watched, state):
    ranks = monitor.job(2, 30)
    saved = cluster.folder / "spool/watch/state"
    first = [monitor.write(watched, rank, lines[:10]) for rank, lines in enumerate(ranks)]
    agent = start_agent(cluster, aggregator.address, "--watch", watched)
    wait_for(saved.exists, "the state")
    agent.stop(signal.SIGKILL)

    if state == "kept":
        for path in first:
            path.unlink()  # As msMonitor does with its oldest files.
    elif state == "lost":
        saved.unlink()
    else:
        saved.write_bytes(saved.read_bytes()[:-3])
    for rank, lines in enumerate(ranks):
        monitor.write(watched, rank, lines[10:], part=1)
    start_agent(cluster, aggregator.address, "--watch", watched)
    assert wait_for_ops(aggregator, "watched", 2 * 30) == 0
    assert monitor.numbers(aggregator.client, "watched", 1) == list(range(30))


def test_a_file_without_a_rank_waits_for_one(cluster, aggregator, watched):
    [lines] = monitor.job(1, 6)
    path = monitor.write(watched, -1, lines[:3])
    agent = start_agent(cluster, aggregator.address, "--watch", watched, "--watch-patience", 0.1)
    agent.wait_for_output(f"{path}: nothing names its rank")
    monitor.write(watched, -1, lines[3:] + monitor.farewell(5, 8), part=1)
    wait_for_ops(aggregator, "watched", 6)
    assert monitor.numbers(aggregator.client, "watched", 5) == list(range(6))


def test_captures_equal_an_import_though_a_writer_pauses(cluster, aggregator, watched, tmp_path):
    write_capture(tmp_path / "whole", "text", 16, 15)
    shutil.copytree(tmp_path / "whole", watched / "run/monday")
    slow = min(watched.rglob("communication.json"))
    content = slow.read_bytes()
    slow.write_bytes(content[: len(content) // 2])
    agent = start_agent(cluster, aggregator.address, "--watch", watched, "--watch-patience", 1.5)

    agent.wait_for_output(f"warning.*{slow}")
    row = wait_for(
        lambda: (row := aggregator.client.job("run")) and row["ranks"] == 16 and row, "all ranks"
    )
    assert 15 * 15 < row["ops"] < 16 * 15
    append(slow, content[len(content) // 2 :])
    wait_until_equal(aggregator, "run", tmp_path / "whole")
    assert len(warnings(agent)) == 1

    before = answers(aggregator.client, "run")
    aggregator.client.run("import", tmp_path / "whole", "--job", "run")
    assert answers(aggregator.client, "run") == before


def test_a_capture_waits_for_the_file_that_gives_its_rank(cluster, aggregator, watched, tmp_path):
    write_capture(tmp_path / "whole", "db", 16, 15)
    [description] = (tmp_path / "whole").glob("*/profiler_info_11.json")
    (description.parent / "profiler_metadata.json").unlink()
    folder = watched / description.parent.name
    shutil.copytree(description.parent, folder, ignore=lambda *_: [description.name])
    agent = start_agent(cluster, aggregator.address, "--watch", watched, "--watch-patience", 0.1)
    agent.wait_for_output(f"{folder}: nothing names its rank")
    shutil.copy(description, folder)
    wait_for_ops(aggregator, "watched", 15)
    assert {row["rank"] for row in aggregator.client.view("op-stats", "watched")} == {11}


def test_it_waits_for_the_aggregator_and_still_stops(cluster, aggregator, watched):
    aggregator.stop()
    append(watched / "0.jsonl", events(0, range(5)))
    agent = start_agent(cluster, aggregator.address, "--watch", watched)
    agent.wait_for_output("retrying")
    assert agent.stop() == 0

    start_agent(cluster, aggregator.address, "--watch", watched).wait_for_output("retrying")
    assert wait_for_ops(cluster.aggregator(listen=aggregator.address), "watched", 5) == 0


def test_rings_and_files_together(cluster, aggregator, watched):
    append(watched / "0.jsonl", events(0, range(5)))
    agent = cluster.agent(aggregator.address, "--watch", watched)
    wait_for_ops(aggregator, "watched", 5)
    assert "reading rings" in agent.output()
    assert [path.name for path in watched.iterdir()] == ["0.jsonl"]


def test_a_real_trace_that_follows_its_summary_and_stalls(cluster, aggregator, watched, corpus):
    case = corpus / "ascend/ddp-2of8-text-level1"
    ranks = sorted(case.glob("rank*"))
    for rank in ranks:
        for path in filter(lambda path: path.is_file(), rank.rglob("*")):
            if not path.name.startswith("trace_view"):
                append(watched / path.relative_to(case), path.read_bytes())
    agent = start_agent(cluster, aggregator.address, "--watch", watched, "--watch-patience", 0.5)
    wait_for(lambda: agent.output().count("took in") == 2, "the summaries")

    traces = {
        watched / path.relative_to(case).with_suffix(""): gzip.decompress(path.read_bytes())
        for path in case.rglob("trace_view.json.gz")
    }
    for path, content in traces.items():
        append(path, content[: len(content) * 9 // 10])
    for path, content in traces.items():
        agent.wait_for_output(f"warning.*{path}")
        append(path, content[len(content) * 9 // 10 :])
    wait_until_equal(aggregator, "watched", watched)
