"""What was acknowledged or spooled survives a loss of power, and would not without the syncs."""

import contextlib
import signal

import pytest
from harness import wait_for
from namespaces import Disk
from planned_job import PlannedJob
from simulated import counter

with_and_without_syncs = pytest.mark.parametrize(
    "syncs", [True, pytest.param(False, marks=pytest.mark.heavy)], ids=["synced", "unsynced"]
)


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(Disk(tmp_path, 128)) as made:
        yield made


@contextlib.contextmanager
def syncing(syncs):
    """Unless `syncs`, fsync() and its kin do nothing in the programs that are started meanwhile."""
    with pytest.MonkeyPatch.context() as patch:
        if not syncs:
            patch.setenv("LD_PRELOAD", "libeatmydata.so")
        yield


def lose_power(disk, process):
    disk.cut_power()
    process.stop(signal.SIGKILL)
    disk.boot()


@with_and_without_syncs
def test_what_the_aggregator_has_acknowledged(disk, cluster, syncs):
    with syncing(syncs):
        aggregator = cluster.aggregator(data=disk.path / "data")
    if not syncs:
        disk.sync()  # So that there is a store to come back to.
    agent = cluster.agent(aggregator.address)
    with PlannedJob(agent.rings) as job:
        job.record(50)
        job.finish()
    wait_for(lambda: not any((cluster.folder / "node-0-spool").iterdir()), "an empty spool")
    lose_power(disk, aggregator)
    agent.stop(signal.SIGKILL)

    client = cluster.aggregator(data=disk.path / "data").client
    if syncs:
        job.assert_exact(client)
    else:
        assert job.stored(client) < job.ops


@with_and_without_syncs
def test_what_the_agent_has_spooled(disk, cluster, syncs):
    flags = [f"unix:{cluster.folder}/data/socket", "--spool", disk.path / "new/spool"]
    with syncing(syncs):
        agent = cluster.agent(*flags)
    with PlannedJob(agent.rings) as job:
        job.record(50)
        job.finish()
    lose_power(disk, agent)

    client = cluster.aggregator().client
    agent = cluster.agent(*flags)
    if syncs:
        job.assert_exact(client)
    else:
        agent.wait_for_output("reading rings")
        assert agent.stop() == 0 and "bytes in the spool" not in agent.output()
        assert counter(client, "batches_stored") == 0
