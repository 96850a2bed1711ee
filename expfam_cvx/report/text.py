"""Render a document for a terminal."""

import io
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from expfam_cvx._support.spelling import for_stdout, printable
from expfam_cvx.report.document import Block, Cases, Document, Facts, Heading, Math, Sentence, Table
from expfam_cvx.report.mathematics import lines
from expfam_cvx.report.text_table import TextTable

WIDTH = 100
MOST_NAME_WIDTH = 40
"""A fact may be named after a long label, and must leave room for its value."""


def show(document: Document, console: Console) -> None:
    """Tables stand between blank lines, and everything else is set close."""
    parts: list[RenderableType] = []
    for before, block in zip([None, *document], document, strict=False):
        if before and (isinstance(block, Table | Heading) or isinstance(before, Table)):
            parts.append(Text())
        parts.append(_render(block))
    console.print(Group(*parts), crop=False)


def as_text(document: Document) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=WIDTH, color_system=None, force_jupyter=False)
    show(document, console)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _render(block: Block) -> RenderableType:
    if isinstance(block, Table):
        shown = TextTable(block)
        return Group(shown, Text(block.omitted(), style="dim")) if block.omitted() else shown
    if isinstance(block, Facts):
        grid = RichTable.grid(padding=(0, 2))
        names = [for_stdout(printable(name)) for name in block.values]
        widest = max(map(cell_len, names), default=0)
        grid.add_column(style="bold", width=min(widest, MOST_NAME_WIDTH), overflow="fold")
        grid.add_column(overflow="fold")
        for name, value in zip(names, block.values.values(), strict=True):
            grid.add_row(Text(name), Text(printable(value)))
        return grid
    if isinstance(block, Math):
        rows = (
            f"     {line}" if line.startswith(" ") else f"  {line}" for line in lines(block.text)
        )
        return Text("\n".join(rows), style="cyan")
    if isinstance(block, Cases):
        return Text("\n".join(_cases(block)), style="cyan")
    if isinstance(block, Sentence):
        return Text(block.set_with(str, str))
    return Text(printable(block.text), style="bold" if isinstance(block, Heading) else "")


def _cases(block: Cases) -> Iterator[str]:
    width = max(len(formula.text) for formula, _ in block.cases)
    start = block.start
    for formula, condition in block.cases:
        yield f"  {start} {formula.text:{width}}" + (f"   if {condition}" if condition else "")
        start = " " * len(start)
