"""The Durations screen in a browser. Planted times are milliseconds, and no two clocks agree."""

import pytest
from pages import expect
from pictures import Picture, facts, planted_job
from planted import EPOCH, MS, collective, op, pick
from pytest import approx

pytestmark = pytest.mark.heavy

FIGURES = ["elapsed_ms", "transit_ms", "sync_ms", "wait_ms", "idle_ms", "sync_ratio", "wait_ratio"]
FIGURES += ["sdma_gb_s", "rdma_gb_s"]
SPAN = 176 * MS  # From the first all_reduce's start at 10 to the last broadcast's end at 186.


@pytest.fixture(scope="module")
def job(site):
    return site.load(planted_job())


@pytest.fixture
def thumbnail(tab):
    return Picture(tab, "Operator thumbnail")


def selection(tab):
    return tab.page.get_by_role("group", name="Selected operator").locator("p").text_content()


def test_the_thumbnail_tells_of_an_operator_zooms_and_pans(tab, job, thumbnail):
    tab.open("durations", job=job.name)
    assert thumbnail.headings() == [f"Rank {rank}" for rank in range(4)]
    row = job("timeline", "--rank", 2)[0]
    assert thumbnail.hover("rank-2", "all_reduce#0") == {
        "": "all_reduce#0",
        "Rank ID": "2",
        "Start time": "15.000000 ms",
        "Elapsed time": f"{row['elapsed_ms']:.6f} ms",
        "Group": "g",
        "Step": "0",
        "On its own clock": f"{EPOCH + (2 * 7001 + 25) * MS} ns",
    }
    assert thumbnail.colour("rank-2", "all_reduce#0") == [0x00, 0x72, 0xB2, 255]

    before = thumbnail.middle("rank-1", "all_reduce#3")
    tab.page.mouse.move(*before)
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, -240)
    tab.page.keyboard.up("Control")
    expect(tab.page.get_by_role("button", name="Fit")).to_be_enabled()
    start, end = thumbnail.range()
    assert end - start == approx(SPAN / 1.6**2)
    assert thumbnail.middle("rank-1", "all_reduce#3") == approx(before, abs=3)
    thumbnail.press("Shift+ArrowRight")
    assert thumbnail.range()[0] == approx(start + (end - start) / 10)
    thumbnail.press("Shift+ArrowLeft")
    assert thumbnail.range() == (start, end)

    tab.click("Fit")
    thumbnail.drag("Time, end", right=-0.5)
    thumbnail.drag("Time, start", right=0.25)
    thumbnail.drag("Time", right=0.25)
    thumbnail.drag("Ranks, end", down=-0.5)
    thumbnail.drag("Ranks", down=0.25)
    zoom = thumbnail.range()
    assert zoom == approx((SPAN * 0.5, SPAN * 0.75), rel=0.01)
    assert tab.route()[1] == {"job": job.name, "zoom": f"{zoom[0]}:{zoom[1]}", "lanes": "1:3"}
    tab.open("durations", **tab.route()[1])
    assert (thumbnail.range(), thumbnail.headings()) == (zoom, ["Rank 1", "Rank 2"])
    assert pick(thumbnail.bars("rank-1"), "name") == ["all_reduce#3"]


def test_a_right_click_aligns_and_restores(tab, job, thumbnail):
    def starts():
        names = [(f"rank-{rank}", "broadcast#2") for rank in range(4)]
        return [float(thumbnail.hover(*name)["Start time"].split()[0]) for name in names]

    tab.open("durations", job=job.name, step=0)
    thumbnail.menu("rank-1", "broadcast#2", "Align on this operator")
    rows = job("timeline", "--step", 0, "--align", "broadcast#2")
    assert starts() == [row["start_ms"] for row in rows if row["anchor"]] == [62, 60, 58, 56]
    tab.reload()
    expect(tab.page.get_by_text("Aligned on broadcast#2")).to_be_visible()
    thumbnail.menu("rank-3", "all_reduce#1", "Restore default state")
    assert starts() == [60] * 4

    thumbnail.menu("rank-1", "broadcast#2", "Align on this operator")
    tab.choose("Step", "1")  # Which lacks that operator.
    assert tab.route()[1] == {"job": job.name, "step": "1"}
    assert thumbnail.bars("rank-0")[0]["name"] == "all_reduce#3"


def test_it_aligns_on_the_one_of_two_sends_that_was_clicked(tab, site, thumbnail):
    job = site.load(
        [op(0, 0, 0, 5, "send", peer=1, name="back"), op(0, 0, 10, 15, "send", peer=2, name="on")],
        [op(1, 0, 1, 5, "recv", peer=0), op(2, 0, 11, 15, "recv", peer=0)],
    )
    tab.open("durations", job=job.name)
    thumbnail.menu("rank-0", "on", "Align on this operator")
    expect(tab.reload().page.get_by_text("Aligned on on")).to_be_visible()


