"""What is asked of an exercise, and the first way in which a candidate falls short of it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count, counted
from expfam_cvx._support.named import UnknownName
from expfam_cvx.analysis.display_facts import Slacks, has_boundary, why_no_predictions
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.course.exercises.dual_sketch import Sketcher
from expfam_cvx.course.exercises.exercise import (
    MOST_CLASSES,
    MOST_POINTS,
    Exercise,
    require_by_hand,
)
from expfam_cvx.course.exercises.sketch import Sketch, StatedSketch
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import DualStructure, is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact import ExactSolution, exact

MOST_FEATURES = 4
MOST_GRID = 10
AMPLE_SUPPORT = 4
"""In the plane, a soft margin with more support vectors has no more simple answers."""
TARGET_REACH = 3
"""A regression's targets lie within this many times the grid, so that they can be drawn."""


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

    def may_be_that_of(self, sketch: Sketch) -> bool:
        """A quick test, which looks at no upper bound."""
        is_alike = sketch.n_with_slack == self.with_slack and _may_have(sketch, self.support)
        return is_alike and sketch.size != 0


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
        if self.n_nodes < self.points:
            raise InputError(
                f"The grid has {self.n_nodes} nodes, too few for {self.points} points."
            )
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
    def n_nodes(self) -> int:
        return int((2 * self.grid + 1) ** self.features)

    @property
    def is_regression(self) -> bool:
        return bool(self.sample.objective.regression)

    @cached_property
    def labels(self) -> Floats:
        return np.array([-1.0, 1.0]) if self.classes == 2 else np.arange(1.0, self.classes + 1)

    @cached_property
    def sample(self) -> Problem:
        """Equal points, one with each label. They show what the objective and the kernel allow."""
        X = np.ones((self.classes, self.features))
        labels = self.labels.astype(int) if getattr(self.objective, "labelled", True) else None
        return Problem(self.objective, X, labels, kernel=self.kernel, intercept=self.intercept)

    @cached_property
    def sketcher(self) -> Sketcher:
        return Sketcher(self.sample)

    @cached_property
    def least_core(self) -> int:
        """The fewest points that could be all the support vectors."""
        if self.is_regression and not self.sketcher.data.structure.tube:
            return self.points
        return max(self.classes, self.support or min(3, self.points))

    def require_room(self, count: int) -> None:
        """No two variants have the same points."""
        n_sets = math.comb(self.n_nodes, self.points)
        if count > n_sets:
            raise InputError(
                f"The grid holds only {counted(n_sets, 'set')} of {self.points} points, too few "
                f"for {count:,} variants. Ask for fewer, or allow a larger grid or more features."
            )

    def sketch(self, X: Floats, y: Floats) -> Sketch:
        if self.sample.classes is not None and len(set(y.tolist())) < self.classes:
            raise Rejected("had too few points in one class")
        with suppress(NotSeparableError, NoOptimumError):
            sketch = self.sketcher(X, y) if self._is_built_in else StatedSketch(self.sample, X, y)
            if sketch:
                return sketch
        raise Rejected("had no optimum")

    def check_numbers(self, sketch: Sketch) -> None:
        """Reject what no further point outside the margin, and no other optimal alpha, mends."""
        if sketch.size == 0:
            raise Rejected("had the same score at every point")
        if self.slack not in (None, sketch.n_with_slack > 0):
            raise Rejected("had no point with slack" if self.slack else "had a point with slack")
        if self.unique and self.support and not _may_have(sketch, self.support):
            raise Rejected(f"did not have {self.support} support vectors")
        alpha = sketch.alpha.flat if sketch.is_settled else ()
        most = self.denominator
        if _denominator(alpha) > most or _denominator(sketch.primal_numbers()) > most:
            raise Rejected(f"had a denominator above {most}")

    def check_choices(self, sketch: Sketch) -> None:
        """Reject multipliers that are not settled, if they will not do however they are."""
        if min(map(_denominator, sketch.choices()), default=1) > self.denominator:
            raise Rejected(f"had a denominator above {self.denominator}")

    def check_whole(self, sketch: Sketch) -> None:
        if np.abs(sketch.X).max() > self.grid:  # in an image, other points may take up the support
            raise Rejected("left too little room on the grid")
        if sketch.has_one_score():
            raise Rejected("had the same score at every point")
        if self.sample.classes is not None:
            fewest = (sketch.y[:, None] == self.labels).sum(axis=0).min()
            if fewest < self.points // (self.classes + 1):
                raise Rejected("had too few points in one class")
        if self.is_regression and np.abs(sketch.y).max() > TARGET_REACH * self.grid:
            raise Rejected(f"had a target beyond ±{TARGET_REACH * self.grid}")
        touching = sketch.n_touching
        if self.unique and touching > len(sketch.support):
            raise Rejected("had a point on the margin that was no support vector")
        if self.support not in (None, touching):
            raise Rejected(f"did not have {self.support} support vectors")
        if self.bound not in (None, self.hardness(sketch).bound):
            raise Rejected(f"did not have {counted(self.bound or 0, 'bound support vector')}")

    def check_optima(self, sketch: Sketch) -> None:
        found = sketch.freedom()
        if found.has_one_alpha != self.unique:
            raise Rejected(f"had {'several optimal α' if self.unique else 'only one optimal α'}")
        if found.n_possible < sketch.n_touching:
            raise Rejected("had a point on the margin that was no support vector")
        if not found.has_one_intercept:
            raise Rejected("had several optimal intercepts")

    def check_folds(self, exercise: Exercise) -> None:
        """A student solves these too. Few are as simple as the whole, so more is allowed."""
        most = self.denominator**2
        for fold in exercise.folds():
            if _denominator([*_numbers(fold.rest), fold.error]) > most:
                raise Rejected(f"had a denominator above {most} once a point was left out")

    def hardness(self, sketch: Sketch) -> Hardness:
        with_slack = sketch.n_with_slack
        if not self.unique:  # only what holds of every optimal alpha counts
            return Hardness(sketch.n_touching, with_slack, with_slack, multipliers=None)
        multipliers = int(np.count_nonzero(sketch.alpha))
        return Hardness(len(sketch.support), sketch.n_bound, with_slack, multipliers)

    @cached_property
    def _is_built_in(self) -> bool:
        return is_trusted(self.sample.objective)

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
        if self._is_built_in and not is_hard:
            self._refuse_for_the_dual(rank)

    def _refuse_for_the_dual(self, rank: int) -> None:
        """What its bounds and its total rule out. At most `rank` margins are independent."""
        objective: Any = self.sketcher.data.objective
        dual = objective.structure(Fraction(self.points))
        if dual.slope and self.bound:
            raise InputError(f"Under {self.objective!r} no alpha has a bound, so leave bound out.")
        if dual.slope and not self.unique:
            raise InputError(f"{self.objective!r} has only one optimal alpha, so leave unique out.")
        if dual.slope and self.slack is False:
            raise InputError(
                f"Under {self.objective!r} each support vector has slack, so leave slack out."
            )
        if dual.slope:
            return
        if self.slack and self.bound == 0:
            raise InputError("A point with slack is a bound support vector. Ask for 1 or more.")
        if self.unique and self.support and self.bound is not None:
            self._refuse_the_free(self.support - self.bound, rank + (dual.total is not None))
        cap = dual.row_cap or dual.entry_cap
        if cap and dual.total:
            self._refuse_for_the_total(dual.total / cap)
        if cap:
            self._refuse_for_the_cap(dual, Fraction(cap))

    def _refuse_for_the_total(self, caps: Fraction) -> None:
        """Unless w is 0, the multipliers sum to so many caps."""
        opening = f"Under {self.objective!r}, of {self.points} points"
        if self.support and self.support < caps:
            raise InputError(
                f"{opening} at least {math.ceil(caps)} are support vectors. Ask for more, or "
                "choose a smaller nu."
            )
        most = math.floor(caps) if self.support in (None, self.bound) else math.ceil(caps) - 1
        if self.unique and (self.bound or 0) > most:
            beside = "" if self.support in (None, self.bound) else " beside a free one"
            raise InputError(
                f"{opening} at most {most} can be bound{beside}. Ask for fewer, or choose a "
                "larger nu."
            )

    def _refuse_the_free(self, count: int, rank: int) -> None:
        """So many support vectors are to be below their bound."""
        if count > rank:
            raise InputError(
                f"More than {rank} free support vectors are dependent here, so their alphas are "
                "not unique. Ask for fewer, for more that are bound, or for a non-unique alpha."
            )
        if not (self.intercept and self.classes == 2):
            return
        balance = "With an intercept the alphas of the two sides balance"
        if count == 1:
            raise InputError(
                f"{balance}, so no support vector is the only free one. Ask for none, or for 2 "
                "or more."
            )
        if count == 0 and (self.bound or 0) % 2:
            raise InputError(f"{balance}, so if all are bound, their number must be even.")

    def _refuse_for_the_cap(self, dual: DualStructure, cap: Fraction) -> None:
        """No alpha is above it. A bound one has just that, unless a point's rivals share it."""
        is_shared = dual.row_cap and self.classes > 2
        is_reached = (self.slack or self.bound) and not is_shared
        least = cap.denominator if is_reached else math.ceil(1 / cap)
        if least > self.denominator:
            given = f"{self.points} points and a bound of {cap}" if dual.total else f"C = {cap}"
            other = "another number of points" if dual.total else "a simpler C"
            raise InputError(
                f"With {given}, some alpha has a denominator of {least} or more. Allow a larger "
                f"denominator than {self.denominator}, or choose {other}."
            )
        if self.intercept and self.support == 2 and self.slack:
            raise InputError(
                "Two support vectors with slack leave the intercept a range. Ask for 3 or more."
            )


def _may_have(sketch: Sketch, count: int) -> bool:
    """Whether the answer may have so many support vectors."""
    return len(sketch.support) == count if sketch.is_settled else sketch.n_touching >= count


def _numbers(answer: ExactSolution) -> Any:
    """Those that a student works with."""
    theta = answer.theta if answer.problem.kernel == Linear() else None
    parts: list[Any] = [answer.dual_alpha, answer.intercept, answer.rho, theta]
    return np.concatenate([np.ravel(part) for part in parts])


def _denominator(numbers: Iterable[Any]) -> int:
    """The largest."""
    return max((number.denominator for number in numbers if number), default=1)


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
