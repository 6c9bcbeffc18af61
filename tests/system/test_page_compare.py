"""The Compare screen in a browser. Planted times are milliseconds."""

import pytest
from harness import write_events
from pages import expect
from pictures import Picture
from planted import collective, group, op, pick, record, transfer

pytestmark = pytest.mark.heavy

MB = 1_000_000
CHART = "Durations on both sides"
CHANGES = "rank", "diff_elapsed_ms", "diff_transit_ms", "diff_wait_ms", "diff_wait_ratio"


def planted_step(step, name, took, link="hccs"):
    """One all_reduce, in which 0 sends 60 MB to 1 in `took`, and 1 sends them back in 2."""
    at = 100 * step
    sends = [
        transfer(0, step, at + 30 - took, at + 30, 1, 60 * MB, link),
        transfer(1, step, at + 28, at + 30, 0, 60 * MB, "hccs"),
    ]
    return [
        *collective(step, at + 30, [took + 1, took + 3], group=name),
        *(send | {"group": name} for send in sends),
        *(record("step", rank, at, at + 40 + took, step=step) for rank in (0, 1)),
    ]


@pytest.fixture(scope="module")
def before(site):
    alone = [group([1], "old-alone"), op(1, 0, 132, 133, "barrier", "old-alone")]
    steps = planted_step(1, "old", 3) + planted_step(2, "old", 4)
    return site.load([group([0, 1], "old", role="dp")], alone, steps)


@pytest.fixture(scope="module")
def after(site):
    steps = planted_step(7, "new", 6) + planted_step(8, "new", 12, "pcie")
    return site.load([group([0, 1], "new", role="dp")], steps)


@pytest.fixture
def sides(before, after):
    return {"job": after.name, "step": "8", "baseline": before.name, "baseline-step": "1"}


def labels(tab):
    return pick(tab.option("Matrix", "series[1].data"), "name")


def both(tab, label):
    return {row.pop("figure"): tuple(row.values()) for row in tab.rows(label)}


def test_each_side_has_its_own_job_and_step(tab, before, after, sides):
    tab.open("compare")
    expect(tab.page.get_by_role("status")).to_contain_text("No job is chosen")
    tab.choose("Comparison job", after.name)
    expect(tab.page.get_by_role("status")).to_contain_text("Both sides are the same")
    tab.choose("Comparison step", "8")
    assert labels(tab) == ["-1.67\n6.67 → 5", "0\n30 → 30"]  # Against all its own steps.

    tab.choose("Baseline job", before.name).choose("Baseline step", "1")
    assert tab.route() == ("compare", sides)
    assert labels(tab) == ["-15\n20 → 5", "0\n30 → 30"]
    (verdict, *_) = tab.panel("Verdict").locator("p").all_text_contents()
    assert "52.0 ms against 43.0 ms" in verdict
    assert verdict == before("compare", f"{after.name}:8", "--baseline-step", 1)[0]["text"]
    assert labels(tab.click("Swap the sides"))[0] == "+15\n5 → 20"


def test_an_earlier_attempt_can_be_on_either_side_of_the_latest(site, tab):
    for token, took in ("first", 3), ("second", 6):
        path = write_events(site.cluster.folder / token, planted_step(1, "g", took))
        site.client.run("import", path, "--job", "twice", "--attempt-token", token)
    tab.open("compare", job="twice").choose("Baseline attempt", "1")
    assert labels(tab)[0] == "-10\n20 → 10"
    assert labels(tab.click("Swap the sides").reload())[0] == "+10\n10 → 20"


def test_a_cell_has_both_values_and_opens_to_all_of_them(tab, before, after, sides):
    tab.open("compare", **sides)
    figures = [f"{side}bandwidth_gb_s" for side in ("baseline_", "", "diff_")]
    rows = after("matrix", "--step", 8, "--baseline", f"{before.name}:1")
    assert pick(tab.rows("Links"), *figures) == pick(rows, *figures)
    assert tab.hover("Matrix", 0)[""] == "rank 0 → rank 1"
    assert both(tab, "Both sides")["Bandwidth GB/s"] == ("20.00", "5.00", "-15.00")

    cell = both(tab.pick("Matrix", 0), "The cell on both sides")
    assert (cell["Time ms"], cell["Transport"]) == (
        ("3.00", "12.00", "+9.00"),
        ("hccs", "pcie", ""),
    )
    tab.page.get_by_label("Most").fill("-1")
    tab.page.keyboard.press("Enter")
    assert labels(tab.settle()) == ["-15\n20 → 5"]
    assert labels(tab.click("Transport", within=tab.panel("Matrix"))) == ["hccs\n→ pcie", "hccs"]


def test_a_bar_has_both_values_and_opens_to_its_operators(tab, before, after, sides):
    tab.open("compare", **sides).click("Durations")
    rows = after("durations", "--step", 8, "--baseline", f"{before.name}:1")
    assert pick(tab.rows("Changes by rank"), *CHANGES) == pick(rows, *CHANGES)
    assert [each["data"] for each in tab.option(CHART, "series")] == [[4, 7], [13, 15], [9, 8]]
    assert tab.hover(CHART, 1)[""] == "Rank 1"
    assert both(tab, "Both sides")["Elapsed ms"] == ("7.00", "15.00", "+8.00")
    tab.click("Transit", within=tab.panel("Durations"))
    assert tab.option(CHART, "series[2].data") == pick(rows, "diff_transit_ms")

    tab.pick(CHART, 1, series=1).reload()
    assert both(tab, "The rank on both sides")["Wait ms"] == ("4.00", "13.00", "+9.00")
    pairs = "Operators on both sides"
    assert pick(tab.rows(pairs), "baseline_name", "name", "diff_elapsed_ms") == [
        ("all_reduce#1", "all_reduce#8", 9),
        ("barrier#0", None, -1),
    ]
    assert pick(tab.click("barrier").rows(pairs), "baseline_name") == ["barrier#0"]
    tab.table("Changes by rank").get_by_role("button", name="See more").first.press("Enter")
    assert pick(tab.settle().rows("Types of operator"), "op", "diff_total_us") == [
        ("all_reduce", 9000)
    ]
    assert tab.route()[1] == sides | {"form": "durations", "figure": "transit_ms", "rank": "0"}


def test_an_operator_of_either_side_is_shown_with_its_partner(tab, sides):
    tab.open("compare", form="durations", **sides).choose("Group", "dp")
    Picture(tab, "Baseline").click("rank-0", "all_reduce#1")
    tab.open("compare", **tab.route()[1])
    assert both(tab, "The operator on both sides")["Operator"] == ("all_reduce#1", "all_reduce#8")
    assert both(tab, "Its times on both sides")["Elapsed ms"] == ("4.00", "13.00", "+9.00")
    Picture(tab, "Comparison").click("rank-1", "all_reduce#8")
    assert both(tab, "Its times on both sides")["Elapsed ms"] == ("6.00", "15.00", "+9.00")

    tab.choose("Group", "only in the baseline")
    assert pick(tab.rows("Changes by rank"), "rank", "diff_elapsed_ms") == [(1, -1)]
    expect(tab.panel("Comparison")).to_contain_text("This side has no such group")
    assert not tab.panel("Selected operator").count()
