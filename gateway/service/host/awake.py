"""Keeps the event loop awake for an answer that is about to come."""

import asyncio
import time
from collections.abc import Callable

from gateway.polling import Polling


class Awake(Polling):
    def __init__(self, seconds: float, contended: Callable[[], bool]) -> None:
        """Not while `contended`: a fit has better use for the processor."""
        super().__init__(seconds)
        self._contended = contended
        self._loop = asyncio.get_running_loop()
        self._next: asyncio.Handle | None = None

    def __enter__(self) -> float:
        until = 0.0 if self._contended() else super().__enter__()
        self._poll(until)
        return until

    def __exit__(self, *_: object) -> None:
        if self._next:
            self._next.cancel()
        super().__exit__()

    def _poll(self, until: float) -> None:
        """An event loop that has a callback to run looks at its sockets without sleeping."""
        self._next = self._loop.call_soon(self._poll, until) if time.monotonic() < until else None
