"""Where the piecewise-linear path of the two-class soft margin bends.

The multipliers need not be unique, but theta is. So a breakpoint is defined by the margins alone:
it is a value at which some row moves between being inside, on and outside the margin.
Where the intercept has a range, a row is on the margin only if it is so for the whole range.

Between breakpoints the multipliers are linear in C (T. Hastie, S. Rosset, R. Tibshirani and J. Zhu,
"The entire regularization path for the support vector machine", JMLR 5, 2004). The path is followed
by solvers/exact/parametric_pivoting.py, which keeps the optimality conditions all along, and says
why it ends. In float64, the middle of each piece is certified, and if one fails, a rational kernel
is followed again in fractions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.rounding import BREAKDOWNS
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.sparsity.states import Move
from expfam_cvx.errors import InputError, KernelError, NotCertifiedError
from expfam_cvx.expansion import Point
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.certifying import certify
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpq, as_fraction
from expfam_cvx.solvers.exact.float_guesses import dual_guess, float_start
from expfam_cvx.solvers.exact.parametric_pivoting import (
    NoSolution,
    Piece,
    System,
    follow,
    solve_from,
)
from expfam_cvx.solvers.exact.pivot_systems import FloatSystem, RationalSystem
from expfam_cvx.solvers.exact.program_pivoting import bordered, conditions
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem, obstacle
from expfam_cvx.solvers.exact.typed_numbers import typed_number
from expfam_cvx.solvers.solving import solve

PLACES = ("inside", "on", "outside")
"""Where a row is, in the moves of a breakpoint. M < 1 is inside the margin."""

MOST_RATIONAL_ROWS = 100
"""On more rows fractions are slow, so floats are tried first."""
MOST_RATIONAL_BITS = 64
"""Fractions are tried first where the Hessian's entries are this short, and so stay readable."""
SAME_VALUE = 1e-12
"""A breakpoint within this share of a given value is that value, but for rounding."""
OVERSHOOT = Fraction(1, 1024)
"""The path is followed by this share beyond both ends, so that a bend at an end has two sides."""
LEAST_SHOWN = 1e-6
"""For the progress report, a path down to zero counts as ending at this share of its top."""


@dataclass(frozen=True)
class Breakpoint:
    """A bend in the path. `fraction` is its value exactly, if it was found in rationals."""

    value: float
    fraction: Fraction | None
    moves: tuple[Move, ...]


def require_linear_path(at: Callable[[Any], Problem], value: float, name: str) -> None:
    """Refuse all but a two-class hinge whose caps, and nothing else, grow with the parameter."""
    with quietly():  # solving shows whether a user's structure is that of the primal
        problem = at(value) if is_trusted(at(value).objective) else solve(at(value)).problem
    if posed(problem).loss.grows_into(posed(at(value / 2)).loss, 1 / 2):
        return
    raise InputError(
        f"Breakpoints are for the soft margin on two classes, along C. This is {problem!r} along "
        f"{name}. Leave breakpoints out, and give a list of values."
    )


def find_breakpoints(
    at: Callable[[Any], Problem], low: float, high: float, report: Callable[[str, float], object]
) -> tuple[Breakpoint, ...]:
    """The breakpoints from `low` to `high`, both included, of the problems `at` each value."""
    top = typed_number(high) * (1 + OVERSHOOT)
    bottom = typed_number(low) * (1 - OVERSHOOT)
    problem = at(top)
    failure = ""
    for system, data in _systems(problem):
        number: Any = float if system.resolution else as_fmpq
        # The path is followed downwards. With t = -value / top,
        # the caps are -t times their size at the top.
        line = np.zeros((*data.shape, 2), dtype=data.dtype)
        line[:2, :, 0] = data[:2]
        line[2, :, 1] = -data[2]
        first = number(Fraction(-1))
        last = -number(bottom / top)
        guess = dual_guess(RationalDual(RationalProblem(problem)), float_start(problem)[0])
        pieces = []
        try:
            for piece in follow(system, solve_from(system, guess, data).held, line, first, last):
                if system.resolution:
                    _check(piece, at, float(top), data)
                pieces.append((-piece.end * number(top), _places(piece, problem)))
                report("Breakpoints", _share(float(piece.end), float(last)))
        except (NoSolution, *BREAKDOWNS):
            failure = f"{float(pieces[-1][0] if pieces else high):.6g}"
            continue
        report("Breakpoints", 1.0)
        return tuple(_bends(pieces, posed(problem).rows, low, high))[::-1]
    raise NotCertifiedError(
        f"float64 cannot resolve the breakpoints near {failure}, where the points on the margin "
        "are almost dependent. Standardise X, or keep the path to smaller values."
    )


