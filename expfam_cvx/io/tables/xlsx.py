"""The rows of a sheet of an Excel workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from expfam_cvx._support.inputs import listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.warning import muted_libraries
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.io.tables.cells import Stored, Unsaved, is_number
from expfam_cvx.io.tables.decoding import check_zipped_size
from expfam_cvx.io.tables.headers import Row
from expfam_cvx.io.tables.table import option, position_of

_PADDED_CELL_BYTES = 24
"""Roughly, for the pointers to an empty cell in a padded row and in the columns made from it."""
_FORMAT_TOKEN = r'0|\\.|"[^"]*"|[- ]'
"""Of a format that pads a number with zeros, such as 00000, 000-000 or "S"0000."""


def workbook_rows(
    source: str, data: bytes, sheet: str | int | None, skip_rows: int, as_typed: bool = False
) -> list[Row]:
    """The rows of the named sheet, or of the only visible sheet that has numbers.

    `as_typed` reads the file twice, for the zeros that a format shows and for `Unsaved` formulas.
    """
    sheets = _read_sheets(source, data, visible_only=sheet is None, as_typed=as_typed)
    names = list(sheets)
    if sheet is None:
        filled = [name for name in names if sheets[name]]
        numeric = [n for n in filled if any(any(map(is_number, row.cells)) for row in sheets[n])]
        choices = numeric or filled
        if len(choices) > 1:
            raise InputError(
                f"{source} has several sheets: {listing(choices)}. "
                f"Choose one with {option('sheet')}."
            )
        rows = sheets[choices[0]] if choices else []
    elif (at := position_of(sheet, names)) is not None:
        rows = sheets[names[at]]
    else:
        raise InputError(f"{source} has no sheet {sheet!r}. Its sheets are {listing(names)}.")
    width = max((row.reach for row in rows), default=0)
    require_memory(
        _PADDED_CELL_BYTES * width * len(rows),
        source,
        "Delete the cells that lie outside its table.",
    )
    padding = [""] * width
    return [Row(row.line, (row.cells + padding)[:width]) for row in rows if row.line > skip_rows]


def _read_sheets(
    source: str, data: bytes, visible_only: bool, as_typed: bool
) -> dict[str, list[Row]]:
    import openpyxl  # slow to import, and most files do not need it

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_zipped_size(source, archive)
            is_calculated = not as_typed or _is_calculated(archive)
        with muted_libraries():  # openpyxl warns of the styles and drawings that it passes over
            formulas = openpyxl.load_workbook(io.BytesIO(data), True) if as_typed else None
            for page in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
                if page.sheet_state == "visible" or not visible_only:
                    page.reset_dimensions()  # some programs record a size that is too small
                    if formulas is None:
                        rows: Any = (list(map(_cell_text, values)) for values in page.values)
                    else:
                        rows = _typed_rows(page, formulas[page.title], is_calculated)
                    sheets[page.title] = [Row(*row) for row in enumerate(rows, 1) if any(row[1])]
    except TooLargeError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the zip and XML readers
        raise InputError(
            f"{source} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    return sheets


def _is_calculated(archive: zipfile.ZipFile) -> bool:
    """A program that cannot calculate saves 0 or nothing, and asks the next one to do it."""
    books = (name for name in archive.namelist() if name.endswith("workbook.xml"))
    return not any(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name)) for name in books)


def _typed_rows(page: Any, formulas: Any, is_calculated: bool) -> Iterator[list[str]]:
    formulas.reset_dimensions()
    for saved, typed in zip(page.rows, formulas.rows, strict=True):
        yield [_typed_text(*cells, is_calculated) for cells in zip(saved, typed, strict=True)]


def _typed_text(saved: Any, typed: Any, is_calculated: bool) -> str:
    is_absent = saved.value is None and saved.data_type != "str"  # that one is the value ""
    if typed.data_type == "f" and (is_absent or (saved.value == 0 and not is_calculated)):
        return Unsaved(getattr(typed.value, "text", typed.value))  # an array formula is an object
    if type(saved.value) is int and saved.value >= 0:
        return _padded(saved.value, saved.number_format)
    return _cell_text(saved.value)


def _padded(number: int, number_format: str) -> str:
    tokens = re.findall(_FORMAT_TOKEN, number_format)
    places = tokens.count("0")
    if "".join(tokens) != number_format or places < 2 or len(str(number)) > places:
        return Stored(number)
    digits = iter(str(number).zfill(places))
    text = "".join(next(digits) if token == "0" else token.strip('\\"') for token in tokens)
    return Stored(text) if text.isdecimal() else text


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Stored(value)
    return "" if value is None else str(value).strip()
