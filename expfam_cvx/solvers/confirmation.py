"""Hold what a user's class says of itself, a structure or a dual, against its primal."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from expfam_cvx._support.warning import warn
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.certificate.claimed_structure import confirmed
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.formulations import formulate
from expfam_cvx.formulations.in_cvxpy import n_coefficients
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.certifying import bracket_of
from expfam_cvx.solvers.conic.lifting import proof_on_ray

MOST_CHECKED_COEFFICIENTS = 250_000
"""A larger dual would take longer to state than the problem took to solve."""
INSIDE = 1 - CERTIFIED_GAP**1.5
"""Multipliers are shrunk by a hundred roundings or so, lest those take them out of a domain."""


def as_confirmed(solution: Solution) -> Solution | None:
    """A closed form's answer with the statement's proof and variables, if it is that one's too."""
    inner = posed(solution.problem)
    on_ray, ray = proof_on_ray(inner.statement_loss, stated_point(solution))
    floor = bracket_of(inner.loss, point_of(solution)).floor
    certificate = confirmed(solution.certificate, on_ray.bracket, floor)
    if certificate is None:
        return None
    variables, multipliers = ray.canonical.named(ray.own_part(on_ray.pair))
    return replace(solution, certificate=certificate, variables=variables, multipliers=multipliers)


def stated_point(solution: Solution) -> Point:
    """A closed form's point, on the scale of the statement's multipliers."""
    inner = posed(solution.problem)
    point = point_of(solution)
    gains = inner.statement_loss.canonical.gains
    return replace(point, a=gains.multipliers(point.a * inner.loss.gain))


def check_dual(solution: Solution) -> None:
    """Warn if the optimal multipliers do not give the optimal value in a hand-written dual."""
    problem = solution.problem
    name = name_of(problem.objective)
    if n_coefficients(problem, "dual") > MOST_CHECKED_COEFFICIENTS:
        return
    statement = formulate(problem, "dual")
    if statement.program.maximize is None:
        raise InputError(f"{name}.dual must return Program(maximize=...), not minimize=.")
    if len(statement.cvxpy_problem.variables()) > 1:
        return  # only solving it would give values to its own variables
    space = posed(problem).space
    a = point_of(solution).a[: space.layout.shape[0], : space.layout.shape[1]]
    statement.model.a.value = INSIDE * a
    size = max(np.abs(a).sum(), np.sum(np.abs(a) * space.sizes))
    if fault := _fault(statement.cvxpy_problem, solution.value, size):
        warn(f"{name}.dual is not the dual of its primal: {fault}. The answer is the primal's.")


def _fault(dual: cp.Problem, optimum: float, size: float) -> str | None:
    """What is wrong with a dual at its present multipliers, whose terms have this size."""
    for constraint in dual.constraints:
        if np.max(constraint.violation()) > LIMITED_GAP * size:
            return f"the optimal multipliers break its constraint {constraint!s:.80}"
    value = float(np.asarray(dual.objective.value))
    if abs(value - optimum) > LIMITED_GAP * max(abs(optimum), CERTIFIED_GAP * size**2):
        return f"at the optimal multipliers it is {value:.10g}, not {optimum:.10g}"
    return None
