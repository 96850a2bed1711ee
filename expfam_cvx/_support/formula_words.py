"""The names that can stand in a formula as words, such as slope_k, μ^sign_i and "upper bound"_i.

They hold nothing that LaTeX, Markdown or HTML could take for markup.
"""

import re

MOST_CHARACTERS = 24
"""A formula repeats a name several times, and must still fit its lines."""

_OURS = "log|exp|max|min|tanh|noise|minimise|maximise|subject|free|for"
_BARE = (
    rf"(?<![\w\\])(?!(?:{_OURS})(?![A-Za-z\d]))[A-Za-z]{{2}}(?:[A-Za-z]+[0-9]*|[0-9]+)(?![^\W_²])"
)
_NAME = r"[A-Za-z][A-Za-z0-9]*(?:[ _-][A-Za-z0-9]+)*"

WORD = re.compile(f'"{_NAME}"|{_BARE}')
"""A name is in quotes if it could be read as a product, an index or a word of the notation."""


def as_word(name: str) -> str:
    """The name as a formula writes it, or nothing if none can."""
    if len(name) > MOST_CHARACTERS or not re.fullmatch(_NAME, name) or "subject to" in name:
        return ""
    return name if re.fullmatch(_BARE, name) else f'"{name}"'
