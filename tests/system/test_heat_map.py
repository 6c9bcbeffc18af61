"""The folded matrix and the searchable lists, on jobs to work out by hand. Times are in ms."""

import pytest
from planted import collective, group, op, pick, transfer
from pytest import approx

MB = 1_000_000


def hosts(names):
    return [{"type": "rank", "rank": rank, "host": name} for rank, name in enumerate(names)]


def alltoall(ranks, seq=0, took=2, **fields):
    """Each member sends 1 MB to each other one."""
    return collective(
        seq, 100 * seq + 50, [took] * ranks, kind="alltoall", bytes=ranks * MB, **fields
    )


def sent(src, dst, size_mb, took, link="rdma"):
    seq = 100 * src + dst
    return [op(src, seq, 0, 90), transfer(src, seq, 0, took, dst, size_mb * MB, link)]


def axis(rows, name="src", *columns):
    return pick([row for row in rows if row["axis"] == name], *columns or ["ranks"])


def cells(rows, *lists):
    """By what the two lines stand for."""
    receivers = axis(rows, "dst")
    found = {}
    for row in rows:
        for at, line in enumerate(row["to"] or []):
            values = tuple(row[name][at] for name in lists or ["value"])
            found[row["ranks"], receivers[line]] = values if len(lists) > 1 else values[0]
    return found


@pytest.fixture(scope="module")
def dense(load):
    """72 ranks on 9 hosts, with one alltoall of 2 ms and one of 4 ms."""
    names = [f"n{rank // 8}" for rank in range(72)]
    return load(hosts(names), [group(list(range(72)))], alltoall(72), alltoall(72, 1, 4))


def test_a_large_job_shows_its_hosts_first(dense):
    rows = dense("heat-map")
    assert axis(rows, "dst", "ranks", "host", "rank_count")[:2] == [
        ("0:7", "n0", 8),
        ("8:15", "n1", 8),
    ]
    found = cells(rows, "value", "basis")
    assert len(found) == 81
    assert found["0:7", "64:71"] == (2 * 8 * 8, "modelled")
    assert found["8:15", "8:15"] == (2 * 8 * 7, "modelled")
    assert cells(dense("heat-map", "--value", "time"))["8:15", "8:15"] == 6 * 8 * 7
    assert set(pick(dense("matrix", "--by", "host"), "count")) == {2 * 8 * 7, 2 * 8 * 8}


def test_a_part_of_it_shows_ranks(dense):
    part = "--src", "8:15", "--dst", "9,15:16"
    rows = dense("heat-map", *part)
    assert axis(rows) == [str(rank) for rank in range(8, 16)]
    assert axis(rows, "dst", "ranks", "host") == [("9", "n1"), ("15", "n1"), ("16", "n2")]
    expected = {(s, d): 2 for s in range(8, 16) for d in (9, 15, 16) if s != d}
    assert cells(rows) == {(str(s), str(d)): size for (s, d), size in expected.items()}
    assert {(row["src"], row["dst"]): row["size_mb"] for row in dense("matrix", *part)} == expected


def test_too_many_lines_are_merged_and_nothing_is_lost(dense):
    rows = dense("heat-map", "--lines", 4)
    assert axis(rows, "src", "ranks", "host", "last_host") == [
        ("0:31", "n0", "n3"),
        ("32:63", "n4", "n7"),
        ("64:71", "n8", None),
    ]
    assert sum(cells(rows).values()) == 2 * 72 * 71
    rows = dense("heat-map", "--by", "rank", "--lines", 36)
    assert axis(rows)[:2] == ["0:1", "2:3"]
    assert cells(rows)["0:1", "0:1"] == 2 * 2


def test_a_folded_pick_names_its_operation(dense):
    for choice, expected in ("top1", (0.5, "alltoall#0")), ("bottom1", (0.25, "alltoall#1")):
        rows = dense("heat-map", "--pick", choice, "--value", "bandwidth")
        assert set(cells(rows, "value", "op_name").values()) == {expected}


def test_hosts_need_not_hold_consecutive_ranks_or_be_known(load):
    job = load(hosts("abab"), sent(0, 1, 10, 1), sent(2, 3, 30, 7), sent(4, 0, 5, 1, "tcp"))
    rows = job("heat-map", "--by", "host", "--value", "bandwidth")
    assert axis(rows, "src", "ranks", "host") == [("0,2", "a"), ("1,3", "b"), ("4", None)]
    assert cells(rows) == {("0,2", "1,3"): 5, ("4", "0,2"): 5}
    assert cells(job("heat-map", "--value", "transport"))["4", "0"] == "tcp"
    assert cells(job("heat-map", "--min", 10, "--max", 29)) == {("0", "1"): 10}
    assert "2 of 3 cells are outside" in job.said("heat-map", "--min", 10, "--max", 29)


