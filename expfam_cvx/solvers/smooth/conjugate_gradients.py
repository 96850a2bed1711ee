"""Newton steps by preconditioned conjugate gradients, where the Hessian is too large to factor.

Problem: A x = r, roughly, for a positive definite A that is known only by its products. There is
one loop, and two systems for it: `_InFeatures` for sparse features, and `_InMargins` for a kernel.

Invariant: the directions are conjugate in A, so x is the best point in their span, and the residual
is that of x. Both hold only to rounding, but Newton's method computes its next gradient afresh.

Termination: the error falls linearly, at a rate set by the root of the preconditioned condition
number. The loop stops at the accuracy that is asked for, when rounding makes A look indefinite, or
after a limited number of iterations.

Source: Hestenes and Stiefel, Methods of conjugate gradients for solving linear systems (1952). For
the kernel's preconditioner, Frangella, Tropp and Udell, Randomized Nystrom preconditioning (2023).
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.limits import GIGABYTE, allowance
from expfam_cvx.expansion import Curvature, Features, Gram, Hessian, Space, SparseFeatures
from expfam_cvx.expansion.curvature import moving_intercepts
from expfam_cvx.expansion.layout import of_pairs
from expfam_cvx.expansion.nystrom import Nystrom
from expfam_cvx.losses import Smooth
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.smooth.newton_step import MOST_UNKNOWNS

MOST_ITERATIONS = 500
"""A step that is cut short still descends, and the next one goes on."""
ROUGHEST_STEP = 0.1
"""The relative error of a step that is far from the optimum, where more digits would be wasted."""
FINEST_STEP = 1e-5
"""Single precision gives no more, and in double a finer step costs more than another step does."""
HEAVY_COLUMN = 10
"""The preconditioner scales down a column with so many times a row's curvature. Scaling them all,
as Jacobi's does, would scatter the eigenvalues that the prior has gathered at one point."""

BUDGET = GIGABYTE
"""Bytes of K that may be kept."""
BYTES_PER_FEATURE = 4 * 8
"""For each row. The landmarks' features may take a quarter of a budget, at 8 bytes a number."""
FIRST_LANDMARKS = 200
"""For one output. With more, there are fewer by the root of their number. Tuned."""
WORTH_GROWING = 1.25
"""Landmarks are sought again only if so many times as many are wanted. Searches are then few."""
LEAST_ITERATIONS = 20
"""A step always has so many before it begins again with more landmarks. Tuned."""
ITERATION_PRICE = 3
"""A step's Hessian on r landmarks is worth its cost if r^2 is this times rows x iterations."""
LEAST_PIVOT = 1e-6
"""A preconditioner needs few digits, so landmarks may be near each other."""
SINGLE_CONDITION = 1e5
"""Up to this condition of K's rounding errors, a step in single precision has two digits."""


class System(Protocol):
    """A linear system, with the present guess of its solution and that guess's residual."""

    def precondition(self) -> tuple[Floats, float]:
        """The preconditioner's solution for the residual, and its inner product with that."""

    def is_solved(self) -> bool:
        """Whether the guess has the accuracy that was asked for."""

    def along(self, direction: Floats) -> tuple[float, Callable[[float], None]]:
        """The curvature in a direction, and a function that moves the guess along it."""


def conjugate_gradients(system: System, most: int, monitor: Monitor) -> int:
    """Improve the system's guess in at most so many iterations. Returns how many it took."""
    direction: Floats | float = 0.0
    last_size = np.inf
    for count in range(most):
        downhill, size = system.precondition()
        if system.is_solved() or size <= 0 or monitor.expired:
            return count
        direction = downhill + size / last_size * direction
        curve, advance = system.along(direction)
        if curve <= 0:
            return count
        advance(size / curve)
        last_size = size
    return most


# Sparse features.


def sparse_step(
    space: Space,
    hessian: Hessian,
    precision: float,
    accuracy: float,
    monitor: Monitor,
    damping: float,
    for_theta: Floats,
    for_b: Floats,
) -> tuple[Floats, Floats]:
    """What `Curvature.solve` gives, to a relative `accuracy`, with no matrix held."""
    system = _InFeatures(space, hessian, precision, accuracy, damping, for_theta, for_b)
    conjugate_gradients(system, MOST_ITERATIONS, monitor)
    return system.theta, system.b


