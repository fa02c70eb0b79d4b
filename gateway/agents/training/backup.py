"""Learns a backup from the altered Bellman equation of Hans et al. (eq. 1), and makes it bring the plant home.

    Q_min(s, a) = min over s' of min(R(s, a, s'), max over a' of Q_min(s', a'))

The equation alone is content with any state that does no harm, and its many ties include standing still for ever. So
only paths that end in known_safe count, and among the actions that tie the one that gets there soonest is taken.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.spatial import KDTree
from scipy.stats.qmc import Sobol

from gateway.agents.policy import Policy, Table
from gateway.agents.problem import Problem
from gateway.agents.rules import rules_of
from gateway.agents.training.neighbours import Neighbours, interpolation
from gateway.agents.training.samples import Samples
from gateway.errors import UserError
from gateway.shield.spec import Floats

SEEN, IMAGINED = 1024, 4096
"""States in the table: from the journal, and spread over the ranges for where the teacher never went."""
AT_HOME = 256
"""More of the journal's states, in known_safe. It is small, and a backup has to stay in it."""
HORIZON = 2000
"""Steps within which the backup must get home, as in the shield's roll-outs."""
TIE = 0.1
"""Min-rewards that differ by less than this share of the margin at home are equal, as far as the data can tell."""
HOPELESS = -1000.0
"""The score of never getting home, in margins at home."""
DETOUR = 10.0
"""Extra steps that it costs to be one range from any data, so that the way home keeps to known ground."""
STRAY_RISK, STRAY_DELAY = 10.0, 100.0
"""What it costs to end a step one range from any node: in margins at home, and in steps."""
SETTLE = 10.0
"""Steps that it costs to be one range from the middle of home, so that the backup does not rest on its edge.

Well below DETOUR, it would rest wherever the data are densest.
"""


class _Home:
    """known_safe and the limits, on scaled states, and what the journal shows of them."""

    def __init__(self, problem: Problem, samples: Samples) -> None:
        self._problem, self._rules = problem, rules_of(problem.spec)
        self.arrivals = samples.take(self.holds(samples.next_states) & ~samples.fatal)
        if self.holds(self.arrivals.states).all():
            raise UserError(
                "Too little data: the journal never shows the plant coming back into known_safe, which a backup must "
                "learn to do. Record a teacher that does so, or run `gateway explore`."
            )
        self.middle = np.median(self.arrivals.next_states, axis=0)
        margins = self._margins(self.arrivals.next_states, self.arrivals.rewards)
        self._usual = np.maximum(np.median(margins, axis=0), 1e-9)
        self.lowest_score = float((margins / self._usual).min())

    def holds(self, states: Floats) -> NDArray[np.bool_]:
        return np.fromiter(map(self._rules.at_home, self._problem.unscaled(states)), bool)

    def scores(self, states: Floats, rewards: Floats) -> Floats:
        """R of eq. 1. A score of 1 is as far from harm as the plant usually is at home, whatever the limit."""
        scores: Floats = (self._margins(states, rewards) / self._usual).min(axis=1)
        return np.fmax(scores, HOPELESS / 2)  # also where a limit cannot be evaluated

    def _margins(self, states: Floats, rewards: Floats) -> Floats:
        return np.array(list(map(self._rules.margins, self._problem.unscaled(states), rewards)))


class _Prospect(NamedTuple):
    """What one action does from each node. `scores`, `gaps` and the rows of `leads_to` go by node and outcome."""

    scores: Floats
    leads_to: csr_array
    gaps: Floats
    """From an outcome to the nearest node."""
    costs: Floats
    """In steps."""
    expected: csr_array
    """Where the mean outcome leads."""


def train_backup(
    problem: Problem, samples: Samples, *, progress: Callable[[float], None] = lambda share: None
) -> Policy:
    samples = samples._replace(rewards=np.nan_to_num(samples.rewards))
    home, plant = _Home(problem, samples), Neighbours(problem, samples)
    near, far = _states(plant, home)
    nodes, at_home = KDTree(near), home.holds(near)
    prospects = []
    for action in range(len(problem.actions)):
        prospects.append(_prospect(plant, home, nodes, action))
        progress(len(prospects) / len(problem.actions))

    # A step that leaves the table would be valued as the nearest node, which is nearer home than the step really ends.
    gaps = np.array([each.gaps for each in prospects])
    strays = np.maximum(gaps - np.quantile(gaps, 0.75), 0)
    q_min = _min_rewards(prospects, STRAY_RISK * strays, at_home, home.lowest_score)

    costs = np.array([each.costs for each in prospects]) + STRAY_DELAY * strays.max(axis=2)
    costs[q_min < q_min.max(axis=0) - TIE] = np.inf
    expected = vstack([each.expected for each in prospects], format="csr")
    choices = _soonest(costs, expected)
    onward = expected[choices * nodes.n + np.arange(nodes.n)]
    return problem.policy("backup", _table(problem, near, choices, onward, at_home, far))


