"""The timeline's rows, lanes and trace. Planted times are milliseconds, and no two clocks agree."""

import gzip
import itertools
import json
import urllib.request
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
from planted import EPOCH, collective, group, op, pick, record, transfer
from pytest import approx
from simulated import simulate

TWO_CALLS = collective(0, 10, [10, 4]) + collective(1, 30, [2, 6], kind="all_gather")


def screen(job, *args, width=56):
    return job.client.run("timeline", job.name, *args, env={"COLUMNS": width, "LC_ALL": "C"}).stdout


def trace_of(client, job, *args):
    text = client.run("timeline", job, "--format", "chrome", *args).stdout
    return json.loads(text, parse_float=Decimal)


def tracks_of(events):
    """Slices by rank and thread name, after checking the rules that a viewer depends on."""
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert len({tid for _, tid in names}) == len(names)
    assert all(value is not None for event in events for value in event.values())
    tracks = defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], e["dur"])):
        track = tracks[event["pid"] - 1, names[event["pid"], event["tid"]]]
        assert event["ts"] >= (track[-1]["ts"] + track[-1]["dur"] if track else 0)
        track.append(event)
    return tracks


def spans(track):
    return [(event["ts"] / 1000, (event["ts"] + event["dur"]) / 1000) for event in track]


def test_rows_are_on_one_clock_unless_raw_ones_are_asked_for(load):
    job = load(TWO_CALLS)
    assert pick(job("timeline"), "rank", "name", "start_ms", "elapsed_ms", "shift_ms") == [
        (0, "all_reduce#0", 0, 10, 0),
        (0, "all_gather#1", 28, 2, 0),
        (1, "all_reduce#0", 6, 4, -7001),
        (1, "all_gather#1", 24, 6, -7001),
    ]
    assert pick(job("timeline", "--clocks", "raw"), "start_ms") == [0, 28, 7007, 7025]
    assert pick(job("timeline", "--op", "all_gather"), "start_ms") == [4, 0]
    assert "clocks must be aligned or raw" in job.said("timeline", "--clocks", "x", status=2)


def test_a_rank_that_nothing_connects_is_said(load):
    job = load(TWO_CALLS, [op(2, 0, 0, 5, group="alone")])
    assert "rank 2 cannot be aligned with rank 0" in job.said("timeline")
    assert pick(job("timeline"), "shift_ms")[-1] == 0


def test_simulated_skew_and_drift_are_undone(local, tmp_path):
    shape = "--tp", 2, "--pp", 3, "--dp", 6, "--steps", 8, "--no-compute"
    starts = {}
    for name, clocks in ("true", []), ("skewed", ["--skew-ms", 60000, "--drift-ppm", 200]):
        simulate(tmp_path, *shape, *clocks, "--events", tmp_path / name)
        local.run("import", tmp_path / name, "--job", name)
        flags = ["--clocks", "raw"] if name == "true" else []
        starts[name] = pick(local.view("timeline", name, *flags), "start_ms")
    rate = max(starts["skewed"]) / max(starts["true"])  # Rank 0's clock drifts too.
    assert rate == approx(1, abs=201e-6)
    assert starts["skewed"] == approx([start * rate for start in starts["true"]], abs=1e-4)


def test_align_ends_one_operation_with_the_latest(load):
    rooted = [op(0, 2, 40, 41, "broadcast", name="weights"), op(1, 2, 44, 48, "broadcast")]
    rooted[1]["name"] = "weights"
    job = load(TWO_CALLS, rooted, [op(2, 0, 0, 5, group="alone")])
    for name in "weights", "broadcast#2", "broadcast":
        rows = job("timeline", "--group", "g", "--align", name)
        assert [row["start_ms"] + row["elapsed_ms"] for row in rows if row["anchor"]] == [42, 42]
        assert pick(rows, "shift_ms") == [7] * 3 + [-7001] * 3
    assert "for lack of 'weights': rank 2" in job.said("timeline", "--align", "weights")
    shown = job("timeline", "--op", "all_gather", "--align", "weights")
    assert pick(shown, "start_ms") == [11, 0]


