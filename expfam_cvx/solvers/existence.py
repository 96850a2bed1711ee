"""Decide whether there is an optimum. Solvers misjudge it, so each "no" has a checked proof."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve

from expfam_cvx.arrays import EPS, Floats, Indices
from expfam_cvx.certificate import DualSet
from expfam_cvx.errors import NoOptimumError, NotSeparableError
from expfam_cvx.inputs import listing
from expfam_cvx.point import Point, public_entries, public_intercept, public_theta, to_rows
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.refinement import origin
from expfam_cvx.solvers.separation import TIE, nearest_mean, overlap, separating_ray
from expfam_cvx.spaces import CodedLayout, Features, Gram, Space
from expfam_cvx.spaces.choice import MOST_FEATURE_ENTRIES
from expfam_cvx.spaces.curvature import shifted_cholesky

MOST_INTERPOLATED = 4000
"""The most rows on which a ray's scores are turned into a kernel expansion."""


def require_optimum(problem: Problem) -> None:
    """Raise `NotSeparableError` or `NoOptimumError` where it can be proved."""
    structure = problem.structure
    if structure is None:
        return
    if structure.total is not None and problem.intercept:
        _require_balance(problem, structure.total)
    elif structure.scale is None:
        _require_overlap(problem)
    elif not (structure.entropy or structure.has_slacks):
        _require_separation(problem)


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


def _require_separation(problem: Problem) -> None:
    witness = _witness(problem, problem.intercept)
    if witness is None:
        return
    rows = problem.rows[witness.any(axis=1)]
    rounded = problem.space.features is None and not problem.site_kernel.is_psd
    way_out = "Use SoftMargin, or a richer kernel."
    if not problem.intercept and _witness(problem, intercept=True) is None:
        way_out = "An intercept alone would separate them: set intercept=True."
    raise NotSeparableError(
        f"The classes are not separable{' (to within the rounding of K)' if rounded else ''}: "
        f"whatever theta is, a weighted mean of the margins of row{'s' * (len(rows) > 1)} "
        f"{listing(rows)} is zero, so they cannot all reach 1. {way_out}",
        public_entries(problem, witness),
        problem,
    )


def _witness(problem: Problem, intercept: bool) -> Floats | None:
    """Multipliers that sum to 1 and have v = 0, if there are any."""
    layout, basis = problem.layout, problem.space.basis
    if (features := _faithful_features(problem)) is not None:
        return overlap(Space.explicit(features, layout, intercept))
    if not problem.site_kernel.is_psd:
        # The matrix is all that is known of this kernel, so the witness is checked against it.
        witness = nearest_mean(Space.explicit(basis.factor.matrix, layout, intercept))
        balance = np.abs(layout.spread(witness).sum(axis=0)).max() * intercept
        return witness if problem.space.v_vanishes(witness) and balance <= TIE else None
    # All that is sure of such a kernel is that equal rows have equal features. A point with two
    # labels is a witness, and otherwise any one point of each class stands for the others.
    assert isinstance(basis, Gram)
    assert isinstance(layout, CodedLayout)
    group = _groups(basis.sites)
    first = np.unique(group, return_index=True)[1][group]
    clashes = np.flatnonzero(layout.own != layout.own[first])
    rows = np.unique(layout.own, return_index=True)[1]
    if len(clashes):
        rows = np.array([first[clashes[0]], clashes[0]])
    few = CodedLayout(layout.own[rows], layout.code, layout.is_flat)
    found = overlap(Space.explicit(_indicators(group[rows]), few, intercept))
    if found is None:
        return None
    witness = np.zeros(layout.shape)
    witness[rows] = found
    return witness


def _require_overlap(problem: Problem) -> None:
    space = problem.space
    if isinstance(space.basis, Gram) and problem.site_kernel.is_strictly_pd:
        margins, ray = _ray_of_distinct_points(problem, space.basis)
    elif (found := separating_ray(space.whitened.space)) is not None:
        margins = space.whitened.space.margins(*found)
        ray = Point.from_theta(problem, 0 * margins, *space.whitened.leave(*found))
    else:
        return
    if not margins.any():
        return
    ties = problem.rows[margins.min(axis=1) <= TIE * margins.max()]
    kind = "completely separated"
    if len(ties):
        kind = f"quasi-{kind} (with ties in row{'s' * (len(ties) > 1)} {listing(ties)})"
    raise _no_optimum(
        problem,
        f"The classes are {kind}: along one direction no margin falls and some rise, so the "
        "likelihood grows for ever and has no maximum. Use MAP, whose prior keeps theta finite.",
        ray,
    )


def _ray_of_distinct_points(problem: Problem, basis: Gram) -> tuple[Floats, Point | None]:
    """A ray's margins, or zeros, where each distinct point can score as it likes; and the ray.

    Points that carry the same set of labels behave alike, so one of them stands for all.
    """
    layout, group = problem.layout, _groups(basis.sites)
    assert isinstance(layout, CodedLayout)
    carries = np.zeros((group.max() + 1, layout.n_classes))
    carries[group, layout.own] = 1
    kind = _groups(carries)[group]
    rows = np.unique(np.column_stack([kind, layout.own]), axis=0, return_index=True)[1]
    few = CodedLayout(layout.own[rows], layout.code, layout.is_flat)
    white = Space.explicit(_indicators(kind[rows]), few, problem.intercept)
    if (found := separating_ray(white.whitened.space)) is None:
        return np.zeros(layout.shape), None
    outputs, b = white.whitened.leave(*found)
    outputs, b = outputs[kind], b - white.offset(outputs)
    margins = layout.margins(layout.scores(outputs) + b)
    if len(group) > MOST_INTERPOLATED:
        return margins, None
    theta = cho_solve((shifted_cholesky(basis.matrix, basis.diagonal, 1e-13), False), outputs)
    is_close = np.abs(problem.space.margins(theta, b) - margins).max() <= 1e-3 * margins.max()
    return margins, Point.from_theta(problem, 0 * margins, theta, b) if is_close else None


def _no_optimum(problem: Problem, message: str, ray: Point | None) -> NoOptimumError:
    if ray is None:
        return NoOptimumError(message)
    explicit = problem.space.features is not None
    direction = public_theta(problem, ray.theta) if explicit else to_rows(problem, ray.alpha)
    return NoOptimumError(message, direction, public_intercept(problem, ray.theta, ray.b))


def _faithful_features(problem: Problem) -> Floats | None:
    """Features that separate whatever the kernel does. A factor of K may have lost some."""
    kernel, basis = problem.site_kernel, problem.space.basis
    sites = problem.layout.sites(problem.X[problem.rows])
    count = kernel.n_features(sites)
    if isinstance(basis, Features) or (count and count * len(sites) <= MOST_FEATURE_ENTRIES / 10):
        return kernel.features(sites)
    return None


def _groups(sites: Floats) -> Indices:
    """A number for each row, which equal rows share."""
    return np.unique(sites + 0.0, axis=0, return_inverse=True)[1].ravel()


def _indicators(groups: Indices) -> Floats:
    return 1.0 * (groups[:, None] == np.unique(groups))
