"""Culprits that a plain comparison with the median misses, and ranks that only seem guilty."""

import random

import pytest
from clockwork import Clockwork, call, work
from planted import pick
from simulated import simulate
from slow_jobs import BLAMING, HEALTHY, cost, data_parallel, only, slowing, three_ways


def blamed(job):
    return sorted(pick([it for it in job("incidents") if it["kind"] in BLAMING], "kind", "ranks"))


@pytest.mark.parametrize("hosts", [8, None])
def test_a_slow_host_is_named_against_two_ranks_elsewhere(load, hosts):
    slow = three_ways(slowing(range(8), 1.2, 12), tp=1, pp=2, dp=5, hosts=hosts)
    found = only(load(slow.lines))
    assert found["ranks"] == list(range(8))
    assert found["kind"] == ("slow_host" if hosts else "slow_rank")


def test_one_rank_elsewhere_is_a_witness_only_to_a_change(load):
    assert blamed(load(data_parallel(slowing(range(8), 1.3), 9, hosts=8).lines)) == []
    changed = data_parallel(slowing(range(8), 1.3, 12), 9, hosts=8)
    assert blamed(load(changed.lines)) == [("slow_host", list(range(8)))]


def test_two_slow_ranks_of_three_are_both_named(load):
    def speed(rank, step):
        return 1 if step < 10 else (1.6, 1.25, 1)[rank]

    found = blamed(load(data_parallel(speed, 3, hosts=1).lines))
    assert found == [("slow_rank", [0]), ("slow_rank", [1])]


def test_a_slow_rank_is_named_behind_one_that_is_far_slower(load):
    def speed(rank, step):
        return 1 if step < 10 else {2: 4, 5: 1.1}.get(rank, 1)

    found = {it["ranks"][0]: it for it in load(data_parallel(speed).lines)("incidents")}
    assert set(found) == {2, 5}
    alone = data_parallel(slowing([5], 1.1, 10))
    assert found[5]["recoverable_percent"] == cost(alone, data_parallel(HEALTHY), 11, 40)


def with_uneven_batches(speed, chore=HEALTHY, steps=50):
    """The optimizer's work is the same for any batch."""

    def program(rank, step):
        batch = random.Random(rank * 1000 + step).uniform(0.75, 1.25)
        yield work(100 * batch * speed(rank, step))
        yield call("dp", length=3, bytes=1000)
        yield work(10 * speed(rank, step) * chore(rank, step))
        yield call("dp", "all_gather", 2, bytes=1000)

    return Clockwork(program, {"dp": list(range(8))}, steps, hosts=4)


def test_a_slow_host_shows_through_batches_that_vary_by_more(load):
    job = load(with_uneven_batches(slowing(range(4), 1.14, 15)).lines)
    assert blamed(job) == [("slow_host", [0, 1, 2, 3])]


@pytest.mark.parametrize("first", [0, 20])
def test_a_small_chore_amid_uneven_batches_is_no_slow_card(load, first):
    job = load(with_uneven_batches(HEALTHY, slowing([0], 1.15, first), steps=200).lines)
    assert blamed(job) == []


def test_a_link_that_fills_the_step_is_named_when_a_tenth_slower(load):
    lines = data_parallel(HEALTHY, 6, buckets=1, transfer=220, hosts=1, steps=20).lines
    for line in [line for line in lines if line["type"] == "op"]:
        sent = {"type": "transfer", "peer": (line["rank"] + 1) % 6, "link": "rdma", "bytes": 1000}
        took = (220 if line["rank"] == 3 else 200) * 10**6
        lines.append(line | sent | {"start_ns": line["end_ns"] - took})
    found = only(load(lines))
    assert found["links"] == [[3, 4]]
    assert found["recoverable_percent"] == pytest.approx(100 * 20 / 320, rel=0.1)


def test_without_marks_accumulation_does_not_halve_the_step(load):
    def program(rank, step):
        yield work(30 if rank == 1 and step >= 10 else 0)
        for _ in range(2):
            yield work(50)
            yield call("dp", "reduce_scatter", bytes=1 << 20)
        yield call("all", length=0.05, bytes=8)

    slow = Clockwork(program, dict.fromkeys(["dp", "all"], list(range(4))), 30, marks=False)
    assert pick([only(load(slow.lines))], "ranks", "onset_step") == [([1], 10)]


def test_a_crowded_host_is_not_taken_for_uneven_data(load):
    def program(rank, step):
        yield work(50 + 40 * random.Random(rank * 1000 + step).random())
        yield call("dp", length=5 + 60 * random.Random(step).random(), bytes=1000)

    found = load(Clockwork(program, {"dp": list(range(4))}, 30).lines)("incidents")
    assert found == []


def simulated(imported, folder, flags):
    simulate(folder, *flags.split(), "--events", folder / "events.jsonl")
    return imported(folder / "events.jsonl")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_tensor_partners_that_prefetch_are_not_blamed_with_a_slow_card(imported, tmp_path, seed):
    flags = f"--seed {seed} --tp 4 --pp 1 --dp 3 --ranks-per-host 4 --fsdp --layers 3 --steps 40"
    flags += " --noise-percent 10 --no-compute --fault slow-rank,rank=6,percent=25,from=15"
    assert blamed(simulated(imported, tmp_path, flags)) == [("slow_rank", [6])]


def test_a_slow_link_between_two_experts_shows_without_transfer_records(imported, tmp_path):
    flags = "--tp 1 --pp 1 --dp 8 --ep 2 --steps 30"
    flags += " --fault slow-link,rank=2,group=ep,percent=3000,from=10"
    found = simulated(imported, tmp_path, flags)("incidents")
    assert sorted(pick(found, "kind", "group")) == [  # The ring of gradients uses it too.
        ("slow_transfer", "dp-0"),
        ("slow_transfer", "ep-1"),
    ]


@pytest.mark.parametrize("sizes", [[8], [1 << 20, 1 << 21, 8]])
def test_without_marks_a_checkpoint_is_no_step_and_its_writer_no_slow_rank(load, sizes):
    def program(rank, step):
        yield work(50 * slowing([2], 1.5, 150)(rank, step))
        for size in sizes:
            yield work(5)
            yield call("dp", bytes=size)
        if step % 12 == 11:
            yield work(300 if rank == 0 else 0)
            yield call("dp", "barrier")

    found = only(load(Clockwork(program, {"dp": list(range(4))}, 170, marks=False).lines))
    assert found["ranks"] == [2]
    assert found["onset_step"] == pytest.approx(150, abs=12)


def test_receives_that_find_their_data_there_are_no_measure_for_other_links(imported, tmp_path):
    flags = "--seed 1002278 --tp 8 --pp 3 --dp 1 --step-us 1857000 --microbatches 4 --layers 1"
    flags += " --noise-percent 10 --card-percent 2 --schedule gpipe --no-compute --steps 70"
    assert blamed(simulated(imported, tmp_path, flags)) == []
