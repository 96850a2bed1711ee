"""What an optimum leaves open, so that answers may differ in it and still agree."""

import itertools

import numpy as np

from expfam_cvx.analysis.agreement.reference import Reference
from expfam_cvx.arrays import Floats
from expfam_cvx.certificate import certify
from expfam_cvx.certificate.gap import primal_value
from expfam_cvx.formulations import best_rho
from expfam_cvx.point import Point, raw_features


def open_choices(reference: Reference, names: list[str], found: list[Floats]) -> tuple[str, ...]:
    """A sentence for each that shows. `found` has the multipliers of the rows that agree."""
    notes = []
    if found and "representer" in names and (rank := _deficient_rank(reference)) is not None:
        notes.append(f"The representer form's alpha is not unique: K has numerical rank {rank}.")
    if _has_other_multipliers(reference, found):
        notes.append("dual_alpha is not unique: a solver found other multipliers that are optimal.")
    if _intercept_is_free(reference):
        notes.append("The intercept is not unique: it can move at no cost.")
    return tuple(notes)


def _deficient_rank(reference: Reference) -> int | None:
    problem = reference.problem
    if problem.space.features is None:
        rank = problem.space.basis.factor.matrix.shape[1]
    else:
        rank = int(np.linalg.matrix_rank(raw_features(problem)))
    return rank if rank < len(problem.space.basis.diagonal) else None


def _has_other_multipliers(reference: Reference, found: list[Floats]) -> bool:
    """Whether distant multipliers have the same v, and prove the same optimum."""
    problem, point = reference.problem, reference.point
    if problem.structure is None or problem.structure.entropy:
        return False
    for flat in found:
        a = flat.reshape(point.a.shape)
        change = a - point.a
        if np.abs(change).max() <= 1e-2 * point.a.max():
            continue
        terms = np.linalg.norm(change * problem.space.sizes)
        cancels = problem.space.squared_norm(problem.space.v(change)) <= (1e-7 * terms) ** 2
        other = Point(a, point.alpha, point.theta, point.b, point.rho)
        if cancels and certify(problem, other).gap <= 1e-9:
            return True
    return False


def _intercept_is_free(reference: Reference) -> bool:
    """Whether the intercepts of some classes can move together at no cost."""
    problem, point = reference.problem, reference.point
    if not problem.intercept or problem.structure is None or problem.structure.entropy:
        return False
    margins, k = problem.space.margins(point.theta, point.b), problem.layout.n_classes
    step = 1e-4 * (problem.structure.linear or np.abs(margins).max() or 1)
    directions: Floats = np.vstack([np.eye(k), -np.eye(k)])
    if k <= 6:
        directions = np.array(list(itertools.product([0.0, 1.0], repeat=k)))[1:-1]
    # A row that resists the step charges about the step times its multiplier.
    allowed = 1e-6 * step * point.a[point.a > 0].min(initial=point.a.max())
    for change in step * directions:
        rho = best_rho(problem, margins + problem.layout.intercept_margins(change))
        moved = Point(point.a, point.alpha, point.theta, point.b + change, rho)
        if primal_value(problem, moved) <= reference.upper + allowed + 1e-14 * reference.size:
            return True
    return False
