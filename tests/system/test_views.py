"""Each view's formulas, on jobs small enough to work out by hand. Times here are milliseconds."""

import gzip
import itertools

import pytest
from harness import write_events
from planted import EPOCH, MS, collective, first_named, group, op, pick, record, transfer
from pytest import approx
from simulated import counter


def test_the_shortest_duration_is_transit_and_the_rest_is_wait(load):
    job = load(collective(0, 100, [50, 10, 30]), collective(1, 200, [20, 20, 60]))
    columns = "elapsed_ms", "transit_ms", "sync_ms", "wait_ms", "idle_ms", "wait_ratio", "basis"
    assert pick(job("durations"), *columns) == [
        (70, 30, 40, 40, 0, approx(4 / 7), "inferred"),
        (30, 30, 0, 0, 0, 0, "inferred"),
        (90, 30, 60, 60, 0, approx(2 / 3), "inferred"),
    ]
    assert pick(job("ops"), "waited_for") == [1, None, None, None, 1, 0]
    assert pick(job("ops", "--op", "all_reduce#1"), "wait_ms") == [0, 0, 40]
    assert pick(job("durations"), "sdma_gb_s", "rdma_gb_s") == [(None, None)] * 3


@pytest.mark.parametrize(
    "records",
    [
        collective(0, 100, [50, 10], kind="broadcast"),
        collective(0, 100, [50, 10], kind="reduce"),
        collective(0, 100, [50, 10], kind="alltoallv"),
        [op(0, 0, 0, 9, "alltoall", bytes=8), op(1, 0, 5, 9, "alltoall", bytes=80)],
        [op(0, 0, 0, 9, "send", peer=1), op(1, 0, 5, 9, "recv", peer=0)],
        [op(0, 0, 0, 9), op(1, 0, 5, 9, "all_gather")],
        [op(0, 0, 0, 9), op(1, 0, 5, 9, end_unobserved=True)],
        [op(0, 0, 0, 9), op(1, 0, 5, None)],
        [group([0, 1, 2]), *collective(0, 100, [50, 10])],
        collective(0, 100, [50, 10]) + collective(0, 90_000, [5, 7]),
        collective(0, 100, [50, 10]) + collective(0, 200, [5, 7]),
        [*collective(0, 100, [50, 10]), op(1, 0, 90, 91)],
    ],
    ids=[
        "broadcast",
        "reduce",
        "alltoallv",
        "uneven",
        "message",
        "mismatch",
        "unobserved",
        "pending",
        "absent",
        "reused",
        "reused-soon",
        "two-ends",
    ],
)
def test_where_the_rule_does_not_hold_the_split_is_null(load, records):
    job = load(records)
    for view in "durations", "ops":
        rows = job(view)
        assert rows[0]["elapsed_ms"] > 0
        assert set(pick(rows, "transit_ms", "wait_ms", "idle_ms", "wait_ratio")) == {(None,) * 4}


def test_time_that_cannot_be_split_is_idle_and_named(load):
    job = load(collective(0, 100, [50, 10]), collective(1, 200, [7, 3], kind="broadcast"))
    row = job("durations", "--rank", 0)
    assert pick(row, "transit_ms", "wait_ms", "idle_ms", "unsplit_ms") == [(10, 40, 7, 7)]


def test_transfers_measure_transit_even_when_the_operation_lasts_a_minute(load):
    job = load(
        collective(0, 60_000, [60_000, 30]),
        [transfer(0, 0, 59_970, 59_990, 1, 40_000_000)],
        [transfer(0, 0, 59_980, 60_000, 2, 10_000_000, "rdma")],
        [transfer(0, 0, 10, 20, 0, 5_000_000, "local")],
    )
    columns = "transit_ms", "sync_ms", "wait_ms", "sdma_gb_s", "rdma_gb_s", "basis"
    expected = [(30, 59_970, 59_970, 2, 0.5, "measured")]
    assert pick(job("durations", "--rank", 0), *columns) == expected
    assert pick(job("ops", "--rank", 0), *columns) == expected
    columns = "src", "dst", "transport", "size_mb", "time_ms", "bandwidth_gb_s", "basis"
    cells = [(0, 1, "nvlink", 40, 20, 2, "measured"), (0, 2, "rdma", 10, 20, 0.5, "measured")]
    assert pick(job("matrix", "--op", "all_reduce"), *columns) == cells
    assert pick(job("matrix", "--inner"), *columns)[0] == (0, 0, "local", 5, 10, 0.5, "measured")


