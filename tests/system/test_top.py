"""The view `top`, and the command on a real pseudo-terminal."""

import json
import os
import re
import shlex
import signal
import sys
import urllib.request

import pytest
from harness import BIN, MPIRUN, ROOT, TEST, Cluster, commwatch, wait_for
from planted import pick
from terminals import CTRL_C, CTRL_Z, DOWN, END, ENTER, ESCAPE, UP, Terminal
from troubles import hang, no_hang_after_all, store, training

SLOW = [0] * 20 + [100] * 30  # Steps of 100 ms, and then of 200.


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("fleet"))
    aggregator = cluster.aggregator()
    for job, lines in ("hung", hang()), ("slow", training(SLOW)), ("well", training([0] * 30)):
        store(aggregator.client, cluster.folder, job, lines)
    yield aggregator
    cluster.close()


@pytest.fixture
def terminal():
    opened = []
    yield lambda *command, **how: opened.append(Terminal(*command, **how)) or opened[-1]
    for each in opened:
        each.close()


@pytest.fixture
def top(terminal):
    def start(client, *args, **how):
        return terminal(BIN / "commwatch", "top", *client.where, "--interval", 0.1, *args, **how)

    return start


def test_troubled_jobs_come_first_with_the_figures_of_their_last_steps(fleet):
    rows = fleet.client.view("top")
    assert pick(rows, "job", "ranks", "step", "step_time_ms", "dropped", "open_incidents") == [
        ("hung", 4, 9, 100, 0, 1),
        ("slow", 4, 49, 200, 0, 1),
        ("well", 4, 29, 100, 0, 0),
    ]
    _, slow, well = rows
    assert slow["waiting_percent"] == pytest.approx(100 * 3 / 4 * 100 / 200)
    assert (well["waiting_percent"], well["summary"], well["incidents"]) == (0, None, [])
    (incident,) = fleet.client.view("incidents", "slow")
    assert pick(slow["incidents"], "id", "kind") == [(incident["id"], "slow_rank")]
    assert slow["summary"] == incident["summary"]
    assert slow["recoverable_percent"] == incident["recoverable_percent"]
    assert fleet.client.view("top", "slow") == [slow]
    with urllib.request.urlopen(f"http://{fleet.http}/api/v1/top") as answer:
        assert json.load(answer) == rows
    assert "did you mean" in fleet.client.run("top", "slw", status=1).stderr


def test_a_job_without_marks_has_no_step_and_still_waits(local, tmp_path):
    store(local, tmp_path, "bare", [r for r in training([100] * 200) if r["type"] != "step"])
    (row,) = local.view("top")
    assert (row["step"], row["step_time_ms"]) == (None, None)
    assert row["waiting_percent"] == pytest.approx(37.5, abs=1)


def test_what_it_reads_does_not_grow_with_a_job_s_age(cluster, tmp_path):
    client = cluster.aggregator().client
    store(client, tmp_path, "old", training([900] * 2000))  # 465 windows.

    def reads():
        counters = dict(pick(client.view("status"), "name", "value"))
        return counters["rollups_read_by_queries"], counters["raw_chunks_read_by_queries"]

    before = reads()
    assert client.view("top")[0]["step_time_ms"] == 1000
    after = reads()
    assert after[0] - before[0] < 20 and after[1] == before[1]


def test_reading_a_local_store_leaves_no_files_behind(local, tmp_path):
    store(local, tmp_path, "well", training([0] * 3))
    for _ in range(6):
        assert local.view("top")[0]["step"] == 2
    assert len(list((tmp_path / "store/db").glob("*.log"))) <= 2


@pytest.mark.heavy
def test_old_jobs_are_left_out_and_counted(cluster, tmp_path):
    client = cluster.aggregator().client
    for number in range(22):
        store(client, tmp_path, f"job-{number}", training([0], ranks=1))
    assert pick(client.view("top"), "job") == [f"job-{n}" for n in range(21, 1, -1)]
    assert "--all adds 2 older jobs" in client.run("top").stderr
    assert len(client.view("top", "--all")) == 22
    assert pick(client.view("top", "job-0"), "job") == ["job-0"]


def test_without_a_screen_it_prints_one_frame(fleet, top):
    frame = fleet.client.run("top").stdout
    assert re.search(r"^slow +imported +4 +49 +200 ms +38% +0 +1\n  slow_rank, costs", frame, re.M)
    assert "\x1b" not in frame and "2 open incidents; 3 jobs" in frame
    for args, env in (["--once"], {}), (["--format", "csv"], {}), ([], {"TERM": "dumb"}):
        screen = top(fleet.client, *args, env=env)
        assert screen.status() == 0 and "well" in screen.text()
        assert b"\x1b[?1049h" not in screen.written
    for interval in "0", "soon", "nan", "2m":
        assert "--interval" in fleet.client.run("top", "--interval", interval, status=2).stderr


def test_arrows_select_and_enter_shows_an_incident_in_full(fleet, top):
    (incident,) = fleet.client.view("incidents", "slow")
    screen = top(fleet.client, env={"NO_COLOR": 1})
    screen.wait_for(r"^> hung")
    screen.type(DOWN * 3)
    screen.wait_for(r"^> +slow_rank")
    screen.type(ENTER)
    screen.wait_for(rf"OPEN +slow_rank in slow +id {incident['id']}")
    screen.wait_for(r"Culprit +rank 2 on node-1, device 0")
    screen.wait_for(r"Chain +rank \d waits .* for rank 2")
    screen.type(ESCAPE)
    screen.wait_for(r"^> +slow_rank")
    screen.type(END + ENTER)
    screen.wait_for("has had no incident")
    screen.type("q")
    assert screen.status() == 0 and screen.is_as_found()
    assert not re.search(rb"\x1b\[[\d;]*m", screen.written)


