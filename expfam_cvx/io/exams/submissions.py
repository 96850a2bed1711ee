"""The table of a class's answers. A fault in a row stays in that row."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from expfam_cvx._support.inputs import check_count, counted, listing
from expfam_cvx._support.warning import warn
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.grades import Grades, mark_all
from expfam_cvx.course.grading import Submission
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.exam_file import read_exam
from expfam_cvx.io.exams.students_numbers import is_blank, numbers_in, points_in
from expfam_cvx.io.tables.cells import to_number
from expfam_cvx.io.tables.decoding import ZIP_SIGNATURE, read_bytes, text_lines
from expfam_cvx.io.tables.delimited import delimited_rows
from expfam_cvx.io.tables.headers import Row
from expfam_cvx.io.tables.table import SAMPLE
from expfam_cvx.io.tables.xlsx import workbook_rows

_NAMES = {
    "student": ("student", "name", "surname", "username", "id", "email"),
    "variant": ("variant", "version"),
    "w": ("w", "theta", "θ"),
    "b": ("b", "intercept", "bias"),
    "rho": ("rho", "ρ"),
    "alpha": ("alpha", "α", "a", "alphas", "dualalpha"),
    "support": ("support", "supportvectors"),
    "margin": ("margin", "geometricmargin"),
}
_FILLER = re.compile(
    r"\((?!\d+\))[^()]*\)|\b(your|the|first|last|full|exam|optimal|number|no|address)\b"
)
"""What a form's headings add to those names, as in "Email address" or "Margin (exact)"."""

Columns = dict[str, list[int]]
"""Where each thing is: in one column, or in one for each of its numbers."""


