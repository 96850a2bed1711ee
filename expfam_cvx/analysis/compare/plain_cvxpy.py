"""A statement in its author's own variables, of which only the value is known.

Its variables may be rescaled, shifted or whitened, so what they mean is a guess from their shapes.
A guess that gives the optimum is reported. One that misses convicts nothing. But if a primal seems
to have another classifier, and the optimum's scores are in none of its expressions, then its value
alone is too little to say that it agrees.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.cvxpy_internals import get_id
from expfam_cvx.analysis.compare.predicted import is_theta_predicted, steps
from expfam_cvx.analysis.compare.reference import CLOSE, Reference, embedded
from expfam_cvx.analysis.quantities import signs
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries, inner_intercept, to_rows

Variables = list[tuple[str, Floats]]

HOW_TO_SETTLE = (
    "That is a mistake, unless its variables mean something else. To settle it, write it with "
    "model.margins and model.squared_norm, or give its numbers to verify"
)


@dataclass(frozen=True)
class Guess:
    """One way to read a variable, and the theta that it then gives."""

    name: str
    meaning: str
    theta: Floats
    is_likely: bool = False
    """Whether no slack or intercept has the variable's shape, so that a miss is worth a word."""
    intercept: Floats | None = None
    """The part of the variable that is then the intercept."""


@dataclass(frozen=True)
class Recognition:
    """What could be made of a solved statement."""

    sign: int
    """-1 if it optimises minus the objective, as a dual that is written for a QP solver does."""
    guess: Guess | None = None
    """A reading that gives a multiple of the optimal theta."""
    factor: float = 1.0
    """That multiple."""
    intercept: str = ""
    """The variable that is then the same multiple of an optimal intercept, or of minus one."""
    has_scores: bool = False
    """Whether its variables or its expressions give an optimum's scores."""
    doubt: str = ""
    """Why it seems to have another classifier."""
    is_dual: bool = False

    @property
    def checked(self) -> str:
        value = "its value" if self.sign > 0 else "its value, with the sign turned"
        if self.guess is None:
            return f"{value}, and {'its scores' if self.has_scores else 'none of its variables'}"
        if self.factor != 1:
            return f"{value}, and {self.guess.name} as {self.factor:.4g} times {self.guess.meaning}"
        beside = f", with {self.intercept} as the intercept" if self.intercept else ""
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
    problem = reference.problem
    variables = [(_name(each), np.array(each.value, dtype=float)) for each in statement.variables()]
    # About an optimum of 0 neither sign is clearly nearer, and the statement's own is kept.
    sign = -1 if 2 * reference.distance(-value) < reference.distance(value) else 1
    is_dual = isinstance(statement.objective, cp.Maximize) == (sign > 0)
    unknown = Recognition(sign, is_dual=is_dual)
    if not is_theta_predicted(problem):
        return replace(unknown, has_scores=_has_predictions(reference, statement))
    if not is_dual:
        return _of_primal(reference, statement, variables, sign)
    for guess in (*_as_multipliers(problem, variables), *_as_theta(problem, variables)):
        factor = _factor(reference, guess)
        if factor == 1 or (factor and guess.is_likely):
            return replace(unknown, guess=guess, factor=factor, has_scores=factor == 1)
    return unknown


def _of_primal(
    reference: Reference, statement: cp.Problem, variables: Variables, sign: int
) -> Recognition:
    problem = reference.problem
    guesses = [*_as_theta(problem, variables), *_as_coefficients(problem, variables)]
    readings = [_with_intercept(reference, guess, variables, sign) for guess in guesses]
    best = min(
        filter(None, readings),
        key=lambda each: (not each.has_scores, each.factor != 1, bool(each.doubt)),
        default=Recognition(sign),
    )
    if best.has_scores or any(map(reference.has_scores, _scores_within(problem, statement))):
        return replace(best, has_scores=True, doubt="")
    likely = [guess.name for guess in guesses if guess.is_likely]
    if best.guess is None and likely and reference.scale:  # a prior makes theta unique
        return replace(best, doubt=f"{likely[0]} is no multiple of the optimal weights")
    return best


