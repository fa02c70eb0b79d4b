"""The control loop: wait for a proposal, decide, make the decision durable, write, and take in the outcome.

Faults need no paths of their own here. A part that fails raises an alarm; `Succession` then passes over whoever is
no longer fit to drive, and `Tenure` lets go of the plant where nobody is.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog

from gateway.journal import DecisionRecord, Kind
from gateway.service.alarms import Alarm
from gateway.service.authority import Mode
from gateway.service.desk import Refused, Ticket
from gateway.service.link import Sight
from gateway.service.parts import Parts
from gateway.service.perception import Situation
from gateway.service.succession import Choice
from gateway.service.views import FinishedStep, Views
from gateway.shield.verdicts import Controller, Reason
from plant_adapters.protocol import PlantMismatch, PlantUnreachable

RECHECK_SECONDS = 0.02
"""A command that follows its reading by more than this reads the setpoints again, lest it undo an operator's move."""
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0
"""Seconds between attempts to reconnect. The first comes at once, to be back before the watchdog acts."""

log = structlog.get_logger()


class Committed(NamedTuple):
    choice: Choice
    record: DecisionRecord


class ControlLoop:
    def __init__(self, parts: Parts, views: Views) -> None:
        self.listeners: list[Callable[[FinishedStep], None]] = []
        """Each is called with every finished step, after the agent has its answer. None of them may wait."""
        self.before_outcome: Callable[[DecisionRecord], Awaitable[None]] | None = None
        """Called once the plant has stepped, while the shield is still in the decision's state. It must be quick."""
        self.turned = time.monotonic()
        """When the loop last came round, with or without a plant."""
        self._parts, self._views = parts, views
        self._lockstep = parts.file.plant.seconds is None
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
        """Take up from a first reading over a new link."""
        parts = self._parts
        sight = await parts.link.look()
        parts.grip.read_back(sight)
        await self._begin(sight)
        parts.alarms.set(Alarm.PLANT_LOST, None)

    def lose_plant(self, why: str) -> None:
        parts = self._parts
        parts.link.connected = False
        parts.alarms.set(Alarm.PLANT_LOST, why)
        parts.desk.answer(Refused("unavailable", f"The plant is out of reach: {why}"))
        if self._lockstep:
            parts.grip.release()  # a simulator that restarts comes back with other setpoints
        elif parts.grip.held:
            parts.succession.recovering = True

    async def _reconnect(self) -> None:
        parts = self._parts
        pause, self._pause = self._pause, min(max(2 * self._pause, FIRST_PAUSE), LONGEST_PAUSE)
        await parts.desk.wait(pause)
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
        parts.tenure.review(self._now)
        if parts.tenure.over:
            return
        await parts.desk.wait(self._window())
        idle = self._lockstep and parts.desk.ticket is None and not parts.authority.going_home
        if not await self._still_holds(idle):
            return
        parts.tenure.review(self._now)
        if idle or parts.tenure.over:
            return
        ticket = parts.desk.close()
        if committed := await self._commit(ticket):
            await self._step(committed, ticket)
        else:
            await self._rest()
        self._pause = 0.0

    @property
    def _now(self) -> Situation:
        now = self._parts.perception.now
        assert now is not None
        return now

    def _window(self) -> float:
        parts = self._parts
        if parts.authority.going_home:
            return 0.0
        urgent = self._now.assessment is None or not parts.grip.held
        watching = parts.authority.mode is Mode.OBSERVE
        return parts.clock.window(watching=watching, wanted=parts.desk.agent_expected and not urgent)

    async def _still_holds(self, idle: bool) -> bool:
        """Whether the last reading is still one to act on. If not, take up from a new one."""
        parts, before, period = self._parts, self._now.sight, self._parts.file.plant.seconds
        waited = time.monotonic() - self._checked
        if period and parts.authority.mode is Mode.OBSERVE:
            return True
        if waited < min(RECHECK_SECONDS, period or 1) and not idle and not (self._lockstep and parts.grip.in_doubt):
            return True
        sight = await parts.link.look()
        undisturbed = parts.grip.read_back(sight) and (sight.fault, sight.permit) == (before.fault, before.permit)
        if period is None:
            undisturbed &= sight.ack == before.ack and (sight.state == before.state or sight.fault is not None)
        else:
            undisturbed &= waited < period and (parts.grip.held or sight.setpoints == before.setpoints)
        if not undisturbed:
            await self._begin(sight)
        elif idle:
            await parts.perception.refresh(sight)
            self._checked = sight.seen
        return undisturbed

    async def _commit(self, ticket: Ticket | None) -> Committed | None:
        """Decide, and journal the decision. Whatever changes while the disk is at work has it decided again."""
        parts, proposal = self._parts, ticket.action if ticket else None
        while not (self._lockstep and self._views.unavailable() and not self._homebound()):
            now = self._now
            choice = await parts.succession.choose(now, proposal)
            if choice is None:
                passing = now.blind is not None
                parts.tenure.nobody_can_drive(parts.alarms.why(Alarm.BLIND, Alarm.SHIELD) or "", passing=passing)
                return None
            decision = choice.decision
            sent = decision.reason is not Reason.OBSERVE_MODE
            if self._objection(choice, sent):
                continue
            record = DecisionRecord(
                time.time(),
                now.step,
                parts.authority.mode,
                now.sight.state,
                proposal,
                now.assessment.judgements if now.assessment and choice.judged else (),
                decision.judgement,
                decision.executed,
                decision.command,
                decision.controller,
                decision.reason,
                decision.why,
                decision.handover,
                parts.guard.shield.model_version,
                now.since < now.step,
                sent,
            )
            parts.recorder.writer.append(record)
            parts.perception.use_step(now.step)
            if not sent:
                return Committed(choice, record)
            await parts.recorder.commit()
            parts.tenure.review(now)
            objection = self._objection(choice, sent)
            if objection is None:
                return Committed(choice, record)
            parts.recorder.note(Kind.WITHDRAWN, step=now.step, why=objection)
            if parts.tenure.over:
                break
        return None

    def _homebound(self) -> bool:
        return self._parts.authority.going_home and self._now.sight.fault is None

    def _objection(self, choice: Choice, sent: bool) -> str | None:
        """Why a decision must not stand."""
        parts = self._parts
        if sent == (parts.authority.mode is Mode.OBSERVE):
            return f"the mode changed to {parts.authority.mode}"
        if parts.tenure.over:
            return "the gateway has stopped"
        if choice.decision.controller is Controller.AGENT and (bar := parts.succession.bar()):
            return bar.why
        # A lockstep plant can wait for the disk. One with a clock of its own cannot, so the backup drives on.
        return parts.recorder.fault if self._lockstep and not parts.authority.going_home else None

    async def _step(self, committed: Committed, ticket: Ticket | None) -> None:
        parts, before, (choice, record) = self._parts, self._now, committed
        self._views.last = record
        waited = time.monotonic() - ticket.arrived if ticket else None
        asyncio.get_running_loop().call_soon(self._announce, record, waited)  # while the plant is at work
        if record.sent and not parts.grip.held:
            parts.clock.restart(before.sight)
        command = parts.grip.write(record.command, before.sight, able=choice.able) if record.sent else None
        sight, irregular, acknowledged = await parts.clock.step(before.sight, command)
        parts.succession.step_took(sight.seen - before.sight.seen)
        if not parts.grip.read_back(sight, acknowledged=acknowledged) or (record.sent and sight.permit is False):
            irregular = "something other than this command moved the plant"
        elif not acknowledged:
            irregular = irregular or "the command may not have taken effect"
        if self.before_outcome:
            await self.before_outcome(record)
        outcome = await parts.perception.conclude(record, sight, irregular, parts.grip.problem or "")
        self._taken_in()
        finished = FinishedStep(record, outcome, self._now)
        if parts.desk.ticket:
            parts.desk.hear()
        parts.desk.answer(self._views.reply(finished, parts.desk.ticket) if parts.desk.ticket else {})
        await asyncio.sleep(0)  # the answer leaves first
        parts.metrics.finished(outcome)
        for listener in self.listeners:
            listener(finished)
        if self._now.known and not parts.guard.busy:
            parts.snapshots.take(parts.guard.shield, parts.recorder.writer)

    def _announce(self, record: DecisionRecord, waited: float | None) -> None:
        self._parts.metrics.decided(record, waited)
        if record.handover:
            log.info("handover", step=record.step, reason=record.reason, why=record.why)

    async def _rest(self) -> None:
        """Nobody drives this step, and nothing is written."""
        parts = self._parts
        why = self._views.unavailable() or parts.alarms.why(Alarm.SHIELD) or "Nobody here can drive the plant."
        if self._lockstep and parts.authority.going_home:
            parts.tenure.nobody_can_drive(why, passing=False)
        parts.desk.answer(Refused("unavailable", why))
        if not parts.tenure.over:
            sight = (await parts.clock.step(self._now.sight, None)).sight
            parts.grip.read_back(sight)
            parts.succession.recovering |= parts.grip.held and not self._lockstep
            await self._take_up(sight)

    async def _begin(self, sight: Sight) -> None:
        self._parts.clock.restart(sight)
        await self._take_up(sight)

    async def _take_up(self, sight: Sight) -> None:
        parts = self._parts
        step = parts.perception.now.step if parts.perception.now else None
        await parts.perception.begin(sight)
        self._taken_in()
        if self._now.step != step:
            parts.desk.answer(Refused("stale", "The plant has moved on since that state."))

    def _taken_in(self) -> None:
        parts = self._parts
        self._checked = time.monotonic()
        parts.succession.recovering &= not self._now.home
        parts.tenure.review(self._now)
