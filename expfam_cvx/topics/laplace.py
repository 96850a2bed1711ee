"""Laplace's approximation: the normal distribution with a likelihood's curvature at its optimum.

Its covariance is the inverse of the Hessian H. With H = R'R, the vector R^-1 z has that covariance
if z is standard normal, so R^-1 is all that is kept. Every variance is then a sum of squares, and
none can come out negative. One factorisation does it, with no iteration.

See Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), sections 3.4 and 3.5.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Curvature, Point, Space
from expfam_cvx.expansion.curvature import shifted_cholesky
from expfam_cvx.losses import Entropy
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution
from expfam_cvx.trained_model import require_data

_FIRST_SHIFT = 1e-17
"""Below one rounding, so a Hessian that can be factored is factored as it stands."""


@dataclass(frozen=True, eq=False)
class Spread:
    """(theta, intercepts) is the optimum plus these arrays times independent standard normals."""

    theta: Floats
    """(features, columns of theta, normals). A Gram matrix's features are its factor."""
    intercepts: Floats
    """(classes, normals), at the origin. They sum to zero."""
    log_volume: float
    """The log of the posterior's width over the prior's: the Occam factor."""


def likelihood_of(solution: object, what: str) -> Entropy:
    """The loss of a proved solution, if it is a likelihood. `what` is the result that needs one."""
    require_data(solution, f"the formula for the {what}")
    if not isinstance(solution, Solution):
        raise InputError(f"Expected a Solution from solve(problem), not {type(solution).__name__}.")
    loss = posed(solution.problem).loss
    if not isinstance(loss, Entropy):
        name = type(solution.problem.objective).__name__
        raise InputError(f"{name} is not a likelihood, so it has no {what}. Use MAP.")
    if solution.certificate.status == "uncertified":
        raise InputError(
            f"This solution is not proved optimal (gap {solution.certificate.error:.1e}), so its "
            f"curvature gives no {what}. Solve with refine=True."
        )
    return loss


def spread_of(loss: Entropy, optimum: Point) -> Spread:
    """A square root of the inverse Hessian. Where no margin looks, the prior alone remains."""
    layout = loss.layout
    sigma2 = loss.scale
    hessian = loss.hessian(loss.space.margins(optimum.theta, optimum.b))
    space = _in_dense_features(loss)
    assert space.features is not None
    n_weights = space.features.shape[1] * len(layout.axes)
    # About six matrices of floats are held at once.
    require_memory(
        48 * n_weights**2, "The covariance of the weights", "Use fewer points or features."
    )

    # In whitened features, theta has only the directions that some margin sees.
    curvature = Curvature(space.whitened.space, hessian, 1 / sigma2 if sigma2 else 0)
    root = shifted_cholesky(curvature.matrix, curvature.matrix.diagonal(), _FIRST_SHIFT)
    inverse = scipy.linalg.solve_triangular(root, np.eye(len(root)))
    n_intercepts = curvature.b_axes.shape[1]
    u, b = np.split(inverse, [len(root) - n_intercepts])
    axes = space.whitened.inner.axes
    assert axes is not None
    theta = layout.axes @ np.tensordot(axes, u.reshape(axes.shape[1], -1, len(root)), 1)
    b = curvature.b_axes @ b

    # A Gaussian integral. For theta, its factors of 2 pi cancel against the prior's.
    log_volume = n_intercepts / 2 * np.log(2 * np.pi) - np.log(root.diagonal()).sum()
    if sigma2:
        log_volume -= len(u) / 2 * np.log(sigma2)
        unseen = _unseen_directions(axes, layout.axes)
        theta = np.dstack([theta, np.sqrt(sigma2) * unseen])
        b = np.pad(b, [(0, 0), (0, unseen.shape[2])])

    # So far the intercepts are the scores at the mean of the features, and not at the origin.
    b = b - np.column_stack([space.offset(one) for one in np.moveaxis(theta, 2, 0)])
    return Spread(theta, (b - b.mean(axis=0)) * space.has_intercept, float(log_volume))


def _in_dense_features(loss: Entropy) -> Space:
    space = loss.space
    if space.features is None:
        return Space.explicit(space.basis.factor.matrix, loss.layout, space.has_intercept)
    if space.is_sparse:
        return Space.explicit(loss.sample.raw_features, loss.layout, space.has_intercept)
    return space


def _unseen_directions(seen_features: Floats, seen_columns: Floats) -> Floats:
    """An orthonormal basis of the thetas that change no margin, along the last axis."""
    features = scipy.linalg.null_space(seen_features.T)
    columns = scipy.linalg.null_space(seen_columns.T)
    every_feature = np.eye(len(seen_features))
    unseen = np.hstack([np.kron(features, seen_columns), np.kron(every_feature, columns)])
    return unseen.reshape(len(seen_features), len(seen_columns), unseen.shape[1])
