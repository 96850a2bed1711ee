"""Between SymPy's expressions and our germs and places. Equal germs give equal expressions."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from flint import fmpq, fmpq_poly

from expfam_cvx.analysis.formulas.lettered_programs import Surd
from expfam_cvx.analysis.formulas.lettering import require_low
from expfam_cvx.analysis.formulas.pieces import Expression, Span
from expfam_cvx.errors import InputError
from expfam_cvx.solvers.exact.algebraic_numbers import Algebraic, Place, real_roots, sign_beside
from expfam_cvx.solvers.exact.arithmetic import as_fmpq, as_fraction
from expfam_cvx.solvers.exact.germs import ONE, Germ, Letter, degree_of, plain
from expfam_cvx.solvers.exact.typed_numbers import typed_number

REMEMBERED = 1024
"""SymPy builds slowly, and the same places and factors recur in the formulas of a few cells."""

_X = sympy.Symbol("x")


def as_expression(name: str, value: Any) -> Expression:
    """A user's number or expression, with the fraction that each float stands for."""
    if isinstance(value, Decimal) and value.is_finite():
        value = Fraction(value)
    if isinstance(value, sympy.Expr):
        floats = value.atoms(sympy.Float)
        return value.xreplace({each: as_expression(name, float(each)) for each in floats})
    # SymPy would run text as code.
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or math.isnan(value):
        raise InputError(f"{name} must hold numbers or SymPy expressions, not {value!r}.")
    if math.isinf(value):
        return sympy.oo if float(value) > 0 else -sympy.oo
    return _rational(typed_number(value))  # type: ignore[arg-type]


def as_germ(name: str, expression: Expression, symbol: Expression, letter: Letter) -> Any:
    """It is a Fraction if it does not have the letter."""
    if others := sorted(map(str, expression.free_symbols - {symbol})):
        cause = "another symbol of that name" if str(symbol) in others else ", ".join(others)
        raise InputError(f"{name} may have the letter {symbol} alone, but it has {cause}.")

    def read(node: Expression) -> Any:
        if node.is_Rational:
            return Fraction(node.p, node.q)
        if node == symbol:
            return Germ(letter, fmpq_poly([0, 1]))
        if node.is_Add or node.is_Mul:
            return (sum if node.is_Add else math.prod)(map(read, node.args))
        if not (node.is_Pow and node.exp.is_Integer):
            raise InputError(
                f"{name} has {node}, but must be a ratio of polynomials in {symbol}, with rational "
                "coefficients. For an angle, let the letter be the tangent of its half. Points "
                "with roots may have a rational Gram matrix, which Precomputed() takes."
            )
        base = read(node.base)
        require_low(name, degree_of(base) * abs(node.exp.p))
        if node.exp < 0 and not degree_of(base) and base == 0:
            raise InputError(f"{name} has {node}, which divides by zero.")
        return base**node.exp.p

    found = read(expression)
    require_low(name, degree_of(found))
    return found if degree_of(found) else as_fraction(plain(found))


def as_place(name: str, expression: Expression) -> Place:
    if expression in (sympy.oo, -sympy.oo):
        return float(expression)
    if not (expression.is_number and expression.is_real and expression.is_algebraic):
        raise InputError(f"{name} must be a fraction, a root or an infinity, not {expression}.")
    minimal = sympy.minimal_polynomial(expression, _X, polys=True)
    roots = real_roots(tuple(map(int, minimal.all_coeffs()[::-1])))
    return next(root for root in roots if (of_place(root) - expression).equals(0))


@lru_cache(maxsize=REMEMBERED)
def of_place(place: Place) -> Expression:
    """A root of a quadratic has its square root. A higher one is named by its polynomial."""
    if not isinstance(place, Algebraic):
        return sympy.oo if place > 0 else -sympy.oo
    if len(place.minimal) == 3:
        c, b, a = map(sympy.Integer, place.minimal)
        return -b / (2 * a) + (2 * place.rank - 1) * sympy.sqrt(b**2 - 4 * a * c) / (2 * a)
    return sympy.rootof(sympy.Poly(place.minimal[::-1], _X), place.rank, radicals=True)


@lru_cache(maxsize=REMEMBERED)
def condition(span: Span, symbol: Expression) -> Expression:
    if span.low == span.high:
        return sympy.Eq(symbol, span.low)
    bounds = []
    if span.low != -sympy.oo:
        bounds.append(symbol >= span.low if span.includes_low else symbol > span.low)
    if span.high != sympy.oo:
        bounds.append(symbol <= span.high if span.includes_high else symbol < span.high)
    return sympy.And(*bounds)


