"""Jobs that stand still, as events files. Times are milliseconds, and no two clocks agree."""

import pytest
from harness import commwatch, write_events
from planted import EPOCH, MS, collective, group, op, record

RANKS = range(8)
GROUPS = {"tp-0": [0, 1, 2, 3], "tp-1": [4, 5, 6, 7], "world": list(RANKS)}
STEPS = 6
STOP = STEPS * 1000  # Each step is one all-reduce in tp and then one in world.
STOPS = {"hang", "mismatch", "deadlock", "dead_rank"}


def tp(rank):
    return f"tp-{rank // 4}"


def history(steps=range(STEPS), start=0, ranks=RANKS):
    """Steps of a second, the first of them at `start`."""
    lines = [group(members, name) for name, members in GROUPS.items()]
    lines += [{"type": "rank", "rank": rank, "host": f"node-{rank // 4}"} for rank in RANKS]
    for rank in ranks:
        for at, step in zip(range(start, 10**9, 1000), steps, strict=False):
            lines.append(record("step", rank, at, at + 1000, step=step))
            lines.append(op(rank, step, at + 400, at + 410, group=tp(rank), bytes=64))
            lines.append(op(rank, step, at + 900, at + 910, group="world", bytes=8))
    return lines


def beats(ranks, until, every=5000, **fields):
    return [
        {"type": "heartbeat", "rank": rank, "time_ns": EPOCH + (rank * 7001 + at) * MS} | fields
        for rank in ranks
        for at in range(until, 0, -every)
    ]


def without(*ranks):
    return [rank for rank in RANKS if rank not in ranks]


def waiting_for(absent, step=STEPS, at=STOP):
    """The step in which `absent`, of tp-1, never calls."""
    lines = collective(step, at + 410, dict.fromkeys(GROUPS["tp-0"], 10), group="tp-0", bytes=64)
    lines += [op(rank, step, at + 900, None, group="world", bytes=8) for rank in GROUPS["tp-0"]]
    mates = [rank for rank in GROUPS["tp-1"] if rank != absent]
    return lines + [op(rank, step, at + 400, None, group="tp-1", bytes=64) for rank in mates]


def stalls(job):
    return [row for row in job("incidents") if row["kind"] in STOPS]


def verdict(job):
    (found,) = stalls(job)
    return found["kind"], found["ranks"]


def test_the_rank_that_never_came(load):
    job = load(history(), waiting_for(6), beats(RANKS, STOP + 130_000))
    (found,) = stalls(job)
    assert (found["kind"], found["state"], found["confidence"]) == ("hang", "open", "high")
    assert (found["ranks"], found["hosts"], found["victims"]) == ([6], ["node-1"], without(6))
    assert (found["group"], found["operation"], found["side"]) == ("tp-1", "all_reduce#6", "host")
    assert found["onset_step"] == STEPS
    assert found["opened_at"] - found["onset_at"] == 100_000 * MS
    # From the last call of any rank, 900 ms into the step.
    assert found["affected_s"] == pytest.approx(129.1) == job.client.job(job.name)["stalled_s"]


@pytest.mark.parametrize("steps", [3, 30], ids=["narrow windows", "wide windows"])
def test_an_operation_is_waited_for_while_two_long_steps_go_by(load, steps):
    lines = [group(members, name) for name, members in GROUPS.items()]
    for rank in RANKS:
        for step, at in enumerate(range(0, (steps + 2) * 10_000, 10_000)):
            lines.append(record("step", rank, at, at + 10_000, step=step))
            if step < steps or (step == steps and rank != 6):
                lines.append(op(rank, step, at, at + 1 if step < steps else None, group="world"))
            for i, start in enumerate(range(at + 100, at + 10_000, 1000)):
                lines.append(op(rank, step * 10 + i, start, start + 1, group=tp(rank)))
    job = load(lines, beats(RANKS, steps * 10_000 + 220_000))
    assert verdict(job) == ("hang", [6])


@pytest.mark.parametrize(
    "last", [172_400, 200_000], ids=["early in its window", "late in its window"]
)
@pytest.mark.parametrize(("age", "expected"), [(29_500, [[1]]), (30_500, [])])
def test_without_marks_an_operation_is_waited_for_30_s_in_wide_windows(load, last, age, expected):
    """A window begins at 171.8 s, between that operation and the last call."""
    lines = [group([0, 1], "busy"), group([0, 1])]
    for seq, start in enumerate(range(0, last + 1, 200)):
        lines += [op(rank, seq, start, start + 5, group="busy") for rank in (0, 1)]
    job = load(lines + [op(0, 0, last - age, None)], beats([0, 1], last + 200_000))
    assert [row["ranks"] for row in stalls(job)] == expected


