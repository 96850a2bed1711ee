"""The translation of an answer between the solvers' coordinates and the user's."""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.problem.problem import Problem, posed


def to_rows(problem: Problem, values: Floats) -> Floats:
    """A value for each row (or pattern) of positive weight, placed among zeros for the others.

    Those of a statement's further points come last, and are left out.
    """
    inner = posed(problem)
    values = values[: len(inner.space.basis.diagonal)]
    values = values.reshape(len(inner.rows), -1)
    placed = np.zeros((len(problem.data), values.shape[1]), dtype=values.dtype)
    placed[inner.rows] = values
    return placed[:, 0] if inner.layout.is_flat else placed


def public_entries(problem: Problem, entries: Floats) -> Floats:
    """An array shaped like the margins, reshaped like `dual_alpha`."""
    layout = posed(problem).layout
    entries = entries[: layout.shape[0]]
    if not layout.is_flat:
        n_rivals = layout.shape[1]
        of_own_class = entries[:, n_rivals] if entries.shape[1] > n_rivals else 0
        entries = layout.widen(entries[:, :n_rivals], of_own_class)
    return to_rows(problem, entries)


def inner_entries(problem: Problem, public: Floats) -> Floats:
    """The inverse of `public_entries`."""
    inner = posed(problem)
    layout = inner.layout
    values = public[inner.rows]
    if layout.is_flat:
        return values[:, None]
    classes = np.column_stack([layout.rivals, layout.own])[:, : inner.loss.shape[1]]
    return np.take_along_axis(values, classes, axis=1)


def public_theta(problem: Problem, theta: Floats) -> Floats:
    """Explicit weights as users see them: flat, unless the coding gives them columns."""
    return theta[:, 0] if problem.coding is None or posed(problem).layout.is_flat else theta


def public_intercept(problem: Problem, theta: Floats, b: Floats) -> Floats | float:
    """The intercept at the origin: a number, or one for each class that sum to zero."""
    at_origin = posed(problem).loss.space.at_origin(theta, b) + 0.0
    return float(at_origin[1] - at_origin[0]) if posed(problem).layout.is_flat else at_origin


def all_intercepts(problem: Problem, intercept: Floats | float) -> Floats:
    """A public intercept as k numbers, with no rounding."""
    if posed(problem).layout.is_flat:
        return intercept * np.array([-0.5, 0.5])
    return np.asarray(intercept)


def inner_intercept(problem: Problem, theta: Floats, intercept: Floats | float) -> Floats:
    """The inverse of `public_intercept`."""
    return all_intercepts(problem, intercept) + posed(problem).loss.space.offset(theta)
