"""Whether the exception that ends a rank is its own, or follows from the loss of a peer."""

from __future__ import annotations

import re
import sys

_OF_A_PEER = re.compile(r"gloo|nccl|c10d|socket|connection|timed out|timeout", re.IGNORECASE)
_LONGEST_CHAIN = 16


def is_own() -> bool:
    """In doubt it is not: the rank is then judged by the time of its death alone."""
    error = getattr(sys, "last_value", None)
    if error is None:
        return False
    for _ in range(_LONGEST_CHAIN):
        name = type(error).__name__
        if not isinstance(error, Exception) or name.startswith("Dist"):
            return False
        if _OF_A_PEER.search(f"{name} {error}"):
            return False
        error = error.__cause__ or error.__context__
        if error is None:
            return True
    return False
