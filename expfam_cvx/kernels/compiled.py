"""The RBF kernel for large problems: one matrix product and one vectorised exp for each tile."""

import math

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx._support.rounding import UNIT, Enclosure, SplitFactor, power_of_two
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels.base import Envelope, Kernel
from expfam_cvx.kernels.exponential import exp_double, exp_single
from expfam_cvx.kernels.standard import LIBRARY_ROUNDINGS, RBF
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

    def envelope(self, X: Floats) -> Envelope:
        """The power errs by 3d + 18 roundings of gamma (|x|^2 + |z|^2).

        Where `_fill` keeps that power, this sum times k(x, z) is below 2 FAR + 1.
        """
        roundings = (3 * X.shape[1] + 18) * (2 * FAR + 1) + LIBRARY_ROUNDINGS
        return Envelope(np.ones(len(X)), np.full(len(X), roundings * UNIT))

    def enclosed_times(self, A: Floats, B: Floats, coefficients: Floats) -> Enclosure:
        """Split each x into h + l, with h on so coarse a grid that |h - h'|^2 expands exactly."""
        gamma, d, centre = float(self._gamma), A.shape[1], B.mean(axis=0)
        radius = max(np.linalg.norm(X - centre, axis=1).max() for X in (A, B))
        grid = float(power_of_two(radius)) * 2.0**-25
        # The roundings of the terms with l, whose sizes sum to 8 |h| |l| at most.
        of_rest = (3 * d + 4) * 5 * gamma * radius * grid * math.sqrt(d)
        if of_rest > d or not radius:  # a far outlier leaves the other rows no digits in h
            return RBF(gamma).enclosed_times(A, B, coefficients)
        (left, left_rest), (right, right_rest) = _split(A, centre, grid), _split(B, centre, grid)
        high, low = right_rest.T[:d], right_rest.T[d:-2]
        right_rest = np.vstack([-2 * low, -2 * (high + low), right_rest.T[[-1, -2]]]).copy("C")
        right = np.vstack([-2 * high, right.T[[-1, -2]]]).copy("C")
        factor, (value, error) = (
            SplitFactor(coefficients),
            np.zeros((2, len(A), coefficients.shape[1])),
        )

        def work(rows: slice) -> None:
            blocks = np.empty((2, HEIGHT // 4, len(B)))  # fresh ones would cost as much as the rest
            for top in range(rows.start, min(rows.stop, len(A)), HEIGHT // 4):
                some = slice(top, min(top + HEIGHT // 4, rows.stop))
                block, rest = blocks[:2, : len(left[some])]
                np.matmul(left[some], right, block)
                block += np.matmul(left_rest[some], right_rest, rest)
                block *= -gamma
                value[some], error[some] = factor.times(np.exp(block, out=block), 1.0, rest)

        in_parallel(work, strips(len(A), len(B), least_rows=48))
        roundings = 2 / math.e + of_rest + LIBRARY_ROUNDINGS / 2
        return Enclosure(value, error + roundings * UNIT * np.abs(coefficients).sum(axis=0))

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


def _split(X: Floats, centre: Floats, grid: float) -> tuple[Floats, Floats]:
    """The rows (h, |h|^2, 1) and (h, l, |h + l|^2 - |h|^2, 1), where h + l = x - a fixed point."""
    rounded = np.round(X / grid) * grid
    high, low, one = rounded - np.round(centre / grid) * grid, X - rounded, np.ones(len(X))
    return (
        np.column_stack([high, np.sum(high**2, axis=1), one]),
        np.column_stack([high, low, np.sum(low * (2 * high + low), axis=1), one]),
    )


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
    cancellation = 4 * (3 * A.shape[1] + 18) * UNIT if is_double else 1e-5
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
