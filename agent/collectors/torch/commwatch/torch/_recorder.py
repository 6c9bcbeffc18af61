"""Follows NCCL's operations without the plugin: no times, but enough to explain a hang.

We see each being queued. PyTorch's Flight Recorder says which have finished. Its counters cost
microseconds and bound how many can be left; its entries cost tens of milliseconds and say exactly,
so they are read only when the rank stands still.
"""

from __future__ import annotations

import pickle
import time
from collections import deque
from typing import Any

import torch

from commwatch import _native as native
from commwatch.torch._calls import Arguments, Call
from commwatch.torch._channel import Channel, Redispatch
from commwatch.torch._safety import complain

_STILL_NS = 3_000_000_000
# How many of a group's operations count as unfinished while the counters cannot say.
_ASSUMED_DEPTH = 64


class Queued(native.Op):
    returned_ns: int  # On the wall clock, which is the Flight Recorder's.


def read_dumps(backends: set[str], with_entries: bool) -> list[dict[str, Any]]:
    c10d = torch._C._distributed_c10d
    dumps = [c10d._dump_nccl_trace(with_entries, False, False)]
    if hasattr(c10d, "FlightRecorderHook"):  # Then most backends have a recorder of their own.
        dumps += [c10d._dump_fr_trace(with_entries, False, False, name) for name in list(backends)]
    return [pickle.loads(dump) for dump in dumps]


def read_counters(dumps: list[dict[str, Any]]) -> list[tuple[int, int]]:
    """For each group, the numbers of the last operations that were queued and that finished."""
    return [
        (int(status["last_enqueued_collective"]), int(status["last_completed_collective"]))
        for dump in dumps
        for status in dump.get("pg_status", {}).values()
    ]


def oldest_unfinished(entries: list[dict[str, Any]]) -> dict[str, int]:
    """When each group's oldest unfinished call was made.

    The entries of a batch share their numbers, and only the last of them is ever retired.
    """
    created: dict[tuple[str, int, int], int] = {}
    for entry in entries:
        batch = entry["process_group"][0], entry["collective_seq_id"], entry["p2p_seq_id"]
        created.setdefault(batch, entry["time_created_ns"])
        if entry["retired"]:
            del created[batch]
    return {name: time_ns for (name, _, _), time_ns in reversed(created.items())}


class Recorder:
    def __init__(self, rank: int, reason: str) -> None:
        self.rank = rank
        self.reason = reason
        self.queues: dict[Channel, deque[Queued]] = {}
        self.backends: set[str] = set()
        # Messages and collectives are numbered apart, yet overwrite the same counters.
        self.saw_messages = False
        self.last_seen: object = None
        self.still_since_ns = time.monotonic_ns()
        self._note("hangs only, no times")

    def _note(self, what: str) -> None:
        for subject in "collectives", "p2p":
            native.note(self.rank, subject, f"{what}: {self.reason}")

    def run(
        self,
        channel: Channel,
        backend: str,
        call: Call,
        redispatch: Redispatch,
        keys: Any,
        args: Arguments,
    ) -> Any:
        # The call itself may block, while NCCL connects to a member that never comes.
        op = self._enqueue(channel, call, args)
        if op is None:
            return redispatch(keys, *args)
        try:
            result = redispatch(keys, *args)
        except BaseException:
            native.op_cancel(op)
            raise
        self._keep(channel, backend, call, op)
        return result

    def add(self, channel: Channel, backend: str, call: Call, args: Arguments) -> None:
        """For a call that has returned already."""
        if (op := self._enqueue(channel, call, args)) is not None:
            self._keep(channel, backend, call, op)

    def _enqueue(self, channel: Channel, call: Call, args: Arguments) -> Queued | None:
        try:
            op = call.describe(Queued, channel.open(), args)
        except Exception as error:
            native.op_missed(self.rank)
            complain(error)
            return None
        native.op_enqueue(op, native.NOW)
        return op

    def _keep(self, channel: Channel, backend: str, call: Call, op: Queued) -> None:
        op.returned_ns = time.time_ns()
        self.saw_messages |= call.is_message
        self.backends.add(backend)
        self.queues.setdefault(channel, deque()).append(op)

    def poll(self) -> None:
        # Measured first: whatever is queued in between makes the counters err towards unfinished.
        lengths = [(queue, len(queue)) for queue in list(self.queues.values())]
        counters = read_counters(read_dumps(self.backends, False))
        depth = max((queued - max(finished, 0) for queued, finished in counters), default=0)
        if self.saw_messages or not counters:
            depth = max(depth, _ASSUMED_DEPTH)
        for queue, length in lengths:
            for _ in range(length - max(depth, 0)):
                native.op_end(queue.popleft(), native.NOW)

        seen, now_ns = (counters, native.moves(self.rank)), time.monotonic_ns()
        if seen != self.last_seen:
            self.last_seen, self.still_since_ns = seen, now_ns
        elif now_ns - self.still_since_ns >= _STILL_NS and any(queue for queue, _ in lengths):
            self.still_since_ns = now_ns
            self._settle()

    def _settle(self) -> None:
        dumped_ns = time.time_ns()
        entries = [e for dump in read_dumps(self.backends, True) for e in dump.get("entries", [])]
        if not entries:
            self._note("no times, and no hangs without TORCH_NCCL_TRACE_BUFFER_SIZE=2000")
        oldest = oldest_unfinished(entries)
        for channel, queue in list(self.queues.items()):
            limit_ns = min(oldest.get(channel.membership.torch_name, dumped_ns), dumped_ns)
            while queue and queue[0].returned_ns < limit_ns:
                native.op_end(queue.popleft(), native.NOW)

    def release(self, channel: Channel) -> None:
        """Destroying a group waits for its operations."""
        for op in list(self.queues.pop(channel, ())):
            native.op_end(op, native.NOW)
