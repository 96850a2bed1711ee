"""Solve for repeated rows once.

Rows with the same pattern and the same label or target have the same margins, so they are one row
with the sum of their weights. Left apart, the copies are ties, which slow every method down. That
row's multipliers then fill the copies in turn, so that as few as possible are support vectors.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import EPS, TINY, Floats, Indices
from expfam_cvx.expansion import Gram, Point
from expfam_cvx.expansion.space_choice import groups_of
from expfam_cvx.losses import Hinge

MOST_LEFT = 0.8
"""Of the rows. With more, merging saves less than the proof's own product with K then costs."""
SHARE_ROUNDING = 16 * EPS
"""Of a multiplier: what finding it, and dividing it among the copies, may have changed."""


def are_worth_merging(loss: Hinge) -> bool:
    """A random projection tells rows apart in far less time than comparing them takes."""
    patterns = loss.sample.patterns
    direction = np.random.default_rng(0).random(patterns.shape[1] + 1)
    projected = patterns @ direction[:-1] + _asked(loss) * direction[-1]
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(projected)))
    return bool(n_distinct <= MOST_LEFT * len(projected))


class Repeats:
    """`merged` is the loss on the distinct rows."""

    def __init__(self, loss: Hinge) -> None:
        self._loss = loss
        self._copy_of = groups_of(np.column_stack([_points(loss), _asked(loss)]))
        first = np.unique(self._copy_of, return_index=True)[1]
        weights = np.bincount(self._copy_of, loss.weights).astype(float)
        sample = replace(loss.sample.part(first, 0, rough=False), weights=weights)
        self.merged = Hinge(sample, loss.structure)

    def gathered(self, point: Point) -> Point:
        """The same function, as a point of `merged`."""
        a = np.zeros(self.merged.shape)
        np.add.at(a, self._copy_of, point.a)
        return self.merged.point_at(a, point.thresholds)

    def shared_out(self, a: Floats) -> Floats:
        """The multipliers of all rows, from those of `merged`."""
        entry_cap, row_cap = self.merged.caps
        fullness = np.maximum((np.abs(a) / entry_cap).max(axis=1), a.sum(axis=1) / row_cap)
        # The weight that can carry them. Without caps any will do, and the first copy takes all.
        needed = np.maximum(fullness * self.merged.weights, TINY)[self._copy_of]
        weights = self._loss.weights
        left = needed - self._weight_ahead()
        rounding = SHARE_ROUNDING * needed  # it must not leave a copy nearly empty, or nearly full
        taken = np.where(left >= weights - rounding, weights, left * (left > rounding))
        shared = (taken / needed)[:, None] * a[self._copy_of]
        dual_set = self._loss.dual_set
        return dual_set.restore(dual_set.snap(shared, SHARE_ROUNDING))

    def _weight_ahead(self) -> Floats:
        """For each row, that of its earlier copies. One running sum for all would lose digits."""
        so_far = [0.0] * self.merged.shape[0]
        ahead = []
        for group, weight in zip(self._copy_of.tolist(), self._loss.weights.tolist(), strict=True):
            ahead.append(so_far[group])
            so_far[group] += weight
        return np.array(ahead)


def _points(loss: Hinge) -> Indices:
    """A number for each point. A caller's kernel is the matrix that it gave, whatever X says."""
    basis = loss.space.basis
    if isinstance(basis, Gram) and not basis.kernel.is_psd:
        return groups_of(basis.matrix)
    return groups_of(loss.sample.patterns)


def _asked(loss: Hinge) -> Floats:
    """What each row's scores are held against: its target, or else its class."""
    targets = loss.sample.targets
    return loss.layout.own.astype(float) if targets is None else targets