def _systems(problem: Problem) -> Iterator[tuple[System, Numbers]]:
    """The optimality conditions in each arithmetic that is worth trying, in order."""
    is_rational = obstacle(problem) is None
    if is_rational and len(posed(problem).rows) <= MOST_RATIONAL_ROWS:
        for system, data in _in_rationals(problem):
            if np.abs(system.matrix).max().bit_length() <= MOST_RATIONAL_BITS:
                yield system, data
    yield _in_floats(problem)
    if is_rational:
        yield from _in_rationals(problem)


def _in_rationals(problem: Problem) -> Iterator[tuple[RationalSystem, Numbers]]:
    try:
        dual = RationalDual(RationalProblem(problem))
        yield conditions(dual.one_sided, dual.hessian())
    except KernelError:  # a Gram matrix that is semidefinite only to within rounding
        return


def _in_floats(problem: Problem) -> tuple[System, Numbers]:
    """The multipliers are scaled up by the Hessian's size, which brings that to 1."""
    inner = posed(problem)
    loss = inner.loss
    m = len(inner.rows)
    require_memory(4 * 8 * m**2, f"The breakpoints of {m:,} points", "Leave breakpoints out.")
    hessian = inner.space.gram(np.arange(m)) * (loss.scale or 1)
    size = hessian.diagonal().max() or 1
    matrix = bordered(hessian / size, RationalDual(RationalProblem(problem)).one_sided.A.T)
    data = np.zeros((3, len(matrix)))
    data[0, :m] = -loss.threshold
    data[2, :m] = size * loss.caps[0][:, 0]
    return FloatSystem(matrix, data[2] > 0), data


def _check(piece: Piece, at: Callable[[Any], Problem], top: float, data: Numbers) -> None:
    """Hold the middle of a piece that was found in floats to the certificate."""
    t = (piece.start + piece.end) / 2
    problem = at(-t * top)
    z = piece.z @ [1, t]
    inner = posed(problem)
    loss = inner.loss
    m = len(inner.rows)
    a = loss.caps[0] * (z[:m] / (-t * data[2, :m]))[:, None]
    b = z[m:] if problem.intercept else np.zeros(2)
    point = Point.from_multipliers(inner.space, a, loss.scale or 1, b)
    if certify(problem, point).status == "uncertified":
        raise FloatingPointError("a piece of the path is not optimal")


def _places(piece: Piece, problem: Problem) -> Indices:
    """The sign of M - 1 within a piece. An intercept that has a range is taken inside it."""
    inner = posed(problem)
    m = len(inner.rows)
    t = (piece.start + piece.end) / 2
    is_positive = (piece.slacks[:, 0] + t * piece.slacks[:, 1] > 0).reshape(2, -1)[:, :m]
    held = piece.held[:, :m]
    is_outside, is_inside = is_positive & held
    can_fall, can_rise = is_positive & ~held
    places = is_outside.astype(int) - is_inside
    if not problem.intercept:
        return places
    y = 2 * inner.layout.own - 1
    is_on = places == 0
    for shift in (y, -y):  # what a higher intercept, and a lower one, does to each margin
        # A row can leave the margin outwards only from a = 0, and inwards only from its cap.
        if not (is_on & np.where(shift > 0, can_fall, can_rise)).any():
            return np.where(is_on, shift, places)
    return places


def _bends(
    pieces: list[tuple[Any, Indices]], rows: Indices, low: float, high: float
) -> Iterator[Breakpoint]:
    """From the lower end and the places of each piece, in falling order."""
    for (value, after), (_, before) in pairwise(pieces):
        moves = tuple(
            Move(int(rows[at]), PLACES[before[at] + 1], PLACES[after[at] + 1])
            for at in np.flatnonzero(before != after)
        )
        if moves and low * (1 - SAME_VALUE) <= float(value) <= high * (1 + SAME_VALUE):
            fraction = None if isinstance(value, float) else as_fraction(value)
            yield Breakpoint(float(value), fraction, moves)


def _share(t: float, last: float) -> float:
    """Breakpoints are about evenly spread in log C."""
    floor = -last or LEAST_SHOWN
    return float(np.log(max(-t, floor)) / np.log(floor))
