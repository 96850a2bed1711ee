"""An answer as somebody states it: any of its parts, to some number of decimals."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import (
    as_matrix,
    as_vector,
    check_count,
    counted,
    listing,
    map_numbers,
)
from expfam_cvx._support.sparse import Table, are_equal
from expfam_cvx.analysis.quantities import unknowns
from expfam_cvx.analysis.verify.number_parser import read_number, read_numbers
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Joint
from expfam_cvx.kernels.objects import OnObjects
from expfam_cvx.objectives import name_of
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_entries
from expfam_cvx.problem.geometry import has_hyperplanes, is_ball
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution

LARGEST = 1e100
"""The squares of a larger number, summed over a table, might overflow."""
UNKNOWNS = ("dual_alpha", "primal_alpha", "theta", "intercept", "rho", "radius")
"""The parts from which each row's margin is worked out."""
NUMBERS = (*UNKNOWNS, "geometric_margin", "slacks", "score", "prediction", "leave_one_out_error")
SETS = ("support", "removable")
AT_POINTS = ("score", "prediction")


@dataclass(frozen=True, eq=False)
class Answer:
    """Each part is shaped as in a `Solution`, but a single number is an array of one."""

    dual_alpha: Floats | None = None
    theta: Floats | None = None
    intercept: Floats | None = None
    rho: Floats | None = None
    rounding: float = 0
    """Half a unit of the last stated decimal."""
    geometric_margin: Floats | None = None
    support: Indices | None = None
    primal_alpha: Floats | None = None
    radius: Floats | None = None
    slacks: Floats | None = None
    at: Table | None = None
    """New points, as rows like those of `problem.X`."""
    score: Floats | None = None
    prediction: Floats | None = None
    """A regression's."""
    labels: Indices | None = None
    """Any other prediction: the position of each among the labels."""
    leave_one_out_error: Floats | None = None
    removable: Indices | None = None

    @property
    def gives_theta(self) -> bool:
        return self.theta is not None or self.primal_alpha is not None

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The stated parts that can be rounded."""
        return {name: part for name in NUMBERS if (part := getattr(self, name)) is not None}

    def unstated_thresholds(self, problem: Problem) -> set[str]:
        """Those of "intercept" and "rho" that the problem solves for, and this leaves out."""
        stated = {"rho" if name == "radius" else name for name in self.numbers}
        return (unknowns(problem) & {"intercept", "rho"}) - stated


def half_unit(places: int) -> float:
    """How far rounding to so many decimal places may move a number."""
    return 0.5 * 10.0**-places


def checked_answer(problem: Problem, stated: dict[str, Any], decimals: int | None) -> Answer:
    """The parts that are not None, once each is known to fit the problem."""
    if decimals is not None:
        check_count("decimals", decimals, least=0)
    stated = {name: part for name, part in stated.items() if part is not None}
    if not stated:
        raise InputError(
            "There is nothing to verify. Give any part of an answer, such as dual_alpha, theta, an "
            "intercept or the support."
        )
    if ("at" in stated) == stated.keys().isdisjoint(AT_POINTS):
        raise InputError("A score or a prediction goes with at, its new point. Give both or none.")
    at = _new_points(problem, stated.pop("at")) if "at" in stated else None
    n_new = 0 if at is None else len(at)
    parts: dict[str, Any] = {}
    for name, part in stated.items():
        if name in SETS:
            parts[name] = _rows(problem, name, part)
        elif name == "prediction" and not problem.objective.regression:
            parts["labels"] = _positions(problem, part, n_new)
        else:
            parts[name] = _shaped(name, part, *_expected(problem, name, n_new))
    return Answer(**parts, at=at, rounding=0 if decimals is None else half_unit(int(decimals)))


def solved_answer(problem: Problem, solution: Solution | ExactSolution) -> dict[str, Any]:
    """The parts of a solution that `problem` has too. It may be another objective's."""
    own = solution.problem
    if not are_equal(own.data, problem.data):
        raise InputError("This solution was found on other data: its X is not the problem's.")
    if own is not problem and map_numbers(own.kernel, float) != map_numbers(problem.kernel, float):
        raise InputError(f"This solution's kernel is {own.kernel!r}, not {problem.kernel!r}.")
    variables = unknowns(problem)
    return {
        "dual_alpha": solution.dual_alpha,
        "primal_alpha": solution.primal_alpha if "primal_alpha" in variables else None,
        "theta": None if posed(problem).space.features is None else solution.theta,
        "intercept": solution.intercept if own.intercept or problem.intercept else None,
        "rho": solution.rho if "rho" in variables else None,
    }


def _cells(name: str, values: Any) -> Any:
    """An array, in which any text has been read."""
    if isinstance(values, np.ndarray) and values.dtype == float:
        return np.atleast_1d(values)
    values = read_numbers(name, values) if isinstance(values, str) else values
    cells = np.atleast_1d(np.array(values, dtype=object))
    for at, cell in np.ndenumerate(cells):
        if isinstance(cell, str):
            cells[at] = read_number(name, cell)
    return cells


def _rows(problem: Problem, name: str, values: Any) -> Indices:
    """Row numbers, from a list or a mask. One past the end is a wrong answer, and no bad input."""
    count = len(problem.data)
    cells = _cells(name, list(values) if isinstance(values, set | frozenset) else values)
    if len(cells) == count and all(isinstance(cell, bool | np.bool_) for cell in cells):
        return np.flatnonzero(cells)
    rows = as_vector(name, cells)
    strays = rows[(rows != np.round(rows)) | (rows < 0) | (rows > count)]
    if len(strays):
        raise InputError(f"{name} has {strays[0]:g}, but the rows are numbered 0 to {count - 1}.")
    return np.unique(rows).astype(np.intp)


