"""An objective's primal with theta held still: all that evaluates one that has no structure."""

import contextlib
from dataclasses import replace

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.threads import n_threads
from expfam_cvx._support.warning import muted_libraries
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point


def pinned_primal(problem: Problem, theta: Floats, b: Floats) -> cp.Problem:
    """The primal in what remains to choose at this theta and b: slacks, and rho."""
    model, space = _blank_model(problem), problem.space
    model.margins = cp.Constant(space.margins(theta, b))
    model.squared_norm = cp.Constant(space.squared_norm(theta))
    return _primal(problem, model)


def best_on_ray(problem: Problem, point: Point) -> Point:
    """A dual gives theta's direction. The primal then finds its length, the intercept and rho."""
    model, space, stretch = _blank_model(problem), problem.space, cp.Variable(name="stretch")
    incidence = problem.layout.incidence(np.arange(point.a.size))
    shift = cp.reshape(incidence @ model.b, model.shape, order="C")
    model.margins = stretch * space.margins(point.theta) + shift
    model.squared_norm = space.squared_norm(point.theta) * cp.square(stretch)
    if not settle(_primal(problem, model)):
        return point
    b = point.b if model.b.value is None else np.array(model.b.value)
    rho = 0.0 if model.rho.value is None else float(model.rho.value)
    return replace(point.stretched(float(stretch.value or 0)), b=b, rho=rho)


def innermost(constraints: list[cp.Constraint]) -> cp.Problem:
    """The program that looks for a point as deep inside the inequalities as it can, up to 1."""
    depth = cp.Variable(name="depth")
    tightened = [
        each.expr + depth <= 0 if isinstance(each, cp.constraints.Inequality) else each
        for each in constraints
    ]
    return cp.Problem(cp.Maximize(depth), [*tightened, depth <= 1])


def settle(statement: cp.Problem) -> bool:
    """Solve a small auxiliary program to all its digits. Return whether it left numbers."""
    # Clarabel can stall short of a tight tolerance, most of all at its usual long step.
    for tolerance in (1e-14, 1e-12, 1e-10, 1e-8):
        options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
        options["max_threads"] = n_threads()
        with muted_libraries(), contextlib.suppress(cp.SolverError):  # accuracy is measured later
            statement.solve("CLARABEL", warm_start=False, max_step_fraction=0.9, **options)
        if statement.status == cp.OPTIMAL:
            return True
    return statement.status in cp.settings.SOLUTION_PRESENT


def _blank_model(problem: Problem) -> Model:
    no_features = np.zeros((len(problem.space.basis.diagonal), 1))
    return Model(problem.space, problem.weights, no_features, "u")


def _primal(problem: Problem, model: Model) -> cp.Problem:
    program = problem.float_objective.primal(model)
    if program.minimize is None:
        name = type(problem.objective).__name__
        raise InputError(f"{name}.primal must return Program(minimize=...), not maximize=.")
    return cp.Problem(cp.Minimize(program.minimize), program.constraints)
