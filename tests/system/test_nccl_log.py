"""NCCL's INFO log, and the matrix that follows it. Logs are generated, except for the corpus's."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

import nccl_host
import pytest
from harness import BIN, LIB, wait_for, write_events
from nccl_files import MB, Inspected, Logged, along
from planted import collective, group, op, pick, transfer

RANKS = [0, 1, 2, 3]
RINGS = [[0, 1, 2, 3], [0, 3, 2, 1], [0, 1, 3, 2], [0, 1, 2, 3]]
IN_ORDER = [[0, 1, 2, 3]]


def sizes(rows):
    return {(row["src"], row["dst"]): row["size_mb"] for row in rows}


def transports(rows):
    return {(row["src"], row["dst"]): row["transport"] for row in rows}


def by_host(cells, network="rdma"):
    return {(src, dst): "p2p" if src // 2 == dst // 2 else network for src, dst in cells}


def world():
    return Logged(4).set_up(0, RANKS, RINGS).connect(RANKS, RINGS)


@pytest.fixture
def events(tmp_path):
    """One operation of 8 MB in the group "g", and any further lines."""

    def write(ranks=RANKS, more=(), **fields):
        ops = collective(0, 10, dict.fromkeys(ranks, 2), bytes=8 * MB, **fields)
        return write_events(tmp_path / "events.jsonl", [group(ranks), *ops, *more])

    return write


def test_a_real_log_of_two_nodes(imported, corpus, events):
    path = corpus / "nccl/debug-log-2node-ib-pxn/all_reduce.log"
    job = imported(path)
    assert not job.warnings
    places = [(rank, f"node0{1 + rank // 4}", rank % 4) for rank in range(8)]
    assert pick(job("ranks"), "rank", "host", "device") == places
    assert pick(job("groups"), "group", "ranks") == [("0xfc119181e70bb2ba", list(range(8)))]
    links = job("links")
    assert sum(len(row["channels"]) for row in links if row["via"] == "P2P/CUMEM") == 120
    sends = [row for row in links if row["transport"] == "rdma"]
    assert sum(len(row["channels"]) for row in sends) == 32
    assert sum(len(row["channels"]) for row in sends if row["relay"] is not None) == 16

    orders = re.findall(r"Channel \d+/08 :(.*)", path.read_text())
    rings = [[int(rank) for rank in order.split()] for order in orders]
    cells = job.more(events(list(range(8))))("matrix")
    assert sizes(cells) == pytest.approx(along(rings, range(8), 14))
    for row in cells:
        assert row["transport"] == ("p2p" if row["src"] // 4 == row["dst"] // 4 else "rdma")


def test_a_real_excerpt_of_one_rank(imported, corpus):
    links = imported(corpus / "nccl/debug-log-coll-excerpt")("links", "--rank", 0)
    assert pick(links, "src", "dst_local_rank", "transport")[0] == (0, 1, "shm")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("example-profiler-p2p-ring/trace.json", "example profiler"),
        ("example-profiler-net-allreduce/trace-excerpt.json", "example profiler"),
        ("plugin-events-4gpu-late-ranks/events.jsonl", "another NCCL profiler plugin"),
        ("ras-rccl-text/healthy.txt", "RAS"),
        ("ras-rccl-text/incomplete-rank6.txt", "RAS"),
    ],
)
def test_other_real_files_are_named_for_what_they_are(imported, corpus, name, words):
    assert words in imported(corpus / "nccl" / name, status=1).message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('nccl_bus_bandwidth_gbs{node="a",nranks="8"} 81.5\n', "Prometheus"),
        ("a:1:1 [0] NCCL INFO AllReduce: opCount 9 count 10\n", "must include INIT"),
        ('{\n "header": {\n  "n_ranks": 8},\n "metadata": {"dump_timestamp_us": 1}}\n', "jq -c"),
    ],
)
def test_what_cannot_be_used_says_why(imported, tmp_path, text, words):
    (tmp_path / "file").write_text(text)
    assert words in imported(tmp_path / "file", status=1).message


@pytest.mark.parametrize("log_first", [False, True])
def test_cells_follow_the_rings_also_after_an_export(imported, tmp_path, events, log_first):
    first, second = (world().save(tmp_path / "log"), events())[:: 1 if log_first else -1]
    job = imported(first).more(second)
    cells = job("matrix")
    assert sizes(cells) == along(RINGS, RANKS, 12)
    assert transports(cells) == by_host(sizes(cells))
    assert set(pick(cells, "basis", "pattern", "time_ms", "count")) == {("modelled", "ring", 2, 1)}
    assert pick(job("groups"), "group") == ["g"] and len(job("attempts")) == 1
    (tmp_path / "export").write_text(job.client.run("export", job.name).stdout)
    again = imported(tmp_path / "export")
    assert [again("matrix"), again("links")] == [cells, job("links")]


def test_chains_trees_messages_and_other_libraries(imported, tmp_path, events):
    more = collective(1, 20, [2] * 4, kind="broadcast", bytes=8 * MB, peer=0)
    more += collective(2, 30, [2] * 4, kind="all_gather", bytes=8 * MB, name="MPI_Allgather")
    more += [op(1, 0, 40, 41, "send", peer=2, bytes=MB)]
    job = imported(world().save(tmp_path / "log"), events(more=more, algorithm="TREE/LL"))
    star = {pair: 8 for rank in (1, 2, 3) for pair in ((0, rank), (rank, 0))}
    assert sizes(job("matrix", "--op", "all_reduce")) == star
    chain = {pair: size for pair, size in along(RINGS, RANKS, 8).items() if pair[1] != 0}
    assert sizes(job("matrix", "--op", "broadcast")) == chain
    assert pick(job("matrix", "--op", "send"), "transport", "basis") == [("rdma", "measured")]
    others = job("matrix", "--op", "all_gather")
    assert transports(others) == dict.fromkeys(along(IN_ORDER, RANKS, 6))


def test_hops_that_were_measured_are_not_modelled_too(imported, tmp_path, events):
    more = [transfer(1, 0, 8, 9, peer, 5 * MB, "rdma") for peer in (2, 3)]
    job = imported(events(more=more))
    assert sizes(job("matrix", "--rank", 1)) == {(0, 1): 12, (1, 2): 5, (1, 3): 5}
    cells = [row for row in job.more(world().save(tmp_path / "log"))("matrix") if row["src"] == 1]
    expected = [(0, 3, "modelled"), (2, 5, "measured"), (3, 5, "measured")]
    assert pick(cells, "dst", "size_mb", "basis") == expected


def test_prefixes_and_the_jobs_own_output_change_nothing(imported, tmp_path):
    plain = imported(world().save(tmp_path / "plain"))("links")
    prefixes = ["[default0]:", "1: [2026-01-02 03:04:05] ", "[1,2]<stdout>:", "\x1b[36m"]
    text = world().text(prefixes.__getitem__).replace("\n", " \r\n")
    text = re.sub(r"1: \[2026[^]]*] (?=.*Channel)", "loss 0.25", text)
    (tmp_path / "job.out").write_text("step 1, and no newline\n" * 9000 + text)
    assert imported(tmp_path / "job.out")("links") == plain
    for rank, lines in enumerate(world().lines):
        (tmp_path / f"nccl.{rank}").write_text("".join(lines))
    assert imported(*tmp_path.glob("nccl.*"))("links") == plain


def test_a_ring_that_is_cut_short_is_completed_from_the_connections(imported, tmp_path, events):
    log = Logged(4).set_up(0, RANKS, RINGS, shown=2)
    job = imported(log.save(tmp_path / "log"), events())
    assert sizes(job("matrix", "--rank", 3))[3, 0] == 12 and "members' order" in job.said("matrix")
    job.more(log.connect(RANKS, RINGS).save(tmp_path / "log"))
    assert sizes(job("matrix")) == along(RINGS, RANKS, 12)


def test_an_old_log_names_a_communicator_only_at_the_end(imported, tmp_path, events):
    log = Logged(4).set_up(0, RANKS, RINGS, origin="", names_start=False)
    cells = imported(log.save(tmp_path / "log"), events())("matrix")
    assert sizes(cells) == along(RINGS, RANKS, 12)
    assert transports(cells) == by_host(sizes(cells), "tcp")


def test_rccl_names_the_communicator_on_each_line(imported, tmp_path):
    log = Logged(2).set_up(0, [0, 1], [[0, 1]]).set_up(1, [0, 1], [[0, 1]])
    log.say(0, "Channel 00/0 : 0[c000] -> 1[22000] via P2P/IPC comm 0x5500 nRanks 02")
    links = [row for row in imported(log.save(tmp_path / "log"))("links") if row["via"]]
    assert pick(links, "group", "via") == [("0xc0ffee00c0ffee00", "P2P/IPC")]


def test_splits_whose_connections_could_be_anyones(imported, tmp_path):
    """Rank 0 connects to place 1 in both of its splits, and the lines do not say in which."""
    log, pairs = Logged(4).set_up(0, RANKS, RINGS), [[0, 1], [2, 3], [0, 2], [1, 3]]
    for index, pair in enumerate(pairs):
        origin = f"parent 0x5500 splitCount {1 + index // 2} color {index % 2} key 0"
        log.set_up(1 + index // 2, pair, [[0, 1]], origin)
    lines = []
    for index, pair in enumerate(pairs):
        log.connect(pair, [[0, 1]])
        lines += collective(0, 9, dict.fromkeys(pair, 2), bytes=MB, group=f"pair-{index}")
    job = imported(log.save(tmp_path / "log"))
    assert sorted(pick(job("groups"), "ranks")) == sorted([RANKS, *pairs])
    assert {row["group"] for row in job("links", "--rank", 0) if row["via"]} >= {None}
    cells = job.more(write_events(tmp_path / "events", lines))("matrix")
    assert len(cells) == 8 and transports(cells) == by_host(sizes(cells))


def test_twins_with_other_rings_are_told_apart_by_id_alone(imported, tmp_path, events):
    log = world().set_up(1, RANKS, [[0, 2, 1, 3]]).save(tmp_path / "log")
    assert sizes(imported(log, events())("matrix")) == along(IN_ORDER, RANKS, 12)
    named = events(group="0xc0ffee00c0ffee01")
    assert sizes(imported(log, named)("matrix")) == along([[0, 2, 1, 3]], RANKS, 12)


def test_the_log_gives_inspector_its_rings_and_ranks(imported, tmp_path):
    planted, log = Inspected(4, per_host=2), world()
    planted.pid = log.pids.__getitem__
    planted.collective(planted.comm(1, [1, 3]), size=8 * MB)
    planted.save(tmp_path, [1, 3])
    log.set_up(1, [1, 3], [[0, 1]]).connect([1, 3], [[0, 1]]).save(tmp_path / "job.out")
    job = imported(tmp_path)
    assert not job.warnings
    assert transports(job("matrix")) == {(1, 3): "rdma", (3, 1): "rdma"}


def test_a_log_of_another_size_adds_no_ranks_to_an_attempt(imported, tmp_path):
    job = imported(Inspected(2).train(1).save(tmp_path / "inspector"))
    job.more(world().save(tmp_path / "log"))
    assert sorted(pick(job("attempts"), "ranks", "ops")) == [(2, 6), (4, 0)]


@pytest.mark.heavy
def test_a_growing_log_is_followed_through_a_restart(cluster, tmp_path, events):
    aggregator, path = cluster.aggregator(), tmp_path / "watched/slurm-7.out"
    flags = ["--server", aggregator.address, "--spool", tmp_path / "spool", "--job", "j"]
    flags += ["--watch", path.parent, "--watch-patience", 0.3]
    log = Logged(4).set_up(0, RANKS, RINGS)
    before = log.save(path).read_text()
    shutil.copy(events(), path.parent)

    def shows(read, expected):
        return lambda: aggregator.client.job("j") and read(view("matrix", "j")) == expected

    view, expected = aggregator.client.view, along(RINGS, RANKS, 12)
    agent = cluster.start(BIN / "commwatch-agent", *flags)
    wait_for(shows(sizes, expected), "the rings")
    agent.stop()
    log.lines = [[] for _ in RANKS]
    path.write_text(before + log.connect(RANKS, RINGS).text() + "a progress bar")
    agent = cluster.start(BIN / "commwatch-agent", *flags)
    wait_for(shows(transports, by_host(expected)), "the links")
    assert "warning" not in agent.output()


# Writes its part of the log where NCCL would, and then runs as any job on the C API.
LIVE = """
import os, runpy, socket, sys
from nccl_files import Logged

