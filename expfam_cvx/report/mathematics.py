"""Typeset the plain notation in which formulas are printed, and break it into lines.

The notation is the one source of every formula. A user writes it as `primal_math`, a `Derivation`
holds it as text, and a terminal prints it as it is. So LaTeX is made from that text, by a list of
small rewritings, and not from the tree that only a derivation has.
"""

import re

from expfam_cvx._support.formula_words import WORD
from expfam_cvx.report.document import Cases

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho ςvarsigma σsigma τtau υupsilon φphi χchi ψpsi ωomega "
    "ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΦPhi ΨPsi ΩOmega"
)
SYMBOLS = {word[0]: rf"\{word[1:]} " for word in _GREEK.split()} | {
    "‖": r"\|",
    "²": "^2",
    "−": "-",
    "≥": r"\ge ",
    "≤": r"\le ",
    "·": r"\cdot ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "Σ": r"\sum ",
    "≈": r"\approx ",
    "≠": r"\ne ",
    "⊗": r"\otimes ",
    "∈": r"\in ",
    "∂": r"\partial ",
    "∞": r"\infty ",
    "⇒": r"\Rightarrow ",
    "→": r"\to ",
}
SYMBOLS |= {index: f"_{at}" for at, index in enumerate("₀₁₂₃₄₅₆₇₈₉")}
SYMBOLS |= {power: f"^{at}" for at, power in enumerate("³⁴⁵⁶⁷⁸⁹", start=3)}
LINE_WIDTH = 92

_A_NAME = "ǂ"
"""A letter that stands for each name during the rewritings, none of which changes their order."""
_WORD = r"(?:[^\W_]|[.√])+"
"""A number, or letters without an index, such as 2σ²."""
_SCRIPT = rf"[a-zA-Z0-9][a-zA-Z0-9']*(?:,(?:\d+|{_A_NAME}))*|{_A_NAME}(?:,(?:\d+|{_A_NAME}))+"
"""What is lowered or raised in a_ir', a_1,12, a_1,"cat" and z^3. A lone name has its braces."""
_FRACTION = rf"""(?x)
    (?<![\w.^‖√/']) (?<![\d{_A_NAME}],) (?<!\de[-+])  # not in an index, a power, a norm or 1e-3
    ({_WORD}) / (?: ({_WORD}) | \( ({_WORD}) \) )
    (?![\w.*⁺⁻(])  # nor the start of something longer
"""

Rewriting = tuple[str, str]
"""A regular expression, and what takes its place."""

# The order matters: fractions are recognised while indices still have no braces.
_NOTATION: list[Rewriting] = [
    (r"∂L/(∂\S+)", r"\\frac{∂L}{\1}"),
    (_FRACTION, r"\\frac{\1}{\2\3}"),
    (r"√(\d+)", r"\\sqrt{\1}"),
    (r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}"),  # 2e-05
    (rf"([_^])({_SCRIPT})", r"\1{\2}"),
    (r"\^(\(\d+\))", r"^{\1}"),  # c^(2)
    (r"\*", r"^{\\ast}"),
    ("⁺", "^{+}"),
    ("⁻(?![¹²³])", "^{-}"),  # not the sign of a power
    (r"\b(log|exp|max|min|tanh)(?![a-z])", r"\\\1"),
    (" noise", r"\\,\\text{noise}"),
]
_LAYOUT: list[Rewriting] = [
    (r", (?![^(⟨]*[)⟩])", r",\\;\\; "),  # more space between constraints than between arguments
    (" ⇒ ", r" \\quad ⇒\\quad "),
    (" (free for|for) ", r" \\quad\\text{\1}\\quad "),
    ("^(minimise|maximise|subject to) ", r"\\text{\1}\\quad "),
    (" subject to ", r" \\quad\\text{subject to}\\quad "),
    (rf"(?<=[\w}}]) (?={_A_NAME})", r"\\,"),  # or a name would touch the factor before it
]
_BREAKS = ("(?<!free) (?=for )", "(?<=,) ", " (?=⇒ )", " (?== )", " (?=[+−] )")
"""The spaces at which a line may break, with the best first."""


