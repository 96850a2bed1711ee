"""The RBF kernel in tiles: one matrix product and one vectorised exp for each."""

import math
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels.exponential import exp_double, exp_single
from expfam_cvx.kernels.tiles import strips

HEIGHT, WIDTH = 128, 256
"""A tile that stays in the second-level cache."""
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
        B, count = _read_only(B), math.ceil(len(B) / WIDTH)
        self._width = width = 32 * math.ceil(len(B) / count / 32)
        self._dtype, self._gamma = dtype, gamma
        self._centre = centre = B[:: 1 + len(B) // 256].mean(axis=0)
        lifted, sizes = np.zeros((count * width, B.shape[1]), dtype), np.zeros(count * width, dtype)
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
        A, none = _read_only(A), np.empty((0, 0), self._dtype)

        def work(rows: slice) -> None:
            _evaluate(A[rows], *self._columns, none, out, places[rows], none, 0)

        in_parallel(work, self._strips(len(A)))

    def times(self, A: Floats, coefficients: Floats, is_mirrored: bool = False) -> Floats:
        """With `is_mirrored`, A begins with B, and of their square only half is evaluated."""
        A, parts, places = _read_only(A), self._strips(len(A)), np.arange(len(A))
        weights = np.zeros((len(self._columns[2]), coefficients.shape[1]), self._dtype)
        weights[: len(coefficients)] = coefficients
        product = np.zeros((len(A), weights.shape[1]), self._dtype)
        mirrors = np.zeros((LANES, len(weights) * is_mirrored, weights.shape[1]), self._dtype)

        def work(index: int) -> None:
            rows, mirror = parts[index], mirrors[index % LANES]
            _evaluate(A[rows], *self._columns, weights, product, places[rows], mirror, rows.start)

        for first in range(0, len(parts), LANES):
            in_parallel(work, range(first, min(first + LANES, len(parts)))[::-1])
        if is_mirrored:
            product[: len(coefficients)] += mirrors[: len(parts), : len(coefficients)].sum(axis=0)
        return np.asarray(product, np.float64)

    def times_own(self, X: Floats, used: Indices, coefficients: Floats) -> Floats:
        """`times`, where B is X[used]."""
        if len(used) < max(len(X) / 5, 2 * WIDTH):  # too little is saved to pay for the reordering
            return self.times(X, coefficients)
        order = np.append(used, np.delete(np.arange(len(X)), used))
        product = np.empty((len(X), coefficients.shape[1]))
        product[order] = self.times(X.take(order, axis=0), coefficients, is_mirrored=True)
        return product

    def _strips(self, n_rows: int) -> list[slice]:
        """Each is a whole number of tiles high."""
        height = self._width // 2
        parts = strips(math.ceil(n_rows / height), height * len(self._columns[2]), least_rows=1)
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
        source, row, squares = X[i], out[i], 0.0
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
    lifted, sizes = np.empty((height, A.shape[1]), out.dtype), np.empty(height, out.dtype)
    for top in range(0, len(A), height):
        rows, first = A[top : top + height], offset + top
        _lift(rows, centre, gamma, lifted, sizes)
        flat = buffer[: len(rows) * width]
        tile, is_mirrored = flat.reshape((len(rows), width)), first < len(mirror)
        for index in range(first // width + 1 if is_mirrored else len(right)):
            start = index * width
            columns, column_sizes = B[start : start + width], right_sizes[start : start + width]
            np.dot(lifted[: len(rows)], right[index], tile)
            for i in range(len(rows)):
                powers, size = tile[i], sizes[i]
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
                    target, source = out[places[top + i]][start : start + width], tile[i]
                    for j in range(len(target)):
                        target[j] = source[j]
                continue
            _add_product(out[places[top] :], tile, weights[start : start + width])
            if is_mirrored and index < first // width:
                _add_product(mirror[start:], tile.T, weights[first : first + len(rows)])


@jit
def _add_product(out: Floats, tile: Floats, weights: Floats) -> None:
    sums, products = out[: len(tile)].reshape(-1), np.dot(tile, weights).reshape(-1)
    for i in range(len(sums)):
        sums[i] += products[i]


@jit
def _subtract_first(powers: Floats, x: Floats, B: Floats, gamma: float, reach: float) -> None:
    for j in range(len(B)):
        if not powers[j] <= reach:  # NaN too
            squares = 0.0
            for column in range(len(x)):
                squares += (x[column] - B[j, column]) ** 2
            powers[j] = -gamma * squares
    powers[len(B) :] = 0
