"""A job of 1,024 ranks, over gRPC into a real aggregator. COMMWATCH_LONG_FORM=1 makes it long."""

import pytest
from harness import wait_for
from planned_job import long_form
from simulated import WHOLE_JOB_VIEWS, ask, counter, peak_rss, simulate, wait_until_analysed

SLOW = 777
JOB = f"--tp 8 --pp 4 --dp 32 --step-us 300000 --slow-rank {SLOW} --skew-ms 60000".split()
MOST_MEMORY = 1e9


def ingest(cluster, steps):
    """A new aggregator that has analysed the job, and the job's truth."""
    aggregator = cluster.aggregator(data=f"data-{steps}")
    where = ("--server", aggregator.address, "--job", "big", "--interval-ms", 1000)
    truth = simulate(cluster.folder, *JOB, "--steps", steps, *where)
    wait_until_analysed(aggregator.client, limit_s=900)
    wait_for(lambda: aggregator.client.job("big")["ops"] == truth["ops"], "every operation", 900)
    return aggregator, truth


@long_form
@pytest.mark.heavy
def test_memory_does_not_grow_with_a_large_jobs_length(cluster):
    short, _ = ingest(cluster, 200)
    short_peak = peak_rss(short)
    assert short.stop() == 0

    long, truth = ingest(cluster, 1000)
    print(f"peak memory: {short_peak} and {peak_rss(long)}")
    assert peak_rss(long) < 1.5 * short_peak, "memory grows with the job's length"
    assert_views_need_no_raw_events(long, truth, 1000)


@pytest.mark.heavy
def test_a_large_jobs_views_need_no_raw_events(cluster):
    assert_views_need_no_raw_events(*ingest(cluster, 100), 100)


def assert_views_need_no_raw_events(aggregator, truth, steps):
    answers = {view: ask(aggregator.client, view, "big") for view in WHOLE_JOB_VIEWS}
    assert counter(aggregator.client, "raw_chunks_read_by_queries") == 0
    assert peak_rss(aggregator) < MOST_MEMORY
    assert answers["slow-cards"][0]["rank"] == SLOW
    assert len(answers["steps"]) == steps
    assert {(row["rank"], row["op"]): row["count"] for row in answers["op-stats"]} == {
        (rank["rank"], op): total["count"]
        for rank in truth["ranks"]
        for op, total in rank["ops"].items()
    }

    assert aggregator.client.view("ops", "big", "--rank", SLOW, "--step", steps // 2)
    assert counter(aggregator.client, "raw_chunks_read_by_queries") > 0, (
        "the counter does not see raw reads"
    )
