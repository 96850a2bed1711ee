"""The optimum as formulas: on one piece of the range, on all of it, and at one value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices, Labels
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.named import Named
from expfam_cvx.analysis.formulas.changes import changed
from expfam_cvx.analysis.sparsity.states import Move
from expfam_cvx.problem import Problem

Expression = Any
"""One of SymPy's, which is not imported until there are formulas."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Answer:
    """Shaped like an `ExactSolution`, with SymPy expressions. Without an optimum, all are None."""

    value: Expression = None
    theta: Any = None
    """None unless the features are explicit."""
    intercept: Any = None
    rho: Expression = None
    primal_alpha: Any = None
    dual_alpha: Any = None
    norm: Expression = None
    geometric_margin: Expression = None
    radius: Expression = None
    intercept_range: Any = None
    """The least and the greatest of all optimal intercepts, as a last axis of length 2."""
    rho_range: Any = None
    variables: Named = field(default_factory=lambda: Named("variable"))
    multipliers: Named = field(default_factory=lambda: Named("constraint"))
    functions: tuple[Named, ...] = ()
    """With further points or functions, the "alpha", "theta" and "intercept" of each function."""
    not_unique: tuple[str, ...] = ()
    """What differs among the optima, such as "intercept" or "dual_alpha"."""

    def __repr__(self) -> str:
        return f"<Answer: {'no optimum' if self.value is None else f'value {self.value}'}>"


def squared_radii(ball: Answer) -> Any:
    """The least and the greatest of all optimal R^2 = |c|^2 - 2 rho.

    At nu = 1, rho may grow without end, but no radius is below 0.
    """
    import sympy

    ends = ball.rho_range[::-1]
    squares = (sympy.S.Zero if rho.is_infinite else ball.norm**2 - 2 * rho for rho in ends)
    return np.array([each.factor() for each in squares])


@dataclass(frozen=True, kw_only=True)
class Span:
    """An interval of the letter. It may be a single value, and its ends may be infinite."""

    low: Expression
    high: Expression
    includes_low: bool
    includes_high: bool

    def __contains__(self, value: Any) -> bool:
        is_above = value >= self.low if self.includes_low else value > self.low
        is_below = value <= self.high if self.includes_high else value < self.high
        return bool(is_above and is_below)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Piece(Span, Answer):
    """A span with one formula for the value and for theta, and one set of support vectors.

    What is not unique may need cases of its own within the piece, and is then a `Piecewise`.
    `support`, `states` and `not_unique` hold but for single values, such as the two ends.
    `Formulas.at` has the multipliers there, and what is not unique.
    """

    status: str
    """"optimal", or else why there is no optimum: "infeasible" or "unbounded"."""
    support: Indices | None = None
    """The rows that have a non-zero multiplier at some optimum, as they have in `dual_alpha`."""
    states: Labels | None = None
    """Shaped like `dual_alpha`: "inactive", "free", or "bound" if on its cap at every optimum."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        answer = self.status if self.value is None else f"value {self.value}"
        return f"<Piece from {self.low} to {self.high}: {answer}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Formulas(Tabular, Answer):
    """The proved optimum along a letter. Its own `value`, `theta` and so on cover the whole range.

    Each is a `Piecewise` if it needs cases, and is NaN where there is no optimum.
    """

    problem: Problem
    """As it was given, before the changes."""
    symbol: Expression
    changes: Mapping[str, Any]
    """What was asked for, in SymPy's numbers."""
    pieces: tuple[Piece, ...]
    breakpoints: tuple[Expression, ...]
    """Where two pieces meet."""
    moves: tuple[tuple[Move, ...], ...]
    """For each breakpoint, the multipliers whose state just above it is not that just below."""
    limits: tuple[Answer, Answer]
    """As the letter nears the low end of its range, and the high end. They may be infinite."""
    _cells: tuple[Piece, ...]
    """The finest pieces, whose formulas have no cases."""
    _samples: tuple[Fraction, ...]
    """Two values of the letter or more, among which a statement takes each of its branches."""

    def at(self, value: Any) -> Answer:
        """The exact numbers at one value of the letter. A float is read as `exact` reads it."""
        from expfam_cvx.analysis.formulas.cases import answer_at

        return answer_at(self, value)

    def problem_at(self, value: Any) -> Problem:
        """The problem with one value of the letter put in, to be solved or drawn."""
        from expfam_cvx.analysis.formulas.cases import changes_at

        return changed(self.problem, changes_at(self, value))

    def cases(self, pick: Callable[[Answer], Any]) -> list[tuple[Span, Expression]]:
        """One number's formulas, each with its span, as for `lambda answer: answer.theta[0]`.

        The formula is None where there is no optimum.
        """
        formulas = [None if cell.value is None else pick(cell) for cell in self._cells]
        return runs(self._cells, formulas)

    def __repr__(self) -> str:
        count = len(self.pieces)
        pieces = f"{count} piece{'s' * (count > 1)}"
        return f"<Formulas of {self.problem.objective!r} in {self.symbol}: {pieces}>"


def runs(spans: Sequence[Span], formulas: list[Any]) -> list[tuple[Span, Any]]:
    """Neighbouring spans that have the same formula, joined."""
    found = []
    for formula, run in groupby(zip(spans, formulas, strict=True), key=lambda pair: pair[1]):
        found.append((joined([span for span, _ in run]), formula))
    return found


def joined(spans: Sequence[Span]) -> Span:
    first = spans[0]
    last = spans[-1]
    return Span(
        low=first.low,
        high=last.high,
        includes_low=first.includes_low,
        includes_high=last.includes_high,
    )
