"""Stands in PyTorch's dispatcher, before the backends.

Calls from C++, such as those of DDP's reducer, pass here too; a wrapper in Python misses them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from commwatch.torch import _gloo, _groups
from commwatch.torch._calls import OPERATORS, Call
from commwatch.torch._safety import complain, leave_traceback

_KEY = "BackendSelect"
_DEVICES = {"CPU": "cpu", "SparseCPU": "cpu", "CUDA": "cuda", "SparseCUDA": "cuda"}
_BELOW = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
_identify = getattr(torch._C.DispatchKeySet, "raw_repr", repr)
_unbox = torch.distributed.ProcessGroup.unbox

# For each set of dispatch keys: those that come after ours, and the type of device.
_routes: dict[object, tuple[Any, str | None]] = {}


def _add_route(keys: Any) -> tuple[Any, str | None]:
    below = keys & _BELOW
    route = _routes[_identify(keys)] = below, _DEVICES.get(below.highestPriorityTypeId().name)
    return route


def _make_kernel(call: Call) -> Callable[..., Any]:
    redispatch, group_at = call.overload._handle.redispatch_boxed, call.group_at
    find_group = _groups.by_identity.get

    def kernel(keys: Any, *args: Any) -> Any:
        below, device = _routes.get(_identify(keys)) or _add_route(keys)
        channel = None
        try:
            process_group = _unbox(args[group_at])
            group = find_group(id(process_group)) or _groups.find(process_group)
            if group:
                channel = group.channels.get(device)
        except Exception as error:
            complain(error)
        try:
            if channel is None:
                return redispatch(below, *args)
            return channel.run(call, redispatch, below, args)
        except BaseException as error:
            leave_traceback(error)
            raise

    return kernel


@cache
def watch_collectives() -> Any:
    """The kernels stay for as long as the cache holds their library. That is for good, because the
    dispatcher does not guard a kernel that is removed while it runs."""
    library = torch.library.Library("c10d", "IMPL")
    calls = {name: Call(name) for name in OPERATORS if hasattr(torch.ops.c10d, name)}
    for name in calls:
        if torch._C._dispatch_has_kernel_for_dispatch_key("c10d::" + name, _KEY):
            raise RuntimeError(f"another tool has a {_KEY} kernel for c10d::{name}")
    for name, call in calls.items():
        library.impl(name, _make_kernel(call), _KEY, with_keyset=True)
    _gloo.watch_waits()
    return library


@cache
def watch_functional_waits() -> Any:
    """Functional collectives are waited for in C++, where _gloo does not see it."""
    redispatch = torch.ops._c10d_functional.wait_tensor.default._handle.redispatch_boxed

    def kernel(keys: Any, tensor: Any) -> Any:
        awaited = _gloo.begin_wait_for(tensor)
        result = redispatch(keys & _BELOW, tensor)
        for op in awaited:
            op.end_of_wait()
        return result

    library = torch.library.Library("_c10d_functional", "IMPL")
    library.impl("wait_tensor", kernel, _KEY, with_keyset=True)
    return library
