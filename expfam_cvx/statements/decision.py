"""What a statement predicts, where it says so with `decision=`.

The user's function is called again for each batch of points. By then the statement has returned,
so `at` gives a `Prediction`. The expression is evaluated with numbers in place of its leaves, and
nothing is written to them, so that later solves and other threads change no prediction.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import Table
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model
from expfam_cvx.objectives.model import Prediction, functions_of
from expfam_cvx.statements.printing import as_typed

TRIED_ROWS = 3
"""So few make the check cheap. They are never all, lest `model.f` pass for `model.at(Z)`."""


class Decision:
    """It is checked on a few training rows, so that a fault shows before anything is solved."""

    def __init__(self, write: Callable[[Any], Any], model: Model, problem: cp.Problem) -> None:
        self.write = write
        self._model = model
        sample = model._sample
        count = max(min(TRIED_ROWS, model.n_samples - 1), 1)
        tried = self._expression(sample.X[sample.rows[:count]])
        known = {each.id for each in problem.variables()}
        for function in functions_of(model):  # of these, only rho is not given by the fit
            made = (each for name, each in vars(function).items() if name not in ("rho", "a"))
            known |= {each.id for each in made if isinstance(each, cp.Variable)}
            known |= {each.id for each in function._at_points}
        for variable in tried.variables():
            if variable.id not in known and not isinstance(variable, Prediction):
                raise InputError(
                    f"decision= uses {as_typed(variable, model)}, which is in neither the "
                    "objective nor a constraint, and so gets no value."
                )
        for parameter in tried.parameters():
            if parameter.value is None:
                raise InputError(f"The parameter {as_typed(parameter)} has no value. Give it one.")
        self.has_variables = not all(isinstance(each, Prediction) for each in tried.variables())
        """Whether it has any but the functions' scores, such as a threshold."""
        self._parameters = {id(each): np.copy(each.value) for each in tried.parameters()}

    def __call__(
        self, values: Mapping[int, Any], fitted: Sequence[Callable[[Table], Floats]], rows: Table
    ) -> Floats:
        """Its value at prepared rows, from the variables' `values` by `id` and each function."""
        expression = self._expression(rows)
        scores_of = dict(zip(map(id, functions_of(self._model)), fitted, strict=True))
        leaves = {**self._parameters}
        for leaf in expression.variables():
            if isinstance(leaf, Prediction):
                leaves[id(leaf)] = scores_of[id(leaf.function)](leaf.points)
            else:
                leaves[id(leaf)] = values[id(leaf)]
        constants = {key: cp.Constant(value) for key, value in leaves.items()}
        return np.array(expression.tree_copy(constants).value, float).reshape(expression.shape)

    def _expression(self, rows: Table) -> Any:
        found = self.write(self._model._sample.reader.as_given(rows))
        if not isinstance(found, cp.Expression):
            raise InputError(
                "decision= must return a cvxpy expression, such as model.at(Z), and not "
                f"{type(found).__name__}."
            )
        layout = self._model._layout
        wanted = (len(rows),) if layout.is_flat else (len(rows), layout.n_classes)
        if found.shape != wanted:
            each = "a score" if layout.is_flat else "a row of scores, with one for each class,"
            raise InputError(
                f"decision= gives the shape {found.shape} for {len(rows)} points. It must give "
                f"{each} for each point, in the shape {wanted}."
            )
        return found
