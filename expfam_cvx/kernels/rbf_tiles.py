"""The RBF kernel in tiles: one matrix product and one vectorised exp for each.

The power -gamma |x - z|^2 is 2 gamma <x, z> less the *sizes* gamma |x|^2 and gamma |z|^2, so BLAS
finds a whole tile of powers. That cancels where x and z are near each other and far from the
origin. So the rows are centred first, and the few such pairs that remain are subtracted directly.
"""

import math
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels.exponential import exp_double, exp_single
from expfam_cvx.kernels.tiles import strips

HEIGHT = 128
WIDTH = 256
"""A tile that stays in the second-level cache."""
WIDTH_STEP = 32
"""A narrower tile is a multiple of this wide, so that its rows are whole vector registers."""
CENTRE_ROWS = 256
"""The mean of about so many rows serves as the centre, which need not be exact."""
LEAST_MIRRORED = 5
"""Symmetry is used if one row in so many is a column too. With fewer, reordering does not pay."""
FAR = 8.0
"""Beyond this gamma |x|^2, expanding |x - z|^2 cancels, and near pairs are subtracted instead."""
LONG_ROW = 32
"""From here on, a sum pays for a call of BLAS, which may reorder it."""
LANES = 16
"""Strips that are worked on at a time, each with mirrored sums of its own."""


