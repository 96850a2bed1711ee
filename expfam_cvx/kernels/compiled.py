"""The RBF kernel for large problems: one matrix product and one vectorised exp for each tile."""

import math

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels.base import Kernel
from expfam_cvx.kernels.exponential import exp_double, exp_single
from expfam_cvx.kernels.standard import RBF
from expfam_cvx.kernels.tiles import strips

HEIGHT, WIDTH = 128, 256
"""A tile that stays in the second-level cache."""
FAR = 8.0
"""Beyond this gamma |x|^2, expanding |x - z|^2 cancels, and near pairs are subtracted instead."""


class CompiledRBF(RBF):
    def gram(self, A: Floats, B: Floats) -> Floats:
        gram = np.empty((len(A), len(B)), self.dtype)
        self.fill(gram, np.arange(len(A)), A, B)
        return gram

    def fill(self, out: Floats, rows: Indices, A: Floats, B: Floats) -> None:
        self._run(A, B, np.empty((0, 0), self.dtype), out, rows)

    def times(self, A: Floats, B: Floats, coefficients: Floats) -> Floats:
        product = np.zeros((len(A), coefficients.shape[1]), self.dtype)
        self._run(A, B, np.array(coefficients, self.dtype, order="C"), product, np.arange(len(A)))
        return np.asarray(product, np.float64)

    def rough(self) -> Kernel:
        return _SingleRBF(self.gamma)

    def _run(self, A: Floats, B: Floats, weights: Floats, out: Floats, places: Indices) -> None:
        if not len(A) or not len(B):
            return
        A, B, gamma = _read_only(A), _read_only(B), float(self._gamma)
        centre = B[:: 1 + len(B) // 256].mean(axis=0)

        def lifted(X: Floats, norm_at: int, one_at: int) -> Floats:
            rows = np.empty((len(X), X.shape[1] + 2), self.dtype)
            _lift(X, centre, gamma, norm_at, one_at, rows)
            return rows

        def work(rows: slice) -> None:
            _fill(lifted(A[rows], -2, -1), right, A[rows], B, gamma, weights, out, places[rows])

        right = lifted(B, -1, -2)
        in_parallel(work, strips(len(A), len(B), least_rows=48))


class _SingleRBF(CompiledRBF):
    dtype = np.float32


def _read_only(array: Floats) -> Floats:
    """One array type, so that Numba compiles one version."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@jit
def _lift(X: Floats, centre: Floats, gamma: float, norm_at: int, one_at: int, out: Floats) -> None:
    """sqrt(2 gamma) x, -gamma |x|^2 and 1. With the last two swapped in z, x . z is exp's power."""
    root = math.sqrt(2 * gamma)
    for i in range(len(X)):
        squares = 0.0
        for j in range(X.shape[1]):
            value = root * (X[i, j] - centre[j])
            out[i, j], squares = value, squares + value * value
        out[i, norm_at], out[i, one_at] = -squares / 2, 1


@jit
def _fill(
    left: Floats,
    right: Floats,
    A: Floats,
    B: Floats,
    gamma: float,
    weights: Floats,
    out: Floats,
    places: Indices,
) -> None:
    """out[places] += K @ weights; or out[places] = K, if there are no weights."""
    buffer, is_double = np.empty(HEIGHT * WIDTH, out.dtype), out.itemsize == 8
    cancellation = 1e-13 if is_double else 1e-5
    for top in range(0, len(A), HEIGHT):
        rows = left[top : top + HEIGHT]
        for start in range(0, len(B), WIDTH):
            columns = right[start : start + WIDTH]
            flat = buffer[: len(rows) * len(columns)]
            tile = flat.reshape((len(rows), len(columns)))
            np.dot(rows, columns.T, tile)
            for i in range(len(rows)):
                size = -rows[i, -2]
                if size > FAR:
                    # The error is eps gamma |x|^2 k(x, z), so only large values need mending.
                    reach = -math.log(size) - cancellation * size
                    _subtract_first(tile[i], A[top + i], B[start : start + WIDTH], gamma, reach)
            if is_double:
                exp_double(flat.view(np.float64))
            else:
                exp_single(flat.view(np.float32))
            if not len(weights):
                for i in range(len(rows)):
                    target, source = out[places[top + i]][start : start + WIDTH], tile[i]
                    for j in range(len(source)):
                        target[j] = source[j]
            elif weights.shape[1] == 1:
                sums = np.dot(tile, weights[start : start + WIDTH].reshape(len(columns)))
                for i in range(len(rows)):
                    out[places[top + i], 0] += sums[i]
            else:
                products = np.dot(tile, weights[start : start + WIDTH])
                for i in range(len(rows)):
                    for j in range(weights.shape[1]):
                        out[places[top + i], j] += products[i, j]


@jit
def _subtract_first(powers: Floats, x: Floats, B: Floats, gamma: float, reach: float) -> None:
    for j in range(len(B)):
        if not powers[j] <= reach:  # NaN too
            squares = 0.0
            for column in range(len(x)):
                squares += (x[column] - B[j, column]) ** 2
            powers[j] = -gamma * squares
