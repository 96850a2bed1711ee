"""The worked solution: a handout that goes from the problem to its decision function."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from expfam_cvx.analysis.display_facts import geometric_margin_name, idle_parts, names_its_margin
from expfam_cvx.analysis.formulas.pieces import Formulas
from expfam_cvx.analysis.quantities import gram_matrix, radius
from expfam_cvx.course.derivation import Derivation, derive_dual
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation, feature_labels, notation_named
from expfam_cvx.report.conditions_table import condition_blocks, label_columns
from expfam_cvx.report.decision_formulas import (
    MOST_TERMS,
    function_blocks,
    number_text,
)
from expfam_cvx.report.derivation_page import derivation_blocks, multiplier_of
from expfam_cvx.report.document import (
    Block,
    Facts,
    Heading,
    Math,
    Paragraph,
    Sentence,
    Table,
    free_name,
)
from expfam_cvx.report.exact_page import in_float64, proof_text, shortened
from expfam_cvx.report.formulas_page import FormulasPage
from expfam_cvx.report.latex import as_latex
from expfam_cvx.report.legible_numbers import (
    end_texts,
    is_readable,
    threshold_intervals,
    without_dust,
)
from expfam_cvx.report.markdown import as_markdown
from expfam_cvx.report.statement_blocks import named_blocks
from expfam_cvx.report.titles import data_line, title
from expfam_cvx.report.working_letters import class_subscripts, weight_names
from expfam_cvx.report.working_steps import WorkingSteps, hand_working
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.arithmetic import as_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.trained_model import require_data

MOST_GRAM_ROWS = 12
MOST_DATA_ROWS = 24
MOST_DATA_COLUMNS = 8
_OF_ONE_SOLUTION = ("The dual in numbers", "In a solution")
_CHECKED = (
    "Every condition holds, so this is optimal, and the primal value $P$ equals the dual value $D$:"
)
_LETTERS = {"intercept": "b", "rho": "ρ", "radius": "R"}


def worked_solution(
    solution: Solution | ExactSolution | Derivation | Formulas,
    format: Literal["latex", "markdown"] = "markdown",
    *,
    notation: Literal["textbook", "lecture"] | None = None,
) -> str:
    """The text of a handout on a result of `solve`, or in fractions on a result of `exact`.

    It derives the dual, and has the Gram matrix if that is small, the optimality conditions of
    every point, and the decision function. A small problem in fractions is also solved as by hand,
    from its active set. On a result of `derive_dual` it stops before the optimum, and on one of
    `parametric` the optimum is in cases. The LaTeX is a whole file; save it as UTF-8. `notation`
    is as in `derive_dual`.
    """
    require_data(solution, "worked_solution")
    if not isinstance(solution, Solution | ExactSolution | Derivation | Formulas):
        kind = type(solution).__name__
        raise InputError(
            f"Expected a result of solve or exact, or of derive_dual or parametric, not {kind}."
        )
    if format not in ("latex", "markdown"):
        raise InputError(f'format must be "latex" or "markdown", not {format!r}.')
    if isinstance(solution, Formulas):
        blocks = list(_in_cases(solution, notation))
    else:
        blocks = list(worked_blocks(solution, notation))
    return as_latex(blocks) if format == "latex" else as_markdown(blocks)


def worked_blocks(result: Solution | ExactSolution | Derivation, name: Any) -> Iterator[Block]:
    """The handout, in the notation that has this `name`."""
    problem = result.problem
    if isinstance(result, Derivation) and name in (None, result.notation):
        derivation = result
    else:
        derivation = derive_dual(problem, notation=name)
    notation = notation_named(derivation.notation)
    digits = result.digits if isinstance(result, ExactSolution) else None
    data = RationalProblem(problem) if isinstance(result, ExactSolution) and not digits else None
    yield Heading("Derivation of the dual" if isinstance(result, Derivation) else "Worked solution")
    yield Facts({"Problem": title(problem).text, "Data": data_line(problem)})
    yield from _data(problem, data, notation)
    yield from _gram(problem, data, notation)
    yield from derivation_blocks(derivation)
    if isinstance(result, Derivation):
        return
    shown = without_dust(result) if isinstance(result, Solution) else result
    working = hand_working(result, data) if data and isinstance(result, ExactSolution) else None
    if working:
        yield from WorkingSteps(working, notation).blocks(multiplier_of(derivation))
    yield Heading("Optimum")
    yield from _optimum(shown, notation, is_checked=bool(working))
    yield from _other_optima(result)
    yield from named_blocks(shown)
    if not working:
        yield Heading("Optimality conditions")
        yield from condition_blocks(result, data, notation, multiplier_of(derivation))
    yield Heading("Decision function")
    yield from function_blocks(result, in_float64(shown) if digits else shown, data, notation)


def _in_cases(formulas: Formulas, name: Any) -> Iterator[Block]:
    notation = notation_named(name)
    page = FormulasPage(formulas, notation)
    derivation = reduce(_in_common, (derive_dual(each, notation=name) for each in page.samples()))
    yield Heading("Worked solution")
    yield Facts({"Problem": page.title.text, "Data": page.data_line})
    yield from page.question()
    yield from _data(page.problem, RationalProblem(page.problem), notation, page.tables())
    yield from derivation_blocks(derivation)
    yield from page.answer(multiplier_of(derivation))


def _in_common(one: Derivation, other: Derivation) -> Derivation:
    """The steps in symbols. There are none if the letter's value gets into the derivation."""
    if one.reason or (one.primal, one.dual) != (other.primal, other.dual):
        return Derivation(one.problem, one.notation)
    shared = {formula for step in other.steps for formula in step.formulas}
    steps = []
    for step in one.steps:
        formulas = tuple(each for each in step.formulas if each in shared)
        if step.section not in _OF_ONE_SOLUTION and (formulas or not step.formulas):
            steps.append(replace(step, formulas=formulas))
    return replace(one, steps=tuple(steps))


