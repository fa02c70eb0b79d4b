"""Shares out the event loop's time, so that no client can starve the control loop."""

import asyncio
import time

from gateway.service.control.inbox import Refused

RATE = 500.0
"""Requests a second for each kind of caller, beyond those that come with a step."""
BURST = 20
MAX_WAITING = 100


class RateLimit:
    """Too many requests are slowed and not refused, so a client that waits for each answer never sees an error."""

    def __init__(self) -> None:
        self._free_at = 0.0
        self._waiting = 0

    async def turn(self, cost: float = 1) -> None:
        now = time.monotonic()
        if self._waiting >= MAX_WAITING:
            raise Refused("too_many", "Too many requests are waiting. Wait for each answer before asking again.")
        self._free_at = max(self._free_at, now - BURST / RATE) + cost / RATE
        if self._free_at > now:
            self._waiting += 1
            try:
                await asyncio.sleep(self._free_at - now)
            finally:
                self._waiting -= 1

    def refund(self, cost: float) -> None:
        self._free_at -= cost / RATE
