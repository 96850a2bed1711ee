"""Read a solved statement's numbers back as a point."""

from dataclasses import replace

import numpy as np

from expfam_cvx.arrays import Floats
from expfam_cvx.errors import InputError
from expfam_cvx.formulations.statement import Statement
from expfam_cvx.objectives import Model
from expfam_cvx.point import Point, raw_features
from expfam_cvx.problem import Problem


def read_point(statement: Statement) -> Point:
    """The numbers that a solver left in a statement."""
    if statement.program.maximize is not None:
        return _read_dual(statement)
    problem, model, space = statement.problem, statement.model, statement.problem.space
    assert statement.program.margin is not None
    a = _array(statement.program.margin.dual_value, model.shape)
    own = _array(model.coefficients.value, (model.coefficients.shape[0], -1))
    b, rho = _array(model.b.value, (-1,)), float(model.rho.value or 0.0)
    if statement.form == "representer":
        theta = space.expand(own)
        if space.features is not None:
            theta = raw_features(problem).T @ (own @ space.layout.mixing)
        return Point(a, own, theta, b + space.offset(theta), rho)
    # A singular K leaves the expansion open. The multipliers' own is the sparse one.
    scale = _scale(statement, a)
    if scale is not None and space.features is None:
        return Point.from_multipliers(problem, a, scale, b, rho)
    theta = own if statement.form == "features" else space.basis.factor.theta(own)
    if scale is None:
        return Point.from_theta(problem, a, theta, b, rho)
    return Point(a, space.alpha(scale * a), theta, b, rho)


def _read_dual(statement: Statement) -> Point:
    problem, model, program = statement.problem, statement.model, statement.program
    a, b = _array(model.a.value, model.shape), np.zeros(problem.layout.n_classes)
    if model.balance and model.balance[0].dual_value is not None:
        b[1:] = model.balance[0].dual_value
    if program.moments is not None:
        u = _array(program.moments.dual_value, model.v.shape)
        return Point.from_theta(problem, a, problem.space.basis.factor.theta(u), b)
    point = Point.from_multipliers(problem, a, _dual_scale(statement), b)
    return replace(point, rho=best_rho(problem, problem.space.margins(point.theta, b)))


def best_rho(problem: Problem, margins: Floats) -> float:
    """The threshold that minimises the primal at these margins: a weighted quantile."""
    structure = problem.structure
    if structure is None or structure.total is None:
        return 0.0
    cap = structure.row_cap or structure.entry_cap or np.inf
    levels = margins.min(axis=1, keepdims=True) if structure.row_cap else margins
    order = np.argsort(levels, axis=None)
    filled = np.cumsum(np.broadcast_to(cap * problem.weights[:, None], levels.shape).flat[order])
    rho = float(levels.flat[order[np.searchsorted(filled[:-1], structure.total)]])
    return max(rho, 0.0) if structure.total_is_floor else rho


def _scale(statement: Statement, a: Floats) -> float | None:
    """The s with theta = s v(a). An objective without a structure has it read off its answer."""
    if (structure := statement.problem.structure) is not None:
        return structure.scale
    model = statement.model
    model.a.value = a
    v, u = _array(model.v.value, (-1,)), _array(model.coefficients.value, (-1,))
    scale = float(u @ v / (v @ v)) if v.any() else 0.0
    return scale if np.linalg.norm(u - scale * v) <= 1e-4 * np.linalg.norm(u) else None


def _dual_scale(statement: Statement) -> float:
    """The s with theta = s v(a). Without a structure, it is the dual's slope in |v|^2."""
    structure = statement.problem.structure
    if structure is not None and structure.scale is not None:
        return structure.scale
    problem, goal = statement.problem, statement.cvxpy_problem.objective
    blind = Model(problem.space, problem.weights, 0 * problem.space.basis.factor.matrix, "u")
    blind.a.value = statement.model.a.value
    without_v = problem.float_objective.dual(blind).maximize
    assert without_v is not None
    squared_norm = np.sum(np.square(_array(statement.model.v.value, (-1,))))
    return float(2 * (without_v.value - goal.value) / squared_norm) if squared_norm else 1.0


def _array(value: object, shape: tuple[int, ...]) -> Floats:
    if value is None:
        raise InputError("The statement must use model.squared_norm and the margins, or model.a.")
    return np.array(value, dtype=np.float64).reshape(shape)
