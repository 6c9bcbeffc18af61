"""A job that floods, and queries that are heavy, leave room for the others."""

import contextlib
import http.client
import json
import subprocess
import time

import grpc
import pytest
from harness import BIN, TEST, Cluster, environment, wait_for
from planned_job import PlannedJob, long_form
from simulated import counter, simulate
from test_server import connect

LONG_PLACES = 8
NO_ROWS = {"job": "big", "page": "1000000"}  # All the work of an answer, with nothing to send.

heavy = pytest.mark.heavy


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """An aggregator with a job whose `ops` takes a while."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("big"))) as cluster:
        aggregator = cluster.aggregator()
        job = ["--tp", 4, "--dp", 8, "--steps", 300, "--no-compute", "--job", "big"]
        simulate(cluster.folder, *job, "--server", aggregator.address)
        aggregator.client.run("incidents", "big", "--exit-code")
        yield aggregator


def ask_over_http(aggregator, view, **parameters):
    web = http.client.HTTPConnection(aggregator.http, timeout=120)
    web.request("GET", f"/api/v1/{view}?" + "&".join(map("=".join, parameters.items())))
    return contextlib.closing(web)


def test_pages_add_up_to_the_answer(cluster):
    aggregator = cluster.aggregator()
    simulate(cluster.folder, "--job", "j", "--server", aggregator.address, "--steps", 2)
    whole = aggregator.client.view("ops", "j")
    size = len(whole) // 2 - 1
    flags = ["ops", "j", "--format", "json", "--page-size", size, "--page"]
    pages = [aggregator.client.run(*flags, number) for number in (1, 2, 3, 4)]
    assert [row for page in pages for row in json.loads(page.stdout)] == whole
    assert ["more rows follow" in page.stderr for page in pages] == [True, True, False, False]
    with ask_over_http(aggregator, "ops", job="j", page="2", **{"page-size": str(size)}) as web:
        answer = web.getresponse()
        assert json.load(answer) == whole[size : 2 * size]
        assert answer.getheader("Commwatch-Note") == "more rows follow on page 3"
    for flag, value in ("--page", 0), ("--page-size", "many"), ("--timeout", "soon"):
        assert flag[2:] in aggregator.client.run("ops", "j", flag, value, status=2).stderr


def test_every_page_tells_of_losses(cluster):
    aggregator = cluster.aggregator()
    losses = ["--lost-ppm", 100000, "--declare-losses"]
    simulate(cluster.folder, "--job", "j", "--server", aggregator.address, *losses)
    assert "lost records" in aggregator.client.run("ops", "j", "--page-size", 1).stderr


@heavy
def test_a_query_ends_at_its_deadline(big):
    done = big.client.run("ops", "big", "--page", NO_ROWS["page"], "--timeout", "2ms", status=1)
    assert "run out of time" in done.stderr or "did not answer in time" in done.stderr
    with ask_over_http(big, "ops", timeout="2ms", **NO_ROWS) as web:
        answer = web.getresponse()
        assert answer.status == 504 and "run out of time" in json.load(answer)["error"]


@heavy
def test_a_query_stops_working_when_its_asker_leaves(api, big):
    def chunks_read():
        return counter(big.client, "raw_chunks_read_by_queries")

    def whole_query():
        before = chunks_read()
        big.client.run("ops", "big", "--page", NO_ROWS["page"])
        return chunks_read() - before

    whole, before = whole_query(), chunks_read()
    with ask_over_http(big, "ops", **NO_ROWS), connect(big) as channel:
        pages = api.Query(channel).Run(
            api.query.QueryRequest(view="ops", parameters=NO_ROWS), timeout=0.02
        )
        with pytest.raises(grpc.RpcError) as failure:
            list(pages)
        assert failure.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    whole_query()  # In this time the two would have finished as well.
    assert chunks_read() - before - whole < whole


@heavy
def test_long_queries_queue_and_short_ones_pass(big):
    def places():
        return [counter(big.client, f"long_queries_{how}") for how in ("running", "waiting")]

    command = [BIN / "commwatch", "ops", "big", "--format", "csv", "--server", big.address]
    with contextlib.ExitStack() as unread:
        for _ in range(LONG_PLACES + 2):
            process = subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE)
            unread.enter_context(process)
            unread.callback(process.kill)
        wait_for(lambda: places() == [LONG_PLACES, 2], "the places to fill", 120)
        assert len(big.client.view("durations", "big")) == 64
    wait_for(lambda: places() == [0, 0], "the places to be given back")


@long_form
def test_a_flood_is_held_back_and_a_quiet_job_is_not(cluster):
    aggregator = cluster.aggregator()
    client, agent = aggregator.client, cluster.agent(aggregator.address)
    endless = ["--tp", 8, "--dp", 4, "--steps", 1000000, "--interval-ms", 5000, "--job", "flood"]
    floods = [
        cluster.start(TEST / "commwatch-simulator", *endless, "--server", aggregator.address, *seed)
        for seed in (["--seed", 1], ["--seed", 2])
    ]
    wait_for(lambda: counter(client, "jobs_held_back") == 1, "the flood to be held back", 120)

    def counted():
        rows = client.run("op-stats", "job", "--format", "json", status=None).stdout
        return sum(row["count"] for row in json.loads(rows or "[]"))

    waits = []
    with PlannedJob(agent.rings) as job:
        for _ in range(20):
            job.record(10)
            recorded = time.monotonic()
            wait_for(lambda: counted() == job.ops, "the quiet job's answer", 120)
            waits.append(time.monotonic() - recorded)
        wait_for(lambda: counter(client, "jobs_held_back") == 1, "the flood to go on", 120)
        for flood in floods:
            flood.stop()
        job.assert_exact(client)
    print(f"\nbeside a flood, answers took {min(waits):.1f} to {max(waits):.1f} s to catch up")


@long_form
def test_a_flood_leaves_a_quiet_job_room_in_the_spool(cluster):
    agent = cluster.agent(f"unix:{cluster.folder}/data/socket", "--spool-size", "1MB")
    small = {"COMMWATCH_RING_SIZE": "1M"}
    with PlannedJob(agent.rings, name="flood", **small) as flood:
        wait_for(lambda: flood.record(400) or "is full" in agent.output(), "its share to fill")
        flood.record(1000)
        with PlannedJob(agent.rings, **small) as quiet:
            quiet.record(50)
            for rank in quiet.ranks:
                rank.communicate()
            wait_for(lambda: len(list(agent.rings.iterdir())) == 4, "its records to be spooled")
        client = cluster.aggregator().client
        flood.finish()
    quiet.wait_until_stored(client)
    assert client.job("job")["dropped"] == 0
    wait_for(lambda: client.job("flood")["state"] == "finished", "the flood's end")
    row = client.job("flood")
    assert row["dropped"] > 0 and row["ops"] + row["dropped"] == flood.ops
