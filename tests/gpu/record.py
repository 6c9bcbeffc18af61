"""Runs the NCCL plugin under real NCCL, and packs its rings with what PyTorch's profiler saw.

It needs a GPU, a Python with PyTorch and a C compiler, and neither Bazel nor a network. It prints
the path of the recording, which tests/system/test_nccl_gpu.py judges.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RANKS = 3
LIMIT_S = 300

# NCCL takes ranks with different host ids for different nodes. It then lets them share a GPU, and
# sends through its proxy and sockets.
SHARED_GPU = {
    "NCCL_NET": "Socket",
    "NCCL_SOCKET_IFNAME": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "NCCL_ALLGATHERV_ENABLE": "0",
    "NCCL_DEBUG": "INFO",
}


def compile_plugin(folder: Path) -> Path:
    plugin = folder / "libnccl-profiler-commwatch.so"
    collectors = ROOT / "agent/collectors"
    sources = [*collectors.glob("*.c"), *collectors.glob("nccl/*.c")]
    flags = ["-std=c11", "-O2", "-D_GNU_SOURCE", "-fno-strict-aliasing", "-fPIC", "-shared"]
    linking = [f"-Wl,--version-script={collectors}/exports.lds", "-Wl,-z,nodelete,-z,defs"]
    command = [os.environ.get("CC", "cc"), *flags, f"-I{ROOT}", *map(str, sources), *linking]
    subprocess.run([*command, "-pthread", "-ldl", "-o", str(plugin)], check=True)
    return plugin


def start_rank(rank: int, folder: Path, plugin: Path, backend: str) -> subprocess.Popen[bytes]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("COMMWATCH_")}
    env |= SHARED_GPU | {
        "RANK": str(rank),
        "WORLD_SIZE": str(RANKS),
        "NCCL_HOSTID": f"host-{rank}",
        "NCCL_PROFILER_PLUGIN": str(plugin),
        "COMMWATCH_RINGS": str(folder / "rings"),
        "COMMWATCH_JOB": "gpu-check",
        "COMMWATCH_NODE": f"host-{rank}",
        "COMMWATCH_DEBUG": "1",
    }
    command = [sys.executable, str(Path(__file__).with_name("job.py")), str(folder), backend]
    with (folder / f"log-{rank}.txt").open("w") as log:
        return subprocess.Popen(command, env=env, stdout=log, stderr=log)


def run_job(folder: Path, plugin: Path, backend: str) -> bool:
    """Whether every rank succeeded. The first failure ends the others."""
    ranks = [start_rank(rank, folder, plugin, backend) for rank in range(RANKS)]
    deadline = time.monotonic() + LIMIT_S
    try:
        while time.monotonic() < deadline:
            statuses = [rank.poll() for rank in ranks]
            if any(statuses) or None not in statuses:
                break
            time.sleep(0.1)
    finally:
        for rank in ranks:
            rank.kill()
    return not any([rank.wait() for rank in ranks])


def pack(archive: Path, folder: Path, *patterns: str) -> Path:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz") as tar:
        for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
            tar.add(path, str(path.relative_to(folder)))
    return archive


def name_of(folder: Path) -> str:
    truth = json.loads((folder / "rank-0.json").read_text())
    name = f"nccl-{truth['nccl']}-{truth['gpu']}" if "nccl" in truth else "rehearsal"
    return re.sub(r"[^a-z0-9.]+", "-", name.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the recording and the logs")
    parser.add_argument(
        "--rehearse", action="store_true", help="run the job on gloo, without a GPU"
    )
    arguments = parser.parse_args()
    probe = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    if not arguments.rehearse and subprocess.run(probe, capture_output=True).returncode:
        sys.exit(
            f"{sys.executable} has no PyTorch that sees a GPU; "
            "COMMWATCH_TORCH_PYTHON names another Python"
        )
    with tempfile.TemporaryDirectory(prefix="commwatch-gpu-") as scratch:
        folder = Path(scratch)
        backend = "gloo" if arguments.rehearse else "nccl"
        succeeded = run_job(folder, compile_plugin(folder), backend)
        logs = pack(arguments.out / "gpu-check-logs.tar.gz", folder, "*.txt", "*.json", "rings/*")
        if not succeeded:
            for log in sorted(folder.glob("*.txt")):
                last = log.read_text(errors="replace").splitlines()[-15:]
                print(log.name, *last, sep="\n  ", file=sys.stderr)
            sys.exit(f"the job failed; {logs} has all that it left")
        if not arguments.rehearse and len(list(folder.glob("rings/*"))) != RANKS:
            sys.exit(f"NCCL did not load the plugin, which needs 2.27 or later; see {logs}")
        print(pack(arguments.out / f"{name_of(folder)}.tar.gz", folder, "rank-*.json", "rings/*"))


if __name__ == "__main__":
    main()
