"""Real DDP jobs of four ranks, healthy and not. The script knows nothing of commwatch."""

import json
from collections import Counter

import pytest
from harness import BIN, wait_for
from torch_ranks import JOBS, LOOPBACK, exported, of_rank

pytestmark = pytest.mark.heavy
PATIENCE_S = 300


@pytest.fixture
def torchrun(cluster, torch_python, nursery):
    def start(job, *args, restarts=0):
        return cluster.start(
            *(BIN / "commwatch", "run", *nursery.client.where, "--job", job, "--"),
            *(torch_python, "-m", "torch.distributed.run", "--nproc-per-node", 4),
            *("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"),
            *("--local-addr", "127.0.0.1", "--max-restarts", restarts),
            *(JOBS / "train.py", "--out", cluster.folder, *args),
            # With a shared store, restarted ranks may read the addresses of the dead.
            env=LOOPBACK | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1},
        )

    return start


@pytest.fixture(scope="module")
def hung(nursery):
    """They all wait side by side."""
    faults = "wait_for_disk", "match_for_ever"
    jobs = {
        fault: nursery.start("train.py", "--culprit", 1, "--fault", fault, "--init", ranks=4)
        for fault in faults
    }
    env = {"NCCL_PROFILER_PLUGIN": "libnccl-profiler-inspector.so"}
    jobs["no plugin"] = nursery.start("as_nccl.py", "without_plugin", ranks=4, env=env)
    return jobs


def incident_of(client, job, shows=""):
    def look():
        rows = client.view("incidents", job) if client.job(job) else []
        return [row for row in rows if row["ranks"] and shows in row["evidence"]]

    (incident,) = wait_for(look, f"an incident in {job}", PATIENCE_S)
    return incident


@pytest.mark.parametrize("fault", ["wait_for_disk", "match_for_ever"])
def test_a_hang_names_the_rank_and_shows_where_it_is(hung, fault):
    job = hung[fault]
    incident = incident_of(job.client, job.name, shows=f"{fault} (")
    job.kill()
    assert (incident["kind"], incident["ranks"], incident["victims"]) == ("hang", [1], [0, 2, 3])
    assert "train.py:" in incident["evidence"]


def test_without_the_plugin_a_hang_on_nccl_is_still_explained(hung):
    job = hung["no plugin"]
    incident = incident_of(job.client, job.name, shows="stuck_in_loader (")
    wait_for(lambda: [r["pending"] for r in job.view("ranks")] == [1, 1, 1, 0], "exact counts")
    rows = job.view("ranks")
    job.kill()
    assert (incident["kind"], incident["ranks"]) == ("hang", [3])
    assert [row["ops"] for row in rows] == [11, 11, 10, 10]
    assert all("inspector" in row["why"]["collectives"] for row in rows)


def test_a_healthy_job_blames_no_one(nursery):
    job = nursery.run("train.py", "--steps", 60, "--init", ranks=4)
    assert [row for row in job.incidents() if row["ranks"] or row["hosts"]] == []
    assert [step["step"] for step in of_rank(job.records(), "step", 3)] == list(range(1, 60))


def test_a_slow_rank_is_named_live_and_the_job_is_unchanged(torchrun, nursery, tmp_path):
    client, until = nursery.client, tmp_path / "enough"
    process = torchrun("slow", "--culprit", 2, "--delay", 0.05, "--until", until)
    incident = incident_of(client, "slow")
    assert process.popen.poll() is None
    until.touch()
    assert process.popen.wait(PATIENCE_S) == 0 and "commwatch: warning" not in process.output()
    assert (incident["kind"], incident["state"], incident["ranks"]) == ("slow_rank", "open", [2])
    assert [row["ranks"] for row in client.view("incidents", "slow") if row["ranks"]] == [[2]]
    assert {row["state"] for row in client.view("ranks", "slow")} == {"exited"}

    results = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(4)]
    steps = len(results[0]["losses"])
    alone = nursery.start("train.py", "--steps", steps, "--init", ranks=4, watched=False).succeed()
    records = exported(client, "slow")
    for rank, result in enumerate(results):
        assert result["losses"] == alone.result(rank)["losses"]
        seen = Counter((op["group"], op["op"]) for op in of_rank(records, "op", rank))
        assert seen[str(1 + rank // 2), "all_reduce"] == seen["0", "all_reduce"] == steps
        if result["entries"] and len(result["entries"]) < 2000:  # Flight Recorder's ring holds all.
            recorded = [(e["process_group"][0], e["profiling_name"]) for e in result["entries"]]
            assert seen == Counter((group, name.split(":")[1]) for group, name in recorded)


def test_a_rank_that_raises_is_named_and_the_peers_that_raise_over_it_are_not(torchrun, nursery):
    process = torchrun("raised", "--culprit", 1, "--fault", "raise_error")
    assert process.popen.wait(PATIENCE_S) != 0

    def deaths():
        rows = nursery.client.view("incidents", "raised")
        return [row["ranks"] for row in rows if row["kind"] == "dead_rank"]

    assert wait_for(deaths, "the verdict") == [[1]]


def test_a_rank_killed_under_torchrun_is_named_and_the_restart_is_watched(torchrun, nursery):
    process = torchrun("killed", "--steps", 8, "--culprit", 1, "--fault", "be_killed", restarts=1)
    assert process.popen.wait(2 * PATIENCE_S) == 0, process.output()
    incidents = nursery.client.view("incidents", "killed", "--attempt", 1)
    assert [(row["kind"], row["ranks"]) for row in incidents] == [("dead_rank", [1])]
    assert len(nursery.client.view("attempts", "killed")) == 2
    assert [row["state"] for row in nursery.client.view("ranks", "killed")] == ["exited"] * 4
