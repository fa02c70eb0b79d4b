"""The transitions that offline learners learn from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gateway.agents.problem import Problem
from gateway.agents.steps import VERDICTS, Steps
from gateway.errors import UserError
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Verdict

FEWEST = 100
"""Transitions, below which nothing is trained."""
MOST = 10_000
"""Transitions that are kept, so that training takes as long on a year's journal as on a day's."""
BATCH = 200_000
CLOSE_BY = 0.01
"""Ranges."""


class Samples(NamedTuple):
    """States are scaled to their ranges."""

    states: Floats
    actions: NDArray[np.int64]
    rewards: Floats
    """NaN where there is none."""
    fatal: NDArray[np.bool_]
    next_states: Floats
    permitted: NDArray[np.bool_]
    """By action: nothing showed that the shield would overrule it in this state."""
    doubted: NDArray[np.bool_]
    """By action: the shield did not know."""

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "Samples":
        return Samples._make(column[rows] for column in self)

    def joined(self, later: "Samples") -> "Samples":
        return Samples._make(map(np.concatenate, zip(self, later, strict=True)))

    def ruin(self, gamma: float) -> float:
        """The return after a fatal transition: as bad as the worst reward, for ever."""
        return float(self.rewards.min()) * gamma / (1 - gamma)

    def thinned(self, most: int) -> "Samples":
        """The latest transition of each action in each cell, with cells as fine as `most` allows."""
        rows, cells = np.arange(len(self.states)), 2.0**16
        while True:
            keys = np.column_stack([np.round(self.states[rows] * cells), self.actions[rows], self.fatal[rows]])
            keys = keys.astype(np.int32)[::-1].copy()
            latest = np.unique(keys.view(f"V{keys.strides[0]}").ravel(), return_index=True)[1]
            rows, finer = np.sort(rows[::-1][latest]), rows
            if len(rows) <= most or cells < 1:
                break
            cells /= 2 if len(rows) > 2 * most else 1.25
        if cells < 2.0**16 and len(rows) < most // 2:  # with many signals, slightly wider cells can swallow nearly all
            rows = np.union1d(rows, finer[np.linspace(0, len(finer) - 1, most - len(rows)).astype(int)])
        return self.take(rows)


def gather(problem: Problem, steps: Steps) -> Samples:
    kept: Samples | None = None
    usable, seen = 0, len(steps.states)
    for batch in steps.batches(BATCH):
        fresh = _usable(problem, batch)
        usable += len(fresh.states)
        kept = (kept.joined(fresh) if kept else fresh).thinned(MOST)
    if kept is None or usable < FEWEST:
        others = f" In {seen - usable} more, the setpoints moved as no action moves them." if seen > usable else ""
        raise UserError(
            f"Too little data: the journal has {usable} usable transitions, and training needs at least {FEWEST}."
            f"{others} Gather more with `gateway explore`."
        )
    return _settle_doubts(kept)


def _settle_doubts(samples: Samples) -> Samples:
    """An action that was unknown counts as permitted only if it was executed close by at another time."""
    permitted = samples.permitted.copy()
    for action, rows in enumerate(samples.doubted.T):
        gaps = KDTree(samples.states[samples.actions == action]).query(samples.states[rows])[0]
        permitted[rows, action] &= gaps < CLOSE_BY
    return samples._replace(permitted=permitted)


def rewarded(samples: Samples) -> Samples:
    """For learners that seek reward."""
    samples = samples.take(np.isfinite(samples.rewards))
    if not len(samples.states):
        raise UserError("The journal holds no rewards. Give the plant file a [safety] reward or reward_node.")
    if len(samples.states) < FEWEST // 5 or len(set(samples.actions)) < min(2, samples.permitted.shape[1]):
        raise UserError(
            f"Too little data: the journal repeats the same {len(samples.states)} transitions, which give a learner "
            "nothing to choose from. Gather more with `gateway explore`."
        )
    return samples


def _usable(problem: Problem, steps: Steps) -> Samples:
    before, after, actions = problem.scaled(steps.states), problem.scaled(steps.next_states), steps.executed
    permitted = steps.verdicts != VERDICTS.index(Verdict.UNSAFE)
    doubted = steps.verdicts == VERDICTS.index(Verdict.UNKNOWN)
    if problem.on_critical:
        permitted &= (permitted.all(axis=1) | steps.by_agent)[:, None]
    permitted[np.arange(len(actions)), actions] = True
    samples = Samples(before, actions, steps.rewards, steps.fatal, after, permitted, doubted)
    return samples.take((actions >= 0) & np.isfinite(before + after).all(axis=1))
