"""The worked solution: a handout that goes from the problem to its decision function."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from expfam_cvx.analysis.exact import ExactSolution
from expfam_cvx.analysis.exact.arithmetic import as_fractions
from expfam_cvx.analysis.exact.data import RationalProblem
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.report.conditions_table import condition_blocks
from expfam_cvx.report.decision_formulas import MOST_TERMS, decision_blocks, number_text
from expfam_cvx.report.document import Block, Facts, Heading, Math, Paragraph, Table
from expfam_cvx.report.exact_page import is_readable, shortened
from expfam_cvx.report.latex import as_latex
from expfam_cvx.report.markdown import as_markdown
from expfam_cvx.report.solution_page import data_line, title, without_dust
from expfam_cvx.solution import Solution

MOST_GRAM_ROWS = 12
MOST_DATA_SHAPE = (24, 8)


def worked_solution(
    solution: Solution | ExactSolution, format: Literal["latex", "markdown"] = "markdown"
) -> str:
    """The text of a handout on a result of `solve`, or in fractions on a result of `exact`.

    It has the primal, the dual, the Gram matrix if that is small, the optimality conditions of
    every row, and the decision function. The LaTeX is a whole file; save it as UTF-8.
    """
    if not isinstance(solution, Solution | ExactSolution):
        raise InputError(f"Expected a result of solve or exact, not {type(solution).__name__}.")
    if format not in ("latex", "markdown"):
        raise InputError(f'format must be "latex" or "markdown", not {format!r}.')
    return (as_latex if format == "latex" else as_markdown)(list(_blocks(solution)))


def _blocks(solution: Solution | ExactSolution) -> Iterator[Block]:
    problem, objective = solution.problem, solution.problem.objective
    data = RationalProblem(problem) if isinstance(solution, ExactSolution) else None
    yield Heading("Worked solution")
    yield Facts({"Problem": title(problem).text, "Data": data_line(problem)})
    yield from _data(problem, data)
    if objective.primal_math:
        yield Heading("Primal")
        yield _program(problem, objective.primal_math)
        yield from _margins(problem)
    if objective.dual_math:
        yield Heading("Dual")
        yield _program(problem, objective.dual_math)
        yield from _dual_terms(problem)
    yield from _gram(problem, data)
    shown = without_dust(solution) if isinstance(solution, Solution) else solution
    yield Heading("Optimum")
    yield from _optimum(shown)
    yield Heading("Optimality conditions")
    yield from condition_blocks(solution, data)
    yield Heading("Decision function")
    yield from decision_blocks(shown, data)


def _data(problem: Problem, data: RationalProblem | None) -> Iterator[Block]:
    rows, width = problem.rows, problem.X.shape[1]
    if problem.base_kernel.is_precomputed or np.greater((len(rows), width), MOST_DATA_SHAPE).any():
        return
    points = data.points if data and data.kernel else problem.X[rows]
    names = problem.feature_names or [f"column {at + 1}" for at in range(width)]
    others: dict[str, Any] = {} if problem.y is None else {"label": problem.y[rows]}
    if np.any(problem.weights != 1):
        others["weight"] = _readable(as_fractions(data.weights)) if data else problem.weights
    columns = {"row": rows}
    for name, values in zip(names, points.T, strict=True):
        while name in columns or name in others:  # a user's name must not displace one of ours
            name += " "
        columns[name] = _readable(values)
    yield Table(columns | others)


def _program(problem: Problem, formula: str) -> Math:
    """With one margin for each row, the rival's index is left out."""
    is_flat = problem.layout.is_flat
    return Math(formula.replace("Σ_y ", "").replace("_iy", "_i") if is_flat else formula)


