"""What people call the parts of an exam, in a heading or before an equals sign."""

import re
import unicodedata
from collections.abc import Container

NAMES = {
    "w": "weight vectors?|weights|normal vector|theta|θ|w",
    "centre": "cent(?:re|er)|c",
    "radius": "radius|r",
    "b": "intercepts?|bias(?:es| term)?|offset|b",
    "rho": "rho|ρ",
    "alpha": "dual ?alpha|(?:lagrange )?multipliers?|dual variables?|alphas?|α",
    "slacks": "slack variables?|slacks?|xi|ξ",
    "support": "support ?vectors?|support|svs?",
    "margin": "geometric ?margin|(?<!hard )(?<!soft )(?<!on the )margin",
    "score": "f ?z|decision (?:value|function)|scores?(?= (?:f ?z|(?:at|of) (?:z|the new)))",
    "prediction": "predicted (?:label|class|value)|predictions?|label|novel or normal",
    "leave_one_out": "(?:leave one out|loo(?:cv)?)(?: error)?",
    "removable": "removable|can (?:be removed|(?:you|we) remove)",
}
"""Patterns in `plain_words`. A bare "score" is none, since an export has a score of its own."""
_NUMBERED = {part: re.compile(rf"\b(?:{NAMES[part]})(?: ?(\d{{1,3}}))?\b") for part in NAMES}
LISTS = frozenset({"w", "centre", "b", "alpha", "slacks", "score"})
"""The parts that may have several numbers, and so a column for each."""


def plain_words(text: str) -> str:
    """Its letters and digits in lower case, with one space between words."""
    text = re.sub(r"\\(?:math|text|bold|vec|hat)[a-z]*", " ", unicodedata.normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def parts_in(words: str, asked: Container[str]) -> tuple[set[tuple[str, int | None]], list[str]]:
    """The parts that `plain_words` name, each with any number that follows; and the other words."""
    if re.fullmatch(r"a(?: ?\d{1,3})?", words):  # among other words it is the article
        words = f"α{words[1:]}"
    found = set()
    for part, pattern in _NUMBERED.items():
        if not pattern.search(words):
            continue
        meant = "centre" if part == "w" and "centre" in asked and "w" not in asked else part
        found |= {(meant, int(number) if number else None) for number in pattern.findall(words)}
        words = pattern.sub("", words)
    numbered = {part for part, number in found if number is not None}  # "Weight vector w1"
    found -= {(part, None) for part in numbered}
    return found, words.split()


def part_named(text: str, asked: Container[str]) -> tuple[str, int | None] | None:
    """The part, if `text` is its name and no more."""
    found, others = parts_in(plain_words(text), asked)
    return found.pop() if len(found) == 1 and not others else None
