"""Read a solved statement's numbers back as a point."""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.errors import InputError
from expfam_cvx.formulations.pinned import best_on_ray
from expfam_cvx.formulations.statement import Statement
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point, raw_features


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
        theta = _uncentred_theta(problem, own)
        return Point(a, own, theta, b + space.offset(theta), rho)
    # A singular K leaves the expansion open. The multipliers' own is the sparse one.
    structure = problem.structure
    if structure is not None and structure.scale is not None and space.features is None:
        return Point.from_multipliers(problem, a, structure.scale, b, rho)
    theta = own if statement.form == "features" else space.basis.factor.theta(own)
    scale = prior_scale(problem, a, theta)
    if scale is None:
        return Point.from_theta(problem, a, theta, b, rho)
    alpha = space.alpha(scale * a)
    if space.features is None:
        # No refinement follows, so the solver's digits are kept wherever the scores depend on them.
        factor = space.basis.factor
        lacking = own - factor.coordinates(space.expand(alpha))
        extra = np.linalg.lstsq(factor.matrix.T, lacking, rcond=1e-4)[0]
        alpha = alpha + extra @ np.linalg.pinv(space.layout.mixing)
        theta = space.expand(alpha)
    return Point(a, alpha, theta, b, rho)


def own_coordinates(statement: Statement, scale: float | None) -> Floats | None:
    """The theta of a solved statement in the basis of the factor, with nothing recomputed."""
    model, program, space = statement.model, statement.program, statement.problem.space
    factor = space.basis.factor
    if program.moments is not None:
        own = _array(program.moments.dual_value, model.v.shape)
    elif program.maximize is not None:
        v = factor.coordinates(space.v(_array(model.a.value, model.shape)))
        return None if scale is None else scale * v
    else:
        own = _array(model.coefficients.value, (model.coefficients.shape[0], -1))
    if statement.form == "representer":
        return factor.coordinates(_uncentred_theta(statement.problem, own))
    return factor.coordinates(own) if statement.form == "features" else own


def _uncentred_theta(problem: Problem, alpha: Floats) -> Floats:
    if problem.space.features is None:
        return problem.space.expand(alpha)
    return raw_features(problem).T @ (alpha @ problem.layout.mixing)


def _read_dual(statement: Statement) -> Point:
    problem, model, program = statement.problem, statement.model, statement.program
    a, b = _array(model.a.value, model.shape), np.zeros(problem.layout.n_classes)
    if model.balance and model.balance[0].dual_value is not None:
        b[1:] = model.balance[0].dual_value
    structure = problem.structure
    if program.moments is not None:
        u = _array(program.moments.dual_value, model.v.shape)
        point = Point.from_theta(problem, a, problem.space.basis.factor.theta(u), b)
    else:
        point = Point.from_multipliers(problem, a, (structure and structure.scale) or 1, b)
    if structure is None:
        return best_on_ray(problem, point)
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


def prior_scale(problem: Problem, a: Floats, theta: Floats) -> float | None:
    """The s with theta = s v(a). An objective without a structure has it read off its answer."""
    if problem.structure is not None:
        return problem.structure.scale
    space = problem.space
    v = space.v(a)
    squared_norm = space.squared_norm(v)
    if squared_norm <= (1e-7 * np.sum(np.abs(a) * space.sizes)) ** 2:  # no prior makes v = 0
        return None
    scale = space.inner(v, theta) / squared_norm
    is_parallel = space.squared_norm(theta - scale * v) <= 1e-6 * space.squared_norm(theta)
    return scale if scale > 0 and is_parallel else None


def _array(value: object, shape: tuple[int, ...]) -> Floats:
    if value is None:
        raise InputError("The statement must use model.squared_norm and the margins, or model.a.")
    return np.array(value, dtype=np.float64).reshape(shape)
