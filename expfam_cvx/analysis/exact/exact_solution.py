"""The optimum of a quadratic objective in fractions, with a proof in rational arithmetic."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices, Labels, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.exact.arithmetic import as_fraction, as_fractions, product
from expfam_cvx.analysis.exact.data import RationalProblem
from expfam_cvx.analysis.exact.dual import RationalDual
from expfam_cvx.analysis.exact.pivoting import NoSolution, Numbers
from expfam_cvx.certificate import certify
from expfam_cvx.errors import NoOptimumError, NotCertifiedError, NotSeparableError
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.problem.conventions import (
    inner_entries,
    inner_intercept,
    public_entries,
    public_theta,
    to_rows,
)
from expfam_cvx.solution import Attempt, Solution, point_of
from expfam_cvx.solvers.dispatch import solve
from expfam_cvx.spaces import Point


@dataclass(frozen=True, eq=False, repr=False)
class ExactSolution(Tabular):
    """A proved optimum. It is shaped like a `Solution`, and its arrays hold Fractions."""

    problem: Problem
    value: Fraction
    primal_alpha: Numbers
    dual_alpha: Numbers
    intercept: Numbers | Fraction
    rho: Fraction | None
    theta: Numbers | None
    """None unless the features are explicit and rational."""
    margins: Numbers
    slacks: Numbers

    @property
    def classes(self) -> Labels | None:
        return self.problem.classes

    @property
    def support(self) -> Indices:
        """The rows with a non-zero multiplier, in order."""
        return np.flatnonzero((self.dual_alpha != 0).reshape(len(self.dual_alpha), -1).any(axis=1))

    def to_solution(self) -> Solution:
        """This very optimum rounded to float64, with the certificate that it then earns."""
        problem, intercept = self.problem, _rounded(self.intercept)
        assert problem.structure is not None
        alpha = _rounded(self.primal_alpha)[problem.rows].reshape(-1, len(problem.layout.mixing))
        if self.theta is None:
            theta = problem.space.expand(alpha)
        else:
            theta = _rounded(self.theta).reshape(len(self.theta), -1)
        a = inner_entries(problem, _rounded(self.dual_alpha))
        rho = 0.0 if self.rho is None else float(self.rho) - problem.structure.linear
        point = Point(a, alpha, theta, inner_intercept(problem, theta, intercept), rho)
        attempt = Attempt("exact", "dual", "fractions were asked for", "optimal, then rounded")
        solution = Solution.at(problem, point, certify(problem, point), (attempt,))
        return replace(solution, intercept=intercept)  # which centring would have rounded again

    def __repr__(self) -> str:
        value = text if len(text := str(self.value)) <= 40 else f"about {float(self.value):.12g}"
        return (
            f"<ExactSolution of {self.problem.objective!r}: value {value}, "
            f"{len(self.support)} of {len(self.problem.X)} rows in the support>"
        )


def in_floats(result: Any) -> Any:
    """An exact solution as a `Solution`, and anything else as it is."""
    return result.to_solution() if isinstance(result, ExactSolution) else result


def exact(problem: Problem) -> ExactSolution:
    """Solve a quadratic objective in fractions. Decimals mean what was typed: 0.1 is 1/10.

    Raises:
        InputError: the objective or the kernel is not rational.
        NotSeparableError, NoOptimumError: there is no optimum.
    """
    require_problem(problem)
    dual = RationalDual(RationalProblem(problem))
    start, refusal = float_start(problem)
    try:
        return exact_from(dual, start)
    except NoSolution as proof:
        raise refusal or _no_solution(problem, proof.ray) from None


def float_start(problem: Problem) -> tuple[Point, NotSeparableError | None]:
    """What float64 makes of the problem. Even its verdict of "not separable" is only a guess."""
    a, refusal = np.zeros(problem.layout.shape), None
    with quietly():
        try:
            return point_of(solve(problem, solver="native")), None
        except NotCertifiedError as error:
            if error.best is not None:
                return point_of(error.best), None
        except NotSeparableError as error:
            refusal = error
            a = a if error.witness is None else inner_entries(problem, error.witness)
    return Point.from_multipliers(problem.space, a, 1, np.zeros(problem.layout.n_classes)), refusal


def exact_from(dual: RationalDual, start: Point) -> ExactSolution:
    """The optimum, whatever the start."""
    data, layout, problem = dual.data, dual.layout, dual.data.problem
    a, thresholds = dual.solve(start)
    alpha = layout.alpha(layout.spread(a * dual.scale))
    scores = data.scores(alpha)
    margins = layout.margins(scores[problem.rows])
    thresholds = dual.centred(a, margins, thresholds)
    value = dual.proved_value(a, margins, thresholds)

    b, threshold = thresholds[:-1], as_fraction(thresholds[-1] + dual.linear)
    margins, slacks = _margins_and_slacks(problem, as_fractions(scores + b), threshold)
    theta = None if data.features is None else product(data.features.T, alpha @ data.mixing)
    has_rho = problem.y is None or dual.total is not None
    return ExactSolution(
        problem=problem,
        value=as_fraction(value),
        primal_alpha=_public(to_rows(problem, alpha)),
        dual_alpha=_public(public_entries(problem, a)),
        intercept=as_fraction(b[1] - b[0]) if layout.is_flat else _public(b - b.sum() / len(b)),
        rho=threshold if has_rho else None,
        theta=None if theta is None else _public(public_theta(problem, theta)),
        margins=frozen(margins),
        slacks=frozen(slacks),
    )


def _margins_and_slacks(
    problem: Problem, scores: Numbers, threshold: Fraction
) -> tuple[Numbers, Numbers]:
    """As a `Solution` has them, for the rows of weight 0 too."""
    assert problem.structure is not None
    if problem.y is None:
        is_own = np.tile([False, True], (len(scores), 1))
    else:
        is_own = problem.y[:, None] == problem.classes
    margins = np.sum(scores * is_own, axis=1, keepdims=True) - scores
    slacks = as_fractions(np.where(is_own, 0, np.maximum(threshold - margins, 0)))
    if problem.layout.is_flat:
        margins = margins.sum(axis=1)
    if problem.layout.is_flat or not problem.structure.entry_cap:
        slacks = slacks.max(axis=1)
    unknown = ~is_own.any(axis=1)  # a label that only rows of weight 0 have
    margins[unknown] = slacks[unknown] = np.nan
    return margins, slacks


def _rounded(values: Numbers | Fraction) -> Any:
    return float(values) if isinstance(values, Fraction) else frozen(values.astype(float))


def _public(values: Numbers) -> Any:
    return frozen(as_fractions(values))


def _no_solution(problem: Problem, ray: Numbers) -> NotSeparableError | NoOptimumError:
    """The refusal of a problem that has an optimum only once it is rounded to float64."""
    a = ray[: problem.layout.rivals.size].reshape(problem.layout.shape)
    if not a.any():
        return NoOptimumError(
            f"Taken exactly, {problem.objective!r} is unbounded: the classes cannot balance "
            "multipliers of that total. Use a smaller nu, or no intercept."
        )
    witness = (a / a.sum()).astype(float)
    return NotSeparableError(
        "Taken exactly, the classes are not separable: whatever theta is, a weighted mean of the "
        f"margins of rows {listing(problem.rows[witness.any(axis=1)])} is zero, so they cannot all "
        "reach 1. Use SoftMargin, or a richer kernel.",
        public_entries(problem, witness),
        problem,
    )
