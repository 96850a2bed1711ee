"""An answer as somebody states it: any of its parts, to some number of decimals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import as_matrix, as_vector, check_count
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem


@dataclass(frozen=True, eq=False)
class Answer:
    """Each part is shaped as in a `Solution`, but a single number is an array of one."""

    dual_alpha: Floats | None = None
    theta: Floats | None = None
    intercept: Floats | None = None
    rho: Floats | None = None
    rounding: float = 0
    """Half a unit of the last stated decimal."""


def checked_answer(problem: Problem, stated: dict[str, Any], decimals: int | None) -> Answer:
    """The parts that are not None, once each is known to fit the problem."""
    if decimals is not None:
        check_count("decimals", decimals, least=0)
    parts = {
        name: _shaped(problem, name, part) for name, part in stated.items() if part is not None
    }
    if not parts:
        raise InputError("There is nothing to verify. Give dual_alpha, theta or an intercept.")
    return Answer(**parts, rounding=0 if decimals is None else 0.5 * 10.0 ** -int(decimals))


def _shaped(problem: Problem, name: str, values: Any) -> Floats:
    shape, meaning = _expected(problem, name)
    cells = np.atleast_1d(np.asarray(values, dtype=object))
    found = as_matrix(name, cells) if cells.ndim == 2 else as_vector(name, cells)
    if found.squeeze().shape == tuple(size for size in shape if size != 1):
        found = found.reshape(shape)  # a single row or column is a flat list
    if found.shape != shape:
        raise InputError(f"{name} has shape {found.shape}, but must have {shape}: {meaning}.")
    if np.abs(found).max() > 1e100:
        raise InputError(f"{name} has an entry of size {np.abs(found).max():.3g}, too large.")
    return found


def _expected(problem: Problem, name: str) -> tuple[tuple[int, ...], str]:
    layout, features = problem.layout, problem.space.features
    objective = name_of(problem.objective)
    if name == "dual_alpha":
        if layout.is_flat:
            return (len(problem.X),), "a value for each row, with 0 outside the support"
        return (len(problem.X), layout.n_classes), "a column for each class, 0 in a row's own"
    if name == "theta":
        if features is None:
            raise InputError(f"{problem.kernel!r} has no explicit theta here. Give dual_alpha.")
        if layout.is_flat or problem.coding is None:
            return (features.shape[1],), "a weight for each feature, without the intercept"
        shape = features.shape[1], layout.mixing.shape[1]
        return shape, "a row for each feature, and a column for each of the coding's"
    if name == "rho":
        if not problem.loss.has_rho:
            raise InputError(f"{objective} does not solve for rho. Leave it out.")
        return (1,), "one number"
    if problem.y is None:
        raise InputError(f"{objective} has no intercept. A threshold is given as rho.")
    return ((1,), "one number") if layout.is_flat else ((layout.n_classes,), "one for each class")
