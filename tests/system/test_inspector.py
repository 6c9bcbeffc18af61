"""NCCL Inspector's logs, imported and followed. They are generated, except for the corpus's."""

import gzip
import json
import random
import re
import signal

import kineto_traces
import pytest
from harness import BIN, wait_for
from nccl_files import EPOCH_US, MB, Inspected, in_batches, text_of
from planted import pick

VIEWS = ["op-stats", "durations", "matrix", "groups", "slow-cards"]


def members(job):
    return sorted(pick(job("groups"), "ranks"))


def dropped(job):
    return job.client.job(job.name)["dropped"]


def pids(job):
    return job.by_rank("ranks", "pid")


@pytest.mark.parametrize("name", ["nccl-2.28.9.log", "nccl-2.30.7-verbose.log"])
def test_inspectors_own_bandwidths_follow(imported, corpus, tmp_path, name):
    path = corpus / "nccl/inspector-format-samples" / name
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    job = imported(path)
    assert not job.warnings
    for row, line in zip(job("ops"), lines, strict=True):
        assert (row["group"], row["op"]) == ("0xabc", "all_reduce")
        algorithm = row["bytes"] / row["elapsed_ms"] / 1e6
        assert algorithm == pytest.approx(line["coll_perf"]["coll_algobw_gbs"])
    # The bus bandwidth is that of a link, once all members show the transit time.
    for rank in range(1, 8):
        for line in lines:
            line["header"]["rank"], line["metadata"]["pid"] = rank, rank
        (tmp_path / f"{rank}.log").write_text(text_of(lines))
    bus = lines[0]["coll_perf"]["coll_busbw_gbs"]
    assert pick(job.more(tmp_path)("matrix"), "bandwidth_gb_s") == pytest.approx([bus] * 8)


@pytest.mark.parametrize("verbose", [False, True])
def test_sizes_and_waits(imported, tmp_path, verbose):
    planted = Inspected(4, verbose=verbose)
    for function in "AllGather", "ReduceScatter", "AllReduce":
        planted.compute(lambda rank: 7000 if rank == 2 else 5000)
        planted.collective(planted.world, function, size=MB)
    job = imported(planted.save(tmp_path))
    assert not job.warnings and dropped(job) == 0
    sizes = [("all_gather", 4 * MB), ("reduce_scatter", 4 * MB), ("all_reduce", MB)]
    assert pick(job("ops", "--rank", 0), "op", "bytes") == sizes
    assert pick(job("durations"), "transit_ms", "wait_ms") == [(3, 6), (3, 6), (3, 0), (3, 6)]
    assert pick(job("slow-cards"), "rank")[0] == 2
    assert pick(job("matrix"), "size_mb", "bandwidth_gb_s") == [(7.5, 2.5)] * 4
    assert job("incidents") == []
    assert job("report")
    # Without verbose mode nothing says when the device was busy.
    assert pick(job("overlap", "--rank", 0), "communication_us") == [9000 if verbose else None]


def test_a_start_is_the_earliest_that_the_polled_times_allow(imported, tmp_path):
    planted = Inspected(2)
    planted.collective(planted.world)
    planted.collective(planted.world, coll_timing_source="collective_cpu")
    trace = planted.lines[0][0]["coll_perf"]["event_trace_ts"]
    trace["kernel_events"][0]["kernel_start_ts"] += 700
    job = imported(planted.save(tmp_path))
    lines = map(json.loads, job.client.run("export", job.name).stdout.splitlines())
    first = next(line for line in lines if line["type"] == "op" and line["rank"] == 0)
    assert int(first["start_ns"]) == (EPOCH_US + 9) * 1000
    assert dict(pick(job("ops", "--rank", 0), "seq", "elapsed_ms")) == {0: 1, 1: None}


@pytest.mark.parametrize("lost_share", [0, 0.05])
@pytest.mark.parametrize("slow_rank", [None, 5])
def test_the_slow_rank_alone_is_blamed(imported, tmp_path, slow_rank, lost_share):
    planted = Inspected(8).train(120, slow_rank, slow_from=50)
    chance, lost = random.Random(1), 0
    for lines in planted.lines:
        kept = [line for line in lines[3:-3] if chance.random() >= lost_share]
        lost += len(lines) - 6 - len(kept)
        lines[3:-3] = kept
    del planted.lines[1][-30:]  # A log that ends early is no hang.
    job = imported(planted.save(tmp_path))
    blamed = pick(job("incidents"), "kind", "ranks")
    assert blamed == ([] if slow_rank is None else [("slow_rank", [5])])
    assert lost - 30 * (lost > 0) <= dropped(job) <= lost


@pytest.mark.parametrize("slow_rank", [None, 5])
def test_without_starts_the_report_hints_at_the_slow_rank_alone(imported, tmp_path, slow_rank):
    planted = Inspected(8, verbose=False).train(30, slow_rank)
    del planted.lines[4][9::4]  # Its partner seems to wait less.
    job = imported(planted.save(tmp_path))
    report = job.client.run("report", job.name).stdout
    hints = re.findall(r"Rank (\d+) \S+ may be a slow card", report)
    assert hints == ([] if slow_rank is None else ["5"])
    assert "pipeline" not in report
    assert "no start times" in job.client.run("incidents", job.name).stderr


