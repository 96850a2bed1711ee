"""The reports of a problem and of its solution."""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.display_facts import (
    expansion_shortfall,
    has_decision,
    idle_parts,
    names_its_margin,
    why_no_predictions,
)
from expfam_cvx.analysis.hints import (
    idle_margin_rows,
    is_left_to_sparsity,
    open_thresholds,
    other_stated_multipliers,
)
from expfam_cvx.analysis.mistakes import has_residuals, training_error
from expfam_cvx.analysis.quantities import has_dual_alpha, radius
from expfam_cvx.certificate import proved
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.document import (
    Block,
    Document,
    Facts,
    Heading,
    Math,
    Paragraph,
    Table,
    cell_text,
    describe,
)
from expfam_cvx.report.entry_tables import solution_columns, used_entries, without_false_expansion
from expfam_cvx.report.legible_numbers import MOST_IN_A_LINE, interval_text, without_dust
from expfam_cvx.report.statement_blocks import named_blocks, varying_remark
from expfam_cvx.report.titles import data_line, support_line, title
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.advice import wide_tube
from expfam_cvx.solvers.exact import ExactSolution

MOST_ROWS = 10


@describe.register
def _problem(problem: Problem) -> Document:
    objective = problem.objective
    blocks: list[Block] = [title(Outline.of(problem)), Facts({"data": data_line(problem)})]
    if objective.primal_math:
        blocks += [Paragraph("The primal:"), Math(objective.primal_math)]
    if objective.dual_math:
        blocks += [Paragraph("The dual:"), Math(objective.dual_math), *_dual_legend(problem)]
    return blocks


def _dual_legend(problem: Problem) -> Document:
    if problem.classes is None:
        balance = ", which sums to 0"
        term = "a_i φ(x_i)"
    else:
        balance = ", and each class's multipliers balance those against it"
        term = "a_iy (φ(x_i, y_i) − φ(x_i, y))"
    words = f"Here a is dual_alpha{balance if problem.intercept else ''}; and"
    return [Paragraph(words), Math(f"v = Σ {term}")]


@describe.register
def _solution(solution: Solution) -> Document:
    *earlier, last = solution.attempts
    facts = {}
    if earlier:
        facts["tried"] = "; ".join(f"{attempt.solver}: {attempt.outcome}" for attempt in earlier)
    facts["solver"] = f"{last.solver} on the {last.form} form, because {last.reason}"
    facts["value"] = proved(solution.value, solution.certificate)
    if error := expansion_shortfall(solution):
        facts["primal_alpha"] = f"good only to {error:.1e}; theta has the proof"
    if has_residuals(solution.problem):
        facts["RMS error"] = f"{training_error(solution) ** 0.5:.6g}, on the training rows"
    if is_ball(solution.problem):
        facts["radius"] = f"{radius(solution):.6g}, around the centre theta"
    columns = solution_columns(solution, used_entries(solution))
    notes = geometry_facts(solution) | without_false_expansion(solution, columns)
    idle = idle_margin_rows(solution)
    if len(idle):
        rows = f"rows {listing(idle, 6)} lie" if len(idle) > 1 else f"row {idle[0]} lies"
        notes["note"] = f"{rows} on the margin with a multiplier of 0, so alpha may not be unique"
    return [
        *opening(solution, without_dust(solution), facts, notes),
        Table(columns, most_rows=MOST_ROWS),
    ]


def short_fact(name: str, values: Floats | float | None, style: str = ".6g") -> dict[str, str]:
    """A fact, if there is one and it fits on a line."""
    if values is None or np.size(values) > MOST_IN_A_LINE:
        return {}
    return {name: cell_text(values, style)}


def geometry_facts(solution: Solution | ExactSolution, style: str = ".6g") -> dict[str, str]:
    problem = solution.problem
    facts = {} if "theta" in idle_parts(problem) else {"norm": cell_text(solution.norm, style)}
    if solution.geometric_margin is not None:
        width = cell_text(solution.geometric_margin, style)
        if names_its_margin(problem):
            facts["norm"] += f", and the geometric margin is {width}"
        else:
            asked = "1" if solution.rho is None else "rho"
            facts["norm"] += f", so a margin of {asked} is a geometric margin of {width}"
    facts |= short_fact("distances", solution.distances)
    if reason := why_no_predictions(problem):
        facts["predictions"] = f"none. {reason}"
    elif has_decision(problem):
        facts["predictions"] = "follow the statement's decision="
    return facts


def opening(
    solution: Solution | ExactSolution,
    shown: Solution | ExactSolution,
    found: dict[str, str],
    notes: dict[str, str],
    style: str = ".6g",
) -> Document:
    """The problem, how its answer was `found`, and its few numbers as they are `shown`."""
    problem = solution.problem
    facts = {"data": data_line(problem), **found}
    facts |= short_fact("theta", shown.theta, style)
    if problem.intercept:
        facts["intercept"] = cell_text(shown.intercept, style)
    if shown.rho is not None:
        facts["rho"] = cell_text(shown.rho, style)
    facts = {name: text for name, text in facts.items() if name not in idle_parts(problem)}
    for name, interval in open_thresholds(solution).items():
        facts[name] += f", not unique: over all optima it runs {interval_text(interval)}"
        if name == "rho" and (is_ball(problem) or shown.geometric_margin is not None):
            length = "radius" if is_ball(problem) else "geometric margin"
            facts[name] += f", and the {length} changes with it"
    if is_left_to_sparsity(problem):
        for name in facts.keys() & {"intercept", "rho"}:
            facts[name] += "; sparsity tells whether other optima have another"
    if has_dual_alpha(problem):
        facts["support"] = support_line(problem, len(solution.support))
    why_no_support = None if len(solution.support) else wide_tube(problem)
    if why_no_support:
        facts["tube"] = why_no_support
    formula = [Math(problem.objective.primal_math)] if problem.objective.primal_math else []
    facts |= notes
    if remark := varying_remark(problem, *other_stated_multipliers(solution)):
        facts["multipliers"] = "; ".join(filter(None, [facts.get("multipliers"), remark]))
    named = named_blocks(solution, style)
    return [title(problem), *formula, Facts(facts), *named, *([Heading("Rows")] if named else [])]
