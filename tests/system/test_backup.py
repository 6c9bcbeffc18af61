"""backup and restore, on a local store and on a running aggregator."""

import contextlib
import json
import random
import shutil
import signal
import struct
import subprocess
import time
from types import SimpleNamespace

import pytest
from harness import BIN, TEST, Client, Cluster, commwatch, environment, wait_for
from namespaces import Disk
from planted import collective, group
from shard_cluster import Shards, named
from simulated import counter, simulate
from test_agent import WORLD_SIZE, Job
from troubles import TRANSIT, store, training
from untouched import contents

STEPS, LATE = 60, 40


def assert_is_planted(client):
    """The job of `saved`, and no other."""
    assert [(row["job"], row["ops"]) for row in client.view("jobs")] == [("slow", 4 * STEPS)]
    totals = {row["rank"]: row["total_us"] for row in client.view("op-stats", "slow")}
    assert totals == {r: STEPS * (TRANSIT + (r != 2) * LATE) * 1000 for r in range(4)}
    assert [(row["kind"], row["ranks"]) for row in client.view("incidents")] == [("slow_rank", [2])]


def jobs_in(client):
    return [row["job"] for row in client.view("jobs")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A `backup` of a job with a slow rank, and a `store` that holds another job."""
    folder = tmp_path_factory.mktemp("saved")
    with contextlib.closing(Cluster(folder)) as cluster:
        client = cluster.aggregator().client
        store(client, folder, "slow", training([LATE] * STEPS))
        assert "wrote a backup" in client.run("backup", folder / "backup").stderr
    store(Client("--data", folder / "other"), folder, "other", training([0]))
    return SimpleNamespace(backup=folder / "backup", store=folder / "other")


@pytest.fixture
def occupied(saved, tmp_path):
    """A store of the test's own, where cluster.aggregator() looks for it."""
    return shutil.copytree(saved.store, tmp_path / "data", ignore=shutil.ignore_patterns("socket"))


def restore_from_pipe(content, *where, status=0):
    command = [BIN / "commwatch", "restore", "-", *where]
    done = subprocess.run(command, input=content, capture_output=True, env=environment())
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


def test_a_backup_goes_round_through_files_gzip_and_pipes(saved, local, tmp_path):
    assert saved.backup.stat().st_mode & 0o077 == 0
    assert "is a sound backup" in commwatch("restore", saved.backup, "--check").stderr
    assert "kept" not in local.run("restore", saved.backup).stderr
    assert_is_planted(local)

    local.run("backup", tmp_path / "again.gz")
    second = Client("--data", tmp_path / "second")
    second.run("restore", tmp_path / "again.gz")
    command = [BIN / "commwatch", "backup", "-", *second.where]
    piped = subprocess.run(command, capture_output=True, check=True, env=environment()).stdout
    restore_from_pipe(piped, "--data", tmp_path / "third")
    assert_is_planted(Client("--data", tmp_path / "third"))


def test_a_local_store_is_replaced_only_when_asked_and_is_kept(saved, occupied):
    client, before = Client("--data", occupied), contents(occupied)
    assert "--replace" in client.run("restore", saved.backup, status=1).stderr
    assert contents(occupied) == before
    assert f"{occupied}/replaced-1" in client.run("restore", saved.backup, "--replace").stderr
    assert_is_planted(client)
    assert jobs_in(Client("--data", occupied / "replaced-1")) == ["other"]


@pytest.mark.parametrize("way", ["--server", "--data"])
def test_a_running_aggregator_is_restored_in_place(saved, occupied, cluster, way):
    aggregator = cluster.aggregator()
    client = aggregator.client if way == "--server" else Client("--data", occupied)
    assert "holds jobs: --replace" in client.run("restore", saved.backup, status=1).stderr
    assert jobs_in(client) == ["other"]
    assert f"{occupied}/replaced-1" in client.run("restore", saved.backup, "--replace").stderr
    assert_is_planted(aggregator.client)
    assert jobs_in(Client("--data", occupied / "replaced-1")) == ["other"]
    assert aggregator.stop() == 0


@pytest.mark.heavy
def test_a_new_aggregator_needs_no_consent_for_a_backup_of_many_pieces(local, cluster):
    sizes = random.Random(1).choices(range(1 << 40), k=25000)
    names = random.Random(2)
    lines = [group([0])] + [
        collective(seq, 10 * seq + 5, [1], bytes=size, name=names.randbytes(100).hex())[0]
        for seq, size in enumerate(sizes)
    ]
    store(local, cluster.folder, "wide", lines)
    local.run("backup", cluster.folder / "backup")
    assert (cluster.folder / "backup").stat().st_size > 2 << 20
    client = cluster.aggregator().client
    client.run("restore", cluster.folder / "backup")
    exported = map(json.loads, client.run("export", "wide").stdout.splitlines())
    assert {e["seq"]: e["bytes"] for e in exported if e["type"] == "op"} == dict(enumerate(sizes))


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


SPOILT = {
    "empty": (lambda good: b"", "is empty"),
    "foreign": (lambda good: b'{"type": "op"}\n', "not a commwatch backup"),
    "cut": (lambda good: good[: len(good) // 2], "cut short"),
    "last byte gone": (lambda good: good[:-1], "cut short"),
    "bit": (lambda good: flip(good, len(good) // 2), "damaged"),
    "checksum": (lambda good: flip(good, len(good) - 1), "damaged"),
    "twice": (lambda good: good * 2, "bytes after its end"),
    "newer": (lambda good: good[:8] + struct.pack("<I", 2) + good[12:], "use a newer commwatch"),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_a_bad_backup_is_refused_with_nothing_touched(saved, occupied, tmp_path, fault):
    spoil, words = SPOILT[fault]
    bad = tmp_path / "bad"
    bad.write_bytes(spoil(saved.backup.read_bytes()))
    before = contents(tmp_path, with_times=True)
    for where in [("--check",), ("--data", occupied, "--replace"), ("--data", tmp_path / "a/b")]:
        said = commwatch("restore", bad, *where, status=1).stderr
        assert f"{bad}: " in said and words in said
    assert contents(tmp_path, with_times=True) == before

    before = contents(tmp_path)
    assert words in restore_from_pipe(bad.read_bytes(), "--data", occupied, "--replace", status=1)
    assert contents(tmp_path) == before


def test_an_upload_that_breaks_off_leaves_the_aggregator_as_it_was(saved, occupied, cluster):
    aggregator = cluster.aggregator()
    where = [*aggregator.client.where, "--replace"]
    assert "cut short" in restore_from_pipe(saved.backup.read_bytes()[:-1], *where, status=1)
    wait_for(lambda: "a restore has failed" in aggregator.output(), "the first to be cleared away")
    command = [BIN / "commwatch", "restore", "-", *where]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as stuck:
        wait_for(lambda: aggregator.output().count("a restore has begun") == 2, "the upload")
        assert "under way" in commwatch("restore", saved.backup, *where, status=1).stderr
        stuck.kill()
    wait_for(lambda: aggregator.output().count("a restore has failed") == 2, "its end")
    assert jobs_in(aggregator.client) == ["other"] and not list(occupied.glob("re[sp][tl]*"))
    commwatch("restore", saved.backup, *where)


MOVES = [
    ("db", "restore-outgoing/db"),
    ("FORMAT", "restore-outgoing/FORMAT"),
    ("restore-ready/db", "db"),
    ("restore-outgoing", "replaced-1"),
    ("restore-ready/FORMAT", "FORMAT"),
]


@pytest.mark.parametrize("done", range(len(MOVES) + 1))
def test_a_swap_that_a_crash_interrupts_is_finished_by_the_next_opening(saved, occupied, done):
    commwatch("restore", saved.backup, "--data", occupied / "restore-ready")
    (occupied / "restore-outgoing").mkdir()
    for source, target in MOVES[:done]:
        (occupied / source).rename(occupied / target)
    assert jobs_in(Client("--data", occupied)) == ["slow"]
    assert jobs_in(Client("--data", occupied / "replaced-1")) == ["other"]
    assert not list(occupied.glob("restore-*"))


def test_a_failed_backup_leaves_the_last_one(saved, tmp_path):
    kept = shutil.copy(saved.backup, tmp_path / "backup")
    commwatch("backup", kept, "--server", f"unix:{tmp_path}/nobody", status=1)
    assert "no store" in commwatch("backup", kept, "--data", tmp_path / "none", status=1).stderr
    assert contents(tmp_path) == {"backup": saved.backup.read_bytes()}


def test_a_damaged_store_gives_no_backup(saved, local, tmp_path):
    local.run("restore", saved.backup)
    largest = max((tmp_path / "store/db").glob("*.sst"), key=lambda path: path.stat().st_size)
    largest.write_bytes(flip(largest.read_bytes(), 20))
    assert "checksum" in local.run("backup", tmp_path / "backup", status=1).stderr
    assert not list(tmp_path.glob("backup*"))


@pytest.mark.heavy
def test_a_full_disk_gives_a_backup_and_survives_a_restore_that_does_not_fit(saved, cluster):
    with contextlib.closing(Disk(cluster.folder, 40, in_memory=True)) as disk:
        aggregator = cluster.aggregator(data=disk.path / "data")
        client = aggregator.client
        client.run("restore", saved.backup)
        disk.fill()
        wait_for(lambda: counter(client, "disk_full"), "the state 'disk full'")
        disk.fill()
        assert "No space" in client.run("restore", saved.backup, "--replace", status=1).stderr
        client.run("backup", cluster.folder / "backup")
        assert aggregator.stop() == 0
    commwatch("restore", cluster.folder / "backup", "--data", cluster.folder / "elsewhere")
    assert_is_planted(Client("--data", cluster.folder / "elsewhere"))


@pytest.mark.heavy
def test_a_backup_during_ingest_is_of_one_moment(cluster):
    """If its marks, log and summaries disagreed, sending all again would lose or double some."""
    aggregator, backup = cluster.aggregator(), cluster.folder / "backup"
    client = aggregator.client
    job = ["--dp", 16, "--steps", 200, "--job", "sim", "--server", aggregator.address]
    sender = cluster.start(TEST / "commwatch-simulator", *job)
    stored = 0
    while not stored:  # It is held between looks, or it could be done before the first.
        sender.popen.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        sender.popen.send_signal(signal.SIGSTOP)
        stored = counter(client, "batches_stored")
    with subprocess.Popen([BIN / "commwatch", "backup", backup, *client.where]) as copier:
        while copier.poll() is None:
            for number in signal.SIGCONT, signal.SIGSTOP:
                sender.popen.send_signal(number)
                time.sleep(0.002 if number == signal.SIGCONT else 0.02)
    sender.popen.send_signal(signal.SIGCONT)
    assert copier.returncode == 0 and sender.popen.wait(timeout=300) == 0
    views = "op-stats", "durations", "steps"
    whole, ops = [client.view(view, "sim") for view in views], client.job("sim")["ops"]

    client.run("restore", backup, "--replace")
    assert client.job("sim")["ops"] < ops
    truth = simulate(cluster.folder, *job)
    assert (client.job("sim")["ops"], client.job("sim")["dropped"]) == (truth["ops"], 0)
    assert [client.view(view, "sim") for view in views] == whole


@pytest.mark.heavy
def test_a_running_job_goes_on_after_a_restore_and_the_gap_is_counted(cluster):
    aggregator = cluster.aggregator()
    client, backup = aggregator.client, cluster.folder / "backup"
    job = Job(cluster.agent(aggregator.address).rings)
    try:
        client.run("backup", cluster.folder / "before the job")
        job.start().record(100)
        job.wait_until_stored(aggregator)
        client.run("backup", backup)
        job.record(30)
        job.wait_until_stored(aggregator)

        def assert_counts(stored, lost):
            job.record(7)
            wait_for(lambda: (client.job("job") or {}).get("ops") == WORLD_SIZE * stored, "the ops")
            wait_for(lambda: client.job("job")["ranks"] == WORLD_SIZE, "the definitions")
            assert client.job("job")["dropped"] == WORLD_SIZE * lost
            assert [row["ranks"] for row in client.view("groups", "job")] == [[0, 1]]

        client.run("restore", backup, "--replace")
        assert_counts(100 + 7, 30)
        client.run("restore", cluster.folder / "before the job", "--replace")
        assert_counts(7, 137)
    finally:
        job.finish()


@pytest.mark.heavy
def test_a_shards_backup_goes_back_to_that_shard_alone(cluster):
    shards, backup = Shards(cluster).start_all(2), cluster.folder / "backup"
    first, second, later = named("a", of2=0), named("b", of2=1), named("c", of2=1)
    for job in first, second:
        store(shards.client(), cluster.folder, job, training([0]))
    assert "name one" in shards.client().run("backup", backup, status=2).stderr
    said = shards[1].client.run("backup", backup).stderr
    assert "of shard 1 among 2" in said and "warning" in said
    store(shards.client(), cluster.folder, later, training([0]))
    said = shards[0].client.run("restore", backup, "--replace", status=1).stderr
    assert "the backup is of shard 1, and this is shard 0" in said
    shards[1].client.run("restore", backup, "--replace")
    shards.await_states("up", "up")
    assert sorted(jobs_in(shards[0].client)) == [first, second]
