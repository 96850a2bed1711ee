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
}


def typeset(formula: str) -> str:
    """The LaTeX of a formula such as "minimise ‖θ‖²/2 subject to M_iy ≥ 1"."""
    formula = re.sub(r"(?<![\w.^])(\d+)/(\d+)(?![\w.])", r"\\frac{\1}{\2}", formula)
    formula = re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", formula)
    formula = re.sub(r"([_^])([a-zA-Z0-9]+)", r"\1{\2}", formula)
    formula = re.sub(r"\b(log|exp|max|min|tanh)(?![a-z])", r"\\\1", formula)
    formula = formula.replace(" noise", r"\,\text{noise}")
    # A comma between constraints gets more space than one between arguments.
    formula = re.sub(r", (?![^(⟨]*[)⟩])", r",\\;\\; ", formula)
    formula = re.sub(r"^(minimise|maximise|subject to) ", r"\\text{\1}\\quad ", formula)
    formula = formula.replace(" subject to ", r" \quad\text{subject to}\quad ")
    return re.sub(r" +(?=[_^ ])", "", formula.translate(str.maketrans(SYMBOLS))).strip()
