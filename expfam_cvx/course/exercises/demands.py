"""What is asked of an exercise, and the first way in which a candidate falls short of it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count
from expfam_cvx._support.named import UnknownName
from expfam_cvx.analysis.display_facts import Slacks, has_boundary, why_no_predictions
from expfam_cvx.analysis.sparsity import sparsity
from expfam_cvx.course.exercises.exercise import MOST_POINTS, require_by_hand
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import SoftMargin
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import predictor_of
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.typed_numbers import typed_number

MOST_FEATURES = 4
MOST_GRID = 10
SAME = 1e-9
"""Floats from such small problems that differ by less stand for one fraction."""


@dataclass(frozen=True)
class Demands:
    """The arguments of `exercises` that describe one exercise."""

    objective: Any
    kernel: Any
    intercept: bool
    points: int
    features: int
    grid: int
    denominator: int
    support: int | None
    slack: bool | None
    unique: bool

    def __post_init__(self) -> None:
        limits = {
            "points": (2, MOST_POINTS),
            "features": (1, MOST_FEATURES),
            "grid": (1, MOST_GRID),
        }
        for name, (least, most) in limits.items():
            check_count(name, getattr(self, name), least=least)
            if getattr(self, name) > most:
                raise InputError(f"{name} can be {most} at most, for a problem to solve by hand.")
        check_count("denominator", self.denominator)
        if not isinstance(self.slack, bool | None):
            raise InputError(f"slack must be True, False or None, not {self.slack!r}.")
        if not isinstance(self.unique, bool):
            raise InputError(f"unique must be True or False, not {self.unique!r}.")
        nodes = (2 * self.grid + 1) ** self.features
        if nodes < self.points:
            raise InputError(f"The grid has {nodes} nodes, too few for {self.points} points.")
        if self.support is not None:
            check_count("support", self.support)
            if self.support > self.points:
                raise InputError(
                    f"{self.points} points cannot hold {self.support} support vectors."
                )
        self._refuse_the_impossible()

    @property
    def is_labelled(self) -> bool:
        return bool(getattr(self.objective, "labelled", True))

    def problem(self, X: Floats, y: Floats) -> Problem:
        labels = y.astype(int) if self.is_labelled else None
        return Problem(self.objective, X, labels, kernel=self.kernel, intercept=self.intercept)

    def fault_in_numbers(self, answer: ExactSolution) -> str | None:
        """What no further point outside the margin could mend."""
        if np.ptp(answer.margins * _signs(answer)) == 0:
            return "had the same score at every point"
        if self.slack is not None and self.slack != np.any(np.asarray(answer.slacks) != 0):
            return "had no point with slack" if self.slack else "had a point with slack"
        if self.support is not None and self.unique and len(answer.support) != self.support:
            return f"did not have {self.support} support vectors"
        theta = answer.theta if self.kernel == Linear() else None
        parts: list[Any] = [answer.dual_alpha, answer.intercept, answer.rho, theta]
        if max(number.denominator for number in np.hstack(parts) if number) > self.denominator:
            return f"had a denominator above {self.denominator}"
        return None

    def fault(self, answer: ExactSolution) -> str | None:
        """What is wrong with a whole exercise, in words that follow "most candidates"."""
        if fault := self.fault_in_numbers(answer):
            return fault
        labels = answer.problem.y
        if labels is not None and min(np.sum(labels > 0), np.sum(labels < 0)) < self.points // 3:
            return "had too few points in one class"
        is_touching = surplus(answer, answer.problem.X)[1] <= SAME
        touching = len(np.union1d(np.flatnonzero(is_touching), answer.support))
        if self.unique and touching > len(answer.support):
            return "had a point on the margin that was no support vector"
        if self.support not in (None, touching):
            return f"did not have {self.support} support vectors"
        found = sparsity(answer)
        if found.unique != self.unique:
            return "had only one optimal alpha" if found.unique else "had several optimal alphas"
        if len(found.must_support) + len(found.may_support) < touching:
            return "had a point on the margin that was no support vector"
        span = found.intercept_max - found.intercept_min
        span += (found.rho_max or 0) - (found.rho_min or 0)
        return "had several optimal intercepts" if span > SAME else None

    def _refuse_the_impossible(self) -> None:
        """Two equal points with opposite labels show what the objective and the kernel allow."""
        clash = self.problem(np.ones((2, self.features)), np.array([-1.0, 1.0]))
        if isinstance(getattr(self.kernel, "gamma", None), str):
            raise InputError('gamma="scale" would differ between variants. Give a number.')
        try:
            require_by_hand(clash)
        except UnknownName:
            raise InputError(
                "Exercises make up their points, and so have nothing to put in model.extra. "
                "Use an objective that does without it."
            ) from None
        if not has_boundary(clash) or why_no_predictions(clash):
            raise InputError(
                f"An exercise asks for a boundary, between two classes or around one, and "
                f"{clash.objective!r} has no known one."
            )
        if self.slack is not None and Slacks.of(clash) is Slacks.UNNAMED:
            raise InputError("A statement's slacks are its own variables, so leave slack out.")
        is_hard = _is_infeasible(clash)
        if is_hard and self.slack:
            raise InputError(f"{self.objective!r} allows no slack. Use SoftMargin.")
        if self.intercept and self.support == 1:
            raise InputError(
                "With an intercept, each class has a support vector: ask for 2 or more."
            )
        rank = (posed(clash).base_kernel.n_features(clash.X) or self.points) + self.intercept
        if is_hard and self.unique and (self.support or 0) > rank:
            raise InputError(
                f"More than {rank} support vectors on a hard margin are dependent here, so their "
                "alphas are not unique. Ask for fewer, or for a non-unique alpha."
            )
        is_pair = self.intercept and self.support == 2
        if is_pair and not self.unique and self.kernel == Linear():
            raise InputError("Two support vectors have only one optimal alpha. Ask for 3 or more.")
        if type(self.objective) is SoftMargin:
            self._refuse_for_the_cap(typed_number(self.objective.C), is_pair)

    def _refuse_for_the_cap(self, cap: Fraction, is_pair: bool) -> None:
        """No alpha is above C, and a point with slack has just C."""
        least = max(math.ceil(1 / cap), cap.denominator if self.slack else 1)
        if least > self.denominator:
            raise InputError(
                f"With C = {cap}, some alpha has a denominator of {least} or more. Allow a larger "
                f"denominator than {self.denominator}, or choose a simpler C."
            )
        if is_pair and self.slack:
            raise InputError(
                "Two support vectors with slack leave the intercept a range. Ask for 3 or more."
            )


def surplus(answer: ExactSolution, X: Floats) -> tuple[Floats, Floats]:
    """The label that the optimum gives any points, and how far beyond its margin they are.

    The margin is where a support vector stands, once its slack is added.
    """
    solution = answer.to_solution()
    scores = predictor_of(solution).decisions(X)
    if solution.classes is None:
        return np.ones(len(X)), scores
    asked = solution.margins + (0 if solution.slacks is None else solution.slacks)
    return np.sign(scores), np.abs(scores) - asked[solution.support].max()


def _is_infeasible(problem: Problem) -> bool:
    try:
        exact(problem)
    except NotSeparableError:
        return True
    except NoOptimumError:
        pass
    except InputError as error:
        raise InputError(f"An exercise needs an answer in fractions. {error}") from None
    return False


def _signs(answer: ExactSolution) -> Any:
    return 1 if answer.problem.y is None else answer.problem.y