def test_a_sparse_log_clears_no_rank_that_is_always_last(imported, tmp_path):
    """Inspector 2.28 keeps only the latest operation of each dump."""
    planted = Inspected(4, verbose=False)
    for _ in range(400):
        planted.compute(lambda rank: 25_000 if rank == 2 else 20_000)
        planted.collective(planted.world)
    planted.lines = [lines[::20] for lines in planted.lines]
    job = imported(planted.save(tmp_path))
    report = job.client.run("report", job.name).stdout
    assert re.findall(r"Rank (\d+) .* nearly always last", report) == ["2"]
    assert "No slow card" not in report


def test_a_trace_of_the_same_ranks_is_an_attempt_of_its_own(imported, tmp_path):
    Inspected(4).train(3).save(tmp_path)
    traces = kineto_traces.play({kineto_traces.WORLD: range(4)}, range(2))
    kineto_traces.write_traces(tmp_path, traces)
    job = imported(tmp_path)
    assert pick(job("attempts"), "ops") == [4 * 3 * 3, 4 * 2]
    assert "kept apart" in job.client.run("report", job.name).stderr


def test_hosts_that_are_named_by_address_stay_apart(imported, tmp_path):
    planted = Inspected(4, per_host=2)
    planted.host, planted.pid = lambda rank: f"10.0.0.{rank // 2}", lambda rank: 70 + rank % 2
    job = imported(planted.train(1).save(tmp_path))
    assert not job.warnings
    assert job.by_rank("ranks", "host") == {rank: planted.host(rank) for rank in range(4)}


def test_gaps_and_stated_drops_count_once(imported, tmp_path):
    planted = Inspected(2)
    for _ in range(10):
        planted.collective(planted.world)
        planted.collective(planted.world, "AllGather")
    del planted.lines[0][4:7], planted.lines[1][4:6], planted.lines[1][-3:]
    planted.lines[1] = in_batches(planted.lines[1], dropped=5)
    job = imported(planted.save(tmp_path))
    assert job.by_rank("ranks", "dropped") == {0: 3, 1: 5}
    assert dropped(job.more(tmp_path)) == 8


def test_every_way_of_saving_gives_the_same(imported, tmp_path):
    plain = imported(Inspected(4).train(5).save(tmp_path / "plain"))
    planted = Inspected(4).train(5)
    spaced = "".join(json.dumps(line) + "\r\n" for line in planted.lines[0])
    (tmp_path / "a").write_text("\ufeff" + spaced.rstrip())
    (tmp_path / "b.gz").write_bytes(gzip.compress(text_of(in_batches(planted.lines[1])).encode()))
    (tmp_path / "joined").write_text(text_of(planted.lines[2] + planted.lines[3]), newline="\r")
    job = imported(*(tmp_path / name for name in ("a", "b.gz", "joined")))
    assert not job.warnings
    assert [job(view) for view in VIEWS] == [plain(view) for view in VIEWS]
    job.more(tmp_path)
    assert [job(view) for view in VIEWS] == [plain(view) for view in VIEWS]


def test_lines_after_a_broken_header_go_to_no_communicator(imported, tmp_path):
    planted = Inspected(2)
    other = planted.comm(1, [0, 1])
    for comm in planted.world, other, planted.world:
        planted.collective(comm)
    lines = text_of(in_batches(planted.lines[0])).splitlines(keepends=True)
    lines[3] = lines[3][:60] + "\n"
    (tmp_path / "cut.log").write_text("".join(lines) + lines[-1][:30])
    job = imported(tmp_path)
    assert pick(job("ops"), "group", "seq") == [(planted.world.id, 0), (planted.world.id, 1)]
    assert job.warned("cut.log:4") and job.warned("cut.log:6", "no header")
    assert job.warned("cut.log:10", "cut short") and dropped(job) == 2


def test_messages_are_paired_until_one_is_missing(imported, tmp_path):
    planted = Inspected(4)
    planted.collective(planted.world)
    stages = planted.comm(1, [1, 3])
    for _ in range(3):
        planted.message(stages, 1, 3, size=2 * MB)
        planted.message(stages, 3, 1)
    del planted.lines[3][3]
    job = imported(planted.save(tmp_path))
    cells = pick(job("matrix", "--op", "send"), "src", "dst", "size_mb", "basis")
    assert cells == [(1, 3, 6, "measured"), (3, 1, 3, "measured")]
    sends = job("ops", "--op", "send", "--rank", 1)
    assert pick(sends, "seq", "peer", "members_seen") == [(0, 3, 2), (1, 3, 1), (2, 3, 1)]
    assert dropped(job) == 1


def without_world(size=8, tp=4):
    """Inspector leaves out small operations, which may be all that the world has."""
    planted = Inspected(size)
    for comms in planted.grid(tp):
        for comm in comms:
            planted.collective(comm)
    return planted


