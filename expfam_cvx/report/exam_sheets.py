"""An exam's question sheets."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx.course.derivation import derive_dual
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.course.exercises.exam import lettered
from expfam_cvx.kernels import Constant, Linear, Polynomial
from expfam_cvx.kernels.kernel import Product, Sum
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, feature_labels, numbered
from expfam_cvx.report.conditions_table import label_columns
from expfam_cvx.report.derivation_page import step_blocks
from expfam_cvx.report.document import (
    Block,
    Math,
    Page,
    Paragraph,
    Picture,
    Question,
    Sentence,
    Table,
)
from expfam_cvx.solvers.exact.arithmetic import as_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import typed_number


def question_blocks(exam: Exam, heading: str, figures: Sequence[str | None]) -> Iterator[Block]:
    """A page for each variant. `figures` has the path of each one's picture, if it has any."""
    for number, (exercise, figure) in enumerate(zip(exam, figures, strict=True), 1):
        yield Page(f"{heading}, variant {number}")
        yield Paragraph("Name:")
        yield from (Paragraph(line) for line in exam.preamble.splitlines() if line.strip())
        yield from point_blocks(exercise)
        if figure:
            yield Picture(figure, "The points")
        yield from statement_blocks(exercise.problem)
        if exercise.at is not None:
            yield _rule(exercise.problem)
        yield Paragraph(
            "Give exact answers, with fractions and roots where they are needed. "
            f"You can earn {marks_text(sum(exam.parts.values()))}."
        )
        for letter, name in lettered(exam).items():
            part = exercise.part(name)
            marks = exam.parts[name]
            yield Question(
                f"({letter}) {part.question}", marks_text(marks), part.symbol, room=marks
            )


def marks_text(marks: float) -> str:
    return "1 mark" if marks == 1 else f"{marks:g} marks"


def point_blocks(exercise: Exercise) -> Iterator[Block]:
    """The data with a column for each point, which takes less of the page; and any new point."""
    problem = exercise.problem
    data = RationalProblem(problem)
    rows = np.arange(len(problem.X))
    lines = _coordinates(problem, data)
    for name, values in label_columns(problem, rows, data, TEXTBOOK).items():
        lines.append([name, *map(_typed, values)])
    if np.any(problem.sample_weight != 1):
        lines.append([TEXTBOOK.weight, *map(_typed, as_fractions(data.weights))])
    headings = [TEXTBOOK.point, *map(str, rows + TEXTBOOK.first)]
    yield Table(dict(zip(headings, zip(*lines, strict=True), strict=True)))
    if exercise.at is not None:
        z = data.read_points(exercise.at[None])[0]
        yield Paragraph(f"The new point is z = {_point(z)}.")


def statement_blocks(problem: Problem) -> Iterator[Block]:
    yield Paragraph("For these points, consider the problem")
    for step in derive_dual(problem).steps:
        if step.section == "Primal":
            yield from step_blocks(step)
    if problem.kernel != Linear() and not posed(problem).base_kernel.is_precomputed:
        yield Math(f"k(x, z) = {_formula(problem.kernel)}")
    if problem.y is not None and not problem.intercept:
        yield Paragraph("There is no intercept.")


def _rule(problem: Problem) -> Sentence:
    """What a new point's score is, and what that decides."""
    z = "z" if problem.kernel == Linear() else "φ(z)"
    if is_ball(problem):
        return Sentence("A point is novel if it lies outside the ball, and normal otherwise.")
    if not posed(problem).layout.is_flat:
        score = f"f_c(z) = w_c·{z}{' + b_c' if problem.intercept else ''}"
        return Sentence(f"A point $z$ gets the label $c$ with the highest score, ${score}$.")
    score = f"f(z) = w·{z}{' + b' if problem.intercept else ''}"
    if problem.y is None:
        return Sentence(f"A point $z$ has the score ${score}$, and is novel if that is below $ρ$.")
    if problem.classes is None:
        return Sentence(f"The prediction at a point $z$ is ${score}$.")
    return Sentence(f"A point $z$ has the score ${score}$, whose sign is the predicted $y$.")


def _coordinates(problem: Problem, data: RationalProblem) -> list[list[str]]:
    """Lines of the table. Features without names share one."""
    if data.is_precomputed:
        gram = enumerate(as_fractions(data.gram), TEXTBOOK.first)
        return [[f"K with point {point}", *map(_typed, values)] for point, values in gram]
    names = list(feature_labels(problem))
    if names == numbered("x", len(names)):
        return [["x", *map(_point, data.points)]]
    return [[name, *map(_typed, values)] for name, values in zip(names, data.points.T, strict=True)]


def _point(x: Any) -> str:
    listed = ", ".join(map(_typed, x))
    return listed if len(x) == 1 else f"({listed})"


def _typed(value: Any) -> str:
    """A number as its author would have typed it, such as 5.1 or 1/3. A label stays as it is."""
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    decimal = f"{float(value):g}"
    return with_minus(decimal if "e" not in decimal and Fraction(decimal) == value else value)


def with_minus(number: Any) -> str:
    """In print, a hyphen is too easily missed."""
    return str(number).replace("-", "−")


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
