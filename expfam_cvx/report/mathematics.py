"""Typeset the plain notation in which formulas are printed."""

import re

_SYMBOLS = {
    "‖": r"\|",
    "²": "^2",
    "−": "-",
    "≥": r"\ge ",
    "≤": r"\le ",
    "·": r"\cdot ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "Σ": r"\sum ",
    "α": r"\alpha ",
    "γ": r"\gamma ",
    "θ": r"\theta ",
    "ν": r"\nu ",
    "ξ": r"\xi ",
    "ρ": r"\rho ",
    "σ": r"\sigma ",
    "φ": r"\phi ",
}


def typeset(formula: str) -> str:
    """The LaTeX of a formula such as "minimise ‖θ‖²/2 subject to M_iy ≥ 1"."""
    formula = re.sub(r"_(\w+)", r"_{\1}", formula, flags=re.ASCII)
    formula = re.sub(r"\b(log|exp|max|min|tanh)\b", r"\\\1", formula)
    formula = re.sub(r"(?<=[\d}]), ", r",\\;\\; ", formula)
    formula = re.sub(r"^(minimise|maximise) ", r"\\text{\1}\\quad ", formula)
    formula = formula.replace(" subject to ", r" \quad\text{subject to}\quad ")
    return re.sub(r" +(?=[_^ ])", "", formula.translate(str.maketrans(_SYMBOLS))).strip()
