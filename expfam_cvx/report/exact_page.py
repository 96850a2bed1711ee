"""The report of an exact solution."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Context
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx.analysis.display_facts import Slacks
from expfam_cvx.analysis.hints import has_other_multipliers
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.problem import posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.document import Document, cell_text, describe
from expfam_cvx.report.entry_tables import (
    entry_columns,
    point_table,
    used_entries,
    without_false_expansion,
    without_repeats,
)
from expfam_cvx.report.legible_numbers import is_readable, legible
from expfam_cvx.report.solution_page import geometry_facts, opening
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.arithmetic import as_fractions
from expfam_cvx.solvers.exact.exact_optimum import count_rounded
from expfam_cvx.solvers.exact.exact_solution import in_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.roots import root

MOST_ROWS = 30
MOST_SHOWN_DIGITS = 30
"""Of a Decimal in a table or a formula, where it cannot be folded."""
_BY_ROW = ("margins", "slacks", "distances")
_SINGLE = ("intercept", "rho", "value", "norm", "geometric_margin", "radius")
_NUMBERS = ("primal_alpha", "dual_alpha", "theta", *_BY_ROW, *_SINGLE)


def in_float64(solution: Any, names: Iterable[str] = _NUMBERS) -> Any:
    """An exact solution with floats for some of its numbers, which is only for display."""
    fields = {name: getattr(solution, name) for name in names}
    floats = {name: np.asarray(x, dtype=float)[()] for name, x in fields.items() if x is not None}
    return replace(solution, **floats)


def shortened(
    solution: ExactSolution, notation: Notation = TEXTBOOK
) -> tuple[ExactSolution, dict[str, str]]:
    """The solution for display, with decimals in place of long fractions, and notes on it."""
    long = [name for name in _NUMBERS if not solution.digits and _is_long(solution, name)]
    shown = in_float64(solution, long)
    notes = {}
    if long or not (solution.digits or is_readable(_named_numbers(solution))):
        notes["decimals"] = "stand for long fractions, which --json and the attributes give whole"
    if all(isinstance(margin, float) for margin in solution.margins.flat):
        shown = replace(shown, margins=np.full(solution.margins.shape, None))
        notes["margins"] = "decision= is not affine in rational numbers; to_solution() has floats"
    if solution.undecided:
        notes["undecided"] = (
            f"{notation.points(solution.undecided)}: a multiplier "
            "is proved tiny, but neither zero nor non-zero"
        )
    if count := count_rounded(solution.problem):
        notes["rounded data"] = (
            f"{count:,} of the numbers given look computed, and are taken at the digits they print"
        )
    return shown, notes


def proof_text(solution: ExactSolution) -> str:
    if solution.digits:
        in_balls = "ball arithmetic, which bounds every error"
        means = "fractions" if in_fractions(solution) else in_balls
        return (
            f"The optimality conditions were solved in {means}. "
            f"Each number was proved to {solution.digits} significant digits, of which some are "
            "shown. At the optimum the primal value P equals the dual value D."
        )
    return (
        "The answer below and its multipliers are feasible, and in exact arithmetic the primal "
        "value P equals the dual value D. That proves both optimal."
    )


def _named_numbers(solution: ExactSolution) -> Any:
    """Those that only a statement has."""
    of_functions = [part for each in solution.functions for part in (each.intercept, each.norm)]
    arrays = [*solution.variables.values(), *solution.multipliers.values()]
    return [number for each in (*of_functions, *arrays) for number in np.array(each).flat]


def _is_long(solution: ExactSolution, name: str) -> bool:
    values = getattr(solution, name)
    if values is None:
        return False
    # No page shows the rows of weight 0, whose margins may be long, or NaN.
    return not is_readable(values[posed(solution.problem).rows] if name in _BY_ROW else values)


@describe.register
def _exact(solution: ExactSolution, notation: Notation = TEXTBOOK) -> Document:
    shown, caveats = shortened(solution, notation)
    if solution.digits is None:
        style = ".6g"
        formats = {}
        found = {
            "value": f"{cell_text(shown.value, '.12g')}, proved optimal in rational arithmetic"
        }
    else:
        style = "g"  # every digit of a Decimal
        formats = {"dual alpha": f".{MOST_SHOWN_DIGITS}g"}
        proof = f"{solution.digits} significant digits of every number"
        found = {
            "value": cell_text(shown.value, style),
            "proof": f"{proof}; --csv and --json give them all",
        }

    notes = geometry_facts(shown, style)
    if has_other_multipliers(solution):
        notes["multipliers"] = "not unique; sparsity gives the range of each"
    notes |= caveats
    at = used_entries(solution)
    columns = entry_columns(shown, at)
    notes |= without_false_expansion(solution, columns, notation)
    table = point_table(_as_in_solve(solution, columns, at), formats, MOST_ROWS, notation, columns)
    return [*opening(solution, shown, found, notes, notation, style), table]


def _as_in_solve(
    solution: ExactSolution, entries: dict[str, Any], at: tuple[Indices, ...]
) -> dict[str, Any]:
    """With predictions, or a ball's distances, in place of the support vectors' scores."""
    problem = solution.problem
    columns = dict[str, Any]()
    for name, values in without_repeats(problem, entries).items():
        if name == "score" and has_residuals(problem):
            columns["prediction"] = values
            if not solution.digits:  # a difference would lose some of them
                targets = as_fractions(RationalProblem(problem).targets[at])
                columns["residual"] = legible(targets - solution.margins[at])
        elif name == "margin" and is_ball(problem):
            columns["distance"] = _distances(solution, at)
        else:
            columns[name] = values
    if "residual" in columns and Slacks.of(problem) is Slacks.RESIDUALS:
        del columns["slack"]
    return columns


def _distances(ball: Any, at: tuple[Indices, ...]) -> Any:
    """From the centre. A support vector's square exceeds R² by its slack."""
    squares = ball.radius**2 + ball.slacks[at]
    if ball.digits:
        return np.array([each.sqrt(Context(ball.digits)) for each in squares])
    return legible(np.array(list(map(root, squares))))
