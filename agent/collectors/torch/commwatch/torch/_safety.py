"""Keeps our faults away from the job, and our code away from its compiler."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

_Action = TypeVar("_Action", bound=Callable[..., None])
_Function = TypeVar("_Function", bound=Callable[..., Any])
_complained = False


def warn(message: str) -> None:
    """Not through `warnings`, which a job may have turned into errors."""
    with contextlib.suppress(Exception):
        sys.stderr.write(f"commwatch: warning: {message}\n")


def complain(error: Exception) -> None:
    global _complained
    if not _complained:
        _complained = True
        warn(f"the PyTorch collector met {error!r}; the job goes on, and records may be missing")


def leave_traceback(error: BaseException) -> None:
    """For the job's own error on its way through us, which would otherwise look like ours."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith("commwatch."):
        entry = entry.tb_next
    error.__traceback__ = entry


def guarded(action: _Action) -> _Action:
    @functools.wraps(action)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            action(*args, **kwargs)
        except Exception as error:
            complain(error)

    return cast(_Action, run)


def never_inlined(function: _Function) -> _Function:
    """Where compiled code calls it, torch.compile makes a real call and does not look inside."""
    function.__dict__["_torchdynamo_disable"] = True
    return function


def _codes(thing: object) -> Iterator[types.CodeType]:
    """The code of our functions and classes, with what is nested in them."""
    inner: list[object] = []
    if isinstance(thing, types.CodeType):
        yield thing
        inner = list(thing.co_consts)
    elif isinstance(thing, types.FunctionType) and thing.__module__.startswith("commwatch."):
        inner = [thing.__code__, getattr(thing, "__wrapped__", None)]
    elif isinstance(thing, type) and thing.__module__.startswith("commwatch."):
        inner = list(vars(thing).values())
    for each in inner:
        yield from _codes(each)


def hide_from_compiler() -> None:
    """torch.compile takes any frame that starts beneath a compiled function for the job's own."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    ours = [module for name, module in list(sys.modules.items()) if name.startswith("commwatch.")]
    for thing in [thing for module in ours for thing in vars(module).values()]:
        for code in _codes(thing):
            if hasattr(frames, "set_code_exec_strategy"):
                skip = frames._FrameAction.SKIP
                frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
            else:
                frames.skip_code(code)