def test_with_wait_tasks_only_the_lowest_plane_that_waits_counts(load):
    def wait(start, end, plane, peer):
        return record("wait", 0, start, end, group="g", seq=0, plane=plane, peer=peer)

    job = load(
        [op(0, 0, 0, 100), transfer(0, 0, 0, 50, 1, 8, plane=0)],
        [wait(0, 10, 1, 1), transfer(0, 0, 10, 30, 1, 8, plane=1), wait(30, 35, 1, 1)],
        [wait(0, 90, 4, 5)],
    )
    columns = "transit_ms", "wait_ms", "sync_ms", "idle_ms", "sync_ratio", "waited_for"
    assert pick(job("ops"), *columns) == [(20, 15, 10, 65, approx(1 / 3), 5)]


@pytest.mark.parametrize(
    ("kind", "pattern", "cells"),
    [
        ("all_reduce", "ring", {(3, 1): 18, (1, 0): 18, (0, 2): 18, (2, 3): 18}),
        ("all_gather", "ring", {(3, 1): 9, (1, 0): 9, (0, 2): 9, (2, 3): 9}),
        ("alltoall", "direct", dict.fromkeys(itertools.permutations(range(4), 2), 3)),
        ("broadcast", "chain", {(1, 0): 12, (0, 2): 12, (2, 3): 12}),
        ("reduce", "chain", {(0, 2): 12, (2, 3): 12, (3, 1): 12}),
        ("gather", "direct", {(0, 1): 12, (2, 1): 12, (3, 1): 12}),
        ("scatter", "direct", {(1, 0): 12, (1, 2): 12, (1, 3): 12}),
    ],
)
def test_a_collective_without_transfers_is_modelled(load, kind, pattern, cells):
    calls = collective(0, 100, [9, 6, 7, 8], kind=kind, bytes=12_000_000, peer=1)
    rows = load([group([3, 1, 0, 2])], calls)("matrix")
    assert {(row["src"], row["dst"]): row["size_mb"] for row in rows} == cells
    assert set(pick(rows, "basis", "pattern", "transport")) == {("modelled", pattern, None)}


def test_a_send_gives_its_bytes_and_no_time(load):
    job = load(
        [op(0, 0, 0, 5, "send", peer=1, bytes=1_000_001), op(1, 0, 0, 5, "recv", peer=0, bytes=9)],
        [op(0, 1, 6, 7, "send", peer=1, bytes=2), op(1, 0, 8, 9, "send", "h", peer=2)],
        collective(0, 50, [5, 5], bytes=1_000_000),
    )
    columns = "src", "dst", "size_mb", "time_ms", "bandwidth_gb_s", "basis"
    assert pick(job("matrix", "--op", "send"), *columns) == [
        (0, 1, 1.000003, None, None, "measured"),
        (1, 2, None, None, None, "measured"),
    ]
    mixed = job("matrix")[0]
    assert pick([mixed], "size_mb", "measured_mb", "basis") == [(2.000003, 1.000003, "modelled")]
    assert pick(job("matrix", "--rank", 2), "src", "dst") == [(1, 2)]
    assert pick(job("ops", "--op", "send"), "members_seen") == [2, 1, 1]


def test_op_stats(load):
    job = load(
        [{"type": "rank", "rank": 0, "device": 4}],
        [op(0, 0, 0, 10), op(0, 1, 10, 40), op(0, 0, 0, 20, group="h"), op(0, 3, 90, None)],
        [op(0, 2, 50, 70, "my_own")],
    )
    columns = "device", "op", "count", "total_us", "min_us", "avg_us", "max_us", "ratio_percent"
    own = (4, "my_own", 1, 20_000, 20_000, 20_000, 20_000, 25)
    assert pick(job("op-stats"), *columns) == [
        (4, "all_reduce", 3, 60_000, 10_000, 20_000, 30_000, 75),
        own,
    ]
    assert pick(job("op-stats", "--op", "my_own"), *columns) == [own]
    assert pick(job("ranks"), "ops", "pending") == [(4, 1)]


OVERLAP = "computing_us", "communication_us", "overlapped_us", "not_overlapped_us", "free_us"


def in_ms(rows):
    return [tuple(us and us / 1000 for us in cells) for cells in pick(rows, *OVERLAP)]


