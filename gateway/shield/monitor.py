"""Compares each outcome with its prediction."""

import math
from collections import deque

from gateway.shield.constants import CONTRADICTION, CONTRADICTION_ON_NEW_GROUND, MATURITY
from gateway.shield.estimator import Expectation
from gateway.shield.language.program import Program
from gateway.shield.learning.experience import Experience
from gateway.shield.spec import Floats
from gateway.shield.stillness import Stillness
from gateway.shield.verdicts import Surprise

_COVERAGE_WINDOW = 1000


class Monitor:
    def __init__(self, program: Program, experience: Experience) -> None:
        spec = program.spec
        self._program, self._experience = program, experience
        self._names = {**dict(enumerate(each.name for each in spec.sensors)), len(spec.signals): "the reward"}
        # An env's observations are computed and cannot freeze, but they do saturate.
        self._watches = [] if spec.absolute_actions else [Stillness(each) for each in spec.sensors]
        self._covered: deque[bool] = deque(maxlen=_COVERAGE_WINDOW)
        self.suspect: int | None = None
        """A sensor that may be stuck."""
        self.frozen: int | None = None
        """A sensor that plainly is."""

    @property
    def coverage(self) -> float | None:
        return sum(self._covered) / len(self._covered) if self._covered else None

    def rate(self, window: Floats, expected: Expectation | None) -> tuple[Surprise, str]:
        """How surprising the step into the window's last row was, and why. Call it before the experience has it."""
        before, after = window[-2:].tolist()
        mature = self._experience.learned >= MATURITY
        began_stuck = self.suspect is not None and self._experience.stuck
        self._watch_for_freezing(before, after, expected if expected and expected.trusted else None, mature)
        if (still := self.suspect) is not None:
            return Surprise.FROZEN, f"{self._names[still]} stays at {after[still]:.6g} when it should move"
        rating = self._compare(window, after, expected, mature) if expected else (Surprise.UNCHECKED, "")
        return (Surprise.FROZEN, "a stuck sensor has come back") if began_stuck else rating

    def _compare(self, window: Floats, after: list[float], expected: Expectation, mature: bool) -> tuple[Surprise, str]:
        means, bounds, spans, trusted = expected
        excess, worst = 0.0, 0
        for column in self._names:
            beyond = (abs(after[column] - means[column]) - bounds[column]) / spans[column]
            if beyond > excess:
                excess, worst = beyond, column
        if not trusted:
            return Surprise.NONE if not excess and self._program.at_home(window) else Surprise.UNCHECKED, ""
        self._covered.append(not excess)
        if not excess:
            return Surprise.NONE, ""
        tolerance = CONTRADICTION if self._experience.memory.has_been(window) else CONTRADICTION_ON_NEW_GROUND
        why = f"{self._names[worst]} is {after[worst]:.4g} where {means[worst]:.4g} ± {bounds[worst]:.2g} was predicted"
        return Surprise.CONTRADICTED if mature and excess > tolerance else Surprise.MISSED, why

    def _watch_for_freezing(
        self, before: list[float], after: list[float], expected: Expectation | None, mature: bool
    ) -> None:
        self.suspect = self.frozen = None
        sensors = len(self._watches)
        stirred = before[sensors:-1] != after[sensors:-1]
        for column, watch in enumerate(self._watches):
            if after[column] != before[column]:
                watch.moved(stirred)
                continue
            mean, bound = (expected.means[column], expected.bounds[column]) if expected else (math.nan, math.nan)
            watch.stayed(after[column], stirred, mean, bound, mature)
            self.suspect = column if watch.suspect else self.suspect
            self.frozen = column if watch.frozen else self.frozen
