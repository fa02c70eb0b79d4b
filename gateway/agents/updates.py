"""The four update rules of Gaskett, "Reinforcement learning under circumstances beyond its control", section 4.

They are compiled, so that the online learner, the journal's replay and the cliff's billion steps all run this code.
"""

from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from gateway.shield.spec import Floats

Mask = NDArray[np.bool_]
Value = TypeVar("Value", float, Floats)


class Rule(IntEnum):
    Q = 1
    SARSA = 2
    Q_HAT = 3
    BETA_PESSIMISTIC = 4


class Update(NamedTuple):
    rule: Rule = Rule.Q
    alpha: float = 0.5
    gamma: float = 0.99
    beta: float = 0.0


@register_jitable
def pessimistic(best: Value, worst: Value, beta: float) -> Value:
    """A state's value to an agent that expects its worst action to be taken a share `beta` of the time (eq. 4)."""
    return (1 - beta) * best + beta * worst


def state_values(values: Floats, allowed: Mask, beta: float) -> Floats:
    """`pessimistic` for many states at once, from arrays by action and state."""
    best, worst = np.where(allowed, values, -np.inf).max(axis=0), np.where(allowed, values, np.inf).min(axis=0)
    worth: Floats = pessimistic(best, worst, beta)
    return worth


@njit(cache=True, inline="always")
def extremes(values: Floats, allowed: Mask) -> tuple[float, float]:
    best, worst = -np.inf, np.inf
    for action in range(len(values)):
        if allowed[action]:
            best, worst = max(best, values[action]), min(worst, values[action])
    return best, worst


@njit(cache=True, inline="always")
def updated(update: Update, value: float, reward: float, best: float, worst: float, executed: float) -> float:
    """The new action-value, given the next state's best, worst and executed ones. After a terminal step all are 0."""
    rule, alpha, gamma, beta = update
    if rule == Rule.Q_HAT:
        return min(value, reward + gamma * best)  # eq. 3
    if rule == Rule.SARSA:
        future = executed  # eq. 2
    elif rule == Rule.BETA_PESSIMISTIC:
        future = pessimistic(best, worst, beta)  # eq. 4
    else:
        future = best  # eq. 1
    return value + alpha * (reward + gamma * future - value)


@njit(cache=True, inline="always")
def greedy(values: Floats, allowed: Mask, draw: float) -> int:
    """The best allowed action. `draw`, uniform in [0, 1), settles a tie."""
    best, _ = extremes(values, allowed)
    ties = 0
    for action in range(len(values)):
        ties += allowed[action] and values[action] == best
    skip = int(draw * ties)
    for action in range(len(values)):
        if allowed[action] and values[action] == best:
            if skip == 0:
                return action
            skip -= 1
    raise ValueError("no action is allowed, or an action-value is NaN")
