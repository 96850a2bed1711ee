"""One problem that is small enough to solve by hand, and all that may be asked about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, frozen
from expfam_cvx._support.inputs import counted
from expfam_cvx._support.sparse import dense, is_sparse
from expfam_cvx.analysis.display_facts import has_decision, is_extended
from expfam_cvx.analysis.leaving_out import Fold, folds_of
from expfam_cvx.analysis.optima import with_true_optima
from expfam_cvx.analysis.verify.distances import Optima
from expfam_cvx.course.exercises.parts import PARTS, Part, require_part
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Joint
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.problem import Problem, posed, require_problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.problem import with_columns
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import as_fmpqs, as_fractions
from expfam_cvx.solvers.exact.ranges import exact_ends
from expfam_cvx.solvers.exact.rational_problem import RationalProblem, obstacle

MOST_POINTS = 20
MOST_FEATURES = 20
"""A precomputed kernel has a column for each point."""
MOST_CLASSES = 6


@dataclass(frozen=True, eq=False)
class Exercise:
    """A `problem`, with its exact `answer`."""

    problem: Problem
    at: Any = None
    """The new point z at which a score or a prediction is asked for."""
    _parts: dict[str, Part] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        require_problem(self.problem)
        require_by_hand(self.problem)
        if self.at is not None:
            vars(self).update(at=frozen(new_points(self.at, self.problem, 1)[0]))
        if self.problem.preprocessing:  # a student is given the points as they came out of that
            vars(self).update(problem=with_columns(self.problem, None, self.problem.feature_names))

    @cached_property
    def answer(self) -> ExactSolution:
        return exact(self.problem)

    @cached_property
    def _optima(self) -> Optima:
        """What all answers to it are measured against."""
        return Optima(with_true_optima(self.answer.to_solution()), self.folds)

    def folds(self) -> list[Fold]:
        return self._folds

    @cached_property
    def _folds(self) -> list[Fold]:
        return folds_of(self.answer)

    def score(self) -> Any:
        """What `decision_function` gives at the new point, in fractions."""
        return self._score(self.answer.intercept, self.answer.rho)

    def score_range(self) -> tuple[Any, Any]:
        """The least and the greatest of each score, over the optimal intercepts or rho."""
        *intercepts, (least_rho, most_rho) = exact_ends(self.answer)
        is_flat = posed(self.problem).layout.is_flat
        least_b, most_b = intercepts[0] if is_flat else np.transpose(intercepts)
        return self._score(least_b, most_rho), self._score(most_b, least_rho)

    def _score(self, b: Any, rho: Any) -> Any:
        if self.at is None:
            raise InputError("It needs a new point. Give one as at.")
        problem = self.problem
        answer = self.answer
        data = RationalProblem(problem)
        if data.is_precomputed:
            raise InputError("A Gram matrix says nothing of a new point.")
        z = data.read_points(self.at[None])
        alpha = as_fmpqs(answer.primal_alpha).reshape(-1, len(data.mixing))
        theta = answer.theta  # a statement's may have no expansion
        if theta is not None:
            theta = as_fmpqs(theta).reshape(len(theta), -1)
        scores = as_fractions(data.scores_at(z, alpha, theta))[0]
        if not posed(problem).layout.is_flat:
            return scores + b
        f = scores[1] - scores[0] + b
        if problem.y is not None:
            return f
        if is_ball(problem):  # R² less the squared distance from the centre
            return 2 * (f - rho) - as_fractions(data.kernel_at(z, z))[0, 0]
        return f - rho

    def part(self, name: str) -> Part:
        require_part(name)
        if name not in self._parts:
            self._parts[name] = PARTS[name](self)
        return self._parts[name]


def new_points(at: Any, problem: Problem, count: int) -> Floats:
    """One for each of `count` variants. They are read as those of a prediction, so also by name."""
    if hasattr(at, "to_frame"):  # a Series is one row of a data frame
        at = at.to_frame().T
    elif not (is_sparse(at) or isinstance(at, Mapping)) and np.array(at, dtype=object).ndim < 2:
        at = np.array(at, dtype=object).reshape(1, -1)
    try:
        points = dense(posed(problem).sample.reader.rows(at))
    except InputError as error:
        raise InputError(f"at must hold points like those of X. {error}") from None
    if len(points) not in (1, count):
        each = f", or one for each of the {count} variants" if count > 1 else ""
        raise InputError(f"at has {counted(len(points), 'point')}. Give one{each}.")
    return np.broadcast_to(points, (count, points.shape[1]))


def require_by_hand(problem: Problem) -> None:
    """Refuse a problem that no sheet could state, or whose answer is not in fractions."""
    if is_extended(problem) or has_decision(problem):
        used = "model.at or model.function" if is_extended(problem) else "decision="
        raise InputError(
            "An exercise asks for one function, made of its own points and their multipliers, and "
            f"{name_of(problem.objective)} uses {used}. Use an objective that does not, or set the "
            "question yourself, with ef.exact for its answer."
        )
    points, features = problem.data.shape
    classes = posed(problem).layout.n_classes
    sizes = (
        (points, MOST_POINTS, "points"),
        (features, MOST_FEATURES, "features"),
        (classes, MOST_CLASSES, "classes"),
    )
    for size, most, noun in sizes:
        if size > most:
            raise InputError(f"A problem to solve by hand has {most} {noun} at most, not {size:,}.")
    if isinstance(problem.kernel, Joint) or isinstance(problem.coding, np.ndarray):
        raise InputError("A sheet cannot state joint features, or a coding of your own.")
    if not problem.sample_weight.all():
        raise InputError("A point of weight 0 would be on the sheet for nothing. Leave it out.")
    if is_trusted(problem.objective) and (reason := obstacle(problem)):
        raise InputError(f"An exercise needs an answer in fractions. {reason}")