def test_align_chooses_among_the_messages_that_share_a_number(load):
    job = load(
        [op(0, 0, 0, 5, "send", peer=1), op(0, 0, 10, 18, "send", peer=2)],
        [op(1, 0, 1, 5, "recv", peer=0), op(2, 0, 11, 15, "recv", peer=0)],
    )

    def took(*args):
        rows = job("timeline", "--align", "send#0", *args)
        return [row["elapsed_ms"] for row in rows if row["anchor"]]

    assert (took(), took("--align-peer", 1), took("--align-peer", 2)) == ([5], [5], [8])
    assert "the first to end is taken" in job.said("timeline", "--align", "send#0")


def test_align_explains_a_name_that_is_ambiguous_or_missing(load):
    job = load(TWO_CALLS, collective(2, 50, [1, 1]), collective(0, 60, [1, 1], group="h"))
    said = job.said("timeline", "--group", "g", "--align", "all_reduce", status=2)
    assert "more than one operation on rank 0" in said
    assert "all_reduce#0" in said
    assert "--group h" in job.said("timeline", "--align", "all_reduce#0", status=2)
    assert "no rank has completed" in job.said("timeline", "--align", "all_reduce#9", status=1)
    assert "did you mean 'all_gather'" in job.said("timeline", "--align", "all_gater", status=1)


def test_lanes_show_type_and_share_in_plain_letters(load):
    job = load(
        collective(0, 10, [10, 4], step=7),
        collective(1, 45, [2, 6], kind="all_gather", step=8),
        [op(0, 0, 20, 20, "custom", group="h"), op(1, 2, 30, None, group="h")],
    )
    assert screen(job).splitlines()[2:9] == [
        "step |7                                     |8",
        "   0 AAAA0AAAAA..........x......................GG   27%",
        "   1 ......AAAA....................>>>>>>>>>GG1GGG   22%",
        "     +---------+---------+---------+---------+----",
        "  ms 0         10        20        30        40",
        "",
        "A all_reduce  G all_gather  X custom",
    ]
    assert screen(job, "--zoom", "3:5.25").splitlines()[2:7] == [
        "step <7",
        "   0 " + "A" * 22 + "0" + "A" * 22 + "  100%",
        "   1 " + "." * 45 + "    0%",
        "     +---------+---------+---------+---------+----",
        "  ms 3         3.5       4         4.5       5",
    ]
    assert "A below B" in job.said("timeline", "--zoom", "5:3", status=2)
    assert max(map(len, screen(job, width=24).splitlines())) <= 24
    assert "\x1b[" in screen(job, "--color", "always")
    assert "all_gather#1" in screen(job, "--list")


def test_operations_back_to_back_are_told_apart(load):
    job = load([op(0, 7, 0, 20), op(0, 8, 20, 23), op(0, 41, 23, 45)])
    assert "   0 AAAAAAAAA7AAAAAAAAAA|AA|AAAAAAAAA41AAAAAAAAAA  100%" in screen(job).splitlines()


def test_many_ranks_fold_and_the_latest_stays_visible(load):
    job = load(collective(0, 100, [10 if rank == 77 else 100 for rank in range(200)]))
    lines = screen(job, width=100).splitlines()
    assert len(lines) < 45
    assert any(line.startswith("     77 ....") for line in lines)
    assert sum("AA " in line for line in screen(job, "--wide").splitlines()) == 200


