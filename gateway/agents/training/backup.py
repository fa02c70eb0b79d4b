"""Learns a backup from the altered Bellman equation of Hans et al. (eq. 1), and makes it bring the plant home.

    Q_min(s, a) = min over s' of min(R(s, a, s'), max over a' of Q_min(s', a'))

The equation alone is content with any state that does no harm, and its many ties include standing still for ever. So
only paths that end in known_safe count, and among the actions that tie the one that gets there soonest is taken.
"""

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
SETTLE = 0.5
"""Steps that it costs to be one range from the middle of home, so that the backup does not rest on its edge."""


def train_backup(problem: Problem, samples: Samples) -> Policy:
    rules = rules_of(problem.spec)

    def at_home(states: Floats) -> NDArray[np.bool_]:
        return np.array([rules.at_home(state) for state in problem.unscaled(states).tolist()], dtype=bool)

    def margins(states: Floats, rewards: Floats) -> Floats:
        return np.array(list(map(rules.margins, problem.unscaled(states).tolist(), rewards.tolist())))

    samples = samples._replace(rewards=np.nan_to_num(samples.rewards))
    arrivals = samples.take(at_home(samples.next_states) & ~samples.fatal)
    if at_home(arrivals.states).all():
        raise UserError(
            "Too little data: the journal never shows the plant coming back into known_safe, which a backup must "
            "learn to do. Record a teacher that does so, or run `gateway explore`."
        )
    # A score of 1 is as far from harm as the plant usually is at home. That puts all limits on one scale.
    at_rest = margins(arrivals.next_states, arrivals.rewards)
    usual = np.maximum(np.median(at_rest, axis=0), 1e-9)

    plant = Neighbours(problem, samples)
    near, far = _states(plant)
    nodes = KDTree(near)
    home = at_home(nodes.data)
    outcomes = [plant.outcomes(nodes.data, action) for action in range(len(problem.actions))]
    reached, rewards, fatal, weights, distances = (np.array(each) for each in zip(*outcomes, strict=True))
    flat = reached.reshape(-1, nodes.m)
    scores = (margins(flat, rewards.ravel()) / usual).min(axis=1).reshape(rewards.shape)
    scores = np.where(fatal & (distances < plant.reach), np.minimum(scores, 0), scores)
    scores = np.fmax(scores, HOPELESS / 2)  # also where a limit cannot be evaluated
    leads_to, gaps = interpolation(nodes, flat)
    # A step that leaves the table would be valued as the nearest node, which is nearer home than the step really ends.
    strays = np.maximum(gaps - np.quantile(gaps, 0.75), 0).reshape(scores.shape)
    q_min = _min_rewards(scores, leads_to, STRAY_RISK * strays, home, float((at_rest / usual).min()))

    expected = (weights[..., None] * reached).sum(axis=2)
    middle = np.median(arrivals.next_states, axis=0)
    costs = (
        ~at_home(expected.reshape(-1, nodes.m)).reshape(q_min.shape)
        + SETTLE * np.linalg.norm(expected - middle, axis=2)
        + DETOUR * distances[..., 0]
        + STRAY_DELAY * strays.max(axis=2)
    )
    costs[q_min < q_min.max(axis=0) - TIE] = np.inf
    choices = _soonest(costs, vstack([interpolation(nodes, each)[0] for each in expected], format="csr"))
    onward = interpolation(nodes, expected[choices, np.arange(nodes.n)])[0]
    return problem.policy("backup", _table(problem, near, choices, onward, home, far))


def _states(plant: Neighbours) -> tuple[Floats, Floats]:
    """The table's states: those near enough to the data for outcomes to be predicted, and the rest."""
    problem, samples = plant.problem, plant.samples
    first = len(problem.sensors)
    imagined = Sobol(len(problem.names), seed=0).random(IMAGINED)
    notches, anchor = problem.notches / problem.span[first:], samples.states[-1, first:]
    imagined[:, first:] = np.clip(anchor + np.round((imagined[:, first:] - anchor) / notches) * notches, 0, 1)
    thinned = samples.thinned(SEEN)
    seen = np.concatenate([thinned.states, thinned.next_states])
    near = KDTree(seen).query(imagined)[0] <= plant.reach
    return np.unique(np.concatenate([seen, imagined[near]]).round(12), axis=0), imagined[~near]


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


def _min_rewards(
    scores: Floats, leads_to: csr_array, doubts: Floats, home: NDArray[np.bool_], at_home: float
) -> Floats:
    """Eq. 1, by action and node. Iterating from below gives the solution in which a loop earns nothing."""
    worth = np.where(home, at_home, HOPELESS)
    for _ in range(HORIZON):
        q_min: Floats = np.minimum(scores, (leads_to @ worth).reshape(scores.shape) - doubts).min(axis=2)
        worth, earlier = np.where(home, at_home, q_min.max(axis=0)), worth
        if np.abs(worth - earlier).max() < 1e-5:
            break
    return q_min


def _soonest(costs: Floats, leads_to: csr_array) -> NDArray[np.int64]:
    to_go = np.zeros(costs.shape[1])
    for _ in range(HORIZON):
        values = costs + (leads_to @ to_go).reshape(costs.shape)
        to_go = values.min(axis=0)
    choices: NDArray[np.int64] = values.argmin(axis=0)
    return choices
