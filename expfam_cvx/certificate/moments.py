"""Without a prior, the dual asks for v = 0: the expected features must be the observed ones."""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.losses.dual_set import DualSet
from expfam_cvx.problem import Problem
from expfam_cvx.spaces import Curvature, Space
from expfam_cvx.spaces.choice import spanning_features


def match_moments(problem: Problem, a: Floats) -> Floats:
    """Multipliers near a with v = 0, by Newton's method; failing that zero, which has it too."""
    dual_set, white, weights = DualSet(problem), problem.space.whitened.space, problem.weights
    for _ in range(6 * _sees_every_feature(problem)):
        if dual_set.is_balanced(a) and white.v_vanishes(a):
            return a
        p = white.layout.widen(a, np.maximum(weights - a.sum(axis=1), 0)) / weights[:, None]
        curvature = Curvature(white, weights, p, 0)
        step = curvature.solve(white.v(a), dual_set.excess(a)[:-1])
        a = dual_set.clip(a - curvature.covariance(white.margins(*step)))
    return np.zeros_like(a)


def _sees_every_feature(problem: Problem) -> bool:
    """A factor drops what is below its rounding, and without a prior nothing is too small."""
    kernel, space = problem.base_kernel, problem.space
    if not kernel.is_psd or (space.features is not None and not kernel.span_ignores_shifts):
        return True  # the matrix, or the features, are all that is known
    if (features := spanning_features(kernel, problem.patterns)) is None:
        return space.basis.factor.matrix.shape[1] >= len(np.unique(problem.patterns + 0.0, axis=0))
    whole = Space.explicit(features, problem.layout, problem.intercept)
    return space.whitened.inner.matrix.shape[1] >= whole.whitened.inner.matrix.shape[1]
