"""The view compare, by hand and against the simulator's truth. Times here are milliseconds."""

import csv

import pytest
from planted import EPOCH, MS, collective, group, op, pick, record, transfer
from pytest import approx
from simulated import simulate


def training(computing, transit=10, count=4, name="g", marks=True, kernels=True):
    """Each rank computes for its own time; then all reduce, and rest for 5."""
    lines = [group(list(range(len(computing))), name, role="dp")]
    length = max(computing) + transit + 5
    for step in range(count):
        start, end = step * length, (step + 1) * length - 5
        for rank, took in enumerate(computing):
            fields = {"group": name, "bytes": 10**8} | ({"step": step} if marks is None else {})
            lines.append(op(rank, step, start + took, end, **fields))
            sent = transfer(rank, step, end - transit, end, (rank + 1) % len(computing), 10**8)
            lines.append(sent | {"group": name})
            lines += [record("compute", rank, start, start + took)] * kernels
            lines += [record("step", rank, start, end + 5, step=step)] * bool(marks)
    return lines


class Comparison:
    def __init__(self, client, *args):
        self.rows = client.view("compare", *args)
        self.verdict = " ".join(pick(self.section("Verdict"), "text"))

    def section(self, name):
        return [row for row in self.rows if row["section"] == name]

    def figures(self, section):
        return {row["name"]: (row["baseline_value"], row["value"]) for row in self.section(section)}


def compare(before, after, *args):
    return Comparison(after.client, before.name, after.name, *args)


def test_a_slow_rank_is_named_and_its_victims_are_not(load):
    before = load(training([85] * 4, count=3, name="old"))
    after = load(training([85, 85, 105, 85], count=7, name="new"))
    found = compare(before, after)
    assert found.verdict.startswith("The job is 20.0% slower than the baseline")
    assert [row["rank"] for row in found.rows if row["rank"] is not None] == [2, 2]
    assert "links" not in found.verdict
    assert found.figures("Time") == {
        "step": (100, 120),
        "median step": (100, 120),
        "computing": (85, 90),
        "free": (5, 5),
        "exposed communication": (10, 25),
        "all communication": (10, 25),
        "transit": (10, 10),
        "wait": (0, 15),
        "operations": (1, 1),
        "size": (100, 100),
    }
    (pair,) = found.section("Groups")
    assert pick([pair], "group", "baseline_group", "op") == [("new", "old", "all_reduce")]
    assert pick([pair], "diff_value", "diff_wait_ms", "diff_transit_ms") == [approx((15, 15, 0))]
    assert "16.7% faster" in compare(after, before).verdict
    for width in 60, 100:
        text = after.client.run("compare", before.name, after.name, env={"COLUMNS": width}).stdout
        assert max(map(len, text.splitlines())) <= width
        assert f"baseline (before): {before.name}, steps 0 to 2, 4 ranks" in text


def test_a_slower_network_blames_no_rank(load):
    found = compare(load(training([85] * 3)), load(training([85] * 3, transit=40)))
    assert "exposed communication +30.0 ms" in found.verdict
    assert "transit +30.0 ms" in found.verdict
    assert "The nvlink links reach 2.5 GB/s against 10." in found.verdict
    assert not any(row["rank"] is not None for row in found.rows)
    assert found.figures("Links") == {"nvlink": (10, 2.5)}


def test_an_inferred_split_is_not_set_against_a_timed_one(load):
    untimed = [line for line in training([85, 95]) if line["type"] != "transfer"]
    found = compare(load(untimed), load(training([85, 95], transit=40)))
    assert "grew most, +30.0 ms." in found.verdict
    assert "transit" not in found.figures("Time")
    assert pick(found.section("Groups"), "diff_transit_ms", "diff_wait_ms") == [(None, None)]
    assert "no split" in pick(found.section("Compared"), "name")


def test_ranks_that_all_compute_longer_are_not_singled_out(load):
    found = compare(load(training([85] * 3)), load(training([95] * 3)))
    assert "computing +10.0 ms" in found.verdict
    assert pick(found.section("Verdict"), "name") == ["headline"]


def test_steps_without_marks_or_compute_run_from_one_to_the_next(load):
    before = load(training([85, 85], marks=None, kernels=False))
    after = load(training([85, 125], marks=None, kernels=False))
    for steps in [], ["--step", 0], ["--step", 3]:
        found = compare(before, after, *steps)
        assert found.figures("Time")["step"] == (100, 140)
        assert "computing" not in found.figures("Time")
        assert "Look first at rank 1:" in found.verdict


