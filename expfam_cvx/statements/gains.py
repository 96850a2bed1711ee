"""From the pull on the margins to the multipliers of the constraint in `margin=`, and back.

The constraint 2 margins >= 1 pulls on each margin with twice its multiplier, so its gain is 2. One
on the scores, such as Y * scores >= 1, sees a rival's score as the row's own less a margin. Each of
its entries then pulls on the row's own score too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Gains:
    factors: Floats
    """For each row of the data: those of its margins, and of its own score if scores are used."""
    is_on_scores: bool = False
    """Whether the constraint has an entry for each class's score, and not for each margin."""

    @classmethod
    def of(cls, plain: "Gains", is_equation: Mask, on_margins: Any, on_own: Any = None) -> "Gains":
        """From the constraint's coefficients on the flat margins, and on the rows' own scores."""
        m = len(plain.factors)
        columns = on_margins.tocsc()
        if np.diff(columns.indptr).max() != 1:
            return plain  # a margin is in several entries, so it can only have their sum
        found = columns.sum(axis=0).reshape(m, -1)
        is_on_scores = False
        if on_own is not None:
            # What is left once each margin has become minus its rival's score.
            left = on_own + on_margins @ sp.kron(sp.eye_array(m), np.ones((found.shape[1], 1)))
            counts = (left != 0).sum(axis=0)
            is_on_scores = counts.max() <= 1 and not left[columns.indices].count_nonzero()
        if is_on_scores:
            found = np.column_stack([found, left.sum(axis=0)])
        if is_equation[columns.indices[0]]:
            found = np.abs(found)  # either side of an equation gives the same signs
        found[found == 0] = found[found != 0][0]  # such an entry has no multiplier anyway
        factors = np.abs(found[:, :1]) * plain.factors
        factors[:, : found.shape[1]] = found
        return cls(factors, bool(is_on_scores))

    def with_rows(self, count: int) -> "Gains":
        """With a statement's further points after the rows. They take the first factor."""
        more = (0, count - len(self.factors)), (0, 0)
        factors = np.pad(self.factors, more, constant_values=self.factors.flat[0])
        return Gains(factors, self.is_on_scores)

    @property
    def common(self) -> float | None:
        """The pull over the multipliers, if that is one positive number."""
        first = float(self.factors.flat[0])
        is_uniform = first > 0 and np.all(self.factors == first)
        return first if is_uniform and not self.is_on_scores else None

    @cached_property
    def matrix(self) -> Any:
        """The flat multipliers, times this, are the pull."""
        m, width = self.factors.shape
        places = np.arange(m * width + 1)
        diagonal = sp.csr_array((self.factors.ravel(), places[:-1], places))
        if not self.is_on_scores:
            return diagonal
        rivals_scores = np.eye(width)
        rivals_scores[:-1, -1] = -1
        return diagonal @ sp.kron(sp.eye_array(m), sp.csr_array(rivals_scores), format="csr")

    def multipliers(self, pull: Any, factors: Any = None) -> Any:
        """The inverse of `matrix`. Exact pulls come with the factors as fractions."""
        if self.is_on_scores:
            pull = np.column_stack([pull[:, :-1], pull.sum(axis=1)])
        return pull / (self.factors if factors is None else factors)