def test_the_keyboard_does_all_that_the_pointer_does(tab, job, thumbnail):
    tab.open("durations", job=job.name, step=0)
    thumbnail.element.focus()
    thumbnail.press("ArrowRight", "End", "ArrowDown")
    assert pick([tab.tip()], "", "Rank ID") == [("broadcast#2", "1")]
    thumbnail.press("Enter", "m", "ArrowDown", "Enter")
    assert tab.route()[1]["align"] == "broadcast#2@g"
    assert selection(tab).startswith("broadcast#2 on rank 1")
    expect(thumbnail.element).to_be_focused()
    thumbnail.press("+", "+", "Home")
    assert thumbnail.range()[0] == 0 and tab.tip()[""] == "all_reduce#0"
    thumbnail.slider("Ranks, start").focus()
    thumbnail.press("ArrowDown")
    assert thumbnail.headings() == ["Rank 1", "Rank 2", "Rank 3"]
    thumbnail.element.focus()
    thumbnail.press("Shift+F10", "End", "Enter")
    assert tab.route()[1] == {"job": job.name, "step": "0"}


def test_slow_cards_are_the_clis_and_lead_to_their_operators(tab, job, thumbnail):
    tab.open("durations", job=job.name)
    card = job("slow-cards")[0]
    first = tab.page.get_by_role("listitem", name="Slow card 1")
    expect(first).to_contain_text("Rank 2")
    assert pick([facts(first)], "Difference", "Elapsed") == [("40.00 ms to rank 3", "46.00 ms")]
    assert pick([card], "rank", "difference_ms", "elapsed_ms") == [(2, 40, 46)]
    columns = "name", "difference_ms", "current_ms", "fastest_ms"
    assert pick(tab.rows("Operators of slow card 1"), *columns) == pick(card["operators"], *columns)

    first.get_by_role("button", name="Find in Communication").nth(1).click()
    tab.settle()
    assert selection(tab).startswith("all_reduce#3 on rank 2")
    assert thumbnail.colour("rank-1", "all_reduce#3")[3] == 255
    assert thumbnail.colour("rank-1", "all_reduce#4")[3] < 128
    expect(tab.page.get_by_text("Only step 1, group g")).to_be_visible()
    expect(thumbnail.element).to_be_focused()

    tab.choose("Group", "g")
    tab.choose("Operator", "all_reduce#1")
    assert pick(tab.rows("Durations"), "elapsed_ms") == [10, 12, 4, 11]
    expect(tab.panel("Slow cards")).to_have_count(0)
    expect(tab.page.get_by_role("button", name="Operators of rank 0")).to_have_count(0)


def test_the_chart_the_table_and_the_drill_downs_are_the_clis(tab, job):
    tab.open("durations", job=job.name, step=1)
    rows = job("durations", "--step", 1)
    assert pick(tab.rows("Durations"), "rank", *FIGURES) == pick(rows, "rank", *FIGURES)
    chart = "Communication time by rank"
    drawn = dict(tab.option(chart, "series.map((each) => [each.name, each.data])"))
    assert (drawn["Wait"], drawn["Wait ratio"]) == (pick(rows, "wait_ms"), pick(rows, "wait_ratio"))
    assert tab.hover(chart, 2)["Elapsed"] == "23.00 ms"
    copy = tab.panel("Communication time").get_by_role("button", name="Copy for a spreadsheet")
    head, *lines = (line.split("\t") for line in tab.copied(copy).splitlines())
    assert [float(line[head.index("wait_ratio")]) for line in lines] == pick(rows, "wait_ratio")

    tab.click("Bandwidth of rank 3")
    columns = "size_mb", "time_ms", "bandwidth_gb_s", "large_packet_ratio"
    shown = {row["transport"]: pick([row], *columns) for row in tab.rows("Bandwidth by link")}
    for link in job("bandwidth", "--step", 1, "--rank", 3):
        assert shown[link["link"].upper()] == pick([link], *columns)
    assert list(shown) == ["SDMA, inside a node", "HCCS", "RDMA, between nodes", "RDMA"]
    assert pick([tab.hover("Packets on RDMA", 0)], "", "Bandwidth") == [
        ("2,000,000 bytes", "1.00 GB/s")
    ]

    tab.pick(chart, 1)
    operators = job("ops", "--step", 1, "--rank", 1)
    assert pick(tab.rows("Operators of the rank"), "name", *FIGURES) == pick(
        operators, "name", *FIGURES
    )
    tab.page.get_by_role("button", name="Show in Thumbnail").nth(1).click()
    assert selection(tab.settle()).startswith("all_reduce#4 on rank 1")

    advice = tab.panel("Advice")
    for row in job("advice", "--step", 1):
        expect(advice).to_contain_text(row["evidence"])
    unaligned = advice.get_by_role("listitem", name="Byte alignment, SDMA")
    unaligned.get_by_role("button", name="Find in Communication").first.click()
    assert selection(tab.settle()).startswith("all_reduce#3 on rank")

    tab.page.get_by_role("button", name="Show in Timeline").last.click()
    assert facts(tab.settle().panel("Selection"))["Title"] == "broadcast#5"


