"""One planted fleet, on three shards and on one aggregator, which must answer alike."""

import json
import re
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet_jobs import STEPS, by, cards, hours, stopped, training
from harness import BIN, Cluster, wait_for, write_events
from planted import pick
from planted_counters import counter
from pytest import approx
from shard_cluster import Shards, named

BAD = "GPU-a-1"
MOVED = [(*slot[:2], BAD) if rank == 6 else slot for rank, slot in enumerate(cards("c", "b"))]
FIRST, CLEAN, HUNG = named("first", of3=0), named("clean", of3=1), named("hung", of3=1)
SECOND, THIRD = named("second", of3=1), named("third", of3=2)
RETRIES = [counter(rank, "retries", 9, 90 if rank == 6 else 1) for rank in range(8)]
JOBS = {
    FIRST: training(cards("a", "b"), slow=[1]),
    CLEAN: training(MOVED),
    SECOND: [*training(MOVED, slow=[6], extra=100), *RETRIES],
    THIRD: training(MOVED, slow=[6], extra=200),
    HUNG: stopped(cards("d", "b"), absent=3),
}
ARRIVAL = {"started_at", "last_used_at"}  # The two stores were not filled at the same moment.


def fill(client, folder, jobs):
    for job in jobs:
        client.run("import", write_events(folder / "events.jsonl", JOBS[job]), "--job", job)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("shards"))
    shards = Shards(cluster).start_all(3)
    shards.lone = cluster.aggregator().client
    for client in shards[0].client, shards.lone:
        fill(client, cluster.folder, JOBS)
    yield shards
    cluster.close()


def comparable(rows):
    kept = [{k: v for k, v in row.items() if k not in {*ARRIVAL, "shard"}} for row in rows]
    text = re.sub(r'"(started|written)_at": \d+', "", json.dumps(kept))
    return re.sub(r"\d{4}-\d\d-\d\d.\d\d:\d\d(:\d\d)?", "", text)


def get(shard, path):
    with urllib.request.urlopen(f"http://{shard.http}/api/v1/{path}", timeout=60) as reply:
        return json.load(reply), reply.headers.get_all("Commwatch-Note", [])


@pytest.mark.parametrize(
    "question",
    [
        ("jobs",),
        ("counters", SECOND),
        ("jobs", "--page", "2", "--page-size", "2"),
        ("nodes", "--page-size", "1"),
        ("ops", THIRD, "--page", "2", "--page-size", "7"),
        ("top",),
        ("incidents",),
        ("incidents", "--host", "b", "--state", "open"),
        ("incidents", THIRD),
        ("nodes",),
        ("nodes", "--by", "device", "--sort", "hours"),
        ("evidence", BAD),
        ("evidence", "b"),
        ("report", SECOND),
        ("ops", THIRD, "--step", "3:5"),
        ("compare", FIRST, THIRD),
        ("compare", f"{CLEAN}:0:9", f"{SECOND}:10:19"),
        ("durations", THIRD, "--baseline", f"{CLEAN}:4"),
    ],
    ids=" ".join,
)
def test_any_shard_answers_as_one_aggregator_would(fleet, question):
    expected = fleet.lone.view(*question)
    assert expected
    for shard in 0, 2:
        assert comparable(fleet[shard].client.view(*question)) == comparable(expected)


def test_each_job_lies_where_the_hash_says(fleet):
    places = by(fleet.client().view("jobs"), "job", "shard")
    assert places == {FIRST: 0, CLEAN: 1, SECOND: 1, HUNG: 1, THIRD: 2}
    assert pick(fleet[1].client.view("shards"), "address", "jobs") == list(
        zip(fleet.addresses, [1, 3, 1], strict=True)
    )
    commits = [row for row in fleet[1].client.view("status") if row["name"] == "commits"]
    assert pick(commits, "shard") == [0, 1, 2]


