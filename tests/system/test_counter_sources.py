"""The ways in for counters: imported files, watched files, and processes that publish them.

The files are synthetic, except in the tests that take the corpus.
"""

import gzip
import json
import os
import re
import sys
from pathlib import Path

import pytest
from harness import BIN, LIB, ROOT, Cluster, wait_for
from statistics_files import as_json, as_text

SECOND = 10**9
NOON = 1_800_000_000 * SECOND


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An aggregator, and an agent that reads rings and watches a folder."""
    cluster = Cluster(tmp_path_factory.mktemp("counters"))
    aggregator = cluster.aggregator()
    cluster.address, cluster.client = aggregator.address, aggregator.client
    cluster.watched = cluster.folder / "watched"
    watch = ["--watch", cluster.watched, "--watch-patience", "1"]
    cluster.watcher = cluster.agent(aggregator.address, *watch)
    yield cluster
    cluster.close()


def totals(site, job):
    done = site.client.run("counters", job, "--by", "rank", "--format", "json", status=None)
    rows = json.loads(done.stdout) if done.returncode == 0 else []
    return {(row["rank"], row["name"]): (row["count"], row["value"]) for row in rows}


def wait_for_totals(site, job, expected):
    wait_for(lambda: totals(site, job) == expected, f"{expected} in {job}")


def write(path, text, time_ns=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    if time_ns:
        os.utime(path, ns=(time_ns, time_ns))
    return path


def sent(count, value):
    return as_json({"sent": (count, value, 1)})


def test_a_snapshot_counts_once_however_it_is_copied(site, tmp_path):
    def load(*args, **how):
        return site.client.run("import", *args, "--job", "copied", **how)

    load(write(tmp_path / "rank1.json", sent(9, 90), NOON))
    load(write(tmp_path / "rank1.json", sent(2, 20), NOON + SECOND))
    assert totals(site, "copied") == {(1, "sent"): (11, 110)}
    load(write(tmp_path / "1.gz", gzip.compress(sent(9, 90).encode())))
    load("-", "--rank", 1, input=sent(9, 90))
    assert totals(site, "copied") == {(1, "sent"): (11, 110)}


def test_numbered_files_are_in_order_whatever_times_a_copy_gave_them(site, tmp_path):
    for number, second in (1, 2), (2, 0), (10, 1):
        write(tmp_path / f"rank0-{number}.json", sent(number, number), NOON + second * SECOND)
    site.client.run("import", tmp_path, "--job", "series")
    assert totals(site, "series") == {(0, "sent"): (10, 10)}


@pytest.mark.parametrize("step_ms", [0, 4], ids=["unpacked", "copied"])
def test_numbered_files_written_at_once_are_in_order_through_a_reset(site, tmp_path, step_ms):
    for turn, (number, count) in enumerate([(10, 3), (1, 5), (11, 4), (2, 9)]):
        write(tmp_path / f"rank0-{number}.json", sent(count, count), NOON + turn * step_ms * 10**6)
    site.client.run("import", tmp_path, "--job", f"at-once-{step_ms}")
    assert totals(site, f"at-once-{step_ms}") == {(0, "sent"): (9 + 4, 9 + 4)}


def test_files_of_one_time_are_in_the_order_of_naming(site, tmp_path):
    big, small = (write(tmp_path / name, sent(len(name), 1), NOON) for name in ("before", "after"))
    site.client.run("import", big, small, "--rank", 0, "--job", "tied")
    assert totals(site, "tied") == {(0, "sent"): (6 + 5, 2)}


def test_a_report_is_printed_as_it_was_read(site, corpus):
    path = corpus / "rapidsmpf/docs-example/rendered-from-json.txt"
    site.client.run("import", path, "--rank", 0, "--job", path.stem)
    printed = site.client.run("counters", path.stem).stdout

    def entries(text):
        """A throughput's rate is worked out anew, from rounded figures."""
        lines = [line for line in text.splitlines() if line.startswith(" - ")]
        return [re.sub(r"\S+ \w+/s", "", line) for line in lines]

    assert entries(printed) == entries(path.read_text()) != []


