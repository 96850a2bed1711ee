"""The reports of a problem and of its solution."""

from typing import Any

import numpy as np

from expfam_cvx.inputs import listing
from expfam_cvx.problem import Problem
from expfam_cvx.report.document import (
    Block,
    Document,
    Facts,
    Heading,
    Math,
    Table,
    cell_text,
    describe,
)
from expfam_cvx.solution import Solution

MOST_ROWS = 10


def title(problem: Problem) -> Heading:
    """The line that every report opens with. It always says whether there is an intercept."""
    intercept = "free intercept" if problem.intercept else "no intercept"
    return Heading(f"{problem.objective!r}, kernel {problem.kernel!r}, {intercept}")


def data_line(problem: Problem) -> str:
    line = f"{problem.X.shape[0]:,} rows x {problem.X.shape[1]:,} columns"
    if problem.classes is not None:
        line += f"; classes {listing(problem.classes, 6)}"
    if problem.coding is not None:
        line += f"; {problem.coding if isinstance(problem.coding, str) else 'custom'} coding"
    return line + "; weighted" * bool(np.any(problem.sample_weight != 1))


@describe.register
def _problem(problem: Problem) -> Document:
    formulas = (problem.objective.primal_math, problem.objective.dual_math)
    return [title(problem), *map(Math, filter(None, formulas)), Facts({"data": data_line(problem)})]


@describe.register
def _solution(solution: Solution) -> Document:
    problem, certificate = solution.problem, solution.certificate
    facts = {"data": data_line(problem)}
    *earlier, last = solution.attempts
    if earlier:
        facts["tried"] = "; ".join(f"{attempt.solver}: {attempt.outcome}" for attempt in earlier)
    facts["solver"] = f"{last.solver} on the {last.form} form, because {last.reason}"
    facts["value"] = f"{solution.value:.12g}, {certificate.status} (gap {certificate.gap:.1e})"
    if solution.theta is not None and solution.theta.size <= 12:
        facts["theta"] = cell_text(solution.theta)
    if problem.intercept:
        facts["intercept"] = cell_text(solution.intercept)
    if solution.rho is not None:
        facts["rho"] = cell_text(solution.rho)
    facts["support"] = f"{len(solution.support):,} of {len(problem.X):,} rows (counted from 0)"
    blocks: list[Block] = [title(problem)]
    blocks += [Math(problem.objective.primal_math)] if problem.objective.primal_math else []
    return [*blocks, Facts(facts), Table(_support_columns(solution), most_rows=MOST_ROWS)]


def _support_columns(solution: Solution) -> dict[str, Any]:
    """A line for each non-zero multiplier. With several classes, that is a row and a rival."""
    at, y, slacks = np.nonzero(solution.dual_alpha), solution.problem.y, solution.slacks
    rows = at[0]
    columns: dict[str, Any] = {"row": rows}
    if y is not None and solution.classes is not None:
        columns["label"] = y[rows]
        if len(at) == 2:
            columns["rival"] = solution.classes[at[1]]
    columns["margin"] = solution.margins[at]
    if slacks is not None:
        columns["slack"] = slacks[at[: slacks.ndim]]
    columns["dual alpha"] = solution.dual_alpha[at]
    columns["primal alpha"] = solution.primal_alpha[at]
    return columns
