"""What a plugin reports of a device's queue, from the C API to the views and the verdicts.

The times follow from queued_job.c: a step is 4 ms of work, an all-reduce of 1 ms, 1 ms of work and
an all-gather of 1 ms. Each all-reduce sends 8 MB in 0.8 ms to the next lower rank.
"""

import json
import time

import pytest
from harness import TEST, Cluster, wait_for

CULPRIT, OTHERS, STEPS = 2, [0, 1, 3], 120
STUCK = ["never-called", "never-started", "never-ended", "all-inside", "mismatch"]
ENDING = ["healthy", "samples", "slow-rank", "slow-link"]
UNSEEN = "unseen"  # Rank 2 has no collector, and the others wait.


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("queued"))
    aggregator = cluster.aggregator("--hang-after", 1)
    rings = cluster.folder / "node-0-rings"
    start_ns = time.monotonic_ns() + 500_000_000
    for job in [*STUCK, *ENDING, UNSEEN]:
        for rank in OTHERS if job == UNSEEN else range(4):
            env = {"RANK": rank, "WORLD_SIZE": 4, "COMMWATCH_JOB": job, "COMMWATCH_RINGS": rings}
            fault = "never-called" if job == UNSEEN else job
            cluster.start(
                TEST / "queued-job", fault, start_ns, env=env | {"COMMWATCH_RING_SIZE": "128K"}
            )
    cluster.agent(aggregator.address)

    def all_there():
        rows = {row["job"]: row for row in aggregator.client.view("jobs")}
        return len(rows) == len(STUCK + ENDING) + 1 and all(
            (rows[job]["state"], rows[job]["ops"]) == ("finished", 8 * STEPS) for job in ENDING
        )

    try:
        wait_for(all_there, "the jobs")
        yield aggregator.client
    finally:
        cluster.close()


def stall_of(client, job, is_final):
    def look():
        rows = client.view("incidents", job)
        return next((row for row in rows if row["state"] == "open" and is_final(row)), None)

    return wait_for(look, f"the verdict on {job}", 30)


@pytest.mark.parametrize(
    ("job", "kind", "ranks", "side"),
    [
        ("never-called", "hang", [CULPRIT], "host"),
        ("never-started", "hang", [CULPRIT], "device"),
        ("never-ended", "hang", [CULPRIT], "device"),
        ("all-inside", "hang", [], "network"),
    ],
)
def test_a_hang_is_placed_by_how_far_each_rank_got(client, job, kind, ranks, side):
    found = stall_of(client, job, lambda row: row["kind"] == kind)
    assert (found["ranks"], found["side"], found["group"]) == (ranks, side, "c0")
    assert found["operation"] == f"all_reduce#{STEPS}"
    assert found["confidence"] == ("high" if ranks else "medium")


def test_swapped_calls_are_a_mismatch_although_each_function_has_its_own_numbers(client):
    found = stall_of(client, "mismatch", lambda row: row["kind"] == "mismatch")
    assert (found["ranks"], found["victims"]) == ([CULPRIT], OTHERS)


def test_the_stack_of_a_rank_with_nothing_pending_is_evidence(client):
    found = stall_of(client, "never-called", lambda row: row["kind"] == "hang")
    assert "read (loader.py:12)" in found["evidence"]


def test_a_member_that_never_reported_is_listed_and_not_accused(client):
    found = stall_of(client, UNSEEN, lambda row: row["kind"] == "hang")
    assert (found["ranks"], found["confidence"]) == ([], "low")
    row = client.view("ranks", UNSEEN)[CULPRIT]
    assert (row["rank"], row["state"], row["ops"], row["watches"]) == (CULPRIT, None, None, [])
    assert list(row["why"]) == ["rank"]
    shown = client.run("ranks", UNSEEN)
    assert "nothing has arrived of rank 2" in shown.stdout + shown.stderr


