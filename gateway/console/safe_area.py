"""Maps of what the shield would say over two signals, drawn on a thread of their own and shared by all consoles."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import structlog

from gateway.service.judging.guard import Guard
from gateway.service.views import View
from gateway.shield.verdicts import Assessment

SHARE = 0.1
"""Of one core, at most, however many consoles are open."""
SLICE_SECONDS = 0.001
"""Of work between two rests, or one state's worth if that is more."""
MAP_SECONDS = 0.4
"""Of work for one map. Where states are costly to judge, the map is coarser."""
FEWEST_CELLS, MOST_CELLS = 8, 48
"""Along each side."""
WANTED_SECONDS = 3.0
"""For how long after a console last asked for a map it is kept up."""
IDLE_SECONDS = 0.1

Axes = tuple[int, int]
Assess = Callable[[Sequence[float]], Assessment]

log = structlog.get_logger()


class _Basis(NamedTuple):
    """All that a map depends on."""

    model_version: int
    held: tuple[float | None, ...]
    """The state, with None for the two signals that vary."""


def cell(assessment: Assessment) -> str:
    """s: some action is safe and none is unsafe. c: some of each. u: some are unsafe and none is safe. ?: unknown."""
    if assessment.some_safe:
        return "c" if assessment.critical else "s"
    return "u" if assessment.critical else "?"


class SafeArea:
    def __init__(self, guard: Guard, until_lull: Callable[[], float]) -> None:
        self._until_lull = until_lull
        self._guard, self._signals = guard, guard.shield.spec.signals
        self._wanted: dict[Axes, tuple[float, Sequence[float]]] = {}
        self._maps: dict[Axes, tuple[_Basis, View]] = {}
        self._cell_seconds: float | None = None
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def latest(self, axes: Axes, state: Sequence[float]) -> View | None:
        """Never waits. Asking is what keeps a map up to date, with the other signals held as in `state`."""
        self._wanted[axes] = time.monotonic(), state
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep_up, name="safe-area", daemon=True)
            self._thread.start()
        drawn = self._maps.get(axes)
        return drawn[1] if drawn else None

    def close(self) -> None:
        self._closed.set()

    def _keep_up(self) -> None:
        while not self._closed.wait(IDLE_SECONDS):
            for axes in self._wanted.copy():
                asked, state = self._wanted[axes]
                held = tuple(None if index in axes else value for index, value in enumerate(state))
                basis = _Basis(self._guard.shield.model_version, held)
                if time.monotonic() > asked + WANTED_SECONDS:
                    self._maps.pop(axes, None)
                elif axes not in self._maps or self._maps[axes][0] != basis:
                    self._redraw(axes, basis, state)

    def _redraw(self, axes: Axes, basis: _Basis, state: Sequence[float]) -> None:
        try:
            self._rest(0)
            assess = self._guard.shield.what_if()
            if axes not in self._maps:  # something to look at soon, which also tells what a cell costs
                self._maps[axes] = basis, self._draw(assess, axes, basis, state, FEWEST_CELLS)
            affordable = int((MAP_SECONDS / (self._cell_seconds or MAP_SECONDS)) ** 0.5)
            # In whole multiples, or the cells would shift with every wobble in the timing.
            side = min(max(affordable // FEWEST_CELLS, 1) * FEWEST_CELLS, MOST_CELLS)
            self._maps[axes] = basis, self._draw(assess, axes, basis, state, side)
        except _Closed:
            pass
        except Exception:
            log.exception("map_failed")
            self._maps.pop(axes, None)
            self._closed.wait(WANTED_SECONDS)

    def _draw(self, assess: Assess, axes: Axes, basis: _Basis, state: Sequence[float], side: int) -> View:
        """`cells` runs along x, from the lowest y up. Each is judged at its centre."""
        point, cells, worked, owed = list(state), [], 0.0, 0.0
        for number in range(side * side):
            for axis, place in zip(axes, (number % side, number // side), strict=True):
                signal = self._signals[axis]
                point[axis] = signal.low + (place + 0.5) / side * (signal.high - signal.low)
            while self._guard.busy:  # a Python backup is running against its deadline, and needs the interpreter
                self._rest(SLICE_SECONDS)
            began = time.thread_time()
            cells.append(cell(assess(point)))
            owed += time.thread_time() - began
            if owed >= SLICE_SECONDS:
                self._rest(owed * (1 / SHARE - 1))
                worked, owed = worked + owed, 0.0
        self._cell_seconds = (worked + owed) / len(cells)
        return {"axes": axes, "side": side, "cells": "".join(cells), "time": time.time(), **basis._asdict()}

    def _rest(self, seconds: float) -> None:
        if self._closed.wait(seconds) or self._closed.wait(self._until_lull()):
            raise _Closed


class _Closed(Exception):
    pass
