"""Lets the control loop have the interpreter to itself for a moment."""

import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

LONGEST_SECONDS = 0.005
"""After that the other thread goes on regardless, so no fault of the loop can hold it up."""
STINT_SECONDS = 0.0003
"""Of work, before the other thread offers its processor. A scheduler may let a busy thread keep that for 4 ms, while
the loop, the disk's driver or a simulator waits for it."""


class RightOfWay:
    """The loop lets go of the interpreter at each system call. A busy thread takes it, and the loop then waits some
    100 µs to get it back, several times between a proposal and its command."""

    def __init__(self) -> None:
        self._claimed = False
        self._free = threading.Event()
        self._stint_ends = 0.0

    def claim(self) -> None:
        self._free.clear()
        self._claimed = True

    def release(self) -> None:
        self._claimed = False
        self._free.set()

    def giving_way(self, work: Callable[[], T]) -> T:
        """For the other thread: runs `work`, which halts at its next call of a Python function while a claim stands."""
        before = sys.gettrace()
        sys.settrace(self._halt)
        try:
            return work()
        finally:
            sys.settrace(before)

    def _halt(self, *_: object) -> None:
        if self._claimed and not self._free.wait(LONGEST_SECONDS):
            self._claimed = False
        elif time.monotonic() > self._stint_ends:
            time.sleep(0)
            self._stint_ends = time.monotonic() + STINT_SECONDS
