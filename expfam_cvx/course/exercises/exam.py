"""An exam: variants of one question, and what each of them asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from expfam_cvx._support.display import Tabular
from expfam_cvx.analysis.display_facts import has_decision, has_free_rho, is_extended
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.exact import ExactSolution, exact

MOST_VARIANTS = 2000
MOST_POINTS = 20
MOST_FEATURES = 4


def require_one_function(problem: Problem) -> None:
    """Refuse a problem whose answer is more than an exercise asks for."""
    if is_extended(problem) or has_decision(problem):
        used = "model.at or model.function" if is_extended(problem) else "decision="
        raise InputError(
            "An exercise asks for one function, made of its own points and their multipliers, and "
            f"{name_of(problem.objective)} uses {used}. Use an objective that does not, or set the "
            "question yourself, with ef.exact for its answer."
        )


@dataclass(frozen=True, eq=False)
class Exercise:
    problem: Problem

    def __post_init__(self) -> None:
        require_one_function(self.problem)

    @cached_property
    def answer(self) -> ExactSolution:
        return exact(self.problem)


@dataclass(frozen=True, eq=False, repr=False)
class Exam(Tabular, Sequence[Exercise]):
    """Exercises that differ only in their points. `exam[0]` is called variant 1."""

    variants: tuple[Exercise, ...]

    def __len__(self) -> int:
        return len(self.variants)

    def __getitem__(self, at: Any) -> Any:
        return Exam(self.variants[at]) if isinstance(at, slice) else self.variants[at]

    @property
    def parts(self) -> dict[str, int | None]:
        """What a student is asked for, with how many numbers each takes; None for any number."""
        if not self.variants:
            raise InputError("This exam has no variants.")
        problem = self[0].problem
        points, features = problem.X.shape
        sizes: dict[str, int | None] = {}
        if problem.kernel == Linear():
            sizes["w"] = features
        if problem.intercept:
            sizes["b"] = 1
        if has_free_rho(problem):
            sizes["rho"] = 1
        sizes |= {"alpha": points, "support": None}
        if problem.y is not None and self[0].answer.geometric_margin is not None:
            sizes["margin"] = 1
        return sizes

    def __repr__(self) -> str:
        return f"<Exam of {len(self)} variants>"
