"""The matrix's picks, range, folding and partial groups, on synthetic jobs. Times are in ms."""

import json
from urllib.request import ProxyHandler, build_opener

import pytest
from planted import MS, Job, collective, group, op, pick, record, transfer
from pytest import approx

MB = 1_000_000


def timed(rank, seq, took, peer, size_mb, link="hccs", **fields):
    """An operation that consists of one transfer."""
    start = 1000 * seq
    return [
        op(rank, seq, start, start + 900, name=f"call_{seq}", **fields),
        transfer(rank, seq, start, start + took, peer, size_mb * MB, link),
    ]


def member(rank, place, size, name="g"):
    return {"type": "member", "rank": rank, "group": name, "local_rank": place, "size": size}


def figure(metric, size_mb, took, rank=0, peer=1, **fields):
    where = {"rank": rank, "peer": peer, "group": "g", "op": "all_reduce", "step": 1}
    amount = {"bytes": size_mb * MB, "total_ns": took * MS, "link": "hccs"}
    return {"type": "reported", "metric": metric} | where | amount | fields


def summary_set(speeds, prefix, **fields):
    """What a vendor keeps of operations that take 1 ms each, and move `speeds` MB."""
    ranked = sorted(speeds, reverse=True)
    places = {1: ranked[0], 0: ranked[len(ranked) // 2]}
    places |= {-n: ranked[-n] for n in (1, 2, 3) if n <= len(ranked)}
    return [figure("cell", sum(speeds), len(speeds), **fields)] + [
        figure("pick", size, 1, place=place, name=f"{prefix}{size}", **fields)
        for place, size in places.items()
    ]


@pytest.fixture(scope="module")
def ranked(load):
    """0 to 1 runs at 10, 40, 20, 5 and 30 GB/s; 1 to 0 at 4 and 8."""
    forth = [timed(0, seq, took, 1, 120) for seq, took in enumerate([12, 3, 6, 24, 4])]
    return load(*forth, timed(1, 0, 10, 0, 40, "pcie"), timed(1, 1, 5, 0, 40, "rdma"))


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("top1", [(0, 40, "call_1"), (1, 8, "call_1")]),
        ("top2", [(0, 30, "call_4"), (1, 4, "call_0")]),
        ("top5", [(0, 5, "call_3")]),
        ("middle", [(0, 20, "call_2"), (1, 4, "call_0")]),
        ("bottom1", [(0, 5, "call_3"), (1, 4, "call_0")]),
        ("bottom4", [(0, 30, "call_4")]),
        ("bottom6", []),
        ("total", [(0, approx(600 / 49), None), (1, approx(80 / 15), None)]),
    ],
)
def test_each_cell_ranks_its_own_operations(ranked, choice, expected):
    assert pick(ranked("matrix", "--pick", choice), "src", "bandwidth_gb_s", "op_name") == expected
    assert ("too few" in ranked.said("matrix", "--pick", choice)) == (len(expected) < 2)


def test_a_pick_has_its_own_size_time_and_link(ranked):
    columns = "size_mb", "time_ms", "transport", "seq", "group", "basis"
    rows = ranked("matrix", "--pick", "top1")
    assert pick(rows, *columns) == [
        (120, 3, "hccs", 1, "g", "measured"),
        (40, 5, "rdma", 1, "g", "measured"),
    ]


def test_an_operations_transfers_are_summed_before_it_is_ranked(load):
    job = load(
        timed(0, 0, 1, 1, 30),
        [transfer(0, 0, 1, 10, 1, 10 * MB, "hccs")],
        timed(0, 1, 1, 1, 5, kind="all_gather"),
    )
    assert pick(job("matrix", "--pick", "top1"), "op_name", "bandwidth_gb_s") == [("call_1", 5)]
    only = job("matrix", "--pick", "top1", "--op", "all_reduce")
    assert pick(only, "op_name", "bandwidth_gb_s") == [("call_0", 4)]


