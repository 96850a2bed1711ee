"""Numbers with a letter t in them: rational functions, ordered by their values near one place.

Just above any real place, and as t comes up from minus infinity, each rational function has one
sign. That makes them an ordered field (Bochnak, Coste and Roy, Real Algebraic Geometry, 1998,
section 1.1), so code that was written for fractions runs on these *germs* as it is.

Such code learns about t only by asking for signs, and the `Letter` notes each polynomial that it
asks about. Up to the next root of any of them, the *horizon*, every answer would be the same, and
so would the run. A check that passes on germs has thus passed for every t up to the horizon.

The letter can also be put *at* a place, where germs are compared by their values. A term that is
zero there may then be dropped, so what is computed at a place holds nowhere else.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_poly, fmpz

from expfam_cvx.certificate.exact_kkt import Numbers
from expfam_cvx.solvers.exact.algebraic_numbers import (
    Algebraic,
    Coefficients,
    Place,
    coefficients_of,
    real_roots,
    sign_beside,
)

ONE = fmpq_poly(1)


class Letter:
    """Where t is, and what has been asked about it there."""

    def __init__(self, name: str, read: Callable[[float], Any]) -> None:
        self.name = name
        self.read = read
        """Gives the fraction that a float stands for."""
        self.as_float: Callable[[Germ], float] | None = None
        """Answers float(germ), for whoever can account for what then becomes of the float."""
        self._is_watched = True
        self.go(-math.inf, is_above=True)

    def go(self, place: Place, *, is_above: bool) -> None:
        """Put t at a place, or just above it, with nothing asked yet."""
        self.place = place
        self.is_above = is_above
        self.asked: dict[Coefficients, int] = {}

    @property
    def horizon(self) -> Place:
        roots = {root for polynomial in self.asked for root in real_roots(polynomial)}
        return min((root for root in roots if root > self.place), default=math.inf)

    def sign(self, polynomial: fmpq_poly) -> int:
        if polynomial.is_constant():
            return int(polynomial[0] > 0) - int(polynomial[0] < 0)
        if self.is_above:
            sign = sign_beside(polynomial, self.place, 1)
        else:
            assert isinstance(self.place, Algebraic)
            sign = self.place.sign_of(polynomial)
        if self._is_watched:
            self.asked[coefficients_of(polynomial)] = sign
        return sign

    def vanishes(self, polynomial: fmpq_poly) -> bool:
        if self.is_above and not self._is_watched:  # the sign is not needed
            return polynomial.is_zero()
        return self.sign(polynomial) == 0

    def agrees(self, asked: dict[Coefficients, int]) -> bool:
        """Whether questions from another place have the same answers here. They are asked anew."""
        return all(self.sign(fmpq_poly(list(each))) == sign for each, sign in asked.items())

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """For a search, whose result is checked afterwards. Its questions set no horizon."""
        was_watched = self._is_watched
        self._is_watched = False
        try:
            yield
        finally:
            self._is_watched = was_watched


def _on_germs(method: Callable[[Germ, Germ], Any]) -> Callable[[Germ, Any], Any]:
    """An operator that takes any real number too, and leaves arrays and cvxpy to themselves."""

    def operator(self: Germ, other: Any) -> Any:
        if type(other) is not Germ:
            if not isinstance(other, int | fmpq | fmpz):
                if not isinstance(other, numbers.Real):
                    return NotImplemented
                exactly = self.letter.read(other)  # type: ignore[arg-type]
                other = fmpq(exactly.numerator, exactly.denominator)
            other = Germ(self.letter, fmpq_poly(other))
        return method(self, other)

    return operator


class Germ:
    """top / bottom in lowest terms, where the bottom's highest coefficient is 1."""

    __slots__ = ("bottom", "letter", "top")

    def __init__(self, letter: Letter, top: fmpq_poly, bottom: fmpq_poly = ONE) -> None:
        if not bottom.is_one():
            common = top.gcd(bottom) * bottom.leading_coefficient()
            top = top // common
            bottom = bottom // common
        self.letter = letter
        self.top = top
        self.bottom = bottom

    @property
    def is_constant(self) -> bool:
        return self.degree == 0

    @property
    def degree(self) -> int:
        return int(max(self.top.degree(), self.bottom.degree()))

    def without_squares(self) -> tuple[Germ, Germ]:
        """g and h such that this is g² h, and no square divides the top or the bottom of h."""
        top, top_rest = _without_squares(self.top)
        bottom, bottom_rest = _without_squares(self.bottom)
        return Germ(self.letter, top, bottom), Germ(self.letter, top_rest, bottom_rest)

    def require_finite(self) -> None:
        if self.letter.vanishes(self.bottom):
            raise ZeroDivisionError(f"{self} has a pole")

    def sign(self) -> int:
        self.require_finite()
        return self.letter.sign(self.top) * self.letter.sign(self.bottom)

    def __bool__(self) -> bool:
        self.require_finite()
        return not self.letter.vanishes(self.top)

    def __neg__(self) -> Germ:
        return Germ(self.letter, -self.top, self.bottom)

    def __pos__(self) -> Germ:
        return self

    def __abs__(self) -> Germ:
        return self * self.sign()

    @_on_germs
    def __add__(self, other: Germ) -> Germ:
        if other.top.is_zero():
            return self
        if self.bottom == other.bottom:
            return Germ(self.letter, self.top + other.top, self.bottom)
        top = self.top * other.bottom + other.top * self.bottom
        return Germ(self.letter, top, self.bottom * other.bottom)

    @_on_germs
    def __mul__(self, other: Germ) -> Germ:
        if other.top.is_zero():
            return other
        return Germ(self.letter, self.top * other.top, self.bottom * other.bottom)

    @_on_germs
    def __truediv__(self, other: Germ) -> Germ:
        if not other:
            raise ZeroDivisionError(f"{self} is divided by zero")
        return Germ(self.letter, self.top * other.bottom, self.bottom * other.top)

    @_on_germs
    def __pow__(self, other: Germ) -> Germ:
        if not (other.is_constant and other.top[0].denominator == 1):
            raise TypeError(f"({self})**({other}) is not a rational function")
        power = int(other.top[0].numerator)
        raised = Germ(self.letter, self.top ** abs(power), self.bottom ** abs(power))
        return raised if power >= 0 else 1 / raised

    __radd__ = __add__
    __rmul__ = __mul__
    __sub__ = _on_germs(lambda self, other: self + -other)
    __rsub__ = _on_germs(lambda self, other: other + -self)
    __rtruediv__ = _on_germs(lambda self, other: other / self)

    def _compared(self, other: Any) -> Any:
        """The sign of self - other."""
        if isinstance(other, float) and math.isinf(other):
            return -1 if other > 0 else 1
        return (self - other).sign()

    def __lt__(self, other: Any) -> Any:
        return self._compared(other) < 0 if _is_number(other) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return self._compared(other) <= 0 if _is_number(other) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return self._compared(other) > 0 if _is_number(other) else NotImplemented

    def __ge__(self, other: Any) -> Any:
        return self._compared(other) >= 0 if _is_number(other) else NotImplemented

    def __eq__(self, other: Any) -> Any:
        return self._compared(other) == 0 if _is_number(other) else NotImplemented

    __hash__ = None  # type: ignore[assignment]  # a set would compare it without asking

    def __float__(self) -> float:
        if self.is_constant:
            return float(self.top[0])
        if self.letter.as_float is None:
            raise TypeError(f"{self} is a formula, and a number is needed")
        return self.letter.as_float(self)

    def __repr__(self) -> str:
        """The same for two germs just if they are one function. Unlike ==, this asks nothing."""
        top, bottom = (each.str(var=self.letter.name) for each in (self.top, self.bottom))
        return top if self.bottom.is_one() else f"({top})/({bottom})"


