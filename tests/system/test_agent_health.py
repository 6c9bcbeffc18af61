"""What `nodes` says of real agents as they idle, work, fall behind, stop and die."""

import signal
import time

import pytest
from harness import BIN, commwatch, wait_for
from test_agent import WORLD_SIZE, Job


def node(aggregator, host, **wanted):
    """Waits until the host's row has these values, and returns it."""

    def look():
        rows = aggregator.client.view("nodes", "--host", host)
        return rows and wanted.items() <= rows[0].items() and rows[0]

    return wait_for(look, f"{host} to show {wanted}")


def test_an_idle_agent_is_listed_until_and_after_it_stops(cluster):
    aggregator = cluster.aggregator()
    before = time.time_ns()
    agent = cluster.agent(aggregator.address, node="idle")
    row = node(aggregator, "idle", agent="ok")
    assert before <= row["agent_heard_at"] <= time.time_ns()
    assert row["agent_version"] == commwatch("--version").stdout.split()[-1]
    assert (row["rings"], row["spooled_bytes"], row["dropped"], row["jobs"]) == (0, 0, 0, 0)
    assert agent.stop() == 0
    node(aggregator, "idle", agent="stopped")

    assert aggregator.stop() == 0
    assert cluster.aggregator().client.view("nodes")[0]["agent"] == "stopped"


def test_an_agent_that_only_watches_folders_reports_too(cluster):
    aggregator = cluster.aggregator()
    folders = ["--watch", cluster.folder / "profiles", "--spool", cluster.folder / "state"]
    cluster.start(BIN / "commwatch-agent", "--server", aggregator.address, "--node", "w", *folders)
    node(aggregator, "w", agent="ok")


def test_a_command_does_not_speak_for_a_node_that_has_an_agent(cluster):
    aggregator = cluster.aggregator()
    cluster.agent(aggregator.address, node="shared")
    node(aggregator, "shared", agent="ok")
    commands = []
    for host in "shared", "bare":
        run = ["run", "--server", aggregator.address, "--job", host, "--", "sleep", 600]
        commands.append(cluster.start(BIN / "commwatch", *run, env={"COMMWATCH_NODE": host}))
    node(aggregator, "bare", agent="ok")
    for command in commands:
        command.stop()
    node(aggregator, "bare", agent="stopped")
    rows = aggregator.client.view("nodes")
    assert {row["host"]: row["agent"] for row in rows} == {"shared": "ok", "bare": "stopped"}


def test_the_end_of_a_sidecar_is_not_that_of_the_nodes_agent(cluster):
    aggregator = cluster.aggregator()
    agent = cluster.agent(aggregator.address, node="shared")
    node(aggregator, "shared", agent="ok")
    folders = ["--rings", cluster.folder / "pod-rings", "--spool", cluster.folder / "pod-spool"]
    flags = ["--server", aggregator.address, "--node", "shared", "--sidecar", "--http", "off"]
    sidecar = cluster.start(BIN / "commwatch-agent", *flags, *folders)
    sidecar.wait_for_output("reading rings")
    agent.popen.send_signal(signal.SIGSTOP)  # Or its next status would hide the fault.
    assert sidecar.stop() == 0
    state = aggregator.client.view("nodes")[0]["agent"]
    agent.popen.send_signal(signal.SIGCONT)
    assert state in ("ok", "silent")


def test_rings_and_their_drops_are_counted(cluster):
    aggregator = cluster.aggregator()
    job = Job(cluster.folder / "node-0-rings")
    job.rings.mkdir()
    try:
        job.start(COMMWATCH_RING_SIZE="1M").record(20000)
        agent = cluster.agent(aggregator.address)
        dropped = wait_for(lambda: (aggregator.client.job("job") or {}).get("dropped"), "drops")
        assert agent.stop() == 0
        row = node(aggregator, "node-0", agent="stopped")
        assert row["dropped"] == aggregator.client.job("job")["dropped"] >= dropped
        assert (row["rings"], row["jobs"], row["incidents"]) == (WORLD_SIZE, 1, 0)
    finally:
        job.finish()


@pytest.mark.heavy
def test_troubled_agents_come_first(cluster):
    aggregator = cluster.aggregator()
    agents = {name: cluster.agent(aggregator.address, node=name) for name in "abcd"}
    for name in agents:
        node(aggregator, name, agent="ok")
    agents["b"].stop(signal.SIGKILL)
    job = Job(agents["c"].rings).start(COMMWATCH_RING_SIZE="1M")
    try:
        agents["c"].popen.send_signal(signal.SIGSTOP)
        job.record(20000)
        agents["c"].popen.send_signal(signal.SIGCONT)
        ring = next(job.rings.iterdir())
        (agents["d"].rings / ring.name).mkdir()
        node(aggregator, "b", agent="silent")
        rows = aggregator.client.view("nodes")
    finally:
        job.finish()
    assert [(row["host"], row["agent"]) for row in rows] == [
        ("b", "silent"),
        ("c", "dropping"),
        ("d", "unreadable"),
        ("a", "ok"),
    ]
