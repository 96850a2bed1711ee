"""Find the header and the students' rows in a file of answers, whatever stands around them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.cells import is_number
from expfam_cvx.io.tables.decoding import ZIP_SIGNATURE, text_lines
from expfam_cvx.io.tables.delimited import delimited_rows
from expfam_cvx.io.tables.headers import Row
from expfam_cvx.io.tables.xlsx import workbook_rows

TOP_ROWS = 30
"""The header is among so many: room for any titles and instructions."""
MOST_WRAPPED_LINES = 200
"""Of one row whose cells have line breaks. A quote that is open for longer is a stray one."""
EMAIL = re.compile(r"[^@\s,;]+@[^@\s,;]+\.\w+")

Role = Callable[[str], str | None]
"""What a heading is taken for, if anything."""


@dataclass(frozen=True)
class AnswerTable:
    header: Row
    above: Row | None
    """The line before the header, which may be a header too."""
    body: list[Row]


def answer_table(
    source: str, data: bytes, sheet: str | int | None, encoding: str | None, role: Role
) -> AnswerTable:
    """The header is the row that names the most things, under the delimiter that gives the most."""
    if data.startswith(ZIP_SIGNATURE):
        readings = [workbook_rows(source, data, sheet, 0, as_typed=True)]
    else:
        lines = text_lines(source, data, encoding, 0)
        readings = [_text_rows(source, lines, delimiter) for delimiter in ",;\t|"]
        # The words of a question are no headings, so spaces part cells only if nothing else does.
        if all(len(row.cells) == 1 for rows in readings for row in rows[:TOP_ROWS]):
            readings.append(_text_rows(source, lines, " "))
    choices = [(rows, at) for rows in readings for at in range(min(len(rows), TOP_ROWS))]
    if not choices:
        raise InputError(f"{source} is empty.")
    rows, at = _best_fit(choices, role)
    is_under_a_header = at > 0 and sum(map(bool, rows[at - 1].cells)) > 1
    return AnswerTable(rows[at], rows[at - 1] if is_under_a_header else None, rows[at + 1 :])


def cell_at(row: Row | None, at: int) -> str:
    return row.cells[at] if row and at < len(row.cells) else ""


def _best_fit(choices: list[tuple[list[Row], int]], role: Role) -> tuple[list[Row], int]:
    """The first of the best. A row with too few cells to name more things is not read."""
    best = choices[0]
    most = _fit(*best, role)
    for rows, at in choices[1:]:
        if len(rows[at].cells) > most[0] and (fit := _fit(rows, at, role)) > most:
            best = rows, at
            most = fit
    return best


def _fit(rows: Sequence[Row], at: int, role: Role) -> tuple[int, int]:
    """Some exports repeat the questions in each student's row, which makes no header of it."""
    row = rows[at]
    is_named = any(role(cell) for cell in row.cells if len(cell) > 1)  # a student may be called B
    if any(map(EMAIL.fullmatch, row.cells)) or (any(map(is_number, row.cells)) and not is_named):
        return 0, 0
    neighbours = [*rows[max(at - 1, 0) : at], *rows[at + 1 : at + 2]]
    others = [other for other in neighbours if other.cells != row.cells]  # or it is a repeat
    cells = enumerate(row.cells)
    own = [cell for column, cell in cells if all(cell != cell_at(each, column) for each in others)]
    roles = set(map(role, own)) - {None}
    return len(roles), 0 if roles else sum(map(bool, row.cells))


def _text_rows(source: str, lines: list[str], delimiter: str) -> list[Row]:
    with suppress(InputError):
        return delimited_rows(source, lines, delimiter, False)[0]
    return list(_one_by_one(source, lines, delimiter))


def _one_by_one(source: str, lines: list[str], delimiter: str) -> Iterator[Row]:
    """One unclosed quote must not lose the rows below it, nor break those that wrap."""
    start = 0
    while start < len(lines):
        end = _end_of_row(lines, start)
        try:
            rows = delimited_rows(source, lines[start:end], delimiter, False)[0]
        except InputError:
            end = start + 1
            rows = [Row(1, [lines[start].strip()])]
        yield from (row._replace(line=row.line + start) for row in rows)
        start = end


def _end_of_row(lines: list[str], start: int) -> int:
    """Where its quotes pair up; or else after its first line."""
    quotes = 0
    for end, line in enumerate(lines[start : start + MOST_WRAPPED_LINES], start + 1):
        quotes += line.count('"')
        if quotes % 2 == 0:
            return end
    return start + 1
