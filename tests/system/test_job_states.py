"""The state of a live job whose ranks are heard of at different times."""

import sys
from pathlib import Path

import pytest
from harness import commwatch, wait_for

JOB = [sys.executable, Path(__file__).with_name("api_job.py")]


def run_rank(rank, rings):
    """One of two, which records ten operations and ends."""
    env = {"RANK": rank, "WORLD_SIZE": 2, "COMMWATCH_ATTEMPT": "first"}
    commwatch("run", "--job=j", "--rings", rings, *JOB, input="\n", env=env)


def summary(client):
    job = client.job("j")
    return job and (job["state"], job["ranks"], job["ops"])


@pytest.fixture
def half(cluster):
    """An aggregator that has heard all of rank 0, and nothing of rank 1."""
    server = cluster.aggregator()
    run_rank(0, cluster.agent(server.address, node="quick").rings)
    wait_for(lambda: server.client.job("j"), "the job")
    wait_for(lambda: server.client.view("ranks", "j")[0]["state"] == "exited", "the rank's end")
    return server


def test_a_job_is_not_finished_while_a_rank_of_its_world_may_still_be_heard_of(cluster, half):
    assert summary(half.client) == ("running", 1, 10)
    run_rank(1, cluster.agent(half.address, node="slow").rings)
    wait_for(lambda: summary(half.client)[0] == "finished", "the job's end")
    assert summary(half.client) == ("finished", 2, 20)


@pytest.mark.heavy
def test_a_job_of_which_a_rank_is_not_watched_finishes_all_the_same(half):
    wait_for(lambda: summary(half.client) == ("finished", 1, 10), "the job's end")
