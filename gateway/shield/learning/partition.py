"""Cuts the inputs' space into regions, for as long as separate fits explain the data clearly better than one.

So regions stay wide under noise, and close in on kinks, on strong curvature and on changes in the noise.
"""

import heapq
import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import PRIOR_SLOPE
from gateway.shield.spec import Floats

Rows = NDArray[np.intp]

MAX_REGIONS = 12
_SPARE_SAMPLES = 5
_BINS = 6
_REFINEMENTS = 2


class Cut(NamedTuple):
    input: int
    threshold: float
    below: int
    """The node for inputs up to the threshold. The next node takes the rest."""


class Partition(NamedTuple):
    cuts: dict[int, Cut]
    """By node. Node 0 is the whole space."""
    regions: dict[int, Rows]
    """The samples of each node that is not cut."""
    cost: float
    """The negative log-likelihood, plus a price for each parameter."""


def price(parameters: float, count: int) -> float:
    """The gain in log-likelihood that parameters must bring: the Bayesian information criterion."""
    return parameters * math.log(count) / 2


def partition(inputs: Floats, design: Floats, target: Floats, floor: float, dilution: float, most: int) -> Partition:
    search = _Search(inputs, np.column_stack((design, target)), floor)
    regions = {0: np.arange(len(target))}
    cuts: dict[int, Cut] = {}
    toll = dilution * price(design.shape[1] + 3, len(target))
    cost = search.cost_of(regions[0]) + toll
    offers: list[tuple[float, int, int, float]] = []
    fresh = [0]
    while len(regions) < most:
        for node in fresh:
            gain, column, threshold = search.best_cut(regions[node], toll)
            if gain > toll:
                heapq.heappush(offers, (toll - gain, node, column, threshold))
        if not offers:
            break
        change, node, column, threshold = heapq.heappop(offers)
        cost += change
        rows = regions.pop(node)
        below = inputs[rows, column] <= threshold
        first = 2 * len(cuts) + 1
        cuts[node] = Cut(column, threshold, first)
        regions[first], regions[first + 1] = rows[below], rows[~below]
        fresh = [first, first + 1]
    return Partition(cuts, regions, cost)


class _Search:
    def __init__(self, inputs: Floats, table: Floats, floor: float) -> None:
        self._inputs, self._table, self._floor = inputs, table, floor
        self._terms = table.shape[1] - 1
        self._fewest = self._terms + _SPARE_SAMPLES
        ridge = max((floor / PRIOR_SLOPE) ** 2, 1e-13 * float(np.einsum("ij,ij->j", table, table).max()))
        self._ridge = np.diag([ridge] * self._terms + [floor * floor])

    def cost_of(self, rows: Rows) -> float:
        table = self._table[rows]
        return len(rows) / 2 * float(self._log_variances(table.T @ table, np.array(len(rows))))

    def best_cut(self, rows: Rows, toll: float) -> tuple[float, int, float]:
        """The largest gain in log-likelihood, and the input and threshold that bring it."""
        count = len(rows)
        best = (0.0, 0, 0.0)
        if count < 2 * self._fewest:
            return best
        table = self._table[rows]
        gram = table.T @ table
        whole = float(self._log_variances(gram, np.array(count)))
        if count * (whole / 2 - math.log(self._floor)) < max(toll, count / 4):  # As good as exact already.
            return best

        inputs = self._inputs[rows]
        scans = []
        for column in range(inputs.shape[1]):
            order = inputs[:, column].argsort(kind="stable")
            values = inputs[order, column]
            places = np.flatnonzero(np.diff(values) > 1e-9) + 1
            places = places[(places >= self._fewest) & (places <= count - self._fewest)]
            if len(places):
                ordered = table[order]
                scans.append((*self._scan(ordered, gram, whole, places), column, ordered, values))
        if not scans:
            return best
        cost, place, places, column, ordered, values = min(scans, key=lambda scan: scan[0])
        for _ in range(_REFINEMENTS):
            if len(places) > 1 and -cost > toll / 2:
                finer, finer_place, places = self._scan(ordered, gram, whole, places)
                cost, place = min((cost, place), (finer, finer_place))
        return -cost, column, float(values[place - 1] + values[place]) / 2

    def _scan(self, ordered: Floats, gram: Floats, whole: float, places: Rows) -> tuple[float, int, Rows]:
        """Try a few of the places. Returns the best one's cost, that place, and the untried places around it."""
        picks = sorted({(len(places) - 1) * i // _BINS for i in range(_BINS + 1)})
        tried = places[picks]
        parts = [ordered[start:stop] for start, stop in pairwise([0, *tried.tolist()])]
        below = np.cumsum([part.T @ part for part in parts], axis=0)
        counts = np.array((tried, len(ordered) - tried))
        # Only spare samples are evidence, or a small region's lucky residuals would pass for low noise.
        changes = self._log_variances(np.array((below, gram - below)), counts) - whole
        costs = np.sum((counts - self._terms) / 2 * changes, axis=0)
        best = int(costs.argmin())
        around = places[picks[max(best - 1, 0)] + 1 : picks[min(best + 1, len(picks) - 1)]]
        return float(costs[best]), int(tried[best]), around

    def _log_variances(self, grams: Floats, counts: Rows) -> Floats:
        """The last pivot of a Gram matrix that ends with the target is the root of the residual sum of squares."""
        squares = np.linalg.cholesky(grams + self._ridge)[..., -1, -1] ** 2
        logs: Floats = np.log(squares / np.maximum(counts - self._terms, 1) + self._floor**2)
        return logs
