"""Takes a step's decision and makes it durable. No command leaves without having come through here."""

import time
from typing import NamedTuple

from gateway.journal import DecisionRecord, Kind
from gateway.service.availability import why_no_proposals
from gateway.service.control.succession import Choice
from gateway.service.judging.perception import Situation
from gateway.service.parts import Parts
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode
from gateway.shield.spec import Action
from gateway.shield.verdicts import Controller, Reason


class Committed(NamedTuple):
    choice: Choice
    record: DecisionRecord


async def decide(parts: Parts, proposal: Action | None) -> Committed | None:
    """None if nobody drives this step. Whatever changes while the disk is at work has it decided again."""
    while not _must_wait(parts):
        now = parts.perception.present
        choice = await parts.succession.choose(now, proposal)
        if choice is None:
            why = parts.alarms.why(Alarm.BLIND, Alarm.SHIELD) or ""
            parts.tenure.nobody_can_drive(why, passing=now.blind is not None)
            return None
        record = _record(parts, now, proposal, choice)
        if _objection(parts, record):
            continue
        parts.recorder.writer.append(record)
        parts.perception.use_step(now.step)
        if not record.sent:
            return Committed(choice, record)
        await parts.recorder.commit()
        parts.tenure.review(now)
        objection = _objection(parts, record)
        if objection is None:
            return Committed(choice, record)
        parts.recorder.note(Kind.WITHDRAWN, step=now.step, why=objection)
        if parts.tenure.over:
            break
    return None


def _must_wait(parts: Parts) -> bool:
    """A lockstep plant moves only on a proposal that is taken, or on its way home."""
    if not parts.lockstep or not why_no_proposals(parts):
        return False
    return not (parts.authority.going_home and parts.perception.present.readout.fault is None)


def _objection(parts: Parts, record: DecisionRecord) -> str | None:
    """Why a decision must not stand."""
    if record.sent == (parts.authority.mode is Mode.OBSERVE):
        return f"the mode changed to {parts.authority.mode}"
    if parts.tenure.over:
        return "the gateway has stopped"
    if record.controller is Controller.AGENT and (bar := parts.succession.bar()):
        return bar.why
    # A lockstep plant can wait for the disk. One with a clock of its own cannot, so the backup drives on.
    return parts.recorder.fault if parts.lockstep and not parts.authority.going_home else None


def _record(parts: Parts, now: Situation, proposal: Action | None, choice: Choice) -> DecisionRecord:
    decision = choice.decision
    return DecisionRecord(
        time.time(),
        now.step,
        parts.authority.mode,
        now.readout.state,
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
        decision.reason is not Reason.OBSERVE_MODE,
    )
