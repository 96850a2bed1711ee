"""Render a document as Markdown with typeset mathematics, for notebooks and handouts."""

import re

from expfam_cvx._support.spelling import printable
from expfam_cvx.report.document import (
    Block,
    Cases,
    Document,
    Facts,
    Heading,
    Math,
    Page,
    Picture,
    Question,
    Sentence,
    Table,
)
from expfam_cvx.report.mathematics import (
    LINE_WIDTH,
    lines,
    typeset,
    typeset_cases,
    without_spare_spaces,
)

# An underscore is harmless only between two letters or digits.
_MARKUP = re.compile(r"[&<>`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])")
# Mathematics and bare links are looked for after entities are decoded, but within one element.
_FOUND_LATER = re.compile(r"[$\\@]|:(?=//)|(?<=www)\.", re.IGNORECASE)

ANSWER_LINE = 40
"""Its length, in characters."""

_IN_WORDS = {r"\|": r"\Vert ", r"\;\;": r"\enspace ", r"\,": r"\thinspace "}


def as_markdown(document: Document) -> str:
    return "\n\n".join(map(_render, document)) + "\n"


def escape(text: str) -> str:
    """Text that no renderer takes for markup, HTML, a link or mathematics."""
    text = _MARKUP.sub(_entity, printable(text))
    return _FOUND_LATER.sub(lambda match: f"<span>{_entity(match)}</span>", text)


def _guarded(latex: str) -> str:
    """LaTeX that is still whole if CommonMark reads it first, as it does on GitHub.

    That drops a backslash before punctuation, and opens emphasis at an underscore after it.
    """
    for symbol, word in _IN_WORDS.items():
        latex = latex.replace(symbol, word)
    latex = without_spare_spaces(latex)
    return re.sub(r"(?<=\W_)|(?<=<)(?! )", " ", latex)  # the second would open a tag


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"


def _render(block: Block) -> str:
    if isinstance(block, Table):
        rules = ["--:" if block.is_numeric(name) else ":--" for name in block.columns]
        rows = [map(escape, block.columns), rules, *(map(escape, row) for row in block.cells())]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return f"{grid}\n\n{block.omitted()}".rstrip()
    if isinstance(block, Facts):
        return "\n".join(f"- **{escape(k)}**: {escape(v)}" for k, v in block.values.items())
    if isinstance(block, Math):
        parts = [block.text] if len(block.text) <= LINE_WIDTH else lines(block.text)
        return "\n\n".join(f"$${_guarded(typeset(part))}$$" for part in parts)
    if isinstance(block, Cases):
        return "$$" + _guarded(typeset_cases(block, r"\cr")) + "$$"
    if isinstance(block, Sentence):
        return block.set_with(escape, lambda part: f"${_guarded(typeset(part))}$")
    if isinstance(block, Question):
        line = r"\_" * ANSWER_LINE
        return f"{escape(block.text)} *({block.marks})*\n\n&nbsp;\n\n{escape(block.symbol)}: {line}"
    if isinstance(block, Picture):
        return f"![{escape(block.text)}]({block.path})"
    if isinstance(block, Page):
        return f"## {escape(block.text)}"
    if isinstance(block, Heading):
        return f"### {escape(block.text)}"
    return escape(block.text)
