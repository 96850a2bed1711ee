"""An exam: variants of one question, the parts that are asked of each, and their marks."""

import numbers
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import counted
from expfam_cvx.course.exercises.exercise import Exercise, new_points
from expfam_cvx.course.exercises.parts import AT_A_POINT, Numbers, Part, require_part, usual_parts
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.problem import Problem

MOST_VARIANTS = 2000
MOST_MARKS = 1000
"""Far more than any part carries, so that only a slip of the keyboard is refused."""

Ask = Mapping[str, float] | Iterable[str]
"""Each part's name with its marks, or just the names, for a mark each."""


@dataclass(frozen=True, eq=False, repr=False)
class Exam(Tabular, Sequence[Exercise]):
    """Exercises of which the same parts are asked. `exam[0]` is called variant 1."""

    variants: tuple[Exercise, ...]
    ask: Ask | None = None
    preamble: str = ""
    """Text that opens each sheet."""

    def __post_init__(self) -> None:
        is_listed = isinstance(self.variants, list | tuple)
        if not (is_listed and all(isinstance(each, Exercise) for each in self.variants)):
            raise InputError("To make an exam of your own problems, use Exam.of([problem, ...]).")
        require_count(len(self.variants))
        if not isinstance(self.preamble, str):
            raise InputError(f"preamble must be text, not {self.preamble!r:.60}.")
        vars(self).update(variants=tuple(self.variants), ask=checked_ask(self.ask))

    @classmethod
    def of(
        cls,
        problems: Iterable[Problem] | Problem,
        *,
        ask: Ask | None = None,
        preamble: str = "",
        at: Any = None,
    ) -> Self:
        """An exam with each of your own problems as a variant.

        Args:
            ask: the parts in their order, each with its marks, as in {"w": 2, "slacks": 3}.
            preamble: plain text that opens each sheet.
            at: the new point of the parts "score" and "prediction", or a list with one for each
                problem.
        """
        ask = checked_ask(ask)
        require_use_of(at, ask)
        listed = list(problems) if isinstance(problems, Iterable) else [problems]
        if not listed:
            raise InputError("An exam needs at least one problem.")
        require_count(len(listed))
        variants = []
        for number, problem in enumerate(listed, 1):
            with naming(f"Variant {number}"):
                bare = Exercise(problem)
                point = None if at is None else new_points(at, problem, len(listed))[number - 1]
                variants.append(replace(bare, at=point))
        return cls(tuple(variants), ask, preamble).solved()

    def solved(self) -> Self:
        """This exam, once every part of every variant is known to have an answer."""
        for number, exercise in enumerate(self, 1):
            with naming(f"Variant {number}"):
                _ = exercise.answer
            for name in self.ask or ():
                with naming(f"Variant {number} cannot be asked for {name}"):
                    exercise.part(name)
        return self

    @cached_property
    def parts(self) -> dict[str, float]:
        """What a student is asked for, in order, with the marks of each."""
        if not self.variants:
            raise InputError("This exam has no variants.")
        return checked_ask(self.ask) or self.possible(usual_parts(self[0].problem))

    @cached_property
    def _first_numbers(self) -> dict[str, Floats]:
        """For each part, the first number of each variant's key, or NaN. It is an index to them."""

        def first(part: Part) -> float:
            return part.floats[0] if isinstance(part, Numbers) else np.nan

        return {name: np.array([first(each.part(name)) for each in self]) for name in self.parts}

    def possible(self, names: Iterable[str]) -> dict[str, float]:
        """A mark for each of these parts that every variant can be asked for."""
        marks: dict[str, float] = {}
        for name in names:
            with suppress(InputError):
                for exercise in self:
                    exercise.part(name)
                marks[name] = 1
        return marks

    def __len__(self) -> int:
        return len(self.variants)

    def __getitem__(self, at: Any) -> Any:
        chosen: Any = self.variants[at]
        return replace(self, variants=chosen) if isinstance(at, slice) else chosen

    def __repr__(self) -> str:
        return f"<Exam of {counted(len(self), 'variant')}>"


def lettered(exam: Exam) -> dict[str, str]:
    """The parts, by their letters on the sheet."""
    return dict(zip(string.ascii_lowercase, exam.parts, strict=False))


def checked_ask(ask: Ask | None) -> dict[str, float] | None:
    if ask is None:
        return None
    if isinstance(ask, str) or not isinstance(ask, Iterable):
        raise InputError(
            f'ask gives each part its marks, as in {{"w": 2}}, and is not {ask!r:.60}.'
        )
    pairs = ask.items() if isinstance(ask, Mapping) else [(name, 1) for name in ask]
    if not pairs:
        raise InputError("ask must name at least one part.")
    for name, marks in pairs:
        require_part(name)
        is_number = isinstance(marks, numbers.Real) and not isinstance(marks, bool)
        if not (is_number and 0 < marks <= MOST_MARKS):
            raise InputError(
                f"The marks of {name} must be above 0 and at most {MOST_MARKS}, not {marks!r:.60}."
            )
    return {name: int(marks) if marks % 1 == 0 else float(marks) for name, marks in pairs}


def require_count(count: int) -> None:
    if count > MOST_VARIANTS:
        raise InputError(f"An exam has {MOST_VARIANTS:,} variants at most, not {count:,}.")


def require_use_of(at: Any, ask: Iterable[str] | None) -> None:
    if at is not None and AT_A_POINT.isdisjoint(ask or ()):
        raise InputError("A new point is given, but neither its score nor its prediction is asked.")


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say where an error arose. It keeps its kind, and any proof that it holds."""
    try:
        yield
    except ExpfamError as error:
        error.args = (f"{place}. {error}",)
        raise
