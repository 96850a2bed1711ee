"""Render a document as a whole LaTeX file, for pdfLaTeX, LuaLaTeX or XeLaTeX."""

import re
import unicodedata

from expfam_cvx._support.spelling import printable
from expfam_cvx.report.document import (
    Block,
    Cases,
    Document,
    Facts,
    Heading,
    Math,
    Meaning,
    Page,
    Picture,
    Question,
    Sentence,
    Table,
)
from expfam_cvx.report.mathematics import SYMBOLS, lines, typeset, typeset_cases

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.2cm]{geometry}
\usepackage{amsmath,array,booktabs,graphicx,iftex}
% \glyph{code}{character} prints the character, or its code point if the font does not have it.
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  \newcommand\glyph[2]{\ifcsname u8:\detokenize{#2}\endcsname#2\else[U+#1]\fi}
\else
  \usepackage{fontspec}% For other scripts, add \setmainfont{a font that has them}.
  \newcommand\glyph[2]{\iffontchar\font"#1 #2\else[U+#1]\fi}
\fi
% A formula breaks across lines, and a table shrinks to the width of the page.
\newcommand\formula[1]{{\raggedright\leftskip2em\lineskip6pt$\displaystyle#1$\par}}
\newcommand\shrunk[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
\newcommand\fitted[1]{{\centering\shrunk{#1}\par}}
\renewcommand\arraystretch{1.1}
\setlength\parindent{0pt}
\setlength\parskip{6pt}
\raggedright"""

MOST_FORMULA_CHARACTERS = 110
MOST_UNBROKEN_ROWS = 25
MOST_UNBROKEN_CASES = 14
LINES_PER_WRAPPED_ROW = 4
MOST_UNWRAPPED_CHARACTERS = 40
CM_OF_ROOM = 1.5
MOST_CM_OF_ROOM = 7.5
"""A third of a page. A question cannot break, so a taller one would leave pages half empty."""
_WRAPPED = r">{\raggedright\arraybackslash}p{3.5cm}"
_WRAPPED_ALONE = r">{\raggedright\arraybackslash}p{7.5cm}"

_SPECIAL = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    # At the start of a table's row, these would be read as arguments of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def as_latex(document: Document) -> str:
    """A heading that opens the document is its title."""
    body = [_render(block, is_first=at == 0) for at, block in enumerate(document)]
    return "\n\n".join([PREAMBLE, r"\begin{document}", *body, r"\end{document}"]) + "\n"


def escape(text: str) -> str:
    """Text that prints as it reads, whatever characters it has."""
    text = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    # A word too long for a column may break, but for its first 20 and its last 8 characters.
    text = re.sub(r"(?<=[a-zA-Z0-9]{20})(?=[a-zA-Z0-9]{8})", r"\\allowbreak{}", text)
    return re.sub(r"([-',])(?=\1)", r"\1\\kern0pt", text)  # no ligatures, such as -- for a dash


def _character(char: str) -> str:
    if char.isascii():
        return _SPECIAL.get(char, char)
    if char == "√":
        return r"\ensuremath{\surd}"
    if char in SYMBOLS:
        symbol = r"\Sigma" if char == "Σ" else SYMBOLS[char].strip()
        return rf"\ensuremath{{{symbol}}}"
    if "À" <= char <= "ÿ":
        return char
    return rf"\glyph{{{ord(char):04X}}}{{{char}}}\allowbreak{{}}"


def _render(block: Block, is_first: bool) -> str:
    if isinstance(block, Table):
        return f"{_table(block)}\n\n{escape(block.omitted())}".rstrip()
    if isinstance(block, Facts):
        facts = [rf"\textbf{{{escape(k)}:}} {escape(v)}" for k, v in block.values.items()]
        return "\\\\\n".join(facts)
    if isinstance(block, Math):
        return "\n".join(map(_formula, lines(block.text, MOST_FORMULA_CHARACTERS)))
    if isinstance(block, Cases):
        return _cases(block)
    if isinstance(block, Sentence):  # which leads into what follows it, unless it is one of a list
        text = block.set_with(escape, lambda part: f"${_typeset(part)}$")
        return text if isinstance(block, Meaning) and text.endswith(".") else rf"{text}\nopagebreak"
    if isinstance(block, Question):
        return _question(block)
    if isinstance(block, Picture):
        return rf"\fitted{{\includegraphics[height=7cm]{{{block.path}}}}}"
    if isinstance(block, Page):
        title = escape(block.text)  # it heads any further pages too, in case they come apart
        style = rf"\pagestyle{{myheadings}}\markright{{{title}}}\thispagestyle{{plain}}"
        return rf"\clearpage{style}\section*{{{title}}}"
    if isinstance(block, Heading):
        level = "section" if is_first else "subsection"
        return rf"\{level}*{{{escape(block.text)}}}"
    return escape(block.text)


def _typeset(formula: str) -> str:
    """What is left beyond ASCII is in a label, which is set as text."""
    return re.sub(r"[^\0-\x7f]", lambda found: _character(found[0]), typeset(formula))


def _question(block: Question) -> str:
    """No page breaks between a question and its answer."""
    room = min(CM_OF_ROOM * block.room, MOST_CM_OF_ROOM)
    question = rf"{escape(block.text)}\hspace*{{\fill}}\mbox{{\quad[{block.marks}]}}"
    answer = rf"\hfill {escape(block.symbol)}: \rule{{8cm}}{{0.4pt}}"
    body = rf"\raggedright {question}\par\vspace{{{room:g}cm}}{answer}"
    return rf"\parbox{{\linewidth}}{{{body}}}\medskip"


def _formula(line: str) -> str:
    latex = re.sub(r",(?= [-\d\\])", r",\\allowbreak", _typeset(line))  # within a list of numbers
    indent = r"\qquad{}" if line.startswith(" ") else ""
    return rf"\formula{{{indent}{latex}}}"


def _cases(block: Cases) -> str:
    """Many are set in parts, so that pages can break between them. Wide ones shrink."""
    starts = range(0, len(block.cases), MOST_UNBROKEN_CASES)
    parts = (Cases(block.start, block.cases[at : at + MOST_UNBROKEN_CASES]) for at in starts)
    formulas = (typeset_cases(part, "\\\\\\noalign{\\smallskip}\n") for part in parts)
    return "\n\n".join(rf"\shrunk{{\qquad$\displaystyle {each}$}}" for each in formulas)


def _table(table: Table) -> str:
    """A long table is set in parts, each with the header, so that pages can break between them."""
    numeric = [table.is_numeric(name) for name in table.columns]
    setters = [_number if is_numeric else escape for is_numeric in numeric]
    cells = table.cells()
    rows = [[setter(c) for setter, c in zip(setters, row, strict=True)] for row in cells]
    columns = [_column([row[at] for row in cells], numeric[at]) for at in range(len(numeric))]
    height = MOST_UNBROKEN_ROWS
    if columns.count(_WRAPPED) == 1:  # it has the room of two, and so half the lines
        columns[columns.index(_WRAPPED)] = _WRAPPED_ALONE
        height //= LINES_PER_WRAPPED_ROW // 2
    elif _WRAPPED in columns:
        height //= LINES_PER_WRAPPED_ROW

    header, *body = (" & ".join(row) + r" \\" for row in [map(escape, table.columns), *rows])
    top = [rf"\fitted{{\begin{{tabular}}{{{''.join(columns)}}}", r"\toprule", header, r"\midrule"]
    bottom = [r"\bottomrule", r"\end{tabular}}"]
    parts = ([*top, *body[at : at + height], *bottom] for at in range(0, len(body), height))
    return "\n\n".join(map("\n".join, parts))


def _column(cells: list[str], is_numeric: bool) -> str:
    """How tabular is to set it."""
    if is_numeric:
        return "r"
    return _WRAPPED if any(len(cell) > MOST_UNWRAPPED_CHARACTERS for cell in cells) else "l"


def _number(cell: str) -> str:
    """Fractions keep their slash, since stacked ones are too small to read in a table."""
    if not any(char.isdigit() for char in cell):
        return escape(cell)
    return f"${'/'.join(map(typeset, cell.split('/')))}$"
