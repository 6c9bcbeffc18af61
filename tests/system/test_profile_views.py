"""What profilers add to the views: planes, partial groups, a vendor's figures. All synthetic."""

import pytest
from planted import MS, collective, group, op, pick, record, transfer
from pytest import approx


def member(rank, place, size=None, name="g"):
    return {"type": "member", "rank": rank, "group": name, "local_rank": place, "size": size}


def wait(rank, seq, start, end, peer, plane, **fields):
    return record("wait", rank, start, end, group="g", seq=seq, peer=peer, plane=plane, **fields)


def figure(rank, metric, total_ms, **fields):
    return {"type": "reported", "rank": rank, "metric": metric, "total_ns": total_ms * MS} | fields


def step_times(rank, step, **times):
    return [figure(rank, metric, ms, step=step) for metric, ms in times.items()]


def waiting_for_place(rank, place):
    return [op(rank, 0, 0, 100), wait(rank, 0, 0, 90, place, 4, peer_is_local=True)]


def test_the_flagged_plane_splits_and_any_plane_names_the_late_rank(load):
    main = {"plane": 2, "on_main_plane": True}
    job = load(
        [group([0, 1, 2, 3]), op(0, 0, 0, 100)],
        [wait(0, 0, 0, 95, 0, 0), wait(0, 0, 0, 80, 3, 1)],  # The first is for its own streams.
        [wait(0, 0, 0, 2, 1, **main), transfer(0, 0, 2, 7, 1, 10**7, **main)],
        [wait(0, 0, 7, 8, 1, **main), transfer(0, 0, 80, 90, 3, 5 * 10**6, plane=1)],
    )
    columns = "transit_ms", "sync_ms", "wait_ms", "idle_ms", "waited_for", "waited_for_ms", "tasks"
    assert pick(job("ops"), *columns) == [(5, 2, 3, 92, 3, 80, 6)]
    assert pick(job("ops"), "sdma_gb_s") == [approx(15 / 15)]
    assert pick(job("tasks"), "plane", "main_plane", "kind", "offset_us", "peer") == [
        (0, "no", "wait", 0, 0),
        (1, "no", "wait", 0, 3),
        (1, "no", "transfer", 80_000, 3),
        (2, "yes", "wait", 0, 1),
        (2, "yes", "transfer", 2000, 1),
        (2, "yes", "wait", 7000, 1),
    ]
    assert pick(job("tasks", "--plane", 1), "bandwidth_gb_s") == [None, 0.5]


def test_every_field_of_operations_and_tasks_is_shown_and_survives_an_export(load):
    fields = {"count": 9, "dtype": "float32", "algorithm": "MESH-RING", "connection_id": 11}
    fields |= {"model_id": 3, "name": "first"}
    details = {"stream": 4, "task_id": 807, "context_id": 2, "model_id": 3, "local_rank": 0}
    details |= {"notify_id": str(2**64 - 2), "transport": "SDMA", "link_type": "HCCS_SW"}
    job = load(
        [op(0, 0, 0, 9, states_retries=True, retried=True, **fields), op(0, 1, 10, 11)],
        [transfer(0, 0, 1, 2, 1, 512, name="Memcpy", estimated_ns=600, **details)],
    )
    first, second = job("ops")
    assert first.items() >= (fields | {"relay": "no", "retry": "yes"}).items()
    assert (second["relay"], second["retry"]) == (None, None)
    (task,) = job("tasks", "--op", "first")
    assert task.items() >= (details | {"task": "Memcpy", "estimated_us": 0.6}).items()
    exported = job.folder / "exported.jsonl"
    exported.write_text(job.client.run("export", job.name).stdout)
    job.client.run("import", exported, "--job", "copy")
    for view in "ops", "tasks":
        assert job.client.view(view, "copy") == job(view)
    assert "gives no tasks" in job.said("tasks", "--op", "all_reduce#1")


def test_the_longest_operations(load):
    job = load(collective(0, 100, [50, 10, 30]), collective(1, 200, [20, 20, 60]))
    assert pick(job("ops", "--longest", 3), "rank", "seq") == [(2, 1), (0, 0), (2, 0)]
    assert pick(job("ops", "--longest", 2), "rank", "seq") == [(2, 1), (0, 0)]
    assert len(job("ops", "--longest", 5)) == 5
    assert "from 1 to" in job.said("ops", "--longest", 0, status=2)


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ([member(0, 0, 8), member(1, 1, 8)], 5),
        ([member(0, 0, 8), member(8, 1, 8)], 40),
        ([member(0, 0, 8), member(2, 1, 8), member(3, 2, 8)], None),  # Not evenly spaced.
        ([member(0, 0, 8)], 5),  # The job's only group.
        ([member(0, 0, 8), member(0, 0, 2, "other")], None),  # It could be 0, 8, 16...
        ([member(0, 0, 8), member(8, 1, 8), {"type": "rank", "rank": 0, "world_size": 16}], None),
        (
            [member(0, 0, 8), member(1, 1, 8), op(2, 0, 0, None, group="other")],
            None,
        ),  # 2 is not in it.
        ([member(0, 0, 8), member(1, 1, 8), member(17, 5, 8)], 17),
    ],
)
def test_a_peer_that_was_not_captured_gets_a_rank_only_on_evidence(load, members, expected):
    job = load(members, waiting_for_place(0, 5))
    assert pick(job("ops", "--rank", 0), "waited_for") == [expected]
    assert pick(job("tasks"), "peer", "local_peer") == [(expected, 5)]
    assert ("are inferred" in job.said("ops")) == (expected in (5, 40))


