"""Decides whether the collector runs at all."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable

from commwatch.torch._safety import warn

OLDEST, NEWEST = (2, 4), (2, 16)
_OFF = ("0", "off", "no", "false")
_WARNED = "COMMWATCH_TORCH_WARNED"
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def _warn_once_per_job(message: str) -> None:
    """A launcher that imports torch speaks for its workers, and else the first rank does."""
    rank = next(filter(None, map(os.environ.get, _RANK_VARIABLES)), "0")
    if rank == "0" and _WARNED not in os.environ:
        os.environ[_WARNED] = "1"
        warn(message)


def _is_known(version: str) -> bool:
    found = re.match(r"(\d+)\.(\d+)", version)
    return found is not None and OLDEST <= (int(found[1]), int(found[2])) <= NEWEST


def turn_on() -> Callable[[int | None], None] | None:
    """Returns the function that marks steps, or None if the collector stays off."""
    choice = os.environ.get("COMMWATCH_TORCH", "").lower() or "auto"
    if choice in _OFF or os.environ.get("COMMWATCH_DISABLE", "").lower() not in ("", *_OFF):
        return None
    if choice not in ("auto", "force", "1", "on"):
        _warn_once_per_job(f"COMMWATCH_TORCH must be auto, force or off; {choice!a} counts as auto")
    try:
        __import__("torch")
        torch = sys.modules["torch"]
        version = str(torch.__version__)
        if choice != "force" and not _is_known(version):
            known = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
            _warn_once_per_job(
                f"PyTorch {version} is not watched: this collector knows {known}. "
                "COMMWATCH_TORCH=force tries it all the same"
            )
            return None
        if not torch.distributed.is_available():
            return None
        from commwatch.torch import _hooks

        _hooks.install()
    except Exception as error:
        _warn_once_per_job(f"PyTorch is not watched: {error}")
        return None
    return _hooks.mark_step
