"""How much the views about links read of a simulated job that is too long to read whole."""

from planted import group, op
from simulated import counter, simulate, wait_until_analysed

JOB = ["--tp=8", "--pp=2", "--dp=4", "--skew-ms=60000", "--no-compute", "--interval-ms=2000"]
READS = "raw_chunks_read_by_queries"


def ingest(cluster, *args):
    server = cluster.aggregator()
    simulate(cluster.folder, *JOB, "--server", server.address, "--job", "j", *args)
    wait_until_analysed(server.client)
    return server.client


def test_totals_cover_a_long_job_and_the_rest_its_latest_part(cluster):
    client = ingest(cluster, "--steps", 600, "--transfers")
    assert client.view("matrix", "j", "--by", "host", "--value", "bandwidth", "--min", 1)
    assert counter(client, READS) == 0

    for view in ["bandwidth"], ["advice"], ["matrix", "--pick", "top1"]:
        assert "from the latest" in client.run(view[0], "j", *view[1:]).stderr
    for row in client.view("bandwidth", "j"):
        listed = sum(size["count"] for size in row["packet_sizes"])
        assert 0.5 * row["packets"] < listed < row["packets"]
    assert "from the latest" not in client.run("advice", "j", "--step", "0:9").stderr


def test_nothing_is_read_where_rollups_show_nothing_to_find(cluster):
    client = ingest(cluster, "--steps", 3)
    assert {row["status"] for row in client.view("advice", "j")} == {"no_data"}
    assert client.view("bandwidth", "j", "--op", "all_reduce") == []
    assert counter(client, READS) == 0


def test_picks_read_less_where_each_operation_makes_many_cells(load):
    calls = [op(0, seq, 10 * seq, 10 * seq + 1, "alltoall", bytes=4096) for seq in range(1500)]
    job = load([group(list(range(4096)))], calls)
    assert "from the latest" in job.said("matrix", "--pick", "top1")
    assert "from the latest" not in job.said("advice")
