"""Quantities of the slides that a `Problem` or a `Solution` does not show by itself.

Of a problem: its unknowns, the signs y, the Gram matrix, the points of `at`, and the units of its
columns. Of an enclosing ball: its radius, and the distances from its centre.
"""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx.expansion import Sample
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, point_of, predictor_of
from expfam_cvx.statements.canonical import Canonical


def unknowns(problem: Problem) -> set[str]:
    """Those of "intercept", "rho" and "primal_alpha" that are variables of the problem.

    The last is one only if a statement is written in `model.alpha`.
    """
    inner = posed(problem)
    is_stated = not inner.loss.is_closed_form
    is_variable = {
        "intercept": problem.intercept,
        "rho": inner.loss.has_rho,
        "primal_alpha": is_stated and inner.statement_loss.canonical.uses("alpha"),
    }
    return {name for name in is_variable if is_variable[name]}


def signs(problem: Problem) -> Floats:
    """y = -1 or +1, for each row of positive weight in one of two classes."""
    return 2.0 * posed(problem).layout.own - 1


def gram_matrix(problem: Problem) -> Floats:
    """The kernel between the patterns, as the user stated it: neither centred nor factored."""
    inner = posed(problem)
    patterns = inner.layout.patterns(problem.X[inner.rows])
    gram = inner.base_kernel.gram(patterns, patterns)
    return gram[:, inner.rows] if inner.base_kernel.is_precomputed else gram


def has_own_function(problem: Problem) -> bool:
    """False if a statement uses only further functions. theta and dual_alpha are then zero."""
    inner = posed(problem)
    return not inner.loss.is_extended or inner.statement_loss.canonical.is_used


def has_dual_alpha(problem: Problem) -> bool:
    """False where it is all zero only because a statement never uses the rows' margins."""
    inner = posed(problem)
    return inner.loss.is_closed_form or inner.statement_loss.canonical.uses("margins", "scores")


def samples_of(problem: Problem) -> list[Sample]:
    """That of each function, in the order of `Point.functions`."""
    inner = posed(problem)
    if not inner.loss.is_extended:
        return [inner.loss.sample]
    return [function.sample for function in inner.statement_loss.functions]


def further_samples(problem: Problem) -> list[Sample]:
    """Those of the further functions that its statement uses."""
    inner = posed(problem)
    further = inner.statement_loss.canonical.further if inner.loss.is_extended else []
    return [usage.sample for usage in further if usage.is_used]


def kernels_used(problem: Problem, own: object = None) -> tuple[list[object], bool]:
    """Those of its functions, with `own` for the problem's; and whether any has an intercept."""
    functions = [(each.kernel, each.space.has_intercept) for each in further_samples(problem)]
    first = [(own or problem.kernel, problem.intercept)] if has_own_function(problem) else []
    kernels, intercepts = zip(*first, *functions, strict=True)
    return list(kernels), any(intercepts)


def further_points(problem: Problem) -> Floats:
    """The distinct points of `at` in its statement, in the coordinates of `problem.X`."""
    inner = posed(problem)
    if not inner.loss.is_extended:
        return np.empty((0, problem.data.shape[1]))
    return points_of(inner.statement_loss.canonical)


def points_of(canonical: Canonical) -> Floats:
    """The same for any statement. A function with an X of its own lives elsewhere, and has none."""
    samples = (usage.sample for usage in canonical.functions)
    alike = (each for each in samples if each.reader is canonical.sample.reader)
    return np.unique(np.vstack([dense(each.X[len(each.of_data.X) :]) for each in alike]), axis=0)


def units(outline: Outline) -> tuple[Floats, Floats]:
    """The means and scales that were taken out of X."""
    width = outline.shape[1]
    recipe = outline.preprocessing
    return recipe.units if recipe else (np.zeros(width), np.ones(width))


def radius(solution: Solution, rho: float | None = None) -> float:
    """A ball's R, from R^2 = |theta|^2 - 2 rho, at the solution's rho or at another."""
    return max(squared_radius(solution, rho), 0.0) ** 0.5


def squared_radius(solution: Solution, rho: float | None = None) -> float:
    """At nu = 1 every row may lie outside, and then any R^2 is optimal, even a negative one."""
    rho = solution.rho if rho is None else rho
    assert rho is not None
    return posed(solution.problem).space.squared_norm(point_of(solution).theta) - 2 * rho


def distances_from_centre(solution: Solution) -> Floats:
    """|phi(x_i) - theta| of each training row."""
    inside = predictor_of(solution).decisions(solution.problem.data)
    return np.sqrt(np.maximum(squared_radius(solution) - inside, 0))
