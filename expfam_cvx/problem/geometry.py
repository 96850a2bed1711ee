"""Lengths and distances in feature space, in any arithmetic that has a square root."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import frozen
from expfam_cvx.objectives import EnclosingBall
from expfam_cvx.problem.problem import Problem, posed


class Geometry(NamedTuple):
    norm: Any
    geometric_margin: Any = None
    distances: Any = None


def squared_lengths(products: Any, code: Any | None) -> Any:
    """|theta|^2, and then that of the normal between each two classes, as one flat array.

    `products` are the inner products of theta's columns. Joint features have no `code`.
    """
    normals = [] if code is None else [row - other for row in code for other in code]
    return np.array([np.trace(products), *(normal @ products @ normal for normal in normals)])


def geometry(
    problem: Problem, squares: Any, margins: Any, asked: Any, sqrt: Callable[[Any], Any]
) -> Geometry:
    """From `squared_lengths`, the margins, and the margin that is `asked` of a row."""
    k = posed(problem).layout.n_classes
    norm = sqrt(squares[0])
    if len(squares) == 1 or not has_hyperplanes(problem):
        return Geometry(norm)
    lengths = np.array([sqrt(square) if square > 0 else None for square in squares[1:]])
    lengths = lengths.reshape(k, k)
    if all(length is None for length in lengths.flat):
        return Geometry(norm)
    width = asked / lengths[0, 1] if k == 2 else None
    if problem.y is None or problem.classes is None:
        return Geometry(norm, width, frozen(_divided(margins - asked, lengths[0, 1])))
    if posed(problem).layout.is_flat:
        return Geometry(norm, width, frozen(_divided(margins, lengths[0, 1])))
    np.fill_diagonal(lengths, norm)  # a row's margin over its own class is 0
    own = (problem.y[:, None] == problem.classes).argmax(axis=1)
    return Geometry(norm, width, frozen(_divided(margins, lengths[own])))


def has_hyperplanes(problem: Problem) -> bool:
    """Whether boundaries are flat in feature space. A regression has none; a ball's is round."""
    loss = posed(problem).loss
    if loss.has_decision:
        return False
    if problem.y is not None:
        return problem.classes is not None and loss.knows_boundary
    X = problem.data
    return loss.knows_boundary and not loss.normality(np.zeros(len(X)), 0, X).any()


def _divided(margins: Any, lengths: Any) -> Any:
    """NaN where a margin is missing, or two classes have no boundary."""

    def divide(margin: Any, length: Any) -> Any:
        is_missing = length is None or (isinstance(margin, float) and np.isnan(margin))
        return np.nan if is_missing else margin / length

    quotients = np.frompyfunc(divide, 2, 1)(margins, np.array(lengths, dtype=object))
    return quotients.astype(margins.dtype)


def is_ball(problem: Problem) -> bool:
    """False for a subclass that states something else."""
    return isinstance(problem.objective, EnclosingBall) and posed(problem).loss.is_closed_form