def test_ranks_follow_from_the_smaller_communicators(imported, tmp_path):
    planted = without_world(16, tp=2)
    planted.lines = [json.loads(json.dumps(own).replace("node0", "node9")) for own in planted.lines]
    job = imported(planted.save(tmp_path))
    assert pids(job) == {rank: planted.pid(rank) for rank in range(16)}
    assert job.warned("no communicator of all ranks")


def test_hosts_that_are_imported_apart_agree(imported, tmp_path):
    planted = without_world(12)
    job = imported(planted.save(tmp_path / "2", range(8, 12)))
    job.more(planted.save(tmp_path / "0", range(4))).more(planted.save(tmp_path / "1", range(4, 8)))
    assert pids(job) == {rank: planted.pid(rank) for rank in range(12)}
    assert [1, 5, 9] in members(job) and len(job("attempts")) == 1


def test_a_lone_file_without_a_world_takes_the_rank_given(imported, tmp_path):
    planted = without_world()
    planted.save(tmp_path)
    assert imported(planted.path(tmp_path, 6)).warned("--rank")
    job = imported(planted.path(tmp_path, 6), "--rank", 6)
    assert not job.warnings
    assert members(job.more(planted.path(tmp_path, 2), "--rank", 2)) == [[2], [2, 6], [6]]
    assert "one process" in imported(tmp_path, "--rank", 6, status=2).message


def test_one_process_may_hold_every_rank(imported, tmp_path):
    planted = Inspected(4)
    planted.pid = lambda rank: 77
    planted.collective(planted.world)
    assert pids(imported(planted.save(tmp_path))) == dict.fromkeys(range(4), 77)


def test_each_launch_is_an_attempt(imported, tmp_path):
    Inspected(4, launch=1).train(2).save(tmp_path)
    job = imported(Inspected(4).train(3).save(tmp_path))
    assert pick(job("attempts"), "attempt", "ops") == [(1, 36), (2, 24)]


def watch(cluster, aggregator, folder):
    flags = ["--server", aggregator.address, "--spool", folder.with_suffix(".spool")]
    flags += ["--watch", folder, "--job", "live", "--watch-patience", 0.5]
    agent = cluster.start(BIN / "commwatch-agent", *flags)
    agent.wait_for_output("watching")
    return agent


def wait_for_ops(client, count):
    wait_for(lambda: (client.job("live") or {}).get("ops") == count, f"{count} operations")


def test_files_are_followed_through_restarts_and_rotation(cluster, tmp_path):
    aggregator, folder = cluster.aggregator(), tmp_path / "watched"
    planted = Inspected(2)
    for _ in range(30):
        planted.collective(planted.world)
        planted.message(planted.world, 0, 1)
    texts = [text_of(planted.lines[0]), text_of(in_batches(planted.lines[1]))]
    paths = [planted.path(folder, rank) for rank in range(2)]
    cuts = [len("".join(texts[0].splitlines(True)[:n])) for n in (20, 40)]
    paths[0].write_text(texts[0][: cuts[0] + 50])
    paths[1].write_text("".join(texts[1].splitlines(True)[:22]))
    agent = watch(cluster, aggregator, folder)
    wait_for_ops(aggregator.client, 40)
    agent.stop()

    paths[1].write_text(texts[1])
    paths[0].write_text(texts[0][: cuts[1]])
    agent = watch(cluster, aggregator, folder)
    wait_for_ops(aggregator.client, 100)
    paths[0].rename(folder / "rotated.1")
    paths[0].write_text(texts[0][cuts[1] :])
    wait_for_ops(aggregator.client, 120)
    agent.stop(signal.SIGKILL)
    assert "warning" not in agent.output()

    client = aggregator.client
    client.run("import", folder, "--job", "whole")
    client.run("import", folder, "--job", "live")
    for view in [*VIEWS, "ops"]:
        assert client.view(view, "live") == client.view(view, "whole")
    assert pick(client.view("ops", "live", "--op", "send"), "seq") == list(range(30))
    assert client.job("live")["dropped"] == 0


@pytest.mark.heavy
def test_agents_that_took_a_subgroup_for_the_world_put_it_right(cluster, tmp_path):
    aggregator, planted = cluster.aggregator(), Inspected(8)
    client, folders = aggregator.client, [tmp_path / "node0", tmp_path / "node1"]

    def save():
        for host, folder in enumerate(folders):
            planted.save(folder, range(4 * host, 4 * host + 4))

    for comm in planted.grid(4)[0]:
        planted.collective(comm)
    save()
    for folder in folders:
        watch(cluster, aggregator, folder)
    wait_for(
        lambda: client.job("live") and sum(pick(client.view("attempts", "live"), "ops")) == 8,
        "both hosts",
    )
    planted.compute(lambda rank: 10**7)
    planted.collective(planted.world)
    save()
    wait_for_ops(client, 16)
    found = dict(pick(client.view("ranks", "live"), "rank", "pid"))
    assert found == {rank: planted.pid(rank) for rank in range(8)}
