"""Whom counters accuse, in advice and in incidents, and whom they must not."""

import json
import random

import pytest
from harness import write_events
from planted import MS, first_named, pick
from planted_counters import GIB, MIB, counter, steady
from slow_jobs import data_parallel, only, slowing

RULES = {
    "copy-device-to-host-bytes": "spilling",
    "copy-device-to-pinned_host-bytes": "spilling",
    "copy-device-to-pinned_host": "spilling",
    "spill-bytes-device-to-host": "spilling",
    "reserve-device-overbook-bytes": "overbooking",
    "recv-into-host-memory": "host_receives",
    "shuffle-payload-recv": "uneven_shuffle_receives",
    "shuffle-payload-send": "uneven_shuffle_sends",
}
SPILL, TIMEOUT = "copy-device-to-host-bytes", "reserve-device-wait-timeout"


def ranks_with(name, amounts):
    """None stands for a rank that has statistics, and not this one."""
    for rank, amount in enumerate(amounts):
        yield counter(rank, "the-users-own", 1000, 1, 0.01)
        if amount is not None:
            yield counter(rank, name, 1000, amount)


def found(job, *args):
    rows = job("advice", *args)
    return [(row["rule"], row["ranks"]) for row in rows if row["status"] == "found"]


@pytest.mark.parametrize("name", RULES)
def test_the_rank_with_far_more_is_named(load, name):
    job = load(ranks_with(name, [GIB, 1.1 * GIB, 9 * GIB, 0.9 * GIB]))
    assert found(job) == [(RULES[name], [2])]
    assert first_named(job("report")) == 2


def test_the_rules_about_counters_can_be_had_alone(load):
    job = load(ranks_with(SPILL, [GIB, GIB, 9 * GIB]))
    assert found(job, "--counters") == [("spilling", [2])]
    assert "bandwidth" not in pick(job("advice", "--counters"), "rule")


@pytest.mark.parametrize(
    ("name", "amounts", "named"),
    [
        (SPILL, [None, GIB], [1]),
        (SPILL, [None, 2 * GIB, None, None, GIB, 0], [1, 4]),
        (SPILL, [None, GIB, GIB], None),
        (SPILL, [8 * GIB, 9 * GIB, 12 * GIB, 7 * GIB], None),
        (SPILL, [None, None, 4 * MIB], None),
        (SPILL, [GIB], None),
        ("copy-host-to-device-bytes", [None, None, GIB], None),
        ("reserve-device-wait-avoided", [0, 0, 900], None),
        (TIMEOUT, [0, None, 12, 1], [2]),
        (TIMEOUT, [0, None, 3, 0], None),
        (TIMEOUT, [100, 120, 90, 170], None),
        ("shuffle-payload-recv", [10 * GIB, 10 * GIB, 16 * GIB], [2]),
        ("shuffle-payload-recv", [9 * GIB, 10 * GIB, 12 * GIB], None),
        ("shuffle-payload-recv", [1000, 1000, 90000], None),
        ("shuffle-payload-recv", [None, None, None, GIB, GIB], None),
    ],
)
def test_who_stands_out(load, name, amounts, named):
    assert [ranks for _, ranks in found(load(ranks_with(name, amounts)))] == [named] * bool(named)


@pytest.mark.heavy
def test_one_is_found_among_a_thousand_that_scatter_widely_and_no_other(load):
    dice = random.Random(9)
    spills = [GIB * dice.lognormvariate(0, 0.4) for _ in range(1000)]
    timeouts = [sum(dice.random() < 0.01 for _ in range(60)) for _ in range(1000)]
    job = load(ranks_with(SPILL, spills), ranks_with(TIMEOUT, timeouts))
    assert found(job) == []
    assert found(job.add([counter(617, SPILL, 2000, 12 * GIB)])) == [("spilling", [617])]
    assert found(job, "--rank", 3) == []


def test_a_rank_that_is_only_heard_from_for_longer_is_not_named(load):
    lines = [steady(rank, SPILL, GIB, range(40 if rank == 1 else 5)) for rank in range(4)]
    assert found(load(*lines)) == []


def test_a_rank_that_spilled_before_its_first_snapshot_is_named(load):
    lines = [
        counter(rank, SPILL, time, (50 if rank == 2 else 1) * GIB + time * MIB, MIB, time)
        for rank in range(4)
        for time in (10, 20)
    ]
    assert found(load(lines)) == [("spilling", [2])]


def test_ranks_whose_statistics_were_not_imported_are_no_peers(load):
    others = [counter(rank, "batches", 9, 9) for rank in range(4)]
    assert found(load(others, [counter(0, SPILL, 9, GIB, set="rapidsmpf")])) == []


def test_spilling_has_its_figures_and_its_cost(load):
    job = load(
        ranks_with(SPILL, [None, None, 3 * GIB]), [counter(2, "copy-device-to-host-time", 9, 1.5)]
    )
    row = next(row for row in job("advice") if row["rule"] == "spilling")
    assert row["evidence"].startswith("Rank 2 spilled 3 GiB from device to host memory, against no")
    assert (row["cost_ms"], row["cost_rank"]) == (1500, 2)


def test_a_slow_ranks_incident_quotes_its_unusual_counters(load):
    job = load(data_parallel(slowing([5], 1.4, 12)).lines)
    before = only(job)
    lines = []
    for rank in range(8):
        lines += [
            counter(rank, "batches", 40, 40 + rank),
            counter(rank, "tiny", 1, int(rank == 5)),
            counter(rank, "of-another", 9, 900 if rank == 2 else 9),
            counter(rank, "loader-wait", 40, 2.5 if rank == 5 else 0.1, unit="seconds"),
            counter(rank, "cache", 100, 10 if rank == 5 else 95, style="hit_rate"),
        ]
    after = only(job.add(lines, [counter(5, SPILL, 4, 2 * GIB)]))
    quote = (
        " Rank 5's counters stand out from the median of its peers: copy-device-to-host-bytes 2 GiB"
        " against none; loader-wait 2.50 s against 100 ms; cache 90 misses against 5."
    )
    assert after == before | {"evidence": before["evidence"] + quote}
    assert quote in " ".join(pick(job("report"), "text"))
    assert quote in " ".join(pick(job.client.view("evidence", after["id"]), "text"))


def test_a_quote_is_of_the_incidents_own_time(load):
    job = load(data_parallel(slowing([5], 1.4, 12)).lines)
    onset = only(job)["onset_at"]
    lines = [
        counter(rank, "retries", i, 1000 + (50 if rank == 5 else 2) * i) | {"time_ns": time}
        for rank in range(8)
        for i, time in enumerate([onset - 500 * MS, onset + 1000 * MS])
    ]
    assert only(job.add(lines))["evidence"].endswith("since the onset: retries 50 against 2.")


def test_files_of_statistics_join_the_events_that_come_after_them(imported, tmp_path):
    for rank in range(8):
        timeouts = {"count": 30, "value": 20 * (rank == 5), "max": int(rank == 5)}
        (tmp_path / f"rank{rank}.json").write_text(json.dumps({"statistics": {TIMEOUT: timeouts}}))
    job = imported(tmp_path)
    job.more(write_events(tmp_path / "events", data_parallel(slowing([5], 1.4, 12)).lines))
    assert len(job("attempts")) == 1
    assert only(job)["evidence"].endswith(f"{TIMEOUT} 20 hits against none.")