def test_a_cell_of_a_few_bytes_is_slight(load):
    job = load(sent(0, 1, 9000, 9), sent(1, 2, 2, 9), sent(2, 0, 1, 9))
    assert list(cells(job("heat-map"), "slight").values()) == [0, 0, 1]
    assert list(cells(job("heat-map", "--src", "1:2"), "slight").values()) == [0, 0]


def test_a_receiver_that_was_not_captured_has_a_line(load):
    rows = load([op(0, 0, 0, 1, "send", peer=5, bytes=3 * MB)])("heat-map")
    assert cells(rows, "value", "basis") == {("0", "5"): (3, "measured")}
    assert (axis(rows), axis(rows, "dst")) == (["0"], ["0", "5"])


def test_a_group_shows_its_members_alone(load):
    job = load([group([0, 2]), group([1, 3], "h")], collective(0, 9, {0: 1, 2: 1}, bytes=MB))
    assert axis(job("heat-map", "--group", "g"), "dst") == ["0", "2"]
    assert axis(job("heat-map"), "dst") == ["0", "1", "2", "3"]


def test_a_baseline_is_folded_by_the_jobs_hosts(load):
    before = load(hosts("xyyz"), sent(0, 2, 10, 1), sent(1, 2, 10, 4), sent(3, 0, 7, 1))
    after = load(hosts("aab"), sent(0, 2, 30, 2), sent(2, 0, 4, 1))
    how = "heat-map", "--baseline", before.name, "--by", "host"
    lists = "value", "baseline_value", "diff_value"
    assert cells(after(*how), *lists) == {
        ("0:1", "2"): (30, 20, 10),
        ("2", "0:1"): (4, None, 4),
        ("3", "0:1"): (None, 7, -7),
    }
    assert axis(after(*how), "src", "host") == ["a", "b", "z"]
    speeds = cells(after(*how, "--value", "bandwidth"), *lists)
    assert speeds["0:1", "2"] == approx((15, 4, 11))
    assert speeds["2", "0:1"] == (4, None, None)
    assert list(cells(after(*how, "--max", 0))) == [("3", "0:1")]


@pytest.mark.parametrize("ranks", ["a", "3:1", "1,", "1:", "-1", "0-7", "99999999999999999999"])
def test_bad_ranks_are_refused(dense, ranks):
    assert "src must be ranks" in dense.said("matrix", f"--src={ranks}", status=2)


@pytest.fixture(scope="module")
def grouped(load):
    groups = [group(list(range(4 * n, 4 * n + 4)), f"g{n}", role="tp") for n in range(12)]
    return load(
        [*groups, group([0, 4], "across", role="dp")],
        *(collective(seq, 10 * seq + 9, [1] * 4, group="g0", step=seq // 2) for seq in range(4)),
        collective(0, 99, {0: 1, 4: 1}, kind="broadcast", group="across", name="Weights", step=1),
    )


def test_groups_are_found_by_id_role_or_member(grouped):
    def found(*args):
        return pick(grouped("choices", "--of", "group", *args), "value")

    assert found("--limit", 4) == ["across", "g0", "g1", "g2"]
    assert "more than these 4" in grouped.said("choices", "--of", "group", "--limit", 4)
    assert not grouped.said("choices", "--of", "group", "--limit", 13)
    assert found("--search", "TP g1") == ["g1", "g10", "g11"]
    assert found("--search", 42) == ["g10"]
    assert grouped("choices", "--of", "group", "--search", "dp") == [
        {"value": "across", "kind": "group", "detail": "dp: ranks 0, 4"}
    ]


def test_operations_follow_their_types_and_the_filters(grouped):
    def found(*args):
        return pick(grouped("choices", "--of", "op", *args), "value")

    assert found("--step", 0) == ["all_reduce", "all_reduce#0", "all_reduce#1"]
    assert found("--group", "across") == found("--search", "broad") == ["broadcast", "Weights"]
    assert found("--limit", 3) == ["all_reduce", "broadcast", "all_reduce#0"]
    assert all(grouped("ops", "--op", name) for name in found())
    assert grouped("choices") == grouped("choices", "--of", "group")
    assert "of must be" in grouped.said("choices", "--of", "hosts", status=2)


def test_a_baseline_adds_what_it_alone_has(load):
    before = load([group([0, 1], "a", role="dp"), group([2], "b")], [op(2, 0, 0, 1, group="b")])
    after = load([group([0, 1], "c", role="dp"), group([3], "d")], [op(3, 0, 0, 1, "barrier", "d")])
    assert pick(
        after("choices", "--of", "group", "--baseline", before.name), "value", "detail"
    ) == [
        ("c", "dp: ranks 0-1"),
        ("d", "rank 3; not in the baseline"),
        ("b", "rank 2; only in the baseline"),
    ]
    types = after("choices", "--of", "type", "--baseline", before.name)
    assert pick(types, "value") == ["barrier", "all_reduce"]
