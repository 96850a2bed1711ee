"""Read a solved statement's numbers back as a point."""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Coordinates, Point
from expfam_cvx.formulations.in_cvxpy import Statement
from expfam_cvx.losses import ClosedForm, Loss, StatementLoss
from expfam_cvx.objectives import Expansion
from expfam_cvx.problem import posed
from expfam_cvx.solvers.conic.lifting import rho_of_statement

RIDGE = 1e-8
"""Directions of K below this share of its trace hardly move a score, and would swell alpha."""


def read_point(statement: Statement) -> Point:
    """The numbers that a solver left in a statement."""
    if statement.program.maximize is not None:
        return statement._read() if statement._read else _read_dual(statement)
    loss = posed(statement.problem).loss
    model = statement.model
    if not isinstance(loss, StatementLoss):
        return _point_of(model, _closed_multipliers(statement, loss), loss.scale, has_formula=True)
    points = []
    for function, expansion, tie in zip(
        loss.functions, (model, *model.further), statement._ties, strict=True
    ):
        shape = function.usage.shape
        pull = np.zeros(shape) if tie is None else _array(tie.dual_value, shape)
        a = function.usage.gains.multipliers(pull)
        points.append(_point_of(expansion, a, function.scale, has_formula=False))
    return replace(points[0], further=tuple(points[1:]))


def _point_of(model: Expansion, a: Floats, scale: float | None, has_formula: bool) -> Point:
    """Of one function. A closed form `has_formula` enough to go on from its multipliers alone."""
    coordinates = model.coordinates
    sample = coordinates.sample
    space = sample.space
    unknowns = _array(model.unknowns.value, coordinates.shape)
    b = _array(model.b.value, (-1,))
    rho = _array(model.rho.value or 0.0, ()).item()
    if coordinates.name == "u" and scale is not None and space.features is None:
        # A singular K leaves the expansion open. The multipliers' own is the sparse one.
        point = Point.from_multipliers(space, a, scale, b, rho)
        is_done = has_formula or not coordinates.functions.any()
        return point if is_done else _with_scores_of(unknowns, point, coordinates)
    theta = coordinates.theta(unknowns)
    b = b + coordinates.shift(theta)
    if coordinates.name == "alpha":
        return Point(a, coordinates.alpha(unknowns), theta, b, rho)
    if scale is None:
        return Point.from_theta(sample, a, theta, b, rho)
    return Point(a, space.alpha(scale * a), theta, b, rho)


def _closed_multipliers(statement: Statement, loss: Loss) -> Floats:
    """a, from the constraint on the margins, or from the one that ties them to the expansion."""
    if not statement._ties:
        assert statement.program.margin is not None
        return _array(statement.program.margin.dual_value, loss.shape)
    (tie,) = statement._ties
    assert tie is not None
    return _array(tie.dual_value, loss.shape) / loss.gain


def _with_scores_of(u: Floats, point: Point, coordinates: Coordinates) -> Point:
    """Add to an expansion the solver's own digits, wherever the scores depend on them."""
    space = coordinates.sample.space
    lacking = u - coordinates.factor.coordinates(point.theta)
    columns = coordinates.factor.matrix
    squares = columns.T @ columns
    squares += RIDGE * squares.trace() * np.eye(len(squares))
    extra = columns @ np.linalg.solve(squares, lacking)
    alpha = point.alpha + extra @ np.linalg.pinv(space.layout.mixing)
    return replace(point, alpha=alpha, theta=space.expand(alpha))


def _read_dual(statement: Statement) -> Point:
    """A dual's own multipliers are the primal's unknowns: b, and without a prior theta too."""
    model = statement.model
    inner = posed(statement.problem)
    loss = inner.loss
    a = np.zeros(loss.shape)
    a[: model.shape[0], : model.shape[1]] = _array(model.a.value, model.shape)
    b = np.zeros(loss.layout.n_classes)
    if model.balance and model.balance[0].dual_value is not None:
        b[1:] = model.balance[0].dual_value / loss.gain
    if statement.program.moments is not None:
        u = _array(statement.program.moments.dual_value, model.v.shape)
        point = Point.from_theta(loss.sample, a, model.coordinates.theta(u), b)
    else:
        point = Point.from_multipliers(loss.space, a, loss.scale or 1, b)
    if isinstance(loss, ClosedForm):
        return replace(point, rho=loss.best_rho(point))
    point = replace(point, further=loss.origin().further)
    return replace(point, rho=rho_of_statement(inner.statement_loss, point))


def _array(value: object, shape: tuple[int, ...]) -> Floats:
    if value is None:
        raise InputError("The statement must use model.squared_norm and the margins, or model.a.")
    return np.array(value, dtype=np.float64).reshape(shape)
