"""The NCCL plugin through an agent and an aggregator, in jobs whose truth is planted."""

import json
import signal
import sys
import time
from pathlib import Path

import nccl_host
import nccl_job
import pytest
from harness import Cluster, wait_for
from nccl_job import LOSSES, MS

HERE = Path(__file__).parent
STOPS = {"hang", "mismatch", "deadlock", "dead_rank"}

PLANS = {
    "healthy": {"steps": 60},
    "healthy on v4": {"steps": 60, "version": 4},
    "healthy on RCCL": {"steps": 60, "version": 4, "tick_ns": 10},
    "slow rank": {"steps": 120, "onset": 40, "delay_ns": 8 * MS},
    "slow link": {"steps": 120, "onset": 40, "link_factor": 4, "ranks": 8},
}

# How the last all-reduce goes, and the incident's kind and ranks.
ENDINGS = {
    "never calls": ("hang", [2]),
    "never starts": ("hang", [2]),
    "never stops": ("hang", [2]),
    "all stick": ("hang", []),
    "one channel sticks": ("hang", []),
    "calls another": ("mismatch", [2]),
    "fails": ("dead_rank", [2]),
}


class Jobs:
    """All the jobs at once, each rank on a host of its own."""

    def __init__(self, cluster):
        aggregator = cluster.aggregator("--hang-after", 1)
        self.cluster, self.client = cluster, aggregator.client
        self.rings = cluster.agent(aggregator.address).rings
        self.ranks = {name: self.start(name, ending=name) for name in [*LOSSES, *ENDINGS]}
        self.ranks |= {name: self.start(name, **plan) for name, plan in PLANS.items()}

    def start(self, name, **plan):
        plan["begin_ns"] = time.monotonic_ns() - plan.get("steps", 5) * 25 * MS
        size = plan.get("ranks", 4)
        env = nccl_host.environment() | {"COMMWATCH_RINGS": self.rings, "COMMWATCH_JOB": name}
        return [
            self.cluster.start(
                *(sys.executable, "-S", HERE / "nccl_job.py", json.dumps(plan)),
                env=env | {"RANK": rank, "WORLD_SIZE": size, "COMMWATCH_NODE": f"host-{rank}"},
            )
            for rank in range(size)
        ]

    def finished(self, name):
        for rank in self.ranks[name]:
            assert rank.popen.wait(timeout=60) == 0, rank.output()

        def look():
            job = self.client.job(name) or {}
            return job.get("state") == "finished" and job["ranks"] == len(self.ranks[name]) and job

        return wait_for(look, f"the end of {name}")

    def stalls(self, name):
        rows = self.client.view("incidents", name) if self.client.job(name) else []
        return [(row["kind"], row["ranks"]) for row in rows if row["kind"] in STOPS]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("nccl"))
    try:
        yield Jobs(cluster)
    finally:
        cluster.close()


@pytest.mark.parametrize("name", [name for name in PLANS if name.startswith("healthy")])
def test_a_healthy_job_is_seen_whole_and_blames_nobody(jobs, name):
    job = jobs.finished(name)
    assert (job["ops"], job["dropped"]) == (4 * 60 * 2 + 2, 0)
    assert jobs.client.view("incidents", name) == []
    groups = {row["group"]: row["ranks"] for row in jobs.client.view("groups", name)}
    assert {group: sorted(ranks) for group, ranks in groups.items()} == {
        "0xacf9b1c2d3e4f5ab": [0, 1, 2, 3],
        "0x1000": [0, 1],
        "0x1001": [2, 3],
        "0x2000": [1, 3],
    }
    pair = jobs.client.view("ops", name, "--group", "0x1000")
    assert [op["transit_ms"] for op in pair] == [nccl_job.PAIR_NS / MS] * 120


def test_network_cells_are_measured(jobs):
    jobs.finished("healthy")
    cells = jobs.client.view("matrix", "healthy", "--group", "0xacf9b1c2d3e4f5ab")
    assert [(c["src"], c["dst"], c["basis"]) for c in cells] == [
        (rank, (rank + 1) % 4, "measured") for rank in range(4)
    ]
    for cell in cells:
        assert (cell["size_mb"], cell["time_ms"]) == (60 * 2 * 3, 60 * 2)
        assert cell["bandwidth_gb_s"] == pytest.approx(3)
    (sent,) = jobs.client.view("matrix", "healthy", "--group", "0x2000")
    assert (sent["src"], sent["dst"], sent["size_mb"]) == (3, 1, 4)


def test_a_slow_rank_is_named_and_its_partner_is_not(jobs):
    jobs.finished("slow rank")
    (incident,) = jobs.client.view("incidents", "slow rank")
    assert (incident["kind"], incident["ranks"]) == ("slow_rank", [2])
    waits = {row["rank"]: row["wait_ms"] for row in jobs.client.view("durations", "slow rank")}
    assert min(waits[0], waits[1], waits[3]) - waits[2] == pytest.approx(80 * 8, rel=0.02)


def test_a_slow_link_is_named(jobs):
    jobs.finished("slow link")
    (incident,) = jobs.client.view("incidents", "slow link")
    assert (incident["kind"], incident["links"]) == ("slow_link", [[2, 3]])


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_job_that_stands_still(jobs, ending):
    for rank in jobs.ranks[ending]:
        rank.wait_for_output("ready")
    if ending == "fails":
        wait_for(lambda: (jobs.client.job(ending) or {}).get("ranks") == 4, "all ranks")
        assert jobs.ranks[ending][2].stop(signal.SIGUSR1) == 1
    wait_for(lambda: jobs.stalls(ending) == [ENDINGS[ending]], ENDINGS[ending])


@pytest.mark.parametrize("ending", LOSSES)
def test_lost_events_are_no_hang(jobs, ending):
    """Its job has stood for longer than one whose hang is known."""
    wait_for(lambda: jobs.stalls("never stops"), "the hang")
    assert jobs.stalls(ending) == []
    assert jobs.client.job(ending)["state"] == "running"


@pytest.mark.parametrize(("version", "pace"), [(5, "recorded"), (4, "recorded"), (5, "none")])
def test_replay_of_four_real_gpus(corpus, local, version, pace):
    events = corpus / "nccl/plugin-events-4gpu-late-ranks/events.jsonl"
    command = ["env", f"LD_PRELOAD={nccl_host.HOST}", sys.executable, HERE / "nccl_replay.py"]
    local.run("run", "--job", "replay", "--", *command, events, version, pace)
    assert (local.job("replay")["ops"], local.job("replay")["dropped"]) == (8, 0)
    first = sorted(
        (op["rank"], round(op["elapsed_ms"] * MS), op["waited_for"], op["bytes"])
        for op in local.view("ops", "replay")
        if op["seq"] == 0
    )
    assert first == [
        (0, 1209056, None, 128 << 20),
        (1, 5719904, 0, 128 << 20),
        (2, 10301728, 0, 128 << 20),
        (3, 15135904, 0, 128 << 20),
    ]
    (verdict,) = [row for row in local.view("report", "replay") if row["section"] == "Verdict"]
    assert verdict["rank"] == 0  # It is 10.30 - 1.21 ms later than the median, of 15.14 ms in all.
    assert "9.09 ms longer than its peers, 60% of the job's time" in verdict["text"]