log = Logged(2, per_host=1)
log.pids[0] = os.getpid()
log.set_up(0, [0, 1], [[0, 1]]).connect([0, 1], [[0, 1]])
os.chdir(sys.argv[1])
name = f"nccl-{socket.gethostname().split('.')[0]}-{os.getpid()}"
with open(name if sys.argv[2] == "file" else "elsewhere", "w") as file:
    file.write(log.text())
if sys.argv[2] == "link":
    os.symlink("elsewhere", name)
if sys.argv[2] == "pipe":
    os.mkfifo(name)
runpy.run_module("api_job", run_name="__main__")
"""


def run_live(local, folder, kind, **settings):
    env = {"PYTHONPATH": Path(__file__).parent, "LD_LIBRARY_PATH": LIB, "RANK": 0, "WORLD_SIZE": 2}
    env |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": folder / "nccl-%h-%p"} | settings
    command = [sys.executable, "-c", LIVE, folder, kind]
    local.run("run", "--job", "j", "--", *command, env=env, input="\n")
    assert pick(local.view("attempts", "j"), "ops") == [10]
    return [row for row in local.view("links", "j") if row["via"]]


def test_a_live_job_brings_its_own_lines(local, tmp_path):
    assert pick(run_live(local, tmp_path, "file"), "src", "transport") == [(0, "rdma")]


@pytest.mark.heavy
@pytest.mark.parametrize(("kind", "level"), [("link", "INFO"), ("pipe", "INFO"), ("file", "WARN")])
def test_a_live_job_leads_the_agent_to_nothing_else(local, tmp_path, kind, level):
    assert run_live(local, tmp_path, kind, NCCL_DEBUG=level) == []


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_live_job_cannot_name_another_users_file(local, tmp_path, monkeypatch):
    giving = LIVE.replace("runpy.run_module", "os.chown(name, 12345, -1)\nrunpy.run_module")
    monkeypatch.setitem(globals(), "LIVE", giving)
    assert run_live(local, tmp_path, "file") == []


@pytest.mark.heavy
@pytest.mark.parametrize("log_first", [False, True])
def test_an_imported_log_joins_the_live_attempt(local, tmp_path, log_first):
    path = Logged(2, per_host=1).set_up(0, [0, 1], [[0, 1]]).save(tmp_path / "log")
    if log_first:
        local.run("import", path, "--job", "j")
    run_live(local, tmp_path, "link")
    if not log_first:
        local.run("import", path, "--job", "j")
    assert pick(local.view("attempts", "j"), "ops") == [10]
    assert pick(local.view("links", "j"), "src", "ring_channels") == [(0, [0]), (1, [0])]


# A rank of the plugin's job, whose ring is 0 2 1 3 by its log. Only pairs share a host.
WITH_PLUGIN = """
import os, sys
import nccl_job
from nccl_files import Logged

