"""Between SymPy's expressions and our germs and places. Equal germs give equal expressions."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy
from flint import fmpq, fmpq_poly

from expfam_cvx.analysis.formulas.answers import Expression
from expfam_cvx.analysis.formulas.lettered_programs import Surd
from expfam_cvx.errors import InputError
from expfam_cvx.solvers.exact.algebraic_numbers import Algebraic, coefficients_of, real_roots
from expfam_cvx.solvers.exact.arithmetic import as_fmpq
from expfam_cvx.solvers.exact.germs import ONE, Germ, Letter, Place
from expfam_cvx.solvers.exact.typed_numbers import typed_number

MOST_DEGREE = 12
"""Of a formula that is given. Those of the answer have many times its degree."""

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
        return sympy.oo if value > 0 else -sympy.oo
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
                "coefficients. For a root, let the letter be the root; for an angle, the tangent "
                "of its half."
            )
        base = read(node.base)
        _require_low(name, _degree(base) * abs(node.exp.p))
        if node.exp < 0 and not _degree(base) and not base:
            raise InputError(f"{name} has {node}, which divides by zero.")
        return base**node.exp.p

    found = read(expression)
    _require_low(name, _degree(found))
    return Fraction(str(found)) if isinstance(found, Germ) and found.is_constant else found


def as_place(name: str, expression: Expression) -> Place:
    if expression in (sympy.oo, -sympy.oo):
        return float(expression)
    if not (expression.is_number and expression.is_real and expression.is_algebraic):
        raise InputError(f"{name} must be a fraction, a root or an infinity, not {expression}.")
    minimal = sympy.minimal_polynomial(expression, _X, polys=True)
    roots = real_roots(tuple(map(int, minimal.all_coeffs()[::-1])))
    return next(root for root in roots if (of_place(root) - expression).equals(0))


def of_place(place: Place) -> Expression:
    """A root of a quadratic has its square root. A higher one is named by its polynomial."""
    if not isinstance(place, Algebraic):
        return sympy.oo if place > 0 else -sympy.oo
    polynomial = sympy.Poly(place.minimal[::-1], _X)
    if polynomial.degree() == 2:
        c, b, a = map(sympy.Integer, place.minimal)
        return -b / (2 * a) + (2 * place.rank - 1) * sympy.sqrt(b**2 - 4 * a * c) / (2 * a)
    return sympy.rootof(polynomial, place.rank, radicals=True)


def formula(number: Any, symbol: Expression) -> Expression:
    """Of a fraction, a germ or a surd. A ratio comes in factors, and a polynomial in terms."""
    if isinstance(number, Surd):
        return formula(number.factor, symbol) * sympy.sqrt(formula(number.square, symbol))
    if isinstance(number, float):
        return of_place(number)
    top, bottom = _ratio(number)
    if bottom.is_one():
        return _polynomial(top, symbol)
    scale, factors = top.factor()
    divisor, divisors = bottom.factor()
    powers = [_polynomial(each, symbol) ** power for each, power in factors]
    powers += [_polynomial(each, symbol) ** -power for each, power in divisors]
    return sympy.Mul(_rational(scale / divisor), *powers)


def value_at(number: Any, place: Algebraic) -> Expression | None:
    """None at a pole. Equal values give equal expressions, but for surds that differ in form."""
    if isinstance(number, Surd):
        factor, square = (value_at(each, place) for each in (number.factor, number.square))
        return None if factor is None or square is None else factor * sympy.sqrt(square)
    if isinstance(number, float):
        return of_place(number)
    top, bottom = _ratio(number)
    common, inverse, _ = bottom.xgcd(place.polynomial)
    if not common.is_one():
        return None
    reduced = top * inverse % place.polynomial
    return (
        _rational(reduced[0])
        if reduced.is_constant()
        else _polynomial(reduced, of_place(place)).expand()
    )


def limit(number: Any, place: Place, side: int) -> Expression:
    """From above a place if `side` is 1, and from below if it is -1."""
    if isinstance(number, float):
        return of_place(number)
    if isinstance(number, Surd):
        top, bottom = _ratio(number.factor)
        square_top, square_bottom = _ratio(number.square)
        square = _limit(top**2 * square_top, bottom**2 * square_bottom, place, side)
        return _sign_beside(top * bottom, place, side) * sympy.sqrt(square)
    return _limit(*_ratio(number), place, side)


def _limit(top: fmpq_poly, bottom: fmpq_poly, place: Place, side: int) -> Expression:
    if isinstance(place, Algebraic):
        found = value_at(Germ(Letter("t", typed_number), top, bottom), place)
    elif top.degree() <= bottom.degree():
        found = _rational(top[bottom.degree()] / bottom.leading_coefficient())
    else:
        found = None
    return _sign_beside(top * bottom, place, side) * sympy.oo if found is None else found


def _sign_beside(polynomial: fmpq_poly, place: Place, side: int) -> int:
    """Below a place, t is above the opposite place in a mirror."""
    if side < 0:
        mirror = fmpq_poly([0, -1])
        polynomial = polynomial(mirror)
        if isinstance(place, Algebraic):
            place = sorted(real_roots(coefficients_of(place.polynomial(mirror))))[-1 - place.rank]
        else:
            place = -place
    letter = Letter("t", typed_number)
    letter.go(place, is_above=True)
    return letter.sign(polynomial)


def _ratio(number: Any) -> tuple[fmpq_poly, fmpq_poly]:
    if isinstance(number, Germ):
        return number.top, number.bottom
    return fmpq_poly(as_fmpq(number)), ONE


def _polynomial(polynomial: fmpq_poly, symbol: Expression) -> Expression:
    terms = enumerate(polynomial.coeffs())
    return sympy.Add(*(_rational(each) * symbol**power for power, each in terms))


def _rational(number: fmpq | Fraction) -> Expression:
    return sympy.Rational(int(number.numerator), int(number.denominator))


def _degree(number: Any) -> int:
    return max(int(each.degree()) for each in _ratio(number))


def _require_low(name: str, degree: int) -> None:
    if degree > MOST_DEGREE:
        raise InputError(f"{name} has a formula of degree {degree}, and {MOST_DEGREE} is the most.")
