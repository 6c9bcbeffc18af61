"""A job of two processes of obedient_rank.py."""

import subprocess
import sys
from pathlib import Path

from harness import LIB, environment

WORLD_SIZE = 2


class ObedientJob:
    """Ranks that record operations when told to. `count` are each one's, `total` all of them."""

    def __init__(self):
        self.ranks, self.count, self.total = [], 0, 0

    def start_rank(self, **variables):
        script = Path(__file__).with_name("obedient_rank.py")
        place = str(len(self.ranks)), str(WORLD_SIZE)
        command = [sys.executable, script, LIB / "libcommwatch.so", *place]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.ranks.append(subprocess.Popen(command, env=environment(**variables), **pipes))

    def record(self, count):
        for rank in self.ranks:
            rank.stdin.write(b"%d\n" % count)
        for rank in self.ranks:
            assert rank.stdout.readline() == b"done\n"
            self.total += count
        self.count += count

    def add_sample(self, sample):
        for rank in self.ranks:
            rank.stdin.write(b"add %d\n" % sample)
            assert rank.stdout.readline() == b"done\n"

    def finish(self):
        while self.ranks:
            self.ranks.pop().communicate(timeout=60)
