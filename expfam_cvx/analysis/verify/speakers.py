"""The names and numbers in a verdict's sentences. Each sentence is built once, from a speaker."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.contrast import LEAST_DIGITS, digits_apart
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, feature_labels, numbered

MOST_DENOMINATOR = 100
"""A fraction with a larger one is harder to read than its decimals."""
MOST_OWN_DENOMINATOR = 1000
"""A student who writes fractions reads larger ones."""
SAME_FRACTION = 1e-12
"""A solver's number may miss a fraction by this share, and hardly any other is as near to one."""

Place = tuple[Any, ...]
_numbered = lru_cache(maxsize=1)(numbered)  # a table asks for each name of a part in turn


@dataclass(frozen=True)
class Speaker:
    """Python's: the names of arguments, and indices from 0."""

    problem: Problem

    noun = "row"
    first = 0
    cap = "cap"
    floor = "cap"
    beyond = "beyond"

    def point(self, row: Any) -> str:
        return f"{self.noun} {row + self.first}"

    def numerals(self, rows: Iterable[Any]) -> str:
        return listing([row + self.first for row in rows])

    def part(self, name: str) -> str:
        """What an argument of `verify` is called."""
        return name

    def entry(self, name: str, at: Place, shape: tuple[int, ...]) -> str:
        """What one of its numbers is called."""
        return f"{name}[{', '.join(map(str, at))}]" if np.prod(shape) > 1 else name

    def label(self, position: Any) -> Any:
        """What `predict` gives where the score in this position is the best."""
        classes = self.problem.classes
        return (-1, 1)[int(position)] if classes is None else classes[int(position)]

    def number(self, value: float, digits: int = LEAST_DIGITS) -> str:
        return f"{value + 0.0:.{digits}g}"

    def numbers(self, values: Any) -> str:
        texts = [self.number(value) for value in np.ravel(values)]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    def told_apart(self, first: float, second: float) -> tuple[str, str]:
        """Two numbers, with the digits in which they differ."""
        digits = digits_apart(first, second)
        return self.number(first, digits), self.number(second, digits)

    def apart(self, first: float, second: float, words: str) -> str:
        """The same, around a comma and some words."""
        return f", {words} ".join(self.told_apart(first, second))


@dataclass(frozen=True)
class Teacher(Speaker):
    """For students: the letters and the numbering of their sheets, and fractions."""

    in_fractions: bool = False
    """For a student who wrote no decimals. For any other, decimals that end stay decimals."""

    noun = TEXTBOOK.point
    first = TEXTBOOK.first
    cap = "upper bound"
    floor = "lower bound"
    beyond = "whose size is above"

    def part(self, name: str) -> str:
        names = {
            "dual_alpha": TEXTBOOK.multiplier,
            "primal_alpha": TEXTBOOK.coefficient,
            "theta": "c" if is_ball(self.problem) else TEXTBOOK.theta,
            "intercept": "b",
            "rho": "ρ",
            "radius": "R",
            "slacks": "ξ",
            "score": "f(z)",
            "leave_one_out_error": "leave-one-out error",
        }
        return names.get(name, name.replace("_", " "))

    def entry(self, name: str, at: Place, shape: tuple[int, ...]) -> str:
        letter = self.part(name)
        if name == "theta":
            return self._weight(at, shape)
        if name == "intercept":
            return letter + self._class("of", at[0], shape[0] > 1)
        if name in ("score", "prediction"):
            z = _numbered("z", shape[0])[at[0]] if shape[0] > 1 else "z"
            if name == "prediction":
                return f"the prediction at {z}"
            return f"f({z}){self._class('of', at[-1], len(at) > 1)}"
        if name in ("dual_alpha", "primal_alpha", "slacks"):
            word = "of" if name == "primal_alpha" else "against"
            return _numbered(letter, shape[0])[at[0]] + self._class(word, at[-1], len(at) > 1)
        return letter

    def label(self, position: Any) -> Any:
        is_novelty = self.problem.classes is None
        return ("novel", "normal")[int(position)] if is_novelty else super().label(position)

    def number(self, value: float, digits: int = LEAST_DIGITS) -> str:
        text = super().number(value, digits)
        if not np.isfinite(value):
            return text
        if not self.in_fractions and abs(float(text) - value) <= SAME_FRACTION * abs(value):
            return text
        most = MOST_OWN_DENOMINATOR if self.in_fractions else MOST_DENOMINATOR
        fraction = Fraction(value).limit_denominator(most)
        is_same = abs(fraction - value) <= SAME_FRACTION * min(abs(value), 1)
        return str(fraction) if is_same else text

    def _weight(self, at: Place, shape: tuple[int, ...]) -> str:
        problem = self.problem
        name = self.part("theta")
        if self._columns:
            name += f" for {self._columns[at[0]]}"
        elif shape[0] > 1:
            name = _numbered(name, shape[0])[at[0]]
        if isinstance(problem.coding, np.ndarray):
            return f"{name} of code {at[-1] + self.first}"
        return name + self._class("of", at[-1], len(at) > 1)

    @cached_property
    def _columns(self) -> tuple[str, ...] | None:
        """The data's own names for what the weights multiply."""
        names = self.problem.feature_names
        is_own = self.problem.kernel == Linear() and feature_labels(self.problem) == names
        return names if is_own else None

    def _class(self, word: str, position: Any, is_needed: bool) -> str:
        return f" {word} class {self.label(position)}" if is_needed else ""


Words = Callable[[Speaker], str]


def sentence(text: str) -> str:
    """With a capital, where it opens with one of our words and not with a letter."""
    opens_with_word = text.startswith(("the ", "this ", f"{Speaker.noun} ", f"{Teacher.noun} "))
    return f"{text[0].upper() if opens_with_word else text[0]}{text[1:]}."
