"""Standard errors of explicit weights, from the curvature of the likelihood."""

from dataclasses import dataclass

import numpy as np

from expfam_cvx._support.arrays import Floats, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import listing
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Space
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import public_theta
from expfam_cvx.problem.notation import weight_labels
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.topics.laplace import likelihood_of, spread_of

_NO_PART = 1e-6
"""A smaller component of a unit vector is rounding: its square is what float64 resolves."""


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors(Tabular):
    """Each is shaped like the estimate of the same name in `solution`, and is NaN where the data
    do not determine that estimate.
    """

    theta: Floats
    intercept: Floats | float
    """0 where there is no intercept."""
    solution: Solution

    def __repr__(self) -> str:
        return f"<StandardErrors of {self.theta.size} weights of {self.solution.problem.objective}>"


def standard_errors(solution: Solution) -> StandardErrors:
    """The square roots of the inverse Hessian's diagonal.

    For `MaxLikelihood` these are the usual Wald errors, and for `MAP` the standard deviations of
    the Laplace posterior. A sample weight counts as that many rows. Without a prior, the weights
    of redundant indicators have no error, and any other redundant feature is refused.
    """
    loss = likelihood_of(solution, "standard errors")
    problem = solution.problem
    if solution.theta is None:
        raise InputError(
            f"{problem.kernel!r} has no explicit weights here. For the uncertainty of its scores, "
            "use topics.laplace_posterior(solution).variance(X)."
        )
    free = _undetermined(problem, loss.space) if loss.scale is None else np.zeros((0, 0))
    spread = spread_of(loss, point_of(solution))
    theta = np.linalg.norm(spread.theta, axis=2)
    intercepts = spread.intercepts
    if free.size:
        theta[free.any(axis=1)] = np.nan
        # The intercept is the score at the origin, and what is determined is that at the mean.
        if loss.space.mean is not None and np.abs(loss.space.mean @ free).max() > _NO_PART:
            intercepts = intercepts * np.nan
    theta = frozen(public_theta(problem, theta))
    if loss.layout.is_flat:
        return StandardErrors(theta, float(np.linalg.norm(intercepts[1] - intercepts[0])), solution)
    return StandardErrors(theta, frozen(np.linalg.norm(intercepts, axis=1)), solution)


def _undetermined(problem: Problem, space: Space) -> Floats:
    """Columns that span the changes of theta that move no margin.

    Only indicators may take part, since a full set of them always repeats the intercept.
    """
    axes = space.basis.factor.axes
    features = space.features
    assert axes is not None
    assert features is not None
    if axes.shape[1] == len(axes) and axes.any():
        return np.zeros((0, 0))
    unseen = 1 - np.sum(axes**2, axis=1)  # the squared part of each feature outside the data's span
    free = np.flatnonzero(unseen > min(_NO_PART**2, unseen.max() / 2))
    if len(free) == len(axes) or any(len(np.unique(features[:, at])) > 2 for at in free):
        weights = "weights" if len(free) > 1 else "weight"
        or_intercept = ", or only repeats the intercept" if space.has_intercept else ""
        labels = weight_labels(problem, len(axes))
        names = listing([labels[at] for at in free.tolist()])
        raise InputError(
            f"The data do not determine the {weights} of {names}: "
            f"some change there moves no margin{or_intercept}. "
            "Drop a redundant feature, or use MAP."
        )
    projection = np.zeros((len(axes), len(free)))
    projection[free] = np.eye(len(free)) - axes[free] @ axes[free].T
    return projection
