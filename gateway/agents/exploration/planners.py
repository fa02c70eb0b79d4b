"""The two path planners of Hans et al., 3.3.

Each gives, by cell and action, the number of steps to a target cell, or infinity where it knows no way.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gateway.agents.exploration.atlas import Atlas
from gateway.shield.spec import Floats

Planner = Callable[[Atlas, NDArray[np.bool_]], Floats]

DISCOUNT = 0.95
LONGEST_PATH = 2000


def graph_search(atlas: Atlas, targets: NDArray[np.bool_]) -> Floats:
    """Shortest paths, taking each action to lead where it last did. That is exact on a deterministic, finite plant."""
    latest = atlas.latest()
    usable = atlas.permitted() & (latest >= 0)
    ends, starts = latest[usable].astype(np.int32), np.nonzero(usable)[0].astype(np.int32)
    backwards = csr_array((np.ones(len(ends)), (ends, starts)), shape=(len(atlas), len(atlas)))
    distances = dijkstra(backwards, indices=np.flatnonzero(targets), unweighted=True, min_only=True)
    return np.where(usable, 1 + distances[latest], np.inf)


def reinforcement_learning(atlas: Atlas, targets: NDArray[np.bool_]) -> Floats:
    """Solves the MDP of the observed frequencies between cells, in which reaching a target pays 1 and ends the task."""
    pairs, ends, counts = atlas.edges()
    cells, actions = np.divmod(pairs, atlas.actions)
    chances = counts / np.bincount(pairs, counts)[pairs] * atlas.permitted()[cells, actions]
    # Rows go action by action, because numpy takes a maximum over the first axis far faster.
    mdp = csr_array(
        (DISCOUNT * chances, (actions * len(atlas) + cells, ends)), (atlas.actions * len(atlas), len(atlas))
    )
    worth = targets.astype(float)
    for _ in range(LONGEST_PATH):
        values = (mdp @ worth).reshape(atlas.actions, -1)
        worth, earlier = np.maximum(values.max(axis=0), targets), worth
        if (worth <= 1.02 * earlier).all():
            break
    with np.errstate(divide="ignore"):
        steps: Floats = np.log(values.T) / np.log(DISCOUNT)
    return steps


PLANNERS: Mapping[str, Planner] = {"graph": graph_search, "rl": reinforcement_learning}
