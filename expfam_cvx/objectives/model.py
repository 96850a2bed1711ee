"""The cvxpy expressions that an objective is written in."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.sparse import Table, dense
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import JointLayout, Layout, Sample
from expfam_cvx.objectives.program import Program


class NoClassesError(InputError):
    """A regression was asked for its labels."""


class NoSuchPartError(InputError, AttributeError):
    """A natural name that a model lacks, with what to write instead. `hasattr` sees an absence."""


class Model:
    """The kernel expansion over the rows of positive weight, as cvxpy expressions.

    A primal uses `norm`, `squared_norm`, `theta` or `alpha`; `margins`, `f`, `scores` or `at`; `b`
    and `rho`; and any further `function`. A dual uses `a`, `v` and `balance`. The data are
    `y`, `labels`, `targets`, `weights`, `rows`, `extra`, `diagonal`, `n_samples` and `shape`.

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
        self._further: list[Model] = []
        self._places: dict[bytes, int] = {}
        """The number of each distinct point that `at` was asked for."""
        self._at_points: list[cp.Variable] = []
        """Their entries, as if they were further rows. Each call adds a block for the new ones."""
        self._is_stated = False
        """Whether the statement has returned. Then `at` is a prediction, and nothing grows."""

    def at(self, Z: Any) -> cp.Expression:
        """What `decision_function(Z)` would give: (n,) or (n, k). For novelty it is f itself.

        The expansion grows to cover Z, so the optimum is still that over the whole space.
        """
        if isinstance(Z, AnyPoint):
            return Prediction(self, 1, None)
        try:
            points = self._sample.reader.rows(Z)
        except InputError as error:
            raise type(error)(f"Z in at(Z) is read as a prediction's X is. {error}") from None
        if self._is_stated:
            return Prediction(self, len(points), points)
        self._sample.require_growth(points)
        entries = self._entries_at(dense(points, "Z") + 0.0)  # -0.0 is the same point as 0.0
        if self._layout.is_flat:
            return entries
        return _scores(self._layout.of_points(len(points)), entries[:, :-1], entries[:, -1:])

    def function(self, kernel: Any, X: Any = None, intercept: bool = False) -> "FurtherFunction":
        """A further unknown function, with its own `f`, `at`, `norm` and `squared_norm`.

        It has one value at each point. `f` is its value at each row of X, by default the problem's.
        """
        if self._is_stated:
            raise InputError("decision= cannot make a function. Make it in the statement itself.")
        self._further.append(self._function(kernel, X, intercept))
        return FurtherFunction(self._further[-1])

    @cached_property
    def margins(self) -> cp.Expression:
        """(m, k - 1): each row's lead over each rival. For novelty and regression, f."""
        return cp.Variable(self.shape, name="M")

    @cached_property
    def squared_norm(self) -> cp.Expression:
        """|theta|^2, under any kernel."""
        return cp.sum_squares(self._norm)

    @cached_property
    def norm(self) -> cp.Expression:
        """|theta|, under any kernel."""
        return cp.abs(self._norm[0])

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
        return [incidence[:, 1:].T @ flat(self.a) == 0]

    @cached_property
    def f(self) -> cp.Expression:
        """For two classes, novelty and regression, the decision function at each row."""
        return cp.multiply(self._signs("f"), self.margins[:, 0])

    @cached_property
    def scores(self) -> cp.Expression:
        """(m, k): each class's score with its intercept. For novelty and regression, (m, 1)."""
        layout = self._layout
        if isinstance(layout, JointLayout):
            raise InputError("model.scores needs a coding. With joint features, use model.margins.")
        if not layout.has_classes:
            return self.margins
        if layout.is_flat:
            return self.f[:, None] @ np.array([[-0.5, 0.5]])
        return _scores(layout, self.margins, self._own_scores)

    @property
    def X(self) -> NoReturn:
        """A model keeps none: scaled rows would not suit `at`, nor raw ones `theta`."""
        raise NoSuchPartError(
            'A model has no X. Give the problem extra={"X": X}, and read model.extra["X"], which '
            "has just the model's rows."
        )

    @property
    def y(self) -> Floats:
        """For two classes, the labels as -1 and +1."""
        self._require_classes("y")
        return self._signs("y")

    @property
    def labels(self) -> Indices:
        """Each row's class, as a number from 0."""
        self._require_classes("labels")
        own = self._layout.own
        return own.copy() if self._layout.has_classes else np.zeros_like(own)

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
        return weights_variable((features.shape[1], self._layout.mixing.shape[1]), "theta")

    def _entries_at(self, points: Floats) -> cp.Expression:
        """f at each point; or its margins as a row of `Layout.of_points`, and its own score."""
        places = self._places
        n_known = len(places)
        found = [places.setdefault(point.tobytes(), len(places)) for point in points]
        if n_new := len(places) - n_known:
            width = () if self._layout.is_flat else (self._layout.n_classes,)
            self._at_points.append(cp.Variable((n_new, *width), name="at(Z)"))
        if n_new == len(points):
            return self._at_points[-1]
        stack = cp.hstack if self._layout.is_flat else cp.vstack
        return stack(self._at_points)[np.array(found)]

    def _function(self, kernel: Any, X: Any, intercept: bool) -> "Model":
        return Model(self._sample.reader.sample_of_function(self._sample, kernel, X, intercept))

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
            raise NoClassesError(f"model.{name} is for classes. A regression has model.targets.")