def _margins(problem: Problem) -> Iterator[Block]:
    classes, b = problem.classes, problem.intercept
    weights = "the weights w are 1" if np.all(problem.weights == 1) else "w are the weights"
    weights += " and W is their sum" * ("W" in problem.objective.primal_math)
    opening = f"Here {weights}, and" if "w_" in problem.objective.primal_math else "Here"
    if classes is None:
        yield Paragraph(f"{opening} the score of a point is")
        yield Math("f(x) = ⟨φ(x), θ⟩")
    elif problem.layout.is_flat:
        signs = f"−1 for the label {classes[0]} and +1 for the label {classes[1]}"
        yield Paragraph(f"{opening} each row has one margin. With y equal to {signs}, it is")
        yield Math(f"M_i = y_i f(x_i), f(x) = ⟨φ(x), θ⟩{' + b' * b}")
    else:
        yield Paragraph(f"{opening} each row has a margin over every rival label y:")
        yield Math(f"M_iy = ⟨φ(x_i, y_i) − φ(x_i, y), θ⟩{' + b(y_i) − b(y)' * b}")
        if problem.coding is not None:
            code = "unit vector" if isinstance(problem.coding, str) else "row of the coding"
            yield Paragraph(f"The features of a point and a label use that label's {code}, c:")
            yield Math("φ(x, y) = φ(x) ⊗ c_y")


def _dual_terms(problem: Problem) -> Iterator[Block]:
    yield Paragraph("The multipliers a of the margins enter through")
    if problem.y is None:
        yield Math("v = Σ_i a_i φ(x_i), ‖v‖² = Σ_ij a_i a_j K_ij")
    elif problem.layout.is_flat:
        yield Math("v = Σ_i a_i y_i φ(x_i), ‖v‖² = Σ_ij a_i a_j y_i y_j K_ij")
    else:
        yield Math("v = Σ_iy a_iy (φ(x_i, y_i) − φ(x_i, y))")
    if problem.intercept and problem.layout.is_flat:
        yield Paragraph("The free intercept adds the constraint")
        yield Math("Σ_i a_i y_i = 0")
    elif problem.intercept:
        yield Paragraph(
            "The free intercepts add a constraint for each label: the multipliers of its own rows "
            "have the same sum as those in which it is the rival."
        )


def _gram(problem: Problem, data: RationalProblem | None) -> Iterator[Block]:
    rows, layout = problem.rows, problem.layout
    patterns = layout.patterns(problem.X[rows])
    if len(patterns) > MOST_GRAM_ROWS:
        return
    if data:
        gram = _readable(as_fractions(data.gram))
    else:
        gram = problem.base_kernel.gram(patterns, patterns)
        gram = gram[:, rows] if problem.base_kernel.is_precomputed else gram
    names: list[Any] = rows.tolist()
    if len(patterns) > len(rows) and problem.classes is not None:
        names = [f"{row}, {label}" for row in rows for label in problem.classes]
    yield Heading("Gram matrix")
    yield Table({"K": names} | dict(zip(map(str, names), gram.T, strict=True)))


def _optimum(solution: Solution | ExactSolution) -> Iterator[Block]:
    if isinstance(solution, ExactSolution):
        yield Paragraph(
            "The point below and its multipliers are feasible, and in exact arithmetic the primal "
            "value P equals the dual value D. That proves both optimal."
        )
        yield _equation("P = D", solution.value)
        if notes := shortened(solution)[1]:
            yield Facts({name.capitalize(): note for name, note in notes.items()})
    else:
        proof = solution.certificate
        yield Paragraph(
            f"The optimum lies between the dual value D and the primal value P. Their relative gap "
            f"is {proof.gap:.1e}, and the status is {proof.status}."
        )
        yield Math(f"D ≈ {proof.dual_value:.12g}, P ≈ {proof.primal_value:.12g}")
    if solution.theta is not None and solution.theta.size <= MOST_TERMS:
        columns = solution.theta.reshape(len(solution.theta), -1).T
        for at, column in enumerate(columns):
            yield _equation("θ" if len(columns) == 1 else f"θ_{at}", column)
    if solution.problem.intercept:
        yield _equation("b", solution.intercept)
    if solution.rho is not None:
        yield _equation("ρ", solution.rho)


def _equation(name: str, values: Any) -> Math:
    texts, are_whole = zip(*map(number_text, np.ravel(values)), strict=True)
    right = f"({', '.join(texts)})" if np.ndim(values) else texts[0]
    return Math(f"{name} {'=' if all(are_whole) else '≈'} {right}")


def _readable(values: Any) -> Any:
    return values if values.dtype == object and is_readable(values) else values.astype(float)
