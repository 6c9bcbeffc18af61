"""The page beside a running job, whose records come through a real agent."""

import subprocess

import pytest
from harness import LIB, ROOT, environment, wait_for
from pages import expect
from pictures import Picture

pytestmark = pytest.mark.heavy


def test_pictures_follow_a_running_job_until_the_reader_zooms(site, tab):
    rings = site.cluster.agent(site.aggregator.address).rings
    variables = environment(COMMWATCH_RINGS=rings, COMMWATCH_JOB="j", LD_LIBRARY_PATH=LIB, RANK=0)
    command = ["/usr/bin/python3", ROOT / "tests/system/api_job.py"]
    thumbnail, timeline = Picture(tab, "Operator thumbnail"), Picture(tab, "Timeline")

    def record_up_to(ops):
        job.stdin.write(b"\n")
        wait_for(lambda: (site.client.job("j") or {}).get("ops") == ops, f"{ops} operations")

    def in_time(condition, what):
        wait_for(lambda: tab.page.clock.fast_forward(4000) or condition(), what)

    def has_listed(ops):
        return f"{ops} rows" in tab.panel("Operator details of rank 0").text_content()

    tab.page.clock.install()
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, bufsize=0) as job:
        record_up_to(10)
        tab.open("durations", job="j", rank=0)
        expect(tab.page.get_by_text("Live", exact=True)).to_be_visible()
        record_up_to(20)
        in_time(lambda: len(thumbnail.bars("rank-0")) == 20, "the thumbnail")

        tab.click("Zoom in")
        held = thumbnail.range(), thumbnail.bars("rank-0")
        for ops in 30, 40:
            record_up_to(ops)
            in_time(lambda ops=ops: has_listed(ops), "the table")
        assert (thumbnail.range(), thumbnail.bars("rank-0")) == held
        tab.click("Follow the job")
        in_time(lambda: len(thumbnail.bars("rank-0")) == 40, "the thumbnail again")

        tab.open("timeline", job="j")
        end = timeline.range()[1]
        record_up_to(50)
        in_time(lambda: timeline.range()[1] > end, "the timeline")