Writer = Callable[[Model], Program]


class FurtherFunction:
    """A model with one score and no labels, which hides what would be taken for the problem's."""

    _OF_THE_MODEL = frozenset(
        "margins scores rho function y labels targets weights extra rows".split()  # noqa: SIM905
    )

    def __init__(self, model: Model) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        if name in self._OF_THE_MODEL:
            raise NoSuchPartError(
                f"A further function g has no {name}: it has values, g.f and g.at(Z), and knows no "
                f"labels. Use model.{name}. A margin of g is cp.multiply(model.y, g.f)."
            )
        return getattr(object.__getattribute__(self, "_model"), name)


class Prediction(cp.Variable):
    """What `at` gives inside `decision=`: a leaf that stands for a fitted function's scores."""

    def __init__(self, function: Model, count: int, points: Table | None) -> None:
        layout = function._layout
        per_class = () if layout.is_flat else (layout.n_classes,)
        super().__init__((count, *per_class), name="at(Z)")
        self.function = function
        self.points = points
        """None for `AnyPoint`."""


class AnyPoint(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for any Z of one row. Only `at` takes it, and any look beyond its shape is noted."""

    def __init__(self, width: int) -> None:
        self.shape = 1, width
        self.was_read = False

    def __len__(self) -> int:
        return 1

    def __getattribute__(self, name: str) -> Any:
        if name in ("shape", "was_read"):
            return object.__getattribute__(self, name)
        return AnyPoint._refuse(self)  # `isinstance` comes this way too

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.was_read = True
        raise TypeError("This point can only be handed to at(Z).")

    # Every operator goes through the last, by way of the mixin.
    __getitem__ = __repr__ = __array__ = __array_function__ = __array_ufunc__ = _refuse


def functions_of(model: Model) -> list[Model]:
    """A model, and then the further functions that were made from it."""
    return [model, *model._further]


def close(model: Model) -> None:
    """Mark that the statement has returned."""
    for function in functions_of(model):
        function._is_stated = True


def grown_sample(model: Model) -> Sample:
    """Its rows, and after them the points that `at` was asked for."""
    if not model._places:
        return model._sample
    points = np.frombuffer(b"".join(model._places)).reshape(len(model._places), -1)
    return model._sample.with_points(points)


def _scores(layout: Layout, margins: cp.Expression, own: cp.Expression) -> cp.Expression:
    """Each class's score is the row's own, less its margin over that class."""
    m = len(layout.own)
    k = layout.n_classes
    places = (np.arange(m)[:, None] * k + layout.rivals).ravel()
    behind = scipy.sparse.eye_array(m * k, format="csc")[:, places]
    return own @ np.ones((1, k)) - cp.reshape(behind @ flat(margins), (m, k), order="C")


def weights_variable(shape: tuple[int, int], name: str) -> cp.Variable:
    """A single column is flat."""
    return cp.Variable(shape if shape[1] > 1 else shape[0], name=name)


def flat(matrix: cp.Expression) -> cp.Expression:
    return cp.vec(matrix, order="C") if matrix.ndim == 2 else matrix
