"""What counts as a missing cell."""

import re

_SPREADSHEET_ERROR = re.compile(
    r"#(?:N/[ABD]|NV|NAME\?|GETTING_DATA|Н/Д|[¡¿]?[A-ZÀ-ÞА-Я]{3,}(?:/0)?[!?])|Err:\d{3}"
)
"""#N/A, #DIV/0!, #VALUE! and the rest, in Excel's main languages and in LibreOffice."""
_UNKNOWN = {"?", "na", "n/a", "#n/a", "nan", "<na>", "null"}
_NO_NUMBER = {*_UNKNOWN, "none", "-", "."}


def is_void(cell: str) -> bool:
    """Missing in any column: a blank, or a spreadsheet's error."""
    return not cell or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_unknown(cell: str) -> bool:
    """Missing among text, once the user has said that cells are missing. Else NA may be a name."""
    return is_void(cell) or cell.casefold() in _UNKNOWN


def is_missing_number(cell: str) -> bool:
    """Missing among numbers. Among text, `none` and `-` are common categories."""
    return is_void(cell) or cell.casefold() in _NO_NUMBER
