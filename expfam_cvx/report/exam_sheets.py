"""An exam as a summary, as question sheets, and as a worked key."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.hints import open_thresholds
from expfam_cvx.course.derivation import derive_dual
from expfam_cvx.course.exercises import Exam
from expfam_cvx.kernels import Constant, Linear, Polynomial
from expfam_cvx.kernels.kernel import Product, Sum
from expfam_cvx.problem import Problem
from expfam_cvx.report.derivation_page import derivation_blocks
from expfam_cvx.report.document import (
    Block,
    Document,
    Facts,
    Heading,
    Math,
    Page,
    Paragraph,
    Picture,
    Table,
    describe,
)
from expfam_cvx.report.legible_numbers import interval_text
from expfam_cvx.report.titles import title
from expfam_cvx.report.worked import worked_blocks
from expfam_cvx.solvers.exact.typed_numbers import typed_number

_QUESTIONS = {
    "w": "Find the optimal w.",
    "b": "Find the optimal b.",
    "rho": "Find the optimal ρ.",
    "alpha": "Find optimal multipliers α for the constraints on the points, one for each point.",
    "support": "Which points are the support vectors?",
    "margin": "Find the geometric margin: the distance from the boundary to the margin.",
}


@describe.register
def _exam(exam: Exam) -> Document:
    if not len(exam):
        return [Paragraph(repr(exam)), Table({"variant": []})]
    points, features = exam[0].problem.data.shape
    size = f"{len(exam):,}, of {points} points with {counted(features, 'feature')}"
    return [title(exam[0].problem), Facts({"variants": size}), _answers(exam)]


def question_blocks(exam: Exam, heading: str, figures: Sequence[str]) -> Iterator[Block]:
    """A page for each variant. `figures` has a path for each of them, or is empty."""
    task = list(_task(exam))
    for number, exercise in enumerate(exam, 1):
        yield Page(f"{heading}, variant {number}")
        yield Paragraph("Name:")
        yield _points(exercise.problem)
        if figures:
            yield Picture(figures[number - 1], "The points")
        yield from task


def key_blocks(exam: Exam, heading: str, figures: Sequence[str]) -> Iterator[Block]:
    """All the answers, the derivation that the variants share, and then each one's own work."""
    derivation = derive_dual(exam[0].problem, notation="textbook")
    shared = {step.section for step in derivation.steps} - {"The dual in numbers"}
    yield Page(f"{heading}: the key")
    yield _with_minus_signs(_answers(exam))
    yield Page("The dual, for every variant")
    yield from (block for name, block in _sections(derivation_blocks(derivation)) if name in shared)
    for number, exercise in enumerate(exam, 1):
        yield Page(f"{heading}, variant {number}")
        yield _points(exercise.problem)
        if figures:
            yield Picture(figures[number - 1], "The optimum")
        sections = list(_sections(worked_blocks(exercise.answer, "textbook")))
        opening = sections[0][0]  # it has the points, which this page has shown
        yield from (block for name, block in sections if name not in {opening, *shared})


def _task(exam: Exam) -> Iterator[Block]:
    problem = exam[0].problem
    yield Paragraph("For these points, consider the problem")
    for step in derive_dual(problem, notation="textbook").steps:
        if step.section == "Primal" and step.formulas:
            if step.text:
                yield Paragraph(step.text)
            yield from map(Math, step.formulas)
    if problem.kernel != Linear():
        yield Math(f"k(x, z) = {_formula(problem.kernel)}")
    if problem.y is not None and not problem.intercept:
        yield Paragraph("There is no intercept.")
    for letter, part in zip("abcdef", exam.parts, strict=False):
        yield Paragraph(f"({letter}) {_QUESTIONS[part]}")
    yield Paragraph("Give exact answers, with fractions and roots where they are needed.")


def _formula(kernel: Any) -> str:
    """Of a built-in rational kernel."""
    if isinstance(kernel, Sum):
        return f"{_formula(kernel.left)} + {_formula(kernel.right)}"
    if isinstance(kernel, Product):
        return f"({_formula(kernel.left)}) ({_formula(kernel.right)})"
    if isinstance(kernel, Constant):
        return str(typed_number(kernel.value))
    if not isinstance(kernel, Polynomial):
        return "x·z"
    gamma = typed_number(kernel._gamma)
    base = "x·z" if gamma == 1 else f"{gamma} x·z"
    if coef0 := typed_number(kernel.coef0):
        base += f" {'+' if coef0 > 0 else '−'} {abs(coef0)}"
    return f"({base})^{kernel.degree}"


def _points(problem: Problem) -> Table:
    """A column for each point, which takes less of the page."""
    is_plain = problem.data.shape[1] == 1
    rows = {"x": [f"{x[0]:g}" if is_plain else f"({_listed(x, 'g')})" for x in problem.X]}
    if problem.y is not None:
        rows["y"] = [f"{label:+}" for label in problem.y.tolist()]
    cells = enumerate(zip(*rows.values(), strict=True), 1)
    columns = {str(number): column for number, column in cells}
    return _with_minus_signs(Table({"point": list(rows), **columns}))


def _with_minus_signs(table: Table) -> Table:
    """In print, a hyphen is too easily missed."""

    def signed(cell: Any) -> Any:
        return cell.replace("-", "−") if isinstance(cell, str) else cell

    return Table({name: list(map(signed, cells)) for name, cells in table.columns.items()})


def _answers(exam: Exam) -> Table:
    lines = [_key(exercise.answer) for exercise in exam]
    columns = {part: [line[part] for line in lines] for part in exam.parts}
    return Table({"variant": range(1, len(exam) + 1), **columns})


def _key(answer: Any) -> dict[str, Any]:
    key = {
        "w": _listed(np.ravel(answer.theta)),
        "b": answer.intercept,
        "rho": answer.rho,
        "alpha": _listed(answer.dual_alpha),
        "support": _listed(answer.support + 1),
        "margin": answer.geometric_margin,
    }
    intervals = open_thresholds(answer)
    for part, name in (("b", "intercept"), ("rho", "rho")):
        if name in intervals:
            key[part] = f"{key[part]}, or any {interval_text(intervals[name])}"
    if "rho" in intervals and key["margin"] is not None:
        key["margin"] = f"{key['margin']}, or that of another rho"
    return key


def _listed(values: Any, format: str = "") -> str:
    return ", ".join(f"{value:{format}}" for value in values)


def _sections(blocks: Iterator[Block]) -> Iterator[tuple[str, Block]]:
    """Each block, with the heading that it stands under."""
    name = ""
    for block in blocks:
        name = block.text if isinstance(block, Heading) else name
        yield name, block
