"""The process groups of this rank: their ids, members and roles, and a channel for each backend."""

from __future__ import annotations

import re
import threading
import weakref
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from commwatch import _native as native
from commwatch.torch._channel import Channel, Membership
from commwatch.torch._gloo import GlooChannel
from commwatch.torch._nccl import Nccl, NcclChannel
from commwatch.torch._safety import guarded

# As PyTorch, device meshes and Megatron describe their groups.
_ROLES = {
    "world": r"default_pg",
    "tp": r"tp|tensor(_model)?(_parallel)?",
    "pp": r"pp|pipe(line)?(_model)?(_parallel)?",
    "dp": r"(d|fs|hs)?dp(_shard|_replicate)?(_cp)?|shard|replicate|data(_parallel)?",
    "ep": r"ep|expert(_model)?(_parallel)?",
    "cp": r"cp|context(_parallel)?",
}

# We hold no process group, or destroying one would not close its connections.
by_identity: dict[int, Group] = {}
registry: Registry | None = None


def role_of(description: str) -> str | None:
    for role, pattern in _ROLES.items():
        if re.fullmatch(f"(mesh_)?({pattern})(_group)?(_with_cp)?(_gloo)?", description.lower()):
            return role
    return None


def backends_of(process_group: Any) -> dict[str, str]:
    """The backend's name for each type of device."""
    devices = process_group._device_types
    return {device.type: process_group._get_backend(device).name() for device in devices}


class Group:
    def __init__(self, membership: Membership) -> None:
        self.membership = membership
        self.channels: dict[str | None, Channel] = {}

    def name_after_mesh(self, dimension: str) -> None:
        """A mesh takes over the default group for a dimension that spans the job."""
        own = self.membership
        if own.label in (None, "default_pg", "mesh_default"):
            own.label, own.role = "mesh_" + dimension, role_of(dimension) or own.role
            for channel in self.channels.values():
                channel.describe()


class Registry:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.nccl = Nccl(rank)
        self.worlds = 0
        self.uses: Counter[str] = Counter()
        self.lock = threading.RLock()

    def begin_world(self) -> None:
        self.worlds += 1
        self.uses.clear()

    def _identity(self, name: str, members: Sequence[int]) -> str:
        """PyTorch's name, with whatever keeps it from meaning two groups."""
        if not name.isdigit():  # A hash, and for a split group only of places in its parent.
            name = f"{name[:12]}-{zlib.crc32(repr(members).encode()):08x}"
        self.uses[name] += 1
        again = f"+{self.uses[name]}" if self.uses[name] > 1 else ""
        return name + again + (f"@{self.worlds}" if self.worlds > 1 else "")

    def adopt(self, process_group: Any, members: Sequence[int]) -> Group:
        with self.lock:
            key = id(process_group)
            if key not in by_identity:
                by_identity[key] = self._make(process_group, list(members))
                weakref.finalize(process_group, _forget, key).atexit = False  # type: ignore[misc]
            return by_identity[key]

    def _make(self, process_group: Any, members: list[int]) -> Group:
        name, description = process_group.group_name, process_group.group_desc
        label = None if description in ("", "undefined") else description
        own = Membership(
            self.rank, name, members, process_group.rank(), role_of(description), label
        )
        group, identity = Group(own), self._identity(name, members)
        backends = backends_of(process_group)
        has_nccl = any(backend.startswith("nccl") for backend in backends.values())
        gloo = GlooChannel(own, identity + "-gloo" if has_nccl else identity)
        for device, backend in backends.items():
            if backend.startswith("nccl"):
                group.channels[device] = NcclChannel(own, identity, self.nccl, backend)
            elif backend == "gloo" and device in ("cpu", "cuda"):
                group.channels[device] = gloo
                # A member that never calls must be known too. Beside NCCL, gloo is seldom used.
                if not has_nccl:
                    gloo.open()
            elif backend not in ("gloo", "mpi"):  # MPI has a collector of its own.
                native.note(self.rank, "backends", f"groups that use {backend} are not watched")
        return group

    def adopt_others(self) -> None:
        """Those that were there before us, or were made in another way, such as by a split."""
        for process_group in list(_known_to_torch()):
            # Those that the rank is no member of are listed as a number.
            if id(process_group) not in by_identity and not isinstance(process_group, int):
                find(process_group)


def _known_to_torch() -> Any:
    return torch.distributed.distributed_c10d._world.pg_group_ranks


def find(process_group: Any) -> Group | None:
    places = _known_to_torch().get(process_group)
    if registry is None or not places:
        return None
    return registry.adopt(process_group, sorted(places, key=places.get))


@guarded
def _forget(key: int) -> None:
    if group := by_identity.pop(key, None):
        for channel in set(group.channels.values()):
            channel.close()


def forget_all() -> None:
    for key in list(by_identity):
        _forget(key)
