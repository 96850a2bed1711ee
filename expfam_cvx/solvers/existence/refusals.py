"""Refuse a problem that has no optimum, and say why.

Solvers misjudge that, so each refusal here rests on a witness or a ray that `certificate/` has
checked. Where none is found, nothing is claimed, and the solve goes on.
"""

import contextlib
from dataclasses import replace

import numpy as np

from expfam_cvx._support.inputs import named
from expfam_cvx._support.rounding import BREAKDOWNS
from expfam_cvx.certificate.no_optimum import TIE, cannot_balance
from expfam_cvx.cones.balancing import Scaling
from expfam_cvx.errors import NoOptimumError, NotSeparableError
from expfam_cvx.expansion import Point
from expfam_cvx.kernels.balls import is_only_a_matrix
from expfam_cvx.losses import Entropy, Hinge
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, absent_classes, posed
from expfam_cvx.problem.conventions import public_entries, public_intercept, public_theta, to_rows
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.solvers.existence.farkas_search import (
    as_point,
    contradiction,
    descending_ray,
    endless_ray,
)
from expfam_cvx.solvers.existence.rays import find_ray
from expfam_cvx.solvers.existence.witnesses import find_witness, seems_separable
from expfam_cvx.solvers.monitor import Monitor


def require_optimum(problem: Problem, monitor: Monitor | None = None) -> None:
    """For a closed form, raise `NotSeparableError` or `NoOptimumError` where it can be proved."""
    loss = posed(problem).loss
    if isinstance(loss, Hinge) and loss.has_slacks and loss.total is None:
        return  # the origin is feasible, and the prior bounds the objective
    monitor = monitor or Monitor()
    with contextlib.suppress(*BREAKDOWNS), np.errstate(all="ignore"):  # then nothing is proved
        if isinstance(loss, Hinge) and loss.total is not None and problem.intercept:
            _require_balance(problem, loss)
        elif isinstance(loss, Hinge) and not loss.has_slacks and loss.threshold > 0:
            _require_separation(problem, loss, monitor)
        elif isinstance(loss, Entropy) and has_loose_intercept(problem):
            raise _absent_class(problem, "the likelihood grows for ever, whatever the prior")
        elif isinstance(loss, Entropy) and loss.scale is None:
            _require_overlap(problem, loss, monitor)


def has_loose_intercept(problem: Problem) -> bool:
    """Whether a class has an intercept and no point. As that intercept falls, no margin does."""
    return problem.intercept and len(absent_classes(problem)) > 0


def require_solvable(problem: Problem, in_units: Scaling) -> None:
    """The same for a statement. This takes as long as solving it, so it waits for a failure."""
    loss = posed(problem).statement_loss
    name = name_of(problem.objective)
    if (a := contradiction(loss, in_units)) is not None:
        rows = posed(problem).rows[a.any(axis=1)]
        where = f", which hold the margins of {TEXTBOOK.points(rows)}," if len(rows) else ""
        raise NotSeparableError(
            f"{name} is infeasible{_proviso(problem)}: a weighted sum of its constraints"
            f"{where} reads 0 ≤ −1. Add slacks, or loosen a constraint.",
            public_entries(problem, a / np.abs(a).sum()) if len(rows) else None,
            problem,
        )
    if (ray := descending_ray(loss, in_units)) is not None:
        raise _no_optimum(
            problem,
            f"{name} has no optimum: along a ray that breaks no constraint, its objective is "
            f"unbounded.{_absence(problem)} Add a prior, such as model.squared_norm / 2, or a "
            "missing constraint.",
            as_point(loss, ray),
        )


def require_attained(problem: Problem) -> None:
    """Refuse a statement whose infimum no point reaches."""
    loss = posed(problem).statement_loss
    if (ray := endless_ray(loss)) is not None:
        raise _no_optimum(
            problem,
            f"{name_of(problem.objective)} has no minimum: along a ray that costs nothing, an "
            "exponential, a logarithm or a power keeps lowering it, as on separated classes."
            f"{_absence(problem)} Add a prior on what moves, such as model.squared_norm / 2.",
            as_point(loss, ray),
        )


