"""The view `counters` on planted snapshots: what they add up to, and how that is shown."""

import itertools
import json
import random
from collections import Counter

import pytest
from harness import wait_for, write_events
from planted import EPOCH, MS, Job, collective, group, op, pick, record, transfer
from planted_counters import GIB, MIB, at, counter, figures, steady


def text(job, *args):
    return job.client.run("counters", job.name, *args).stdout


def exported(job):
    return [json.loads(line) for line in job.client.run("export", job.name).stdout.splitlines()]


def test_ranks_merge_over_the_union_of_names(load):
    job = load([counter(0, "a", 2, 10, 7), counter(40, "a", 3, 5, 2), counter(40, "b", 1, -1, -1)])
    assert figures(job("counters")) == {"a": (5, 15, 7), "b": (1, -1, -1)}
    assert pick(job("counters", "--by", "rank"), "rank", "name", "value") == [
        (0, "a", 10),
        (40, "a", 5),
        (40, "b", -1),
    ]
    assert figures(job("counters", "--rank", 40, "--name", "a")) == {"a": (3, 5, 2)}
    assert text(job, "--format", "csv").splitlines()[1].startswith(",a,5,15")
    job.add([counter(0, "tiny", 1, 2e-9)])
    assert "2e-09" in text(job, "--list")


def test_snapshots_are_cumulative_and_repeats_add_nothing(load):
    job = load(steady(0, "a", 10, [1, 2, 3]), [counter(0, "a", 3, 30, 10, 4)])
    job.add(steady(0, "a", 10, [2, 3]), [counter(0, "a", 2, 20, 10), counter(0, "a", 3, 30, 10)])
    assert pick(job("counters"), "count", "value", "resets") == [(3, 30, 0)]
    assert figures(job.add([counter(0, "a", 5, 50, 10)])("counters")) == {"a": (5, 50, 10)}


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (counter(0, "a", 2, 200, 100, 2), (12, 300, 100)),
        (counter(0, "a", 12, 60, 20, 2), (22, 160, 20)),
        (counter(0, "a", 30, 150, 5, 2), (40, 250, 20)),
        (counter(0, "a", 30, 150, 25, 2, since_ns=at(1.5)), (40, 250, 25)),
        (counter(0, "a", 30, 150, 25, 2, since_ns=at(0)), (30, 150, 25)),
        (counter(0, "a", 11, -5, 20, 2), (11, -5, 20)),
    ],
    ids=["count", "sum", "max", "stated", "stated earlier", "a negative sample"],
)
def test_signs_of_a_reset(load, after, expected):
    assert figures(load([counter(0, "a", 10, 100, 20, 1), after])("counters")) == {"a": expected}


def test_one_counter_gives_away_the_reset_of_its_set(load):
    def snapshot(time, loops):
        yield counter(0, "loops", loops, loops, 1, time, set="library")
        yield counter(0, "same", 4, 40, 10, time, set="library")
        yield counter(0, "alone", 4, 40, 10, time)

    values = dict(pick(load(snapshot(1, 900), snapshot(2, 800))("counters"), "name", "value"))
    assert values == {"loops": 1700, "same": 80, "alone": 40}


def test_a_counter_that_a_reset_removed_starts_anew_when_it_is_back(load):
    snapshots = [{"loops": 10, "rare": 5}, {"loops": 1}, {"loops": 2, "rare": 7}]
    job = load(
        counter(0, name, count, count, 1, time, set="library")
        for time, counts in enumerate(snapshots)
        for name, count in counts.items()
    )
    assert pick(job("counters"), "value", "resets") == [(10 + 2, 1), (5 + 7, 1)]
    assert pick(job("counters", "--since", at(1)), "value") == [1, 7]


def test_exact_figures_displace_rounded_ones(load):
    job = load([counter(0, "a", 101, 1000, None, 9, rounded=True)])
    assert "rounded" in job.said("counters")
    assert figures(job.add([counter(0, "a", 100, 998, 12, 1)])("counters")) == {"a": (100, 998, 12)}


