"""The columns of a table that has a line for each multiplier. Several reports hold one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx.analysis.display_facts import (
    Slacks,
    function_roles,
    has_decision,
    idle_parts,
    predicted_scores,
    support_functions,
)
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.quantities import distances_from_centre
from expfam_cvx.analysis.representer import follows_multipliers, gives_f
from expfam_cvx.predictor import least_margins
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_entries
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.document import Table
from expfam_cvx.report.legible_numbers import legible
from expfam_cvx.solution import Solution

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution

NO_EXPANSION = "does not add up to the weights, so it cannot score a new point"
PART_OF_EXPANSION = "has the data's terms alone; functions[0] has those of at(Z) too"


def point_table(
    columns: Mapping[str, Any],
    formats: Mapping[str, str] | None = None,
    most_rows: int | None = None,
    notation: Notation = TEXTBOOK,
    exported: Mapping[str, Any] | None = None,
) -> Table:
    """A table that is shown in a notation, and exported under Python's names and numbers.

    No column may have a bare name of a user's, which could be taken for one of ours.
    """
    headings = {name: _heading(name, notation) for name in columns}
    if "margin" in columns and "label" not in columns:  # without classes, it is just f
        headings["margin"] = "score"
    shown = {headings[name]: values for name, values in columns.items()}
    shown[notation.point] = np.asarray(columns["row"]) + notation.first
    styles = {_heading(name, notation): style for name, style in (formats or {}).items()}
    return Table(shown, styles, most_rows, exported=exported or columns)


def _heading(name: str, notation: Notation) -> str:
    """A column may say whose it is, as in "dual alpha of SoftMargin"."""
    ours, of, whose = name.partition(" of ")
    if function := re.fullmatch(r"(f|g\d+) alpha", ours):
        return f"{notation.coefficient} of {function[1]}"
    letters = {
        "row": notation.point,
        "dual alpha": notation.multiplier,
        "primal alpha": notation.coefficient,
    }
    return letters.get(ours, ours) + of + whose


def all_entries(problem: Problem) -> tuple[Indices, ...]:
    """The places in `dual_alpha` that belong to a margin; or the rows, if it has no part."""
    if support_functions(problem) != [0]:
        return (posed(problem).rows,)
    return np.nonzero(public_entries(problem, np.ones(posed(problem).layout.shape)))


def used_entries(solution: Solution | ExactSolution) -> tuple[Indices, ...]:
    """The places that have a multiplier, or a term of an expansion that those do not imply."""
    problem = solution.problem
    if support_functions(problem) != [0]:
        has_terms = [each != 0 for each in _coefficients(solution).values()]
        return np.nonzero(np.any(has_terms, axis=0)) if has_terms else all_entries(problem)
    is_used = solution.dual_alpha != 0
    if not follows_multipliers(problem) and expansion_note(solution) != NO_EXPANSION:
        is_used |= solution.primal_alpha != 0
    return np.nonzero(is_used)


def expansion_note(solution: Solution | ExactSolution) -> str | None:
    """Why `primal_alpha` is not the whole kernel expansion of f, if it is not."""
    roles = function_roles(solution.problem)
    if not roles:
        return None if gives_f(solution) else NO_EXPANSION
    own = roles[0]
    if own.names_weights:
        return NO_EXPANSION
    has_other_terms = own.n_points and np.any(solution.functions[0].alpha[-own.n_points :] != 0)
    return PART_OF_EXPANSION if has_other_terms else None


def without_false_expansion(
    solution: Solution | ExactSolution, columns: dict[str, Any], notation: Notation = TEXTBOOK
) -> dict[str, str]:
    """Take `primal_alpha` out of some `entry_columns` if it is no part of f. The fact says why."""
    note = expansion_note(solution)
    if note is None or "primal alpha" not in columns:
        return {}
    if note == NO_EXPANSION:
        del columns["primal alpha"]
    return {notation.coefficient: note}


def without_repeats(problem: Problem, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The coefficients of a ball's centre are its multipliers."""
    repeats = ["primal alpha"] if is_ball(problem) else []
    return {name: values for name, values in columns.items() if name not in repeats}


def entry_columns(solution: Solution | ExactSolution, at: tuple[Indices, ...]) -> dict[str, Any]:
    """A line for each of some places in `dual_alpha`: a row, and with several classes a rival."""
    problem = solution.problem
    columns: dict[str, Any] = {"row": at[0]}
    if problem.y is not None:
        columns["target" if problem.classes is None else "label"] = problem.y[at[0]]
    if problem.classes is not None and len(at) == 2:
        columns["rival"] = problem.classes[at[1]]
    columns |= _fit(solution, at)
    if support_functions(problem) != [0]:
        return columns | {name: legible(each[at]) for name, each in _coefficients(solution).items()}
    if (slacks := solution.slacks) is not None:
        columns["slack"] = slacks[at[: slacks.ndim]]  # rivals may share one
    columns["dual alpha"] = solution.dual_alpha[at]
    columns["primal alpha"] = solution.primal_alpha[at]
    return columns


def _fit(solution: Solution | ExactSolution, at: tuple[Indices, ...]) -> dict[str, Any]:
    """The margins. Without classes they are f, which need not be what a statement predicts."""
    problem = solution.problem
    margins = solution.margins[at]
    is_used = "theta" not in idle_parts(problem)
    if problem.classes is None and has_decision(problem):
        columns = {"f": margins} if is_used else {}
        if isinstance(solution, Solution):
            columns["decision"] = predicted_scores(solution)[at]
        return columns
    is_known = all(each is not None for each in margins.flat)  # fractions may not express them
    if not (is_known and (is_used or has_decision(problem))):
        return {}
    if margins.ndim == 2:  # a line for a whole row has its margin over the closest rival
        assert problem.y is not None
        margins = least_margins(margins, problem.y[at[0], None] == problem.classes)
    return {"score" if problem.objective.regression else "margin": margins}


def _coefficients(solution: Solution | ExactSolution) -> dict[str, Any]:
    """Those of the further functions that stand in for f, with a place for each row of X."""
    problem = solution.problem
    roles = function_roles(problem)
    rows = posed(problem).rows
    columns = {}
    for at in support_functions(problem):
        if not roles[at].names_weights:
            alpha = solution.functions[at].alpha
            placed = np.zeros(len(problem.data), dtype=alpha.dtype)
            placed[rows] = alpha[: len(rows)]
            columns[f"{roles[at].name} alpha"] = placed
    return columns


def solution_columns(solution: Solution, at: tuple[Indices, ...]) -> dict[str, Any]:
    """`entry_columns`, with known residuals or a ball's distances in place of scores."""
    columns = dict[str, Any]()
    for name, values in entry_columns(solution, at).items():
        if name == "score" and has_residuals(solution.problem):
            columns |= {"prediction": values, "residual": columns["target"] - values}
        elif name == "margin" and is_ball(solution.problem):
            columns["distance"] = distances_from_centre(solution)[at]
        else:
            columns[name] = values
    if Slacks.of(solution.problem) is Slacks.RESIDUALS:
        del columns["slack"]
    return columns
