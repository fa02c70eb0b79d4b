"""The latest states, which stand in for whatever the sensors do not show.

A row holds the sensors, the setpoints and a measured reward. Arrays of rows are never written to once they are made,
since the memory keeps them.
"""

import math

import numpy as np

from gateway.shield.constants import HISTORY
from gateway.shield.spec import Floats, ShieldSpec, State


def at_rest(state: State) -> Floats:
    """The rows of a plant that has been in one state all along."""
    rows = np.full((HISTORY + 1, len(state) + 1), math.nan)
    rows[:, :-1] = state
    return rows


class History:
    def __init__(self, spec: ShieldSpec) -> None:
        self.rows = at_rest([each.low for each in spec.signals])
        """Oldest first. The last is the present state."""
        self.depth = 0
        """How many of the latest rows were really seen."""
        self._measures_reward = spec.reward is None

    def start(self, state: State) -> None:
        self.rows, self.depth = at_rest(state), 1

    def window(self, next_state: State, reward: float | None) -> Floats:
        """The rows as they will be one step on."""
        if reward is None or not self._measures_reward or not math.isfinite(reward):
            reward = math.nan
        window = np.empty(self.rows.shape)
        window[:-1] = self.rows[1:]
        window[-1] = [*next_state, reward]
        return window

    def advance(self, window: Floats) -> None:
        self.rows = window
        self.depth += self.depth < HISTORY