def test_modelled_operations_are_ranked_and_untimed_ones_are_not(load):
    job = load(
        collective(0, 100, [50, 10], bytes=20 * MB),
        collective(1, 200, [5, 9], bytes=20 * MB),
        [op(0, 0, 300, 301, "send", peer=1, bytes=MB)],
    )
    rows = job("matrix", "--pick", "bottom1")
    expected = [("all_reduce#0", 2, "modelled")] * 2
    assert pick(rows, "op_name", "bandwidth_gb_s", "basis") == expected
    assert "not ranked" in job.said("matrix", "--pick", "bottom1")


def test_a_summarys_picks_are_no_part_of_its_total(load):
    job = load(summary_set([1, 2, 3, 4, 5, 6, 7], "a"))
    assert pick(job("matrix"), "size_mb", "time_ms", "basis", "count") == [
        (28, 7, "reported", None)
    ]
    for choice, name in ("top1", "a7"), ("middle", "a4"), ("bottom3", "a3"):
        assert pick(job("matrix", "--pick", choice), "op_name", "basis") == [(name, "reported")]
    for choice in "top2", "bottom4":
        assert job("matrix", "--pick", choice) == []
        assert "a summary keeps only" in job.said("matrix", "--pick", choice)


def test_picks_of_several_steps_combine_only_where_that_is_exact(load):
    job = load(summary_set([2, 4, 6, 8, 10, 12], "a"), summary_set([3, 13], "b", step=2))
    for choice, name in ("top1", "b13"), ("bottom2", "b3"), ("bottom3", "a4"):
        assert pick(job("matrix", "--pick", choice), "op_name") == [name]
    assert pick(job("matrix", "--pick", "middle", "--step", 1), "op_name") == ["a6"]
    assert pick(job("matrix", "--pick", "top2", "--step", 2), "op_name") == ["b3"]


def test_the_middle_of_several_sets_is_estimated_by_their_numbers_of_operations(load):
    many = summary_set(range(20, 41), "a")
    job = load(many, summary_set([1, 2], "b", op="broadcast"), summary_set([3], "c", step=2))
    assert pick(job("matrix", "--pick", "middle"), "op_name") == ["a30"]
    assert "is an estimate" in job.said("matrix", "--pick", "middle")
    assert "estimate" not in job.said("matrix", "--pick", "middle", "--step", 2)


def test_a_summary_with_a_cell_for_each_operation_gives_any_pick(load):
    job = load([figure("cell", size, 1, name=f"call_{size}") for size in range(1, 8)])
    assert pick(job("matrix"), "size_mb") == [28]
    assert pick(job("matrix", "--pick", "top3"), "op_name") == ["call_5"]


def test_a_summary_without_a_matrix_says_so(load):
    summed = record("transfer", 0, 0, 5, group="g", seq=0, link="hccs", bytes=MB, summed=True)
    job = load([op(0, 0, 0, 9, transit_ns=5 * MS), summed])
    assert job("matrix") == []
    assert "no matrix" in job.said("matrix")


def test_the_range_applies_to_the_shown_value_and_includes_its_ends(ranked):
    assert pick(ranked("matrix", "--min", 81), "src") == [0]
    assert pick(ranked("matrix", "--min", 80, "--max", 80), "src") == [1]
    assert pick(ranked("matrix", "--value", "time", "--max", 15), "src") == [1]
    assert pick(ranked("matrix", "--value", "bandwidth", "--min", 12.2), "src") == [0]
    slow = ranked("matrix", "--value", "bandwidth", "--max", 4.5, "--pick", "bottom1")
    assert pick(slow, "src") == [1]
    assert "1 of 2 cells are outside" in ranked.said("matrix", "--min", 81)