rank, ranks, rings = int(os.environ["RANK"]), [0, 1, 2, 3], [[0, 2, 1, 3]]
log = Logged(4)
log.pids[rank] = os.getpid()
log.set_up(0, ranks, rings, f"commId {nccl_job.WORLD_ID:#x} ").connect(ranks, rings)
for pair in [0, 1], [2, 3]:
    log.set_up(1, pair, [[0, 1]], f"commId {nccl_job.PAIR_ID + pair[0] // 2:#x} ")
    log.connect(pair, [[0, 1]])
with open(os.environ["NCCL_DEBUG_FILE"].replace("%p", str(os.getpid())), "w") as file:
    file.writelines(log.lines[rank])
nccl_job.Rank.send = lambda *_: None
nccl_job.main()
"""


@pytest.mark.heavy
def test_the_plugins_operations_follow_the_log(local, tmp_path):
    plan = json.dumps({"begin_ns": time.monotonic_ns() - 10**9, "steps": 5})
    env = {"PYTHONPATH": Path(__file__).parent, "WORLD_SIZE": 4}
    env |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": tmp_path / "nccl.%p"}
    launch = 'for rank in 0 1 2 3; do env RANK=$rank "$@" & done; wait'
    rank = [f"LD_PRELOAD={nccl_host.HOST}", sys.executable, "-c", WITH_PLUGIN, plan]
    local.run("run", "--job", "j", "--", "sh", "-c", launch, "sh", *rank, env=env)
    # Five all-reduces of 4 MB in each group.
    expected = along([[0, 2, 1, 3]], RANKS, 30) | dict.fromkeys(
        [(0, 1), (1, 0), (2, 3), (3, 2)], 20
    )
    rows = local.view("matrix", "j", "--op", "all_reduce")
    assert sizes(rows) == expected
    assert transports(rows) == by_host(expected)


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_lines_may_end_in_any_way(imported, tmp_path, events, ending):
    (path := tmp_path / "job.log").write_text(world().text(), newline=ending)
    job = imported(events()).more(path)
    assert sizes(job("matrix")) == pytest.approx(along(RINGS, RANKS, 12))