def test_the_report_names_an_uncaptured_rank_that_others_wait_for(load):
    job = load([member(0, 0, 8), member(1, 1, 8)], waiting_for_place(0, 5), waiting_for_place(1, 5))
    verdict = job("report")[0]
    assert verdict["rank"] == 5
    assert "not captured" in verdict["text"] and "90%" in verdict["text"]


def test_inference_says_when_a_group_may_have_more_members(load):
    late = collective(0, 100, [50, 10])
    assert "does not say how large" in load(late).said("durations")
    assert load([group([0, 1])], late).said("durations") == ""


def test_a_vendors_split_is_taken_as_reported(load):
    split = {"transit_ns": 4 * MS, "wait_ns": 12 * MS, "sync_ns": 1 * MS, "bytes": 10**6}
    summed = {"summed": True, "count": 3}
    job = load(
        [op(0, 0, 0, 20, **split), op(1, 0, 15, 20)],
        [transfer(0, 0, 0, 30, None, 6 * 10**8, "hccs", **summed)],  # Planes add up past the end.
        [figure(0, "cell", 30, group="g", op="all_reduce", peer=1, link="hccs", bytes=6 * 10**8)],
    )
    columns = "transit_ms", "wait_ms", "sync_ms", "idle_ms", "wait_ratio", "sdma_gb_s", "basis"
    for view in "ops", "durations":
        assert pick(job(view, "--rank", 0), *columns) == [(4, 12, 1, 4, 0.75, 20, "reported")]
    assert pick(job("matrix"), "src", "dst", "size_mb", "time_ms") == [(0, 1, 600, 30)]
    assert pick(job("tasks"), "count", "offset_us", "basis") == [(3, None, "reported")]


def test_numbers_that_restart_match_within_their_epoch(load):
    job = load(collective(0, 100, [50, 10], epoch=1), collective(0, 200, [20, 90], epoch=2))
    assert pick(job("ops"), "rank", "transit_ms") == [(0, 10), (0, 20), (1, 10), (1, 20)]
    (card,) = job("slow-cards")
    assert (card["rank"], card["difference_ms"]) == (0, 30)
    assert pick(card["operators"], "difference_ms", "current_ms") == [(70, 20)]


def test_unnumbered_operations_are_counted_and_never_matched(load):
    job = load(
        collective(0, 100, [50, 10], unnumbered=True), [op(0, 1, 200, 203, "recv", unnumbered=True)]
    )
    assert pick(job("durations"), "elapsed_ms", "transit_ms") == [(53, None), (10, None)]


def test_stage_and_bubble_time(load):
    job = load(
        [record("step", 0, 0, 100, step=1, preparing_ns=2 * MS), record("compute", 0, 20, 70)],
        [op(0, 0, 0, 25, "recv", peer=1), op(0, 0, 70, 80, "send", peer=1)],
        [record("step", 0, 100, 150, step=2, preparing_ns=3 * MS)],
        [op(0, 1, 100, 110, "batch_send_recv")],
    )
    columns = "stage_us", "bubble_us", "not_overlapped_less_bubble_us", "preparing_us"
    assert pick(job("overlap", "--by", "step"), *columns) == [
        (75_000, 25_000, 5000, 2000),
        (50_000, 0, 10_000, 3000),
    ]
    assert pick(job("overlap"), *columns) == [(125_000, 25_000, 15_000, 5000)]


def test_time_between_a_profilers_windows_is_not_free(load):
    job = load(
        [record("compute", 0, 0, 100, form="window"), record("compute", 0, 10, 40)],
        [record("compute", 0, 9000, 9050, form="window"), op(0, 0, 9010, 9030)],
    )
    assert pick(job("overlap"), "computing_us", "free_us") == [(30_000, 100_000)]


def test_one_device_has_computing_and_free_alone(load):
    job = load([record("compute", 0, 0, 100, form="window"), record("compute", 0, 10, 40)])
    (row,) = job("overlap")
    assert {name: value for name, value in row.items() if value is not None} == {
        "rank": 0,
        "computing_us": 30_000,
        "free_us": 70_000,
        "basis": "measured",
    }
    heading = job.client.run("overlap", job.name).stdout.splitlines()[0]
    assert heading.split() == ["rank", "computing", "free", "basis"]


