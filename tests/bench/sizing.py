"""Holds the sizing formula of docs/operations.md against what simulated jobs take in a store."""

import json
import sys
import tempfile
from pathlib import Path

from programs import Row, aggregator, incidents, print_table, run

OP_BYTES, OTHER_BYTES = 9, 5  # Raw: an operation, and any other record.
KIND_BYTES, STEP_BYTES = 14, 18  # Rollups of a rank: a second of each kind of call, and a step.
SPARSE_OPS, SPARSE_FROM_S = 15, 70  # Then windows are eight times as wide.
TOLERANCE = 1.6

# With how many pairs of group and type a rank has, which follows from docs/simulator.md.
JOBS = {
    "8 ranks, 1 s steps": (7, "--dp 2 --steps 600 --step-us 1000000 --no-compute"),
    "64 ranks, with compute": (7, "--tp 8 --dp 4 --steps 200 --step-us 1000000"),
    "64 ranks, 0.1 s steps": (7, "--tp 8 --dp 4 --steps 600 --step-us 100000 --no-compute"),
    "32 ranks, with transfers": (
        7,
        "--tp 8 --steps 60 --step-us 2000000 --layers 8 --microbatches 8 --transfers",
    ),
    "64 ranks, FSDP": (3, "--tp 1 --pp 1 --dp 64 --fsdp --steps 60 --step-us 5000000 --layers 16"),
    "512 ranks": (7, "--tp 8 --pp 4 --dp 16 --steps 50 --step-us 2000000 --no-compute"),
}


def ask(address: str, *args: str) -> list[Row]:
    return list(json.loads(run("bin/commwatch", *args, "--server", address, "--format", "json")))


def measure(folder: Path, kinds: int, flags: str) -> list[float]:
    """Raw events and rollups in MB: by the formula, as counted, and in the store's files."""
    with aggregator(folder) as (_, address):
        truth_file = folder / "truth.json"
        run("test/commwatch-simulator", *flags.split(), "--server", address, "--truth", truth_file)
        incidents(address, "simulated")
        (held,) = ask(address, "storage")
        records = next(r["value"] for r in ask(address, "status") if r["name"] == "records_filed")
    truth = json.loads(truth_file.read_text())
    raw = OP_BYTES * truth["ops"] + OTHER_BYTES * max(0, records - truth["ops"])
    seconds = truth["duration_ns"] / 1e9
    ranks = len(truth["ranks"])
    if truth["ops"] < SPARSE_OPS * ranks * seconds:
        seconds -= max(0, seconds - SPARSE_FROM_S) * 7 / 8
    rollups = ranks * (KIND_BYTES * kinds * seconds + STEP_BYTES * truth["steps"])
    run(
        "bin/commwatch", "jobs", "--data", folder / "data"
    )  # Opening it empties the log into files.
    files = sum(path.stat().st_size for path in (folder / "data/db").glob("*.sst"))
    return [raw / 1e6, held["raw_mb"], rollups / 1e6, held["rollups_mb"], files / 1e6]


def main() -> None:
    rows = [["Size, MB", "raw: formula", "counted", "rollups: formula", "counted", "all files"]]
    holds = True
    for name, (kinds, flags) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            figures = measure(Path(folder), kinds, flags)
        rows.append([name, *(f"{mb:.2f}" for mb in figures)])
        ratios = figures[0] / figures[1], figures[2] / figures[3]
        holds &= all(1 / TOLERANCE < ratio < TOLERANCE for ratio in ratios)
    print_table(rows)
    if not holds:
        sys.exit(f"the formula is off by more than a factor of {TOLERANCE}")


if __name__ == "__main__":
    main()
