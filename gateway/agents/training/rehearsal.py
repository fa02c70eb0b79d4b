"""Scores a candidate policy on the journal's own transitions, so that choosing among candidates costs no plant step."""

from collections.abc import Iterable

import numpy as np

from gateway.agents.policy import Policy
from gateway.agents.training.neighbours import Neighbours

STARTS = 6
STEPS = 250


def best_of(candidates: Iterable[Policy], plant: Neighbours, beta: float) -> Policy:
    """The one that rehearses best. Its settings note the score as `rehearsed_reward`."""

    def score(policy: Policy) -> float:
        if "rehearsed_reward" not in policy.file.settings:
            policy.file.settings["rehearsed_reward"] = _rehearse(policy, plant, beta)
        return policy.file.settings["rehearsed_reward"]

    return max(candidates, key=score)


def _rehearse(policy: Policy, plant: Neighbours, beta: float) -> float:
    """The mean reward per step, once settled. The shield overrules the policy where it did so in the journal.

    With `beta`, that share of the actions is replaced at random. A fatal step, or one far from any data, ends a
    rehearsal, which earns the journal's lowest reward from there on.
    """
    rng = np.random.default_rng(0)
    samples, problem = plant.samples, plant.problem
    rows = np.arange(STARTS * (4 if beta else 1))
    states = samples.states[np.linspace(0, len(samples.states) - 1, len(rows)).astype(int)]
    lost, rewards = np.zeros(len(rows), dtype=bool), []
    for _ in range(STEPS):
        proposals = np.array([policy(state) for state in problem.unscaled(states)])
        proposals = np.where(
            rng.random(len(rows)) < beta, rng.integers(len(problem.actions), size=len(rows)), proposals
        )
        permitted, executed = plant.precedent(states)
        outcomes = plant.outcomes(states, np.where(permitted[rows, proposals], proposals, executed))
        drawn = rows, (outcomes.weights.cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)
        lost |= outcomes.fatal[drawn] | (outcomes.distances[:, 0] > plant.reach)
        states = np.where(lost[:, None], states, outcomes.states[drawn])
        rewards.append(np.where(lost, samples.rewards.min(), outcomes.rewards[drawn]).mean())
    # A taper forgets the start, and keeps a cycle's mean from depending on where the count cuts it off.
    return float(np.average(rewards, weights=np.hanning(STEPS) ** 2))
