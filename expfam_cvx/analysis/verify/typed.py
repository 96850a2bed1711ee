"""Numbers as a student types them: 0.5, -2/3, 1/(2√2). The text is parsed, and never executed.

sum = product {("+" | "-") product};   product = factor {["*" | "/"] factor}
factor = numeral | "(" sum ")" | ("√" | "+" | "-") factor
"""

import re
from collections import deque
from decimal import Context, Decimal, DecimalException, localcontext

from expfam_cvx.errors import InputError

MOST_TOKENS = 100
"""No number needs more, and the limit bounds the parser's depth."""

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\S", re.ASCII)
_SPELLINGS = str.maketrans("−–·×⁄", "--**/")


def read_number(name: str, text: str) -> float:
    """One number. `name` is what an error calls it."""
    tokens = deque(_TOKEN.findall(_plain(text)))
    try:
        if len(tokens) <= MOST_TOKENS:
            with localcontext(Context(prec=40)):
                value = _sum(tokens)
            if not tokens:
                return float(value)
    except (DecimalException, IndexError, ValueError):
        pass
    raise InputError(
        f"{name} has {text[:40]!r}, which is not a number such as 0.5, -2/3 or 1/(2*sqrt(2))."
    )


def read_numbers(name: str, text: str) -> list[float] | list[list[float]]:
    """A list, or rows of them. Commas or spaces end a number, and ; or a line break ends a row."""
    lines = re.split(r"[;\n]", re.sub(r"\]\s*,?\s*\[", ";", _plain(text)))
    rows = [[read_number(name, cell) for cell in _cells(line)] for line in lines]
    rows = [row for row in rows if row]
    return rows[0] if len(rows) == 1 else rows


def _plain(text: str) -> str:
    return text.lower().translate(_SPELLINGS).replace("sqrt", "√")


def _cells(line: str) -> list[str]:
    line = re.sub(r"\s+", " ", line).strip(" []{}")
    # A sign with a space on one side only starts the next number, as in "1 -1".
    line = re.sub(r" ?([*/]) ?| ([-+]) |([(√]) | (\))", lambda found: found[0].strip(), line)
    if re.fullmatch(r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", line):
        line = line[1:-1]
    if "," in line:  # then "1 1/2" is one cell, and is refused
        return line.removesuffix(",").split(",")
    return line.split()


def _sum(tokens: deque[str]) -> Decimal:
    value = _product(tokens)
    while tokens and tokens[0] in "+-":
        value += _product(tokens)  # which reads the sign
    return value


def _product(tokens: deque[str]) -> Decimal:
    value, has_divided = _factor(tokens), False
    # 2√2 is a product. 1/2√2 is read in two ways, so it is left over, and refused.
    while tokens and tokens[0] in ("*/" if has_divided else "*/√("):
        has_divided = tokens[0] in "*/" and tokens.popleft() == "/"
        value = value / _factor(tokens) if has_divided else value * _factor(tokens)
    return value


def _factor(tokens: deque[str]) -> Decimal:
    token = tokens.popleft()
    if token in "+-√":
        value = _factor(tokens)
        return {"+": value.__pos__, "-": value.__neg__, "√": value.sqrt}[token]()
    if token != "(":
        return Decimal(token)
    value = _sum(tokens)
    if tokens.popleft() != ")":
        raise ValueError
    return value
