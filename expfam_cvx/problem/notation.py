"""The letters and the numbering in which a problem is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from expfam_cvx._support.inputs import MOST_LISTED, named
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.problem import Problem

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class Notation:
    name: str
    theta: str
    multiplier: str
    coefficient: str
    """Of the kernel expansion."""
    weight: str
    target: str
    product: str
    point: str
    """What a point is called. A "row" is always counted as in Python, and a "point" from 1."""
    first: int
    """The number of the first row, and of the first class."""

    def is_plain(self, kernel: Any) -> bool:
        """Whether φ(x) is written as x."""
        return self is TEXTBOOK and kernel == Linear()

    def theta_of(self, problem: Problem) -> str:
        """A ball's theta is its centre."""
        return "c" if is_ball(problem) else self.theta

    def points(self, rows: Iterable[Any], most: int = MOST_LISTED) -> str:
        """Some rows by their numbers, as in "point 3" and "points 3, 4"."""
        return named(self.point, [row + self.first for row in rows], most)


LECTURE = Notation("lecture", "θ", "a", "α", "w", "t", "⟨{}, {}⟩", "row", first=0)
TEXTBOOK = Notation("textbook", "w", "α", "β", "s", "y", "{}·{}", "point", first=1)


def subscripted(letter: str, number: int) -> str:
    return letter + str(number).translate(_LOWERED)


def numbered(letter: str, count: int) -> list[str]:
    """As in x₁, x₂ and x₃."""
    return [subscripted(letter, at + 1) for at in range(count)]


def column_names(problem: Problem) -> Sequence[str]:
    """Empty if the data have none, or only the numbers that a file without any was given."""
    is_named = problem.preprocessing is None or problem.preprocessing.is_named
    return problem.feature_names if problem.feature_names and is_named else ()


def feature_labels(problem: Problem) -> Sequence[str]:
    return column_names(problem) or numbered("x", problem.data.shape[1])


def weighted_columns(problem: Problem) -> Sequence[str]:
    """The columns' names, if there is a weight for each column."""
    return column_names(problem) if problem.kernel == Linear() else ()


def weight_labels(problem: Problem, count: int) -> Sequence[str]:
    """What each of `count` weights multiplies: a feature of the data, or one of the kernel."""
    return feature_labels(problem) if problem.kernel == Linear() else numbered("φ", count)


def notation_named(name: Any) -> Notation:
    """The default is the same for every problem, so that an exam and the console agree."""
    if name is None:
        return TEXTBOOK
    for notation in (LECTURE, TEXTBOOK):
        if isinstance(name, str) and name == notation.name:
            return notation
    raise InputError(f'notation must be "textbook" or "lecture", not {name!r}.')
