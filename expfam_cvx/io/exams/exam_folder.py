"""Write all of an exam's files into one folder, or none of them."""

import os
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from expfam_cvx import plot
from expfam_cvx._support.atomic import atomic_folder
from expfam_cvx._support.destinations import EXAM_FILE
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.exercises.demands import MOST_GRID
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.answer_columns import template
from expfam_cvx.io.exams.exam_file import exam_text
from expfam_cvx.plot.plane import dimensions
from expfam_cvx.problem import Problem
from expfam_cvx.report import as_markdown
from expfam_cvx.report.exam_key import key_blocks
from expfam_cvx.report.exam_sheets import question_blocks
from expfam_cvx.report.export import as_csv
from expfam_cvx.report.latex import as_latex

_BORDER = 0.7
"""How far the axes reach beyond the farthest point: room for its number, but no further tick."""
_DOTS_PER_INCH = 150


def write_exam(exam: Exam, folder: str | os.PathLike[str], *, title: str = "Exam") -> None:
    """Write the question sheets and the key, in LaTeX and Markdown, and the files for `grade`.

    The folder must be new or empty, so that no exam that has been sat is ever replaced.
    """
    if not isinstance(exam, Exam) or not len(exam):
        raise InputError(f"write_exam takes an Exam, from exercises or Exam.of, not {exam!r:.60}.")
    with atomic_folder(folder) as draft:
        (draft / EXAM_FILE).write_text(exam_text(exam), encoding="utf-8")
        for name, text in _texts(exam, str(title), draft):
            (draft / name).write_text(text, encoding="utf-8")
        (draft / "answers.csv").write_bytes(as_csv(_blank_table(exam)).encode())


def _texts(exam: Exam, title: str, folder: Path) -> Iterator[tuple[str, str]]:
    for name, blocks in (("questions", question_blocks), ("key", key_blocks)):
        document = list(blocks(exam, title, list(_figures(exam, folder, name))))
        yield f"{name}.tex", as_latex(document)
        yield f"{name}.md", as_markdown(document)


def _blank_table(exam: Exam) -> dict[str, Collection[object]]:
    blanks: dict[str, Collection[object]] = dict.fromkeys(template(exam), (None,) * len(exam))
    return blanks | {"variant": range(1, len(exam) + 1)}


def _figures(exam: Exam, folder: Path, name: str) -> Iterator[str | None]:
    """Draw each variant, and give the file's path. Beyond two features there is none."""
    for number, exercise in enumerate(exam, 1):
        if dimensions(exercise.problem) is None:
            yield None
            continue
        ax = _paper(exercise.problem)
        draw = partial(plot.regions, slacks=True) if name == "key" else plot.data
        draw(exercise.answer, ax, row_numbers=True, title=False)
        path = f"{name}/{number:0{len(str(len(exam)))}}.png"
        (folder / name).mkdir(exist_ok=True)
        ax.figure.figure.savefig(folder / path, dpi=_DOTS_PER_INCH)
        yield path


def _paper(problem: Problem) -> Axes:
    """Axes around the origin, if the points are near it. Placing them by hand is far quicker."""
    ax = Figure(figsize=(8, 4.8)).add_axes((0.12, 0.13, 0.51, 0.85))
    reach = np.abs(problem.X).max()
    if reach <= MOST_GRID and not np.any(problem.X % 1):
        ax.set_xlim(-reach - _BORDER, reach + _BORDER)
        if dimensions(problem) == 2:
            ax.set_ylim(ax.get_xlim())
    return ax
