"""The optimality conditions of every point, for the worked solution."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import EPS, Indices, Labels
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.display_facts import Slacks, multiplier_legend, other_multipliers_remark
from expfam_cvx.analysis.hints import has_other_multipliers, other_stated_multipliers
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.quantities import distances_from_centre
from expfam_cvx.analysis.sparsity.states import entry_states
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation
from expfam_cvx.report.derivation_page import Multiplier
from expfam_cvx.report.document import Block, Paragraph, Sentence, Table
from expfam_cvx.report.entry_tables import (
    all_entries,
    entry_columns,
    expansion_note,
    without_false_expansion,
)
from expfam_cvx.report.exact_page import shortened
from expfam_cvx.report.legible_numbers import legible
from expfam_cvx.report.statement_blocks import varying_remark
from expfam_cvx.solution import Solution, in_floats
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import as_fmpqs, as_fractions
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

FLOAT_DIGITS = 17
"""So many tell any two floats apart."""
CAP_ROUNDING = 8 * EPS
"""A cap is a product of a few rounded numbers, so a multiplier on it may seem this far below."""


class Check(NamedTuple):
    """What the working of a solution puts in the place of the margins."""

    legend: str
    columns: dict[str, Any]


def condition_blocks(
    solution: Solution | ExactSolution,
    data: RationalProblem | None,
    notation: Notation,
    multiplier: Multiplier,
    check: Check | None = None,
) -> Iterator[Block]:
    problem = solution.problem
    columns = _columns(solution, data, notation, check)
    legend = [check.legend] if check else []
    if multiplier.meaning and "dual alpha" in columns:
        legend.append(multiplier.meaning)
    if "primal alpha" in columns:
        whose = "The coefficients of"
        if expansion_note(solution):
            whose = f"The {notation.point}s' coefficients in"
        legend.append(f"{whose} the kernel expansion are ${notation.coefficient}$.")
    if not check:
        legend += multiplier_legend(problem, notation.coefficient)
    if "distance" in columns:
        legend.append("A distance is from the boundary, and is negative on its wrong side.")
    if legend:
        yield Sentence(" ".join(legend))

    headings = {"dual alpha": multiplier.name, "primal alpha": notation.coefficient}
    if problem.y is None:
        headings["margin"] = "score"
    elif has_residuals(problem):
        headings["score"] = "prediction"
    yield Table({headings.get(name, name): values for name, values in columns.items()})
    if has_other_multipliers(solution):
        yield Sentence(other_multipliers_remark(problem, notation.theta_of(problem)))
    if remark := varying_remark(problem, *other_stated_multipliers(solution)):
        yield Paragraph(f"Of the multipliers, {remark}.")


def _columns(
    solution: Solution | ExactSolution,
    data: RationalProblem | None,
    notation: Notation,
    check: Check | None,
) -> dict[str, Any]:
    problem = solution.problem
    at = all_entries(problem)
    shown = shortened(solution)[0] if isinstance(solution, ExactSolution) else solution
    entries = entry_columns(shown, at)
    columns: dict[str, Any] = {notation.point: at[0] + notation.first}
    columns |= label_columns(problem, at[0], data, notation)
    for name, values in entries.items():
        if check and name in ("margin", "score"):
            columns |= check.columns
        elif is_ball(problem) and name == "margin":
            columns["squared distance"] = _squared_distances(solution, data)[at]
        elif name not in ("row", "label", "target"):
            columns[name] = values
    without_false_expansion(solution, columns)
    if check or is_ball(problem):  # a working has them already, and a ball's are its multipliers
        del columns["primal alpha"]
    if solution.slacks is not None:
        columns["state"] = _states(solution, data)[at]
    if check and Slacks.of(problem) is Slacks.RESIDUALS:
        del columns["state"], columns["slack"]
    if Slacks.of(problem) is Slacks.FORBIDDEN:
        del columns["slack"]
    if shown.distances is not None:
        columns["distance"] = shown.distances[at]
    return columns


def _squared_distances(solution: Any, data: RationalProblem | None) -> Any:
    """From a ball's centre."""
    if data is None:
        return distances_from_centre(in_floats(solution)) ** 2
    return legible(as_fractions(data.diagonal()) - 2 * solution.margins + solution.norm**2)


def label_columns(
    problem: Problem, rows: Indices, data: RationalProblem | None, notation: Notation
) -> dict[str, Any]:
    """The points' labels. Two classes with one score are also y = -1 and +1."""
    if problem.y is None:
        return {}
    labels = problem.y[rows]
    if problem.classes is None:
        return {notation.target: legible(as_fractions(data.targets[rows])) if data else labels}
    if not posed(problem).layout.is_flat:
        return {"label": labels}
    signs = np.where(labels == problem.classes[1], 1, -1)
    return {"y": signs} if list(problem.classes) == [-1, 1] else {"label": labels, "y": signs}


def _states(solution: Solution | ExactSolution, data: RationalProblem | None) -> Labels:
    problem = solution.problem
    if isinstance(solution, ExactSolution) and solution.digits:
        if solution.digits < FLOAT_DIGITS:  # too few to tell a multiplier from its cap
            with quietly():
                solution = exact(problem, digits=FLOAT_DIGITS)
        a = inner_entries(problem, solution.dual_alpha.astype(float))
        return entry_states(problem, a * (1 + CAP_ROUNDING))
    a = inner_entries(problem, solution.dual_alpha)
    at_cap = None if data is None else RationalDual(data).is_capped(as_fmpqs(a))
    return entry_states(problem, a, at_cap)
