"""The two arithmetics that pivoting runs in: FLINT's rationals, and float64."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat

from expfam_cvx._support.arrays import Indices, Mask
from expfam_cvx.analysis.exact.pivoting import Numbers, System


class RationalSystem(System):
    """M = matrix / denominator, in whole numbers, since sums of them need no common divisors."""

    def __init__(self, matrix: Numbers, denominator: int, is_capped: Mask) -> None:
        super().__init__(matrix, is_capped)
        self._denominator = denominator

    def times(self, z: Numbers) -> Numbers:
        numerators, denominator = fmpq_mat(z.tolist()).numer_denom()
        return _entries(self._whole * numerators) * fmpq(1, denominator * self._denominator)

    def solve(self, free: Indices, right: Numbers) -> Numbers:
        found = fmpq_mat(self._block(free)).solve(fmpq_mat(right.tolist()))
        return _entries(found) * self._denominator

    def independent(self, candidates: Indices) -> Indices:
        # M and its transpose have one null space, so independent columns give an invertible block.
        echelon, _, rank = self._block(candidates).rref()
        return candidates[(_entries(echelon)[:rank] != 0).argmax(axis=1)]

    def settle(self, slacks: Numbers, held: Mask, z: Numbers) -> Numbers:
        return slacks + fmpq(0)  # two Python ints would divide to a float

    @cached_property
    def _whole(self) -> fmpz_mat:
        return fmpz_mat(self.matrix.tolist())

    def _block(self, among: Indices) -> fmpz_mat:
        return fmpz_mat(self.matrix[np.ix_(among, among)].tolist())


class FloatSystem(System):
    """M in float64, scaled so that no entry is much larger than 1."""

    resolution = 1e-10

    def times(self, z: Numbers) -> Numbers:
        return self.matrix @ z

    def solve(self, free: Indices, right: Numbers) -> Numbers:
        return np.linalg.solve(self.matrix[np.ix_(free, free)], right)

    def independent(self, candidates: Indices) -> Indices:
        block = self.matrix[np.ix_(candidates, candidates)]
        triangle, order = scipy.linalg.qr(block, mode="r", pivoting=True)
        return candidates[order[np.abs(triangle.diagonal()) > 1e-11]]

    def settle(self, slacks: Numbers, held: Mask, z: Numbers) -> Numbers:
        # A solve leaves small residuals, so gradients keep more digits than distances do.
        size = np.abs(z)
        noise = np.where(held[:, :, None], 2e-15 * size.sum(axis=0), 1e-11 * size.max(axis=0))
        return np.where(np.abs(slacks) <= noise, 0.0, slacks)


class _LongFraction(Fraction):
    """A Fraction that can be printed although Python refuses integers of thousands of digits."""

    def __str__(self) -> str:
        return str(fmpq(self.numerator, self.denominator))

    def __repr__(self) -> str:
        return f"Fraction({fmpz(self.numerator)}, {fmpz(self.denominator)})"


def as_fraction(number: Any) -> Fraction:
    """Any whole or rational number as a Fraction."""
    top, bottom = int(number.numerator), int(number.denominator)
    is_long = max(abs(top), bottom).bit_length() > 2000
    return (_LongFraction if is_long else Fraction)(top, bottom)


def as_fmpq(number: Any) -> fmpq:
    return fmpq(int(number.numerator), int(number.denominator))


as_fractions = np.frompyfunc(as_fraction, 1, 1)
as_fmpqs = np.frompyfunc(as_fmpq, 1, 1)


def product(left: Numbers, right: Numbers) -> Numbers:
    """left @ right for matrices of rationals, as fmpq."""
    return _entries(fmpq_mat(as_fmpqs(left).tolist()) * fmpq_mat(as_fmpqs(right).tolist()))


def whole(matrix: Numbers) -> tuple[Numbers, int]:
    """A matrix of rationals as Python's integers over one denominator."""
    denominator = math.lcm(*{int(number.denominator) for number in matrix.flat})
    return np.frompyfunc(int, 1, 1)(matrix * denominator), denominator


def is_semidefinite(symmetric: Numbers) -> bool:
    """No eigenvalue is negative if and only if the characteristic polynomial's signs alternate."""
    return all(term >= 0 for term in fmpz_mat((-whole(symmetric)[0]).tolist()).charpoly().coeffs())


def _entries(matrix: fmpq_mat | fmpz_mat) -> Numbers:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())
