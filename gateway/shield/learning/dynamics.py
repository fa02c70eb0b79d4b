"""The learned plant: a regression for each sensor, for a measured reward, and for the plant's own controller."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import HISTORY
from gateway.shield.learning.trust import Ground
from gateway.shield.spec import Floats

COLUMN, INPUTS, TERMS, ROOT, RELATIVE, JUMPY = range(6)
"""The fields of an output. RELATIVE: its change is learned, not its value. JUMPY: it rests, and now and then jumps."""

TRAIL = HISTORY + 1
"""In place of a lag: a sensor's trail, which is the average of its last HISTORY readings."""


class Dynamics(NamedTuple):
    """Flat arrays for the kernels. Outputs come in the order in which a step needs them."""

    outputs: NDArray[np.int64]
    sources: NDArray[np.int64]
    """By output and input: the lag, or TRAIL, and the column that it is read from."""
    frames: Floats
    """By output and input: its centre, and one over its range."""
    terms: NDArray[np.int64]
    """By output and term: the two earlier terms whose product it is."""
    nodes: NDArray[np.int64]
    """The input that is cut and the node below the cut; or 0 and a leaf."""
    thresholds: Floats
    weights: Floats
    """By leaf: of the mean, of the noise, then the rows of the covariance."""
    tails: Floats
    """By leaf: the least noise, and the reach."""
    spans: Floats
    """By column."""
    threshold: float
    """A measured reward is learned as its distance from this."""
    clearance: float
    """How far each particle is pushed at the first step, whatever the fit says. In ranges."""
    extrapolations: Floats
    """By output: how wrong a step may be, for each trust radius beyond the data."""
    leaps: Floats
    """By output: the most that ignorance alone may add in a step."""
    moves: Floats
    """By output: the least and the greatest change that the plant's own controller has made."""
    ground: Ground
    controller: int
    """How many outputs belong to the plant's own controller."""
    depth: int
    """Rows of history that a prediction needs."""


def blank_dynamics() -> Dynamics:
    """Of the right types, to compile the kernels with."""
    ints, floats = np.zeros((0, 0, 0), np.int64), np.zeros((0, 0, 0))
    table, vector, matrix = np.zeros((0, 0), np.int64), np.zeros(0), np.zeros((0, 0))
    return Dynamics(
        outputs=table,
        sources=ints,
        frames=floats,
        terms=ints,
        nodes=table,
        thresholds=vector,
        weights=floats,
        tails=matrix,
        spans=vector,
        threshold=0.0,
        clearance=0.0,
        extrapolations=vector,
        leaps=vector,
        moves=matrix,
        ground=Ground.blank(),
        controller=0,
        depth=1,
    )
