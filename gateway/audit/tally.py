"""Counts steps, time and events, and keeps a trend of fixed size for the plots."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import Any

from gateway.journal import DecisionRecord, Event, OutcomeRecord

MAX_BUCKETS = 600
MAX_EVENTS = 1000
"""The latest of each kind are listed. The rest are only counted."""
_UNLISTED = ("time", "kind", "plant_file", "spans", "kept")


@dataclass(slots=True)
class Bucket:
    first_step: int
    steps: int = 0
    by_agent: int = 0
    lowest: float = math.inf
    highest: float = -math.inf
    margin: float = math.inf
    """The least. The two before it are rewards."""


class Tally:
    def __init__(self) -> None:
        self.steps = self.unknown_outcomes = self.gaps = self.vetoes = 0
        self.first: DecisionRecord | None = None
        self.last: DecisionRecord | None = None
        self.trend: list[Bucket] = []
        self.event_counts: Counter[str] = Counter()
        self._shares: defaultdict[tuple[str, str, str], list[float]] = defaultdict(lambda: [0, 0.0])
        self._bucket_size = 1
        self._events: defaultdict[str, deque[tuple[int, Event]]] = defaultdict(lambda: deque(maxlen=MAX_EVENTS))

    def step(self, decision: DecisionRecord, outcome: OutcomeRecord | None, period: float | None) -> None:
        last, self.last = self.last, decision
        self.first = self.first or decision
        self.steps += 1
        if last is not None and not decision.follows:
            self.gaps += 1
            if period and (pause := decision.time - last.time) > 2 * period:
                self.event(Event(decision.time, "pause", {"why": f"no step for {pause:.1f} s before {decision.step}"}))
        agent = decision.controller == "agent"
        self.vetoes += not agent and decision.proposal is not None and decision.mode == "active"
        share = self._shares[decision.controller, decision.mode, decision.reason]
        share[0] += 1
        if period:  # The wall clock may jump, and the period does not.
            share[1] += period
        elif outcome:
            share[1] += max(outcome.time - decision.time, 0)

        if not self.trend or self.trend[-1].steps >= self._bucket_size:
            self._open_bucket(decision.step)
        bucket = self.trend[-1]
        bucket.steps += 1
        bucket.by_agent += agent
        if outcome is None:
            self.unknown_outcomes += 1
            self.event(Event(decision.time, "unknown_outcome", {"step": decision.step}))
            return
        if outcome.problem:
            self.event(Event(outcome.time, "irregular_step", {"step": outcome.step, "why": outcome.problem}))
        if (reward := outcome.reward) is not None:
            if reward < bucket.lowest:
                bucket.lowest = reward
            if reward > bucket.highest:
                bucket.highest = reward
        if outcome.margin is not None and outcome.margin < bucket.margin:
            bucket.margin = outcome.margin

    def event(self, event: Event) -> None:
        self.event_counts[event.kind] += 1
        self._events[event.kind].append((self.event_counts.total(), event))

    @property
    def events(self) -> list[dict[str, Any]]:
        return [
            {"time": event.time, "kind": event.kind} | {k: v for k, v in event.details.items() if k not in _UNLISTED}
            for _, event in sorted(each for kept in self._events.values() for each in kept)
        ]

    def shares(self, by: str) -> dict[str, dict[str, float]]:
        """Steps and seconds for each controller, mode or reason."""
        index = ("controller", "mode", "reason").index(by)
        totals: dict[str, dict[str, float]] = {}
        for key, (steps, seconds) in self._shares.items():
            total = totals.setdefault(str(key[index]), {"steps": 0, "seconds": 0.0})
            total["steps"] += steps
            total["seconds"] += seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]["steps"]))

    def _open_bucket(self, step: int) -> None:
        if len(self.trend) == MAX_BUCKETS:
            self._bucket_size *= 2
            self.trend = [
                Bucket(
                    a.first_step,
                    a.steps + b.steps,
                    a.by_agent + b.by_agent,
                    min(a.lowest, b.lowest),
                    max(a.highest, b.highest),
                    min(a.margin, b.margin),
                )
                for a, b in zip(self.trend[::2], self.trend[1::2], strict=True)
            ]
        self.trend.append(Bucket(step))
