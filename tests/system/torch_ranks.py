"""Runs the scripts in torch_jobs/ as jobs with real PyTorch, on gloo and loopback."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import LIB, environment, wait_for

JOBS = Path(__file__).parent / "torch_jobs"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def exported(client, job):
    return [json.loads(line) for line in client.run("export", job).stdout.splitlines()]


def of_rank(records, kind, rank):
    found = [record for record in records if record["type"] == kind and record["rank"] == rank]
    return sorted(found, key=lambda record: int(record["start_ns"]))


class Job:
    def __init__(self, client, name, folder, ranks):
        self.client, self.name, self.folder, self.ranks = client, name, folder, range(ranks)

    def text(self, rank, kind):
        path = self.folder / f"{rank}.{kind}"
        return path.read_text() if path.exists() else ""

    def result(self, rank):
        return json.loads(self.text(rank, "json"))

    def statuses(self):
        wait_for(lambda: all(self.text(rank, "status") for rank in self.ranks), "the ranks", 400)
        return [int(self.text(rank, "status")) for rank in self.ranks]

    def succeed(self):
        statuses, output = self.statuses(), "".join(self.text(rank, "log") for rank in self.ranks)
        assert not any(statuses) and "commwatch: warning" not in output, output
        return self

    def view(self, name, *args):
        return self.client.view(name, self.name, *args)

    def settle(self):
        """Waits until all that the ranks recorded is stored."""

        def is_over():
            rows = self.view("ranks") if self.client.job(self.name) else []
            return sum(row["state"] in ("exited", "died") for row in rows) == len(self.ranks)

        wait_for(is_over, "the job's end")
        return self

    def records(self):
        return exported(self.client, self.name)

    def incidents(self):
        return self.view("incidents") if self.client.job(self.name) else []

    def kill(self):
        for rank in self.ranks:
            if not self.text(rank, "status") and (pid := self.text(rank, "pid")):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)


class Nursery:
    """An aggregator, an agent, and torch_jobs/nursery.py to start the jobs that they watch."""

    def __init__(self, cluster, python):
        self.folder = cluster.folder
        self.process = subprocess.Popen(
            [python, JOBS / "nursery.py"],
            env=environment(PYTHONPATH=LIB / "python", **LOOPBACK),
            stdin=subprocess.PIPE,
            text=True,
        )
        aggregator = cluster.aggregator("--hang-after", "6")
        self.client, self.rings = aggregator.client, cluster.agent(aggregator.address).rings
        self.numbers = itertools.count()
        self.jobs = []

    def start(self, script, *args, ranks=2, watched=True, env=None):
        """The script's last argument is where its ranks meet."""
        name = f"job-{next(self.numbers)}"
        folder = self.folder / name
        folder.mkdir()
        order = {
            "script": str(JOBS / script),
            "args": [*map(str, args), f"file://{folder}/meeting"],
            "ranks": ranks,
            "env": {"COMMWATCH_JOB": name, "COMMWATCH_RINGS": str(self.rings)} | (env or {}),
            "folder": str(folder),
            "watched": watched,
        }
        print(json.dumps(order), file=self.process.stdin, flush=True)
        self.jobs.append(Job(self.client, name, folder, ranks))
        return self.jobs[-1]

    def run(self, *args, **options):
        return self.start(*args, **options).succeed().settle()

    def close(self):
        for job in self.jobs:
            job.kill()
        self.process.stdin.close()
        self.process.wait(timeout=60)
