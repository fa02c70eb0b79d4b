"""Nearest-neighbour generalisation: what an action would do in a state that the journal does not hold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from gateway.agents.problem import Problem
from gateway.agents.training.samples import Samples
from gateway.agents.training.smoothing import nearest, smooth
from gateway.shield.spec import Floats

OUTCOMES = 4
"""Neighbours whose outcomes stand for an action's."""
CHANGE_WEIGHT = 0.1
"""Where the setpoints end up says far more about a step than how they got there."""
REACH = 0.1
"""Ranges from the nearest transition, beyond which the journal says nothing about a step."""
REPEATS = 20
TINY = 1e-7


class Outcomes(NamedTuple):
    """By state and neighbour. States are scaled."""

    states: Floats
    rewards: Floats
    fatal: NDArray[np.bool_]
    weights: Floats
    distances: Floats
    """In ranges, from the question to the neighbour."""

    def mean(self, values: Floats | NDArray[np.bool_]) -> Floats:
        average: Floats = np.einsum("sn,sn...->s...", self.weights, values)
        return average


class Neighbours:
    """Answers with the outcomes of the nearest transitions, each shifted along the local slope to the state asked for.

    Without the shift, a slowly growing hazard would snap back to its neighbour each step, and seem to stand still.
    """

    def __init__(self, problem: Problem, samples: Samples, *, literal: bool = False) -> None:
        """Outcomes are cleared of noise. With `literal` they are not, if the plant has shown that it has none."""
        self.problem, self.samples = problem, samples
        self._sensors = len(problem.sensors)
        self._inputs = self._questions(samples.states, samples.next_states[:, self._sensors :])
        self._metric = np.where(np.arange(self._inputs.shape[1]) < len(problem.names), 1, CHANGE_WEIGHT)
        self._tree = KDTree(self._inputs * self._metric)
        self._states = KDTree(samples.states)
        self.reward_scale = float(samples.rewards.std()) or 1.0
        drift = (samples.next_states - samples.states)[:, : self._sensors]
        scale = np.append(np.ones(self._sensors), 10 * self.reward_scale)
        observed = np.column_stack([drift, samples.rewards])
        fit = smooth(self._tree, self._inputs, observed / scale, len(problem.names))
        self._outputs, self._slopes = fit.outputs * scale, fit.slopes * scale
        self._noise = np.median(fit.scatter[:, :-1], axis=0).max(initial=0)
        if literal and self._is_repeatable():
            self._outputs, self._noise = observed, 0.0
        spacing = nearest(self._tree, self._tree.data, 2)[0][:, -1]
        self.reach = max(REACH, 3 * float(np.median(spacing)))  # with many signals, all points are far apart

    def outcomes(self, states: Floats, actions: int | NDArray[np.int64]) -> Outcomes:
        setpoints = self.problem.setpoints(states, actions)
        questions = self._questions(states, setpoints)
        distances, rows = nearest(self._tree, questions * self._metric, OUTCOMES)
        shifts = np.einsum("sni,snio->sno", questions[:, None] - self._inputs[rows], self._slopes[rows])
        outputs = self._outputs[rows] + shifts
        sensors = states[:, None, : self._sensors] + outputs[..., :-1]
        reached = np.concatenate([sensors, np.repeat(setpoints[:, None], rows.shape[1], axis=1)], axis=2)
        weights = _shares((distances + self._noise + TINY) ** -2)
        return Outcomes(reached, outputs[..., -1], self.samples.fatal[rows], weights, distances)

    def precedent(self, states: Floats) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """What the shield permitted, and what was executed, in the nearest state of the journal."""
        rows = self._states.query(states)[1]
        return self.samples.permitted[rows], self.samples.actions[rows]

    def _is_repeatable(self) -> bool:
        """Whether the same readings and new setpoints came up often, and always with the same outcome."""
        causes = self._inputs[:, : len(self.problem.names)].round(9)
        cases = np.column_stack([causes, self.samples.next_states.round(9)])
        return len(np.unique(cases, axis=0)) == len(np.unique(causes, axis=0)) <= len(causes) - REPEATS

    def _questions(self, states: Floats, setpoints: Floats) -> Floats:
        return np.column_stack([states[:, : self._sensors], setpoints, setpoints - states[:, self._sensors :]])


def interpolation(nodes: KDTree, states: Floats) -> tuple[csr_array, Floats]:
    """A matrix that turns values at the nodes into values at `states`, and each state's distance from a node."""
    distances, columns = nearest(nodes, states, nodes.m + 1)
    weights = _shares(1 / (distances + TINY**2))
    row_starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    matrix = csr_array((weights.ravel(), columns.ravel().astype(np.int32), row_starts), (len(states), nodes.n))
    return matrix, distances[:, 0].copy()


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
