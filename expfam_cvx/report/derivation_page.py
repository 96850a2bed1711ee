"""The report of a derivation."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from expfam_cvx.analysis.display_facts import cone_program_sizes
from expfam_cvx.course.derivation import Derivation
from expfam_cvx.course.derivation.narration import Step
from expfam_cvx.errors import InputError
from expfam_cvx.problem import posed
from expfam_cvx.problem.notation import notation_named
from expfam_cvx.report.document import (
    Block,
    Document,
    Facts,
    Heading,
    Math,
    Meaning,
    Paragraph,
    Sentence,
    describe,
    table_of,
)
from expfam_cvx.report.mathematics import typeset
from expfam_cvx.report.objective_formulas import primal_formula
from expfam_cvx.report.titles import data_line, title


@describe.register
def _derivation(derivation: Derivation) -> Document:
    problem = derivation.problem
    return [title(problem), Facts({"data": data_line(problem)}), *derivation_blocks(derivation)]


@table_of.register
def _formulas(derivation: Derivation) -> Mapping[str, Any]:
    rows = [(step.section, formula) for step in derivation.steps for formula in step.formulas]
    return {
        "section": [section for section, _ in rows],
        "formula": [formula for _, formula in rows],
        "latex": [typeset(formula) for _, formula in rows],
    }


def derivation_blocks(derivation: Derivation) -> Iterator[Block]:
    for section, steps in groupby(derivation.steps, key=lambda step: step.section):
        yield Heading(section)
        for step in steps:
            yield from step_blocks(step)
        if section == "Dual" and (meaning := multiplier_of(derivation).meaning):
            yield Sentence(meaning)
    if derivation.reason:
        yield from _numeric(derivation)


class Multiplier(NamedTuple):
    """How a page that follows a derivation shows `dual_alpha`."""

    name: str
    meaning: str = ""
    """A sentence that gives it in the derivation's multipliers, unless it is one of them."""


def multiplier_of(derivation: Derivation) -> Multiplier:
    """It keeps its letter, unless the statement gave that to something else."""
    notation = notation_named(derivation.notation)
    letter = notation.multiplier
    formula = derivation.dual_alpha
    if formula and re.fullmatch(rf"{letter}(_\w+)?", formula):
        return Multiplier(letter)
    is_taken = re.search(rf"(?<!\w){letter}(?![a-z*^⁺⁻])", derivation.lagrangian or "")
    name = "multiplier" if is_taken else letter
    if not formula:
        return Multiplier(name)
    if not is_taken:
        has_rivals = posed(derivation.problem).layout.shape[1] > 1
        formula = f"{letter}_{'ir' if has_rivals else 'i'} = {formula}"
    return Multiplier(name, f"A {notation.point}'s multiplier is ${formula}$.")


def step_blocks(step: Step) -> Iterator[Block]:
    if step.text:
        yield Sentence(step.text)
    yield from map(Math, step.formulas)
    for formula, meaning in step.meanings.items():
        yield Meaning(f"${formula}$ is ", meaning)


def _numeric(derivation: Derivation) -> Iterator[Block]:
    if formulas := primal_formula(derivation.problem, notation_named(derivation.notation)):
        yield Heading("Primal")
        yield from formulas
    yield Heading("Dual")
    yield Paragraph(f"This statement's dual is not derived in symbols, since {derivation.reason}.")
    yield Sentence("With its data filled in, it is a cone program:")
    yield Math("minimise 1/2 ‖F^T v‖² + q·v + p subject to h − A v ∈ Q")
    yield Sentence("Multipliers $λ$ in the dual cone of $Q$ give the Lagrangian")
    yield Math("L = 1/2 ‖F^T v‖² + q·v + p − λ·(h − A v)")
    yield Sentence("Its minimum over $v$, with $u = F^T v$, is the dual:")
    yield Math("maximise p − h·λ − 1/2 ‖u‖² subject to F u + q + A^T λ = 0, λ ∈ Q*")
    try:
        derivation.numeric_dual()
    except InputError as error:
        yield Paragraph(str(error))
        return
    n_variables, cones = cone_program_sizes(derivation.problem)
    yield Facts(
        {
            "v": f"{n_variables:,} variables",
            "λ": ", ".join(f"{size:,} for the {name} cone" for name, size in cones.items() if size),
            "numbers": "derive_dual(problem).numeric_dual().cvxpy_problem is this dual, to solve",
        }
    )
