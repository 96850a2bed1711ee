"""From a path or a name to a table, whatever the format."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from expfam_cvx._support.inputs import check_count, listing
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.classics import CLASSICS, classic_table
from expfam_cvx.io.tables.content import read_bytes, text_lines
from expfam_cvx.io.tables.delimited import delimited_rows
from expfam_cvx.io.tables.layout import arrange
from expfam_cvx.io.tables.libsvm import libsvm_table, looks_like_libsvm
from expfam_cvx.io.tables.table import Table, option
from expfam_cvx.io.tables.workbooks import workbook_rows
from expfam_cvx.problem.preprocessing import plain_name

_FORMATS = ("text", "csv", "tsv", "xlsx", "libsvm")


def open_table(
    source: str | os.PathLike[str],
    format: str | None,
    delimiter: str | None,
    header: bool | None,
    encoding: str | None,
    sheet: str | int | None,
    skip_rows: int | None,
    expected: Sequence[str],
) -> Table:
    """The table in `source`. The content decides, not the extension."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a path or a name, not a {type(source).__name__}.")
    if format not in (None, *_FORMATS):
        raise InputError(f"{option('format')} must be one of {listing(_FORMATS)}, not {format!r}.")
    if not isinstance(header, bool | None):  # in pandas, header=0 means the opposite of False
        raise InputError(f"header must be True, False or None, not {header!r}.")
    for setting, value in (("delimiter", delimiter), ("encoding", encoding)):
        if not isinstance(value, str | None):
            raise InputError(f"{setting} must be text, not {value!r}.")
    if skip_rows is not None:
        check_count(option("skip_rows"), skip_rows, least=0)
    path = None if source == "-" else Path(os.path.expanduser(source))
    name = "standard input" if path is None else os.fspath(source)
    if path and not os.path.isfile(path):
        if (classic := re.sub("[ _]", "-", plain_name(name))) in CLASSICS:
            return classic_table(classic)
        if not os.path.exists(path):
            raise InputError(f"There is no file {name}. Built-in data sets: {listing(CLASSICS)}.")
    data = read_bytes(name, path)
    if format == "xlsx" or (format is None and data.startswith(b"PK\x03\x04")):
        rows, delimiter = workbook_rows(name, data, sheet, skip_rows or 0), None
    else:
        lines = text_lines(name, data, encoding, skip_rows or 0)
        if format == "libsvm" or (not (format or delimiter) and looks_like_libsvm(lines)):
            return libsvm_table(name, lines)
        delimiter = delimiter or ("\t" if format == "tsv" else None)
        rows, delimiter = delimited_rows(name, lines, delimiter)
    titles = skip_rows is None
    return arrange(name, rows, header=header, titles=titles, expected=expected, delimiter=delimiter)
