"""A lower bound on a cone program, by weak duality.

Multipliers z bound the optimum only if q + A'z is exactly zero in each column without curvature.
What is left there is a slope, and however slight it is, nothing says how far the program can slide
down it. So z is first corrected, by iterative refinement in twice the precision, until those
equations hold far below float64's rounding. That succeeds where they are well conditioned or
exactly dependent, and fails where rounding could hide a descent. The dual value is then a formula.

Every correction and tolerance is relative to the terms of its own column, so no unit matters.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Mask
from expfam_cvx._support.rounding import UNIT, Enclosure, accurate_product, two_sum
from expfam_cvx.losses.conic.cones import Nonnegative, Zero, block_diagonal
from expfam_cvx.losses.conic.program import ConeProgram, Pair
from expfam_cvx.losses.conic.quadratic import Scaled, Units

EXACT = 1e-24
"""A sum that is this share of its terms is zero. Rounding alone leaves 1e-16, and the arithmetic
here is good to 1e-28 or so."""
ON_CONE = 1e-13
"""A multiplier may lie outside a curved cone by this share of itself, since float64 can place it
no better on the boundary. That is priced to first order."""
DAMPING = 1e-13
"""Singular values below this are not inverted. Much less would be lost in the factorisation."""
MOST_ROUNDS = 8
MOST_STEPS = 25
"""Newton steps in a round. Each changes which of the zero multipliers rise."""
LAST_RESORT = 1e-9
"""The unit of a doubtful column's own slack, which makes it the last thing that is used."""
DEPENDENT = 64 * EPS
"""The most of its terms that such a slack may take up."""
SMALLEST = 1e-250
"""Smaller sums underflow in the arithmetic here."""


class DualBound(NamedTuple):
    value: Enclosure
    z: Floats
    """The corrected multipliers, rounded."""


def dual_bound(program: ConeProgram, pair: Pair, doubtful: Any = ()) -> DualBound | None:
    """A bound from multipliers near `pair.z`, if exactly feasible ones are found.

    `doubtful` columns count as dependent wherever they are so to within rounding.
    """
    equations = _Stationarity(program, pair, np.asarray(doubtful, dtype=np.intp))
    if (corrected := equations.solution()) is None:
        return None
    z, tail, slope = corrected
    excess = program.dual_excess(z)
    is_constant = np.diff(program.A.indptr) == 0  # moving its multiplier upsets no equation
    if not np.all((excess <= ON_CONE * program.magnitudes(z)) | is_constant):
        return None
    linear = program.offset - accurate_product(sp.coo_array(program.b[None]), z, tail).item()
    curved = _least_of_quadratic(program, pair.x, slope)
    outside = excess @ np.abs(program.b - program.A @ pair.x)
    forgiven = np.abs(slope * pair.x) @ equations.is_flat
    value = linear + curved.value - outside - forgiven
    error = curved.error + 4 * UNIT * (abs(program.offset) + abs(linear) + abs(curved.value))
    return DualBound(Enclosure(float(value), float(error)), z) if np.isfinite(value) else None