def test_a_range_gives_growth_and_rates(load):
    late = [counter(1, "late", 1, 60, 60, t, set="s") for t in range(15, 21)]
    job = load(steady(0, "a", 10, range(1, 21)), steady(1, "a", 5, range(21), set="s"), late)
    rows = job("counters", "--since", at(10), "--until", at(16))
    assert pick(rows, "name", "count", "value", "value_per_s", "span_s") == [
        ("a", 12, 90, 15, 6),
        ("late", 1, 60, 10, 6),
    ]
    assert pick(job("counters"), "value", "value_per_s") == [(300, 15), (60, 3)]
    assert " - a:     90 (count 12) | rate 15/s\n" in text(
        job, "--since", at(10), "--until", at(16)
    )
    assert job("counters", "--since", at(30)) == []
    assert "has a snapshot in this range" in job.said("counters", "--since", at(30))


def test_counters_without_times_have_no_rates_and_say_so(load):
    job = load([counter(0, "a", 1, 1, 1)], steady(0, "b", 1, [1, 2], untimed=True))
    assert pick(job("counters"), "value", "value_per_s") == [(1, None), (2, None)]
    assert "two snapshots" in job.said("counters", "--rates")
    assert job("counters", "--since", at(0)) == []
    assert "no times" in job.said("counters", "--since", at(0))
    job.add(steady(0, "b", 1, [3, 4]))
    assert pick(job("counters", "--since", at(3)), "name", "value_per_s") == [("b", 1)]


def test_rates_over_time_join_ranks_that_are_sampled_apart(load):
    doubling = [counter(0, "a", t, 10 * t + 10 * max(0, t - 20), 20, t) for t in range(41)]
    job = load(doubling, steady(1, "a", 3, [0, 17, 40]))
    rows = job("counters", "--by", "time", "--points", 4)
    assert pick(rows, "start_at", "ranks") == [(at(t), 2) for t in (0, 10, 20, 30)]
    assert pick(rows, "value_per_s") == pytest.approx([13, 13, 23, 23])
    assert "points must be" in job.said("counters", "--by", "time", "--points", 0, status=2)


def test_steps_are_taken_on_each_ranks_clock(load):
    steps = [record("step", r, s * 1000, s * 1000 + 1000, step=s) for r in (0, 1) for s in range(5)]
    snapshots = [
        counter(r, "a", s, s * s, 9) | {"time_ns": EPOCH + (r * 7001 + s * 1000) * MS}
        for r in (0, 1)
        for s in range(6)
    ]
    assert pick(load(steps, snapshots)("counters", "--step", "2:3"), "value") == [2 * (16 - 4)]


def long_history(dice):
    """Snapshots over many pages, with resets, and each rank's true totals by second."""
    lines, truth = [], {}
    for rank in 0, 1:
        since_reset, total = Counter(), Counter()
        for time in range(1, 601):
            if time % 97 == rank:
                since_reset.clear()
            for name in "abcd":
                gain = Counter({name: 1, name + "-sum": dice.randrange(1, 100)})
                since_reset, total = since_reset + gain, total + gain
                lines.append(
                    counter(rank, name, since_reset[name], since_reset[name + "-sum"], 99, time)
                )
            truth[rank, time] = total
    return lines, truth


def assert_follows(job, truth, since=0, until=600):
    flags = ["--since", at(since), "--until", at(until)] if since else []
    gains = [truth[rank, until] - truth.get((rank, since), Counter()) for rank in (0, 1)]
    assert pick(job("counters", "--by", "rank", *flags), "count", "value") == [
        (gain[name], gain[name + "-sum"]) for gain in gains for name in "abcd"
    ]


@pytest.mark.parametrize("order", ["shuffled", pytest.param("backwards", marks=pytest.mark.heavy)])
def test_order_restarts_and_an_export_change_no_answer(local, load, tmp_path, order):
    dice = random.Random(order)
    lines, truth = long_history(dice)
    whole = load(lines)
    lines.sort(key=lambda line: dice.random() if order == "shuffled" else -line["time_ns"])
    pieces = Job(local, "pieces", tmp_path)  # Each command opens the store anew.
    for first in range(0, len(lines), 1300):
        pieces.add(lines[first : first + 1400])
    again = load(exported(pieces))
    for job in whole, again:
        assert_follows(job, truth)
        assert_follows(job, truth, 130, 411)
    for flags in ["--by", "rank"], ["--by", "time"]:
        assert pieces("counters", *flags) == whole("counters", *flags) == again("counters", *flags)


