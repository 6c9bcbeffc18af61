"""`bench project`, on machines whose true times are known and on the corpus's scaling series."""

import itertools
import json
import statistics

import pytest
from bench_logs import without_groups
from harness import Cluster
from planted_systems import GIB, KIB, MIB, SIZES, System, run, truth
from pytest import approx

COLLECTIVES = "all_reduce", "all_gather", "reduce_scatter", "alltoall"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("projections"))
    yield cluster.aggregator().client
    cluster.close()


@pytest.fixture(scope="module")
def plant(client, tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("logs"), itertools.count()
    return lambda *runs: System(client, folder, f"system-{next(numbers)}", runs)


@pytest.fixture(scope="module")
def textbook(plant):
    """At 3, 6 and 12 nodes every size is rounded, and differently."""
    cases = itertools.product(COLLECTIVES, (1, 3, 6, 12), (0, 1))
    return plant(*(run(c, n, mask=m, dtypes=("half", "float")) for c, n, m in cases))


def assert_true(rows, nodes, **machine):
    assert rows
    for row in rows:
        mask = int(row["mask"], 16)
        expected = truth(row["collective"], row["size_bytes"], nodes, mask=mask, **machine)
        assert row["latency_s"] == approx(expected, rel=0.01), row
        assert row["low_s"] < expected < row["high_s"], row


def test_every_measured_case_is_projected_once_to_its_true_time(textbook):
    rows = textbook("project", "--nodes", 384)
    cases = [(row["collective"], row["dtype"], row["size_bytes"], row["mask"]) for row in rows]
    assert sorted(cases) == sorted(
        itertools.product(COLLECTIVES, ("half", "float"), SIZES, ("0x0", "0x1"))
    )
    assert_true(rows, 384)
    for row in rows:
        assert "from 3 to 12 nodes" in row["method"] and row["backtest_percent"] < 1
        assert [source["nodes"] for source in row["source_runs"]] == [3, 6, 12]
        assert row["group_ranks"] == (768 if row["mask"] == "0x1" else 1536)


def test_other_ranks_per_node_and_link_speeds(textbook):
    assert_true(textbook("project", "--nodes", 96, "--ranks-per-node", 8), 96, per_node=8)
    assert_true(textbook("project", "--nodes", 96, "--link-speed", "200:400"), 96, link_gb_s=50)
    assert_true(textbook("project", "--nodes", 96, "--link-speed", "0.5x"), 96, link_gb_s=12.5)


def test_a_faster_network_stops_helping_at_the_links_inside_a_node(textbook):
    def largest(*args):
        rows = textbook("project", "--nodes", 8, "--link-speed", "32x", *args)
        case = "all_gather", "0x0", 32 * GIB
        return next(r for r in rows if (r["collective"], r["mask"], r["size_bytes"]) == case)

    assert largest()["latency_s"] == approx(truth("all_gather", 32 * GIB, 1), rel=0.01)
    assert largest()["method"] == "time inside one node"
    assert largest("--node-link-speed", "2x")["latency_s"] == approx(16 * GIB / 200e9, rel=0.01)


@pytest.mark.parametrize("nodes", [1, 6])
def test_a_measured_scale_is_given_as_measured(textbook, nodes):
    for row in textbook("project", "--nodes", nodes):
        expected = truth(row["collective"], row["size_bytes"], nodes, mask=int(row["mask"], 16))
        assert (row["method"], row["latency_s"]) == ("measured", approx(expected, rel=1e-3))


def test_failed_runs_host_memory_means_and_one_congested_scale_change_nothing(plant):
    system = plant(
        *(run("all_gather", nodes) for nodes in (2, 4, 8)),
        run("all_gather", 16, slowdown=9),
        run("all_gather", 32, slowdown=0.1, footer="7 FAILED"),
        *(run("all_gather", n, slowdown=50, facts={"memory": "host"}) for n in (32, 64)),
        *(run("all_gather", n, slowdown=0.5, facts={"aggregation": "mean"}) for n in (32, 64)),
    )
    rows = system("project", "--nodes", 128)
    assert_true(rows, 128)
    assert {row["aggregation"] for row in rows} == {"max"}
    assert rows[0]["backtest_percent"] == approx(100 * 8 / 9, rel=0.01)
    on_hosts = system.run("project", "--nodes", 128, "--memory", "host")
    assert "host-memory times" in on_hosts.stderr


def test_all_reduce_is_projected_as_a_ring_only_if_the_log_or_the_user_says_so(plant):
    def ring(_, size, nodes, per_node=4, mask=0):
        ranks = nodes * per_node // (mask + 1)
        return 2 * (ranks - 1) * (9e-6 + size / ranks / 25e9)

    forced = {"env": "NCCL_ALGO=Ring"}
    system = plant(*(run("all_reduce", n, seconds=ring, facts=forced) for n in (2, 4, 8)))
    for row in system("project", "--nodes", 256):
        assert row["latency_s"] == approx(ring("", row["size_bytes"], 256), rel=0.01)

    unsaid = plant(*(run("all_reduce", n, seconds=ring) for n in (2, 4, 8)))
    assert unsaid("project", "--nodes", 256, "--ring") == system("project", "--nodes", 256)
    assert "grows like a ring" in unsaid.run("project", "--nodes", 256).stderr
    for row in unsaid("project", "--nodes", 256):
        assert row["method"].startswith("tree") and row["high_s"] > ring("", row["size_bytes"], 256)


def test_an_unknown_aggregation_is_not_called_a_worst_case(plant):
    system = plant(*(run("alltoall", n, facts={"aggregation": None}) for n in (2, 4)))
    assert {row["aggregation"] for row in system("project", "--nodes", 64)} == {None}
    assert "no worst case" in system.run("project", "--nodes", 64).stderr


def test_runs_too_large_to_prove_their_single_group_stay_in_its_series(plant):
    logs = [run("all_reduce", n, facts={"mask": None}) for n in (2, 128, 256)]
    system = plant("\n".join(without_groups("".join(logs).split("\n"))))
    assert [each["mask"] for each in system("runs")] == ["0x0", None, None]
    rows = system("project", "--nodes", 512)
    assert {(row["mask"], row["method"]) for row in rows} == {
        ("0x0", "tree model from 2 to 256 nodes")
    }
    assert_true(rows, 512)
    assert "taken for a single one" in system.run("project", "--nodes", 512).stderr


def test_a_size_that_the_target_cannot_share_out_is_pointed_to(textbook):
    assert "less than one element" not in textbook.run("project", "--nodes", 256).stderr
    assert "less than one element" in textbook.run("project", "--nodes", 257).stderr


@pytest.mark.parametrize(
    ("scales", "sizes", "args", "advice"),
    [
        ([1], SIZES, [64], "run it on 2, 4 and 8 nodes"),
        ([1, 2], SIZES, [64], "on 4 and 8 nodes"),
        ([32, 32], SIZES, [64], "on 8 and 16 nodes"),
        ([2, 4], SIZES, [4096], "run it on 16 nodes or more"),
        ([2, 4], SIZES, [1], "run it on one node"),
        ([2, 4], [32 * MIB], [64, "--link-speed", "2x"], "run it at a size"),
    ],
)
def test_too_little_data_is_refused_with_what_to_run(plant, scales, sizes, args, advice):
    system = plant(*(run("all_reduce", nodes, sizes=sizes) for nodes in scales))
    refused = system.run("project", "--nodes", *args, status=1)
    assert not refused.stdout and advice in refused.stderr


def test_a_case_with_too_little_data_is_named_and_the_others_are_given(plant):
    system = plant(*(run("all_reduce", n, sizes=[4 * KIB]) for n in (2, 4)), run("alltoall", 4))
    assert [row["collective"] for row in system("project", "--nodes", 64)] == ["all_reduce"]
    assert (
        "too little data to project alltoall float" in system.run("project", "--nodes", 64).stderr
    )


@pytest.mark.parametrize(
    "args",
    [[], ["--nodes", 0], ["--nodes", "many"], ["--nodes", 8, "--ranks-per-node", -1]]
    + [["--nodes", 10**6, "--ranks-per-node", 10**6]]
    + [["--nodes", 8, "--link-speed", speed] for speed in ("400", "0:1", "nanx", "1:2:3", "1:99")],
)
def test_wrong_usage(textbook, args):
    textbook.run("project", *args, status=2)


def bench(client, command, *args):
    return client.run("bench", command, "--format", "json", *args).stdout


def back_test(client, folder, depth):
    """(projected row, true seconds) for the largest scale, without the `depth` largest."""
    logs = sorted(folder.glob("n*.log"))
    stated = ["--collective", "alltoall"] if "alltoall" in folder.name else []
    name = f"{folder.name}-{depth}"
    bench(client, "import", *logs[:-depth], "--system", name, *stated)
    bench(client, "import", logs[-1], "--system", f"{name}-truth", *stated)
    rows = json.loads(bench(client, "project", name, "--nodes", int(logs[-1].stem[1:])))
    projected = {row["size_bytes"]: row for row in rows}
    truths = json.loads(bench(client, "results", f"{name}-truth"))
    return [(projected[t["nominal_bytes"]], t["latency_s"]) for t in truths if t["size_bytes"]]


@pytest.mark.parametrize(
    "depth", [1, *(pytest.param(depth, marks=pytest.mark.heavy) for depth in range(2, 8))]
)
def test_back_tests_on_the_corpus(client, corpus, depth):
    """With -s it prints the figures of docs/acceptance.md."""
    points = []
    for folder in sorted(corpus.glob("benchmarks/scale-*")):
        scales = [log for log in folder.glob("n*.log") if log.stem != "n001"]
        if len(scales) - depth < 2:
            continue
        pairs = back_test(client, folder, depth)
        error = statistics.median(abs(row["latency_s"] / true - 1) for row, true in pairs)
        close = [0.5 <= row["latency_s"] / true <= 2 for row, true in pairs]
        inside = [row["low_s"] <= true <= row["high_s"] for row, true in pairs]
        width = statistics.median(row["high_s"] / row["low_s"] for row, _ in pairs)
        print(
            f"\n{folder.name}, {pairs[0][0]['method']}: median error {error:.0%}; of {len(pairs)},"
            f" {sum(close)} within 2x and {sum(inside)} in range; high / low {width:.1f}"
        )
        assert error <= 0.35, folder.name
        points += zip(close, inside, strict=True)
    assert depth > 1 or len(points) == 24 + 30 + 15 + 17
    assert statistics.mean(close for close, _ in points) >= 0.75
    assert statistics.mean(inside for _, inside in points) >= 0.75
