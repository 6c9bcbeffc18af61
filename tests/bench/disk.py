"""Measures the bytes on disk for each operation of real traces.

Each trace gets a store of its own. Once all is analysed and rolled up, the store is flushed and
compacted, and all its live files count. Two jobs are recorded now, through an agent, and the other
traces are captures in the folder that COMMWATCH_CORPUS names.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from live import Http
from paced_jobs import MELT, torch_python
from programs import OUT, aggregator, incidents, print_table, run

TARGET, INSPECTOR = 12, 440
ROLLUP_QUIET_S = 12
PARTS = "chunks", "matches", "rollups", "checkpoints"
SLOW_WORKER = "stragglers/slow-worker/events.jsonl.gz"
# Each has at least 2,000 operations, since an empty store takes some kilobytes.
CAPTURES = {
    "ByteDance, a slow worker": SLOW_WORKER,
    "ByteDance, uneven stages": "stragglers/stage-imbalance/events.jsonl.gz",
    "PyTorch's profiler on V100, with kernels": "pytorch/hta-v100-many-allreduce",
}
MPIRUN = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none -np 4"
MPIRUN += " --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"

Feed = Callable[[str], object]  # Sends the job "trace" to the aggregator at an address.


def record(command: list[str], text: str, address: str) -> None:
    watch = [str(OUT / "bin/commwatch"), "run", "--job", "trace", "--server", address, "--"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([*watch, *command], input=text, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr}")


def lammps(steps: int) -> Feed | None:
    command = [*MPIRUN.split(), "lmp", "-log", "none"]
    script = MELT.format(cells=8, heat=3.0, every=10) + f"run {steps}\n"
    return partial(record, command, script) if shutil.which("lmp") else None


def ddp(buckets: int, steps: int) -> Feed | None:
    script = Path(__file__).with_name("buckets_job.py")
    command = [torch_python(), "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--standalone", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command += [str(script), str(buckets), str(steps)]
    return partial(record, command, "") if shutil.which(torch_python()) else None


def capture(path: str) -> Feed | None:
    corpus = os.environ.get("COMMWATCH_CORPUS")
    command = "bin/commwatch", "import", f"{corpus}/{path}", "--job", "trace", "--server"
    return partial(run, *command) if corpus and Path(corpus, path).exists() else None


def by_the_second(path: str) -> Feed | None:
    """In parts as an agent would send them, none of which shows by itself how busy the job is."""
    if not capture(path):
        return None

    def feed(address: str) -> None:
        parts = defaultdict(list)
        with gzip.open(Path(os.environ["COMMWATCH_CORPUS"], path)) as lines:
            for line in lines:
                parts[json.loads(line).get("end_ns", 0) // 10**9].append(line)
        with tempfile.TemporaryDirectory() as folder:
            for second, part in parts.items():
                Path(folder, f"{second:012}.jsonl").write_bytes(b"".join(part))
            run("bin/commwatch", "import", folder, "--job", "trace", "--server", address)

    return feed


def measure(name: str, feed: Feed | None) -> list[str]:
    if not feed:
        return [name, *["-"] * (len(PARTS) + 4), "not measured"]
    with tempfile.TemporaryDirectory() as folder:
        with aggregator(Path(folder)) as (_, address):
            feed(address)
            incidents(address, "trace")
            time.sleep(ROLLUP_QUIET_S)
            http = Http(Path(folder))
            (job,) = http.rows("jobs")
            records = next(r["value"] for r in http.rows("status") if r["name"] == "records_filed")
        sizes = json.loads(run("test/weigh-store", Path(folder, "data")))
    ops, total = job["ops"], sum(sizes.values())
    parts = [sizes[part] for part in PARTS]
    figures = (f"{size / ops:.1f}" for size in (*parts, total - sum(parts), total))
    holds = "yes" if total / ops <= TARGET else "NO"
    return [name, f"{ops:,}", f"{records / ops:.1f}", *figures, holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the jobs' steps")
    scale = parser.parse_args().scale
    jobs = {
        "LAMMPS, 4 ranks": lammps(round(10_000 * scale)),
        "DDP on gloo, 16 buckets": ddp(16, round(5000 * scale)),
        "DDP on gloo, 1 bucket": ddp(1, round(10_000 * scale)),
    }
    with ThreadPoolExecutor() as pool:  # They mostly wait.
        feeds = {name: capture(path) for name, path in CAPTURES.items()}
        feeds["The slow worker, a second at a time"] = by_the_second(SLOW_WORKER)
        imported = pool.map(measure, feeds, feeds.values())
        rows = [*map(measure, jobs, jobs.values()), *imported]
    heading = ["Bytes on disk for an operation", "operations", "records for each", *PARTS]
    print_table([[*heading, "other", "all", f"at most {TARGET}"], *rows])
    print(f"NCCL Inspector's log takes about {INSPECTOR}.\n")


if __name__ == "__main__":
    main()
