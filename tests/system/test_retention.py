"""Retention, from a real aggregator's flags to its answers. What is expected is what the same store
answered before anything had expired, or follows from the planted job."""

import itertools
import json
import random
import re
import signal
import time
import urllib.request
from collections import Counter

import pytest
from harness import BIN, Client, Cluster, wait_for, write_events
from planted import EPOCH, collective, group, pick
from simulated import simulate

STEPS, ONSET, END, CULPRIT = 600, 200, 240, 2
SHAPE = ["--tp", 1, "--pp", 2, "--dp", 2, "--layers", 1, "--step-us", 700_000, "--steps", STEPS]
SLOW = ["--fault", f"slow-rank,rank={CULPRIT},from={ONSET},to={END}"]
EXACT = [
    ["op-stats"],
    ["matrix"],
    ["durations"],
    ["overlap"],
    ["groups"],
    ["steps", "--step", "10:20"],
    ["overlap", "--step", "10:20"],
    ["overlap", "--by", "step", "--step", "15"],
    ["incidents"],
    ["ops", "--step", ONSET],
    ["durations", "--step", ONSET - 1],
    ["ops", "--step", STEPS - 1],
]


def held(client, job):
    return next((row for row in client.view("storage") if row["job"] == job), None)


def classes(client):
    return {row["class"]: row for row in client.view("storage", "--by", "class")}


def files_mb(folder):
    return sum(path.stat().st_size for path in (folder / "db").glob("*.sst")) / 1e6


def ask(client, view, *args):
    return client.view(view, "old", *args)


def halved(cluster):
    """Serves the local store, once half the raw events of its job "old" have expired."""
    limit_mb = held(Client("--data", cluster.folder / "data"), "old")["raw_mb"] / 2
    client = cluster.aggregator("--raw-size", f"{limit_mb:.3f}MB").client
    wait_for(lambda: held(client, "old")["raw_mb"] <= limit_mb, "the trimming")
    return client


@pytest.fixture(scope="module")
def trimmed(tmp_path_factory):
    """An imported job of ten minutes with one incident, of which the first half has expired."""
    cluster = Cluster(tmp_path_factory.mktemp("trimmed"))
    simulate(cluster.folder, *SHAPE, *SLOW, "--events", cluster.folder / "old.jsonl")
    local = Client("--data", cluster.folder / "data")
    local.run("import", cluster.folder / "old.jsonl", "--job", "old")
    before = [ask(local, *question) for question in EXACT]
    whole = held(local, "old")
    limit_mb = whole["raw_mb"] / 2
    aggregator = cluster.aggregator("--raw-size", f"{limit_mb:.3f}MB")
    wait_for(lambda: held(aggregator.client, "old")["raw_mb"] <= limit_mb, "the trimming")
    aggregator.before, aggregator.whole, aggregator.folder = before, whole, cluster.folder
    yield aggregator
    cluster.close()


def test_a_size_takes_the_oldest_raw_events_and_little_more(trimmed):
    now = held(trimmed.client, "old")
    assert END < now["raw_from_step"] < STEPS * 0.8
    assert (now["rollups_from_step"], trimmed.whole["raw_from_step"]) == (0, 0)
    assert now["rollups_mb"] == pytest.approx(trimmed.whole["rollups_mb"], rel=0.1)
    assert now["incidents_mb"] > trimmed.whole["raw_mb"] / 20


def test_summaries_incidents_and_the_events_round_them_stay_as_they_were(trimmed):
    assert pick(ask(trimmed.client, "incidents"), "kind", "ranks") == [("slow_rank", [CULPRIT])]
    for question, rows in zip(EXACT, trimmed.before, strict=True):
        assert rows and ask(trimmed.client, *question) == rows, question


def test_a_range_that_cannot_be_cut_is_widened_and_says_so(trimmed):
    done = trimmed.client.run("op-stats", "old", "--step", "50:59", "--format", "json")
    assert "comes from rollups" in done.stderr and "more than was asked for" in done.stderr
    first = held(trimmed.client, "old")["raw_from_step"]
    exact = trimmed.client.run("op-stats", "old", "--step", f"{first}:{first + 9}", "--format=json")
    assert "expired" not in exact.stderr
    wide, ten = (sum(pick(json.loads(each.stdout), "count")) for each in (done, exact))
    assert ten <= wide <= 7.6 * ten  # A sparse file's window holds 33 steps; each end may add one.


