"""RapidsMPF's own examples, and the reports and merges that its rules make of them."""

import json

import pytest
from planted import pick


@pytest.fixture
def samples(corpus):
    return corpus / "rapidsmpf"


def shown(job, *args):
    return job.client.run("counters", job.name, *args).stdout


def test_the_documented_json_renders_as_its_report(imported, samples):
    job = imported(samples / "docs-example/stats.json", "--rank", 0)
    expected = (samples / "docs-example/rendered-from-json.txt").read_text()
    assert shown(job) == expected
    assert shown(job.more(samples / "docs-example/report.txt", "--rank", 0)) == expected


def test_three_ranks_merge_and_the_one_that_spills_is_named(imported, samples):
    folder = samples / "made-up"
    job = imported(*sorted(folder.glob("rank*.json")))
    merged = (folder / "merged.json").read_text()
    assert shown(job, "--format", "rapidsmpf") == merged
    assert {
        row["name"]: {key: row[key] for key in ("count", "value", "max")} for row in job("counters")
    } == json.loads(merged)["statistics"]
    assert shown(job) == (folder / "merged-report.txt").read_text()
    for rank in range(3):
        own = (folder / f"rank{rank}.json").read_text()
        assert shown(job, "--rank", rank, "--format", "rapidsmpf") == own
    spilling = [row for row in job("advice") if row["rule"] == "spilling"]
    assert pick(spilling, "status", "ranks") == [("found", [2])]


def test_an_older_release_is_written_back_as_it_came(imported, samples):
    path = samples / "docs-example-2026-02/stats.json"
    job = imported(path, "--rank", 0)
    assert shown(job, "--format", "rapidsmpf").strip() == path.read_text().strip()


def test_an_older_text_report_is_printed_as_it_came(imported, samples):
    path = samples / "docs-example-2026-02/report.txt"
    assert shown(imported(path, "--rank", 0)).strip() == path.read_text().strip()
