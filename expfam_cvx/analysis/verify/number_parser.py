"""Numbers as a student types them: 0.5, -2/3, 1/(2√2). The text is parsed, and never executed.

sum = product {("+" | "-") product};   product = factor {["*" | "/"] factor}
factor = (numeral | "(" sum ")") ["^" factor] | ("√" | "+" | "-") factor
"""

import re
import unicodedata
from collections import deque
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, localcontext

from expfam_cvx.errors import InputError

MOST_TOKENS = 100
"""No number needs more, and the limit bounds the parser's depth."""
DIGITS = 40
"""Those of the arithmetic: over twice float64's, so that only the last rounding shows."""
QUOTED = 40
"""An error quotes so many characters of the text."""

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\S", re.ASCII)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_VULGAR = {
    ord(sign): f"({unicodedata.normalize('NFKC', sign).replace('⁄', '/')})"
    for sign in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅐⅛⅜⅝⅞⅑⅒"
}
"""In brackets, since √½ is not √1/2."""
_INVISIBLE = "$\u200b\u200e\u200f\u2060\ufeff"
_SPELLINGS = str.maketrans("−–‐‑×⋅∗⁄∕÷", "----***///", _INVISIBLE) | _FULL_WIDTH | _VULGAR
_WORDS = {
    r"\\?sqrt|(?<![a-z])root": "√",
    r"\*\*": "^",
    # A raised dot is a product, but in 0·5 it is also a decimal point, so there it is refused.
    r"\\cdot|\\times|(?<!\d)·|·(?!\d)|·(?=10\^)": "*",
    r"(√\d+)·": r"\1*",
    r"\\left|\\right": "",
}
_REPEATING = re.compile(r"(?<![\d.)])(?<![\d)] )(\d{1,20})\.\((\d{1,20})\)")
"""As in 3.(6). With a digit after the point, as in 0.1(6), it may be a product too."""
_BEFORE_A_ROOT = re.compile(r"(\d*\.\d+)\((√(?:\d+|\(\d+\)))\)")
"""As in 0.5(√2), a product; but 1.41(√2) says one number twice."""
_MISLEADING = re.compile(
    r"""
    (?<![\d.])(?<!e[-+])(?<!e)0\d       # a date such as 2026-01-02, or the tail of 1,000
    | [\d)]\ +[-+][^ ]                  # two numbers, as in 1 -1
    | \+\ ?/?- | (?:^|\()\ ?-\ ?[-+]    # ±, or a dash before a sign
    | (?:\^\ ?-?|√)\ ?1\ ?/             # 2^1/2 and √1/2, whose brackets were surely left out
    # Brackets that hold no sum: a mixed number, a repeating decimal, or the same number again.
    | \d(?:\ \(|\((?!√))-?(?:[^-+()]|\([^()]*\))*\)
    | \.\d*\(-?(?:[^-+()]|\([^()]*\))*\)
    """,
    re.VERBOSE,
)
"""What the grammar would give a value, but probably not the one that was meant."""
_LATEX = {
    r"([√^]) ?\{([^{}]*)\}": r"\1(\2)",
    # After a digit it may be a mixed number or a product, so it is left, and refused.
    r"(?<!\d)(?<!\d )\\[dt]?frac ?\{([^{}]*)\} ?\{([^{}]*)\}": r"((\1)/(\2))",
}
MOST_NESTING = 4
"""A regular expression can match brackets only to a fixed depth. No answer by hand needs more."""
_BALANCED = r"[^(){}]*"
for _ in range(MOST_NESTING):
    _BALANCED = rf"(?:[^(){{}}]|[({{]{_BALANCED}[)}}])*"
_BRACKETED = re.compile(
    r"(-?)(?:([^,; =]*[\d)}])[ *]?)?"  # a sign and a factor
    rf"[(\[{{<⟨]({_BALANCED})[)\]}}>⟩]"
    r"([*/][^,; =]+)?"  # a factor or a divisor
)


