"""Marks steps, from the optimizers or where the script says."""

from __future__ import annotations

import operator
import sys
from types import FrameType

from commwatch import _native as native
from commwatch.torch._windows import Windows


def is_nested(frame: FrameType | None) -> bool:
    """Whether this is the step of an optimizer that another one wraps, or of its base class."""
    depth = 0
    while frame:
        code = frame.f_code
        depth += code.co_name == "wrapper" and code.co_filename.endswith("optim/optimizer.py")
        frame = frame.f_back
    return depth > 1


class Rounds:
    """Finds the ends of iterations among the steps of any number of optimizers.

    A round lasts until some optimizer steps again. It is taken to end with the optimizer that ended
    the one before.
    """

    def __init__(self) -> None:
        self.count = 0
        self.stepped: set[int] = set()
        self.latest: int | None = None
        self.closer: int | None = None
        self.closed = True

    def add(self, optimizer: int) -> bool:
        """True if a step ends here."""
        if optimizer in self.stepped or not self.stepped:
            self.count += 1
            self.stepped.clear()
            # If the expected one did not come, it may never come again.
            self.closer = self.latest if self.closed and self.latest else optimizer
            self.closed = False
        self.stepped.add(optimizer)
        self.latest = optimizer
        self.closed |= optimizer == self.closer
        return optimizer == self.closer


class Steps:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.rounds = Rounds()
        self.windows = Windows(rank)
        self.number = -1
        self.is_manual = False
        native.note(rank, "steps", "inferred: no optimizer has stepped, and step() was not called")

    def after_optimizer(self, optimizer: object) -> None:
        if not self.is_manual and not is_nested(sys._getframe()) and self.rounds.add(id(optimizer)):
            self._begin(self.rounds.count)

    def mark(self, number: int | None) -> None:
        number = self.number + 1 if number is None else operator.index(number)
        if number < 0:
            raise ValueError(f"step {number} is negative")
        self.is_manual = True
        self._begin(number)

    def _begin(self, number: int) -> None:
        if self.number < 0:
            native.note(self.rank, "steps", None)
        self.number = number
        try:
            self.windows.between_steps(number)
        finally:
            native.step_begin(self.rank, number)

    def close(self) -> None:
        """What follows an optimizer's last step is no step."""
        (native.step_end if self.is_manual else native.step_cancel)(self.rank)
        self.windows.give_up()
