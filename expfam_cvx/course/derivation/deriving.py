"""`derive_dual`, and the record that it returns."""

import contextlib
from dataclasses import dataclass, field
from typing import Literal

import cvxpy as cp

from expfam_cvx._support.display import Tabular
from expfam_cvx.course.derivation.algebra import Underivable
from expfam_cvx.course.derivation.lettered_primal import Stated, in_letters, in_numbers
from expfam_cvx.course.derivation.narration import Narration, Step
from expfam_cvx.errors import InputError
from expfam_cvx.formulations import Statement
from expfam_cvx.formulations.in_cvxpy import derive
from expfam_cvx.problem import Problem, restated
from expfam_cvx.problem.notation import Notation, notation_named


@dataclass(frozen=True, eq=False, repr=False)
class Derivation(Tabular):
    """The way from a primal to its dual. Its formulas are text, as the report prints them."""

    problem: Problem
    notation: str
    steps: tuple[Step, ...] = ()
    primal: str | None = None
    lagrangian: str | None = None
    dual: str | None = None
    dual_in_numbers: str | None = None
    """None unless the problem is small."""
    dual_alpha: str | None = None
    """A solution's `dual_alpha`, in terms of the multipliers here."""
    constants: dict[str, object] = field(default_factory=dict)
    """The parameters, arrays and points of the statement, by their symbols."""
    names: dict[str, str] = field(default_factory=dict)
    """The user's names of labels, variables, constraints and so on, by their symbols."""
    reason: str | None = None
    """Why there are no formulas, for a statement outside the class that has rules."""

    def numeric_dual(self) -> Statement:
        """The dual, which every convex statement has. Its `cvxpy_problem` is ready to solve."""
        return derive(self.problem)

    def __repr__(self) -> str:
        return f"<Derivation of the dual of {self.problem.objective!r}: {self.dual or self.reason}>"


def derive_dual(
    problem: Problem, *, notation: Literal["textbook", "lecture"] | None = None
) -> Derivation:
    """Derive the dual from the objective's `primal`, through the Lagrangian, as one would by hand.

    Args:
        notation: "textbook", the default, has w, b and alpha, and points from 1; "lecture" has θ
            and a, and rows from 0.
    """
    if isinstance(problem, cp.Problem):
        raise InputError(
            "derive_dual needs the data too. For a cvxpy problem p, give it ef.Problem(lambda "
            "model: ef.Program(minimize=p.objective.expr, subject_to=p.constraints), X, y)."
        )
    problem = restated(problem)
    letters = notation_named(notation)
    plain = in_numbers(problem)
    lettered = in_letters(problem, plain)
    if lettered is not plain:
        with contextlib.suppress(Underivable):  # a parameter of 0, say, may remove the obstacle
            return _derived(problem, letters, lettered)
    try:
        return _derived(problem, letters, plain)
    except Underivable as obstacle:
        return Derivation(problem, letters.name, reason=str(obstacle))


def _derived(problem: Problem, notation: Notation, stated: Stated) -> Derivation:
    story = Narration(problem, notation, stated)
    return Derivation(problem, notation.name, story.steps, **story.results)
