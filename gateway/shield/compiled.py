"""How the shield's inner loops are compiled."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Numba checks only a function's own file before it reuses cached code, though callees and constants from other
# files are baked in. A cache folder per state of the whole package keeps an upgrade from running stale safety code.
_PACKAGE = Path(__file__).parent
SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))).hexdigest()[:16]
_CACHE = Path(numba.config.CACHE_DIR or _PACKAGE / "__pycache__") / f"kernels-{SOURCES}"  # type: ignore[attr-defined]

# Kernels allocate nothing, so they do without reference counts (_nrt), which would cost more than the arithmetic.
# Division by zero gives NaN or infinity, and every comparison that admits an action fails on NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_NUMBERS = {int: numba.int64, float: numba.float64}
_ENTRIES: dict[object, Callable[..., Any]] = {}


def kernel(function: Function, *, nogil: bool = False) -> Function:
    """Compile a function that Python calls. It keeps the interpreter lock, which a fit might not give back soon."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        return cast(Function, numba.njit(cache=True, nogil=nogil, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = usual


def long_kernel(function: Function) -> Function:
    """The same for one that may run for milliseconds, and must let other threads run meanwhile."""
    return kernel(function, nogil=True)


def prepared(function: Callable[..., Result], *fixed: object) -> Callable[..., Result]:
    """A kernel, compiled now, with its first arguments fixed. The rest must be plain numbers.

    An ordinary call works out the type of every array in every argument, which takes longer than most kernels run.
    Here that is done once, so data must go in and out through the fixed arrays.
    """
    key = function, _kind(fixed)
    if key not in _ENTRIES:
        dispatcher: Any = function
        numbers = list(dispatcher.py_func.__annotations__.values())[len(fixed) : -1]
        types = (*map(numba.typeof, fixed), *(_NUMBERS[each] for each in numbers))
        _ENTRIES[key] = dispatcher.compile(types)
    return partial(_ENTRIES[key], *fixed)


def _kind(value: object) -> object:
    """Tells apart what `numba.typeof` does, which is too slow for the control loop to call on each new model."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
