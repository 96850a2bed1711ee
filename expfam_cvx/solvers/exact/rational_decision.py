"""A statement's `decision=` at the training rows, in fractions. With classes, margins follow it.

cvxpy evaluates in floats. But an affine expression is a matrix and a vector, which it will hand
over, and which are then read as the statement's other coefficients are.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from expfam_cvx.solvers.exact.arithmetic import Numbers, times
from expfam_cvx.solvers.exact.rational_statement import RationalStatement
from expfam_cvx.statements.compiling import Compiled


class AffineDecision(NamedTuple):
    """It is A u - b, where u has the entries of one leaf after another."""

    leaves: list[cp.Variable]
    A: Numbers
    b: Numbers
    shape: tuple[int, ...]
    n_rounded: int

    def __call__(self, values: list[Any]) -> Numbers:
        """From the value of each leaf."""
        u = np.concatenate([*values, [0]], axis=None)
        return (times(self.A, u) - self.b).reshape(self.shape)


def affine_decision(statement: RationalStatement) -> AffineDecision | None:
    """None unless there are classes, and a decision that is affine and real."""
    problem = statement.problem
    decision = statement.canonical.decision
    if decision is None or problem.classes is None:
        return None
    expression = decision.expression(problem.data)
    leaves = expression.variables()
    if not expression.is_affine() or any(leaf.is_complex() for leaf in leaves):
        return None
    ends = np.cumsum([0, *(leaf.size for leaf in leaves)])
    u = cp.Variable(ends[-1] + 1)  # with a spare entry, since there may be no leaf
    parts = {
        id(leaf): cp.reshape(u[first : first + leaf.size], leaf.shape, order="C")
        for leaf, first in zip(leaves, ends, strict=False)
    }
    rows = cp.vec(expression.tree_copy(parts), order="C") <= u[-1]
    program = Compiled(cp.Problem(cp.Minimize(0), [rows])).program
    if program.A.shape != (expression.size, u.size):  # 0 * abs(x) passes for affine
        return None
    (A, b), counts = zip(*map(statement.read, (program.A.toarray(), program.b)), strict=True)
    return AffineDecision(leaves, A, b, expression.shape, sum(counts))
