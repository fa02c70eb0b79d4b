"""One agent drives at a time."""

import asyncio
import time
from collections.abc import Hashable

from gateway.service.control.inbox import Refused

HTTP_LEASE = 0.5
"""Seconds, plus a period, for which an HTTP agent keeps the seat after an answer. It has no way to say goodbye."""
SOCKET_LEASE = 10.0
"""The same for an agent on a WebSocket, which also gives up the seat by closing. A hung one must not keep it."""
_LOOK_SECONDS = 0.02


class Seat:
    def __init__(self, period: float | None) -> None:
        self._period = period or 0.0
        self._holder: Hashable = None
        self._until = 0.0

    async def take(self, agent: Hashable) -> None:
        """A newcomer waits for as long as a departed HTTP agent's lease can last, so that a change-over just works."""
        end = time.monotonic() + HTTP_LEASE + 2 * _LOOK_SECONDS
        while agent != self._holder and time.monotonic() < self._until:
            if time.monotonic() > end:
                raise Refused("busy", "Another agent is driving. One agent drives at a time.")
            await asyncio.sleep(_LOOK_SECONDS)
        self._holder = agent

    def keep(self, agent: Hashable, lease: float) -> None:
        if agent == self._holder:
            self._until = time.monotonic() + lease + self._period

    def leave(self, agent: Hashable) -> None:
        if agent == self._holder:
            self._holder, self._until = None, 0.0
