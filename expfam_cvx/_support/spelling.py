"""Spell out what cannot be shown: control codes, and Greek letters in a Windows pipe."""

import codecs
import re
import sys
import unicodedata

SPELLED_OUT = "expfam_cvx.spelled_out"
"""The name of an error handler for `str.encode` and for streams."""

_SYMBOLS = {
    **{"‖": "||", "≥": ">=", "≤": "<=", "≠": "!=", "≈": "~", "−": "-", "–": "-", "±": "+-"},
    **{"×": "x", "·": "*", "⟨": "<", "⟩": ">", "→": "->", "²": "^2", "ᵀ": "'", "…": "..."},
    **{"Σ": "sum", "√": "sqrt", "∞": "inf", "∈": "in", "∂": "d", "∇": "grad", "λ": "lambda"},
    **{"─": "-", "½": "1/2", "∫": "integral", "⁻": "^-", "¹": "1", "⊗": "(x)"},
    **{"⁄": "/", "⇒": "=>", "⁺": "^+"},
    **{power: f"^{at}" for at, power in enumerate("³⁴⁵⁶⁷⁸⁹", start=3)},
    **{index: str(at) for at, index in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text on one line, with every character that does not print spelled out, as in a table."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def without_controls(text: str) -> str:
    """Text that XML can hold and a terminal will not obey. It keeps its lines and its spaces."""
    return _CONTROL.sub(lambda found: printable(found[0]), text)


def for_stdout(text: str) -> str:
    """`text` as `print` can write it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELLED_OUT).decode(encoding)


def _spelled(letter: str) -> str:
    name = unicodedata.name(letter, "").split()
    if letter not in _SYMBOLS and len(name) == 4 and name[0] == "GREEK":
        return name[-1].lower() if letter.islower() else name[-1].title()
    return _SYMBOLS.get(letter) or ascii(letter)[1:-1]


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


codecs.register_error(SPELLED_OUT, _spell_out)
