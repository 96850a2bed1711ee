"""A statement in its author's own variables, of which only the shapes say what they mean.

Of several variables with one shape, the closest counts. A miss convicts the statement only where
the reading is certain: theta under the linear kernel, when no slack or intercept has its shape; a
lone scalar beside a right theta; and a dual's multipliers, unless they have a column for each class
or are probabilities. Multipliers are judged by the theta that they give, so any optimum passes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.lin_ops.lin_utils import get_id

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.compare.reference import Reference
from expfam_cvx.analysis.training_rows import signs
from expfam_cvx.errors import ExpfamError
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import inner_entries, public_intercept, to_rows

CLOSE = 1e-3
"""Within this relative distance, a variable is recognised as the optimum's."""

Variables = list[tuple[str, Floats]]


@dataclass(frozen=True)
class Guess:
    """One way to read a variable, and the theta that it then gives."""

    name: str
    meaning: str
    theta: Floats
    is_telling: bool
    """Whether a variable of this shape can hardly mean anything else, so that a miss is a fault."""


@dataclass(frozen=True)
class Recognition:
    """What could be made of a solved statement."""

    sign: int
    """-1 if it optimises minus the objective, as a dual that is written for a QP solver does."""
    guess: Guess | None
    """None if only the value can be judged."""
    cost: float = 0.0
    """The least that the distance of its theta from the optimum's adds to the objective."""
    factor: float | None = None
    """Its theta over the optimum's, if the two are parallel."""
    intercept: tuple[str, float] | None = None
    """The variable that stands for the intercept, and how far it is from any optimal one."""

    @property
    def checked(self) -> str:
        value = "its value" + ", with the sign turned" * (self.sign < 0)
        if self.guess is None:
            return f"{value}, and none of its variables"
        beside = f", with {self.intercept[0]} as the intercept" if self.intercept else ""
        return f"{value}, and {self.guess.name} as {self.guess.meaning}{beside}"


def fresh_copy(statement: cp.Problem) -> cp.Problem:
    """The same statement in new variables, since solving writes into them.

    `deepcopy` would keep what an earlier solve has cached, on which cvxpy's compiled code aborts.
    """
    goal: Any = statement.objective
    variables: list[Any] = statement.variables()
    leaves: dict[int, cp.Expression] = {
        id(each): cp.Variable(each.shape, each.name(), **each.attributes) for each in variables
    }
    leaves |= {id(each): cp.Constant(each.value) for each in statement.parameters()}
    constraints = [each.tree_copy(leaves) for each in statement.constraints]
    for constraint in constraints:
        constraint.id = get_id()  # a worker process counts its own from 0
    return cp.Problem(goal.tree_copy(leaves), constraints)


def recognise(reference: Reference, statement: cp.Problem, value: float) -> Recognition:
    """The reading of a solved statement that is kindest to it."""
    problem, optimum = reference.problem, reference.point.theta
    variables = [(_name(each), np.array(each.value, dtype=float)) for each in statement.variables()]
    is_minimum = isinstance(statement.objective, cp.Minimize)
    weights = list(_as_theta(problem, variables))
    turned = reference.distance(-value)
    # One variable with an entry for each row is a dual's, even if it is as long as theta.
    is_dual = not weights or len(list(_by_row(problem, variables))) == len(variables) == 1
    is_evident = turned <= CLOSE * reference.size or (is_minimum and is_dual)
    sign = -1 if is_evident and turned < reference.distance(value) else 1
    guesses = [*weights, *_as_coefficients(problem, variables)]
    if is_minimum != (sign > 0):
        guesses = list(_as_multipliers(problem, variables)) or weights

    def length(theta: Floats) -> float:
        return problem.space.squared_norm(theta) ** 0.5

    def is_near(theta: Floats, factor: float = 1) -> bool:
        return length(theta - factor * optimum) <= CLOSE * abs(factor) * length(optimum)

    # Without a prior, the optimum need not be unique, but it is not its own opposite.
    usable = [
        guess
        for guess in guesses
        if is_near(guess.theta) or (guess.is_telling and (reference.scale or is_near(-guess.theta)))
    ]
    if not usable:
        return Recognition(sign, None)
    guess = min(usable, key=lambda each: (not is_near(each.theta), length(each.theta - optimum)))
    factor = problem.space.inner(guess.theta, optimum) / (length(optimum) ** 2 or np.inf)
    cost = 0.0 if is_near(guess.theta) else np.inf
    if reference.scale:
        cost = length(guess.theta - optimum) ** 2 / (2 * reference.scale)
    is_plain = guess.meaning == "theta" and guess.is_telling and is_near(guess.theta)
    intercept = _as_intercept(reference, guess.theta, variables) if is_plain else None
    parallel = factor if is_near(guess.theta, factor) else None
    return Recognition(sign, guess, cost, parallel, intercept)


