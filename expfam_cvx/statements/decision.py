"""What a statement predicts, where it says so with `decision=`.

The user's function is called again for each batch of points. By then the statement has returned,
so `at` gives a `Prediction`. The expression is evaluated with numbers in place of its leaves, and
nothing is written to them, so that later solves and other threads change no prediction.

A file can hold a decision that is linear in the functions' scores at Z. `linear_form` proves that
of all Z at once: it calls the function with points that cannot be looked at, and reads the result.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import joblib
import numpy as np
from scipy.linalg import block_diag

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.sparse import Table, dense
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model
from expfam_cvx.objectives.model import AnyPoints, Prediction, functions_of
from expfam_cvx.statements.convexity import nodes
from expfam_cvx.statements.printing import as_typed

TRIED_ROWS = 3
"""So few make the check cheap. They are never all, lest `model.f` pass for `model.at(Z)`."""
COUNTS = (2, 5)
"""A decision may see how many points there are. A linear form must be the same for both."""
STEP = 2.0**200
"""Along so long a step, no constant takes a digit from a slope. Dividing by it is exact."""
ROUNDING = 64 * EPS
"""A matrix product may add the same few terms in another order for each point."""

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

    def agrees_with(self, other: "LinearForm") -> bool:
        return (
            self.matrices.keys() == other.matrices.keys()
            and _agree(self.constant, other.constant)
            and all(_agree(each, other.matrices[at]) for at, each in self.matrices.items())
        )


class Decision:
    """It is checked on a few training rows, so that a fault shows before anything is solved."""

    def __init__(self, write: Callable[[Any], Any], model: Model, problem: cp.Problem) -> None:
        self.write = write
        self._model = model
        sample = model._sample
        count = max(min(TRIED_ROWS, model.n_samples - 1), 1)
        self._tried_rows = sample.X[sample.rows[:count]]
        try:
            tried = self._expression(self._tried_rows)
        except IndexError as error:
            raise InputError(
                f"decision= is given Z as an array of shape {self._tried_rows.shape}, with no "
                f"column names, and could not index it: {error}"
            ) from error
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
        self.digest = joblib.hash([self._form, *self._parameters.values()])
        """The same for any reading of the statement that decides alike."""

    def __call__(self, values: Mapping[int, Any], fitted: Fitted, rows: Table) -> Floats:
        """Its value at prepared rows, from the variables' `values` by `id` and each function."""
        self._require_unchanged()
        expression = self._filled(self._expression(rows), values, fitted)
        return np.array(expression.value, float).reshape(expression.shape)

    def linear_form(self, values: Mapping[int, Any], fitted: Fitted) -> LinearForm:
        """Raises `NotLinear` if it has none."""
        self._require_unchanged()
        first, second = (self._form_for(count, values, fitted) for count in COUNTS)
        if not first.agrees_with(second):
            raise NotLinear("depends on the number of points")
        return first

    def _form_for(self, count: int, values: Mapping[int, Any], fitted: Fitted) -> LinearForm:
        points = AnyPoints((count, self._model._sample.X.shape[1]))
        try:
            found = self._checked(self.write(points), count)
        except Exception:  # it ran on true points, so it has missed something of those
            found = None
        if found is None or points.was_read:
            raise NotLinear("uses Z otherwise than in at(Z)")
        constant, slopes = _affine_parts(self._filled(found, values, fitted))
        constants = constant.reshape(count, -1)
        is_by_point = _agree(constants, constants[0])
        matrices: dict[int, Floats] = {}
        for leaf, whole in slopes.items():
            matrix = whole[: leaf.size // count, : constants.shape[1]]
            is_by_point &= _agree(whole, block_diag(*[matrix] * count))
            number = functions_of(self._model).index(leaf.function)
            matrices[number] = matrices.get(number, 0.0) + matrix
        if not is_by_point:
            raise NotLinear("does not score each point alike and by itself")
        return LinearForm(constants[0], dict(sorted(matrices.items())))

    def _filled(self, expression: Any, values: Mapping[int, Any], fitted: Fitted) -> Any:
        """A copy with numbers for all its leaves, except the scores at `AnyPoints`."""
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

        return str(joblib.hash([described(node) for node in nodes(expression)]))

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
                f"decision= gives the shape {found.shape} for {count} points. It must give "
                f"{each} for each point, in the shape {wanted}."
            )
        return found

    def expression(self, rows: Table) -> Any:
        """At prepared rows, with its parameters as they were when the statement was read."""
        self._require_unchanged()
        constants = {key: cp.Constant(value) for key, value in self._parameters.items()}
        return self._expression(rows).tree_copy(constants)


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


def _agree(first: Floats, second: Floats) -> bool:
    return bool(np.abs(first - second).max() <= ROUNDING * np.abs(first).max())
