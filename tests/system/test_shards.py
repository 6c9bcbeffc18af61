"""Live jobs on several aggregators, which are killed, frozen, added and taken away."""

import signal

import pytest
from fleet_jobs import cards, training
from harness import BIN, ROOT, commwatch, wait_for, write_events
from planted import pick
from shard_cluster import LiveJob, Shards, named

TWO = "127.0.0.1:1,127.0.0.1:2"


@pytest.fixture
def shards(cluster):
    return Shards(cluster)


@pytest.fixture
def job():
    made = []

    def make(stem, **homes):
        made.append(LiveJob(named(stem, **homes)))
        return made[-1]

    yield make
    for each in made:
        each.finish()


def has_backlog(cluster, node):
    return any((cluster.folder / f"{node}-spool").glob("*.spool"))


@pytest.mark.heavy
def test_a_killed_shard_costs_the_other_nothing_and_loses_nothing(cluster, shards, job):
    shards.start_all(2)
    agents = [cluster.agent(shards.addresses[i], node=f"node-{i}") for i in range(2)]
    first, second = job("first", of2=0), job("second", of2=1)
    for shard, each in enumerate((first, second)):
        shards.await_whole(each.start(*agents).record(500), shard)

    shards.kill(0)
    first.record(700)
    shards.await_whole(second.record(300), 1)
    newcomer, waiting = job("new", of2=1), job("waiting", of2=0)
    waiting.start(*agents).record(40)
    shards.await_whole(newcomer.start(*agents).record(50), 1)
    survivor = shards[1].client
    assert survivor.job(second.name)["state"] == "running"
    assert "incomplete: shard 0 is down" in survivor.run("jobs").stderr
    assert "shard 0" in survivor.run("ranks", first.name, status=1).stderr

    # The one address that this agent was given is dead, and it has a backlog for it.
    wait_for(lambda: has_backlog(cluster, "node-0"), "the spool")
    agents[0].stop(signal.SIGKILL)
    cluster.agent(shards.addresses[0], node="node-0")
    shards.await_whole(second.record(200), 1)
    wait_for(lambda: "spooling" in pick(survivor.view("nodes"), "agent"), "a status")

    shards.start(0, 2)
    for shard, each in ((0, first), (0, waiting), (1, second), (1, newcomer)):
        shards.await_whole(each.record(10), shard)
    assert pick(survivor.view("op-stats", first.name), "count") == [1210, 1210]
    wait_for(lambda: not has_backlog(cluster, "node-0"), "the spool to empty")
    shards.kill(1)
    assert sorted(pick(shards[0].client.view("nodes"), "host")) == ["node-0", "node-1"]


@pytest.mark.heavy
def test_a_third_shard_takes_new_jobs_and_moves_no_old_one(cluster, shards, job):
    shards.start_all(2)
    old = cluster.agent(shards.addresses[0], node="old")
    running, over = job("running", of2=1, of3=2), job("over", of2=0, of3=2)
    shards.await_whole(running.start(old).record(100), 1)
    shards.await_whole(over.start(old, old).record(100), 0)
    over.finish()

    # As in a rolling update, the first two still have the short list.
    shards.start(2, 3)
    late = cluster.agent(shards.addresses[2], node="late")
    fresh = job("fresh", of2=0, of3=2).start(old, late).record(100)
    running.start(late).record(100)
    shards.await_whole(fresh, 2)
    shards.await_whole(running, 1)
    for shard, count in (0, 2), (1, 3), (0, 3), (2, 3):
        shards.restart(shard, count)
        shards.await_whole(fresh.record(10), 2)
        shards.await_whole(running.record(10), 1)

    again = job("over", of2=0, of3=2).start(late, old, attempt=2).record(7)
    wait_for(lambda: shards[2].client.job(over.name)["attempts"] == 2, "the second attempt")
    shards.await_whole(again, 0)
    for shard in range(3):
        assert pick(shards[shard].client.view("attempts", over.name), "ops") == [200, 14]
        assert pick(shards[shard].client.view("shards", running.name), "shard") == [1]


def test_an_agent_that_starts_while_all_are_down_sorts_its_backlog(cluster, shards, job):
    agent = cluster.agent(shards.addresses[1])
    jobs = [job("early", of2=shard).start(agent, agent).record(300) for shard in range(2)]
    for each in jobs:
        each.finish()
    wait_for(lambda: not any(agent.rings.iterdir()), "the spool to take over")
    assert agent.stop() == 0
    cluster.agent(shards.addresses[1])

    # It cannot know that shard 0 has not had these jobs for years.
    shards.start(1, 2)
    shards.await_states("down", "joining")
    assert shards[1].client.view("jobs") == []
    shards.start(0, 2)
    for shard, each in enumerate(jobs):
        shards.await_whole(each, shard)


