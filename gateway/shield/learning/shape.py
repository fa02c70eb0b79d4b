"""Chooses the terms of a regression: which products, which of the past, and whether time, matter to it."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import DRIFT_MEMORY, PRIOR_DRIFT, PRIOR_SLOPE
from gateway.shield.learning.partition import MAX_REGIONS, Partition, partition, price
from gateway.shield.spec import Floats

Term = tuple[int, ...]
"""A product of up to three variables. Variable 0 is the constant 1."""

_ALL_PRODUCTS_UP_TO = 5
"""Variables. Beyond that, only the products that the data ask for are used."""
_MOST_CANDIDATES = 300
"""Terms that are tried in a round. This and the next four bound the time of a fit."""
_MOST_PICKS = 6
_ROUNDS = 2
_MOST_CUT_INPUTS = 6
_SCOUT_REGIONS = 4
_MOSTLY_SEEN = 0.7
"""The share of samples that must hold a past value, which those just after a gap do not, for it to be of use."""
_SELDOM = 0.3
"""The share of steps below which a signal that moves in them may be one that jumps."""


class Problem(NamedTuple):
    variables: Floats
    """A column each, centred and in ranges."""
    target: Floats
    core: list[int]
    """The variables whose effects, curved ones too, are assumed to exist until the data say otherwise."""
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
        return Shape(inputs, self.products + [term for term in terms if len(term) > 1], self.drifts)

    def design(self, problem: Problem) -> Floats:
        design = _columns(problem, self.terms)
        return np.hstack((design, _aged(problem, design))) if self.drifts else design


def _columns(problem: Problem, terms: Sequence[Term]) -> Floats:
    first, second, third = np.array([(*term, 0, 0)[:3] for term in terms]).T
    columns: Floats = problem.variables[:, first] * problem.variables[:, second]
    if third.any():
        columns *= problem.variables[:, third]
    return columns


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


def choose_shape(problem: Problem, floor: float, close: float) -> Shape:
    """Without noise, the past can stand in for any missing curvature, but such a fit is frail off its data."""
    shape, misfit = _grow(problem, floor)
    if misfit < close and any(variable in problem.optional for variable in shape.inputs):
        memoryless, misfit = _grow(problem._replace(optional=[]), floor)
        return memoryless if misfit < close else shape
    return shape


def jumps(problem: Problem) -> bool:
    """Whether the target is nearly always zero and otherwise hard to foresee, like a status bit's or an analyser's."""
    moves = np.count_nonzero(problem.target)
    if not 0 < moves < _SELDOM * len(problem.target):
        return False
    basis = _basis(problem.variables[:, [0, *problem.core, *problem.plain]])
    residuals = _unexplained(basis, problem.target)
    return bool(moves < 2 * basis.shape[1] or residuals @ residuals > 0.2 * problem.target @ problem.target)


def _grow(problem: Problem, floor: float) -> tuple[Shape, float]:
    """Add terms for what is left unexplained within regions, so that a mere kink is not mistaken for a memory."""
    core = problem.core
    products: list[Term] = list(combinations_with_replacement(core, 2)) if len(core) <= _ALL_PRODUCTS_UP_TO else []
    shape = Shape([0, *core, *problem.plain], products, drifts=False)
    if len(problem.target) < 3 * (len(shape.inputs) + len(products)):
        return shape, math.inf
    design, _, parts = partitioned(problem, shape, floor, most=_SCOUT_REGIONS)
    for _ in range(_ROUNDS):
        best = shape
        for rival in _rivals(problem, shape, design, parts, floor):
            rival_design, _, rival_parts = partitioned(problem, rival, floor, most=_SCOUT_REGIONS)
            if rival_parts.cost < parts.cost:
                best, design, parts = rival, rival_design, rival_parts
        if best is shape:
            break
        shape = best
    squares = sum(
        np.sum(_unexplained(_basis(design[rows]), problem.target[rows]) ** 2) for rows in parts.regions.values()
    )
    return shape, math.sqrt(squares / len(design))


def _candidates(problem: Problem, shape: Shape) -> list[Term]:
    """The likeliest terms that the shape lacks. With many signals there are far more, so they are made on demand."""
    seen_enough = problem.complete.mean(axis=0) > _MOSTLY_SEEN
    optional = [variable for variable in problem.optional if seen_enough[variable]]
    in_use = set(shape.inputs)
    unused = [variable for variable in optional if variable not in in_use]
    cubes = [(*term, variable) for term in shape.products if len(term) == 2 for variable in problem.core]
    kinds: list[Iterable[Term]] = [
        zip(unused),
        combinations_with_replacement(shape.inputs[1:], 2),
        {tuple(sorted(term)): term for term in cubes}.values(),
        zip(optional, optional, strict=True),
        product(problem.core, unused),
    ]
    known, candidates = {tuple(sorted(term)) for term in shape.products}, []
    for term in chain(*kinds):
        if (factors := tuple(sorted(term))) not in known:
            known.add(factors)
            candidates.append(term)
            if len(candidates) == _MOST_CANDIDATES:
                break
    return candidates


def _rivals(problem: Problem, shape: Shape, design: Floats, parts: Partition, floor: float) -> list[Shape]:
    """Richer shapes that promise to pay their price: one with drift, and one with the best few further terms."""
    candidates = _candidates(problem, shape)
    regions = []
    drift_gain = 0.0
    for rows in parts.regions.values():
        basis = _basis(design[rows])
        residuals = _unexplained(basis, problem.target[rows])
        if residuals @ residuals < len(rows) * floor**2:
            continue
        region = _Region(residuals, len(rows) - basis.shape[1], floor)
        if not shape.drifts and region.spare > 2 * design.shape[1]:
            aged = _basis(_unexplained(basis, design[rows] * problem.ages[rows, None] / DRIFT_MEMORY))
            gain = float(region.gain(np.sum((residuals @ aged) ** 2)))
            drift_gain += gain - problem.dilution * price(aged.shape[1], len(design))
        if candidates:
            region.offer(_unexplained(basis, _columns(problem._replace(variables=problem.variables[rows]), candidates)))
            regions.append(region)

    picks: list[Term] = []
    search = math.log(len(candidates) + 1)  # The best of many looks good by luck.
    toll = problem.dilution * (price(len(parts.regions), len(design)) + search) + 0.01 * len(design)
    while regions and len(picks) < min(_MOST_PICKS, len(design) // 30):
        gains = np.sum([region.gains() for region in regions], axis=0)
        best = int(gains.argmax())
        if gains[best] < toll:
            break
        picks.append(candidates[best])
        for region in regions:
            region.take(best)
    return [shape._replace(drifts=True)] * bool(drift_gain > 0) + [shape.extended(picks)] * bool(picks)


class _Region:
    """Forward selection within one region, by orthogonal least squares."""

    def __init__(self, residuals: Floats, spare: int, floor: float) -> None:
        self.spare = spare
        self._residuals = residuals
        self._floor = len(residuals) * floor**2

    def offer(self, columns: Floats) -> None:
        self._columns = columns

    def gain(self, explained: Floats | float) -> Floats:
        squares = self._residuals @ self._residuals
        gain: Floats = self.spare / 2 * np.log((squares + self._floor) / (np.abs(squares - explained) + self._floor))
        return gain

    def gains(self) -> Floats:
        sizes = np.einsum("ij,ij->j", self._columns, self._columns) + 1e-10
        return self.gain((self._residuals @ self._columns) ** 2 / sizes)

    def take(self, column: int) -> None:
        direction = self._columns[:, [column]]
        direction /= math.sqrt(np.sum(direction**2) + 1e-10)
        self._residuals = _unexplained(direction, self._residuals)
        self._columns = _unexplained(direction, self._columns)


def _basis(design: Floats) -> Floats:
    spectrum, axes = np.linalg.eigh(design.T @ design)
    spanned = spectrum > spectrum[-1] * 1e-12 + 1e-12
    basis: Floats = design @ (axes[:, spanned] / np.sqrt(spectrum[spanned]))
    return basis


def _unexplained(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)
