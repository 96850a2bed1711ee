"""Mark one student's answers against their own variant. `verify`'s judgement is the only one.

Each part earns its marks alone. But a wrong one is explained together with the student's other
numbers, since alone it would be explained with a w or a b that the student never wrote.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import counted
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.verify.answer import checked_answer, half_unit
from expfam_cvx.analysis.verify.faults import distance_fault
from expfam_cvx.analysis.verify.judgement import Judgement
from expfam_cvx.analysis.verify.partial_answers import require_used
from expfam_cvx.analysis.verify.slips import may_be_of_other_problem, slip_words
from expfam_cvx.analysis.verify.speakers import Teacher, sentence
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.course.exercises.parts import Numbers
from expfam_cvx.course.resemblance import lookalikes
from expfam_cvx.errors import InputError

Outcome = Literal["right", "wrong", "blank", "unreadable"]

HYPERPLANE = ("w", "b", "rho")
"""The parts that one slip, of a sign or a scale, changes together."""
BOUNDARY = (*HYPERPLANE, "centre", "radius")
"""Those from which each point's margin is worked out."""
CALLERS_SLIPS = ("rounded", "counted from 1")
"""Slips in calling `verify`, which a student does not do."""
PROBLEM_SLIPS = ("intercept left out", "intercept added")
"""One part may fit another problem by chance, so the student's hyperplane must fit it too."""
CHANGED = {"intercept flipped": ("b",), "labels swapped": ("w", "b"), "rescaled": HYPERPLANE}
"""The parts that a slip says are wrong, unless they are 0."""
MOST_ROUNDING = 0.1
"""The share of a key's largest number that rounding may excuse. With more, 0 could pass for it."""
MOST_KEPT = 1024
"""So many judgements are kept, which holds the distinct answers of a large class."""


@dataclass(frozen=True)
class Submission:
    """One row of answers. A part that is in neither `numbers` nor `faults` is blank."""

    line: int
    student: str
    variant: int | None
    numbers: Mapping[str, Sequence[float] | str] = field(default_factory=dict)
    """For each part: a flat list of numbers, a list of points from 1, or one of its words."""
    rounded: frozenset[str] = frozenset()
    """The parts that may have been rounded, as they hold a decimal."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why a part cannot be read, or under "row", why none can."""


@dataclass(frozen=True)
class Mark:
    """What one row of answers earns."""

    line: int
    student: str
    variant: int | None
    parts: dict[str, Outcome]
    slips: tuple[str, ...]
    note: str
    """All that is said of the row, for the lecturer."""
    earned: dict[str, float] = field(default_factory=dict)
    """The marks that each part has earned."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a part is wrong or unreadable, in words for the student."""
    undecided: float = 0
    """The marks of the unreadable parts, which a person must decide."""

    @property
    def score(self) -> float | None:
        """The sum of the marks earned. None if the variant is not known, or the row unreadable."""
        return None if self.variant is None else sum(self.earned.values())


class Explanation(NamedTuple):
    reason: str
    slips: tuple[str, ...] = ()


