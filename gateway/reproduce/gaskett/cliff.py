"""Cliff walking by the rules of Gaskett, section 3. Squares are numbered row by row, from the start along the cliff."""

from enum import IntEnum
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numba import njit

from gateway.agents.updates import Update, extremes, greedy, pessimistic, updated
from gateway.shield.spec import Floats

UP, RIGHT, DOWN, LEFT = range(4)
START = 0
FALL = -100.0


class Randomness(IntEnum):
    ACTIONS = 1
    """An action is replaced at random, and the learner is told."""
    TRANSITIONS = 2
    """The player moves in a random direction, and the learner is not told."""


class Cliff(NamedTuple):
    """The bottom row is the start, the cliff and the goal."""

    rows: int = 6
    columns: int = 12
    randomness: Randomness = Randomness.ACTIONS
    chance: float = 0.1


@njit(cache=True, inline="always")
def move(cliff: Cliff, square: int, direction: int) -> tuple[int, float, bool]:
    """The next square, the reward, and whether the attempt is over."""
    row, column = divmod(square, cliff.columns)
    row = min(max(row + (direction == UP) - (direction == DOWN), 0), cliff.rows - 1)
    column = min(max(column + (direction == RIGHT) - (direction == LEFT), 0), cliff.columns - 1)
    square = row * cliff.columns + column
    if row > 0 or column == 0:
        return square, -1.0, False
    return square, 0.0 if column == cliff.columns - 1 else FALL, True


@njit(cache=True, inline="always")
def step(cliff: Cliff, square: int, action: int, draw: float) -> tuple[int, float, bool, int]:
    """As `move`, under the cliff's randomness, and with the action that the learner is told was executed."""
    direction = int(4 * draw / cliff.chance) if draw < cliff.chance else action
    if square == START and direction == RIGHT:  # footnote 1: chance never pushes the player off the start
        direction = action
    square, reward, over = move(cliff, square, direction)
    return square, reward, over, direction if cliff.randomness == Randomness.ACTIONS else action


class CliffWalking(gym.Env[int, int]):
    def __init__(self, cliff: Cliff | None = None) -> None:
        self.cliff = cliff or Cliff()
        self.observation_space = gym.spaces.Discrete(self.cliff.rows * self.cliff.columns)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(4)  # type: ignore[assignment]
        self._square = START

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._square = START
        return START, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self._square, reward, over, executed = step(self.cliff, self._square, int(action), self.np_random.random())
        return self._square, reward, over, False, {"executed_action": executed}


@njit(cache=True, nogil=True)
def practise(
    cliff: Cliff, update: Update, values: Floats, attempts: int, ties: np.random.Generator, chance: np.random.Generator
) -> Floats:
    """What `Learner` does in `CliffWalking`, without Python in the loop. Returns each attempt's total reward."""
    totals = np.zeros(attempts)
    allowed = np.ones(4, dtype=np.bool_)
    for attempt in range(attempts):
        square, over = START, False
        before, action, reward = -1, 0, 0.0
        while not over:
            proposal = greedy(values[square], allowed, ties.random())
            reached, earned, over, executed = step(cliff, square, proposal, chance.random())
            if before >= 0:
                best, worst = extremes(values[square], allowed)
                value = values[before, action]
                values[before, action] = updated(update, value, reward, best, worst, values[square, executed])
            before, action, reward, square = square, executed, earned, reached
            totals[attempt] += earned
        values[before, action] = updated(update, values[before, action], reward, 0.0, 0.0, 0.0)
    return totals


def solve(cliff: Cliff, beta: float) -> Floats:
    """The action-values that β-pessimistic learning converges to under random actions, by value iteration."""
    outcomes = [[move(cliff, square, way) for way in range(4)] for square in range(cliff.rows * cliff.columns)]
    reached, rewards, over = np.moveaxis(np.array(outcomes), 2, 0)
    values = np.zeros_like(rewards)
    while True:
        worth = pessimistic(values.max(axis=1), values.min(axis=1), beta)
        values, earlier = rewards + (1 - over) * worth[reached.astype(int)], values
        if np.abs(values - earlier).max() < 1e-9:
            return np.asarray(values)


class Walk(NamedTuple):
    """Where the best actions lead when nothing interferes."""

    squares: list[int]
    jumps: bool
    clearance: int | None
    """Rows from the cliff on crossing its middle: 1 is the very edge. None if the walk does not reach the goal."""


def walk(cliff: Cliff, values: Floats, start: int = START) -> Walk:
    squares, over, reward = [start], False, 0.0
    while not over and len(squares) <= len(values):
        square, reward, over = move(cliff, squares[-1], int(values[squares[-1]].argmax()))
        squares.append(square)
    rows = [square // cliff.columns for square in squares if square % cliff.columns == cliff.columns // 2]
    arrives = squares[-1] == cliff.columns - 1
    return Walk(squares, reward == FALL, min(rows, default=0) if arrives else None)
