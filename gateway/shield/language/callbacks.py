"""Lets compiled code call a plant's Python functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gateway.shield.spec import Floats, ShieldSpec

_INTEGERS = (int, np.integer)

Call = tuple[Callable[[Floats], Any], int, bool]
"""A function of the state, the register for its result, and whether it is the backup."""


class Callbacks:
    """The two ids are valid for as long as this object lives."""

    def __init__(self, spec: ShieldSpec, calls: list[Call], registers: Floats) -> None:
        self._call = _caller(spec, calls, registers)
        self._failures: list[BaseException] = []
        self.call_id, self.failures_id = id(self._call) if calls else 0, id(self._failures)

    def take_failure(self) -> Exception | None:
        """The first thing that a function raised during the last kernel, if anything. Its result was NaN."""
        if not self._failures:
            return None
        failure = min(self._failures, key=lambda each: isinstance(each, Exception))  # but Ctrl-C goes before all
        self._failures.clear()
        if isinstance(failure, Exception):
            return failure
        raise failure


def _caller(spec: ShieldSpec, calls: list[Call], registers: Floats) -> Callable[[int], None]:
    actions, actuators = len(spec.actions or ()), len(spec.actuators)
    state = registers[: len(spec.sensors if spec.absolute_actions else spec.signals)]
    state.flags.writeable = False
    results: Any = registers.data  # quicker to write to than the array

    def call(index: int) -> None:
        function, register, is_backup = calls[index]
        result = function(state)
        if not is_backup:
            results[register] = result
        elif isinstance(result, _INTEGERS):
            if not 0 <= result < actions:
                raise ValueError(f"{result} is not the index of an action")
            results[register] = result
        elif isinstance(result, tuple) and len(result) == actuators:
            for at, change in enumerate(result, register + 1):
                results[at] = change
            results[register] = -1
        else:
            raise ValueError(f"{result!r} is not an action")

    return call
