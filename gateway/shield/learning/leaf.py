"""One region's Bayesian least-squares fit, with separate accounts of noise and of ignorance."""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield.constants import (
    BOUNDED_KURTOSIS,
    HEAVY_TAILS,
    KURTOSIS_SIGMAS,
    NOISE_SIGMAS,
    PRIOR_SLOPE,
    SHOCK_ALLOWANCE,
    TELLING_SAMPLES,
    WIDEST_REACH,
)
from gateway.shield.spec import Floats

_FEWEST_SPARE_SAMPLES = 3


class Leaf(NamedTuple):
    weights: Floats
    covariance: Floats
    """Of the weights. A direction that the data do not span keeps its prior variance, however exact the fit."""
    noise: Floats
    """Weights that give the noise's standard deviation, which may grow with a signal."""
    least_noise: float
    reach: float
    """The largest shock of a single step, in standard deviations."""
    shocks: Floats
    """Each sample's residual, in standard deviations."""


def fit_leaf(design: Floats, target: Floats, linear: int, floor: float, repeatable: bool) -> Leaf:
    """`design` starts with `linear` columns: the constant and the inputs. `repeatable`: the plant has no noise."""
    count = len(target)
    spectrum, axes = np.linalg.eigh(design.T @ design)
    spectrum[spectrum < spectrum[-1] * 1e-13] = 0  # What is left there is rounding, not evidence.
    projected = np.where(spectrum > 0, axes.T @ (design.T @ target), 0)
    sigma = floor
    for _ in range(2):
        shrunk = 1 / (spectrum + (sigma / PRIOR_SLOPE) ** 2)
        weights = axes @ (projected * shrunk)
        residuals = target - design @ weights
        spare = count - float(spectrum @ shrunk)
        if spare < _FEWEST_SPARE_SAMPLES:
            sigma = floor if repeatable else PRIOR_SLOPE
            break
        sigma = math.hypot(math.sqrt(residuals @ residuals / spare), floor)
    doubt = 1 + 1 / math.sqrt(max(spare, 1)) + 6 / max(spare, 1)  # Few residuals can understate the noise.
    telling = min(TELLING_SAMPLES * design.shape[1] / count, 1)
    covariance = (axes / (telling * spectrum / (sigma * doubt) ** 2 + PRIOR_SLOPE**-2)) @ axes.T

    noise = np.zeros(design.shape[1])
    noise[0] = sigma
    least = sigma
    noisy = sigma > 2 * floor
    if noisy and count >= 20 * linear and (trend := _noise_trend(design[:, :linear], residuals)) is not None:
        least = sigma / 3
        scaled = residuals / np.maximum(design[:, :linear] @ trend, least)
        noise[:linear] = trend * math.sqrt(np.sum(scaled**2) / spare)
    shocks = residuals / np.maximum(design @ noise, least)
    reach = _reach(shocks) if noisy else NOISE_SIGMAS
    return Leaf(weights, covariance, noise * doubt, least * doubt, reach, shocks)


def _noise_trend(inputs: Floats, residuals: Floats) -> Floats | None:
    """How the size of the residuals varies with the inputs, if it clearly does."""
    sizes = np.abs(residuals) * math.sqrt(math.pi / 2)
    trend: Floats = np.asarray(np.linalg.lstsq(inputs, sizes, rcond=1e-6)[0], float)
    fitted = inputs @ trend
    explained = len(sizes) * fitted.var() / max(np.var(sizes - fitted), 1e-300)
    return trend if explained > 6 + 2 * inputs.shape[1] else None


def _reach(shocks: Floats) -> float:
    largest = float(np.abs(shocks).max())
    if largest < 1e-6:
        return NOISE_SIGMAS
    squares = shocks * shocks
    kurtosis = (squares @ squares) * len(shocks) / squares.sum() ** 2
    luck = KURTOSIS_SIGMAS * math.sqrt(24 / len(shocks))
    # Tails that are clearly lighter than a Gaussian's mean bounded noise, whose largest shock has been seen.
    if kurtosis < min(BOUNDED_KURTOSIS, 3 - luck):
        return SHOCK_ALLOWANCE * largest
    tails = NOISE_SIGMAS + HEAVY_TAILS * max(float(kurtosis) - luck - 3, 0)
    return min(max(tails, SHOCK_ALLOWANCE * largest), WIDEST_REACH)
