"""Every optimal intercept and rho. With theta fixed, they form a polytope of their own."""

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.certificate import DualSet
from expfam_cvx.losses.optima.conditions import Demands, Tightness, surplus
from expfam_cvx.losses.optima.polytope import Polytope
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point


def threshold_moves(problem: Problem, point: Point, *, centred: bool = True) -> Polytope:
    """The changes of (b, rho), k + 1 numbers, that leave an optimum optimal.

    They are those that stay complementary to its multipliers, whichever optimum those came from.
    Unless they are `centred`, one number may be added to every intercept.
    """
    dual_set, k = DualSet(problem), problem.layout.n_classes
    structure = dual_set.structure
    if structure.entropy:
        limits, room = np.zeros((0, k + 1)), np.zeros(0)
        reach = np.zeros(k + 1)
    else:
        found = Tightness.at(problem, point)
        demands = Demands.of(dual_set, found.a)
        limits, room = demands.on_thresholds(demands.room(surplus(problem, point)))
        room = np.where(room <= 2 * found.tolerance, 0, room)
        reach = np.where([problem.intercept] * k + [structure.total is not None], np.inf, 0)
    lower = -reach
    if structure.total_is_floor:
        lower[-1] = min(-point.rho, 0)
    unit = max(abs(structure.linear + point.rho), room.max(initial=0)) or 1
    equation = sp.csr_array([[float(centred)] * k + [0]])
    return Polytope(lower, reach, equation, sp.csr_array(limits), room, unit)


def threshold_ranges(problem: Problem, point: Point) -> tuple[Floats, Floats]:
    """How far each public intercept, and last rho, can fall and can rise."""
    moves, views = threshold_moves(problem, point), public_view(problem)

    def least(cost: Floats) -> float:
        move = moves.minimiser(cost) if moves.upper[cost != 0].any() else 0 * cost
        return -np.inf if move is None else min(float(cost @ move), 0)

    return np.array([least(view) for view in views]), -np.array([least(-view) for view in views])


def public_view(problem: Problem) -> Floats:
    """The matrix that takes a change of (b, rho) to that of the public intercepts and rho."""
    if problem.layout.is_flat:
        return np.array([[-1.0, 1, 0], [0, 0, 1]])
    return np.eye(problem.layout.n_classes + 1)