class _InFeatures:
    """The unknown is theta. Eliminating b centres the features, without filling them in."""

    def __init__(
        self,
        space: Space,
        hessian: Hessian,
        precision: float,
        accuracy: float,
        damping: float,
        for_theta: Floats,
        for_b: Floats,
    ) -> None:
        assert isinstance(space.basis, SparseFeatures)
        self.space = space
        self.hessian = hessian
        self.precision = precision
        self.accuracy = accuracy

        pairs = hessian.by_pairs()
        among_b = of_pairs(pairs.sum(axis=0) + damping, space.layout.n_classes)
        axes = moving_intercepts(among_b)
        self._b_inverse = axes @ np.linalg.pinv(axes.T @ among_b @ axes, hermitian=True) @ axes.T

        of_rows = pairs.sum(axis=1) * np.mean(space.layout.mixing**2)
        of_columns = space.basis.squares.T @ of_rows[:, None]
        of_usual_row = precision + of_columns.sum() / max(np.count_nonzero(of_rows), 1)
        self._scales = np.maximum(of_columns / (HEAVY_COLUMN * of_usual_row), 1)

        self.theta = np.zeros(for_theta.shape)
        pushed, self.b = self._times(self.theta, for_b)
        self._residual = for_theta - pushed
        self._gain = float(self.b @ for_b)
        """Twice the fall of the quadratic so far."""

    def precondition(self) -> tuple[Floats, float]:
        downhill = self._residual / self._scales
        return downhill, float(np.vdot(self._residual, downhill))

    def is_solved(self) -> bool:
        # The curvature is at least the prior's, so no further step could gain more than this.
        left = np.vdot(self._residual, self._residual) / self.precision
        return bool(left <= self.accuracy**2 * self._gain)

    def along(self, direction: Floats) -> tuple[float, Callable[[float], None]]:
        pushed, b_change = self._times(direction, 0)
        curve = float(np.vdot(direction, pushed))

        def advance(length: float) -> None:
            self.theta += length * direction
            self.b += length * b_change
            self._residual -= length * pushed
            self._gain += length**2 * curve

        return curve, advance

    def _times(self, theta: Floats, for_b: Floats | float) -> tuple[Floats, Floats]:
        """The matrix times theta and the b that meets its own equations; and that b."""
        layout = self.space.layout
        fall = self.hessian.times(self.space.margins(theta))
        b = np.zeros(layout.n_classes)
        if self.space.has_intercept:
            b = self._b_inverse @ (for_b - layout.balance(fall))
            fall += self.hessian.times(layout.intercept_margins(b))
        return self.precision * theta + self.space.v(fall), b


# A kernel on many rows.


