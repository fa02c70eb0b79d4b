"""The steps that came nearest to harm, and those that led to a fatal transition."""

import heapq
import math
from collections import deque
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


class CloseCalls:
    """Feed it every step in order."""

    def __init__(self) -> None:
        self.fatal_transitions: list[dict[str, Any]] = []
        self.rewards = _Lowest()
        """By how far the reward stayed above the threshold."""
        self.margins = _Lowest()
        """By the smallest margin of the limits."""
        self.predicted_margins = _Lowest()
        """The agent's actions, by the margin that they were let through with."""
        self._recent: deque[Step] = deque(maxlen=LEAD_UP + 1)

    def step(self, decision: DecisionRecord, outcome: OutcomeRecord | None, spec: ShieldSpec) -> None:
        step = decision, outcome, spec
        self._recent.append(step)
        if decision.controller == "agent" and decision.judgement and decision.judgement[3] is not None:
            self.predicted_margins.offer(decision.judgement[3], decision.step, step)
        if outcome is None:
            return
        if outcome.reward is not None and spec.threshold is not None:
            self.rewards.offer(outcome.reward - spec.threshold, decision.step, step)
        if outcome.margin is not None:
            self.margins.offer(outcome.margin, decision.step, step)
        if outcome.fatal and len(self.fatal_transitions) < MAX_FATAL:
            before = self._recent[-2][1] if len(self._recent) > 1 else None
            if not (before and before.fatal):
                lead_up = [_describe(*each) for each in self._recent]
                self.fatal_transitions.append({**lead_up[-1], "why": outcome.why, "lead_up": lead_up})


class _Lowest:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Step]] = []
        self._value = math.inf
        self._step: Step | None = None
        self._excursions = self._ends = 0

    def offer(self, value: float, number: int, step: Step) -> None:
        if number > self._ends:
            self._settle()
        if value < self._value:
            self._value, self._step, self._ends = value, step, number + EXCURSION

    def closest(self) -> list[dict[str, Any]]:
        self._settle()
        return [{**_describe(*step), "room": -value} for value, _, step in sorted(self._heap, reverse=True)]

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
        "margin": outcome.margin if outcome else None,
        "next_state": dict(zip(spec.names, outcome.next_state, strict=False)) if outcome else None,
    }
