"""What counts as a missing cell."""

import re

from expfam_cvx.io.tables.numerals import is_numeric
from expfam_cvx.problem.preprocessing import category_of

_SPREADSHEET_ERROR = re.compile(
    r"#(?:N/[ABD]|NV|NAME\?|GETTING_DATA|Н/Д|[¡¿]?[A-ZÀ-ÞА-Я]{3,}(?:/0)?[!?])|Err:\d{3}"
)
"""#N/A, #DIV/0!, #VALUE! and the rest, in Excel's main languages and in LibreOffice."""
_NEVER_NAMES = {"?", "??", "???", "nan", "nat", "<na>", "#n/a", "\\n", "(null)"}
_RARELY_NAMES = {"na", "n/a", "n.a.", "n.a", "n.d.", "null"}
_DASHES = {"-", "--", "---", "–", "—", "."}
_NO_NUMBER = {*_NEVER_NAMES, *_RARELY_NAMES, *_DASHES, "none"}


class Quoted(str):
    """A cell that its writer marked as text, so that it is not missing whatever it says."""


def is_void(cell: str) -> bool:
    """Missing in any column: a blank, or a spreadsheet's error."""
    return not cell or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_missing_number(cell: str) -> bool:
    """Missing among numbers. Among text, some of these are names."""
    return is_void(cell) or cell.casefold() in _NO_NUMBER


def missing_categories(cells: set[str]) -> set[str]:
    """Which of a column's distinct cells are missing, if the column holds classes or categories."""
    marks = {cell for cell in cells if is_missing_number(cell) and not isinstance(cell, Quoted)}
    values = cells - marks
    if values and all(map(is_numeric, values)):
        return marks
    missing = {mark for mark in marks if is_void(mark) or mark.casefold() in _NEVER_NAMES}
    n_names = len(set(map(category_of, cells - missing)))
    if n_names <= 2:  # the column would be constant, so NA is the other name
        return missing
    has_words = any(letter.isalpha() for value in values for letter in value)
    likely = _RARELY_NAMES | _DASHES if has_words else _RARELY_NAMES  # beside +, a dash is a sign
    return missing | {mark for mark in marks if mark.casefold() in likely}
