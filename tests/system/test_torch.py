"""The PyTorch collector in real processes on gloo, loaded by one import."""

from collections import Counter

import pytest
from torch_ranks import of_rank

pytestmark = pytest.mark.heavy


def length(record):
    return int(record["end_ns"]) - int(record["start_ns"])


def groups_of(job):
    return Counter((row["role"], row["name"], *row["ranks"]) for row in job.view("groups"))


@pytest.fixture(scope="module")
def calls(nursery):
    return nursery.run("calls.py")


def test_every_kind_of_call_is_recorded(calls):
    records = calls.records()
    for rank in calls.ranks:
        ops = of_rank(records, "op", rank)
        found = [[op["op"], op.get("bytes"), op.get("peer")] for op in ops]
        assert found == calls.result(rank)["expected"]
        assert all(length(op) > 0 for op in ops)
        # The calls that PyTorch refused took no number.
        numbers = [op["seq"] for op in ops if op["space"] == "group"]
        assert numbers == list(range(len(numbers)))
    shares = [(t["rank"], t["peer"], t["bytes"]) for t in records if t["type"] == "transfer"]
    assert sorted(shares) == [(0, 1, 12), (1, 0, 4)]


def test_results_errors_and_compiled_graphs_are_unchanged(nursery, calls):
    alone = nursery.start("calls.py", watched=False).succeed()
    assert [calls.result(rank) for rank in (0, 1)] == [alone.result(rank) for rank in (0, 1)]
    assert nursery.client.job(alone.name) is None


def test_blocked_time_leaves_out_what_the_caller_did_meanwhile(calls):
    first, *_, late = of_rank(calls.records(), "op", 0)
    assert first["blocked_ns"] == length(first)
    assert 0 < late["blocked_ns"] <= length(late) - 0.2e9


def test_steps_follow_several_optimizers_until_the_script_marks_them(nursery):
    records = nursery.run("scenes.py", "optimizers").records()
    steps = {(op["count"], op.get("step")) for op in of_rank(records, "op", 1)}
    assert steps == {(1, None), (2, 1), (3, 2), (4, 3), (5, 4), (6, 5), (7, 100), (8, 101)}


def test_both_kinds_of_fsdp_and_a_mesh(nursery):
    job = nursery.run("scenes.py", "sharded", ranks=4)
    ops = of_rank(job.records(), "op", 2)
    # Of 16 by 8 weights and 8 biases over all ranks, and of half as many over two.
    kinds = "all_gather", "reduce_scatter"
    expected = {(group, op, size): 3 for group, size in [("0", 544), ("1", 272)] for op in kinds}
    assert Counter((op["group"], op["op"], op["bytes"]) for op in ops) == expected
    assert groups_of(job).keys() == {
        ("world", "default_pg", 0, 1, 2, 3),
        ("dp", "mesh_dp_shard", 0, 2),
        ("dp", "mesh_dp_shard", 1, 3),
        ("tp", "mesh_tp", 0, 1),
        ("tp", "mesh_tp", 2, 3),
    }


def test_forks_a_second_world_and_work_left_at_exit(nursery):
    job = nursery.run("scenes.py", "lifetime")
    assert job.result(0) == [[True, True], ["MainThread"]]
    groups = {row["group"]: (row["role"], row["ops"]) for row in job.view("groups")}
    assert groups == {"0": ("world", 0), "1": ("pp", 8), "0@2": ("dp", 4)}
    assert len(job.view("attempts")) == 1
    for row in job.view("ranks"):
        assert (row["state"], row["pending"], row["dropped"]) == ("exited", 0, 0)
        assert "no optimizer" in row["why"]["steps"]
        assert "COMMWATCH_OVERLAP_EVERY" in row["why"]["compute"]


def test_only_status_0_is_a_goodbye(nursery):
    job = nursery.start("scenes.py", "endings", ranks=4)
    assert job.statuses() == [0, 0, 3, 1]
    assert [row["state"] for row in job.settle().view("ranks")] == ["exited"] * 2 + ["died"] * 2


def test_a_timeout_is_the_jobs_own_and_leaves_nothing_pending(nursery):
    job = nursery.run("scenes.py", "timeout")
    assert job.result(0) == [["RuntimeError", False]] * 2
    assert [(row["ops"], row["pending"]) for row in job.view("ranks")] == [(1, 0)] * 2


def test_windows_measure_overlap_and_give_way(nursery):
    job = nursery.run("scenes.py", "windows", env={"COMMWATCH_OVERLAP_EVERY": "2"})
    seen, spans = job.result(0)
    assert seen == [1, 1, 1]
    # The script's own profilers take steps 4 and 10.
    rows = job.view("overlap", "--by", "step", "--rank", 0)
    measured = {row["step"] for row in rows if row["overlapped_us"] is not None}
    assert len(rows) == 13 and measured - {6} == {2, 8, 12}
    busy = [record for record in of_rank(job.records(), "compute", 0) if "form" not in record]
    for step in measured:
        # By the script's clock, the product of matrices lay between these times.
        began, ended = spans[str(step)]
        inside = [
            c for c in busy if began - 2e5 < int(c["start_ns"]) < int(c["end_ns"]) < ended + 2e5
        ]
        assert max(inside, key=length)["step"] == step and max(map(length, inside)) > 5e4


def test_the_plugins_groups_get_members_names_and_steps(nursery):
    job = nursery.run("as_nccl.py", "with_plugin", ranks=4)
    assert groups_of(job) == Counter(
        [
            ("world", "default_pg", 0, 1, 2, 3),
            ("world", None, 0, 1, 2, 3),
            ("dp", "mesh_dp", 0, 2),
            ("dp", "mesh_dp", 1, 3),
            ("tp", "mesh_tp", 0, 1),
            ("tp", "mesh_tp", 2, 3),
            (None, "default_pg (messages)", 1, 2),
        ]
    )
    ops = [(op["op"], op.get("step")) for op in of_rank(job.records(), "op", 1)]
    once = [(op, step) for step in (None, 1, 2) for op in ("all_reduce", "all_reduce", "send")]
    assert Counter(ops) == Counter(once)
    for row in job.view("ranks"):
        assert row["state"] == "exited" and row["collector"] == "pytorch+nccl"


def test_rules_for_gpus(nursery):
    nursery.start("rules.py", ranks=1).succeed()
