"""The indices of a formula, and what they run over."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Axis(Enum):
    """What an index runs over, with the letters that it goes by."""

    ROW = "ij"
    RIVAL = "yz"
    FEATURE = "k"
    CLASS = "cd"
    OTHER = "l"


@dataclass(frozen=True, eq=False)
class Index:
    axis: Axis
    size: int


Place = tuple[Index | None, ...]
"""An entry of an array. An axis of length 1 has no index."""


def in_order(indices: Iterable[Index]) -> tuple[Index, ...]:
    return tuple(sorted(dict.fromkeys(indices), key=lambda index: list(Axis).index(index.axis)))
