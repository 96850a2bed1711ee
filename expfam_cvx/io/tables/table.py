"""A file's columns, and their cells as numbers, categories or labels, with faults located."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, filterfalse, islice
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, Mask
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import SparseRows
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.cells import (
    Stored,
    decimal_marks,
    is_missing_number,
    is_number,
    is_numeric,
    is_void,
    missing_categories,
    to_number,
    to_numbers,
)
from expfam_cvx.problem.preprocessing import category_of, find_column

CELL_BYTES = 32
"""For an array of floats, a data frame, and a copy of each."""
COLUMN_CELLS = 100
"""Roughly what a column costs however few its rows are, in cells."""
EXACT_INTEGERS = 2**53
"""From here on, floats would merge whole numbers that differ."""
SAMPLE = 500
"""This many rows settle a file's shape."""
ENOUGH_ROWS = 8
"""Fewer are a hand-made example, whose few values show nothing."""
HAND_MADE = 16
"""Up to so many rows, a pattern such as 1, 2, 3 or a copy of the label may be there by design."""

ALL_TEXT = "all-text"
ALL_OTHERS = "all-others"
VERBATIM = "set verbatim=True (--verbatim)."
REAL_TARGETS = "Real targets need regression=True (--objective least-squares or epsilon-tube)."

_NOISE = re.compile(
    r"""
    \x1b\[[\d;]*m                           # a terminal's colours
    | [\0-\x20\u00ad\u200b-\u200f\u2060\ufeff]  # spaces, and characters without width
    | [\u0300-\u036f]                       # accents
    | ^b?['"`‘’“”„«»]+                      # quotes before, also those of Python's bytes
    | ['"`‘’“”«».,;:!?。]+$                  # quotes and stops after
    | (?<=[^\W\d_])[-_](?=[^\W\d_])         # what joins two words
    """,
    re.VERBOSE,
)


def option(name: str) -> str:
    """An option for a message, as Python and the command line spell it."""
    return f"{name} (--{name.replace('_', '-')})"


def position_of(key: str | int, names: Sequence[str]) -> int | None:
    """Where a column or a sheet is, by its name or else by its number from 1."""
    at = find_column(key, names) if isinstance(key, str) else None
    if at is None and str(key).strip().isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    return at


def dense_bytes(rows: int, columns: int) -> int:
    return CELL_BYTES * columns * (rows + COLUMN_CELLS)


class Block(NamedTuple):
    names: Sequence[str]
    rows: SparseRows


