"""The detectors of slowness on small planted jobs."""

import random

import pytest
from clockwork import Clockwork, call, work
from planted import MS, pick
from slow_jobs import BLAMING, HEALTHY, cost, data_parallel, only, slowing, three_ways


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize("culprit", [0, 3, 10])
def test_delay_is_followed_across_groups_to_its_origin(load, culprit, marks):
    slow = three_ways(slowing([culprit], 1.4, 12), marks=marks, hosts=4)
    found = only(load(slow.lines))
    assert pick([found], "kind", "ranks", "hosts") == [
        ("slow_rank", [culprit], [f"h{culprit // 4}"])
    ]
    assert found["onset_step"] == pytest.approx(12, abs=0 if marks else 1)
    assert found["opened_step"] <= 12 + 9
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY), 13, 40)
    assert found["victims"] == [rank for rank in range(12) if rank != culprit]
    hops = found["chain"]
    assert pick(hops, "waits_for") == [*pick(hops[1:], "rank"), culprit]


@pytest.mark.parametrize("factor", [1.08, 1.5])
@pytest.mark.parametrize("buckets", [2, 12])
def test_waits_behind_compute_are_not_added_up(load, buckets, factor):
    slow = data_parallel(slowing([5], factor), buckets=buckets)
    found = only(load(slow.lines))
    assert found["ranks"] == [5]
    assert found["recoverable_percent"] == cost(
        slow, data_parallel(HEALTHY, buckets=buckets), 1, 40
    )


def test_a_card_that_is_a_little_slower_by_nature_is_not_blamed_for_every_bucket(load):
    assert load(data_parallel(slowing([5], 1.02), buckets=20, transfer=1).lines)("incidents") == []


@pytest.mark.parametrize("ranks", [2, 8])
def test_a_stall_in_one_place_costs_its_own_length(load, ranks):
    slow = data_parallel(HEALTHY, ranks, stall=slowing([1], 1.3, 10))
    found = only(load(slow.lines))
    assert found["ranks"] == [1]
    assert found["recoverable_percent"] == pytest.approx(100 * 30 / 133, rel=0.1)
    assert found["confidence"] == ("medium" if ranks == 2 else "high")


def test_an_incident_outlasts_a_short_recovery_and_closes_on_a_long_one(load):
    def speed(rank, step):
        return 1.3 if rank == 2 and (10 <= step < 25 or 32 <= step < 40 or step >= 70) else 1

    found = load(data_parallel(speed, 4, steps=85).lines)("incidents")
    found.sort(key=lambda incident: incident["onset_step"])
    assert pick(found, "ranks", "state", "onset_step") == [([2], "closed", 10), ([2], "open", 70)]
    assert 40 < found[0]["closed_step"] <= 60
    assert found[0]["id"] != found[1]["id"]


def test_a_brief_spell_is_no_incident(load):
    assert load(data_parallel(slowing([2], 3, 10, 16), 4).lines)("incidents") == []


def test_culprits_that_mask_each_other_are_both_named(load):
    found = load(data_parallel(slowing([1, 6], 1.3), hosts=4).lines)("incidents")
    assert sorted(pick(found, "kind", "ranks")) == [("slow_rank", [1]), ("slow_rank", [6])]


@pytest.mark.parametrize("ranks", [6, 8, 16])
def test_a_host_is_named_in_place_of_its_ranks_even_if_they_are_the_majority(load, ranks):
    found = only(load(data_parallel(slowing(range(4), 1.3), ranks, hosts=4).lines))
    assert pick([found], "kind", "hosts", "ranks") == [("slow_host", ["h0"], [0, 1, 2, 3])]


def test_a_slow_rank_that_costs_nothing_is_left_alone(load):
    def speed(rank, _):
        return 2 if rank // 2 % 3 == 2 else 1.1 if rank == 2 else 1

    found = only(load(three_ways(speed).lines))
    assert pick([found], "kind", "stage", "ranks") == [("stage_imbalance", 2, [])]
    assert "last stage" in found["evidence"]


@pytest.mark.parametrize("marks", [True, False])
def test_stages_that_idle_in_no_recorded_call_are_not_heavy(load, marks):
    assert load(three_ways(HEALTHY, pp=4, idles=True, marks=marks).lines)("incidents") == []


