"""A proposal's way from a message to the control loop and back, over HTTP and WebSocket alike."""

import time
from collections.abc import Hashable

from gateway.api.messages import Proposals
from gateway.api.rate_limit import RateLimit
from gateway.api.seat import Seat
from gateway.service.running import Service
from gateway.service.views import View


class Steps:
    def __init__(self, service: Service) -> None:
        parts = service.parts
        self.seat = Seat(parts.period)
        self._service, self._proposals = service, Proposals(parts.file, parts.guard.shield.check)

    async def take(self, body: bytes | str, agent: Hashable, lease: float, limit: RateLimit) -> View:
        arrived = time.monotonic()
        step, action = self._proposals.read(body)
        await self.seat.take(agent)
        ticket = self._service.propose(step, action, arrived)
        self.seat.keep(agent, lease)
        reply = self._service.views.reply(await ticket.finished(), ticket)
        self.seat.keep(agent, lease)
        limit.refund(2)  # the step itself, and a look at the state before it
        return reply