def _new_points(problem: Problem, at: Any) -> Table:
    """One point, or a table of them, as `predict` takes them."""
    if isinstance(problem.kernel, OnObjects):
        at = at if isinstance(at, list) else [at]
    elif not isinstance(at, Mapping) and len(getattr(at, "shape", ())) < 2:
        has_words = problem.preprocessing and problem.preprocessing.categories
        at = np.atleast_2d(np.array(at, dtype=object) if has_words else _cells("at", at))
    try:
        return Outline.of(problem).prepared(at)
    except InputError as error:
        raise InputError(f"at must be a point like a row of X, or several. {error}") from None


def _positions(problem: Problem, values: Any, count: int) -> Indices:
    """Where each label is among the problem's. One that is a number may be written as text."""
    classes = [-1, 1] if problem.classes is None else problem.classes.tolist()
    positions: dict[Any, int] = {"novel": 0, "normal": 1} if problem.classes is None else {}
    positions |= {word: at for at, label in enumerate(classes) for word in (str(label), label)}
    labels = np.array(values, dtype=object).ravel().tolist()
    if len(labels) != count:
        raise InputError(
            f"prediction has {counted(len(labels), 'label')}, but at has {counted(count, 'point')}."
        )
    for at, label in enumerate(labels):
        if isinstance(label, str) and label not in positions:
            with suppress(InputError):
                labels[at] = read_number("prediction", label)
        if not (isinstance(label, Hashable) and labels[at] in positions):
            raise InputError(
                f"prediction has {label!r:.60}, but the labels are {listing(classes)}."
            )
    return np.array([positions[label] for label in labels])


def _shaped(name: str, values: Any, shape: tuple[int, ...], meaning: str) -> Floats:
    cells = _cells(name, values)
    found = as_matrix(name, cells) if cells.ndim == 2 else as_vector(name, cells)
    if found.squeeze().shape == tuple(size for size in shape if size != 1):
        found = found.reshape(shape)  # a single row or column is a flat list
    if found.shape != shape:
        raise InputError(f"{name} has shape {found.shape}, but must have {shape}: {meaning}.")
    if np.abs(found).max() > LARGEST:
        raise InputError(f"{name} has an entry of size {np.abs(found).max():.3g}, too large.")
    return found


def _expected(problem: Problem, name: str, n_new: int) -> tuple[tuple[int, ...], str]:
    """The shape that a part must have, and its meaning. One that the problem lacks is refused."""
    inner = posed(problem)
    layout = inner.layout
    features = inner.space.features
    objective = name_of(problem.objective)
    if name == "dual_alpha":
        if layout.is_flat:
            return (len(problem.data),), "a value for each row, with 0 outside the support"
        return (len(problem.data), layout.n_classes), "a column for each class, 0 in a row's own"
    if name == "primal_alpha":
        if name not in unknowns(problem):
            raise InputError(f"{objective} does not solve for model.alpha. Give dual_alpha.")
        columns = () if layout.is_flat else (len(layout.mixing),)
        return (len(problem.data), *columns), "a row for each row of X, as in model.alpha"
    if name == "theta":
        if features is None:
            raise InputError(f"{problem.kernel!r} has no explicit theta here. Give dual_alpha.")
        if layout.is_flat or problem.coding is None:
            return (features.shape[1],), "a weight for each feature, without the intercept"
        shape = features.shape[1], layout.mixing.shape[1]
        return shape, "a row for each feature, and a column for each of the coding's"
    if name == "geometric_margin":
        has_one_boundary = layout.n_classes <= 2 and not isinstance(problem.kernel, Joint)
        if not (has_one_boundary and has_hyperplanes(problem)):
            raise InputError("geometric_margin is for one flat boundary, as between two classes.")
        return (1,), "one number"
    if name == "rho":
        if name not in unknowns(problem):
            raise InputError(f"{objective} does not solve for rho. Leave it out.")
        return (1,), "one number"
    if name == "radius":
        if not is_ball(problem):
            raise InputError(f"{objective} has no radius. Only EnclosingBall has one.")
        return (1,), "one number"
    if name == "slacks":
        return _of_slacks(problem)
    if name in AT_POINTS:
        if layout.is_flat:
            return (n_new,), "one number for each new point"
        return (n_new, layout.n_classes), "for each new point, a score for each class"
    if name == "leave_one_out_error":
        return (1,), "one number"
    if problem.y is None:
        raise InputError(f"{objective} has no intercept. A threshold is given as rho.")
    return ((1,), "one number") if layout.is_flat else ((layout.n_classes,), "one for each class")


def _of_slacks(problem: Problem) -> tuple[tuple[int, ...], str]:
    """Their shape is that of the slacks of any margins."""
    inner = posed(problem)
    margins = public_entries(problem, np.zeros(inner.layout.shape))
    slacks = inner.loss.slacks(margins, 0, problem.data, problem.y)
    if slacks is None:
        raise InputError(f"{name_of(problem.objective)} names no slacks. Leave them out.")
    if slacks.ndim == 1:
        return slacks.shape, "a value for each row"
    return slacks.shape, "a column for each class, 0 in a row's own"