def _has_predictions(reference: Reference, statement: cp.Problem) -> bool:
    """Whether one of its expressions gives what the optimum predicts at the rows."""
    problem = reference.problem
    if not reference.is_certified or reference.loss.why_no_scores:
        return False
    predicted, closeness = reference.predictions(problem.data[posed(problem).rows])
    found = map(steps, _scores_within(problem, statement))
    return any(np.all(np.abs(each - predicted) <= closeness) for each in found)


def _factor(reference: Reference, guess: Guess) -> float:
    """The guess's theta over the optimum's: exactly 1 if they are close, 0 if not parallel."""
    space = reference.loss.space
    optimum = reference.point.theta
    if reference.has_scores(reference.scores(guess.theta), any_intercept=True):
        return 1.0
    factor = space.inner(guess.theta, optimum) / (space.squared_norm(optimum) or np.inf)
    is_other = factor and abs(factor - 1) > CLOSE
    if not is_other:
        return 0.0
    scores = reference.scores(guess.theta / factor)
    return factor if reference.has_scores(scores, any_intercept=True) else 0.0


def _with_intercept(
    reference: Reference, guess: Guess, variables: Variables, sign: int
) -> Recognition | None:
    """A primal's reading with its intercept, if its theta is a multiple of the optimum's."""
    problem = reference.problem
    factor = _factor(reference, guess)
    if not (factor == 1 or (factor and guess.is_likely)):
        return None
    found = Recognition(sign, guess, factor)
    candidates = _as_intercept(problem, guess, variables)
    if not candidates:
        return replace(found, has_scores=factor == 1 and not problem.intercept)
    theta = guess.theta / factor
    for (name, values), side in product(candidates, (1, -1)):
        b = inner_intercept(problem, theta, side * values / factor)
        if reference.has_scores(reference.scores(theta, b)):
            name = name if guess.intercept is None else ""
            return replace(found, intercept=name, has_scores=factor == 1)
    name = candidates[0][0]
    return replace(found, doubt=f"{name} is no optimal intercept, with either sign")


def _scores_within(problem: Problem, statement: cp.Problem) -> Iterator[Floats]:
    """The scores that each expression with an entry for each row may stand for."""
    inner = posed(problem)
    layout = inner.layout
    targets = inner.sample.targets
    shapes = {len(problem.data), len(inner.rows)}
    sizes = shapes if layout.is_flat else {count * layout.n_classes for count in shapes}
    parts: list[Any] = [statement.objective, *statement.constraints]
    expressions = {}
    while parts:
        for each in parts.pop().args:
            if id(each) not in expressions and not each.is_constant():
                expressions[id(each)] = each
                parts.append(each)
    values = [("", np.array(each.value)) for each in expressions.values() if each.size in sizes]
    for (_, by_row), side in product(_by_row(problem, values), (1, -1)):
        numbers = side * by_row[inner.rows]
        if not layout.is_flat:
            yield numbers
            continue
        # They may be f or the margins; in a regression, f or the residuals.
        other = signs(problem) * numbers if targets is None else targets - numbers
        yield from (np.outer(f, [0, 1]) for f in (numbers, other))


def _name(variable: cp.Variable) -> str:
    is_named = not re.fullmatch(r"var\d+", variable.name())
    unnamed = f"the variable of shape {variable.shape}" if variable.shape else "a scalar"
    return variable.name() if is_named else unnamed


def _shaped(values: Floats, shape: tuple[int, ...]) -> list[Floats]:
    """The values in this shape, if they have it but for axes of length 1, or transposed."""
    wanted = tuple(size for size in shape if size != 1)
    values = values.squeeze()
    ways = [values, values.T] if values.ndim > 1 else [values]
    return [each.reshape(shape) for each in ways if each.shape == wanted]


