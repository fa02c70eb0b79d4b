"""Tells a sensor that is stuck from a signal that is merely steady."""

import math

from gateway.shield.constants import CONTRADICTION, FADING, FEWEST_MOVES, LIVELY, MATURITY, RARELY
from gateway.shield.spec import Signal


class Stillness:
    """Gathers two kinds of evidence while one sensor keeps its exact value, and holds it until the sensor moves.

    One is how far the model says it should have moved. The other needs no model: it has slept through more changes
    of the setpoints than it ever did before.
    """

    def __init__(self, sensor: Signal) -> None:
        self._sensor = sensor
        self._moves = self._pauses = self._answered = self._unanswered = self._longest_sleep = 0
        self._reset()

    def _reset(self) -> None:
        self._sleep = 0
        self._due = self._squares = 0.0
        self._still = self.suspect = self.frozen = False

    def moved(self, stirred: bool) -> None:
        """`stirred`: a setpoint changed in this step."""
        self._moves += 1
        self._answered += stirred
        if self._still:
            if not self.frozen:
                self._pauses += 1
                self._unanswered += self._sleep
                self._longest_sleep = max(self._longest_sleep, self._sleep)
            self._reset()

    def stayed(self, value: float, stirred: bool, predicted: float, bound: float, mature: bool) -> None:
        """`predicted` is NaN where the model cannot say."""
        sensor, move = self._sensor, predicted - value
        self._still = True
        if (value == sensor.high and not move < 0) or (value == sensor.low and not move > 0):
            return  # At the end of its range it may simply be saturated.
        self._sleep += stirred
        if self._answered >= max(FEWEST_MOVES, LIVELY * (self._answered + self._unanswered)):
            unheard_of = 2 * self._longest_sleep + 3
            self.suspect |= self._sleep >= unheard_of
            self.frozen |= self._sleep >= 3 * unheard_of
        if self._moves >= 2 * FEWEST_MOVES and not math.isnan(move):
            restless = self._moves >= MATURITY and self._pauses < RARELY * self._moves
            telling = move if restless else math.copysign(max(abs(move) - bound / 2, 0), move)
            self._due = FADING * self._due + telling
            self._squares = FADING**2 * self._squares + bound**2
            excess = abs(self._due) - math.sqrt(self._squares)
            self.suspect |= excess > 0 or abs(move) > bound
            self.frozen |= mature and excess > CONTRADICTION / 2 * (sensor.high - sensor.low)
