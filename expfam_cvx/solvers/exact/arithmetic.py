"""Fractions as Python's `Fraction` and as FLINT's `fmpq`, and linear algebra on arrays of them.

A germ counts as either kind of fraction, and a table that has one goes to `elimination`.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat, nmod_mat

from expfam_cvx._support.arrays import Indices
from expfam_cvx.certificate.exact_kkt import Numbers as Numbers
from expfam_cvx.solvers.exact.elimination import has_no_negative_pivot, reduced_rows, sparse_product
from expfam_cvx.solvers.exact.germs import Germ, letter_of

LONG_BITS = 2000
"""About 600 digits. Python's limit on printing integers cannot be set below 640."""
WORD_SIZED = range(2**62, 2**63)
"""Where primes are taken from. They fit in a machine word, and hardly ever divide a minor."""


class Whole(NamedTuple):
    """An array of fractions, as Python's integers over one denominator."""

    numerators: Numbers
    denominator: int

    def over(self, multiple: int) -> Numbers:
        """The numerators that go with a multiple of the denominator."""
        factor = multiple // self.denominator
        return self.numerators if factor == 1 else self.numerators * factor


class _LongFraction(Fraction):
    """A Fraction that can be printed although Python refuses integers of thousands of digits."""

    def __str__(self) -> str:
        return str(fmpq(self.numerator, self.denominator))

    def __repr__(self) -> str:
        return f"Fraction({fmpz(self.numerator)}, {fmpz(self.denominator)})"


def as_fraction(number: Any) -> Any:
    """Any whole or rational number as a Fraction."""
    if type(number) is Germ:
        return number
    top = int(number.numerator)
    bottom = int(number.denominator)
    is_long = max(abs(top), bottom).bit_length() > LONG_BITS
    return (_LongFraction if is_long else Fraction)(top, bottom)


def as_fmpq(number: Any) -> Any:
    return number if type(number) is Germ else fmpq(int(number.numerator), int(number.denominator))


as_fractions = np.frompyfunc(as_fraction, 1, 1)
as_fmpqs = np.frompyfunc(as_fmpq, 1, 1)


def product(left: Numbers, right: Numbers) -> Numbers:
    """left @ right for matrices of rationals, as fmpq."""
    if letter_of(left, right):
        return sparse_product(_in_fmpq(left), _in_fmpq(right))
    return entries(as_matrix(left) * as_matrix(right))


def times(matrix: Numbers, vector: Numbers) -> Numbers:
    """Likewise for a vector."""
    return product(matrix, vector[:, None])[:, 0]


def whole(matrix: Numbers) -> Whole:
    if np.issubdtype(matrix.dtype, np.integer) or letter_of(matrix):
        return Whole(matrix.astype(object), 1)
    denominator = math.lcm(*{int(number.denominator) for number in matrix.flat})
    return Whole(np.frompyfunc(int, 1, 1)(matrix * denominator), denominator)


def echelon(table: Numbers) -> tuple[Numbers, Indices]:
    """The non-zero rows of the reduced row echelon form, and the first independent columns."""
    if letter_of(table):
        return reduced_rows(table)
    reduced, rank = as_matrix(table).rref()
    rows = entries(reduced)[:rank]
    pivots = rows.astype(bool).argmax(axis=1) if rank else np.zeros(0, dtype=int)
    return rows, pivots


def null_space(equations: Numbers) -> Numbers:
    """A basis, as rows."""
    reduced, pivots = echelon(equations)
    free = np.setdiff1d(np.arange(equations.shape[1]), pivots)
    basis = np.eye(equations.shape[1], dtype=int)[free].astype(object)
    basis[:, pivots] = -reduced[:, free].T
    return basis


def independent_rows(table: Numbers) -> Indices:
    """A basis of the rows. Those that are independent modulo a prime are so in fractions too.

    A prime can only lose rank, and only one that divides a minor does. So primes are tried until
    one has the true rank, which costs an exact elimination only if the first finds less than full.
    """
    if letter_of(table):
        return reduced_rows(table.T)[1]
    matrix = fmpz_mat(whole(table.T).numerators.tolist())
    rank = None
    for prime in filter(fmpz.is_prime, map(fmpz, WORD_SIZED)):
        reduced, found = nmod_mat(matrix, int(prime)).rref()
        if rank is None:
            tall = matrix if matrix.nrows() >= matrix.ncols() else matrix.transpose()
            rank = found if found == min(table.shape) else tall.rref()[2]
        if found == rank:
            break
    rows = np.array(list(map(int, reduced.entries()))).reshape(-1, len(table))[:rank]
    return (rows != 0).argmax(axis=1)


def least_norm(matrix: Numbers, right: Numbers) -> Numbers:
    """The shortest solution of matrix @ x = right, for each column of a `right` that has one."""
    at = independent_rows(matrix)
    return product(matrix[at].T, solved(product(matrix[at], matrix[at].T), right[at]))


def solved(invertible: Numbers, right: Numbers) -> Numbers:
    """The x with invertible @ x = right."""
    if letter_of(invertible, right):
        return reduced_rows(np.hstack([invertible, right]))[0][:, len(invertible) :]
    return entries(as_matrix(invertible).solve(as_matrix(right)))


def is_semidefinite(symmetric: Numbers) -> bool:
    """No eigenvalue is negative if and only if the characteristic polynomial's signs alternate."""
    if letter_of(symmetric):
        return has_no_negative_pivot(symmetric)
    negated = fmpz_mat((-whole(symmetric).numerators).tolist())
    return all(term >= 0 for term in negated.charpoly().coeffs())


def as_matrix(table: Numbers) -> fmpq_mat:
    return fmpq_mat(len(table), table.shape[1], _in_fmpq(table).ravel().tolist())


def entries(matrix: fmpq_mat | fmpz_mat) -> Numbers:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def _in_fmpq(table: Numbers) -> Numbers:
    """With no Fraction, since those cannot be mixed with fmpq."""
    table = table.astype(object, copy=False)
    return table if set(map(type, table.flat)) <= {int, fmpq, Germ} else as_fmpqs(table)
