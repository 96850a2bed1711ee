"""Find out whether a Gram matrix has so low a rank that the interior-point method would pay.

The rank is not known beforehand, and finding features for a high one is dear. So the search goes
only as far as SMO's stalls have already paid for: whichever method turns out to be the right one,
the time that is lost on the other is in proportion. The features come from `expansion/nystrom.py`.
"""

import math

import numpy as np

from expfam_cvx._support.limits import allowance
from expfam_cvx.expansion import Features, Space
from expfam_cvx.expansion.nystrom import Nystrom
from expfam_cvx.losses import Hinge
from expfam_cvx.solvers.smooth.conjugate_gradients import BYTES_PER_FEATURE, WORTH_GROWING

MOST_UNKNOWNS = 6000
"""Features times classes. Each step factors a matrix of this size."""
STALL_PRICE = 1200
"""A stall of SMO on n rows earns n^2 times so many multiplications for each interior-point step.

It is tuned so that the stalls cost about a quarter of what the whole of that method then does.
"""
LOW_SHARE, HIGH_RANK_SHARE = 2 / 3, 1 / 3
"""A rank above the first share of the rows is tried only within the second of what is earned.

At so high a rank, block pivoting mostly finishes what SMO has left, and far sooner. Tuned.
"""
ROWS_PER_FEATURE = 2
"""A sample of so many rows for each feature is enough to rule out most kernels."""


class LowRank:
    """The dearer SMO's stalls have been, the higher the rank that is tried."""

    def __init__(self, loss: Hinge) -> None:
        self.loss = loss
        self.space: Space | None = None
        """Explicit features that give K to rounding, once they are found."""
        self._earned = 0.0
        self._rank_tried = 0

    def after_stall(self, n_stalled: int) -> bool:
        """Whether to give up on SMO, which has just stalled on so many rows."""
        self._earned += STALL_PRICE * n_stalled**2
        # A step sums a square of the features for each entry, and then factors the Hessian.
        n_rows, n_rivals = self.loss.shape
        by_forming = n_rivals * math.sqrt(self._earned / (n_rows * n_rivals))
        by_factoring = math.cbrt(3 * self._earned)  # Cholesky's method takes u^3 / 3 operations
        unknowns = min(by_forming, by_factoring)
        of_low_rank = min(unknowns, LOW_SHARE * n_rows * n_rivals)
        return self.is_within(int(max(of_low_rank, HIGH_RANK_SHARE * unknowns)))

    def is_within(self, unknowns: int) -> bool:
        """Whether features with so few unknowns were found, now or before."""
        has_one_kind_of_cap = self.loss.caps_entries != self.loss.caps_rows  # as the method needs
        if self.space is None and has_one_kind_of_cap:
            n_rows, n_rivals = self.loss.shape
            affordable = min(unknowns, MOST_UNKNOWNS) // n_rivals
            fitting = int(allowance() / (BYTES_PER_FEATURE * n_rows))
            self.space = self._features_within(min(affordable, fitting))
        return self.space is not None

    def _features_within(self, rank: int) -> Space | None:
        space = self.loss.space
        if space.features is not None:
            return space if space.features.shape[1] <= rank else None
        if rank <= WORTH_GROWING * self._rank_tried:
            return None
        self._rank_tried = rank

        everything = np.arange(self.loss.shape[0])
        stride = max(len(everything) // (ROWS_PER_FEATURE * rank), 1)
        for step in sorted({stride, 1}, reverse=True):
            nystrom = Nystrom(space.basis.part(everything[::step], 0, rough=False))
            nystrom.grow(rank)
            if not nystrom.is_exact:
                return None
        return Space(Features(nystrom.features), space.layout, space.has_intercept)
