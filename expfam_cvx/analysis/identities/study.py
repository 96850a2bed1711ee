"""What an identity is written with: the data, two ways to solve on it, and tests of equality."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.errors import ExpfamError
from expfam_cvx.formulations import default_form, state
from expfam_cvx.objectives import Objective, Writer
from expfam_cvx.problem import Problem, absent_classes, posed
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.solving import solve

LEAST_ERROR = 1e-12
"""A change of parameters is rounded too, so no side is credited with a smaller relative error."""
TWO_ROUTES = 1e-9
"""The share of their terms by which two ways to work out one number may differ in float64."""
MOST_ROWS = 2000
"""For the sides that factor the whole Gram matrix."""


class DoesNotApply(ExpfamError):
    """An identity says nothing about this data. The message says why."""


@dataclass(frozen=True)
class Sides:
    """What checking a claim found."""

    left: float
    right: float
    holds: bool | np.bool_
    parameters: str = ""
    """The change of parameters, with this data's numbers."""
    details: Mapping[str, Any] | None = None
    """Columns of numbers behind the two sides."""


@dataclass(frozen=True)
class Claim:
    """An identity or a bound. `check` raises an `ExpfamError` where it does not apply."""

    name: str
    text: str
    check: Callable[["Study"], Sides]


def claim(name: str, text: str) -> Callable[[Callable[["Study"], Sides]], Claim]:
    return lambda check: Claim(name, text, check)


@dataclass(frozen=True, eq=False)
class Study:
    """Data, and the parameters at which the claims are tried. Each problem is solved once."""

    base: Problem
    """The data, with any objective."""
    C: float
    sigma2: float
    nu: float
    _solved: dict[Any, Solution] = field(default_factory=dict)

    @property
    def total_weight(self) -> float:
        return float(posed(self.base).weights.sum())

    def require_two_classes(self) -> None:
        if self.base.classes is not None and len(self.base.classes) > 2:
            raise DoesNotApply(f"It is about two classes, and y has {len(self.base.classes)}.")

    def require_every_class(self) -> None:
        if len(absent := absent_classes(self.base)):
            raise DoesNotApply(f"It needs a point of each class, and {absent[0]} has none.")

    def problem(self, objective: Objective, **changes: Any) -> Problem:
        """`objective` on this data. Novelty detection takes all the rows, without their labels."""
        if objective.labelled and self.base.y is None:
            raise DoesNotApply("It is about classes, and there are no labels.")
        if not objective.labelled and self.base.y is not None:
            changes = {"y": None, "intercept": False, "coding": None}
        return self.base.replace(objective=objective, **changes)

    def solve(self, objective: Objective, **changes: Any) -> Solution:
        """The certified solution, from no other solution's start."""
        parts = (v.tobytes() if isinstance(v, np.ndarray) else v for v in changes.values())
        key = objective, *changes, *parts
        if key not in self._solved:
            with quietly():  # the errors are accounted for
                self._solved[key] = solve(self.problem(objective, **changes))
        return self._solved[key]


def require_few_rows(problem: Problem) -> None:
    if len(posed(problem).rows) > MOST_ROWS:
        raise DoesNotApply(f"One side factors the Gram matrix. Use at most {MOST_ROWS:,} points.")


def answer(problem: Problem, write: Writer) -> residuals.Outcome:
    """Solve a statement in the variables of `problem`, with none of the package's own methods."""
    form = default_form(problem)
    seconds = residuals.TIME_LIMIT
    if obstacle := residuals.size_obstacle(problem, form, seconds):
        raise DoesNotApply(f"One side is {obstacle}. Use fewer points.")
    statement = state(problem, form, write)
    for solver in reversed(residuals.solvers_for(statement.cvxpy_problem)):
        if residuals.size_obstacle(problem, form, seconds, solver):
            continue
        outcome = residuals.run(statement.cvxpy_problem, solver, seconds)
        if outcome.error <= residuals.ACCURATE * abs(outcome.value):
            return replace(outcome, error=2 * outcome.error)
    raise DoesNotApply("No cvxpy solver could solve one side accurately. Standardise X.")


def error(solution: Solution) -> float:
    """How far the value can be from the optimum."""
    size = abs(solution.value)
    problem = solution.problem
    a = point_of(solution).a
    inner = posed(problem)
    # An optimum of 0 is measured against the terms that cancelled in it.
    if inner.loss.total and inner.space.v_vanishes(a):
        size = max(size, (inner.loss.total * inner.space.sizes.max()) ** 2)
    return max(solution.certificate.error, LEAST_ERROR) * size


def radius(solution: Solution) -> float:
    """How far theta can be from the optimum, by the strong convexity of the prior."""
    scale = posed(solution.problem).loss.scale
    assert scale is not None
    return (2 * scale * error(solution)) ** 0.5


def norm(solution: Solution) -> float:
    """|theta|."""
    return posed(solution.problem).space.squared_norm(point_of(solution).theta) ** 0.5


def length(values: Floats) -> float:
    return float(np.linalg.norm(values))


def same_value(left: Solution, right: Solution, factor: float = 1) -> bool:
    """Whether the left optimum is `factor` times the right, as far as the certificates tell."""
    return abs(left.value - factor * right.value) <= error(left) + factor * error(right)


def same_margins(left: Solution, right: Solution) -> bool:
    """The same for the margins, without the intercept, which need not be unique."""
    one = posed(left.problem).space
    other = posed(right.problem).space
    difference = one.margins(point_of(left).theta) - other.margins(point_of(right).theta)
    allowed = one.sizes * radius(left) + other.sizes * radius(right)
    return bool(np.all(np.abs(difference) <= allowed))


def same_theta(left: Solution, right: Solution, factor: float = 1) -> bool:
    """The same for theta, where both have one kernel and one coding."""
    difference = point_of(left).theta - factor * point_of(right).theta
    distance = posed(left.problem).space.squared_norm(difference) ** 0.5
    return distance <= radius(left) + factor * radius(right)
