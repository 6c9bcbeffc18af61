"""Real MPI ranks that hang, stop, die or are cancelled, on two nodes."""

import os
import re
import signal

import pytest
from harness import BIN, MPIRUN, TEST, wait_for

STOPS = {"hang", "mismatch", "deadlock", "dead_rank"}
CULPRIT, OTHERS = 2, [0, 1, 3]


class Watched:
    """Four ranks that have been seen to step. The culprit is on node-b."""

    def __init__(self, cluster, fault="never-calls", hang_after=("--hang-after", 1), mpi="openmpi"):
        self.cluster, self.hang_after = cluster, hang_after
        self.aggregator = cluster.aggregator(*hang_after)
        self.client = self.aggregator.client
        self.agents = [cluster.agent(self.aggregator.address, node=f"node-{n}") for n in "ab"]
        self.trigger = cluster.folder / "trigger"
        launch = []
        for agent in self.agents:
            launch += ["-np", 2, BIN / "commwatch", "run", "--job", "j", "--rings", agent.rings]
            launch += ["--", TEST / f"falter-{mpi}", fault, CULPRIT, self.trigger, ":"]
        self.mpirun = cluster.start(*MPIRUN[mpi], *launch[:-1])
        self.pids = [
            int(self.mpirun.wait_for_output(rf"rank {r} has pid (\d+)")[1]) for r in range(4)
        ]
        self.wait_for_steps()

    def job(self):
        return self.client.job("j") or {}

    def wait_for_steps(self):
        goal = (self.job().get("last_step") or 0) + 5
        wait_for(
            lambda: self.job().get("ranks") == 4 and (self.job()["last_step"] or 0) >= goal, "steps"
        )

    def stalls(self, job="j"):
        return [row for row in self.client.view("incidents", job) if row["kind"] in STOPS]

    def verdict(self, state="open", limit_s=60):
        def look():
            return [row for row in self.stalls() if row["state"] == state]

        (found,) = wait_for(look, f"an incident that is {state}", limit_s)
        return found

    def wait_for_end(self):
        self.mpirun.popen.wait(timeout=60)
        wait_for(
            lambda: {r["state"] for r in self.client.view("ranks", "j")} == {"died"}, "the end"
        )

    def restart_aggregator(self):
        self.aggregator.stop(signal.SIGKILL)
        self.aggregator = self.cluster.aggregator(*self.hang_after, listen=self.aggregator.address)

    def verdicts_of_export(self):
        path = self.cluster.folder / "export.jsonl"
        path.write_text(self.client.run("export", "j").stdout)
        self.client.run("import", path, "--job", "copy")
        return list(map(gist, self.stalls("copy")))


def gist(row):
    return [row[key] for key in ("kind", "ranks", "hosts", "victims", "operation", "group", "side")]


def test_a_rank_that_never_calls_is_named_and_stays_so_when_the_job_is_killed(cluster):
    run = Watched(cluster)
    assert (run.job()["state"], run.job()["stalled_s"], run.stalls()) == ("running", None, [])
    run.trigger.touch()
    found = run.verdict()
    assert gist(found)[:4] == ["hang", [CULPRIT], ["node-b"], OTHERS]
    assert (found["group"], found["side"], found["confidence"]) == ("world.0-2", "host", "high")
    assert found["chain"][-1]["waits_for"] == CULPRIT
    assert run.job()["state"] == "stalled" and run.job()["stalled_s"] >= 1
    assert run.verdicts_of_export() == [gist(found)]

    for pid in run.pids:
        os.kill(pid, signal.SIGKILL)
    run.wait_for_end()
    assert [(row["id"], gist(row)) for row in run.stalls()] == [(found["id"], gist(found))]
    assert run.job()["state"] == "failed"


def test_a_killed_rank_is_named_and_those_that_the_launcher_kills_are_not(cluster):
    run = Watched(cluster, hang_after=())
    os.kill(run.pids[CULPRIT], signal.SIGKILL)
    run.wait_for_end()
    found = run.verdict()
    assert gist(found)[:4] == ["dead_rank", [CULPRIT], ["node-b"], OTHERS]
    assert run.verdicts_of_export() == [gist(found)]


@pytest.mark.parametrize(
    ("mpi", "fault", "words"),
    [
        ("mpich", "aborts", "MPI_Abort"),
        pytest.param("openmpi", "aborts", "MPI_Abort", marks=pytest.mark.heavy),
        pytest.param("mpich", "crashes", "crashed", marks=pytest.mark.heavy),
    ],
)
def test_a_rank_that_fails_is_named_however_soon_the_others_are_killed(cluster, mpi, fault, words):
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if fault == "crashes" and kernel < (6, 15):
        pytest.skip("this kernel forgets how a process ended once it is reaped")
    run = Watched(cluster, fault, (), mpi)
    run.trigger.touch()
    run.wait_for_end()
    found = run.verdict()
    assert gist(found)[:4] == ["dead_rank", [CULPRIT], ["node-b"], OTHERS]
    assert words in found["evidence"]
    assert run.verdicts_of_export() == [gist(found)]