def test_the_limit_keeps_the_last_steps_or_else_the_start(load):
    stepped = load(*(collective(n, 10 * n + 5, [2, 1], step=n // 2) for n in range(20)))
    assert set(pick(stepped("timeline", "--limit", 12), "step")) == {7, 8, 9}
    assert "of 40 operations, this shows only the steps 7 to 9" in stepped.said(
        "timeline", "--limit", 12
    )
    assert len(stepped("timeline", "--limit", 0)) == 40
    plain = load(*(collective(n, 1000 * n + 5, [2, 1]) for n in range(20)))
    assert pick(plain("timeline", "--limit", 6), "seq") == [0, 1, 2] * 2
    assert "only the start" in plain.said("timeline", "--limit", 6)


def test_the_trace_has_tracks_lanes_and_every_field(load):
    details = {"count": 5, "dtype": "FP16", "algorithm": "RING", "connection_id": 9, "model_id": 3}
    task = {"plane": 2, "name": "Memcpy", "notify_id": str(2**64 - 1), "task_id": 4}
    job = load(
        [group([0, 1], role="dp"), record("step", 0, 0, 50, step=3)],
        [op(0, 0, 10, 30, states_retries=True, retried=True, **details), op(0, 1, 20, 40)],
        [op(1, 0, 25, 30), op(1, 1, 35, 40)],
        [transfer(0, 0, 26, 30, 1, 8_000_000, **task)],
        [record("compute", 0, 5, 15, name="matmul"), record("compute", 0, 12, 22)],
    )
    events = trace_of(job.client, job.name)
    assert (events[0]["name"], events[0]["args"]) == ("trace_origin", {"origin_ns": str(EPOCH)})
    tracks = tracks_of(events)
    assert {name: spans(track) for (rank, name), track in tracks.items() if rank == 0} == {
        "Steps": [(0, 50)],
        "Computing": [(5, 22)],
        "Communication": [(10, 40)],
        "Communication(Not Overlapped)": [(22, 40)],
        "Free": [(0, 5), (40, 50)],
        "Compute": [(5, 15)],
        "Compute #2": [(12, 22)],
        "Group g (dp)": [(10, 30)],
        "Group g (dp) #2": [(20, 40)],
        "Group g (dp) Plane 2": [(26, 30)],
    }
    assert spans(tracks[1, "Group g (dp)"]) == [(25, 30), (35, 40)]
    assert (1, "Free") not in tracks  # Its compute is not recorded.
    expected = details | {"retry": "yes", "relay": "no", "step": 3}
    assert expected.items() <= tracks[0, "Group g (dp)"][0]["args"].items()
    expected = {"notify_id": task["notify_id"], "task_id": 4, "peer": 1, "bandwidth_gb_s": 2}
    assert expected.items() <= tracks[0, "Group g (dp) Plane 2"][0]["args"].items()


def test_a_single_device_has_computing_and_free_to_the_nanosecond(load):
    kernels = [record("compute", 0, 1, 2), record("compute", 0, 86_400_000, 86_400_001)]
    kernels[1]["start_ns"] += 1
    job = load(kernels, [record("compute", 0, 0, 86_400_002, form="window")])
    tracks = tracks_of(trace_of(job.client, job.name))
    assert {name for _, name in tracks} == {"Compute", "Computing", "Free"}
    assert spans(tracks[0, "Free"])[1] == (2, Decimal("86400000.000001"))


def test_the_trace_is_the_same_in_a_file_and_over_http_and_adds_up(cluster, tmp_path):
    server = cluster.aggregator()
    shape = "--tp", 2, "--pp", 2, "--dp", 9, "--steps", 2, "--transfers", "--skew-ms", 60000
    truth = simulate(tmp_path, *shape, "--server", server.address, "--job", "sim")
    events = trace_of(server.client, "sim")
    tracks = tracks_of(events)
    assert Counter(event["cat"] for event in events)["op"] == truth["ops"]
    for rank in truth["ranks"]:
        lanes = "Computing", "Communication", "Communication(Not Overlapped)"
        assert [sum(e["dur"] for e in tracks[rank["rank"], lane]) * 1000 for lane in lanes] == [
            rank["compute_ns"],
            rank["communication_ns"],
            rank["communication_ns"] - rank["overlapped_ns"],
        ]
    path = tmp_path / "trace.json.gz"
    server.client.run("timeline", "sim", "--format", "chrome", "--output", path)
    assert json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal) == events
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{server.http}/api/v1/timeline?job=sim&format=chrome") as answer:
        assert answer.headers["Content-Disposition"].startswith("attachment")
        assert json.load(answer, parse_float=Decimal) == events
    server.client.run("timeline", "none", "--format", "chrome", "--output", path, status=1)
    assert json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal) == events


@pytest.mark.parametrize("case", ["ddp-2of8-text-level1", "ddp-2of8-text-level0"])
def test_the_lanes_are_the_vendors(local, corpus, case):
    folder = corpus / "ascend" / case
    local.run("import", folder, "--job", "real")
    tracks = tracks_of(trace_of(local, "real"))
    lanes = "Computing", "Communication", "Communication(Not Overlapped)", "Free"
    paths = sorted(folder.rglob("trace_view.json*"))
    assert len(paths) == 2
    for path, lane in itertools.product(paths, lanes):
        (info,) = path.parents[1].glob("profiler_info_*.json")
        rank = int(info.stem.rpartition("_")[2])
        vendors = json.load((gzip.open if path.suffix == ".gz" else open)(path))
        expected = sum(e["dur"] for e in vendors if e["name"] == lane and e["ph"] == "X")
        assert float(sum(e["dur"] for e in tracks[rank, lane])) == approx(expected, rel=1e-3)
