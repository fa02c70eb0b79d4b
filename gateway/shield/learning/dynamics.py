"""The learned plant: a regression for each sensor, for a measured reward, and for the plant's own controller."""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import inlined
from gateway.shield.constants import WILDEST_STEP
from gateway.shield.language.machine import Ints
from gateway.shield.learning.trust import Ground
from gateway.shield.spec import Floats

COLUMN, INPUTS, TERMS, ROOT, RELATIVE, JUMPY = range(6)
"""The fields of an output. RELATIVE: its change is learned, not its value. JUMPY: it rests, and now and then jumps."""


class Dynamics(NamedTuple):
    """Flat arrays for the kernels. Outputs come in the order in which a step needs them."""

    outputs: Ints
    sources: Ints
    """By output and input: the lag and the column that it is read from."""
    frames: Floats
    """By output and input: its centre, and one over its range."""
    terms: Ints
    """By output and term: the two earlier terms whose product it is."""
    nodes: Ints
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


@inlined
def predict(
    model: Dynamics, output: int, path: Floats, row: int, scratch: Floats, with_errors: bool
) -> tuple[float, float, float, float]:
    """The mean of one column of `row`, the noise's standard deviation, its reach, and the fit's standard error."""
    inputs, terms = model.outputs[output, INPUTS], model.outputs[output, TERMS]
    scratch[0] = 1.0
    for i in range(1, inputs):
        value = path[np.uint64(row - model.sources[output, i, 0]), np.uint64(model.sources[output, i, 1])]
        scratch[i] = (value - model.frames[output, i, 0]) * model.frames[output, i, 1]
    for i in range(inputs, terms):
        scratch[i] = scratch[np.uint64(model.terms[output, i, 0])] * scratch[np.uint64(model.terms[output, i, 1])]
    node = model.outputs[output, ROOT]
    while model.nodes[node, 0]:
        node = model.nodes[node, 1] + (scratch[model.nodes[node, 0]] > model.thresholds[node])
    leaf, column = model.nodes[node, 1], model.outputs[output, COLUMN]
    span = model.spans[column]

    mean = 0.0
    for i in range(terms):
        mean += model.weights[leaf, 0, i] * scratch[i]
    mean = -WILDEST_STEP if mean < -WILDEST_STEP else WILDEST_STEP if mean > WILDEST_STEP else mean
    mean = mean * span + (path[row - 1, column] if model.outputs[output, RELATIVE] else model.threshold)
    if not with_errors:
        return mean, 0.0, 0.0, 0.0
    noise = variance = 0.0
    for i in range(terms):
        noise += model.weights[leaf, 1, i] * scratch[i]
        across = 0.0
        for j in range(i):
            across += model.weights[leaf, 2 + i, j] * scratch[j]
        variance += scratch[i] * (2 * across + model.weights[leaf, 2 + i, i] * scratch[i])
    return mean, max(noise, model.tails[leaf, 0]) * span, model.tails[leaf, 1], math.sqrt(abs(variance)) * span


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
