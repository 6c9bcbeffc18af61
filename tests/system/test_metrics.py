"""/metrics, /healthz and /readyz of both daemons. Expected values are planted, or arithmetic."""

import contextlib
import json
import re
import socket
import sys
import time
from pathlib import Path

import pytest
from fleet_jobs import EXCHANGE, STEPS, WORK, cards, stopped, training
from harness import BIN, ROOT, Cluster, commwatch, wait_for, write_events
from locks import Caller, Locked
from namespaces import Disk
from planted import EPOCH, Job, group, op, record
from scrapes import Scrape, fetch, http_of
from shard_cluster import Shards, named
from simulated import counter, simulate

SLOTS = cards("n1", "n2")
JOB = [sys.executable, Path(__file__).with_name("api_job.py")]
ANY_PORT = ("--http", "127.0.0.1:0")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("metrics"))
    started = cluster.aggregator()
    started.load = lambda name, *parts: Job(started.client, name, cluster.folder).add(*parts)
    yield started
    cluster.close()


def test_a_jobs_figures_are_those_that_were_planted(server):
    step_ms = WORK + EXCHANGE
    compute = [
        record("compute", rank, step * step_ms, step * step_ms + WORK + 4)
        for rank in range(len(SLOTS))
        for step in range(STEPS)
    ]
    server.load("even", training(SLOTS, extra=0, slow_link=0), compute)
    metrics, job = Scrape(server), {"training_job": "even"}
    assert metrics("job_state", state="imported", **job) == 1
    expected = {
        "ranks": 8,
        "attempts": 1,
        "open_incidents": 0,
        "dropped_records": 0,
        "step": STEPS - 1,
        "step_duration_seconds": step_ms / 1000,
        "communication_ratio": EXCHANGE / step_ms,
        "exposed_communication_ratio": (EXCHANGE - 4) / step_ms,
        "waiting_ratio": 0,
        "operation_bandwidth_bytes_per_second": 10**8 / (EXCHANGE / 1000),
        "link_bandwidth_bytes_per_second": 10**8 / (EXCHANGE / 1000),
    }
    assert {name: metrics(f"job_{name}", **job) for name in expected} == pytest.approx(expected)


def test_what_a_source_cannot_say_is_absent_and_not_zero(server):
    server.load("bare", [op(0, 0, 0, 5)])
    metrics = Scrape(server)
    assert metrics("job_ranks", training_job="bare") == 1
    for name in "step", "exposed_communication_ratio", "link_bandwidth_bytes_per_second":
        assert metrics(f"job_{name}", training_job="bare") is None


def test_an_open_incident_names_its_host_and_device_and_says_what_it_costs(server):
    (incident,) = server.load("slow", training(SLOTS, slow=[6]))("incidents")
    server.load("mended", training(SLOTS, slow=[6], during=range(20), steps=60))
    metrics, job = Scrape(server), {"training_job": "slow"}
    place = {"host": "n2", "rank": "6", "device": "2", "device_uuid": "GPU-n2-2"}
    assert metrics.labels("incident_open", **job) == [
        job | place | {"incident": incident["id"], "kind": "slow_rank"}
    ]
    assert metrics("incident_recoverable_ratio", **job) == pytest.approx(50 / 160, rel=0.02)
    assert metrics("incident_lost_device_seconds", **job) == pytest.approx(
        STEPS * 0.050 * 8, rel=0.1
    )
    assert metrics.all("incident_open", training_job="mended") == []


@pytest.mark.parametrize(
    "name, lines, expected",
    [
        ("host", training(SLOTS, slow=[4, 5, 6, 7]), [("slow_host", "n2", None)]),
        (
            "link",
            training(SLOTS, slow_link=3),
            [("slow_link", "n1", "3"), ("slow_link", "n2", "4")],
        ),
        ("hang", stopped(SLOTS, absent=1), [("hang", "n1", "1")]),
    ],
    ids=["host", "link", "hang"],
)
def test_each_kind_has_a_series_for_each_place_to_look(server, name, lines, expected):
    server.load(name, lines)
    found = Scrape(server).labels("incident_open", training_job=name)
    assert [(each["kind"], each["host"], each.get("rank")) for each in found] == expected


@pytest.mark.parametrize("age_s, current", [(60, "true"), (86400, "false")])
def test_an_old_capture_is_told_from_the_files_of_a_running_job(server, age_s, current):
    shift = time.time_ns() - age_s * 10**9 - EPOCH
    lines = [
        {key: value + shift if key.endswith("_ns") else value for key, value in line.items()}
        for line in training(SLOTS, slow=[1])
    ]
    server.load(f"aged-{age_s}", lines)
    assert Scrape(server)("incident_info", training_job=f"aged-{age_s}", current=current) == 1


