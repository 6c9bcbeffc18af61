"""Each rule of advice at its thresholds, on synthetic jobs. Times are in ms."""

import pytest
from planted import MS, collective, op, pick, record, transfer
from pytest import approx

MB = 1_000_000


def rule(job, name, *args, link_class=None):
    rows = job("advice", *args)
    (row,) = [row for row in rows if row["rule"] == name and link_class in (None, row["class"])]
    return row


def sends(seq, size, took=1, link="hccs", rank=0, elapsed=50, **fields):
    """An operation with one transfer. They lie 10 s apart."""
    start = 10_000 * seq
    return [
        op(rank, seq, start, start + elapsed, **fields),
        transfer(rank, seq, start, start + took, 9, size, link),
    ]


def kernel(start, end, name="aclnnMatmul_MatMulV2", rank=0):
    return [record("compute", rank, start, end, name=name)]


def test_without_transfers_every_rule_says_what_it_lacks(load):
    rows = load(collective(0, 100, [50, 10], bytes=MB))("advice")
    assert set(pick(rows, "status", "cost_ms")) == {("no_data", None)}
    assert len(set(pick(rows, "rule"))) == 6
    assert all("does not" in row["evidence"] and row["suggestion"] for row in rows)


def test_bandwidth_is_described_by_the_unweighted_mean_and_idle_ranks_count(load):
    job = load(
        sends(0, 200 * MB, 10),
        sends(0, 20 * MB, 2, rank=1),
        sends(0, 30 * MB, 3, "rdma", rank=2),
        [op(3, 0, 0, 50)],
    )
    inside = rule(job, "bandwidth", link_class="sdma")
    figures = "max_gb_s", "min_gb_s", "mean_gb_s", "difference_gb_s", "slowest_rank"
    assert pick([inside["figures"]], *figures) == [(20, 0, 10, 20, 1)]
    assert (inside["status"], inside["cost_rank"], inside["cost_ms"]) == ("info", 1, 1)
    assert "npu-smi" in inside["suggestion"]
    assert rule(job, "bandwidth", link_class="rdma")["figures"]["mean_gb_s"] == approx(10 / 3)
    assert rule(job, "bandwidth", "--rank", 0)["class"] == "sdma"


@pytest.mark.parametrize(
    ("size", "link", "status"),
    [
        (511, "hccs", "clear"),
        (512, "hccs", "clear"),
        (513, "hccs", "found"),
        (1024, "pcie", "clear"),
        (1025, "nvlink", "found"),
        (513, "rdma", "clear"),
        (513, "local", "no_data"),
    ],
)
def test_byte_alignment(load, size, link, status):
    assert rule(load(sends(0, size, link=link)), "byte_alignment")["status"] == status


def test_a_cost_is_that_of_the_worst_rank_and_parallel_transfers_count_once(load):
    odd = 18 * MB  # 512 x 35156.25, and 1 ms at the reference.
    job = load(
        sends(0, odd, 4, rank=3, name="first"),
        [transfer(3, 0, 0, 4, 8, odd, "hccs"), transfer(3, 0, 10, 30, 8, 1024, "hccs")],
        sends(1, odd, 3, rank=3, name="second"),
        sends(0, odd, 5, rank=40, name="first"),
        sends(0, 1024, 9, rank=5),
    )
    row = rule(job, "byte_alignment")
    assert (row["ranks"], row["cost_rank"], row["cost_ms"]) == ([3, 40], 3, 3 + 2)
    assert row["cost_percent"] == 100 * 5 / (50 + 50)
    assert row["figures"] == {"examined": 4, "cases": 3, "time_ms": 16}
    cases = [("first", 40, 4), ("first", 3, 3), ("second", 3, 2)]
    assert pick(row["operators"], "name", "rank", "cost_ms") == cases


def test_a_summarys_packets_are_judged_one_by_one(load):
    call = {"group": "g", "seq": 0, "link": "hccs", "summed": True}
    sums = [record("transfer", 0, 0, 1, bytes=1536, count=2, **call)]
    sums += [record("transfer", 1, 0, 1, bytes=1200, count=3, **call)]
    job = load(collective(0, 9, [9, 9], transit_ns=MS), sums)
    assert rule(job, "byte_alignment")["ranks"] == [0]


@pytest.mark.parametrize(
    ("shortest", "transit", "status"),
    [(4000, 4001, "found"), (3999, 4001, "clear"), (4000, 4000, "clear")],
)
def test_retransmission(load, shortest, transit, status):
    job = load(sends(0, 25 * MB, transit, "rdma", elapsed=5000), [op(1, 0, 0, shortest)])
    row = rule(job, "retransmission")
    assert row["status"] == status
    assert (row["ranks"], row["cost_ms"]) == (([0], 4001 - 2) if status == "found" else ([], None))
    assert "hccn_tool" not in (row["suggestion"] or "")


