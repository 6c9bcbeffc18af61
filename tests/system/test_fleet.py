"""`incidents`, `nodes`, `evidence` and `report` on a small fleet whose troubles are planted.

The card BAD slows a job in host a, is moved to host b, and slows two more there. Host c has one
costly slow card, host d is slow as a whole, and host e meets only faults of programs and links."""

import gzip
import json
import time
from datetime import UTC, datetime

import pytest
from fleet_jobs import EXCHANGE, STALL, STEPS, WORK, by, cards, hours, stopped, training
from harness import Cluster, write_events
from planted import pick
from pytest import approx
from simulated import simulate

BAD = "GPU-6b3f0c1e-52a7-4d19-8e40-7c2d91a5b3f8"
PROMISED = "id job kind state opened_at ranks hosts victims group links onset_step opened_step"
PROMISED += " closed_step recoverable_percent evidence"


def with_card(slots, place, uuid):
    return [(*slot[:2], uuid) if rank == place else slot for rank, slot in enumerate(slots)]


BEFORE = with_card(cards("a", "b"), 1, BAD)
AFTER = with_card(cards("a", "b"), 6, BAD)
JOBS = [
    ("first", training(BEFORE, slow=[1])),
    ("clean", training(AFTER)),
    ("brief", training(AFTER, steps=3)),
    ("second", training(with_card(AFTER, 6, BAD[4:].upper()), slow=[6])),
    ("third", training(AFTER, slow=[6], during=range(15, 35), steps=80)),
    ("costly", training(cards("c", "f"), slow=[2], extra=400)),
    ("whole", training(cards("d", "f", "g"), slow=range(4))),
    ("odd", stopped(cards("e", "f"), odd=0)),
    ("link", training(cards("e", "g"), slow_link=3)),
    ("restarted", stopped(cards("h", "f"), absent=3)),
]


def add(client, folder, job, lines, *flags):
    client.run("import", write_events(folder / "events.jsonl", lines), "--job", job, *flags)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("fleet"))
    client = cluster.aggregator().client
    for job, lines in JOBS:
        add(client, cluster.folder, job, lines)
    add(client, cluster.folder, "restarted", training(cards("g", "f")), "--attempt-token", "2")
    yield client
    cluster.close()


def jobs_of(client, *flags):
    return sorted(pick(client.view("incidents", *flags), "job"))


def sections(rows):
    joined = {}
    for row in rows:
        joined[row["section"]] = joined.get(row["section"], "") + row["text"] + "\n"
    return joined


def test_an_incident_has_the_promised_columns_and_names_its_card(fleet):
    (row,) = fleet.view("incidents", "first")
    assert list(row)[:15] == PROMISED.split()
    assert pick([row], "kind", "state", "ranks", "hosts", "links", "pods", "closed_at") == [
        ("slow_rank", "open", [1], ["a"], [], [], None)
    ]
    assert row["victims"] == [0, *range(2, 8)]
    assert pick(row["devices"], "host", "device", "device_uuid") == [("a", 1, BAD)]
    assert row["recoverable_percent"] == approx(100 * 50 / (WORK + 50 + EXCHANGE), rel=0.1)
    assert row["device_hours_lost"] == approx(hours(50 * STEPS, 8), rel=0.1)
    assert fleet.view("incidents", "--id", row["id"].upper()) == [row]
    (brief,) = fleet.view("incidents", "first", "--brief")
    assert brief.items() < row.items() and "victims" not in brief


def test_filters_choose_incidents(fleet):
    states = pick(fleet.view("incidents"), "state")
    assert states == ["open"] * 6 + ["closed"] * 2
    assert jobs_of(fleet, "--state", "closed") == ["restarted", "third"]
    assert jobs_of(fleet, "--kind", "hang,mismatch") == ["odd", "restarted"]
    assert jobs_of(fleet, "--host", "b") == ["second", "third"]
    assert jobs_of(fleet, "--host", "g", "--rank", "4") == ["link"]
    assert jobs_of(fleet, "first", "--rank", "0") == []
    assert jobs_of(fleet, "odd", "--group", "dp") == ["odd"]
    (third,) = fleet.view("incidents", "third")
    for flag, inside, outside in [
        ("--step", "20", ":10"),
        ("--step", "30:", "79"),
        ("--since", third["closed_at"], third["closed_at"] + 1),
        ("--until", third["onset_at"] + 1, third["onset_at"]),
    ]:
        assert jobs_of(fleet, "third", flag, inside) == ["third"]
        assert jobs_of(fleet, "third", flag, outside) == []


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("incidents --kind slow-rank", 2, "slow_rank"),
        ("incidents --state shut", 2, "open or closed"),
        ("incidents --id 12", 2, "ten hexadecimal"),
        ("incidents --attempt 1", 2, "name one"),
        ("incidents frist", 1, "first"),
        ("nodes --by rack", 2, "host|device"),
        ("evidence 0000000000", 1, "no incident has"),
        (f"evidence {BAD[:-1]}", 1, BAD),
        ("evidence a:9", 1, "unknown"),
    ],
)
def test_a_wrong_question_is_explained(fleet, words, status, said):
    assert said in fleet.run(*words.split(), status=status).stderr


