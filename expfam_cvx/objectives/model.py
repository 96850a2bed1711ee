"""The cvxpy expressions that an objective is written in, and the program that it returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Coordinates, JointLayout, Sample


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
        if any(isinstance(g, cp.Minimize | cp.Maximize) for g in (self.minimize, self.maximize)):
            raise InputError("A Program takes an expression, without cp.Minimize or Maximize.")
        given: Any = self.subject_to
        if not isinstance(given, Sequence):  # a generator could be read only once
            is_many = isinstance(given, Iterable) and not isinstance(given, cp.Expression)
            vars(self).update(subject_to=list(given) if is_many else [given])

    @property
    def constraints(self) -> list[cp.Constraint]:
        return [c for c in (self.margin, self.moments, *self.subject_to) if c is not None]


class Model:
    """The kernel expansion over the rows of positive weight, as cvxpy expressions.

    A primal uses `squared_norm`, `theta` or `alpha`; `margins`, `f` or `scores`; `b` and `rho`.
    A dual uses `a`, `v` and `balance`. The data are `weights`, `y`, `labels`, `targets`, `rows`,
    `extra`, `diagonal`, `n_samples` and `shape`.

    This class is abstract in the mathematical sense: each of its expressions is a variable of its
    own, with no kernel behind it. `Expansion` gives them their meanings.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._layout = sample.space.layout
        self.rows = sample.rows
        self.extra = sample.extra
        self.n_samples = len(sample.weights)
        self.shape = self._layout.shape
        self.rho = cp.Variable(name="rho")

    @cached_property
    def margins(self) -> cp.Expression:
        """(m, k - 1): each row's lead over each rival. For novelty and regression, f."""
        return cp.Variable(self.shape, name="M")

    @cached_property
    def squared_norm(self) -> cp.Expression:
        return cp.sum_squares(self._norm)

    @cached_property
    def theta(self) -> cp.Expression:
        """The weights of explicit features, (d,) or (d, r)."""
        if self._sample.space.features is None:
            raise InputError(
                f"model.theta needs explicit features, and those of {self._sample.kernel!r} are "
                "unknown, infinite or too many. Use model.squared_norm or model.alpha."
            )
        return self._feature_weights

    @cached_property
    def alpha(self) -> cp.Expression:
        """The coefficients of the representer theorem, shaped like `primal_alpha`."""
        per_class = () if self._layout.is_flat else (self._layout.n_classes,)
        return self._alpha((self.n_samples, *per_class))

    @cached_property
    def b(self) -> cp.Expression:
        """An intercept for each class. They sum to zero."""
        k = self._layout.n_classes
        has_intercept = self._sample.space.has_intercept
        return cp.Variable(k, name="b") if has_intercept else cp.Constant(np.zeros(k))

    @cached_property
    def a(self) -> cp.Variable:
        return cp.Variable(self.shape, name="a")

    @cached_property
    def v(self) -> cp.Expression:
        """sum a[i, y] (phi(x_i, y_i) - phi(x_i, y)), in an orthonormal basis."""
        return self._v()

    @cached_property
    def balance(self) -> list[cp.Constraint]:
        """What a free intercept adds to the dual; empty without one. Its multiplier is b."""
        if not self._sample.space.has_intercept:
            return []
        incidence = self._layout.incidence(np.arange(self._layout.rivals.size))
        return [incidence[:, 1:].T @ _flat(self.a) == 0]

    @cached_property
    def f(self) -> cp.Expression:
        """For two classes, novelty and regression, the decision function at each row."""
        return cp.multiply(self._signs("f"), self.margins[:, 0])

    @cached_property
    def scores(self) -> cp.Expression:
        """(m, k): each class's score with its intercept. For novelty and regression, (m, 1)."""
        layout = self._layout
        (m, rivals) = self.shape
        if isinstance(layout, JointLayout):
            raise InputError("model.scores needs a coding. With joint features, use model.margins.")
        if layout.is_flat and layout.own.all():
            return self.margins
        if layout.is_flat:
            return self.f[:, None] @ np.array([[-0.5, 0.5]])
        places = (np.arange(m)[:, None] * (rivals + 1) + layout.rivals).ravel()
        behind = scipy.sparse.eye_array(m * (rivals + 1), format="csc")[:, places]
        widened = cp.reshape(behind @ _flat(self.margins), (m, rivals + 1), order="C")
        return self._own_scores @ np.ones((1, rivals + 1)) - widened

    @property
    def y(self) -> Floats:
        """For two classes, the labels as -1 and +1."""
        self._require_classes("y")
        return self._signs("y")

    @property
    def labels(self) -> Indices:
        """Each row's class, as a number from 0."""
        self._require_classes("labels")
        return self._layout.own - self._layout.own.min()

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight. A statement that does not ask for them is refused any but 0 and 1."""
        return self._sample.weights

    @cached_property
    def targets(self) -> Floats:
        """For regression, y."""
        if self._sample.targets is None:
            raise InputError("model.targets is for regression. Set regression = True in the class.")
        return self._sample.targets

    @cached_property
    def diagonal(self) -> Floats:
        """k(x_i, x_i); for joint features, with a column for each class."""
        by_row = self._sample.diagonal.reshape(self.n_samples, -1)
        return by_row if isinstance(self._layout, JointLayout) else by_row[:, 0]

    @cached_property
    def _norm(self) -> cp.Variable:
        """(|theta|, 0). With one entry, cvxpy would not tell its 2-norm from its 1-norm."""
        return cp.Variable(2, name="norm")

    @cached_property
    def _own_scores(self) -> cp.Expression:
        return cp.Variable((self.n_samples, 1), name="S")

    @cached_property
    def _feature_weights(self) -> cp.Expression:
        features: Any = self._sample.space.features
        return _variable((features.shape[1], self._layout.mixing.shape[1]), "theta")

    def _alpha(self, shape: tuple[int, ...]) -> cp.Expression:
        return cp.Variable(shape, name="alpha")

    def _v(self) -> cp.Expression:
        features = self._sample.space.features
        width = len(self._sample.patterns) if features is None else features.shape[1]
        return cp.Variable((width, self._layout.mixing.shape[1]), name="v")

    def _signs(self, name: str) -> Floats:
        if self._layout.n_classes > 2:
            raise InputError(f"model.{name} is for two classes. Use model.margins or model.scores.")
        return 2.0 * self._layout.own - 1

    def _require_classes(self, name: str) -> None:
        if self._sample.targets is not None:
            raise InputError(f"model.{name} is for classes. A regression has model.targets.")


Writer = Callable[[Model], Program]


class Expansion(Model):
    """A model whose expressions are all linear in the variables of one form."""

    def __init__(self, coordinates: Coordinates, with_scores: bool = False) -> None:
        super().__init__(coordinates.sample)
        self.coordinates = coordinates
        axes = coordinates.intercept_axes
        self.unknowns = _variable(coordinates.shape, coordinates.name)
        """The form's own variable: alpha, u or theta."""
        self._outputs = self.unknowns
        if coordinates.name == "alpha":
            if self._outputs.ndim == 2:
                self._outputs = self._outputs @ self._layout.mixing
            self.squared_norm = cp.sum_squares(coordinates.orthonormal.T @ self._outputs)
        else:
            self.squared_norm = cp.sum_squares(self.unknowns)
        on_w, on_b = coordinates.design(with_scores)
        entries = scipy.sparse.csc_array(on_w) @ _flat(self.unknowns)
        if axes.size:
            is_at_mean = coordinates.space.mean is not None
            b = cp.Variable(axes.shape[1], name="b_at_mean" if is_at_mean else "b")
            self.b = axes @ b
            entries = entries + on_b @ b
        self._set_entries(cp.reshape(entries, (self.n_samples, -1), order="C"))

    def name_margins(self) -> cp.Constraint:
        """Make the margins a variable, and return the constraint that gives it its meaning."""
        meaning = self._entries
        self._set_entries(cp.Variable(meaning.shape, name="M"))
        return self._entries == meaning

    def _set_entries(self, entries: cp.Expression) -> None:
        for derived in ("f", "scores"):
            vars(self).pop(derived, None)
        self._entries = self.margins = entries
        if entries.shape != self.shape:
            self.margins = entries[:, :-1]
            self._own_scores = entries[:, -1:]

    @cached_property
    def _feature_weights(self) -> cp.Expression:
        if self.coordinates.name == "alpha":
            return self._sample.raw_features.T @ self._outputs
        if self.coordinates.name == "theta":
            return self.unknowns
        return self.coordinates.factor.axes @ self.unknowns

    def _alpha(self, shape: tuple[int, ...]) -> cp.Expression:
        if self.coordinates.name != "alpha":
            raise InputError("model.alpha exists only in the representer form.")
        return cp.reshape(self.unknowns, shape, order="C")

    def _v(self) -> cp.Expression:
        features = self.coordinates.orthonormal
        every = np.arange(self._layout.rivals.size)
        psi: Any = scipy.sparse.csc_array(self._layout.design(features, every))
        return cp.reshape(psi.T @ _flat(self.a), (features.shape[1], -1), order="C")


def _variable(shape: tuple[int, int], name: str) -> cp.Variable:
    return cp.Variable(shape if shape[1] > 1 else shape[0], name=name)


def _flat(matrix: cp.Expression) -> cp.Expression:
    return cp.vec(matrix, order="C") if matrix.ndim == 2 else matrix