def grade(
    exam: Exam | str | os.PathLike[str],
    answers: str | os.PathLike[str],
    *,
    decimals: int = 2,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Grades:
    """Mark each row of a CSV, TSV or xlsx file against its own variant. Any optimum is right.

    Args:
        exam: an `Exam`, or the folder or the file that `write_exam` wrote.
        decimals: an answer in decimals must be right to this many places. Fractions must be exact.
    """
    check_count("decimals", decimals, least=0)
    if not isinstance(answers, str | os.PathLike):
        raise InputError(f"answers must be the path of a file, not a {type(answers).__name__}.")
    exam = exam if isinstance(exam, Exam) else read_exam(exam)
    source = "standard input" if answers == "-" else os.fspath(answers)
    file = None if answers == "-" else Path(answers).expanduser()
    data = read_bytes(source, file)
    if data.startswith(ZIP_SIGNATURE):
        rows = workbook_rows(source, data, sheet, 0)
    else:
        rows = _text_rows(source, text_lines(source, data, encoding, 0))
    top = next((at for at, row in enumerate(rows) if _is_header(row)), None)
    if top is None:
        raise InputError(f"{source} needs a header with the columns {', '.join(template(exam))}.")
    header = rows[top]
    columns = _columns(source, header, exam)
    body = (row for row in rows[top + 1 :] if _has_answers(row, header, columns))
    submissions = [_submission(row, header, columns, exam) for row in body]
    if not submissions:
        raise InputError(f"{source} has a header, on line {header.line}, but no answers below it.")
    grades = mark_all(exam, [part for part in exam.parts if part in columns], submissions, decimals)
    return replace(grades, _answers=None if file is None else str(file.absolute()))


def _sizes(exam: Exam) -> dict[str, int | None]:
    return {name: getattr(exam[0].part(name), "size", None) for name in exam.parts}


def template(exam: Exam) -> list[str]:
    """The header of a table of answers."""
    names = ["student", "variant"]
    for part, size in _sizes(exam).items():
        names += [f"{part}{at + 1}" for at in range(size)] if size and size > 1 else [part]
    return names


def _text_rows(source: str, lines: list[str]) -> list[Row]:
    """The delimiter is the one that splits the header, which no student's row can sway."""
    for delimiter in ",;\t| ":
        # The words of a form's questions are no headings, though some may be parts' names.
        top = [line for line in lines[:SAMPLE] if delimiter != " " or not re.search("[,;|]", line)]
        if any(map(_is_header, _line_by_line(source, top, delimiter))):
            with suppress(InputError):  # one unclosed quote must not lose the rows below it
                return delimited_rows(source, lines, delimiter, False)[0]
            return list(_line_by_line(source, lines, delimiter))
    return []


def _line_by_line(source: str, lines: list[str], delimiter: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        try:
            rows, _ = delimited_rows(source, [line], delimiter, False)
            yield from (Row(number, row.cells) for row in rows)
        except InputError:
            yield Row(number, [line])


def _meaning(cell: str) -> tuple[str | None, int]:
    """What a header's cell names, and which of its numbers from 1; or 0 for all of them."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("_", " ")
    words = re.findall(r"\w+", _FILLER.sub("", text))
    each = set(map(_named, words))  # "Intercept b" says one thing twice
    return each.pop() if len(each) == 1 and each != {(None, 0)} else _named("".join(words))


def _named(word: str) -> tuple[str | None, int]:
    found = re.fullmatch(r"(\D*)(\d{0,3})", word)
    for name, spellings in _NAMES.items():
        if found and found[1] in spellings and (name in ("w", "alpha") or not found[2]):
            number = int(found[2] or 0)
            return name, -1 if found[2] and not number else number  # w0 is not the whole of w
    return None, 0


def _is_header(row: Row) -> bool:
    meanings = {_meaning(cell)[0] for cell in row.cells}
    return "variant" in meanings and bool(meanings - {None, "student", "variant"})


def _columns(source: str, header: Row, exam: Exam) -> Columns:
    found: dict[str | None, list[tuple[int, int]]] = {}
    for at, cell in enumerate(header.cells):
        name, number = _meaning(cell)
        is_used = name in ("student", "variant", *exam.parts)
        if cell:
            found.setdefault(name if is_used else None, []).append((number, at))
    if unused := [repr(header.cells[at]) for _, at in found.pop(None, [])]:
        warn(f"{source}: nothing in this exam goes with {listing(unused)}, which is not marked.")
    columns = {str(name): [at for _, at in sorted(places)] for name, places in found.items()}
    for name, size in (_sizes(exam) | {"variant": 1}).items():
        numbers = sorted(number for number, _ in found.get(name, []))
        if numbers not in ([], [0], list(range(1, (size or 0) + 1))):
            names = listing([header.cells[at] for at in columns[name]])
            each = f", or {name}1 to {name}{size}" if size and size > 1 else ""
            raise InputError(f"{source} has the columns {names}, but needs one {name}{each}.")
    if not columns.keys() & exam.parts.keys():
        raise InputError(f"{source} has no column for any of {listing(list(exam.parts))}.")
    return columns


def _has_answers(row: Row, header: Row, columns: Columns) -> bool:
    """Not a repeat of the header, nor a row of the template with a variant and nothing else."""
    others = [cell for at, cell in enumerate(row.cells) if at not in columns["variant"]]
    return any(others) and row.cells != header.cells


def _submission(row: Row, header: Row, columns: Columns, exam: Exam) -> Submission:
    def cells(name: str) -> list[str]:
        return [row.cells[at] for at in columns.get(name, []) if at < len(row.cells)]

    student = " ".join(filter(None, cells("student")))
    last_used = max(map(max, columns.values()))
    if row.reach > header.reach or len(row.cells) <= last_used:
        count = max(row.reach, min(len(row.cells), header.reach))
        fault = f"It has {counted(count, 'cell')}, but the header has {header.reach}."
        return Submission(row.line, student, None, faults={"row": fault})
    (named,) = cells("variant")
    variant = to_number(re.sub(r"^(variant|v|#) ?", "", named.casefold()).replace(",", "."), ".")
    if variant not in range(1, len(exam) + 1):
        fault = f"The variant is {named!r:.40}, but they run from 1 to {len(exam)}."
        return Submission(row.line, student, None, faults={"row": fault})
    numbers = {}
    rounded = set()
    faults = {}
    for part, size in _sizes(exam).items():
        try:
            if not all(map(is_blank, cells(part))):
                numbers[part], is_rounded = _part(part, cells(part), size, exam)
                if is_rounded:
                    rounded.add(part)
        except InputError as error:
            faults[part] = f"{error}."
    return Submission(row.line, student, int(variant), numbers, frozenset(rounded), faults)


def _part(part: str, cells: list[str], size: int | None, exam: Exam) -> tuple[list[float], bool]:
    values: list[float] = []
    is_rounded = False
    for number, cell in enumerate(cells, 1):
        name = part if len(cells) == 1 else f"{part}{number}"
        if is_blank(cell):
            raise InputError(f"{name} is blank, unlike the rest of {part}")
        try:
            if size is None:
                return list(points_in(cell, len(exam[0].problem.X))), False
            found, has_decimal = numbers_in(cell, size if len(cells) == 1 else 1)
        except InputError as error:
            raise InputError(f"{name} {error}") from None
        values += found
        is_rounded |= has_decimal
    return values, is_rounded