def typeset(formula: str) -> str:
    """The LaTeX of a formula such as "minimise ‖θ‖²/2 subject to w·x_i ≥ 1"."""
    names = map(_as_text, re.findall(f"{WORD.pattern}|{_A_NAME}", formula))
    formula = WORD.sub(_A_NAME, formula)
    for pattern, latex in [*_NOTATION, *_LAYOUT]:
        formula = re.sub(pattern, latex, formula)
    formula = _with_tall_brackets(formula).translate(str.maketrans(SYMBOLS))
    return without_spare_spaces(re.sub(_A_NAME, lambda _: next(names), formula))


def typeset_cases(block: Cases, line_end: str) -> str:
    (first, condition), *_ = block.cases
    if not condition:
        return f"{typeset(block.start)} {first.latex}"
    rows = (
        rf"\displaystyle {formula.latex} & \text{{if }} {{{typeset(condition)}}}"
        for formula, condition in block.cases
    )
    return rf"{typeset(block.start)} \begin{{cases}} {f' {line_end} '.join(rows)} \end{{cases}}"


def _as_text(word: str) -> str:
    """An underscore stays outside the text, where MathJax would show its backslash."""
    parts = (rf"\text{{{part}}}" for part in word.strip('"').split("_"))
    return "{" + r"\_".join(parts) + "}"


def without_spare_spaces(latex: str) -> str:
    """A command ends in a space, which it does not need before an index, a power or a space."""
    return re.sub(r" +(?=[_^ ])", "", latex).strip()


def lines(formula: str, width: int = LINE_WIDTH) -> list[str]:
    """A program's goal and constraints apart, and long lines broken where a typesetter would.

    A line that continues another starts with a space.
    """
    packed: list[str] = []
    for part in re.split(" (?=subject to )", formula):
        first, *others = _pieces(part, width, _BREAKS)
        packed.append(first)
        for piece in others:
            if len(packed[-1]) + len(piece) < width:
                packed[-1] += f" {piece}"
            else:
                packed.append(f" {piece}")
    return packed


def _pieces(text: str, width: int, breaks: tuple[str, ...]) -> list[str]:
    """The text in pieces that fit a line, cut outside all brackets and at the weakest joints."""
    if len(text) <= width or not breaks:
        return [text]
    pieces: list[str] = []
    for piece in re.split(breaks[0], text):
        is_after_name = len(pieces) == 1 and pieces[0].isidentifier() and piece.startswith("=")
        if is_after_name or (pieces and _is_open(pieces[-1])):
            pieces[-1] += f" {piece}"
        else:
            pieces.append(piece)
    return [part for piece in pieces for part in _pieces(piece, width, breaks[1:])]


def _is_open(text: str) -> bool:
    """Whether it ends inside a bracket, or between bars."""
    is_nested = any(text.count(left) > text.count(right) for left, right in ("()", "⟨⟩", "[]"))
    return is_nested or any(text.count(bar) % 2 for bar in "‖|")


def _with_tall_brackets(formula: str) -> str:
    """Around a sum or a fraction. Their size is fixed, so that a line can break inside them."""
    parts = list(formula)
    opened: list[int] = []
    for at, char in enumerate(formula):
        # A bar looks the same at both ends, so it closes if it was the last to open.
        if opened and (char in ")⟩" or (char in "‖|" and char == formula[opened[-1]])):
            start = opened.pop()
            if re.search(r"Σ|\\frac", formula[start:at]):
                parts[start] = rf"\Bigl{formula[start]}"
                parts[at] = rf"\Bigr{char}"
        elif char in "(⟨‖|":
            opened.append(at)
    return "".join(parts)
