"""What a process group's backends have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from commwatch import _native as native
from commwatch.torch._calls import Arguments, Call

Redispatch = Callable[..., Any]


@dataclass
class Membership:
    """A rank's place in one process group."""

    rank: int  # The C API's handle.
    torch_name: str
    members: Sequence[int]
    local_rank: int
    role: str | None
    label: str | None


class Channel(ABC):
    """One backend of one process group."""

    def __init__(self, membership: Membership, identity: str) -> None:
        self.membership = membership
        self.identity = identity
        self.group = 0  # The C API's handle, if we record the operations ourselves.

    def open(self) -> int:
        if not self.group:
            own = self.membership
            self.group = native.group_open(own.rank, self.identity, own.members, own.local_rank)
            self.describe()
        return self.group

    def describe(self) -> None:
        if self.group:
            own = self.membership
            native.group_describe(self.group, own.role, own.label, own.members)

    def close(self) -> None:
        native.group_close(self.group)
        self.group = 0

    @abstractmethod
    def run(self, call: Call, redispatch: Redispatch, keys: Any, args: Arguments) -> Any:
        """Makes the call exactly once. Its result and its exception are the caller's."""
