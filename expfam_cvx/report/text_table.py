"""Lay a table out for a terminal, a column at a time.

Rich's own table renders each cell by itself, which takes seconds for some thousands of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from expfam_cvx._support.spelling import for_stdout, printable
from expfam_cvx.report.document import Table

GAP = "  "
NARROWEST = 3
"""No one can read a number that is folded narrower, so the lines then run past the edge."""


@dataclass(frozen=True)
class TextTable:
    """A cell that is too wide is folded, which keeps every digit. Print it without cropping."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        names = list(self.table.columns)
        columns = [_spelled([printable(name), *self.table.column_cells(name)]) for name in names]
        widths = _fitted(list(map(_widest, columns)), options.max_width)
        headings = []
        bodies = []
        for name, (heading, *cells), width in zip(names, columns, widths, strict=True):
            is_right = self.table.is_numeric(name)
            headings.append(_set([heading], width, is_right, console)[::-1])
            bodies.append(_set(cells, width, is_right, console))
        for line in reversed(_lines(headings, widths)):  # so that headings end on the same line
            yield Segment(line, Style(bold=True))
            yield Segment.line()
        rule = "─" * (sum(widths) + len(GAP) * (len(widths) - 1))
        yield Segment("\n".join([rule, *_lines(bodies, widths), ""]))


def _spelled(cells: list[str]) -> list[str]:
    """As they will be printed, since a Greek letter's name is wider than the letter."""
    return for_stdout("\n".join(cells)).split("\n")


def _widest(cells: list[str]) -> int:
    return max(map(len if "".join(cells).isascii() else cell_len, cells)) or 1


def _fitted(widths: list[int], room: int) -> list[int]:
    """The widest columns give way, down to the next widest, until all fit in the `room`."""
    room -= len(GAP) * (len(widths) - 1)
    bonus = [0] * (len(widths) - 1) + [1]  # no gap follows the last, so it may be a little wider
    least = [min(width, NARROWEST + extra) for width, extra in zip(widths, bonus, strict=True)]
    if sum(least) > room:
        return widths
    claims = [min(width, room) - extra for width, extra in zip(widths, bonus, strict=True)]
    room -= sum(bonus)
    while sum(claims) > room:
        most = max(claims)
        lead = most - max((claim for claim in claims if claim < most), default=0)
        widest = [at for at, claim in enumerate(claims) if claim == most]
        for n_done, at in enumerate(widest):
            claims[at] -= min(lead, round((sum(claims) - room) / (len(widest) - n_done)))
    return [claim + extra for claim, extra in zip(claims, bonus, strict=True)]


def _set(cells: list[str], width: int, is_right: bool, console: Console) -> list[list[str]]:
    """The first line of every cell, then the second, and so on, all filled out to the `width`."""
    fill = str.rjust if is_right else str.ljust
    letters = "".join(cells)
    if letters.isascii() and " " not in letters:  # as numbers are, which can be cut anywhere
        starts = range(0, max(map(len, cells), default=0) or 1, width)
        return [[fill(cell[at : at + width], width) for cell in cells] for at in starts]

    def lines_of(cell: str) -> list[str]:
        lines = [cell]
        if cell_len(cell) > width:
            lines = [
                line.plain.rstrip() for line in Text(cell).wrap(console, width, overflow="fold")
            ]
        return [fill(line, width + len(line) - cell_len(line)) for line in lines]

    folded = {cell: lines_of(cell) for cell in set(cells)}
    return list(map(list, zip_longest(*map(folded.__getitem__, cells), fillvalue=" " * width)))


def _lines(columns: list[list[list[str]]], widths: list[int]) -> list[str]:
    """Row by row, from what `_set` gives for each column. A row has only the lines it needs."""
    blanks = [[" " * width] * len(columns[0][0]) for width in widths]
    layers = []
    for layer in zip_longest(*columns):
        parts = [cells or blank for cells, blank in zip(layer, blanks, strict=True)]
        layers.append([GAP.join(cells).rstrip() for cells in zip(*parts, strict=True)])
    return [
        line for row in zip(*layers, strict=True) for at, line in enumerate(row) if line or not at
    ]
