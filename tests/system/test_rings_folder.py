"""What another user of the node can put in the rings folder. The agent is root."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BIN, LIB, environment, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

WORKER, INTRUDER, AGENT = 61001, 61002, 61003
CAPACITY_AT, ID_AT, SLOT_SIZE = 16, 24, 128  # agent/collectors/ring_layout.h
OPS = 200


@contextlib.contextmanager
def acting_as(user):
    groups = os.getgroups()
    os.setgroups([])
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)


class Node:
    """A folder in memory that all can write to, as /dev/shm is, with `rings` to be made in it."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.rings = cluster, folder, folder / "rings"
        folder.chmod(0o1777)
        for path in LIB / "libcommwatch.so", Path(__file__).with_name("obedient_rank.py"):
            Path(shutil.copy(path, folder)).chmod(0o755)
        self.aggregator = cluster.aggregator()
        self.ranks = []

    def start_agent(self, *wrapper):
        flags = ["--server", self.aggregator.address, "--rings", self.rings]
        spool = self.cluster.folder / "spool"
        self.agent = self.cluster.start(*wrapper, BIN / "commwatch-agent", *flags, "--spool", spool)
        self.agent.wait_for_output("reading rings|error")

    def start_rank(self, user, job, rings=None, **variables):
        """A process of that user which has recorded OPS operations; `ring` is its file."""
        rings = rings or self.rings
        before = set(rings.glob("*.ring"))
        rank = subprocess.Popen(
            [sys.executable, "obedient_rank.py", "./libcommwatch.so", "0", "1"],
            env=environment(
                COMMWATCH_RINGS=rings, COMMWATCH_JOB=job, COMMWATCH_RING_SIZE="64K", **variables
            ),
            **dict(cwd=self.folder, user=user, group=user, extra_groups=[]),
            **dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0),
        )
        self.ranks.append(rank)
        rank.stdin.write(b"%d\n" % OPS)
        assert rank.stdout.readline() == b"done\n"
        (rank.ring,) = set(rings.glob("*.ring")) - before
        return rank

    def ring_elsewhere(self, user, job):
        """A finished job's ring, in a folder of that user's own."""
        rank = self.start_rank(user, job, self.folder / job)
        rank.communicate(timeout=60)
        return rank.ring

    def wait_for_job(self, job):
        wait_for(lambda: (self.aggregator.client.job(job) or {}).get("ops") == OPS, job)

    def assert_serves_others(self):
        self.start_rank(WORKER, "honest")
        self.wait_for_job("honest")
        assert self.agent.popen.poll() is None


@pytest.fixture
def node(cluster):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        started = Node(cluster, Path(folder))
        yield started
        for rank in started.ranks:
            rank.kill()
            rank.wait()
        cluster.close()


def test_links_and_pipes_lead_nowhere(node):
    foreign, shared = node.ring_elsewhere(WORKER, "foreign"), node.ring_elsewhere(WORKER, "shared")
    shared.chmod(0o666)  # Or else the kernel may forbid the hard link.
    notes = foreign.with_name("notes")
    notes.write_text("precious")
    notes.chmod(0o666)
    before = {path: path.read_bytes() for path in (foreign, shared, notes)}
    node.start_agent()
    with acting_as(INTRUDER):
        (node.rings / "soft.ring").symlink_to(foreign)
        (node.rings / "soft.ring-new").symlink_to(notes)
        (node.rings / "folder.ring").symlink_to(foreign.parent)
        (node.rings / ".agent").symlink_to(notes)
        (node.rings / ".doctor").touch()
        (node.rings / "hard.ring").hardlink_to(shared)
        (node.rings / "hard-notes.ring").hardlink_to(notes)
        os.mkfifo(node.rings / "pipe\x1b[2J\x9b.ring")
    wait_for(lambda: node.agent.output().count("leaving it") == 6, "a warning for each")
    node.assert_serves_others()
    assert [row["job"] for row in node.aggregator.client.view("jobs")] == ["honest"]
    assert {path: path.read_bytes() for path in before} == before
    assert r"pipe\x1b[2J\u009b.ring" in node.agent.output()


@pytest.mark.parametrize("place", ["rings", "above/foreign"])
def test_the_folder_is_not_reached_through_a_strangers_link(node, place):
    foreign = node.ring_elsewhere(WORKER, "foreign")
    node.rings = node.folder / place
    link = node.folder / Path(place).parts[0]
    target = foreign.parent if place == "rings" else node.folder
    with acting_as(INTRUDER):
        link.symlink_to(target)
    node.start_agent()
    assert node.agent.popen.wait(timeout=60) == 1
    assert f"symbolic link of user {INTRUDER}" in node.agent.output() and foreign.exists()

    os.lchown(link, 0, 0)
    node.start_agent()
    node.wait_for_job("foreign")


def test_the_folders_owner_cannot_swap_it_for_a_link(node):
    foreign = node.ring_elsewhere(WORKER, "foreign")
    with acting_as(INTRUDER):
        node.rings.mkdir()
        node.rings.chmod(0o1777)
    node.start_agent()
    assert f"user {INTRUDER} owns" in node.agent.output()
    node.agent.popen.send_signal(signal.SIGSTOP)
    with acting_as(INTRUDER):
        node.rings.rename(node.folder / "aside")
        node.rings.symlink_to(foreign.parent)
    node.agent.popen.send_signal(signal.SIGCONT)
    node.agent.wait_for_output(f"symbolic link of user {INTRUDER}")
    with acting_as(INTRUDER):
        node.rings.unlink()
    wait_for(lambda: node.rings.exists() and node.rings.stat().st_mode & 0o1000, "a new folder")
    node.assert_serves_others()
    assert foreign.exists() and not node.aggregator.client.job("foreign")


