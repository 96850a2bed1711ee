"""What an affine atom does, found by trying it on numbers."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.cvxpy_internals import Promote, index, special_index
from expfam_cvx.course.derivation.algebra import Place, Underivable

MOST_MAP_ENTRIES = 4_000_000
"""An affine atom that index notation has no word for is written as a dense array."""

_MOVES = (index, special_index, cp.reshape, cp.transpose, Promote, cp.broadcast_to, cp.conj)


def moved(atom: Any, at: Place) -> Place | None:
    """The place in its argument that an atom copies to `at`, if it keeps whole axes."""
    if not isinstance(atom, _MOVES):
        return None
    shape = atom.args[0].shape
    grid = np.indices(atom.shape)
    place = []
    for coordinate, size in zip(np.indices(shape), shape, strict=True):
        taken = dense(atom.numeric([coordinate]), atom.shape)
        same = [i for i, line in zip(at, grid, strict=True) if np.array_equal(line, taken)]
        found = next((i for i in same if i and i.size == size and i not in place), None)
        if found is None and size > 1:
            return None
        place.append(found)
    return tuple(place)


def copied_axes(atom: Any, place: int) -> dict[int, int]:
    """For an atom's axes that hold a whole axis of one argument, in any order, which that is."""
    shape = atom.args[place].shape
    found: dict[int, int] = {}
    for source, size in enumerate(shape):
        axes = [axis for axis, length in enumerate(atom.shape) if length == size > 1]
        if not axes or not atom.size:
            continue
        arguments = [np.zeros(argument.shape) for argument in atom.args]
        arguments[place] += np.indices(shape)[source] + 1  # and 0 marks what comes from elsewhere
        marks = dense(atom.numeric(arguments), atom.shape)
        for axis in axes:
            lines = np.moveaxis(marks, axis, 0).reshape(size, -1)
            mark = lines.max(axis=1)
            is_whole = np.array_equal(np.sort(mark), np.arange(size) + 1)
            if is_whole and np.all((lines == 0) | (lines == mark[:, None])):
                found.setdefault(axis, source)
    return found


def as_matrices(atom: Any) -> tuple[Floats, list[tuple[Any, Floats]]]:
    """An atom's value at zero, and each varying argument with the array that multiplies it."""
    base = [np.zeros(a.shape) if a.variables() else dense(a.value, a.shape) for a in atom.args]
    offset = np.array(dense(atom.numeric(base), atom.shape))
    matrices = []
    for argument, unit in zip(atom.args, base, strict=True):
        if not argument.variables() or not argument.size:
            continue
        require_small(atom.size * argument.size)
        matrix = np.zeros(atom.shape + argument.shape)
        for place in np.ndindex(argument.shape):
            unit[place] = 1
            matrix[..., *place] = dense(atom.numeric(base), atom.shape) - offset
            unit[place] = 0
        matrices.append((argument, matrix))
    return offset, matrices


def dense(value: Any, shape: tuple[int, ...]) -> Any:
    if scipy.sparse.issparse(value):
        require_small(np.prod(shape))
        value = value.toarray()
    return np.reshape(np.asarray(value, dtype=float), shape)


def require_small(entries: Any) -> None:
    if entries > MOST_MAP_ENTRIES:
        raise Underivable(
            f"it selects or mixes entries by a matrix of more than {MOST_MAP_ENTRIES:,} numbers"
        )
