"""Watches this process's PyTorch. Importing it is all that a script needs to do."""

from __future__ import annotations

from collections.abc import Callable

from commwatch.torch import _switch

__all__ = ["step"]

_mark_step: Callable[[int | None], None] | None = _switch.turn_on()


def step(number: int | None = None) -> None:
    """Ends the open step and begins the next one, or the one with this number.

    From the first call on, optimizers no longer mark steps. It does nothing while the collector is
    off, and never raises.
    """
    if _mark_step:
        _mark_step(number)