def _require_balance(problem: Problem, loss: Hinge) -> None:
    """A nu objective with an intercept."""
    if not cannot_balance(loss):
        return
    assert problem.classes is not None
    limit = loss.dual_set.greatest_total()
    if not limit:
        raise _absent_class(problem, "rho rises with the margins, and the objective is unbounded")
    shares = np.bincount(loss.layout.own, loss.weights, len(problem.classes)) / loss.weights.sum()
    ray = replace(loss.origin(), b=1.0 * (shares == shares.max()))
    raise _no_optimum(
        problem,
        f"{problem.objective!r} is unbounded with an intercept: class "
        f"{problem.classes[shares.argmax()]} has {shares.max():.1%} of the weight, so the others "
        f"can balance multipliers that sum to {limit:.6g} at most. "
        f"Use nu <= {limit:.6g}, or no intercept.",
        ray,
    )


def _absent_class(problem: Problem, consequence: str) -> NoOptimumError:
    """The ray lowers the intercepts of the classes that have no point, and leaves theta alone."""
    inner = posed(problem)
    ray = replace(inner.loss.origin(), b=np.where(inner.layout.is_present, 0.0, -1.0))
    return _no_optimum(
        problem,
        f"{problem.objective!r} has no optimum with an intercept, since no point has the "
        f"{named('label', absent_classes(problem))}: as the intercept moves in favour of the rest, "
        f"{consequence}. Leave the intercept out, or add a constant to the kernel in its place.",
        ray,
    )


def _require_separation(problem: Problem, loss: Hinge, monitor: Monitor) -> None:
    """A hard margin."""
    witness = find_witness(loss.sample, monitor)
    if witness is None:
        return
    where = TEXTBOOK.points(loss.sample.rows[witness.any(axis=1)])
    claim = f"a weighted mean of the margins of {where} is zero, so they cannot all reach 1"
    if np.count_nonzero(witness) == 1:
        claim = f"a margin of {where} is zero, so it cannot reach 1"
    way_out = "Use SoftMargin, or a richer kernel."
    if not problem.intercept:
        with_intercept = posed(problem.replace(intercept=True)).sample
        if seems_separable(with_intercept, monitor):
            way_out = "An intercept alone would separate them: set intercept=True (--intercept)."
    raise NotSeparableError(
        f"The classes are not separable{_proviso(problem)}: whatever the weights are, {claim}. "
        f"{way_out}",
        public_entries(problem, witness),
        problem,
    )


def _require_overlap(problem: Problem, loss: Entropy, monitor: Monitor) -> None:
    """A likelihood without a prior."""
    if (ray := find_ray(loss, monitor)) is None:
        return
    ties = loss.sample.rows[ray.margins.min(axis=1) <= TIE * ray.margins.max()]
    kind = "completely separated"
    if len(ties):
        kind = f"quasi-{kind} (with ties in {TEXTBOOK.points(ties)})"
    error = _no_optimum(
        problem,
        f"The classes are {kind}{_proviso(problem)}: along one direction no margin falls and some "
        f"rise, so the likelihood grows for ever and has no maximum.{_absence(problem)} Use MAP, "
        "whose prior keeps the weights finite.",
        ray.point,
    )
    error.problem = problem
    raise error


def _absence(problem: Problem) -> str:
    """A sentence on the classes without a point, if there are any."""
    absent = absent_classes(problem)
    if not len(absent):
        return ""
    of_intercept = ", so try leaving the intercept out" if problem.intercept else ""
    return f" No point has the {named('label', absent)}{of_intercept}."


def _proviso(problem: Problem) -> str:
    return " (to within the rounding of K)" if is_only_a_matrix(posed(problem).base_kernel) else ""


def _no_optimum(problem: Problem, message: str, ray: Point | None) -> NoOptimumError:
    if ray is None:
        return NoOptimumError(message)
    is_explicit = posed(problem).space.features is not None
    direction = public_theta(problem, ray.theta) if is_explicit else to_rows(problem, ray.alpha)
    return NoOptimumError(message, direction, public_intercept(problem, ray.theta, ray.b))
