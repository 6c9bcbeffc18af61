"""Starts the real programs for the system tests and reads their answers."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUT = Path(os.environ.get("COMMWATCH_OUT", ROOT / "out"))
BIN, LIB, TEST = OUT / "bin", OUT / "lib", OUT / "test"

MPIRUN = {
    "openmpi": shlex.split(
        "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none"
        " --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"
    ),
    "mpich": shlex.split(
        "env UCX_TLS=self,sm mpiexec.mpich -hosts 127.0.0.1 -iface lo -launcher fork"
    ),
}


def environment(**extra):
    """This process's environment without any of commwatch's variables, plus `extra`."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("COMMWATCH_")}
    return kept | {name: str(value) for name, value in extra.items()}


def wait_for(condition, what, limit_s=60):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def commwatch(*args, status=0, env=None, **options):
    """Runs the CLI and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        [BIN / "commwatch", *map(str, args)],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", 300),
        **options,
    )
    assert status in (None, done.returncode), f"{args} gave {done.returncode}: {done.stderr}"
    return done


def write_events(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


class Client:
    """The CLI, pointed at one server or one local store."""

    def __init__(self, *where):
        self.where = list(where)

    def run(self, command, *args, **options):
        return commwatch(command, *self.where, *args, **options)

    def view(self, name, *args):
        return json.loads(self.run(name, "--format", "json", *args).stdout)

    def job(self, name):
        """The job's row in `jobs`, or None."""
        return next((row for row in self.view("jobs") if row["job"] == name), None)


class Process:
    """A program in the background, with its output in a file."""

    def __init__(self, command, log, env=None):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                env=environment(**(env or {})),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, pattern):
        def look():
            running = self.popen.poll() is None
            found = re.search(pattern, self.output())
            assert found or running, f"it ended without saying {pattern!r}: {self.output()}"
            return found

        return wait_for(look, pattern)

    def stop(self, sig=signal.SIGTERM):
        """Signals it and returns its exit status."""
        self.popen.send_signal(sig)
        return self.popen.wait(timeout=60)


class Cluster:
    """Starts programs in one scratch folder, and ends those that are left."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def start(self, *command, env=None):
        process = Process(command, self.folder / f"process-{len(self.processes)}.log", env)
        self.processes.append(process)
        return process

    def aggregator(self, *args, data="data", listen="127.0.0.1:0"):
        """A ready aggregator, with `address`, `http` and `client` set."""
        process = self.start(
            BIN / "commwatch-aggregator",
            *("--data", self.folder / data, "--listen", listen, "--http", "127.0.0.1:0", *args),
        )
        process.address = process.wait_for_output(r"listening on (127\S+:\d+)")[1]
        process.http = process.wait_for_output(r"http on (\S+:\d+)")[1]
        process.client = Client("--server", process.address)
        return process

    def agent(self, address, *args, node="node-0"):
        """An agent with folders named after `node`; `rings` is set."""
        rings, spool = self.folder / f"{node}-rings", self.folder / f"{node}-spool"
        rings.mkdir(exist_ok=True)
        process = self.start(
            BIN / "commwatch-agent",
            *("--server", address, "--rings", rings, "--spool", spool, "--node", node, *args),
        )
        process.rings = rings
        return process

    def close(self):
        for process in reversed(self.processes):
            if process.popen.poll() is None:
                try:
                    process.stop()
                except subprocess.TimeoutExpired:
                    os.killpg(process.popen.pid, signal.SIGKILL)
                    process.popen.wait()
