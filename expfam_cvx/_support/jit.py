"""Numba, for the inner loops of the native route. No other module imports Numba.

`_Cache` and a dispatcher's `_cache` are private to it, which is why pyproject.toml bounds it.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from expfam_cvx._support import clock

with clock.stopped():
    import numba
    from numba.core import caching, event
    from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
INDEX = 2**14 - 1
"""The bits of a `keyed` score that hold its index."""
IS_DISABLED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]
"""With NUMBA_DISABLE_JIT=1 nothing can be compiled, and the loops run as they are written."""
_NumbasCache: Any = caching.FunctionCache  # it has no annotations
_NumbasListener: Any = event.Listener
_ours: set[int] = set()
"""The ids of our compiled functions. The listener hears of the whole process's."""


def jit(function: Function) -> Function:
    """Compile on first use. Multiplies and adds may fuse, but are never reordered."""
    if IS_DISABLED:
        return np.errstate(all="ignore")(function)  # as silent as the machine code
    options = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
    compiler: Any = numba.njit
    compiled = compiler(function, **options)
    with suppress(RuntimeError, OSError):  # there is no writable folder for the cache
        compiled._cache = _Cache(function)  # all that cache=True does, with our class
    compiled.compile = clock.stopped()(compiled.compile)  # it also loads from the cache
    _ours.add(id(compiled))
    return compiled


class _Cache(_NumbasCache):  # type: ignore[misc]
    """Numba's cache on disk, which here never stops a solve and never serves stale code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.function = function
        self.source = _digest(function.__code__.co_filename) + _digest(__file__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            return self._forget()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # the index is written first, and may now point at an older file
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), *self.inputs()

    def inputs(self) -> Iterator[bytes]:
        """What is compiled in: Numba watches the function's file, but not what that imports."""
        yield self.source
        for name in self.function.__code__.co_names:
            value = self.function.__globals__.get(name)
            if isinstance(helper := getattr(value, "_cache", None), _Cache) and helper is not self:
                yield from helper.inputs()
            elif isinstance(value, Number | tuple | np.ndarray):
                yield repr(value.tolist() if isinstance(value, np.ndarray) else value).encode()


class _Notice(_NumbasListener):  # type: ignore[misc]
    """Tells the clock's listeners why the first large solve pauses; and a terminal, once."""

    is_given = False

    def on_start(self, started: Any) -> None:
        if id(started.data["dispatcher"]) not in _ours:
            return
        clock.announce_compiling()
        if not self.is_given:
            _Notice.is_given = True
            with suppress(AttributeError, OSError, ValueError):  # the stream may be gone
                if sys.stderr.isatty():
                    sys.stderr.write("Compiling the inner loops. Later runs will reuse them.\n")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def _digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


as_bits = _reinterpret(numba.float64, numba.int64)
from_bits = _reinterpret(numba.int64, numba.float64)
as_half_bits = _reinterpret(numba.float32, numba.int32)
from_half_bits = _reinterpret(numba.int32, numba.float32)


def _keyed(typing_context: Any, score: Any, index: Any) -> Any:
    """An integer as wide as the float `score`, which orders as that does and ends in `index`.

    One vectorised maximum then finds both. Numba's own arithmetic would widen it to 64 bits.
    """
    key: Any = numba.types.Integer.from_bitwidth(score.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.get_value_type(key)
        bits = builder.bitcast(arguments[0], whole)
        flips = builder.lshr(builder.ashr(bits, whole(key.bitwidth - 1)), whole(1))
        order = builder.and_(builder.xor(bits, flips), whole(~INDEX))
        return builder.or_(order, context.cast(builder, arguments[1], index, key))

    return key(score, index), generate


def _keyed_in_python(score: np.floating[Any], index: int) -> int:
    bits = int(score.view(f"i{score.itemsize}"))
    flips = (1 << 8 * score.itemsize - 1) - 1 if bits < 0 else 0
    return (bits ^ flips) & ~INDEX | index


keyed: Any = _keyed_in_python if IS_DISABLED else intrinsic(_keyed)