def _name(variable: cp.Variable) -> str:
    is_named = not re.fullmatch(r"var\d+", variable.name())
    unnamed = f"the variable of shape {variable.shape}" if variable.shape else "a scalar"
    return variable.name() if is_named else unnamed


def _shaped(values: Floats, shape: tuple[int, ...]) -> list[Floats]:
    """The values in this shape, if they have it but for axes of length 1, or transposed."""
    wanted, values = tuple(size for size in shape if size != 1), values.squeeze()
    ways = (values, values.T)[: max(values.ndim, 1)]
    return [each.reshape(shape) for each in ways if each.shape == wanted]


def _as_theta(problem: Problem, variables: Variables) -> Iterator[Guess]:
    if problem.space.features is None:
        return
    d, r = problem.space.features.shape[1], problem.layout.mixing.shape[1]
    # Other features have no agreed order, and with as many rows a slack has the same shape.
    is_telling = isinstance(problem.kernel, Linear) and d * r != len(problem.rows)
    if d == 1 and problem.intercept:  # a single variable of that shape may be the intercept
        is_telling &= sum(len(_shaped(values, (d, r))) for _, values in variables) > 1
    for name, values in variables:
        for theta in _shaped(values, (d, r)):
            yield Guess(name, "theta", theta, is_telling)
        for both in _shaped(values, (d + 1, r)) * problem.intercept:
            for theta in (both[1:], both[:-1]):
                yield Guess(name, "theta beside the intercept", theta, False)


def _as_intercept(
    reference: Reference, theta: Floats, variables: Variables
) -> tuple[str, float] | None:
    """A scalar that is an optimal intercept, or minus one. Failing that, the only scalar."""
    problem, point = reference.problem, reference.point
    if not (problem.intercept and problem.layout.is_flat):
        return None
    try:
        falls, rises = problem.loss.optima(point).threshold_ranges()
    except ExpfamError:  # as for a statement with cones
        return None
    b = float(public_intercept(problem, point.theta, point.b))
    # What theta may be off by moves every score, and the intercept makes up for it.
    doubt = CLOSE * (abs(b) + np.linalg.norm(theta) * np.linalg.norm(problem.X, axis=1).max())
    low, high = b + falls[0] - doubt, b + rises[0] + doubt
    misses = [
        (name, min(max(low - x, x - high, 0.0) for x in (value.item(), -value.item())))
        for name, value in variables
        if value.size == 1 and not np.array_equal(value.ravel(), theta.ravel())
    ]
    if len(misses) == 1 and not low <= 0 <= high:  # at 0, it need not have an intercept
        return misses[0]
    return next((each for each in misses if not each[1]), None)


def _as_coefficients(problem: Problem, variables: Variables) -> Iterator[Guess]:
    """A primal's variable with a value for each row may as well be its slack."""
    layout = problem.layout
    for name, alpha in _by_row(problem, variables):
        for signed in (alpha, _signs(problem) * alpha) if problem.layout.is_flat else (alpha,):
            theta = problem.space.expand(signed[problem.rows].reshape(-1, len(layout.mixing)))
            yield Guess(name, "the coefficients of the kernel expansion", theta, False)


def _as_multipliers(problem: Problem, variables: Variables) -> Iterator[Guess]:
    loss, found = problem.loss, list(_by_row(problem, variables))
    # With several classes, and for probabilities, textbooks differ on what a dual's variable is.
    is_telling = problem.layout.is_flat and not loss.is_likelihood
    if problem.objective.regression:  # a multiplier for each side of the tube
        found += [
            ("a difference of two variables", x - y) for (_, x), (_, y) in combinations(found, 2)
        ]
    for name, alpha in found if loss.scale else ():
        ways = [alpha, -alpha] if problem.objective.regression else [alpha]
        if problem.layout.is_flat and alpha.min() < -CLOSE * np.abs(alpha).max():
            ways += [side * _signs(problem) * alpha for side in (1, -1)]  # y_i a_i
        for each in ways:
            a = inner_entries(problem, each)[:, : problem.layout.shape[1]]
            yield Guess(name, "dual_alpha", (loss.scale or 1) * problem.space.v(a), is_telling)
    yield from _as_coefficients(problem, variables)


def _by_row(problem: Problem, variables: Variables) -> Iterator[tuple[str, Floats]]:
    """The variables that are shaped like dual_alpha, with or without the rows of weight 0."""
    columns = () if problem.layout.is_flat else (problem.layout.n_classes,)
    for name, values in variables:
        for alpha in _shaped(values, (len(problem.data), *columns)):
            yield name, alpha
        if len(problem.rows) < len(problem.data):
            for alpha in _shaped(values, (len(problem.rows), *columns)):
                yield name, to_rows(problem, alpha)


def _signs(problem: Problem) -> Floats:
    return to_rows(problem, signs(problem))
