"""Solve a smooth convex program as the eight objectives are: cvxpy, Newton steps, then a proof."""

from collections.abc import Callable, Iterator
from typing import Protocol, SupportsFloat

import cvxpy as cp
import numpy as np
import scipy.optimize

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.warning import warn
from expfam_cvx.certificate import Certificate
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.losses import Bracket
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.attempts import NATIVE
from expfam_cvx.spaces import Basis, Factor

MOST_ITERATIONS = 200


class Smooth(Protocol):
    """A convex function of a flat vector u, and its statement in cvxpy."""

    @property
    def size(self) -> int:
        """The length of u."""

    @property
    def is_large(self) -> bool:
        """Whether the cvxpy solvers would be slow, so that Newton's method starts from zero."""

    def statement(self, u: cp.Variable) -> cp.Problem: ...

    def gradient(self, u: Floats) -> Floats: ...

    def newton_step(self, u: Floats, gradient: Floats) -> Floats:
        """The inverse Hessian times minus the gradient."""

    def certify(self, u: Floats) -> Certificate: ...


def minimise(program: Smooth, way_out: str) -> tuple[Floats, Certificate, str]:
    """The optimum, its proof, and the solver that found it."""
    tries = []
    for solver, start in _starts(program):
        u = _refine(program, start)
        tries.append((u, program.certify(u), solver))
        if tries[-1][1].status == "certified":
            return tries[-1]
    best = min(tries, key=lambda found: (found[1].status == "uncertified", found[1].error))
    error = f"a gap of {best[1].error:.1e}. {way_out}"
    if best[1].status == "uncertified":
        raise NotCertifiedError(f"No answer could be proved optimal: the best has {error}")
    warn(f"float64 limits the proof to {error}")
    return best


def bracket(
    primal: SupportsFloat,
    dual: SupportsFloat,
    *,
    noise: SupportsFloat,
    stationarity: float,
    scale: SupportsFloat = 0.0,
    moved: float = 0.0,
    mismatch: float = 0.0,
) -> Certificate:
    """The certificate of the values at a feasible primal and a feasible dual point.

    `noise` is their rounding error, `scale` measures the gap where they are near zero, `moved` is
    how far the multipliers moved to be feasible, and `mismatch` is stationarity's part of the gap.
    """
    values = map(float, (primal, dual, noise, scale, moved, stationarity, mismatch))
    return Certificate.of(Bracket(*values))


def share(part: SupportsFloat, whole: SupportsFloat) -> float:
    """part / whole, for a residual and the size of its terms. It is 1 at most."""
    return float(part) / max(float(part), float(whole)) if part else 0.0


def penalties(basis: Basis, theta: Floats, pull: Floats, sigma2: float) -> list[float]:
    """The prior's term at theta, at the theta that the dual point implies, and between the two."""
    squares = (np.vdot(vector, basis.pairing(vector)) for vector in (theta, pull, theta - pull))
    return [max(float(square), 0.0) / (2 * sigma2) for square in squares]


def theta_at(factor: Factor, u: Floats, coefficients: Floats) -> Floats:
    """The theta with coordinates u. For a Gram matrix, its expansion nearest `coefficients`."""
    if factor.axes is not None:
        return factor.theta(u)
    return coefficients + factor.theta(u - factor.coordinates(coefficients))


def _starts(program: Smooth) -> Iterator[tuple[str, Floats]]:
    if not program.is_large:
        u = cp.Variable(program.size, name="u")
        statement = program.statement(u)
        first = "OSQP" if backends.needs(statement) == backends.QUADRATIC else "ECOS"
        solver = first if first in backends.installed() else "CLARABEL"
        word = backends.run(statement, solver, tight=False)
        if word in cp.settings.SOLUTION_PRESENT and np.abs(u.value).max() < 1e60:  # type: ignore[arg-type]
            yield solver, np.asarray(u.value)
    yield NATIVE, np.zeros(program.size)


def _refine(program: Smooth, u: Floats) -> Floats:
    """Damped Newton steps. They are judged by the slope, which keeps its digits to the end."""
    last = np.inf
    for _ in range(MOST_ITERATIONS):
        gradient = program.gradient(u)
        step = program.newton_step(u, gradient)
        decrement = -float(gradient @ step)
        # Near the optimum each step squares the decrement, until rounding stops it.
        if not 0 < decrement < np.inf or (last <= decrement and decrement < 1e-14):
            break

        def slope(length: float, u: Floats = u, step: Floats = step) -> float:
            return float(program.gradient(u + length * step) @ step)

        change = _step_length(slope, decrement) * step
        u, last = u + change, decrement
        if np.abs(change).max() <= 1e-14 * np.abs(u).max():
            break
    return u


def _step_length(slope: Callable[[float], float], decrement: float) -> float:
    """1, unless that overshoots; then where the slope crosses zero."""
    if slope(1) <= 0.01 * decrement:
        return 1.0
    length = 1.0
    while slope(length / 4) > 0:
        length /= 4
    return float(scipy.optimize.brentq(slope, length / 4, length, xtol=1e-3 * length))
