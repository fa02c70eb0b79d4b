"""Takes in each readout: what it means, what is learned from it, and what the shield says of it."""

import time
from typing import NamedTuple

from gateway.journal import DecisionRecord, Kind, OutcomeRecord
from gateway.service.judging.guard import Guard, ShieldFailed
from gateway.service.judging.learner import Learner
from gateway.service.plant.link import Readout
from gateway.service.status.alarms import Alarm, Alarms
from gateway.service.status.authority import Authority
from gateway.service.status.metrics import Metrics
from gateway.service.status.recorder import Recorder
from gateway.shield.verdicts import Assessment, Controller, Outcome


class Situation(NamedTuple):
    step: int
    since: int
    """The first step after the last gap."""
    readout: Readout
    blind: str | None
    """Why the state cannot be trusted."""
    known: bool
    """The shield has been given this state."""
    assessment: Assessment | None
    home: bool


class FinishedStep(NamedTuple):
    decision: DecisionRecord
    outcome: Outcome | None
    """None where the readout after it could not be trusted."""
    now: Situation


class Perception:
    def __init__(
        self,
        guard: Guard,
        learner: Learner,
        recorder: Recorder,
        alarms: Alarms,
        authority: Authority,
        metrics: Metrics,
        first_step: int,
    ) -> None:
        self.now: Situation | None = None
        """The latest, which is out of date while the plant is lost."""
        self._guard, self._shield, self._learner = guard, guard.shield, learner
        self._recorder, self._alarms, self._authority, self._metrics = recorder, alarms, authority, metrics
        self._unused = first_step

    @property
    def present(self) -> Situation:
        """For callers that run only after the first readout."""
        assert self.now is not None
        return self.now

    def use_step(self, step: int) -> None:
        self._unused = step + 1

    async def begin(self, readout: Readout) -> None:
        """A readout that is no step's outcome. Unless nothing has changed, proposals for the state before go stale."""
        before, step = self.now, self._unused
        if before is not None:
            same = before.readout.state == readout.state or readout.fault is not None
            step = max(step, before.step + (not same))
        outcome = self._shield.outcome_of(readout.state, readout.reward)  # one bad tag does not excuse the others
        if outcome.fatal and self._authority.lockout is None:
            self._recorder.note(Kind.FATAL, level="error", why=outcome.why, state=readout.state)
            self._fatal(outcome)
        await self._enter(step, step, readout, observed=False)

    async def conclude(
        self, decision: DecisionRecord, readout: Readout, irregular: str, problem: str
    ) -> Outcome | None:
        """The readout after a step. None if it cannot be trusted, and then the journal says nothing of the outcome."""
        before, shield = self.present, self._shield
        if readout.fault is not None:
            await self.begin(readout)
            return None
        outcome = None
        if before.known and not irregular and not self._recorder.overflowing:
            by_plant = decision.controller == Controller.PLANT
            try:
                outcome = await self._guard.call(
                    lambda: shield.observe(readout.state, readout.reward, by_plant=by_plant, hurry=True)
                )
            except ShieldFailed as error:
                self.shield_failed(error)
        observed = outcome is not None
        outcome = outcome or shield.outcome_of(readout.state, readout.reward)
        self._recorder.writer.append(
            OutcomeRecord(
                time.time(),
                decision.step,
                readout.state,
                outcome.reward,
                outcome.fatal,
                outcome.surprise,
                observed,
                outcome.why,
                "; ".join(filter(None, (problem, irregular))),
                shield.set_aside,
                outcome.relearning,
                outcome.margin,
            )
        )
        if outcome.fatal:
            self._fatal(outcome)
        elif observed and shield.lockout:
            self._authority.lock_out(shield.lockout)
        if outcome.relearning:
            self._recorder.note("relearning", level="warning", why=outcome.why)
        await self._recorder.commit(sync=False)  # what the agent is told outlives this process
        step = decision.step + 1
        await self._enter(step, before.since if observed else step, readout, observed=observed)
        return outcome

    def digest(self) -> None:
        """For an idle moment: the part of learning from the last step that no verdict had to wait for."""
        try:
            if not self._guard.busy:
                self._shield.digest()
        except Exception as error:
            self.shield_failed(ShieldFailed(f"the shield failed: {error!r}"))

    async def refresh(self, readout: Readout) -> None:
        """Nothing has moved, but the shield may have changed its mind, say on an operator's answer to a surprise."""
        now = self.present
        await self._enter(now.step, now.since, readout, observed=now.known)

    def shield_failed(self, error: ShieldFailed) -> None:
        """Every verdict rests on the backup, so a single failure keeps the agent off until someone has looked."""
        if self.now is not None:
            self.now = self.now._replace(assessment=None)
        if not self._alarms.why(Alarm.SHIELD):
            self._alarms.set(Alarm.SHIELD, str(error))
        self._authority.lock_out(str(error))

    def _fatal(self, outcome: Outcome) -> None:
        self._metrics.fatal.inc()
        self._authority.lock_out(f"a fatal transition: {outcome.why}")

    async def _enter(self, step: int, since: int, readout: Readout, *, observed: bool) -> None:
        shield, alarms = self._shield, self._alarms
        stuck = shield.stuck
        blind = readout.fault or (f"{stuck} is stuck at one value although it should be moving" if stuck else None)
        known, assessment, home = observed, None, False
        await self._learner.keep_up(self._recorder.writer.position)
        try:
            if not known and readout.fault is None:
                await self._guard.call(lambda: shield.start(readout.state))
                known = True
            if not blind:
                home = shield.at_home()
                assessment = await self._guard.call(shield.assess)
        except ShieldFailed as error:
            self.shield_failed(error)
        self.now = Situation(step, since, readout, blind, known, assessment, home)
        cornered = assessment is not None and assessment.supercritical
        alarms.set(Alarm.BLIND, blind)
        alarms.set(
            Alarm.SUPERCRITICAL, "every action is unsafe here, and the backup may be too late" if cornered else None
        )
        self.mirror_standing()

    def mirror_standing(self) -> None:
        shield = self._shield
        count, unfit = shield.set_aside, shield.backup_fault
        waiting = f"{count} transitions defied their predictions, and are set aside" if count else None
        self._alarms.set(Alarm.SURPRISE, waiting)
        self._alarms.set(Alarm.BACKUP_UNFIT, unfit)
        if unfit:  # as a lock-out, so that it outlasts a restart
            self._authority.lock_out(unfit)