def test_overlap_merges_each_lane_and_gives_a_run_to_the_step_where_it_starts(load):
    job = load(
        [record("step", 0, 0, 100, step=1), record("step", 0, 100, 200, step=2)],
        [record("compute", 0, 0, 40), record("compute", 0, 30, 50), record("compute", 0, 120, 150)],
        [op(0, 0, 20, 60), op(0, 0, 55, 70, group="h"), op(0, 1, 90, 105), op(0, 2, 102, 110)],
        [op(0, 3, 140, 160)],
    )
    assert in_ms(job("overlap")) == [(80, 90, 40, 50, 70)]
    assert pick(job("overlap"), "overlap_percent", "basis") == [(approx(400 / 9), "measured")]
    by_step = [(50, 70, 30, 40, 20), (30, 20, 10, 10, 60)]
    assert in_ms(job("overlap", "--by", "step")) == by_step
    assert in_ms(job("overlap", "--step", 2)) == by_step[1:]
    assert in_ms(job("overlap", "--group", "h")) == [(80, 15, 0, 15, None)]
    assert pick(job("steps"), "step", "ops", "duration_ms") == [(1, 3, 100), (2, 2, 100)]


def test_overlap_without_compute_is_inferred_or_null(load):
    job = load(
        [op(0, 0, 0, 100, blocked_ns=40 * MS, outside_ns=0)],
        [op(0, 0, 10, 30, group="h", blocked_ns=20 * MS, outside_ns=10 * MS)],
        [op(1, 0, 0, 100)],
    )
    assert in_ms(job("overlap")) == [(60, 100, 60, 40, None), (None, 100, None, None, None)]
    assert pick(job("overlap"), "overlap_percent", "basis") == [(60, "inferred"), (None, None)]
    assert "not measured" in job.said("overlap")


def test_a_step_field_beats_the_marks_and_ranges_cut_exactly(load):
    # A step of a second and an operation in each, for long enough to fill coarser rollups.
    marks = [record("step", 0, 1000 * n, 1000 * n + 1000, step=n) for n in range(400)]
    calls = [op(0, n, 1000 * n + 999, 1000 * n + 1002) for n in range(400)]
    job = load(marks, calls, [op(0, 400, 500, 501, step=399), op(0, 401, 900_000, 900_001)])
    for steps, count in {"0": 1, "399": 2, "7:290": 284, "390:": 11, ":": 401}.items():
        assert pick(job("op-stats", "--step", steps), "count") == [count]
    since, until = EPOCH + 33_999 * MS, EPOCH + 300_999 * MS
    assert pick(job("op-stats", "--since", since, "--until", until), "count") == [267]
    assert pick(job("op-stats"), "count") == [402]
    assert "steps 0 to 399" in job.said("op-stats", "--step", 1000)


def test_slow_cards_lists_up_to_three_that_are_a_tenth_below_the_fastest(load):
    ranks = {2: 0, 10: 0, 3: 1, 4: 2, 5: 3, 6: 4}
    took = [[250, 1, 200, 210, 215], [250, 9, 260, 240, 235], [250, 4, 190, 200, 210]]
    took.append([250, 2, 250, 249, 240])
    job = load(
        *(
            collective(seq, 1000 * (seq + 1), {rank: row[i] for rank, i in ranks.items()})
            for seq, row in enumerate(took)
        )
    )
    rows = job("slow-cards")
    # Ranks 2 and 10 tie at 1000 ms, and "10" is first as text. Rank 6 ties with rank 4.
    assert pick(rows, "rank", "elapsed_ms", "difference_ms", "fastest_rank") == [
        (3, 16, 984, 10),
        (5, 899, 101, 10),
        (4, 900, 100, 10),
    ]
    columns = "name", "difference_ms", "current_ms", "fastest_ms"
    assert pick(rows[0]["operators"], "seq") == [0, 3, 2]
    assert pick(rows[2]["operators"], *columns) == [
        ("all_reduce#2", 60, 190, 250),
        ("all_reduce#0", 50, 200, 250),
    ]
    assert load(collective(0, 1000, [1000, 901]))("slow-cards") == []


def test_slow_cards_leaves_out_pipelines_and_groups_with_messages(load):
    late = collective(0, 100, [90, 10])
    assert load([group([0, 1], role="pp")], late)("slow-cards") == []
    job = load(late, [op(0, 0, 200, 201, "send", peer=1)])
    assert job("slow-cards") == []
    assert "does not apply to group g: point-to-point" in job.said("slow-cards")
    assert pick(job("slow-cards", "--op", "all_reduce"), "rank") == [1]


def test_missing_records_make_no_card_slow(load):
    calls = [call for seq in range(50) for call in collective(seq, 100 * seq + 100, [10, 10, 10])]
    job = load([call for call in calls if call["rank"] != 1 or call["seq"] % 5 == 0])
    assert job("slow-cards") == []
    assert first_named(job("report")) is None
    # On skewed clocks a range of time takes many more of one rank's operations than of another's.
    assert load(calls)("slow-cards", "--since", EPOCH + 4000 * MS) == []