@pytest.mark.parametrize("how", ["plain", "set-group-id", "link"])
def test_no_user_can_touch_anothers_ring(node, how):
    with acting_as(0 if how == "plain" else INTRUDER):
        folder = node.folder / "home" / "rings" if how == "link" else node.rings
        folder.mkdir(parents=True)
        folder.chmod(0o1777 if how == "plain" else 0o3777)
        if how == "link":
            node.rings.symlink_to(folder)
    ring = node.start_rank(WORKER, "honest").ring
    assert f"{struct.unpack_from('<Q', ring.read_bytes(), ID_AT)[0]:x}" not in ring.name
    attempts = [ring.read_bytes, lambda: os.truncate(ring, 0), lambda: ring.chmod(0o666)]
    for attempt in attempts + [ring.unlink] * (how == "plain"):
        with acting_as(INTRUDER), pytest.raises(PermissionError):
            attempt()


def test_an_operator_can_admit_an_agent_by_its_group(node):
    node.rings.mkdir()
    os.chown(node.rings, 0, AGENT)
    node.rings.chmod(0o3777)
    ring = node.start_rank(WORKER, "honest").ring
    with acting_as(AGENT):
        ring.open("r+b").close()
    with acting_as(INTRUDER), pytest.raises(PermissionError):
        ring.read_bytes()


def test_rings_that_are_cut_or_hollow_cost_little(node):
    huge = node.ring_elsewhere(INTRUDER, "huge")
    node.start_agent()
    cut, hollowed = (node.start_rank(INTRUDER, job) for job in ("cut", "hollowed"))
    node.wait_for_job("cut")
    node.wait_for_job("hollowed")
    with acting_as(INTRUDER):
        os.truncate(cut.ring, 0)
        size = hollowed.ring.stat().st_size
        os.truncate(hollowed.ring, size + (1 << 40))
        with huge.open("r+b") as file:
            file.seek(CAPACITY_AT)
            file.write(struct.pack("<Q", 1 << 23))
            file.truncate(size + (SLOT_SIZE << 23))
        huge = huge.rename(node.rings / "huge.ring")
    node.agent.wait_for_output("huge.ring: it is a sparse file")
    node.agent.wait_for_output("has become a sparse file")
    wait_for(lambda: node.aggregator.client.job("cut")["dropped"], "the cut to show as a loss")
    node.assert_serves_others()
    assert huge.stat().st_blocks * 512 < 2 * size


@pytest.mark.heavy
def test_a_flood_of_files_leaves_room_for_others(node):
    node.start_agent("prlimit", "--nofile=200")  # Room for 25 rings.
    model = node.ring_elsewhere(INTRUDER, "flood").read_bytes()
    with acting_as(INTRUDER), contextlib.ExitStack() as held:
        for number in range(40):
            file = held.enter_context((node.rings / f"{number}.draft").open("wb", buffering=0))
            file.write(model)
            fcntl.lockf(file, fcntl.LOCK_EX)
            os.rename(file.name, node.rings / f"{number}.ring")
        held = held.pop_all()
    with held:
        node.agent.wait_for_output(f"user {INTRUDER} has the limit of 12 rings open")
        with acting_as(INTRUDER):
            for number in range(20_000):
                os.mkfifo(node.rings / f"junk-{number}.ring")
        node.assert_serves_others()
        assert len(os.listdir(f"/proc/{node.agent.popen.pid}/fd")) < 100
    assert node.agent.output().count("\n") < 50
    wait_for(lambda: not list(node.rings.glob("[0-9].ring")), "those that waited to be read")


def test_a_jobs_log_is_read_only_so_far(node):
    log = node.folder / "nccl.log"
    with acting_as(INTRUDER):
        line = "host:{pid}:{0} [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC\n"
        file = log.open("w")
    rank = node.start_rank(INTRUDER, "loud", NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=log)
    with file:
        file.writelines(line.format(thread, pid=rank.pid) for thread in range(200_000))
    node.start_agent()
    node.wait_for_job("loud")
    rank.communicate(timeout=60)
    wait_for(lambda: not rank.ring.exists(), "the ring's end")
    counts = Path(f"/proc/{node.agent.popen.pid}/io").read_text()
    assert 1 << 20 < int(re.search(r"rchar: (\d+)", counts)[1]) < log.stat().st_size / 2


def test_the_store_its_socket_and_the_spool_are_private(node):
    node.start_agent()
    assert (node.cluster.folder / "spool").stat().st_mode & 0o77 == 0
    assert (node.cluster.folder / "data").stat().st_mode & 0o77 == 0
    store = node.folder / "store"
    store.mkdir(0o755)
    umask = os.umask(0)
    try:
        node.cluster.aggregator(data=store)
    finally:
        os.umask(umask)
    with acting_as(INTRUDER), socket.socket(socket.AF_UNIX) as client:
        with pytest.raises(PermissionError):
            client.connect(str(store / "socket"))
        with pytest.raises(PermissionError):
            (store / "db" / "CURRENT").read_text()
