"""The optimal face: every optimal choice of the multipliers of a quadratic or a linear program.

**The problem.** Given one optimum, describe all the optimal multipliers. They are the feasible ones
that pull on the primal's variables as the given ones do, and that differ from them only where a
constraint is tight (O. L. Mangasarian, "A simple characterization of solution sets of convex
programs", Operations Research Letters 7, 1988). That is a polyhedron, a face of the feasible set.
A hinge and a statement each write down its `Conditions`, and all the rest is here.

**The search** finds which multipliers really vary, in three steps:

1. take the null space of the equations, and drop the multipliers that are zero throughout it;
2. find the bounds and the limits that are met, and that no direction in that space can leave;
3. make those into equations too, and take the null space again.

**Invariant.** Each step drops only what is the same in every optimum, so the set stays the face.

**Why it ends.** After step 2, each other bound is left by some direction, so the mean of those
directions leaves them all at once. That is a point inside the face, from which every direction of
the second null space is open. So there is no third round, and all that still moves does vary.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.analysis.optima.null_space import NullSpace
from expfam_cvx.analysis.optima.polytope import TOLERANCE, Polytope, Sparse
from expfam_cvx.certificate import CERTIFIED_GAP

SMALL_SHARE = 1e-3
"""A vertex gives up multipliers below this share alike, which keeps its costs in range."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """What a change d of the tight multipliers must meet, for them to stay optimal:

        floor <= start + d <= cap,   equations @ d = 0,   limits @ d <= room,

    and d must cancel, so that the pull on the primal's variables stays as it is.
    """

    tight: Indices
    """In rising order. A statement's other multipliers are numbered after the flat entries of a."""
    start: Floats
    floor: Floats
    cap: Floats
    equations: Sparse
    limits: Sparse
    room: Floats
    cancelling: Callable[[Indices], NullSpace]
    """For some of `tight`, the changes that cancel."""
    unit_of: Callable[[Indices], float]
    """For some of `tight`, the size of a typical change."""

    @cached_property
    def found(self) -> tuple[Indices, Polytope]:
        """The places in `tight` of the multipliers that vary, and their moves."""
        is_equation = np.zeros(len(self.room), dtype=bool)
        places, limits, moves = self._in_null_space(np.arange(len(self.tight)), is_equation)
        if not len(places):
            return places, moves
        is_stuck, is_met = moves.stuck()
        if is_stuck.any() or is_met.any():
            is_equation[limits[is_met]] = True
            places, _, moves = self._in_null_space(places[~is_stuck], is_equation)
        return places, moves

    def _in_null_space(
        self, places: Indices, is_equation: Mask
    ) -> tuple[Indices, Indices, Polytope]:
        """Those of some places that the equations let move, the limits on them, and their moves."""
        null_space = self.cancelling(self.tight[places])
        if len(null_space.independent):
            equations = sp.vstack([self.limits[is_equation], self.equations], format="csr")
            null_space = null_space.within(equations[:, places])
        places = places[null_space.moving]
        limits = self.limits[:, places]
        kept = np.flatnonzero(~is_equation & (np.diff(limits.indptr) > 0))
        moves = Polytope(
            lower=self.floor[places] - self.start[places],
            upper=self.cap[places] - self.start[places],
            equations=null_space.equations,
            limits=limits[kept],
            room=self.room[kept],
            unit=self.unit_of(self.tight[places]),
        )
        return places, kept, moves