def test_a_wait_that_was_not_recorded_neither_hides_the_cost_nor_is_blamed(load):
    slow = three_ways(slowing([2], 2), dp=3, idles=True)
    found = only(load(slow.lines))
    assert found["ranks"] == [2]
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY, dp=3, idles=True), 1, 40)


def test_a_slow_group_blames_no_rank(load):
    slow = three_ways(HEALTHY, group_ms=lambda name, step: 45 if name == "dp0.1" else 5, hosts=2)
    found = only(load(slow.lines))
    assert pick([found], "kind", "group", "ranks") == [("slow_transfer", "dp0.1", [])]
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY), 1, 40)


def test_a_rank_without_records_makes_its_groups_look_slow_and_nobody_is_blamed(load):
    lines = three_ways(slowing([3], 1.5, 10), hosts=2).lines
    silent = min(line["start_ns"] for line in lines if line.get("step") == 10 and line["rank"] == 3)
    kept = [line for line in lines if line.get("rank") != 3 or line.get("start_ns", 0) < silent]
    assert not BLAMING & set(pick(load(kept)("incidents"), "kind"))


def test_lost_records_lower_the_confidence(load):
    slow, dice = three_ways(slowing([3], 1.5, 10)), random.Random(2)
    found = only(load([line for line in slow.lines if "seq" not in line or dice.random() > 0.02]))
    assert found["ranks"] == [3]
    assert found["confidence"] != "high"
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY), 11, 40)


@pytest.mark.parametrize("long_share", [0.5, 0.15])
def test_uneven_batches_are_no_slow_card(load, long_share):
    def speed(rank, step):
        return 1.6 if random.Random(rank * 1000 + step).random() < long_share else 1

    found = load(data_parallel(speed, 32, buckets=1, steps=100).lines)("incidents")
    assert set(pick(found, "kind")) == {"data_imbalance"}


def test_all_ranks_slowing_together_blames_none(load):
    found = only(load(three_ways(slowing(range(12), 1.3, 15)).lines))
    assert pick([found], "kind", "ranks", "onset_step") == [("job_slowdown", [], 15)]


@pytest.mark.parametrize(
    ("trace", "kind", "ranks", "stage"),
    [("slow-worker", "slow_rank", [0], None), ("stage-imbalance", "stage_imbalance", [], 3)],
)
def test_real_traces(imported, corpus, trace, kind, ranks, stage):
    found = only(imported(corpus / "stragglers" / trace / "events.jsonl.gz"))
    assert pick([found], "kind", "ranks", "stage") == [(kind, ranks, stage)]
    if trace == "slow-worker":  # The authors' replay: 46.34 s against an ideal 23.48 s.
        assert found["recoverable_percent"] == pytest.approx(100 * (1 - 23.48 / 46.34), rel=0.2)


def test_without_their_tensor_group_its_ranks_are_named_with_low_confidence(load):
    lines = three_ways(slowing([3], 1.5, 10), hosts=4, dp=3).lines
    found = load([line for line in lines if not line.get("group", "").startswith("tp")])(
        "incidents"
    )
    assert sorted(pick(found, "ranks", "confidence")) == [([2], "low"), ([3], "low")]


def with_a_loss(speed=HEALTHY, transfer=HEALTHY, evaluates=(), sizes=True, **options):
    """One reduction of gradients, and a tiny one among the same ranks."""

    def program(rank, step):
        for _ in range(5 if step in evaluates else 0):
            yield call("dp", length=0.05, **{"bytes": 8} if sizes else {})
        yield work(100 * speed(rank, step))
        yield call("dp", length=20 * transfer(0, step), **{"bytes": 1 << 20} if sizes else {})
        yield call("all", length=0.05, **{"bytes": 8} if sizes else {})

    return Clockwork(
        program, dict.fromkeys(["dp", "all"], list(range(8))), **{"steps": 40} | options
    )


@pytest.mark.parametrize("sizes", [True, False])
def test_a_tiny_collective_is_no_measure_for_a_large_one(load, sizes):
    lines = with_a_loss(evaluates=[12], sizes=sizes).lines
    kept = [line for line in lines if place_of(line) != ("dp", 6, 2)]
    assert load(kept)("incidents") == []


def place_of(line):
    return line.get("group"), line.get("seq"), line.get("rank")


