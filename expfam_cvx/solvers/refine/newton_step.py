"""One Newton step of a smooth loss: solved directly in few features or rows, else iteratively."""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.spaces import Curvature, Features, Hessian, Space, SparseFeatures
from expfam_cvx.spaces.basis import pivoted_cholesky
from expfam_cvx.spaces.curvature import moving_intercepts, shifted_cholesky
from expfam_cvx.spaces.layout import of_pairs

MOST_UNKNOWNS = 2500
"""The largest Hessian that is factored."""
MOST_LANDMARKS = 300
"""They take out the Hessian's large eigenvalues. The sketch's cost grows as their square."""
MOST_ITERATIONS = 500
"""Of conjugate gradients. A step that is cut short still descends, and the next one goes on."""
HEAVY_COLUMN = 10
"""The preconditioner scales down a column with so many times a row's curvature. Scaling them all,
as Jacobi's does, would scatter the eigenvalues that the prior has gathered at one point."""


def is_direct(space: Space) -> bool:
    if space.features is None or space.is_sparse:
        return False
    return min(space.features.shape) * space.layout.axes.shape[1] <= MOST_UNKNOWNS


def direct_step(curvature: Curvature, a: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The step in (theta, b), where the prior pulls with theta / scale."""
    space = curvature.space
    return curvature.solve(space.v(a) - pull, space.layout.balance(a))


def conjugate_step(
    space: Space,
    hessian: Hessian,
    precision: float,
    accuracy: float,
    monitor: Monitor,
    damping: float,
    for_theta: Floats,
    for_b: Floats,
) -> tuple[Floats, Floats]:
    """What `Curvature.solve` gives, by conjugate gradients in theta, with no matrix held.

    The intercepts are eliminated, which centres sparse features without filling them in.
    """
    layout, basis, pairs = space.layout, space.basis, hessian.by_pairs()
    assert isinstance(basis, SparseFeatures)
    among_b = of_pairs(pairs.sum(axis=0) + damping, layout.n_classes)
    axes = moving_intercepts(among_b)
    inverse = axes @ np.linalg.pinv(axes.T @ among_b @ axes, hermitian=True) @ axes.T
    sizes = pairs.sum(axis=1) * np.mean(layout.mixing**2)
    diagonal = basis.squares.T @ sizes[:, None]
    usual = precision + diagonal.sum() / max(np.count_nonzero(sizes), 1)
    scale = np.maximum(diagonal / (HEAVY_COLUMN * usual), 1)

    def effect(theta: Floats, of_b: Floats | float) -> tuple[Floats, Floats]:
        """The matrix times theta and the b that meets its own equations; and that b."""
        fall, b = hessian.times(space.margins(theta)), np.zeros(layout.n_classes)
        if space.has_intercept:
            b = inverse @ (of_b - layout.balance(fall))
            fall += hessian.times(layout.intercept_margins(b))
        return precision * theta + space.v(fall), b

    theta, direction = np.zeros((2, *for_theta.shape))
    pushed, b = effect(theta, for_b)
    residual, last, gain = for_theta - pushed, np.inf, float(b @ for_b)
    for _ in range(MOST_ITERATIONS):
        guess = residual / scale
        size = float(np.vdot(residual, guess))
        # The curvature is at least the prior's, so no further step could gain more than this.
        if np.vdot(residual, residual) / precision <= accuracy**2 * gain or monitor.expired:
            break
        direction, last = guess + size / last * direction, size
        pushed, b_change = effect(direction, 0)
        if (curve := np.vdot(direction, pushed)) <= 0:
            break
        theta += size / curve * direction
        residual -= size / curve * pushed
        b, gain = b + size / curve * b_change, gain + size**2 / curve
    return theta, b


class RidgeSystem:
    """Kernel ridge regression's matrix K + precision / D, where the Hessian D never changes."""

    def __init__(self, space: Space, hessian: Floats, precision: float) -> None:
        self._hessian, self._precision = hessian, precision
        rows = np.arange(len(hessian))
        matrix = space.basis.block(rows, rows) + np.diag(precision / hessian[:, 0])
        self._root = shifted_cholesky(matrix, matrix.diagonal(), EPS)
        self._for_b = self._solve(np.ones_like(hessian)) if space.has_intercept else None

    def step(self, a: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The step in (theta, b). With an intercept, it makes the coefficients sum to zero."""
        step, b = self._solve((a - self._precision * theta) / self._hessian), 0.0
        if self._for_b is not None:
            b = (theta + step).sum() / self._for_b.sum()
            step = step - b * self._for_b
        return step, np.array([0, b])

    def _solve(self, right: Floats) -> Floats:
        return np.asarray(cho_solve((self._root, False), right, check_finite=False))


def sketch(space: Space) -> Space:
    """Nystrom features: every pattern's projection onto the span of some landmarks."""
    n_patterns = len(space.basis.diagonal)
    count = min(n_patterns, MOST_LANDMARKS, max(MOST_UNKNOWNS // space.layout.axes.shape[1], 1))
    landmarks = np.sort(np.random.default_rng(0).choice(n_patterns, count, replace=False))
    factor, pivots = pivoted_cholesky(space.basis.block(landmarks, landmarks))
    if count < n_patterns and len(pivots):
        among = space.basis.block(landmarks[pivots], np.arange(n_patterns))
        factor = solve_triangular(factor[pivots], among, lower=True, check_finite=False).T
    elif count < n_patterns:
        factor = np.zeros((n_patterns, 1))
    return Space(Features(factor), space.layout, space.has_intercept)


def iterative_step(
    space: Space,
    curvature: Curvature,
    a: Floats,
    theta: Floats,
    precision: float,
    accuracy: float,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """The step in (theta, b), by conjugate gradients that the sketch's own step preconditions.

    The unknown is y, the change of the margins. The multipliers then fall by D y, so theta moves
    by v(a - D y) / precision - theta, and the residual is by how much that move's margins miss y.
    """
    rough, covariance = curvature.space, curvature.fall

    def precondition(residual: Floats, imbalance: Floats | float = 0) -> tuple[Floats, Floats]:
        weighted = covariance(residual)
        balance = space.layout.spread(weighted).sum(axis=0)
        u, b = curvature.solve(rough.v(weighted), balance - imbalance)
        return residual - rough.margins(u, b), b

    step = space.v(a) / precision - theta
    y, b_change = precondition(space.margins(step), space.layout.spread(a).sum(axis=0))
    step, b_step = step - space.v(covariance(y)) / precision, -b_change
    residual = space.margins(step, b_step) - y
    direction, last = np.zeros_like(y), np.inf
    for _ in range(MOST_ITERATIONS):
        guess, b_change = precondition(residual)
        b_step, residual = b_step - b_change, residual - space.layout.intercept_margins(b_change)
        size = float(np.vdot(residual, covariance(guess)))
        missed = np.vdot(residual, covariance(residual))
        if missed <= accuracy**2 * np.vdot(y, covariance(y)) or size <= 0 or monitor.expired:
            break
        direction, last = guess + size / last * direction, size
        fall = covariance(direction)
        move = space.v(fall) / precision
        effect = direction + space.margins(move)
        if (curve := np.vdot(fall, effect)) <= 0:
            break
        length = size / curve
        y, step, residual = y + length * direction, step - length * move, residual - length * effect
    return step, b_step