def test_a_member_whose_records_end_early_does_not_hide_later_steps(load):
    job = load(collective(0, 100, [10, 10, 10], step=1), collective(1, 200, [90, 20], step=2))
    (card,) = job("slow-cards", "--step", 2)
    assert pick([card], "rank", "elapsed_ms", "difference_ms") == [(1, 20, 70)]
    assert pick(card["operators"], "name", "difference_ms") == [("all_reduce#1", 70)]
    assert "no match on some member" in job.said("slow-cards", "--step", 2)


def test_slow_cards_says_that_it_cannot_list_members_that_were_not_captured(load):
    even = collective(0, 100, [90, 90])
    assert "cannot be listed" in load([group([0, 1, 2])], even).said("slow-cards")
    assert load([group([0, 1])], even).said("slow-cards") == ""


def test_slow_cards_sums_operations_that_have_no_common_number(load):
    early = collective(7, 100, [60, 10], unnumbered=True)
    by_type = collective(0, 200, [30, 10]) + collective(0, 300, [10, 5], kind="all_gather")
    (card,) = load(early, by_type)("slow-cards")
    assert pick([card], "rank", "elapsed_ms", "difference_ms") == [(1, 25, 75)]
    assert pick(card["operators"], "name") == ["all_reduce#0", "all_gather#0"]


def verdict(job):
    return [row for row in job("report") if row["section"] == "Verdict"]


@pytest.mark.parametrize(
    "aside",
    [[], [op(2, 0, -800, -799, group="own")], [record("step", 2, 320, 720, step=0)]],
    ids=["plain", "victim-starts-early", "victim-ends-late"],
)
def test_in_a_short_capture_the_cause_comes_before_its_victim(load, aside):
    # Rank 3 computes 20 ms longer. Its partner 2 waits for it, and then is later still in dp-0.
    steps = [
        collective(n, t + 11, {0: 1, 1: 1}, group="tp-0")
        + collective(n, t + 31, {2: 21, 3: 1}, group="tp-1")
        + collective(n, t + 34, {0: 23, 2: 2}, group="dp-0")
        + collective(n, t + 33, {1: 21, 3: 2}, group="dp-1")
        for n, t in enumerate(range(0, 320, 40))
    ]
    job = load([{"type": "rank", "rank": 3, "host": "n7", "device": 1}], aside, *steps)
    cards = pick(job("slow-cards"), "rank", "difference_ms")
    assert sorted(cards[:2]) == [(3, 152), (3, 160)] and cards[2:] == [(2, 168)]
    report = job("report")
    assert pick(report, "section", "rank")[:2] == [("Verdict", 3), ("Late arrivals", 2)]
    assert "Rank 3 (n7, device 1) may be a slow card" in report[0]["text"]


def test_a_card_that_always_comes_before_a_slower_one_gets_no_hint(load):
    # They come 5 ms apart to the only collective, and rank 0 is 10 ms later than the median.
    job = load(collective(0, 16, {0: 1, 1: 6, 2: 11, 3: 16}))
    (hint,) = verdict(job)
    assert hint["rank"] == 0 and "62% of the job's time" in hint["text"]


def overlapped_step(style, rank, n):
    """Rank 2 works 20 ms longer in each step of 100, while a non-blocking all-reduce is out."""
    t, slow = 100 * n, rank == 2
    if style == "wait":  # All post at once, and the data moves only when the last one waits.
        work = 90 if slow else 70
        times = {"blocked_ns": (100 - work) * MS, "outside_ns": n * work * MS}
        return [op(rank, n, t, t + 100, **times)]
    start = t + (80 if slow else 60)
    if style == "poll":  # Nobody is ever blocked for long.
        return [op(rank, n, start, t + 100, blocked_ns=MS, outside_ns=(start - n) * MS)]
    # Another operation keeps the slow rank's time in flight, and exposed, equal to the others'.
    compute = record("compute", rank, t, t + (60 if slow else 40))
    aside = [op(rank, n, t + 60, t + 80, group="own")] if slow else []
    return [op(rank, n, start, t + 100), compute, *aside]


@pytest.mark.parametrize("style", ["wait", "poll", "compute"])
def test_overlap_does_not_hide_a_slow_card(load, style):
    def job(steps):
        return load(*(overlapped_step(style, rank, n) for rank in range(4) for n in range(steps)))

    assert pick(verdict(job(8)), "rank") == [2]
    assert first_named(job(30)("report")) == 2


