"""Dynamic programming over the journal's states, with nearest-neighbour generalisation (Hans et al., 4.2)."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import vstack
from scipy.spatial import KDTree

from gateway.agents.policy import Policy, Table
from gateway.agents.problem import Problem
from gateway.agents.training.neighbours import Neighbours, interpolation
from gateway.agents.training.rehearsal import best_of
from gateway.agents.training.samples import Samples, rewarded
from gateway.agents.updates import state_values

CAUTIONS = (0, 1, 3, 10, 30, 100, 300, 1000)
"""Costs of leaving the data, in standard deviations of the reward per range.

Dynamic programming seeks out every flattering error of the generalisation. A cost deters it, but too high a cost
keeps it to paths that were already walked. So each is tried, and the policy that rehearses best is kept.
"""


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
        by_action.append((leads_to, reward, gamma * (1 - death), gap + outcomes.distances[:, 0]))
    transitions = vstack([each[0] for each in by_action], format="csr")
    rewards, discounts, distances = np.array([each[1:] for each in by_action]).transpose(1, 0, 2)

    candidates, worth = [], np.zeros(nodes.n)
    for caution in CAUTIONS:
        earned = rewards - caution * plant.reward_scale * distances
        for _ in range(round(8 / (1 - gamma))):
            values = earned + discounts * (transitions @ worth).reshape(earned.shape)
            worth = state_values(values, permitted, beta)
        table = Table(states=nodes.data.tolist(), choices=np.where(permitted, values, -np.inf).argmax(axis=0).tolist())
        candidates.append(problem.policy("dp", table, beta=beta, gamma=gamma, caution=caution))
        progress(len(candidates) / len(CAUTIONS))
    return best_of(candidates, plant, beta)
