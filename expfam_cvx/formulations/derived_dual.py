"""The dual of any convex statement, derived from its cone program.

    maximise  -|y|^2 / 2 - b'z + offset   subject to   R y + q + A'z = 0,  z in the dual cones

Here P = R R'. The first entries of z are the multipliers a, and the equation's multiplier is -x.
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.expansion import Point
from expfam_cvx.losses import StatementLoss
from expfam_cvx.objectives import Model, Program


def derived_dual(loss: StatementLoss, model: Model) -> tuple[Program, Callable[[], Point]]:
    """The dual in `model.a`, and a function that reads it once it is solved."""
    primal = loss.tied.program
    model.a = cp.Variable(loss.shape, name="a")
    n = model.a.size
    others = [cp.Variable(len(primal.b) - n, name="z")] if len(primal.b) > n else []
    z = cp.hstack([cp.vec(model.a, order="C"), *others])
    value = primal.offset - primal.b @ z
    gradient = primal.q + primal.A.T @ z
    if (root := primal.root()).shape[1]:
        y = cp.Variable(root.shape[1], name="y")
        value = value - cp.sum_squares(y) / 2
        gradient = gradient + root @ y
    stationarity = gradient == 0
    cones = [each for cone, rows in primal.blocks() for each in cone.dual_constraints(z[rows])]

    def read() -> Point:
        return loss.point_at(Pair(-np.array(stationarity.dual_value), np.array(z.value)))

    return Program(maximize=value, subject_to=[stationarity, *cones]), read
