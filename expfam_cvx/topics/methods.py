"""The lecture's numerical methods on the MAP objective, measured against the certified optimum.

    minimise  |theta|^2 / (2 sigma2) + sum_i w_i log(1 + sum_y exp(-M_iy))

They are here to be watched, so each is the textbook's method, and not the one that `solve` uses.
All start from zero, and work in orthonormal features, in which the prior is |theta|^2 itself.

Stochastic gradient takes one row at a time, and its value may rise. It ends only at
`max_iterations`. Its rate is that of Bottou, "Stochastic gradient descent tricks" (2012).

Newton-Raphson halves its step until the value does not rise. It ends when the decrement is lost in
rounding. See Boyd and Vandenberghe, "Convex Optimization" (2004), section 9.5.

L-BFGS is SciPy's, after Byrd, Lu, Nocedal and Zhu, "A limited memory algorithm for bound
constrained optimization" (1995). Its value falls at each step, and it ends when it no longer can.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Literal

import numpy as np
import scipy

from expfam_cvx._support.arrays import EPS, Floats, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_generator, check_count, check_number, listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Curvature
from expfam_cvx.losses import Entropy
from expfam_cvx.problem import Problem, posed, require_problem
from expfam_cvx.solution import NATIVE, Solution, point_of
from expfam_cvx.solvers.solving import solve

Method = Literal["sgd", "newton", "lbfgs"]
METHODS = {"sgd": "Stochastic gradient", "newton": "Newton-Raphson", "lbfgs": "L-BFGS"}
_VALUE_ROUNDING = 1e-12
"""A relative rise of the value that is only the rounding of its sum, and no reason to halve."""
_EVALUATIONS_PER_STEP = 50
"""So many that L-BFGS is stopped by its count of iterations, and not by that of its evaluations."""


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Tabular):
    """One run from theta = 0. Entry t of each array is the state after t iterations."""

    method: Method
    distance: Floats
    """|theta - theta*|, in the norm of the prior."""
    value: Floats
    """The objective. It falls to `solution.value`."""
    solution: Solution
    """The certified optimum."""

    def __repr__(self) -> str:
        return (
            f"<Trace of {self.method}: distance {self.distance[-1]:.1e} "
            f"after {len(self.distance) - 1} iterations>"
        )


def trace(
    problem: Problem,
    method: Method,
    *,
    max_iterations: int = 100,
    learning_rate: float | None = None,
    seed: Any = 0,
) -> Trace:
    """Run one of the lecture's methods on a MAP problem.

    Args:
        method: "sgd", whose iteration is one pass over the shuffled rows; "newton"; or "lbfgs".
        max_iterations: the last two stop sooner, once rounding hides their progress.
        learning_rate: the first step of "sgd". The default is one that no row can overshoot.
        seed: for the order in which "sgd" takes the rows.
    """
    require_problem(problem)
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"method must be one of {listing(list(METHODS))}, not {method!r}.")
    loss = posed(problem).loss
    if not (isinstance(loss, Entropy) and loss.scale):
        raise InputError(f"These methods minimise the MAP objective, not {problem.objective!r}.")
    check_count("max_iterations", max_iterations)
    if learning_rate is not None:
        check_number("learning_rate", learning_rate, above=0)
        if method != "sgd":
            raise InputError(f'learning_rate is for "sgd". {METHODS[method]} finds its own steps.')
    random = as_generator(seed)
    objective = _Objective(loss, loss.scale)
    solution = solve(problem, solver=NATIVE)
    point = point_of(solution)
    optimum, _ = loss.space.whitened.enter(point.theta, point.b)

    if method == "sgd":
        steps = _stochastic_gradient(objective, learning_rate, random)
    elif method == "newton":
        steps = _newton(objective)
    else:
        steps = _lbfgs(objective, max_iterations)
    path = [objective.zero, *islice(steps, max_iterations)]
    distance = np.array([np.linalg.norm(objective.split(w)[0] - optimum) for w in path])
    value = np.array([objective.value(w) for w in path])
    return Trace(method, frozen(distance), frozen(value), solution)


class _Objective:
    """The prior plus the loss, at w: theta, in orthonormal features, and the intercepts."""

    def __init__(self, loss: Entropy, sigma2: float) -> None:
        self.loss = loss
        self.sigma2 = sigma2
        self.layout = loss.layout
        self.space = loss.space.whitened.space
        assert self.space.features is not None
        self.features = self.space.features
        self.n_theta = self.features.shape[1] * self.layout.mixing.shape[1]
        self.zero = np.zeros(self.n_theta + self.layout.n_classes)

    def split(self, w: Floats) -> tuple[Floats, Floats]:
        return w[: self.n_theta].reshape(self.features.shape[1], -1), w[self.n_theta :]

    def margins(self, w: Floats) -> Floats:
        return self.space.margins(*self.split(w))

    def value(self, w: Floats) -> float:
        prior = np.sum(w[: self.n_theta] ** 2) / (2 * self.sigma2)
        return float(prior + self.loss.value(self.margins(w)))

    def gradient(self, w: Floats) -> Floats:
        """theta / sigma2, plus the expected features less the observed."""
        theta, _ = self.split(w)
        a = self.loss.multipliers(self.margins(w))
        for_b = -self.layout.balance(a) * self.space.has_intercept
        return np.append(theta / self.sigma2 - self.space.v(a), for_b)

    def newton_step(self, w: Floats, gradient: Floats) -> Floats:
        curvature = Curvature(self.space, self.loss.hessian(self.margins(w)), 1 / self.sigma2)
        return np.append(*curvature.solve(*self.split(-gradient)))

    def row(self, i: int) -> Floats:
        """The matrix that takes w to the margins of row i."""
        entries = i * self.layout.shape[1] + np.arange(self.layout.shape[1])
        incidence = self.layout.incidence(entries) * self.space.has_intercept
        return np.hstack([self.layout.design(self.features, entries), incidence])


def _stochastic_gradient(
    objective: _Objective, first_rate: float | None, random: np.random.Generator
) -> Iterator[Floats]:
    """Each row carries 1/m of the prior. The rate decays as 1/t, as strong convexity allows."""
    weights = objective.loss.weights
    w = objective.zero
    decay = 1 / (objective.sigma2 * len(weights))
    require_memory(w.nbytes * objective.layout.rivals.size, "Every margin", "Use fewer points.")
    rows = [objective.row(i) for i in range(len(weights))]
    if first_rate is None:
        # The inverse of a row's greatest curvature, since p (1 - p) is at most a quarter.
        first_rate = 1 / (decay + max(weights * [np.sum(row**2) for row in rows]) / 4)
    shrink = np.where(np.arange(len(w)) < objective.n_theta, decay, 0)  # no prior on the intercepts
    clock = count()
    while True:
        for i in random.permutation(len(rows)):
            margins = rows[i] @ w
            p = np.exp(-margins - np.logaddexp.reduce(-margins, initial=0))  # of each rival
            rate = first_rate / (1 + first_rate * decay * next(clock))
            w = w - rate * (shrink * w - weights[i] * p @ rows[i])
        yield w


def _newton(objective: _Objective) -> Iterator[Floats]:
    """Full steps, halved only where one would raise the objective."""
    size = objective.features.shape[1] * objective.layout.axes.shape[1]
    require_memory(32 * size**2, "The Hessian", 'Use "lbfgs".')  # four matrices, with its factor
    w = objective.zero
    last = np.inf
    while True:
        value = objective.value(w)
        gradient = objective.gradient(w)
        step = objective.newton_step(w, gradient)
        decrement = -float(gradient @ step) / value
        # This near the optimum a step squares the decrement, unless rounding is all that is left.
        is_stalled = last / 4 < decrement < EPS
        if decrement <= EPS**2 or is_stalled:
            return
        while objective.value(w + step) > value * (1 + _VALUE_ROUNDING):
            step = step / 2
        w = w + step
        last = decrement
        yield w


def _lbfgs(objective: _Objective, most: int) -> Iterator[Floats]:
    path: list[Floats] = []
    scipy.optimize.minimize(
        objective.value,
        objective.zero,
        jac=objective.gradient,
        method="L-BFGS-B",
        callback=lambda w: path.append(w.copy()),
        options={"maxiter": most, "maxfun": _EVALUATIONS_PER_STEP * most, "ftol": 0, "gtol": 0},
    )
    return iter(path)
