"""Problems with a letter in them, for the tests of what shows formulas. Each is solved once."""

from dataclasses import dataclass
from functools import cache

import cvxpy as cp
import numpy as np
import sympy
from sympy import oo

import expfam_cvx as ef

t = sympy.Symbol("t", real=True)
HOSTILE = r"=x $\input{y} <b>_%"
LINE = ([[-1], [0.5], [1], [2]], [-1, -1, 1, 1])


@dataclass(frozen=True)
class Slacks(ef.Objective):
    C: float = 77

    def primal(self, m):
        xi = cp.Variable(m.n_samples, name=HOSTILE)
        limits = {"margin": cp.multiply(m.y, m.f) >= 1 - xi, "sign": xi >= 0}
        return ef.Program(minimize=m.squared_norm / 2 + self.C * cp.sum(xi), subject_to=limits)


def further(m):
    g = m.function(ef.Linear(), intercept=True)
    misses = cp.sum_squares(1 - cp.multiply(m.y, m.f + g.f))
    return ef.Program(minimize=m.squared_norm + g.squared_norm + misses)


def _along(objective, X, y, between, /, letter=t, kernel=None, **changes):
    problem = ef.Problem(objective, X, y, kernel=kernel or ef.Linear(), intercept=y is not None)
    return lambda: ef.parametric(problem, letter, between=between, **changes)


def _moving(objective, X, y, between):
    return _along(objective, np.eye(*np.shape(X)), y, between, X=X)


_PLANE = [[0, 1], [1, 0], [2, 2], [3, 1]]
_ODD = sympy.Symbol(HOSTILE)
_LONG = np.random.default_rng(0).normal(size=(5, 4))
_PROBLEMS = {
    "price": _along(ef.SoftMargin(77), *LINE, (0, oo), C=t),
    "roots": _moving(ef.HardMargin(), [[0, 0], [3, 0], [t, 1]], [-1, 1, 1], (-2, 5)),
    "gap": _moving(ef.HardMargin(), [[0], [2], [t]], [-1, 1, 1], (-oo, oo)),
    "hole": _moving(ef.HardMargin(), [[0], [t]], [-1, 1], (-2, 2)),
    "never": _moving(ef.HardMargin(), [[0], [0], [t]], [-1, 1, 1], (-2, 2)),
    "cube": _moving(ef.HardMargin(), [[0], [2], [t**3]], [-1, 1, 1], (1, 2)),
    "quartic": _moving(
        ef.SoftMargin(), [[0, 0], [3, 0], [t, t**2 + 1], [2, -1]], [-1, 1, 1, -1], (-3, 0)
    ),
    "classes": _along(ef.SoftMargin(), _PLANE, [HOSTILE, "b", "c", "c"], (0, 0.1), C=t),
    "targets": _along(
        ef.EpsilonTube(), [[0], [1], [2]], [0, 2, 1], (0, oo), y=[0, 2, t], sample_weight=[1, t, 1]
    ),
    "ball": _along(ef.EnclosingBall(), _PLANE, None, (0, 1), nu=t),
    "nu": _along(ef.NuMargin(), [*LINE[0], [3]], [*LINE[1], 1], (0, 1), nu=t),
    "kernel": _along(
        ef.HardMargin(), [[0], [1]], [0, 1], (0, oo), kernel=ef.Polynomial(2), gamma=t
    ),
    "long": _along(ef.LeastSquares(), _LONG, np.arange(5.0), (0, oo), C=t),
    "statement": _along(Slacks(), *LINE, (0, oo), letter=_ODD, C=1 / _ODD),
    "further": _moving(further, [[0], [t], [2]], [0, 1, 1], (0, 3)),
}
NAMES = list(_PROBLEMS)


@cache
def solved(name):
    return _PROBLEMS[name]()
