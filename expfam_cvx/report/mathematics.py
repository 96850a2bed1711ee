"""Typeset the plain notation in which formulas are printed."""

import re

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
}
LINE_WIDTH = 92

_WORD = r"(?:[^\W_]|[.√])+"
_FRACTION = re.compile(
    rf"(?<![\w.^‖√/])(?<!\d,)(?<!\de[-+])({_WORD})/(?:({_WORD})|\(({_WORD})\))(?![\w.*(])"
)
_BREAKS = ("(?<=,) ", " (?=⇒ )", " (?== )", " (?=[+−] )")


def typeset(formula: str) -> str:
    """The LaTeX of a formula such as "minimise ‖θ‖²/2 subject to M_iy ≥ 1"."""
    formula = re.sub(r"∂L/(∂\S+)", r"\\frac{∂L}{\1}", formula)
    formula = _FRACTION.sub(r"\\frac{\1}{\2\3}", formula)
    formula = re.sub(r"√(\d+)", r"\\sqrt{\1}", formula)
    formula = re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", formula)
    formula = re.sub(r"([_^])([a-zA-Z0-9]+(?:,\d+)*)", r"\1{\2}", formula)
    formula = re.sub(r"\^(\(\d+\))", r"^{\1}", formula)
    formula = formula.replace("*", r"^{\ast}")
    formula = re.sub(r"\b(log|exp|max|min|tanh)(?![a-z])", r"\\\1", formula)
    formula = formula.replace(" noise", r"\,\text{noise}")
    # A comma between constraints gets more space than one between arguments.
    formula = re.sub(r", (?![^(⟨]*[)⟩])", r",\\;\\; ", formula)
    formula = _with_tall_brackets(formula).replace(" ⇒ ", r" \quad ⇒\quad ")
    formula = re.sub(r" (free for|for) ", r" \\quad\\text{\1}\\quad ", formula)
    formula = re.sub(r"^(minimise|maximise|subject to) ", r"\\text{\1}\\quad ", formula)
    formula = formula.replace(" subject to ", r" \quad\text{subject to}\quad ")
    return re.sub(r" +(?=[_^ ])", "", formula.translate(str.maketrans(SYMBOLS))).strip()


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
        if pieces and _is_open(pieces[-1]):
            pieces[-1] += f" {piece}"
        else:
            pieces.append(piece)
    return [part for piece in pieces for part in _pieces(piece, width, breaks[1:])]


def _is_open(text: str) -> bool:
    count = text.count
    is_nested = any(count(left) > count(right) for left, right in ("()", "⟨⟩", "[]"))
    return is_nested or any(count(bar) % 2 for bar in "‖|")


def _with_tall_brackets(formula: str) -> str:
    """Around a sum or a fraction. Their size is fixed, so that a line can break inside them."""
    parts, opened = list(formula), list[int]()
    for at, char in enumerate(formula):
        if char in ")⟩" or (char in "‖|" and opened and formula[opened[-1]] == char):
            if opened and re.search(r"Σ|\\frac", formula[(start := opened.pop()) : at]):
                parts[start], parts[at] = rf"\Bigl{formula[start]}", rf"\Bigr{char}"
        elif char in "(⟨‖|":
            opened.append(at)
    return "".join(parts)
