"""NCCL's process groups.

The profiler plugin records their operations, but knows a communicator only by its hash, its size
and the caller's place in it. So we watch which of the plugin's groups a process group's first calls
create or move, and tell it the members, name and role. If there is none, the plugin is not active,
and _recorder follows the operations instead.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from commwatch import _native as native
from commwatch.torch._calls import Arguments, Call
from commwatch.torch._channel import Channel, Membership, Redispatch
from commwatch.torch._recorder import Recorder
from commwatch.torch._safety import complain, guarded

_OLDEST_WITH_PLUGIN = (2, 27)
_PROBES = 8  # A batched call moves its communicator only later, so one look may not be enough.
_WHOLE = -1  # In place of a peer: the communicator of all members.

Census = dict[int, int]  # Operations in each of the plugin's groups, by serial.


def census(rank: int) -> Census:
    return {state.serial: state.operations for state in native.library_groups(rank)}


def _why_no_plugin() -> str:
    try:
        version = torch.cuda.nccl.version()[:2]
    except Exception:
        version = _OLDEST_WITH_PLUGIN
    plugin = os.path.basename(os.environ.get("NCCL_PROFILER_PLUGIN", ""))
    if version < _OLDEST_WITH_PLUGIN:
        return "NCCL {}.{} is too old for the plugin".format(*version)
    if reason := os.environ.get("COMMWATCH_NCCL_OFF"):
        return reason[:150]
    if not plugin:
        return "NCCL_PROFILER_PLUGIN is not set"
    if "commwatch" not in plugin:
        return f"NCCL_PROFILER_PLUGIN names {plugin[:80]}"
    return "NCCL did not load the plugin"


class Nccl:
    """What the NCCL groups of one rank share."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.channels: set[NcclChannel] = set()
        self.claimed: set[int] = set()
        self.has_plugin = False
        self.recorder: Recorder | None = None

    def decide(self) -> None:
        """A communicator exists by now."""
        self.has_plugin = self.has_plugin or bool(census(self.rank))
        if not self.has_plugin and not self.recorder:
            self.recorder = Recorder(self.rank, _why_no_plugin())
            for channel in list(self.channels):
                channel.open()


class NcclChannel(Channel):
    def __init__(self, membership: Membership, identity: str, nccl: Nccl, backend: str) -> None:
        super().__init__(membership, identity)
        self.nccl = nccl
        self.backend = backend
        self.probes: Counter[int] = Counter()
        self.bound: dict[int, Sequence[int]] = {}  # The members of plugin groups, by serial.
        nccl.channels.add(self)
        if nccl.recorder:
            self.open()

    def run(self, call: Call, redispatch: Redispatch, keys: Any, args: Arguments) -> Any:
        if recorder := self.nccl.recorder:
            return recorder.run(self, self.backend, call, redispatch, keys, args)
        peer = call.peer(args) if call.is_message else _WHOLE
        if self.probes[peer] >= _PROBES:
            return redispatch(keys, *args)
        before = census(self.nccl.rank)
        result = redispatch(keys, *args)
        self._learn(call, args, peer, before)
        return result

    @guarded
    def _learn(self, call: Call, args: Arguments, peer: int, before: Census) -> None:
        self.probes[peer] += 1
        self.nccl.decide()
        if recorder := self.nccl.recorder:
            recorder.add(self, self.backend, call, args)
        else:
            self.bind(before, peer)

    def bind(self, before: Census, peer: int = _WHOLE) -> None:
        own = self.membership
        candidates = [(_WHOLE, own.members, own.local_rank)]
        if peer not in (_WHOLE, own.local_rank):
            # A message outside a batch may get a communicator of its two ends, in their order.
            pair = [own.members[place] for place in sorted((own.local_rank, peer))]
            candidates.append((peer, pair, int(own.local_rank > peer)))
        states = [s for s in native.library_groups(own.rank) if s.serial not in self.nccl.claimed]
        for key, members, place in candidates:
            alike = [s for s in states if (s.member_count, s.local_rank) == (len(members), place)]
            new = [s for s in alike if s.serial not in before]
            found = new or [s for s in alike if s.operations != before[s.serial]]
            if len(found) == 1:
                self.nccl.claimed.add(found[0].serial)
                self.bound[found[0].serial] = members
                self.probes[key] = _PROBES
                self.describe()
                return

    def describe(self) -> None:
        super().describe()
        own = self.membership
        # Handles are looked up anew, since that of a closed group may have gone to another.
        for state in native.library_groups(own.rank) if self.bound else []:
            if members := self.bound.get(state.serial):
                is_whole = members is own.members
                label = own.label if is_whole else f"{own.label or own.torch_name} (messages)"
                native.group_describe(state.group, own.role if is_whole else None, label, members)

    def close(self) -> None:
        self.nccl.channels.discard(self)
        self.nccl.claimed.difference_update(self.bound)
        try:
            if self.nccl.recorder:
                self.nccl.recorder.release(self)
        except Exception as error:
            complain(error)
        super().close()
