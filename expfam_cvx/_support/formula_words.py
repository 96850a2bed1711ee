"""The names that can stand in a formula as words, such as slope_k, μ^sign_i and "upper bound"_i.

They hold nothing that LaTeX, Markdown or HTML could take for markup.
"""

import itertools
import re
import string
import unicodedata
from collections.abc import Iterable

MOST_CHARACTERS = 24
"""A formula repeats a name several times, and must still fit its lines."""

_OURS = "log|exp|max|min|tanh|noise|minimise|maximise|subject|free|for"
_BARE = (
    rf"(?<![\w\\])(?!(?:{_OURS})(?![A-Za-z\d]))[A-Za-z]{{2}}(?:[A-Za-z]+[0-9]*|[0-9]+)(?![^\W_²])"
)
_NAME = r"[A-Za-z][A-Za-z0-9]*(?:[ _-][A-Za-z0-9]+)*"
_LABEL = r"[+-]?[^\W_]+(?:(?:[ _/+-]|(?<=\d)\.)[^\W_]+)*[+-]?"
"""In any script, and perhaps a number. Every name is one."""

WORD = re.compile(f'"{_LABEL}"|{_BARE}')
"""A name is in quotes if it could be read as a product, an index or a word of the notation."""


def as_word(name: str) -> str:
    """The name as a formula writes it, or nothing if none can."""
    if len(name) > MOST_CHARACTERS or not re.fullmatch(_NAME, name) or "subject to" in name:
        return ""
    return name if re.fullmatch(_BARE, name) else f'"{name}"'


def as_subscript(label: object) -> str:
    """A label or a feature's name as in f_2 and f_"cat", or nothing if no formula can hold it."""
    text = unicodedata.normalize("NFC", str(label))
    if len(text) > MOST_CHARACTERS or not re.fullmatch(_LABEL, text) or "subject to" in text:
        return ""
    return text if re.fullmatch("[0-9]+", text) else f'"{text}"'


def as_subscripts(labels: Iterable[object]) -> list[str]:
    """With a capital letter in the place of each label that no formula can hold."""
    own = [as_subscript(label) for label in labels]
    capitals = (f'"{each * n}"' for n in itertools.count(1) for each in string.ascii_uppercase)
    spare = (each for each in capitals if each not in own)
    return [text if text and own.count(text) == 1 else next(spare) for text in own]


def stand_ins(labels: Iterable[object]) -> dict[str, str]:
    """The labels that those capitals stand for."""
    texts = list(map(str, labels))
    pairs = zip(as_subscripts(texts), texts, strict=True)
    return {word: text for word, text in pairs if word != as_subscript(text)}
