"""The learned plant: a regression for each sensor, for a measured reward, and for the plant's own controller."""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield import regression
from gateway.shield.compiled import inlined
from gateway.shield.constants import (
    DRIFT_MEMORY,
    EXTRAPOLATION,
    FULL_BLUR,
    HISTORY,
    LEAP,
    LEAST_BLUR,
    LEAST_LEAP,
    PROBATION,
    WITNESSES,
)
from gateway.shield.machine import Ints
from gateway.shield.memory import Samples
from gateway.shield.regression import Regression
from gateway.shield.shape import Problem
from gateway.shield.spec import Floats, PlantBackup, ShieldSpec
from gateway.shield.trust import Ground

FEWEST_SAMPLES = 8
_SENSOR_LAGS = 4
"""Past readings that may stand in for hidden state, or average out sensor noise."""

COLUMN, INPUTS, TERMS, ROOT, RELATIVE = range(5)
"""The fields of an output."""


class Dynamics(NamedTuple):
    """Flat arrays for the kernels. Outputs come in the order in which a step needs them."""

    outputs: Ints
    sources: Ints
    """By output and input: the lag and the column that it is read from."""
    frames: Floats
    """By output and input: its centre, and one over its range."""
    terms: Ints
    nodes: Ints
    """The input that is cut and the node below the cut; or 0 and a leaf."""
    thresholds: Floats
    weights: Floats
    """By leaf: of the mean, of the noise, then the rows of the covariance."""
    tails: Floats
    """By leaf: the least noise, and the reach."""
    spans: Floats
    """By column."""
    berth: float
    """The margin at the first step, in ranges."""
    frailties: Floats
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
    mean = mean * span + (path[row - 1, column] if model.outputs[output, RELATIVE] else 0.0)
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


def fit_dynamics(spec: ShieldSpec, samples: Samples, now: int, lifetime: float, berth: float) -> Dynamics | None:
    sensors, size = len(spec.sensors), len(spec.signals)
    learns_backup = isinstance(spec.backup, PlantBackup)
    if (samples.by_plant.sum() if learns_backup else len(samples.times)) < FEWEST_SAMPLES:
        return None
    rewards = samples.windows[:, -1, -1]
    learns_reward = spec.reward is None and spec.threshold is not None
    if learns_reward and np.isfinite(rewards).sum() < FEWEST_SAMPLES:
        return None
    reward_span = float(np.nanmax(np.abs(rewards - (spec.threshold or 0)))) if learns_reward else 1.0
    spans = np.array([each.high - each.low for each in spec.signals] + [reward_span or 1.0])

    table = _Table(spec, samples, spans, now, lifetime)
    columns = [*range(sensors, size)] * learns_backup + [*range(sensors)] + [size] * learns_reward
    fits = [regression.fit(table.problem(column)) for column in columns]
    # A reward feeds nothing back, so its errors do not grow; it is bounded through the state that it depends on.
    moves = samples.windows[:, -1] - samples.windows[:, -2]
    strides = np.where(np.array(columns) < size, np.sqrt(np.mean(moves[:, columns] ** 2, axis=0)), 0.0)
    noises = np.array([each.noise for each in fits]) * spans[columns]
    blur = np.minimum(noises / np.where(strides > 0, strides, math.inf) / FULL_BLUR, 1)
    blur = np.maximum(blur, 1 - samples.repeats.sum() / PROBATION)

    vouching = np.ones(len(rewards), bool)
    if any(each.drifts for each in fits):
        vouching &= samples.times > samples.times[-1] - DRIFT_MEMORY
    if blur.max() > 0.5 and not learns_backup and (vouching & ~samples.by_plant).any():
        vouching &= ~samples.by_plant  # Under noise, hearsay could mislead for long without being caught out.
    leaps = np.maximum(LEAP * np.abs(moves).max(axis=0), LEAST_LEAP * spans)
    own_moves = moves[samples.by_plant if learns_backup else slice(None), sensors:size]
    return _pack(columns, fits, table)._replace(
        moves=np.column_stack((own_moves.min(axis=0), own_moves.max(axis=0))),
        berth=berth,
        leaps=np.where(np.array(columns) < size, leaps[columns], math.inf),
        frailties=EXTRAPOLATION * strides * np.maximum(blur, LEAST_BLUR),
        ground=Ground.survey(spec, samples, 1 + int(WITNESSES * blur.max()), vouching),
        controller=(size - sensors) * learns_backup,
    )


