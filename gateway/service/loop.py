"""The control loop: wait for a proposal, decide, make the decision durable, write, and take in the outcome.

Faults need no paths of their own here. A part that fails raises an alarm; `Succession` then passes over whoever is
no longer fit to drive, and `Tenure` lets go of the plant where nobody is.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from gateway.journal import DecisionRecord
from gateway.service.availability import why_no_proposals
from gateway.service.control.inbox import Refused, Ticket
from gateway.service.decision import Committed, decide
from gateway.service.judging.perception import FinishedStep
from gateway.service.parts import Parts
from gateway.service.plant.link import Readout
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode
from plant_adapters.protocol import PlantMismatch, PlantUnreachable

RECHECK_SECONDS = 0.02
"""A command that follows its readout by more than this reads the setpoints again, lest it undo an operator's move."""
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0
"""Seconds between attempts to reconnect. The first comes at once, to be back before the watchdog acts."""

log = structlog.get_logger()


class ControlLoop:
    def __init__(self, parts: Parts) -> None:
        self.listeners: list[Callable[[FinishedStep], None]] = []
        """Each is called with every finished step, after the agent has its answer. None of them may wait."""
        self.before_outcome: Callable[[DecisionRecord], Awaitable[None]] | None = None
        """Called once the plant has stepped, while the shield is still in the decision's state. It must be quick."""
        self.turned = time.monotonic()
        """When the loop last came round, with or without a plant."""
        self.last: DecisionRecord | None = None
        """The latest decision that was carried out."""
        self._parts = parts
        self._checked = 0.0
        self._pause = 0.0

    async def run(self) -> None:
        parts = self._parts
        while not parts.tenure.over:
            self.turned = time.monotonic()
            try:
                await (self._turn() if parts.link.connected else self._reconnect())
            except (PlantUnreachable, PlantMismatch) as error:
                self.lose_plant(str(error))
            except Exception as error:
                # To die would leave the setpoints standing. Start afresh, with the backup alone.
                log.exception("internal_error")
                parts.authority.lock_out(f"the gateway met an internal error: {error!r}")
                self.lose_plant(f"starting afresh after an internal error: {error!r}")

    async def meet_plant(self) -> None:
        """Take up from a first readout over a new link."""
        parts = self._parts
        readout = await parts.link.read()
        parts.commander.read_back(readout)
        await self._begin(readout)
        parts.alarms.set(Alarm.PLANT_LOST, None)

    def lose_plant(self, why: str) -> None:
        parts = self._parts
        parts.link.connected = False
        parts.alarms.set(Alarm.PLANT_LOST, why)
        parts.inbox.answer(Refused("unavailable", f"The plant is out of reach: {why}"))
        if parts.lockstep:
            parts.commander.release()  # a simulator that restarts comes back with other setpoints
        elif parts.commander.held:
            parts.succession.recovering = True

    async def _reconnect(self) -> None:
        parts = self._parts
        pause, self._pause = self._pause, min(max(2 * self._pause, FIRST_PAUSE), LONGEST_PAUSE)
        await parts.inbox.wait(pause)
        connecting = asyncio.ensure_future(parts.link.connect())
        while not connecting.done():
            parts.recorder.retry()
            parts.tenure.review_while_lost(parts.perception.now)
            if parts.tenure.over:
                connecting.cancel()
                await asyncio.gather(connecting, return_exceptions=True)
                return
            await asyncio.wait([connecting], timeout=FIRST_PAUSE)
        connecting.result()
        await self.meet_plant()

    async def _turn(self) -> None:
        parts = self._parts
        parts.recorder.retry()
        parts.tenure.review(parts.perception.present)
        if parts.tenure.over:
            return
        await parts.inbox.wait(self._window())
        idle = parts.lockstep and parts.inbox.ticket is None and not parts.authority.going_home
        if not await self._still_holds(idle):
            return
        parts.tenure.review(parts.perception.present)
        if idle or parts.tenure.over:
            return
        ticket = parts.inbox.close()
        if committed := await decide(parts, ticket.action if ticket else None):
            await self._step(committed, ticket)
        else:
            await self._rest()
        self._pause = 0.0

    def _window(self) -> float:
        parts = self._parts
        if parts.authority.going_home:
            return 0.0
        urgent = parts.perception.present.assessment is None or not parts.commander.held
        watching = parts.authority.mode is Mode.OBSERVE
        return parts.clock.window(watching=watching, wanted=parts.inbox.agent_expected and not urgent)

    async def _still_holds(self, idle: bool) -> bool:
        """Whether the last readout is still one to act on. If not, take up from a new one."""
        parts = self._parts
        before, period = parts.perception.present.readout, parts.period
        waited = time.monotonic() - self._checked
        if period and parts.authority.mode is Mode.OBSERVE:
            return True
        fresh = waited < min(RECHECK_SECONDS, period or 1)
        if fresh and not idle and not (parts.lockstep and parts.commander.in_doubt):
            return True
        readout = await parts.link.read()
        undisturbed = parts.commander.read_back(readout)
        undisturbed &= readout.fault == before.fault and readout.permit == before.permit
        if period is None:
            undisturbed &= readout.ack == before.ack and (readout.state == before.state or readout.fault is not None)
        else:
            undisturbed &= waited < period and (parts.commander.held or readout.setpoints == before.setpoints)
        if not undisturbed:
            await self._begin(readout)
        elif idle:
            await parts.perception.refresh(readout)
            self._checked = readout.seen
        return undisturbed

    async def _step(self, committed: Committed, ticket: Ticket | None) -> None:
        parts, (choice, record) = self._parts, committed
        before = parts.perception.present
        self.last = record
        asyncio.get_running_loop().call_soon(self._announce, record, ticket)  # once the command has left
        if record.sent and not parts.commander.held:
            parts.clock.restart(before.readout)
        command = parts.commander.write(record.command, before.readout, able=choice.able) if record.sent else None
        readout, irregular, acknowledged = await parts.clock.step(before.readout, command)
        parts.succession.step_took(readout.seen - before.readout.seen)
        explained = parts.commander.read_back(readout, acknowledged=acknowledged)
        if not explained or (record.sent and readout.permit is False):
            irregular = "something other than this command moved the plant"
        elif not acknowledged:
            irregular = irregular or "the command may not have taken effect"
        if self.before_outcome:
            await self.before_outcome(record)
        outcome = await parts.perception.conclude(record, readout, irregular, parts.commander.problem or "")
        self._taken_in()
        await self._tell(FinishedStep(record, outcome, parts.perception.present))

    async def _tell(self, finished: FinishedStep) -> None:
        parts = self._parts
        if parts.inbox.ticket:
            parts.inbox.hear()
        parts.inbox.answer(finished)
        await asyncio.sleep(0)  # the answer leaves first
        parts.recorder.get_ready(sync=True)
        parts.metrics.finished(finished.outcome)
        for listener in self.listeners:
            listener(finished)
        if parts.perception.present.known and not parts.guard.busy:
            parts.snapshots.take(parts.guard.shield, parts.recorder.writer)

    def _announce(self, record: DecisionRecord, ticket: Ticket | None) -> None:
        self._parts.metrics.decided(record, time.monotonic() - ticket.arrived if ticket else None)
        self._parts.recorder.get_ready(sync=False)
        self._parts.perception.digest()
        if record.handover:
            log.info("handover", step=record.step, reason=record.reason, why=record.why)

    async def _rest(self) -> None:
        """Nobody drives this step, and nothing is written."""
        parts = self._parts
        why = why_no_proposals(parts) or parts.alarms.why(Alarm.SHIELD) or "Nobody here can drive the plant."
        if parts.lockstep and parts.authority.going_home:
            parts.tenure.nobody_can_drive(why, passing=False)
        parts.inbox.answer(Refused("unavailable", why))
        if not parts.tenure.over:
            readout = (await parts.clock.step(parts.perception.present.readout, None)).readout
            parts.commander.read_back(readout)
            parts.succession.recovering |= parts.commander.held and not parts.lockstep
            await self._take_up(readout)

    async def _begin(self, readout: Readout) -> None:
        self._parts.clock.restart(readout)
        await self._take_up(readout)

    async def _take_up(self, readout: Readout) -> None:
        parts = self._parts
        step = parts.perception.now.step if parts.perception.now else None
        await parts.perception.begin(readout)
        self._taken_in()
        if parts.perception.present.step != step:
            parts.inbox.answer(Refused("stale", "The plant has moved on since that state."))

    def _taken_in(self) -> None:
        parts = self._parts
        self._checked = time.monotonic()
        parts.succession.recovering &= not parts.perception.present.home
        parts.tenure.review(parts.perception.present)
