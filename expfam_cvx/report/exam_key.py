"""An exam's answers: as a table, and as a key that shows the working."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.display_facts import has_free_rho
from expfam_cvx.analysis.hints import Interval, open_thresholds
from expfam_cvx.course.derivation import derive_dual
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.course.exercises.exam import lettered
from expfam_cvx.course.exercises.parts import Numbers, Part, Points, heading_of
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.report.derivation_page import derivation_blocks
from expfam_cvx.report.document import (
    Block,
    Document,
    Facts,
    Heading,
    Page,
    Paragraph,
    Picture,
    Sentence,
    Table,
    describe,
)
from expfam_cvx.report.exam_sheets import marks_text, point_blocks, with_minus
from expfam_cvx.report.legible_numbers import interval_text
from expfam_cvx.report.titles import title
from expfam_cvx.report.worked import worked_blocks

_IN_NUMBERS = "The dual in numbers"
_MOVE_WITH = {
    "intercept": {"slacks", "score", "prediction"},
    "rho": {"slacks", "prediction", "geometric_margin", "radius"},
}
"""By their names in `verify`: the answers that may change with a threshold that is not unique."""


@describe.register
def _exam(exam: Exam) -> Document:
    if not len(exam):
        return [Paragraph(repr(exam)), Table({"variant": []})]
    titles = {title(exercise.problem) for exercise in exam}
    shapes = {exercise.problem.data.shape for exercise in exam}
    size = f"{len(exam):,}"
    if len(shapes) == 1:
        points, features = shapes.pop()
        size += f", of {counted(points, 'point')} with {counted(features, 'feature')}"
    parts = (f"{exam[0].part(name).symbol} {marks:g}" for name, marks in exam.parts.items())
    marks = f"{sum(exam.parts.values()):g}: {', '.join(parts)}"
    heading = titles.pop() if len(titles) == 1 else Heading("An exam of several problems")
    return [heading, Facts({"variants": size, "marks": marks}), _answers(exam)]


def key_blocks(exam: Exam, heading: str, figures: Sequence[str | None]) -> Iterator[Block]:
    """All the answers, any derivation that the variants share, and then each one's own work."""
    yield Page(f"{heading}: the key")
    yield Paragraph("Where several answers are optimal, the key shows one. Any earns the marks.")
    yield _answers(exam)
    shared = _shared_derivation(exam)
    if shared:
        yield Page("The dual, for every variant")
        yield from (block for _, block in shared)
    for number, (exercise, figure) in enumerate(zip(exam, figures, strict=True), 1):
        yield Page(f"{heading}, variant {number}")
        yield from point_blocks(exercise)
        if figure:
            yield Picture(figure, "The optimum")
        sections = list(_sections(worked_blocks(exercise.answer, TEXTBOOK.name)))
        opening = sections[0][0]  # it has the points, which this page has shown
        left_out = {opening, *(name for name, _ in shared)}
        yield from (block for name, block in sections if name not in left_out)
        yield from _at_the_new_point(exercise)
        yield from _without_each_point(exercise, exam)
        yield Heading("Answers")
        yield _marked_answers(exercise, exam)


def _shared_derivation(exam: Exam) -> list[tuple[str, Block]]:
    """Its sections in letters, if every variant has the same."""
    derivations = (_sections(derivation_blocks(derive_dual(each.problem))) for each in exam)
    first, *others = ([pair for pair in each if pair[0] != _IN_NUMBERS] for each in derivations)
    return first if all(other == first for other in others) else []


def _sections(blocks: Iterator[Block]) -> Iterator[tuple[str, Block]]:
    """Each block, with the heading that it stands under."""
    name = ""
    for block in blocks:
        name = block.text if isinstance(block, Heading) else name
        yield name, block


def _without_each_point(exercise: Exercise, exam: Exam) -> Iterator[Block]:
    if exam.parts.keys().isdisjoint({"leave_one_out", "removable"}):
        return
    folds = exercise.folds()
    rests: list[Any] = [fold.rest for fold in folds]
    problem = exercise.problem

    def listed(arrays: Iterator[Any]) -> list[str]:
        return [with_minus(_numbers(array)) for array in arrays]

    columns: dict[str, Any] = {"without point": [fold.row + TEXTBOOK.first for fold in folds]}
    if problem.kernel == Linear():
        columns[exercise.part("w").symbol] = listed(each.theta.T for each in rests)
    else:
        columns["α"] = listed(each.dual_alpha for each in rests)
    if problem.intercept:
        columns["b"] = listed(each.intercept for each in rests)
    if is_ball(problem):
        columns["R"] = [each.radius for each in rests]
    elif has_free_rho(problem):
        columns["ρ"] = [each.rho for each in rests]
    if "leave_one_out" in exam.parts:
        held_out = "its residual" if problem.objective.regression else "its margin"
        error = "squared" if problem.objective.regression else "mistakes"
        columns[held_out] = [fold.held_out for fold in folds]
        columns[error] = [fold.error for fold in folds]
    if "removable" in exam.parts:
        columns["same optimum"] = [fold.changes_nothing for fold in folds]
    yield Heading("Without each point")
    yield Paragraph("Solve again without each point in turn.")
    yield Table(columns)


def _at_the_new_point(exercise: Exercise) -> Iterator[Block]:
    if exercise.at is None:
        return
    problem = exercise.problem
    score = "f(z)"
    if problem.y is None:
        score = "R² − ‖φ(z) − c‖²" if is_ball(problem) else "f(z) − ρ"
    if problem.kernel == Linear():
        score = score.replace("φ(z)", "z")
    value = exercise.score()
    if np.ndim(value):
        yield Paragraph(f"At the new point the scores are {with_minus(_numbers(value))}.")
    else:
        yield Sentence(f"At the new point, ${score} = {with_minus(value)}$.")


def _answers(exam: Exam) -> Table:
    """It is exported as a table of answers, which `grade` takes."""
    shown: dict[str, Any] = {"variant": range(1, len(exam) + 1)}
    exported = dict(shown)
    intervals = [open_thresholds(exercise.answer) for exercise in exam]
    for name in exam.parts:
        parts = [exercise.part(name) for exercise in exam]
        shown[parts[0].symbol] = list(map(_in_print, parts, intervals))
        exported[heading_of(name)] = list(map(_key, parts))
    return Table(shown, exported=exported)


def _marked_answers(exercise: Exercise, exam: Exam) -> Facts:
    intervals = open_thresholds(exercise.answer)
    answers = {}
    for letter, name in lettered(exam).items():
        part = exercise.part(name)
        marks = marks_text(exam.parts[name])
        answers[f"({letter}) {part.symbol}"] = f"{_in_print(part, intervals)} ({marks})"
    return Facts(answers)


def _key(part: Part) -> Any:
    if isinstance(part, Numbers):
        return _numbers(part.key) if np.ndim(part.key) else part.key
    if isinstance(part, Points):
        return _numbers(part.key) or "none"
    return part.key


def _in_print(part: Part, intervals: dict[str, Interval]) -> str:
    """With what else is optimal, where the intercept or rho is not unique."""
    text = with_minus(_key(part)) if isinstance(part, Numbers) else _key(part)
    if part.argument in intervals:
        return f"{text}, or any {with_minus(interval_text(intervals[part.argument]))}"
    if any(part.argument in _MOVE_WITH[name] for name in intervals):
        return f"{text}, or that of another optimum"
    return text


def _numbers(values: Any) -> str:
    if np.ndim(values) < 2:
        return ", ".join(map(str, np.atleast_1d(values)))
    return ", ".join(f"({_numbers(line)})" for line in values)
