"""Mark one student's answers against their own variant. `verify` is the only judge."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.verify import Verdict, verify
from expfam_cvx.analysis.verify.slips import SLIPS
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.problem import Problem

Outcome = Literal["right", "wrong", "blank", "unreadable"]

_ARGUMENTS = {
    "w": "theta",
    "b": "intercept",
    "rho": "rho",
    "alpha": "dual_alpha",
    "support": "support",
    "margin": "geometric_margin",
}
_HYPERPLANE = ("w", "b", "rho")
_NO_SLIPS = ("rounded", "counted from 1")
"""Slips in calling `verify`, which a student does not do."""


@dataclass(frozen=True)
class Submission:
    """One row of answers. A part that is in neither `numbers` nor `faults` is blank."""

    line: int
    student: str
    variant: int | None
    numbers: Mapping[str, Sequence[float]] = field(default_factory=dict)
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

    @property
    def score(self) -> int | None:
        """The number of right parts. None if one is unreadable, since a person must then decide."""
        outcomes = list(self.parts.values())
        return None if "unreadable" in outcomes else outcomes.count("right")


def marked(
    exam: Exam, parts: Sequence[str], submission: Submission, decimals: int
) -> tuple[dict[str, Outcome], list[str], list[str]]:
    """The outcome of each part, the slips, and the remarks."""
    if submission.variant is None:
        return dict.fromkeys(parts, "unreadable"), [], []
    with quietly():
        verdicts = _verdicts(exam[submission.variant - 1].problem, submission, decimals)
    outcomes = {part: _outcome(part, submission, verdicts) for part in parts}
    slips, remarks = _remarks(verdicts)
    other = _variant_answered(exam, submission, decimals) if remarks else None
    if other:
        return outcomes, ["other variant"], [f"These are the answers of variant {other}."]
    return outcomes, slips, remarks


def _verdicts(problem: Problem, submission: Submission, decimals: int) -> dict[str, Verdict]:
    """A verdict on each part alone, and if need be one on the hyperplane, for its slips."""
    problem = _counted_from_one(problem)
    numbers = submission.numbers

    def judge(*parts: str) -> Verdict:
        stated = {_ARGUMENTS[part]: _stated(part, numbers[part]) for part in parts}
        is_rounded = submission.rounded.intersection(parts)
        return verify(problem, **stated, decimals=decimals if is_rounded else None)

    verdicts = {part: judge(part) for part in numbers}
    plane = [part for part in _HYPERPLANE if part in numbers]
    if len(plane) > 1 and not all(verdicts[part] for part in plane):
        return {"hyperplane": judge(*plane)} | verdicts
    return verdicts


def _counted_from_one(problem: Problem) -> Problem:
    """The problem with an absent row 0, so that `verify` numbers the rows as the sheet does."""
    rows = np.arange(-1, len(problem.X))
    labels = None if problem.y is None else problem.y[rows]
    weights = 1.0 * (rows >= 0)
    extra = problem.extra.at(rows)
    return problem.replace(X=problem.X[rows], y=labels, sample_weight=weights, extra=extra)


def _stated(part: str, numbers: Sequence[float]) -> Any:
    if part == "support":
        return [int(row) for row in numbers]
    if part == "alpha":
        return [0, *numbers]  # for the absent row 0
    return list(numbers) if part == "w" else numbers[0]


def _outcome(part: str, submission: Submission, verdicts: Mapping[str, Verdict]) -> Outcome:
    if part in verdicts:
        return "right" if verdicts[part] else "wrong"
    return "unreadable" if part in submission.faults else "blank"


def _remarks(verdicts: Mapping[str, Verdict]) -> tuple[list[str], list[str]]:
    """The slips, and a sentence on each; and for a wrong part that none explains, the reason."""
    wrong = {
        part: verdict
        for part, verdict in verdicts.items()
        if not verdict and not (part in _HYPERPLANE and "hyperplane" in verdicts)
    }
    named = {part: [s for s in wrong[part].slips if s not in _NO_SLIPS] for part in wrong}
    slips = list(dict.fromkeys(slip for found in named.values() for slip in found))
    remarks = [f"{slip.capitalize()}: {SLIPS[slip]}." for slip in slips]
    remarks += [f"{part}: {wrong[part].reason}" for part in wrong if not named[part]]
    return slips, list(map(_in_the_sheets_words, remarks))


def _in_the_sheets_words(text: str) -> str:
    text = re.sub(r": give decimals=\d+ to allow that", "", text)  # only a caller of verify can
    text = re.sub(r"theta\[(\d+)\]", lambda found: f"w{int(found[1]) + 1}", text)
    text = re.sub(r"dual_alpha\[(\d+)\]", r"alpha\1", text)
    text = text.replace(", as primal_alpha does", "").replace("geometric_margin", "The margin")
    return text.replace("theta", "w")


def _variant_answered(exam: Exam, submission: Submission, decimals: int) -> int | None:
    """Another variant whose key has these very numbers. Without alpha, that could be chance."""

    def matches(exercise: Exercise) -> bool:
        parts = (part for part in ("alpha", *_HYPERPLANE) if part in submission.numbers)
        keys = {part: getattr(exercise.answer, _ARGUMENTS[part]) for part in parts}
        gaps = (np.array(key, float) - submission.numbers[part] for part, key in keys.items())
        return all(np.abs(gap).max() <= 0.5 * 10.0**-decimals for gap in gaps)

    if "alpha" not in submission.numbers:
        return None
    found = [number for number, exercise in enumerate(exam, 1) if matches(exercise)]
    return found[0] if found and submission.variant not in found else None