def test_where_the_rank_comes_from(site, tmp_path):
    def load(*args, **how):
        return site.client.run("import", *args, "--job", "ranked", **how).stderr

    named, other = (write(tmp_path / f"rank{n}.json", sent(1, n)) for n in (2, 3))
    plain = write(tmp_path / "stats.json", sent(1, 7))
    said = load(named, plain, env={"RANK": 9})
    assert "stats.json: skipped: nothing tells whose statistics it holds" in said
    assert "warning" not in load(plain, env={"OMPI_COMM_WORLD_RANK": 4})
    assert "taken to be 0" in load(plain)
    assert "files of one rank" in load(named, other, "--rank", 5, status=2)
    load(other, "--rank", 5)
    expected = {0: 7, 2: 2, 4: 7, 5: 3}
    assert totals(site, "ranked") == {(rank, "sent"): (1, n) for rank, n in expected.items()}


def test_a_report_in_a_log_of_nccl_is_read_too(site, tmp_path):
    log = "n1:7:7 [0] NCCL INFO cudaDriverVersion 12040\n" + as_text(sent="4 KiB | avg 1 KiB")
    site.client.run("import", write(tmp_path / "rank3.log", log), "--job", "both")
    assert totals(site, "both") == {(3, "sent"): (4, 4096)}


def test_real_interleaved_ranks_get_the_reason(site, corpus):
    log = corpus / "rapidsmpf/interleaved-ranks/report.log"
    said = site.client.run("import", log, "--job", "mixed", "--rank", 0, status=1).stderr
    assert "interleaved from line 5 on, and their lines carry no rank" in said
    assert site.client.job("mixed") is None