def test_it_fits_any_window(fleet, top):
    screen = top(fleet.client, "--interval", 3600)
    screen.wait_for(r"JOB +STATE +RANKS +STEP +STEP TIME +WAITING +DROPPED +INCIDENTS$")
    assert screen.screen.buffer[4][4].fg == "red"  # The hang.
    screen.resize(4, 44)
    screen.wait_for(r"\A2 open.*\n  JOB +STATE +STEP TIME\n> hung +imported, stalled 10 min +100")
    screen.type(END)
    screen.wait_for(r"^ +slow_rank.*\.\.\n> well +imported +100 ms\Z")
    screen.type(UP + ENTER)
    screen.wait_for("OPEN")
    for size in (1, 1), (2, 3), (9, 10):
        screen.resize(*size)
        screen.type(DOWN + ESCAPE + UP + ENTER)
    screen.resize(50, 200)
    screen.wait_for(r"q quit.*\Z")
    screen.type(CTRL_C)
    assert screen.status() == 0 and screen.is_as_found()


def test_a_signal_gives_the_terminal_back(fleet, top):
    screen = top(fleet.client, "well")
    screen.wait_for("0 open incidents; 1 job$")
    assert screen.is_taken() and screen.settings() != screen.first_settings
    screen.popen.terminate()
    assert screen.status() == 0 and screen.is_as_found()


def test_a_server_that_is_away_is_not_shown_as_healthy(cluster, top, tmp_path):
    aggregator = cluster.aggregator()
    store(aggregator.client, tmp_path, "a\x1b[2Jb", training([0] * 3))
    screen = top(aggregator.client)
    screen.wait_for(r"0 open incidents(.|\n)*a\\x1b\[2Jb")
    aggregator.stop()
    screen.wait_for(r"OUT OF DATE: .*127\.0\.0\.1")
    assert "open incidents" not in screen.text()
    aggregator = cluster.aggregator(listen=aggregator.address)
    screen.wait_for("0 open incidents")
    assert "OUT OF DATE" not in screen.text()


@pytest.mark.heavy
def test_a_server_that_hangs_is_shown_as_such_and_holds_up_no_key(cluster, top):
    aggregator = cluster.aggregator()
    screen = top(aggregator.client)
    screen.wait_for("0 open incidents")
    aggregator.popen.send_signal(signal.SIGSTOP)
    try:
        screen.wait_for(r"OUT OF DATE: no answer for \d+ s")
        screen.type("q")
        assert screen.status() == 0 and screen.is_as_found()
    finally:
        aggregator.popen.send_signal(signal.SIGCONT)


@pytest.mark.heavy
def test_a_stall_of_real_ranks_shows_with_its_length(cluster, top):
    client = cluster.aggregator().client
    stop = cluster.folder / "stop"
    command = [*MPIRUN["openmpi"], "-np", 2, TEST / "train-openmpi", "--until-file", stop]
    job = cluster.start(BIN / "commwatch", "run", *client.where, "--job", "train", "--", *command)
    screen = top(client, "train")
    screen.wait_for(r"train +running +2 +\d+ ")
    pid = client.view("ranks", "train")[1]["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        screen.wait_for(r"1 stalled(.|\n)*train +stalled \d+ s")
    finally:
        os.kill(pid, signal.SIGCONT)
    stop.touch()
    assert job.popen.wait(timeout=60) == 0
    screen.wait_for("train +finished")


def test_an_incident_that_is_withdrawn_while_it_is_shown(local, top, tmp_path):
    store(local, tmp_path, "hung", hang())
    screen = top(local)
    screen.wait_for("1 open incident;")
    screen.type(DOWN + ENTER)
    screen.wait_for("OPEN +hang")
    store(local, tmp_path, "hung", no_hang_after_all())
    screen.wait_for("withdrawn|CLOSED")
    screen.type(ESCAPE)
    screen.wait_for(r"0 open incidents(.|\n)*^> hung")


def test_it_keeps_nobody_from_a_local_store_even_when_suspended(local, terminal, tmp_path):
    shell = terminal("bash", "--norc", "--noediting", "-i", env={"HISTFILE": "", "PS1": "$ "})
    command = [BIN / "commwatch", "top", *local.where, "--interval", 0.1]
    shell.type(shlex.join(map(str, command)) + "\n")
    shell.wait_for("NO DATA: there is no store")
    assert not (tmp_path / "store").exists()
    store(local, tmp_path, "first", training([0] * 3))
    shell.wait_for("first +imported")

    shell.type(CTRL_Z)
    shell.wait_for("Stopped")
    assert shell.is_as_found()
    job = [sys.executable, ROOT / "tests/system/api_job.py"]
    commwatch("run", *local.where, "--job", "second", "--", *job, input="\n", timeout=30)
    shell.type("fg\n")
    shell.wait_for("second +finished")
    assert shell.is_taken()
    shell.type("q")
    wait_for(shell.is_as_found, "the shell's screen")
    shell.type("echo status $?\n")
    shell.wait_for("status 0")


def test_an_aggregator_can_start_on_the_store_that_it_shows(local, cluster, top, tmp_path):
    store(local, tmp_path, "first", training([0] * 3))
    screen = top(local)
    screen.wait_for("first")
    store(cluster.aggregator(data="store").client, tmp_path, "second", training([0] * 3))
    screen.wait_for("second")