def test_a_restart_closes_an_incident_and_does_not_hide_it(fleet):
    assert fleet.view("incidents", "restarted") == []
    for view in "incidents", "report":
        assert "earlier attempts have 1 incident" in fleet.run(view, "restarted").stderr
    (row,) = fleet.view("incidents", "restarted", "--attempt", "all")
    assert pick([row], "kind", "ranks", "attempt", "closed_by") == [("hang", [3], 1, "restart")]
    assert fleet.view("incidents", "restarted", "--attempt", "1") == [row]
    assert fleet.view("incidents", "restarted", "--id", row["id"]) == [row]


def test_the_end_of_a_live_job_closes_its_incident_without_clearing_the_card(cluster):
    aggregator = cluster.aggregator()
    simulate(
        cluster.folder, "--dp", 4, "--steps", 20, "--slow-rank", 5, "--server", aggregator.address
    )
    (row,) = aggregator.client.view("incidents")
    assert pick([row], "ranks", "state", "closed_by", "closed_step") == [
        ([5], "closed", "job_end", 19)
    ]
    assert row["closed_at"] >= row["last_seen_at"]
    assert pick(aggregator.client.view("nodes"), "incidents", "open") == [(1, 0), (0, 0)]
    assert aggregator.client.view("report", row["job"])[0]["text"].startswith("Until the job ended")


def test_history_follows_a_card_from_host_to_host(fleet):
    rows = fleet.view("nodes", "--by", "device")
    columns = "device_uuid", "host", "device", "incidents", "open", "jobs_blamed", "jobs"
    assert pick(rows, *columns)[0] == (BAD, "b", 2, 3, 2, 3, 5)
    assert rows[0]["device_hours_lost"] == approx(hours(50 * (2 * STEPS + 20), 8), rel=0.1)
    assert by(rows, "device_uuid", "incidents", "jobs")["GPU-a-1"] == (0, 4)

    hosts = by(fleet.view("nodes"), "host", "incidents", "worst_device")
    assert [hosts[host] for host in "abfh"] == [(1, None), (2, BAD), (0, None), (1, None)]


def test_nodes_are_ranked_as_asked(fleet):
    assert pick(fleet.view("nodes"), "host") == list("bhcdaegf")
    assert pick(fleet.view("nodes", "--sort", "hours"), "host")[:2] == ["h", "c"]
    stalled = fleet.view("nodes", "--kind", "hang", "--by", "device")
    assert pick(stalled, "device_uuid", "incidents")[:2] == [("GPU-h-3", 1), ("GPU-a-0", 0)]
    assert stalled[0]["device_hours_lost"] == approx(hours(STALL, 8), rel=0.01)
    assert pick(fleet.view("nodes", "--host", "b", "--since", "@4000000000"), "incidents") == [0]


def test_each_cost_is_counted_once_and_only_against_what_is_blamed(fleet):
    lost = by(fleet.view("incidents"), "job", "device_hours_lost")
    hardware = sum(hours for job, hours in lost.items() if job not in ("odd", "link"))
    hosts, devices = fleet.view("nodes"), fleet.view("nodes", "--by", "device")
    for rows in hosts, devices:
        assert sum(pick(rows, "device_hours_lost")) == approx(hardware)
        assert sum(pick(rows, "link_device_hours_lost")) == approx(lost["link"])
    assert by(devices, "device_uuid", "device_hours_lost")["GPU-d-0"] == approx(lost["whole"] / 4)
    counts = by(hosts, "host", "incidents", "link_incidents", "program_faults", "worst_device")
    assert [counts[host] for host in "deg"] == [(1, 0, 0, None), (0, 1, 1, None), (0, 1, 0, None)]