@dataclass(frozen=True)
class Table:
    """Named columns of text or of numbers, and the line of `source` that each row came from."""

    source: str
    names: Sequence[str]
    columns: Sequence[Sequence[str] | Floats]
    lines: Sequence[int]
    has_header: bool = True
    delimiter: str | None = None
    label_at: int | None = None
    """The column of labels, where the source itself says which that is."""
    lacks_label: bool = False
    """Whether the source itself says that it holds features only."""
    is_libsvm: bool = False
    verbatim: bool = False
    """Whether the user has said that each spelling, NA included, is a category of its own."""
    nominal: Collection[int] = ()
    """The columns of categories, where the source itself says which those are."""
    unit: str = "line"
    block: "Block | None" = None
    """Features that are not among the columns, since they are still sparse."""

    @property
    def is_gram(self) -> bool:
        """Whether it is LIBSVM's precomputed kernel."""
        names = self.block.names if self.block else self.names[1:]
        return self.is_libsvm and bool(names) and names[0].startswith("kernel")

    def find(self, column: str | int) -> int:
        """`position_of` a column, which must be there."""
        at = position_of(column, self.names)
        if at is not None:
            return at
        raise InputError(
            f"{self.source} has no column {column!r}. Its columns, numbered from 1 to "
            f"{len(self.names)}, are {listing(self.names)}."
        )

    def place(self, row: int, at: int) -> str:
        """Where a cell is, for a message."""
        name = "" if self.names[at] == f"column {at + 1}" else f" ({self.names[at]!r})"
        return f"{self.source}, {self.unit} {self.lines[row]}, column {at + 1}{name}"

    def without_block(self) -> "Table":
        """With a dense column for each sparse feature, after the label."""
        if self.block is None:
            return self
        names, rows = self.block
        way_out = "Use fewer rows or features, or no option that picks or changes columns."
        require_memory(
            dense_bytes(len(rows), len(names)), f"A dense copy of {self.source}", way_out
        )
        return replace(
            self,
            names=[*self.names[:1], *names, *self.names[1:]],
            columns=[*self.columns[:1], *rows.toarray().T, *self.columns[1:]],
            block=None,
        )

    def with_rows(self, is_kept: Mask) -> "Table":
        """Some of the rows, which keep their lines."""
        columns = [
            cells[is_kept] if isinstance(cells, np.ndarray) else list(compress(cells, is_kept))
            for cells in self.columns
        ]
        block = self.block and self.block._replace(rows=self.block.rows[is_kept])
        return replace(self, columns=columns, lines=[*compress(self.lines, is_kept)], block=block)

    def is_text(self, at: int) -> bool:
        """Whether a column holds words. A few of them among numbers are faults of their cells."""
        cells = self.columns[at]
        if at in self.nominal:
            return True
        if isinstance(cells, np.ndarray):
            return False
        filled = list(islice(filterfalse(is_missing_number, cells), SAMPLE))
        return 2 * sum(map(is_numeric, filled)) < len(filled)

    def example(self, at: int) -> str:
        """The first cell of a column of text that is a word."""
        cells = filterfalse(is_missing_number, map(str, self.columns[at]))
        return next(filterfalse(is_numeric, cells))

    def missing_numbers(self, at: int) -> Mask:
        """Which cells of a column of numbers are missing."""
        cells = self.columns[at]
        if isinstance(cells, np.ndarray):
            return np.isnan(cells)
        return _among(cells, set(filter(is_missing_number, set(cells))))

    def missing_categories(self, at: int, known: Collection[str] | None = None) -> Mask:
        """Which cells of a column of categories are missing. None that training knew is."""
        cells = self.columns[at]
        if isinstance(cells, np.ndarray):
            return np.isnan(cells)
        if known is not None:
            return _among(cells, set(filter(is_missing_number, set(cells) - set(known))))
        if self._is_verbatim(at):
            return _among(cells, set(filter(is_void, set(cells))))
        return _among(cells, missing_categories(set(cells)))

    def decimal_mark(self, positions: Collection[int]) -> str:
        """The decimal mark that these columns use. It is never guessed from a cell like 1,234."""
        columns = (self.columns[at] for at in positions)
        typed = [cells for cells in columns if not isinstance(cells, np.ndarray)]
        if self.delimiter != ";" and not any("," in "".join(cells) for cells in typed):
            return "."
        seen = self._spellings(positions)
        if "." in seen and "," in seen:
            raise InputError(
                f"{seen[','][1]}: {seen[','][0]!r} has a decimal comma, but {seen['.'][0]!r} "
                f"({seen['.'][1]}) has a decimal point. Use one decimal mark throughout."
            )
        mark = "," if "," in seen else "."
        doubt = seen.get("unsure." if mark == "," else "unsure,")
        if mark not in seen and self.delimiter == ";":  # where a point often groups thousands
            doubt = doubt or seen.get("unsure.")
        if doubt and "grouped" not in seen:
            cell, place = doubt
            raise InputError(
                f"{place}: {cell!r} may be {to_number(cell, '.'):g} or {to_number(cell, ','):g}. "
                f"Set {option('decimal')} to '.' for the first or to ',' for the second."
            )
        return mark

    def numbers(self, at: int, decimal: str, advice: str = "") -> Floats:
        """A column as finite numbers. `advice` is the way out if it was not meant to hold any."""
        cells = self.columns[at]
        values = cells if isinstance(cells, np.ndarray) else to_numbers(cells, decimal)
        finite = np.isfinite(values)
        if finite.all():
            return values
        row = int(np.argmin(finite))
        cell = str(cells[row])
        if is_void(cell) or (is_missing_number(cell) and (finite.any() or cells is values)):
            raise self._missing(row, at)
        if decimal_marks(cell) and np.isnan(values[row]):
            advice = f"The decimal mark is {decimal!r}: check {option('decimal')}."
        elif row == 0 and finite.any():
            advice = f"Correct it. If the table starts further down, set {option('skip_rows')}."
        elif finite.any() or not advice:
            advice = f"Correct it, or delete its row. {advice}".strip()
        raise InputError(f"{self.place(row, at)}: {cell!r} is not a finite number. {advice}")

    def categories(self, at: int, known: Sequence[str] | None = None) -> list[str]:
        """A column as text with no missing cell, and nothing outside `known` if that is given."""
        kinds = list(map(cache(category_of), map(str, self.columns[at])))  # cells repeat
        for row in np.flatnonzero(self.missing_categories(at, known))[:1].tolist():
            may_be_name = known is None and not is_void(kinds[row])
            raise self._missing(row, at, f" If it is a name, {VERBATIM}" if may_be_name else "")
        if known is None:
            self._require_one_spelling(at, kinds)
        elif unseen := set(kinds) - set(known):
            row = int(np.argmax(_among(kinds, unseen)))
            raise InputError(
                f"{self.place(row, at)}: training never saw {kinds[row]!r}. "
                f"The categories are {listing(known)}."
            )
        return kinds

    def labels(self, at: int, decimal: str) -> Labels:
        """A column as class labels: integers if every cell is a number, else text."""
        kinds = self.categories(at)
        if words := set(filterfalse(is_number, set(kinds))):
            is_word = _among(kinds, words)
            if not (is_word.all() or self._is_verbatim(at)):
                rarer, commoner = sorted((is_word, ~is_word), key=np.count_nonzero)
                row = int(np.argmax(rarer))
                raise InputError(
                    f"{self.place(row, at)}: {kinds[row]!r} stands among labels such as "
                    f"{kinds[np.argmax(commoner)]!r}, so they mix text and numbers. Correct it. "
                    f"If all are classes, {VERBATIM}"
                )
            return np.array(kinds)
        values = self.numbers(at, decimal)
        fractional = values != np.round(values)
        if fractional.any():
            if at in self.nominal:
                return np.array(kinds)
            row = int(np.argmax(fractional))
            raise InputError(
                f"{self.place(row, at)}: {kinds[row]} is not a class label, which is a whole "
                f"number or text. Name the column of labels with {option('label')}. {REAL_TARGETS}"
            )
        return values.astype(np.int64) if np.abs(values).max() < EXACT_INTEGERS else np.array(kinds)

    def _is_verbatim(self, at: int) -> bool:
        return self.verbatim or at in self.nominal

    def _require_one_spelling(self, at: int, kinds: list[str]) -> None:
        if self._is_verbatim(at):
            return
        usual: dict[str, str] = {}
        for kind, _ in Counter(kinds).most_common():
            other = usual.setdefault(_gist(kind), kind)
            if other != kind:
                raise InputError(
                    f"{self.place(kinds.index(kind), at)}: {kind!r} is nearly {other!r}. Spell "
                    f"them alike if they are one. If they are two, {VERBATIM}"
                )

    def _spellings(self, positions: Collection[int]) -> dict[str, tuple[str, str]]:
        """A cell of each kind, and its place.

        The kinds are "." as in 1.5, "," as in 1,5, "unsure." as in 1.234, "unsure," as in 1,234,
        and "grouped" as in 1,234.5, which shows what both marks mean.
        """
        seen: dict[str, tuple[str, str]] = {}
        for row, at, cell in self._typed_cells(positions):
            kind = decimal_marks(cell)
            if len(kind) == 2:
                kind = "unsure," if "," in cell else "unsure."
            elif kind and "," in cell and "." in cell:
                seen["grouped"] = cell, ""
            if kind not in seen:
                seen[kind] = cell, self.place(row, at)
        return seen

    def _typed_cells(self, positions: Collection[int]) -> Iterator[tuple[int, int, str]]:
        """The cells that someone typed with a point or a comma."""
        for at in positions:
            cells = self.columns[at]
            if not isinstance(cells, np.ndarray):
                for row, cell in enumerate(cells):
                    if ("." in cell or "," in cell) and not isinstance(cell, Stored):
                        yield row, at, cell

    def _missing(self, row: int, at: int, advice: str = "") -> InputError:
        cell = str(self.columns[at][row])
        found = (
            f" ({cell.strip('<>')!r})" if cell and isinstance(self.columns[at][row], str) else ""
        )
        return InputError(
            f"{self.place(row, at)}: the value is missing{found}. Fill it in, or leave such rows "
            f"out with {option('drop_missing')}.{advice}"
        )


class Column(NamedTuple):
    table: Table
    at: int

    @property
    def name(self) -> str:
        return self.table.names[self.at]


def _among(cells: Sequence[str], chosen: set[str]) -> Mask:
    return np.array([cell in chosen for cell in cells], dtype=bool)


def _gist(kind: str) -> str:
    """A category without what typing and pasting change. The signs of A+ and <5 are part of it."""
    text = unicodedata.normalize("NFKD", kind).casefold()
    return _NOISE.sub("", re.sub(r"^\((.*)\)$", r"\1", text)) or kind
