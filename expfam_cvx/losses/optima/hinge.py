"""The optimal face of a quadratic dual: every optimal choice of the multipliers.

All optima share one theta. So the face holds the feasible multipliers that have the same v and
differ only in tight entries. Rows with the same point and label are pooled into the first of them
while it is searched, since any split of their sum is as good as another.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.certificate import DualSet
from expfam_cvx.losses.optima.conditions import DUST, Tightness
from expfam_cvx.losses.optima.null_space import cancelling, first_equal
from expfam_cvx.losses.optima.polytope import TOLERANCE, Polytope, Sparse
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point


class OptimalFace:
    """Arrays are shaped like the margins. A likelihood's face is one point."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.dual_set = problem, DualSet(problem)
        structure, (m, self._q) = self.dual_set.structure, point.a.shape
        self.a, tight, pinned = point.a, np.zeros((m, self._q), bool), np.zeros(m, bool)
        self._has_floor = False
        if not structure.entropy:
            found = Tightness.at(problem, point)
            self.a, tight, pinned = found.a, found.tight, found.pinned
            self._has_floor = structure.total_is_floor and point.rho <= found.tolerance
        self._pinned = pinned
        self._leader = self._leaders(np.flatnonzero(tight.any(axis=1)))
        self._reach = np.minimum(self.dual_set.entry_cap, self.dual_set.row_cap[:, None])
        is_leader = (self._leader == np.arange(m))[:, None]
        self._moving, self._pooled = self._search(np.flatnonzero(tight & is_leader), pinned)
        sums, has_twin = self._pool(self.a), np.bincount(self._leader, minlength=m)[:, None] > 1
        varies = tight & has_twin & (sums > 0) & (sums < self._pool(self._reach))
        varies.flat[self._moving] = True
        self.varies: Mask = varies[self._leader]
        """The entries that differ between optima."""

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry."""
        low, high, pooled = self._pool(self.a), self._pool(self.a), self._pooled
        if len(self._moving):
            identity = sp.eye_array(len(self._moving), format="csr")
            low.flat[self._moving] += pooled.least(identity, pooled.lower)
            reach = self._pool(self._reach).flat[self._moving] - high.flat[self._moving]
            high.flat[self._moving] -= pooled.least(-identity, -reach)
        others = np.zeros_like(low)  # the most that a row's twins can take
        has_twin = np.bincount(self._leader)[self._leader] > 1
        if np.isfinite(self._reach).all():
            others = self._pool(self._reach)[self._leader] - self._reach
        else:
            others[has_twin] = np.inf
        return self._tidy(low[self._leader] - others), self._tidy(high[self._leader])

    @cached_property
    def always_used(self) -> Mask:
        """The rows that have a positive multiplier in every optimum, though not always the same."""
        low, high = self.ranges
        used = self._pinned | low.any(axis=1)
        rows = np.flatnonzero(~used & (np.count_nonzero(high, axis=1) > 1))
        if len(rows):  # twins of one weight are interchangeable, so the first speaks for all
            kinds = np.column_stack([self._leader[rows], self.problem.weights[rows]])
            asked, same = np.unique(rows[first_equal(kinds)], return_inverse=True)
            totals = self._row_sums(np.flatnonzero(self.varies))[asked]
            floors = -self.a[asked].sum(axis=1)
            used[rows] = (self._whole.least(totals, floors) > floors)[same]
        return used

    def vertex(self) -> Floats:
        """An extreme optimum that uses no entry but those of `a`, and gives up the small first."""
        whole, start = self._whole, self.a[self.varies]
        inside = replace(whole, upper=np.where(start > 0, whole.upper, 0))
        return self._moved(inside.vertex(1 / (start / whole.unit + 1e-3)))

    def nearest(self, target: Floats) -> tuple[Floats, float]:
        """The optimum whose largest difference from `target` is least, and that difference."""
        change = target - self.a
        distance = float(np.abs(change[~self.varies]).max(initial=0))
        if not self.varies.any():
            return self.a, distance
        move, left = self._whole.nearest(sp.eye_array(self.varies.sum()), change[self.varies])
        return self._moved(move), max(distance, left)

    def _leaders(self, rows: Indices) -> Indices:
        """For each row, the first with its point and label."""
        problem, leader = self.problem, np.arange(len(self.a))
        both_caps = np.isfinite(self.dual_set.entry_cap[0, 0] + self.dual_set.row_cap[0])
        if len(rows) and not both_caps:  # under both, a twin's share has no closed form
            table = np.column_stack([problem.layout.own[rows], problem.X[problem.rows[rows]]])
            leader[rows] = rows[first_equal(table)]
        return leader

    def _pool(self, values: Floats) -> Floats:
        sums = np.zeros(values.shape)
        np.add.at(sums, self._leader, values)
        return sums

    def _search(self, entries: Indices, pinned: Mask) -> tuple[Indices, Polytope]:
        """The pooled entries that can move, and their moves.

        The null space of the equations comes first. Then the bounds that no direction in it can
        leave become equations too, and whatever null space remains is the face's own.
        """
        entries, moves = self._moves(entries, pinned, self._has_floor)
        if not len(entries):
            return entries, moves
        stuck, met = moves.stuck()
        if not (stuck.any() or met.any()):
            return entries, moves
        pinned = pinned.copy()
        capped = self._capped_rows(entries, pinned)
        pinned[capped] = met[: len(capped)]
        return self._moves(entries[~stuck], pinned, self._has_floor and not met[-1])

    def _moves(self, entries: Indices, pinned: Mask, has_floor: bool) -> tuple[Indices, Polytope]:
        shared = self.dual_set.equations(entries).T[: -1 if has_floor else None]
        equations = sp.vstack([self._row_sums(entries)[pinned], sp.csr_array(shared)])
        null_space = cancelling(self.problem, entries).within(equations)
        entries = entries[null_space.moving]
        a, caps = self._pool(self.a), self._pool(self.dual_set.entry_cap)
        rows = self._capped_rows(entries, pinned)
        limits, room = self._row_sums(entries)[rows], self._pool(self._row_room)[rows]
        if has_floor:
            limits = sp.vstack([limits, sp.csr_array(-np.ones((1, len(entries))))], "csr")
            room = np.append(room, self._spare_total)
        start = a.flat[entries]
        unit = start.max(initial=0) or a.max() or 1
        upper = caps.flat[entries] - start
        return entries, Polytope(-start, upper, null_space.equations, limits, room, unit)

    @cached_property
    def _whole(self) -> Polytope:
        """The moves of the entries that vary, with every twin on its own."""
        entries, q, pooled = np.flatnonzero(self.varies), self._q, self._pooled
        pools = self._leader[entries // q] * q + entries % q
        pooling = _indicator(pools, self.a.size)
        moving, fixed = pooling[self._moving], pooling[np.setdiff1d(pools, self._moving)]
        rows = self._capped_rows(entries, np.zeros(len(self.a), bool))
        start = self.a.flat[entries]
        return Polytope(
            -start,
            self.dual_set.entry_cap.flat[entries] - start,
            sp.vstack([pooled.equations @ moving, fixed]),
            sp.vstack([pooled.limits @ moving, self._row_sums(entries)[rows]]),
            np.append(pooled.room, self._row_room[rows]),
            start.max(initial=0) or pooled.unit,
        )

    @property
    def _row_room(self) -> Floats:
        room = self.dual_set.row_cap - self.a.sum(axis=1)
        return np.where(self.dual_set.is_full(self.a), 0, room)

    @property
    def _spare_total(self) -> float:
        spare = -self.dual_set.excess(self.a)[-1]
        return float(spare) if spare > DUST * self.a.sum() else 0.0

    def _capped_rows(self, entries: Indices, pinned: Mask) -> Indices:
        rows = np.unique(entries // self._q)
        return rows[np.isfinite(self.dual_set.row_cap[rows]) & ~pinned[rows]]

    def _row_sums(self, entries: Indices) -> Sparse:
        return _indicator(entries // self._q, len(self.a))

    def _moved(self, move: Floats) -> Floats:
        a = self.a.copy()
        a[self.varies] += move
        return self._tidy(a)

    def _tidy(self, values: Floats) -> Floats:
        """Varying entries from `values`, exactly on any bound that they are at, and the rest."""
        near = TOLERANCE * np.minimum(self._whole.unit, self._reach)
        values = np.where(values >= self._reach - near, self._reach, values)
        return np.where(self.varies, np.where(values <= near, 0, values), self.a)


def _indicator(groups: Indices, n_groups: int) -> Sparse:
    """The matrix that sums a vector's entries by their groups."""
    count = len(groups)
    return sp.csr_array((np.ones(count), (groups, np.arange(count))), shape=(n_groups, count))
