"""When each response was given, in every way in which a column of times can be read."""

import re
from collections.abc import Sequence

from expfam_cvx._support.warning import muted_libraries

MOST_CHARACTERS = 80
"""More than any way to write a date and a time."""

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")
_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d|[a-z]{3}.*\b\d{4}\b", re.IGNORECASE)
_ZONE_NAME = re.compile(r" (?![AP]M$|UTC$|GMT$)[A-Z]{2,5}$")
"""Such as IST, which is the name of several."""


def is_timestamp(cell: str) -> bool:
    return len(cell) <= MOST_CHARACTERS and bool(_DATE.search(cell) and re.search(r"\d:\d\d", cell))


def has_date(cell: str) -> bool:
    return len(cell) <= MOST_CHARACTERS and bool(_DATE.search(cell))


def readings(cells: Sequence[str], column: Sequence[str]) -> list[list[float]]:
    """The cells as numbers that grow with time, for each order of day and month `column` allows.

    There are none if a cell cannot be read.
    """
    if all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in cells):
        return [list(map(float, cells))]
    zones = {"".join(_ZONE_NAME.findall(cell)) for cell in cells}
    if len(zones) > 1 or not all(map(has_date, cells)):
        return []
    dates = [found for cell in column if (found := _DAY_AND_MONTH.match(cell))]
    may_be_first = {
        "day": all(int(date[3]) <= 12 for date in dates),
        "month": all(int(date[1]) <= 12 and date[2] != "." for date in dates),
    }
    try:
        return [
            [_seconds(cell, first == "day") for cell in cells]
            for first in may_be_first
            if may_be_first[first]
        ]
    except (ValueError, OverflowError):
        return []


def _seconds(cell: str, is_day_first: bool) -> float:
    import pandas as pd  # slow to import, and only a second attempt needs it

    text = re.sub(r"(?:GMT|UTC)(?=[-+])", "", _ZONE_NAME.sub("", cell))  # pandas inverts GMT+1
    is_day_first &= bool(_DAY_AND_MONTH.match(cell))  # it would swap those after a year too
    with muted_libraries():
        return pd.to_datetime(text, dayfirst=is_day_first, utc=True).timestamp()
