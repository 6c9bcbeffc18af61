"""Disks that really fill, under the aggregator's store and under an agent's spool."""

import contextlib
import json
import random
import signal
import subprocess
import threading
import time
import urllib.request

import pytest
from harness import BIN, Client, commwatch, environment, wait_for, write_events
from namespaces import Disk
from planned_job import PlannedJob, long_form
from planted import collective
from simulated import counter, simulate

DISK_MB = 40
STOPS_AT = DISK_MB * 2**20 // 5


@pytest.fixture
def disk(tmp_path, request):
    megabytes = getattr(request, "param", DISK_MB)
    with contextlib.closing(Disk(tmp_path, megabytes, in_memory=True)) as made:
        yield made


@contextlib.contextmanager
def kept_full(disk):
    """Something else takes every byte that comes free, the store's reserve included."""
    done = threading.Event()

    def fill():
        while not done.wait(0.001):
            disk.fill()

    filler = threading.Thread(target=fill)
    disk.fill()
    filler.start()
    try:
        yield
    finally:
        done.set()
        filler.join()


def one_op(folder):
    """The arguments that import the job "small"."""
    op = {"type": "op", "rank": 0, "group": "g", "op": "barrier", "start_ns": 1, "end_ns": 2}
    return write_events(folder / "events.jsonl", [op | {"seq": 0}]), "--job", "small"


def wait_until_full(client):
    wait_for(lambda: counter(client, "disk_full"), "the state 'disk full'")


def assert_answers(aggregator, ops):
    done = aggregator.client.run("op-stats", "job", "--format", "json")
    assert sum(row["count"] for row in json.loads(done.stdout)) == ops
    assert "is full" in done.stderr
    # The last snapshot that was stored may have caught one pending.
    records = map(json.loads, aggregator.client.run("export", "job").stdout.splitlines())
    assert sum(record["type"] == "op" and "end_ns" in record for record in records) == ops
    with urllib.request.urlopen(f"http://{aggregator.http}/api/v1/jobs") as answer:
        assert json.load(answer)[0]["ops"] == ops
        assert any("is full" in note for note in answer.headers.get_all("Commwatch-Note"))


def test_a_disk_that_something_else_fills(disk, cluster):
    data = disk.path / "data"
    aggregator = cluster.aggregator(data=data)
    agent = cluster.agent(aggregator.address)
    with PlannedJob(agent.rings) as job:
        job.record(100)
        job.wait_until_stored(aggregator.client)
        before = job.ops
        with kept_full(disk):
            job.record(100)
            wait_until_full(aggregator.client)
            agent.wait_for_output("is full")
            assert_answers(aggregator, before)
            aggregator.stop(signal.SIGKILL)
            aggregator = cluster.aggregator(data=data, listen=aggregator.address)
            assert_answers(aggregator, before)
            job.record(100)
        disk.make_room()
        job.assert_exact(aggregator.client)
    assert counter(aggregator.client, "disk_full") == counter(aggregator.client, "failed") == 0
    aggregator.wait_for_output("takes data again")
    assert aggregator.stop() == 0


@long_form
def test_a_disk_that_fills_again_and_again_under_load(disk, cluster):
    """The writes of the writer, the worker and RocksDB's own threads fail where they happen to."""
    aggregator = cluster.aggregator(data=disk.path / "data")
    agent = cluster.agent(aggregator.address)
    with PlannedJob(agent.rings) as job:
        for _ in range(3):
            commits = counter(aggregator.client, "commits")
            job.begin(600)
            wait_for(lambda n=commits: counter(aggregator.client, "commits") > n, "a commit")
            with kept_full(disk):
                job.record()
                assert aggregator.client.job("job") or counter(aggregator.client, "disk_full")
            disk.make_room()
        job.assert_exact(aggregator.client)
    assert aggregator.stop() == 0


@pytest.mark.heavy
def test_ingest_stops_while_there_is_room_to_analyse(disk, cluster):
    aggregator = cluster.aggregator(data=disk.path / "data")
    disk.fill(leaving=STOPS_AT + 300_000)
    agent = cluster.agent(aggregator.address)
    with PlannedJob(agent.rings) as job:
        wait_for(lambda: job.record(200) or counter(aggregator.client, "disk_full"), "a full disk")
        aggregator.client.run("incidents", "job", "--exit-code")
        assert counter(aggregator.client, "log_entries_waiting") == 0
        assert disk.free() > 0
        assert (
            "is full" in aggregator.client.run("import", *one_op(cluster.folder), status=1).stderr
        )
        disk.make_room()
        job.assert_exact(aggregator.client)
    assert "No space" not in aggregator.output()


