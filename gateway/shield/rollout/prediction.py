"""What the learned plant says of one step: where it leads, and how near it is to the data."""

import math

import numpy as np

from gateway.shield.compiled import inlined
from gateway.shield.constants import HISTORY, WILDEST_STEP
from gateway.shield.learning.dynamics import COLUMN, INPUTS, RELATIVE, ROOT, TERMS, TRAIL, Dynamics
from gateway.shield.learning.trust import Ground
from gateway.shield.spec import Floats


@inlined
def predict(
    model: Dynamics, output: int, path: Floats, row: int, scratch: Floats, with_errors: bool
) -> tuple[float, float, float, float]:
    """The mean of one column of `row`, the noise's standard deviation, its reach, and the fit's standard error."""
    inputs, terms = model.outputs[output, INPUTS], model.outputs[output, TERMS]
    scratch[0] = 1.0
    for i in range(1, inputs):
        lag, source = model.sources[output, i, 0], np.uint64(model.sources[output, i, 1])
        if lag == TRAIL:
            value = 0.0
            for earlier in range(row - HISTORY, row):
                value += path[np.uint64(earlier), source] / HISTORY
        else:
            value = path[np.uint64(row - lag), source]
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


@inlined
def situate(ground: Ground, path: Floats, row: int, sensors: int, situation: Floats) -> None:
    """Write where the step into `row` takes place, in radii."""
    for i in range(len(ground.scales)):
        situation[i] = path[row - (i < sensors), i] * ground.scales[i]


@inlined
def beyond(ground: Ground, situation: Floats) -> float:
    """How far a situation lies outside all that has been seen."""
    size, furthest = len(ground.scales), 0.0
    for side in range(len(ground.fence)):
        along = 0.0
        for i in range(size):
            along += ground.fence[side, i] * situation[i]
        if along != along:
            return math.inf
        furthest = max(furthest, ground.fence[side, size] - along, along - ground.fence[side, size + 1])
    return furthest


@inlined
def landmark_near(ground: Ground, situation: Floats, steered: bool, slack: float, hint: int) -> int:
    """A landmark within `slack` balls, or -1. Searches outwards from the landmark `hint`."""
    size, count = len(ground.scales), ground.steered if steered else len(ground.landmarks)
    reach = (slack * ground.ball) ** 2
    for turn in range(2 * count):  # 0, +1, -1, +2, -2, ...
        landmark = min(hint, count - 1) + ((turn + 1) >> 1 if turn & 1 else -(turn >> 1))
        if 0 <= landmark < count:
            distance = 0.0
            for i in range(size):
                distance += (situation[i] - ground.landmarks[landmark, i]) ** 2
            if distance <= reach:
                return landmark
    return -1
