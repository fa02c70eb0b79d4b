"""The latest steps, as the console plots them."""

import itertools
from collections import deque

from gateway.service.judging.perception import FinishedStep
from gateway.service.views import executed_judgement

KEPT = 1000
"""Steps. The journal has the rest."""
COLUMNS = ("step", "time", "state", "controller", "handover", "fatal", "gap", "min_reward", "margin")
"""`state` is the one that the step reached. `gap`: readings may be missing before it."""


class Trends:
    def __init__(self) -> None:
        self.count = 0
        """Of all steps so far. A console sends it back, to be given only what is new."""
        self._rows: deque[tuple[object, ...]] = deque(maxlen=KEPT)

    def add(self, finished: FinishedStep) -> None:
        decision, outcome, now = finished
        judgement = executed_judgement(decision)
        self.count += 1
        self._rows.append(
            (
                decision.step,
                decision.time,
                now.readout.state if outcome and not now.blind else None,
                decision.controller,
                decision.handover,
                bool(outcome and outcome.fatal),
                now.since > decision.step,
                judgement and judgement.min_reward,
                judgement and judgement.margin,
            )
        )

    def after(self, count: int) -> list[tuple[object, ...]]:
        """Oldest first."""
        return list(itertools.islice(reversed(self._rows), min(max(self.count - count, 0), KEPT)))[::-1]