def test_one_late_start_makes_no_card_slow(load):
    start = collective(0, 301, [301, 301, 1], kind="barrier")
    job = load(start, *(collective(n, 301 + 20 * n, [2, 2, 2]) for n in range(1, 101)))
    assert pick(job("slow-cards"), "rank") == [2]
    first, second = job("report")[:2]
    assert first["text"].startswith("No incident") and "only in a few" in second["text"]


def test_ranks_without_peers_get_no_verdict(load):
    job = load([group([0, 1], "p", role="pp")], *(collective(n, 50 * n, [40, 1]) for n in range(4)))
    assert verdict(job)[0]["text"].startswith("No verdict")


def test_a_death_comes_first_in_the_verdict(load):
    beats = [
        {"type": "heartbeat", "rank": rank, "time_ns": EPOCH, "liveness": liveness}
        for rank, liveness in enumerate(["exited", "died"])
    ]
    job = load(beats, collective(0, 10, [1, 1]))
    assert verdict(job)[0]["text"] == "The job failed: rank 1 ended without finishing."
    assert job.client.job(job.name)["state"] == "failed"


def test_compute_that_cannot_be_placed_in_a_step_is_null_there(load):
    job = load([op(0, 0, 0, 10, step=4), record("compute", 0, 5, 20)])
    assert in_ms(job("overlap", "--by", "step")) == [(None, 10, 5, 5, None)]


def test_a_message_makes_its_peer_a_member(load):
    assert pick(load([op(3, 0, 0, 1, "send", peer=7)])("groups"), "ranks", "reporting") == [
        ([3, 7], 1)
    ]


def test_bad_lines_count_once_however_the_file_comes_again(local, tmp_path):
    def dropped_after(name, content):
        (tmp_path / name).write_bytes(content)
        local.run("import", tmp_path / name, "--job", "j")
        return local.job("j")["dropped"]

    def line(start):
        return write_events(tmp_path / "line", [op(0, start, start, start + 1)]).read_bytes()

    text = b"# exported\n" + line(0) + b"oops\n"
    assert dropped_after("first", text) == 2
    assert dropped_after("packed", gzip.compress(text)) == 2
    assert dropped_after("first", text + line(1) + b"oops\n") == 3
    assert dropped_after("other", b"# exported\n" + line(2)) == 4


def test_narrow_questions_and_late_messages_touch_few_windows(load):
    calls = [collective(n, 5000 * n + 9, [9, 2], step=n, name="MPI_Allreduce") for n in range(300)]
    job = load(*calls, [op(0, 0, 0, 1, "send", "p", peer=1)])
    before = counter(job.client, "raw_chunks_read_by_queries")
    assert len(job("ops", "--step", 5, "--op", "MPI_Allreduce")) == 2
    assert pick(job("overlap", "--step", 5, "--group", "g"), "communication_us") == [9000, 2000]
    assert counter(job.client, "raw_chunks_read_by_queries") - before < 10

    before = counter(job.client, "windows_analysed")
    path = write_events(job.folder / "late", [op(2, 0, 1_500_000, 1_500_001, "send", "p", peer=1)])
    job.client.run("import", path, "--job", job.name)
    assert counter(job.client, "windows_analysed") - before == 1


@pytest.mark.parametrize(("case", "slow"), [("slow-worker", [0]), ("stage-imbalance", [None])])
def test_the_verdict_on_real_traces(corpus, local, case, slow):
    local.run("import", corpus / "stragglers" / case / "events.jsonl.gz", "--job", case)
    verdict = [row for row in local.view("report", case) if row["section"] == "Verdict"]
    assert pick(verdict, "rank") == slow


def test_what_is_unknown_gets_its_near_matches(load):
    job = load([group([0, 1], "world.1", role="dp")], [op(0, 0, 0, 1, group="world.1")])
    assert "did you mean 'world.1'" in job.said("matrix", "--group", "wrld.1", status=1)
    assert pick(job("groups", "--group", "dp"), "group") == ["world.1"]
    assert "did you mean 'all_reduce'" in job.said("ops", "--op", "all_reduse", status=1)
    assert "no attempt 2" in job.said("ops", "--attempt", 2, status=1)
    assert "rank 9 has reported nothing" in job.said("ops", "--rank", 9)
    assert "A at most B" in job.said("ops", "--step", "5:2", status=2)
    assert "is not a time" in job.said("ops", "--since", "noon", status=2)
