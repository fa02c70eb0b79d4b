"""What the gateway tells of itself, as plain records that JSON can hold. docs/api.md describes each field."""

import time
from collections.abc import Sequence
from typing import Any

from gateway.journal import DecisionRecord
from gateway.service.availability import why_no_state
from gateway.service.control.inbox import Refused, Ticket
from gateway.service.judging.perception import FinishedStep, Situation
from gateway.service.loop import ControlLoop
from gateway.service.parts import Parts
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode
from gateway.shield.verdicts import Controller, Judgement, Reason, Verdict

View = dict[str, Any]

_NOT_JUDGED = Judgement(Verdict.UNKNOWN, why="the state was not judged")


class Views:
    def __init__(self, parts: Parts, loop: ControlLoop) -> None:
        self._parts, self._loop, self._file = parts, loop, parts.file
        self._names = parts.file.names
        self._probes = list(parts.guard.shield.probes)

    def spec(self) -> View:
        file = self._file
        sensors = [{"name": n, "kind": "sensor", "range": s.range, "unit": s.unit} for n, s in file.sensors.items()]
        actuators = [
            {"name": name, "kind": "actuator", "range": each.range, "unit": each.unit, "max_step": each.max_step}
            for name, each in file.actuators.items()
        ]
        return {
            "name": file.name,
            "signals": sensors + actuators,
            "actions": file.actions,
            "period": file.plant.period,
            "threshold": file.safety.threshold,
            "limits": file.safety.limits,
            "known_safe": file.safety.known_safe,
            "handover": file.safety.handover,
        }

    def state(self) -> View:
        now = self._parts.perception.now
        if (why := why_no_state(self._parts)) or now is None:
            raise Refused("unavailable", why or "")
        return self._situation(now) | {"controller": self._in_control()[0]}

    def what_is_known(self) -> View:
        return self._standing() if why_no_state(self._parts) else self.state()

    def reply(self, finished: FinishedStep, ticket: Ticket) -> View:
        decision, outcome, now = finished
        if outcome is None:
            raise Refused("unavailable", f"The step was taken, but its outcome is unknown: {now.blind}.")
        late = ticket.late and decision.reason == Reason.NO_PROPOSAL
        return self._situation(now) | {
            "reward": outcome.reward,
            "fatal": outcome.fatal,
            "proposed": self.action(ticket.action),
            "executed": self.action(decision.executed),
            "controller": decision.controller,
            "reason": decision.reason,
            "why": "the proposal came after this step had been decided" if late else decision.why,
            "late": ticket.late,
            "gap": now.since == now.step,
        }

    def status(self) -> View:
        parts, now = self._parts, self._parts.perception.now
        shield, authority = parts.guard.shield, parts.authority
        controller, reason, why = self._in_control()
        seen = now is not None and Alarm.PLANT_LOST not in parts.alarms.raised
        return {
            "plant": self._file.name,
            "time": time.time(),
            **self._standing(),
            "controller": controller,
            "reason": reason,
            "why": why,
            "going_home": authority.going_home,
            "needs_rearming": authority.yielded.why if authority.yielded else None,
            "connected": seen,
            "ready": why_no_state(parts) is None and not authority.stopping,
            "period": self._file.plant.period,
            "state": dict(zip(self._names, now.readout.state, strict=True)) if now and seen else None,
            "min_reward": self._min_reward(),
            "alarms": [{"alarm": alarm, **raised._asdict()} for alarm, raised in parts.alarms.raised.items()],
            "backup_fault": shield.backup_fault,
            "set_aside": shield.set_aside,
            "coverage": shield.coverage,
            "model_version": shield.model_version,
            "fits": parts.learner.fits,
            "journal_head": str(parts.recorder.writer.head),
            "journal_waiting": parts.recorder.writer.waiting,
        }

    def action(self, action: int | Sequence[float] | None) -> str | dict[str, float] | None:
        if action is None:
            return None
        return self._probes[action] if isinstance(action, int) else dict(zip(self._file.actuators, action, strict=True))

    def _standing(self) -> View:
        """The part of the state that can be told without the plant."""
        authority, now = self._parts.authority, self._parts.perception.now
        return {
            "step": now.step if now else None,
            "mode": authority.mode,
            "controller": self._in_control()[0],
            "locked_out": authority.lockout,
        }

    def _situation(self, now: Situation) -> View:
        judgements = now.assessment.judgements if now.assessment else [_NOT_JUDGED] * len(self._probes)
        return {
            "step": now.step,
            "since": now.since,
            "state": dict(zip(self._names, now.readout.state, strict=True)),
            "mode": self._parts.authority.mode,
            "locked_out": self._parts.authority.lockout,
            "verdicts": {name: each._asdict() for name, each in zip(self._probes, judgements, strict=True)},
        }

    def _in_control(self) -> tuple[str, str, str]:
        """Who, the reason, and the reason in words. A bar counts from the moment that it is set."""
        parts, last, bar = self._parts, self._loop.last, self._parts.succession.bar()
        backup = Controller.PLANT if self._file.backup.plant else Controller.BACKUP
        if bar and bar.reason is Reason.OBSERVE_MODE:
            return Controller.PLANT, *bar
        if lost := parts.alarms.why(Alarm.PLANT_LOST):
            return Controller.PLANT, Reason.FAULT, f"the plant is out of reach: {lost}"
        if bar:
            return backup, *bar
        if last is None or last.mode != Mode.ACTIVE:
            return backup, Reason.NO_PROPOSAL, "no proposal has come yet"
        return last.controller, last.reason, last.why or "its proposals are safe"

    def _min_reward(self) -> float | None:
        judgement = executed_judgement(self._loop.last) if self._loop.last else None
        return judgement.min_reward if judgement else None


def executed_judgement(decision: DecisionRecord) -> Judgement | None:
    if not decision.verdicts:
        return None
    if isinstance(decision.executed, int):
        return Judgement(*decision.verdicts[decision.executed])
    # A continuous action of the backup is not judged. The first probe, no change, stands in for it.
    judged = decision.judgement if decision.controller == Controller.AGENT else None
    return Judgement(*(judged or decision.verdicts[0]))
