"""Learns one quantity as a piecewise polynomial with error bars."""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield.constants import (
    DRIFT_MEMORY,
    IGNORANCE_SIGMAS,
    PRECISION,
    PRIOR_DRIFT,
    PRIOR_SLOPE,
    SHOCK_ALLOWANCE,
)
from gateway.shield.learning.leaf import Leaf, fit_leaf
from gateway.shield.learning.partition import Cut
from gateway.shield.learning.selection import choose_shape, jumps
from gateway.shield.learning.shape import Problem, partitioned
from gateway.shield.spec import Floats

_SCOUT_SAMPLES = 1000
"""The terms are chosen on this many at the most, to save time."""
_SMOOTH = 0.01
"""Of the target's usual size. A fit that is this close has no need of the past."""


class Regression(NamedTuple):
    inputs: list[int]
    """The variables in use, the constant first."""
    terms: list[tuple[int, int]]
    """The inputs come first. Each further term is the product of the two earlier ones at these positions."""
    cuts: dict[int, Cut]
    leaves: dict[int, Leaf]
    drifts: bool
    jumpy: bool
    bends: bool
    """It has the cube of its own signal, which may then feed on itself."""
    noise: float
    """The usual size of a residual."""

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The variables that are multiplied, two by two."""
        count = len(self.inputs)
        return [(self.inputs[one], self.inputs[other]) for one, other in self.terms[count:] if one < count]


def fit(problem: Problem, may_jump: bool) -> Regression:
    usual = math.sqrt(np.mean(problem.target**2))
    floor = PRECISION * usual + 1e-9
    if jumpy := may_jump and jumps(problem):
        # A few jumps are easily fitted by chance, and a region that has had none yet is not safe from them.
        floor, problem = usual / 2, problem._replace(dilution=len(problem.target) / np.count_nonzero(problem.target))
    stride = math.ceil(len(problem.target) / _SCOUT_SAMPLES)
    shape = choose_shape(problem.where(slice(None, None, stride)), floor, _SMOOTH * usual)
    usable = np.asarray(problem.complete[:, shape.inputs].all(axis=1))
    if shape.drifts:
        usable &= problem.ages <= DRIFT_MEMORY
    problem = problem.where(usable) if usable.any() else problem

    design, cut_inputs, parts = partitioned(problem, shape, floor)
    leaves = {
        node: fit_leaf(design[rows], problem.target[rows], len(shape.inputs), floor, problem.repeatable)
        for node, rows in parts.regions.items()
    }
    if jumpy:
        largest = SHOCK_ALLOWANCE * float(np.abs(problem.target).max())
        leaves = {node: leaf._replace(reach=largest / leaf.least_noise) for node, leaf in leaves.items()}
    shocks = np.empty(len(design))
    for node, rows in parts.regions.items():
        shocks[rows] = leaves[node].shocks
    # Each shock times that of the step before. Where errors persist, their mean is above zero.
    echoes = np.where(np.diff(problem.ages, prepend=math.inf) == -1, shocks * np.roll(shocks, 1), math.nan)

    position = {term: index for index, term in enumerate(shape.terms)}
    terms = [(position[term[:-1] or (0,)], position[term[-1:]]) for term in shape.terms]
    return Regression(
        shape.inputs,
        terms,
        {node: cut._replace(input=shape.inputs.index(cut_inputs[cut.input])) for node, cut in parts.cuts.items()},
        {
            node: _for_now(leaves[node], len(terms), echoes[rows], problem.lifetime)
            for node, rows in parts.regions.items()
        },
        shape.drifts,
        jumpy,
        any((own,) * 3 in shape.products for own in problem.own),
        sum(leaves[node].least_noise * len(rows) for node, rows in parts.regions.items()) / len(design),
    )


def _for_now(leaf: Leaf, size: int, echoes: Floats, lifetime: float) -> Leaf:
    """Drop the terms in time, and add to the ignorance what does not average out: drift, and errors that persist."""
    covariance = leaf.covariance[:size, :size].copy()
    if len(leaf.weights) > size:
        slip = leaf.weights[size:] * PRIOR_DRIFT / PRIOR_SLOPE * lifetime / DRIFT_MEMORY / IGNORANCE_SIGMAS
        covariance += np.outer(slip, slip)
    echoes = echoes[~np.isnan(echoes)]
    if len(echoes):
        persistence = min(max(float(echoes.mean()) - 2 / math.sqrt(len(echoes)), 0), 1)
        covariance[0, 0] += (persistence * leaf.least_noise) ** 2
    return leaf._replace(weights=leaf.weights[:size], covariance=covariance, noise=leaf.noise[:size])
