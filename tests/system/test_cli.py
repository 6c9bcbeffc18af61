"""The command line's modes, formats, import, export and analyze. test_cli_run.py has `run`."""

import csv
import gzip
import io
import json
import os
import pty
import re
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BIN, Client, commwatch, environment, wait_for, write_events

MS = 1_000_000


def all_reduces(ranks=4, count=10, group="dp"):
    """Rank 1 arrives 8 ms late at each 10 ms all-reduce. Hosts have half the ranks each."""
    yield {"type": "group", "group": group, "role": "dp", "ranks": list(range(ranks))}
    for rank in range(ranks):
        yield {"type": "rank", "rank": rank, "host": f"node-{2 * rank // ranks}"}
        for seq in range(count):
            end = (seq + 1) * 20 * MS
            yield {
                "type": "op",
                "rank": rank,
                "group": group,
                "seq": seq,
                "op": "all_reduce",
                "bytes": 4_000_000,
                "start_ns": end - (2 if rank == 1 else 10) * MS,
                "end_ns": end,
            }


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "events.jsonl", all_reduces())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A local store with the jobs llama (4 ranks) and wide (64 ranks), for reading."""
    folder = tmp_path_factory.mktemp("stored")
    client = Client("--data", folder / "store")
    for job, records in [("llama", all_reduces()), ("wide", all_reduces(64, 100))]:
        client.run("import", write_events(folder / job, records), "--job", job)
    return client


def start(*args, **options):
    env = environment(**options.pop("env", {}))
    return subprocess.Popen([BIN / "commwatch", *map(str, args)], env=env, **options)


def job_names(*args, **options):
    answer = commwatch("jobs", "--format=json", *args, **options)
    return [row["job"] for row in json.loads(answer.stdout)]


def test_every_listed_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z][a-z-]+)  ", commwatch("--help").stdout, re.MULTILINE)
    assert {"jobs", "matrix", "slow-cards", "run", "import", "export", "analyze"} <= set(commands)
    for name in commands:
        text = commwatch(name, "--help").stdout
        assert text == commwatch("help", name).stdout
        assert f"commwatch {name}" in text.split("Examples")[1]
    assert re.fullmatch(r"commwatch \d+\.\d+\.\d+\n", commwatch("--version").stdout)
    assert "usage:" in commwatch(status=2).stderr


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["matrx", "llama"], 2, "did you mean 'matrix'"),
        (["matrix", "llama", "--gruop", "dp"], 2, "did you mean '--group'"),
        (["matrix", "llama", "--step", "soon"], 2, "soon"),
        (["matrix", "llama", "--server", "127.0.0.1:1"], 2, "not both"),
        (["import", "events.jsonl"], 2, "--job"),
        (["matrix", "lama"], 1, "did you mean 'llama'"),
        (["matrix", "llama", "--group", "dq"], 1, "did you mean 'dp'"),
        (["export", "lama"], 1, "did you mean 'llama'"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(stored, args, status, words):
    done = stored.run(*args, "--format=json", status=status)
    assert words in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_flags_and_variables_choose_the_place(cluster, stored, events, tmp_path):
    server = cluster.aggregator()
    server.client.run("import", events, "--job", "remote")
    home = {"XDG_DATA_HOME": tmp_path / "share"}
    commwatch("import", events, "--job", "default", env=home)
    data = home | {"COMMWATCH_DATA": stored.where[1]}
    both = data | {"COMMWATCH_SERVER": server.address}

    assert job_names(env=home) == job_names("--data", tmp_path / "share/commwatch") == ["default"]
    assert sorted(job_names(env=data)) == ["llama", "wide"]
    assert job_names(env=both) == job_names("--server", server.address, env=data) == ["remote"]
    assert sorted(job_names(*stored.where, env=both)) == ["llama", "wide"]
    assert job_names("--data", tmp_path / "data") == ["remote"], "by the aggregator's socket"


def test_a_query_creates_no_store(tmp_path):
    for folder in (tmp_path / "mistyped", tmp_path):
        client = Client("--data", folder)
        assert "no store" in client.run("jobs").stderr
        assert client.view("jobs") == []
        assert "no store" in client.run("report", "llama", status=1).stderr
        assert "no store" in client.run("export", "llama", status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_an_unusable_place_gets_one_message(events):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        for flag, place in [("--server", address), ("--data", f"{events}/store")]:
            for args in (["jobs"], ["import", events, "--job", "j"], ["export", "j"]):
                done = commwatch(*args, flag, place, status=1)
                assert place in done.stderr
                assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_concurrent_calls_on_one_store_all_succeed(local, events):
    def work(index):
        imported = local.run("import", events, "--job", f"job-{index}")
        assert "warning" not in imported.stderr
        assert len(local.view("ops", f"job-{index}")) == 40
        return local.run("export", f"job-{index}").stdout.count('"type":"op"')

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == [40] * 12
    assert [row["ops"] for row in local.view("jobs")] == [40] * 12


def test_an_import_takes_the_store_over_from_a_killed_owner(cluster, tmp_path):
    owner = cluster.aggregator()
    client = Client("--data", tmp_path / "data")
    lines = write_events(tmp_path / "events", all_reduces(4, 1000)).read_bytes()
    with start("import", "-", "--job", "j", *client.where, stdin=subprocess.PIPE) as importing:
        importing.stdin.write(lines[:-1000])  # More than a pipe holds: it has connected by now.
        owner.stop(signal.SIGKILL)
        importing.communicate(lines[-1000:], timeout=60)
    assert importing.returncode == 0
    assert client.job("j")["ops"] == 4000


def test_the_formats_agree(stored):
    rows = stored.view("op-stats", "llama")
    assert [row["total_us"] for row in rows] == [100_000, 20_000, 100_000, 100_000]
    parsed = list(
        csv.DictReader(io.StringIO(stored.run("op-stats", "llama", "--format=csv").stdout))
    )
    assert [list(row) for row in parsed] == [list(row) for row in rows]
    assert [float(row["total_us"]) for row in parsed] == [row["total_us"] for row in rows]
    names, units, *lines = stored.run("op-stats", "llama").stdout.splitlines()
    end = names.index("total") + len("total")
    assert units[:end].endswith(" us")
    assert lines[1][:end].endswith(" 20000.0")
    assert re.search(r"\n    \S.*: difference 8", stored.run("slow-cards", "llama").stdout)


def test_the_heat_map_fits_the_terminal(stored):
    small = stored.run("matrix", "llama").stdout
    assert "~60.000" in small, "a ring of 4 sends 1.5 times each of ten 4 MB buffers"
    assert "Assumed pattern" in small
    folded = stored.run("matrix", "wide", env={"COLUMNS": 80}).stdout
    assert "Folded by host" in folded
    assert "Folded" not in stored.run("matrix", "wide", env={"COLUMNS": 140}).stdout
    assert stored.run("matrix", "llama", "--list").stdout.split()[:2] == ["src", "dst"]


@pytest.mark.parametrize(
    ("args", "env", "coloured"),
    [
        ([], {"NO_COLOR": ""}, True),
        ([], {"NO_COLOR": "1"}, False),
        (["--color=always"], {"NO_COLOR": "1"}, True),
        (["--color=never"], {"NO_COLOR": ""}, False),
    ],
)
def test_colour_on_a_terminal(stored, args, env, coloured):
    screen, terminal = pty.openpty()
    env = env | {"TERM": "xterm"}
    assert start("matrix", "llama", *stored.where, *args, stdout=terminal, env=env).wait() == 0
    assert (b"\033[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("command", ["ops", "export"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(stored, command):
    args = (command, "wide", *stored.where)
    with start(*args, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as headed:
        assert headed.stdout.readline()
        headed.stdout.close()
        assert (headed.stderr.read(), headed.wait()) == (b"", 0)
    with open("/dev/full", "w") as full, start(*args, stdout=full, stderr=subprocess.PIPE) as done:
        assert b"No space left" in done.stderr.read()
        assert done.wait() == 1


def test_hostile_names_stay_text(local, tmp_path):
    name = "=cmd()\033[2J\u009b\u202e"
    path = write_events(tmp_path / "events", all_reduces(group=name))
    shown = [local.run("import", path, "--job", name), local.run("report", name + "x", status=1)]
    for view in ("groups", "slow-cards", "report"):
        shown += [local.run(view, name, "--format", form) for form in ("table", "csv")]
    for done in shown:
        assert not re.search("[\033\u009b\u202e]", done.stdout + done.stderr)
    assert "\n'=cmd()" in local.run("jobs", "--format=csv").stdout
    assert local.view("groups", name)[0]["group"] == name


def test_import_keeps_what_it_can(local, events, tmp_path):
    with events.open("a") as file:
        file.write("{not json\n")
    done = local.run("import", events, "--job", "j")
    assert f"{events}:46:" in done.stderr
    assert "skipped 1" in done.stderr
    assert done.stdout == ""

    done = local.run("import", tmp_path / "missing", events, "--job", "k", status=1)
    assert "missing" in done.stderr
    assert local.job("k")["ops"] == 40

    (tmp_path / "empty").mkdir()
    local.run("import", tmp_path / "empty", "--job", "none", status=1)
    assert local.job("none") is None


def test_attempts_follow_the_token(local, events, tmp_path):
    local.run("import", events, "--job", "j")
    local.run("import", events, "--job", "j")
    rerun = write_events(tmp_path / "rerun", all_reduces(count=3))
    local.run("import", rerun, "--job", "j", "--attempt-token", "rerun")
    first = min(row["attempt"] for row in local.view("attempts", "j"))
    assert local.run("export", "j").stdout.count('"type":"op"') == 12
    assert local.run("export", "j", "--attempt", first).stdout.count('"type":"op"') == 40


def test_an_export_comes_back_the_same(stored, local, tmp_path):
    packed = tmp_path / "llama.jsonl.gz"
    assert stored.run("export", "llama", "--output", packed).stdout == ""
    assert gzip.decompress(packed.read_bytes()).decode() == stored.run("export", "llama").stdout
    local.run("import", packed, "--job", "llama")
    for view in ("op-stats", "matrix", "durations", "slow-cards"):
        assert local.view(view, "llama") == stored.view(view, "llama")


def test_a_failed_export_leaves_the_old_file_alone(cluster, tmp_path):
    client = cluster.aggregator().client
    client.run("import", write_events(tmp_path / "events", all_reduces(4, 500)), "--job", "j")
    old = tmp_path / "out" / "j.jsonl"
    old.parent.mkdir()
    old.write_text("old")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    client.run("export", "unknown", "--output", old, status=1)
    done = client.run("export", "j", "--output", old, status=1, preexec_fn=limit_files)
    assert "File too large" in done.stderr
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_analyze_reports_and_keeps_nothing(events, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {"TMPDIR": scratch, "XDG_DATA_HOME": scratch, "COMMWATCH_SERVER": "127.0.0.1:1"}
    heading, verdict, *_ = commwatch("analyze", events, env=env).stdout.splitlines()
    assert heading == "VERDICT"
    assert "rank 1" in verdict.lower()
    assert commwatch("analyze", tmp_path / "missing", env=env, status=1).stdout == ""
    assert list(scratch.iterdir()) == []

    with start("analyze", "-", env=env, stdin=subprocess.PIPE) as waiting:
        wait_for(lambda: list(scratch.glob("*/*")), "the scratch store")
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait(timeout=60) == -signal.SIGINT
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["mat"], ["matrix"]),
        (["matrix", "--val"], ["--value"]),
        (["matrix", "--value", "b"], ["bandwidth"]),
        (["matrix", "ll"], ["llama"]),
        (["help", "exp"], ["export"]),
        (["incidents", "--fol"], ["--follow"]),
        (["top", "--int"], ["--interval"]),
        (["analyze", "--ex"], ["--exit-code"]),
        (["compare", "llama", "ll"], ["llama"]),
        (["durations", "llama", "--baseline", "ll"], ["llama"]),
        (["timeline", "--format", "ch"], ["chrome"]),
        (["timeline", "--clocks", "r"], ["raw"]),
    ],
)
def test_bash_completes(stored, words, expected):
    script = """source <("$0" completion bash)
        COMP_WORDS=("$0" "$@") COMP_CWORD=$#
        _commwatch "$0" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, BIN / "commwatch", *stored.where, *words]
    assert subprocess.check_output(command, env=environment(), text=True).split() == expected
