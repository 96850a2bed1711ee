"""Whether two readings of one statement are the same program."""

from typing import Any

import cvxpy as cp
import numpy as np


def are_alike(first: cp.Problem, second: cp.Problem, share: float) -> bool:
    """Whether their objectives and their constraints' sides agree to a share, at a random point."""
    ours = _at_random(first)
    theirs = _at_random(second)
    if list(map(np.shape, ours)) != list(map(np.shape, theirs)):
        return False
    return all(np.allclose(*pair, rtol=share, atol=0) for pair in zip(ours, theirs, strict=True))


def _at_random(problem: cp.Problem) -> list[Any]:
    generator = np.random.default_rng(0)
    point = {variable.id: generator.normal(size=variable.shape) for variable in problem.variables()}

    def value(expression: Any) -> Any:
        if not expression.variables():
            return expression.value
        if isinstance(expression, cp.Variable):
            return point[expression.id]
        return expression.numeric([value(argument) for argument in expression.args])

    parts = [problem.objective, *problem.constraints]
    return [value(side) for part in parts for side in part.args]