@pytest.mark.parametrize(
    "args",
    [
        ["--pick", "top0"],
        ["--pick", "top"],
        ["--pick", "bottom-1"],
        ["--pick", "top99999999999999999999"],
        ["--value", "speed"],
        ["--min", "1,5"],
        ["--max", "nan"],
        ["--min", 2, "--max", 1],
        ["--value", "transport", "--min", 1],
        ["--by", "rack"],
    ],
)
def test_wrong_options_are_wrong_usage(ranked, args):
    assert args[-2][2:] in ranked.said("matrix", *args, status=2)


def test_folding_by_host_keeps_ranks_of_unknown_hosts_apart(load):
    hosts = {0: "a", 40: "a", 2: "b", 3: "b"}  # Host a has ranks in two bands.
    job = load(
        [{"type": "rank", "rank": rank, "host": host} for rank, host in hosts.items()],
        timed(0, 0, 1, 2, 10, "rdma"),
        timed(40, 0, 4, 3, 20, "tcp"),
        timed(2, 0, 1, 3, 5),
        timed(2, 1, 1, 2, 100, "local"),
        timed(7, 0, 1, 40, 1),
        timed(8, 0, 1, 40, 2),
    )
    columns = "src", "src_host", "dst_host", "size_mb", "bandwidth_gb_s", "transport"
    assert pick(job("matrix", "--by", "host"), *columns) == [
        (0, "a", "b", 30, 6, "tcp"),
        (2, "b", "b", 5, 5, "hccs"),
        (7, None, "a", 1, 1, "hccs"),
        (8, None, "a", 2, 2, "hccs"),
    ]
    assert "not folded" in job.said("matrix", "--by", "host")
    assert pick(job("matrix", "--by", "host", "--inner"), "size_mb")[1] == 105
    assert pick(job("matrix", "--by", "host", "--pick", "bottom1"), "size_mb")[0] == 20


def test_an_empty_matrix_points_to_inner_traffic(load, ranked):
    assert "--inner" in load(timed(0, 0, 1, 0, 5, "local")).said("matrix")
    assert "--inner" not in ranked.said("matrix")


def to_place(rank, place, size_mb):
    sent = transfer(rank, 0, 0, 1, place, size_mb * MB, "hccs", peer_is_local=True)
    return [op(rank, 0, 0, 9), sent]


def test_links_to_ranks_that_were_not_captured_are_kept(load):
    job = load([member(1, 0, 4), member(3, 1, 4)], to_place(1, 3, 10), to_place(3, 0, 20))
    assert pick(job("matrix"), "src", "dst", "size_mb") == [(1, 7, 10), (3, 1, 20)]
    assert "inferred" in job.said("matrix")
    assert pick(job("matrix", "--rank", 7), "src") == [1]


def test_a_receiver_that_cannot_be_placed_gets_no_rank(load):
    job = load([member(5, 1, 4)], to_place(5, 3, 10))
    assert job("matrix") == []
    assert "10.0 MB went to receivers" in job.said("matrix")
    rows = job("matrix", "--unplaced")
    assert pick(rows, "src", "dst", "group", "dst_local_rank", "size_mb") == [(5, None, "g", 3, 10)]


def test_a_model_reaches_members_that_never_reported(load):
    job = load([group([0, 1, 2])], collective(0, 9, {0: 5}, kind="alltoall", bytes=9 * MB))
    assert pick(job("matrix"), "dst", "size_mb") == [(1, 3), (2, 3)]
    assert "how large" not in job.said("matrix")
    assert "how large" in load(collective(0, 9, [5, 5], bytes=MB)).said("matrix")


def test_the_range_works_over_http(cluster):
    server = cluster.aggregator()
    Job(server.client, "j", cluster.folder).add(timed(0, 0, 1, 1, 30), timed(1, 0, 1, 0, 3))
    url = f"http://{server.http}/api/v1/matrix?job=j&value=bandwidth&max=5&pick=top1"
    with build_opener(ProxyHandler({})).open(url) as answer:
        assert pick(json.load(answer), "src", "op_name") == [(1, "call_0")]
