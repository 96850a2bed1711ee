"""The package's own route, for problems too large for the cvxpy solvers."""

from expfam_cvx.certificate import Certificate
from expfam_cvx.point import Point
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refinement import origin, refine


def native_form(problem: Problem) -> str:
    """The form in whose variables the native method works."""
    assert problem.structure is not None
    if not problem.structure.entropy:
        return "dual"
    return "representer" if problem.space.features is None else "features"


def is_large(problem: Problem) -> bool:
    """Whether the cvxpy solvers would be slow."""
    return problem.layout.shape[0] > 300


def solve_natively(
    problem: Problem, start: Point | None, monitor: Monitor
) -> tuple[Point, Certificate]:
    """The refinement, from `start` or from zero."""
    return refine(problem, start or origin(problem), monitor)
