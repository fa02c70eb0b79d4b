"""Orthogonal least squares: what some terms leave unexplained, and how much of that each further one would explain."""

import math

import numpy as np

from gateway.shield.spec import Floats


def basis_of(design: Floats) -> Floats:
    spectrum, axes = np.linalg.eigh(design.T @ design)
    spanned = spectrum > spectrum[-1] * 1e-12 + 1e-12
    basis: Floats = design @ (axes[:, spanned] / np.sqrt(spectrum[spanned]))
    return basis


def unexplained(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


class Region:
    """Forward selection within one region, starting from the terms of `design`. Gains are in log-likelihood."""

    def __init__(self, design: Floats, target: Floats, floor: float) -> None:
        self.basis = basis_of(design)
        self.spare = len(target) - self.basis.shape[1]
        self.residuals = unexplained(self.basis, target)
        self._floor = len(target) * floor**2

    @property
    def exact(self) -> bool:
        return bool(self.residuals @ self.residuals < self._floor)

    def offer(self, columns: Floats) -> "Region":
        self._columns = unexplained(self.basis, columns)
        return self

    def gain(self, explained: Floats | float) -> Floats:
        squares = self.residuals @ self.residuals
        gain: Floats = self.spare / 2 * np.log((squares + self._floor) / (np.abs(squares - explained) + self._floor))
        return gain

    def gains(self) -> Floats:
        sizes = np.einsum("ij,ij->j", self._columns, self._columns) + 1e-10
        return self.gain((self.residuals @ self._columns) ** 2 / sizes)

    def take(self, column: int) -> None:
        direction = self._columns[:, [column]]
        direction /= math.sqrt(np.sum(direction**2) + 1e-10)
        self.residuals = unexplained(direction, self.residuals)
        self._columns = unexplained(direction, self._columns)
