"""Where PyTorch and the interpreter call us. Nothing but the making of process groups is hooked
until the process has become a rank, so launchers and tools that import torch are left alone."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import threading
from typing import Any

from torch.distributed import device_mesh
from torch.distributed import distributed_c10d as c10d
from torch.optim.optimizer import register_optimizer_step_post_hook

from commwatch import _native as native
from commwatch.torch import _failure, _gloo, _groups, _kernels, _nccl, _stall
from commwatch.torch._safety import (
    complain,
    guarded,
    hide_from_compiler,
    leave_traceback,
    never_inlined,
)
from commwatch.torch._session import Session, open_rank

_SIMULATED = ("fake", "threaded")  # Backends whose ranks are not processes.
_session: Session | None = None


def install() -> None:
    hide_from_compiler()
    _hook_groups()
    _hook_meshes()
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
    if c10d.is_initialized():
        _begin_world(str(c10d.get_backend()), c10d.get_rank(), c10d.get_world_size(), None)
        if _session:
            _session.groups.adopt_others()
            _watch_functional_waits(c10d.group.WORLD)


@never_inlined
@guarded
def mark_step(number: int | None) -> None:
    if _session:
        _session.steps.mark(number)


@never_inlined
def _after_optimizer(optimizer: object, *_: object) -> None:
    try:
        if _session:
            _session.steps.after_optimizer(optimizer)
    except Exception as error:
        complain(error)


def _begin_world(backend: str, number: int, world_size: int, device: Any) -> None:
    global _session
    if backend in _SIMULATED or number < 0:
        return
    problem = None
    try:
        _kernels.watch_collectives()
    except Exception as error:
        problem = f"not watched: {error}"[:200]
    is_known = backend == "undefined" or "gloo" in backend or "nccl" in backend
    rank = open_rank(number, world_size, getattr(device, "index", None), is_known and not problem)
    if rank is None:
        return
    if problem:
        native.note(rank, "collectives", problem)
    if _session is None:
        _hook_process()
        _stall.start_sentry(threading.get_ident())
    elif _session.rank != rank:
        _session.close()
        _groups.forget_all()
        native.finish(_session.rank)
    if _session is None or _session.rank != rank:
        worlds = _session.groups.worlds if _session else 0
        _session = Session(rank)
        _session.groups.worlds = worlds
    _session.groups.begin_world()


def _watch_functional_waits(world: Any) -> None:
    """Only in jobs that run on gloo, since every wait would pay for it."""
    if set(_groups.backends_of(world).values()) == {"gloo"}:
        _kernels.watch_functional_waits()


def _hook_groups() -> None:
    """The helper is called once the ranks have met, and before NCCL makes a communicator."""
    original = c10d._new_process_group_helper
    signature = inspect.signature(original)

    @functools.wraps(original)
    def new_process_group(*args: Any, **kwargs: Any) -> Any:
        creation = None
        try:
            creation = _Creation(signature.bind(*args, **kwargs).arguments)
        except Exception as error:
            complain(error)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        if creation:
            creation.complete(result)
        return result

    c10d._new_process_group_helper = new_process_group


class _Creation:
    def __init__(self, given: dict[str, Any]) -> None:
        self.backend = str(given["backend"])
        self.members = given["global_ranks_in_group"]
        self.is_world = not self.members and not c10d.is_initialized()
        if self.is_world:
            size = given["group_size"]
            _begin_world(self.backend, given["group_rank"], size, given.get("device_id"))
        self.before = _nccl.census(_session.rank) if _session else {}

    @guarded
    def complete(self, result: Any) -> None:
        process_group = result[0]
        if not isinstance(process_group, c10d.ProcessGroup):  # The rank is no member.
            return
        if self.is_world and self.backend == "mpi":  # Only now has it a number.
            _begin_world(self.backend, process_group.rank(), process_group.size(), None)
        if not _session:
            return
        if not self.members and not self.is_world:
            native.note(_session.rank, "groups", "those that reach outside the job are not watched")
            return
        group = _session.groups.adopt(process_group, self.members or range(process_group.size()))
        for channel in group.channels.values():
            if isinstance(channel, _nccl.NcclChannel):
                channel.bind(self.before)
        if self.is_world:
            _watch_functional_waits(process_group)


def _hook_meshes() -> None:
    original = device_mesh.DeviceMesh.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if kwargs.get("_init_backend", True):
            _name_groups(self)

    device_mesh.DeviceMesh.__init__ = __init__


@guarded
def _name_groups(mesh: Any) -> None:
    if _session and mesh.device_type != "xla" and mesh.get_coordinate() is not None:
        for dimension in mesh.mesh_dim_names or ():
            if group := _groups.find(mesh.get_group(dimension)):
                group.name_after_mesh(dimension)


@functools.cache
def _hook_process() -> None:
    register_optimizer_step_post_hook(_after_optimizer)
    atexit.register(_before_shutdown)
    original = os._exit

    # That is how a process that multiprocessing has forked ends.
    @functools.wraps(original)
    def _exit(status: int) -> Any:
        if status == 0:
            _say_goodbye()
        original(status)

    os._exit = _exit


@guarded
def _say_goodbye() -> None:
    if _session:
        _session.steps.close()
        native.finish(_session.rank)


@guarded
def _note_failure() -> None:
    if _failure.is_own():
        native.give_up()


@guarded
def _before_shutdown() -> None:
    """The goodbye comes later, from interpreter.c, once the exit status is known."""
    global _session
    if session := _session:
        _session = None
        native.stand_down()
        _note_failure()
        _gloo.await_callbacks()
        session.close()


@guarded
def _before_fork() -> None:
    """A data loader's worker would go on profiling for as long as it lives."""
    if _session:
        _session.steps.windows.give_up()


def _after_fork() -> None:
    """The child is no rank, unless it makes process groups of its own."""
    global _session
    _session = _groups.registry = None
    _groups.by_identity.clear()
    _gloo.disown()