@dataclass(frozen=True, eq=False)
class Face:
    """All optimal multipliers: `a`, with any one of `moves` added to the entries that vary."""

    a: Floats
    varies: Mask
    """Shaped like `a`: the entries that differ between optima."""
    moves: Polytope
    """Its first variables are the entries that vary. Any others are a statement's multipliers."""
    floor: Floats
    cap: Floats
    """With `floor`, the known bounds on each entry that varies."""
    surely_used: Mask
    """Rows that are known without any search to have a multiplier in every optimum."""

    @staticmethod
    def of(
        a: Floats, conditions: Conditions, surely_used: Mask, numbers: Indices | None = None
    ) -> Face:
        """`numbers` say which of the multipliers each entry of `a` is, if not the first ones."""
        if numbers is None:
            numbers = np.arange(a.size).reshape(a.shape)
        places, moves = conditions.found
        moving = conditions.tight[places]
        varies = np.isin(numbers, moving)
        own = np.searchsorted(moving, numbers[varies])
        floor = conditions.floor[places[own]]
        cap = conditions.cap[places[own]]
        return Face(a, varies, moves.starting_with(own), floor, cap, surely_used)

    @staticmethod
    def single(a: Floats, surely_used: Mask) -> Face:
        """Multipliers that are known to be unique."""
        varies = np.zeros(a.shape, dtype=bool)
        return Face(a, varies, Polytope.unlimited(0), np.zeros(0), np.zeros(0), surely_used)

    @property
    def is_unique(self) -> bool:
        return not self.varies.any()

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry."""
        if self.is_unique:
            return self.a, self.a
        falls = self.moves.least(self._entries, self.floor - self._start)
        rises = -self.moves.least(-self._entries, self._start - self.cap)
        return self.at(self._start + falls), self.at(self._start + rises)

    @property
    def ever_used(self) -> Mask:
        """The rows that have a multiplier in some optimum."""
        return np.any(self.ranges, axis=(0, 2))

    @cached_property
    def always_used(self) -> Mask:
        """The rows that have a multiplier in every optimum, though not always the same one."""
        low, high = self.ranges
        used = self.surely_used | ((low > 0) | (high < 0)).any(axis=1)
        # Each entry of another row can be zero. But several may be unable to be so all at once.
        has_several = np.count_nonzero((low != 0) | (high != 0), axis=1) > 1
        doubtful = np.flatnonzero(~used & has_several)
        if len(doubtful):
            used[doubtful] = self.cannot_vanish(doubtful)
        return used

    def cannot_vanish(self, rows: Indices) -> Mask:
        """For rows whose non-zero entries all vary, whether no optimum has them all at zero."""
        can_be_negative = (self.ranges[0][rows] < 0).any(axis=1)
        found = np.empty(len(rows), dtype=bool)
        # Entries that are never negative vanish just when their sum does, and sums go in batches.
        plain = rows[~can_be_negative]
        sums = summing(self._rows, len(self.a))[plain] @ self._entries
        to_zero = -self.a[plain].sum(axis=1)
        found[~can_be_negative] = self.moves.least(sums, to_zero) > to_zero
        for at in np.flatnonzero(can_be_negative):
            is_own = self._rows == rows[at]
            _, left = self.moves.nearest(self._entries[is_own], -self._start[is_own])
            found[at] = left > TOLERANCE * self.moves.unit
        return found

    def vertex(self) -> Floats:
        """An extreme optimum that uses no entry but those of `a`, and gives up the small first."""
        if self.is_unique:
            return self.a
        start = self._start
        count = len(start)
        # An entry may shrink to zero, but may neither pass it nor leave it.
        lower = self.moves.lower.copy()
        upper = self.moves.upper.copy()
        lower[:count] = np.where(start < 0, lower[:count], -start)
        upper[:count] = np.where(start > 0, upper[:count], -start)
        cost = np.zeros(len(lower))
        cost[:count] = np.sign(start) / (np.abs(start) / self.moves.unit + SMALL_SHARE)
        if len(cost) > count:  # amid a tie, the others alone could make the move a vertex
            cost[:count] *= np.random.default_rng(0).uniform(1, 1 + SMALL_SHARE, count)
        move = replace(self.moves, lower=lower, upper=upper).vertex(cost)
        return self.at(start + move[:count])

    def nearest(self, target: Floats) -> tuple[Floats, float]:
        """The optimum whose largest difference from `target` is least, and that difference."""
        change = target - self.a
        in_fixed = float(np.abs(change[~self.varies]).max(initial=0))
        if self.is_unique:
            return self.a, in_fixed
        move, in_varying = self.moves.nearest(self._entries, change[self.varies])
        return self.at(self._start + self._entries @ move), max(in_fixed, in_varying)

    def support_near(self, claimed: Mask) -> Mask:
        """The support of an optimum that avoids the other rows, and uses the claimed, if it can."""
        if self.is_unique:
            return self.always_used
        used = ((self.a != 0) & ~self.varies).any(axis=1)

        def mark(move: Floats) -> None:
            sizes = np.abs(self._start + self._entries @ move)
            used[self._rows[sizes > CERTIFIED_GAP * self.moves.unit]] = True

        unwanted = np.flatnonzero(~claimed[self._rows])
        avoiding = np.zeros(len(self.moves.lower))
        if len(unwanted):
            avoiding, _ = self.moves.nearest(self._entries[unwanted], -self._start[unwanted])
        mark(avoiding)
        # A mean of optima is one, and a mean with almost any weights uses every row that they use.
        # So each claimed row may be sought in an optimum of its own.
        still_avoiding = self.moves.holding(unwanted, avoiding[unwanted])
        for entry in np.flatnonzero(claimed[self._rows]):
            row = self._rows[entry]
            for sign in (-1, 1):
                if used[row]:
                    break
                farthest = still_avoiding.minimiser(sign * self._entries[[entry]].toarray()[0])
                if farthest is None:  # it grows without end
                    used[row] = True
                else:
                    mark(farthest)
        return used

    def at(self, values: Floats) -> Floats:
        """`a`, with these values where it varies. One that is at a bound or at 0 is exactly so."""
        near = TOLERANCE * np.minimum(self.moves.unit, self.cap - self.floor)
        values = np.where(values >= self.cap - near, self.cap, values)
        values = np.where(values <= self.floor + near, self.floor, values)
        a = self.a.copy()
        a[self.varies] = np.where(np.abs(values) <= near, 0, values)
        return a

    @cached_property
    def _start(self) -> Floats:
        return self.a[self.varies]

    @cached_property
    def _rows(self) -> Indices:
        """The row of each entry that varies."""
        return np.nonzero(self.varies)[0]

    @cached_property
    def _entries(self) -> Sparse:
        """The matrix that takes a move to the changes of the entries that vary."""
        return sp.eye_array(len(self._start), len(self.moves.lower), format="csr")


def summing(groups: Indices, n_groups: int) -> Sparse:
    """The matrix that sums a vector's entries by their groups."""
    count = len(groups)
    return sp.csr_array((np.ones(count), (groups, np.arange(count))), shape=(n_groups, count))
