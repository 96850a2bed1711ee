"""Find where a column (n, 1) meets a flat list (n,), which silently gives a table of all pairs.

`model.a` and `model.margins` are columns on two classes, and `model.y` and `model.f` are flat.
Whoever means the pairs writes a row (1, n), or the same expression twice, as in f[:, None] - f.
"""

import re
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import broadcast_to

from expfam_cvx._support.cvxpy_internals import Elementwise, NegExpression, index, special_index
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Writer
from expfam_cvx.statements.printing import as_typed


def written_by(write: Writer, model: Model) -> Any:
    """What a user's function returns. Shapes that do not even broadcast are explained."""
    try:
        return write(model)
    except ValueError as error:
        if isinstance(error, InputError) or "broadcast" not in str(error):
            raise
        raise InputError(
            f"Two shapes in the statement do not fit: {str(error).rstrip('.')}. model.margins and "
            f"model.a have shape {model.shape}. Give a value for each row as a column, xi[:, None]."
            " An array of your own follows weights of 0 and folds only as the problem's extra=."
        ) from error


def refuse_broadcasting(problem: cp.Problem, model: Model | None) -> None:
    """`model` lends its names to the message."""
    for part in (problem.objective, *problem.constraints):
        for column, flat in _accidents(part, isinstance(part, cp.Constraint)):
            n = flat.size
            first = as_typed(_unsigned(column), model)
            second = as_typed(_unsigned(flat), model)
            place = "a constraint" if isinstance(part, cp.Constraint) else "the objective"
            raise InputError(
                f"In {place}, {first} has shape ({n}, 1) and {second} has shape ({n},), so "
                f"together they broadcast to a {n} x {n} table of all pairs. To match them row by "
                f"row, write {_indexed(first, '[:, 0]')}, or else {_indexed(second, '[:, None]')}. "
                f"If every pair is meant, write {_indexed(second, '[None, :]')}."
            )


def _accidents(node: Any, is_entrywise: bool) -> Iterator[tuple[Any, Any]]:
    """Each column and flat list that meet. `is_entrywise`: nothing above sums over the table."""
    for argument in node.args:
        yield from _accidents(argument, is_entrywise and argument.shape == node.shape)
    shape: Any = getattr(node, "shape", ()) if node.args else ()
    if len(shape) != 2 or not shape[0] == shape[1] > 1 or not _pairs_entries(node):
        return
    operands = [each.args[0] if isinstance(each, broadcast_to) else each for each in node.args]
    flats = [each for each in operands if each.shape == shape[:1]]
    for column in (each for each in operands if each.shape == (shape[0], 1)):
        if any(_is_meant(column, flat) for flat in flats):
            continue
        for flat in flats:
            # Against one number in every row, a constraint is only repeated.
            if not (is_entrywise and (_is_uniform(flat) or _is_uniform(column))):
                yield column, flat


def _pairs_entries(node: Any) -> bool:
    """Whether a node combines its arguments entry by entry."""
    is_broadcast = any(isinstance(each, broadcast_to) for each in node.args)
    return is_broadcast or isinstance(node, cp.Constraint | Elementwise)


def _is_meant(column: Any, flat: Any) -> bool:
    """Whether an expression is set against itself, as in f[:, None] - f."""
    shared = {each.id for each in column.variables()} & {each.id for each in flat.variables()}
    return bool(shared) and _was_stood_up(column)


def _was_stood_up(column: Any) -> bool:
    """Whether all that varies in a column was a flat list, until it was indexed or reshaped."""
    if isinstance(column, index | special_index | cp.reshape) and column.args[0].ndim == 1:
        return True
    varying = [each for each in column.args if each.variables() and each.shape == column.shape]
    return bool(varying) and all(map(_was_stood_up, varying))


def _is_uniform(operand: Any) -> bool:
    return not operand.variables() and operand.value is not None and not np.ptp(operand.value)


def _unsigned(operand: Any) -> Any:
    """cvxpy holds a - b as a + (-b)."""
    return operand.args[0] if isinstance(operand, NegExpression) else operand


def _indexed(text: str, key: str) -> str:
    return (text if re.fullmatch(r"[\w.]+", text) else f"({text})") + key
