"""The contract of a loss: all that the rest of the package may ask of an objective on its data.

A loss joins a `Point` (theta, the intercepts b, and rho) to multipliers `a`, which have one entry
for each row and each of its rival classes. It comes in two kinds:

- a `ClosedForm` knows its value and its conjugate as formulas, and so can answer everything;
- a `StatementLoss` has only the primal as it was written in cvxpy, and can answer less.

Every member below has a default, which says that nothing is known: None, an infinite limit, or a
zero that changes nothing. So a caller need not ask which kind it has. It asks for what it needs,
and does without if the answer is None:

    the prior          scale, gain
    the thresholds     threshold, tube, has_rho, least_rho, asked_margin, threshold_limits
    feasible a         shape, caps, unit_cap, is_signed, total, has_balance, is_active
    optimal a          multipliers and steepness if there is a gradient; demands if there are kinks
    what is predicted  slacks, normality, is_likelihood, has_decision,
                       why_no_scores, why_no_boundary

Proofs and solvers need more than this, and take the subclass that has it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.expansion import Point, Sample
from expfam_cvx.losses.normality import Normality

if TYPE_CHECKING:
    from expfam_cvx.losses.kkt import Demands


class Loss:
    """An objective on the rows of `sample`, of which nothing more is known."""

    is_closed_form = False
    """Whether the objective's `structure` describes it."""
    is_extended = False
    """Whether it has further functions, or further points after the rows of its `sample`."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.weights = sample.weights
        self.space = sample.space
        self.layout = sample.space.layout
        self.shape = self.layout.shape
        """The shape of the multipliers."""
        self.has_balance = self.space.has_intercept
        """Whether a free intercept makes each class's multipliers balance those against it."""

    # theta, and its prior

    scale: float | None = None
    """theta = scale v(a), where a normal prior makes it so. Only then is theta surely unique."""
    gain: float = 1.0
    """The multipliers of the margins are gain times a."""

    def origin(self) -> Point:
        """theta = 0."""
        return Point.zero(self.space, self.shape)

    # The thresholds: the k intercepts, and rho

    threshold: float = 0.0
    """The fixed margin that is asked of every row."""
    tube: float = 0.0
    """By how much a target is known to be missed for free."""
    has_rho = False
    """Whether rho is a variable."""
    least_rho = -np.inf
    """The lower bound on that variable."""

    def asked_margin(self, point: Point) -> float:
        """The margin that is asked of every row at a point, apart from the row's own target."""
        return self.threshold + point.rho

    def threshold_limits(self, point: Point) -> tuple[Floats, Floats]:
        """The least and the greatest feasible change in each intercept, and last in rho.

        Both are 0 for one that is no variable.
        """
        is_variable = [self.space.has_intercept] * self.layout.n_classes + [self.has_rho]
        rises = np.where(is_variable, np.inf, 0)
        falls = -rises
        falls[-1] = max(falls[-1], min(self.least_rho - point.rho, 0))
        return falls, rises

    # Which multipliers are feasible

    is_signed = True
    """Whether a multiplier may be negative."""
    total: float | None = None
    """What the multipliers are known to sum to. Where rho has a lower bound, at least that."""

    @property
    def caps(self) -> tuple[Floats, Floats]:
        """The known limits on the size of each multiplier, and on each row's sum."""
        return np.full(self.shape, np.inf), np.full(self.shape[0], np.inf)

    @property
    def unit_cap(self) -> float:
        """The known limit on a multiplier in a row of weight 1."""
        return float(min(cap.flat[0] for cap in self.caps) / self.weights[0])

    def is_active(self, a: Floats) -> Mask:
        """Which multipliers are not zero. No probability is, though float64 may round it so."""
        return (a != 0) | self.is_likelihood

    # Which multipliers are optimal

    def multipliers(self, margins: Floats) -> Floats | None:
        """The multipliers that go with these margins, where the loss has a gradient."""
        return None

    @property
    def steepness(self) -> Floats:
        """The most that `multipliers` move for each unit that a row's margins do, as a column."""
        return np.full((self.shape[0], 1), np.inf)

    def least_excess(self, a: Any, optimal: Floats) -> float:
        """Without a prior, the least that a fit with multipliers `a` is known to cost too much."""
        return 0.0

    def demands(self, a: Floats, rounding: Floats | float = 0) -> Demands | None:
        """What all multipliers within `rounding` of `a` ask of the margins, as inequalities."""
        return None

    def grows_into(self, other: Loss, factor: float) -> bool:
        """Whether this is a two-class soft margin, and `other` the same at `factor` times its C."""
        return False

    # What a fit says of a row

    has_slacks = False
    """Whether a row is known to be allowed to miss its margin, at a price."""
    is_likelihood = False
    """Whether the scores are log probabilities."""
    has_decision = False
    """Whether a statement says what it predicts, which then need not be theta's scores."""
    why_no_scores: str | None = None
    """Why theta and the intercept do not give the scores that were fitted, if they do not."""
    why_no_boundary: str | None = None
    """For novelty, why `normality` need not be zero on the boundary."""

    @property
    def knows_boundary(self) -> bool:
        """Whether a point's label, or whether it is novel, can be predicted."""
        return not (self.why_no_scores or self.why_no_boundary)

    def slacks(self, margins: Floats, rho: float, X: Floats, y: Floats | None) -> Floats | None:
        """xi of any rows X, from their margins, in which the own class has infinity."""
        return None

    @property
    def normality(self) -> Normality:
        """For novelty, the decision function, from the scores of any rows."""
        return Normality(self.sample.kernel)
