"""Lets compiled code call a plant's Python functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gateway.shield.spec import Floats, ShieldSpec

_INTEGERS = (int, np.integer)

Call = tuple[Callable[[Floats], Any], int, bool]
"""A function of the state, the register for its result, and whether it is the backup."""


class Callbacks:
    def __init__(self, spec: ShieldSpec, calls: list[Call], registers: Floats) -> None:
        self._calls = calls
        self._registers: Any = registers.data  # quicker to write to than the array
        self._actions, self._actuators = len(spec.actions or ()), len(spec.actuators)
        self._state = registers[: len(spec.sensors if spec.absolute_actions else spec.signals)]
        self._state.flags.writeable = False
        self._failure: BaseException | None = None
        self._callback = self._call
        self.id = id(self._callback) if calls else 0
        """Of the function that makes the call with a given index. It is valid for as long as this object lives."""

    def take_failure(self) -> Exception | None:
        """What a function raised during the last kernel, if anything. Its result was NaN."""
        failure, self._failure = self._failure, None
        if failure is None or isinstance(failure, Exception):
            return failure
        raise failure

    def _call(self, index: int) -> None:
        function, register, is_backup = self._calls[index]
        try:
            result = function(self._state)
            if not is_backup:
                self._registers[register] = result
            elif isinstance(result, _INTEGERS):
                if not 0 <= result < self._actions:
                    raise ValueError(f"{result} is not the index of an action")
                self._registers[register] = result
            elif isinstance(result, tuple) and len(result) == self._actuators:
                for at, value in enumerate((-1, *result), register):
                    self._registers[at] = value
            else:
                raise ValueError(f"{result!r} is not an action")
        except BaseException as error:  # An exception cannot cross the compiled frames, so it waits here.
            self._registers[register] = math.nan
            if self._failure is None or not isinstance(error, Exception):
                self._failure = error
