"""Times gloo's operations.

An asynchronous collective ends when its future does. That costs a worker thread the GIL, so one
that the caller is about to wait for ends when the wait returns, as do those without a future:
messages and reduce-scatters.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
import time
from collections.abc import Sequence
from threading import get_ident
from time import monotonic_ns
from typing import Any

import torch

from commwatch import _native as native
from commwatch.torch._calls import Arguments, Call
from commwatch.torch._channel import Channel, Redispatch
from commwatch.torch._safety import complain, leave_traceback, never_inlined

_Work = torch.distributed.Work
_INSTANT_NS = 100_000  # A wait that returns sooner probably found the work done.
_UNCLAIMED_NS = 200_000_000  # By then a caller that means to wait at once has begun to.
_EXIT_PATIENCE_S = 5

# By the id of their Work. Whichever thread takes an operation out of here ends it.
_in_flight: dict[int, Operation] = {}
# Those that raised stay pending until the rank goes on, so that a timeout still shows its stall.
_failed: list[Operation] = []
_inherited: list[Operation] = []
_kept_threads: set[int] = set()
_without_future = {native.SEND, native.RECV, native.REDUCE_SCATTER}
needs_sweeps = False  # Once the job has let go of an operation that had no other end.


def _keep_thread() -> None:
    """Python otherwise builds and frees a worker thread's state for each callback."""
    _kept_threads.add(get_ident())
    ctypes.pythonapi.PyGILState_Ensure()


class Operation(native.Op):
    work: Any  # Held so that the caller gets this very object, and it can be known in wait().
    channel: GlooChannel
    outputs: Sequence[int] = ()  # The addresses of their storages.
    peer: int
    start_ns: int
    issued_ns: int
    wait_ns = 0  # When the caller began to wait.
    is_synchronous = False
    has_callback = False

    def take(self) -> bool:
        return _in_flight.pop(id(self.work), None) is not None

    def end(self, end_ns: int, observed: bool) -> None:
        flags = 0 if observed else native.END_UNOBSERVED
        if self.wait_ns:
            away_ns = 0 if self.is_synchronous else self.wait_ns - self.issued_ns
            self.blocked_ns = end_ns - self.start_ns - away_ns
            self.outside_ns = native.UNKNOWN
            flags |= native.HAS_HOST_TIMES
        self.flags = flags
        native.op_end(self, end_ns)
        if observed and self.type < native.SEND:
            self.channel.latest_ended_ns = self.start_ns

    def end_of_wait(self) -> None:
        end_ns = monotonic_ns()
        if not self.take():
            return
        if self.type == native.RECV and self.peer == native.UNKNOWN:
            with contextlib.suppress(Exception):
                self.peer = self.work._source_rank()
        self.is_synchronous |= self.wait_ns - self.issued_ns < _INSTANT_NS
        self.end(end_ns, self.is_synchronous or end_ns - self.wait_ns > _INSTANT_NS)

    def fail_in_wait(self) -> None:
        """The wait may only have timed out, and then a future still tells the end."""
        self.wait_ns = 0
        if not self.has_callback and self.take():
            self.work = None
            _failed.append(self)

    def end_of_future(self, future: Any) -> None:
        end_ns = monotonic_ns()
        try:
            future.value()
        except Exception:
            _failed.append(self)
        else:
            self.end(end_ns, True)
        self.take()
        self.work = None  # Its future holds this method.
        if get_ident() not in _kept_threads:
            _keep_thread()

    def holders(self) -> int:
        return sys.getrefcount(self.work)


