"""What a regression is asked to fit, and the terms that it fits with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import DRIFT_MEMORY, PRIOR_DRIFT, PRIOR_SLOPE
from gateway.shield.learning.partition import MAX_REGIONS, Partition, partition
from gateway.shield.spec import Floats

Term = tuple[int, ...]
"""A product of up to three variables. Variable 0 is the constant 1."""

SCOUT_REGIONS = 4
"""The most regions while the terms are still being chosen. This and the next bound the time of a fit."""
_MOST_CUT_INPUTS = 6
_MOSTLY_SEEN = 0.7
"""The share of samples that must hold a past value, which those just after a gap do not, for it to be of use."""


class Problem(NamedTuple):
    variables: Floats
    """A column each, centred and in ranges."""
    target: Floats
    core: list[int]
    """The variables whose effects, curved ones too, are assumed to exist until the data say otherwise."""
    own: list[int]
    """The one of them that the target is the change of, if any. A runaway feeds on it."""
    trail: list[int]
    """That sensor's recent average, which can stand in for a slow state that is not measured."""
    plain: list[int]
    """Further variables whose straight effect is assumed to exist."""
    optional: list[int]
    """Variables that are used only on evidence."""
    complete: NDArray[np.bool_]
    """For each sample and variable: it was really observed."""
    ages: Floats
    """In steps, from the middle of the time for which the fit will be used."""
    lifetime: float
    """The length of that time."""
    repeatable: bool
    """Most transitions have come again to the last digit."""
    dilution: float = 1.0
    """Samples for each one that tells anything. Every parameter's price is multiplied by it."""

    def mostly_seen(self, variables: list[int]) -> list[int]:
        shares = self.complete[:, variables].mean(axis=0)
        return [variable for variable, share in zip(variables, shares, strict=True) if share > _MOSTLY_SEEN]

    def where(self, rows: NDArray[np.bool_] | slice) -> "Problem":
        return self._replace(
            variables=self.variables[rows], target=self.target[rows], complete=self.complete[rows], ages=self.ages[rows]
        )


class Shape(NamedTuple):
    inputs: list[int]
    products: list[Term]
    drifts: bool

    @property
    def terms(self) -> list[Term]:
        return [(variable,) for variable in self.inputs] + self.products

    def extended(self, terms: Sequence[Term]) -> "Shape":
        inputs = list(dict.fromkeys([*self.inputs, *(variable for term in terms for variable in term)]))
        known = [sorted(term) for term in self.products]
        products = [term for term in terms if len(term) > 1 and sorted(term) not in known]
        return Shape(inputs, self.products + products, self.drifts)

    def design(self, problem: Problem) -> Floats:
        design = columns(problem, self.terms)
        return np.hstack((design, _aged(problem, design))) if self.drifts else design


def columns(problem: Problem, terms: Sequence[Term]) -> Floats:
    first, second, third = np.array([(*term, 0, 0)[:3] for term in terms]).T
    values: Floats = problem.variables[:, first] * problem.variables[:, second]
    if third.any():
        values *= problem.variables[:, third]
    return values


def _aged(problem: Problem, design: Floats) -> Floats:
    """Each term times the sample's age, scaled so that one prior serves both kinds of weight."""
    return design * (problem.ages * (PRIOR_DRIFT / PRIOR_SLOPE / DRIFT_MEMORY))[:, None]


def partitioned(
    problem: Problem, shape: Shape, floor: float, most: int = MAX_REGIONS
) -> tuple[Floats, list[int], Partition]:
    design = shape.design(problem)
    cut_inputs = [variable for variable in shape.inputs[1:] if variable not in problem.plain]
    if len(cut_inputs) > _MOST_CUT_INPUTS:
        linear = design[:, : len(shape.inputs)]
        slopes = np.linalg.lstsq(linear, problem.target, rcond=1e-4)[0]
        sway = dict(zip(shape.inputs, np.abs(slopes) * linear.std(axis=0), strict=True))
        cut_inputs = sorted(cut_inputs, key=lambda variable: -sway[variable])[:_MOST_CUT_INPUTS]
    parts = partition(problem.variables[:, cut_inputs], design, problem.target, floor, problem.dilution, most)
    return design, cut_inputs, parts
