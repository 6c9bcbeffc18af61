"""Names that would act on a terminal or a spreadsheet, in every view and format."""

import contextlib
import csv
import io
import json
import re

import pytest
from harness import BIN, Cluster, commwatch, wait_for
from locks import Caller
from planted import record, transfer
from terminals import ENTER, Terminal
from troubles import hang, store, training

CONTROLS = "\x07\x08\x1b\x7f\x85\x9b\u202e\u2028"
JOB = f"=job{CONTROLS}]0;x"
OTHER = f"@other{CONTROLS}[2J"


def hostile(lines):
    def name(text):
        return f"+{text}\x1b[8m{CONTROLS}"

    for line in lines:
        yield (
            line
            | {key: name(line[key]) for key in ("host", "group", "role") if key in line}
            | {
                key: name(key)
                for key in {
                    "rank": ["pod", "device_uuid", "collector"],
                    "op": ["name", "algorithm", "dtype"],
                    "transfer": ["name", "link", "transport"],
                    "compute": ["name"],
                    "heartbeat": ["stack"],
                }.get(line["type"], [])
            }
        )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("names"))) as cluster:
        aggregator = cluster.aggregator()
        more = [transfer(0, 0, 85, 95, 1, 4096), record("compute", 0, 0, 80)]
        slow = training([0] * 20 + [100] * 30)
        store(aggregator.client, cluster.folder, JOB, hostile(slow + more))
        store(aggregator.client, cluster.folder, OTHER, hostile(hang()))
        yield aggregator


def views():
    listing = commwatch("help").stdout.split("Views\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\S+)", listing, re.M)


def command_lines(served):
    incidents = [row["id"] for row in served.client.view("incidents")]
    assert len(incidents) == 2
    for view in views():
        usage = commwatch("help", view).stdout.splitlines()[0]
        if view == "compare":
            yield [view, JOB, OTHER]
        elif view == "evidence":
            yield from ([view, incident] for incident in incidents)
        elif "JOB" in usage:
            yield from ([view, job] for job in (JOB, OTHER))
        else:
            yield [view]


def assert_harmless(text, where):
    assert not set(text) & set(CONTROLS), where


@pytest.mark.heavy
def test_every_view_keeps_names_as_text(served):
    shown = ""
    for words in command_lines(served):
        for form in "table", "json", "csv":
            done = served.client.run(*words, "--format", form)
            assert_harmless(done.stdout + done.stderr, (words, form))
            shown += done.stdout
        for row in csv.reader(io.StringIO(done.stdout)):
            formulas = [cell for cell in row if re.match(r"\s*([=+@]|-\D)", cell)]
            assert not formulas, words
    assert r"+node-1\x1b[8m\x07" in shown and r"'=job\x07\x08\x1b\x7f\u0085" in shown


def test_json_and_exports_give_the_name_itself(served):
    assert {row["job"] for row in served.client.view("jobs")} == {JOB, OTHER}
    export = served.client.run("export", JOB).stdout
    assert_harmless(export, "export")
    hosts = {json.loads(line).get("host") for line in export.splitlines()}
    assert f"+node-1\x1b[8m{CONTROLS}" in hosts
    trace = served.client.run("timeline", JOB, "--format", "chrome")
    assert_harmless(trace.stdout + trace.stderr, "trace")


def test_top_errors_logs_and_http_keep_names_as_text(served):
    command = [BIN / "commwatch", "top", *served.client.where, "--interval", 0.1]
    with contextlib.closing(Terminal(*command, size=(40, 200))) as top:
        top.wait_for(r"=job\\x07")
        before = top.text()
        top.type(ENTER)
        wait_for(lambda: top.text() != before and "node-" in top.text(), "the details")
        assert_harmless(top.written.decode().replace("\x1b[", ""), "top")
        assert b"\x1b[8m" not in top.written
    assert_harmless(served.client.run("report", JOB + "x", status=1).stderr, "error")
    assert_harmless(served.output(), "log")
    for path in "/api/v1/incidents", "/api/v1/ops?job=%1B%C2%9B", "/%1B%C2%9B", "/metrics":
        assert_harmless(Caller().get(served.http, path).text, path)