def _data(
    problem: Problem, data: RationalProblem | None, notation: Notation, lettered: Any = None
) -> Iterator[Block]:
    """`lettered` has text in place of any of "X", "y" and "sample_weight"."""
    inner = posed(problem)
    rows = inner.rows
    width = problem.data.shape[1]
    if inner.base_kernel.is_precomputed or len(rows) > MOST_DATA_ROWS or width > MOST_DATA_COLUMNS:
        return
    texts = {name: table[rows] for name, table in (lettered or {}).items()}
    points = data.points if data and data.kernel else problem.X[rows]
    names = feature_labels(problem)
    others: dict[str, Any] = label_columns(problem, rows, data, notation)
    if np.any(inner.weights != 1):
        others[notation.weight] = _readable(as_fractions(data.weights)) if data else inner.weights
    places = {"y": notation.target, "sample_weight": notation.weight}
    others |= {place: texts[name] for name, place in places.items() if name in texts}
    columns = {notation.point: rows + notation.first}
    coordinates = texts["X"].T if "X" in texts else map(_readable, points.T)
    for name, values in zip(names, coordinates, strict=True):
        columns[free_name(name, columns | others)] = values
    yield Table(columns | others)


def _gram(problem: Problem, data: RationalProblem | None, notation: Notation) -> Iterator[Block]:
    rows = posed(problem).rows
    patterns = posed(problem).sample.patterns
    if len(patterns) > MOST_GRAM_ROWS or "theta" in idle_parts(problem):
        return
    gram = _readable(as_fractions(data.gram)) if data else gram_matrix(problem)
    names: list[Any] = (rows + notation.first).tolist()
    if len(patterns) > len(rows) and problem.classes is not None:
        names = [f"{row}, {label}" for row in names for label in problem.classes]
    yield Heading("Gram matrix")
    yield Table({"K": names} | dict(zip(map(str, names), gram.T, strict=True)))


