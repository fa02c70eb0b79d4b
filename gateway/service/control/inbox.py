"""Where a proposal waits for the control loop, and its agent for the answer."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from gateway.service.host.awake import Awake
from gateway.service.judging.perception import FinishedStep
from gateway.shield.spec import Action

EXPECTED_PERIODS = 3
"""For how long after an agent was last heard from the backup leaves it time to propose."""
POLL_SECONDS = 0.001
"""For a proposal in lockstep. An agent that thinks for longer can use the processor better."""


class Refused(Exception):
    """A request that is not carried out. `code` is one of the API's errors."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Ticket(NamedTuple):
    action: Action
    arrived: float
    late: bool
    """The step had been decided already. The agent still hears how it went."""
    answer: "asyncio.Future[FinishedStep | Refused]"

    async def finished(self) -> FinishedStep:
        answer = await self.answer
        if isinstance(answer, Refused):
            raise answer
        return answer


class Inbox:
    def __init__(self, period: float | None, fitting: Callable[[], bool]) -> None:
        self.ticket: Ticket | None = None
        self._period = period or 0.0
        self._decided = False
        self._heard = -math.inf
        self._loop = asyncio.get_running_loop()
        self._bell: asyncio.Future[None] | None = None
        self._rung = False
        self._awake = Awake(POLL_SECONDS if period is None else 0.0, fitting)

    @property
    def agent_expected(self) -> bool:
        return time.monotonic() - self._heard < EXPECTED_PERIODS * self._period

    def hear(self) -> None:
        self._heard = time.monotonic()

    def put(self, action: Action, arrived: float) -> Ticket:
        if self.ticket is not None:
            raise Refused("busy", "Another proposal for this step came first. One agent drives at a time.")
        ticket = self.ticket = Ticket(action, arrived, self._decided, self._loop.create_future())
        if not ticket.late:
            self.ring()
        return ticket

    def ring(self) -> None:
        """End the loop's wait, or keep its next one from starting."""
        if self._bell is not None and not self._bell.done():
            self._bell.set_result(None)
        else:
            self._rung = True

    async def wait(self, seconds: float) -> None:
        """Until a proposal or an order comes."""
        rung, self._rung = self._rung, False
        if self.ticket is None and not rung and seconds > 0:
            self._bell = self._loop.create_future()
            timer = self._loop.call_later(seconds, self.ring)
            with self._awake:
                await self._bell
            timer.cancel()
            self._rung = False

    def close(self) -> Ticket | None:
        """The proposal that this step is decided on, if one came."""
        self._decided = True
        return self.ticket

    def answer(self, answer: FinishedStep | Refused) -> None:
        """End the step."""
        if self.ticket is not None and not self.ticket.answer.done():
            self.ticket.answer.set_result(answer)
        self.ticket, self._decided, self._rung = None, False, False
