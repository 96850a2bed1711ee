"""Mark a file of a class's answers. A fault in a row stays in that row, and one in a cell in it."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from expfam_cvx._support.inputs import check_count, counted, named
from expfam_cvx._support.warning import warn
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.grades import Grades, Response, mark_all
from expfam_cvx.course.grading import Submission
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.answer_columns import (
    ColumnRoles,
    Columns,
    checked_columns,
    column_roles,
    role_of,
)
from expfam_cvx.io.exams.answer_table import EMAIL, AnswerTable, answer_table, cell_at
from expfam_cvx.io.exams.attempts import counters, identities, latest, students
from expfam_cvx.io.exams.exam_file import read_exam
from expfam_cvx.io.exams.headings import WHO, Headings
from expfam_cvx.io.exams.part_names import plain_words
from expfam_cvx.io.exams.students_numbers import is_blank
from expfam_cvx.io.exams.written_answers import answer_in
from expfam_cvx.io.tables.cells import to_number
from expfam_cvx.io.tables.decoding import read_bytes
from expfam_cvx.io.tables.headers import Row

_SUMMARY = re.compile(
    r"(?:points|marks) (?:possible|available)|max(?:imum)? (?:points|marks?|score)|out of|totals?"
    r"|(?:(?:overall|class|group) )?averages?|(?:overall|class|group) (?:mean|median)"
)
"""Not Max, Min, Sum, Mean or Median, which are names too."""


def grade(
    exam: Exam | str | os.PathLike[str],
    answers: str | os.PathLike[str],
    *,
    columns: Columns | None = None,
    keep: Literal["all", "latest", "last"] = "all",
    decimals: int = 2,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Grades:
    """Mark each row of a CSV, TSV or xlsx file against its own variant. Any optimum is right.

    Args:
        exam: an `Exam`, or the folder or the file that `write_exam` wrote.
        columns: for a part, or for "variant", "student" or "time", the heading of its column or
            its number from 1; a list of those; or None if it has no column.
        keep: which of one student's attempts to mark: all, the latest by the file's own times or
            numbers, or the last in the file.
        decimals: a part with a decimal must be right to this many places, or to more if its key is
            small. Any other part must be exact.
    """
    check_count("decimals", decimals, least=0)
    if not isinstance(answers, str | os.PathLike):
        raise InputError(f"answers must be the path of a file, not a {type(answers).__name__}.")
    if keep not in ("all", "latest", "last"):
        raise InputError(f'keep must be "all", "latest" or "last", not {keep!r:.60}.')
    exam = exam if isinstance(exam, Exam) else read_exam(exam)
    chosen = checked_columns(columns, exam)
    source = "standard input" if answers == "-" else os.fspath(answers)
    file = None if answers == "-" else Path(answers).expanduser()
    headings = Headings(exam)
    data = read_bytes(source, file)
    table = answer_table(
        source, data, sheet, encoding, lambda text: role_of(text, headings, chosen)
    )
    roles = column_roles(source, table, exam, headings, chosen)
    rows, skipped = _students_rows(table, roles, exam, headings)
    if not rows:
        line = table.header.line
        raise InputError(f"{source} has a header, on line {line}, but no answers below it.")
    responses = _responses(rows, roles, exam)
    kept = responses if keep == "all" else _kept(source, responses, rows, roles, keep == "latest")
    grades = mark_all(exam, list(roles.parts), kept, decimals)
    return replace(
        grades,
        skipped=tuple(row.line for row in skipped),
        superseded=tuple(sorted({row.line for row in rows} - {mark.line for mark in grades.marks})),
        _answers=None if file is None else str(file.absolute()),
    )


def _students_rows(
    table: AnswerTable, roles: ColumnRoles, exam: Exam, headings: Headings
) -> tuple[list[Row], list[Row]]:
    """The students' rows; and the others, which are further lines of the header, and summaries."""
    filled = [row for row in table.body if _is_filled(row, table.header, roles)]
    upper = list(takewhile(lambda row: _is_heading(row, roles, exam, headings), filled))
    skipped = upper + [row for row in filled[len(upper) :] if _is_summary(row, roles, exam)]
    lines = {row.line for row in skipped}
    return [row for row in filled if row.line not in lines], skipped


def _is_filled(row: Row, header: Row, roles: ColumnRoles) -> bool:
    """Not a repeat of the header, nor a row of the template with a variant and nothing else."""
    others = [cell for at, cell in enumerate(row.cells) if at != roles.variant]
    return any(others) and row.cells != header.cells


def _is_heading(row: Row, roles: ColumnRoles, exam: Exam, headings: Headings) -> bool:
    answers = {at: part for part in roles.parts for at in roles.parts[part]}
    cells = [cell_at(row, at) for at in (*answers, *roles.identifying)]
    has_data = any(re.match(r"\W*\d", cell) or EMAIL.fullmatch(cell) for cell in cells)
    if has_data or _variant_in(row, roles, exam):
        return False
    names = list(filter(None, (cell_at(row, at) for at in roles.naming)))
    is_nobodys = bool(roles.naming) and not any(cell_at(row, at) for at in roles.identifying)
    return (
        any(headings.meaning(cell_at(row, at)).role == part for at, part in answers.items())
        or (bool(names) and all(headings.meaning(name).role in WHO for name in names))
        or all(cell.startswith('{"') for cell in row.cells if cell)  # a program's own names
        or (is_nobodys and roles.variant is not None and not re.search(r"\d", "".join(cells)))
    )