def test_relays_and_retries_are_a_finding_of_their_own(load):
    job = load(
        [op(0, 0, 0, 5, states_retries=True), op(1, 0, 0, 7, states_retries=True, retried=True)],
        [op(1, 1, 10, 13, states_retries=True, relayed=True, name="hcom_allReduce__1_1_1")],
    )
    row = rule(job, "relay_and_retry")
    assert (row["status"], row["ranks"], row["cost_ms"]) == ("found", [1], 10)
    assert pick([row["figures"]], "examined", "relayed", "retried") == [(3, 1, 1)]
    assert "hccn_tool" in row["suggestion"]
    assert rule(job, "relay_and_retry", "--rank", 0)["status"] == "clear"


@pytest.mark.parametrize(
    ("link", "link_class", "least"), [("hccs", "sdma", 16), ("tcp", "rdma", 1)]
)
def test_small_packets_must_be_more_than_a_fifth(load, link, link_class, least):
    large = [sends(seq, least * MB, link=link, step=seq) for seq in range(4)]
    job = load(*large, sends(4, least * MB - 1, 3, link, step=4), [op(0, 5, 50_000, 50_001)])
    assert rule(job, "small_packets", link_class=link_class)["status"] == "clear"
    row = rule(job, "small_packets", "--step", "1:", link_class=link_class)
    assert (row["status"], row["ranks"]) == ("found", [0])
    assert row["figures"] == {"examined": 4, "cases": 1, "time_ms": 3, "small_percent": 25}


def test_small_means_an_operations_total(load):
    job = load(sends(0, 8 * MB), [transfer(0, 0, 1, 2, 8, 8 * MB, "pcie")])
    assert rule(job, "small_packets", link_class="sdma")["status"] == "clear"


@pytest.mark.parametrize(
    ("size", "link", "kernels", "status"),
    [
        (144 * MB - 1, "hccs", kernel(20, 30), "found"),
        (144 * MB, "hccs", kernel(20, 30), "clear"),
        (150 * MB, "pcie", kernel(20, 30), "clear"),
        (MB, "hccs", kernel(50, 60, "MATMUL"), "found"),
        (MB, "hccs", kernel(-9, 0), "found"),
        (MB, "hccs", kernel(-9, -1) + kernel(51, 60), "clear"),
        (MB, "hccs", kernel(-9000, 1) + kernel(-8000, -7000), "found"),
        (MB, "hccs", kernel(20, 30, "Softmax") + kernel(20, 30, rank=1), "clear"),
        (MB, "rdma", kernel(20, 30), "clear"),
        (MB, "hccs", kernel(20, 30, None), "no_data"),
    ],
)
def test_contention(load, size, link, kernels, status):
    assert rule(load(sends(0, size, 10, link), kernels), "bandwidth_contention")["status"] == status


def test_contention_follows_the_reference_and_long_operations(load):
    job = load(
        sends(0, 200 * MB, 10, elapsed=9000),
        kernel(1, 2) + kernel(3, 4),
        sends(1, 240 * MB, 10),
        sends(0, MB, 10, rank=1),
    )
    row = rule(job, "bandwidth_contention")
    assert row["status"] == "clear"
    assert "1 of 2 ranks have no kernels" in row["evidence"]
    row = rule(job, "bandwidth_contention", "--reference", "hccs=40")
    assert (row["status"], row["ranks"], row["cost_ms"]) == ("found", [0], 5)
    assert pick([row["figures"]], "bandwidth_gb_s", "apart_gb_s") == [(20, 24)]
    assert "may not be the cause" in row["evidence"]  # 24 is below 0.8 x 40 too.
    row = rule(job, "bandwidth_contention", "--reference", "hccs=30")
    assert row["status"] == "found" and "may not be the cause" not in row["evidence"]


def test_a_terminal_gets_a_paragraph_for_each_rule(load):
    job = load(sends(0, 513, name="odd\x1b[2J"))
    shown = job.client.run("advice", job.name, env={"COLUMNS": 60}).stdout
    assert "Byte alignment (sdma): FOUND\n" in shown
    assert "Retransmission (rdma): clear\n" in shown
    assert "Bandwidth contention (sdma): no data\n" in shown
    assert "  Worst  odd\\x1b[2J: rank 0" in shown
    assert max(map(len, shown.splitlines())) <= 60
