"""The whole pipeline under a real MPI training job, on two nodes."""

import re
from collections import Counter

from harness import BIN, MPIRUN, TEST, wait_for
from planted import first_named, pick

SLOW = 2
BLOCKS = 4  # In the training program: a step has 2 in tp and 1 in dp for each, and 1 in world.


def train(cluster, agents, *options):
    launch = []
    for agent in agents:
        launch += ["-np", 2, BIN / "commwatch", "run", "--job", "team/train", "--rings"]
        launch += [agent.rings, "--", TEST / "train-openmpi", "--tp", 2, *options, ":"]
    return cluster.start(*MPIRUN["openmpi"], *launch[:-1])


def finished(client, attempts):
    job = client.job("team/train")
    return (
        job and (job["state"], job["ranks"], job["attempts"]) == ("finished", 4, attempts) and job
    )


def test_the_planted_rank_leads_while_the_job_runs_and_counts_are_exact_after(cluster, tmp_path):
    aggregator = cluster.aggregator()
    client = aggregator.client
    agents = [cluster.agent(aggregator.address, node=node) for node in ("node-a", "node-b")]
    stop = tmp_path / "stop"
    # Long against the delays of a busy machine's scheduler, which would make other ranks slow too.
    pace = "--step-ms", 80, "--slow-ms", 160
    job = train(cluster, agents, "--slow-rank", SLOW, *pace, "--until-file", stop)

    wait_for(lambda: client.job("team/train"), "the job")
    wait_for(lambda: [SLOW] in pick(client.view("incidents", "team/train"), "ranks"), "an incident")
    card = client.view("slow-cards", "team/train")[0]
    assert (card["rank"], card["host"]) == (SLOW, "node-b")
    assert first_named(client.view("report", "team/train")) == SLOW
    assert client.job("team/train")["state"] == "running"
    assert job.popen.poll() is None

    stop.touch()
    assert job.popen.wait(timeout=60) == 0
    steps = int(re.search(r"after (\d+) steps", job.output())[1])
    summary = wait_for(lambda: finished(client, attempts=1), "the job's end")
    assert (summary["ops"], summary["dropped"]) == (4 * steps * (3 * BLOCKS + 1), 0)
    by_role = Counter()
    for group in client.view("groups", "team/train"):
        by_role[group["role"]] += group["ops"]
    assert by_role == {"tp": 8 * steps * BLOCKS, "dp": 4 * steps * BLOCKS, "world": 4 * steps}
    assert [row["step"] for row in client.view("steps", "team/train")] == list(range(steps))
    for row in client.view("overlap", "team/train"):
        assert row["basis"] == "inferred" and 0 < row["overlap_percent"] < 100

    # The same name again is another attempt, and the first stays as it was.
    assert train(cluster, agents, "--steps", 3).popen.wait(timeout=60) == 0
    wait_for(lambda: finished(client, attempts=2), "the second attempt")
    counts = [row["ops"] for row in client.view("attempts", "team/train")]
    assert counts == [summary["ops"], 4 * 3 * (3 * BLOCKS + 1)]
