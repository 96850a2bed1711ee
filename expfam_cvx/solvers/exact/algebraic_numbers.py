"""The real roots of polynomials with rational coefficients, and the signs of polynomials there.

A root is named by its minimal polynomial and its rank among that one's real roots. So equality is a
comparison of names, and another polynomial vanishes there just if the minimal one divides it. What
is known not to be zero gets its sign from ever smaller balls, one of which must leave out zero.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, total_ordering
from itertools import count
from typing import Any

from flint import arb, arb_poly, ctx, fmpq_poly, fmpz_poly

FIRST_BITS = 64
"""The precision of the first ball. It is doubled until a sign shows."""
GRID = 7
"""Any base would do. Constants in code are seldom sevenths."""

Coefficients = tuple[int, ...]
"""Those of a polynomial in whole numbers, from the constant upwards."""


@total_ordering
@dataclass(frozen=True)
class Algebraic:
    """A real algebraic number. It can be compared with another, or with an infinity."""

    minimal: Coefficients
    rank: int = 0

    @classmethod
    def of(cls, fraction: Fraction) -> "Algebraic":
        return cls((-fraction.numerator, fraction.denominator))

    @cached_property
    def polynomial(self) -> fmpq_poly:
        return fmpq_poly(list(self.minimal))

    def sign_of(self, polynomial: fmpq_poly) -> int:
        """That of its value here."""
        rest = polynomial % self.polynomial
        if rest.is_constant():
            return int(rest[0] > 0) - int(rest[0] < 0)
        return _sign(lambda bits: arb_poly(rest)(self._ball(bits)))

    def near(self, distance: Fraction) -> Fraction:
        """A fraction that is nearer than that."""
        bits = FIRST_BITS
        while not self._ball(bits).rad() * distance.denominator < distance.numerator:
            bits *= 2
        mantissa, exponent = self._ball(bits).mid().man_exp()
        return int(mantissa) * Fraction(2) ** int(exponent)

    def __lt__(self, other: Any) -> bool:
        if not isinstance(other, Algebraic):
            return bool(other == math.inf)
        return self != other and _sign(lambda bits: self._ball(bits) - other._ball(bits)) < 0

    def _ball(self, bits: int) -> arb:
        return _balls(self.minimal, bits)[self.rank]


Place = Algebraic | float
"""A point of the real line, or one of its two ends, which are the only floats."""


def sign_beside(polynomial: fmpq_poly, place: Place, side: int) -> int:
    """Its sign just above a place if `side` is 1, and just below if it is -1."""
    if polynomial.is_zero():
        return 0
    if not isinstance(place, Algebraic):  # the highest term decides
        sign = 1 if polynomial.leading_coefficient() > 0 else -1
        return sign * (-side) ** int(polynomial.degree())
    # By Taylor's formula, the first derivative that does not vanish there decides.
    while not (sign := place.sign_of(polynomial)):
        polynomial = polynomial.derivative() * side
    return sign


def fraction_between(low: Place, high: Place) -> Fraction:
    """A short one, which is not whole, since code may well treat 0 or 1 apart.

    Ever finer grids are tried, and one must have a point between any two numbers.
    """
    for depth in count(1):
        step = Fraction(1, GRID**depth)
        if isinstance(low, Algebraic):
            found = (low.near(step) // step + 2) * step
        else:
            found = (high.near(step) // step - 1) * step if isinstance(high, Algebraic) else step
        if found.denominator > 1 and low < Algebraic.of(found) < high:
            break
    return found


def coefficients_of(polynomial: fmpq_poly) -> Coefficients:
    """Those of a positive multiple of it."""
    return tuple(map(int, polynomial.numer().coeffs()))


@lru_cache(maxsize=4096)
def real_roots(coefficients: Coefficients) -> tuple[Algebraic, ...]:
    """Each of them once, in no order."""
    _, factors = fmpz_poly(list(coefficients)).factor()
    minimals = [tuple(map(int, factor.coeffs())) for factor, _ in factors]
    return tuple(
        Algebraic(minimal, rank)
        for minimal in minimals
        for rank in range(len(_balls(minimal, FIRST_BITS)))
    )


@lru_cache(maxsize=4096)
def _balls(minimal: Coefficients, bits: int) -> tuple[arb, ...]:
    """FLINT isolates the real roots in rising order, and gives them an imaginary part of just 0."""
    with ctx.workprec(bits):
        roots: Any = fmpz_poly(list(minimal)).complex_roots()
    return tuple(root.real for root, _ in roots if root.imag.is_zero())


def _sign(enclosure: Callable[[int], arb]) -> int:
    """That of a number which is not zero, and can be enclosed at any precision."""
    bits = FIRST_BITS
    while True:
        with ctx.workprec(bits):
            ball = enclosure(bits)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        bits *= 2