@quietly()
def mark(exam: Exam, parts: Sequence[str], submission: Submission, decimals: int) -> Mark:
    """What a submission earns for some of an exam's parts."""
    outcomes: dict[str, Outcome] = dict.fromkeys(parts, "blank")
    unread = {part: submission.faults[part] for part in parts if part in submission.faults}
    remarks = list(submission.faults.values())
    explained = {}
    is_right: dict[str, bool] = {}
    if submission.variant is None:
        unread = dict.fromkeys(parts, " ".join(remarks))
    else:
        script = Script(exam[submission.variant - 1], submission, decimals)
        for part in filter(submission.numbers.__contains__, parts):
            try:
                is_right[part] = not script.judged([part]).wrong
            except InputError as error:
                unread[part] = "This answer could not be checked by the program."
                remarks.append(f"{script.exercise.part(part).symbol}: {error}")
        explained = script.explanations(is_right)
    outcomes |= {part: "right" if is_right[part] else "wrong" for part in is_right}
    outcomes |= dict.fromkeys(unread, "unreadable")

    slips = tuple(dict.fromkeys(slip for each in explained.values() for slip in each.slips))
    if not slips and (other := _variant_answered(exam, submission, is_right, decimals)):
        slips = ("other variant",)
        remarks.append(f"The answers fit variant {other}. Check which sheet this student had.")
    else:
        remarks += _remarks(exam[0], explained)
    reasons = unread | {part: each.reason for part, each in explained.items()}
    return Mark(
        line=submission.line,
        student=submission.student,
        variant=submission.variant,
        parts=outcomes,
        slips=slips,
        note=" ".join(remarks),
        earned={part: exam.parts[part] if is_right.get(part) else 0 for part in parts},
        reasons={part: reasons[part] for part in parts if part in reasons},
        undecided=sum(exam.parts[part] for part in unread),
    )


@dataclass(frozen=True)
class Script:
    """A submission, as an answer to one exercise."""

    exercise: Exercise
    submission: Submission
    decimals: int

    def judged(self, parts: Sequence[str], places: int | None = None) -> Judgement:
        """Some parts, stated together. By default it allows the coarsest rounding of any."""
        # A ball's w is its centre too, and then the later part speaks.
        speakers = {self.exercise.part(part).argument: part for part in parts}
        stated = {part: self.submission.numbers[part] for part in speakers.values()}
        answers = ((part, it if isinstance(it, str) else tuple(it)) for part, it in stated.items())
        if places is None:
            places = min(map(self._places, self.submission.rounded & set(parts)), default=None)
        return _judgement(self.exercise, frozenset(answers), places)

    def explanations(self, is_right: Mapping[str, bool]) -> dict[str, Explanation]:
        """One for each wrong part."""
        return {part: self._explanation(part, is_right) for part in is_right if not is_right[part]}

    def _sizes(self, part: str) -> Floats:
        """Those of the numbers in its key."""
        numbers = self.exercise.part(part)
        assert isinstance(numbers, Numbers)
        return np.abs(numbers.floats)

    def _places(self, part: str) -> int:
        """To which its decimals must be right."""
        most = MOST_ROUNDING * self._sizes(part).max() * (1 + CERTIFIED_GAP)  # a tie is enough
        return next(n for n in count(self.decimals) if not 0 < most < half_unit(n))

    def _explanation(self, part: str, is_right: Mapping[str, bool]) -> Explanation:
        if slips := self._slips(part, is_right):
            words = (slip_words(slip, self.exercise.problem) for slip in slips)
            return Explanation(" ".join(map(sentence, words)), slips)
        if part in self.submission.rounded:
            places = self._places(part)
            if places and not self.judged([part], min(places - 1, self.decimals)).wrong:
                demand = f"It must be right to {counted(places, 'decimal place')}."
                return Explanation(f"{self._distance(part)} {demand}")
        return Explanation(self._reason(part, is_right))

    def _slips(self, part: str, is_right: Mapping[str, bool]) -> tuple[str, ...]:
        """Those that explain a part, and agree with the marks of the others."""
        plane = [name for name in HYPERPLANE if name in is_right]
        judged = self.judged(plane if part in plane else [part])
        telling = self.judged(plane or [part])
        has_own = not set(judged.own_slips) <= set(CALLERS_SLIPS)
        if not (has_own or may_be_of_other_problem(telling.optima, telling.answer)):
            return ()
        if not set(judged.slips).isdisjoint(PROBLEM_SLIPS):
            judged = self.judged([*plane, part])
            if set(judged.slips).isdisjoint(PROBLEM_SLIPS):
                return ()
        slips = tuple(slip for slip in judged.slips if slip not in CALLERS_SLIPS)
        changed = (name for slip in slips for name in CHANGED.get(slip, ()))
        if any(is_right.get(name) and np.any(self.submission.numbers[name]) for name in changed):
            return ()
        if "rescaled" in slips and not self._has_one_scale(plane):
            return ()
        is_explained = self.exercise.part(part).argument in judged.wrong
        return slips if is_explained else ()

    def _has_one_scale(self, plane: Sequence[str]) -> bool:
        """`verify` rounds all parts alike. Where some are finer, each must fit the key's ratios."""
        rounded = self.submission.rounded
        roundings = {name: half_unit(self._places(name)) * (name in rounded) for name in plane}
        if len(set(roundings.values())) == 1:
            return True
        least = 0.0
        most = np.inf
        for name, rounding in roundings.items():
            key = self._sizes(name)
            stated = np.abs(self.submission.numbers[name])[key > 0]
            least = np.max((stated - rounding) / key[key > 0], initial=least)
            most = np.min((stated + rounding) / key[key > 0], initial=most)
        return least <= most * (1 + CERTIFIED_GAP)

    def _reason(self, part: str, is_right: Mapping[str, bool]) -> str:
        boundary = [name for name in BOUNDARY if name in is_right]
        if part == "alpha":
            context = boundary
        elif part in boundary:
            context = [*boundary, "alpha"] if is_right.get("alpha") else boundary
        elif part == "score" and self._sizes(part).size > 1:
            context = []  # its question has the b sum to 0, which the student's own need not
        else:
            context = [name for name in boundary if is_right[name]]
        argument = self.exercise.part(part).argument
        judged = self.judged([*context, part])
        if judged.wrong[:1] == [argument] and judged.fault:
            # That the multipliers do not give a wrong w says nothing against them.
            is_of_theta = "theta" in judged.wrong and judged.fault.condition == "stationarity"
            if not (part == "alpha" and is_of_theta):
                return self._told([*context, part])
        # Alone, a sentence on these would be about margins that are not the student's.
        return self._distance(part) if part in ("alpha", *boundary) else self._told([part])

    def _told(self, parts: Sequence[str]) -> str:
        fault = self.judged(parts).fault
        assert fault is not None
        is_exact = self.submission.rounded.isdisjoint(parts)
        return fault.words(Teacher(self.exercise.problem, is_exact))

    def _distance(self, part: str) -> str:
        """Its worst number, against the nearest optimum's."""
        argument = self.exercise.part(part).argument
        fault = distance_fault(argument, self.judged([part]).differences[argument])
        return fault.words(Teacher(self.exercise.problem, part not in self.submission.rounded))


