"""Search for the reason why a statement has no optimum: Farkas' multipliers, or a ray.

Each is read off a cone program that always has an optimum, so that no solver's word "infeasible" or
"unbounded" is needed. Nothing is returned unless `certificate/statement/farkas.py` accepts it. A
search solves at most two programs, and so ends as Clarabel and `polish` do. For the theorems of the
alternative, see Boyd and Vandenberghe, "Convex Optimization", section 5.8.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.certificate.statement.farkas import Rays, is_contradiction, is_endless, narrowed
from expfam_cvx.certificate.statement.strict_convexity import curved_terms
from expfam_cvx.certificate.statement.true_kernel import true_statement
from expfam_cvx.cones.balancing import Balanced, Scaling
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import Nonnegative
from expfam_cvx.expansion import Point
from expfam_cvx.losses import StatementLoss
from expfam_cvx.solvers.cone_adapter import interior_point
from expfam_cvx.solvers.conic.correction import corrected
from expfam_cvx.solvers.conic.sequential_quadratic import polish

STEEP = 1e4
"""Costs of so many times the least can hide its fall from a solver, unless they are held still."""


@np.errstate(all="ignore")
def contradiction(loss: StatementLoss, in_units: Scaling) -> Floats | None:
    """The margins' part of a z in the dual cones with A'z = 0 and b'z < 0, which no x can meet."""
    tied = loss.spanned
    n_links = len(tied.entries)
    balanced = in_units(tied.program)
    nearest = _least_violation(balanced.program, n_links)
    if (pair := interior_point(nearest)) is None:
        return None
    x, z = polish(nearest, pair)
    x, z = balanced.leave(Pair(x[: len(tied.program.q)], z))
    z /= np.abs(z).max() or 1
    if not is_contradiction(true_statement(loss), tied, Pair(x, z), corrected):
        return None
    return z[tied.parts[0].span].reshape(loss.shape)[: loss.canonical.model.n_samples]


@np.errstate(all="ignore")
def descending_ray(loss: StatementLoss, in_units: Scaling) -> Floats | None:
    """A direction that keeps every constraint, and along which the objective falls in a line."""
    if (tied := true_statement(loss).for_rays) is None:
        return None
    rays = Rays.descending(tied.program)
    if (ray := _steepest(rays, in_units)) is not None:
        return ray
    costs = np.abs(rays.slope)
    is_steep = costs > STEEP * costs[costs != 0].min(initial=np.inf)
    return _steepest(rays.holding(is_steep), in_units) if is_steep.any() else None


@np.errstate(all="ignore")
def endless_ray(loss: StatementLoss) -> Floats | None:
    """A direction along which the objective falls for ever, so that no point is its minimum."""
    statement = true_statement(loss)
    if not curved_terms(statement.typed) or statement.for_rays is None:
        return None
    ray = _steepest(Rays.costless(statement.for_rays.program), Balanced.of)
    return ray if ray is not None and is_endless(statement, statement.for_rays, ray) else None


def as_point(loss: StatementLoss, ray: Floats) -> Point | None:
    """A ray's theta and intercepts, unless no expansion over the rows has its scores in float64."""
    if loss.is_extended:
        return None
    (kernel,) = true_statement(loss).kernels
    coordinates = kernel.coordinates
    tied = true_statement(loss).for_rays
    assert tied is not None
    ray = ray / np.abs(ray).max()
    b = coordinates.intercept_axes @ ray[tied.b]
    if tied.designs[0] is kernel.absent:
        return replace(loss.origin(), b=b)
    w = ray[tied.w].reshape(coordinates.shape)
    if coordinates.name != "u":
        theta = coordinates.theta(w)
    else:
        basis = loss.space.basis
        outputs = coordinates.functions @ w
        theta = basis.factor.theta(np.linalg.lstsq(basis.factor.matrix, outputs)[0])
        if np.abs(basis.outputs(theta) - outputs).max() > LIMITED_GAP * np.abs(outputs).max():
            return None
    return Point.from_theta(loss.sample, np.zeros(loss.shape), theta, b + coordinates.shift(theta))


def _least_violation(program: ConeProgram, n_links: int) -> ConeProgram:
    """The least squares by which the rows after the links must fail.

    Its multipliers are Farkas', unless none has to.
    """
    m, n = program.A.shape
    violations = sp.eye_array(m, format="csc")[:, n_links:]
    P = sp.diags_array(np.append(np.zeros(n), np.ones(m - n_links)))
    A = sp.hstack([program.A, -violations])
    return ConeProgram(P, np.zeros(P.shape[0]), A, program.b, program.cones)


def _steepest(rays: Rays, in_units: Scaling) -> Floats | None:
    """The direction that minimises slope'd + |d|^2 / 2, if it is proved to go downhill."""
    if not rays.slope.any():
        return None
    # The slope is balanced as one more row, and then made the cost.
    balanced = in_units(narrowed(rays.directions, Nonnegative(1), rays.slope[None]))
    A = balanced.program.A
    q = A[[-1]].toarray()[0]
    q = q / np.abs(q[q != 0]).min()
    program = replace(rays.directions, P=sp.eye_array(len(q)), q=q, A=A[:-1])
    if (pair := interior_point(program)) is None:
        return None
    d = polish(program, pair).x
    d[np.abs(d) <= CERTIFIED_GAP * np.abs(d).max()] = 0
    d *= balanced.units.x
    d /= np.abs(d).max() or 1  # or its squares may underflow
    return rays.proved(d, corrected)
