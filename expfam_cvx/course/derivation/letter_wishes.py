"""The letters that suit the names in a user's statement."""

import re
import unicodedata

from expfam_cvx._support.formula_words import as_word

_SPELLED = "alpha beta gamma delta epsilon zeta eta theta kappa mu nu xi pi rho sigma tau chi omega"
_GREEK = {name: unicodedata.lookup(f"GREEK SMALL LETTER {name}") for name in _SPELLED.split()}
_GREEK |= {"eps": "ε", "lambda": "λ", "lam": "λ", "lmbda": "λ"}


def wishes_for(name: str, otherwise: str) -> str:
    """The letters that suit a name in the user's code: "xi_star" is ξ*, and "sigma2" is σ²."""
    if name == "sigma2":
        return "σ²"
    stem, star = re.fullmatch(r"(.*?)([_ ]?star|\*)?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    word = re.split(r"[\W\d_]", stem)[0]
    letter = _letter_for(word)
    if not letter:
        return otherwise
    return f"{letter}*|{otherwise}" if star else f"{letter}|{otherwise}"


def _letter_for(word: str) -> str:
    """A Greek letter that it names or is, or else its initial if that is Latin."""
    if word in _GREEK.values():
        return word
    if word in _GREEK:
        return _GREEK[word]
    return word[:1] if word[:1].isascii() else ""


def wishes_for_array(name: str, otherwise: str) -> str:
    """For a variable or a column of `extra`: the letter that its name is, or else that word."""
    is_lookalike = len(name) == 1 or name in ("max", "min", "log", "exp")  # once it is typeset
    word = "" if is_lookalike else as_word(name)
    return f"{letter_of(name)}|{word}|{wishes_for(name, otherwise)}".lstrip("|")


def wishes_for_multiplier(name: str, letters: str, otherwise: str) -> str:
    """The letter that a constraint's name is, or else one of `letters` with that name above it."""
    letter = letter_of(name)
    word = as_word(name)
    own = [letter, letter.removesuffix("*") + "*"] if letter else []
    marked = [f"{each}^{word}" for each in letters.split("|") if word]
    return "|".join([*own, *marked, otherwise])


def letter_of(name: str) -> str:
    """The letter that a name is or spells, if any: "mu" is μ, and "xi_star" is ξ*."""
    if name == "sigma2":
        return "σ²"
    starred = re.sub(r"[_ ]?star$", "*", name)
    stem = starred.removesuffix("*")
    letter = _GREEK.get(stem, stem)
    is_letter = letter in _GREEK.values() or re.fullmatch("[A-Za-z]", letter)
    return letter + starred[len(stem) :] if is_letter else ""
