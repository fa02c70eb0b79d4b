"""Tabular β-pessimistic Q-learning (Gaskett, eq. 4) on the journal's executed actions, replayed."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gateway.agents.policy import Policy, Table
from gateway.agents.problem import Problem
from gateway.agents.training.neighbours import Neighbours
from gateway.agents.training.rehearsal import best_of
from gateway.agents.training.samples import Samples, rewarded
from gateway.agents.updates import Mask, Rule, Update, extremes, updated
from gateway.shield.spec import Floats

CELLS = (10, 25, 50, 100, 200, 400, 800, 1600)
"""Along each range. Coarse cells hide hazards and fine ones are seldom met twice, so the best to rehearse is kept."""
APART = 0.9
"""Once this share of the states have a cell to themselves, finer cells change little."""


def train_q(
    problem: Problem,
    samples: Samples,
    *,
    beta: float = 0.0,
    gamma: float = 0.99,
    seed: int = 0,
    progress: Callable[[float], None] = lambda share: None,
) -> Policy:
    samples = rewarded(samples)
    rng = np.random.default_rng(seed)
    rewards = samples.rewards + samples.fatal * samples.ruin(gamma)
    candidates, distinct = [], len(np.unique(samples.states, axis=0))
    for cells in CELLS:
        keys, rows = np.unique(np.round(samples.states * cells), axis=0, return_inverse=True)
        centres = np.column_stack([np.bincount(rows, column) / np.bincount(rows) for column in samples.states.T])
        next_rows = np.where(samples.fatal, -1, KDTree(keys).query(np.round(samples.next_states * cells))[1])
        tried = np.zeros((len(keys), len(problem.actions)), dtype=bool)
        tried[rows, samples.actions] = True
        values = np.full(tried.shape, samples.rewards.mean() / (1 - gamma))
        for alpha in np.geomspace(1, 0.02, round(10 / (1 - gamma))):
            update = Update(Rule.BETA_PESSIMISTIC, float(alpha), float(gamma), float(beta))
            _replay(update, values, tried, rng.permutation(len(rows)), rows, samples.actions, rewards, next_rows)
        table = Table(states=centres.tolist(), choices=np.where(tried, values, -np.inf).argmax(axis=1).tolist())
        candidates.append(problem.policy("q", table, beta=beta, gamma=gamma, seed=seed, cells=cells))
        progress(len(candidates) / len(CELLS))
        if len(keys) > APART * distinct:
            break
    return best_of(candidates, Neighbours(problem, samples), beta)


@njit(cache=True)
def _replay(
    update: Update,
    values: Floats,
    tried: Mask,
    order: NDArray[np.int64],
    rows: NDArray[np.int64],
    actions: NDArray[np.int64],
    rewards: Floats,
    next_rows: NDArray[np.int64],
) -> None:
    """An action that was never executed in a cell, as when the shield refuses it, is neither its best nor its worst."""
    for step in order:
        row, action, reached = rows[step], actions[step], next_rows[step]
        best, worst = extremes(values[reached], tried[reached]) if reached >= 0 else (0.0, 0.0)
        values[row, action] = updated(update, values[row, action], rewards[step], best, worst, best)
