"""The marks of a class: a page for the lecturer, and a table for a gradebook."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import Any

from expfam_cvx._support.inputs import counted, named
from expfam_cvx.course.exercises.exam import lettered
from expfam_cvx.course.exercises.parts import heading_of
from expfam_cvx.course.grades import Grades
from expfam_cvx.course.grading import Mark
from expfam_cvx.report.document import Document, Facts, Table, describe, free_name
from expfam_cvx.report.export import Verbatim

DECIMALS = 9
"""Marks are typed in decimals, so beyond these a sum such as 0.1 + 0.2 has only rounding error."""


@describe.register
def _grades(grades: Grades) -> Document:
    """The notes stand below the table, which has no room for them beside many parts."""
    marks = grades.marks
    shown = {
        f"({letter})": [_earned(mark, part) for mark in marks]
        for letter, part in lettered(grades._exam).items()
        if part in grades.parts
    }
    columns = _whose(marks) | shown | {"score": [tidy(mark.score) for mark in marks]}
    notes = {f"line {mark.line}": mark.note for mark in marks if mark.note}
    table = Table(columns, exported=_exported(grades))
    return [Facts(_facts(grades)), table, *([Facts(notes)] if notes else [])]


def _earned(mark: Mark, part: str) -> str:
    return {"unreadable": "?", "blank": "-"}.get(mark.parts[part], str(tidy(mark.earned[part])))


def tidy(marks: float | None) -> float | None:
    """As a gradebook has them: 2, and not 2.0."""
    if marks is None:
        return None
    marks = round(marks, DECIMALS)
    return int(marks) if marks % 1 == 0 else marks


def _facts(grades: Grades) -> dict[str, str]:
    exam = grades._exam
    symbols = {part: f"({at}) {exam[0].part(part).symbol}" for at, part in lettered(exam).items()}
    marks = grades.marks
    out_of = tidy(grades.out_of)
    scores = [mark.score for mark in marks if mark.score is not None and not mark.undecided]
    facts = {
        "parts": ", ".join(symbols[part] for part in grades.parts),
        "marked": f"{len(scores):,} of {counted(len(marks), 'row')} in full",
    }
    if scores:
        full = list(map(tidy, scores)).count(out_of)
        facts["scores"] = f"mean {mean(scores):.3g} of {out_of}; {full:,} full"
    if grades.missing:
        whole = tidy(sum(exam.parts.values()))
        parts = ", ".join(symbols[part] for part in grades.missing)
        facts["no column"] = f"{parts}; so the scores are out of {out_of}, and not {whole}"
    if slips := Counter(slip for mark in marks for slip in mark.slips):
        facts["slips"] = ", ".join(f"{slip} ({count})" for slip, count in slips.most_common())
    counts = Counter(response.student for response in grades._responses)
    lines = {
        "left to you": [mark.line for mark in marks if mark.undecided],
        "one of several attempts": [
            each.submission.line for each in grades._responses if counts[each.student] > 1
        ],
        "other attempts, left out": list(grades.superseded),
        "no student's, left out": list(grades.skipped),
    }
    return facts | {name: named("line", lines[name]) for name in lines if lines[name]}


def _whose(marks: Sequence[Mark]) -> dict[str, Any]:
    return {
        "line": [mark.line for mark in marks],
        "student": [mark.student for mark in marks],
        "variant": [mark.variant for mark in marks],
    }


def _exported(grades: Grades) -> dict[str, Any]:
    """A file's own column "student" takes the place of ours, which may join several."""
    marks = grades.marks
    columns = _whose(marks)
    for part in grades.parts:
        columns[heading_of(part)] = [mark.parts[part].replace("unreadable", "?") for mark in marks]
    columns["score"] = [tidy(mark.score) for mark in marks]
    columns["note"] = [mark.note for mark in marks]
    columns["out of"] = [tidy(grades.out_of)] * len(marks)
    columns["undecided"] = [tidy(mark.undecided) for mark in marks]
    for part in grades.parts:
        columns[f"{heading_of(part)} marks"] = [
            None if mark.parts[part] == "unreadable" else tidy(mark.earned[part]) for mark in marks
        ]
    taken = set(columns) - {"student"}
    for pairs in zip(*(response.identity for response in grades._responses), strict=True):
        heading = free_name(pairs[0][0], taken)
        taken.add(heading)
        columns[Verbatim(heading)] = [Verbatim(cell) for _, cell in pairs]
    return columns
