"""The Timeline screen in a browser. Planted times are milliseconds, and no two clocks agree."""

import json
from pathlib import Path

import pytest
from pages import expect
from pictures import Picture, facts, planted_job
from planted import EPOCH, MS, op, pick

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def job(site):
    return site.load(planted_job())


@pytest.fixture
def timeline(tab):
    return Picture(tab, "Timeline")


def test_a_rank_has_its_overlap_lanes_groups_planes_and_tasks(tab, job, timeline):
    tab.open("timeline", job=job.name, step=1)
    lanes = ["Computing", "Communication", "Communication(Not Overlapped)", "Free"]
    assert timeline.headings() == ["Steps", *lanes, "Compute", "Group g", "Plane 0", "Plane 1"]
    tab.choose("Rank", "1")
    (row,) = job("overlap", "--step", 1, "--rank", 1)
    sums = [row[f"{name}_us"] / 1000 for name in ("computing", "communication")]
    sums += [row[f"{name}_us"] / 1000 for name in ("not_overlapped", "free")]
    assert sums == [15, 43, 40, 45]
    assert tab.page.locator(".headings small").all_text_contents()[1:5] == [
        f"{ms:g} ms" for ms in sums
    ]
    tip = timeline.hover("not_overlapped", lanes[2])
    assert pick([tip], "Start time", "Elapsed time") == [("15.000000 ms", "15.000000 ms")]

    timeline.click("plane-1@g", "transfer")
    tab.reload()
    shown = facts(tab.panel("Selection"))
    assert pick([shown], "Operation", "Link", "Peer", "Bandwidth", "On its own clock") == [
        ("all_reduce#3", "rdma", "2", "1.00 GB/s", f"{EPOCH + (7001 + 128) * MS} ns")
    ]
    timeline.click("plane-1@g", "transfer", "right")
    expect(tab.page.get_by_role("menuitem", name="Find in Communication")).to_be_disabled()
    tab.click("Zoom to it", "menuitem")
    assert timeline.range() == (27.75 * MS, 30.25 * MS)


def test_an_operator_is_found_in_the_timeline_and_back_in_the_thumbnail(tab, job, timeline):
    tab.open("durations", job=job.name)
    thumbnail = Picture(tab, "Operator thumbnail")
    thumbnail.menu("rank-3", "all_reduce#4", "Find in Timeline")
    assert pick([tab.route()[1]], "rank", "step") == [("3", "1")]
    shown = facts(tab.panel("Selection"))
    assert pick([shown], "Title", "Wall duration") == [("all_reduce#4", "11.000000 ms")]

    timeline.menu("group@g", "all_reduce#3", "Find in Communication")
    for label, value in {"Step": "1", "Group": "g", "Operator": "all_reduce#3"}.items():
        box = tab.page.get_by_role("combobox", name=label, exact=True)
        expect(box).to_have_attribute("placeholder", value)
    assert pick(thumbnail.bars("rank-0"), "name") == ["all_reduce#3"]
    expect(tab.page.get_by_role("group", name="Selected operator")).to_contain_text("on rank 3")
    tab.page.go_back()
    expect(tab.panel("Selection")).to_contain_text("all_reduce#4")


def test_of_two_sends_with_one_number_the_right_one_is_found(tab, site):
    sends = [op(5, 0, 0, 2, "send", peer=4), op(5, 0, 5, 9, "send", peer=6, name="onward")]
    tab.open("durations", job=site.load(sends).name)
    Picture(tab, "Operator thumbnail").menu("rank-5", "onward", "Find in Timeline")
    assert pick([facts(tab.panel("Selection"))], "Title", "Peer") == [("onward", "6")]
    expect(tab.panel("Rank 5")).to_contain_text("only Communication is known")


def test_the_download_is_the_clis_trace(tab, job):
    tab.open("timeline", job=job.name, step=1, rank=2)
    for button, flags in {"This rank": ["--rank", 2], "All ranks": []}.items():
        with tab.page.expect_download() as saved:
            tab.click(button)
        trace = job.client.run("timeline", job.name, "--step", 1, "--format", "chrome", *flags)
        assert json.loads(Path(saved.value.path()).read_text()) == json.loads(trace.stdout)
    assert saved.value.suggested_filename == f"{job.name}-step-1.json"
