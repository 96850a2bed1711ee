"""Standard errors of explicit weights, from the curvature of the likelihood."""

from dataclasses import dataclass

import numpy as np

from expfam_cvx._support.arrays import Floats, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import listing
from expfam_cvx.errors import InputError
from expfam_cvx.problem.conventions import public_theta
from expfam_cvx.solution import Solution
from expfam_cvx.topics.laplace import require_likelihood, spread_of


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors(Tabular):
    """Each is shaped like the estimate of the same name in `solution`."""

    theta: Floats
    intercept: Floats | float
    """0 where there is no intercept."""
    solution: Solution

    def __repr__(self) -> str:
        return f"<StandardErrors of {self.theta.size} weights of {self.solution.problem.objective}>"


def standard_errors(solution: Solution) -> StandardErrors:
    """The square roots of the inverse Hessian's diagonal.

    For `MaxLikelihood` these are the usual Wald errors, and for `MAP` the standard deviations of
    the Laplace posterior. A sample weight counts as that many rows.
    """
    require_likelihood(solution, "standard errors")
    problem = solution.problem
    if solution.theta is None:
        raise InputError(
            f"{problem.kernel!r} has no explicit theta here. For the uncertainty of its scores, "
            "use topics.laplace_posterior(solution).variance(X)."
        )
    if problem.loss.scale is None:
        _require_identified(solution)
    spread = spread_of(solution)
    theta = frozen(public_theta(problem, np.linalg.norm(spread.theta, axis=2)))
    if problem.layout.is_flat:
        difference = spread.intercepts[1] - spread.intercepts[0]
        return StandardErrors(theta, float(np.linalg.norm(difference)), solution)
    return StandardErrors(theta, frozen(np.linalg.norm(spread.intercepts, axis=1)), solution)


def _require_identified(solution: Solution) -> None:
    problem = solution.problem
    axes = problem.space.basis.factor.axes
    assert axes is not None
    if axes.shape[1] < len(axes) or not axes.any():
        unseen = 1 - np.sum(axes**2, axis=1)
        free = np.flatnonzero(unseen > min(1e-12, unseen.max() / 2))
        raise InputError(
            f"The data do not determine the weight{'s' * (len(free) > 1)} of feature "
            f"{listing(free)} (counted from 0): some change of theta there moves no margin"
            f"{', or only repeats the intercept' * problem.intercept}. "
            "Drop a redundant feature, or use MAP."
        )
