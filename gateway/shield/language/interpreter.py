"""What compiled code needs to call into Python."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def _call_python(_context: Any, function: Any, argument: Any, failures: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, values: Any) -> None:
        python = target.get_python_api(builder)
        number = python.long_from_longlong(values[1])
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [number])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.list_append(builder.inttoptr(values[2], python.pyobj), error := _caught(python, builder))
            python.decref(error)
        python.decref(result)
        python.decref(number)

    return numba.void(numba.int64, numba.int64, numba.int64), generate


def _caught(python: Any, builder: Any) -> Any:
    """Takes the exception that has been raised, as `except` would."""
    places = [cgutils.alloca_once(builder, python.pyobj) for _ in range(3)]
    python.err_fetch(*places)
    _call_c(builder, "PyErr_NormalizeException", ir.VoidType(), places)
    kind, error, traceback = map(builder.load, places)
    with builder.if_then(cgutils.is_not_null(builder, traceback)):
        _call_c(builder, "PyException_SetTraceback", ir.IntType(32), [error, traceback])
    python.decref(kind)
    python.decref(traceback)
    return error


def _call_c(builder: Any, name: str, result: Any, arguments: list[Any]) -> None:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


call_python = cast(Callable[[int, int, int], None], intrinsic(_call_python))
"""Call a function of one integer, with the GIL held. What it raises joins a list. Both are given by their `id`.

An exception cannot cross compiled frames, and a `try` in the function would miss a Ctrl-C raised on entering it.
"""


def _take_gil(_context: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        return builder.load(target.get_python_api(builder).gil_ensure())

    return numba.intc(), generate


def _give_gil(_context: Any, taken: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, values: Any) -> None:
        target.get_python_api(builder).gil_release(cgutils.alloca_once_value(builder, values[0]))

    return numba.void(numba.intc), generate


take_gil = cast(Callable[[], int], intrinsic(_take_gil))
"""A long kernel runs without it, and must take it before any `call_python`."""
give_gil = cast(Callable[[int], None], intrinsic(_give_gil))
