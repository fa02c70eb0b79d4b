"""Tells a sensor that is stuck from a signal that is merely steady."""

import math

from gateway.shield.constants import CONTRADICTION, MATURITY
from gateway.shield.spec import Signal

_FADING = 0.95
"""A step. Without it, the smallest bias of the model would add up to an alarm during a long steady spell."""
_FEWEST_MOVES = 10
"""Nothing is expected of a sensor that has moved less often than this."""
_RARELY = 0.005
"""The share of readings below which a sensor counts as one that never repeats itself."""


class Stillness:
    """Adds up how far one sensor should have moved while it kept its exact value."""

    def __init__(self, sensor: Signal) -> None:
        self._sensor = sensor
        self._moves = self._pauses = 0
        self._due = self._squares = 0.0
        self._still = self.suspect = self.frozen = False

    def moved(self) -> None:
        self._moves += 1
        if self._still:
            self._pauses += 1
            self._due = self._squares = 0.0
            self._still = self.suspect = self.frozen = False

    def stayed(self, value: float, predicted: float, bound: float) -> None:
        sensor, move = self._sensor, predicted - value
        self._still = True
        if (
            math.isnan(move) or self._moves < _FEWEST_MOVES or value == (sensor.high if move > 0 else sensor.low)
        ):  # It may simply be saturated.
            self.suspect = False
            return
        restless = self._moves >= MATURITY and self._pauses < _RARELY * self._moves
        telling = move if restless else math.copysign(max(abs(move) - bound / 2, 0), move)
        self._due = _FADING * self._due + telling
        self._squares = _FADING**2 * self._squares + bound**2
        excess = abs(self._due) - math.sqrt(self._squares)
        self.suspect = excess > 0 or abs(move) > bound
        self.frozen |= excess > CONTRADICTION / 2 * (sensor.high - sensor.low)
