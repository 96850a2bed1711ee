"""A file's columns, and their cells as numbers, categories or labels, with faults located."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, Mask
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import SparseRows
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.missing import is_missing_number, is_unknown, is_void
from expfam_cvx.io.tables.numerals import Stored, decimal_marks, is_number, to_number, to_numbers
from expfam_cvx.problem.preprocessing import category_of, find_column, plain_name

CELL_BYTES = 32


def option(name: str) -> str:
    """An option for a message, as Python and the command line spell it."""
    return f"{name} (--{name.replace('_', '-')})"


def dense_bytes(rows: int, columns: int) -> int:
    """For an array, a data frame and their copies. A column costs something even with few rows."""
    return CELL_BYTES * columns * (rows + 100)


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
    is_libsvm: bool = False
    nominal: Collection[int] = ()
    """The columns of categories, where the source itself says which those are."""
    unit: str = "line"
    block: "Block | None" = None
    """Features that are not among the columns, since they are still sparse."""

    def find(self, column: str | int) -> int:
        """The position of a column that is given by name, or by number counting from 1."""
        if isinstance(column, str) and (at := find_column(column, self.names)) is not None:
            return at
        if str(column).strip().isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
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
        (names, rows), first, others = self.block, slice(1), slice(1, None)
        way_out = "Use fewer rows or features, or no option that picks or changes columns."
        require_memory(
            dense_bytes(len(rows), len(names)), f"A dense copy of {self.source}", way_out
        )
        return replace(
            self,
            names=[*self.names[first], *names, *self.names[others]],
            columns=[*self.columns[first], *rows.toarray().T, *self.columns[others]],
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

    def gaps(self, at: int) -> Mask:
        """Which cells of a column are missing. More spellings count among numbers than text."""
        if isinstance(cells := self.columns[at], np.ndarray):
            return np.isnan(cells)
        kinds = set(cells)
        marks = set(filter(is_missing_number, kinds))
        if marks and not (marks < kinds and all(map(is_number, kinds - marks))):
            marks = set(filter(is_unknown, marks))
        return np.array([cell in marks for cell in cells])

    def decimal_mark(self, positions: Collection[int]) -> str:
        """The decimal mark that these columns use. It is never guessed from a cell like 1,234."""
        typed = [cells for at in positions if not isinstance(cells := self.columns[at], np.ndarray)]
        if self.delimiter != ";" and not any("," in "".join(cells) for cells in typed):
            return "."
        seen: dict[str, tuple[str, str]] = {}  # the first cell of each kind, and its place
        for row, at, cell in self._typed_cells(positions):
            kind = decimal_marks(cell)
            if len(kind) == 2:
                kind = "unsure," if "," in cell else "unsure."
            elif kind and "," in cell and "." in cell:
                seen["grouped"] = cell, ""
            if kind not in seen:
                seen[kind] = cell, self.place(row, at)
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
        """A column as finite numbers. `advice` is the way out if it holds no number at all."""
        cells = self.columns[at]
        values = cells if isinstance(cells, np.ndarray) else to_numbers(cells, decimal)
        if (finite := np.isfinite(values)).all():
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
            advice = "Correct it, or delete its row."
        raise InputError(f"{self.place(row, at)}: {cell!r} is not a finite number. {advice}")

    def categories(self, at: int, known: Sequence[str] | None = None) -> list[str]:
        """A column as text with no blank cell, and nothing outside `known` if that is given."""
        kinds = [category_of(cell) for cell in self.columns[at]]
        is_stored = isinstance(self.columns[at], np.ndarray)
        spellings: dict[str, str] = {}
        for kind in dict.fromkeys(kinds):
            if is_void(kind) or (is_stored and kind == "nan"):
                raise self._missing(kinds.index(kind), at)
            if kind == "?" and known is None and at not in self.nominal:
                warn(
                    f"{self.place(kinds.index(kind), at)}: '?' counts as a value of its own. If "
                    f"it marks a missing one, leave such rows out with {option('drop_missing')}."
                )
            if known is not None and kind not in known:
                raise InputError(
                    f"{self.place(kinds.index(kind), at)}: training never saw {kind!r}. "
                    f"The categories are {listing(known)}."
                )
            if (first := spellings.setdefault("".join(plain_name(kind).split()), kind)) != kind:
                warn(
                    f"{self.place(kinds.index(kind), at)}: {kind!r} and {first!r} differ only in "
                    "case or spacing, and count as different. Spell them alike if they are one."
                )
        return kinds

    def labels(self, at: int, decimal: str, rival: str | None) -> Labels:
        """A column as class labels: integers if every cell is a number, else text."""
        kinds = self.categories(at)
        words = [kind for kind in dict.fromkeys(kinds) if not is_number(kind)]
        if words:
            if len(words) < len(set(kinds)):
                row = kinds.index(words[0])
                if all(map(is_missing_number, words)):
                    raise self._missing(row, at)
                warn(f"{self.place(row, at)}: {words[0]!r} is text, but other labels are numbers.")
            return np.array(kinds)
        values = self.numbers(at, decimal)
        if (fractional := values != np.round(values)).any():
            if at in self.nominal:
                return np.array(kinds)
            row = int(np.argmax(fractional))
            raise InputError(
                f"{self.place(row, at)}: {kinds[row]} is not a class label, which is a whole "
                f"number or text. Name the column of labels with {option('label')}"
                + ("." if rival is None else f": {rival!r} looks like one.")
                + " Real targets need regression=True (--objective least-squares or epsilon-tube)."
            )
        # Past 2^53, floats would merge labels that differ.
        return values.astype(np.int64) if np.abs(values).max() < 2**53 else np.array(kinds)

    def _typed_cells(self, positions: Collection[int]) -> Iterator[tuple[int, int, str]]:
        """The cells that someone typed with a point or a comma."""
        for at in positions:
            if not isinstance(cells := self.columns[at], np.ndarray):
                for row, cell in enumerate(cells):
                    if ("." in cell or "," in cell) and not isinstance(cell, Stored):
                        yield row, at, cell

    def _missing(self, row: int, at: int) -> InputError:
        cell = str(self.columns[at][row])
        found = f" ({cell!r})" if cell and isinstance(self.columns[at][row], str) else ""
        return InputError(
            f"{self.place(row, at)}: the value is missing{found}. Fill it in, or leave such rows "
            f"out with {option('drop_missing')}."
        )


class Column(NamedTuple):
    table: Table
    at: int

    @property
    def name(self) -> str:
        return self.table.names[self.at]