def test_a_cards_history_adds_up_across_shards(fleet):
    worst = get(fleet[1], "nodes?by=device")[0][0]
    assert pick([worst], "device_uuid", "host", "jobs", "jobs_blamed") == [(BAD, "b", 4, 3)]
    assert worst["device_hours_lost"] == approx(hours(STEPS * (50 + 100 + 200), 8), rel=0.05)


def test_an_export_and_an_unknown_job_are_as_on_one_aggregator(fleet):
    assert fleet[0].client.run("export", THIRD).stdout == fleet.lone.run("export", THIRD).stdout
    for command in "report", "export":
        said = fleet[0].client.run(command, THIRD + "x", status=1).stderr
        assert THIRD + "'" in said
        assert said == fleet.lone.run(command, THIRD + "x", status=1).stderr
    fleet[0].client.run("incidents", "--state", "ajar", status=2)


def test_many_queries_at_once_are_answered_by_shards_that_all_ask_each_other(fleet):
    with ThreadPoolExecutor(24) as pool:
        views = ["incidents", "nodes"] * 12
        answers = pool.map(lambda i: get(fleet[i % 3], views[i]), range(len(views)))
    assert [(len(rows), notes) for rows, notes in answers] == [(4, [])] * len(views)


def test_delete_and_storage_reach_the_jobs_shard(fleet, tmp_path):
    job, asked = named("doomed", of3=2), fleet[0].client
    asked.run("import", write_events(tmp_path / "events.jsonl", JOBS[CLEAN]), "--job", job)
    assert pick(asked.view("storage", job), "job", "shard") == [(job, 2)]
    assert "deleted 1 attempt" in asked.run("delete", job).stderr
    assert "unknown job" in asked.run("delete", job, status=1).stderr
    assert "unknown job" in asked.run("storage", job, status=1).stderr
    assert sorted(pick(asked.view("storage"), "job")) == sorted(JOBS)


@pytest.mark.heavy
def test_a_shard_that_is_down_is_never_taken_for_good_news(cluster):
    shards = Shards(cluster).start_all(3)
    client = shards.client()
    fill(client, cluster.folder, [FIRST, CLEAN])
    follower = cluster.start(
        BIN / "commwatch", "incidents", *client.where, "--follow", "--interval=.1", "--format=json"
    )
    follower.wait_for_output(FIRST)
    shards.kill(0)
    follower.wait_for_output("shard 0 is down")

    for view in "jobs", "top", "incidents", "nodes":
        assert "incomplete: shard 0 is down" in client.run(view).stderr
        assert get(shards[1], view)[1][0].startswith("incomplete: shard 0 is down")
    assert "incomplete" in client.run("nodes", "--page-size", "1").stderr
    assert pick(client.view("jobs"), "job") == [CLEAN]
    assert pick(client.view("shards"), "state") == ["down", "up", "up"]
    said = client.run("doctor", "--rings", cluster.folder, status=1).stdout
    assert "shard 0 is down" in said
    assert "may be incidents" in client.run("incidents", "--exit-code", status=1).stderr
    assert not client.run("incidents", CLEAN, "--exit-code").stderr
    assert "shard 0 is down" in client.run("evidence", "b").stdout
    for path in (
        f"report?job={FIRST}",
        f"compare?job={CLEAN}&baseline={FIRST}",
        "evidence?subject=a",
    ):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            get(shards[1], path)
        assert refusal.value.code == 503
    assert "shard 0" in client.run("delete", FIRST, status=1).stderr
    said = client.run("import", cluster.folder / "events.jsonl", "--job", FIRST, status=1).stderr
    assert shards.addresses[0] in said

    fill(client, cluster.folder, [THIRD])
    follower.wait_for_output(THIRD)
    shards.start(0, 3)
    follower.wait_for_output("all shards answer")
    wait_for(lambda: len(client.view("incidents")) == 2, "both incidents")
    assert follower.stop() == 0
    events = [json.loads(line) for line in follower.output().splitlines() if line[0] == "{"]
    assert pick(events, "event", "job") == [("opened", FIRST), ("opened", THIRD)]
