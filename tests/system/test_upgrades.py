"""What every earlier release wrote is read, and what a later one wrote is refused untouched."""

import json
import struct
import subprocess
import tarfile

import pytest
from harness import BIN, ROOT, environment, wait_for
from untouched import contents

RELEASES = sorted(path.parent for path in (ROOT / "tests/fixtures").glob("*/expected.json"))
FOR_EVER = ["--rollup-age", "off", "--incident-age", "off"]  # A fixture gets older than they allow.
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def unpack(release, name, folder):
    with tarfile.open(release / f"{name}.tar.xz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            if member.isfile():
                (folder / member.name).write_bytes(archive.extractfile(member).read())
                (folder / member.name).chmod(member.mode)
    return folder


def assert_answers(client, release, part):
    expected = [e for e in json.loads((release / "expected.json").read_text()) if e["of"] == part]
    assert expected
    for each in expected:
        printed = client.run(*each["command"], "--format=json").stdout
        found = json.loads(printed, parse_float=lambda real: float(f"{float(real):.12g}"))
        rows = [[row[name] for name in each["columns"]] for row in found]
        assert sorted(rows) == each["rows"], each["command"]
    assert client.job("job")["dropped"] == 0


def overwrite(path, offset, number):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<I", number))


def test_there_are_fixtures():
    assert RELEASES


@each_release
def test_an_old_store_gives_the_planted_answers(release, cluster):
    unpack(release, "store", cluster.folder / "data")
    assert_answers(cluster.aggregator(*FOR_EVER).client, release, "store")


@each_release
def test_an_old_backup_does_too(release, cluster):
    client = cluster.aggregator(*FOR_EVER).client
    client.run("restore", release / "backup")
    assert_answers(client, release, "store")


@each_release
@pytest.mark.parametrize("part", ["spool", "rings"])
def test_what_an_old_agent_or_collector_left_is_delivered(release, part, cluster):
    folder = unpack(release, part, cluster.folder / f"node-0-{part}")
    aggregator = cluster.aggregator()
    agent = cluster.agent(aggregator.address)
    wait_for(lambda: not any(map(lambda path: path.is_file(), folder.rglob("*"))), "the delivery")
    assert agent.stop() == 0 and "damaged" not in agent.output()
    assert_answers(aggregator.client, release, "job")


def assert_refused(*command, words):
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_a_newer_store_is_refused_untouched(tmp_path):
    data = unpack(RELEASES[-1], "store", tmp_path / "data")
    (data / "FORMAT").write_text("commwatch store 1000\n")
    (tmp_path / "events").write_text("")
    before = contents(tmp_path, with_times=True)
    daemon = [BIN / "commwatch-aggregator", "--listen", "127.0.0.1:0", "--http", "off"]
    cli = BIN / "commwatch"
    for command in daemon, [cli, "jobs"], [cli, "backup", "-"]:
        assert_refused(*command, "--data", data, words=f"the store in {data} has format 1000")
    assert contents(tmp_path, with_times=True) == before


def test_a_newer_spool_is_refused_untouched(cluster):
    spool = unpack(RELEASES[-1], "spool", cluster.folder / "node-0-spool")
    overwrite(max(spool.rglob("*.spool")), 8, 1000)
    before = contents(spool, with_times=True)
    aggregator = cluster.aggregator()
    agent = cluster.agent(aggregator.address)
    assert agent.popen.wait(timeout=60) == 1 and "spool format 1000" in agent.output()
    assert contents(spool, with_times=True) == before and aggregator.client.view("jobs") == []


def test_a_newer_ring_is_left_untouched_and_the_others_are_read(cluster):
    rings = unpack(RELEASES[-1], "rings", cluster.folder / "node-0-rings")
    newer, other = sorted(rings.iterdir())
    overwrite(newer, 8, 1000)
    before = contents(rings, with_times=True)[newer.name]
    aggregator = cluster.aggregator()
    agent = cluster.agent(aggregator.address)
    wait_for(lambda: not other.exists(), "the other ring's delivery")
    assert agent.stop() == 0 and agent.output().count("its format is 1000") == 1
    assert contents(rings, with_times=True) == {newer.name: before}
    assert len(aggregator.client.view("op-stats", "job")) == 1
