"""A loss whose value and conjugate are formulas."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx._support.rounding import Enclosure
from expfam_cvx.expansion import Gram, Point, Sample, Space
from expfam_cvx.kernels import Linear
from expfam_cvx.losses.dual_set import DualSet
from expfam_cvx.losses.kkt import Demands, Subgradients
from expfam_cvx.losses.loss import Loss
from expfam_cvx.losses.normality import Normality
from expfam_cvx.objectives import DualStructure

TERM_ROUNDINGS = 12
"""A term of a loss or of its conjugate has at most so many, and three more for each rival."""
LEVEL_ROUNDINGS = 2
"""Of the largest target: what finding the middle of the targets, and their distance, may lose."""


class ClosedForm(Loss):
    """gain times: |theta|^2 / (2 scale) - total rho + value(M - linear - rho).

    The constructor reads the objective's `DualStructure`, and the algorithms ask the loss.
    """

    is_closed_form = True

    def __init__(self, sample: Sample, structure: DualStructure) -> None:
        super().__init__(sample)
        self.structure = structure
        """Kept whole, to build the same loss on other rows or in other numbers."""
        self.dual_set = DualSet(sample, structure)
        self.scale = structure.scale
        self.gain = structure.gain
        self.is_signed = structure.signed
        self.tube = structure.tube

        self.total = structure.total
        self.has_rho = structure.total is not None
        self.least_rho = 0.0 if structure.total_is_floor else -np.inf

        self.has_slacks = structure.has_slacks
        self.slope = structure.slope
        """For squared slacks, the multiplier of a unit of shortfall in a row of weight 1."""
        self.entry_price = structure.entry_cap
        """In a row of weight 1, the cap on each entry: the price of a unit of its own slack."""
        self.row_price = structure.row_cap
        """In a row of weight 1, the cap on its sum: the price of a slack that its rivals share."""
        self.caps_entries = self.dual_set.caps_entries
        self.caps_rows = self.dual_set.caps_rows

        self.threshold = structure.linear
        self.linear: Floats | float = structure.linear
        """The margin that is asked of each row: a number, or a column."""
        if sample.targets is not None:
            self.linear = self.linear + sample.targets[:, None]
        if structure.diagonal:
            self.linear = self.linear + structure.diagonal * sample.diagonal[:, None]

    @abstractmethod
    def value(self, surplus: Floats) -> float:
        """The data's term, with the least slacks."""

    @abstractmethod
    def conjugate(self, a: Floats) -> float:
        """c(a), for which value(S) + a . S + c(a) >= 0, with equality at the multipliers of S."""

    @abstractmethod
    def conjugate_change(self, a: Floats, reach: Floats) -> float:
        """The most that c(a) changes when each multiplier moves by up to `reach`."""

    @abstractmethod
    def slopes(self, surplus: Enclosure) -> tuple[Floats, Floats]:
        """The least and the greatest multipliers that go with any surplus in the enclosure."""

    def part(self, rows: Indices, budget: int, rough: bool = False) -> Self:
        """A solver's view of some rows, with the same caps and the same centring."""
        return type(self)(self.sample.part(rows, budget, rough), self.structure)

    def by_gram(self) -> Self:
        """A solver's view through the inner products of explicit features, where those are wide."""
        features = self.space.features
        assert features is not None
        gram = Gram(Linear(), features, None if self.space.is_sparse else features @ features.T)
        space = Space(gram, self.layout, self.space.has_intercept)
        return type(self)(replace(self.sample, space=space), self.structure)

    def surplus(self, point: Point) -> Floats:
        """How far each margin is beyond the one that is asked of it."""
        return self.space.margins(point.theta, point.b) - self.linear - point.rho

    def bare_surplus(self, theta: Floats) -> Floats:
        """The surplus before any intercepts or rho. `dual_set.shifted` adds those."""
        return self.space.margins(theta) - self.linear

    def primal(self, point: Point) -> float:
        """The objective at a point."""
        rho = max(point.rho, self.least_rho)
        prior = self.space.squared_norm(point.theta) / (2 * self.scale) if self.scale else 0
        loss = self.value(self.surplus(point) + (point.rho - rho))
        return self.gain * float(prior + loss - (self.total or 0) * rho)

    def noise(self, point: Point) -> Floats:
        """The typical rounding error of each row's surplus, as a column."""
        computed = np.abs(self.linear - self.threshold)
        return self.space.noise(point.theta, point.b) + EPS * computed

    def level_fit(self) -> Point | None:
        """The flat function, if it costs nothing.

        Either its tube holds every target to the last digits, or the points are all of one class,
        whose intercept then meets every margin.
        """
        if not self.is_signed:
            own = self.layout.own
            has_one_class = not np.count_nonzero(own - own[0])
            if not (self.space.has_intercept and self.threshold > 0 and has_one_class):
                return None
            return replace(self.origin(), b=self.threshold * np.eye(self.layout.n_classes)[own[0]])
        low = float(np.min(self.linear))
        high = float(np.max(self.linear))
        level = (low + high) / 2 if self.space.has_intercept else 0.0
        outside = max(high - level, level - low) - self.tube
        if outside > LEVEL_ROUNDINGS * EPS * max(high, -low):
            return None
        return replace(self.origin(), b=np.array([0, level]))

    def margin_size(self, rho: float) -> float:
        """The size of the margins that are asked for, which errors in them are measured against."""
        asked = np.std(self.linear) if self.is_signed else np.abs(self.linear + rho).max()
        return float(asked)

    @property
    def caps(self) -> tuple[Floats, Floats]:
        return self.dual_set.entry_cap, self.dual_set.row_cap

    def is_bound(self, a: Floats) -> Mask | None:
        return (np.abs(a) >= self.dual_set.entry_cap) | self.dual_set.is_full(a)[:, None]

    def subgradients(self, a: Floats, rounding: Floats | float = 0) -> Subgradients:
        """The KKT conditions at any multipliers within `rounding` of `a`."""
        return Subgradients.at(a, self.dual_set.floor, self.dual_set.entry_cap, self.tube, rounding)

    def demands(self, a: Floats, rounding: Floats | float = 0) -> Demands | None:
        return Demands.of(self, a, rounding)

    def slacks(self, margins: Floats, rho: float, X: Floats, y: Floats | None) -> Floats | None:
        if margins.ndim == 2 and not (self.entry_price or self.slope):
            margins = margins.min(axis=1)  # the rivals of a row share its slack
        short = -self.normality(margins, rho, X)
        if self.sample.targets is not None:
            short = short + self.gain * y  # type: ignore[operator]
        if self.is_signed:
            short = np.abs(short) - self.tube
        return np.maximum(short, 0)

    @property
    def normality(self) -> Normality:
        return Normality.of(self.structure, self.sample.kernel, self.sample.X)

    def best_rho(self, point: Point) -> float:
        """The variable threshold that goes best with a point's other parts."""
        return 0.0

    def stretch(self, surplus: Floats, rho: float) -> float:
        """The factor by which theta and b must grow to be feasible."""
        return 1.0
