"""Sets what the shield promised with the agent's last action against what followed once the backup took over."""

import heapq
from collections import deque
from dataclasses import dataclass
from typing import Literal

from gateway.journal import DecisionRecord, OutcomeRecord

MAX_LISTED = 10_000
"""The latest are listed, and the tightest. The rest are only counted, so that memory stays flat."""
MAX_TIGHTEST = 100
"""For the reward, and as many for the margin."""
ROUNDING = 1e-9

Measure = Literal["reward", "margin"]
MEASURES: tuple[Measure, ...] = ("reward", "margin")


@dataclass(slots=True)
class Handover:
    step: int
    time: float
    reason: str
    bound: float | None = None
    """The lower bound on the min-reward of the agent's last action."""
    followed: float | None = None
    """The lowest reward from that action on, for as long as the backup then drove without a gap."""
    margin_bound: float | None = None
    margin_followed: float | None = None
    """The same two for the smallest margin of the limits."""

    def follow(self, outcome: OutcomeRecord) -> None:
        self.followed = _lower(self.followed, outcome.reward)
        self.margin_followed = _lower(self.margin_followed, outcome.margin)

    def promise(self, measure: Measure) -> tuple[float, float] | None:
        """The bound and what followed, if both are known."""
        if measure == "reward":
            return None if self.bound is None or self.followed is None else (self.bound, self.followed)
        bound, followed = self.margin_bound, self.margin_followed
        return None if bound is None or followed is None else (bound, followed)


class Handovers:
    """Feed it every step in order, and `close` it."""

    def __init__(self) -> None:
        self.count = self.checked = self.missed = 0
        self.latest: deque[Handover] = deque(maxlen=MAX_LISTED)
        self._tightest: dict[Measure, list[tuple[float, int, Handover]]] = {measure: [] for measure in MEASURES}
        self._open: Handover | None = None
        self._before: tuple[DecisionRecord, OutcomeRecord] | None = None

    def step(self, decision: DecisionRecord, outcome: OutcomeRecord | None) -> None:
        before, self._before = self._before, (decision, outcome) if outcome else None
        if self._open and (
            decision.handover or decision.controller == "agent" or not decision.follows or decision.mode == "observe"
        ):
            self.close()
        if decision.handover:
            self._open = handover = Handover(decision.step, decision.time, decision.reason)
            self.count += 1
            self.latest.append(handover)
            if decision.follows and before and before[0].judgement:
                handover.bound, handover.margin_bound = before[0].judgement[2:4]
                handover.follow(before[1])
        if self._open and outcome:
            self._open.follow(outcome)

    def close(self) -> None:
        """Nothing more follows from the latest hand-over."""
        handover, self._open = self._open, None
        shortfalls = []
        for measure, heap in self._tightest.items():
            if handover and (promise := handover.promise(measure)):
                shortfalls.append(promise[0] - promise[1])
                push = heapq.heappush if len(heap) < MAX_TIGHTEST else heapq.heappushpop
                push(heap, (shortfalls[-1], -self.count, handover))
        if shortfalls:
            self.checked += 1
            self.missed += max(shortfalls) > ROUNDING

    def tightest(self) -> dict[Measure, list[Handover]]:
        """Those that fell furthest short of their bound, or came nearest to it, first."""
        return {measure: [each[2] for each in sorted(heap, reverse=True)] for measure, heap in self._tightest.items()}


def _lower(one: float | None, other: float | None) -> float | None:
    return one if other is None or (one is not None and one <= other) else other
