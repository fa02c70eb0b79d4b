"""When to keep a processor awake for an answer. One that sleeps is slow to wake, and wakes with cold caches."""

import os
import time

PROCESSORS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
FIRST_REST, LONGEST_REST = 8, 1024
"""Waits. Polling in vain costs far more than polling saves, so the first rest is already several."""


class Polling:
    """Put around one recurring wait. It gives the moment, by the monotonic clock, until which to poll, or 0.

    Where polling does not bring the answer in time, the other side is slow or needs this very processor. It is then
    left off for more than twice as many waits each time.
    """

    def __init__(self, seconds: float) -> None:
        """For at most `seconds` in one wait."""
        self._seconds = seconds if PROCESSORS > 1 else 0.0  # the only one is needed for the answer
        self._until = 0.0
        self._rest = self._resting = 0

    def __enter__(self) -> float:
        if self._resting:
            self._resting -= 1
        elif self._seconds:
            self._until = time.monotonic() + self._seconds
        return self._until

    def __exit__(self, *_: object) -> None:
        if time.monotonic() < self._until:
            self._rest = max(self._rest - 1, 0)
        elif self._until:
            self._resting = self._rest = min(2 * self._rest + FIRST_REST, LONGEST_REST)
        self._until = 0.0