def test_an_evaluation_does_not_make_a_slow_group_the_norm(load):
    found = only(load(with_a_loss(transfer=slowing([0], 3, 6), evaluates=[17], steps=50).lines))
    assert pick([found], "kind", "onset_step", "state") == [("slow_transfer", 6, "open")]
    assert found["opened_step"] <= 6 + 12


@pytest.mark.parametrize("marks", [True, False])
def test_the_search_goes_on_when_the_records_of_rank_0_end(load, marks):
    lines = with_a_loss(slowing([3], 1.5, 10), marks=marks).lines
    silent = next(line["end_ns"] for line in lines if place_of(line) == ("all", 13, 0))
    lines = [line for line in lines if line.get("rank") != 0 or line["start_ns"] < silent]
    for line in lines:
        if line.get("rank") == 0:
            line["start_ns"] += 60_000 * MS
            line["end_ns"] += 60_000 * MS
    assert pick([only(load(lines))], "ranks", "onset_step") == [([3], 10)]


def test_a_slowdown_of_all_is_not_put_down_to_a_rank_that_was_always_slow(load):
    slow = with_a_loss(lambda rank, step: (2 if rank == 2 else 1) * (1.5 if step >= 8 else 1))
    found = load(slow.lines)("incidents")
    assert sorted(pick(found, "kind", "ranks")) == [("job_slowdown", []), ("slow_rank", [2])]


def test_without_marks_a_step_of_experts_ends_with_its_gradients(load):
    def program(rank, step):
        for _ in range(6):
            yield work(10 * slowing([1], 1.5, 10)(rank, step))
            yield call("ep", "alltoall")
        yield call("dp", bytes=1 << 20)

    slow = Clockwork(program, dict.fromkeys(["ep", "dp"], list(range(4))), 25, marks=False)
    assert pick([only(load(slow.lines))], "ranks", "onset_step") == [([1], 10)]


def test_the_host_that_all_slow_groups_cross_is_named(load):
    groups = {f"row{i}": [3 * i, 3 * i + 1, 3 * i + 2] for i in range(3)}
    groups |= {f"column{i}": [i, i + 3, i + 6] for i in range(3)}

    def program(rank, step):
        for name in f"row{rank // 3}", f"column{rank % 3}":
            yield work(20)
            yield call(name, length=15 if 4 in groups[name] else 5, bytes=1000)

    found = load(Clockwork(program, groups, 20, hosts=1).lines)("incidents")
    assert sorted(pick(found, "group", "ranks")) == [("column1", []), ("row1", [])]
    assert all("cross host h4" in each["summary"] for each in found)


def test_the_host_that_all_slow_links_cross_is_named(load):
    lines = data_parallel(HEALTHY, 6, buckets=1, transfer=30, hosts=2, steps=20).lines
    for line in [line for line in lines if line["type"] == "op"]:
        sent = {"type": "transfer", "peer": (line["rank"] + 1) % 6, "link": "rdma", "bytes": 1000}
        took = (30 if line["rank"] in (1, 3) else 10) * MS
        lines.append(line | sent | {"start_ns": line["end_ns"] - took})
    found = only(load(lines))
    assert pick([found], "links", "ranks") == [([[1, 2], [3, 4]], [])]
    assert found["summary"] == "The network of host h1 is slow."


def test_a_host_is_named_though_one_of_its_stages_has_no_peer_elsewhere(load):
    slow = three_ways(slowing(range(8), 1.5, 10), hosts=8)  # It holds both copies of stage 0.
    found = only(load(slow.lines))
    assert pick([found], "kind", "hosts", "ranks") == [("slow_host", ["h0"], list(range(8)))]
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY), 11, 40)


def test_without_hosts_a_run_of_slow_ranks_is_one_incident_with_their_joint_cost(load):
    slow = three_ways(slowing(range(6), 1.15, 10), dp=3)
    found = only(load(slow.lines))
    assert pick([found], "kind", "ranks") == [("slow_rank", list(range(6)))]
    assert found["recoverable_percent"] == cost(slow, three_ways(HEALTHY, dp=3), 11, 40)


def test_neighbours_that_are_only_a_little_slow_do_not_make_a_slow_card_a_slow_host(load):
    def speed(rank, step):
        return 1 if step < 10 or rank > 3 else 1.5 if rank == 1 else 1.05

    found = load(data_parallel(speed, 16, hosts=4).lines)("incidents")
    assert [1] in pick(found, "ranks")
    assert set(pick(found, "kind")) == {"slow_rank"}
