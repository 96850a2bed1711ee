"""The optimality conditions of every row, for the worked solution."""

from collections.abc import Iterator

from expfam_cvx._support.arrays import Labels
from expfam_cvx.analysis.exact import ExactSolution
from expfam_cvx.analysis.exact.data import RationalProblem
from expfam_cvx.analysis.exact.dual import RationalDual
from expfam_cvx.analysis.sparsity.alternatives import has_other_multipliers
from expfam_cvx.analysis.sparsity.states import entry_states
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.report.document import Block, Paragraph, Table
from expfam_cvx.report.exact_page import shortened
from expfam_cvx.report.solution_page import all_entries, entry_columns
from expfam_cvx.solution import Solution


def condition_blocks(
    solution: Solution | ExactSolution, data: RationalProblem | None
) -> Iterator[Block]:
    problem, loss = solution.problem, solution.problem.loss
    at = all_entries(problem)
    shown = shortened(solution)[0] if isinstance(solution, ExactSolution) else solution
    columns = entry_columns(shown, at)
    text = "The dual alpha is the multiplier a, and the primal alpha is the coefficient α. "
    if not problem.layout.is_flat:
        text += "In a row's own label, α is minus the sum of its values in the rival labels. "
    if loss.is_likelihood:
        text += "Each multiplier is the row's weight times the probability of the rival label."
    elif solution.slacks is not None:
        has_slacks = loss.has_slacks
        columns["state"] = _states(solution, data)[at]
        level = "1" if solution.rho is None and loss.threshold == 1 else "the threshold ρ"
        margin = "margin plus slack" if has_slacks else "margin"
        text += (
            f"An inactive multiplier is 0, and its {margin} is at least {level}. "
            f"Any other has a {margin} of exactly {level}. "
        )
        if has_slacks:
            text += "A slack is positive only where the multipliers are at their bound."
        else:
            del columns["slack"]
    yield Paragraph(text.strip())
    yield Table(columns)
    if has_other_multipliers(solution):
        yield Paragraph("These multipliers are not the only optimal ones, but all give the same θ.")


def _states(solution: Solution | ExactSolution, data: RationalProblem | None) -> Labels:
    a = inner_entries(solution.problem, solution.dual_alpha)
    at_cap = None if data is None else RationalDual(data).is_capped(a)
    return entry_states(solution.problem, a, at_cap)
