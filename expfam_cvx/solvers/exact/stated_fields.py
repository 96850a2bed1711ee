"""From the checked unknowns of a statement to its numbers: by function, and by name."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from flint import fmpq

from expfam_cvx._support.sparse import dense
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.objectives.model import Prediction
from expfam_cvx.solvers.exact.arithmetic import Numbers, times
from expfam_cvx.solvers.exact.exact_solution import (
    Fields,
    margins_of,
    products_of,
    public_fields,
    public_intercept,
)
from expfam_cvx.solvers.exact.rational_decision import affine_decision
from expfam_cvx.solvers.exact.rational_function import Fit, RationalFunction
from expfam_cvx.solvers.exact.rational_statement import RationalStatement
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.usage import Values


def statement_fields(statement: RationalStatement, unknowns: Numbers, value: Any) -> Fields:
    """All those of a statement's optimum."""
    problem = statement.problem
    canonical = statement.canonical
    y, _ = statement.program.split(unknowns)
    fields = named_fields(statement, unknowns)
    stated = fields["_stated"]
    stated["a"] = []
    fits = {}
    for function, span in zip(statement.functions, statement.spans, strict=True):
        a, pull = statement.multipliers(function.usage, stated["pulls"])
        stated["a"].append(a)
        fits[function] = function.fit(y[span], pull)

    model = statement.functions[0]
    alpha, theta, b = fits[model]
    fields |= public_fields(model.data, stated["a"][0], alpha, b, value, theta)
    if canonical.uses("rho") or problem.y is None:
        fields["rho"] = statement.thresholds(y)[-1]
    if canonical.is_extended:
        fields["functions"] = [_function_fields(*each) for each in fits.items()]
    if canonical.decision and problem.classes is not None:
        margins = _decided_margins(statement, y, fits)
        fields["margins"] = np.full_like(fields["margins"], np.nan) if margins is None else margins
    return fields


def named_fields(statement: RationalStatement, unknowns: Numbers) -> Fields:
    """Its own variables and named multipliers, and the canonical numbers that they are among."""
    y, z = statement.program.split(unknowns)
    x = times(statement.lift, y)
    of_variables, of_constraints = _numberings(statement.canonical)
    return {
        "variables": dict(_picked(x, of_variables)),
        "multipliers": dict(_picked(z, of_constraints)),
        "_stated": {"x": x, "z": z, "pulls": statement.pulls(x, z)},
    }


def _numberings(canonical: Canonical) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Which entry of x, or of z, each named number is: counted from 1, with its sign; or 0.

    cvxpy reads back only floats, but it only moves them about. So it is handed these counts.
    """
    program = canonical.program
    counts = (np.arange(1.0, len(each) + 1) for each in (program.q, program.b))
    variables, multipliers = canonical.named(Pair(*counts))
    unclipped = {}
    for name, variable in canonical.named_variables.items():
        is_packed = any(variable.attributes[each] for each in ("symmetric", "diag", "sparsity"))
        if not (is_packed or variable.is_complex()):  # cvxpy would clip the counts to its bounds
            unclipped[name] = 1 + canonical.places_of(variable).reshape(variable.shape, order="F")
    return {**variables, **unclipped}, multipliers


def _picked(numbers: Numbers, numberings: Mapping[str, Any]) -> Iterator[tuple[str, Numbers]]:
    """No Fraction is complex, so such an array comes as its two parts."""
    signed = np.concatenate([[fmpq(0)], numbers, -numbers[::-1]])
    for name, counts in numberings.items():
        parts = {f"{name}.real": counts.real, f"{name}.imag": counts.imag}
        for key, part in (parts if np.iscomplexobj(counts) else {name: counts}).items():
            yield key, signed[part.astype(int)]


def _function_fields(function: RationalFunction, fit: Fit) -> Fields:
    """Every row of X keeps its place, as in `primal_alpha`. The norm is still squared."""
    data = function.data
    alpha = np.full((len(data.sample.X), fit.alpha.size // len(data.rows)), fmpq(0))
    alpha[data.rows] = fit.alpha.reshape(len(data.rows), -1)
    theta = _theta(function, fit)
    return {
        "alpha": alpha[:, 0] if data.layout.is_flat else alpha,
        "theta": theta[:, 0] if theta is not None and data.mixing.shape == (1, 1) else theta,
        "intercept": public_intercept(data.layout, fit.b),
        "norm": np.trace(products_of(data, fit.alpha, fit.theta)),
    }


def _theta(function: RationalFunction, fit: Fit) -> Numbers | None:
    return function.data.theta(fit.alpha) if fit.theta is None else fit.theta


def _decided_margins(
    statement: RationalStatement, y: Numbers, fits: dict[RationalFunction, Fit]
) -> Numbers | None:
    """Those of `decision=`, if they are known exactly."""
    decision = affine_decision(statement)
    if decision is None:
        return None
    canonical = statement.canonical
    x = times(statement.lift, y)
    own = dict(_picked(x, _numberings(canonical)[0]))
    values = {id(each): own.get(name) for name, each in canonical.named_variables.items()}
    for (function, fit), span in zip(fits.items(), statement.spans, strict=True):
        usage = function.usage
        theta = _theta(function, fit)
        numbers = Values(
            entries=function.entries @ y[span],
            norm=0,  # nothing affine has it
            theta=() if theta is None else theta,
            alpha=fit.alpha,
            b=fit.b,
            rho=x[usage.columns("rho")] if usage.uses("rho") else (),
        )
        values |= {id(variable): value for variable, value in usage.assigned(numbers)}
        for leaf in decision.leaves:
            if isinstance(leaf, Prediction) and leaf.function is usage.model:
                values[id(leaf)] = _predicted(function, fit, dense(leaf.points))
    if any(id(leaf) not in values for leaf in decision.leaves):  # a theta that is not rational
        return None
    scores = decision([values[id(leaf)] for leaf in decision.leaves])
    return margins_of(statement.problem, np.outer(scores, [0, 1]) if scores.ndim == 1 else scores)


def _predicted(function: RationalFunction, fit: Fit, points: Any) -> Numbers:
    """What `at(points)` stands for."""
    data = function.data
    scores = data.scores_at(data.read_points(points), fit.alpha, fit.theta) + fit.b
    return scores[:, 1] - scores[:, 0] if data.layout.is_flat else scores
