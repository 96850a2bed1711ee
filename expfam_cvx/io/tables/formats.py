"""From a path or a name to a table: tell the format by the content, and call its reader."""

import codecs
import io
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from expfam_cvx._support.inputs import check_count, listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.arff import arff_table, looks_like_arff
from expfam_cvx.io.tables.classics import CLASSICS, classic_table
from expfam_cvx.io.tables.decoding import ZIP_SIGNATURE, read_bytes, text_lines, unpacked
from expfam_cvx.io.tables.delimited import delimited_rows, with_na_told_apart, without_row_names
from expfam_cvx.io.tables.headers import Row, arrange
from expfam_cvx.io.tables.libsvm import libsvm_table, looks_like_libsvm
from expfam_cvx.io.tables.mat_and_npz import variables_table
from expfam_cvx.io.tables.table import Table, option
from expfam_cvx.io.tables.xlsx import workbook_rows
from expfam_cvx.problem.preprocessing import plain_name

_FORMATS = ("text", "csv", "tsv", "xlsx", "libsvm", "arff", "mat", "npz", "npy")
_TEXT_GROWTH = 20
"""Bytes held for each byte read, since every cell becomes a string."""

_UNPACK = "Unpack it and give the data file inside, or save the table as xlsx or CSV."
_RESAVE = "Save it as xlsx or CSV."
_AS_V7 = "Save it again with the flag -v7."
_DOWNLOAD = "Download the raw data file itself."
_PANDAS = "Load it with pandas.read_{}, and pass the frame or save it as CSV."
_FROM_R = "In R, write it out with write.csv(table, 'data.csv', row.names = FALSE)."

