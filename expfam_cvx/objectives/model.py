"""The cvxpy expressions that an objective is written in, and the program that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx.arrays import Floats
from expfam_cvx.errors import InputError
from expfam_cvx.spaces import Layout, Space


@dataclass(frozen=True, kw_only=True, eq=False)
class Program:
    """An objective to minimize (a primal) or to maximize (a dual), and its constraints."""

    minimize: cp.Expression | None = None
    maximize: cp.Expression | None = None
    margin: cp.Constraint | None = None
    """In a primal, `model.margins >= ...`. Its multiplier is dual_alpha."""
    moments: cp.Constraint | None = None
    """In a dual without a prior, `model.v == 0`. Its multiplier is theta."""
    subject_to: Sequence[cp.Constraint] = ()

    def __post_init__(self) -> None:
        if (self.minimize is None) == (self.maximize is None):
            raise InputError("A Program takes exactly one of minimize= and maximize=.")

    @property
    def constraints(self) -> list[cp.Constraint]:
        return [c for c in (self.margin, self.moments, *self.subject_to) if c is not None]


class Model:
    """The kernel expansion over the rows of positive weight, as cvxpy expressions.

    A primal uses `squared_norm`, `margins` (or, for two classes, `f` and `y`) and `rho`.
    A dual uses `a`, `v` and `balance`. Both use `weights`, `n_samples` and `shape`.
    """

    def __init__(
        self, space: Space, weights: Floats, features: Floats, name: str, gram: Floats | None = None
    ) -> None:
        """The variable `name` weighs the columns of `features`, or those of `gram` if given."""
        self._layout: Layout = space.layout
        self._features = features
        self._has_intercept = space.has_intercept
        self.weights = weights
        self.n_samples, self.shape = len(weights), space.layout.shape
        mixing = space.layout.mixing
        if gram is None:
            self.coefficients, theta = _variable(features.shape[1], mixing.shape[1], name)
            outputs = features @ theta
        else:
            self.coefficients, alpha = _variable(len(gram), len(mixing), name)
            theta, outputs = features.T @ (alpha @ mixing), gram @ (alpha @ mixing)
        self.squared_norm: cp.Expression = cp.sum_squares(theta)
        self.b = self._intercepts("b" if space.features is None else "b_at_mean")
        scores: Any = space.layout.scores(outputs)
        if space.has_intercept:
            scores += np.ones((self.n_samples, 1)) @ self.b[None, :]
        differences = space.layout.differences @ cp.vec(scores, order="C")
        self.margins: cp.Expression = cp.reshape(differences, self.shape, order="C")
        self.rho = cp.Variable(name="rho")
        self.a = cp.Variable(self.shape, name="a")

    @property
    def f(self) -> cp.Expression:
        """For two classes, and for novelty, the decision function at each row."""
        self._require_two_classes("f")
        return cp.multiply(self.y, self.margins[:, 0])

    @property
    def y(self) -> Floats:
        """For two classes, the labels as -1 and +1."""
        self._require_two_classes("y")
        return 2.0 * self._layout.own - 1

    @cached_property
    def v(self) -> cp.Expression:
        """sum a[i, y] (phi(x_i, y_i) - phi(x_i, y)), in an orthonormal basis."""
        return self._features.T @ (self._layout.alpha(self._spread) @ self._layout.mixing)  # type: ignore[return-value]

    @cached_property
    def balance(self) -> list[cp.Constraint]:
        """What a free intercept adds to the dual; empty without one. Its multiplier is b."""
        return [cp.sum(self._spread, axis=0)[1:] == 0] if self._has_intercept else []

    def name_margins(self) -> cp.Constraint:
        """Make `margins` a variable, and return the constraint that gives it its meaning."""
        meaning, self.margins = self.margins, cp.Variable(self.shape, name="M")
        return self.margins == meaning

    @cached_property
    def _spread(self) -> Any:
        flat = self._layout.differences.T @ cp.vec(self.a, order="C")
        return cp.reshape(flat, (self.n_samples, self._layout.n_classes), order="C")

    def _intercepts(self, name: str) -> cp.Expression:
        """One for each class, summing to zero."""
        k = self._layout.n_classes
        if not self._has_intercept:
            return cp.Constant(np.zeros(k))
        if self._layout.is_flat:
            return cp.Variable(name=name) * np.array([-0.5, 0.5])
        return np.vstack([np.eye(k - 1), -np.ones(k - 1)]) @ cp.Variable(k - 1, name=name)

    def _require_two_classes(self, name: str) -> None:
        if self._layout.n_classes > 2:
            raise InputError(f"model.{name} is for two classes. Use model.margins.")


def _variable(n_rows: int, n_columns: int, name: str) -> tuple[cp.Variable, cp.Expression]:
    """A variable, flat if it has one column, and the same as a matrix."""
    if n_columns > 1:
        matrix = cp.Variable((n_rows, n_columns), name=name)
        return matrix, matrix
    flat = cp.Variable(n_rows, name=name)
    return flat, cp.reshape(flat, (n_rows, 1), order="C")
