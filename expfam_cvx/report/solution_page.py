"""The reports of a problem and of its solution."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from expfam_cvx._support.arrays import Floats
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
    other_stated_multipliers,
)
from expfam_cvx.analysis.mistakes import has_residuals, training_error
from expfam_cvx.analysis.quantities import has_dual_alpha, radius
from expfam_cvx.certificate import proved
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.answer_facts import intercept_text, part_names, sign_facts, weight_facts
from expfam_cvx.report.document import (
    Document,
    Facts,
    Heading,
    cell_text,
    describe,
)
from expfam_cvx.report.entry_tables import (
    point_table,
    solution_columns,
    used_entries,
    without_false_expansion,
    without_repeats,
)
from expfam_cvx.report.legible_numbers import (
    MOST_IN_A_LINE,
    interval_text,
    threshold_intervals,
    without_dust,
)
from expfam_cvx.report.objective_formulas import both_formulas, primal_formula
from expfam_cvx.report.statement_blocks import named_blocks, varying_remark
from expfam_cvx.report.titles import data_line, edge_name, support_line, title
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.advice import wide_tube

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution

MOST_ROWS = 10


@describe.register
def _problem(problem: Problem) -> Document:
    facts = {"data": data_line(problem)} | sign_facts(problem)
    return [title(Outline.of(problem)), Facts(facts), *both_formulas(problem)]


@describe.register
def _solution(solution: Solution, notation: Notation = TEXTBOOK) -> Document:
    *earlier, last = solution.attempts
    facts = {}
    if earlier:
        facts["tried"] = "; ".join(f"{attempt.solver}: {attempt.outcome}" for attempt in earlier)
    facts["solver"] = f"{last.solver} on the {last.form} form, because {last.reason}"
    facts["value"] = proved(solution.value, solution.certificate)
    if error := expansion_shortfall(solution):
        proved_part = part_names(solution.problem, notation)["theta"]
        facts[notation.coefficient] = f"good only to {error:.1e}; the proof is of the {proved_part}"
    if has_residuals(solution.problem):
        facts["RMS error"] = f"{training_error(solution) ** 0.5:.6g}, on the training points"
    columns = solution_columns(solution, used_entries(solution))
    notes = geometry_facts(solution) | without_false_expansion(solution, columns, notation)
    idle = idle_margin_rows(solution)
    if len(idle):
        verb = "lie" if len(idle) > 1 else "lies"
        place = edge_name(solution.problem)
        notes["note"] = (
            f"{notation.points(idle, 6)} {verb} on the {place} with a multiplier of 0, so "
            f"{notation.multiplier} may not be unique"
        )
    return [
        *opening(solution, without_dust(solution), facts, notes, notation),
        point_table(without_repeats(solution.problem, columns), {}, MOST_ROWS, notation, columns),
    ]


def short_fact(name: str, values: Floats | float | None, style: str = ".6g") -> dict[str, str]:
    """A fact, if there is one and it fits on a line."""
    if values is None or np.size(values) > MOST_IN_A_LINE:
        return {}
    return {name: cell_text(values, style)}


def geometry_facts(solution: Solution | ExactSolution, style: str = ".6g") -> dict[str, str]:
    problem = solution.problem
    has_norm = "theta" not in idle_parts(problem) and not is_ball(problem)
    facts = {"norm": cell_text(solution.norm, style)} if has_norm else {}
    if solution.geometric_margin is not None:
        width = cell_text(solution.geometric_margin, style)
        if names_its_margin(problem):
            facts["norm"] += f", and the geometric margin is {width}"
        else:
            asked = "1" if solution.rho is None else "ρ"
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
    notation: Notation,
    style: str = ".6g",
) -> Document:
    """The problem, how its answer was `found`, and its few numbers as they are `shown`."""
    problem = solution.problem
    names = part_names(problem, notation)
    facts = {"data": data_line(problem)} | sign_facts(problem) | found
    if "theta" not in idle_parts(problem):
        facts |= weight_facts(problem, names["theta"], shown.theta, style)
    facts |= {names[name]: text for name, text in _thresholds(solution, shown, style).items()}
    if has_dual_alpha(problem):
        facts["support"] = support_line(problem, len(solution.support))
    why_no_support = None if len(solution.support) else wide_tube(problem)
    if why_no_support:
        facts["tube"] = why_no_support
    facts |= notes
    if remark := varying_remark(problem, *other_stated_multipliers(solution)):
        facts["multipliers"] = "; ".join(filter(None, [facts.get("multipliers"), remark]))
    named = named_blocks(solution, style, notation)
    heading = [Heading("Points")] if named else []
    return [title(problem), *primal_formula(problem, notation), Facts(facts), *named, *heading]


def _thresholds(
    solution: Solution | ExactSolution, shown: Solution | ExactSolution, style: str
) -> dict[str, str]:
    """The intercept, and rho or a ball's radius, by their names in Python."""
    problem = solution.problem
    texts = {}
    if problem.intercept:
        texts["intercept"] = intercept_text(problem, shown.intercept, style)
    if is_ball(problem):
        length = radius(shown) if isinstance(shown, Solution) else shown.radius
        texts["radius"] = cell_text(length, style)
    elif shown.rho is not None:
        texts["rho"] = cell_text(shown.rho, style)
    texts = {name: text for name, text in texts.items() if name not in idle_parts(problem)}
    for name, interval in threshold_intervals(solution).items():
        texts[name] += f", not unique: over all optima it runs {interval_text(interval)}"
        if name == "rho" and shown.geometric_margin is not None:
            texts[name] += ", and the geometric margin changes with it"
    if is_left_to_sparsity(problem):
        for name in texts:
            texts[name] += "; sparsity tells whether other optima have another"
    return texts