def read_number(name: str, text: str) -> float:
    """One number. `name` is what an error calls it."""
    plain = _REPEATING.sub(_as_fraction, " ".join(_plain(text).split()))
    plain = _BEFORE_A_ROOT.sub(_as_product, plain)
    tokens = deque(_TOKEN.findall(plain))
    try:
        if len(tokens) <= MOST_TOKENS and not _MISLEADING.search(plain):
            with localcontext(Context(prec=DIGITS)):
                value = _sum(tokens)
            if not tokens:
                return float(value)
    except (DecimalException, IndexError, ValueError):
        pass
    raise InputError(
        f"{name} has {text[:QUOTED]!r}, which is not a number such as 0.5, -2/3 or 1/(2*sqrt(2))."
    )


def read_numbers(name: str, text: str) -> list[float] | list[list[float]]:
    """A list, or rows of them. Commas or spaces end a number, and ; or a line break ends a row."""
    lines = re.split(r"[;\n]", re.sub(r"\]\s*,?\s*\[", ";", _plain(text)))
    rows = [[read_number(name, cell) for cell in _cells(line)] for line in lines]
    rows = [row for row in rows if row]
    return rows[0] if len(rows) == 1 else rows


def entries_of(text: str, split: Callable[[str], list[str]]) -> list[str]:
    """Of a list that may be in brackets, and may have a common factor, as in (3, 1)/2."""
    if found := _BRACKETED.fullmatch(text):
        sign, factor, inside, after = found.groups("")
        if not (sign or factor or after):
            return split(inside)
        if re.search("[,;]", inside):  # or else it may be one number, such as (1 + √2)/2
            return [f"{sign}{factor or 1}*({entry}){after}" for entry in split(inside)]
    return split(text)


def one_spelling(text: str) -> str:
    """In lower case, with one way to write each sign."""
    text = text.translate(_SPELLINGS).lower()
    for word, sign in _WORDS.items():
        text = re.sub(word, sign, text)
    return text


def _plain(text: str) -> str:
    """With LaTeX's roots, powers and fractions in brackets, from the innermost outwards."""
    text = one_spelling(text)
    for pattern, bracketed in [*_LATEX.items()] * min(text.count("{"), MOST_NESTING):
        text = re.sub(pattern, bracketed, text)
    return text


def _as_fraction(repeating: re.Match[str]) -> str:
    whole, period = repeating.groups()
    return f"({int(whole)}+{int(period)}/{'9' * len(period)})"


def _as_product(found: re.Match[str]) -> str:
    """Unless the decimal may be the root itself, cut off after one place."""
    decimal, root = found.groups()
    is_restated = abs(float(decimal) - float(root.strip("√()")) ** 0.5) < 0.1
    return found[0] if is_restated else f"{decimal}*{root}"


def _cells(line: str) -> list[str]:
    line = re.sub(r"\s+", " ", line).strip(" []{}")
    # A sign with a space on one side only starts the next number, as in "1 -1".
    line = re.sub(r" ?([*/^]) ?| ([-+]) |([(√]) | (\))", lambda found: found[0].strip(), line)
    return entries_of(line, _split)


def _split(line: str) -> list[str]:
    """Beside commas, "1 1/2" is one cell, and is refused."""
    return line.removesuffix(",").split(",") if "," in line else line.split()


def _sum(tokens: deque[str]) -> Decimal:
    value = _product(tokens)
    while tokens and tokens[0] in "+-":
        value += _product(tokens)  # which reads the sign
    return value


def _product(tokens: deque[str]) -> Decimal:
    value = _factor(tokens)
    has_divided = False
    # 2√2 is a product. 1/2√2 is read in two ways, so it is left over, and refused.
    while tokens and tokens[0] in ("*/" if has_divided else "*/√("):
        operator = tokens.popleft() if tokens[0] in "*/" else "*"
        has_divided = operator == "/"
        value = value / _factor(tokens) if has_divided else value * _factor(tokens)
    return value


def _factor(tokens: deque[str]) -> Decimal:
    token = tokens.popleft()
    if token in "+-√":
        value = _factor(tokens)
        return {"+": value.__pos__, "-": value.__neg__, "√": value.sqrt}[token]()
    value = _sum(tokens) if token == "(" else Decimal(token)
    if token == "(" and tokens.popleft() != ")":
        raise ValueError
    if tokens and tokens[0] == "^":
        tokens.popleft()
        value **= _factor(tokens)
    return value
