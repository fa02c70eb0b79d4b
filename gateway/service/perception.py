"""Takes in each reading: what it means, what is learned from it, and what the shield says of it."""

import time
from typing import NamedTuple

from gateway.journal import DecisionRecord, Kind, OutcomeRecord
from gateway.service.alarms import Alarm, Alarms
from gateway.service.authority import Authority
from gateway.service.guard import Guard, ShieldFailed
from gateway.service.learner import Learner
from gateway.service.link import Sight
from gateway.service.metrics import Metrics
from gateway.service.recorder import Recorder
from gateway.shield.verdicts import Assessment, Controller, Outcome


class Situation(NamedTuple):
    step: int
    since: int
    """The first step after the last gap."""
    sight: Sight
    blind: str | None
    """Why the state cannot be trusted."""
    known: bool
    """The shield has been given this state."""
    assessment: Assessment | None
    home: bool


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

    def use_step(self, step: int) -> None:
        self._unused = step + 1

    async def begin(self, sight: Sight) -> None:
        """A reading that is no step's outcome. Unless nothing has changed, proposals for the state before go stale."""
        before, step = self.now, self._unused
        if before is not None:
            same = before.sight.state == sight.state or sight.fault is not None
            step = max(step, before.step + (not same))
        outcome = self._shield.outcome_of(sight.state, sight.reward)  # one bad tag does not excuse the others
        if outcome.fatal and self._authority.lockout is None:
            self._recorder.note(Kind.FATAL, level="error", why=outcome.why, state=sight.state)
            self._fatal(outcome)
        await self._enter(step, step, sight, observed=False)

    async def conclude(self, decision: DecisionRecord, sight: Sight, irregular: str, problem: str) -> Outcome | None:
        """The reading after a step. None if it cannot be trusted, and then the journal says nothing of the outcome."""
        before, shield = self.now, self._shield
        assert before is not None
        if sight.fault is not None:
            await self.begin(sight)
            return None
        outcome = None
        if before.known and not irregular and not self._recorder.overflowing:
            by_plant = decision.controller == Controller.PLANT
            try:
                outcome = await self._guard.call(lambda: shield.observe(sight.state, sight.reward, by_plant=by_plant))
            except ShieldFailed as error:
                self.shield_failed(error)
        observed = outcome is not None
        outcome = outcome or shield.outcome_of(sight.state, sight.reward)
        self._recorder.writer.append(
            OutcomeRecord(
                time.time(),
                decision.step,
                sight.state,
                outcome.reward,
                outcome.fatal,
                outcome.surprise,
                observed,
                outcome.why,
                "; ".join(filter(None, (problem, irregular))),
                shield.set_aside,
                outcome.relearning,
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
        await self._enter(step, before.since if observed else step, sight, observed=observed)
        return outcome

    async def refresh(self, sight: Sight) -> None:
        """Nothing has moved, but the shield may have changed its mind, say on an operator's answer to a surprise."""
        assert self.now is not None
        await self._enter(self.now.step, self.now.since, sight, observed=self.now.known)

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

    async def _enter(self, step: int, since: int, sight: Sight, *, observed: bool) -> None:
        shield, alarms = self._shield, self._alarms
        stuck = shield.stuck
        blind = sight.fault or (f"{stuck} is stuck at one value although it should be moving" if stuck else None)
        known, assessment, home = observed, None, False
        await self._learner.keep_up(self._recorder.writer.position)
        try:
            if not known and sight.fault is None:
                await self._guard.call(lambda: shield.start(sight.state))
                known = True
            if not blind:
                home = shield.at_home()
                assessment = await self._guard.call(shield.assess)
        except ShieldFailed as error:
            self.shield_failed(error)
        self.now = Situation(step, since, sight, blind, known, assessment, home)
        cornered = assessment is not None and assessment.supercritical
        alarms.set(Alarm.BLIND, blind)
        alarms.set(
            Alarm.SUPERCRITICAL, "every action is unsafe here, and the backup may be too late" if cornered else None
        )
        self.mirror_standing()

    def mirror_standing(self) -> None:
        shield = self._shield
        waiting = f"{shield.set_aside} transitions defied their predictions, and are set aside"
        self._alarms.set(Alarm.SURPRISE, waiting if shield.set_aside else None)
        self._alarms.set(Alarm.BACKUP_UNFIT, shield.backup_fault)
        if shield.backup_fault:  # as a lock-out, so that it outlasts a restart
            self._authority.lock_out(shield.backup_fault)
