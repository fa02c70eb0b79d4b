"""What compiled code needs to call into Python."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic


def _call_python(_context: Any, address: Any, argument: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, values: Any) -> None:
        python = target.get_python_api(builder)
        lock = python.gil_ensure()
        function, number = builder.inttoptr(values[0], python.pyobj), python.long_from_longlong(values[1])
        result = python.call_function_objargs(function, [number])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.err_write_unraisable(function)
        python.decref(result)
        python.decref(number)
        python.gil_release(lock)

    return numba.void(numba.int64, numba.int64), generate


call_python = cast(Callable[[int, int], None], intrinsic(_call_python))
"""Call a function of one integer by its `id`. Unlike an object, that is quick to pass and can be cached."""


def _take_gil(_context: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        return builder.load(target.get_python_api(builder).gil_ensure())

    return numba.intc(), generate


def _give_gil(_context: Any, taken: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, values: Any) -> None:
        target.get_python_api(builder).gil_release(cgutils.alloca_once_value(builder, values[0]))

    return numba.void(numba.intc), generate


take_gil = cast(Callable[[], int], intrinsic(_take_gil))
"""In a long kernel, around many a `call_python`, each of which would take the interpreter lock and give it back."""
give_gil = cast(Callable[[int], None], intrinsic(_give_gil))
