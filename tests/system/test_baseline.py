"""--baseline, on jobs small enough to work out by hand. Times here are milliseconds."""

from harness import write_events
from planted import collective, group, op, pick, record, transfer
from pytest import approx


def sides(rows, figure, *keys):
    return pick(rows, *keys, figure, f"baseline_{figure}", f"diff_{figure}")


def test_durations_cover_the_union_of_ranks(load):
    before = load(collective(0, 50, {0: 10, 1: 4, 2: 6}))
    after = load(collective(0, 50, {1: 9, 2: 5, 3: 7}))
    rows = after("durations", "--baseline", before.name)
    assert sides(rows, "elapsed_ms", "rank") == [
        (0, None, 10, -10),
        (1, 9, 4, 5),
        (2, 5, 6, -1),
        (3, 7, None, 7),
    ]
    assert pick(rows, "diff_wait_ms") == [-6, 4, -2, 2]
    assert pick(rows, "diff_wait_ratio") == [None, approx(4 / 9), approx(-1 / 3), None]
    assert pick(rows, "basis", "baseline_basis")[0] == (None, "inferred")
    table = after.client.run("durations", after.name, "--baseline", before.name).stdout
    assert max(map(len, table.splitlines())) <= 100


def test_op_stats_count_a_missing_type_as_none_but_invent_no_mean(load):
    before = load([op(0, 0, 0, 2), op(0, 1, 5, 6, "barrier"), op(1, 0, 0, 2)])
    after = load([op(0, 0, 0, 3), op(0, 1, 5, 10), op(1, 0, 0, 2)])
    rows = after("op-stats", "--baseline", before.name)
    assert pick(rows, "rank", "op", "diff_count", "diff_total_us", "diff_avg_us") == [
        (0, "all_reduce", 1, 6000, 2000),
        (0, "barrier", -1, -1000, None),
        (1, "all_reduce", 0, 0, 0),
    ]
    assert "cannot have a baseline" in after.said(
        "op-stats", "--baseline", before.name, "--vendor", status=2
    )


def test_an_operation_of_one_side_alone_may_be_named(load):
    before, after = load([op(0, 0, 0, 2, "custom")]), load([op(0, 0, 0, 3)])
    rows = after("durations", "--baseline", before.name, "--op", "custom")
    assert sides(rows, "elapsed_ms") == [(None, 2, -2)]
    assert "unknown" in after.said("durations", "--baseline", before.name, "--op", "x", status=1)


def test_the_matrix_gives_differences_and_its_range_applies_to_them(load):
    calls = collective(0, 20, [20] * 3)
    before = load(calls, [transfer(0, 0, 0, 1, 1, 10**7), transfer(1, 0, 0, 1, 2, 10**6)])
    after = load(calls, [transfer(0, 0, 0, 4, 1, 12 * 10**6), transfer(2, 0, 0, 1, 0, 5 * 10**6)])
    rows = after("matrix", "--baseline", before.name)
    assert sides(rows, "size_mb", "src", "dst") == [
        (0, 1, 12, 10, 2),
        (1, 2, None, 1, -1),
        (2, 0, 5, None, 5),
    ]
    assert pick(rows, "diff_bandwidth_gb_s") == [-7, None, None]
    ranged = after("matrix", "--baseline", before.name, "--min", 1, "--max", 3)
    assert sides(ranged, "size_mb", "src") == [(0, 12, 10, 2)]


def test_picks_from_different_groups_are_still_one_cell(load):
    def sent(name, took):
        moved = transfer(0, 0, 0, took, 1, 10**7) | {"group": name}
        return [group([0, 1], name, role=name), op(0, 0, 0, 9, group=name), moved]

    before, after = load(sent("tp", 1), sent("dp", 2)), load(sent("tp", 5), sent("dp", 2))
    rows = after("matrix", "--baseline", before.name, "--pick", "bottom1")
    assert sides(rows, "bandwidth_gb_s", "src", "dst") == [(0, 1, 2, 5, -3)]


def steps(lengths):
    for step, computing in lengths.items():
        yield record("step", 0, 100 * step, 100 * step + 50, step=step)
        yield record("compute", 0, 100 * step, 100 * step + computing)
        yield op(0, step, 100 * step + 40, 100 * step + 45)


def test_each_side_has_its_own_steps(load):
    job = load(steps({1: 10, 2: 20, 3: 25, 4: 40}))

    def by_step(*args):
        rows = job("overlap", "--by", "step", *args)
        return pick(rows, "step", "baseline_step", "diff_computing_us")

    assert by_step("--step", "3:4", "--baseline", f"{job.name}:1:2") == [
        (3, 1, 15000),
        (4, 2, 20000),
    ]
    assert by_step("--step", 3, "--baseline", job.name) == [(3, 3, 0)]
    assert by_step("--baseline", load(steps({0: 1, 1: 2})).name)[:3] == [
        (None, 0, -1000),
        (1, 1, 8000),
        (2, None, 20000),
    ]
    assert by_step("--baseline", load(steps({50: 1})).name)[0] == (1, 50, 9000)
    said = job.said("overlap", "--baseline", f"{job.name}:9")
    assert "baseline: this attempt has the steps 1 to 4" in said
    assert "baseline: step must be" in job.said(
        "overlap", "--baseline", f"{job.name}:3:1", status=2
    )


