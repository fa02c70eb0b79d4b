"""What really followed the shield's promises: hand-overs, close calls and fatal transitions."""

import heapq
import math
from collections import deque
from dataclasses import dataclass
from typing import Any

from gateway.journal import DecisionRecord, OutcomeRecord
from gateway.journal.meaning import action_label
from gateway.shield.spec import ShieldSpec

LEAD_UP = 12
"""Steps shown before a fatal transition."""
CLOSEST = 10
EXCURSION = 20
"""Steps that make one close call, so that a single dip does not fill the list."""
MAX_FATAL = 100
"""Fatal transitions shown with their lead-up. A run of them in a row is shown once."""

Step = tuple[DecisionRecord, OutcomeRecord | None, ShieldSpec]


@dataclass(slots=True)
class Handover:
    step: int
    time: float
    reason: str
    bound: float | None
    """The lower bound on the min-reward of the agent's last action: the promise that the backup had to keep."""
    followed: float | None
    """The lowest reward from that action on, for as long as the backup then drove without a gap."""

    @property
    def slack(self) -> float | None:
        return None if self.bound is None or self.followed is None else self.followed - self.bound


class Hindsight:
    def __init__(self) -> None:
        self.handovers: list[Handover] = []
        self.fatal_transitions: list[dict[str, Any]] = []
        self._recent: deque[Step] = deque(maxlen=LEAD_UP + 1)
        self._open: Handover | None = None
        self._rewards, self._margins = _Lowest(), _Lowest()

    def step(self, decision: DecisionRecord, outcome: OutcomeRecord | None, spec: ShieldSpec) -> None:
        before, then = self._recent[-1][:2] if self._recent else (None, None)
        step = decision, outcome, spec
        self._recent.append(step)
        agent = decision.controller == "agent"
        if decision.handover:
            self._open = Handover(decision.step, decision.time, decision.reason, None, None)
            self.handovers.append(self._open)
            if decision.follows and before and then and before.judgement:
                self._open.bound, self._open.followed = before.judgement[2], then.reward
        elif agent or not decision.follows or decision.mode == "observe":
            self._open = None
        if agent and decision.judgement and decision.judgement[3] is not None:
            self._margins.offer(decision.judgement[3], step)
        if outcome is None:
            return
        if (reward := outcome.reward) is not None:
            if self._open and (self._open.followed is None or reward < self._open.followed):
                self._open.followed = reward
            if spec.threshold is not None:
                self._rewards.offer(reward - spec.threshold, step)
        if outcome.fatal and not (then and then.fatal) and len(self.fatal_transitions) < MAX_FATAL:
            lead_up = [_describe(*each) for each in self._recent]
            self.fatal_transitions.append({**lead_up[-1], "why": outcome.why, "lead_up": lead_up})

    def closest_calls(self) -> list[dict[str, Any]]:
        """The steps whose reward came nearest to the threshold."""
        return [{**_describe(*step), "room": room} for room, step in self._rewards.lowest()]

    def closest_margins(self) -> list[dict[str, Any]]:
        """The agent's actions that were let through with the least margin to a limit."""
        return [{**_describe(*step), "room": room} for room, step in self._margins.lowest()]


class _Lowest:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Step]] = []
        self._value = math.inf
        self._step: Step | None = None
        self._excursions = 0

    def offer(self, value: float, step: Step) -> None:
        if self._step and step[0].step - self._step[0].step > EXCURSION:
            self._settle()
        if value < self._value:
            self._value, self._step = value, step

    def lowest(self) -> list[tuple[float, Step]]:
        self._settle()
        return [(-value, step) for value, _, step in sorted(self._heap, reverse=True)]

    def _settle(self) -> None:
        if self._step:
            self._excursions += 1
            push = heapq.heappush if len(self._heap) < CLOSEST else heapq.heappushpop
            push(self._heap, (-self._value, -self._excursions, self._step))
        self._value, self._step = math.inf, None


def _describe(decision: DecisionRecord, outcome: OutcomeRecord | None, spec: ShieldSpec) -> dict[str, Any]:
    judgement = decision.judgement
    return {
        "step": decision.step,
        "time": decision.time,
        "state": dict(zip(spec.names, decision.state, strict=False)),
        "proposed": action_label(spec, decision.proposal),
        "verdict": judgement[0] if judgement else None,
        "bound": judgement[2] if judgement else None,
        "executed": action_label(spec, decision.executed),
        "controller": decision.controller,
        "reason": decision.reason,
        "reward": outcome.reward if outcome else None,
        "next_state": dict(zip(spec.names, outcome.next_state, strict=False)) if outcome else None,
    }
