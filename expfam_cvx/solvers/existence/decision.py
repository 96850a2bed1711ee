"""Decide whether there is an optimum. Solvers misjudge it, so each "no" has a checked proof."""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import EPS
from expfam_cvx._support.inputs import listing
from expfam_cvx.certificate import DualSet
from expfam_cvx.errors import NoOptimumError, NotSeparableError
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import (
    Point,
    public_entries,
    public_intercept,
    public_theta,
    to_rows,
)
from expfam_cvx.solvers.existence.rays import find_ray
from expfam_cvx.solvers.existence.separation import TIE
from expfam_cvx.solvers.existence.witnesses import find_witness
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.refinement import origin


def require_optimum(problem: Problem, monitor: Monitor | None = None) -> None:
    """Raise `NotSeparableError` or `NoOptimumError` where it can be proved."""
    structure, monitor = problem.structure, monitor or Monitor()
    if structure is None:
        return
    if structure.total is not None and problem.intercept:
        _require_balance(problem, structure.total)
    elif structure.scale is None:
        _require_overlap(problem, monitor)
    elif not (structure.entropy or structure.has_slacks):
        _require_separation(problem, monitor)


def _require_balance(problem: Problem, total: float) -> None:
    limit = DualSet(problem).greatest_total()
    if total <= limit * (1 + 8 * EPS):
        return
    assert problem.classes is not None
    shares = np.bincount(problem.layout.own, problem.weights) / problem.weights.sum()
    ray = replace(origin(problem), b=1.0 * (shares == shares.max()))
    raise _no_optimum(
        problem,
        f"{problem.objective!r} is unbounded with an intercept: class "
        f"{problem.classes[shares.argmax()]} has {shares.max():.1%} of the weight, so the others "
        f"can balance multipliers that sum to {limit:.6g} at most. "
        f"Use nu <= {limit:.6g}, or no intercept.",
        ray,
    )


def _require_separation(problem: Problem, monitor: Monitor) -> None:
    witness = find_witness(problem, problem.intercept, monitor)
    if witness is None:
        return
    rows = problem.rows[witness.any(axis=1)]
    rounded = problem.space.features is None and not problem.base_kernel.is_psd
    where = f"row{'s' * (len(rows) > 1)} {listing(rows)}"
    claim = f"a weighted mean of the margins of {where} is zero, so they cannot all reach 1"
    if np.count_nonzero(witness) == 1:
        claim = f"a margin of {where} is zero, so it cannot reach 1"
    way_out = "Use SoftMargin, or a richer kernel."
    if (
        not problem.intercept
        and find_witness(problem, True, monitor) is None
        and not monitor.expired
    ):
        way_out = "An intercept alone would separate them: set intercept=True."
    raise NotSeparableError(
        f"The classes are not separable{' (to within the rounding of K)' if rounded else ''}: "
        f"whatever theta is, {claim}. {way_out}",
        public_entries(problem, witness),
        problem,
    )


def _require_overlap(problem: Problem, monitor: Monitor) -> None:
    if (found := find_ray(problem, monitor)) is None:
        return
    margins, ray = found
    ties = problem.rows[margins.min(axis=1) <= TIE * margins.max()]
    kind = "completely separated"
    if len(ties):
        kind = f"quasi-{kind} (with ties in row{'s' * (len(ties) > 1)} {listing(ties)})"
    error = _no_optimum(
        problem,
        f"The classes are {kind}: along one direction no margin falls and some rise, so the "
        "likelihood grows for ever and has no maximum. Use MAP, whose prior keeps theta finite.",
        ray,
    )
    error.problem = problem
    raise error


def _no_optimum(problem: Problem, message: str, ray: Point | None) -> NoOptimumError:
    if ray is None:
        return NoOptimumError(message)
    explicit = problem.space.features is not None
    direction = public_theta(problem, ray.theta) if explicit else to_rows(problem, ray.alpha)
    return NoOptimumError(message, direction, public_intercept(problem, ray.theta, ray.b))
