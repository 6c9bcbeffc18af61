"""Agents and the aggregator in network namespaces, cut off from each other while a job runs."""

import contextlib
import time

import pytest
from harness import BIN, Client, wait_for
from namespaces import Network
from planned_job import LONG_FORM, PlannedJob, long_form

HANG_AFTER_S = 2
# The long one outlasts gRPC's pings, so that the connections are given up and made anew.
PARTITION_S = 45 if LONG_FORM else 2 * HANG_AFTER_S
HUB, NODES = 0, [1, 2]
PLAIN = {"COMMWATCH_INSECURE": "true"}


@pytest.fixture
def network():
    with contextlib.closing(Network(1 + len(NODES))) as made:
        yield made


def start_daemons(cluster, network):
    """Returns a client that no partition touches, and the agents' rings."""
    address, data = f"{network.address(HUB)}:7460", cluster.folder / "data"
    flags = ["--data", data, "--listen", address, "--http", "off", "--hang-after", HANG_AFTER_S]
    aggregator = [*network.hosts[HUB].enter, BIN / "commwatch-aggregator", *flags]
    cluster.start(*aggregator, env=PLAIN).wait_for_output("listening on")
    rings = [cluster.folder / f"rings-{node}" for node in NODES]
    for node, folder in zip(NODES, rings, strict=True):
        flags = ["--server", address, "--rings", folder, "--node", f"node-{node}"]
        flags += ["--spool", cluster.folder / f"spool-{node}"]
        agent = [*network.hosts[node].enter, BIN / "commwatch-agent", *flags]
        cluster.start(*agent, env=PLAIN).wait_for_output("reading rings")
    return Client("--server", f"unix:{data}/socket"), rings


@pytest.mark.heavy
@pytest.mark.parametrize(
    "cut", [NODES[:1], pytest.param(NODES, marks=long_form)], ids=["one node", "all nodes"]
)
def test_a_partition_loses_nothing_and_blames_nobody(network, cluster, cut):
    client, rings = start_daemons(cluster, network)

    def go_on():
        """Keeps the ranks supplied with a second of work or more, and looks for an accusation."""
        job.begin(max(0, int((time.monotonic() - started + 2) * 10) - job.steps))
        assert client.view("incidents") == []
        return True

    def spooled(node):
        return any((cluster.folder / f"spool-{node}").iterdir())

    started = time.monotonic()
    with PlannedJob(*rings, paced=True) as job:
        wait_for(lambda: go_on() and (client.job("job") or {}).get("ranks") == 4, "the job")
        wait_for(lambda: go_on() and job.stored(client) > 400, "its first steps")
        for node in cut:
            network.cut_off(node)
        healing = time.monotonic() + PARTITION_S
        wait_for(lambda: go_on() and time.monotonic() > healing, "the partition to last", 120)
        wait_for(lambda: go_on() and all(map(spooled, cut)), "the spools to take over")
        for node in cut:
            network.heal(node)
        wait_for(lambda: go_on() and not any(map(spooled, cut)), "the backlog", 120)
        job.assert_exact(client)
    client.run("incidents", "job", "--exit-code")
