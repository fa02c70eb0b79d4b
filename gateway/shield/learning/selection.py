"""Chooses the terms of a regression: which products, which of the past, and whether time, matter to it."""

import math
from collections.abc import Iterable
from itertools import chain, combinations_with_replacement, product

import numpy as np

from gateway.shield.constants import ALL_PRODUCTS_UP_TO, DRIFT_MEMORY
from gateway.shield.learning.curvature import with_room_to_bend
from gateway.shield.learning.partition import Partition, price
from gateway.shield.learning.projection import Region, basis_of, unexplained
from gateway.shield.learning.shape import SCOUT_REGIONS, Problem, Shape, Term, columns, partitioned
from gateway.shield.spec import Floats

_MOST_CANDIDATES = 300
"""Terms that are tried in a round. This and the next two bound the time of a fit."""
_MOST_PICKS = 6
_ROUNDS = 2
_SELDOM = 0.3
"""The share of steps below which a signal that moves in them may be one that jumps."""


def choose_shape(problem: Problem, floor: float, close: float) -> Shape:
    """Without noise, the past can stand in for any missing curvature, but such a fit is frail off its data."""
    shape, misfit = _grow(problem, floor)
    if misfit >= close:
        return with_room_to_bend(problem, shape, floor, misfit) if misfit < math.inf else shape
    if any(variable in problem.optional for variable in shape.inputs):
        memoryless, misfit = _grow(problem._replace(optional=[]), floor)
        return memoryless if misfit < close else shape
    return shape


def jumps(problem: Problem) -> bool:
    """Whether the target is nearly always zero and otherwise hard to foresee, like a status bit's or an analyser's."""
    moves = np.count_nonzero(problem.target)
    if not 0 < moves < _SELDOM * len(problem.target):
        return False
    basis = basis_of(problem.variables[:, [0, *problem.core, *problem.plain]])
    residuals = unexplained(basis, problem.target)
    return bool(moves < 2 * basis.shape[1] or residuals @ residuals > 0.2 * problem.target @ problem.target)


def _grow(problem: Problem, floor: float) -> tuple[Shape, float]:
    """Add terms for what is left unexplained within regions, so that a mere kink is not mistaken for a memory."""
    core = problem.core
    products: list[Term] = list(combinations_with_replacement(core, 2)) if len(core) <= ALL_PRODUCTS_UP_TO else []
    shape = Shape([0, *core, *problem.plain], products, drifts=False)
    if len(problem.target) < 3 * (len(shape.inputs) + len(products)):
        return shape, math.inf
    design, _, parts = partitioned(problem, shape, floor, most=SCOUT_REGIONS)
    for _ in range(_ROUNDS):
        best = shape
        for rival in _rivals(problem, shape, design, parts, floor):
            rival_design, _, rival_parts = partitioned(problem, rival, floor, most=SCOUT_REGIONS)
            if rival_parts.cost < parts.cost:
                best, design, parts = rival, rival_design, rival_parts
        if best is shape:
            break
        shape = best
    squares = sum(
        np.sum(unexplained(basis_of(design[rows]), problem.target[rows]) ** 2) for rows in parts.regions.values()
    )
    return shape, math.sqrt(squares / len(design))


def _candidates(problem: Problem, shape: Shape) -> list[Term]:
    """The likeliest terms that the shape lacks. With many signals there are far more, so they are made on demand."""
    optional = problem.mostly_seen(problem.optional)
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
        region = Region(design[rows], problem.target[rows], floor)
        if region.exact:
            continue
        if not shape.drifts and region.spare > 2 * design.shape[1]:
            aged = basis_of(unexplained(region.basis, design[rows] * problem.ages[rows, None] / DRIFT_MEMORY))
            gain = float(region.gain(np.sum((region.residuals @ aged) ** 2)))
            drift_gain += gain - problem.dilution * price(aged.shape[1], len(design))
        if candidates:
            regions.append(region.offer(columns(problem._replace(variables=problem.variables[rows]), candidates)))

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
