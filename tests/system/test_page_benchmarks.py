"""The Benchmarks screen, on machines whose true times are known."""

import pytest
from pages import expect
from planted_systems import GIB, SIZES, System, run, truth
from pytest import approx

pytestmark = pytest.mark.heavy

NAME = "<i>pilot</i> & co"


@pytest.fixture(scope="module")
def systems(site):
    runs = [run("all_reduce", nodes, mask=mask) for nodes in (2, 4, 8) for mask in (0, 1)]
    System(site.client, site.cluster.folder, NAME, [*runs, run("alltoall", 8, footer="1 FAILED")])
    System(site.client, site.cluster.folder, "older", [run("all_reduce", 8, slowdown=2)])


def at_one_gib(rows, **wanted):
    (row,) = [row for row in rows if row["size_bytes"] == GIB and wanted.items() <= row.items()]
    return row


def test_from_the_list_through_coverage_results_and_runs(systems, tab):
    tab.open("benchmarks")
    assert [(r["system"], r["failed"]) for r in tab.rows("Systems")] == [(NAME, 1), ("older", 0)]
    cells = tab.click(NAME, role="link").rows("Cells")
    assert len(cells) == 80
    met = tab.choose("Status", "met").rows("Cells")
    (cell,) = [cell for cell in met if (cell["size"], cell["mask"]) == ("1 GiB", "0x1")]
    assert cell["latency_s"] == approx(truth("all_reduce", GIB, 8, mask=1), rel=1e-4)

    rows = tab.click("Results").choose("Nodes", "4").rows("Results")
    expected = truth("all_reduce", GIB, 4)
    assert at_one_gib(rows, mask="0x0")["latency_s"] == approx(expected, rel=1e-4)
    assert tab.hover("Results by size", SIZES.index(GIB))["Latency"] == f"{expected:#.4g} s"
    tab.choose("Nodes", "All").choose("Collective", "alltoall")
    expect(tab.chart("Results by size")).to_have_count(0)
    assert [r["status"] for r in tab.click("Runs").rows("Runs")] == ["ok"] * 6 + ["wrong-values"]


def test_a_comparison_with_another_system(systems, tab):
    tab.open("benchmarks", system="older", part="compare", tolerance=10).choose("Against", "pilot")
    row = at_one_gib(tab.rows("Comparison"), mask="0x0", nodes=8)
    assert (row["speedup"], row["verdict"]) == (approx(0.5, rel=1e-4), "fail")


def test_a_projection_its_report_and_a_refusal(systems, tab):
    tab.open("benchmarks", system=NAME, part="projection", **{"link-speed": "2x"})
    box = tab.page.get_by_role("textbox", name="Nodes", exact=True)
    box.fill("384")
    box.press("Enter")
    row = at_one_gib(tab.settle().rows("Projection"), mask="0x0")
    assert row["latency_s"] == approx(truth("all_reduce", GIB, 384, link_gb_s=50), rel=0.01)
    assert row["low_s"] < row["latency_s"] < row["high_s"]
    with tab.page.expect_download() as saved:
        tab.click("Report as HTML")
    report = saved.value.path().read_text()
    assert report.startswith("<!doctype html>") and "For 384 nodes" in report
    assert f"{row['latency_s']:#.4g}" in report

    tab.expected.append("404")
    tab.open("benchmarks", system="older", part="projection", nodes=384)
    expect(tab.page.get_by_role("alert")).to_contain_text("on 2 and 4 nodes")
