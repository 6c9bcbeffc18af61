"""Against RapidsMPF itself, whose Statistics needs no GPU. What it prints is what is expected."""

import json
import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.heavy

JOB = """
import json, pathlib, sys
from rapidsmpf.statistics import Formatter, Statistics
import commwatch.counters

statistics = Statistics(enable=True)
sampler = commwatch.counters.sample(statistics, 1000, rank=2)
for name, formatter, samples in [
    ("shuffle-payload-send", Formatter.Bytes, [2**40 + 1, 2**20, 77]),
    ("event-loop-total", Formatter.Duration, [90, 45.5]),
    ("written", Formatter.Bytes, [1536]),
    ("slept", Formatter.Duration, [2e-6, 3e-6]),
    ("cache", Formatter.HitRate, [1, 0, 1]),
    ("plain", Formatter.Default, [7, 1e6 / 3]),
]:
    statistics.add_report_entry(name, [name], formatter)
    for sample in samples:
        statistics.add_stat(name, sample)
parts = {"pack-bytes": 2**30, "pack-time": 0.125, "pack-stream-delay": 0.003}
statistics.add_report_entry("pack", list(parts), Formatter.MemoryThroughput)
for name, sample in [*parts.items()] * 2:
    statistics.add_stat(name, sample)

folder = pathlib.Path(sys.argv[1])
statistics.write_json(folder / "rank2.json")
(folder / "rank2.txt").write_text(statistics.report())
exact = {name: statistics.get_stat(name) for name in statistics.list_stat_names()}
(folder / "exact").write_text(json.dumps(exact))
"""


def entries(report):
    return re.findall(r"^ - .*", report, re.M)


def figures(client, job):
    rows = client.view("counters", job, "--rank", 2)
    return {row["name"]: {key: row[key] for key in ("count", "value", "max")} for row in rows}


def test_each_way_in_gives_what_the_library_says(local, tmp_path):
    if not (ROOT / ".venv/rapidsmpf/installed").exists():
        pytest.skip("RapidsMPF is not installed; './run heavy' does that")
    python = ROOT / ".venv/rapidsmpf/bin/python"
    done = local.run("run", "--job", "live", "--", python, "-c", JOB, tmp_path)
    assert "warning" not in done.stderr
    report = entries((tmp_path / "rank2.txt").read_text())
    assert len(report) == 7
    assert figures(local, "live") == json.loads((tmp_path / "exact").read_text())
    assert entries(local.run("counters", "live").stdout) == report

    local.run("import", tmp_path / "rank2.json", "--job", "json")
    assert figures(local, "json") == json.loads((tmp_path / "rank2.json").read_text())["statistics"]
    local.run("import", tmp_path / "rank2.txt", "--job", "text")
    assert entries(local.run("counters", "text").stdout) == report
