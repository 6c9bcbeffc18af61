"""A one-rank job on the C API: records ten barriers for each line of its input."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_uint32, c_void_p, sizeof

BARRIER = 6


class GroupOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("member_count", c_int32),
        ("local_rank", c_int64),
        ("id", c_char_p),
        ("unused", c_void_p * 3),
    )


class Op(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("group", c_void_p),
        ("type", c_uint32),
        ("names", c_uint32 * 3),
        ("unused", c_int64 * 12),
    )


def main():
    library = ctypes.CDLL("libcommwatch.so")
    library.commwatch_init.restype = library.commwatch_group_open.restype = c_void_p
    library.commwatch_op_record.argtypes = (POINTER(Op), c_int64, c_int64)
    rank = c_void_p(library.commwatch_init(None))
    options = GroupOptions(size=sizeof(GroupOptions), member_count=1, id=b"solo")
    group = library.commwatch_group_open(rank, byref(options))
    for _ in sys.stdin:
        for _ in range(10):
            library.commwatch_op_record(Op(size=sizeof(Op), group=group, type=BARRIER), 0, 0)
    library.commwatch_finish(rank)


if __name__ == "__main__":
    main()