def test_a_capture_that_ends_before_the_threshold_has_no_incident(load):
    assert stalls(load(history(), waiting_for(6))) == []
    assert stalls(load(history(), waiting_for(6), beats(RANKS, STOP + 95_000))) == []


def test_files_in_any_order_give_one_verdict_and_later_ones_can_withdraw_it(load):
    job = load(beats(RANKS, STOP + 130_000), waiting_for(6))
    job.add(history())
    assert verdict(job) == ("hang", [6])
    ended = STOP + 131_000
    job.add(
        [op(r, STEPS, ended if r == 6 else STOP + 400, ended, group="tp-1") for r in range(4, 8)],
        [op(r, STEPS, ended if r > 3 else STOP + 900, ended + 1, group="world") for r in RANKS],
    )
    assert stalls(job) == []


@pytest.mark.parametrize(("stall_ms", "expected"), [(40_000, []), (50_000, [[6]])])
def test_the_threshold_is_three_times_the_jobs_checkpoints(load, stall_ms, expected):
    checkpoint = collective(0, STOP + 15_000, [0] + [15_000] * 7, kind="barrier", group="saving")
    stop = STOP + 15_000 + 3000
    job = load(
        history() + checkpoint + history(range(STEPS, STEPS + 3), STOP + 15_000),
        waiting_for(6, STEPS + 3, stop) + beats(RANKS, stop + stall_ms),
    )
    assert [row["ranks"] for row in stalls(job)] == expected


def test_a_slow_start_is_no_checkpoint(load):
    start = collective(0, 0, [0] + [15_000] * 7, kind="barrier", group="starting")
    assert stalls(load(start, history(), waiting_for(6), beats(RANKS, STOP + 95_000))) == []


@pytest.mark.parametrize("own_beats", [beats([6], STOP, every=1000), []], ids=["ceased", "none"])
def test_a_rank_whose_heartbeats_stop_is_dead(load, own_beats):
    job = load(history(), waiting_for(6), own_beats, beats(without(6), STOP + 40_000))
    assert verdict(job) == ("dead_rank", [6])


def test_a_rank_whose_records_stopped_long_before_is_not_blamed(load):
    lines = history(ranks=without(1)) + history(range(2), ranks=[1])
    lines += [line for line in waiting_for(6) if line["rank"] != 1]
    (found,) = stalls(load(lines, beats(without(1), STOP + 130_000)))
    assert (found["kind"], found["ranks"], found["confidence"]) == ("hang", [6], "medium")
    assert "rank 1: the records end before" in found["evidence"]


def test_a_mismatch_shows_both_sides(load):
    calls = [op(r, STEPS, STOP, None, group="world", bytes=16 if r == 5 else 8) for r in RANKS]
    (found,) = stalls(load(history(), calls, beats(RANKS, STOP + 35_000)))
    assert (found["kind"], found["ranks"], found["victims"]) == ("mismatch", [5], without(5))
    assert "Ranks 0-4, 6-7 called all_reduce of 8 bytes" in found["evidence"]
    assert "Rank 5 called all_reduce of 16 bytes" in found["evidence"]


def test_a_deadlock_names_the_rank_that_is_out_of_order(load):
    calls = [*waiting_for(6), op(6, STEPS, STOP + 400, None, group="world", bytes=8)]
    (found,) = stalls(load(history(), calls, beats(RANKS, STOP + 130_000)))
    assert (found["kind"], found["ranks"]) == ("deadlock", [6])
    hops = [(hop["rank"], hop["waits_for"], hop["group"]) for hop in found["chain"]]
    assert hops == [(4, 6, "tp-1"), (6, 4, "world")]


def test_hang_after_sets_the_threshold_of_a_local_store(tmp_path):
    path = write_events(
        tmp_path / "e.jsonl", history() + waiting_for(6) + beats(RANKS, STOP + 20_000)
    )
    assert "never came" not in commwatch("analyze", path).stdout
    assert "rank 6 never came" in commwatch("analyze", path, "--hang-after", 15).stdout.lower()
    assert "never came" in commwatch("analyze", path, env={"COMMWATCH_HANG_AFTER": "15s"}).stdout
    for wrong in "0", "-3", "soon", "nan", "1e9":
        said = commwatch("analyze", path, f"--hang-after={wrong}", status=2).stderr
        assert f"--hang-after takes seconds from 1 to 86400, not '{wrong}'" in said
