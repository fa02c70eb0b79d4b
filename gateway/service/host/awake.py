"""Keeps the event loop awake for an answer that is about to come."""

import asyncio
import time
from collections.abc import Callable

from gateway.service.host.priority import PROCESSORS

LONGEST_REST = 1024
"""Waits."""


class Polling:
    """Put around one recurring wait. A processor that sleeps is slow to wake, and wakes with cold caches.

    Where polling does not bring the answer in time, the other side is slow or needs this very processor. It is then
    left off for twice as many waits each time.
    """

    def __init__(self, seconds: float, contended: Callable[[], bool]) -> None:
        """For at most `seconds` in one wait. Not while `contended`: a fit has better use for the processor."""
        self._contended = contended
        self._seconds = seconds if PROCESSORS > 1 else 0.0  # the only one is needed for the answer
        self._loop = asyncio.get_running_loop()
        self._until: float | None = None
        self._next: asyncio.Handle | None = None
        self._rest = self._resting = 0

    def __enter__(self) -> None:
        if self._resting:
            self._resting -= 1
        elif self._seconds and not self._contended():
            self._until = time.monotonic() + self._seconds
            self._next = self._loop.call_soon(self._poll, self._until)

    def __exit__(self, *_: object) -> None:
        if self._until is None or self._next is None:
            return
        self._next.cancel()
        if time.monotonic() < self._until:
            self._rest = max(self._rest - 1, 0)
        else:
            self._resting, self._rest = self._rest, min(2 * self._rest + 1, LONGEST_REST)
        self._until = None

    def _poll(self, until: float) -> None:
        """An event loop that has a callback to run looks at its sockets without sleeping."""
        if time.monotonic() < until:
            self._next = self._loop.call_soon(self._poll, until)
