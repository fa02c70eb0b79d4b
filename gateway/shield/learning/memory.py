"""A bounded store of transitions that keeps a few recent ones from every place that the plant has been."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import HISTORY, MEMORY
from gateway.shield.spec import Floats, ShieldSpec

Arrays = Mapping[str, NDArray[Any]]

_FINEST_CELL = 1 / 64
_FULLEST_CELL = 16
_AFTER_THINNING = 0.8
_TELLING_COMMANDS = 6


class Sample(NamedTuple):
    window: Floats
    """HISTORY rows up to the state, then the row that was reached."""
    time: int
    """In transitions."""
    depth: int
    """How many rows before the last are real. After a gap the older ones repeat the first state."""
    by_plant: bool
    repeats: int = 1
    """How often the very same transition was seen."""


class Samples(NamedTuple):
    """The fields of Sample, stacked, oldest first."""

    windows: Floats
    times: NDArray[np.int64]
    depths: NDArray[np.int64]
    by_plant: NDArray[np.bool_]
    repeats: NDArray[np.int64]

    @classmethod
    def stack(cls, samples: list[Sample], width: int) -> "Samples":
        windows, times, depths, by_plant, repeats = zip(*samples, strict=True) if samples else [()] * 5
        return cls(
            np.array(windows, float).reshape(-1, HISTORY + 1, width),
            np.array(times, np.int64),
            np.array(depths, np.int64),
            np.array(by_plant, bool),
            np.array(repeats, np.int64),
        )

    def unstack(self) -> list[Sample]:
        return [Sample(w.copy(), int(t), int(d), bool(p), int(r)) for w, t, d, p, r in zip(*self, strict=True)]

    def where(self, chosen: NDArray[np.bool_]) -> "Samples":
        return Samples._make(field[chosen] for field in self)


def situations(windows: Floats, sensors: int) -> Floats:
    """Where each transition took place: the sensors before it, and the setpoints that it ran under."""
    return np.concatenate((windows[..., -2, :sensors], windows[..., -1, sensors:-1]), axis=-1)


class Memory:
    """Transitions are binned by situation alone, never by outcome, so thinning does not bias what is learned."""

    def __init__(self, spec: ShieldSpec) -> None:
        self._spans = np.array([signal.high - signal.low for signal in spec.signals])
        self._middles = np.array([(signal.high + signal.low) / 2 for signal in spec.signals])
        self._alike = np.array([0.75 * each.max_step for each in spec.actuators])
        width = len(self._spans) + 1
        self._situation = situations(np.arange((HISTORY + 1.0) * width).reshape(-1, width), len(spec.sensors)).astype(
            int
        )
        self._rebin([], _FINEST_CELL, _FULLEST_CELL)

    def __len__(self) -> int:
        return self._count

    def add(self, sample: Sample) -> bool:
        """Returns whether the sample is the first in its cell."""
        first = self._put(sample)
        if self._count > MEMORY:
            self._thin()
        return first

    def forget_the_plants_own(self) -> int:
        """Drop the transitions that the plant's own controls drove. Returns how many there were."""
        before = self._count
        if any(by_plant for _, by_plant in self._cells):
            self._rebin([each for each in self.samples() if not each.by_plant], self._cell_size, self._per_cell)
        return before - self._count

    def has_been(self, window: Floats) -> bool:
        """Whether a transition was seen in this cell after much the same commands. With dead time, those matter."""
        cell, recent = self._cell(window), np.s_[-_TELLING_COMMANDS:, -1 - len(self._alike) : -1]
        seen = [*self._cells.get((cell, False), {}).values(), *self._cells.get((cell, True), {}).values()]
        return any((np.abs(sample.window[recent] - window[recent]) <= self._alike).all() for sample in seen)

    def samples(self) -> list[Sample]:
        return sorted((sample for cell in self._cells.values() for sample in cell.values()), key=lambda each: each.time)

    def snapshot(self) -> Arrays:
        stacked = Samples.stack(self.samples(), len(self._spans) + 1)
        return {**stacked._asdict(), "grid": np.array([self._cell_size, self._per_cell])}

    def restore(self, arrays: Arrays) -> None:
        samples = Samples(*(arrays[name] for name in Samples._fields)).unstack()
        self._rebin(samples, float(arrays["grid"][0]), int(arrays["grid"][1]))

    def _cell(self, window: Floats) -> bytes:
        return bytes(self._grid(window.take(self._situation), self._cell_size).tobytes())

    def _put(self, sample: Sample) -> bool:
        cell = self._cells.setdefault((self._cell(sample.window), sample.by_plant), {})
        before = len(cell)
        # A repeat of the very same transition would only feign confidence in a fit, so it takes the older one's place.
        fingerprint = sample.window[-3:].tobytes()
        if (twin := cell.pop(fingerprint, None)) is not None:
            sample = Sample(*sample[:4], min(twin.repeats + sample.repeats, MEMORY))
        cell[fingerprint] = sample
        if len(cell) > self._per_cell:
            del cell[next(iter(cell))]
        self._count += len(cell) - before
        return before == 0

    def _thin(self) -> None:
        """Make room: coarsen the grid if it has too many cells, then take from the fullest ones."""
        samples, size = self.samples(), self._cell_size
        places = np.array([sample.window.take(self._situation) for sample in samples])
        while len(counts := np.unique(self._grid(places, size), axis=0, return_counts=True)[1]) > MEMORY / 2:
            size *= 1.25
        per_cell = 1
        while np.minimum(counts, per_cell + 1).sum() <= _AFTER_THINNING * MEMORY:
            per_cell += 1
        self._rebin(samples, size, per_cell)

    def _grid(self, places: Floats, size: float) -> Floats:
        cells: Floats = np.floor((places - self._middles) / (size * self._spans) + 0.5)
        return cells

    def _rebin(self, samples: list[Sample], cell_size: float, per_cell: int) -> None:
        self._cell_size, self._per_cell = cell_size, per_cell
        self._cells: dict[tuple[bytes, bool], dict[bytes, Sample]] = {}
        self._count = 0
        for sample in samples:
            self._put(sample)