_NOT_READ = {
    # Binary files in which tables often come. Any other is refused as not being text.
    rb"\xd0\xcf\x11\xe0": ("an old Excel workbook (xls), or one with a password", _RESAVE),
    rb"MATLAB 7\.3": ("a MATLAB 7.3 file, which is HDF5", _AS_V7),
    rb"PAR1[\0-\x1f]": ("a Parquet file", _PANDAS.format("parquet")),
    rb"RD[ABX][23]\n|X\n\0\0\0|A\n[23]\n\d{6}\n": ("an R data file (RData or RDS)", _FROM_R),
    rb"\x80[\x02-\x05]": ("a Python pickle, which could run code", "Save it as CSV or npz."),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": ("a Stata file", _PANDAS.format("stata")),
    rb"SQLite format 3\0": ("an SQLite database", _PANDAS.format("sql")),
    rb".{257}ustar[\0 ]": ("a tar archive", _UNPACK),
    # Files that can pass for text, and would then be split into cells that mean nothing.
    rb"Octave-1-|# Created by Octave.*\n# name: .*\n# name: ": ("in Octave's own format", _AS_V7),
    rb"%%MatrixMarket": ("a Matrix Market file", "Load it with scipy.io.mmread, and pass that."),
    rb"\x1f\x9d": ("compressed with Unix compress (.Z)", "Unpack it with gunzip."),
    rb"%PDF-|\{\\rtf": ("a PDF or RTF document", "Save its table as plain text."),
    rb"version https://git-lfs": ("a Git LFS pointer", _DOWNLOAD),
    rb"\s*(?i:<!doctype html|<html|<table)": ("a web page (HTML)", _DOWNLOAD),
    rb"\s*<\?xml": ("an XML document", _PANDAS.format("xml")),
    rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[': ("a JSON file", _PANDAS.format("json")),
}
"""By how it begins: what a file is, and the way out."""
_OPENING_BYTES = 2**20
"""How far those patterns look. Only Octave's second variable lies beyond the first few."""
_FIRST_MEMBER_BYTES = 200
"""A zip archive names its first member within so many, unless that name is very long."""


@dataclass(frozen=True)
class Spelling:
    """How a file is written. What is None is found from the file."""

    format: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    skip_rows: int | None = None
    variables: str | Iterable[str] | None = None
    verbatim: bool = False
    lists_labels: bool = False
    """Spaces between words then do not separate cells, and only R's header is found by looks."""

    def __post_init__(self) -> None:
        if self.format not in (None, *_FORMATS):
            raise InputError(
                f"{option('format')} must be one of {listing(_FORMATS)}, not {self.format!r}."
            )
        if not isinstance(self.header, bool | None):  # in pandas, 0 means the opposite of False
            raise InputError(f"header must be True, False or None, not {self.header!r}.")
        if not isinstance(self.verbatim, bool):
            raise InputError(f"verbatim must be True or False, not {self.verbatim!r}.")
        for setting, value in (("delimiter", self.delimiter), ("encoding", self.encoding)):
            if not isinstance(value, str | None):
                raise InputError(f"{setting} must be text, not {value!r}.")
        if not isinstance(self.variables, Iterable | None):
            raise InputError(f"variables must be names, not {self.variables!r}.")
        if self.skip_rows is not None:
            check_count(option("skip_rows"), self.skip_rows, least=0)


def open_table(
    source: str | os.PathLike[str], spelling: Spelling, expected: Sequence[str] = ()
) -> Table:
    """The table in `source`. The content decides, not the extension."""
    return replace(_table(source, spelling, expected), verbatim=spelling.verbatim)


def _table(source: str | os.PathLike[str], spelling: Spelling, expected: Sequence[str]) -> Table:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a path or a name, not a {type(source).__name__}.")
    path = None if source == "-" else Path(os.path.expanduser(source))
    name = "standard input" if path is None else os.fspath(source)
    if path and not os.path.isfile(path):
        classic = re.sub("[ _]", "-", plain_name(name))
        if classic in CLASSICS:
            return classic_table(classic)
        if not os.path.exists(path):
            raise InputError(f"There is no file {name}. Built-in data sets: {listing(CLASSICS)}.")

    data = unpacked(name, read_bytes(name, path))
    format = spelling.format or _binary_format(name, data)
    if format in ("mat", "npz", "npy"):
        return _arrays_table(name, data, format, spelling)
    if spelling.variables is not None:
        raise InputError(f"{option('variables')} is for mat and npz files, and {name} is neither.")
    if format == "xlsx":
        rows = workbook_rows(name, data, spelling.sheet, spelling.skip_rows or 0)
        return _arranged(name, rows, replace(spelling, delimiter=None), expected)
    return _text_table(name, data, spelling, expected)


def _arrays_table(source: str, data: bytes, format: str, spelling: Spelling) -> Table:
    chosen = spelling.variables or ()
    names = chosen.split(",") if isinstance(chosen, str) else chosen
    table = variables_table(source, data, format, [str(name).strip() for name in names])
    return replace(table, has_header=False) if spelling.header is False else table


def _text_table(source: str, data: bytes, spelling: Spelling, expected: Sequence[str]) -> Table:
    require_memory(_TEXT_GROWTH * len(data), f"Reading {source}", "Use fewer rows or columns.")
    skipped = spelling.skip_rows or 0
    lines = text_lines(source, data, spelling.encoding, skipped)
    is_open = not (spelling.format or spelling.delimiter)
    if spelling.format == "arff" or (is_open and looks_like_arff(lines)):
        return arff_table(source, lines)
    if spelling.format == "libsvm" or (is_open and looks_like_libsvm(lines)):
        return libsvm_table(source, lines, skipped, is_training=not expected)

    delimiter = spelling.delimiter or ("\t" if spelling.format == "tsv" else None)
    rows, delimiter = delimited_rows(
        source, lines, delimiter, spelling.lists_labels, spelling.verbatim
    )
    spelling = replace(spelling, delimiter=delimiter)
    if not spelling.verbatim:
        rows = with_na_told_apart(source, rows, delimiter)
    if spelling.header is not False or spelling.lists_labels:
        has_header = bool(spelling.header or spelling.lists_labels)
        if bare := without_row_names(source, rows, delimiter, has_header):
            return _arranged(source, bare, replace(spelling, header=True), expected)
    return _arranged(source, rows, spelling, expected)


def _arranged(source: str, rows: list[Row], spelling: Spelling, expected: Sequence[str]) -> Table:
    return arrange(
        source,
        rows,
        header=spelling.header,
        titles=spelling.skip_rows is None,
        expected=expected,
        delimiter=spelling.delimiter,
        verbatim=spelling.verbatim,
    )


def _binary_format(source: str, data: bytes) -> str | None:
    """xlsx, mat or npz (which covers npy), or None for what may be text."""
    if data.startswith(ZIP_SIGNATURE):
        return _zipped_format(source, data)
    if data.startswith(b"\x93NUMPY"):
        return "npz"
    if data[124:128] in (b"\0\x01IM", b"\x01\0MI"):  # the version and byte order end the header
        return "mat"
    opening = data[:_OPENING_BYTES].removeprefix(codecs.BOM_UTF8)
    for pattern, (name, advice) in _NOT_READ.items():
        if re.match(pattern, opening, re.DOTALL):
            raise _refusal(source, name, advice)
    # Version 4 of MATLAB's format has no signature, but starts with a small 32-bit number.
    is_called_mat = ".mat" in source.lower()[-len(".mat.bz2") :]
    return "mat" if is_called_mat and b"\0" in data[:4] else None


def _zipped_format(source: str, data: bytes) -> str:
    members: list[str] = []
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        members = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if not members:  # it is damaged, which the likelier reader will say
        return "npz" if b".npy" in data[:_FIRST_MEMBER_BYTES] else "xlsx"
    if "model.json" in members:
        raise _refusal(source, "a saved model", "It goes to predict as MODEL, or to load.")
    if "content.xml" in members:
        raise _refusal(source, "an OpenDocument file, such as ods", _RESAVE)
    if all(member.endswith(".npy") for member in members):
        return "npz"
    if "[Content_Types].xml" in members:
        return "xlsx"
    raise _refusal(source, "a zip archive", _UNPACK)


def _refusal(source: str, name: str, advice: str) -> InputError:
    return InputError(f"{source} is {name}, and is not read as data. {advice}")
