"""The RBF kernel for large problems, and the bounds on its rounding."""

import math

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.rounding import UNIT, Enclosure, SplitFactor, power_of_two
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels.kernel import Envelope, Kernel
from expfam_cvx.kernels.rbf_tiles import FAR, HEIGHT, Tiles
from expfam_cvx.kernels.standard import LIBRARY_ROUNDINGS, RBF
from expfam_cvx.kernels.tiles import strips

EXP_PRICE = 20
"""About the time for an exp, in products of two coordinates."""
STORE_PRICE = 200
"""Likewise, to keep a value in fresh memory."""
FIRST_ORDER = 1e-4
"""An error of a power up to which `UNIT` has room for its square."""
VANISHED = 1e-300
"""The compiled exp gives 0 for less than this."""
GRID_BITS = 25
"""A coordinate with so few bits has an exact square, and leaves room for the sums of those."""
BLOCK_ROWS = HEIGHT // 4
"""`enclosed_times` holds whole rows of K, so it takes fewer at a time than a tile does."""
LEAST_STRIP_ROWS = 48
"""It gives a thread at least so many, which pays for that thread's blocks. This is merely tuned."""


class CompiledRBF(RBF):
    def gram(self, A: Floats, B: Floats) -> Floats:
        gram = np.empty((len(A), len(B)), self.dtype)
        self.fill(gram, np.arange(len(A)), A, B)
        return gram

    def fill(self, out: Floats, rows: Indices, A: Floats, B: Floats) -> None:
        if len(A) and len(B):
            self._tiles(B).fill(out, rows, A)

    def fill_own(self, out: Floats, X: Floats) -> None:
        self._tiles(X).fill_own(out)

    def times(self, A: Floats, B: Floats, coefficients: Floats) -> Floats:
        if not len(A) or not len(B):
            return np.zeros((len(A), coefficients.shape[1]))
        return self._tiles(B).times(A, coefficients)

    def outputs(self, X: Floats, used: Indices, coefficients: Floats) -> Floats:
        if not len(used):
            return np.zeros((len(X), coefficients.shape[1]))
        return self._tiles(X[used]).times_own(X, used, coefficients)

    def bounded_outputs(self, X: Floats, used: Indices, coefficients: Floats) -> Enclosure:
        """A term errs in proportion to its size, so the sizes are summed in the same pass."""
        if not len(used) or self.dtype != np.float64:
            return super().bounded_outputs(X, used, coefficients)
        tiles = self._tiles(X[used])
        largest = np.abs(coefficients).max(axis=1)
        of_power = _power_roundings(X) * UNIT * tiles.sizes(X)
        sums = np.column_stack([coefficients, largest, largest * of_power[used]])
        outputs, plain, weighted = np.hsplit(tiles.times_own(X, used, sums), [-2, -1])
        own = of_power[:, None] + (tiles.sum_roundings + LIBRARY_ROUNDINGS) * UNIT
        error = own * plain + weighted + VANISHED * largest.sum()
        return Enclosure(outputs, error if of_power.max() < FIRST_ORDER else error + np.inf)

    def envelope(self, X: Floats) -> Envelope:
        """Where a tile keeps an expanded power, its size times k(x, z) is below 2 FAR + 1."""
        roundings = _power_roundings(X) * (2 * FAR + 1) + LIBRARY_ROUNDINGS
        return Envelope(np.ones(len(X)), np.full(len(X), roundings * UNIT))

    def uses_to_keep(self, X: Floats) -> int:
        return math.ceil(STORE_PRICE / (X.shape[1] + EXP_PRICE))

    def enclosed_times(self, A: Floats, B: Floats, coefficients: Floats) -> Enclosure:
        """Split each x into h + l, with h on so coarse a grid that |h - h'|^2 expands exactly."""
        gamma = float(self._gamma)
        d = A.shape[1]
        centre = B.mean(axis=0)
        radius = max(np.linalg.norm(X - centre, axis=1).max() for X in (A, B))
        grid = float(power_of_two(radius)) * 2.0**-GRID_BITS
        # The roundings of the terms with l, whose sizes sum to 8 |h| |l| at most.
        of_rest = (3 * d + 4) * 5 * gamma * radius * grid * math.sqrt(d)
        if of_rest > d or not radius:  # a far outlier leaves the other rows no digits in h
            return RBF(gamma).enclosed_times(A, B, coefficients)
        left, left_rest = _split(A, centre, grid)
        right, right_rest = _split(B, centre, grid)
        # Arrange B's side so that left @ right is |h - h'|^2, and the rests' product what l adds.
        high = right_rest.T[:d]
        low = right_rest.T[d:-2]
        right_rest = np.vstack([-2 * low, -2 * (high + low), right_rest.T[[-1, -2]]]).copy("C")
        right = np.vstack([-2 * high, right.T[[-1, -2]]]).copy("C")
        factor = SplitFactor(coefficients)
        value, error = np.zeros((2, len(A), coefficients.shape[1]))

        def work(rows: slice) -> None:
            blocks = np.empty((2, BLOCK_ROWS, len(B)))  # fresh ones would cost as much as the rest
            for top in range(rows.start, min(rows.stop, len(A)), BLOCK_ROWS):
                some = slice(top, min(top + BLOCK_ROWS, rows.stop))
                block, rest = blocks[:2, : len(left[some])]
                np.matmul(left[some], right, block)
                block += np.matmul(left_rest[some], right_rest, rest)
                block *= -gamma
                value[some], error[some] = factor.times(np.exp(block, out=block), 1.0, rest)

        in_parallel(work, strips(len(A), len(B), least_rows=LEAST_STRIP_ROWS))
        roundings = 2 / math.e + of_rest + LIBRARY_ROUNDINGS / 2
        return Enclosure(value, error + roundings * UNIT * np.abs(coefficients).sum(axis=0))

    def rough(self) -> Kernel:
        return _SingleRBF(self.gamma)

    def _tiles(self, B: Floats) -> Tiles:
        cancellation = 4 * _power_roundings(B) * float(np.finfo(self.dtype).eps)
        return Tiles(B, float(self._gamma), self.dtype, cancellation)


class _SingleRBF(CompiledRBF):
    dtype = np.float32


def _split(X: Floats, centre: Floats, grid: float) -> tuple[Floats, Floats]:
    """The rows (h, |h|^2, 1) and (h, l, |h + l|^2 - |h|^2, 1), where h + l = x - a fixed point."""
    rounded = np.round(X / grid) * grid
    high = rounded - np.round(centre / grid) * grid
    low = X - rounded
    one = np.ones(len(X))
    return (
        np.column_stack([high, np.sum(high**2, axis=1), one]),
        np.column_stack([high, low, np.sum(low * (2 * high + low), axis=1), one]),
    )


def _power_roundings(X: Floats) -> int:
    """How many roundings of gamma (|x|^2 + |z|^2) a power has: 12 from x and z, then its sums."""
    return 2 * X.shape[1] + 16