class GlooChannel(Channel):
    latest_ended_ns = 0  # The start of the collective that ended last.

    def run(self, call: Call, redispatch: Redispatch, keys: Any, args: Arguments) -> Any:
        if not call.gives_work:
            return self._run_blocking(call, redispatch, keys, args)
        start_ns = monotonic_ns()
        # First, so that a call which PyTorch refuses takes no number.
        result = redispatch(keys, *args)
        try:
            op = self._begin(call, args, start_ns)
            _follow(op, call, args, result[1] if type(result) is tuple else result)
        except Exception as error:
            native.op_missed(self.membership.rank)
            complain(error)
        return result

    def _begin(self, call: Call, args: Arguments, start_ns: int) -> Operation:
        if _failed:
            forget_failed()
        op = call.describe(Operation, self.group or self.open(), args)
        op.channel, op.start_ns = self, start_ns
        native.op_begin(op, start_ns)
        if call.type == native.ALLTOALL:
            for peer, size in enumerate(call.shares(op, args)):
                if size and peer != self.membership.local_rank:
                    native.transfer(op, peer, size, 0, 0, 0)
        return op

    def _run_blocking(self, call: Call, redispatch: Redispatch, keys: Any, args: Arguments) -> Any:
        try:
            op = self._begin(call, args, monotonic_ns())
        except Exception as error:
            complain(error)
            return redispatch(keys, *args)
        op.wait_ns, op.is_synchronous = op.start_ns, True
        try:
            result = redispatch(keys, *args)
        except BaseException:
            _failed.append(op)
            raise
        op.end(monotonic_ns(), True)
        return result


def _follow(op: Operation, call: Call, args: Arguments, boxed_work: Any) -> None:
    work = op.work = _Work.unbox(boxed_work)
    op.issued_ns = monotonic_ns()
    future = None
    if call.async_at < len(args) and not args[call.async_at]:
        op.is_synchronous = True
    elif call.type not in _without_future:
        try:
            future = work.get_future()
            op.has_callback = True
        except RuntimeError:
            _without_future.add(call.type)
    if call.type == native.REDUCE_SCATTER and not op.is_synchronous:
        op.outputs = [*map(_storage_of, args[0] if type(args[0]) is list else args[:1])]
    _in_flight[id(work)] = op
    if future is not None:
        future.add_done_callback(op.end_of_future)


def watch_waits() -> None:
    original = _Work.wait

    # pybind11 ends the recursion of a subclass's wait() by this name and first parameter.
    @never_inlined
    @functools.wraps(original)
    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        op = _in_flight.get(id(self))
        if op is not None:
            op.wait_ns = monotonic_ns()
        try:
            result = original(self, *args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            if op is not None:
                op.fail_in_wait()
            raise
        if op is not None and not op.has_callback:
            op.end_of_wait()
        return result

    _Work.wait = wait


def _unattended() -> list[Operation]:
    return [op for op in list(_in_flight.values()) if not op.has_callback and not op.wait_ns]


def _storage_of(tensor: Any) -> int:
    return int(torch._C._storage_address(tensor))


def begin_wait_for(tensor: Any) -> list[Operation]:
    """The operations without a future that fill this tensor."""
    try:
        storage = _storage_of(tensor)
        awaited = [op for op in _unattended() if storage in op.outputs]
    except Exception:  # Not every tensor has a storage.
        return []
    for op in awaited:
        op.wait_ns = monotonic_ns()
    return awaited


def _fewest_holders() -> int:
    op = Operation()
    op.work = object()
    return op.holders()


def sweep() -> None:
    """Ends what the caller has let go of. It may have been waited for in C++, and then a later
    collective that has ended is the only sign."""
    global needs_sweeps
    now_ns = monotonic_ns()
    for op in _unattended():
        if now_ns - op.issued_ns < _UNCLAIMED_NS or op.holders() > _fewest_holders():
            continue
        needs_sweeps = True
        is_message = op.type in (native.SEND, native.RECV)
        if (is_message or op.channel.latest_ended_ns > op.start_ns) and op.take():
            op.end(now_ns, False)


def forget_failed() -> None:
    while _failed:
        native.op_cancel(_failed.pop())


def await_callbacks() -> None:
    """A worker thread that calls into an interpreter which is shutting down aborts the process."""
    deadline = time.monotonic() + _EXIT_PATIENCE_S
    while any(op.has_callback for op in list(_in_flight.values())) and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(0.01)  # It needs the GIL once more, to free the callback.


def disown() -> None:
    """After a fork. The Works stay referenced, as their sockets are the parent's."""
    _inherited.extend(_in_flight.values())
    _in_flight.clear()
    _failed.clear()
