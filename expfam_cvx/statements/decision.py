"""What a statement predicts, where it says so with `decision=`.

The user's function is called again for each batch of points. By then the statement has returned,
so `at` gives a `Prediction`. The expression is evaluated with numbers in place of its leaves, and
nothing is written to them, so that later solves and other threads change no prediction.

A point's score is what the function gives for that point alone. A batch is only quicker, and is
refused where it is seen to give anything else.

A file can hold a decision that is linear in the functions' scores at Z. `linear_form` proves that
of every point at once: it calls the function with one that cannot be looked at, and reads the
result. Every row of a batch is held against that form, so no prediction differs from the file's.
"""

from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy.sparse import issparse

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import counted
from expfam_cvx._support.sparse import Table, dense
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model
from expfam_cvx.objectives.model import AnyPoint, Prediction, functions_of
from expfam_cvx.statements.convexity import nodes
from expfam_cvx.statements.printing import as_typed

TRIED_ROWS = 3
"""So few make the check cheap. They are never all, lest `model.f` pass for `model.at(Z)`."""
CHECKED_ROWS = 32
"""Without a linear form each row costs a call, and all those of a picture would take seconds."""
STEP = 2.0**200
"""Along so long a step, no constant takes a digit from a slope. Dividing by it is exact."""
ROUNDING = 1e-10
"""A batch may add terms in another order. This share of the largest allows for 1e5 of them."""

NOT_FITTED = "rho", "a", "alpha"
"""A fit fixes a function's other variables, even those that only a decision uses."""

Fitted = Sequence[Callable[[Table], Floats]]
"""The scores of each function at prepared rows."""


class NotLinear(Exception):
    """Its text says what a decision does instead."""


class LinearForm(NamedTuple):
    """constant + the sum of scores @ matrix, for each point by itself."""

    constant: Floats
    matrices: dict[int, Floats]
    """By the function's number: a row for each of its scores, and a column for each decided."""


