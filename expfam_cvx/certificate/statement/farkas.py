"""The checks that a statement has no optimum.

- It is *infeasible* if some z in the dual cones has A'z = 0 and b'z < 0, since a feasible x would
  give 0 <= z'(b - A x) = b'z. That is Farkas' lemma. Such a z is a dual bound above zero on the
  program without its objective, so `weak_duality` checks it, to the standard of a certificate.
- It is *unbounded*, if it is feasible at all, when a direction keeps every constraint and lowers
  the objective in a line. Such a ray is Farkas' z of the dual, and goes through the same check.
- Its infimum is *not attained* if a direction keeps every constraint and costs nothing in the end,
  while the objective is strictly convex along it. It then falls all the way.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Mask
from expfam_cvx._support.rounding import Enclosure
from expfam_cvx.certificate.statement.lower_bound import DualSide
from expfam_cvx.certificate.statement.strict_convexity import bends_along
from expfam_cvx.certificate.statement.true_kernel import TrueStatement
from expfam_cvx.certificate.statement.weak_duality import Search, dual_bound
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import Cone, Nonnegative, Zero
from expfam_cvx.statements.tied import Tied

CLEAR = 1000 * EPS
"""A contradiction or a slope of a smaller share of its terms may be the statement's rounding."""


def is_contradiction(statement: TrueStatement, tied: Tied, pair: Pair, search: Search) -> bool:
    """Whether multipliers near the pair's show that no point meets the constraints."""
    bound = DualSide(statement, tied, pair, search, has_objective=False).tighter()
    return _is_clear(bound, tied.program.b, pair.z)


@dataclass(frozen=True, eq=False)
class Rays:
    """The directions d that `directions` allows, among which one with slope'd < 0 is sought."""

    directions: ConeProgram
    slope: Floats

    @classmethod
    def descending(cls, program: ConeProgram) -> "Rays":
        """Those along which the objective falls in a line."""
        directions, _ = _recession(program)
        return cls(directions, program.q)

    @classmethod
    def costless(cls, program: ConeProgram) -> "Rays":
        """Those that add no cost, and make room in a curved cone. See `is_endless`."""
        directions, loosening = _recession(program)
        return cls(narrowed(directions, Nonnegative(1), program.q[None]), loosening)

    def holding(self, is_held: Mask) -> "Rays":
        """Those of them that leave some variables as they are."""
        held = sp.eye_array(len(self.slope), format="csr")[is_held]
        return Rays(narrowed(self.directions, Zero(held.shape[0]), held), self.slope * ~is_held)

    def proved(self, d: Floats, search: Search) -> Floats | None:
        """One of them near d, if there is a proof of it."""
        A = self.directions.A
        slacks = -(A @ d)[~self.directions.is_equation]
        found = dual_bound(self._dual(), Pair(np.zeros(A.shape[0]), np.append(d, slacks)), search)
        if found is None or not _is_clear(found.value, self.slope, d):
            return None
        # The correction lends a row without terms its neighbours' size. But the least cost along a
        # ray would end it somewhere, so each row must also hold by its own terms alone.
        corrected = found.z[: len(d)]
        without_dust = corrected * (np.abs(corrected - d) <= np.abs(d) / 2)
        return next(filter(self._holds, (without_dust, corrected)), None)

    def _dual(self) -> ConeProgram:
        """The program whose multipliers are a direction and its slacks, with the bound -slope'd."""
        A = self.directions.A
        slacks = sp.eye_array(A.shape[0], format="csr")[~self.directions.is_equation]
        cones = [cone for cone in self.directions.cones if not isinstance(cone, Zero)]
        dual = _through_origin(sp.vstack([A.T, slacks]), (Zero(len(self.slope)), *cones))
        return replace(dual, b=np.pad(self.slope, (0, slacks.shape[0])))

    def _holds(self, ray: Floats) -> bool:
        directions = self.directions
        is_kept = directions.excess(-directions.A @ ray) <= CLEAR * directions.row_terms(ray)
        return bool(is_kept.all()) and _is_clear(Enclosure(-self.slope @ ray, 0), self.slope, ray)


def is_endless(statement: TrueStatement, tied: Tied, ray: Floats) -> bool:
    """Whether the objective is strictly convex along one of `Rays.costless`."""
    slopes, _ = statement.canonical.read(tied.own_part(Pair(ray, np.zeros(len(tied.program.b)))))
    return bends_along(statement.typed, slopes)


def narrowed(directions: ConeProgram, cone: Cone, rows: Any) -> ConeProgram:
    """With more rows, which come last."""
    return _through_origin(sp.vstack([directions.A, sp.csr_array(rows)]), (*directions.cones, cone))


def _is_clear(bound: Enclosure, b: Floats, z: Floats) -> bool:
    """Farkas' test: whether a bound of -b'z is above zero, by more than its terms could round."""
    return bool(bound.value - bound.error > CLEAR * np.abs(b) @ np.abs(z))


def _recession(program: ConeProgram) -> tuple[ConeProgram, Floats]:
    """Directions d with Pd = 0 that keep every constraint, and minus the room that they make.

    That is the room in curved cones, where an exponential or a reciprocal may die away.
    """
    curved = program.P[np.diff(program.P.indptr) > 0]
    parts: list[tuple[Cone, Any]] = [(Zero(curved.shape[0]), curved)]
    loosening = np.zeros(len(program.q))
    for cone, rows in program.blocks():
        for kind, A in cone.recession(program.A[rows]):
            parts.append((kind, A))
            if type(kind) is Nonnegative and not isinstance(cone, Nonnegative):
                loosening += A.sum(axis=0)
    cones, matrices = zip(*parts, strict=True)
    return _through_origin(sp.vstack(matrices), cones), loosening


def _through_origin(A: Any, cones: tuple[Cone, ...]) -> ConeProgram:
    """-A d in the cones, with no objective."""
    m, n = A.shape
    return ConeProgram(sp.csr_array((n, n)), np.zeros(n), A, np.zeros(m), cones)