@dataclass
class _Stationarity:
    """The equations q + A'z = 0 of the columns without curvature."""

    program: ConeProgram
    pair: Pair
    doubtful: Any

    @cached_property
    def is_flat(self) -> Mask:
        return self.program.P.diagonal() == 0

    def solution(self) -> tuple[Floats, Floats, Floats] | None:
        """z with a tail of further digits, and q + A'z.

        The first round moves only multipliers that are not zero, which is nearly always enough.
        """
        program, sizes = self.program, self._units[1]
        m, n_doubtful = len(program.b), len(self.doubtful)
        is_signed = np.pad(program.rows_in(Nonnegative) & ~program.is_equation, (0, n_doubtful))
        z, tail = np.pad(self.pair.z, (0, n_doubtful)), np.zeros(m + n_doubtful)
        for turn in range(MOST_ROUNDS):
            is_at_zero = is_signed & (z <= 0)
            z[is_at_zero] = tail[is_at_zero] = 0
            slope = accurate_product(self._matrix, np.append(z, 1), np.append(tail, 0))
            if np.all((np.abs(slope) <= EXACT * sizes + SMALLEST)[self.is_flat]):
                if np.any(np.abs(z[m:]) > DEPENDENT * sizes[self.doubtful]):
                    return None
                slope[self.doubtful] -= z[m:]
                return z[:m], tail[:m], slope
            can_move = np.diff(self._moves.indptr) > 0
            step = self._step(slope, can_move & ~is_at_zero, can_move & is_at_zero & (turn > 0))
            if step is None:
                return None
            z, tail = two_sum(*_added(z, tail, step))
        return None

    def _step(self, slope: Floats, is_free: Mask, may_rise: Mask) -> Floats | None:
        """The least change that cancels a slope, in the rows' units: damped least squares."""
        sizes = self._units[1]
        rows = np.append(np.flatnonzero(is_free), np.flatnonzero(may_rise))
        columns = np.flatnonzero(self.is_flat & (sizes > SMALLEST))
        A, n = self._moves[rows][:, columns], len(columns)
        cones = Zero(int(is_free.sum())), Nonnegative(int(may_rise.sum()))
        missing = ConeProgram(sp.csr_array((n, n)), slope[columns], A, np.zeros(len(rows)), cones)
        scaled = Scaled(missing, Units(1 / sizes[columns], np.ones(len(rows)), 1.0))
        origin, steps = Pair(np.zeros(n), np.zeros(len(rows))), count(1)
        try:
            found = scaled.proximal_round(origin, DAMPING, lambda: next(steps) >= MOST_STEPS)
        except RuntimeError:  # SuperLU found the damping lost in rounding
            return None
        step = np.zeros(len(is_free))
        step[rows] = found.z
        return self._room @ step if np.isfinite(step).all() else None

    @cached_property
    def _room(self) -> Any:
        """The matrix from a step to the change of the multipliers."""
        program, (x, z), units = self.program, self.pair, self._units[0]
        if program.is_quadratic:
            return sp.diags_array(units, format="csr")
        s = program.b - program.A @ x
        blocks = [cone.room(s[rows], z[rows], units[rows]) for cone, rows in program.blocks()]
        return block_diagonal([*blocks, sp.csr_array(np.diag(units[len(s) :]))])

    @cached_property
    def _moves(self) -> Any:
        """What each entry of a step does to each column."""
        return sp.csr_array(self._room.T @ self._rows)

    @cached_property
    def _rows(self) -> Any:
        """A, and then a slack for each doubtful column."""
        A = self.program.A
        if not len(self.doubtful):
            return A
        return sp.vstack([A, sp.eye_array(A.shape[1], format="csr")[self.doubtful]], format="csr")

    @cached_property
    def _matrix(self) -> Any:
        """[A' q], so that q is summed with the rest."""
        A, q = self._rows.tocoo(), self.program.q
        rows = np.append(A.col, np.arange(len(q)))
        columns = np.append(A.row, np.full(len(q), A.shape[0]))
        return sp.coo_array((np.append(A.data, q), (rows, columns)), (len(q), A.shape[0] + 1))

    @cached_property
    def _units(self) -> tuple[Floats, Floats]:
        """How far each multiplier can move before it matters, and the size of each column's terms.

        A multiplier matters once it is as large as the terms of one of its columns, or once it
        costs as much as the objective's terms. A column without terms takes its rows' size.
        """
        program, (x, z) = self.program, self.pair
        A, terms = program.A.tocoo(), program.column_sizes(self.pair)
        entries, sizes = np.abs(A.data), np.where(terms > 0, terms, np.inf)
        budget = np.abs(program.b) @ np.abs(z) + abs(x @ (program.P @ x)) + abs(program.offset)
        slacks = np.maximum(program.b - program.A @ x, 0) * ~program.is_equation
        by_cost = np.maximum(np.abs(z), np.where(slacks > 0, budget / slacks, np.inf))
        limits = np.where(program.rows_in(Nonnegative), by_cost, program.magnitudes(z))
        for _ in range(3):  # from a loss's row to its margin's link, and on to the weights
            units = limits.copy()
            np.minimum.at(units, A.row, sizes[A.col] / entries)
            sizes = np.full(len(terms), np.inf)
            np.minimum.at(sizes, A.col, np.where(units > 0, units, np.inf)[A.row] * entries)
            sizes = np.where(terms > 0, terms, sizes)
        units[np.isinf(units)] = 0
        sizes[np.isinf(sizes)] = 0
        return np.append(units, LAST_RESORT * sizes[self.doubtful]), sizes


def _added(z: Floats, tail: Floats, step: Floats) -> tuple[Floats, Floats]:
    total, lost = two_sum(z, step)
    return total, lost + tail


def _least_of_quadratic(program: ConeProgram, x: Floats, slope: Floats) -> Enclosure:
    """The minimum of y'Py/2 + slope'y over the curved variables. x is near its place.

    A block of mixed terms was accepted as convex to within rounding, and is taken to be curved by
    at least that much.
    """
    diagonal = program.P.diagonal()
    is_mixed = (program.P != 0).sum(axis=1) > 1
    is_alone = (diagonal != 0) & ~is_mixed
    alone = np.sum(slope[is_alone] ** 2 / diagonal[is_alone]) / 2
    error = (len(x) + 4) * UNIT * alone
    if not is_mixed.any():
        return Enclosure(-alone, error)
    P, x, slope = program.P[is_mixed][:, is_mixed], x[is_mixed], slope[is_mixed]
    bent, sizes = accurate_product(P.tocoo(), x), np.sqrt(diagonal[is_mixed])
    curvatures, axes = np.linalg.eigh(P.toarray() / np.outer(sizes, sizes))
    left = axes.T @ ((bent + slope) / sizes)
    fall = np.sum(left**2 / np.maximum(curvatures, EPS * curvatures[-1])) / 2
    error += (len(x) + 4) * UNIT * (np.abs(x) @ (np.abs(bent) + np.abs(slope)))
    return Enclosure(x @ (bent / 2 + slope) - fall - alone, error)
