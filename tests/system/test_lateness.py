"""The views `lateness` and `steps --bins`, against planted times."""

import pytest
from planted import collective, group, op, pick, record
from staggered import lockstep, one_slow


def late(rows):
    return {(row["first_step"], row["rank"]): row["late_ms"] for row in rows if row["late_ms"]}


@pytest.mark.parametrize("marks", [True, False])
def test_the_slow_rank_is_late_and_those_who_wait_are_not(load, marks):
    rows = load(lockstep(one_slow(5, 2, 4), 8, range(6), marks))("lateness")
    assert len(rows) == 8 * 6 and late(rows) == {(2, 5): 40, (3, 5): 40}
    worst = max(rows, key=lambda row: row["late_ms"])
    assert (worst["host"], worst["late_percent"]) == ("h1", pytest.approx(100 * 40 / 140))


def test_a_bin_has_its_latest_ranks_mean(load):
    job = load(lockstep(one_slow(5, 3, 4), 8, range(6)))
    rows = job("lateness", "--step-bins", 3, "--rank-bins", 3)
    assert sorted(set(pick(rows, "first_rank", "last_rank"))) == [(0, 3), (4, 7)]
    assert sorted(set(pick(rows, "first_step", "last_step"))) == [(0, 1), (2, 3), (4, 5)]
    assert late(rows) == {(2, 5): 20}
    alone = job("lateness", "--first-rank", 5, "--last-rank", 5, "--step", 3)
    assert pick(alone, "rank", "late_ms") == [(5, 40)]


def test_against_usual_takes_off_what_a_rank_always_has(load):
    job = load(
        lockstep(lambda rank, step: one_slow(1, 4)(rank, step) + 30 * (rank == 3), 5, range(5))
    )
    assert late(job("lateness")) == {(step, 3): 30 for step in range(5)} | {(4, 1): 40}
    assert late(job("lateness", "--against", "usual")) == {(4, 1): 40}


def test_a_rank_without_compute_records_is_measured_like_the_others(load):
    """Rank 0's compute hides its operation. Counting that as work would make it look late."""
    lines = [group([0, 1, 2]), record("compute", 0, 0, 100), *collective(0, 100, [50, 50, 50])]
    job = load(lines, [record("step", rank, 0, 100, step=0) for rank in range(3)])
    assert pick(job("lateness"), "late_ms") == [0, 0, 0]


def test_an_unfinished_step_is_left_out(load):
    job = load(lockstep(one_slow(0, 9), 2, range(2)), [op(0, 2, 290, 295, step=2)])
    assert pick(job("steps", "--bins", 9), "first_step") == [0, 1]
    assert max(pick(job("lateness"), "last_step")) == 1


def test_binned_steps_keep_their_extremes_and_numbers_far_apart(load):
    job = load(lockstep(one_slow(1, 2**60, 2**60 + 1), 2, [0, 1, 1000, 2**60, 2**61]))
    columns = "first_step", "last_step", "steps", "duration_ms", "shortest_ms", "longest_ms"
    assert pick(job("steps", "--bins", 2), *columns, "wait_ms") == [
        (0, 1000, 3, 100, 100, 100, 0),
        (2**60, 2**61, 2, 120, 100, 140, 10),
    ]


def test_it_says_why_it_has_no_rows_and_what_is_wrong(load):
    assert "step" in load(collective(0, 10, [3, 4])).said("lateness")
    job = load(lockstep(one_slow(0, 0), 1, range(2)))
    assert "two ranks" in job.said("lateness")
    assert "from 1 to" in job.said("lateness", "--step-bins", 0, status=2)
    assert "from 1 to" in job.said("steps", "--bins", -1, status=2)
    assert "peers or usual" in job.said("lateness", "--against", "x", status=2)
    assert "at most" in job.said("lateness", "--first-rank", 2, "--last-rank", 1, status=2)


@pytest.mark.heavy
def test_of_a_long_job_stretches_are_read_from_end_to_end(load):
    ranks, steps = range(64), range(5000)
    job = load(
        record(
            "step", rank, step * 100, step * 100 + 90 + 5 * (rank == 40 and step > 2500), step=step
        )
        for step in steps
        for rank in ranks
    )
    rows = job("lateness")
    assert "stretches" in job.said("lateness")
    assert (rows[0]["first_step"], rows[-1]["last_step"]) == (0, 4999)
    assert {rank: ms for (step, rank), ms in late(rows).items() if step > 2500} == {40: 5}
    assert not any(row["late_ms"] for row in rows if row["last_step"] <= 2500)
    assert sum(pick(job("steps", "--bins", 100), "steps")) == 5000
    assert "lowest ranks" in job.said("steps", "--bins", 100)
    assert not job.said("lateness", "--step", "2000:3000")