@pytest.mark.heavy
def test_a_job_that_is_cancelled_through_mpich_s_launcher_blames_nobody(cluster):
    run = Watched(cluster, hang_after=(), mpi="mpich")
    run.mpirun.popen.terminate()
    run.wait_for_end()
    assert run.stalls() == []


@pytest.mark.heavy
def test_a_stopped_rank_is_named_through_a_restart_and_cleared_when_it_resumes(cluster):
    run = Watched(cluster)
    os.kill(run.pids[CULPRIT], signal.SIGSTOP)
    try:
        found = run.verdict()
        assert gist(found)[:4] == ["hang", [CULPRIT], ["node-b"], OTHERS]
        assert "stopped" in found["summary"]
        run.restart_aggregator()
        wait_for(lambda: run.verdict()["affected_s"] > found["affected_s"] + 1, "more of the stall")
        assert [(row["id"], gist(row)) for row in run.stalls()] == [(found["id"], gist(found))]
        # The other host tells of the end first.
        run.agents[1].popen.send_signal(signal.SIGSTOP)
        os.kill(run.pids[CULPRIT], signal.SIGCONT)
        run.wait_for_steps()
        assert [row["id"] for row in run.stalls()] == [found["id"]]
    finally:
        os.kill(run.pids[CULPRIT], signal.SIGCONT)
        run.agents[1].popen.send_signal(signal.SIGCONT)
    assert run.verdict("closed")["id"] == found["id"]
    assert run.job()["state"] == "running"

    run.trigger.touch()
    assert run.verdict()["id"] != found["id"]


@pytest.mark.heavy
def test_a_stopped_rank_is_still_called_so_when_the_job_is_killed(cluster):
    run = Watched(cluster, hang_after=("--hang-after", 6))
    os.kill(run.pids[CULPRIT], signal.SIGSTOP)
    try:
        found = run.verdict()
    finally:
        for pid in run.pids:
            os.kill(pid, signal.SIGKILL)
    run.wait_for_end()
    assert "stopped" in found["summary"]
    assert [row["summary"] for row in run.stalls()] == [found["summary"]]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fault", "kind"),
    [("never-waits", "hang"), ("wrong-call", "mismatch"), ("wrong-order", "deadlock")],
)
def test_faults_of_the_program(cluster, fault, kind):
    run = Watched(cluster, fault, ("--hang-after", 3))
    run.trigger.touch()
    assert gist(run.verdict())[:4] == [kind, [CULPRIT], ["node-b"], OTHERS]


@pytest.mark.heavy
def test_a_stall_shows_in_jobs_long_before_it_is_an_incident(cluster):
    run = Watched(cluster, hang_after=())
    run.trigger.touch()
    row = wait_for(lambda: (row := run.job())["state"] == "stalled" and row, "the stall")
    assert row["stalled_s"] >= 5 and run.stalls() == []
    run.trigger.unlink()
    wait_for(lambda: run.job()["state"] == "running", "the job to move")
    assert run.stalls() == []


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL", "launcher", "node"])
def test_a_cancelled_job_blames_nobody_even_while_one_rank_keeps_the_others_waiting(cluster, how):
    run = Watched(cluster, hang_after=())
    run.trigger.touch()
    wait_for(lambda: (before := run.job()["ops"]) and run.job()["ops"] == before, "the pause")
    if how == "launcher":
        run.mpirun.popen.terminate()
    for pid in {"launcher": [], "node": run.pids[2:]}.get(how, run.pids):
        os.kill(pid, getattr(signal, how, signal.SIGTERM))
    run.wait_for_end()
    assert run.stalls() == []


@pytest.mark.heavy
def test_our_own_outages_open_nothing(cluster):
    run = Watched(cluster, hang_after=("--hang-after", 3))
    run.agents[1].stop(signal.SIGKILL)
    wait_for(lambda: run.client.view("ranks", "j")[CULPRIT]["state"] == "silent", "the silence")
    assert (run.job()["state"], run.stalls()) == ("running", [])
    run.restart_aggregator()
    cluster.agent(run.aggregator.address, node="node-b")
    wait_for(lambda: run.client.view("ranks", "j")[CULPRIT]["state"] == "running", "the agent")
    run.wait_for_steps()
    assert run.stalls() == []
