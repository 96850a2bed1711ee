"""How a sketch is solved soonest: mostly from the solution before the edit."""

from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import NATIVE, Solution
from expfam_cvx.solvers.jobs import native_form


def quickest_route(problem: Problem, last: Solution | None) -> dict[str, Any]:
    """The options of `solve`. Only a closed form can take a start.

    From zero, Newton's method beats the cvxpy solvers. A hinge's, which works in the dual, may not.
    """
    form = native_form(problem)
    if form and last and _is_near(last.problem, problem):
        return {"start": _on_rows(last, problem.X)}
    is_smooth = form not in (None, "dual") and is_trusted(problem.objective)
    return {"solver": NATIVE} if is_smooth else {}


def _is_near(old: Problem, new: Problem) -> bool:
    before = posed(old).layout
    after = posed(new).layout
    return (
        type(old.objective) is type(new.objective)
        and (before.n_classes, before.is_flat) == (after.n_classes, after.is_flat)
        and abs(len(old.X) - len(new.X)) <= 1
    )


def _on_rows(last: Solution, X: Floats) -> Solution:
    """As a start for X, which may have a row more or a row fewer. A new row's multipliers are 0."""
    old = last.problem.X
    if len(old) == len(X):
        return last
    shared = min(len(old), len(X))
    is_alike = old[:shared, 0] == X[:shared, 0]
    n_alike = np.cumprod(is_alike).sum()  # the rows before the first that differs

    def edited(alpha: Floats) -> Floats:
        if len(X) > len(old):
            return np.insert(alpha, n_alike, 0, axis=0)
        return np.delete(alpha, n_alike, axis=0)

    return replace(last, dual_alpha=edited(last.dual_alpha), primal_alpha=edited(last.primal_alpha))
