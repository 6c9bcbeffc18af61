"""A rank that records through libcommwatch.so as many all-reduces as each line of input asks for.

Usage: obedient_rank.py LIBRARY RANK WORLD_SIZE. Each operation lasts 1 us, and its sizes are random
so that it does not compress to nothing. A line such as 'add 7' is a sample of the counter 'waits'.
It answers every line, and leaves in good order at the end.
"""

import ctypes
import random
import sys
import time
from ctypes import (
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_uint32,
    c_void_p,
    sizeof,
)

ALL_REDUCE = 1


def structure(**fields):
    return type("Fields", (Structure,), {"_fields_": [("size", c_uint32), *fields.items()]})


def filled(kind, **values):
    return kind(size=sizeof(kind), **values)


Options = structure(flags=c_uint32, rank=c_int32, world_size=c_int32, rest=c_int64 * 4)
Group = structure(member_count=c_int32, local_rank=c_int64, id=c_char_p, rest=c_int64 * 3)
Counter = structure(style=c_uint32, name=c_char_p, unit=c_char_p)
Op = structure(
    flags=c_uint32,
    group=c_void_p,
    type=c_uint32,
    names=c_uint32 * 3,
    peer=c_int64,
    bytes=c_int64,
    count=c_int64,
    seq=c_int64,
    enqueue_ns=c_int64,
    stream=c_int64,
    rest=c_int64 * 6,
)


def add_sample(library, rank, sample):
    library.commwatch_counter_open.restype = c_void_p
    options = filled(Counter, name=b"waits", unit=b"seconds")
    counter = c_void_p(library.commwatch_counter_open(rank, byref(options)))
    library.commwatch_counter_add(counter, c_double(sample))


def main(path, number, size):
    library = ctypes.CDLL(path)
    library.commwatch_init.restype = library.commwatch_group_open.restype = c_void_p
    library.commwatch_op_record.argtypes = [c_void_p, c_int64, c_int64]
    rank = c_void_p(library.commwatch_init(byref(filled(Options, rank=number, world_size=size))))
    world = filled(Group, member_count=size, local_rank=number, id=b"world")
    op = filled(Op, group=library.commwatch_group_open(rank, byref(world)), type=ALL_REDUCE)
    start = 0
    for line in sys.stdin:
        if line.startswith("add "):
            add_sample(library, rank, float(line.removeprefix("add ")))
            line = "0"
        for _ in range(int(line)):
            op.bytes, op.stream = random.getrandbits(32), random.getrandbits(62)
            start = max(start + 1000, time.monotonic_ns() - 1000)
            library.commwatch_op_record(byref(op), start, start + 1000)
        print("done", flush=True)
    library.commwatch_finish(rank)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
