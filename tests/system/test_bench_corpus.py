"""Real logs of nccl-tests, rccl-tests and OSU, against what their authors' output says."""

import csv
import itertools

import pytest
from bench_logs import System


def number(cell, kind=int):
    return None if cell == "-" else kind(cell)


def test_every_expected_run_is_found_without_any_hint(corpus, local):
    folder = corpus / "benchmarks"
    with (folder / "expected.tsv").open() as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    system = System(local, "all", None)
    said = system.import_paths(".", cwd=folder).stderr
    runs = {(run["file"].removeprefix("./"), run["run"]): run for run in system.view("runs")}
    results = {
        (file.removeprefix("./"), run): max(rows, key=lambda row: row["size_bytes"])
        for (file, run), rows in itertools.groupby(
            system.view("results"), lambda row: (row["file"], row["run"])
        )
    }
    assert len(lines) >= 60
    for line in lines:
        key = line["file"], int(line["run"])
        if line["status"] == "no-run":
            assert f"{line['file']}: no run" in said
            continue
        run, largest = runs.pop(key), results.get(key)
        is_knowable = line["named_in_log"] == "yes" or largest
        expected = {
            "suite": line["suite"],
            "collective": line["collective"] if is_knowable else None,
            "status": line["status"],
            **{name: number(line[name]) for name in ("ranks", "hosts", "groups", "rows")},
        }
        assert {name: run[name] for name in expected} == expected, key
        assert (largest and largest["size_bytes"]) == number(line["largest_size"]), key
        if largest:
            assert largest["latency_s"] == pytest.approx(float(line["inplace_us"]) / 1e6), key
            busbw = number(line["inplace_busbw"], float)
            assert largest["busbw_gb_s"] == (busbw and pytest.approx(busbw, abs=0.005)), key
        # Only -J and OSU say how the ranks' times were combined.
        says_how = line["suite"] == "osu" or line["file"].startswith("made-up/nccl-v")
        assert (run["aggregation"] is not None) == says_how, key
    assert not runs
    assert runs_of(system, "mask-0x1-384n")["mask"] == "0x1"
    assert runs_of(system, "split-or")["mask"] is None
    assert runs_of(system, "alps-allreduce/n002")["environment"]["NCCL_NET"] == "AWS Libfabric"
    assert runs_of(system, "no-group")["versions"]["rocm"] == "6.4.2.0-120-e7d83f5"


def runs_of(system, part):
    (run,) = (run for run in system.view("runs") if part in run["file"])
    return run
