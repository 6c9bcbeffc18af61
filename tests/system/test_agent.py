"""Real ranks, a real agent and a real aggregator, each of which may be late, slow or killed."""

import contextlib
import http.client
import os
import signal

import pytest
from harness import BIN, wait_for
from obedient_job import WORLD_SIZE, ObedientJob


class Job(ObedientJob):
    def __init__(self, rings):
        super().__init__()
        self.rings = rings

    def start(self, **variables):
        for _ in range(WORLD_SIZE):
            self.start_rank(COMMWATCH_RINGS=self.rings, COMMWATCH_JOB="job", **variables)
        return self

    def wait_until_stored(self, aggregator):
        def is_stored():
            row = aggregator.client.job("job")
            return row and row["ops"] >= WORLD_SIZE * self.count

        wait_for(is_stored, "every operation")

    def assert_exact(self, aggregator):
        self.finish()
        wait_for(lambda: not files_in(self.rings), "the rings to be removed")
        self.wait_until_stored(aggregator)
        row = aggregator.client.job("job")
        assert (row["ops"], row["dropped"]) == (WORLD_SIZE * self.count, 0)
        stats = aggregator.client.view("op-stats", "job")
        assert sorted((row["rank"], row["count"], row["total_us"]) for row in stats) == [
            (rank, self.count, self.count) for rank in range(WORLD_SIZE)
        ]


def files_in(folder):
    return sorted(folder.iterdir())


@pytest.fixture
def job(cluster):
    made = Job(cluster.folder / "node-0-rings")
    yield made
    made.finish()


@pytest.fixture
def spool(cluster):
    return cluster.folder / "node-0-spool"


@pytest.fixture
def absent(cluster):
    """The address at which cluster.aggregator() will answer once it is started."""
    return f"unix:{cluster.folder}/data/socket"


def ready_agent(cluster, address, *args):
    agent = cluster.agent(address, *args)
    agent.wait_for_output("reading rings")
    return agent


def test_a_late_agent_delivers_a_job_that_has_ended(cluster, job):
    job.start().record(20000)
    job.finish()
    aggregator = cluster.aggregator()
    cluster.agent(aggregator.address)
    job.assert_exact(aggregator)
    assert {row["host"] for row in aggregator.client.view("ranks", "job")} == {"node-0"}


def test_the_spool_bridges_an_absent_aggregator(cluster, job, spool, absent):
    agent = ready_agent(cluster, absent)
    job.start().record(5000)
    job.finish()
    wait_for(lambda: not files_in(job.rings), "the spool to take over")
    assert files_in(spool)
    agent.wait_for_output("cannot reach")
    job.assert_exact(cluster.aggregator())
    wait_for(lambda: not files_in(spool), "the spool to empty")
    assert agent.stop() == 0
    assert (agent.output().count("warning"), agent.output().count(" again")) == (1, 1)


def test_the_spool_bridges_a_frozen_aggregator(cluster, job, spool):
    aggregator = cluster.aggregator()
    ready_agent(cluster, aggregator.address)
    job.start().record(1000)
    job.wait_until_stored(aggregator)
    aggregator.popen.send_signal(signal.SIGSTOP)
    try:
        job.record(1000)
        wait_for(lambda: files_in(spool), "the spool to take over")
    finally:
        aggregator.popen.send_signal(signal.SIGCONT)
    job.assert_exact(aggregator)


def test_killing_either_daemon_loses_and_repeats_nothing(cluster, job):
    aggregator = cluster.aggregator()
    agent = ready_agent(cluster, aggregator.address)
    job.start()
    for turn in range(8):
        job.record(15000)
        if turn % 4 != 1:
            aggregator.stop(signal.SIGKILL)
        if turn % 2:
            agent.stop(signal.SIGKILL)
            agent = ready_agent(cluster, aggregator.address)
        if turn % 4 != 1:
            aggregator = cluster.aggregator(listen=aggregator.address)
    job.assert_exact(aggregator)


def test_sigterm_drains_to_the_aggregator(cluster, job, spool):
    aggregator = cluster.aggregator()
    agent = ready_agent(cluster, aggregator.address)
    job.start().record(3000)
    assert agent.stop() == 0
    assert len(files_in(job.rings)) == WORLD_SIZE
    job.wait_until_stored(aggregator)
    job.record(3000)
    cluster.agent(aggregator.address)
    job.assert_exact(aggregator)


