"""Raise the working precision until the digits are proved, and round the balls to Decimals.

Work starts at twice the bits that were asked for, since a search trusts only half of them. The
precision then doubles until every ball is narrow enough, or has risen `MOST_RISE` times over, and
then nothing is claimed. Balls cannot prove a tie, so a rational problem goes over to fractions.
"""

import decimal
import math
from decimal import Decimal

import numpy as np
from flint import arb

from expfam_cvx._support.inputs import check_count
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError, NotCertifiedError, TooLargeError
from expfam_cvx.kernels import balls
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.solvers.exact.digits.ball_algebra import Unproved
from expfam_cvx.solvers.exact.digits.likelihood import Likelihood, Posterior
from expfam_cvx.solvers.exact.digits.no_prior import NoPrior
from expfam_cvx.solvers.exact.digits.quadratic_dual import QuadraticDual
from expfam_cvx.solvers.exact.exact_solution import (
    ExactSolution,
    Fields,
    converted,
    solution_of,
    with_geometry,
)
from expfam_cvx.solvers.exact.rational_problem import has_rational_kernel

MOST_DIGITS = 10_000
"""A limit that was merely chosen, to refuse a slip of the finger before hours of work."""
MOST_MULTIPLIERS = 5_000
"""The time grows with their cube, and is then hours."""
LEAST_BITS = 256
"""Fewer would save little, since the time then goes to Python and not to the digits."""
PATIENCE = 4
"""A ball that holds zero is accepted only once the precision has risen by this factor."""
MOST_RISE = 32
"""Five doublings. A proof that still fails is taken to fail for a reason other than precision."""
GUARD_BITS = 12
"""They leave a ball so narrow that its rounding is within 0.501 units of the last place."""
BITS_PER_DIGIT = math.log2(10)
LAST_PLACE_BITS = 3
"""A ball with fewer bits than this to spare cannot be given to one unit in the last place."""
SPARE_DIGITS = 5
"""A midpoint is written out with so many more digits, from which the Decimal is rounded."""
MATRICES_HELD = 4
BYTES_PER_BALL = 100
"""Rough allowances: a few matrices are held, and an entry is a Python object and its digits."""


def in_balls(problem: Problem, digits: int) -> Fields:
    """The optimum of a closed form, in fractions or in balls that are narrow enough."""
    wanted = math.ceil(digits * BITS_PER_DIGIT) + GUARD_BITS
    first = max(2 * wanted, LEAST_BITS)
    method = _method(problem, first)
    bits = first
    ties = None
    while bits <= MOST_RISE * first:
        with balls.precision(bits):
            is_patient = bits >= PATIENCE * first
            wants_fractions = is_patient or ties is not None
            if wants_fractions and isinstance(method, QuadraticDual) and method.data.is_rational:
                return method.in_fractions()
            try:
                fields = method.in_balls()
                if all(_is_sharp(ball, wanted, is_patient) for ball in _balls(fields)):
                    return fields
            except Unproved as doubt:
                ties = doubt.rows if len(doubt.rows) else None
            except (ZeroDivisionError, FloatingPointError):
                pass  # a matrix is singular at this precision, or the pivots cannot settle
        bits *= 2
    cause = "The Gram matrix may be singular in a way that no precision can show."
    if ties is not None:
        rows = method.data.rows[ties]
        cause = (
            f"The multipliers of {TEXTBOOK.points(rows)} are tied, and can "
            "be proved neither on their bounds nor off them."
        )
    raise NotCertifiedError(f"No digits could be proved with {bits // 2:,} bits. {cause}")


def check_digits(digits: int) -> None:
    check_count("digits", digits)
    if digits > MOST_DIGITS:
        raise InputError(f"digits must be at most {MOST_DIGITS:,}, not {digits}.")


def in_decimals(problem: Problem, fields: Fields, digits: int) -> ExactSolution:
    """The answer from narrow balls or fractions, with a warning if its support is in doubt."""
    # The roots and quotients of the geometry get 4 bits for each digit, and a word to spare.
    with balls.precision(max(4 * digits + 64, LEAST_BITS)):
        fields = with_geometry(
            problem, fields, lambda x: balls.as_ball(x).nonnegative_part().sqrt()
        )
        numbers = converted(fields, lambda number: _decimal(balls.as_ball(number), digits))
    is_open = np.frompyfunc(lambda a: not (a == 0 or a != 0), 1, 1)(fields["dual_alpha"])
    undecided = np.flatnonzero(is_open.astype(bool).reshape(len(problem.X), -1).any(axis=1))
    if len(undecided):
        warn(
            f"A multiplier of {TEXTBOOK.points(undecided)} is proved tiny, but neither zero nor "
            "non-zero. It is given as 0 with an exponent that bounds it."
        )
    return solution_of(problem, numbers, digits=digits, undecided=tuple(undecided.tolist()))


def _method(problem: Problem, bits: int) -> QuadraticDual | Likelihood:
    """What cannot be done is refused here, before any long work."""
    inner = posed(problem)
    loss = inner.loss
    m, rivals = inner.layout.shape
    if not (has_rational_kernel(problem) or balls.is_standard(inner.base_kernel)):
        raise InputError(
            f"The kernel {problem.kernel!r} is known only to float64's digits. Use built-in "
            "kernels, or give its values with Precomputed(), which are then taken as exact."
        )
    if m * rivals > MOST_MULTIPLIERS:
        raise TooLargeError(
            f"digits takes up to {MOST_MULTIPLIERS:,} multipliers, one for each point and rival "
            f"label, but there are {m * rivals:,}. Use solve, or fewer points."
        )
    n_entries = max(m * rivals, len(inner.sample.patterns)) ** 2
    n_bytes = MATRICES_HELD * (BYTES_PER_BALL + bits / 8) * n_entries
    require_memory(n_bytes, f"Working to {bits:,} bits on {m:,} points", "Ask for fewer digits.")
    if not loss.is_likelihood:
        return QuadraticDual(problem)
    return NoPrior(problem) if loss.scale is None else Posterior(problem)


def _balls(fields: Fields) -> list[arb]:
    arrays = (np.array(values, dtype=object) for values in fields.values())
    return [number for array in arrays for number in array.flat if isinstance(number, arb)]


def _is_sharp(ball: arb, bits: int, may_be_zero: bool) -> bool:
    """A ball around zero has no significant digits, so it must be tiny instead."""
    if ball.rel_accuracy_bits() >= bits:
        return True
    return may_be_zero and ball.contains(0) and ball.rad() < arb(2) ** (-2 * bits)


def _decimal(ball: arb, digits: int) -> Decimal:
    """Within one unit of its last place. For a ball that holds zero, that is 0E-n."""
    if ball.is_zero():
        return Decimal(0)
    if ball.rel_accuracy_bits() < digits * BITS_PER_DIGIT + LAST_PLACE_BITS:
        ball = ball.union(0)  # a distance that all but cancels
    middle, radius, exponent = ball.mid_rad_10exp(digits + SPARE_DIGITS)
    size = int(exponent) + len(str(abs(middle) + radius))
    if ball.contains(0) or size <= decimal.MIN_EMIN:
        return Decimal(f"0E{max(size, decimal.MIN_EMIN)}")
    context = decimal.Context(digits, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX)
    return context.create_decimal(f"{middle}E{exponent}")