def add_big_job(folder, aggregator):
    job = ["--tp", 4, "--dp", 4, "--steps", 500, "--job", "big"]
    simulate(folder, *job, "--server", aggregator.address)
    aggregator.client.run("incidents", "big", "--exit-code")


def wait_for_reserve(data):
    wait_for(lambda: (data / "reserve").stat().st_size > 3e6, "the reserve to grow")


@long_form
def test_deleting_a_job_lets_ingest_go_on(disk, cluster):
    aggregator = cluster.aggregator(data=disk.path / "data")
    add_big_job(cluster.folder, aggregator)
    wait_for_reserve(disk.path / "data")
    disk.fill(leaving=STOPS_AT - (disk.path / "data/reserve").stat().st_size - 100_000)
    wait_until_full(aggregator.client)
    aggregator.client.run("delete", "big")
    wait_for(lambda: not counter(aggregator.client, "disk_full"), "ingest to go on")
    aggregator.client.run("import", *one_op(cluster.folder))


@pytest.mark.parametrize(
    "is_served", [pytest.param(True, marks=pytest.mark.heavy), pytest.param(False, marks=long_form)]
)
def test_a_job_can_be_deleted_when_not_a_byte_is_free(disk, cluster, is_served):
    data = disk.path / "data"
    aggregator = cluster.aggregator(data=data)
    aggregator.client.run("import", *one_op(cluster.folder))
    add_big_job(cluster.folder, aggregator)
    wait_for_reserve(data)
    reserve = (data / "reserve").stat().st_size
    if not is_served:
        aggregator.stop(signal.SIGKILL)
    disk.fill()
    client = Client("--data", data)
    client.run("delete", "big")
    assert [row["job"] for row in client.view("jobs")] == ["small"]
    assert disk.free() > reserve + 2e6


@long_form
def test_a_store_that_stays_full_is_compacted(disk, cluster):
    def write_ahead_bytes():
        with contextlib.suppress(FileNotFoundError):
            return sum(file.stat().st_size for file in (disk.path / "data/db").glob("*.log"))

    aggregator = cluster.aggregator(data=disk.path / "data")
    aggregator.client.run("import", *one_op(cluster.folder))
    assert write_ahead_bytes() > 0
    disk.fill(leaving=STOPS_AT // 2)
    wait_for(lambda: write_ahead_bytes() == 0, "the write-ahead log to be emptied")


@long_form
@pytest.mark.parametrize("disk", [300], indirect=True)
def test_a_slow_backup_outlasts_the_tries_to_open_a_full_store_again(disk, cluster):
    data, backup = disk.path / "data", cluster.folder / "backup"
    aggregator = cluster.aggregator(data=data)
    noise, count = random.Random(1), 160_000  # More than the connection's buffers hold.
    ops = [collective(n, 10 * n + 5, [1], name=noise.randbytes(200).hex())[0] for n in range(count)]
    aggregator.client.run("import", write_events(cluster.folder / "wide", ops), "--job", "wide")
    aggregator.client.run("incidents", "wide", "--exit-code")
    aggregator.stop()
    (data / "reserve").unlink()
    with kept_full(disk), backup.open("wb") as file:
        aggregator = cluster.aggregator(data=data)
        command = [BIN / "commwatch", "backup", "-", *aggregator.client.where]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as sender:
            while file.write(sender.stdout.read(1 << 18)):
                time.sleep(0.1)  # A slow line, on which it takes over ten seconds.
        assert "analysis goes on" not in aggregator.output()
    assert sender.returncode == 0
    commwatch("restore", backup, "--check")


def test_a_local_store_on_a_full_disk_is_read(disk, tmp_path):
    client = Client("--data", disk.path / "data")
    client.run("import", *one_op(tmp_path))
    with kept_full(disk):
        assert client.job("small")["ops"] == 1


def test_a_full_disk_under_the_spool(disk, cluster):
    flags = [f"unix:{cluster.folder}/data/socket", "--spool", disk.path / "spool"]
    agent = cluster.agent(*flags)
    agent.wait_for_output("reading rings")
    disk.fill()
    with PlannedJob(agent.rings) as job:
        job.record(100)
        agent.wait_for_output("cannot write to the spool .*No space left")
        agent.stop(signal.SIGKILL)
        agent = cluster.agent(*flags)
        agent.wait_for_output("No space left")
        disk.make_room()
        job.finish()
        job.assert_exact(cluster.aggregator().client)
    agent.wait_for_output("the backlog is delivered")
