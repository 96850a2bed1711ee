"""The marks of a whole class."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from expfam_cvx._support.destinations import require_destinations
from expfam_cvx._support.display import Tabular
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.grading import Mark, Submission, mark


@dataclass(frozen=True, eq=False, repr=False)
class Grades(Tabular):
    """What `grade` finds."""

    parts: tuple[str, ...]
    """The parts that were marked, which are those that the file has columns for."""
    marks: tuple[Mark, ...]
    """One for each row of the file, in its order."""
    _answers: str | None = None
    """The file that was marked."""

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table of marks, but never over the answers."""
        if self._answers is not None:
            require_destinations({"path": path}, {"The answers": self._answers})
        super().to_csv(path)

    def __repr__(self) -> str:
        unread = sum(mark.score is None for mark in self.marks)
        return f"<Grades of {len(self.marks)} rows, {unread} unreadable>"


def mark_all(
    exam: Exam, parts: Sequence[str], submissions: Iterable[Submission], decimals: int
) -> Grades:
    marks = []
    first_lines: dict[str, int] = {}
    for submission in submissions:
        found = mark(exam, parts, submission, decimals)
        first = first_lines.setdefault(submission.student.casefold(), submission.line)
        if submission.student and first != submission.line:
            found = replace(found, note=f"{found.note} Line {first} has the same name.".lstrip())
        marks.append(found)
    return Grades(tuple(parts), tuple(marks))
