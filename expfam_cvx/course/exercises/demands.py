"""What is asked of an exercise, and the first way in which a candidate falls short of it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count, counted
from expfam_cvx._support.named import UnknownName
from expfam_cvx.analysis.display_facts import (
    Slacks,
    has_boundary,
    margin_width,
    row_states,
    why_no_predictions,
)
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.sparsity import sparsity
from expfam_cvx.course.exercises.exercise import (
    MOST_CLASSES,
    MOST_POINTS,
    Exercise,
    require_by_hand,
)
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import SoftMargin
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import typed_number

MOST_FEATURES = 4
MOST_GRID = 10
AMPLE_SUPPORT = 4
"""In the plane, a soft margin with more support vectors has no more simple answers."""
TARGET_REACH = 3
"""A regression's targets lie within this many times the grid, so that they can be drawn."""
TARGET_STEP = 0.5
"""Halves are easy to work with, and fit into a narrow tube more often than whole numbers."""
SAME = 1e-9
"""Floats from such small problems that differ by less stand for one fraction."""


class Rejected(Exception):
    """A candidate will not do. The message says why, in words that follow "most candidates"."""


class Hardness(NamedTuple):
    """Exercises with the same numbers here lead to linear systems of one size and kind."""

    support: int
    bound: int
    with_slack: int
    multipliers: int | None
    """Those that are not 0. With several classes, a support vector may have more than one."""

    @property
    def freedom(self) -> int:
        """The support vectors that can be placed at will, which gives more different answers.

        A bound one that is just on the margin cannot. Too many only make the exercise long.
        """
        pinned = max(self.bound - self.with_slack, 0)
        return min(self.support - pinned, AMPLE_SUPPORT) - pinned

    def may_be_that_of(self, answer: ExactSolution) -> bool:
        """A quick test, which looks at no upper bound."""
        counts = len(answer.support), _count_with_slack(answer)
        return answer.norm != 0 and counts == (self.support, self.with_slack)


