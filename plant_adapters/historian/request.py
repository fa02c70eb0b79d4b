"""What to look for in an export, and how to say what could not be used."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class HistoryError(ValueError):
    """The export cannot be read without a guess. The message names the cause and the way out."""


@dataclass(frozen=True)
class Tag:
    name: str
    alias: str | None = None
    """The historian's name for it."""
    setpoint: bool = False
    """It stands until it changes, where a measurement varies between samples."""
    valid: tuple[float, float] = (-math.inf, math.inf)

    def __str__(self) -> str:
        return f"{self.name} (or {self.alias})" if self.alias else self.name


@dataclass(frozen=True)
class Options:
    timezone: str = "UTC"
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"
    good_quality: tuple[str, ...] = ()
    max_gap: float | None = None
    """Seconds between two samples of a sensor that may be bridged by a straight line."""


@dataclass
class LeftOut:
    """How many things were not used, for each reason, with the first example."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, count: int, example: str = "") -> None:
        if count:
            self.counts[reason] += count
            self.examples.setdefault(reason, example)

    def lines(self) -> list[str]:
        return [
            f"{count:,} x {reason}" + (f" (first: {self.examples[reason]})" if self.examples[reason] else "")
            for reason, count in self.counts.items()
        ]
