"""From a file's bytes to its rows: delimited text, Excel workbooks and LIBSVM."""

import csv
import io
import re
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.inputs import listing
from expfam_cvx.io.layout import SAMPLE, Row
from expfam_cvx.io.numerals import Stored, is_number
from expfam_cvx.io.table import Table, option
from expfam_cvx.limits import require_memory
from expfam_cvx.preprocessing import find_column

MAX_BYTES = 100_000_000
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def read_bytes(source: str, path: Path | None) -> bytes:
    """The content of `path`, or of standard input if there is none."""
    try:
        if path is None:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            _check_size(source, path.stat().st_size)
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)  # a pipe has no size to check beforehand
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    _check_size(source, len(data))
    return data


def text_lines(source: str, data: bytes, encoding: str | None, skip_rows: int) -> list[str]:
    """The lines of a text file. Skipped lines are left blank, so the rest keep their numbers."""
    try:
        text = data.decode(encoding) if encoding else _decode(data)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {source} with this {option('encoding')}: {error}.") from None
    if "\0" in text:
        raise InputError(
            f"{source} is not an xlsx workbook, nor text in UTF-8, UTF-16 or Windows-1252. "
            f"Save it as CSV or xlsx, or set {option('encoding')}."
        )
    lines = io.StringIO(text.lstrip("\ufeff").rstrip("\x1a"), newline=None).readlines()
    return ["\n" if at < skip_rows else line for at, line in enumerate(lines)]


def _decode(data: bytes) -> str:
    """Go by the byte order mark, else these encodings in turn. Statistics misjudge short files."""
    encodings = ["utf-8", "windows-1252", "latin-1"]
    return (data and UnicodeDammit(data, user_encodings=encodings).unicode_markup) or ""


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


def workbook_rows(source: str, data: bytes, sheet: str | int | None, skip_rows: int) -> list[Row]:
    """The rows of the named sheet, or of the only visible sheet that has numbers."""
    sheets = _read_sheets(source, data, visible_only=sheet is None)
    names = list(sheets)
    if sheet is None:
        filled = [name for name in names if sheets[name]]
        numeric = [n for n in filled if any(any(map(is_number, row.cells)) for row in sheets[n])]
        if len(choices := numeric or filled) > 1:
            raise InputError(
                f"{source} has several sheets: {listing(choices)}. "
                f"Choose one with {option('sheet')}."
            )
        rows = sheets[choices[0]] if choices else []
    elif isinstance(sheet, str) and (at := find_column(sheet, names)) is not None:
        rows = sheets[names[at]]
    elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        rows = sheets[names[int(sheet) - 1]]
    else:
        raise InputError(f"{source} has no sheet {sheet!r}. Its sheets are {listing(names)}.")
    width = max((row.reach for row in rows), default=0)
    require_memory(24 * width * len(rows), source, "Delete the cells that lie outside its table.")
    padding = [""] * width
    return [Row(line, (cells + padding)[:width]) for line, cells in rows if line > skip_rows]


def _read_sheets(source: str, data: bytes, visible_only: bool) -> dict[str, list[Row]]:
    import openpyxl  # slow to import, and most files do not need it

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(f"{source}, unzipped,", sum(part.file_size for part in archive.filelist))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            for page in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
                if page.sheet_state == "visible" or not visible_only:
                    page.reset_dimensions()  # some programs record a size that is too small
                    rows = (list(map(_cell_text, values)) for values in page.values)
                    sheets[page.title] = [Row(*row) for row in enumerate(rows, 1) if any(row[1])]
    except TooLargeError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the zip and XML readers
        raise InputError(
            f"{source} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Stored(value)
    return "" if value is None else str(value).strip()


def looks_like_libsvm(lines: list[str]) -> bool:
    """Whether the first line that holds more than a label goes on with index:value."""
    words = (line.partition("#")[0].split() for line in lines)
    first = next((line for line in words if len(line) > 1), ["", ""])
    return is_number(first[0]) and bool(re.fullmatch(r"(\d+|qid):[^:,;]+", first[1]))


def libsvm_table(source: str, lines: list[str]) -> Table:
    """The label, then a dense column `feature i` for each index: from 1, or from 0 if it occurs."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    numbers = [at for at, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    if not numbers:
        raise InputError(f"{source} has no data.")
    reached = 0

    class Counting(io.BytesIO):
        """The reader's errors give no line, so note the one that it has reached."""

        def __next__(self) -> bytes:
            nonlocal reached
            reached += 1
            return super().__next__()

    try:
        X, y = load_svmlight_file(Counting("".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{source}, line {reached} is not a number followed by index:value pairs in rising "
            f"order ({str(error).rstrip('.')}). Correct it, or set {option('format')}."
        ) from None
    size = 32 * X.shape[1] * (X.shape[0] + 100)  # a column costs something even with few rows
    require_memory(size, f"A dense copy of {source}", "Use fewer rows or features.")
    first = 0 if 0 in X.indices else 1
    names = ["label", *(f"feature {index}" for index in range(first, X.shape[1]))]
    return Table(source, names, [y, *X.toarray().T[first:]], numbers)


def _check_size(source: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TooLargeError(
            f"{source} is larger than the limit of {MAX_BYTES // 10**6} MB. "
            "Use fewer rows or columns, or load it yourself and pass arrays."
        )
