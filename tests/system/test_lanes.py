"""The timeline as a picture. Planted times are milliseconds, and no two clocks agree."""

from planted import EPOCH, MS, collective, op, pick, record, transfer

TWO_CALLS = collective(0, 10, [10, 4]) + collective(1, 30, [2, 6], kind="all_gather")


def spans(lane):
    return [(bar["start_ns"] / MS, bar["end_ns"] / MS) for bar in lane["bars"]]


def marked(lanes, mark):
    return [bar for lane in lanes for bar in lane["bars"] if mark in bar]


def test_each_rank_is_a_lane_on_the_common_axis(load):
    job = load(TWO_CALLS, [op(1, 0, 7, 12, "broadcast", group="h"), op(0, 2, 29, None)])
    lanes = job("lanes")
    assert pick(lanes, "lane", "count", "total_ms", "rows", "origin_ns", "span_ns") == [
        ("rank-0", 3, 12, 2, EPOCH, 30 * MS),
        ("rank-1", 3, 15, 2, EPOCH, 30 * MS),
    ]
    assert [spans(lane) for lane in lanes] == [
        [(0, 10), (28, 30), (29, 30)],
        [(6, 10), (7, 12), (24, 30)],
    ]
    assert pick(lanes[1]["bars"], "name", "row", "started_at")[1] == (
        "broadcast#0",
        1,
        EPOCH + 7008 * MS,
    )
    assert pick(marked(lanes, "pending"), "name") == ["all_reduce#2"]
    assert [spans(lane) for lane in job("lanes", "--window", f"{10 * MS}:{25 * MS}")] == [
        [],
        [(7, 12), (24, 30)],
    ]
    assert [spans(lane) for lane in job("lanes", "--window", f"{99 * MS}:{2**63 - 1}")] == [[], []]


def test_bars_are_merged_to_a_bound_except_those_found_or_aligned_on(load):
    job = load(*(collective(seq, 10 * seq + 5, [5, 1 + seq % 3]) for seq in range(1000)))
    flags = "--bars", 100, "--find", "all_reduce#500@g", "--align", "all_reduce#7"
    lanes = job("lanes", *flags)
    assert sum(len(lane["bars"]) for lane in lanes) <= 100
    assert [sum(bar.get("merged", 1) for bar in lane["bars"]) for lane in lanes] == [1000, 1000]
    assert sum(bar.get("total_ns", bar["elapsed_ns"]) for bar in lanes[0]["bars"]) == 5000 * MS
    assert pick(marked(lanes, "found"), "seq", "elapsed_ns") == [(500, 5 * MS), (500, 3 * MS)]
    assert pick(marked(lanes, "anchor"), "seq", "end_ns") == [(7, 75 * MS)] * 2
    assert "1996 slices are merged" in job.said("lanes", *flags)
    assert not marked(job("lanes", *flags, "--window", f"0:{400 * MS}"), "merged")


def test_only_some_ranks_of_many_are_drawn(load):
    job = load(collective(0, 10, [2] * 100))

    def drawn(*flags):
        lanes = job("lanes", *flags)
        assert pick(lanes, "count") == [1] * 100
        return [lane["rank"] for lane in lanes if lane["bars"]]

    assert drawn() == list(range(32))
    assert drawn("--around", 50) == list(range(34, 66))
    assert drawn("--around", 99) == list(range(68, 100))
    assert drawn("--ranks", "30:70") == list(range(30, 71))


def test_a_long_job_shows_its_last_steps_and_a_chosen_step_is_whole(load):
    steps = [seq // 100 if seq < 1000 else 10 for seq in range(1400)]
    job = load([op(0, seq, seq, seq + 1, step=step) for seq, step in enumerate(steps)])
    assert pick(job("lanes"), "count", "first_step", "last_step") == [(400, 10, 10)]
    assert "of 1400 operations, this shows only step 10" in job.said("lanes")
    assert pick(job("lanes", "--step", "0:9"), "count", "first_step") == [(1000, None)]


def test_a_ranks_tracks_have_the_overlap_lanes_and_each_slice_its_fields(load):
    compute = [record("compute", 0, 0, 4, name="k" * 999), record("step", 0, 0, 40, step=1)]
    job = load(TWO_CALLS, compute, [transfer(0, 0, 7, 9, 1, 4_000_000)])
    lanes = job("lanes", "--by", "track", "--rank", 0)
    assert {lane["lane"]: spans(lane) for lane in lanes} == {
        "steps": [(0, 40)],
        "computing": [(0, 4)],
        "communication": [(0, 10), (28, 30)],
        "not_overlapped": [(4, 10), (28, 30)],
        "free": [(10, 28), (30, 40)],
        "stream": [(0, 4)],
        "group@g": [(0, 10), (28, 30)],
        "plane@g": [(7, 9)],
    }
    assert pick(lanes, "total_ms")[1:5] == [4, 12, 8, 28]
    assert pick(lanes[5]["bars"], "name") == ["k" * 255]
    assert pick(job("lanes", "--rank", 0, "--lane", "stream"), "name") == ["k" * 999]
    (task,) = job("lanes", "--rank", 0, "--lane", "plane@g")
    assert task["started_at"] == EPOCH + 7 * MS
    assert pick([task["fields"]], "operation", "peer", "bandwidth_gb_s") == [("all_reduce#0", 1, 2)]
    assert "no compute records" in job.said("lanes", "--by", "track", "--rank", 1)
    assert job("lanes", "--by", "track", "--rank", 9) == []


def test_wrong_options_are_explained(load):
    job = load(TWO_CALLS)
    for flags, said in {
        "--by track": "choose it with --rank",
        "--lane free": "choose it with --rank",
        "--by plane": "by must be rank or track",
        "--window 5:5": "A below B",
        "--window 5": "window must be A:B",
        "--ranks 3:2": "A at most B",
        "--bars 0": "bars must be from 1",
    }.items():
        assert said in job.said("lanes", *flags.split(), status=2)
    assert "find: unknown operation" in job.said("lanes", "--find", "nothing", status=1)
