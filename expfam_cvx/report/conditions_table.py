"""The optimality conditions of every row, for the worked solution."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from expfam_cvx.analysis.rational import ExactSolution
from expfam_cvx.analysis.rational.arithmetic import as_fractions
from expfam_cvx.analysis.rational.data import RationalProblem
from expfam_cvx.analysis.rational.dual import RationalDual
from expfam_cvx.analysis.support import sparsity
from expfam_cvx.certificate import DualSet
from expfam_cvx.errors import ExpfamError
from expfam_cvx.point import inner_entries, public_entries
from expfam_cvx.report.document import Block, Paragraph, Table
from expfam_cvx.report.exact_page import entry_columns, shortened
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.dispatch import solve


def condition_blocks(
    solution: Solution | ExactSolution, data: RationalProblem | None
) -> Iterator[Block]:
    problem, structure = solution.problem, solution.problem.structure
    at = np.nonzero(public_entries(problem, np.ones(problem.layout.shape)))
    shown = shortened(solution)[0] if isinstance(solution, ExactSolution) else solution
    columns = entry_columns(shown, at)
    text = "The dual alpha is the multiplier a, and the primal alpha is the coefficient α. "
    if not problem.layout.is_flat:
        text += "In a row's own label, α is minus the sum of its values in the rival labels. "
    if structure and structure.entropy:
        text += "Each multiplier is the row's weight times the probability of the rival label."
    elif structure:
        columns["state"] = public_entries(problem, _states(solution, data))[at]
        level = "1" if solution.rho is None and structure.linear == 1 else "the threshold ρ"
        margin = "margin plus slack" if structure.has_slacks else "margin"
        text += (
            f"An inactive multiplier is 0, and its {margin} is at least {level}. "
            f"Any other has a {margin} of exactly {level}. "
        )
        if structure.has_slacks:
            text += "A slack is positive only where the multipliers are at their bound."
        else:
            del columns["slack"]
    yield Paragraph(text.strip())
    yield Table(columns)
    if _has_other_multipliers(solution):
        yield Paragraph("These multipliers are not the only optimal ones, but all give the same θ.")


def _has_other_multipliers(solution: Solution | ExactSolution) -> bool:
    problem = solution.problem
    if problem.structure is None or problem.structure.entropy:
        return False
    with warnings.catch_warnings(action="ignore"), suppress(ExpfamError):
        found = solution if isinstance(solution, Solution) else solve(problem, solver="native")
        return not sparsity(found).unique
    return False  # float64 cannot tell, so the page makes no claim


def _states(solution: Solution | ExactSolution, data: RationalProblem | None) -> Any:
    a = inner_entries(solution.problem, solution.dual_alpha)
    if data is None:
        dual_set = DualSet(solution.problem)
        is_capped = (a >= dual_set.entry_cap) | dual_set.is_full(a)[:, None]
    else:
        dual, is_capped = RationalDual(data), np.zeros(a.shape, dtype=bool)
        for used, cap in ((a, dual.entry_cap), (a.sum(axis=1), dual.row_cap)):
            if cap is not None:
                is_capped |= (used == as_fractions(cap)).reshape(len(a), -1)
    return np.where(a == 0, "inactive", np.where(is_capped, "at bound", "free"))
