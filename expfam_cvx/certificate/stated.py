"""The certificate of an objective that is known only by its cvxpy programs.

Each program is evaluated at a point where every one of its constraints has been checked. The two
values bracket the optimum provided that `dual` is the dual of `primal`, which is taken on trust.
"""

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.certificate.gap import Certificate, status_of
from expfam_cvx.errors import InputError
from expfam_cvx.formulations import Statement, formulate
from expfam_cvx.formulations.pinned import innermost, pinned_primal, settle
from expfam_cvx.formulations.reading import prior_scale
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point

NUDGES = (0, *np.logspace(-15, -5, 21))
"""The relative steps that are tried, in order, to make a point feasible."""


def certify_stated(statement: Statement, point: Point) -> Certificate:
    """The primal's value at `point`, and the dual's at its multipliers, if there is a dual."""
    problem, space = statement.problem, statement.problem.space
    primal, dual, a = _primal_value(problem, point), -np.inf, point.a
    if problem.objective.has_dual:
        dual, a = _dual_value(problem, point.a)
    scale, v = prior_scale(problem, point.a, point.theta), space.v(point.a)
    terms = float(np.abs(point.a * space.sizes).sum())
    mismatch = space.squared_norm(v if scale is None else point.theta - scale * v)
    whole = terms if scale is None else space.squared_norm(point.theta) ** 0.5
    gap, rounding, size = np.inf, 0.0, 1.0
    if np.isfinite(primal - dual):
        size = max(abs(primal), abs(dual)) or 1.0
        if -1e-14 * terms**2 <= dual <= 0:  # an optimum of 0 is held to the problem's own scale
            size = max(size, terms**2)
        # A dual value above the primal's is no proof: it shows that the dual is wrong.
        gap = abs(primal - dual) / size
        rounding = float(np.linalg.norm(space.noise(point.theta, point.b) * a)) / size
    return Certificate(
        primal_value=primal,
        dual_value=dual,
        gap=gap,
        rounding=rounding,
        feasibility=float(np.abs(a - point.a).max() / (np.abs(point.a).max() or 1)),
        stationarity=mismatch**0.5 / (whole or 1),
        complementarity=max(gap - (mismatch / (2 * scale * size) if scale else 0), 0.0),
        status=status_of(gap, rounding),
    )


def _primal_value(problem: Problem, point: Point) -> float:
    """The objective with the best slacks. If a constraint has none, theta may stretch to fit."""
    for nudge in (*NUDGES, *(-nudge for nudge in NUDGES[1:])):
        primal = pinned_primal(problem, (1 + nudge) * point.theta, (1 + nudge) * point.b)
        if all(_is_met(each) for each in primal.constraints if not each.variables()):
            open_ones = [each for each in primal.constraints if each.variables()]
            primal = cp.Problem(primal.objective, open_ones)
            is_found = not primal.variables() or (settle(primal) and _make_feasible(primal))
            return float(primal.objective.value) if is_found else np.inf
    return np.inf


def _dual_value(problem: Problem, a: Floats) -> tuple[float, Floats]:
    """The dual's value at feasible multipliers next to `a`, and those multipliers."""
    statement = formulate(problem, "dual")
    dual, variable = statement.cvxpy_problem, statement.model.a
    if statement.program.maximize is None:
        name = type(problem.objective).__name__
        raise InputError(f"{name}.dual must return Program(maximize=...), not minimize=.")
    variable.value = a
    # Only solving the dual gives values to variables of its own.
    if (len(dual.variables()) == 1 or settle(dual)) and _make_feasible(dual):
        return float(dual.objective.value), np.array(variable.value)
    return -np.inf, a


def _make_feasible(program: cp.Problem) -> bool:
    """Move the variables onto the equations, and then inward until each inequality holds."""
    variables = program.variables()
    limits = [*program.constraints, *program.objective.expr.domain]
    limits += [limit for variable in variables for limit in variable.domain]
    limits = [limit for limit in limits if limit.variables()]
    equations = [limit for limit in limits if isinstance(limit, cp.constraints.Equality)]
    inequalities = [limit for limit in limits if not isinstance(limit, cp.constraints.Equality)]

    def is_feasible() -> bool:
        with np.errstate(all="ignore"):
            return all(map(_is_met, inequalities)) and bool(np.isfinite(program.objective.value))

    if not _meet_equations(variables, equations):
        return False
    if is_feasible():
        return True
    start = _values(variables)
    if not (settle(innermost(limits)) and _meet_equations(variables, equations)):
        return False
    inward = _values(variables) - start
    for nudge in NUDGES[1:]:
        _assign(variables, start + nudge * inward)
        if is_feasible():
            return True
    return False


def _meet_equations(variables: list[cp.Variable], equations: list[cp.constraints.Equality]) -> bool:
    """Make the least change that meets the equations. Return whether they hold to rounding."""
    if not equations:
        return True
    excess = cp.hstack([cp.vec(equation.expr, order="F") for equation in equations])
    slopes = excess.grad
    blocks = [slopes.get(v, np.zeros((v.size, excess.size))) for v in variables]
    dense = [block.toarray() if scipy.sparse.issparse(block) else block for block in blocks]
    jacobian = np.vstack([np.reshape(block, (-1, excess.size)) for block in dense]).T
    for _ in range(2):
        _assign(variables, _values(variables) - np.linalg.lstsq(jacobian, excess.value)[0])
    rounding = 64 * EPS * np.abs(jacobian).sum(axis=1) * np.abs(_values(variables)).max()
    return bool(np.all(np.abs(excess.value) <= rounding))


def _is_met(constraint: cp.Constraint) -> bool:
    return bool(np.all(constraint.violation() <= 0))


def _values(variables: list[cp.Variable]) -> Floats:
    return np.concatenate([np.array(variable.value).ravel("F") for variable in variables])


def _assign(variables: list[cp.Variable], values: Floats) -> None:
    ends = np.cumsum([variable.size for variable in variables])
    for variable, part in zip(variables, np.split(values, ends[:-1]), strict=True):
        variable.save_value(part.reshape(variable.shape, order="F"))
