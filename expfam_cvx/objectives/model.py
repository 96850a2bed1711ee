"""The cvxpy expressions that an objective is written in, and the program that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats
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
        self._layout, self._features, self._has_intercept = (
            space.layout,
            features,
            space.has_intercept,
        )
        self.weights = weights
        self.n_samples, self.shape = len(weights), space.layout.shape
        mixing = space.layout.mixing
        if gram is None:
            self.coefficients = _variable(features.shape[1], mixing.shape[1], name)
            outputs: cp.Expression = self.coefficients
            theta = outputs
        else:
            self.coefficients = _variable(len(gram), len(mixing), name)
            alpha = self.coefficients
            outputs = alpha @ mixing if alpha.ndim == 2 else alpha
            theta = features.T @ outputs
        self.squared_norm: cp.Expression = cp.sum_squares(theta)
        margins = self._psi(features if gram is None else gram) @ _flat(outputs)
        self.b: cp.Expression = cp.Constant(np.zeros(space.layout.n_classes))
        if space.has_intercept:
            spread = _intercept_axes(space.layout)
            b = cp.Variable(spread.shape[1], name="b" if space.features is None else "b_at_mean")
            self.b, margins = spread @ b, margins + (self._incidence @ spread) @ b
        self.margins: cp.Expression = cp.reshape(margins, self.shape, order="C")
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
        v = self._psi(self._features).T @ _flat(self.a)
        return cp.reshape(v, (self._features.shape[1], self._layout.mixing.shape[1]), order="C")

    @cached_property
    def balance(self) -> list[cp.Constraint]:
        """What a free intercept adds to the dual; empty without one. Its multiplier is b."""
        return [self._incidence[:, 1:].T @ _flat(self.a) == 0] if self._has_intercept else []

    def name_margins(self) -> cp.Constraint:
        """Make `margins` a variable, and return the constraint that gives it its meaning."""
        meaning, self.margins = self.margins, cp.Variable(self.shape, name="M")
        return self.margins == meaning

    def _psi(self, features: Floats) -> Any:
        """phi(x_i, y_i) - phi(x_i, y), with a row for each margin."""
        every = np.arange(self._layout.rivals.size)
        return scipy.sparse.csc_array(self._layout.design(features, every))

    @cached_property
    def _incidence(self) -> Floats:
        return self._layout.incidence(np.arange(self._layout.rivals.size))

    def _require_two_classes(self, name: str) -> None:
        if self._layout.n_classes > 2:
            raise InputError(f"model.{name} is for two classes. Use model.margins.")


def _variable(n_rows: int, n_columns: int, name: str) -> cp.Variable:
    return cp.Variable((n_rows, n_columns) if n_columns > 1 else n_rows, name=name)


def _flat(matrix: cp.Expression) -> cp.Expression:
    return cp.vec(matrix, order="C") if matrix.ndim == 2 else matrix


def _intercept_axes(layout: Layout) -> Floats:
    """The k intercepts, which sum to zero, in terms of k - 1 variables."""
    k = layout.n_classes
    return (
        np.array([[-0.5], [0.5]]) if layout.is_flat else np.vstack([np.eye(k - 1), -np.ones(k - 1)])
    )