def blank_dynamics() -> Dynamics:
    """Of the right types, to compile the kernels with."""
    ints, floats = np.zeros((0, 0, 0), np.int64), np.zeros((0, 0, 0))
    table, vector, matrix = np.zeros((0, 0), np.int64), np.zeros(0), np.zeros((0, 0))
    return Dynamics(
        table,
        ints,
        floats,
        ints,
        table,
        vector,
        floats,
        matrix,
        vector,
        0.0,
        vector,
        vector,
        matrix,
        Ground.blank(),
        0,
        1,
    )


class _Table:
    """Every value in a sample's window as a variable. Variable 0 is the constant."""

    def __init__(self, spec: ShieldSpec, samples: Samples, spans: Floats, now: int, lifetime: float) -> None:
        self._sensors, self._actuators = range(len(spec.sensors)), range(len(spec.sensors), len(spec.signals))
        self._absolute = spec.absolute_actions
        self._samples, self._lifetime, self.spans = samples, lifetime, spans
        self._ages = (now + int(lifetime / 2) - samples.times).astype(float)
        self.sources = [(0, 0)]
        self.sources += [(lag, column) for lag in range(_SENSOR_LAGS + 1) for column in self._sensors]
        self.sources += [(lag, column) for lag in range(HISTORY + 1) for column in self._actuators]
        lags, columns = np.array(self.sources).T
        values = samples.windows[:, HISTORY - lags, columns]
        self.frames = np.column_stack((values.mean(axis=0), 1 / spans[columns]))
        self._variables = (values - self.frames[:, 0]) * self.frames[:, 1]
        self._variables[:, 0] = 1
        self._complete = lags <= samples.depths[:, None]

    def problem(self, column: int) -> Problem:
        windows, sensors, actuators = self._samples.windows, self._sensors, self._actuators
        target = windows[:, -1, column]
        past = self._at(range(2, HISTORY + 1), [*sensors, *actuators])
        before = self._at([1], actuators)
        rows = np.ones(len(target), bool)
        if column in sensors:
            target = target - windows[:, -2, column]
            core = self._at([1], sensors) + self._at([0], actuators)
            plain, optional = ([], before + past) if self._absolute else (before, past)
        elif column in actuators:
            target = target - windows[:, -2, column]
            core, plain, optional, rows = self._at([1], sensors) + before, [], past, self._samples.by_plant
        else:
            core, plain, optional = self._at([0], [*sensors, *actuators]), [], self._at([1], sensors) + before + past
            rows = np.isfinite(target)
        target = target / self.spans[column]
        problem = Problem(self._variables, target, core, plain, optional, self._complete, self._ages, self._lifetime)
        return problem if rows.all() else problem.where(rows)

    def _at(self, lags: range | list[int], columns: range | list[int]) -> list[int]:
        return [i for i, (lag, column) in enumerate(self.sources) if i and lag in lags and column in columns]


def _pack(columns: list[int], fits: list[Regression], table: _Table) -> Dynamics:
    width = max(len(fit.terms) for fit in fits)
    sources, terms = np.zeros((2, len(fits), width, 2), np.int64)
    frames = np.zeros((len(fits), width, 2))
    weights = np.zeros((sum(len(fit.leaves) for fit in fits), width + 2, width))
    outputs, thresholds = [], []
    nodes: list[tuple[int, int]] = []
    tails: list[tuple[float, float]] = []
    for output, (column, fit) in enumerate(zip(columns, fits, strict=True)):
        root, size = len(nodes), len(fit.terms)
        outputs.append((column, len(fit.inputs), size, root, column < len(table.spans) - 1))
        sources[output, : len(fit.inputs)] = [table.sources[variable] for variable in fit.inputs]
        frames[output, : len(fit.inputs)] = table.frames[fit.inputs]
        terms[output, :size] = fit.terms
        for node in range(len(fit.cuts) + len(fit.leaves)):
            cut = fit.cuts.get(node)
            nodes.append((cut.input, root + cut.below) if cut else (0, len(tails)))
            thresholds.append(cut.threshold if cut else 0.0)
            if not cut:
                leaf = fit.leaves[node]
                weights[len(tails), : size + 2, :size] = np.vstack((leaf.weights, leaf.noise, leaf.covariance))
                tails.append((leaf.least_noise, leaf.reach))
    return blank_dynamics()._replace(
        outputs=np.array(outputs, np.int64),
        sources=sources,
        frames=frames,
        terms=terms,
        nodes=np.array(nodes, np.int64),
        thresholds=np.array(thresholds),
        weights=weights,
        tails=np.array(tails),
        spans=table.spans,
        depth=max(int(sources[..., 0].max()), 1),
    )
