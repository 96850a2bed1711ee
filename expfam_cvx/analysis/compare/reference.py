"""The optimum that every statement is held against."""

from dataclasses import dataclass

import numpy as np

from expfam_cvx.analysis.compare import residuals
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.formulations import formulate, read_point
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.dispatch import solve
from expfam_cvx.spaces import Point

SUMMED_TO = 1e-14
"""The share of an objective's terms that evaluating it in float64 may lose."""


@dataclass(frozen=True, eq=False)
class Reference:
    """lower <= the optimum <= upper, and a point that attains it to within their difference."""

    problem: Problem
    point: Point
    lower: float
    upper: float
    is_certified: bool
    rounding: float = 0.0
    """How far float64 may have moved either end."""

    @property
    def error(self) -> float:
        return abs(self.upper - self.lower) + self.rounding + SUMMED_TO * self.size

    @property
    def size(self) -> float:
        """What relative errors are measured against: the problem's own scale at an optimum of 0."""
        size = max(abs(self.lower), abs(self.upper))
        natural = float(np.sum(np.abs(self.point.a) * self.problem.space.sizes[:, :1])) ** 2
        is_zero = -SUMMED_TO * natural <= self.lower <= 0
        return (max(size, natural) if is_zero else size) or 1.0

    @property
    def scale(self) -> float | None:
        """The prior's variance. theta is within sqrt(2 scale e) of the optimum at an error of e."""
        loss = self.problem.loss
        return loss.scale and loss.scale / loss.gain

    @property
    def length(self) -> float:
        """How long a right statement's variables are, whichever form it has."""
        point = self.point
        parts = point.a, point.alpha, point.b, self.problem.space.margins(point.theta, point.b)
        norm = self.problem.space.squared_norm(point.theta) ** 0.5
        return norm + float(sum(map(np.linalg.norm, parts)))

    def distance(self, value: float) -> float:
        """How far a value lies outside the bracket."""
        return max(self.lower - value, value - self.upper, 0.0)


def find_reference(problem: Problem, seconds: float) -> tuple[Reference, Solution]:
    """The certified optimum, or for an objective that has none, the best answer to its primal."""
    solution = solve(problem)
    problem, certificate = solution.problem, solution.certificate
    if certificate.status != "uncertified":
        ends = certificate.dual_value, certificate.primal_value
        rounding = certificate.rounding * max(map(abs, ends))
        return Reference(problem, point_of(solution), *ends, True, rounding), solution
    statement, candidates = formulate(problem), []
    for solver in residuals.solvers_for(statement.cvxpy_problem):
        outcome = residuals.run(statement.cvxpy_problem, solver, seconds)
        if np.isfinite(outcome.error):
            ends = outcome.value - outcome.error, outcome.value + outcome.error
            candidates.append(Reference(problem, read_point(statement), *ends, False))
    if not candidates:
        raise NotCertifiedError("No solver could solve the objective's primal. Standardise X.")
    return min(candidates, key=lambda candidate: candidate.error), solution