def test_reported_step_times_add_up_and_have_no_time(load):
    job = load(
        step_times(
            0, 1, computing=50, communication=40, overlapped=10, free=20, stage=70, bubble=30
        ),
        step_times(0, 2, computing=60, communication=10, overlapped=0, free=5, stage=75, bubble=0),
    )
    columns = (
        "computing_us",
        "not_overlapped_us",
        "free_us",
        "bubble_us",
        "overlap_percent",
        "basis",
    )
    assert pick(job("overlap"), *columns) == [(110_000, 40_000, 25_000, 30_000, 20, "reported")]
    assert pick(job("overlap", "--step", 2), "computing_us") == [60_000]
    assert pick(job("overlap", "--by", "step"), "step", "stage_us") == [(1, 70_000), (2, 75_000)]
    assert pick(job("steps"), "duration_ms", "communication_ms") == [(100, 40), (75, 10)]
    assert job("overlap", "--since", "1d") == job("overlap", "--until", "1d") == []
    assert "have no times" in job.said("overlap", "--until", "1d")


def test_reported_statistics_give_way_to_operations(load):
    def statistic(rank, kind, count, total):
        return figure(rank, "op_stats", total, op=kind, count=count, shortest_ns=MS)

    job = load(
        [statistic(0, "send", 3, 30), statistic(0, "barrier", 2, 10), statistic(1, "send", 9, 9)]
    )
    assert pick(job("op-stats", "--rank", 0), "op", "avg_us", "ratio_percent", "basis") == [
        ("send", 10_000, 75, "reported"),
        ("barrier", 5000, 25, "reported"),
    ]
    job.add([op(1, 0, 0, 4)])
    assert pick(job("op-stats", "--rank", 1), "op", "count", "basis") == [
        ("all_reduce", 1, "measured")
    ]


def test_the_vendors_statistics_file(load):
    def took(seq, ns, kind):
        call = op(2, seq, seq * 100, seq * 100, kind, peer=0)
        return call | {"end_ns": call["start_ns"] + ns}

    job = load(
        [{"type": "rank", "rank": 2, "device": 4}, took(0, 1000, "recv")],
        [took(1, 1001, "all_gather"), took(2, 500, "all_gather"), took(3, 499, "all_gather")],
    )
    assert job.client.run("op-stats", job.name, "--vendor", "--format", "csv").stdout == (
        "Device_id,OP Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)\n"
        "4,hcom_allGather_,3,2,0.499,0.667,1.001,66.667\n"
        "4,hcom_receive_,1,1,1,1,1,33.333\n"
    )


def test_slow_cards_says_why_it_does_not_apply(load):
    job = load(
        collective(0, 100, [90, 10], kind="alltoallv", group="experts"),
        [group([0, 1], "stages", role="pp")],
        collective(0, 200, [90, 10], group="stages"),
        [op(0, 0, 300, 310, group="alone")],
    )
    assert job("slow-cards") == []
    said = job.said("slow-cards")
    assert "group experts: in an alltoallv" in said
    assert "group stages: the stages of a pipeline" in said
    assert "group alone: it needs" in said


def test_a_few_steps_or_a_part_of_a_group_convict_no_card(load):
    def verdict(members, steps):
        late = [collective(seq, 100 * seq + 100, [90, 10], step=seq % steps) for seq in range(40)]
        return load([group(members)], *late)("report")[0]["text"]

    for steps in 1, 2:
        assert "Rank 1 may be" in verdict([0, 1], steps) and "a hint" in verdict([0, 1], steps)
    assert "Not all of that group" in verdict([0, 1, 2], 2)


def test_a_link_that_carried_next_to_nothing_is_not_called_the_slowest(load):
    job = load(
        [op(0, 0, 0, 100), transfer(0, 0, 0, 50, 1, 10**9), transfer(0, 0, 50, 51, 2, 96)],
    )
    assert "slowest 20 GB/s, from rank 0 to 1" in job("report")[-1]["text"]


def test_a_type_may_be_spelt_as_in_the_vendors_file(load):
    job = load(collective(0, 9, [5]), collective(1, 19, [5], kind="alltoallvc"))
    for row in job("op-stats", "--vendor"):
        assert job("op-stats", "--vendor", "--op", row["OP Type"]) == [row]


def test_views_of_operations_say_when_there_are_only_totals(load):
    job = load(step_times(0, 1, computing=5, communication=3))
    for view in "durations", "ops", "tasks", "slow-cards":
        assert "only totals" in job.said(view)


def test_a_capture_without_steps_is_one_step_without_a_number(load):
    job = load([op(0, 0, 0, 4), record("compute", 0, 3, 9)], step_times(1, None, computing=5))
    rows = job("overlap", "--by", "step")
    assert pick(rows, "rank", "step", "computing_us") == [(0, None, 6000), (1, None, 5000)]
    assert job("overlap", "--by", "step", "--step", 0) == []


def test_an_operation_may_be_named_with_its_group_and_a_shared_role_is_no_group(load):
    groups = [group([0], name, role="dp") for name in ("12", "34")]
    job = load(groups, [op(0, 0, 0, 1, group="12", name="x"), op(0, 0, 2, 3, group="34", name="x")])
    assert pick(job("ops", "--op", "x@34"), "group") == ["34"]
    assert "2 groups are called 'dp'" in job.said("ops", "--group", "dp", status=1)