def _is_summary(row: Row, roles: ColumnRoles, exam: Exam) -> bool:
    """Its first cell says so, and is no name: one word may be, beside a variant or a number."""
    at, label = next((at, plain_words(cell)) for at, cell in enumerate(row.cells) if cell)
    others = (cell_at(row, other) for other in roles.identifying if other != at)
    is_alone = all(map(is_blank, others)) and not _variant_in(row, roles, exam)
    return bool(_SUMMARY.fullmatch(label)) and (" " in label or is_alone)


def _variant_in(row: Row, roles: ColumnRoles, exam: Exam) -> int | None:
    text = "" if roles.variant is None else cell_at(row, roles.variant).casefold()
    digits = re.sub(r"^(?:variant|version|v|no\.?|#) ?", "", text)
    number = to_number(digits.replace(",", "."), ".")
    return int(number) if number in range(1, len(exam) + 1) else None


def _responses(rows: Sequence[Row], roles: ColumnRoles, exam: Exam) -> list[Response]:
    naming = sorted(set(roles.naming) - set(counters(rows, roles))) or roles.naming
    carried = sorted({*roles.identifying, *roles.who["response"]})
    submissions = [_submission(row, naming, roles, exam) for row in rows]
    people = list(identities(rows, roles, [each.variant for each in submissions]))
    firsts, likenesses = students(people)
    return [
        Response(
            submission,
            student=firsts[row.line],
            has_key=bool(person.keys),
            identity=tuple((roles.title(at), cell_at(row, at)) for at in carried),
            written={part: _cells(row, roles, part) for part in roles.parts},
            remark=likenesses[row.line].note if row.line in likenesses else "",
        )
        for row, submission, person in zip(rows, submissions, people, strict=True)
    ]


def _cells(row: Row, roles: ColumnRoles, part: str) -> tuple[str, ...]:
    return tuple(cell_at(row, at) for at in roles.parts[part])


def _submission(row: Row, naming: Sequence[int], roles: ColumnRoles, exam: Exam) -> Submission:
    student = " ".join(filter(None, (cell_at(row, at) for at in naming)))
    given = "" if roles.variant is None else cell_at(row, roles.variant)
    variant = 1 if len(exam) == 1 and not given else _variant_in(row, roles, exam)
    fault = _misfit(row, roles)
    if not (fault or variant):
        state = f"is {given!r:.40}" if given else "is not given"
        whole = f"they run from 1 to {len(exam)}" if len(exam) > 1 else "there is only variant 1"
        fault = f"The variant {state}, but {whole}."
    if fault or variant is None:
        return Submission(row.line, student, None, faults={"row": fault})
    numbers = {}
    rounded = set()
    faults = {}
    for part in roles.parts:
        try:
            answer, is_rounded = answer_in(_cells(row, roles, part), part, exam[variant - 1])
        except InputError as error:
            faults[part] = str(error)
            continue
        if answer is not None:
            numbers[part] = answer
        if is_rounded:
            rounded.add(part)
    return Submission(row.line, student, variant, numbers, frozenset(rounded), faults)


def _misfit(row: Row, roles: ColumnRoles) -> str:
    """Why the cells may not stand under their headings, as after a decimal comma; or nothing."""
    last_used = max(roles.variant or 0, *map(max, roles.parts.values()))
    width = max(last_used, *(at for at, text in enumerate(roles.headings) if text)) + 1
    if row.reach <= width and len(row.cells) > last_used:
        return ""
    count = max(row.reach, min(len(row.cells), width))
    last_line = row.line + row.text.rstrip().count("\n")
    extent = f" It runs on to line {last_line}." if last_line > row.line else ""
    return f"The line has {counted(count, 'cell')}, but the header has {width}.{extent}"


def _kept(
    source: str, responses: list[Response], rows: list[Row], roles: ColumnRoles, by_time: bool
) -> list[Response]:
    """One attempt of each student. Rows that only may be one student's all stay."""
    if not roles.naming:
        raise InputError(
            f"{source} has no column that says who each student is, so no attempt can be dropped. "
            'Name one with columns (--columns), as in "student=Email".'
        )
    attempts = defaultdict(list)
    for row, response in zip(rows, responses, strict=True):
        attempts[response.student].append(row)
    answered = {each.submission.line for each in responses if _has_an_answer(each)}
    doubts = {each.student: each.remark for each in responses if each.is_first and each.remark}
    remarks = {}
    for first, own in attempts.items():
        rivals = [row for row in own if row.line in answered] or own[-1:]
        last = rivals[-1]
        how = "the last attempt in the file"
        if by_time and len(rivals) > 1:
            last, heading = latest(source, rivals, rows, roles)
            how = f"the latest attempt by {heading!r:.60}"
        said = []
        if replaced := [row.line for row in rivals if row is not last]:
            said.append(f"This is {how}; it replaces {named('line', replaced)}.")
        if empty := [row.line for row in own if row not in rivals]:
            said.append(f"Left out for having no answer at all: {named('line', empty)}.")
        remarks[last.line] = " ".join([*said, doubts.get(first, "")]).strip()
    if doubts:
        warn(
            f"{source}: it is not certain whether an earlier student is repeated on "
            f"{named('line', list(doubts))}, so both are marked. The notes say what differs. "
            "Correct the file; or, to ignore all but names, emails and student numbers, name the "
            'email or the number with columns (--columns), as in "student=Email".'
        )
    lines = ((each, each.submission.line) for each in responses)
    return [replace(each, remark=remarks[line]) for each, line in lines if line in remarks]


def _has_an_answer(response: Response) -> bool:
    """A dash is one where it is the label of a class."""
    cells = (cell for part in response.written.values() for cell in part)
    return bool(response.submission.numbers) or not all(map(is_blank, cells))
