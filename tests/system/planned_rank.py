"""A rank that records a job whose every number follows from a seed, through libcommwatch.so.

Usage: planned_rank.py LIBRARY RANK SEED SLOW_FROM BASE_NS [paced]. Each line of input is a number
of steps to record, or the id of a group to open, and is answered. A paced rank keeps to the plan's
times, so that it really waits inside its operations.
"""

import ctypes
import itertools
import random
import sys
import time
from ctypes import byref, c_int64, c_void_p

from obedient_rank import ALL_REDUCE, Group, Op, Options, filled

WORLD_SIZE, SLOW_RANK = 4, 2
OPS_PER_STEP, TURN_NS = 10, 10_000_000


def plan(seed, slow_from):
    """The all-reduces, without end: their bytes, each rank's start, and their common end."""
    chance, now = random.Random(seed), 0
    for number in itertools.count():
        step, place = divmod(number, OPS_PER_STEP)
        starts = [now + int(TURN_NS * chance.uniform(0.3, 0.31)) for _ in range(WORLD_SIZE)]
        starts[SLOW_RANK] += TURN_NS // 2 * (step >= slow_from)
        now = max(starts) + int(TURN_NS * chance.uniform(0.69, 0.7))
        yield (place + 1) << 20, starts, now


def main(path, number, seed, slow_from, base, paced):
    library = ctypes.CDLL(path)
    library.commwatch_init.restype = library.commwatch_group_open.restype = c_void_p
    options = filled(Options, rank=number, world_size=WORLD_SIZE)
    rank = c_void_p(library.commwatch_init(byref(options)))

    def open_group(name):
        group = filled(Group, member_count=WORLD_SIZE, local_rank=number, id=name.encode())
        return library.commwatch_group_open(rank, byref(group))

    def at(planned):
        if paced:
            time.sleep(max(0, base + planned - time.monotonic_ns()) / 1e9)
        return c_int64(base + planned)

    ops, op = plan(seed, slow_from), filled(Op, group=open_group("world"), type=ALL_REDUCE)
    for word in map(str.strip, sys.stdin):
        steps = int(word) if word.isdigit() else 0
        if not word.isdigit():
            open_group(word)
        for op.bytes, starts, end in itertools.islice(ops, steps * OPS_PER_STEP):
            library.commwatch_op_begin(byref(op), at(starts[number]))
            library.commwatch_op_end(byref(op), at(end))
        print("done", flush=True)
    library.commwatch_finish(rank)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:6]), paced=len(sys.argv) > 6)
