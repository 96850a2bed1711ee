"""Sketch a built-in objective's optimum on whole points, for a twentieth of the cost of `exact`.

A sketch only steers the search: an exam's keys come from `exact`. So that both speak of the same
multipliers, `exact` also chooses among several optimal ones, but only where the choice matters.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.course.exercises.sketch import SAME, Freedom, Sketch, problem_like
from expfam_cvx.course.exercises.tiny_dual import (
    ZERO,
    Frame,
    TinyDual,
    TinyOptimum,
    WrongGuess,
)
from expfam_cvx.kernels import Linear, Polynomial
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import Whole, as_fmpq, as_fmpqs, as_fractions, whole
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

MOST_KEPT = 256
"""So many frames are kept, and as many optima. On a small grid the same points come often."""
PLACES = 10
"""Scores are rounded to these, finer than `SAME`, so that a tie is one on every machine."""

Table = tuple[tuple[float, ...], ...]
"""For each point, its label or target and then its coordinates."""


class Sketcher:
    """For the objective and the kernel of `sample`."""

    def __init__(self, sample: Problem) -> None:
        self.sample = sample
        self.data = RationalProblem(sample)
        self.kernel = posed(sample).base_kernel
        self._frame = lru_cache(MOST_KEPT)(self._new_frame)
        self._optimum = lru_cache(MOST_KEPT)(self._new_optimum)

    def __call__(self, X: Floats, y: Floats) -> "DualSketch | None":
        """None if there is no optimum, unless `exact` has to tell that, and raises it."""
        columns = np.concatenate([y[None] * (self.sample.y is not None), X.T])
        order = np.lexsort(columns[::-1])
        table = tuple(map(tuple, columns.T[order].tolist()))
        try:
            optimum = self._optimum(table)
        except WrongGuess:
            answer = exact(problem_like(self.sample, X, y))
            return DualSketch(self, X, y, order, _taken(self._dual(table), answer, order), True)
        return DualSketch(self, X, y, order, optimum) if optimum else None

    def gram(self, X: Floats) -> Whole:
        points = X.astype(int)
        kernel = self.data.kernel
        products = (points @ points.T).astype(object)
        if type(kernel) is Linear:
            return Whole(products, 1)
        if type(kernel) is Polynomial:  # Python's integers are far quicker than its fractions
            (gamma, coef0), unit = self._coefficients
            degree = int(kernel.degree)
            return Whole((gamma * products + coef0) ** degree, unit**degree)
        return whole(self.data.kernel_at(as_fractions(points), as_fractions(points)))

    def _new_optimum(self, table: Table) -> TinyOptimum | None:
        return self._dual(table).optimum()

    def _dual(self, table: Table) -> TinyDual:
        numbers = np.array(table)
        is_regression = self.sample.objective.regression
        frame = self._frame(tuple(0.0 if is_regression else row[0] for row in table))
        return TinyDual(frame, self.gram(numbers[:, 1:]), numbers[:, 0] if is_regression else None)

    def _new_frame(self, y: tuple[float, ...]) -> Frame:
        return Frame(problem_like(self._linear, np.zeros((len(y), 1)), np.array(y)))

    @cached_property
    def _linear(self) -> Problem:
        return self.sample.replace(kernel=Linear())

    @cached_property
    def _coefficients(self) -> Whole:
        kernel: Any = self.data.kernel
        return whole(np.array([kernel.gamma, kernel.coef0]))


@dataclass(eq=False)
class DualSketch(Sketch):
    sketcher: Sketcher
    X: Floats
    y: Floats
    order: Indices
    """That in which `optimum` has the points."""
    optimum: TinyOptimum
    is_of_exact: bool = False

    def __post_init__(self) -> None:
        self.sample = self.sketcher.sample
        self.is_settled = self.is_of_exact or self.optimum.is_independent

    def settled(self) -> Sketch:
        if self.is_settled:
            return self
        optimum = _taken(self.optimum.program, self.answer, self.order)
        twin = replace(self, optimum=optimum, is_of_exact=True)
        twin.exercise = self.exercise  # which has been solved
        return twin

    def choices(self) -> list[Any]:
        """Its pivots end on a vertex."""
        return self.optimum.ends()

    @cached_property
    def alpha(self) -> Any:
        return self.optimum.alpha[self.order.argsort()]

    @cached_property
    def theta(self) -> Any:
        points = self.X[self.order].astype(int).astype(object)
        is_linear = type(self.sample.kernel) is Linear
        features = points if is_linear else self.sketcher.data.features_at(points)
        return None if features is None else features.T @ self.optimum.coefficients

    @property
    def thresholds(self) -> list[Any]:
        return self.optimum.public_thresholds

    @property
    def size(self) -> Any:
        return self.optimum.squared_norm

    @property
    def n_with_slack(self) -> int:
        return self.optimum.n_with_slack

    @property
    def n_bound(self) -> int:
        return self.optimum.n_bound

    @property
    def width(self) -> float:
        is_regression = self.sample.objective.regression
        return float(self.optimum.frame.structure.tube if is_regression else self.optimum.asked)

    def decisions(self, X: Floats) -> Floats:
        frame = self.optimum.frame
        *b, rho = map(float, self.thresholds)
        scores = self._scores(X) + b
        if self.sample.y is None:
            own = float(frame.structure.diagonal) * self.sketcher.kernel.diagonal(X)[:, None]
            scores = float(frame.structure.gain) * (scores - rho - own)
        return (scores[:, 0] if frame.layout.is_flat else scores).round(PLACES)

    def has_one_score(self) -> bool:
        scores = self._scores(self.X)
        return bool((scores.max(axis=0) - scores.min(axis=0)).max() <= SAME)

    def freedom(self) -> Freedom:
        """Ranks decide it, unless some bounds are only just met."""
        optimum = self.optimum
        if optimum.is_independent and (optimum.is_pinned or optimum.is_loose):
            return Freedom(True, len(self.support), optimum.is_pinned)
        return super().freedom()

    def _scores(self, X: Floats) -> Floats:
        gram = self.sketcher.kernel.gram(X, self.X[self.order])
        return gram @ self.optimum.coefficients.astype(float)


def _taken(program: TinyDual, answer: ExactSolution, order: Indices) -> TinyOptimum:
    """The optimum that `exact` gives."""
    frame = program.frame
    a = as_fmpqs(inner_entries(answer.problem, answer.dual_alpha))[order]
    b = as_fmpqs(np.array([0, answer.intercept] if frame.layout.is_flat else answer.intercept))
    beyond = 0 if answer.rho is None else as_fmpq(answer.rho) - as_fmpq(frame.structure.linear)
    z = np.maximum(a * frame.dual.signs, ZERO).ravel()
    return TinyOptimum(program, z, np.append(b - b[0], [ZERO + beyond]), is_centred=True)
