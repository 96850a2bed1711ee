"""Tables out, as data frames and as CSV files that are safe to open in a spreadsheet."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.errors import InputError

_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@＝＋－＠]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def to_frame(columns: Mapping[str, Collection[Any]]) -> Any:
    """A data frame of named columns, with their values as they are."""
    import pandas as pd  # only here, since printing a result must not load it

    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"The columns differ in length: they have {sorted(lengths)} rows.")
    return pd.DataFrame({name: list(column) for name, column in columns.items()})


def as_csv(columns: Mapping[str, Collection[Any]]) -> str:
    """Named columns, with an apostrophe before text that could run as a formula."""
    frame = to_frame({name: list(map(_inert, column)) for name, column in columns.items()})
    # With CRLF as the terminator, a cell that holds either character is quoted.
    return frame.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def write_csv(columns: Mapping[str, Collection[Any]], path: str | os.PathLike[str]) -> None:
    text = as_csv(columns)
    with atomic_write(path) as file:
        file.write(text.encode())


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    # Where spreadsheets split CSV at semicolons or tabs, a cell starts after each of them too.
    cell = re.sub(r'([;\t\r\n])(?=[\s"]*[-+=@])', r"\1'", cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell
