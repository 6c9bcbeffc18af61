"""Slow ranks from Flight Recorder dumps alone, which say only when each call was queued."""

import random

import pytest
from planted import pick
from recorder_dumps import EPOCH_NS, dump, entry, write_dumps

MS = 1_000_000
MINUTE = 60_000

# A step's calls: the work before each in ms, its group's size (None for all ranks), its elements,
# and whether the rank then waits for all that it has queued.
BUCKETS = [(6, None, 70_000, False), (8, None, 80_000, False), (8, None, 90_000, True)]
LOSS = (12, None, 8, True)
LAYOUTS = {
    "pairs": [(60, 2, 1024, True), *BUCKETS, LOSS],
    "fours": [(40, 4, 1024, True), (20, 4, 2048, True), *BUCKETS, LOSS],
    "long backward": [(60, 2, 1024, True), (70, *BUCKETS[0][1:]), *BUCKETS[1:], LOSS],
    "ddp": [(60, *BUCKETS[0][1:]), *BUCKETS[1:], LOSS],
    "one call": [(60, None, 70_000, True)],
}


def play(layout, world, extra_ms, offsets_ms=0, backend="gloo", steps=24, seed=0):
    """`extra_ms(rank, call)` is further work before that call. Clocks differ by `offsets_ms`."""
    chance = random.Random(seed)
    offsets = [chance.uniform(-offsets_ms, offsets_ms) for _ in range(world)]
    now, done, numbers = [0.0] * world, [0.0] * world, {}
    entries = {rank: [] for rank in range(world)}
    state = {"state": "scheduled", "retired": True} if backend == "gloo" else {}
    for index, (work_ms, size, count, blocks) in [*enumerate(LAYOUTS[layout])] * steps:
        for first in range(0, world, size or world):
            members = range(first, first + (size or world))
            group = (str(1 + first // size), "tp") if size else ("0", "default_pg")
            numbers[group] = numbers.get(group, 0) + 1
            for rank in members:
                now[rank] += (work_ms + extra_ms(rank, index)) * chance.gauss(1, 0.03)
                fields = state | {
                    "pg_id": int(bool(size)),
                    "input_sizes": [[count]],
                    "time_created_ns": EPOCH_NS + int((now[rank] + offsets[rank]) * MS),
                }
                log = entries[rank]
                log.append(
                    entry(len(log), numbers[group], f"{backend}:all_reduce", group, **fields)
                )
            end = max(max(now[rank], done[rank]) for rank in members) + 3
            for rank in members:
                done[rank] = end
                now[rank] = end if blocks else now[rank]
    return {rank: dump(log) for rank, log in entries.items()}


def delay(ranks, call=0, ms=50):
    return lambda rank, index: ms * (rank in ranks and index == call)


def verdict(imported, folder, dumps):
    return sorted(pick(imported(write_dumps(folder, dumps))("incidents"), "kind", "ranks"))


@pytest.mark.parametrize("offsets_ms", [0, MINUTE])
@pytest.mark.parametrize(
    ("layout", "world", "culprits", "call", "ms"),
    [
        ("pairs", 4, [1], 0, 50),
        ("pairs", 4, [0], 0, 300),
        ("pairs", 16, [5, 10], 0, 40),
        ("fours", 8, [6], 0, 30),
        ("long backward", 16, [3], 0, 50),
        ("pairs", 8, [1], 2, 50),
        ("ddp", 3, [0], 0, 50),
    ],
)
def test_the_culprit_is_named_and_not_those_who_wait(
    imported, tmp_path, layout, world, culprits, call, ms, offsets_ms
):
    dumps = play(layout, world, delay(culprits, call, ms), offsets_ms)
    assert verdict(imported, tmp_path, dumps) == [("slow_rank", [rank]) for rank in culprits]


@pytest.mark.parametrize("layout", ["long backward", "fours"])
def test_a_rank_that_is_slow_in_all_its_work_hides_no_partner_s_wait(imported, tmp_path, layout):
    dumps = play(layout, 16, lambda rank, call: (rank == 2) * LAYOUTS[layout][call][0] / 2, MINUTE)
    assert verdict(imported, tmp_path, dumps) == [("slow_rank", [2])]


@pytest.mark.parametrize("offsets_ms", [0, 40, MINUTE])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_clocks_alone_accuse_nobody(imported, tmp_path, layout, offsets_ms):
    assert verdict(imported, tmp_path, play(layout, 8, delay([]), offsets_ms)) == []


@pytest.mark.parametrize(("offsets_ms", "named"), [(0, [("slow_rank", [1])]), (MINUTE, [])])
def test_only_clocks_can_tell_which_of_two_ranks_waits(imported, tmp_path, offsets_ms, named):
    assert verdict(imported, tmp_path, play("ddp", 2, delay([1]), offsets_ms)) == named


@pytest.mark.parametrize("layout", ["pairs", "fours"])
def test_nobody_takes_the_blame_for_a_culprit_without_a_dump(imported, tmp_path, layout):
    dumps = play(layout, 12, delay([5]))
    del dumps[5]
    assert verdict(imported, tmp_path, dumps) == []


def test_dumps_that_have_lost_their_oldest_calls(imported, tmp_path):
    dumps = play("pairs", 4, delay([3]), MINUTE)
    for rank, data in dumps.items():
        del data["entries"][: 7 + 3 * rank]
    assert verdict(imported, tmp_path, dumps) == [("slow_rank", [3])]


@pytest.mark.parametrize("offsets_ms", [0, MINUTE])
@pytest.mark.parametrize("layout", ["pairs", "ddp"])
def test_a_quick_rank_is_not_blamed_for_its_long_wait(imported, tmp_path, layout, offsets_ms):
    dumps = play(layout, 4, delay([3], ms=-35), offsets_ms)
    assert verdict(imported, tmp_path, dumps) == []


def test_nccl_s_hosts_run_ahead_so_their_times_accuse_nobody(imported, tmp_path):
    assert verdict(imported, tmp_path, play("pairs", 4, delay([1]), backend="nccl")) == []


def test_the_verdict_says_what_it_rests_on_and_adds_no_durations(imported, tmp_path):
    job = imported(write_dumps(tmp_path, play("pairs", 4, delay([2]), MINUTE)))
    (incident,) = job("incidents", "--wide")
    assert (incident["victims"], incident["confidence"]) == ([0, 1, 3], "medium")
    assert "times of queuing" in incident["evidence"]
    step_ms = 60 + 50 + 3 + 6 + 8 + 8 + 3 + 12 + 3
    assert incident["recoverable_percent"] == pytest.approx(100 * 50 / step_ms, rel=0.2)
    assert set(pick(job("ops"), "elapsed_ms")) == {None}