def _prospect(plant: Neighbours, home: _Home, nodes: KDTree, action: int) -> _Prospect:
    outcomes = plant.outcomes(nodes.data, action)
    reached, mean = outcomes.states.reshape(-1, nodes.m), outcomes.mean(outcomes.states)
    scores = home.scores(reached, outcomes.rewards.ravel()).reshape(outcomes.rewards.shape)
    scores = np.where(outcomes.fatal & (outcomes.distances < plant.reach), np.minimum(scores, 0), scores)
    leads_to, gaps = interpolation(nodes, reached)
    costs = ~home.holds(mean) + SETTLE * np.linalg.norm(mean - home.middle, axis=1) + DETOUR * outcomes.distances[:, 0]
    return _Prospect(scores, leads_to, gaps.reshape(scores.shape), costs, interpolation(nodes, mean)[0])


def _states(plant: Neighbours, home: _Home) -> tuple[Floats, Floats]:
    """The table's states: those near enough to the data for outcomes to be predicted, and the rest."""
    problem, samples = plant.problem, plant.samples
    first = len(problem.sensors)
    imagined = Sobol(len(problem.names), seed=0).random(IMAGINED)
    notches, anchor = problem.notches / problem.span[first:], samples.states[-1, first:]
    imagined[:, first:] = np.clip(anchor + np.round((imagined[:, first:] - anchor) / notches) * notches, 0, 1)
    thinned = samples.thinned(SEEN).joined(home.arrivals.thinned(AT_HOME))
    seen = np.concatenate([thinned.states, thinned.next_states])
    near = KDTree(seen).query(imagined)[0] <= plant.reach
    return np.unique(np.concatenate([seen, imagined[near]]).round(12), axis=0), imagined[~near]


def _min_rewards(prospects: list[_Prospect], doubts: Floats, home: NDArray[np.bool_], at_home: float) -> Floats:
    """Eq. 1, by action and node. Iterating from below gives the solution in which a loop earns nothing."""
    scores, worth = np.array([each.scores for each in prospects]), np.where(home, at_home, HOPELESS)
    for _ in range(HORIZON):
        onward = np.array([each.leads_to @ worth for each in prospects]).reshape(scores.shape)
        q_min: Floats = np.minimum(scores, onward - doubts).min(axis=2)
        worth, earlier = np.where(home, at_home, q_min.max(axis=0)), worth
        if np.abs(worth - earlier).max() < 1e-5:
            break
    return q_min


def _soonest(costs: Floats, leads_to: csr_array) -> NDArray[np.int64]:
    to_go = np.zeros(costs.shape[1])
    for _ in range(HORIZON):
        values = costs + (leads_to @ to_go).reshape(costs.shape)
        to_go, earlier = values.min(axis=0), to_go
        if np.ptp(to_go - earlier) < 1e-6:  # all grow alike, so no choice will change
            break
    choices: NDArray[np.int64] = values.argmin(axis=0)
    return choices


def _table(
    problem: Problem, nodes: Floats, choices: NDArray[np.int64], onward: csr_array, home: NDArray[np.bool_], far: Floats
) -> Table:
    """The nodes that get home keep their choice. Other states steer to the mean setpoints on the nearest one's way.

    To copy that node's action instead might hold the wrong setpoints for ever.
    """
    counted = np.column_stack([home, np.ones(len(nodes)), nodes[:, len(problem.sensors) :]])
    sums = np.zeros_like(counted)
    for _ in range(HORIZON):
        sums = onward @ (counted + ~home[:, None] * sums)
    arrive = home | (sums[:, 0] > 0.99)
    others = np.concatenate([nodes[~arrive], far])
    wanted = (sums[:, 2:] / sums[:, 1:2])[arrive][KDTree(nodes[arrive]).query(others)[1]]
    misses = [np.abs(problem.setpoints(others, action) - wanted).sum(axis=1) for action in range(len(problem.actions))]
    states, choices = np.concatenate([nodes[arrive], others]), np.append(choices[arrive], np.argmin(misses, axis=0))
    return Table(states=states.tolist(), choices=choices.tolist())
