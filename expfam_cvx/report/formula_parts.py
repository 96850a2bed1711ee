"""Which numbers of an `Answer` are shown, and what they are called."""

import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.formula_words import as_word
from expfam_cvx.analysis.display_facts import (
    function_roles,
    has_free_rho,
    idle_parts,
    names_its_margin,
)
from expfam_cvx.analysis.formulas.pieces import Answer, Formulas
from expfam_cvx.analysis.quantities import has_dual_alpha
from expfam_cvx.course.derivation.letter_wishes import letter_of
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation, weighted_columns
from expfam_cvx.report.decision_formulas import MOST_TERMS


class Part(NamedTuple):
    name: str
    """As `Piece.not_unique` has it, and as a table's column."""
    words: str
    """These may hold a user's text."""
    letter: str
    pick: Callable[[Answer], Any]

    def apart_from(self, letter: str) -> "Part":
        """With a word for its letter, if that is taken."""
        noun = self.words.partition(" (")[0].split()[-1]
        word = self.name.split()[0] if " " in self.name else noun
        return self._replace(letter=word) if self.letter == letter else self


def parts_of(formulas: Formulas, notation: Notation) -> list[Part]:
    """Those that the problem has. Weights that are too many give way to the kernel expansion."""
    if formulas.value is None:
        return []
    parts = [*_own(formulas, notation), *_of_functions(formulas, notation), *_named(formulas)]
    return [part for part in parts if part.pick(formulas) is not None]


def spelled(name: str) -> str:
    """A user's name as a letter or a word of the notation, or nothing if it can be neither."""
    stem, subscript = re.fullmatch(r"(.*?)(_[0-9])?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    return letter_of(stem) + subscript if len(letter_of(stem)) == 1 else as_word(name)


def _own(formulas: Formulas, notation: Notation) -> Iterator[Part]:
    def part(name: str, words: str, letter: str) -> Part:
        return Part(name, words, letter, attrgetter(name))

    problem = formulas.problem
    idle = idle_parts(problem)
    yield part("value", "the optimal value", "value")
    if "theta" not in idle and _is_short(formulas.theta):
        yield part("theta", _of_weights(problem), notation.theta_of(problem))
    elif "theta" not in idle and not formulas.functions:
        yield part("primal_alpha", "the kernel expansion's coefficients", notation.coefficient)
    if problem.intercept and "intercept" not in idle:
        yield part("intercept", "the intercept", "b")
    if has_free_rho(problem) and "rho" not in idle:
        yield part("rho", "the threshold", "ρ")
    if names_its_margin(problem):
        yield part("geometric_margin", "the geometric margin", "margin")
    elif formulas.geometric_margin is not None:  # that supposes a margin of 1, or of rho
        yield part("norm", "the length of the weights", "norm")
    yield part("radius", "the radius", "R")
    if has_dual_alpha(problem):
        yield part("dual_alpha", "the multipliers", notation.multiplier)


def _of_weights(problem: Problem) -> str:
    words = "the centre" if is_ball(problem) else "the weights"
    if names := weighted_columns(problem):
        words += f" (by feature: {', '.join(names)})"
    return words


def _of_functions(formulas: Formulas, notation: Notation) -> Iterator[Part]:
    letters = {"alpha": notation.coefficient, "theta": notation.theta, "intercept": "b"}

    def part(at: int, name: str, words: str) -> Part:
        key = f"function {at} {name}"
        mark = f"^({at})" if at else ""  # as in a derivation
        return Part(key, words, letters[name] + mark, lambda each: each.functions[at][name])

    for at, role in enumerate(function_roles(formulas.problem)):
        has_weights = _is_short(formulas.functions[at].get("theta"))
        if role.is_used and not has_weights:
            yield part(at, "alpha", f"the kernel expansion's coefficients in {role.name}")
        if role.is_used and has_weights and at:  # those of f are the answer's own
            yield part(at, "theta", f"the weights of {role.name}")
        if role.is_used and role.has_intercept and at:
            yield part(at, "intercept", f"the intercept of {role.name}")


def _named(formulas: Formulas) -> Iterator[Part]:
    def part(kind: str, name: str, words: str, letter: str) -> Part:
        return Part(f"{kind} {name}", words, letter, lambda each: getattr(each, f"{kind}s")[name])

    for name in formulas.variables:
        yield part("variable", name, f"the variable {name!r}", spelled(name) or "variable")
    for name in formulas.multipliers:
        yield part("multiplier", name, f"the multipliers of {name!r}", "μ")


def _is_short(theta: Any) -> bool:
    return theta is not None and np.size(theta) <= MOST_TERMS
