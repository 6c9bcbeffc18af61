"""Compares `commwatch import` with msprof-analyze's cluster analysis, on one synthetic capture.

CPU time is what the kernel reports for all of a command's processes. Memory is the peak of their
summed proportional set sizes, so that pages which forked workers share count once, and at least
the peak resident size of the largest process, which sampling could miss.
"""

import argparse
import json
import math
import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from glob import glob
from importlib import metadata
from pathlib import Path

from ascend_capture import SPLIT, write_capture
from programs import OUT, print_table, run

AIMS = 1 / 15, 1 / 5
SAMPLE_S = 0.05
OUR_RUNS = 3
COLUMNS = ["elapsed_ms", "transit_ms", "wait_ms", "sync_ms"]

Totals = dict[int, list[float]]  # For each rank, in the order of COLUMNS.


class NotMeasuredError(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    memory: int
    wall_s: float


def tree_memory(pid: int) -> int:
    total = 0
    with suppress(OSError, IndexError):  # It has just ended.
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(tree_memory(int(child)) for child in children.read_text().split())
        sizes = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total += int(sizes.partition("\nPss:")[2].split()[0]) * 1024
    return total


def measure(command: Sequence[object], log: Path) -> Cost:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("COMMWATCH_")}
    started = time.monotonic()
    with log.open("w") as file:
        try:
            process = subprocess.Popen(list(map(str, command)), env=clean, stdout=file, stderr=file)
        except OSError as error:
            raise NotMeasuredError(f"{command[0]}: {error.strerror}") from error
    peak = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, tree_memory(process.pid))
        time.sleep(SAMPLE_S)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise NotMeasuredError(f"{command[0]} ended with {process.returncode}: {last_line(log)}")
    memory = max(peak, usage.ru_maxrss * 1024)
    return Cost(usage.ru_utime + usage.ru_stime, memory, time.monotonic() - started)


def measure_import(path: Path, folder: Path) -> Cost:
    """The run of median CPU time, each into a new `folder`/store. The last one's store stays."""
    store = folder / "store"
    command = [OUT / "bin/commwatch", "import", path, "--job", "bench", "--data", store]
    costs = []
    for _ in range(OUR_RUNS):
        shutil.rmtree(store, ignore_errors=True)
        try:
            costs.append(measure(command, folder / "ours.log"))
        except NotMeasuredError as error:
            raise SystemExit(error) from error
    return sorted(costs, key=lambda cost: cost.cpu_s)[OUR_RUNS // 2]


def peer_name(package: str, program: Path) -> str:
    """With the version that is installed where `program` is."""
    folder = Path(shutil.which(program) or program).parent.parent
    found = metadata.distributions(name=package, path=glob(f"{folder}/lib/*/site-packages"))
    return next((f"{package} {each.version}" for each in found), package)


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]


def summed(rows: list[tuple[int, list[float]]]) -> Totals:
    totals: Totals = defaultdict(lambda: [0.0] * len(COLUMNS))
    for rank, figures in rows:
        totals[rank] = [a + b for a, b in zip(totals[rank], figures, strict=True)]
    return dict(totals)


def peer_text_totals(output: Path) -> Totals:
    groups = json.loads((output / "cluster_communication.json").read_text())
    return summed(
        [
            (int(rank), [info["Communication Time Info"][f"{n} Time(ms)"] for n in SPLIT[:4]])
            for steps in groups.values()
            for operators in steps.values()
            for name, ranks in operators.items()
            if name.startswith("Total Op Info")
            for rank, info in ranks.items()
        ]
    )


def peer_database_totals(output: Path) -> Totals:
    query = """SELECT rank_id, elapsed_time, transit_time, wait_time, synchronization_time
               FROM ClusterCommunicationTime WHERE hccl_op_name = 'Total Op Info'"""
    uri = (output / "cluster_analysis.db").as_uri() + "?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        return summed([(int(rank), figures) for rank, *figures in database.execute(query)])


def measure_peer(peer: Path, folder: Path, form: str) -> tuple[Cost, Totals]:
    command = [peer, "cluster", "-m", "all", "-d", folder / "capture", "-o", folder / "peer"]
    cost = measure([*command, "--force"], folder / "peer.log")
    read = peer_text_totals if form == "text" else peer_database_totals
    try:
        # In another process: a command that is started later would inherit this one's peak size.
        with multiprocessing.Pool(1) as pool:
            return cost, pool.apply(read, [folder / "peer/cluster_analysis_output"])
    except (OSError, sqlite3.Error) as error:
        raise NotMeasuredError(f"it gave no result: {last_line(folder / 'peer.log')}") from error


def measure_ours(folder: Path) -> tuple[Cost, Totals]:
    store = ["--data", folder / "store"]
    cost = measure_import(folder / "capture", folder)
    rows = json.loads(run("bin/commwatch", "durations", "bench", "--format", "json", *store))
    return cost, {row["rank"]: [row[column] for column in COLUMNS] for row in rows}


def agree(ours: Totals, theirs: Totals) -> bool:
    return ours.keys() == theirs.keys() and all(
        math.isclose(a, b, rel_tol=1e-6)
        for rank in ours
        for a, b in zip(ours[rank], theirs[rank], strict=True)
    )


def cost_row(name: str, cost: Cost) -> list[str]:
    figures = f"{cost.cpu_s:.2f}", f"{cost.memory / 1e6:,.0f}", f"{cost.wall_s:.2f}"
    return [name, *figures, f"{cost.cpu_s / cost.wall_s:.1f}"]


def print_costs(
    title: str, ours: Cost, peer: str, theirs: Cost | NotMeasuredError, aims: tuple[float, float]
) -> None:
    """`aims` are the shares of the peer's CPU time and memory."""
    cores = f"cores used of {len(os.sched_getaffinity(0))}"
    rows = [[title, "CPU s", "peak MB", "wall s", cores], cost_row("commwatch import", ours)]
    if isinstance(theirs, NotMeasuredError):
        print_table(rows)
        print(f"{peer}: not measured: {theirs}\n")
        return
    shares = ours.cpu_s / theirs.cpu_s, ours.memory / theirs.memory
    verdicts = (
        f"{aim:.3f}, {'met' if share < aim else 'MISSED'}"
        for share, aim in zip(shares, aims, strict=True)
    )
    rows += [
        cost_row(peer, theirs),
        ["ratio", *(f"{share:.3f}" for share in shares), "", ""],
        ["aim", *verdicts, "", ""],
    ]
    print_table(rows)


def compare(peer: Path, folder: Path, form: str, ranks: int, operators: int) -> None:
    write_capture(folder / "capture", form, ranks, operators)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    title = f"Ascend {form}, {ranks} ranks x {operators:,} operators, {size / 1e6:,.0f} MB"
    ours, our_totals = measure_ours(folder)
    name = peer_name("msprof-analyze", peer)
    try:
        theirs, their_totals = measure_peer(peer, folder, form)
    except NotMeasuredError as error:
        print_costs(title, ours, name, error, AIMS)
        return
    if not agree(our_totals, their_totals):
        raise SystemExit(f"{title}: the totals differ:\n{our_totals}\n{their_totals}")
    print_costs(title, ours, f"{name}, whose totals agree", theirs, AIMS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default="msprof-analyze", help="the program")
    parser.add_argument("--form", choices=["text", "db"], help="only this form of the capture")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the operators")
    args = parser.parse_args()
    for form in [args.form] if args.form else ["text", "db"]:
        with tempfile.TemporaryDirectory() as folder:
            compare(args.peer, Path(folder), form, 64, max(15, round(2000 * args.scale)))


if __name__ == "__main__":
    main()
