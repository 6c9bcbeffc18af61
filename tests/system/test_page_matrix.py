"""The Matrix screen in a browser. Planted times are milliseconds."""

import pytest
from pages import expect
from pictures import facts
from planted import collective, group, op, pick, transfer

pytestmark = pytest.mark.heavy

MB = 1_000_000
HOSTILE = "<img src=x onerror=alert(1)>"
COLUMNS = "src", "dst", "transport", "bandwidth_gb_s", "size_mb", "time_ms", "basis"

# The colours in a small square of the canvas, some way from a cell's middle and its label.
COLOURS_NEAR = """(element, index) => {
    const [x, y] = element.pixelOf({ seriesIndex: 0, dataIndex: index });
    const { data } = element.querySelector("canvas").getContext("2d").getImageData(x, y + 25, 9, 9);
    return new Set(new Uint32Array(data.buffer)).size;
}"""


def sent(src, dst, seq, size_mb, took, link="hccs", step=1, name=None):
    at = 100 * seq
    return [
        op(src, seq, at, at + 90, name=name or f"call_{seq}", step=step),
        transfer(src, seq, at, at + took, dst, size_mb * MB, link),
    ]


@pytest.fixture(scope="module")
def job(site):
    """0 to 1 runs at 10, 40 and 20 GB/s, 1 to 0 at 4, and 2 and 3 have a collective alone."""
    return site.load(
        [group([0, 1], role="tp"), group([2, 3], HOSTILE, role="dp")],
        sent(0, 1, 0, 120, 12, name=HOSTILE),
        sent(0, 1, 1, 120, 3),
        sent(0, 1, 2, 120, 6, step=2),
        sent(1, 0, 0, 40, 10, "rdma"),
        sent(1, 1, 1, 500, 1, "local"),
        collective(0, 50, {2: 5, 3: 9}, kind="all_gather", group=HOSTILE, bytes=20 * MB, step=2),
    )


def labels(tab):
    return pick(tab.option("Matrix", "series[1].data"), "name")


def assert_as_the_cli(tab, job, *flags):
    assert pick(tab.rows("Links"), *COLUMNS) == pick(job("matrix", *flags), *COLUMNS)


def confirm(tab, form, **typed):
    for name, text in typed.items():
        tab.page.get_by_role("form", name=form).get_by_label(name).fill(text)
    tab.page.keyboard.press("Enter")
    tab.settle()


def press(tab, *keys):
    for key in keys:
        tab.page.keyboard.press(key)
    return tab.settle()


def test_each_value_is_on_the_cells_and_modelled_ones_are_hatched(tab, job):
    tab.open("matrix", job=job.name)
    assert_as_the_cli(tab, job)
    assert labels(tab) == ["17.1", "4", "~2", "~2"]
    assert tab.hover("Matrix", 0) == {
        "": "rank 0 → rank 1",
        "Bandwidth": "17.14 GB/s",
        "Basis": "measured",
    }
    assert tab.hover("Matrix", 2)["Basis"] == "modelled"
    assert [tab.chart("Matrix").evaluate(COLOURS_NEAR, cell) for cell in (0, 2)] == [1, 3]
    expect(tab.page.get_by_role("group", name="Legend")).to_contain_text("Modelled")
    slowest = tab.page.get_by_role("list", name="Slowest").get_by_role("button")
    assert slowest.all_text_contents() == ["rank 1 → rank 0", "rank 0 → rank 1"]

    assert labels(tab.click("Size")) == ["360", "40", "~10", "~10"]
    assert labels(tab.click("Time")) == ["21", "10", "~5", "~5"]
    assert labels(tab.click("Transport", within=tab.panel("Matrix"))) == ["hccs", "rdma", "?", "?"]
    assert labels(tab.click("Inner traffic", "checkbox"))[2] == "local"
    assert_as_the_cli(tab, job, "--inner")
    assert tab.route()[1] == {"job": job.name, "value": "transport", "inner": "true"}


def test_steps_groups_and_operators_are_searched_and_kept_in_the_address(tab, job):
    tab.open("matrix", job=job.name, value="size").choose("Step", "2")
    assert_as_the_cli(tab, job, "--step", 2)
    assert labels(tab.choose("Operator", "gather")) == ["~10", "~10"]
    assert labels(tab.choose("Group", "dp")) == ["~10", "~10"]
    assert tab.option("Matrix", "xAxis[0].data") == ["2", "3"]
    _, params = tab.route()
    chosen = {"step": "2", "op": "all_gather", "group": HOSTILE}
    assert params == {"job": job.name, "value": "size"} | chosen

    tab.open("matrix", **params)
    assert_as_the_cli(tab, job, "--step", 2, "--group", HOSTILE)
    tab.choose("Group", "tp")
    expect(tab.panel("Matrix").get_by_role("status")).to_contain_text("No traffic")
    assert labels(tab.choose("Operator", "call_2")) == ["120"]


