"""The transitions that offline learners learn from."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gateway.agents.problem import Problem
from gateway.agents.steps import Step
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
        samples, cells = self, 2.0**16
        while True:
            keys = np.column_stack([np.round(samples.states * cells), samples.actions, samples.fatal]).astype(np.int64)
            rows = keys.view(f"V{keys.strides[0]}").ravel()
            samples = samples.take(np.sort(len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]))
            if len(samples.states) <= most or cells < 1:
                return samples
            cells /= 2 if len(samples.states) > 2 * most else 1.25


def gather(problem: Problem, steps: Iterable[Step]) -> Samples:
    kept: Samples | None = None
    usable, seen, steps = 0, 0, iter(steps)
    while batch := list(islice(steps, BATCH)):
        fresh = _arrays(problem, batch)
        usable, seen = usable + len(fresh.states), seen + len(batch)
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


def _arrays(problem: Problem, steps: Sequence[Step]) -> Samples:
    states, verdicts, executed, by_agent, rewards, fatal, next_states = zip(*steps, strict=True)
    before, after = problem.scaled(np.array(states, float)), problem.scaled(np.array(next_states, float))
    actions, unjudged = np.array(executed), [Verdict.SAFE] * len(problem.actions)
    words = np.array([each or unjudged for each in verdicts])
    permitted, doubted = words != Verdict.UNSAFE.value, words == Verdict.UNKNOWN.value
    if problem.on_critical:
        permitted &= (permitted.all(axis=1) | np.array(by_agent))[:, None]
    permitted[np.arange(len(actions)), actions] = True
    samples = Samples(before, actions, np.array(rewards, float), np.array(fatal, bool), after, permitted, doubted)
    return samples.take((actions >= 0) & np.isfinite(before + after).all(axis=1))
