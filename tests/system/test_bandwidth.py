"""The bandwidth view, on synthetic jobs worked out by hand. Times are in ms."""

import json

import pytest
from planted import MS, collective, op, pick, record, transfer
from pytest import approx

MB = 1_000_000


@pytest.fixture(scope="module")
def job(load):
    return load(
        [op(0, 0, 0, 100), op(0, 1, 100, 200, "all_gather"), op(1, 0, 0, 100)],
        [
            transfer(0, 0, 0, 2, 1, 32 * MB, "hccs"),
            transfer(0, 0, 0, 6, 2, 32 * MB, "hccs"),
            transfer(0, 0, 9, 11, 1, 32 * MB + 1, "hccs"),
            transfer(0, 0, 20, 24, 3, 40 * MB, "pcie"),
            transfer(0, 0, 30, 31, 0, 900 * MB, "local"),
            transfer(0, 1, 100, 101, 8, MB // 2, "rdma"),
            transfer(0, 1, 110, 111, 8, MB // 2 + 1, "rdma"),
            transfer(1, 0, 0, 1, 0, 50 * MB, "nvlink"),
            transfer(1, 0, 0, 10, 9, 10 * MB, "tcp"),
        ],
    )


def test_a_row_for_each_rank_and_link_and_none_for_local_copies(job):
    columns = "rank", "link", "class", "packets", "size_mb", "time_ms", "large_packet_ratio"
    assert pick(job("bandwidth"), *columns) == [
        (0, "hccs", "sdma", 3, 96.000001, 10, approx(1 / 3)),
        (0, "pcie", "sdma", 1, 40, 4, 1),
        (0, "rdma", "rdma", 2, 1.000001, 2, 0.5),
        (1, "nvlink", "sdma", 1, 50, 1, 1),
        (1, "tcp", "rdma", 1, 10, 10, 1),
    ]
    assert pick(job("bandwidth"), "bandwidth_gb_s", "reference_gb_s", "reached_percent") == [
        approx((9.6, 18, 100 * 9.6 / 18)),
        (10, 20, 50),
        approx((0.5, 12.5, 4), rel=1e-5),
        (50, None, None),
        (1, None, None),
    ]


def test_classes_replace_links_and_so_sum_to_the_same(job):
    rows = job("bandwidth", "--by", "class", "--rank", 0)
    assert pick(rows, "link", "class", "size_mb", "time_ms", "large_packet_ratio") == [
        (None, "sdma", 136.000001, 14, 0.5),
        (None, "rdma", 1.000001, 2, 0.5),
    ]
    assert rows[0]["reached_percent"] == approx(100 * (96 / 18 + 40 / 20) / 14)


def test_packet_sizes_are_exact(job):
    assert job("bandwidth")[0]["packet_sizes"] == [
        {"packet_mb": 32, "count": 2, "time_ms": 8},
        {"packet_mb": 32.000001, "count": 1, "time_ms": 2},
    ]
    rows = job("bandwidth", "--by", "size", "--rank", 0, "--op", "all_reduce#0")
    assert pick(rows, "link", "packet_bytes", "packets", "time_ms", "bandwidth_gb_s") == [
        ("hccs", 32 * MB, 2, 8, 8),
        ("hccs", 32 * MB + 1, 1, 2, approx(16)),
        ("pcie", 40 * MB, 1, 4, 10),
    ]


def test_references_can_be_set(job):
    def references(*args, **options):
        shown = job.client.run("bandwidth", job.name, "--format", "json", *args, **options)
        return pick(json.loads(shown.stdout), "reference_gb_s")

    assert references("--reference", "HCCS=28,tcp=1.25") == [28, 20, 12.5, None, 1.25]
    assert references("--reference", "pcie=5, sdma=100") == [100, 5, 12.5, 100, None]
    assert references(env={"COMMWATCH_REFERENCE": "rdma=25"}) == [18, 20, 25, None, None]
    assert "did you mean 'hccs'" in job.said("bandwidth", "--reference", "hcs=28", status=2)
    for wrong in "28", "hccs=", "hccs=0", "hccs=12,5", "hccs=inf", "hccs=28GB":
        assert "reference must be" in job.said("bandwidth", "--reference", wrong, status=2)


def test_a_summarys_traffic_counts_once_and_cells_alone_still_give_rows(load):
    call = {"group": "g", "op": "all_reduce", "link": "hccs", "bytes": 120 * MB}
    cell = {"type": "reported", "metric": "cell", "total_ns": 6 * MS} | call
    job = load(
        [op(0, 0, 0, 9, transit_ns=MS)],
        [record("transfer", 0, 0, 6, seq=0, summed=True, count=3, **call)],
        [cell | {"rank": 0, "peer": 1}, cell | {"rank": 1, "peer": 0}],
    )
    columns = "size_mb", "bandwidth_gb_s", "packets", "large_packet_ratio", "packet_sizes", "basis"
    assert pick(job("bandwidth"), *columns) == [
        (120, 20, 3, 1, [{"packet_mb": 40, "count": 3, "time_ms": 6}], "reported"),
        (120, 20, None, None, None, "reported"),
    ]


def test_a_source_without_timing_says_so(load):
    job = load(collective(0, 9, [5, 6], bytes=MB), [op(0, 0, 10, 11, "send", peer=1, bytes=MB)])
    columns = "link", "size_mb", "packets", "time_ms", "bandwidth_gb_s", "large_packet_ratio"
    assert pick(job("bandwidth"), *columns) == [(None, 1, 1, None, None, None)]
    assert job("bandwidth", "--op", "all_reduce") == []
    assert "does not time" in job.said("bandwidth")
    assert "does not time" in job.said("bandwidth", "--op", "all_reduce")


def test_the_list_of_sizes_is_bounded_and_the_totals_are_not(load):
    sent = [transfer(0, 0, 0, 1, 1, size) for size in range(1, 1101)]
    job = load([op(0, 0, 0, 9)], sent)
    (row,) = job("bandwidth")
    assert (row["packets"], len(row["packet_sizes"])) == (1100, 1000)
    assert "only the first 1000 sizes" in job.said("bandwidth")