def test_ranks_merges_both_collectors_and_says_what_is_not_watched(client):
    rows = client.view("ranks", "healthy")
    assert [(row["rank"], row["state"], row["dropped"]) for row in rows] == [
        (rank, "exited", 0) for rank in range(4)
    ]
    for row in rows:
        assert row["collector"] == "hooks+plugin"
        assert row["watches"] == ["collectives", "p2p", "transfers", "steps"]
        assert (row["not_watched"], row["why"]) == (["compute"], {"compute": "not asked for"})


def test_a_group_takes_the_name_that_it_is_given_later(client):
    (group,) = client.view("groups", "healthy")
    assert (group["role"], group["name"], group["ranks"]) == ("dp", "replicas", [3, 2, 1, 0])


def test_an_operation_belongs_to_the_step_that_queued_it(client):
    rows = client.view("ops", "healthy", "--rank", 0, "--op", "all_gather")
    assert [(row["seq"], row["step"]) for row in rows] == [(n, n) for n in range(STEPS)]


def test_totals_give_measured_cells_between_global_ranks(client):
    cells = client.view("matrix", "healthy", "--op", "all_reduce")
    assert {(cell["src"], cell["dst"]) for cell in cells} == {(0, 3), (1, 0), (2, 1), (3, 2)}
    for cell in cells:
        assert (cell["transport"], cell["basis"]) == ("rdma", "measured")
        assert (cell["size_mb"], cell["bandwidth_gb_s"]) == pytest.approx((8 * STEPS, 10))


def test_a_wait_for_the_next_hop_yields_to_a_longer_one_for_the_last_rank(client):
    def split(step):
        (row,) = client.view("ops", "slow-rank", "--rank", 0, "--op", "all_reduce", "--step", step)
        return row["elapsed_ms"], row["transit_ms"], row["wait_ms"], row["waited_for"]

    assert split(10) == pytest.approx((1, 0.8, 0.1, 3))
    assert split(100) == pytest.approx((4, 0.8, 3, CULPRIT))


def test_slowness_is_judged_by_the_device_although_the_host_is_steps_ahead(client):
    def verdicts(job):
        return [(row["kind"], row["ranks"], row["links"]) for row in client.view("incidents", job)]

    assert verdicts("healthy") == verdicts("samples") == []
    assert verdicts("slow-rank") == [("slow_rank", [CULPRIT], [])]
    assert [(kind, links) for kind, _, links in verdicts("slow-link")] == [("slow_link", [[2, 1]])]


FIGURES = ("computing_us", "communication_us", "overlapped_us", "free_us", "overlap_percent")


def test_overlap_is_of_the_samples_and_null_between_them(client, tmp_path):
    def figures(*args, job="samples"):
        rows = client.view("overlap", job, "--rank", 1, *args)
        return {row["step"]: tuple(row[name] for name in FIGURES) for row in rows}

    sampled, unknown = (4500, 2000, 500, 1000, 25), (None, 2000, None, None, None)
    by_step = {step: sampled if step % 20 == 1 else unknown for step in range(STEPS)}
    assert figures("--by", "step") == by_step
    assert figures() == {None: (27000, 12000, 3000, 6000, 25)}
    assert figures("--step", "2:20") == {None: (None, 38000, None, None, None)}
    assert "25% of that overlaps compute" in " ".join(
        client.run("report", "samples").stdout.split()
    )
    assert {row["communication_ms"] for row in client.view("steps", "samples")} == {2}

    (tmp_path / "export.jsonl").write_text(client.run("export", "samples").stdout)
    client.run("import", tmp_path / "export.jsonl", "--job", "copy")
    assert figures("--by", "step", job="copy") == by_step
    assert client.view("groups", "copy") == client.view("groups", "samples")


def test_a_trace_shows_exposed_communication_only_in_samples(client):
    trace = json.loads(client.run("timeline", "samples", "--rank", 1, "--format", "chrome").stdout)
    events = trace["traceEvents"] if isinstance(trace, dict) else trace
    exposed = [e["dur"] for e in events if e.get("cat") == "overlap" and "Not" in e["name"]]
    assert sum(exposed) == pytest.approx(6 * 1500)
