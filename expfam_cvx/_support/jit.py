"""Numba, for the inner loops of the native route. Nothing else imports this module."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first use. Multiplies and adds may fuse, but are never reordered."""
    options = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
    compiler: Any = numba.njit
    try:
        return compiler(function, cache=True, **options)
    except RuntimeError:  # there is no writable folder for the cache
        return compiler(function, **options)


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


as_bits = _reinterpret(numba.float64, numba.int64)
from_bits = _reinterpret(numba.int64, numba.float64)
as_half_bits = _reinterpret(numba.float32, numba.int32)
from_half_bits = _reinterpret(numba.int32, numba.float32)
