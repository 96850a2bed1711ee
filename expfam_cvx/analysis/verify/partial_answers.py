"""Refuse to judge by numbers that say too little of an answer.

theta, `dual_alpha` and the intercept are those of the model's own function at the rows. A statement
may also have points, further functions and a decision. An answer in numbers is a claim about those
numbers alone, and the rest is taken from the optimum. But a whole solution brings its own rest.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_cvx.analysis.quantities import has_dual_alpha, has_own_function
from expfam_cvx.analysis.same_classifier import same_classifier
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Optima
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, in_floats
from expfam_cvx.solvers.exact import ExactSolution

WAY_OUT = "Hold the two statements against each other with compare(problem, statements=[...])."


def require_used(problem: Problem, stated: Mapping[str, Any]) -> None:
    """Refuse numbers that are zero, or free, only because the statement never uses them."""
    idle = set() if has_dual_alpha(problem) else {"dual_alpha", "support"}
    if not has_own_function(problem):
        idle |= {"theta", "intercept", "geometric_margin"}
    for name, part in stated.items():
        if name in idle and part is not None:
            raise InputError(
                f"{name_of(problem.objective)} does not use model.f, so {name} says nothing of its "
                "answer. Give a whole solution, or look at solve(problem).functions."
            )


def require_whole(
    optima: Optima, solution: Solution | ExactSolution, answer: Answer, is_optimal: bool
) -> None:
    """Refuse a solution if its numbers say one thing, and its predictions may say another."""
    problem = optima.problem
    theirs = solution.problem
    if not is_optimal and theirs.objective is problem.objective:
        return  # its numbers have the problem's meaning, and one wrong number is enough
    if reason := optima.loss.why_no_scores or posed(theirs).loss.why_no_scores:
        if is_optimal and _has_parts_of(optima.solution, solution):
            return
        raise InputError(f"A whole solution is judged by its predictions too. {reason}")
    optimum = optima.solution
    if not optima.loss.has_decision:
        optimum = optima.solution_at(optima.nearest_point(answer))
    likeness = same_classifier(optimum, solution)
    miss = max(likeness.difference, abs((likeness.factor or 0) - 1))
    if is_optimal and miss > LIMITED_GAP:
        raise InputError(
            "This solution's dual_alpha and theta are optimal, but they are only a part of it. It "
            f"predicts otherwise than the optimum that solve finds, and may be another. {WAY_OUT}"
        )
    is_divided_otherwise = _is_divided(problem) or _is_divided(theirs)
    if not is_optimal and miss <= LIMITED_GAP and is_divided_otherwise:
        raise InputError(
            "This solution predicts as an optimum does, but its statement divides that between "
            f"theta and the rest in another way, so its numbers cannot be judged. {WAY_OUT}"
        )


def _has_parts_of(optimum: Solution, solution: Solution | ExactSolution) -> bool:
    """Whether each function of the two has the same values at its points."""
    ours = optimum.functions
    theirs = in_floats(solution).functions
    if len(ours) != len(theirs):
        return False
    values = [
        (mine._predictor.scores(mine.points), other._predictor.scores(mine.points))
        for mine, other in zip(ours, theirs, strict=True)
        if mine.points.shape == other.points.shape
    ]
    return len(values) == len(ours) and all(
        np.abs(mine - other).max() <= LIMITED_GAP * np.abs(mine).max() for mine, other in values
    )


def has_more(problem: Problem, answer: Answer) -> bool:
    """Whether a solution of this problem has more to it than the answer's numbers."""
    lacks_points = posed(problem).loss.is_extended and answer.theta is None
    return lacks_points or _is_divided(problem)


def _is_divided(problem: Problem) -> bool:
    inner = posed(problem)
    has_further = inner.loss.is_extended and bool(inner.statement_loss.canonical.further)
    return has_further or inner.loss.has_decision