def test_picked_operations_are_whole_in_the_first_wide_window_that_is_left(cluster):
    """Calls of half a second follow each other without a gap, so one crosses every edge."""
    half, window = 10**9 // 2, 2**35
    records = [group([0, 1, 2, 3], "dp")]
    for seq, rank in itertools.product(range(4800), range(4)):
        start = EPOCH + seq * half
        own = {"rank": rank, "start_ns": start}
        if seq % 40 == 0:
            records.append({"type": "step", "step": seq // 40, "end_ns": start + 40 * half} | own)
        call = {"type": "op", "group": "dp", "op": "all_reduce", "seq": seq}
        records.append(call | own | {"bytes": seq * 7919 % 99991, "end_ns": start + half - 1000})
    local = Client("--data", cluster.folder / "data")
    local.run("import", write_events(cluster.folder / "old.jsonl", records), "--job", "old")
    client = halved(cluster)
    left = [op["seq"] for op in ask(client, "ops", "--rank", 0)]
    first = (min(left) + 1) * half // window * window // half + 2
    times = "--since", EPOCH + first * half, "--until", EPOCH + (first + 120) * half - 1
    rows = ask(client, "steps", "--op", "all_reduce", *times)
    expected = Counter(seq // 40 for seq in range(first, first + 120))
    assert {row["step"]: row["ops"] for row in rows} == {s: 4 * n for s, n in expected.items()}


def test_a_picked_operation_from_what_has_expired_still_covers_those_that_run_beside_it(cluster):
    def call(name, seq, start_s, length_ns):
        start = EPOCH + start_s * 10**9
        own = {"type": "op", "rank": 0, "group": name, "op": "all_reduce", "seq": seq}
        return own | {"start_ns": start, "end_ns": start + length_ns, "bytes": seq * 7919 % 99991}

    # One call lasts through all but the last ten of the others, which take a millisecond each.
    records = [call("long", 0, 0, 3990 * 10**9)]
    records += [call("short", second, second, 10**6) for second in range(1, 4000)]
    local = Client("--data", cluster.folder / "data")
    local.run("import", write_events(cluster.folder / "old.jsonl", records), "--job", "old")
    question = "overlap", "--op", "all_reduce", "--since", EPOCH + 3900 * 10**9
    assert pick(ask(local, *question), "communication_us") == [10_000]
    assert pick(ask(halved(cluster), *question), "communication_us") == [10_000]


def add_steps(client, folder, job, ranks, seconds):
    """A step with one call in each of these seconds. Ranks 0 to 3 are one group."""
    records = []
    for second, rank in itertools.product(seconds, ranks):
        own = {"rank": rank, "start_ns": EPOCH + second * 10**9}
        call = {"type": "op", "group": f"dp-{rank // 4}", "op": "all_reduce", "seq": second}
        records.append({"type": "step", "step": second, "end_ns": own["start_ns"] + 10**9} | own)
        records.append(call | own | {"end_ns": own["start_ns"] + 10**6})
    path = write_events(folder / f"{job}-{ranks[0]}-{seconds[0]}.jsonl", records)
    client.run("import", path, "--job", job)


def first_seconds(client, job):
    """For each rank, that of the earliest call which has not expired."""
    calls = sorted(client.view("ops", job), key=lambda row: -row["seq"])
    return dict(pick(calls, "rank", "seq"))


def test_the_stated_edge_is_that_of_the_rank_which_has_lost_most(cluster):
    """A rank's windows count from its first line, so those of ranks 4 to 7 lie 300 s later."""
    local = Client("--data", cluster.folder / "data")
    add_steps(local, cluster.folder, "old", range(4), range(2000))
    add_steps(local, cluster.folder, "old", range(4, 8), [*range(300, 2000), *range(300)])
    client = halved(cluster)
    firsts, row = first_seconds(client, "old"), held(client, "old")
    assert firsts[4] > firsts[0] + 250
    assert firsts[4] <= row["raw_from_step"] <= firsts[4] + 1
    assert firsts[4] - 1 < (int(row["raw_from_ns"]) - EPOCH) / 1e9 <= firsts[4]


def test_a_latecomer_meets_the_edge_of_raw_events_within_half_a_wide_window_of_the_others(cluster):
    """It joins early or late in the window from 687.2 s to 721.6 s, and then brings its past."""
    joining = {"early": 689, "late": 720}
    client = cluster.aggregator("--raw-size=1kB").client
    for job, second in joining.items():
        add_steps(client, cluster.folder, job, range(4), range(second))
    wait_for(lambda: all(first_seconds(client, job)[0] for job in joining), "the trimming")
    for job, second in joining.items():
        add_steps(client, cluster.folder, job, [4], [second])
        assert pick([client.job(job)], "attempts", "ranks", "dropped") == [(1, 5, 0)]
        add_steps(client, cluster.folder, job, [4], range(second))
        firsts = first_seconds(client, job)
        assert abs(firsts[4] - firsts[0]) <= 2**34 / 1e9 + 1


def test_a_job_keeps_its_last_40_s_when_its_first_wide_window_has_just_begun(cluster):
    """The search leaves a checkpoint at each file's end. The last file brings the 1,000th call,
    which widens the span that begins at 206.2 s."""
    first = cluster.aggregator()
    for seconds in range(160), range(160, 190), range(190, 208):
        add_steps(first.client, cluster.folder, "old", range(5), seconds)
        ask(first.client, "incidents")
    first.stop()
    client = cluster.aggregator("--raw-size=1kB").client
    wait_for(lambda: first_seconds(client, "old")[0], "the trimming")
    assert max(first_seconds(client, "old").values()) <= 207 - 39


@pytest.mark.parametrize("view", ["ops", "tasks", "timeline"])
def test_a_view_of_single_operations_says_what_is_gone(trimmed, view):
    done = trimmed.client.run(view, "old", "--step", 50, "--format", "json")
    assert json.loads(done.stdout) == []
    first = held(trimmed.client, "old")["raw_from_step"]
    assert f"raw events of 'old' before step {first} have expired" in done.stderr


def test_every_view_and_format_says_so(trimmed):
    views = (
        "report slow-cards advice matrix bandwidth overlap durations op-stats steps ranks groups"
    )
    for number, view in enumerate(views.split()):
        form = ["table", "json", "csv"][number % 3]
        done = trimmed.client.run(view, "old", "--step", "20:80", "--format", form)
        assert "have expired" in done.stderr, view
    assert "have expired" in trimmed.client.run("compare", "old:20:80", "old:500:560").stderr
    with urllib.request.urlopen(f"http://{trimmed.http}/api/v1/matrix?job=old") as answer:
        assert any("from rollups" in note for note in answer.headers.get_all("Commwatch-Note"))


def test_an_export_counts_what_has_expired(trimmed):
    done = trimmed.client.run("export", "old")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    whole = [json.loads(line) for line in (trimmed.folder / "old.jsonl").open()]
    events = [
        sum(r["type"] in ("op", "step", "compute") for r in each) for each in (whole, records)
    ]
    assert [r["count"] for r in records if r["type"] == "loss"] == [events[0] - events[1]]
    assert "have expired" in done.stderr


def test_late_records_leave_an_expired_summary_whole_and_are_counted(trimmed):
    ops = [r for r in map(json.loads, (trimmed.folder / "old.jsonl").open()) if r["type"] == "op"]
    late = [op | {"seq": op["seq"] + 10**6} for op in ops[100:107]]
    trimmed.client.run("import", write_events(trimmed.folder / "late.jsonl", late), "--job", "old")
    for question, rows in zip(EXACT, trimmed.before, strict=True):
        assert ask(trimmed.client, *question) == rows, question
    assert trimmed.client.job("old")["dropped"] == len(late)


@pytest.mark.heavy
def test_each_class_goes_at_its_own_age_and_the_disk_comes_back(cluster):
    events = cluster.folder / "old.jsonl"
    simulate(cluster.folder, *SHAPE, *SLOW, "--events", events)
    first = cluster.aggregator("--raw-age", "1s")
    first.client.run("import", events, "--job", "old")
    wait_for(lambda: held(first.client, "old")["raw_since"] is None, "raw events to expire")
    totals, incidents = ask(first.client, "op-stats"), ask(first.client, "incidents")
    count = first.client.job("old")["ops"]
    assert count == sum(pick(totals, "count")) == events.read_text().count('"type":"op"')
    kept = ask(first.client, "ops", "--step", ONSET)
    first.stop(signal.SIGKILL)

    second = cluster.aggregator("--rollup-age", "1s")
    wait_for(lambda: held(second.client, "old")["rollups_since"] is None, "rollups to expire")
    assert incidents and ask(second.client, "incidents") == incidents
    assert kept and ask(second.client, "ops", "--step", ONSET) == kept
    assert ask(second.client, "steps", "--step", 50) == []
    assert "rollups of 'old'" in second.client.run("steps", "old").stderr
    assert second.client.job("old")["ops"] == count
    second.stop(signal.SIGKILL)

    third = cluster.aggregator("--incident-age", "1s")
    wait_for(lambda: not third.client.view("jobs"), "the job to expire")
    wait_for(lambda: files_mb(cluster.folder / "data") < 0.02, "the disk space")
    third.stop()
    again = Client("--data", cluster.folder / "data")
    again.run("import", events, "--job", "old")
    assert ask(again, "op-stats") == totals


@pytest.mark.heavy
def test_rollups_lose_their_finest_grain_before_any_time_is_given_up(cluster):
    events = cluster.folder / "old.jsonl"
    simulate(cluster.folder, *SHAPE, "--steps", 300, "--step-us", 3_000_000, "--events", events)
    local = Client("--data", cluster.folder / "data")
    local.run("import", events, "--job", "old")
    before = [ask(local, *question) for question in EXACT[:8]]
    limit_mb = held(local, "old")["rollups_mb"] * 0.6
    client = cluster.aggregator("--raw-age", "1s", "--rollup-size", f"{limit_mb:.4f}MB").client
    wait_for(lambda: held(client, "old")["rollups_mb"] <= limit_mb, "the thinning")
    assert held(client, "old")["rollups_from_step"] == 0
    assert [ask(client, *question) for question in EXACT[:8]] == before
    done = client.run("op-stats", "old", "--step", 10, "--format", "json")
    last = int(re.search(r"within steps 0 to (\d+)", done.stderr)[1])
    gathers = sum(row["count"] for row in json.loads(done.stdout) if row["op"] == "all_gather")
    assert 4 * (last - 1) <= gathers <= 4 * (last + 1)  # One for each rank and step.


@pytest.mark.heavy
def test_a_search_that_must_start_afresh_withdraws_nothing(cluster):
    """A rank that joins late makes every checkpoint useless, as an upgrade may."""
    events = cluster.folder / "old.jsonl"
    simulate(cluster.folder, *SHAPE, *SLOW, "--events", events)
    local = Client("--data", cluster.folder / "data")
    local.run("import", events, "--job", "old")
    incidents, limit_mb = ask(local, "incidents"), held(local, "old")["raw_mb"] / 3
    aggregator = cluster.aggregator(f"--raw-size={limit_mb:.3f}MB", "--incident-size=10kB")

    def is_stripped():
        now = held(aggregator.client, "old")
        return now["raw_mb"] <= limit_mb and now["incidents_mb"] <= 0.01

    wait_for(is_stripped, "the events round the incident to go")
    aggregator.stop()
    assert ask(local, "ops", "--step", ONSET) == []
    newcomer = write_events(cluster.folder / "9.jsonl", collective(0, 9, {9: 5}, group="solo"))
    local.run("import", newcomer, "--job", "old")
    assert pick([local.job("old")], "ranks", "attempts", "dropped") == [(5, 1, 0)]
    assert incidents and ask(local, "incidents") == incidents


@pytest.mark.heavy
def test_events_round_an_open_incident_go_before_any_incident_does(cluster):
    """An open incident is as young as its job's latest batch, though its events are old."""
    local = Client("--data", cluster.folder / "data")
    for job, fault in ("old", SLOW), ("open", ["--fault", f"slow-rank,rank={CULPRIT},from=100"]):
        simulate(cluster.folder, *SHAPE, *fault, "--steps", 300, "--events", cluster.folder / job)
    local.run("import", cluster.folder / "old", "--job", "old")
    local.run("import", cluster.folder / "open", "--job", "open")
    limit_mb = held(local, "open")["raw_mb"] / 2
    first = cluster.aggregator(f"--raw-size={limit_mb:.3f}MB")
    wait_for(lambda: classes(first.client)["raw"]["size_mb"] <= limit_mb, "the trimming")
    assert held(first.client, "open")["incidents_mb"] > 0.02
    news = [group([0], "new")]
    first.client.run("import", write_events(cluster.folder / "news", news), "--job", "open")
    first.stop()

    client = cluster.aggregator("--incident-size=20kB").client
    wait_for(lambda: classes(client)["incidents"]["size_mb"] <= 0.02, "the events round them to go")
    assert sorted(pick(client.view("incidents"), "job")) == ["old", "open"]


@pytest.mark.heavy
def test_kills_in_the_middle_of_trimming_change_no_answer(cluster):
    events = cluster.folder / "old.jsonl"
    simulate(cluster.folder, *SHAPE, *SLOW, "--events", events)
    local = Client("--data", cluster.folder / "data")
    local.run("import", events, "--job", "old")
    before = [ask(local, *question) for question in EXACT[:-1]]
    flags = "--data", cluster.folder / "data", "--listen=127.0.0.1:0", "--http=off", "--raw-age=1s"
    delays = random.Random(1)
    for _ in range(12):  # Its first pass begins as the store opens, which takes a moment.
        process = cluster.start(BIN / "commwatch-aggregator", *flags)
        time.sleep(delays.uniform(0.02, 0.3))
        process.stop(signal.SIGKILL)
    client = cluster.aggregator("--raw-age=1s").client
    wait_for(lambda: held(client, "old")["raw_mb"] == 0, "raw events and matches to go")
    assert [ask(client, *question) for question in EXACT[:-1]] == before

    further = write_events(cluster.folder / "more.jsonl", collective(0, 9, [5, 3]))
    client.run("import", further, "--job", "old")
    assert pick([client.job("old")], "attempts", "ops", "dropped") == [(2, 2, 0)]


@pytest.mark.heavy
def test_an_agent_that_is_gone_leaves_the_list_of_nodes(cluster):
    aggregator = cluster.aggregator()
    agent = cluster.agent(aggregator.address)
    wait_for(lambda: aggregator.client.view("nodes"), "the agent")
    agent.stop()
    aggregator.stop()
    client = cluster.aggregator("--rollup-age=1s").client
    wait_for(lambda: not client.view("nodes"), "its status to expire")


def test_age_counts_from_arrival_and_a_local_store_keeps_everything(cluster):
    ancient = [op | {"start_ns": 10**9, "end_ns": 2 * 10**9} for op in collective(0, 10, [5, 5])]
    path = write_events(cluster.folder / "1970.jsonl", ancient)
    local = Client("--data", cluster.folder / "data")
    local.run("import", path, "--job", "old", env={"COMMWATCH_RAW_AGE": "1s"})
    assert {row["limit_mb"] or row["limit_s"] for row in classes(local).values()} == {None}
    client = cluster.aggregator("--raw-age", "1h", "--raw-size", "off").client
    limits = classes(client)
    assert pick(limits.values(), "limit_s") == [3600, 90 * 86400, 365 * 86400, None]
    assert limits["raw"]["limit_mb"] is None and limits["rollups"]["limit_mb"] > 0
    wait_for(
        lambda: any(r["name"] == "retention_passes" and r["value"] for r in client.view("status")),
        "a pass",
    )
    assert len(ask(client, "ops")) == 2


@pytest.mark.parametrize("flag", ["--raw-age=0", "--rollup-size=0", "--incident-age=soon"])
def test_a_limit_that_could_be_misread_is_refused(cluster, flag):
    process = cluster.start(BIN / "commwatch-aggregator", "--data", cluster.folder / "data", flag)
    assert process.popen.wait(timeout=60) == 2
    assert flag.partition("=")[0] in process.output()
