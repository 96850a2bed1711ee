"""Arrays by name, which cannot be changed."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_cvx._support.arrays import frozen
from expfam_cvx._support.inputs import listing
from expfam_cvx.errors import InputError


class UnknownName(InputError, KeyError):
    __str__ = Exception.__str__  # a KeyError would put its message in quotes


class Named(Mapping[str, NDArray[Any]]):
    """It keeps copies. `noun` is what a message calls one of them."""

    def __init__(self, noun: str, arrays: Mapping[str, Any] | None = None) -> None:
        self._noun = noun
        self._arrays = {name: frozen(np.array(each)) for name, each in (arrays or {}).items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            known = listing([*map(repr, self)]) or "none"
            raise UnknownName(f"There is no {self._noun} called {name!r}. The names are: {known}.")
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle would not keep the arrays frozen."""
        return Named, (self._noun, self._arrays)

    def at(self, rows: Any) -> "Named":
        """Some rows of each array."""
        arrays = {name: each[rows] for name, each in self._arrays.items()}
        return Named(self._noun, arrays) if arrays else self