@pytest.mark.heavy
def test_a_lone_aggregator_becomes_shard_0_and_lone_again(cluster, shards, job):
    lone = cluster.aggregator(data="shard-0", listen=shards.addresses[0])
    agent = cluster.agent(lone.address)
    old = job("old", of2=1).start(agent, agent).record(100)
    wait_for(lambda: lone.client.job(old.name), "the job")
    assert pick(lone.client.view("shards"), "shard", "state", "jobs") == [(0, "up", 1)]
    assert lone.stop() == 0
    shards.start(0, 1)
    shards.start(1, 2)
    shards.await_states("up", "up")
    new = job("new", of2=1).start(agent, agent).record(100)
    shards.await_whole(new, 1)
    shards.await_whole(old.record(10), 0)

    # A shard that is taken away leaves its running job to go on elsewhere.
    shards.restart(0, 2)
    shards.kill(1)
    client = shards.restart(0, 1).client
    new.record(5)
    wait_for(lambda: (client.job(new.name) or {}).get("ops") == 10, "the rest of the job")
    assert client.job(new.name)["ranks"] == 2
    assert not client.run("jobs").stderr

    # When it returns, both parts can be seen, and the job stays where it is.
    shards.start(1, 2)
    shards.await_states("up", "up")
    new.record(1)
    for shard in range(2):
        ask = shards[shard].client.view
        wait_for(lambda a=ask: sorted(pick(a("attempts", new.name), "ops")) == [12, 200], "both")


@pytest.mark.heavy
def test_a_frozen_shard_holds_up_no_job_and_no_answer(cluster, shards, job):
    shards.start_all(2)
    agent = cluster.agent(shards.addresses[0])
    jobs = [job("job", of2=shard).start(agent, agent).record(10) for shard in range(2)]
    shards.await_whole(jobs[1], 1)
    shards[1].popen.send_signal(signal.SIGSTOP)
    try:
        jobs[1].record(5000)
        shards.await_whole(jobs[0].record(5000), 0)
        assert "shard 1 is down" in shards[0].client.run("nodes").stderr
    finally:
        shards[1].popen.send_signal(signal.SIGCONT)
    shards.await_whole(jobs[1], 1)


@pytest.mark.parametrize("trouble", ["killed", pytest.param("frozen", marks=pytest.mark.heavy)])
def test_watched_files_pass_those_of_a_shard_that_is_down(cluster, shards, tmp_path, trouble):
    shards.start_all(2)
    cluster.agent(shards.addresses[1], "--watch", tmp_path / "files")
    jobs = [LiveJob(named("files", of2=shard)) for shard in range(2)]

    def grow(job):
        job.total += 4 * 20
        (tmp_path / "files" / job.name).mkdir(parents=True, exist_ok=True)
        lines = training(cards("a"), steps=job.total // 4)
        write_events(tmp_path / "files" / job.name / f"{job.total}.jsonl", lines)
        return job

    shards.await_whole(grow(jobs[0]), 0)
    if trouble == "killed":
        shards.kill(0)
    else:
        shards[0].popen.send_signal(signal.SIGSTOP)
    grow(jobs[0])
    for _ in range(2):
        shards.await_whole(grow(jobs[1]), 1)
    if trouble == "killed":
        shards.start(0, 2)
    else:
        shards[0].popen.send_signal(signal.SIGCONT)
    shards.await_whole(jobs[0], 0)


def test_run_finds_its_shard(shards):
    shards.start_all(2)
    job = LiveJob(named("run", of2=1))
    script = ROOT / "tests/system/api_job.py"
    commwatch(
        *("run", "--server", shards.addresses[0], "--job", job.name, "--", "python3", script),
        input="1\n2\n",
    )
    job.total = 20
    shards.await_whole(job, 1)


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ((), 1, "this store is shard 1 of 2"),
        (("--shards", TWO, "--shard", "0"), 1, "this store is shard 1, not shard 0"),
        (("--shards", TWO), 2, "go together"),
        (("--shards", TWO, "--shard", "2"), 2, "only the shards 0 to 1"),
        (("--shards", TWO, "--shard", "-1"), 2, "takes a number"),
        (("--shards", "127.0.0.1:1,127.0.0.1:1", "--shard", "1"), 2, "listed twice"),
        (("--shards", "unix:a,127.0.0.1:2", "--shard", "1"), 2, "other hosts"),
    ],
)
def test_settings_that_would_split_jobs_are_refused(cluster, shards, flags, status, complaint):
    store = cluster.folder / "shard-1"
    if status == 1:
        shard = shards.start(1, 2)
        wait_for((store / "shards").exists, "its file")
        shard.stop()
    refused = cluster.start(
        BIN / "commwatch-aggregator", "--data", store, "--listen", "127.0.0.1:0", *flags
    )
    assert refused.popen.wait(60) == status
    assert complaint in refused.output()


@pytest.mark.heavy
def test_a_watched_folder_may_have_more_jobs_than_the_agent_has_lanes(cluster, shards, tmp_path):
    for number in range(1100):
        (folder := tmp_path / "files" / f"job-{number}").mkdir(parents=True)
        write_events(folder / "events.jsonl", training(cards("a", each=1), steps=1))
    ask = shards.start_all(2)[0].client.view
    cluster.agent(shards.addresses[0], "--watch", tmp_path / "files")
    wait_for(lambda: sum(pick(ask("shards"), "jobs")) == 1100, "every job", limit_s=180)
