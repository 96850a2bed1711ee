"""Find the table among a file's rows: its titles, its header and its width."""

from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.missing import is_missing_number
from expfam_cvx.io.tables.numerals import is_number
from expfam_cvx.io.tables.table import Table, option
from expfam_cvx.problem.preprocessing import plain_name

SAMPLE = 500  # this many rows settle a file's shape
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


class Row(NamedTuple):
    """The cells of a line that is not blank, without their outer spaces."""

    line: int
    cells: list[str]
    text: str = ""
    """As it stands in a text file, with its quotes."""

    @property
    def reach(self) -> int:
        """The number of cells up to the last one that is filled."""
        return next(n for n in range(len(self.cells), 0, -1) if self.cells[n - 1])


def arrange(
    source: str,
    rows: list[Row],
    *,
    header: bool | None,
    titles: bool,
    expected: Sequence[str],
    delimiter: str | None,
) -> Table:
    """The table in `rows`, below any `titles`. A row with the `expected` names is a header."""
    if not rows:
        raise InputError(f"{source} has no data.")
    top = _first_table_row(rows, delimiter) if titles else 0
    above, rows = rows[:top], rows[top:]
    found = set(map(plain_name, rows[0].cells))
    is_expected = bool(expected) and found.issuperset(map(plain_name, expected))
    has_numbers = any(map(is_number, rows[0].cells)) and not is_expected
    if header is not False and above and has_numbers:
        rows = _commented_header(above[-1], rows[0]) + rows
    if header is None:
        header = is_expected or _starts_with_header(source, rows)
    # Only a row of names shows that the rows above it are titles.
    lost = [row for row in above if not row.cells[0].startswith("#")]
    if lost and (has_numbers or not header):
        raise InputError(
            f"{source}, line {lost[-1].line} does not fit the {rows[0].reach} columns below it: "
            f"it has {listing(lost[-1].cells[: lost[-1].reach])}. Correct it, set "
            f"{option('skip_rows')} to {lost[-1].line} if it is a title, "
            f"or set {option('delimiter')} if the columns are split wrongly."
        )
    body = rows[1:] if header else rows
    if not body:
        raise InputError(f"{source} has a header, on line {rows[0].line}, but no data below it.")
    width = _checked_width(source, rows, delimiter)
    for cell in body[-1].cells:
        if plain_name(cell) in _SUMMARIES and not any(cell in row.cells for row in body[:-1]):
            warn(f"{source}, line {body[-1].line} says {cell!r}. Delete it if it is not data.")
    columns = list(zip(*(row.cells[:width] for row in rows), strict=True))
    if header or not expected:  # a model matches a file with no header by position
        columns = [column for column in columns if any(column)]
    names = [
        (header and " ".join(column[0].split())) or f"column {number}"
        for number, column in enumerate(columns, 1)
    ]
    cells = [column[1:] for column in columns] if header else columns
    return Table(source, names, cells, [row.line for row in body], header, delimiter)


def _first_table_row(rows: list[Row], delimiter: str | None) -> int:
    """Skip the comments and the rows of another shape that stand above the table."""
    openings = ((delimiter or ",").join(row.cells[:2]) for row in rows)
    start = next((at for at, opening in enumerate(openings) if not opening.startswith("# ")), 0)
    sample = rows[start : start + SAMPLE][::-1]  # in a tie, the lower row is the typical one
    reach, length = mode(row.reach for row in sample), mode(len(row.cells) for row in sample)
    filled = mode(sum(map(bool, row.cells)) for row in sample)
    fitting = [
        at
        for at, row in enumerate(rows[start : start + SAMPLE], start)
        if reach <= len(row.cells)
        and row.reach <= length
        and 2 * sum(map(bool, row.cells)) > filled
    ]
    top = fitting[0] if fitting else start
    numeric = _numeric_columns(sample)
    # A title can have the table's shape by chance. Then a blank line and a header follow it.
    pair = rows[top : top + 2]
    is_set_apart = pair[-1].line > pair[0].line + 1 and top + 1 in fitting
    if is_set_apart and numeric and not any(_has_number(row, numeric) for row in pair):
        return top + 1
    return top


def _commented_header(comment: Row, below: Row) -> list[Row]:
    """The header in a comment such as `# x y label`, which is how NumPy writes one, if any."""
    names = comment.cells[1:] if comment.cells[0] == "#" else comment.cells
    fits = comment.cells[0].startswith("#") and len(names) == len(below.cells) > 1
    return [Row(comment.line, names)] if fits and not any(map(is_number, names)) else []


def _numeric_columns(rows: list[Row]) -> set[int]:
    counts = Counter(at for row in rows for at, cell in enumerate(row.cells) if is_number(cell))
    return {at for at, count in counts.items() if 2 * count >= len(rows)}


def _has_number(row: Row, columns: set[int]) -> bool:
    return any(is_number(cell) for at, cell in enumerate(row.cells) if at in columns)


def _starts_with_header(source: str, rows: list[Row]) -> bool:
    """Whether the first row holds names. If it has marks of both names and data, ask."""
    first, body = rows[0], rows[1:SAMPLE]
    if not body:
        return not any(map(is_number, first.cells))
    numeric = _numeric_columns(body)
    like_data = _has_number(first, numeric)
    like_name = None
    for at, cell in enumerate(first.cells):
        below = Counter(row.cells[at] for row in body if at < len(row.cells))
        if not cell or is_number(cell) or (like_data and is_missing_number(cell)):
            continue
        if cell in below and at not in numeric:
            like_data |= not any(row.cells == first.cells for row in body) or not numeric
        elif at in numeric or (len(body) >= 4 and min(below.values(), default=0) > 1):
            like_name = like_name or f"column {at + 1} has {cell!r}, unlike the cells below it"
    filled = [cell for cell in first.cells if cell]
    if len(filled) > 2 and filled == [str(n) for n in range(len(filled))]:
        like_name = "its cells count up from 0"
    if like_data != bool(like_name):
        return not like_data
    raise InputError(
        f"{source}, line {first.line} may be a header or data: "
        f"{like_name or 'it is text, like the lines below it'}. "
        "Say which with header=True (--header) or header=False (--no-header)."
        + (f" If it has several cells, set {option('delimiter')}." if first.reach == 1 else "")
    )


def _checked_width(source: str, rows: list[Row], delimiter: str | None) -> int:
    """The table's width, which every row must have, apart from empty cells at its end."""
    width = max(rows[0].reach, mode(row.reach for row in rows[:SAMPLE]))
    for row in rows:
        if len(row.cells) < width or row.reach > width:
            count = max(row.reach, min(len(row.cells), width))
            advice = f", or set {option('delimiter')}" if delimiter else ""
            raise InputError(
                f"{source}, line {row.line} has {counted(count, 'cell')}, but the table "
                f"has {width} columns: {listing(row.cells[:count])}. Correct or delete it{advice}."
            )
    return width