def test_names_from_jobs_stay_text(server, tmp_path):
    slots = [('h"} 1\nup 0\x1b[2J', index, "\\") for index in range(4)] + cards("n2")
    events = write_events(tmp_path / "events", training(slots, slow=[1]))
    server.client.run("import", events, "--job", 'é"\\{x}')
    metrics = Scrape(server)
    (labels,) = metrics.labels("incident_open", training_job='é"\\{x}')
    assert (labels["host"], labels["device_uuid"]) == (r'h"} 1\nup 0\x1b[2J', "\\")
    assert metrics.all("up") == []


def test_series_do_not_grow_with_ranks_or_with_names_that_a_job_invents(server):
    def series_of(name, ranks, kinds):
        ops = [
            op(rank, seq, 10 * seq, 10 * seq + 5, kind, bytes=8)
            for rank in range(ranks)
            for seq, kind in enumerate(["all_reduce", *(f"own_{n}" for n in range(kinds))])
        ]
        server.load(name, ops)
        return [each for each, labels, _ in Scrape(server).samples if name in labels.values()]

    assert series_of("small", 2, 0) == series_of("large", 300, 30)


def test_a_scrape_reads_no_events_and_has_no_label_that_prometheus_sets(server):
    server.load("cheap", training(SLOTS, slow=[2]))
    before = counter(server.client, "raw_chunks_read_by_queries")
    metrics = Scrape(server)
    assert counter(server.client, "raw_chunks_read_by_queries") == before
    keys = {key for _, labels, _ in metrics.samples for key in labels}
    assert not keys & {"job", "instance", "namespace", "pod", "node", "service", "container"}
    assert metrics("scrape_errors") == 0 and metrics("ingest_accepting") == 1
    assert 0 < metrics("disk_free_bytes") < metrics("disk_size_bytes")


def test_incidents_are_there_after_a_restart(cluster):
    first = cluster.aggregator()
    Job(first.client, "slow", cluster.folder).add(training(SLOTS, slow=[6]))
    first.stop()
    assert Scrape(cluster.aggregator())("incident_open", training_job="slow", rank="6") == 1


def test_past_the_bounds_the_costliest_are_kept_and_the_rest_are_counted(cluster):
    count = 505
    for n in range(count):
        beats = [
            {"type": "heartbeat", "rank": rank, "time_ns": EPOCH + (rank * 7 + 200 + n) * 10**9}
            for rank in (0, 1)
        ]
        hang = [group([0, 1]), op(0, 0, 0, 5), op(1, 0, 0, 5), op(0, 1, 10, None), *beats]
        (folder := cluster.folder / f"files/job-{n}").mkdir(parents=True)
        write_events(folder / "events.jsonl", hang)
    server = cluster.aggregator()
    cluster.agent(server.address, "--watch", cluster.folder / "files")
    wait_for(lambda: len(server.client.view("incidents", "--brief")) == count, "all incidents")
    metrics = Scrape(server)
    assert (metrics("jobs"), len(metrics.all("job_ranks"))) == (count, 500)
    assert [metrics("omitted", what=what) for what in ("jobs", "incidents")] == [5, count - 200]
    kept = {labels["training_job"] for labels in metrics.labels("incident_open")}
    assert kept == {f"job-{n}" for n in range(count - 200, count)}


