"""When wrong answers are too like another variant's key for chance.

Answers that are found by hand are small fractions, and those coincide often. Some h² fractions p/q
have |p| + q ≤ h, so a wrong number is taken to hit a given one with a chance of 1/(|p| + q)².
"""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx.analysis.verify.answer import half_unit
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.course.exercises.parts import Numbers

MOST_CHANCE = 1e-5
"""That a wrong row resembles any variant. One class of 200 in 500 then has a false remark."""
LEAST_PARTS = 2
"""One mistake, such as a factor, can turn the whole of a single part into another variant's."""
DEPENDENT = ("margin",)
"""It follows from w, and so adds no evidence."""


def lookalikes(exam: Exam, own: Exercise, wrong: Mapping[str, Any], decimals: int) -> Iterator[int]:
    """The numbers of the variants whose keys have the answers that are `wrong` for one's `own`."""
    parts = [name for name in wrong if isinstance(own.part(name), Numbers)]
    parts = [name for name in parts if name not in DEPENDENT]
    if len(parts) < LEAST_PARTS:
        return
    stated = np.concatenate([wrong[name] for name in parts])
    misses = np.abs([exam._first_numbers[name] - wrong[name][0] for name in parts])
    for at in np.flatnonzero(misses.max(axis=0) <= half_unit(decimals)).tolist():
        other = exam[at]
        if not _has_one_form(exam, own, other):
            continue
        key = _key(other, parts)
        if np.abs(key.astype(float) - stated).max() > half_unit(decimals):
            continue
        chance = (len(exam) - 1) * _chance(key[key != _key(own, parts)])
        if "alpha" in parts:
            chance *= _chance_of_support(own, other)
        if chance <= MOST_CHANCE and _is_unrelated(own, other):
            yield at + 1


def _has_one_form(exam: Exam, own: Exercise, other: Exercise) -> bool:
    """Whether an answer to one can be read as an answer to the other."""
    first = own.problem
    second = other.problem
    if first.X.shape != second.X.shape or str(first.classes) != str(second.classes):
        return False
    numbers = (name for name in exam.parts if isinstance(own.part(name), Numbers))
    return all(np.shape(own.part(it).key) == np.shape(other.part(it).key) for it in numbers)


def _key(exercise: Exercise, parts: list[str]) -> Any:
    return np.concatenate([np.array(exercise.part(name).key, object).ravel() for name in parts])


def _chance(numbers: Any) -> float:
    """A size counts once, since equal multipliers come of one equation. A root does not count."""
    sizes = {abs(number) for number in numbers if isinstance(number, Fraction)}
    return math.prod(1 / (size.numerator + size.denominator) ** 2 for size in sizes)


def _chance_of_support(own: Exercise, other: Exercise) -> float:
    """That a wrong guess at the support vectors is just the other's."""
    support = other.answer.support
    if np.array_equal(own.answer.support, support):
        return 1
    return 1 / math.comb(len(other.problem.X), len(support))


def _is_unrelated(own: Exercise, other: Exercise) -> bool:
    """If they share most points, overlooking C or one point may turn one key into the other."""
    points = [tuple(point) for point in own.problem.X]
    others = {tuple(point) for point in other.problem.X}
    return 2 * sum(point in others for point in points) <= len(points)
