"""The dual of any convex statement, derived from its cone program.

    maximise  -|y|^2 / 2 - b'z + offset   subject to   R y + q + A'z = 0,  z in the dual cones

Here P = R R'. The first entries of z are the multipliers a, and the equation's multiplier is -x.
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from expfam_cvx.losses import General
from expfam_cvx.losses.conic import Pair
from expfam_cvx.objectives import Model, Program
from expfam_cvx.spaces import Point
from expfam_cvx.spaces.basis import pivoted_cholesky


def derived_dual(loss: General, model: Model) -> tuple[Program, Callable[[], Point]]:
    """The dual in `model.a`, and a function that reads it once it is solved."""
    primal, n = loss.tied.program, len(loss.tied.entries)
    model.a = cp.Variable(loss.shape, name="a")
    others = [cp.Variable(len(primal.b) - n, name="z")] if len(primal.b) > n else []
    z = cp.hstack([cp.vec(model.a, order="C"), *others])
    value, gradient = primal.offset - primal.b @ z, primal.q + primal.A.T @ z
    if (root := _root(primal.P)).shape[1]:
        y = cp.Variable(root.shape[1], name="y")
        value, gradient = value - cp.sum_squares(y) / 2, gradient + root @ y
    stationarity = gradient == 0
    cones = [each for cone, rows in primal.blocks() for each in cone.dual_constraints(z[rows])]

    def read() -> Point:
        return loss.point_at(Pair(-np.array(stationarity.dual_value), np.array(z.value)))

    return Program(maximize=value, subject_to=[stationarity, *cones]), read


def _root(P: Any) -> Any:
    """R with P = R R'. Only the variables with mixed terms need a factorisation."""
    diagonal, identity = P.diagonal(), sp.eye_array(P.shape[0], format="csc")
    is_mixed = (P != 0).sum(axis=1) > 1
    is_alone = (diagonal > 0) & ~is_mixed
    parts = [identity[:, is_alone] * np.sqrt(diagonal[is_alone])]
    if is_mixed.any():
        factor = pivoted_cholesky(P[is_mixed][:, is_mixed].toarray())[0]
        parts.append(identity[:, is_mixed] @ sp.csc_array(factor))
    return sp.hstack(parts, format="csc")
