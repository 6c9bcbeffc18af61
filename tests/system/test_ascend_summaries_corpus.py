"""Real Ascend summaries against the answers of the vendor's tools."""

import csv
import json
from collections import Counter

import pytest
from planted import pick
from pytest import approx

SELECTIONS = {
    "text": ["rank*/*/comm*.json", "rank*/*/step_trace_time.csv"],
    "databases": ["rank*/*/analysis.db"],
    "everything": ["rank*", "expected/c*"],
    "merged text": ["expected/c*.json", "expected/c*.csv"],
    "merged database": ["expected/cluster_analysis.db"],
}
TIMES = {
    "elapsed_ms": "Elapse Time(ms)",
    "transit_ms": "Transit Time(ms)",
    "wait_ms": "Wait Time(ms)",
    "sync_ms": "Synchronization Time(ms)",
    "idle_ms": "Idle Time(ms)",
}
STEP_TIMES = {
    "computing_us": "Computing",
    "communication_us": "Communication",
    "not_overlapped_us": "Communication(Not Overlapped)",
    "free_us": "Free",
    "stage_us": "Stage",
    "bubble_us": "Bubble",
}


def files(case, patterns):
    return [path for pattern in patterns for path in sorted(case.glob(pattern))]


def entries(path):
    """Of a merged file, whatever their rank set and step."""
    sets = json.loads(path.read_text()).values()
    return [entry for steps in sets for named in steps.values() for entry in named.items()]


def assert_step_times(job, path):
    with path.open() as file:
        theirs = {int(row["Index"]): row for row in csv.DictReader(file) if row["Type"] == "rank"}
    ours = {row["rank"]: row for row in job("overlap")}
    assert ours.keys() == theirs.keys()
    for rank, row in theirs.items():
        for column, name in STEP_TIMES.items():
            # The text forms pass a step's ends through doubles, which hold them to 0.25 us.
            assert ours[rank][column] == approx(float(row[name]), abs=0.25)


def assert_merged_totals(job, expected):
    totals = [entry for entry in entries(expected) if entry[0].startswith("Total Op Info@")]
    assert totals
    for name, ranks in totals:
        ours = {row["rank"]: row for row in job("durations", "--group", name.split("@")[1])}
        assert ours.keys() == set(map(int, ranks))
        for rank, total in ranks.items():
            for column, key in TIMES.items():
                theirs = total["Communication Time Info"][key]
                assert ours[int(rank)][column] == approx(theirs, abs=1e-4)
            for column, key in ("sdma_gb_s", "SDMA"), ("rdma_gb_s", "RDMA"):
                theirs = total["Communication Bandwidth Info"][key]["Bandwidth(GB/s)"]
                assert (ours[int(rank)][column] or 0) == approx(theirs, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_merged_totals_of_msprof_analyze(imported, corpus, selection):
    case = corpus / "ascend/pp2dp2-4rank"
    job = imported(*files(case, SELECTIONS[selection]))
    assert not job.warnings
    assert_merged_totals(job, case / "expected/cluster_communication.json")
    assert_step_times(job, case / "expected/cluster_step_trace_time.csv")
    sizes, times = Counter(), Counter()
    for name, cells in entries(case / "expected/cluster_communication_matrix.json"):
        for ends, cell in cells.items() if "-total@" in name else ():
            sizes[ends] += cell["Transit Size(MB)"]
            times[ends] += cell["Transit Time(ms)"]
    ours = {f"{row['src']}-{row['dst']}": row for row in job("matrix", "--inner")}
    assert {ends: row["size_mb"] for ends, row in ours.items()} == approx(dict(sizes))
    assert {ends: row["time_ms"] for ends, row in ours.items()} == approx(dict(times))


@pytest.mark.parametrize(
    "name",
    [
        "cluster-8rank-db",
        "pp2dp2-4rank",
        "gpt3-2of16-rdma",
        "ddp-2of8-text-level1",
        "ddp-2of8-db-level1",
        "ddp2024-2of8-db-level1",
    ],
)
def test_slow_cards_are_those_of_the_vendors_rule(imported, corpus, name):
    case = corpus / "ascend" / name
    rows = imported(*files(case, ["*.db", "rank*/*/comm*.json", "rank*/*/analysis.db"]))(
        "slow-cards"
    )
    for group, theirs in json.loads(
        (case / "expected/slow_cards.derived.json").read_text()
    ).items():
        ours, cards = [row for row in rows if row["group"] == group], theirs.get("slow_cards", [])
        assert pick(ours, "rank") == pick(cards, "rank")
        for row, card in zip(ours, cards, strict=True):
            assert row["fastest_rank"] == theirs["fastest_rank"]
            assert row["difference_ms"] == approx(card["difference_ms"], abs=1e-4)
            assert pick(row["operators"], "name") == pick(card["operators"], "name")


def test_a_capture_of_2023_keeps_its_links_to_ranks_that_were_not_captured(imported, corpus):
    case = corpus / "ascend/gpt3-2of16-rdma"
    job = imported(case)
    assert_merged_totals(job, case / "expected/cluster_communication.json")
    assert_step_times(job, case / "upstream-16rank/cluster_step_trace_time.csv")
    own = json.loads(files(case, ["rank1*/*/communication_matrix.json"])[0].read_text())["step2"]
    sent = sum(part["Total Op Info"]["1-9"]["Transit Size(MB)"] for part in own.values())
    rows = job("matrix", "--group", "13337953553061386822")
    assert [
        (row["transport"], row["size_mb"]) for row in rows if (row["src"], row["dst"]) == (1, 9)
    ] == [("rdma", approx(sent))]


@pytest.mark.parametrize("name", ["profiler_metadata.json", "communication_group.json"])
def test_groups_get_the_vendors_hashes_roles_and_members(imported, corpus, name):
    case = corpus / "ascend/groups-8rank"
    listed = json.loads((case / "communication_group.json").read_text())["comm_group_parallel_info"]
    theirs = {
        row["group_name"]: (row["pg_name"], sorted(row["rank_set"]))
        for row in listed
        if row["pg_name"] and (0 in row["rank_set"] or "metadata" not in name)
    }
    ours = {row["group"]: (row["role"], row["ranks"]) for row in imported(case / name)("groups")}
    assert len(theirs) > 5
    assert {group: ours.get(group) for group in theirs} == theirs
