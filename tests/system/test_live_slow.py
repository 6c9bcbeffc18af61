"""Real MPI ranks, one of which slows down in mid-run and recovers."""

import pytest
from harness import BIN, MPIRUN, TEST, wait_for
from planted import pick

RANKS, SLOW = 4, 2
OPS_IN_A_STEP = RANKS * 13
HARDWARE = "slow_rank,slow_host,slow_link,hang,mismatch,deadlock,dead_rank"


class Training:
    """Its slow rank takes three times as long, but only while the file `slow` exists. On a busy
    machine the whole job or its transfers may rightly be found slow, so only the kinds that name
    a rank, a host or a link are looked at."""

    def __init__(self, cluster, *options):
        self.client = cluster.aggregator().client
        self.slow, self.stop = cluster.folder / "slow", cluster.folder / "stop"
        self.process = cluster.start(
            *(BIN / "commwatch", "run", *self.client.where, "--job", "train", "--"),
            *(*MPIRUN["openmpi"], "-np", RANKS, TEST / "train-openmpi", *options),
            *(
                "--slow-rank",
                SLOW,
                "--step-ms",
                64,
                "--slow-ms",
                128,
                "--slow-while-file",
                self.slow,
            ),
            *("--until-file", self.stop),
        )

    def steps(self):
        return (self.client.job("train") or {"ops": 0})["ops"] // OPS_IN_A_STEP

    def run_for(self, steps):
        goal = self.steps() + steps
        wait_for(lambda: self.steps() >= goal, f"step {goal}")

    def blamed(self, *filters):
        return self.client.view("incidents", "train", "--kind", HARDWARE, *filters)

    def finish(self):
        self.stop.touch()
        assert self.process.popen.wait(timeout=60) == 0


@pytest.mark.parametrize(
    "options",
    [
        pytest.param([], id="non-blocking"),
        pytest.param(["--blocking"], id="blocking", marks=pytest.mark.heavy),
        pytest.param(["--no-marks"], id="no-marks", marks=pytest.mark.heavy),
    ],
)
def test_a_rank_that_slows_down_opens_one_incident_which_closes_on_recovery(cluster, options):
    job = Training(cluster, *options)
    job.run_for(20)
    assert job.blamed() == []
    healthy_steps = job.steps()

    job.slow.touch()
    (opened,) = wait_for(job.blamed, "an incident")
    assert pick([opened], "kind", "state", "ranks") == [("slow_rank", "open", [SLOW])]
    assert opened["chain"][-1]["waits_for"] == SLOW and SLOW not in opened["victims"]
    assert opened["recoverable_percent"] > 10
    if "--no-marks" not in options:
        assert healthy_steps - 1 <= opened["onset_step"] <= opened["opened_step"]
    (row,) = job.client.view("top")
    assert row["state"] == "running" and opened["id"] in pick(row["incidents"], "id")

    job.slow.unlink()
    wait_for(lambda: job.blamed("--state", "closed"), "the recovery")
    assert job.client.job("train")["state"] == "running"
    job.finish()
    assert pick(job.blamed(), "id", "ranks", "closed_by") == [(opened["id"], [SLOW], "detector")]
    assert "commwatch: slow_rank: " in job.process.output()
    assert "see: commwatch incidents train --server" in job.process.output()


@pytest.mark.heavy
@pytest.mark.parametrize("options", [[], ["--blocking", "--no-marks"]])
def test_a_healthy_job_blames_nobody(cluster, options):
    job = Training(cluster, *options)
    job.run_for(60)
    job.finish()
    assert job.blamed() == []
    assert "slow_rank" not in job.process.output()
