"""What follows, in fractions, when a small problem is solved without each of its points in turn.

Under a normal prior θ is unique, but the intercepts and rho may range over intervals. An answer
that would depend on a choice among them is refused.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.warning import quietly
from expfam_cvx.errors import InputError, NoOptimumError
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpqs, as_fractions
from expfam_cvx.solvers.exact.ranges import exact_ends
from expfam_cvx.solvers.exact.rational_problem import RationalProblem


class NoOneAnswer(InputError):
    """A question has no answer, or several, on these very points. On others it may have one."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The optimum of the whole problem, and that of the problem without one row."""

    row: int
    whole: ExactSolution
    rest: ExactSolution

    @property
    def held_out(self) -> Fraction:
        """The row's least margin, or in a regression its residual."""
        problem = self.whole.problem
        assert problem.y is not None
        if problem.classes is None:
            return _targets(problem)[self.row] - self.rest.margins[self.row]
        return min(self._margins)

    @cached_property
    def error(self) -> Fraction:
        """The squared residual; or 1 for a mistake or a tie, and else 0."""
        falls, rises = self._moves
        if self.whole.classes is None:
            if falls.any() or rises.any():
                raise self._open("b is not unique, and so neither is the point's residual")
            return self.held_out**2
        may_be_wrong = min(self._margins + falls) <= 0
        must_be_wrong = min(self._margins + rises) <= 0
        if may_be_wrong and not must_be_wrong:
            raise self._open("b is not unique, and its choice may decide the point's label")
        return Fraction(must_be_wrong)

    @cached_property
    def changes_nothing(self) -> bool:
        """Whether both problems have the same optimal θ, intercepts and rho."""
        if not _have_one_theta(self.whole, self.rest):
            return False
        before = exact_ends(self.whole)
        if np.array_equal(before, self._ends):
            return True
        lowest = np.maximum(before[:, 0], self._ends[:, 0])
        highest = np.minimum(before[:, 1], self._ends[:, 1])
        if np.all(lowest <= highest):
            raise self._open("the optimum may stay optimal, but other intercepts are optimal too")
        return False

    @cached_property
    def _ends(self) -> Numbers:
        return exact_ends(self.rest)

    @property
    def _is_own(self) -> Any:
        problem = self.whole.problem
        assert problem.y is not None
        return problem.classes == problem.y[self.row]

    @property
    def _margins(self) -> Numbers:
        """The row's, against each rival."""
        margins = self.rest.margins[self.row]
        return margins[~self._is_own] if np.ndim(margins) else np.array([margins])

    @property
    def _moves(self) -> tuple[Numbers, Numbers]:
        """Bounds on how far other optimal intercepts could lower and raise each of those."""
        down, up = self._ends[:-1].T - self.rest.intercept
        if self.whole.classes is None:
            return down, up
        own = self._is_own
        if posed(self.whole.problem).layout.is_flat:
            return (down[:1], up[:1]) if own[1] else (-up[:1], -down[:1])
        return down[own] - up[~own], up[own] - down[~own]

    def _open(self, why: str) -> NoOneAnswer:
        return NoOneAnswer(f"Without point {self.row + 1}, {why}.")


def folds_of(whole: ExactSolution) -> list[Fold]:
    """One for each row."""
    problem = whole.problem
    if not is_trusted(problem.objective):
        raise InputError(f"The w of {name_of(problem.objective)} is not known to be unique.")
    if np.any(problem.sample_weight != 1):
        raise InputError("Under sample weights, a point may be left out whole or one at a time.")
    if len(problem.data) == 1:
        raise InputError("Without its only point, there is no problem left.")
    return [Fold(row, whole, _without(problem, row)) for row in range(len(problem.data))]


def leave_one_out_error(folds: list[Fold]) -> Fraction:
    """The share of mistakes, or the mean squared residual."""
    if folds[0].whole.problem.y is None:
        raise InputError("Without labels, no point can be predicted wrongly.")
    return Fraction(sum(fold.error for fold in folds), len(folds))


def removable_rows(folds: list[Fold]) -> list[int]:
    """Those of which any one can go, and leave the optimum as it is."""
    return [fold.row for fold in folds if fold.changes_nothing]


def _without(problem: Problem, row: int) -> ExactSolution:
    """A row of weight 0 is absent, and still gets its margins."""
    weights = np.arange(len(problem.data)) != row
    try:
        with quietly():
            return exact(problem.replace(sample_weight=1.0 * weights, classes=problem.classes))
    except NoOptimumError:
        raise NoOneAnswer(f"Without point {row + 1}, there is no optimum.") from None


def _targets(problem: Problem) -> Numbers:
    return as_fractions(RationalProblem(problem).targets)


def _have_one_theta(whole: ExactSolution, rest: ExactSolution) -> bool:
    """Both lie in the span of the rows, so they are equal if they agree on every row."""
    data = RationalProblem(whole.problem)
    difference = as_fmpqs(whole.primal_alpha - rest.primal_alpha).reshape(-1, len(data.mixing))
    return bool(np.all(data.outputs(difference @ data.mixing) == 0))
