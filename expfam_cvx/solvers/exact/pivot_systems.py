"""The matrix of a complementarity problem, held in FLINT's rationals, in germs or in float64."""

from functools import cached_property

import numpy as np
import scipy.linalg
from flint import fmpq, fmpq_mat, fmpz_mat

from expfam_cvx._support.arrays import Indices, Mask
from expfam_cvx.solvers.exact.arithmetic import Numbers, echelon, entries, product, solved
from expfam_cvx.solvers.exact.parametric_pivoting import System

NOISE = 1e-11
"""A pivot or a distance below this share is taken for zero. Floats only guess, so it may err."""
GRADIENT_NOISE = 2e-15
"""The same for gradients, which keep more digits, since a solve leaves small residuals."""


class RationalSystem(System):
    """M = matrix / denominator, in whole numbers, since sums of them need no common divisors."""

    def __init__(self, matrix: Numbers, denominator: int, is_capped: Mask) -> None:
        super().__init__(is_capped)
        self.matrix = matrix
        self.denominator = denominator

    def times(self, z: Numbers) -> Numbers:
        numerators, denominator = fmpq_mat(z.tolist()).numer_denom()
        return entries(self._whole * numerators) * fmpq(1, denominator * self.denominator)

    def solve(self, free: Indices, right: Numbers) -> Numbers:
        found = fmpq_mat(self._block(free)).solve(fmpq_mat(right.tolist()))
        return entries(found) * self.denominator

    def independent(self, candidates: Indices) -> Indices:
        # M and its transpose have one null space, so independent columns give an invertible block.
        return candidates[echelon(self.matrix[np.ix_(candidates, candidates)])[1]]

    def settle(self, slacks: Numbers, held: Mask, z: Numbers) -> Numbers:
        return slacks + fmpq(0)  # two Python ints would divide to a float

    @cached_property
    def _whole(self) -> fmpz_mat:
        return fmpz_mat(self.matrix.tolist())

    def _block(self, among: Indices) -> fmpz_mat:
        return fmpz_mat(self.matrix[np.ix_(among, among)].tolist())


class GermSystem(RationalSystem):
    """The same where M or the data have a letter in them."""

    def times(self, z: Numbers) -> Numbers:
        return product(self.matrix, z * fmpq(1, self.denominator))

    def solve(self, free: Indices, right: Numbers) -> Numbers:
        return solved(self.matrix[np.ix_(free, free)], right * self.denominator)


class FloatSystem(System):
    """M in float64, scaled so that no entry is much larger than 1."""

    dtype = float
    resolution = 10 * NOISE  # a value of t is a ratio of two noisy numbers

    def __init__(self, matrix: Numbers, is_capped: Mask) -> None:
        super().__init__(is_capped)
        self.matrix = matrix

    def times(self, z: Numbers) -> Numbers:
        return self.matrix @ z

    def solve(self, free: Indices, right: Numbers) -> Numbers:
        return np.linalg.solve(self.matrix[np.ix_(free, free)], right)

    def independent(self, candidates: Indices) -> Indices:
        block = self.matrix[np.ix_(candidates, candidates)]
        triangle, order = scipy.linalg.qr(block, mode="r", pivoting=True)
        return candidates[order[np.abs(triangle.diagonal()) > NOISE]]

    def settle(self, slacks: Numbers, held: Mask, z: Numbers) -> Numbers:
        size = np.abs(z)
        noise = np.where(
            held[:, :, None], GRADIENT_NOISE * size.sum(axis=0), NOISE * size.max(axis=0)
        )
        return np.where(np.abs(slacks) <= noise, 0.0, slacks)
