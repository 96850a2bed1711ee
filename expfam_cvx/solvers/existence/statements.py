"""Why a statement has no optimum: Farkas' multipliers, or a ray. Each is checked first."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.losses import General
from expfam_cvx.losses.base import CERTIFIED_GAP
from expfam_cvx.losses.conic import ConeProgram, Pair, polish
from expfam_cvx.losses.conic.cones import Cone, Exponential, Nonnegative, Zero
from expfam_cvx.spaces import Point

ROUNDING = 1e-13
"""A sum that is this share of its terms counts as zero."""
PRESSING = 1e-4
"""A multiplier above this share of the objective's largest coefficient is a price, and no dust."""


@np.errstate(all="ignore")
def contradiction(loss: General) -> Floats | None:
    """The margins' part of a z in the dual cones with A'z = 0 and b'z < 0, which no x can meet."""
    program, n = loss.spanned.program, len(loss.spanned.entries)
    A, b, n_x = program.A, program.b, len(program.q)
    # The multipliers of the least squares of the violations are such a z, unless there are none.
    violations = sp.eye_array(len(b), format="csc")[:, n:]
    P = sp.diags_array(np.append(np.zeros(n_x), np.ones(len(b) - n)))
    nearest = ConeProgram(P, np.zeros(P.shape[0]), sp.hstack([A, -violations]), b, program.cones)
    if (pair := nearest.interior_point()) is None:
        return None
    z = polish(nearest, pair).z
    holds = b @ z < -CERTIFIED_GAP * np.abs(b) @ np.abs(z) and _vanishes(A.T, z, A.T @ z)
    is_inside = program.dual_excess(z).max() <= ROUNDING * np.abs(z).max()
    return z[:n].reshape(loss.shape) if holds and is_inside else None


@np.errstate(all="ignore")
def descending_ray(loss: General) -> Point | None:
    """A direction that keeps every constraint, and along which the objective falls in a line."""
    program = loss.tied.program
    return _ray(loss, _recession(program), program.q)


@np.errstate(all="ignore")
def endless_ray(loss: General, near: Point) -> Point | None:
    """A direction that costs nothing, and along which an exponential or a logarithm gains.

    In y exp(x / y) <= t, a falling x is a gain if t has a price, and a rising t if x has one.
    """
    program = loss.tied.program
    rows = np.flatnonzero(program.rows_in(Exponential))
    if not len(rows):
        return None
    prices = np.abs(loss.lifted(near).z[rows])
    is_priced = 1.0 * (prices > PRESSING * np.abs(program.q).max()) * program.q.any()
    cone = _recession(program)
    A, b = sp.vstack([cone.A, program.q[None]]), np.append(cone.b, 0)
    cone = replace(cone, A=A, b=b, cones=(*cone.cones, Nonnegative(1)))
    slope = is_priced[::3] @ program.A[rows[2::3]] - is_priced[2::3] @ program.A[rows[::3]]
    return _ray(loss, cone, slope)


def _recession(program: ConeProgram) -> ConeProgram:
    """The directions d with Pd = 0 that keep every constraint, under the objective |d|^2 / 2."""
    curved = program.P[np.diff(program.P.indptr) > 0]
    parts: list[tuple[Cone, object]] = [(Zero(curved.shape[0]), curved)]
    for cone, rows in program.blocks():
        A, n = program.A[rows], cone.size // 3
        if isinstance(cone, Exponential):  # its edge y = 0, on which x may fall and t rise
            parts += [(Zero(n), A[1::3]), (Nonnegative(2 * n), sp.vstack([-A[::3], A[2::3]]))]
        else:
            parts.append((cone, A))
    cones, matrices = zip(*parts, strict=True)
    A = sp.vstack(matrices)
    return ConeProgram(sp.eye_array(A.shape[1]), 0 * program.q, A, np.zeros(A.shape[0]), cones)


def _ray(loss: General, directions: ConeProgram, slope: Floats) -> Point | None:
    """The steepest of some directions, if it goes downhill."""
    directions = replace(directions, q=slope / (np.abs(slope).max() or 1))
    if (pair := directions.interior_point()) is None:
        return None
    d = polish(directions, pair).x
    holds = slope @ d < -CERTIFIED_GAP * np.abs(slope) @ np.abs(d)
    if not (holds and _vanishes(directions.A, d, directions.excess(-directions.A @ d))):
        return None
    return loss.point_at(Pair(d / np.abs(d).max(), np.zeros(len(loss.tied.program.b))))


def _vanishes(matrix: object, vector: Floats, left_over: Floats) -> bool:
    """Whether what is left of matrix @ vector is rounding, among the entries that take part."""
    terms = abs(matrix) @ (vector != 0) * np.abs(vector).max()  # type: ignore[arg-type]
    return bool(np.all(np.abs(left_over) <= ROUNDING * terms))
