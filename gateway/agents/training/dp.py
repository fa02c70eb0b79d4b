"""Dynamic programming over the journal's states, with nearest-neighbour generalisation (Hans et al., 4.2)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, vstack
from scipy.spatial import KDTree

from gateway.agents.policy import Policy, Table
from gateway.agents.problem import Problem
from gateway.agents.training.neighbours import Neighbours, interpolation
from gateway.agents.training.rehearsal import best_of
from gateway.agents.training.samples import Samples, rewarded
from gateway.agents.updates import Mask, pessimistic
from gateway.shield.spec import Floats

CAUTIONS = (0, 1, 3, 10, 30, 100, 300, 1000)
"""Costs of leaving the data, in standard deviations of the reward per range.

Dynamic programming seeks out every flattering error of the generalisation. A cost deters it, but too high a cost
keeps it to paths that were already walked. So each is tried, and the policy that rehearses best is kept.
"""
PRECISION = 1e-3
"""Standard deviations of the reward: values that change by less in a step have settled."""
HORIZONS = 8
"""Times 1 / (1 - gamma): the most rounds of improvement, should the values not settle."""
SWEEPS = 50
"""Of evaluation, after each improvement."""


def train_dp(
    problem: Problem,
    samples: Samples,
    *,
    beta: float = 0.0,
    gamma: float = 0.99,
    progress: Callable[[float], None] = lambda share: None,
) -> Policy:
    samples = rewarded(samples)
    plant = Neighbours(problem, samples, literal=True)
    nodes = KDTree(np.unique(samples.states, axis=0))
    permitted = plant.precedent(nodes.data)[0].T

    by_action = []
    for action in range(len(problem.actions)):
        outcomes = plant.outcomes(nodes.data, action)
        leads_to, gap = interpolation(nodes, outcomes.mean(outcomes.states))
        death = np.maximum(outcomes.mean(outcomes.fatal), outcomes.distances[:, 0] > plant.reach)
        reward = outcomes.mean(outcomes.rewards) + death * samples.ruin(gamma)
        by_action.append((diags_array(gamma * (1 - death)) @ leads_to, reward, gap + outcomes.distances[:, 0]))
        progress(len(by_action) / len(problem.actions) / 2)
    onward = vstack([each[0] for each in by_action], format="csr")
    rewards, distances = np.array([each[1:] for each in by_action]).transpose(1, 0, 2)

    states, candidates, worth = nodes.data.tolist(), [], np.zeros(nodes.n)
    for caution in CAUTIONS:
        earned = rewards - caution * plant.reward_scale * distances
        choices, worth = _solve(earned, onward, permitted, worth, beta, gamma, PRECISION * plant.reward_scale)
        table = Table(states=states, choices=choices.tolist())
        candidates.append(problem.policy("dp", table, beta=beta, gamma=gamma, caution=caution))
        progress((1 + len(candidates) / len(CAUTIONS)) / 2)
    return best_of(candidates, plant, beta)


def _solve(
    rewards: Floats, onward: csr_array, permitted: Mask, worth: Floats, beta: float, gamma: float, precision: float
) -> tuple[NDArray[np.int64], Floats]:
    """Modified policy iteration from a guess at each node's worth. Returns the best actions, and their worth.

    Arrays go by action and node, as do the rows of `onward`, which holds the discounted chance of each next node.
    """
    nodes = np.arange(len(worth))
    for _ in range(round(HORIZONS / (1 - gamma))):
        values = rewards + (onward @ worth).reshape(rewards.shape)
        best, worst = np.where(permitted, values, -np.inf).argmax(0), np.where(permitted, values, np.inf).argmin(0)
        worth, earlier = pessimistic(values[best, nodes], values[worst, nodes], beta), worth
        if np.abs(worth - earlier).max() < precision:
            break
        # Following these choices for a while costs far less than comparing all actions at each sweep.
        reward = pessimistic(rewards[best, nodes], rewards[worst, nodes], beta)
        leads_to = pessimistic(onward[best * len(nodes) + nodes], onward[worst * len(nodes) + nodes], beta)
        for _ in range(SWEEPS):
            worth = reward + leads_to @ worth
    return best, worth