def test_a_pick_names_the_operator_on_its_cell(tab, job):
    tab.open("matrix", job=job.name, group="g")
    assert labels(tab.choose("Pick", "Top 1"))[0] == "40\ncall_1"
    assert labels(tab.choose("Pick", "Middle"))[0] == "20\ncall_2"
    assert labels(tab.choose("Pick", "bottom3")) == ["40\ncall_1"]
    tab.choose("Pick", "Bottom 1")
    assert_as_the_cli(tab, job, "--group", "g", "--pick", "bottom1")
    assert tab.hover("Matrix", 0)["Operator"] == HOSTILE

    tab.pick("Matrix", 0).reload()
    cell = tab.page.get_by_role("group", name="Selected cell")
    said = facts(cell)
    assert (said["Operator"], said["Size"], said["Time"]) == (HOSTILE, "120.00 MB", "12.00 ms")
    tab.click("This operator's durations", "link")
    wanted = {"job": job.name, "step": "1", "group": "g", "op": HOSTILE, "rank": "0"}
    assert tab.route() == ("durations", wanted)


def test_the_visible_range_hides_cells_once_it_is_confirmed(tab, job):
    tab.open("matrix", job=job.name)
    tab.page.get_by_label("Least").fill("3")
    tab.page.get_by_label("Most").fill("17")
    assert len(labels(tab.settle())) == 4
    tab.click("Confirm", within=tab.page.get_by_role("form", name="Visible range"))
    assert labels(tab) == ["4"]
    assert_as_the_cli(tab, job, "--value", "bandwidth", "--min", 3, "--max", 17)
    expect(tab.page.get_by_role("list", name="Notes")).to_contain_text("3 of 4 cells")

    confirm(tab, "Visible range", Least="900", Most="800")
    expect(tab.panel("Matrix").get_by_role("status")).to_contain_text("Widen the range")
    assert tab.route()[1] == {"job": job.name, "min": "800", "max": "900"}
    assert len(labels(tab.click("Clear"))) == 4
    expect(tab.page.get_by_label("Least")).to_have_value("")


def test_a_large_job_opens_from_hosts_to_ranks_by_keys_alone(site, tab):
    ranks = range(80)
    job = site.load(
        [{"type": "rank", "rank": rank, "host": f"n{rank // 8}"} for rank in ranks],
        [group(list(ranks))],
        collective(0, 50, [2] * 80, kind="alltoall", bytes=80 * MB),
    )
    tab.open("matrix", job=job.name, value="size")
    assert tab.option("Matrix", "xAxis[0].data") == [f"n{host}" for host in range(10)]
    assert labels(tab) == [f"~{row['size_mb']:g}" for row in job("matrix", "--by", "host")]
    assert not tab.table("Links").count()

    tab.chart("Matrix").focus()
    tip = press(tab, "Home", "ArrowRight", "ArrowDown", "ArrowDown").tip()
    assert (tip[""], tip["Size"], tip["Source"]) == ("n1 → n2", "64.00 MB", "ranks 8–15")
    press(tab, "Enter")
    assert tab.option("Matrix", "yAxis[0].data") == [str(rank) for rank in range(16, 24)]
    assert labels(tab) == ["~1"] * 64
    press(tab, "End", "ArrowLeft", "ArrowUp", "Enter")
    part = {"src": "8:15", "dst": "16:23", "cell": "14-22"}
    assert tab.route()[1] == {"job": job.name, "value": "size"} | part
    assert facts(tab.page.get_by_role("group", name="Selected cell"))["Pattern"] == "direct"

    assert len(labels(tab.click("Show the whole matrix"))) == 100
    assert len(tab.click("Ranks").option("Matrix", "xAxis[0].data")) == 80
    confirm(tab, "Ranks", Sources="3, 70:71", Destinations="0:1")
    assert_as_the_cli(tab, job, "--src", "3,70:71", "--dst", "0:1")


def test_a_real_capture_shows_the_vendors_cells(site, tab, corpus):
    path = corpus / "ascend/cluster-8rank-db/cluster_analysis.db"
    site.client.run("import", path, "--job", "real")
    tab.open("matrix", job="real", pick="top1")
    rows = site.client.view("matrix", "real", "--pick", "top1")
    assert pick(tab.rows("Links"), *COLUMNS, "op_name") == pick(rows[:12], *COLUMNS, "op_name")
    assert len(labels(tab)) == 8 * 7
    tip = tab.hover("Matrix", 30)
    assert (tip["Operator"], tip["Basis"]) == (rows[30]["op_name"], "reported")


def test_a_few_bytes_do_not_make_a_link_the_slowest(site, tab):
    job = site.load(sent(0, 1, 0, 2000, 80), sent(1, 2, 0, 2000, 40), sent(2, 0, 0, 1, 10))
    slowest = tab.open("matrix", job=job.name).page.get_by_role("list", name="Slowest")
    assert slowest.locator("span").all_text_contents() == ["25.00", "50.00"]
    expect(tab.page.get_by_role("group", name="Legend")).to_contain_text("Too few bytes")
