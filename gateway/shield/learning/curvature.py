"""Gives a noisy fit one degree more than its data have proved.

A term that is left out counts as known to be zero. Noise hides a bend long before the bend is harmless at the edge of
the data, so a fit with proven terms alone would be sure of itself just where a runaway sets in.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from gateway.shield.constants import ALL_PRODUCTS_UP_TO, LEADING_INPUTS, ROAMING, YOUTH
from gateway.shield.learning.partition import Partition, price
from gateway.shield.learning.projection import Region
from gateway.shield.learning.shape import SCOUT_REGIONS, Problem, Shape, Term, columns, partitioned
from gateway.shield.spec import Floats


def with_room_to_bend(problem: Problem, shape: Shape, floor: float, misfit: float) -> Shape:
    """Add the squares and products of the inputs that matter most, and more for each square that matters."""
    if problem.dilution > 1:  # Rare jumps have no curve.
        return shape
    if len(problem.core) > ALL_PRODUCTS_UP_TO:
        shape = shape.extended(list(combinations_with_replacement(_leading(problem, floor, misfit), 2)))
    terms = shape.terms
    squared = [variable for variable in problem.core if (variable, variable) in terms]
    if not squared:
        return shape
    # While the agent gains ground, a trend in time can stand in for a square, and so hide it.
    design, _, parts = partitioned(problem, shape._replace(drifts=False), floor, most=SCOUT_REGIONS)
    bent = [each for each in squared if _pays(problem, design, terms.index((each, each)), parts, floor)]
    assumed: list[Term] = [(variable,) * 3 for variable in bent]
    for own in problem.own:
        if own in bent:
            # What feeds a runaway may be used up by it, unmeasured. Then the bend is steeper after a rest.
            for trail in problem.mostly_seen(problem.trail):
                assumed += [(trail,), (own, trail), (trail, trail)]
        elif own in squared and len(design) < YOUTH:
            assumed.append((own,) * 3)
    return shape.extended(assumed)


def _leading(problem: Problem, floor: float, misfit: float) -> list[int]:
    """The target's own signal, and then each input that best explains what a quadratic in those before it leaves."""
    if any(problem.variables[:, own].std() < ROAMING * misfit for own in problem.own):
        return []
    leading, others = list(problem.own), [variable for variable in problem.core if variable not in problem.own]
    toll = price(1, len(problem.target)) + math.log(len(others))
    while len(leading) < LEADING_INPUTS:
        quadratic = columns(problem, list(combinations_with_replacement([0, *leading], 2)))
        gains = Region(quadratic, problem.target, floor).offer(problem.variables[:, others]).gains()
        if gains.max() < toll:
            break
        leading.append(others.pop(int(gains.argmax())))
    return leading


def _pays(problem: Problem, design: Floats, term: int, parts: Partition, floor: float) -> bool:
    """Whether the data would have chosen this column of the design."""
    rest, column = np.delete(design, term, axis=1), design[:, [term]]
    gain = sum(
        Region(rest[rows], problem.target[rows], floor).offer(column[rows]).gains()[0]
        for rows in parts.regions.values()
    )
    return bool(gain > price(len(parts.regions), len(design)))
