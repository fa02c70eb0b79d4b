"""Where the plant has been. No fit can see a cliff beyond its samples, so a roll-out must stay near them."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import LEAST_RADIUS, TRUST_RADIUS, WARY, WIDEST_BALL
from gateway.shield.learning.evidence import Evidence
from gateway.shield.learning.memory import situations
from gateway.shield.spec import Floats

_ALL_DIAGONALS_UP_TO = 4
"""Signals. With more, the fence would have too many sides, so it has those between coupled signals only."""

Pairs = set[tuple[int, int]]


class Ground(NamedTuple):
    """Lengths are in radii."""

    landmarks: Floats
    """Situations that have been seen. The first `steered` count for the backup's steps."""
    steered: int
    scales: Floats
    """By signal: one over its radius."""
    fence: Floats
    """A convex hull, roughly: directions, each followed by the lowest and highest value seen along it."""
    ball: float
    """How far a landmark's trust reaches. In many dimensions all points are far apart, so there it is more than 1."""

    @classmethod
    def blank(cls) -> "Ground":
        return cls(np.zeros((0, 0)), 0, np.zeros(0), np.zeros((0, 0)), 1.0)

    @classmethod
    def survey(
        cls, evidence: Evidence, witnesses: int, vouching: NDArray[np.bool_], coupled: Pairs, wariness: Floats
    ) -> "Ground":
        """On or beyond each side of the fence lie `witnesses` of the `vouching` samples.

        `coupled` signals are multiplied in a fit. It can be wrong in a corner where each alone has often been.
        A signal's `wariness`, from 0 to 1, makes its way beyond the fence count for up to WARY times as much.
        """
        samples, sensors, spans = evidence.samples, evidence.sensors, evidence.highs - evidence.lows
        # An env's action is no place that the plant is in: any of them can be tried anywhere.
        size = sensors if evidence.absolute_actions else len(spans)
        moves = np.abs(samples.windows[:, -1, :-1] - samples.windows[:, -2, :-1]).T
        steps = np.array(
            [np.median(each[each > 0] if i >= sensors and each.any() else each) for i, each in enumerate(moves)]
        )
        radii = np.maximum(TRUST_RADIUS * spans, LEAST_RADIUS * steps)[:size]
        points = situations(samples.windows, sensors)[:, :size] / radii
        landmarks = _thinned(points)
        own = _thinned(points[samples.by_plant]) if evidence.learns_backup else None
        # A transition that repeats to the last digit is hardly noise, so its word counts for much more.
        votes = np.minimum(samples.repeats**3, witnesses) * vouching
        stretch = radii / np.maximum(TRUST_RADIUS * spans / WARY**wariness, LEAST_RADIUS * steps)[:size]
        fence = _fence((points * stretch).repeat(votes, axis=0), witnesses, coupled)
        fence[:, :size] *= stretch
        return cls(
            landmarks if own is None else np.concatenate((own, landmarks)),
            len(landmarks if own is None else own),
            1 / radii,
            fence,
            min(max(size / 2, 1.0), WIDEST_BALL),
        )


def _fence(points: Floats, witnesses: int, coupled: Pairs) -> Floats:
    size, witnesses = points.shape[1], min(witnesses, 1 + len(points) // 4)
    axes = np.eye(size)
    directions = [axes, np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))[1].T]
    for i, j in combinations(range(size), 2):
        if size <= _ALL_DIAGONALS_UP_TO or (i, j) in coupled or (j, i) in coupled:
            directions.append(np.array([axes[i] + axes[j], axes[i] - axes[j]]) / math.sqrt(2))
    sides = np.concatenate(directions)
    along = np.partition(sides @ points.T, (witnesses - 1, -witnesses))
    return np.column_stack((sides, along[:, witnesses - 1], along[:, -witnesses]))


def _thinned(points: Floats) -> Floats:
    """One point for each cell of a quarter radius, sorted so that neighbours tend to stand together."""
    cells = np.floor(4 * points)
    order = np.lexsort(cells.T)
    first = np.diff(cells[order], axis=0, prepend=math.nan).any(axis=1)
    return np.ascontiguousarray(points[order[first]])
