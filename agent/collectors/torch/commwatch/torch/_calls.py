"""The operators through which every collective passes, and what their arguments say."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

import torch

from commwatch import _native as native

_Op = TypeVar("_Op", bound=native.Op)

# The type of each, and which argument holds the tensors that give its size.
OPERATORS: dict[str, tuple[int, int | None]] = {
    "allreduce_": (native.ALL_REDUCE, 0),
    "allreduce_coalesced_": (native.ALL_REDUCE, 0),
    "allgather_": (native.ALL_GATHER, 0),
    "_allgather_base_": (native.ALL_GATHER, 0),
    "allgather_coalesced_": (native.ALL_GATHER, 0),
    "allgather_into_tensor_coalesced_": (native.ALL_GATHER, 0),
    "reduce_scatter_": (native.REDUCE_SCATTER, 1),
    "_reduce_scatter_base_": (native.REDUCE_SCATTER, 1),
    "reduce_scatter_tensor_coalesced_": (native.REDUCE_SCATTER, 1),
    "alltoall_": (native.ALLTOALL, 1),
    "alltoall_base_": (native.ALLTOALL, 1),
    "broadcast_": (native.BROADCAST, 0),
    "reduce_": (native.REDUCE, 0),
    "gather_": (native.GATHER, 1),
    "gather_into_tensor_": (native.GATHER, 1),
    "scatter_": (native.SCATTER, 0),
    "barrier": (native.BARRIER, None),
    "monitored_barrier_": (native.BARRIER, None),
    "send": (native.SEND, 0),
    "recv_": (native.RECV, 0),
    "recv_any_source_": (native.RECV, 0),
}

_DTYPE_SPELLINGS = {"float8_e4m3fn": "float8_e4m3", "float8_e8m0fnu": "float8_e8m0"}
_NO_SIZE = 0, native.UNKNOWN, native.UNKNOWN
Arguments = tuple[Any, ...]


@cache
def _element(dtype: Any) -> tuple[int, int]:
    name = str(dtype).removeprefix("torch.")
    return native.name_of(_DTYPE_SPELLINGS.get(name, name)), dtype.itemsize


def _size(tensors: Any) -> tuple[int, int, int]:
    """The data type, bytes and elements of a tensor, or of lists of them."""
    while type(tensors) is list and len(tensors) == 1:
        tensors = tensors[0]
    if type(tensors) is not list:
        if tensors.is_sparse:
            return _NO_SIZE
        dtype, element_size = _element(tensors.dtype)
        count = tensors.numel()
        return dtype, count * element_size, count
    sizes = [_size(each) for each in tensors]
    if not sizes or _NO_SIZE in sizes:
        return _NO_SIZE
    dtypes, byte_counts, counts = zip(*sizes)
    return dtypes[0] if len(set(dtypes)) == 1 else 0, sum(byte_counts), sum(counts)


class Call:
    """One operator. Its arguments are found by name, since releases add to them."""

    def __init__(self, operator: str) -> None:
        self.overload = getattr(torch.ops.c10d, operator).default
        schema = self.overload._schema
        places = {argument.name: at for at, argument in enumerate(schema.arguments)}
        self.type, self.sized_at = OPERATORS[operator]
        self.name = native.name_of(operator.strip("_"))
        self.group_at: int = places["process_group"]
        self.peer_at = next((places[n] for n in ("root_rank", "dst", "src") if n in places), None)
        self.splits_at = places.get("input_split_sizes")
        # The dispatcher leaves out trailing arguments that have their default values.
        self.async_at: int = places.get("async_op", len(places))
        self.gives_work = bool(schema.returns)
        self.is_message = self.type in (native.SEND, native.RECV)

    def peer(self, args: Arguments) -> int:
        return native.UNKNOWN if self.peer_at is None else int(args[self.peer_at])

    def describe(self, kind: type[_Op], group: int, args: Arguments) -> _Op:
        dtype, size, count = _NO_SIZE if self.sized_at is None else _size(args[self.sized_at])
        peer = native.UNKNOWN if self.peer_at is None else args[self.peer_at]
        uneven = self.splits_at is not None and args[self.splits_at]
        op_type = native.ALLTOALLV if uneven else self.type
        return kind(native.OP_SIZE, 0, group, op_type, self.name, dtype, 0, peer, size, count)

    def shares(self, op: native.Op, args: Arguments) -> Iterator[int]:
        """The bytes that an all-to-all has for each member, unless they are equal by definition."""
        if self.splits_at is None:
            yield from (_size(tensor)[1] for tensor in args[1])
        elif rows := sum(args[self.splits_at]):
            yield from (op.bytes // rows * share for share in args[self.splits_at])
