"""Tells the device's compute from its communication, by the names of kernels."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache

_NO_KERNEL = re.compile(r"mem(cpy|set)|(context|event|stream) (sync|wait)")
_NCCL = re.compile(r"^[nr]ccl|[nr]ccl.*kernel")
# Symmetric memory, exchanges between experts, and inference servers' own all-reduces.
_OTHER_COMMUNICATION = re.compile(
    r"multimem_|symmetric_memory::|intra_node_comm::"
    r"|(one|two)_?shot_?(all_?reduce|all_?gather|reduce_?scatter)"
    r"|(internode|intranode)(::|_ll|[0-9])|moe_?(a2a|all_?to_?all)"
    r"|cross_device_reduce|quickreduce::|allreduce_fusion|lamport.*all_?reduce"
    r"|userbuffers_|(nv|roc)shmem|msccl"
)


@lru_cache(maxsize=4096)
def computes(name: str) -> bool:
    name = name.lower()
    # Its own name alone: the types that it takes prove nothing.
    function = re.split("[<(]", name.removeprefix("void ").replace("(anonymous namespace)::", ""))[
        0
    ]
    is_fused = fnmatchcase(function, "triton_*_fused*")  # Named after its neighbours too.
    if _NO_KERNEL.match(function) or (not is_fused and _NCCL.search(function)):
        return False
    communicates = not is_fused and bool(_OTHER_COMMUNICATION.search(function))
    for pattern in map(str.strip, os.environ.get("COMMWATCH_COMM_KERNELS", "").lower().split(",")):
        if pattern.lstrip("!") and fnmatchcase(name, f"*{pattern.lstrip('!')}*"):
            communicates = not pattern.startswith("!")
    return not communicates
