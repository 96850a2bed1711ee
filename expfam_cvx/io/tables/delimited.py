"""Split text into cells, and find the delimiter that does it best."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.layout import SAMPLE, Row
from expfam_cvx.io.tables.numerals import is_number
from expfam_cvx.io.tables.table import option

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def delimited_rows(source: str, lines: list[str], delimiter: str | None) -> tuple[list[Row], str]:
    """The rows of delimited text, and the delimiter. A space stands for any run of blanks."""
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?[ ,;]*\n', lines[0])):  # Excel's own hint
        lines, delimiter = ["\n", *lines[1:]], delimiter or hint[1]
    if delimiter is None:
        uncommented = [line for line in lines if not line.startswith("# ")]
        delimiter = max("\t;|, ", key=lambda candidate: _fit(uncommented, candidate))
    delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(
            f"{option('delimiter')} must be one character, 'tab' or 'space', not {delimiter!r}."
        )
    return list(_split(source, lines, delimiter)), delimiter


def _split(source: str, lines: list[str], delimiter: str) -> Iterator[Row]:
    blanked = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(
        blanked if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )
    line = 1
    try:
        for cells in reader:
            # A cell may wrap, but one that takes in whole rows has lost its closing quote.
            if reader.line_num > line and any(
                "\n" in cell.strip() and cell.count(delimiter) >= max(len(cells) - 1, 1)
                for cell in cells
            ):
                raise csv.Error
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{source}, line {line} has a cell that does not end. Look for an unclosed quote."
        ) from None


def _fit(lines: list[str], delimiter: str) -> tuple[int, float]:
    """How well a delimiter splits: the rows of one length, then the share of numeric cells."""
    rows: list[Row] = []
    with suppress(InputError):  # judge by the rows so far; the full reading reports the fault
        rows.extend(islice(_split("", lines, delimiter), SAMPLE))
    lengths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if 2 * lengths.total() < len(rows) or not lengths:
        return 0, 0.0
    reaches = Counter(row.reach for row in rows if row.reach > 1)  # blind to trailing delimiters
    cells = [cell for row in rows for cell in row.cells if cell]
    return max((lengths | reaches).values()), sum(map(is_number, cells)) / len(cells)
