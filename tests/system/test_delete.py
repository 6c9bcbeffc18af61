"""`commwatch delete`, on a local store and through an aggregator."""

import signal
import subprocess

from harness import LIB, ROOT, environment, wait_for, write_events
from planted import collective, pick
from simulated import simulate


def planted(folder, name, count):
    ops = [op for seq in range(count) for op in collective(seq, 10 * seq + 9, [5, 3])]
    return write_events(folder / name, ops)


def folder_size(folder):
    return sum(path.stat().st_size for path in (folder / "db").iterdir())


def test_a_job_goes_with_its_space_and_its_files_import_again(local, tmp_path):
    events = tmp_path / "big.jsonl"
    simulate(tmp_path, "--steps", 400, "--slow-rank", 3, "--events", events)
    local.run("import", planted(tmp_path, "small", 3), "--job", "small")
    local.run("import", events, "--job", "big")
    answers = [local.view(view, "big") for view in ("op-stats", "incidents")]
    (row,) = local.view("storage", "big")
    before = folder_size(tmp_path / "store")

    assert "with 1 incident" in local.run("delete", "big").stderr
    assert before - folder_size(tmp_path / "store") > 0.8e6 * row["raw_mb"]
    assert folder_size(tmp_path / "store") < before / 3
    assert pick(local.view("jobs"), "job", "ops") == [("small", 6)]
    assert local.view("incidents") == []

    local.run("import", events, "--job", "big")
    assert [local.view(view, "big") for view in ("op-stats", "incidents")] == answers
    assert local.job("big")["dropped"] == 0


def test_one_attempt_goes_and_a_kill_brings_back_neither_it_nor_its_marks(cluster):
    aggregator = cluster.aggregator()
    files = [planted(cluster.folder, f"{count}.jsonl", count) for count in (1, 2, 3)]
    for number, path in enumerate(files):
        aggregator.client.run("import", path, "--job", "j", "--attempt-token", f"t{number}")
    assert "from 1 to 2" in aggregator.client.run("delete", "j", "--attempt", 2).stderr
    aggregator.stop(signal.SIGKILL)
    client = cluster.aggregator().client
    assert pick(client.view("attempts", "j"), "attempt", "ops") == [(1, 2), (2, 6)]
    for _ in range(2):
        client.run("import", files[1], "--job", "j", "--attempt-token", "t1")
        assert pick(client.view("attempts", "j"), "ops") == [2, 6, 4]
        client.run("delete", "j", "--attempt", 3)


def test_what_cannot_be_meant_deletes_nothing(local, tmp_path):
    assert "no store" in local.run("delete", "llama", status=1).stderr
    local.run("import", planted(tmp_path, "f", 1), "--job", "llama")
    assert "did you mean 'llama'" in local.run("delete", "lama", status=1).stderr
    assert "no attempt 2" in local.run("delete", "llama", "--attempt", 2, status=1).stderr
    for wrong in "0", "", "first":
        local.run("delete", "llama", "--attempt", wrong, status=2)
    local.run("delete", status=2, env={"COMMWATCH_JOB": "llama"})
    assert local.job("llama")["ops"] == 2


def test_a_running_job_loses_its_past_and_stays_watched(cluster):
    aggregator = cluster.aggregator()
    client, rings = aggregator.client, cluster.agent(aggregator.address).rings
    variables = {"COMMWATCH_RINGS": rings, "COMMWATCH_JOB": "j", "LD_LIBRARY_PATH": LIB, "RANK": 0}
    command = ["/usr/bin/python3", ROOT / "tests/system/api_job.py"]

    def has(ops, state):
        row = client.job("j")
        return row and (row["ops"], row["state"]) == (ops, state)

    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment(**variables), bufsize=0
    ) as job:
        job.stdin.write(b"\n\n\n")
        wait_for(lambda: has(30, "running"), "its first operations")
        assert "it still runs" in client.run("delete", "j").stderr
        job.stdin.write(b"\n")
        wait_for(lambda: has(10, "running"), "its next operations")
        wait_for(lambda: pick(client.view("ranks", "j"), "host") == ["node-0"], "its definitions")
    wait_for(lambda: has(10, "finished"), "its end")
    assert pick(client.view("attempts", "j"), "ops", "dropped") == [(10, 0)]