@lru_cache(MOST_KEPT)
def _judgement(
    exercise: Exercise, answers: frozenset[tuple[str, Any]], decimals: int | None
) -> Judgement:
    claims: dict[str, Any] = {}
    for part, answer in answers:
        claims |= exercise.part(part).claim(answer)
    require_used(exercise.problem, claims)
    return Judgement(exercise._optima, checked_answer(exercise.problem, claims, decimals))


def _remarks(exercise: Exercise, explained: Mapping[str, Explanation]) -> Iterable[str]:
    """Each reason once, after the parts that it is for."""
    for reason in dict.fromkeys(each.reason for each in explained.values()):
        parts = (exercise.part(name) for name in explained if explained[name].reason == reason)
        yield f"{', '.join(part.symbol for part in parts)}: {reason}"


def _variant_answered(
    exam: Exam, submission: Submission, is_right: Mapping[str, bool], decimals: int
) -> int | None:
    """Another variant for which every part is right, if chance cannot explain that."""
    if submission.variant is None:
        return None
    wrong = {part: submission.numbers[part] for part in is_right if not is_right[part]}
    for number in lookalikes(exam, exam[submission.variant - 1], wrong, decimals):
        script = Script(exam[number - 1], submission, decimals)
        if not any(script.judged([part]).wrong for part in is_right):
            return number
    return None