class PreconditionedSteps:
    """Landmarks take out the Hessian's large eigenvalues. A slow step earns more of them."""

    def __init__(self, loss: Smooth) -> None:
        self.space = _space_of_steps(loss)
        """Where steps are found and measured. Only the gradient needs the loss's own precision."""
        # A pivot may be too small for single precision, so the landmarks use the loss's own K.
        self._nystrom = Nystrom(loss.space.basis, LEAST_PIVOT)
        self._sketch: Space | None = None
        """The landmarks' features, in which the Hessian is factored."""
        n_patterns = len(self.space.basis.diagonal)
        n_outputs = loss.layout.axes.shape[1]
        fitting = int(min(BUDGET, allowance()) / BYTES_PER_FEATURE / n_patterns)
        affordable = min(MOST_UNKNOWNS // n_outputs, fitting)
        self._wanted = math.ceil(FIRST_LANDMARKS / n_outputs**0.5)
        self._most = min(max(affordable, self._wanted), n_patterns)

    def step(
        self,
        hessian: Hessian,
        a: Floats,
        theta: Floats,
        precision: float,
        accuracy: float,
        monitor: Monitor,
    ) -> tuple[Floats, Floats]:
        """The step in (theta, b). It begins again only with more landmarks, and so ends."""
        pairs = hessian.by_pairs()
        accuracy = max(accuracy, FINEST_STEP)
        price = ITERATION_PRICE * len(self.space.basis.diagonal) / pairs.shape[1]
        while True:
            if self._sketch is None or self._may_grow_to(self._wanted):
                self._sketch = self._grown(pairs.sum(axis=1))
            most = MOST_ITERATIONS
            if self._may_grow_to(self._most):
                # A step begins again once it has cost as much as twice the landmarks would.
                most = max(int((2 * self._nystrom.rank) ** 2 / price), LEAST_ITERATIONS)
            preconditioner = Curvature(self._sketch, hessian, precision)
            system = _InMargins(self.space, preconditioner, a, theta, precision, accuracy)
            count = conjugate_gradients(system, most, monitor)
            self._wanted = math.ceil(math.sqrt(price * count))
            if count < most or not self._may_grow_to(self._wanted):
                return system.step, system.b_step

    def _may_grow_to(self, rank: int) -> bool:
        is_worth_it = min(rank, self._most) > WORTH_GROWING * self._nystrom.rank
        return is_worth_it and not self._nystrom.is_exact

    def _grown(self, of_rows: Floats) -> Space:
        """The features of more landmarks, which are drawn by their rows' curvature."""
        patterns_per_row = len(self.space.basis.diagonal) // len(of_rows)
        self._nystrom.grow(min(self._wanted, self._most), np.repeat(of_rows, patterns_per_row))
        return Space(Features(self._nystrom.features), self.space.layout, self.space.has_intercept)


def _space_of_steps(loss: Smooth) -> Space:
    """With K in single precision where that is enough, and kept where it is dear to compute."""
    space = loss.space
    basis = space.basis
    if not (isinstance(basis, Gram) and basis.is_compiled):
        return space
    n = len(basis.diagonal)
    # Independent errors in the entries of K give a matrix whose norm is root n times their size.
    condition = loss.steepness.max() * (loss.scale or 1) * space.sizes.max() ** 2 * n**0.5
    budget = BUDGET if basis.kernel.is_costly(basis.patterns) else 0
    basis = basis.part(np.arange(n), budget, rough=condition <= SINGLE_CONDITION)
    return Space(basis, space.layout, space.has_intercept)


class _InMargins:
    """The unknown is y, the change of the margins. Inner products are weighted by the Hessian D.

    The multipliers then fall by D y, so theta moves by v(a - D y) / precision - theta, and the
    residual is by how much that move's margins miss y. The intercepts are the multipliers of the
    classes' balance, which the preconditioner makes every direction keep.
    """

    def __init__(
        self,
        space: Space,
        preconditioner: Curvature,
        a: Floats,
        theta: Floats,
        precision: float,
        accuracy: float,
    ) -> None:
        self.space = space
        self.preconditioner = preconditioner
        self.precision = precision
        self.accuracy = accuracy
        self._fall = preconditioner.fall

        # The first guess is the preconditioner's own, which also brings the classes into balance.
        at_zero = space.v(a) / precision - theta
        imbalance = space.layout.spread(a).sum(axis=0)
        self._y, b_change = self._roughly(space.margins(at_zero), imbalance)
        self.step = at_zero - space.v(self._fall(self._y)) / precision
        self.b_step = -b_change
        self._residual = space.margins(self.step, self.b_step) - self._y

    def precondition(self) -> tuple[Floats, float]:
        downhill, b_change = self._roughly(self._residual)
        # The intercepts take their part of the residual at once, so that what is left tends to 0.
        self.b_step = self.b_step - b_change
        self._residual = self._residual - self.space.layout.intercept_margins(b_change)
        return downhill, float(np.vdot(self._residual, self._fall(downhill)))

    def is_solved(self) -> bool:
        missed = np.vdot(self._residual, self._fall(self._residual))
        return bool(missed <= self.accuracy**2 * np.vdot(self._y, self._fall(self._y)))

    def along(self, direction: Floats) -> tuple[float, Callable[[float], None]]:
        fall = self._fall(direction)
        move = self.space.v(fall) / self.precision
        effect = direction + self.space.margins(move)

        def advance(length: float) -> None:
            self._y = self._y + length * direction
            self.step = self.step - length * move
            self._residual = self._residual - length * effect

        return float(np.vdot(fall, effect)), advance

    def _roughly(self, residual: Floats, imbalance: Floats | float = 0) -> tuple[Floats, Floats]:
        """The solution if the landmarks gave all of K, by Woodbury's identity; and minus its b."""
        sketch = self.preconditioner.space
        weighted = self._fall(residual)
        balance = self.space.layout.spread(weighted).sum(axis=0)
        theta, b = self.preconditioner.solve(sketch.v(weighted), balance - imbalance)
        return residual - sketch.margins(theta, b), b
