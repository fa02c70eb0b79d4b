"""Fits the learned plant to the remembered transitions, and settles how far it may be believed."""

import math
from itertools import product

import numpy as np

from gateway.shield.constants import (
    APPRENTICESHIP,
    DRIFT_MEMORY,
    EXTRAPOLATION,
    FEWEST_SAMPLES,
    FULL_BLUR,
    HISTORY,
    LEAP,
    LEAST_BLUR,
    LEAST_LEAP,
    PROBATION,
    SECOND_HAND_BLUR,
    SENSOR_LAGS,
    TELLING_REPEATS,
    WILDEST,
    WITNESSES,
)
from gateway.shield.learning import regression
from gateway.shield.learning.dynamics import TRAIL, Dynamics, blank_dynamics
from gateway.shield.learning.evidence import Evidence
from gateway.shield.learning.regression import Regression
from gateway.shield.learning.shape import Problem
from gateway.shield.learning.trust import Ground
from gateway.shield.spec import Floats


def fit_dynamics(evidence: Evidence) -> Dynamics | None:
    samples, lows, highs = evidence.samples, evidence.lows, evidence.highs
    sensors, size = evidence.sensors, len(lows)
    learns_backup, learns_reward = evidence.learns_backup, evidence.learns_reward
    wild = np.abs(samples.windows[:, :, :-1] - (lows + highs) / 2) > WILDEST * (highs - lows)
    samples = samples.where(np.logical_not(wild.any(axis=(1, 2)))) if wild.any() else samples
    evidence = evidence._replace(samples=samples)
    if (samples.by_plant.sum() if learns_backup else len(samples.times)) < FEWEST_SAMPLES:
        return None
    rewards = samples.windows[:, -1, -1]
    if learns_reward and np.isfinite(rewards).sum() < FEWEST_SAMPLES:
        return None
    reward_span = float(np.nanmax(np.abs(rewards - evidence.threshold))) if learns_reward else 1.0
    spans = np.append(highs - lows, reward_span or 1.0)

    table = _Table(evidence, spans)
    columns = [*range(sensors, size)] * learns_backup + [*range(sensors)] + [size] * learns_reward
    fits = [regression.fit(table.problem(column), may_jump=column < sensors) for column in columns]
    # A reward feeds nothing back, so its errors do not grow; it is bounded through the state that it depends on.
    moves = samples.windows[:, -1] - samples.windows[:, -2]
    strides = np.where(np.array(columns) < size, np.sqrt(np.mean(moves[:, columns] ** 2, axis=0)), 0.0)
    # Blur is how hard a quantity's course is to tell from its noise: from 0, exact, to 1.
    noises = np.array([each.noise for each in fits]) * spans[columns]
    blur = np.minimum(noises / np.where(strides > 0, strides, math.inf) / FULL_BLUR, 1)
    blur = np.maximum(blur, 1 - np.minimum(samples.repeats, TELLING_REPEATS).sum() / PROBATION)

    leaps = np.maximum(LEAP * np.abs(moves).max(axis=0), LEAST_LEAP * spans)
    own_moves = moves[samples.by_plant if learns_backup else slice(None), sensors:size]
    return _pack(columns, fits, table)._replace(
        moves=np.column_stack((own_moves.min(axis=0), own_moves.max(axis=0))),
        threshold=evidence.threshold,
        clearance=evidence.clearance,
        leaps=np.where(np.array(columns) < size, leaps[columns], math.inf),
        extrapolations=EXTRAPOLATION * strides * np.maximum(blur, LEAST_BLUR),
        ground=_ground(evidence, table, columns, fits, blur),
        controller=(size - sensors) * learns_backup,
    )


def _ground(evidence: Evidence, table: "_Table", columns: list[int], fits: list[Regression], blur: Floats) -> Ground:
    """Which samples vouch for the place that they were taken in, and how far beyond it."""
    samples = evidence.samples
    vouching = np.ones(len(samples.times), bool)
    if any(each.drifts for each in fits):
        vouching &= samples.times > samples.times[-1] - DRIFT_MEMORY
    if blur.max() > SECOND_HAND_BLUR and not evidence.learns_backup and (vouching & ~samples.by_plant).any():
        vouching &= ~samples.by_plant
    newness = min(max(2 - int(vouching.sum()) / APPRENTICESHIP, 0), 1)
    wariness = np.zeros(len(evidence.lows))
    for column, fit, its_blur in zip(columns, fits, blur, strict=True):
        if column < evidence.sensors:
            wariness[column] = its_blur * (1 if fit.bends else newness)
    coupled = {(table.sources[one][1], table.sources[other][1]) for each in fits for one, other in each.pairs}
    return Ground.survey(evidence, 1 + int(WITNESSES * blur.max()), vouching, coupled, wariness)


class _Table:
    """Every value in a sample's window, and each sensor's trail, as a variable. Variable 0 is the constant."""

    def __init__(self, evidence: Evidence, spans: Floats) -> None:
        samples, size = evidence.samples, len(evidence.lows)
        self._sensors, self._actuators = range(evidence.sensors), range(evidence.sensors, size)
        self._absolute, self._threshold = evidence.absolute_actions, evidence.threshold
        self._samples, self._lifetime, self.spans = samples, evidence.lifetime, spans
        self._ages = (evidence.now + int(evidence.lifetime / 2) - samples.times).astype(float)
        self._repeatable = bool(samples.repeats.mean() > 2)
        self.sources = [(0, 0)]
        self.sources += [(lag, column) for lag in range(SENSOR_LAGS + 1) for column in self._sensors]
        self.sources += [(lag, column) for lag in range(HISTORY + 1) for column in self._actuators]
        self.sources += [(TRAIL, column) for column in self._sensors]
        lags, columns = np.array(self.sources).T
        values = samples.windows[:, HISTORY - lags, columns]
        values[:, lags == TRAIL] = samples.windows[:, :-1, : evidence.sensors].mean(axis=1)
        self.frames = np.column_stack((values.mean(axis=0), 1 / spans[columns]))
        self._variables = (values - self.frames[:, 0]) * self.frames[:, 1]
        self._variables[:, 0] = 1
        self._complete = np.minimum(lags, HISTORY) <= samples.depths[:, None]
        self._variable = {source: index for index, source in enumerate(self.sources) if index}
        self._past = self._at(range(2, HISTORY + 1), range(size))

    def problem(self, column: int) -> Problem:
        windows, sensors, actuators = self._samples.windows, self._sensors, self._actuators
        target = windows[:, -1, column]
        before, past = self._at([1], actuators), self._past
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
            target, rows = target - self._threshold, np.isfinite(target)
        target = target / self.spans[column]
        roles = core, self._at([1], [column]), self._at([TRAIL], [column]), plain, optional
        problem = Problem(self._variables, target, *roles, self._complete, self._ages, self._lifetime, self._repeatable)
        return problem if rows.all() else problem.where(rows)

    def _at(self, lags: range | list[int], columns: range | list[int]) -> list[int]:
        return sorted(self._variable[source] for source in product(lags, columns) if source in self._variable)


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
        outputs.append((column, len(fit.inputs), size, root, column < len(table.spans) - 1, fit.jumpy))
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
        depth=int(np.clip(sources[..., 0].max(), 1, HISTORY)),
    )
