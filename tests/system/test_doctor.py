"""Each link of the chain is really broken, and the doctor must name that one and no other."""

import contextlib
import json
import os
import shutil
import signal
import struct
import subprocess

import pytest
from harness import BIN, LIB, commwatch, wait_for
from locks import Caller, Certificate, Locked, new_token
from namespaces import Disk
from simulated import counter
from test_agent import Job, files_in, ready_agent


class Exam:
    def __init__(self, *flags, **options):
        done = commwatch("doctor", "--format", "json", *flags, status=None, **options)
        self.rows = json.loads(done.stdout)
        assert done.returncode == (1 if self.of("broken") else 0), done.stderr
        assert all(row["remedy"] for row in self.rows if row["state"] in ("broken", "warning"))

    def of(self, state):
        """The findings in that state, by link and check."""
        rows = [row for row in self.rows if row["state"] == state]
        return {f"{row['link']} {row['check']}": row["finding"] for row in rows}

    def assert_broken(self, **expected):
        broken = self.of("broken")
        assert list(broken) == [name.replace("_", " ") for name in expected], self.rows
        for finding, words in zip(broken.values(), expected.values(), strict=True):
            assert str(words) in finding
        return self


@pytest.fixture
def chain(cluster):
    """An aggregator and its `agent`."""
    aggregator = cluster.aggregator()
    aggregator.agent = ready_agent(cluster, aggregator.address)
    return aggregator


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(Disk(tmp_path, 40, in_memory=True)) as made:
        yield made


def test_a_sound_chain_is_left_as_it_was(chain):
    rings = chain.agent.rings
    exam = Exam("--rings", rings).assert_broken()
    assert {name.split()[0] for name in exam.of("ok")} == {
        "collector",
        "rings",
        "agent",
        "aggregator",
    }
    assert "as node node-0" in exam.of("ok")["agent running"]
    assert chain.address in exam.of("ok")["aggregator access"]
    assert commwatch("doctor", "--rings", rings).stdout.startswith("collector   ok ")
    wait_for(lambda: not files_in(rings), "the notice to be taken down")
    assert chain.client.view("jobs") == []


def test_one_machine_needs_no_daemon_and_gets_no_store(tmp_path):
    variables = {"XDG_DATA_HOME": tmp_path, "COMMWATCH_RINGS": tmp_path / "not/yet"}
    Exam("--only", "collector,rings,aggregator", env=variables).assert_broken()
    assert not files_in(tmp_path)
    assert "not 'ring'" in commwatch("doctor", "--only", "agent,ring", status=2).stderr


def test_collectors_that_are_missing_damaged_or_turned_off(tmp_path):
    Exam("--only=collector", "--lib", tmp_path).assert_broken(collector_library="no collector")
    lib = shutil.copytree(LIB, tmp_path / "lib")
    (lib / "libnccl-profiler-commwatch.so").write_text("a pointer that some tool left here\n" * 9)
    Exam("--only=collector", "--lib", lib).assert_broken(
        collector_library="NCCL would go unwatched"
    )
    variables = {"COMMWATCH_DISABLE": 1, "NCCL_PROFILER_PLUGIN": "libother.so"}
    exam = Exam("--only=collector", env=variables).assert_broken(collector_disabled="DISABLE")
    assert "libother.so" in exam.of("warning")["collector nccl"]


