"""The daemons' flags, variables and configuration file, and their logs."""

import json
import re
import subprocess
from datetime import UTC, datetime

import pytest
from harness import BIN, environment

CLEAN = """# One file for every node.
log-level = warning

[agent]
server = monitor:7460
spool_size = 2GiB  # Of the root disk.
watch = /data/a:b
watch = "/data/with # in it"

[aggregator]
data = /var/lib/commwatch
"""

SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "indented": "".join(f"\t{line}  \n" for line in CLEAN.splitlines()),
    "from a web page": CLEAN.replace(" = ", "\xa0=\xa0").replace("7460", "7460\xa0"),
    "tight": CLEAN.replace(" = ", "="),
}


def check(program, *flags, status=0, **variables):
    done = subprocess.run(
        [BIN / f"commwatch-{program}", "--check-config", *flags],
        env=environment(**variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return done


def settings(done):
    """The values of each key, in order."""
    found = {}
    for key, value in re.findall(r"""^(\S+) = ["'](.*)["']  # """, done.stdout, re.M):
        found.setdefault(key, []).append(value)
    return found


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "commwatch.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(config, form):
    path = config(SAVED[form])
    done = check("agent", "--config", path)
    agent = settings(done)
    assert agent["server"] == ["monitor:7460"] and agent["spool-size"] == ["2GiB"]
    assert agent["watch"] == ["/data/a:b", "/data/with # in it"]
    assert f'spool-size = "2GiB"  # {path}:6\n' in done.stdout
    assert f'watch = "/data/a:b"  # {path}:7\n' in done.stdout
    aggregator = settings(check("aggregator", COMMWATCH_CONFIG=path))
    assert aggregator["data"] == ["/var/lib/commwatch"]
    assert aggregator["log-level"] == agent["log-level"] == ["warning"]


def test_a_flag_wins_over_its_variable_and_both_over_the_file(config):
    path = config("server = file:1\nnode = file\njob = file\nwatch = /file\n")
    variables = {"COMMWATCH_SERVER": "variable:1", "COMMWATCH_NODE": "variable"}
    done = check("agent", "--config", path, "--server=flag:1", COMMWATCH_WATCH="/a:/b", **variables)
    assert 'server = "flag:1"  # --server\n' in done.stdout
    assert 'node = "variable"  # COMMWATCH_NODE\n' in done.stdout
    assert 'spool-size = "1GiB"  # default\n' in done.stdout
    assert settings(done)["job"] == ["file"] and settings(done)["watch"] == ["/a", "/b"]


def test_what_is_printed_is_a_file_that_gives_the_same_settings(config):
    first = check("agent", "--server", "a:1", "--node", 'the "big" one', "--watch", "/it's #1")
    assert settings(first)["node"] == ['the "big" one']
    assert settings(check("agent", "--config", config(first.stdout))) == settings(first)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("server = a:1\r\n\r\nspool-sise = 1GB", ":3: unknown setting 'spool-sise'.*spool-size"),
        ("server = a:1\nspool-size = lots\n", ":2: spool-size: 'lots' is not a size"),
        ("server = a:1\nspool-size = 5kB\n", ":2: spool-size: '5kB' is less than the least, 1MB"),
        ("server =\n", ":1: server needs a value"),
        ("server = a:1\nwatch =\nwatch = /b\n", ":2: watch needs a value"),
        ("server: a:1\n", ":1: expected 'key = value'"),
        ('server = "a:1\n', ":1: a value that begins with a quote must end with it"),
        ("[agnet]\n", ":1: unknown section 'agnet'.*agent"),
        ("[agent\n", ":1: expected a heading"),
        ("config = other.conf\n", ":1: config is only a flag"),
        ("server = a:1\n".encode("utf-16"), " is not UTF-8 text"),
        (b"#" * (1 << 20) + b"\n", " is over the 1 MiB"),
    ],
    ids=range(12),
)
def test_an_error_names_the_file_the_line_and_the_cause(config, text, words):
    path = config(text)
    done = check("agent", "--config", path, status=2)
    assert re.fullmatch(f"commwatch-agent: error: {path}{words}.*\n", done.stderr)
    assert not done.stdout


def test_a_missing_file_is_an_error_and_a_check_creates_nothing(tmp_path):
    assert f"{tmp_path}/none" in check("agent", "--config", tmp_path / "none", status=1).stderr
    check("aggregator", "--data", tmp_path / "data")
    assert not list(tmp_path.iterdir())


def test_a_daemon_runs_from_a_file_and_logs_json(cluster, config):
    data = cluster.folder / "from the file"
    path = config(f"data = {data}\nlisten = 127.0.0.1:0\nhttp = off\nlog-format = json\n")
    aggregator = cluster.start(BIN / "commwatch-aggregator", "--config", path)
    aggregator.wait_for_output("listening on")
    assert aggregator.stop() == 0 and (data / "FORMAT").exists()
    last = [json.loads(line) for line in aggregator.output().splitlines()][-1]
    assert abs((datetime.now(UTC) - datetime.fromisoformat(last.pop("time"))).total_seconds()) < 600
    assert last == {"level": "info", "program": "commwatch-aggregator", "message": "stopped"}


def test_a_level_hides_what_is_below_it_and_fields_stay_text(cluster):
    address = f'unix:{cluster.folder}/"no\x1b[2Jbody'
    agent = cluster.agent(address, "--log-level", "warning", "--log-format", "json")
    agent.wait_for_output("cannot reach")
    assert agent.stop() == 0 and "\x1b" not in agent.output()
    lines = [json.loads(line) for line in agent.output().splitlines()]
    assert {line["level"] for line in lines} == {"warning"}
    assert address in [line.get("peer") for line in lines]
