"""Formulas along a letter, against solving exactly at one value of it."""

from functools import partial

import numpy as np
import sympy

import expfam_cvx as ef
from benchmarks.measuring import duration, print_table, race

t = sympy.Symbol("t", real=True)


class Stated(ef.SoftMargin):
    """With a primal of its own, it is solved as a user's statement."""

    def primal(self, model):
        return super().primal(model)


def report(_):
    header = ["problem", "letter", "pieces", "time", "one exact", "ratio"]
    print_table("Formulas", header, rows())


def rows():
    for name, objective, n, k, kernel in (
        ("10 points", ef.SoftMargin(), 10, 2, ef.Linear()),
        ("10 points, as a statement", Stated(), 10, 2, ef.Linear()),
        ("10 points, degree 3", ef.SoftMargin(), 10, 2, ef.Polynomial(3)),
        ("10 points, 3 classes", ef.SoftMargin(), 10, 3, ef.Linear()),
        ("40 points", ef.SoftMargin(), 40, 2, ef.Linear()),
    ):
        y = np.arange(n) % k
        X = np.random.default_rng(1).integers(-4, 5, (n, 2)) + 2 * y[:, None]
        problem = ef.Problem(objective, X, y, kernel=kernel, intercept=True)
        moving = X.astype(object)
        moving[0, 0] = t
        for letter, low, changes in (("C", 0, {"C": t}), ("a point", -sympy.oo, {"X": moving})):
            along = partial(ef.parametric, problem, t, between=(low, sympy.oo), **changes)
            first, once = race(
                along, partial(ef.exact, problem), most_rounds=1
            )  # later, caches help
            cells = str(len(along().pieces)), duration(first), duration(once), f"{first / once:.0f}"
            yield [name, letter, *cells]
