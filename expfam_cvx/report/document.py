"""A report, apart from how it is rendered. Its text is plain, and is escaped on the way out."""

import numbers
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_HALF_EVEN, Decimal, localcontext
from functools import singledispatch
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from expfam_cvx._support.spelling import printable


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Sentence(Paragraph):
    """Words of our own, with formulas between dollar signs. Never a user's text."""

    def set_with(self, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
        parts = enumerate(self.text.split("$"))
        return "".join(formula(part) if at % 2 else words(part) for at, part in parts)


@dataclass(frozen=True)
class Meaning(Sentence):
    """A sentence that ends in a user's text."""

    ending: str

    def set_with(self, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
        return super().set_with(words, formula) + words(printable(self.ending))


@dataclass(frozen=True)
class Question(Paragraph):
    """One on a sheet, with room to answer it."""

    marks: str
    symbol: str
    """What the line for the answer starts with."""
    room: float
    """How much, where 1 suits a few lines of working."""


@dataclass(frozen=True)
class Math:
    """A formula in the notation of `Objective.primal_math`. Never a user's text."""

    text: str


class Formula(NamedTuple):
    """One that needs more than that notation can typeset, such as a fraction of two sums."""

    text: str
    latex: str


@dataclass(frozen=True)
class Cases:
    """A start such as "θ =", and its formulas, each with its condition. Never a user's text."""

    start: str
    cases: Sequence[tuple[Formula, str]]
    """A lone formula may have an empty condition."""


@dataclass(frozen=True)
class Facts:
    """Named values, one to a line."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """Named columns of raw values. Exports take all rows; renderings stop at `most_rows`."""

    columns: Mapping[str, Any]
    formats: Mapping[str, str] = field(default_factory=dict)
    """A format for the floats of any column in which six digits are not right."""
    most_rows: int | None = None
    exported: Mapping[str, Any] | None = None
    """What a program gets in place of `columns`, where it has other names and numbers."""

    def cells(self) -> list[list[str]]:
        """The rows that are shown, as text."""
        return [list(row) for row in zip(*map(self.column_cells, self.columns), strict=True)]

    def column_cells(self, name: str) -> list[str]:
        """What is shown of one column, as text."""
        values = self.columns[name][: self.most_rows]
        style = self.formats.get(name, ".6g")
        if is_array_of(values, np.floating):
            return [format(value, style) for value in (values + 0.0).tolist()]
        if is_array_of(values, np.integer, np.str_):
            return [printable(str(value)) for value in values.tolist()]
        return [cell_text(value, style) for value in values]

    def is_numeric(self, name: str) -> bool:
        kinds = set(map(type, self.columns[name][: self.most_rows])) - {type(None)}
        return all(issubclass(kind, numbers.Number) for kind in kinds) and bool not in kinds

    def omitted(self) -> str:
        """A line that counts the rows not shown, or nothing."""
        count = len(next(iter(self.columns.values())))
        if self.most_rows is None or count <= self.most_rows:
            return ""
        return f"... and {count - self.most_rows} more; --csv FILE or .to_frame() has them all."


@dataclass(frozen=True)
class Picture:
    """An image file beside the document, with a path of our own making, and what it shows."""

    path: str
    text: str


@dataclass(frozen=True)
class Page(Heading):
    """A title that starts a new page, where there are pages."""


Block = Heading | Paragraph | Math | Cases | Facts | Table | Picture
Document = Sequence[Block]


@singledispatch
def describe(result: object, **options: Any) -> Document:
    """The report of a result. Each kind registers its page, which `report.describe` loads."""
    return [Paragraph(repr(result))]


@singledispatch
def table_of(result: object) -> Mapping[str, Any]:
    """The columns of a result's main table, which is the last in its report."""
    *_, table = (block for block in describe(result) if isinstance(block, Table))
    return table.exported or table.columns


def free_name(name: str, taken: Container[str]) -> str:
    """A user's name for a column, padded so that it displaces none of ours."""
    while name in taken:
        name += " "
    return name


def cell_text(value: object, float_format: str = ".6g") -> str:
    """A value as one line of text. Arrays go in brackets, and None is a blank."""
    if isinstance(value, np.ndarray | list | tuple):
        return f"[{', '.join(cell_text(item, float_format) for item in value)}]"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return format(value + 0.0, float_format)
    if isinstance(value, Decimal):
        with localcontext(rounding=ROUND_HALF_EVEN):
            return format(value, float_format)
    return "" if value is None else printable(str(value))


def is_array_of(column: object, *kinds: type) -> TypeGuard[NDArray[Any]]:
    """Whether its cells are all of one of the `kinds`, so that none need be asked for its own."""
    return type(column) is np.ndarray and column.ndim == 1 and issubclass(column.dtype.type, kinds)