def test_a_full_disk_shows_in_the_metrics_and_fails_no_probe(cluster):
    with contextlib.closing(Disk(cluster.folder, 40, in_memory=True)) as disk:
        server = cluster.aggregator(data=disk.path / "data")
        Job(server.client, "slow", cluster.folder).add(training(SLOTS, slow=[6]))
        disk.fill()
        wait_for(lambda: Scrape(server)("ingest_accepting") == 0, "ingest to stop")
        wait_for(lambda: Scrape(server)("incident_open", rank="6"), "the incident")
        assert [fetch(http_of(server) + path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
        disk.make_room()
        wait_for(lambda: Scrape(server)("ingest_accepting") == 1, "ingest to go on")
        server.stop()


def test_a_live_job_that_hangs_shows_without_any_query(cluster):
    server = cluster.aggregator("--hang-after", 2)
    simulate(cluster.folder, "--server", server.address, "--fault", "hang,rank=5,from=3")
    (found,) = wait_for(lambda: Scrape(server).labels("incident_open"), "the incident")
    assert (found["kind"], found["rank"]) == ("hang", "5")
    assert Scrape(server)("incident_info", current="true") == 1


def test_dropped_records_are_counted_by_the_agent_and_for_the_job(cluster):
    server, rings = cluster.aggregator(), cluster.folder / "node-0-rings"
    small = {"COMMWATCH_RING_SIZE": "1M"}
    commwatch("run", "--job=j", "--rings", rings, *JOB, input="\n" * 4000, env=small)
    agent = cluster.agent(server.address, *ANY_PORT)
    wait_for(lambda: (server.client.job("j") or {}).get("state") == "finished", "the job's end")
    lost = 40_000 - server.client.job("j")["ops"]
    assert lost > 0 and Scrape(server)("job_dropped_records", training_job="j") == lost
    wait_for(lambda: Scrape(agent)("agent_dropped_records_total") == lost, "the agent's count")


def test_each_shard_tells_of_its_own_jobs(cluster):
    shards, name = Shards(cluster).start_all(2), named("slow", of2=1)
    Job(shards.client(), name, cluster.folder).add(training(SLOTS, slow=[6]))
    scrapes = [Scrape(shards[shard]) for shard in (0, 1)]
    assert [(each("shards"), each("incident_open")) for each in scrapes] == [(2, None), (2, 1)]


def test_an_agent_is_ready_without_its_aggregator_and_shows_its_backlog(cluster):
    server = cluster.aggregator()
    server.stop()
    agent = cluster.agent(server.address, *ANY_PORT, "--spool-size", "5MB")
    wait_for(lambda: fetch(http_of(agent) + "/readyz")[0] == 200, "readiness")
    assert fetch(http_of(agent) + "/healthz")[0] == 200
    commwatch("run", "--job=j", "--rings", agent.rings, *JOB, input="\n")
    wait_for(lambda: Scrape(agent)("agent_spool_bytes"), "the spool")
    metrics = Scrape(agent)
    assert (metrics("agent_connected"), metrics("agent_spool_limit_bytes")) == (0, 5e6)

    server = cluster.aggregator(listen=server.address)
    assert fetch(http_of(server) + "/readyz")[0] == 200
    wait_for(lambda: Scrape(agent)("agent_spool_bytes") == 0, "the delivery")
    wait_for(lambda: Scrape(agent)("agent_connected", input="rings") == 1, "the connection")
    wait_for(lambda: Scrape(server)("job_state", state="finished"), "the job's end")
    assert Scrape(agent)("agent_backlog_seconds") == 0


def test_an_agent_that_only_watches_has_metrics_too(cluster, server):
    agent = cluster.start(
        *(BIN / "commwatch-agent", "--server", server.address, *ANY_PORT),
        *("--watch", cluster.folder / "files", "--spool", cluster.folder / "spool"),
    )
    wait_for(lambda: Scrape(agent)("agent_connected", input="folders") == 1, "the connection")
    assert Scrape(agent)("agent_rings") is None


def test_an_agent_does_not_start_without_the_port_that_it_was_given(cluster, server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        agent = cluster.agent(server.address, "--http", address)
        assert agent.popen.wait(timeout=60) == 1
    assert address in agent.output()


def test_metrics_need_the_right_to_read_and_probes_need_none(cluster):
    locked = Locked(cluster)
    agent = cluster.agent(locked.address, *ANY_PORT, *locked.server_flags("http-"))
    callers = [locked.caller("read"), locked.caller("ingest"), stranger := Caller(locked.ca)]
    for address in locked.http, http_of(agent).removeprefix("http://"):
        assert [caller.get(address, "/metrics").status for caller in callers] == [200, 403, 401]
        wait_for(lambda at=address: stranger.get(at, "/readyz").status == 200, "readiness")
        assert stranger.get(address, "/healthz").status == 200
        assert stranger.get(address, "/runbook/CommwatchSlowRank").status == 200


def test_every_alert_has_its_runbook(server):
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    names = re.findall(r"alert: (\w+)", rules)
    assert names == re.findall(r"^## (\w+)", fetch(http_of(server) + "/runbook/")[1], re.MULTILINE)
    for name in names:
        status, text = fetch(f"{http_of(server)}/runbook/{name}")
        assert status == 200 and re.findall("## .*", text) == [f"## {name}"]
    status, text = fetch(http_of(server) + "/runbook/Commwatch")
    assert status == 404 and "no alert" in json.loads(text)["error"]
