"""A torn spool, a corrupt ring, a lost store: what is gone is counted, and watching goes on."""

import os
import shutil
import signal

from harness import wait_for
from planned_job import PlannedJob, long_form
from planned_rank import OPS_PER_STEP, SLOW_RANK, WORLD_SIZE

RECORD_SIZE, RING_SIZE = 128, 1 << 20
COUNTERS_SIZE = 64 + 1024 * 320  # They follow the slots: see ring_layout.h.


def assert_loss_is_counted(job, client):
    job.finish()
    wait_for(lambda: (client.job("job") or {}).get("state") == "finished", "the job's end")
    row = client.job("job")
    assert row["dropped"] > 0 and row["ops"] > 0
    assert row["ops"] + row["dropped"] == job.ops
    assert "lost records" in client.run("op-stats", "job").stderr
    return row["dropped"]


def test_a_torn_spool(cluster):
    absent, spool = f"unix:{cluster.folder}/data/socket", cluster.folder / "node-0-spool"
    agent = cluster.agent(absent)
    with PlannedJob(agent.rings) as job:
        job.record(100)
        agent.wait_for_output("reading rings")
        assert agent.stop() == 0
        (segment,) = spool.iterdir()
        os.truncate(segment, segment.stat().st_size // 2)
        job.record(100)
        client = cluster.aggregator().client
        agent = cluster.agent(absent)
        assert assert_loss_is_counted(job, client) <= job.ops // 2
    assert agent.output().count("cut short or damaged") == 1
    assert {row["host"] for row in client.view("ranks", "job")} == {"node-0"}


def test_a_corrupt_ring(cluster):
    rings, damaged = cluster.folder / "node-0-rings", 7
    rings.mkdir()
    with PlannedJob(rings, COMMWATCH_RING_SIZE=RING_SIZE) as job:
        job.record(10)
        ring = min(rings.iterdir())
        with ring.open("r+b") as file:
            file.seek(ring.stat().st_size - COUNTERS_SIZE - RING_SIZE + 20 * RECORD_SIZE)
            file.write(b"\xa5" * damaged * RECORD_SIZE)
        job.record(10)
        aggregator = cluster.aggregator()
        cluster.agent(aggregator.address)
        assert assert_loss_is_counted(job, aggregator.client) == damaged


def wait_for_groups(client, *names):
    def groups():
        rows = client.view("groups", "job") if client.job("job") else []
        return {row["group"]: row["ranks"] for row in rows}

    wait_for(lambda: groups() == dict.fromkeys(names, list(range(WORLD_SIZE))), "the definitions")


def assert_watched_on(job, client):
    assert {row["host"] for row in client.view("ranks", "job")} == {"node-0"}
    goal = job.stored(client) + 80 * OPS_PER_STEP * WORLD_SIZE
    job.record(80)
    wait_for(lambda: job.stored(client) >= goal, "the new steps")
    client.run("incidents", "job", "--exit-code", status=3)
    (found,) = client.view("incidents", "job")
    assert (found["kind"], found["ranks"], found["hosts"]) == ("slow_rank", [SLOW_RANK], ["node-0"])


def test_a_job_is_watched_on_when_the_store_is_wiped(cluster):
    aggregator = cluster.aggregator()
    with PlannedJob(cluster.agent(aggregator.address).rings, slow_from=60) as job:
        job.record(20)
        job.wait_until_stored(aggregator.client)
        aggregator.stop(signal.SIGKILL)
        client = cluster.aggregator(data="empty", listen=aggregator.address).client
        wait_for_groups(client, "world")
        assert_watched_on(job, client)


@long_form
def test_a_job_is_watched_on_when_an_older_copy_is_put_back(cluster):
    data, copy = cluster.folder / "data", cluster.folder / "copy"
    aggregator = cluster.aggregator()
    with PlannedJob(cluster.agent(aggregator.address).rings, slow_from=60) as job:
        job.record(10)
        job.wait_until_stored(aggregator.client)
        aggregator.popen.send_signal(signal.SIGSTOP)
        shutil.copytree(data, copy, ignore=shutil.ignore_patterns("socket"))
        aggregator.popen.send_signal(signal.SIGCONT)
        job.tell("late")
        job.record(10)
        job.wait_until_stored(aggregator.client)
        wait_for_groups(aggregator.client, "world", "late")
        aggregator.stop()
        client = cluster.aggregator(data=copy, listen=aggregator.address).client
        wait_for_groups(client, "world", "late")
        assert_watched_on(job, client)
        assert client.job("job")["dropped"] == 10 * OPS_PER_STEP * WORLD_SIZE