def test_without_steps_totals_are_scaled_to_the_same_number_of_operations(load):
    before = load(*(collective(n, 10 * n + 10, [10, 10]) for n in range(2)))
    after = load(*(collective(n, 15 * n + 15, [15, 15]) for n in range(8)))
    found = compare(before, after)
    assert found.figures("Time")["total"] == (20, 30)
    assert found.figures("Operations") == {"all_reduce": (20, 30)}
    assert "multiplied by 0.25" in found.section("Compared")[-1]["text"]


def marks(lengths):
    starts = [sum(lengths[:step]) for step in range(len(lengths))]
    return [record("step", 0, at, at + lengths[n], step=n) for n, at in enumerate(starts)]


def test_the_verdict_claims_no_more_than_the_steps_show(load):
    steady = load(marks([1000] * 5))
    assert "as fast as" in compare(steady, load(marks([1005] * 5))).verdict
    assert "from a few steps" in compare(steady, load(marks([1000] * 4 + [9000]))).verdict
    assert "within the scatter" in compare(steady, load(marks([700, 1400, 1050]))).verdict


def test_each_side_has_its_steps_or_its_range_of_time(load):
    job = load(marks([10, 10, 20, 20, 40, 40]))
    found = Comparison(job.client, f"{job.name}:0:1", f"{job.name}:4:")
    assert found.figures("Time")["step"] == (10, 40)
    ranges = "--baseline-until", EPOCH + 15 * MS, "--since", EPOCH + 15 * MS
    assert compare(job, job, *ranges).figures("Time")["step"] == (10, 30)
    said = job.client.run("compare", f"{job.name}:9", job.name, status=1).stderr
    assert "baseline: " in said
    assert "its steps are 0 to 5" in said
    assert "needs BASELINE JOB" in job.said("compare", status=2)


def test_what_changed_is_listed(load):
    def placed(hosts, nccl, settings, algorithm):
        for rank, (host, device) in enumerate(hosts):
            place = {"host": host, "device": device, "versions": {"nccl": nccl, "cuda": "12"}}
            yield {"type": "rank", "rank": rank, "settings": settings} | place
        yield from collective(0, 9, [5] * len(hosts), algorithm=algorithm)

    before = load(placed([("a", 0), ("a", 1), ("b", 0)], "2.21", {"X": "1", "Y": "1"}, "RING"))
    after = load(placed([("a", 0), ("a", 5), ("c", 0), ("c", 1)], "2.27", {"X": "1"}, "TREE"))
    assert pick(
        compare(before, after).section("Changes"), "name", "rank", "baseline_state", "state"
    ) == [
        ("new ranks", 3, None, None),
        ("moved ranks", 2, None, None),
        ("devices", 1, None, None),
        ("groups", None, None, None),
        ("algorithm of all_reduce", None, "RING", "TREE"),
        ("hosts", None, "a, b", "a, c"),
        ("setting Y", None, "1", None),
        ("version nccl", None, "2.21", "2.27"),
    ]
    bare = compare(before, load(collective(0, 9, [5] * 3)))
    assert pick(bare.section("Changes"), "name") == ["none", "unknown"]


@pytest.mark.parametrize("recorded", [[], ["--no-compute"]])
def test_the_simulators_slow_rank_is_found_in_a_pipeline(local, tmp_path, recorded):
    shape = "--tp", 2, "--pp", 3, "--dp", 6, "--skew-ms", 60000, *recorded
    truths = {}
    for name, flags in ("a", ["--steps", 4]), ("b", ["--steps", 6, "--slow-rank", 33, "--seed", 5]):
        truths[name] = simulate(tmp_path, *shape, *flags, "--events", tmp_path / name)
        local.run("import", tmp_path / name, "--job", name)
    found = Comparison(local, "a", "b")
    assert "Look first at rank 33:" in found.verdict
    expected = [
        sum(rank["communication_ns"] for rank in truth["ranks"]) / 36 / truth["steps"] / MS
        for truth in truths.values()
    ]
    assert found.figures("Time")["all communication"] == approx(expected)


def test_step_times_of_real_captures_are_the_vendors(local, corpus):
    expected = []
    for case in "ddp-2of8-text-level0", "ddp-2of8-text-level1":
        folder = corpus / "ascend" / case
        local.run("import", folder, "--job", case)
        paths = folder.rglob("step_trace_time.csv")
        rows = [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]
        expected.append(sum(float(r["Stage"]) + float(r["Bubble"]) for r in rows) / len(rows) / 1e3)
    found = Comparison(local, "ddp-2of8-text-level0", "ddp-2of8-text-level1")
    assert found.figures("Time")["step"] == approx(expected, rel=1e-3)
