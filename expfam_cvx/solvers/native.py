"""The package's own route: the refinement, started from zero or from a nearby solution."""

import numpy as np

from expfam_cvx._support.limits import GIGABYTE
from expfam_cvx.certificate import Certificate
from expfam_cvx.formulations.statement import n_coefficients
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.refinement import origin, polish, refine
from expfam_cvx.spaces import CodedLayout
from expfam_cvx.spaces.gram import HELD_PATTERNS

TEACHING_ROWS, TEACHING_CLASSES = 200, 5
"""Up to this size the cvxpy solvers always answer, since they are what a course is about."""
MOST_CVXPY_ROWS, MOST_CVXPY_COEFFICIENTS = 1000, 50_000
DENSE_BUDGET = GIGABYTE
"""Bytes of K that a likelihood may keep, all of whose columns are used."""


def native_form(problem: Problem) -> str:
    """The form in whose variables the native method works."""
    assert problem.structure is not None
    if not problem.structure.entropy:
        return "dual"
    return "representer" if problem.space.features is None else "features"


def is_large(problem: Problem) -> bool:
    """Whether the cvxpy solvers would be slow. Their time follows the statement's coefficients."""
    rows, classes = len(problem.rows), problem.layout.n_classes
    if rows <= TEACHING_ROWS and classes <= TEACHING_CLASSES:
        return False
    return rows > MOST_CVXPY_ROWS or n_coefficients(problem, "factored") > MOST_CVXPY_COEFFICIENTS


def solve_natively(
    problem: Problem, start: Point | None, monitor: Monitor
) -> tuple[Point, Certificate]:
    """The optimum and its certificate."""
    assert problem.structure is not None
    start, everything = start or origin(problem), np.arange(len(problem.rows))
    if len(everything) <= HELD_PATTERNS or not isinstance(problem.layout, CodedLayout):
        return refine(problem, start, monitor)
    if problem.structure.entropy:
        return refine(problem.part(everything, DENSE_BUDGET), start, monitor)
    from expfam_cvx.solvers.large.shrinking import solve_by_shrinking  # loads Numba

    return polish(*solve_by_shrinking(problem, start, monitor))
