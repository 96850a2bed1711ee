"""What the search needs to know of a candidate's optimum, and how `exact` tells it of any."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.analysis.display_facts import margin_width, row_states
from expfam_cvx.analysis.sparsity import sparsity
from expfam_cvx.course.exercises.exercise import Exercise
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.solvers.exact import ExactSolution

TARGET_STEP = 0.5
"""Halves are easy to work with, and fit into a narrow tube more often than whole numbers."""
SAME = 1e-9
"""Floats from such small problems that differ by less stand for one fraction."""


class Freedom(NamedTuple):
    """How the optima of a problem differ."""

    has_one_alpha: bool
    n_possible: int
    """The points that are support vectors in some optimum."""
    has_one_intercept: bool


class Sketch(ABC):
    """One optimum on the points X with y. Its numbers are exact, and shaped as in a solution."""

    sample: Problem
    """The same objective and kernel, on other points."""
    X: Floats
    y: Floats
    is_settled = True
    """False if `exact` may give other multipliers."""

    @cached_property
    def exercise(self) -> Exercise:
        """It is made only when it is needed, which spares a refusal the proofs."""
        return Exercise(problem_like(self.sample, self.X, self.y))

    @property
    def answer(self) -> ExactSolution:
        return self.exercise.answer

    def settled(self) -> "Sketch":
        """With the multipliers that `exact` gives."""
        return self

    def choices(self) -> list[Any]:
        """Flat lists of multipliers, of which `exact` gives one, up to signs. Or none are known."""
        return []

    @property
    @abstractmethod
    def alpha(self) -> Any: ...

    @property
    @abstractmethod
    def theta(self) -> Any: ...

    @property
    @abstractmethod
    def thresholds(self) -> list[Any]:
        """The intercepts, and last rho."""

    @property
    @abstractmethod
    def size(self) -> Any:
        """‖θ‖, or its square."""

    @property
    @abstractmethod
    def n_with_slack(self) -> int: ...

    @property
    @abstractmethod
    def n_bound(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> float:
        """The tube; or the margin, which is where a support vector stands with its slack added."""

    @abstractmethod
    def decisions(self, X: Floats) -> Floats: ...

    @abstractmethod
    def has_one_score(self) -> bool:
        """Whether it is the same at all its points."""

    @cached_property
    def support(self) -> Indices:
        return self.alpha.astype(bool).reshape(len(self.X), -1).any(axis=1).nonzero()[0]

    @cached_property
    def n_touching(self) -> int:
        """The points that are not strictly beyond the margin."""
        if self.sample.objective.regression:
            beyond = self.width - np.abs(self.y - self.decisions(self.X))
        else:
            _, beyond = self.surplus(self.X)
        beyond[self.support] = 0
        return int(np.count_nonzero(beyond <= SAME))

    def primal_numbers(self) -> list[Any]:
        """Those that a student works with, beside the multipliers."""
        is_linear = type(self.sample.kernel) is Linear
        return [*self.thresholds, *(self.theta.flat if is_linear else ())]

    def surplus(self, X: Floats) -> tuple[Floats, Floats]:
        """The label or a simple target that suits any points, and how far beyond they are."""
        scores = self.decisions(X)
        classes = self.sample.classes
        if self.sample.objective.regression:
            targets = np.round(scores / TARGET_STEP) * TARGET_STEP + 0.0
            return targets, self.width - np.abs(targets - scores)
        if classes is None:
            return np.ones(len(X)), scores
        if scores.ndim == 1:
            return np.where(scores > 0, 1.0, -1.0), np.abs(scores) - self.width
        *_, second, best = np.sort(scores).T
        return classes[scores.argmax(axis=1)].astype(float), best - second - self.width

    def freedom(self) -> Freedom:
        found = sparsity(self.answer)
        span = np.max(found.intercept_max - found.intercept_min)
        span += (found.rho_max or 0) - (found.rho_min or 0)
        n_possible = len(found.must_support) + len(found.may_support)
        return Freedom(found.unique, n_possible, bool(span <= SAME))


@dataclass(eq=False)
class StatedSketch(Sketch):
    """That of a user's objective, which has to be stated anew for each set of points."""

    sample: Problem
    X: Floats
    y: Floats

    def __post_init__(self) -> None:
        _ = self.answer  # which raises that there is none

    @property
    def alpha(self) -> Any:
        return self.answer.dual_alpha

    @property
    def theta(self) -> Any:
        return self.answer.theta

    @property
    def thresholds(self) -> list[Any]:
        return [*np.ravel(np.array(self.answer.intercept)), self.answer.rho or 0]

    @property
    def size(self) -> Any:
        return self.answer.norm

    @property
    def n_with_slack(self) -> int:
        return int(np.count_nonzero(self._slacks))

    @property
    def n_bound(self) -> int:
        return int(np.sum(row_states(self._solution).get("bound", 0)))

    @property
    def width(self) -> float:
        if self.sample.objective.regression:
            return margin_width(self._solution)
        asked = self._solution.log_odds_ratio + self._slacks.astype(float)
        return float(asked[self.support].max())

    def decisions(self, X: Floats) -> Floats:
        return predictor_of(self._solution).decisions(X)

    def has_one_score(self) -> bool:
        return bool(np.ptp(predictor_of(self._solution).scores(self.X), axis=0).max() <= SAME)

    @cached_property
    def _solution(self) -> Solution:
        return self.answer.to_solution()

    @property
    def _slacks(self) -> Any:
        """Each point's largest. They are 0 where the objective names none."""
        slacks = self.answer.slacks
        count = len(self.X)
        return np.zeros(count) if slacks is None else slacks.reshape(count, -1).max(axis=1)


def problem_like(sample: Problem, X: Floats, y: Floats) -> Problem:
    """With other points, and their labels or targets. For novelty those are not read."""
    labels = None if sample.y is None else y if sample.classes is None else y.astype(int)
    return Problem(sample.objective, X, labels, kernel=sample.kernel, intercept=sample.intercept)
