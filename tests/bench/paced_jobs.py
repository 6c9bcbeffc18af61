"""Real jobs of two ranks that advance only when told to, so that two of them can take turns."""

import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from programs import OUT, PATIENCE_S

RANKS = 2
LAMMPS_TURN = 20  # Steps, as between two builds of the neighbour lists.

# Lennard-Jones atoms, four in each cell of a cube, whose neighbours are listed every so many steps.
MELT = """
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create {heat} 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neighbor 0.3 bin
neigh_modify every {every} delay 0 check no
fix 1 all nve
"""


@dataclass
class Ranks:
    pids: list[int]
    take_turn: Callable[[], None]  # Returns once the turn's steps are done.


# Starts a job, watched or not, which ends with the context.
Launch = Callable[[bool], AbstractContextManager[Ranks]]


def torch_python() -> str:
    return os.environ.get("COMMWATCH_TORCH_PYTHON", str(OUT.parent / ".venv/torch/bin/python"))


@contextmanager
def melt(env: dict[str, str], is_watched: bool) -> Iterator[Ranks]:
    preload = OUT / "lib/libcommwatch-openmpi.so" if is_watched else ""
    command = f"mpirun.openmpi --allow-run-as-root --oversubscribe -np {RANKS}".split()
    command += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self,vader"]
    command += ["sh", "-c", 'echo "pid $$"; LD_PRELOAD=$0 exec lmp -log none', str(preload)]
    pids: list[int] = []
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True, bufsize=1) as job:

        def signal_all(number: int) -> None:
            for pid in pids:
                os.kill(pid, number)

        def run(script: str) -> None:
            """Leaves the ranks stopped, since MPI spins while it waits."""
            assert job.stdin and job.stdout
            job.stdin.write(script)
            signal_all(signal.SIGCONT)
            is_done = False
            while not is_done or len(pids) < RANKS:
                if not (line := job.stdout.readline()):
                    pids.clear()
                    raise SystemExit("LAMMPS failed")
                if line.startswith("pid "):
                    pids.append(int(line.split()[1]))
                is_done |= line.startswith("Loop time")
            signal_all(signal.SIGSTOP)

        try:
            # As in LAMMPS's own benchmark: 32,000 atoms.
            run(MELT.format(cells=20, heat=1.44, every=LAMMPS_TURN) + "run 0 post no\n")
            yield Ranks(pids, lambda: run(f"run {LAMMPS_TURN} pre no post no\n"))
        finally:
            signal_all(signal.SIGCONT)
            job.communicate()


@contextmanager
def lammps(env: dict[str, str]) -> Iterator[Launch]:
    yield lambda is_watched: melt(env, is_watched)


@contextmanager
def train(forker: subprocess.Popen[str], is_watched: bool) -> Iterator[Ranks]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listener = stack.enter_context(
            socket.create_server(f"{folder}/turns", family=socket.AF_UNIX)
        )
        listener.settimeout(PATIENCE_S)
        print("watched" if is_watched else "unwatched", folder, file=forker.stdin, flush=True)
        links = [stack.enter_context(listener.accept()[0]) for _ in range(RANKS)]

        def tell(word: bytes) -> list[bytes]:
            for link in links:
                link.sendall(word)
            return [link.recv(64) for link in links]

        def take_turn() -> None:
            if not all(tell(b"s")):
                raise SystemExit("a rank of DDP failed")

        yield Ranks([int(link.recv(64)) for link in links], take_turn)
        tell(b"q")  # They answer by ending.


@contextmanager
def ddp(env: dict[str, str]) -> Iterator[Launch]:
    command = [torch_python(), str(Path(__file__).with_name("ddp_job.py"))]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, text=True) as forker:
        yield lambda is_watched: train(forker, is_watched)