def formula(number: Any, symbol: Expression) -> Expression:
    """Of any number of a cell. A ratio comes in factors, and a polynomial in terms."""
    if isinstance(number, Surd):
        top, bottom = (_root(number.sign * each, symbol) for each in _ratio(number.square))
        return formula(number.factor, symbol) * top / bottom
    if number is None or isinstance(number, sympy.Expr):
        return number
    if isinstance(number, float):
        return of_place(number)
    top, bottom = _ratio(number)
    if bottom.is_one():
        return _polynomial(tuple(top.coeffs()), symbol)
    scale, factors = top.factor()
    divisor, divisors = bottom.factor()
    factors += [(each, -power) for each, power in divisors]
    powers = [_polynomial(tuple(each.coeffs()), symbol) ** power for each, power in factors]
    return sympy.Mul(_rational(scale / divisor), *powers)


def are_equal_at(place: Any, first: Any, second: Any) -> bool:
    """Whether both are finite at a place, and equal."""
    if any(each is None or isinstance(each, float) for each in (first, second)):
        return False
    top, bottom, sign = _squared(first)
    other_top, other_bottom, other_sign = _squared(second)
    if not place.sign_of(bottom * other_bottom) or place.sign_of(
        top * other_bottom - other_top * bottom
    ):
        return False
    return not place.sign_of(top) or place.sign_of(sign * other_sign) > 0


def value_at(number: Any, place: Any) -> Expression:
    """Where it has no pole."""
    if isinstance(number, Surd):
        return value_at(number.factor, place) * sympy.sqrt(value_at(number.square, place))
    if isinstance(number, float):
        return of_place(number)
    return _value(*_ratio(number), place)


def limit(number: Any, place: Place, side: int) -> Expression:
    """From above a place if `side` is 1, and from below if it is -1."""
    if isinstance(number, float):
        return of_place(number)
    if isinstance(number, Surd):
        top, bottom, sign = _squared(number)
        return sign_beside(sign, place, side) * sympy.sqrt(_limit(top, bottom, place, side))
    return _limit(*_ratio(number), place, side)


def _limit(top: fmpq_poly, bottom: fmpq_poly, place: Place, side: int) -> Expression:
    common = top.gcd(bottom)
    top //= common
    bottom //= common
    if isinstance(place, Algebraic):
        if place.sign_of(bottom):
            return _value(top, bottom, place)
    elif top.degree() <= bottom.degree():
        return _rational(top[bottom.degree()] / bottom.leading_coefficient())
    return sign_beside(top * bottom, place, side) * sympy.oo


def _value(top: fmpq_poly, bottom: fmpq_poly, place: Algebraic) -> Expression:
    """As a polynomial in the place, which has no root under a fraction's line."""
    _, inverse, _ = bottom.xgcd(place.polynomial)
    reduced = top * inverse % place.polynomial
    return _polynomial(tuple(reduced.coeffs()), of_place(place))


def _root(polynomial: fmpq_poly, symbol: Expression) -> Expression:
    """What stays under it has whole coefficients with no common factor."""
    content, rest = _polynomial(tuple(polynomial.coeffs()), symbol).as_content_primitive()
    return sympy.sqrt(content) * sympy.sqrt(rest)


def _squared(number: Any) -> tuple[fmpq_poly, fmpq_poly, fmpq_poly]:
    """The top and the bottom of its square, and a polynomial that has its sign."""
    surd = number if isinstance(number, Surd) else Surd(number)
    top, bottom = _ratio(surd.factor)
    square_top, square_bottom = _ratio(surd.square)
    return top**2 * square_top, bottom**2 * square_bottom, top * bottom


def _ratio(number: Any) -> tuple[fmpq_poly, fmpq_poly]:
    if isinstance(number, Germ):
        return number.top, number.bottom
    return fmpq_poly(as_fmpq(number)), ONE


@lru_cache(maxsize=REMEMBERED)
def _polynomial(coefficients: tuple[fmpq, ...], symbol: Expression) -> Expression:
    return sympy.Add(*(_rational(each) * symbol**power for power, each in enumerate(coefficients)))


def _rational(number: fmpq | Fraction) -> Expression:
    return sympy.Rational(int(number.numerator), int(number.denominator))
