"""A problem with its numbers as they were typed, whichever arithmetic its kernel is in."""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import map_numbers
from expfam_cvx._support.sparse import dense
from expfam_cvx.expansion import Sample
from expfam_cvx.kernels import JointFeatures, Kernel, Polynomial
from expfam_cvx.kernels.monomials import Monomial, monomials
from expfam_cvx.objectives import DualStructure, Objective
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import (
    Numbers,
    as_fmpqs,
    as_fraction,
    product,
)
from expfam_cvx.solvers.exact.germs import Germ
from expfam_cvx.solvers.exact.roots import root
from expfam_cvx.solvers.exact.typed_numbers import (
    Reading,
    typed_columns,
    typed_number,
    typed_together,
)


class TypedProblem(ABC):
    """The rows of positive weight as they were typed. A subclass chooses the arithmetic.

    A statement gives the `sample` of one of its functions, which has any further points as rows.
    """

    def __init__(self, problem: Problem, sample: Sample | None = None) -> None:
        of_problem = posed(problem).sample
        self.problem = problem
        self.sample = sample = sample or of_problem
        self.rows = sample.rows
        self.given_kernel = problem.kernel if sample.of_data is of_problem else sample.kernel
        self.is_precomputed = sample.kernel.is_precomputed
        self.weights = _typed(sample.weights)
        self.layout = sample.space.layout.in_numbers(_typed)
        self.mixing: Numbers = self.layout.mixing

    @property
    @abstractmethod
    def gram(self) -> Numbers:
        """K among the patterns, proved positive semidefinite unless it is so by construction."""

    @abstractmethod
    def kernel_at(self, left: Numbers, right: Numbers) -> Numbers:
        """The kernel between two tables like `points`."""

    @abstractmethod
    def product(self, left: Numbers, right: Numbers) -> Numbers:
        """left @ right."""

    @abstractmethod
    def theta(self, alpha: Numbers) -> Numbers | None:
        """The weights of the explicit features, where this arithmetic has them."""

    @abstractmethod
    def outputs(self, coefficients: Numbers) -> Numbers:
        """gram @ coefficients."""

    @cached_property
    def points(self) -> Numbers:
        """The rows of X as Fractions; for joint features, the rows of phi."""
        further = self._X[len(self.sample.of_data.X) :]
        if not len(further):
            return self._data_points
        return np.vstack([self._data_points, self.read_points(further)])

    def read_points(self, X: Floats) -> Numbers:
        """Any points, like `points`. One that is a row of the data is read as that row was."""
        rows = self._X[self.sample.of_data.rows] + 0.0  # -0.0 is the same point as 0.0
        known = dict(zip(map(bytes, rows), np.split(self._data_points, len(rows)), strict=True))
        alone = np.split(self._read(self._given(X)), len(X))
        return np.vstack([*map(known.get, map(bytes, X + 0.0), alone)])

    @cached_property
    def objective(self) -> Objective:
        """With Fractions for parameters."""
        return map_numbers(self.problem.objective, typed_number)

    @cached_property
    def structure(self) -> DualStructure:
        structure = self.objective.structure(as_fraction(self.weights.sum()))
        assert structure is not None
        return map_numbers(structure, typed_number)

    @cached_property
    def kernel(self) -> Kernel | None:
        """The kernel with Fractions for parameters; None for joint features."""
        kernel = self.given_kernel
        return map_numbers(kernel, self._parameter) if isinstance(kernel, Kernel) else None

    @cached_property
    def monomials(self) -> list[Monomial] | None:
        """The explicit features, where a `Solution` has them and they are built in."""
        if self.kernel is None or self.sample.space.features is None:
            return None
        return monomials(self.kernel, self.points.shape[1])

    def monomials_at(self, points: Numbers) -> Numbers:
        """A column for each of them, without its square root."""
        assert self.monomials is not None
        return np.column_stack([term.at(points) for term in self.monomials])

    @cached_property
    def targets(self) -> Numbers:
        """For all the caller's rows; 0 unless this is a regression."""
        problem = self.problem
        rows = self.sample.of_data.rows
        targets = np.zeros(len(problem.X), dtype=object)
        if self.sample.targets is not None and problem.y is not None:
            targets[:] = typed_together(problem.y)
            # A row of weight 0 has no say in how the others are read.
            targets[rows] = typed_together(problem.y[rows])
        return as_fmpqs(targets)

    def diagonal(self) -> Numbers:
        """k(x, x) for all the caller's rows."""
        diagonal = np.empty(len(self._X), dtype=object)
        diagonal[self.rows] = self.gram.diagonal()
        if self.is_precomputed:
            absent = typed_together(self._X.diagonal())[self._absent_rows, None]
        else:
            absent = self._absent_points
        diagonal[self._absent_rows] = [self.kernel_at(x, x)[0, 0] for x in absent[:, None]]
        return diagonal

    @property
    def readings(self) -> list[Reading]:
        """Of the rows, of any further points, and of any targets."""
        table = self._table(self.rows)
        end = len(self._data_points)
        of_rows = Reading(table[:end], self.points[:end])
        return [of_rows, Reading(table[end:], self.points[end:]), *self.target_readings]

    @property
    def target_readings(self) -> list[Reading]:
        data = self.sample.of_data
        return [] if data.targets is None else [Reading(data.targets, self.targets[data.rows])]

    def with_weights(self, weights: Numbers) -> Self:
        """The same kernel on the rows that keep a weight, which is taken exactly."""
        floats = np.zeros(len(self.problem.X))
        floats[self.rows] = weights.astype(float)
        twin = type(self)(self.problem.replace(sample_weight=floats))
        vars(twin).update(weights=weights[weights != 0], kernel=self.kernel)
        return twin

    def margins(self, a: Numbers) -> Numbers:
        """Those of theta = v(a), before intercepts."""
        outputs = self.outputs(self.layout.alpha_of(a) @ self.mixing)
        return self.layout.margins(self.layout.scores(outputs))

    def scores(self, alpha: Numbers, theta: Numbers | None = None) -> Numbers:
        """Each class's score before intercepts, on all the rows of X, whatever their weight.

        A `theta` is for one that may lie outside the span of the rows.
        """
        scores = np.empty((len(self._X), self.layout.n_classes), dtype=object)
        scores[self.rows] = self.layout.scores(self.outputs(alpha @ self.mixing))
        if len(self._absent_rows):
            scores[self._absent_rows] = self.scores_at(self._absent_points, alpha, theta)
        return scores

    def scores_at(self, points: Numbers, alpha: Numbers, theta: Numbers | None = None) -> Numbers:
        """The same at a table like `points`."""
        if theta is None:
            outputs = self.product(self.kernel_at(points, self.points), alpha @ self.mixing)
        else:
            outputs = product(self.features_at(points), theta)  # type: ignore[arg-type]
        return self.layout.scores(outputs)

    def inner_products(self, left: Indices, right: Indices) -> Numbers:
        """A block of Q, for which |v(a)|^2 = a' Q a, between two lists of flat entries."""
        return self.layout.inner_products(self.gram, left, right)

    @cached_property
    def _X(self) -> Floats:
        return dense(self.sample.X)

    @cached_property
    def _data_points(self) -> Numbers:
        return self._read(self._table(self.sample.of_data.rows))

    @cached_property
    def _absent_rows(self) -> Indices:
        return np.setdiff1d(np.arange(len(self._X)), self.rows)

    @cached_property
    def _absent_points(self) -> Numbers:
        """They are read with the others, but have no say in how the others are read."""
        rows = np.concatenate([self.sample.of_data.rows, self._absent_rows])
        read = self._read(self._table(rows)) if len(self._absent_rows) else self._data_points
        return read[len(self._data_points) :]

    def _read(self, table: Floats) -> Numbers:
        """The columns of X may differ in origin. Those of a Gram matrix do not."""
        return typed_together(table) if self.is_precomputed else typed_columns(table)

    def _table(self, rows: Indices) -> Floats:
        """What the kernel is given of some rows of X."""
        table = self._given(self._X[rows])
        if not self.is_precomputed:
            return table
        mirror = self._X[np.ix_(self.rows, rows)].T
        # As in `solve`, an asymmetry that is only rounding is averaged out.
        return np.where(np.isin(rows, self.rows)[:, None], (table + mirror) / 2, table)

    def _given(self, X: Floats) -> Floats:
        """What it is given of any points."""
        if isinstance(self.given_kernel, JointFeatures):
            return self.sample.kernel.features(self.layout.patterns(X))
        return X[:, self.rows] if self.is_precomputed else X

    def features_at(self, points: Numbers) -> Numbers | None:
        """phi, where it is explicit and rational."""
        if self.kernel is None:
            return as_fmpqs(points)
        if self.monomials is None or any(type(term.square) is Germ for term in self.monomials):
            return None
        roots = [root(Fraction(term.square)) for term in self.monomials]
        if not all(isinstance(each, Fraction) for each in roots):
            return None
        return self.monomials_at(as_fmpqs(points)) * as_fmpqs(np.array(roots))

    def _parameter(self, value: float) -> Fraction:
        """A kernel's parameter. The float that gamma="scale" left stands for its exact formula."""
        if not self._is_scaled(value):
            return typed_number(value)
        shares = self.weights / self.weights.sum()
        points = as_fmpqs(self.points)
        mean = shares @ points.sum(axis=1) / points.shape[1]
        spread = shares @ ((points - mean) ** 2).sum(axis=1)
        return as_fraction(1 / spread) if spread else typed_number(value)

    def _is_scaled(self, value: float) -> bool:
        data = self.sample.of_data
        scaled = Polynomial(gamma="scale").resolved(self._X[data.rows], data.weights)
        return not isinstance(value, Fraction) and value == scaled.gamma


def _typed(values: Floats) -> Numbers:
    return as_fmpqs(typed_together(values))
