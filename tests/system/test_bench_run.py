"""`bench run` on real MPI ranks, and its log through to the report."""

import re
import subprocess

import pytest
from acceptance import CASES, bench, notes, rows
from bench_logs import GIB, KIB
from harness import BIN, MPIRUN, TEST, commwatch, environment

QUICK = ("--iterations", 1, "--warmups", 0)


def launched(mpi, ranks, *args, status=0, **variables):
    """The log of `bench run` under a launcher. The variables are for the ranks alone."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = [*MPIRUN[mpi], "-np", ranks, "env", *settings, BIN / "commwatch", "bench", "run"]
    done = subprocess.run(
        list(map(str, [*command, *args])),
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def spoilt(rank, *args, **variables):
    preload = TEST / "libspoil-openmpi.so"
    return launched("openmpi", 4, *args, LD_PRELOAD=preload, SPOIL_RANK=rank, **variables)


def test_four_ranks_with_both_masks_through_import_coverage_compare_and_report(local, tmp_path):
    log = tmp_path / "host.log"
    sizes = ("--sizes", "4K,32G", "--memory", "1G", "--iterations", 10)
    commwatch("bench", "run", "--ranks", 4, *sizes, "--output", log)
    bench(local, "import", log, "--system", "laptop")
    runs = rows(local, "runs", "laptop")
    assert {(run["suite"], run["ranks"], run["hosts"], run["status"]) for run in runs} == {
        ("commwatch", 4, 1, "ok")
    }

    results = {
        (r["collective"], r["dtype"], r["mask"]): r for r in rows(local, "results", "laptop")
    }
    cases = [(collective, dtype) for collective in CASES for dtype in CASES[collective]]
    assert set(results) == {(*case, mask) for case in cases for mask in ("0x0", "0x1")}
    for (collective, _, mask), result in results.items():
        groups, ranks = (1, 4) if mask == "0x0" else (2, 2)
        assert (result["memory"], result["aggregation"]) == ("host-memory", "max")
        assert (result["size_bytes"], result["wrong"]) == (4 * KIB, 0)
        assert len(result["group_latencies_s"]) == groups
        assert result["latency_s"] == max(result["group_latencies_s"]) > 0
        factor = (2 if collective == "all_reduce" else 1) * (ranks - 1) / ranks
        busbw = 4 * KIB / result["latency_s"] / 1e9 * factor
        assert result["busbw_gb_s"] == pytest.approx(busbw, rel=1e-2, abs=1e-4)

    assert {cell["status"] for cell in rows(local, "coverage", "laptop")} == {"missing"}
    for cell in rows(local, "coverage", "laptop", "--memory", "host"):
        assert (cell["status"] == "met") == (cell["size"] == "4 KiB")
        assert ("does not fit in memory" in (cell["reason"] or "")) == (cell["size"] == "32 GiB")

    compared = rows(local, "compare", "laptop")
    assert sorted((row["collective"], row["dtype"]) for row in compared) == sorted(cases)
    for row in compared:
        single, split = (
            results[row["collective"], row["dtype"], mask]["latency_s"] for mask in ("0x0", "0x1")
        )
        assert row["speedup"] == pytest.approx(single / split)
        assert row["change_percent"] == pytest.approx(100 * (split - single) / single)

    report = tmp_path / "laptop.md"
    bench(local, "report", "laptop", "--output", report)
    document = report.read_text()
    assert "host-memory" in document and "6 of 80 met" in document and "Open MPI" in document
    for dtype in CASES["all_reduce"]:
        cells = re.search(rf"^\| {dtype} \| 4 KiB \| (\S+) \| (\S+) \|", document, re.MULTILINE)
        measured = [results["all_reduce", dtype, mask]["latency_s"] for mask in ("0x0", "0x1")]
        assert list(map(float, cells.groups())) == pytest.approx(measured, rel=1e-3)


def test_a_planted_wrong_bit_is_caught_in_every_collective_and_type(local, tmp_path):
    log = tmp_path / "spoilt.log"
    said = spoilt(3, "--sizes", "40K", *QUICK, "--output", log, status=1)
    assert "wrong values: 20" in said
    assert re.findall(r"Wrong values on rank (\d+) .*: (\d+)", log.read_text()) == [("3", "1")] * 20
    bench(local, "import", log, "--system", "bad")
    assert [run["status"] for run in rows(local, "runs", "bad")] == ["wrong-values"] * 20


def test_the_time_is_that_of_the_slowest_rank_in_any_group():
    only = ("--collectives", "all_gather", "--types", "float", "--sizes", "4K", "--masks", "0x1")
    log = spoilt(3, *only, *QUICK, SPOIL_SLEEP_MS=100)
    times = dict(re.findall(r"group=(\d+) ranks=2 time_us=(\S+)", log))
    assert set(times) == {"0", "1"} and float(times["1"]) >= 100_000
    assert re.search(r" -1 +(\S+)", log)[1] == max(times.values(), key=float)


def test_sizes_are_skipped_by_name_counting_all_ranks_of_the_host():
    """Three ranks with a buffer and a copy each need 6 MiB for 1 MiB."""
    only = ("--collectives", "alltoall", "--types", "half", "--masks", "0", *QUICK)
    sizes = ("--sizes", "32,1M:2M,8G", "--memory", "7M", "--max-size", "4G")
    log = launched("openmpi", 3, *only, *sizes)
    small, large, beyond = notes(log, "skipped")
    assert small.endswith("32 is too small to share among 3 ranks")
    assert re.search(r"2M does not fit in memory: the 3 ranks on \S+ need 12.0 MiB", large)
    assert beyond.startswith(f"size={8 * GIB} ") and beyond.endswith("8G is above --max-size")
    assert re.findall(r"^ +(\d+) +(\d+) +half", log, re.MULTILINE) == [("1048560", "174760")]


@pytest.mark.heavy
@pytest.mark.parametrize("has_launcher", [True, False])
def test_mpich(has_launcher):
    args = ("--sizes", "20K", "--types", "bfloat16", "--masks", "0", *QUICK)
    if has_launcher:
        log = launched("mpich", 2, *args)
    else:
        log = commwatch("bench", "run", "--ranks", 2, "--mpi", "mpich", *args).stdout
    assert "mpi=MPICH" in log and notes(log, "ranks") == ["2"] * 4
    assert notes(log, "exit-status") == ["0"] * 4 and len(notes(log, "group-time")) == 4


def test_processes_that_mpi_leaves_apart_are_no_result():
    said = launched("mpich", 1, "--mpi", "mpich", status=1, OMPI_COMM_WORLD_SIZE=4)
    assert "cannot join them" in said and "Collective test" not in said


def test_commwatch_itself_needs_no_mpi_and_says_what_is_missing(tmp_path):
    assert "mpi" not in subprocess.check_output(["ldd", BIN / "commwatch"], text=True)
    said = commwatch("bench", "run", "--ranks", 2, env={"PATH": tmp_path}, status=1).stderr
    assert "the mpirun of Open MPI is not in PATH" in said and "the mpiexec of MPICH" in said
    assert "--ranks N" in commwatch("bench", "run", status=2).stderr
    assert "--sizes" in commwatch("bench", "run", "--ranks", 2, "--sizes", "big", status=2).stderr
