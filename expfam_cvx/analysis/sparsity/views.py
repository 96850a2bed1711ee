"""The multipliers that a `Sparsity` is about, the rows' or a constraint's, as a user sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, Mask, frozen
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.optima import OptimalSet, Varying, at_bounds, functions_at_rows
from expfam_cvx.analysis.optima.optimal_face import Face
from expfam_cvx.analysis.optima.statement_optima import StatementOptima
from expfam_cvx.analysis.sparsity.states import STATES, levels_of, tally
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.formulations.in_cvxpy import n_coefficients
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.objectives.program import named_constraints
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_entries
from expfam_cvx.solvers.solving import MOST_STATED_COEFFICIENTS

HOW_TO_NAME = 'Name a constraint, as in subject_to={"pairs": ...}, and ask with of="pairs".'


@dataclass(frozen=True, eq=False)
class View:
    face: Face
    """It has a row for each row of positive weight, or for each entry of a constraint."""
    levels: Indices
    """Shaped like its `a`: each multiplier's place in `STATES`."""
    arrange: Callable[[Any], Any]
    """From that shape to the user's."""
    places: Indices
    """Where each of its rows is, in an array of the shape `extent`. They rise."""
    extent: tuple[int, ...]
    units: Floats | float = 1.0

    @property
    def state(self) -> Labels:
        return frozen(np.asarray(np.array(STATES)[self.arrange(self.levels)]))

    def public(self, entries: Floats) -> Floats:
        return frozen(self.arrange(entries * self.units + 0.0))

    def where(self, is_chosen: Mask) -> Indices:
        """Some of the face's rows, by the user's numbers."""
        return self._unravelled(self.places[is_chosen])

    def where_not(self, is_chosen: Mask) -> Indices:
        """All the others, with any rows of weight 0."""
        every = np.arange(np.prod(self.extent, dtype=np.intp))
        return self._unravelled(np.setdiff1d(every, self.places[is_chosen]))

    def _unravelled(self, flat: Indices) -> Indices:
        return np.transpose(np.unravel_index(flat, self.extent)) if len(self.extent) > 1 else flat


def of_rows(problem: Problem, optima: OptimalSet) -> View:
    inner = posed(problem)
    loss = inner.loss
    functions = functions_at_rows(loss)
    if not functions:
        raise InputError(
            f"{name_of(problem.objective)} looks at no function on the problem's points, so they "
            f"have no multipliers. {HOW_TO_NAME} Or see the coefficients in solution.functions."
        )
    face = optima.row_face
    levels = levels_of(loss.is_active(face.a), at_bounds(loss, face.a))
    arrange = partial(public_entries if functions == [0] else _by_function, problem)
    return View(face, levels, arrange, inner.rows, (len(problem.data),))


def _by_function(problem: Problem, entries: Any) -> Any:
    """A column for each further function, or a flat array if there is one."""
    placed = np.zeros((len(problem.data), entries.shape[1]), dtype=entries.dtype)
    placed[posed(problem).rows] = entries
    return placed[:, 0] if entries.shape[1] == 1 else placed


def require_constraint(problem: Problem, name: object) -> None:
    """Refuse, before any work, a name whose multipliers cannot be looked at."""
    objective = name_of(problem.objective)
    if not isinstance(name, str):
        raise InputError(f"of= takes a constraint's name, as text, and not {type(name).__name__}.")
    if is_trusted(problem.objective):
        raise InputError(
            f"of= is for the named constraints of a statement, and {objective} is built in. Leave "
            "it out, for the multipliers of the margins."
        )
    inner = posed(problem)
    canonical = inner.statement_loss.canonical
    names = named_constraints(canonical.written)
    if name not in names:
        found = "a variable, and no constraint," if name in canonical.named_variables else None
        way_out = f"Its constraints are {listing([*map(repr, names)])}." if names else HOW_TO_NAME
        raise InputError(f"{objective} has {found or 'no constraint'} called {name!r}. {way_out}")
    if inner.loss.is_closed_form and n_coefficients(problem, "factored") > MOST_STATED_COEFFICIENTS:
        raise TooLargeError(
            f"of= needs the primal of {objective} as it is stated, which is too large on "
            f"{len(inner.rows):,} points. Use fewer points, or leave out of= for the "
            "points' multipliers."
        )


def of_constraint(optima: StatementOptima, name: str, values: Floats | None) -> View:
    """`values` are the solution's own choice among the optimal multipliers, if it has one."""
    multipliers = optima.multipliers
    shaped = multipliers.numbers_of(name)
    numbers = shaped.ravel()
    if values is not None:
        multipliers = multipliers.through(numbers, np.ravel(values))
    column = numbers[:, None]
    face = multipliers.face(column)
    levels = levels_of(face.a != 0, multipliers.at_bounds(numbers)[:, None])
    arrange = partial(_reshaped, shaped.shape)
    places = np.arange(len(numbers))
    return View(face, levels, arrange, places, shaped.shape, multipliers.units[column])


def _reshaped(shape: tuple[int, ...], entries: Any) -> Any:
    return entries.reshape(shape)


def count_states(problem: Problem, view: View) -> dict[object, dict[str, int]]:
    """For each class of row, how many multipliers are in each state. Without classes: "all"."""
    inner = posed(problem)
    levels = view.levels
    if functions_at_rows(inner.loss) == [0]:  # a row's own score is no margin
        levels = levels[:, : inner.layout.shape[1]]
    if problem.classes is None:
        return {"all": tally(levels)}
    labels = enumerate(problem.classes.tolist())
    return {label: tally(levels[inner.layout.own == index]) for index, label in labels}


def are_all_unique(view: View, varying: Varying | None) -> bool | None:
    if not view.face.is_unique:
        return False
    return None if varying is None else not varying.has_any