def test_a_rings_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "rings").mkdir(0o555)
    (tmp_path / "file").touch()
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [
        *as_anyone,
        BIN / "commwatch",
        "doctor",
        "--only=rings",
        "--rings",
        tmp_path / "rings",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Permission denied" in done.stdout and "1777" in done.stdout
    Exam("--only=rings", "--rings", tmp_path / "file/x").assert_broken(
        rings_folder="Not a directory"
    )


def test_a_rings_folder_without_room(disk):
    assert "rings room" in Exam("--only=rings", "--rings", disk.path).assert_broken().of("warning")
    disk.fill(leaving=1 << 20)
    Exam("--only=rings", "--rings", disk.path).assert_broken(rings_ring="No space left")


def test_an_agent_that_is_elsewhere_suspended_or_killed(chain, tmp_path):
    job = Job(tmp_path / "elsewhere").start()
    job.finish()
    Exam("--rings", job.rings, *chain.client.where).assert_broken(agent_running="which has 2 rings")
    flags = ["--only=agent", "--rings", chain.agent.rings]
    chain.agent.popen.send_signal(signal.SIGSTOP)
    try:
        Exam(*flags, "--patience", "0.3").assert_broken(agent_running="does not answer")
    finally:
        chain.agent.stop(signal.SIGKILL)
    Exam(*flags).assert_broken(agent_running="no agent reads")


@pytest.mark.heavy
def test_an_agent_with_the_wrong_address_and_an_aggregator_that_is_down(chain, cluster):
    lost = cluster.agent(f"unix:{cluster.folder}/typo", node="lost")
    lost.wait_for_output("cannot reach")
    Exam("--rings", lost.rings, *chain.client.where).assert_broken(agent_delivery="typo")
    chain.stop()
    chain.agent.wait_for_output("retrying")
    down = {"agent_delivery": chain.address, "aggregator_connection": "Connection refused"}
    Exam("--rings", chain.agent.rings).assert_broken(**down)
    cluster.aggregator(listen=chain.address)
    chain.agent.wait_for_output("again")
    Exam("--rings", chain.agent.rings).assert_broken()


def test_an_aggregator_that_does_not_answer(cluster):
    aggregator = cluster.aggregator()
    aggregator.popen.send_signal(signal.SIGSTOP)
    try:
        exam = Exam("--only=aggregator", "--patience=0.3", *aggregator.client.where)
    finally:
        aggregator.popen.send_signal(signal.SIGCONT)
    exam.assert_broken(aggregator_connection="did not answer in time")


@pytest.mark.heavy
def test_a_full_spool(cluster):
    agent = ready_agent(cluster, f"unix:{cluster.folder}/nobody", "--spool-size", "1MB")
    job = Job(agent.rings).start()
    job.record(50000)
    job.finish()
    agent.wait_for_output("is full")
    Exam("--only=agent", "--rings", agent.rings).assert_broken(
        agent_delivery="cannot reach", agent_spool="is full"
    )


@pytest.mark.heavy
def test_wrong_tokens_and_wrong_tls(cluster):
    locked, folder = Locked(cluster), cluster.folder
    reader = locked.cli("read").where
    stranger = Certificate(folder, "another authority")
    for node, caller, expected in [
        ("right", locked.caller("ingest"), {}),
        ("token", Caller(locked.ca, new_token()), {"access": "refused"}),
        ("rights", locked.caller("read"), {"access": "ingest"}),
        ("authority", Caller(stranger, locked.tokens["ingest"]), {"delivery": "--tls-ca"}),
        ("plain", Caller(), {"delivery": "if it serves TLS"}),
    ]:
        agent = cluster.agent(locked.address, *caller.flags(folder), node=node)
        agent.wait_for_output("reading rings")
        flags = ["--only=agent,aggregator", "--rings", agent.rings]
        Exam(*flags, *reader).assert_broken(**{f"agent_{k}": v for k, v in expected.items()})
        if not expected:  # That the doctor has no credentials is no fault of the chain.
            assert "aggregator connection" in Exam(*flags).assert_broken().of("skipped")

    def own(caller):
        return Exam("--only=aggregator", *caller.cli(locked.address, folder).where)

    assert own(locked.caller("ingest")).of("ok")["aggregator access"].endswith("lets us ingest")
    own(Caller(locked.ca, new_token())).assert_broken(aggregator_access="refused")
    own(Caller(stranger)).assert_broken(aggregator_connection="--tls-ca")


@pytest.mark.heavy
def test_a_full_disk(disk, cluster):
    aggregator = cluster.aggregator(data=disk.path / "data")
    flags = ["--only=aggregator", *aggregator.client.where]
    disk.fill(leaving=1 << 20)
    wait_for(lambda: counter(aggregator.client, "disk_full"), "the state 'disk full'")
    Exam(*flags).assert_broken(aggregator_disk="is full")
    disk.make_room()
    wait_for(lambda: not counter(aggregator.client, "disk_full"), "the recovery")
    Exam(*flags).assert_broken()


def test_a_ring_and_a_store_of_a_newer_format(chain, tmp_path):
    job = Job(tmp_path / "made").start()
    job.finish()
    ring = files_in(job.rings)[0]
    with ring.open("r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", 1000))
    ring.rename(chain.agent.rings / ring.name)
    Exam("--rings", chain.agent.rings).assert_broken(agent_version="ring format 1000")
    (tmp_path / "FORMAT").write_text("commwatch store 1000\n")
    Exam("--only=aggregator", "--data", tmp_path).assert_broken(aggregator_store="format 1000")


def test_an_agent_of_a_later_release_than_its_aggregator(cluster):
    release = commwatch("--version").stdout.split()[1].encode()
    program = shutil.copy(BIN / "commwatch-aggregator", cluster.folder / "earlier")
    earlier = b"0".ljust(len(release) + 1, b"\0")
    program.write_bytes(program.read_bytes().replace(release + b"\0", earlier))
    flags = ["--data", cluster.folder / "data", "--listen", "127.0.0.1:0", "--http", "off"]
    address = cluster.start(program, *flags).wait_for_output(r"listening on (\S+)\n")[1]
    warnings = Exam("--rings", ready_agent(cluster, address).rings).assert_broken().of("warning")
    assert "its release, 0, is older than the agent's" in warnings["aggregator version"]
    warnings = Exam("--only=aggregator", "--server", address, "--rings", cluster.folder).of(
        "warning"
    )
    assert "its release is 0 and this program's is" in warnings["aggregator version"]


def test_a_notice_that_is_a_link_or_a_pipe_is_not_followed(chain, tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("kept")
    for plant in (lambda path: path.symlink_to(victim)), os.mkfifo:
        wait_for(lambda: not files_in(chain.agent.rings), "the last notice to go")
        plant(chain.agent.rings / ".agent")
        Exam("--only=agent", "--rings", chain.agent.rings).assert_broken()
    assert victim.read_text() == "kept"
