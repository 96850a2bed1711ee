"""Bounds on what float64 does to sums and products, after Higham's "Accuracy and Stability"."""

import math
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices

UNIT = 0.505 * EPS
"""The relative error of one operation, and a hundredth more for the products of such errors.

A sum of n products, in any order, is then within n UNIT times the sum of their sizes.
"""

BREAKDOWNS = (FloatingPointError, np.linalg.LinAlgError)
"""How a method fails when float64 gives out. That ends the method, and not the search."""

DIVERGED = 1e60
"""A solver's numbers from this size on are no answer, and their products would overflow."""


class Enclosure(NamedTuple):
    """Each true number is within `error` of its `value`. They are arrays, or single floats."""

    value: Any
    error: Any

    def narrowed(self, where: Indices, other: "Enclosure") -> "Enclosure":
        """With another enclosure of the numbers at `where`, wherever that is the tighter."""
        value = self.value.copy()
        error = self.error.copy()
        is_tighter = other.error < error[where]
        value[where] = np.where(is_tighter, other.value, value[where])
        error[where] = np.where(is_tighter, other.error, error[where])
        return Enclosure(value, error)


def is_usable(*parts: Floats) -> bool:
    """Whether the numbers that a solver left are worth working with. NaN is not."""
    return all(np.abs(part).max(initial=0) < DIVERGED for part in parts)


def exact_sum(terms: Floats) -> float:
    """The sum, rounded once."""
    try:
        return math.fsum(terms[terms != 0].tolist())
    except (OverflowError, ValueError):  # the sum is infinite, or infinities cancel
        return float(terms.sum())


def power_of_two(size: Floats | float) -> Floats:
    """The next one above `size`."""
    return np.ldexp(1.0, np.frexp(size)[1])


def two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """a + b as it is rounded, and exactly what that lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The same for a b (Dekker). Halves of 26 bits multiply exactly."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Veltkamp's splitting of 53 bits into two signed halves of 26."""
    spread = (2.0**27 + 1) * values
    high = spread - (spread - values)
    return high, values - high


def accurate_product(matrix: Any, vector: Floats, tail: Floats | None = None) -> Floats:
    """A COO matrix times vector + tail, as if in twice the precision (Rump, Ogita and Oishi).

    Adding a large number cuts the products of a row to one grid, on which they add up exactly.
    What was cut off is so small that its rounding does not matter.
    """
    products, lost = two_product(matrix.data, vector[matrix.col])
    if tail is not None:
        lost += matrix.data * tail[matrix.col]

    def by_row(terms: Floats) -> Floats:
        return np.bincount(matrix.row, terms, minlength=matrix.shape[0]).astype(float)

    rounder = 4 * power_of_two(by_row(np.abs(products)))[matrix.row]
    leading = (rounder + products) - rounder
    return by_row(leading) + by_row((products - leading) + lost)


class SplitFactor:
    """The right factor of products whose error does not grow with the length of their sums.

    This is the error-free splitting of Ozaki, Ogita, Oishi and Rump. The leading bits of the two
    factors are so few that BLAS multiplies and adds them exactly, and the rest is small.
    """

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        # A product of two leading parts has twice these bits, and a sum of n adds log2(n) more.
        self.bits = (52 - len(matrix).bit_length()) // 2
        high = self._leading(matrix, np.abs(matrix).max(axis=0, initial=0))
        self.halves = np.hstack([high, matrix - high])
        self.sums = np.abs(matrix).sum(axis=0) * 2.0**-self.bits + np.abs(matrix - high).sum(axis=0)

    def times(
        self, left: Floats, size: float | None = None, spare: Floats | None = None
    ) -> Enclosure:
        """left @ matrix. `size` bounds the entries of `left`, and `spare` is room of its shape."""
        sizes = size or np.abs(left).max(axis=1, keepdims=True, initial=0)
        part = self._leading(left, sizes, spare)
        exact, rest = np.hsplit(part @ self.halves, 2)
        value = exact + (rest + np.subtract(left, part, out=part) @ self.matrix)
        small = (len(self.matrix) + 2) * power_of_two(sizes) * (sizes > 0) * self.sums
        return Enclosure(value, UNIT * (np.abs(value) + small))

    def _leading(self, values: Floats, sizes: Floats | float, out: Floats | None = None) -> Floats:
        """Adding a large number rounds to a multiple of 2^-bits times the size."""
        rounder = 1.5 * 2.0 ** (52 - self.bits) * power_of_two(sizes)
        leading = np.add(values, rounder, out=out)
        leading -= rounder
        return leading


def ratio(part: float | np.floating, whole: float | np.floating) -> float:
    """part / whole, where nothing is no share even of nothing."""
    if part == 0 or math.isinf(part):
        return float(part)
    return float(part / whole) if whole else np.inf