def _optimum(
    solution: Solution | ExactSolution, notation: Notation, is_checked: bool
) -> Iterator[Block]:
    """A working's check is the proof, so that no other is needed after it."""
    values = _ball(solution) if is_ball(solution.problem) else _parts(solution, notation)
    if isinstance(solution, ExactSolution):
        yield Sentence(_CHECKED) if is_checked else Paragraph(proof_text(solution))
        yield _equations({"P = D": solution.value} | values)
        if notes := shortened(solution)[1]:
            yield Facts({name.capitalize(): note for name, note in notes.items()})
    else:
        proof = solution.certificate
        yield Paragraph(
            f"The optimum lies between the dual value D and the primal value P. Their relative gap "
            f"is {proof.gap:.1e}, and the status is {proof.status}."
        )
        yield Math(f"D ≈ {proof.dual_value:.12g}, P ≈ {proof.primal_value:.12g}")
        if values:
            yield _equations(values)
    if is_ball(solution.problem):
        yield Sentence("The ball has the centre $c$ and the radius $R$.")
    if solution.geometric_margin is not None:
        yield _geometric_margin(solution, notation)


def _parts(solution: Solution | ExactSolution, notation: Notation) -> dict[str, Any]:
    problem = solution.problem
    idle = idle_parts(problem)
    values: dict[str, Any] = {}
    if "theta" not in idle and _has_short_theta(solution):
        columns = np.atleast_2d(np.transpose(solution.theta))  # type: ignore[arg-type]
        values |= zip(weight_names(problem, notation, len(columns)), columns, strict=True)
    if problem.intercept and "intercept" not in idle:
        values |= zip(_intercept_names(problem), np.array(solution.intercept, ndmin=1), strict=True)
    if solution.rho is not None and "rho" not in idle:
        values["ρ"] = solution.rho
    if "theta" not in idle:
        values[f"‖{notation.theta}‖"] = solution.norm
    return values


def _ball(solution: Solution | ExactSolution) -> dict[str, Any]:
    length = solution.radius if isinstance(solution, ExactSolution) else radius(solution)
    return {"c": solution.theta, "R": length} if _has_short_theta(solution) else {"R": length}


def _geometric_margin(solution: Solution | ExactSolution, notation: Notation) -> Sentence:
    has_rho = solution.rho is not None
    if solution.classes is None:
        start = "The geometric margin, from the origin to the boundary, is"
    elif not names_its_margin(solution.problem):
        start = f"A margin of ${'ρ' if has_rho else 1}$ is a geometric margin of"
    else:
        start = "The geometric margin, which is half the width of the strip, is"
    name = geometric_margin_name(solution.problem, f"‖{notation.theta}‖", has_rho)
    return Sentence(f"{start} ${_equation(name, solution.geometric_margin)}$.")


def _has_short_theta(solution: Solution | ExactSolution) -> bool:
    return solution.theta is not None and solution.theta.size <= MOST_TERMS


def _intercept_names(problem: Problem) -> list[str]:
    if posed(problem).layout.is_flat:
        return ["b"]
    return [f"b_{label}" for label in class_subscripts(problem)]


def _other_optima(solution: Solution | ExactSolution) -> Iterator[Block]:
    problem = solution.problem
    intervals = {_LETTERS[name]: each for name, each in threshold_intervals(solution).items()}
    bounds = []
    for name, interval in intervals.items():
        letters = _intercept_names(problem) if name == "b" else [name]
        for letter, low, high in zip(letters, *end_texts(interval), strict=True):
            if low != high:
                above, below = ("<" if "∞" in end else "≤" for end in (low, high))
                bounds.append(f"{low} {above} {letter} {below} {high}")
    if not bounds:
        return
    names = " and ".join(f"${name}$" for name in intervals)
    verb = "is" if len(intervals) == 1 else "are"
    yield Sentence(
        f"This is one optimum of many, since {names} {verb} not unique. Over all of them,"
    )
    yield Math(", ".join(bounds))
    if len(bounds) > 1:
        yield Paragraph("Each takes every value in its interval, but perhaps not independently.")


def _equations(values: dict[str, Any]) -> Math:
    return Math(", ".join(map(_equation, values, values.values())))


def _equation(name: str, values: Any) -> str:
    texts, are_whole = zip(*map(number_text, np.ravel(values)), strict=True)
    right = f"({', '.join(texts)})" if np.ndim(values) else texts[0]
    return f"{name} {'=' if all(are_whole) else '≈'} {right}"


def _readable(values: Any) -> Any:
    return values if values.dtype == object and is_readable(values) else values.astype(float)