@dataclass(frozen=True)
class Demands:
    """The arguments of `exercises` that describe one exercise."""

    objective: Any
    kernel: Any
    intercept: bool
    points: int
    features: int
    classes: int
    grid: int
    denominator: int
    support: int | None
    bound: int | None
    slack: bool | None
    unique: bool

    def __post_init__(self) -> None:
        limits = {
            "points": (2, MOST_POINTS),
            "features": (1, MOST_FEATURES),
            "classes": (2, MOST_CLASSES),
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
        if self.bound is not None:
            check_count("bound", self.bound, least=0)
        for count, noun in ((self.support, "support vectors"), (self.classes, "classes")):
            if (count or 0) > self.points:
                raise InputError(f"{self.points} points cannot hold {count} {noun}.")
        if (self.bound or 0) > (self.support or self.points):
            raise InputError(f"There are too few support vectors for {self.bound} to be bound.")
        self._refuse_the_impossible()

    @property
    def is_regression(self) -> bool:
        return bool(self.sample.objective.regression)

    @property
    def labels(self) -> Floats:
        return np.array([-1.0, 1.0]) if self.classes == 2 else np.arange(1.0, self.classes + 1)

    @cached_property
    def sample(self) -> Problem:
        """Equal points, one with each label. They show what the objective and the kernel allow."""
        X = np.ones((self.classes, self.features))
        labels = self.labels.astype(int) if getattr(self.objective, "labelled", True) else None
        return Problem(self.objective, X, labels, kernel=self.kernel, intercept=self.intercept)

    @property
    def least_core(self) -> int:
        """The fewest points that could be all the support vectors."""
        if self.is_regression and not self._tube:
            return self.points
        return max(self.classes, self.support or min(3, self.points))

    @property
    def _tube(self) -> float:
        return RationalProblem(self.sample).structure.tube

    def problem(self, X: Floats, y: Floats) -> Problem:
        labels: Floats | None = None if self.sample.y is None else y
        if self.sample.classes is not None:
            if len(np.unique(y)) < self.classes:
                raise Rejected("had too few points in one class")
            labels = y.astype(int)
        return Problem(self.objective, X, labels, kernel=self.kernel, intercept=self.intercept)

    def check_numbers(self, answer: ExactSolution) -> None:
        """Reject what no further point outside the margin could mend."""
        if answer.norm == 0:
            raise Rejected("had the same score at every point")
        if self.slack not in (None, _count_with_slack(answer) > 0):
            raise Rejected("had no point with slack" if self.slack else "had a point with slack")
        if self.unique and self.support not in (None, len(answer.support)):
            raise Rejected(f"did not have {self.support} support vectors")
        if _denominator(answer) > self.denominator:
            raise Rejected(f"had a denominator above {self.denominator}")

    def check_whole(self, answer: ExactSolution) -> None:
        problem = answer.problem
        if np.abs(problem.X).max() > self.grid:  # in an image, other points may take up the support
            raise Rejected("left too little room on the grid")
        solution = answer.to_solution()
        if np.ptp(predictor_of(solution).scores(problem.X), axis=0).max() <= SAME:
            raise Rejected("had the same score at every point")
        if problem.classes is not None:
            fewest = min(np.sum(problem.y == label) for label in problem.classes)
            if fewest < self.points // (self.classes + 1):
                raise Rejected("had too few points in one class")
        targets = posed(problem).sample.targets
        if targets is not None and np.abs(targets).max() > TARGET_REACH * self.grid:
            raise Rejected(f"had a target beyond ±{TARGET_REACH * self.grid}")
        touching = _count_touching(answer)
        if self.unique and touching > len(answer.support):
            raise Rejected("had a point on the margin that was no support vector")
        if self.support not in (None, touching):
            raise Rejected(f"did not have {self.support} support vectors")
        if self.bound not in (None, self.hardness(answer).bound):
            raise Rejected(f"did not have {counted(self.bound or 0, 'bound support vector')}")
        found = sparsity(answer)
        if found.unique != self.unique:
            raise Rejected(f"had {'only one optimal α' if found.unique else 'several optimal α'}")
        if len(found.must_support) + len(found.may_support) < touching:
            raise Rejected("had a point on the margin that was no support vector")
        span = np.max(found.intercept_max - found.intercept_min)
        if span + (found.rho_max or 0) - (found.rho_min or 0) > SAME:
            raise Rejected("had several optimal intercepts")

    def check_folds(self, exercise: Exercise) -> None:
        """A student solves these too. Few are as simple as the whole, so more is allowed."""
        most = self.denominator**2
        for fold in exercise.folds():
            if max(_denominator(fold.rest), fold.error.denominator) > most:
                raise Rejected(f"had a denominator above {most} once a point was left out")

    def hardness(self, answer: ExactSolution) -> Hardness:
        with_slack = _count_with_slack(answer)
        if not self.unique:  # only what holds of every optimal alpha counts
            return Hardness(_count_touching(answer), with_slack, with_slack, multipliers=None)
        bound = np.sum(row_states(answer.to_solution()).get("bound", 0))
        multipliers = int(np.count_nonzero(answer.dual_alpha))
        return Hardness(len(answer.support), int(bound), with_slack, multipliers)

    def _refuse_the_impossible(self) -> None:
        if getattr(self.kernel, "is_precomputed", False):
            raise InputError("The search makes up points, so it needs a kernel and no Gram matrix.")
        clash = self.sample
        try:
            require_by_hand(clash)
        except UnknownName:
            raise InputError(
                "Exercises make up their points, and so have nothing to put in model.extra. "
                "Use an objective that does without it."
            ) from None
        if isinstance(getattr(self.kernel, "gamma", None), str):
            raise InputError('gamma="scale" would differ between variants. Give a number.')
        if not (has_boundary(clash) or has_residuals(clash)) or why_no_predictions(clash):
            raise InputError(
                f"The search needs a known boundary or a built-in regression, and "
                f"{clash.objective!r} has neither. Give your own problems to Exam.of."
            )
        if clash.classes is None and self.classes != 2:
            raise InputError(f"{clash.objective!r} has no classes, so leave their number out.")
        if self.slack is not None and Slacks.of(clash) is Slacks.UNNAMED:
            raise InputError("A statement's slacks are its own variables, so leave slack out.")
        is_hard = _is_infeasible(clash)
        if is_hard and (self.slack or self.bound):
            raise InputError(f"{self.objective!r} allows no slack or bound. Use a soft margin.")
        if self.intercept and self.support is not None and self.support < self.classes:
            whose = "each side of the fit" if self.is_regression else "each class"
            raise InputError(
                f"With an intercept, {whose} has a support vector: ask for {self.classes} or more."
            )
        rank = (posed(clash).base_kernel.n_features(clash.X) or self.points) + self.intercept
        rank *= self.classes - 1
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
    """The label or a simple target that suits any points, and how far beyond the margin they are.

    The margin is where a support vector stands, once its slack is added.
    """
    solution = answer.to_solution()
    scores = predictor_of(solution).decisions(X)
    if solution.problem.objective.regression:
        targets = np.round(scores / TARGET_STEP) * TARGET_STEP + 0.0
        return targets, margin_width(solution) - np.abs(targets - scores)
    if solution.classes is None:
        return np.ones(len(X)), scores
    scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
    *_, second, best = np.sort(scores).T
    asked = solution.log_odds_ratio + _slacks(solution).astype(float)
    labels = solution.classes[scores.argmax(axis=1)].astype(float)
    return labels, best - second - asked[solution.support].max()


def _denominator(answer: ExactSolution) -> int:
    """The largest among the numbers that a student works with."""
    theta = answer.theta if answer.problem.kernel == Linear() else None
    parts: list[Any] = [answer.dual_alpha, answer.intercept, answer.rho, theta]
    numbers = np.concatenate([np.ravel(part) for part in parts])
    return max((number.denominator for number in numbers if number), default=1)


def _count_touching(answer: ExactSolution) -> int:
    """The points that are not strictly beyond the margin."""
    problem = answer.problem
    targets = posed(problem).sample.targets
    if targets is not None:
        solution = answer.to_solution()
        beyond = margin_width(solution) - np.abs(targets - solution.margins)
    else:
        _, beyond = surplus(answer, problem.X)
    return len(np.union1d(np.flatnonzero(beyond <= SAME), answer.support))


def _slacks(answer: Solution | ExactSolution) -> Any:
    """Each point's largest. They are 0 where the objective names none."""
    count = len(answer.problem.X)
    slacks = np.zeros(count) if answer.slacks is None else answer.slacks
    return slacks.reshape(count, -1).max(axis=1)


def _count_with_slack(answer: ExactSolution) -> int:
    return int(np.count_nonzero(_slacks(answer)))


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