def test_sigterm_drains_to_the_spool_for_the_next_agent(cluster, job, absent):
    agent = ready_agent(cluster, absent)
    job.start().record(3000)
    job.finish()
    assert agent.stop() == 0
    assert "bytes in the spool" in agent.output()
    assert not files_in(job.rings)
    aggregator = cluster.aggregator()
    cluster.agent(aggregator.address)
    job.assert_exact(aggregator)


def test_a_killed_rank_keeps_its_records_and_loses_its_ring(cluster, job):
    aggregator = cluster.aggregator()
    ready_agent(cluster, aggregator.address)
    job.start().record(1000)
    job.ranks[1].kill()
    wait_for(lambda: len(files_in(job.rings)) == 1, "the dead rank's ring to be removed")
    job.assert_exact(aggregator)


def test_past_a_full_spool_rings_drop_and_count(cluster, job, spool, absent):
    agent = ready_agent(cluster, absent, "--spool-size", "1MB")
    job.start(COMMWATCH_RING_SIZE="1M")
    wait_for(lambda: job.record(4000) or "is full" in agent.output(), "the spool to fill")
    job.record(20000)
    job.finish()
    assert sum(file.stat().st_size for file in files_in(spool)) <= 1e6

    aggregator = cluster.aggregator()
    agent.wait_for_output("the backlog is delivered")
    wait_for(lambda: not files_in(job.rings), "the rings to be removed")
    assert agent.stop() == 0
    row = aggregator.client.job("job")
    assert row["ops"] + row["dropped"] == WORLD_SIZE * job.count
    assert row["ops"] > 0 and row["dropped"] > 0
    assert agent.output().count("is full") == 1
    with contextlib.closing(http.client.HTTPConnection(aggregator.http, timeout=60)) as web:
        web.request("GET", "/api/v1/op-stats?job=job")
        assert str(row["dropped"]) in web.getresponse().getheader("Commwatch-Note").replace(",", "")


def test_files_that_are_no_rings_are_reported_once(cluster, job):
    aggregator = cluster.aggregator()
    agent = ready_agent(cluster, aggregator.address)
    (cluster.folder / "junk").write_text("not a ring")
    (cluster.folder / "junk").rename(job.rings / "junk.ring")
    (job.rings / "folder.ring").mkdir()
    agent.wait_for_output("folder.ring")
    job.start().record(1000)
    job.wait_until_stored(aggregator)
    (job.rings / "folder.ring").rmdir()
    job.assert_exact(aggregator)
    assert (agent.output().count("junk.ring"), agent.output().count("folder.ring")) == (1, 1)


def test_a_ring_that_is_cut_short_does_not_stop_the_agent(cluster, job):
    aggregator = cluster.aggregator()
    agent = ready_agent(cluster, aggregator.address)
    job.start().record(1000)
    job.wait_until_stored(aggregator)
    for ring in files_in(job.rings):
        os.truncate(ring, 0)
    wait_for(lambda: aggregator.client.job("job")["dropped"], "the loss to show")
    for rank in job.ranks:
        rank.kill()
    wait_for(lambda: not files_in(job.rings), "the rings to be removed")
    assert agent.stop() == 0


def test_two_agents_share_a_machine_but_no_folder(cluster, absent):
    def start(rings):
        variables = {
            "COMMWATCH_SERVER": absent,
            "COMMWATCH_RINGS": cluster.folder / rings,
            "XDG_STATE_HOME": cluster.folder / "state",
        }
        return cluster.start(BIN / "commwatch-agent", env=variables)

    start("a").wait_for_output("reading rings")
    start("b").wait_for_output("reading rings")
    assert len(files_in(cluster.folder / "state/commwatch/spool")) == 2
    third = start("a")
    assert third.popen.wait(timeout=60) == 1
    assert third.output().count("\n") == 1 and "another agent" in third.output()


@pytest.mark.parametrize(
    ("address", "flags", "status", "words"),
    [
        ("7460", [], 2, "expected HOST:PORT"),
        (None, ["--spool-size", "lots"], 2, "--spool-size: 'lots' is not a size"),
        (None, ["--spool", "/dev/null/spool"], 1, "/dev/null/spool"),
        (None, ["--rings", "/dev/null/rings"], 1, "/dev/null"),
    ],
)
def test_bad_settings_are_explained(cluster, absent, address, flags, status, words):
    agent = cluster.agent(address or absent, *flags)
    assert agent.popen.wait(timeout=60) == status
    assert words in agent.output()
