"""How far a value may be from the one that its author meant.

What is proved is the optimum of a statement as its numbers stand. But a Gram matrix that was worked
out in floats is the true one plus an error, and to the value, an error of norm r does no more than
a ridge r does. That is so even if all its entries look whole, as every float beyond 2^53 does.
"""

import numpy as np

from expfam_cvx._support.arrays import EPS
from expfam_cvx.analysis.compare.ridge import ridge_sensitivity
from expfam_cvx.analysis.counterexample.sides import Optimum
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, in_floats, point_of

ROUNDINGS = 64
"""Enough for a power of an inner product, and then a factorisation, of a few small rows."""


def sensitivity(*optima: Optimum) -> float:
    """`ridge_sensitivity` at whichever optimum has more: either may be the one that was meant."""
    return max(_sensitivity(each) for each in optima if each.value is not None)


def rounding(setting: Problem, *optima: Optimum) -> float:
    """The ridge that is as large as the error of a Gram matrix in floats. 0 if none was used."""
    stated = [each._problem for each in optima if not posed(each._problem).loss.is_closed_form]
    if not (stated or any(isinstance(each._solved, Solution) for each in optima)):
        return 0.0
    sizes = [np.abs(posed(setting).sample.diagonal).sum()]
    for problem in stated:  # it may have a kernel of its own, or a factor of one
        program = posed(problem).statement_loss.canonical.program
        sizes += [*np.abs(program.P.data), *program.A.data**2]
    return float(ROUNDINGS * EPS * max(sizes))


def _sensitivity(optimum: Optimum) -> float:
    if optimum.solution is not None:
        return ridge_sensitivity(optimum._problem, point_of(in_floats(optimum.solution)))
    assert optimum._solved is not None
    variables = optimum._solved.variables.values()  # the multipliers are among them
    return float(sum(np.sum(np.asarray(each, dtype=float) ** 2) for each in variables))