def test_names_with_colons_and_earlier_attempts(local, tmp_path):
    def store(name, token, lengths):
        path = write_events(tmp_path / f"{len(name)}{token}", steps(lengths))
        local.run("import", path, "--job", name, "--attempt-token", token)

    store("ns/run", "first", {1: 1, 7: 2})
    store("ns/run", "second", {1: 10, 7: 20})
    store("ns/run:7", "first", {1: 30, 7: 5})

    def baseline(*args):
        (row,) = local.view("overlap", "ns/run", "--baseline", *args)
        return row["baseline_computing_us"] / 1000

    assert baseline("ns/run:7") == 35
    assert baseline("ns/run:7:1") == 30
    assert baseline("ns/run:2:") == 20
    assert baseline("ns/run:1", "--baseline-attempt", 1) == 1
    assert baseline("ns/run:1", "--attempt", 1) == 1
    assert baseline("ns/run:1", "--attempt", 1, "--baseline-attempt", "latest") == 10
    assert pick(local.view("overlap", "ns/run", "--baseline-attempt", 1), "diff_computing_us") == [
        27000
    ]
    said = local.run("overlap", "ns/run", "--baseline", "ns/rnu:1", status=1).stderr
    assert "baseline: unknown job 'ns/rnu'" in said


def grouped(*groups):
    for number, (name, role, ranks, kind) in enumerate(groups):
        yield group(ranks, name, role=role)
        took = dict.fromkeys(ranks, number + 1)
        yield from collective(0, 10 * number + 9, took, group=name, kind=kind)


def test_groups_pair_by_role_and_members_whatever_their_ids(load):
    before = load(
        grouped(
            ("1", "tp", [0, 1], "all_reduce"),
            ("2", "dp", [0, 1], "all_reduce"),
            ("3", "ep", [0, 1], "alltoall"),
            ("4", "dp", [2, 3], "all_reduce"),
        )
    )
    after = load(
        grouped(
            ("1", "dp", [1, 0], "reduce_scatter"),
            ("7", "tp", [0, 1], "all_reduce"),
            ("8", "cp", [0, 1], "alltoall"),
        )
    )
    assert pick(after("groups", "--baseline", before.name), "group", "baseline_group", "role") == [
        ("1", "2", "dp"),
        ("7", "1", "tp"),
        ("8", None, "cp"),
        (None, "3", "ep"),
        (None, "4", "dp"),
    ]

    def elapsed(name):
        rows = after("durations", "--baseline", before.name, "--group", name)
        return sides(rows, "elapsed_ms")[0]

    assert elapsed("1") == elapsed("2") == (1, 2, -1)
    assert elapsed("7") == (2, 1, 1)
    assert elapsed("8") == (3, None, 3)
    assert elapsed("4") == (None, 4, -4)
    said = after.said("durations", "--baseline", before.name, "--group", "9", status=1)
    assert "unknown group '9'" in said


def test_without_roles_groups_pair_by_members_and_types(load):
    before = load(grouped(("a", "tp", [0, 1], "all_gather"), ("b", None, [0, 1], "all_reduce")))
    after = load(
        grouped(
            ("a", None, [0, 1], "all_reduce"),
            ("y", None, [0, 1], "all_gather"),
            ("z", None, [0, 1], "barrier"),
        )
    )
    rows = after("groups", "--baseline", before.name)
    assert pick(rows, "group", "baseline_group", "paired_by", "role") == [
        ("a", "b", "members and types", None),
        ("y", "a", "members and types", "tp"),
        ("z", None, None, None),
    ]


def test_help_tells_of_the_variants(local):
    assert "diff_X" in local.run("durations", "--help").stdout
    assert "paired_by" in local.run("groups", "--help").stdout
    assert "Columns with --format chrome" in local.run("timeline", "--help").stdout


def test_two_forms_of_one_capture_do_not_differ(local, corpus):
    folder = corpus / "ascend" / "pp2dp2-4rank"
    local.run("import", *folder.rglob("analysis.db"), "--job", "db")
    local.run("import", *folder.rglob("communication.json*"), "--job", "text")
    rows = local.view("durations", "db", "--baseline", "text")
    assert pick(rows, "diff_elapsed_ms") == approx([0] * 4, abs=1e-3)
    assert all(row["paired_by"] for row in local.view("groups", "db", "--baseline", "text"))


def test_operations_pair_by_their_place_among_their_like(load):
    def calls(name, first, lengths, *more):
        ops = [
            op(0, first + n, 10 * n, 10 * n + took, group=name) for n, took in enumerate(lengths)
        ]
        return load([group([0], name, role="dp"), *ops, *more])

    before = calls("old", 0, [1, 2, 3], op(0, 9, 5, 6, "barrier", "old"))
    after = calls("new", 40, [4, 1])
    rows = after("ops", "--baseline", before.name)
    assert sides(rows, "elapsed_ms", "group", "nth", "name", "baseline_name") == [
        ("new", 1, "all_reduce#40", "all_reduce#0", 4, 1, 3),
        ("new", 2, "all_reduce#41", "all_reduce#1", 1, 2, -1),
        ("new", 1, None, "barrier#9", None, 1, -1),
        ("new", 3, None, "all_reduce#2", None, 3, -3),
    ]
    assert "pair by order" in after.said("ops", "--baseline", before.name, "--longest", 1, status=2)


def test_the_baseline_has_steps_of_its_own_or_none(load):
    job = load([op(0, 0, 0, 1, step=1), op(0, 1, 10, 12, step=2), op(0, 2, 20, 24)])
    for steps, expected in (2, 2), ("1:2", 3), ("all", 7):
        rows = job("durations", "--baseline-step", steps, "--step", 1)
        assert pick(rows, "elapsed_ms", "baseline_elapsed_ms") == [(1, expected)]