def test_each_version_of_a_watched_file_is_a_snapshot(site):
    path = site.watched / "versions/stats-rank2.json"

    def expect(count, value):
        wait_for_totals(site, "versions", {(2, "sent"): (count, value)})

    write(path, sent(5, 50))
    expect(5, 50)
    with path.open("r+") as file:
        file.write(sent(6, 60))
    expect(6, 60)
    write(path.with_suffix(".json.tmp"), sent(1, 10)).rename(path)
    expect(6 + 1, 60 + 10)
    write(path, sent(5, 50), NOON // 2)  # As the first, and from a clock that is far behind.
    expect(6 + 5, 60 + 50)

    whole = sent(8, 80)
    write(path, whole[: whole.index("80") + 1])
    site.watcher.wait_for_output(re.escape(f"{path}: skipped: the JSON is cut short"))
    expect(6 + 5, 60 + 50)
    write(path, whole)
    expect(6 + 8, 60 + 80)


@pytest.mark.heavy
def test_watched_versions_give_rates_and_an_empty_one_is_a_reset(site):
    path, clock = site.watched / "rates/0.json", site.watched / "rates/1.json"

    def replace(path, text, second):
        write(path.with_suffix(".tmp"), text, NOON + second * SECOND).rename(path)

    for second, count in (0, 10), (20, 50):
        replace(path, sent(count, 100 * count), second)
        wait_for_totals(site, "rates", {(0, "sent"): (count, 100 * count)})
    assert site.client.view("counters", "rates")[0]["value_per_s"] == (5000 - 1000) / 20
    replace(path, as_json({}), 30)
    for count in 1, 2:  # The agent has then looked at both files since the first was emptied.
        replace(clock, sent(count, 1), count)
        wait_for_totals(site, "rates", {(0, "sent"): (50, 5000), (1, "sent"): (count, 1)})
    replace(path, sent(60, 6000), 40)
    wait_for_totals(site, "rates", {(0, "sent"): (110, 11000), (1, "sent"): (2, 1)})


@pytest.mark.heavy
def test_reports_are_found_as_they_come_in_a_long_log(site):
    path, chatter = site.watched / "long/rank5.out", "step 1: loss 2.5\n" * 100_000
    write(path, chatter)
    for count in 2, 3:
        with path.open("a") as file:
            file.write(chatter + as_text(a=f"{count} KiB | avg 1 KiB") + "\n" + chatter)
        wait_for_totals(site, "long", {(5, "a"): (count, count * 1024)})


@pytest.mark.heavy
def test_a_watched_report_that_is_cut_or_added_to_counts_once(site):
    path = site.watched / "text/rank1.log"

    def report(count):
        return as_text(a=f"{count} (count {count})", b=f"{count} KiB | avg 1 KiB") + "\n"

    def expect(a, b):
        wait_for_totals(site, "text", {(1, "a"): (a, a), (1, "b"): (b, b * 1024)})

    write(path, report(20))
    expect(20, 20)
    write(path, report(30)[: report(30).index(" - b")])
    expect(30, 20)
    write(path, report(30))
    expect(30, 30)
    with path.open("a") as file:
        file.write("cleared\n" + report(2) + report(4) + "done\n")
    expect(34, 34)
    write(path.with_name("stats.json"), sent(1, 1))
    site.watcher.wait_for_output("stats.json: skipped: nothing tells whose statistics it holds")
    expect(34, 34)


@pytest.mark.heavy
def test_the_next_agent_goes_on_with_a_state_of_fixed_size(site, cluster):
    path, state = cluster.folder / "restarted/rank0.log", cluster.folder / "spool/watch/state"
    flags = ["--server", site.address, "--spool", cluster.folder / "spool", "--watch", path.parent]
    log, sizes = "", set()
    for counts, total in ([9], 9), ([3, 4], 13), (range(5, 200), 9 + 199):
        log += "".join(as_text(a=f"{n} (count {n})") + "\n" for n in counts)
        write(path, log)
        agent = cluster.start(BIN / "commwatch-agent", *flags)
        wait_for_totals(site, "restarted", {(0, "a"): (total, total)})
        wait_for(state.exists, "the state")
        assert agent.stop() == 0
        sizes.add(len(gzip.decompress(state.read_bytes())))
    assert len(sizes) == 1


@pytest.mark.heavy
def test_files_past_the_limit_wait_for_room(site, cluster):
    folder = cluster.folder / "crowded"
    paths = [write(folder / f"rank{rank}.json", sent(1, 1)) for rank in range(3)]
    flags = ["--server", site.address, "--spool", cluster.folder / "spool", "--watch", folder]
    agent = cluster.start(BIN / "commwatch-agent", *flags, "--watch-limit", 3)
    agent.wait_for_output("hold more than 3 files and folders")
    [left_out] = [path for path in paths if f"so {path} and" in agent.output()]
    wait_for(lambda: len(totals(site, "crowded")) == 2, "the files that have room")
    next(path for path in paths if path != left_out).unlink()
    wait_for(lambda: len(totals(site, "crowded")) == 3, "the last file")


def start_python(site, job, script, *args, **env):
    here = Path(__file__).parent
    env |= {"COMMWATCH_JOB": job, "COMMWATCH_RINGS": site.watcher.rings}
    env |= {"PYTHONPATH": f"{LIB / 'python'}:{here}"}
    prelude = "import commwatch.counters as counters\nfrom statistics_files import Statistics\n"
    return site.start(
        sys.executable, "-Wignore::DeprecationWarning", "-c", prelude + script, *args, env=env
    )


def run_python(site, job, script, status=0, **env):
    process = start_python(site, job, script, **env)
    assert process.popen.wait(timeout=60) == status, process.output()
    return process.output()


STEADY = """
import pathlib, sys, time
began = time.monotonic()
statistics = Statistics()
counters.sample(statistics, 0.05)
counters.sample(lambda: {"steady": 1000 * (time.monotonic() - began)}, 0.05)
while not pathlib.Path(sys.argv[1]).exists():
    time.sleep(0.02)
statistics.add_stat("shuffle-payload-send", 2**40 + 1)
assert "torch" not in sys.modules
"""


def test_rates_appear_while_a_process_runs_and_its_last_sample_when_it_ends(site, tmp_path):
    process = start_python(site, "live", STEADY, tmp_path / "stop", RANK=3, WORLD_SIZE=4)

    def has_the_rate():
        done = site.client.run("counters", "live", "--rates", "--format", "json", status=None)
        rows = json.loads(done.stdout) if done.returncode == 0 else []
        return any(row["value_per_s"] == pytest.approx(1000, rel=0.05) for row in rows)

    wait_for(has_the_rate, "a rate of 1,000 a second")
    assert process.popen.poll() is None
    (tmp_path / "stop").touch()
    assert (process.popen.wait(timeout=60), process.output()) == (0, "")
    exact = (1, 2**40 + 1)
    wait_for(lambda: totals(site, "live").get((3, "shuffle-payload-send")) == exact, "the last")


SEVERAL = """
first, second, third = Statistics(), Statistics(), Statistics()
first.add_stat("a", 100), first.add_stat("a", 100), second.add_stat("a", 10)
samplers = [counters.sample(each, 1000, rank=0) for each in (first, second, first)]
for sampler in 3 * samplers:
    sampler.now()
for sampler in samplers:
    sampler.stop()
with counters.sample(first, 1000, rank=0):
    first.add_stat("a", 100)
with counters.sample(third, 1000, rank=0):
    for _ in range(4):
        third.add_stat("a", 1000)
"""


def test_several_sources_of_one_name_add_up_and_each_counts_once(site):
    assert run_python(site, "several", SEVERAL) == ""
    wait_for_totals(site, "several", {(0, "a"): (3 + 1 + 4, 300 + 10 + 4000)})


AWKWARD = """
import multiprocessing, os, sys
statistics = Statistics()
sampler = counters.sample(statistics, 1000, rank=1)
statistics.add_stat("a", 5), statistics.add_stat("b", 1), statistics.add_stat("b", 1)
sampler.now()
statistics.clear()
statistics.add_stat("a", 7), statistics.add_stat("a", 7), statistics.add_stat("b", 1)

if not (child := os.fork()):
    statistics.add_stat("a", 1000)
    sampler.now()
    sys.exit(0)
assert os.waitpid(child, 0)[1] == 0

def work():
    own = {}
    counters.sample(own, 1000, rank=2)
    own["late"] = (1, 2, 2)
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start(), worker.join()

level = {"level": 8, "word": "many", "pair": (2, 6)}
with counters.sample(level, 1000, rank=1, gauges=["level"]):
    level["level"] = 2
counters.sample(lambda: 1 / 0, 1000, rank=1)
counters.sample(object(), "soon").stop()
"""


@pytest.mark.heavy
def test_the_helper_survives_resets_forks_and_faults(site):
    said = run_python(site, "awkward", AWKWARD).splitlines()
    assert all(line.startswith("commwatch: warning: counters: ") for line in said)
    for line, words in zip(said, ["word is left out", "ZeroDivision", "not sampled"], strict=True):
        assert words in line
    expected = {"a": (1 + 2, 5 + 14), "b": (2 + 1, 3), "level": (2, 10), "pair": (2, 6)}
    of_ranks = {(1, name): each for name, each in expected.items()} | {(2, "late"): (1, 2)}
    wait_for_totals(site, "awkward", of_ranks)


@pytest.mark.heavy
def test_the_documented_example_runs_and_ends_in_good_order(site):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/counters.md").read_text(), re.S)[1]
    script = f"statistics = Statistics()\n{example}\ntotals['cache-misses'] = 4\n"
    assert run_python(site, "example", script) == ""
    assert run_python(site, "off", script, COMMWATCH_DISABLE=1) == ""
    wait_for(lambda: (site.client.job("example") or {}).get("state") == "finished", "its end")
    assert totals(site, "example")[0, "cache-misses"] == (None, 4)
    assert site.client.job("off") is None