def test_extreme_figures_and_times_give_answers(load):
    lines = [
        counter(rank, "recv-into-host-memory", 2**63 - 1 - i, 1e308, 1e308) | {"time_ns": time}
        for rank in (0, 2**20 - 1)
        for i, time in enumerate([1 - 2**62, 0, 2**62 - 1])
    ]
    job = load(lines)
    assert pick(job("counters"), "count", "value", "resets") == [(2**63 - 1, None, 4)]
    for question in ["counters"], ["counters", "--by", "time"], ["advice"], ["report"]:
        job.said(*question)


def test_names_are_bounded(load):
    job = load(
        [counter(0, f"n{i}", 1, 1, 1, 1) for i in range(1030)], [counter(1, "x" * 1025, 1, 1)]
    )
    assert len(job("counters")) == 1024
    assert "lost records" in job.said("counters")
    assert "limit of 1024 counters" in json.dumps(job("ranks"))
    assert pick(job("ranks"), "dropped") == [6, 1]


@pytest.mark.heavy
def test_a_job_of_counters_alone_answers_every_view(load):
    job = load(steady(0, "a", 1, [1, 2]), [counter(3, "a", 1, 1)])
    assert pick([job.client.job(job.name)], "ranks", "ops", "dropped") == [(2, 0, 0)]
    views = "report groups op-stats matrix durations ops tasks overlap slow-cards incidents"
    for view in f"{views} attempts ranks steps bandwidth links advice timeline".split():
        job.said(view)
    assert "has nothing" in job.said("compare", job.name, status=1)


def test_each_formatter(load):
    job = load(
        [
            counter(0, "alloc-host-bytes", 5, 17.5 * GIB),
            counter(0, "alloc-host-time", 4, 0.5),
            counter(0, "alloc-host-stream-delay", 4, 0.008),
            counter(0, "copy-host-to-device-bytes", 2, 2048),
            counter(0, "event-loop-total", 3, 5400),
            counter(0, "idle", 1, 1e-10, unit="seconds"),
            counter(0, "mine", 1, 1234567),
            counter(0, "my-cache", 1200000, 1e6, 1, style="hit_rate"),
            counter(0, "recv-into-host-memory", 1, GIB - 1),
            counter(0, "reserve-host-waiting-requests", 4, 9, 5),
            counter(0, "\x1b[2J", 2, 3, unit="rows"),
            counter(0, "small", 1, 10, None, style="memory", peak_bytes=5, global_peak_bytes=6),
            counter(0, "mine", 2, 3 * MIB, MIB, style="memory", peak_bytes=1536),
        ]
    )
    lines = text(job).splitlines()
    assert lines[:15] == [
        "Statistics:",
        " - \\x1b[2J:                        3 rows (count 2)",
        " - alloc-host:                     17.50 GiB | 500 ms | 35 GiB/s | avg-stream-delay 2 ms",
        " - copy-host-to-device:            No data collected",
        " - copy-host-to-device-bytes:      2048 (count 2)",
        " - event-loop-total:               1.50 h | avg 30 min",
        " - idle:                           0 s",
        " - mine:                           1.23457e+06",
        " - my-cache:                       1e+06/1200000 (hits/lookups)",
        " - recv-into-host-memory:          1024 MiB",
        " - reserve-host-waiting-requests:  max 5 | avg 2.25 (4 samples)",
        "",
        "Memory Profiling",
        "----------------",
        "Legends:",
    ]
    assert lines[-3:] == [
        "  ncalls        peak      g-peak       accum         max  filename:lineno(name)",
        "       2    1.50 KiB           -       3 MiB       1 MiB  mine",
        "       1         5 B         6 B        10 B           -  small",
    ]


