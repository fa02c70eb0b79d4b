"""Checks each decision against the rules of its plant file, from what the journal says alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from gateway.journal import DecisionRecord, Event, Kind, OutcomeRecord
from gateway.shield.handover import Control, who_drives
from gateway.shield.spec import ShieldSpec
from gateway.shield.verdicts import Assessment, Judgement, Reason, Verdict

Breach = tuple[str, str]
"""A rule's name, and how it was broken."""

ROUNDING = 1e-6
"""Of an actuator's largest value: what a single-precision tag loses."""

_BARS = {
    Reason.SURPRISED,
    Reason.LOCKED_OUT,
    Reason.BACKUP_UNFIT,
    Reason.OBSERVE_MODE,
    Reason.BACKUP_MODE,
    Reason.GOING_HOME,
    Reason.FAULT,
}


class Conformance:
    """Feed it every record in order, so that it knows the mode, the lock-out and who drove."""

    def __init__(self) -> None:
        self._mode: str | None = None
        self._locked_out = False
        self._last_step: int | None = None

    def start(self, spec: ShieldSpec) -> None:
        self._spec = spec
        self._control = Control()
        self._unsure = 0
        self._changes = list((spec.actions or {}).values())
        self._actuators = [
            (index, len(spec.sensors) + index, each, ROUNDING * max(abs(each.low), abs(each.high)))
            for index, each in enumerate(spec.actuators)
        ]

    def lose_track(self) -> None:
        """Steps are missing here, so the count of calm steps cannot be known until `hold` more have been seen."""
        self._unsure = self._spec.hold + 1

    def event(self, event: Event) -> None:
        if event.kind == Kind.MODE:
            self._mode = event.details.get("mode")
        elif event.kind in (Kind.LOCK_OUT, Kind.FATAL, Kind.REARM):
            self._locked_out = event.kind != Kind.REARM
        elif event.kind == Kind.WITHDRAWN:
            self._last_step = None

    def decision(self, decision: DecisionRecord) -> Iterator[Breach]:
        if self._last_step is not None and decision.step <= self._last_step:
            yield "step_order", f"step {decision.step} comes after step {self._last_step}"
        self._last_step = decision.step
        if decision.controller == "agent" and (excuse := self._against_agent(decision)):
            yield "unsafe_action", f"the agent drove although {excuse}"
        if decision.verdicts and (fault := self._against_handover(decision)):
            yield "handover", fault
        if decision.sent and decision.command is not None:
            if decision.mode == "observe":
                yield "command", "a command was sent in observe mode"
            if fault := self._against_command(decision, decision.command):
                yield "command", fault

    def outcome(self, outcome: OutcomeRecord) -> Breach | None:
        threshold, reward = self._spec.threshold, outcome.reward
        if outcome.fatal:
            self._locked_out = True
            return "fatal", f"a fatal transition: {outcome.why}"
        if threshold is not None and reward is not None and reward < threshold:
            self._locked_out = True
            return "fatal", f"the reward {reward:.4g} is below the threshold, but was not journaled as fatal"
        if outcome.margin is not None and outcome.margin < 0:
            self._locked_out = True
            return "fatal", f"a limit was broken by {-outcome.margin:.4g}, but that was not journaled as fatal"
        return None

    def _against_agent(self, decision: DecisionRecord) -> str:
        """Written apart from the shield's hand-over rule, so that a fault in that rule cannot hide itself."""
        judgement, proposal, threshold = decision.judgement, decision.proposal, self._spec.threshold
        if decision.mode != "active" or self._mode not in ("active", None):
            return f"the mode was {decision.mode if decision.mode != 'active' else self._mode}"
        if self._locked_out:
            return "it was locked out"
        if proposal is None or judgement is None or not decision.verdicts:
            return "no proposal had been judged"
        if decision.executed != proposal:
            return "what was executed is not what was judged"
        for verdict, _, bound, margin, *_ in (
            judgement,
            decision.verdicts[proposal] if isinstance(proposal, int) else judgement,
        ):
            if verdict != "safe":
                return f"its proposal was judged {verdict}"
            if bound is not None and threshold is not None and bound < threshold:
                return f"the bound on its min-reward, {bound:.4g}, was below the threshold"
            if margin is not None and margin < 0:
                return f"the bound on a limit's margin, {margin:.4g}, was below 0"
        return ""

    def _against_handover(self, decision: DecisionRecord) -> str:
        before, spec = self._control, self._spec
        reason, self._control = _rule(
            before,
            tuple([each[0] for each in decision.verdicts]),
            decision.judgement[0] if decision.judgement else None,
            decision.reason,
            spec.handover == "on_veto",
            spec.hold,
        )
        agent = decision.controller == "agent"
        if agent != self._control.agent_drove:  # Go on from what happened, so that one breach is found once.
            self._control = Control(agent, 0 if before.agent_drove and not agent else self._control.calm)
        if self._unsure:
            self._unsure -= 1
        elif reason != decision.reason or agent != (reason is Reason.SAFE):
            return f"the {decision.controller} drove for the reason {decision.reason}, but the rules give {reason}"
        elif decision.controller != "plant" and decision.handover != (before.agent_drove and not agent):
            return "a hand-over was journaled where there was none" if decision.handover else "a hand-over was hidden"
        return ""

    def _against_command(self, decision: DecisionRecord, command: Sequence[float]) -> str:
        executed = decision.executed
        changes = self._changes[executed] if isinstance(executed, int) else executed
        for index, column, actuator, slack in self._actuators:
            new, old = command[index], decision.state[column]
            if not actuator.low - slack <= new <= actuator.high + slack:
                return f"{actuator.name} was set to {new:g}, outside its range"
            if old is None:
                continue
            if abs(new - old) > actuator.max_step + slack:
                return f"{actuator.name} was moved from {old:g} to {new:g}, by more than its max_step"
            if changes is not None and abs(new - old - changes[index]) > slack:
                due = min(max(old + changes[index], actuator.low), actuator.high)
                if abs(new - due) > slack + actuator.max_step * ROUNDING:
                    return f"{actuator.name} was set to {new:g}, but the executed action leads to {due:g}"
        return ""


@lru_cache(maxsize=4096)
def _rule(
    before: Control, verdicts: tuple[str, ...], proposal: str | None, given: str, on_veto: bool, hold: int
) -> tuple[Reason, Control]:
    """Keeping the agent off is always within the rules, so a reason that bars it is taken as given."""
    reason, control = who_drives(
        before,
        Assessment(tuple(Judgement(Verdict(each)) for each in verdicts)),
        Verdict(proposal) if proposal else None,
        Reason(given) if given in _BARS else None,
        on_veto=on_veto,
        hold=hold,
    )
    return reason, Control(control.agent_drove, min(control.calm, hold))
