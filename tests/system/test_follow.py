"""Incidents on the command line: their layout, --follow and --exit-code."""

import csv
import json
import re
import signal
import subprocess

import pytest
from harness import BIN, commwatch, environment, wait_for, write_events
from planted import pick
from troubles import hang, no_hang_after_all, store, training

FOUND = 3
SLOW = [0] * 20 + [100] * 30
RECOVERED = SLOW + [0] * 40


def follow(cluster, client, *args):
    where = client.where
    return cluster.start(BIN / "commwatch", "incidents", *where, "--follow", "--interval=.1", *args)


def events(follower, count):
    def lines():
        whole = follower.output().split("\n")[:-1]
        found = [json.loads(line) for line in whole if not line.startswith("commwatch:")]
        return len(found) >= count and found

    return wait_for(lines, f"{count} events")


def test_each_change_is_printed_once_across_a_restart_of_the_server(cluster, tmp_path):
    aggregator = cluster.aggregator()
    client = aggregator.client
    store(client, tmp_path, "past", training(RECOVERED))
    store(client, tmp_path, "slow", training(SLOW))
    follower = follow(cluster, client, "--format", "json")
    assert events(follower, 1) == [{"event": "opened"} | client.view("incidents", "slow")[0]]

    aggregator.stop(signal.SIGKILL)
    follower.wait_for_output("warning: .*still trying")
    cluster.aggregator(listen=aggregator.address)
    follower.wait_for_output("answers are coming")
    store(client, tmp_path, "slow", training(RECOVERED))
    events(follower, 2)
    store(client, tmp_path, "brief", training(RECOVERED, slow=0))
    events(follower, 4)
    assert follower.stop() == 0
    assert pick(events(follower, 4), "event", "job", "ranks") == [
        ("opened", "slow", [2]),
        ("closed", "slow", [2]),
        ("opened", "brief", [0]),
        ("closed", "brief", [0]),
    ]
    assert follower.output().count("warning") == 1

    history = follow(cluster, client, "past", "--since", "@0", "--format", "csv")
    history.wait_for_output(r"(?m)^closed,.*\n")
    rows = csv.DictReader(history.output().splitlines())
    assert pick(rows, "event", "job") == [("opened", "past"), ("closed", "past")]


def test_it_waits_for_a_store_and_tells_what_late_data_withdraws(cluster, local, tmp_path):
    follower = follow(cluster, local, "hung")
    follower.wait_for_output("there is no store")
    store(local, tmp_path, "other", hang())
    store(local, tmp_path, "hung", hang())
    incident = follower.wait_for_output(r"OPENED +hang in hung +id (\w+)")[1]
    store(local, tmp_path, "hung", no_hang_after_all())
    follower.wait_for_output(f"WITHDRAWN +hang in hung +id {incident}")
    assert follower.stop(signal.SIGINT) == 0
    assert "hang in other" not in follower.output()


def test_it_ends_when_its_reader_leaves_although_nothing_happens(local, tmp_path):
    store(local, tmp_path, "hung", hang())
    command = [BIN / "commwatch", "incidents", *local.where, "--follow", "--format", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as follower:
        assert json.loads(follower.stdout.readline())["kind"] == "hang"
        follower.stdout.close()
        assert follower.wait(timeout=30) == 0 and not follower.stderr.read()
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, env=environment(), timeout=30, **pipes | {"stdout": full})
    assert done.returncode == 1 and b"No space left" in done.stderr


@pytest.mark.parametrize("wrong", ["--state=open", "--kind=hung", "--since=lately", "--interval=0"])
def test_wrong_usage_is_not_waited_out(cluster, wrong):
    cluster.aggregator().client.run("incidents", "--follow", wrong, status=2, timeout=30)


def test_the_exit_code_says_whether_any_incident_is_listed(local, tmp_path):
    local.run("incidents", "--exit-code")
    store(local, tmp_path, "well", training([0] * 40))
    store(local, tmp_path, "past", training(RECOVERED))
    for command in "incidents", "report":
        local.run(command, "well", "--exit-code")
        plain = local.run(command, "past").stdout
        assert local.run(command, "past", "--exit-code", status=FOUND).stdout == plain
        local.run(command, "past", "--exit-code", "--step", "0:5")
        local.run(command, "absent", "--exit-code", status=1)
        local.run(command, "past", "--exit-code", "--step", "x", status=2)
    local.run("incidents", "--exit-code", "--format", "json", status=FOUND)
    local.run("incidents", "--exit-code", "--state", "open")
    store(local, tmp_path, "hung", hang())
    assert "OPENED" in local.run("incidents", "--follow", "--exit-code", status=FOUND).stdout


def test_the_exit_code_of_analyze(tmp_path):
    hung = write_events(tmp_path / "hung.jsonl", hang())
    commwatch("analyze", hung)
    commwatch("analyze", hung, "--exit-code", status=FOUND)
    commwatch("analyze", hung, tmp_path / "missing", "--exit-code", status=1)
    commwatch("analyze", write_events(tmp_path / "well.jsonl", training([0] * 9)), "--exit-code")


def test_evidence_takes_its_subject_as_an_operand_and_wraps_a_file(local, tmp_path):
    assert "there is no store" in local.run("evidence", "node-0", status=1).stderr
    assert "needs SUBJECT" in local.run("evidence", status=2).stderr
    store(local, tmp_path, "hung", hang())
    local.run("evidence", "node-0:1", "--output", tmp_path / "case.txt")
    case = (tmp_path / "case.txt").read_text()
    assert "node-0:1" in case and max(map(len, case.splitlines())) <= 100


def test_a_list_is_brief_and_one_incident_is_whole(local, tmp_path):
    assert local.run("incidents").stdout == "no incidents\n"
    store(local, tmp_path, "wide", hang(ranks=1000, absent=7, steps=3))
    store(local, tmp_path, "slow", training(SLOW))
    listed = local.run("incidents").stdout
    assert "rank 7 on node-3, device 1" in listed and "Chain" not in listed
    assert re.search(r"Cost +50% of step time", listed)
    incident = re.search(r"hang in wide +id (\w+)", listed)[1]
    whole = local.run("incidents", "--id", incident, env={"COLUMNS": 60}).stdout
    assert re.search(r"Victims +999 ranks: 0-6, 8-999\n", whole)
    assert re.search(r"Chain +rank \d+ waits", whole) and "Next step" in whole
    assert max(map(len, whole.splitlines())) <= 60
