"""Compares each outcome with its prediction."""

import math
from collections import deque

from gateway.shield.constants import CONTRADICTION, CONTRADICTION_ON_NEW_GROUND, MATURITY
from gateway.shield.estimator import Expectation
from gateway.shield.language.program import Program
from gateway.shield.learning.experience import Experience
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Surprise

_COVERAGE_WINDOW = 1000


class Monitor:
    def __init__(self, program: Program, experience: Experience) -> None:
        spec = program.spec
        self._program, self._experience = program, experience
        self._sensors = spec.sensors
        self._names = {**dict(enumerate(each.name for each in spec.sensors)), len(spec.signals): "the reward"}
        # An env's observations are computed and cannot freeze, but they do saturate.
        self._can_freeze = not spec.absolute_actions
        self._covered: deque[bool] = deque(maxlen=_COVERAGE_WINDOW)
        self._still: dict[int, tuple[float, float]] = {}
        """For each sensor that keeps its exact value: how far it should have moved, and that figure's squared bound."""
        self.frozen: int | None = None

    @property
    def coverage(self) -> float | None:
        return sum(self._covered) / len(self._covered) if self._covered else None

    def rate(self, window: Floats, expected: Expectation | None) -> tuple[Surprise, str]:
        before, after = window[-2:].tolist()
        mature = self._experience.learned >= MATURITY
        if self._can_freeze:
            self._watch_for_freezing(before, after, expected if mature else None)
        if self.frozen is not None:
            return Surprise.FROZEN, f"{self._names[self.frozen]} stays at {after[self.frozen]:.6g} when it should move"
        if expected is None:
            return Surprise.UNCHECKED, ""

        excess, worst = 0.0, 0
        for column in self._names:
            beyond = abs(after[column] - expected.means[column]) - expected.bounds[column]
            if beyond / expected.spans[column] > excess:
                excess, worst = beyond / expected.spans[column], column
        if not expected.trusted:
            return Surprise.NONE if not excess and self._program.at_home(window) else Surprise.UNCHECKED, ""
        self._covered.append(not excess)
        if not excess:
            return Surprise.NONE, ""
        tolerance = CONTRADICTION if self._experience.memory.has_been(window) else CONTRADICTION_ON_NEW_GROUND
        why = (
            f"{self._names[worst]} is {after[worst]:.4g} where "
            f"{expected.means[worst]:.4g} ± {expected.bounds[worst]:.2g} was predicted"
        )
        return Surprise.CONTRADICTED if mature and excess > tolerance else Surprise.MISSED, why

    def _watch_for_freezing(self, before: list[float], after: list[float], expected: Expectation | None) -> None:
        for column, sensor in enumerate(self._sensors):
            if after[column] != before[column]:
                self._still.pop(column, None)
                if self.frozen == column:
                    self.frozen = None
            elif expected is not None and expected.trusted:
                move = expected.means[column] - before[column]
                saturated = before[column] == (sensor.high if move > 0 else sensor.low)
                due, squares = self._still.get(column, (0.0, 0.0))
                due, squares = self._still[column] = (
                    due + move * (not saturated),
                    squares + expected.bounds[column] ** 2,
                )
                if self.frozen is None and abs(due) > math.sqrt(squares) + CONTRADICTION * expected.spans[column]:
                    self.frozen = column