def test_rapidsmpfs_json_loses_no_digits_and_merges_no_memory(load):
    scope = counter(1, "f.cpp:1(g)", 2, 30, style="memory", peak_bytes=10, global_peak_bytes=20)
    job = load([counter(0, 'a"', 1, GIB, 1e9), counter(1, 'a"', 1, 0.5, 0.5), scope])
    assert json.loads(text(job, "--format", "rapidsmpf")) == {
        "statistics": {'a"': {"count": 2, "value": GIB + 0.5, "max": 1e9}}
    }
    assert "not merged" in job.said("counters")
    documents = json.loads(text(job, "--format", "rapidsmpf", "--by", "rank"))
    assert pick(documents, "rank") == [0, 1]
    assert documents[1]["memory_records"] == {
        "f.cpp:1(g)": {"num_calls": 2, "peak_bytes": 10, "total_bytes": 30, "global_peak_bytes": 20}
    }
    assert text(job, "--format", "rapidsmpf", "--name", "none") == '{\n  "statistics": {}\n}\n'


def payloads(job, *args):
    rows = job("counters", "--by", "rank", *args)
    return {(row["rank"], row["name"]): (row["count"], row["value"]) for row in rows}


def test_payload_of_messages_leaves_out_those_to_oneself(load):
    job = load(
        [op(0, 0, 0, 1, "send", peer=1, bytes=700), op(1, 0, 0, 1, "recv", peer=0, bytes=700)],
        [op(0, 0, 2, 3, "send", peer=0, bytes=50), op(0, 0, 2, 3, "recv", peer=0, bytes=50)],
        [op(1, 0, 4, 5, "recv", peer=9, bytes=20)],
    )
    assert payloads(job) == {(0, "send-payload-send"): (1, 700), (1, "recv-payload-recv"): (2, 720)}
    assert payloads(job, "--op", "recv", "--rank", 1) == {(1, "recv-payload-recv"): (2, 720)}


def test_payload_of_collectives_is_measured_or_else_modelled(load):
    ranks = range(4)
    job = load(
        [group(list(ranks))],
        collective(0, 10, [5] * 4, kind="alltoallv"),
        [transfer(0, 0, 6, 7, peer, 100 * (peer + 1)) for peer in ranks],
        collective(1, 20, [5] * 4, kind="alltoall", bytes=4000),
        collective(2, 30, [5] * 4, bytes=4000),
        [op(0, 0, 40, 41, group="alone", bytes=9999), counter(0, "mine", 1, 1, 1)],
    )
    expected = {(0, "mine"): (1, 1), (0, "alltoallv-payload-send"): (1, 900)}
    expected |= {(rank, "alltoallv-payload-recv"): (1, 100 * (rank + 1)) for rank in ranks[1:]}
    for rank, way in itertools.product(ranks, ["send", "recv"]):
        expected[rank, f"alltoall-payload-{way}"] = (1, 3000)
        expected[rank, f"all_reduce-payload-{way}"] = (1, 6000)
    assert payloads(job) == expected
    bases = dict(pick(job("counters"), "name", "basis"))
    assert (bases["alltoallv-payload-send"], bases["alltoall-payload-send"]) == (
        "measured",
        "modelled",
    )
    assert " - alltoall-payload-send:    11.72 KiB | avg 2.93 KiB\n" in text(job)


@pytest.mark.heavy
def test_totals_outlive_raw_events_and_old_snapshots(cluster, load):
    lines, truth = long_history(random.Random(1))
    events = write_events(cluster.folder / "old", lines + collective(0, 10, [5, 5], kind="barrier"))
    first = cluster.aggregator("--raw-age", "1s")
    job = Job(first.client, "job", cluster.folder)
    first.client.run("import", events, "--job", "job")
    wait_for(lambda: job("ops") == [], "the raw events to expire")
    assert_follows(job, truth, 130, 411)
    (before,) = first.client.view("storage")
    first.stop()

    limit_mb = before["rollups_mb"] * 0.7
    job.client = cluster.aggregator("--rollup-size", f"{limit_mb:.4f}MB").client
    wait_for(lambda: "snapshots" in job.said("counters", "--since", at(2)), "snapshots to expire")
    assert_follows(job, truth)
    assert_follows(job, truth, 560, 600)
    assert_follows(load(exported(job)), truth)
