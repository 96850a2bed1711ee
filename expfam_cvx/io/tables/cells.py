"""What a cell says: a number as people type it, or that its value is missing.

A number has a decimal point or a comma, and perhaps grouped digits.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.problem.preprocessing import category_of

BITS = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0}
"""The spellings of a truth value, in lower case."""


class Stored(str):
    """A spreadsheet's number, which has a decimal point whatever its author's language."""


class Unsaved(str):
    """A spreadsheet's formula, whose value the file does not hold."""


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f\u2009]\d{{3}})+"
    return re.compile(
        rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d+|\.)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?", re.ASCII
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}−", ".-", f"{group} '’\u00a0\u202f\u2009")
    for decimal, group in (".,", ",.")
}


def to_number(cell: str, decimal: str) -> float:
    """The float nearest to `cell`, or NaN if it is not a number with this decimal mark."""
    if isinstance(cell, Stored):
        return float(cell)
    if not _PATTERNS[decimal].fullmatch(cell):
        return math.nan
    return float(cell.translate(_TO_PYTHON[decimal]))


def to_numbers(cells: Sequence[str], decimal: str) -> Floats:
    """`to_number` of each cell. True and False count too, unless other numbers than bits occur."""
    if decimal == "." and re.fullmatch(r"[-+.0-9eE]*", "".join(cells)):  # as Python spells them
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
    values = np.array([to_number(cell, decimal) for cell in cells])
    if np.isnan(values).any() and np.isin(values[~np.isnan(values)], (0, 1)).all():
        pairs = zip(cells, values.tolist(), strict=True)
        return np.array([BITS.get(cell.casefold(), value) for cell, value in pairs])
    return values


def decimal_marks(cell: str) -> str:
    """The decimal marks with which `cell` is a number: both for 12 and 1,234, none for text."""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    return bool(decimal_marks(cell))


def is_numeric(cell: str) -> bool:
    """Whether `cell` is a number, True or False."""
    return is_number(cell) or cell.casefold() in BITS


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
