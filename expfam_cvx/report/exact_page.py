"""The report of an exact solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx.analysis.rational import ExactSolution
from expfam_cvx.analysis.rational.data import RationalProblem
from expfam_cvx.report.document import Block, Document, Facts, Math, Table, cell_text, describe
from expfam_cvx.report.solution_page import data_line, title
from expfam_cvx.solution import Solution

MOST_ROWS = 30
MOST_DIGITS = 12
_NUMBERS = ("primal_alpha", "dual_alpha", "intercept", "rho", "theta", "margins", "slacks", "value")


def is_readable(values: Any) -> bool:
    """Whether fractions are short enough to set on a page."""
    return all(max(abs(v.numerator), v.denominator) < 10**MOST_DIGITS for v in np.ravel(values))


def shortened(solution: ExactSolution) -> tuple[ExactSolution, dict[str, str]]:
    """The solution for display, with decimals in place of long fractions, and notes on that."""
    fields = {name: getattr(solution, name) for name in _NUMBERS}
    decimals: dict[str, Any] = {
        name: np.asarray(values, dtype=float)[()]
        for name, values in fields.items()
        if values is not None and not is_readable(values)
    }
    notes = {}
    if decimals:
        notes["decimals"] = "stand for long fractions, which --json and the attributes give whole"
    if count := RationalProblem(solution.problem).n_rounded:
        notes["rounded data"] = (
            f"{count:,} of the numbers given look computed, and are taken at the digits they print"
        )
    return replace(solution, **decimals), notes


def entry_columns(solution: Solution | ExactSolution, at: tuple[Any, ...]) -> dict[str, Any]:
    """A line for each of some places in `dual_alpha`."""
    y, slacks = solution.problem.y, solution.slacks
    columns: dict[str, Any] = {"row": at[0]}
    if y is not None and solution.classes is not None:
        columns["label"] = y[at[0]]
        if len(at) == 2:
            columns["rival"] = solution.classes[at[1]]
    columns["margin"] = solution.margins[at]
    if slacks is not None:
        columns["slack"] = slacks[at[: slacks.ndim]]
    return columns | {
        "dual alpha": solution.dual_alpha[at],
        "primal alpha": solution.primal_alpha[at],
    }


@describe.register
def _exact(solution: ExactSolution) -> Document:
    problem, (shown, notes) = solution.problem, shortened(solution)
    value = cell_text(shown.value, ".12g")
    facts = {"data": data_line(problem), "value": f"{value}, proved optimal in rational arithmetic"}
    if shown.theta is not None and shown.theta.size <= 12:
        facts["theta"] = cell_text(shown.theta)
    if problem.intercept:
        facts["intercept"] = cell_text(shown.intercept)
    if shown.rho is not None:
        facts["rho"] = cell_text(shown.rho)
    facts["support"] = f"{len(solution.support):,} of {len(problem.X):,} rows (counted from 0)"
    blocks: list[Block] = [title(problem)]
    blocks += [Math(problem.objective.primal_math)] if problem.objective.primal_math else []
    table = Table(entry_columns(shown, np.nonzero(solution.dual_alpha)), most_rows=MOST_ROWS)
    return [*blocks, Facts(facts | notes), table]
