"""The marks of a whole class."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from expfam_cvx._support.destinations import require_destinations
from expfam_cvx._support.display import HandedBack
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.grading import Mark, Submission, mark


@dataclass(frozen=True)
class Response:
    """One row of a file of answers: what is marked, whose it is, and how it was written."""

    submission: Submission
    student: int
    """The line of this student's first row."""
    has_key: bool
    """Whether a number or an email says who that is. A name alone may be two people's."""
    identity: tuple[tuple[str, str], ...]
    """The heading and the cell of each identifying column, unchanged."""
    written: Mapping[str, tuple[str, ...]]
    """The cells of each part, unchanged."""
    remark: str
    """What the lecturer is told of other rows that are, or may be, this student's."""

    @property
    def is_first(self) -> bool:
        return self.student == self.submission.line


@dataclass(frozen=True, eq=False, repr=False)
class Grades(HandedBack):
    """What `grade` finds."""

    parts: tuple[str, ...]
    """The parts that were marked, which are those that the file has columns for."""
    marks: tuple[Mark, ...]
    """One for each student's row that is kept, in the file's order."""
    _exam: Exam
    _responses: tuple[Response, ...]
    """One for each of `marks`."""
    skipped: tuple[int, ...] = ()
    """The lines below the header that are no student's, such as a row of averages."""
    superseded: tuple[int, ...] = ()
    """The lines of the attempts that `keep` has left out."""
    _answers: str | None = None
    """The file that was marked."""

    @property
    def out_of(self) -> float:
        """The marks of all of `parts`."""
        return sum(self._exam.parts[part] for part in self.parts)

    @property
    def missing(self) -> tuple[str, ...]:
        """The exam's parts that the file has no column for."""
        return tuple(part for part in self._exam.parts if part not in self.parts)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table of marks, but never over the answers."""
        if self._answers is not None:
            require_destinations({"path": path}, {"The answers": self._answers})
        super().to_csv(path)

    def __repr__(self) -> str:
        undecided = sum(each.undecided > 0 for each in self.marks)
        return f"<Grades of {len(self.marks)} rows, {undecided} with parts left to a person>"


def mark_all(
    exam: Exam, parts: Sequence[str], responses: Sequence[Response], decimals: int
) -> Grades:
    marks = []
    for response in responses:
        found = mark(exam, parts, response.submission, decimals)
        marks.append(replace(found, note=f"{found.note} {response.remark}".strip()))
    return Grades(tuple(parts), tuple(marks), exam, tuple(responses))
