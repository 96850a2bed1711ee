"""Tables out, as data frames and as CSV files that a spreadsheet shows as they were meant."""

import os
import re
import stat
from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.errors import InputError
from expfam_cvx.report.document import is_array_of

_BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel reads the file in the machine's own code page."""
_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?")
"""One that a spreadsheet shows as it is written. It keeps 15 digits, and no spare zeros."""
_NUMBER_OR_FRACTION = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\d+/\d+)")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATE_OR_AMOUNT = re.compile(
    rf"(?=.*\d)(?:[-\d/.,: ()%$€£¥]|{_MONTH}|(?<=\d)t(?=\d))+(?:[ap]m?)?", re.IGNORECASE
)
"""Such as 1-2, 3/4, SEPT2, 9:30 pm, 5% or (1)."""


class Verbatim(str):
    """A cell that another program must get back as it gave it, unless it would run as a formula."""


def to_frame(columns: Mapping[str, Collection[Any]]) -> Any:
    """A data frame of named columns, with their values as they are."""
    import pandas as pd  # only here, since printing a result must not load it

    _require_one_length(columns)
    return pd.DataFrame({name: list(column) for name, column in columns.items()})


def as_csv(columns: Mapping[str, Collection[Any]]) -> str:
    """The text of a file, with its byte order mark."""
    _require_one_length(columns)
    rows = [_cells(columns.keys()), *zip(*map(_cells, columns.values()), strict=True)]
    lines = (",".join(row) or '""' for row in rows)  # readers skip an empty line
    return _BYTE_ORDER_MARK + "".join(f"{line}\r\n" for line in lines)


def write_csv(columns: Mapping[str, Collection[Any]], path: str | os.PathLike[str]) -> None:
    text = as_csv(columns)
    with atomic_write(path) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a pipe leads to another program
            text = text.removeprefix(_BYTE_ORDER_MARK)
        file.write(text.encode(errors="backslashreplace"))


def _require_one_length(columns: Mapping[str, Collection[Any]]) -> None:
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length: they have {sorted(lengths)} rows.")


def _cells(column: Collection[Any]) -> list[str]:
    if is_array_of(column, np.float64, np.integer):  # a number needs no guard
        return ["" if text == "nan" else text for text in map(str, column.tolist())]
    if is_array_of(column, np.str_):  # labels repeat
        return list(map(cache(_cell), column.tolist()))
    return list(map(_cell, column))


def _cell(value: object) -> str:
    """The csv module would leave a tab or a semicolon unquoted, and spreadsheets split at those."""
    text = str(value)
    if isinstance(value, str | Fraction):
        text = _as_text(text, "" if isinstance(value, Verbatim) else "\t")
    if value is None or (text == "nan" and not isinstance(value, str)):
        return ""
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text


def _as_text(text: str, tab: str) -> str:
    """An apostrophe goes before a formula, and a tab before what else a spreadsheet would convert.

    It skips a space, but not a tab. `Fraction`, `float` and our own readers skip both.
    """
    if _PLAIN_NUMBER.fullmatch(text):
        return text
    if _NUMBER_OR_FRACTION.fullmatch(text):
        return tab + text
    # Where spreadsheets split CSV at semicolons or tabs, a cell starts after each of them too.
    text = re.sub(r'([;\t\r\n])(?=[\s"]*[-+=@])', r"\1'", text)
    if _FORMULA.match(text):
        return f"'{text}"
    return tab + text if _DATE_OR_AMOUNT.fullmatch(text) else text
