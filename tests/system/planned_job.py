"""Runs the ranks of planned_rank.py, and holds what an aggregator has of them against the plan."""

import itertools
import json
import os
import subprocess
import sys
import time

import planned_rank
import pytest
from harness import LIB, environment, wait_for
from planned_rank import OPS_PER_STEP, WORLD_SIZE

NEVER = 1 << 60
LONG_FORM = bool(os.environ.get("COMMWATCH_LONG_FORM"))

long_form = pytest.mark.skipif(not LONG_FORM, reason="'./run bench' runs it")


class PlannedJob:
    """Its ranks are dealt in order over the folders `rings`. As a context manager it ends them."""

    def __init__(self, *rings, name="job", seed=1, slow_from=NEVER, paced=False, **variables):
        self.rings, self.name, self.seed, self.slow_from = rings, name, seed, slow_from
        self.steps = self.unanswered = 0
        base = time.monotonic_ns()
        self.ranks = [
            subprocess.Popen(
                [sys.executable, planned_rank.__file__, LIB / "libcommwatch.so"]
                + [str(value) for value in (rank, seed, slow_from, base, *["paced"] * paced)],
                env=environment(
                    COMMWATCH_RINGS=rings[rank * len(rings) // WORLD_SIZE],
                    COMMWATCH_JOB=name,
                    **variables,
                ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            for rank in range(WORLD_SIZE)
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for rank in self.ranks:
            rank.kill()
            rank.communicate()

    @property
    def ops(self):
        return self.steps * OPS_PER_STEP * WORLD_SIZE

    def tell(self, word):
        for rank in self.ranks:
            rank.stdin.write(f"{word}\n".encode())
        self.unanswered += 1

    def begin(self, steps):
        self.tell(steps)
        self.steps += steps

    def record(self, steps=0):
        """Returns when these steps, and all that were begun, are in the rings."""
        self.begin(steps)
        for rank, _ in itertools.product(self.ranks, range(self.unanswered)):
            assert rank.stdout.readline() == b"done\n"
        self.unanswered = 0

    def finish(self):
        """Returns when the ranks have left and all that they recorded is safe."""
        while self.ranks:
            self.ranks.pop().communicate(timeout=120)
        wait_for(lambda: not any(any(f.iterdir()) for f in self.rings), "the rings to be removed")

    def stored(self, client):
        return (client.job(self.name) or {}).get("ops") or 0

    def wait_until_stored(self, client):
        wait_for(lambda: self.stored(client) >= self.ops, "every operation", 120)

    def planned_ops(self):
        ops = itertools.islice(planned_rank.plan(self.seed, self.slow_from), self.ops // WORLD_SIZE)
        return sorted(
            (rank, seq, size, start, end)
            for seq, (size, starts, end) in enumerate(ops)
            for rank, start in enumerate(starts)
        )

    def assert_exact(self, client):
        """Every operation is stored once, with its own times, and nothing counts as lost."""
        self.finish()
        wait_for(lambda: (client.job(self.name) or {}).get("state") == "finished", "its end", 120)
        self.wait_until_stored(client)
        row = client.job(self.name)
        assert (row["ops"], row["dropped"]) == (self.ops, 0)
        lines = map(json.loads, client.run("export", self.name).stdout.splitlines())
        stored = sorted(
            (op["rank"], op["seq"], op["bytes"], int(op["start_ns"]), int(op["end_ns"]))
            for op in lines
            if op["type"] == "op"
        )
        assert from_first_start(stored) == from_first_start(self.planned_ops())


def from_first_start(ops):
    """Each ring turns its times into those of the wall clock by an offset of its own."""
    first = {}
    for rank, seq, _, start, _ in ops:
        first.setdefault(rank, (seq, start))
    return [
        (rank, seq - first[rank][0], size, start - first[rank][1], end - first[rank][1])
        for rank, seq, size, start, end in ops
    ]
