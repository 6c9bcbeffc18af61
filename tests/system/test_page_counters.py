"""The Counters screen, in a browser."""

import pytest
from pages import expect
from planted import collective, pick
from planted_counters import GIB, MIB, counter, steady

pytestmark = pytest.mark.heavy

SPILL = "copy-device-to-host"
MARKUP = "<img src=x onerror=alert(1)>"


def test_from_a_finding_to_its_rank_and_its_rates(site, tab):
    seconds = range(0, 61, 10)
    job = site.load(
        *(steady(rank, "shuffle-payload-recv", (10 + rank) * MIB, seconds) for rank in range(4)),
        steady(2, f"{SPILL}-bytes", 32 * MIB, seconds),
        steady(2, f"{SPILL}-time", 1 / 64, seconds),
        steady(2, f"{SPILL}-stream-delay", 0.001, seconds),
        [counter(rank, MARKUP, 1, 7, 7) for rank in range(4)],
        [counter(2, "join.cpp:41", 2, 3 * GIB, style="memory", peak_bytes=GIB)],
    )
    tab.open("counters", job=job.name)
    assert pick(tab.rows("Statistics"), "entry", "text", "top_rank") == [
        (MARKUP, "28 (count 4)", 0),
        (SPILL, "1.88 GiB | 937.50 ms | 2 GiB/s | avg-stream-delay 1 ms", 2),
        ("shuffle-payload-recv", "2.70 GiB | avg 11.50 MiB", 3),
    ]
    expect(tab.panel("Findings")).to_contain_text("Rank 2 spilled 1.88 GiB")
    assert tab.hover("Counter over time", 30)["Rate"] == "32 MiB/s"

    tab.click("shuffle-payload-recv")
    assert tab.hover("Counter by rank", 1)["Total"] == "660 MiB"
    assert tab.hover("Counter over time", 30)["Rate"] == "46 MiB/s"
    tab.pick("Counter by rank", 2)
    assert tab.route()[1] == {"job": job.name, "name": "shuffle-payload-recv", "rank": "2"}
    assert tab.hover("Counter over time", 30)["Rate"] == "12 MiB/s"
    memory = tab.rows("Memory by scope", exact=False)
    assert pick(memory, "name", "peak_bytes", "value") == [("join.cpp:41", "1 GiB", "3 GiB")]
    tab.click("Show rank 2")
    assert tab.route()[1]["name"] == f"{SPILL}-bytes"


def test_a_job_without_a_librarys_counters_shows_its_payload_or_what_to_do(site, tab):
    tab.open("counters", job=site.load(collective(0, 10, [5, 5], bytes=2048)).name)
    assert pick(tab.rows("Statistics"), "entry", "text") == [
        ("all_reduce-payload-recv", "4 KiB | avg 2 KiB"),
        ("all_reduce-payload-send", "4 KiB | avg 2 KiB"),
    ]
    expect(tab.panel("Over time")).to_contain_text("No rates")
    tab.open("counters", job=site.load(collective(0, 10, [5, 5], kind="barrier")).name)
    expect(tab.panel("Statistics")).to_contain_text("Import RapidsMPF's statistics")