def test_without_a_uuid_the_slot_stands_for_the_card(local, tmp_path):
    for job in "one", "two":
        add(local, tmp_path, job, training([(h, i, None) for h, i, _ in cards("a", "b")], slow=[5]))
    add(local, tmp_path, "nowhere", training([(None, None, None)] * 8, slow=[5]))
    done = local.run("nodes", "--by", "device", "--format", "json")
    worst = pick(
        json.loads(done.stdout), "device_uuid", "host", "device", "tracked_by", "incidents"
    )
    assert worst[0] == (None, "b", 1, "slot", 2) and len(worst) == 8
    assert "without a UUID" in done.stderr and "left out: 1 incident" in done.stderr
    assert "No UUID was reported" in sections(local.view("evidence", "b:1"))["Limits"]


def test_the_evidence_against_a_card_stands_alone(fleet, tmp_path):
    rows = fleet.view("evidence", BAD)
    said = sections(rows)
    assert "3 incidents, in 3 of the 5 jobs" in said["Summary"]
    assert "2 different hosts" in said["Summary"]
    places = [row["data"] for row in rows if row["section"] == "Hardware"][:2]
    assert pick(places, "host", "device_pci") == [("a", "0000:02:00.0"), ("b", "0000:03:00.0")]
    assert "nccl 2.27.3" in said["Hardware"]
    for job in "first", "second", "third":
        (incident,) = fleet.view("incidents", job)
        assert incident in pick(rows, "data")
        text = said[f"Incident {incident['id']} (slow_rank)"]
        onset = datetime.fromtimestamp(incident["onset_at"] // 10**9, UTC)
        assert f"began at {onset:%Y-%m-%d %H:%M:%S} UTC" in text
        assert incident["evidence"] in text and "Chain: " in text and "Confidence: " in text
    brief, clean = said["Jobs in which it was not blamed"].splitlines()
    assert "Job brief" in brief and "too few" in brief
    assert "Job clean" in clean and "too few" not in clean
    assert said["Peers"].count("of 7 other ranks, none was blamed") == 3
    assert "slow_rank" in said["Method"] and "not on a hardware test" in said["Limits"]

    for spelling in BAD[4:], "b:2":
        assert sections(fleet.view("evidence", spelling))["Summary"] == said["Summary"]
    path = tmp_path / "case.txt.gz"
    fleet.run("evidence", BAD, "--output", path, env={"TZ": "Asia/Tokyo"})
    written = gzip.decompress(path.read_bytes()).decode()
    assert written.startswith("SUMMARY\n") and time.strftime("%Y", time.gmtime()) in written


def test_evidence_claims_no_more_than_it_has(fleet):
    def summary(subject):
        return sections(fleet.view("evidence", subject))["Summary"]

    def of(job):
        return summary(fleet.view("incidents", job)[0]["id"])

    assert summary("a:1").startswith("No incident blames device GPU-a-1, which ran 4 jobs")
    assert "points to the host" in summary("GPU-d-0")
    assert "Host d is blamed in 1 incident" in summary("d")
    assert "No incident blames host e" in summary("e") and "slow link" in summary("e")
    assert "One job is not enough" in summary("GPU-c-2")
    assert "fault of the program" in of("odd") and "either end" in of("link")


def test_the_report_leads_with_incidents(fleet):
    (incident,) = fleet.view("incidents", "first")
    rows = fleet.view("report", "first")
    assert pick(rows, "section", "rank")[0] == ("Verdict", 1)
    said = sections(rows)
    assert said["Verdict"].startswith("Open: " + incident["summary"])
    details = said[f"Incident {incident['id']} (slow_rank)"]
    assert incident["next_step"] in details and "Cost: " in details and "Chain: " in details
    assert incident["summary"] in fleet.run("slow-cards", "first").stderr
    assert "incidents" not in fleet.run("slow-cards", "clean").stderr

    def verdict(*args):
        return sections(fleet.view("report", *args))["Verdict"]

    assert "Rank 4 is kept waiting" in verdict("first", "--rank", 4)
    assert verdict("third").startswith("Over: ")
    assert verdict("third", "--step", ":5").startswith("No incident matches the filters")
    assert verdict("clean").startswith("No incident in ")


def test_the_report_tells_of_a_stall_before_it_is_an_incident(fleet, local, tmp_path):
    add(local, tmp_path, "paused", stopped(cards("a"), absent=1, stall=20_000))
    assert local.view("incidents", "paused") == []
    assert "nothing has moved for 20.0 s" in local.view("report", "paused")[0]["text"]
    assert "stalled" not in sections(fleet.view("report", "odd"))["Verdict"]