class Tiles:
    """The columns B, centred and cut into tiles of one width, which is twice their height.

    `cancellation` is the most that an expanded power errs, as a share of gamma |x|^2.
    """

    def __init__(self, B: Floats, gamma: float, dtype: Any, cancellation: float) -> None:
        B = _read_only(B)
        count = math.ceil(len(B) / WIDTH)
        self._width = width = WIDTH_STEP * math.ceil(len(B) / count / WIDTH_STEP)
        self._dtype = dtype
        self._gamma = gamma
        self._centre = centre = B[:: 1 + len(B) // CENTRE_ROWS].mean(axis=0)
        lifted = np.zeros((count * width, B.shape[1]), dtype)
        sizes = np.zeros(count * width, dtype)
        self._n_padded = count * width
        _lift(B, centre, gamma, lifted, sizes)
        lifted = lifted.reshape(count, width, -1).transpose(0, 2, 1).copy()
        self._columns = B, lifted, sizes, centre, gamma, cancellation
        self.sum_roundings = width + len(B) // 48 + LANES + 2
        """A term of `times_own` is added within its tile, to other tiles, and across the lanes."""

    def sizes(self, A: Floats) -> Floats:
        """gamma |x|^2 about the centre."""
        centred = A - self._centre
        return self._gamma * np.einsum("ij,ij->i", centred, centred)

    def fill(self, out: Floats, places: Indices, A: Floats) -> None:
        """out[places] = gram(A, B)."""
        A = _read_only(A)
        none = np.empty((0, 0), self._dtype)

        def work(rows: slice) -> None:
            _evaluate(A[rows], *self._columns, none, out, places[rows], none, 0)

        in_parallel(work, self._strips(len(A)))

    def fill_own(self, out: Floats) -> None:
        """out = gram(B, B). The tiles above the diagonal are copied from those below it."""
        B, lifted = self._columns[:2]
        places = np.arange(len(B))
        none = np.empty((0, 0), self._dtype)

        def work(index: int) -> None:
            top = index * self._width
            rows = slice(top, top + self._width)
            to_diagonal = B, lifted[: index + 1], *self._columns[2:]
            _evaluate(B[rows], *to_diagonal, none, out, places[rows], none, 0)
            _mirror(out, top, min(rows.stop, len(B)))

        in_parallel(work, range(len(lifted))[::-1])  # the longest first

    def times(self, A: Floats, coefficients: Floats, is_mirrored: bool = False) -> Floats:
        """With `is_mirrored`, A begins with B, and of their square only half is evaluated."""
        A = _read_only(A)
        parts = self._strips(len(A))
        places = np.arange(len(A))
        weights = np.zeros((self._n_padded, coefficients.shape[1]), self._dtype)
        weights[: len(coefficients)] = coefficients
        product = np.zeros((len(A), weights.shape[1]), self._dtype)
        n_mirrored = len(weights) if is_mirrored else 0
        mirrors = np.zeros((LANES, n_mirrored, weights.shape[1]), self._dtype)

        def work(index: int) -> None:
            rows = parts[index]
            mirror = mirrors[index % LANES]
            _evaluate(A[rows], *self._columns, weights, product, places[rows], mirror, rows.start)

        for first in range(0, len(parts), LANES):
            in_parallel(work, range(first, min(first + LANES, len(parts)))[::-1])
        if is_mirrored:
            product[: len(coefficients)] += mirrors[: len(parts), : len(coefficients)].sum(axis=0)
        return np.asarray(product, np.float64)

    def times_own(self, X: Floats, used: Indices, coefficients: Floats) -> Floats:
        """`times`, where B is X[used]."""
        if len(used) < max(len(X) / LEAST_MIRRORED, 2 * WIDTH):
            return self.times(X, coefficients)
        order = np.append(used, np.delete(np.arange(len(X)), used))
        product = np.empty((len(X), coefficients.shape[1]))
        product[order] = self.times(X.take(order, axis=0), coefficients, is_mirrored=True)
        return product

    def _strips(self, n_rows: int) -> list[slice]:
        """Each is a whole number of tiles high."""
        height = self._width // 2
        parts = strips(math.ceil(n_rows / height), height * self._n_padded, least_rows=1)
        return [slice(part.start * height, part.stop * height) for part in parts]


def _read_only(array: Floats) -> Floats:
    """One array type, so that Numba compiles one version."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@jit
def _lift(X: Floats, centre: Floats, gamma: float, out: Floats, sizes: Floats) -> None:
    """sqrt(2 gamma) x and gamma |x|^2, so that exp's power is x . z less the two sizes."""
    root = math.sqrt(2 * gamma)
    for i in range(len(X)):
        source = X[i]
        row = out[i]
        squares = 0.0
        for j in range(len(row)):
            row[j] = root * (source[j] - centre[j])
        if len(row) > LONG_ROW:
            squares = np.dot(row, row)
        else:
            for j in range(len(row)):
                squares += np.float64(row[j]) ** 2
        sizes[i] = squares / 2


@jit
def _evaluate(
    A: Floats,
    B: Floats,
    right: Floats,
    right_sizes: Floats,
    centre: Floats,
    gamma: float,
    cancellation: float,
    weights: Floats,
    out: Floats,
    places: Indices,
    mirror: Floats,
    offset: int,
) -> None:
    """out[places] += K @ weights; or out[places] = K, if there are no weights.

    With a `mirror`, A is B from row `offset` on. The tiles left of the diagonal then add their
    transposes to the mirror, and those on its right are skipped.
    """
    width = right.shape[2]
    height = width // 2 if len(mirror) else HEIGHT
    buffer = np.empty(height * width, out.dtype)
    lifted = np.empty((height, A.shape[1]), out.dtype)
    sizes = np.empty(height, out.dtype)
    for top in range(0, len(A), height):
        rows = A[top : top + height]
        first = offset + top
        _lift(rows, centre, gamma, lifted, sizes)
        flat = buffer[: len(rows) * width]
        tile = flat.reshape((len(rows), width))
        is_mirrored = first < len(mirror)
        for index in range(first // width + 1 if is_mirrored else len(right)):
            start = index * width
            columns = B[start : start + width]
            column_sizes = right_sizes[start : start + width]
            np.dot(lifted[: len(rows)], right[index], tile)
            for i in range(len(rows)):
                powers = tile[i]
                size = sizes[i]
                for j in range(width):
                    powers[j] -= size + column_sizes[j]
                if size > FAR:
                    # The error is eps gamma |x|^2 k(x, z), so only large values need mending.
                    reach = -math.log(size) - cancellation * size
                    _subtract_first(powers, rows[i], columns, gamma, reach)
            if out.itemsize == 8:
                exp_double(flat.view(np.float64))
            else:
                exp_single(flat.view(np.float32))
            if not len(weights):
                for i in range(len(rows)):
                    target = out[places[top + i]][start : start + width]
                    source = tile[i]
                    for j in range(len(target)):
                        target[j] = source[j]
                continue
            _add_product(out[places[top] :], tile, weights[start : start + width])
            if is_mirrored and index < first // width:
                _add_product(mirror[start:], tile.T, weights[first : first + len(rows)])


@jit
def _mirror(square: Floats, top: int, bottom: int) -> None:
    """Copy what some rows have left of their diagonal tile to its place above the diagonal."""
    rows = square[top:bottom]
    for j in range(top):
        target = square[j][top:bottom]
        for i in range(len(target)):
            target[i] = rows[i, j]


@jit
def _add_product(out: Floats, tile: Floats, weights: Floats) -> None:
    sums = out[: len(tile)].reshape(-1)
    products = np.dot(tile, weights).reshape(-1)
    for i in range(len(sums)):
        sums[i] += products[i]


@jit
def _subtract_first(powers: Floats, x: Floats, B: Floats, gamma: float, reach: float) -> None:
    """Find the powers above `reach` again, from the differences x - z."""
    for j in range(len(B)):
        if not powers[j] <= reach:  # NaN too
            squares = 0.0
            for column in range(len(x)):
                squares += (x[column] - B[j, column]) ** 2
            powers[j] = -gamma * squares
    powers[len(B) :] = 0