def _as_theta(problem: Problem, variables: Variables) -> Iterator[Guess]:
    inner = posed(problem)
    if inner.space.features is None:
        return
    d = inner.space.features.shape[1]
    r = inner.layout.mixing.shape[1]
    # Other features have no agreed order, and with as many rows a slack has the same shape.
    is_likely = isinstance(problem.kernel, Linear) and d * r != len(inner.rows)
    if d == 1 and problem.intercept:  # a single variable of that shape may be the intercept
        is_likely &= sum(len(_shaped(values, (d, r))) for _, values in variables) > 1
    for name, values in variables:
        for theta in _shaped(values, (d, r)):
            yield Guess(name, "the weights", theta, is_likely)
        if not problem.intercept:
            continue
        for both in _shaped(values, (d + 1, r)):
            for theta, b in ((both[1:], both[0]), (both[:-1], both[-1])):
                yield Guess(name, "the weights beside the intercept", theta, intercept=b)


def _as_intercept(problem: Problem, guess: Guess, variables: Variables) -> Variables:
    """The variables that are shaped like the intercept, other than the guess's own."""
    if not problem.intercept:
        return []
    if guess.intercept is not None:
        variables = [(f"the rest of {guess.name}", guess.intercept)]
    inner = posed(problem)
    shape = () if inner.layout.is_flat else (inner.layout.n_classes,)
    others = (each for each in variables if not np.shares_memory(each[1], guess.theta))
    return [(name, b) for name, values in others for b in _shaped(values, shape)]


def _as_coefficients(problem: Problem, variables: Variables) -> Iterator[Guess]:
    """A primal's variable with a value for each row may as well be its slack."""
    inner = posed(problem)
    layout = inner.layout
    for name, alpha in _by_row(problem, variables):
        for signed in (alpha, _signs(problem) * alpha) if inner.layout.is_flat else (alpha,):
            theta = inner.space.expand(signed[inner.rows].reshape(-1, len(layout.mixing)))
            theta = embedded(theta, inner.space, inner.loss.space)
            yield Guess(name, "the coefficients of the kernel expansion", theta)


def _as_multipliers(problem: Problem, variables: Variables) -> Iterator[Guess]:
    inner = posed(problem)
    loss = inner.loss
    found = list(_by_row(problem, variables))
    if problem.objective.regression:  # a multiplier for each side of the tube
        found += [
            ("a difference of two variables", x - y) for (_, x), (_, y) in combinations(found, 2)
        ]
    if not loss.scale:  # then multipliers give no theta
        found = []
    for name, alpha in found:
        ways = [alpha, -alpha] if problem.objective.regression else [alpha]
        if inner.layout.is_flat and alpha.min() < -CLOSE * np.abs(alpha).max():
            ways += [side * _signs(problem) * alpha for side in (1, -1)]  # y_i a_i
        for each in ways:
            a = inner_entries(problem, each)[:, : inner.layout.shape[1]]
            v = embedded(inner.space.v(a), inner.space, loss.space)
            yield Guess(name, "the multipliers", (loss.scale or 1) * v)
    yield from _as_coefficients(problem, variables)


def _by_row(problem: Problem, variables: Variables) -> Iterator[tuple[str, Floats]]:
    """The variables that are shaped like dual_alpha, with or without the rows of weight 0."""
    inner = posed(problem)
    columns = () if inner.layout.is_flat else (inner.layout.n_classes,)
    for name, values in variables:
        for alpha in _shaped(values, (len(problem.data), *columns)):
            yield name, alpha
        if len(inner.rows) < len(problem.data):
            for alpha in _shaped(values, (len(inner.rows), *columns)):
                yield name, to_rows(problem, alpha)


def _signs(problem: Problem) -> Floats:
    return to_rows(problem, signs(problem))
