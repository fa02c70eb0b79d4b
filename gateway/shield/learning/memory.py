"""A bounded store of transitions that keeps a few recent ones from every place that the plant has been."""

import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.constants import HISTORY, LIKE_COMMANDS, MEMORY, TELLING_COMMANDS
from gateway.shield.spec import Floats, ShieldSpec

Arrays = Mapping[str, NDArray[Any]]
Cell = bytes
"""A cell's number along each signal, as packed floats."""

_FINEST_CELL = 1 / 64
"""Ranges. The grid starts so, and grows coarser as the memory fills."""
_FULLEST_CELL = 16
"""Transitions in a cell, until the first thinning."""
_AFTER_THINNING = 0.8
"""The share of MEMORY that thinning leaves, so that it is seldom needed."""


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
        return cls(
            np.array([each.window for each in samples], float).reshape(-1, HISTORY + 1, width),
            np.array([each.time for each in samples], np.int64),
            np.array([each.depth for each in samples], np.int64),
            np.array([each.by_plant for each in samples], bool),
            np.array([each.repeats for each in samples], np.int64),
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
        self._spans = [signal.high - signal.low for signal in spec.signals]
        self._middles = [(signal.high + signal.low) / 2 for signal in spec.signals]
        self._alike = np.array([LIKE_COMMANDS * each.max_step for each in spec.actuators])
        positions = np.arange((HISTORY + 1.0) * (len(spec.signals) + 1)).reshape(HISTORY + 1, -1)
        self._situation = situations(positions, len(spec.sensors)).astype(int)
        """Where a flattened window holds its situation."""
        self._cell_format = f"{len(spec.signals)}d"
        self._rebin([], _FINEST_CELL, _FULLEST_CELL)

    def add(self, sample: Sample) -> bool:
        """Returns whether the sample is the first in its cell. No two may have the same time."""
        first = self._put(sample, self._cell(sample.window))
        if len(self._samples) > MEMORY:
            self._thin(by_driver=False)
        if len(self._samples) > MEMORY:  # The plant's own transitions fill the same cells again.
            self._thin(by_driver=True)
        return first

    def forget_the_plants_own(self) -> int:
        """Drop the transitions that the plant's own controls drove. Returns how many there were."""
        before = len(self._samples)
        if any(by_plant for _, by_plant in self._cells):
            self._rebin([each for each in self.samples() if not each.by_plant], self._cell_size, self._per_cell)
        return before - len(self._samples)

    def has_been(self, window: Floats) -> bool:
        """Whether a transition was seen in this cell after much the same commands. With dead time, those matter."""
        cell, recent = self._cell(window), np.s_[-TELLING_COMMANDS:, -1 - len(self._alike) : -1]
        seen = [*self._cells.get((cell, False), {}).values(), *self._cells.get((cell, True), {}).values()]
        return any((np.abs(sample.window[recent] - window[recent]) <= self._alike).all() for sample in seen)

    def samples(self) -> list[Sample]:
        """Oldest first."""
        return [self._samples[time] for time in sorted(self._samples)]

    def snapshot(self) -> Arrays:
        stacked = Samples.stack(self.samples(), len(self._spans) + 1)
        return {**stacked._asdict(), "grid": np.array([self._cell_size, self._per_cell])}

    def restore(self, arrays: Arrays) -> None:
        samples = Samples(*(arrays[name] for name in Samples._fields)).unstack()
        self._rebin(samples, float(arrays["grid"][0]), int(arrays["grid"][1]))

    def _put(self, sample: Sample, place: Cell) -> bool:
        cell = self._cells.setdefault((place, sample.by_plant), {})
        first = not cell
        # A repeat of the very same transition would only feign confidence in a fit, so it takes the older one's place.
        fingerprint = sample.window[-3:].tobytes()
        if (twin := cell.pop(fingerprint, None)) is not None:
            del self._samples[twin.time]
            sample = Sample(*sample[:4], min(twin.repeats + sample.repeats, MEMORY))
        cell[fingerprint] = self._samples[sample.time] = sample
        if len(cell) > self._per_cell:
            del self._samples[cell.pop(next(iter(cell))).time]
        return first

    def _thin(self, *, by_driver: bool) -> None:
        """Make room: coarsen the grid if it has too many cells, then take from the fullest ones."""
        samples, size = self.samples(), self._cell_size
        places, kinds = self._places(samples), [by_driver and each.by_plant for each in samples]
        while len(crowds := Counter(zip(self._cells_of(places, size), kinds, strict=True))) > MEMORY / 2:
            size *= 1.25
        counts, per_cell = np.array(list(crowds.values())), 1
        while np.minimum(counts, per_cell + 1).sum() <= _AFTER_THINNING * MEMORY:
            per_cell += 1
        self._rebin(samples, size, per_cell)

    def _rebin(self, samples: list[Sample], cell_size: float, per_cell: int) -> None:
        self._cell_size, self._per_cell = cell_size, per_cell
        self._samples: dict[int, Sample] = {}
        """By time, and in that order."""
        self._cells: dict[tuple[Cell, bool], dict[bytes, Sample]] = {}
        for sample, cell in zip(samples, self._cells_of(self._places(samples), cell_size), strict=True):
            self._put(sample, cell)

    def _cell(self, window: Floats) -> Cell:
        return struct.pack(self._cell_format, *self._grid(window.take(self._situation).tolist(), self._cell_size))

    def _places(self, samples: list[Sample]) -> Floats:
        """Their situations, a row for each signal."""
        return np.array([each.window.take(self._situation) for each in samples]).reshape(-1, len(self._spans)).T

    def _cells_of(self, places: Floats, size: float) -> list[Cell]:
        with np.errstate(over="ignore", invalid="ignore"):  # A wreck's readings may be as large as a float gets.
            numbers = np.column_stack(self._grid(places, size))
        return list(numbers.view(f"V{struct.calcsize(self._cell_format)}").ravel().tolist())

    def _grid(self, place: Iterable[Any], size: float) -> list[Any]:
        """For each signal, the number of the cell that its value is in, or its array of values."""
        signals = zip(place, self._middles, self._spans, strict=True)
        return [((value - middle) / (size * span) + 0.5) // 1 for value, middle, span in signals]
