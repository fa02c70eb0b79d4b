"""Local regression around each transition: what its outcome is without the noise, and how that varies nearby."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gateway.shield.spec import Floats

CURVED_SIGNALS = 4
"""With more signals than this, second-order terms would need too many neighbours, and the fits are linear."""
BEND = 10
"""Per range: how fast a slope may be expected to change."""


class Fit(NamedTuple):
    """By sample. `slopes` has a row for each input, and all have a column for each output."""

    outputs: Floats
    slopes: Floats
    scatter: Floats


def nearest(tree: KDTree, points: Floats, count: int) -> tuple[Floats, NDArray[np.int64]]:
    distances, rows = tree.query(points, k=range(1, min(count, tree.n) + 1))
    return distances, rows


def smooth(tree: KDTree, inputs: Floats, outputs: Floats, signals: int) -> Fit:
    """Ridge regressions that are damped as far as the neighbours scatter.

    `tree` says which inputs are neighbours. Outputs are scaled so that a slope of 1 is steep.
    """
    left, right = np.triu_indices(signals if signals <= CURVED_SIGNALS else 0)
    count = 4 * (inputs.shape[1] + len(left) + 1)
    parts = []
    for centres in np.array_split(np.arange(tree.n), 1 + tree.n * count // 20_000):
        rows = nearest(tree, tree.data[centres], count)[1]
        x, y = inputs[rows] - inputs[centres, None], outputs[rows]
        x = np.concatenate([x, BEND * x[..., left] * x[..., right]], axis=2)
        x_mean, y_mean = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
        x, y = x - x_mean, y - y_mean
        gram, moments, damping = x.mT @ x, x.mT @ y, np.zeros((len(rows), 1, 1))
        for _ in range(2):
            slopes = np.linalg.solve(gram + (damping + 1e-10) * np.eye(x.shape[2]), moments)
            scatter = (y - x @ slopes).std(axis=1)
            damping = scatter.max(axis=1)[:, None, None] ** 2
        parts.append(((y_mean - x_mean @ slopes)[:, 0], slopes[:, : inputs.shape[1]], scatter))
    fitted, slopes, scatter = map(np.concatenate, zip(*parts, strict=True))
    # A learner would chase lucky draws. But what stands out from the usual scatter is the plant's own shape.
    is_noise = np.abs(outputs - fitted) < 3 * np.median(scatter, axis=0)
    return Fit(np.where(is_noise, fitted, outputs), slopes, scatter)