class Decision:
    """It is checked on a few training rows, so that a fault shows before anything is solved."""

    def __init__(self, write: Callable[[Any], Any], model: Model, problem: cp.Problem) -> None:
        self.write = write
        self._model = model
        sample = model._sample
        count = max(min(TRIED_ROWS, model.n_samples - 1), 1)
        self._tried_rows = sample.X[sample.rows[:count]]
        tried = self._tried_on(self._tried_rows)
        self._tried_on(self._tried_rows[:1])
        known = {each.id for each in problem.variables()}
        for function in functions_of(model):
            made = (each for name, each in vars(function).items() if name not in NOT_FITTED)
            known |= {each.id for each in made if isinstance(each, cp.Variable)}
            known |= {each.id for each in function._at_points}
        for variable in tried.variables():
            if variable.id not in known and not isinstance(variable, Prediction):
                raise InputError(
                    f"decision= uses {as_typed(variable, model)}, which is in neither the "
                    "objective nor a constraint, and so gets no value."
                )
        self._refuse_weights_of_scaled_rows(tried)
        for parameter in tried.parameters():
            if parameter.value is None:
                raise InputError(f"The parameter {as_typed(parameter)} has no value. Give it one.")
        self.has_variables = not all(isinstance(each, Prediction) for each in tried.variables())
        """Whether it has any but the functions' scores, such as a threshold."""
        self._parameters = {id(each): np.copy(each.value) for each in tried.parameters()}
        self._form = self._digest(tried)
        self.digest = digest_of([self._form, *self._parameters.values()])
        """The same for any reading of the statement that decides alike."""

    def __call__(self, values: Mapping[int, Any], fitted: Fitted, rows: Table) -> Floats:
        """Its value at prepared rows, from the variables' `values` by `id` and each function."""
        self._require_unchanged()
        fitted = [_remembering(scores) for scores in fitted]
        expression = self._filled(self._expression(rows), values, fitted)
        together = _value(expression)
        places, alone = self._alone(values, fitted, rows)
        slack = ROUNDING * _largest_number(expression)
        is_same = np.isclose(together[places], alone, rtol=0, atol=slack, equal_nan=True)
        for row in places[np.argwhere(~is_same)[:1, 0]]:
            raise InputError(
                f"decision= gives row {row} of these {len(rows)} points another score than it "
                "gives that point alone. Let no score depend on the other points of Z, or on their "
                "number. Take a mean or a scale from the training rows, as in cp.mean(model.f)."
            )
        return together

    def linear_form(self, values: Mapping[int, Any], fitted: Fitted) -> LinearForm:
        """Raises `NotLinear` if it has none."""
        self._require_unchanged()
        point = AnyPoint(self._model._sample.X.shape[1])
        try:
            found = self._checked(self.write(point), 1)
        except Exception:  # it ran on true points, so it has missed something of those
            found = None
        if found is None or point.was_read:
            raise NotLinear("uses Z otherwise than in at(Z)")
        constant, slopes = _affine_parts(self._filled(found, values, fitted))
        matrices: dict[int, Floats] = {}
        for leaf, matrix in slopes.items():
            number = functions_of(self._model).index(leaf.function)
            matrices[number] = matrices.get(number, 0.0) + matrix
        return LinearForm(constant, dict(sorted(matrices.items())))

    def _tried_on(self, rows: Table) -> Any:
        try:
            return self._expression(rows)
        except IndexError as error:
            raise InputError(
                f"decision= is given Z as an array of shape {rows.shape}, with no column names, "
                f"and could not index it: {error}"
            ) from error

    def _alone(
        self, values: Mapping[int, Any], fitted: Fitted, rows: Table
    ) -> tuple[Indices, Floats]:
        """The places of some rows, or with a linear form of all, and what each gets by itself."""
        count = len(rows)
        try:
            form = self.linear_form(values, fitted)
        except NotLinear:
            places = np.linspace(0, count - 1, min(count, CHECKED_ROWS), dtype=np.intp)
            singles = (self._expression(rows[at : at + 1]) for at in places)
            found = [_value(self._filled(single, values, fitted)) for single in singles]
            return places, np.concatenate(found)
        points = self._model._sample.reader.as_given(rows)
        total = np.tile(form.constant, (count, 1))
        for number, matrix in form.matrices.items():
            reader = functions_of(self._model)[number]._sample.reader
            total += fitted[number](reader.rows(points)).reshape(count, -1) @ matrix
        return np.arange(count), total[:, 0] if self._model._layout.is_flat else total

    def _filled(self, expression: Any, values: Mapping[int, Any], fitted: Fitted) -> Any:
        """A copy with numbers for all its leaves, except the scores at `AnyPoint`."""
        scores_of = dict(zip(map(id, functions_of(self._model)), fitted, strict=True))
        leaves = {**self._parameters}
        for leaf in expression.variables():
            if not isinstance(leaf, Prediction):
                leaves[id(leaf)] = values[id(leaf)]
            elif leaf.points is not None:
                leaves[id(leaf)] = scores_of[id(leaf.function)](leaf.points)
        return expression.tree_copy({key: cp.Constant(value) for key, value in leaves.items()})

    def _refuse_weights_of_scaled_rows(self, tried: Any) -> None:
        """Z is in the caller's units, so Z @ theta would not be f."""
        reader = self._model._sample.reader
        if np.array_equal(reader.as_given(self._tried_rows), dense(self._tried_rows)):
            return
        for function in functions_of(self._model):
            weights = vars(function).get("theta"), vars(function).get("alpha")
            is_used = any(each is leaf for each in weights for leaf in tried.variables())
            if is_used and function._sample.reader is reader:
                raise InputError(
                    "decision= gets Z in your own units, but theta and alpha belong to the scaled "
                    "columns. Use at(Z), which scales them."
                )

    def _require_unchanged(self) -> None:
        """Python looks up a lambda's names when it is called, and by then a loop has moved on."""
        if self._digest(self._expression(self._tried_rows)) != self._form:
            raise InputError(
                "decision= no longer gives what it gave when this was solved: it reads something "
                "that has changed, such as a loop's variable. Bind that, as in "
                "decision=lambda Z, w=w: ..., and solve again."
            )

    def _digest(self, expression: Any) -> str:
        """Of all that an expression is, apart from the values of its variables and parameters."""
        functions = functions_of(self._model)

        def described(node: Any) -> Any:
            if isinstance(node, Prediction):
                return functions.index(node.function), np.array(dense(node.points))
            if isinstance(node, cp.Constant):
                return node.value
            if isinstance(node, cp.Variable | cp.Parameter):
                return as_typed(node), node.shape
            settings = [described(x) if hasattr(x, "args") else x for x in node.get_data() or ()]
            return type(node).__name__, settings

        return digest_of([described(node) for node in nodes(expression)])

    def _expression(self, rows: Table) -> Any:
        return self._checked(self.write(self._model._sample.reader.as_given(rows)), len(rows))

    def _checked(self, found: Any, count: int) -> Any:
        if not isinstance(found, cp.Expression):
            raise InputError(
                "decision= must return a cvxpy expression, such as model.at(Z), and not "
                f"{type(found).__name__}."
            )
        layout = self._model._layout
        wanted = (count,) if layout.is_flat else (count, layout.n_classes)
        if found.shape != wanted:
            each = "a score" if layout.is_flat else "a row of scores, with one for each class,"
            raise InputError(
                f"decision= gives the shape {found.shape} for {counted(count, 'point')}. It must "
                f"give {each} for each point, in the shape {wanted}."
            )
        return found

    def expression(self, rows: Table) -> Any:
        """At each prepared row alone, with its parameters as they were at the reading."""
        self._require_unchanged()
        constants = {key: cp.Constant(value) for key, value in self._parameters.items()}
        singles = [self._expression(rows[at : at + 1]) for at in range(len(rows))]
        stack: Any = cp.hstack if self._model._layout.is_flat else cp.vstack
        return stack(singles).tree_copy(constants)