def test_a_narrow_window_keeps_the_jumps_in_view(tab, site):
    job = site.load(collective(0, 30, [20, 5], name="a_long_name" * 4))
    tab.page.set_viewport_size({"width": 1000, "height": 800})
    tab.open("durations", job=job.name, rank=1)
    for name in "Find in Communication", "Show in Thumbnail":
        box = tab.page.get_by_role("button", name=name).first.bounding_box()
        assert box["x"] + box["width"] < 1000


def test_what_is_too_much_to_draw_is_merged_and_fetched_when_it_comes_into_view(
    tab, site, thumbnail
):
    dense = [op(0, seq, 20 + 2 * seq, 21 + 2 * seq, group="own") for seq in range(3000)]
    job = site.load(collective(0, 10, [1 + rank % 9 for rank in range(70)]), dense)
    tab.open("durations", job=job.name)
    expect(tab.panel("Operator thumbnail")).to_contain_text("slices are merged")
    expect(tab.panel("Operator thumbnail")).to_contain_text("32 of 70 ranks")
    merged = thumbnail.bars("rank-0")
    assert len(merged) <= 2000
    thumbnail.click("rank-0", merged[500]["name"])
    expect(tab.panel("Operator thumbnail")).not_to_contain_text("slices are merged")
    assert thumbnail.hover("rank-0", merged[500]["name"])["Elapsed time"] == "1.000000 ms"

    tab.click("Fit")
    thumbnail.slider("Ranks").focus()
    thumbnail.press("End")
    assert pick(thumbnail.bars("rank-69"), "name") == ["all_reduce#0"]

    tab.open("durations", job=job.name, find="all_reduce#0@g", on=60)
    assert selection(tab).startswith("all_reduce#0 on rank 60")
    assert thumbnail.bar("rank-60", "all_reduce#0")["width"] > 100

    expect(tab.panel("Advice").get_by_role("listitem")).to_have_count(0)
    tab.panel("Advice").scroll_into_view_if_needed()
    expect(tab.panel("Advice")).to_contain_text(job("advice")[0]["evidence"])


def test_names_stay_text_and_a_group_with_messages_has_no_slow_cards(tab, site, thumbnail):
    name = "<img src=x onerror=alert(1)>"
    job = site.load(
        [op(0, 0, 0, 5, "send", group=name, peer=1, name=name)],
        [op(1, 0, 1, 5, "recv", group=name, peer=0)],
    )
    tab.open("durations", job=job.name, group=name)
    assert pick([thumbnail.hover("rank-0", name)], "", "Group") == [(name, name)]
    expect(tab.panel("Slow cards")).to_contain_text("point-to-point")
    assert "--op all_reduce compares" in job.said("slow-cards")
    expect(tab.panel("Slow cards")).to_contain_text("Operator filter, set to all_reduce, compares")
    tab.open("durations", job=job.name, step=7)
    expect(tab.panel("Operator thumbnail")).to_contain_text("Choose another step or group")


def test_an_ascend_capture_reads_as_in_the_cli(tab, site, corpus, thumbnail):
    site.client.run("import", corpus / "ascend/cluster-8rank-db", "--job", "ascend")
    tab.open("durations", job="ascend")
    rows = site.client.view("durations", "ascend")
    assert pick(tab.rows("Durations"), *FIGURES) == pick(rows, *FIGURES)
    card = site.client.view("slow-cards", "ascend")[0]
    tab.page.get_by_role("button", name="Find in Communication").first.click()
    name = card["operators"][0]["name"]
    assert selection(tab.settle()).startswith(f"{name} on rank {card['rank']}")
    tip = thumbnail.hover(f"rank-{card['rank']}", name)
    assert tip["Group"] == card["group"] and len(card["group"]) == 20
    assert tip["Elapsed time"] == f"{card['operators'][0]['current_ms']:.6f} ms"
