"""A speed-up for a hinge's face: rows with one point and one label are searched as one row.

Such *twins* have the same margins and the same features, so any split of their multipliers' sum
is as good as another. The sums are pooled into the first of them, the pools' face is found, and
each twin's range follows from its pool's without any further linear program.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx._support.sparse import first_equal_rows
from expfam_cvx.analysis.optima.optimal_face import Face, summing
from expfam_cvx.analysis.optima.polytope import Polytope
from expfam_cvx.losses import Loss


class Bounded(NamedTuple):
    """A hinge's multipliers and their bounds. Each part of a pool is the sum of its twins'."""

    a: Floats
    floor: Floats
    cap: Floats
    """With `floor`, the bounds of each tight entry. Both are 0 for any other."""
    row_room: Floats
    """How far each row's sum is below its cap."""


@dataclass(frozen=True, eq=False)
class Twins:
    leader: Indices
    """For each row, the first of its pool."""
    weights: Floats

    @classmethod
    def among(cls, loss: Loss, rows: Indices) -> Twins:
        """The pools of these rows. Every other row is on its own."""
        sample = loss.sample
        leader = np.arange(loss.shape[0])
        # Under a cap on each entry and another on their sum, a twin's share has no closed form.
        has_both_caps = all(np.isfinite(cap.flat[0]) for cap in loss.caps)
        if len(rows) and not has_both_caps:
            labels = loss.layout.own if sample.targets is None else sample.targets
            table = np.column_stack([labels[rows], first_equal_rows(sample.X[sample.rows[rows]])])
            leader[rows] = rows[first_equal_rows(table.astype(float))]
        return cls(leader, loss.weights)

    def pool(self, values: Floats | Mask) -> Floats:
        """Each pool's sum in its first row, and 0 in its others."""
        sums = np.zeros(values.shape)
        np.add.at(sums, self.leader, values)
        return sums

    def of_others(self, bounds: Floats) -> Floats:
        """The sum of `bounds`, which may be +inf, over the other rows of each row's pool."""
        is_open = np.isinf(bounds)
        finite = np.where(is_open, 0, bounds)
        is_another_open = self.pool(is_open)[self.leader] > is_open
        return np.where(is_another_open, np.inf, self.pool(finite)[self.leader] - finite)

    def split(self, pooled: Face, own: Bounded) -> Face:
        """The face of the rows themselves, from the pools' face and each row's own bounds."""
        a, floor, cap, row_room = own
        m, q = a.shape
        has_twin = np.bincount(self.leader, minlength=m) > 1
        if not has_twin.any():
            return pooled
        # Twins can trade a sum that is fixed, unless it holds them all on a bound.
        is_inside = (self.pool(floor) < pooled.a) & (pooled.a < self.pool(cap))
        varies = (pooled.varies | (has_twin[:, None] & is_inside))[self.leader]
        rows, rivals = np.nonzero(varies)
        pools = self.leader[rows] * q + rivals
        pooling = summing(pools, a.size)
        moving = np.flatnonzero(pooled.varies)
        moving_sums = pooling[moving]
        fixed_sums = pooling[np.setdiff1d(pools, moving)]
        capped = np.unique(rows[np.isfinite(row_room[rows])])
        start = a[varies]
        moves = Polytope(
            lower=floor[varies] - start,
            upper=cap[varies] - start,
            equations=sp.vstack([pooled.moves.equations @ moving_sums, fixed_sums]),
            limits=sp.vstack([pooled.moves.limits @ moving_sums, summing(rows, m)[capped]]),
            room=np.append(pooled.moves.room, row_room[capped]),
            unit=np.abs(start).max(initial=0) or pooled.moves.unit,
        )
        return _SplitFace(
            a, varies, moves, floor[varies], cap[varies], pooled.surely_used, self, pooled
        )


@dataclass(frozen=True, eq=False)
class _SplitFace(Face):
    """The answers of a plain `Face`, by fewer linear programs."""

    twins: Twins
    pooled: Face

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """A twin is least when its pool is least and the others are at their caps, and so on."""
        low, high = (ends[self.twins.leader][self.varies] for ends in self.pooled.ranges)
        return self.at(low - self._of_others(self.cap)), self.at(high - self._of_others(self.floor))

    def cannot_vanish(self, rows: Indices) -> Mask:
        """Twins of one weight are interchangeable, so the first speaks for all."""
        kinds = np.column_stack([self.twins.leader[rows], self.twins.weights[rows]])
        speakers, speaker_of = np.unique(rows[first_equal_rows(kinds)], return_inverse=True)
        return super().cannot_vanish(speakers)[speaker_of]

    def _of_others(self, bounds: Floats) -> Floats:
        by_row = np.zeros(self.a.shape)
        by_row[self.varies] = bounds
        return self.twins.of_others(by_row)[self.varies]