def _affine_parts(expression: Any) -> tuple[Floats, dict[Any, Floats]]:
    """Its value at zero, and its matrix in each variable, with entries read along the rows.

    An affine map is known from its values on a basis. cvxpy's `grad` fails on some affine atoms.
    """
    if not expression.is_affine():
        raise NotLinear("is not linear in at(Z)")
    for leaf in expression.variables():
        leaf.value = np.zeros(leaf.shape)
    slopes = {}
    with np.errstate(all="ignore"):
        constant = np.ravel(expression.value).astype(float)
        for leaf in expression.variables():
            rises = []
            for step in STEP * np.eye(leaf.size):
                leaf.value = step.reshape(leaf.shape)
                rises.append(np.ravel(expression.value) - constant)
            leaf.value = np.zeros(leaf.shape)
            slopes[leaf] = np.array(rises) / STEP
    if not all(np.isfinite(each).all() for each in (constant, *slopes.values())):
        raise NotLinear("has numbers that are too large")
    return constant, slopes


def _remembering(scores: Callable[[Table], Floats]) -> Callable[[Table], Floats]:
    """A point that comes again keeps its scores, since a kernel rounds each batch otherwise."""
    known: dict[bytes, Floats] = {}

    def remembered(points: Table) -> Floats:
        keys = [sha256(point.tobytes()).digest() for point in dense(points)]
        if not known.keys() >= set(keys):
            known.update(zip(keys, scores(points), strict=True))
        return np.array([known[key] for key in keys])

    return remembered


def _value(expression: Any) -> Floats:
    return np.array(expression.value, float).reshape(expression.shape)


def _largest_number(expression: Any) -> float:
    """Of the finite ones that arise on the way to its value."""
    values = (node.value for node in nodes(expression))
    sizes = (np.abs(each.data if issparse(each) else each) for each in values)
    return float(max(np.max(each, initial=0, where=np.isfinite(each)) for each in sizes))


def digest_of(parts: list[Any]) -> str:
    """A hash of values, arrays among them."""
    import joblib  # slow to import, and a closed form does not need it

    return str(joblib.hash(parts))
