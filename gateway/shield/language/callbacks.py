"""Lets compiled code call a plant's Python functions."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gateway.shield.spec import Floats, ShieldSpec

_INTEGERS = (int, np.integer)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)

Call = tuple[Callable[[Floats], Any], int, bool]
"""A function of the state, the register for its result, and whether it is the backup."""


class Callbacks:
    def __init__(self, spec: ShieldSpec, calls: list[Call], registers: Floats) -> None:
        self._calls, self._registers = calls, registers
        self._actions, self._actuators = len(spec.actions or ()), len(spec.actuators)
        self._state = registers[: len(spec.signals)]
        self._state.flags.writeable = False
        self._failure: BaseException | None = None
        self._callback = _Callback(self._call)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        """Of a C function that makes the call with a given index. It is valid for as long as this object lives."""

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
                self._registers[register : register + 1 + len(result)] = (-1, *result)
            else:
                raise ValueError(f"{result!r} is not an action")
        except BaseException as error:  # An exception cannot cross the compiled frames, so it waits here.
            self._registers[register] = math.nan
            if self._failure is None or not isinstance(error, Exception):
                self._failure = error
