"""A page for each student, with their own problem, answers and marks, and nothing of another's."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from expfam_cvx._support.atomic import atomic_folder
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.exercises.exam import lettered
from expfam_cvx.course.grades import Grades, Response
from expfam_cvx.course.grading import Mark
from expfam_cvx.errors import InputError
from expfam_cvx.report.document import Block, Facts, Heading, Page, Paragraph
from expfam_cvx.report.exam_sheets import marks_text, point_blocks, statement_blocks
from expfam_cvx.report.latex import as_latex
from expfam_cvx.report.markdown import as_markdown
from expfam_cvx.report.marks_page import tidy

MOST_NAME_BYTES = 100
"""Of a file's name. Most systems allow 255, but Windows allows little more for the whole path."""
MOST_CHARACTERS = 2000
"""Of a student's text on a page. TeX reads no line of any length."""

_FORMATS = {"markdown": (".md", as_markdown), "latex": (".tex", as_latex)}
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
"""Windows keeps these names, with any ending."""


def write_feedback(grades: Grades, folder: str | os.PathLike[str], format: str) -> dict[int, Path]:
    if format not in list(_FORMATS):
        raise InputError(f'format must be "latex" or "markdown", not {format!r:.60}.')
    suffix, render = _FORMATS[format]
    students = defaultdict(list)
    for response, mark in zip(grades._responses, grades.marks, strict=True):
        students[response.student if response.has_key else mark.line].append((response, mark))
    paths: dict[int, Path] = {}
    taken: set[str] = set()
    with atomic_folder(folder) as draft:
        for attempts in students.values():
            name = _file_name(attempts[0][1], taken) + suffix
            with (draft / name).open("x", encoding="utf-8") as file:
                file.write(render(list(_page(grades, attempts))))
            paths |= {mark.line: Path(folder).expanduser() / name for _, mark in attempts}
    return paths


def _file_name(mark: Mark, taken: set[str]) -> str:
    """Without its ending. Names that differ only in case or in accents' codes are one file."""
    letters = unicodedata.normalize("NFKC", mark.student.partition("\n")[0])
    kept = (c if unicodedata.category(c)[0] in "LMN" or c in "@._" else "-" for c in letters)
    name = "".join(kept).encode()[:MOST_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"[-.]{2,}", "-", name).strip("-.")
    name = _DEVICE.sub(r"\1_", name, count=1) if _DEVICE.match(name) else name
    while not name or _folded(name) in taken:
        name = f"{name}-line-{mark.line}".lstrip("-")
    taken.add(_folded(name))
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.upper().casefold())


def _page(grades: Grades, attempts: Sequence[tuple[Response, Mark]]) -> Iterator[Block]:
    for number, (response, mark) in enumerate(attempts, 1):
        which = f", submission {number} of {len(attempts)}" if len(attempts) > 1 else ""
        yield Page(f"Feedback{which}")
        yield from _attempt(grades, response, mark)


def _attempt(grades: Grades, response: Response, mark: Mark) -> Iterator[Block]:
    exam = grades._exam
    student = mark.student.partition("\n")[0]  # a stray quote may have taken in the next row
    who = {"Student": _clipped(student)} if student else {}
    if mark.variant is None:  # the cells may not be under their headings, or not all this student's
        yield Facts(who | {"Score": "not decided yet"})
        yield Paragraph(f"A person will mark your answers. {response.submission.faults['row']}")
        return
    score = f"{tidy(mark.score)} of {tidy(grades.out_of)}"
    if mark.undecided:
        score += f" so far, with {marks_text(mark.undecided)} left to a person"
    variant = {"Variant": str(mark.variant)} if len(exam) > 1 else {}
    yield Facts(who | variant | {"Score": score})
    exercise = exam[mark.variant - 1]
    yield from point_blocks(exercise)
    yield from statement_blocks(exercise.problem)
    for letter, part in lettered(exam).items():
        yield Heading(f"({letter}) {exercise.part(part).question}")
        if part in grades.parts:
            yield Facts(_written(response.written[part]) | _outcome(exam, part, mark))
        else:
            yield Paragraph("This part is not marked here, and is not in the score.")


def _written(cells: Sequence[str]) -> dict[str, str]:
    """Several cells stand in a row, and several lines under one another."""
    if not any(cells):
        return {}
    last = max(at for at, cell in enumerate(cells) if cell)
    text = _clipped(" ; ".join(cell or "(empty)" for cell in cells[: last + 1]))
    first, *rest = filter(None, map(str.strip, text.splitlines()))
    return {"Your answer": first} | {f"Its line {n}": line for n, line in enumerate(rest, 2)}


def _outcome(exam: Exam, part: str, mark: Mark) -> dict[str, str]:
    earned = f"{tidy(mark.earned[part])} of {tidy(exam.parts[part])}"
    outcome = {
        "right": f"{earned}, right",
        "wrong": f"{earned}, wrong",
        "blank": f"{earned}, no answer",
        "unreadable": f"up to {tidy(exam.parts[part])}, left to a person",
    }
    reason = {"Why": mark.reasons[part]} if part in mark.reasons else {}
    return {"Marks": outcome[mark.parts[part]]} | reason


def _clipped(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}..."