numbers.Real.register(Germ)


def letter_of(*tables: Numbers) -> Letter | None:
    """That of any germs among their entries."""
    for table in tables:
        if table.dtype == object and Germ in map(type, table.flat):
            return next(each.letter for each in table.flat if type(each) is Germ)
    return None


def searching(*tables: Numbers) -> AbstractContextManager[None]:
    """Leaves unwatched the letter of these tables, if they have one."""
    letter = letter_of(*tables)
    return nullcontext() if letter is None else letter.unwatched()


def finite(table: Numbers) -> Numbers:
    """What a search has found. It holds only as far as the next pole, which is hereby noted."""
    for each in table.flat:
        if type(each) is Germ:
            each.require_finite()
    return table


def watch(*numbers: Any) -> None:
    """Note that a result holds only while these keep their signs."""
    for each in numbers:
        if type(each) is Germ:
            each.sign()


def evaluated(number: Any, value: Fraction) -> Fraction:
    """A germ at a value of its letter. Any other number stays as it is."""
    if type(number) is not Germ:
        return number
    there = fmpq(value.numerator, value.denominator)
    ratio = number.top(there) / number.bottom(there)
    return Fraction(int(ratio.numerator), int(ratio.denominator))


def least(values: Numbers) -> Any:
    """Their minimum. The order among the others sets no horizon."""
    with searching(values):
        found = values.min()
    watch(*(values - found))
    return found


def degree_of(table: Any) -> int:
    """The highest among its entries. It is 0 just if they do not depend on the letter."""
    return max((each.degree for each in np.ravel(table) if type(each) is Germ), default=0)


def plain(table: Numbers) -> Numbers:
    """With fractions, which are many times quicker, for the germs that are constant."""
    return _plain(table)


_plain = np.frompyfunc(lambda x: x.top[0] if type(x) is Germ and x.is_constant else x, 1, 1)


def _without_squares(polynomial: fmpq_poly) -> tuple[fmpq_poly, fmpq_poly]:
    _, factors = polynomial.factor_squarefree()
    root = math.prod((factor ** (power // 2) for factor, power in factors), start=ONE)
    return root, polynomial // root**2


def _is_number(other: object) -> bool:
    return isinstance(other, Germ | int | fmpq | fmpz | numbers.Real)
