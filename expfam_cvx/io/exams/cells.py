"""Numbers as students write them. A cell is parsed, and never executed."""

import math
import re

from expfam_cvx.analysis.verify.typed import read_number
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.numerals import Stored

MOST_CHARACTERS = 400
LARGEST = 1e12

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d+[-/. ]+[a-z]{3}.*|[a-z]{3}-\d+|\d+[/.]\d+[/.]\d+")
_SPELLINGS = str.maketrans("−–⁄·×", "--/**")
_VULGAR = dict(
    zip("½⅓⅔¼¾⅕⅙⅛", ("1/2", "1/3", "2/3", "1/4", "3/4", "1/5", "1/6", "1/8"), strict=True)
)


def numbers_in(cell: str, count: int | None) -> tuple[list[float], bool]:
    """The `count` numbers of a cell, or any count if None; and whether one of them is a decimal."""
    if len(cell) > MOST_CHARACTERS:
        raise InputError(f"has {len(cell):,} characters, too many for an answer")
    text = _plain(cell)
    if _DATE.fullmatch(text):
        raise InputError(f"is the date {cell!r}, as a spreadsheet makes of a fraction")
    words = [text] if count == 1 or isinstance(cell, Stored) else _words(text, count)
    if count not in (None, len(words)):
        raise InputError(f"needs {count} numbers, but {cell!r:.60} has {len(words)}")
    values = [_number(word) for word in words]
    if not values or not all(abs(value) < LARGEST for value in values):
        raise InputError(f"is {cell!r:.60}, which is not written like 2, -0.5, 2/3 or 1/(2√2)")
    return values, any(re.search("[.,e]", word) for word in words)


def _plain(cell: str) -> str:
    """Without a leading name such as "b =", or a spreadsheet's apostrophe, and in one spelling."""
    text = " ".join(cell.casefold().translate(_SPELLINGS).replace("sqrt", "√").split())
    text = re.sub(r"^'|^[^\W\d]\w* ?= ?", "", text)
    text = re.sub(f"(?<!\\d)[{''.join(_VULGAR)}](?!\\d)", lambda found: _VULGAR[found[0]], text)
    return re.sub(r"(?<=[-+/*√(]) | (?=[/*)])", "", text)


def _words(text: str, count: int | None) -> list[str]:
    """Commas part the numbers, unless semicolons or spaces alone give the right count."""
    if bracketed := re.fullmatch(r"[(\[{](.*)[)\]}]", text):
        text = bracketed[1]
    spaced = [word.rstrip(",") for word in re.findall(r"[^; ]+", text) if word != ","]
    return spaced if len(spaced) == count else re.findall(r"[^,; ]+", text)


def _number(word: str) -> float:
    """NaN if it is none. No answer reaches a thousand, so a comma is always a decimal mark."""
    try:
        return read_number("", word.replace(",", "."))
    except InputError:
        return math.nan
