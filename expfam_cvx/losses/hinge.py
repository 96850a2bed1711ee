"""Piecewise linear losses: hard and soft margins, the nu-trick, and the epsilon tube."""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.rounding import Enclosure, exact_sum
from expfam_cvx.expansion import Point
from expfam_cvx.losses.closed_form import ClosedForm
from expfam_cvx.losses.loss import Loss


class Hinge(ClosedForm):
    """The dual is a quadratic program over `dual_set`, whose caps are the hinge's slopes.

    A hard margin has no caps, and its loss is infinite at any shortfall. `value` leaves that out,
    and `stretch` removes the shortfalls instead.
    """

    scale: float
    """A hinge always has a prior."""

    def value(self, surplus: Floats) -> float:
        if not self.has_slacks:
            return 0.0
        entry_cap, row_cap = self.caps
        short = np.maximum(self._shortfall(surplus), 0)
        if not self.caps_rows:
            return exact_sum(entry_cap * short)
        if not self.caps_entries:
            return exact_sum(row_cap * short.max(axis=1))
        # Under both caps, a row's largest shortfalls are paid for first.
        filled = np.minimum(np.cumsum(entry_cap, axis=1), row_cap[:, None])
        prices = np.diff(filled, axis=1, prepend=0)
        largest_first = -np.sort(-short, axis=1)
        return exact_sum(prices * largest_first)

    def conjugate(self, a: Floats) -> float:
        return self.tube * exact_sum(np.abs(a)) if self.tube else 0.0

    def conjugate_change(self, a: Floats, reach: Floats) -> float:
        return self.tube * float(reach.sum()) if self.tube else 0.0

    def slopes(self, surplus: Enclosure) -> tuple[Floats, Floats]:
        value, error = surplus
        cap = self.dual_set.cap if self.has_slacks else np.zeros(self.shape)
        if self.is_signed:
            # A multiplier is cap below the tube, zero inside it, and -cap above it.
            below = -value - self.tube
            above = value - self.tube
            least = 1.0 * (below > error) - (above > -error)
            greatest = 1.0 * (below > -error) - (above > error)
            return cap * least, cap * greatest

        short = self._shortfall(value)
        may_pay = short > -error
        must_pay = short > error
        if self.caps_rows and not self.caps_entries:  # only the worst rival counts
            may_pay &= short + error >= (short - error).max(axis=1, keepdims=True)
        if self.caps_rows:  # rivals share the cap, so one is sure of it only if it is alone
            must_pay &= may_pay & (may_pay.sum(axis=1, keepdims=True) == 1)
        return cap * must_pay, cap * may_pay

    def primal(self, point: Point) -> float:
        stretch = self.stretch(self.surplus(point), point.rho)
        if stretch == np.inf:
            return np.inf
        return super().primal(point if stretch == 1 else point.stretched(stretch))

    def stretch(self, surplus: Floats, rho: float) -> float:
        """Without slacks, theta grows until the margins fit."""
        if self.has_slacks:
            return 1.0
        is_short = surplus < 0
        if not is_short.any():
            return 1.0
        asked = np.broadcast_to(self.linear + rho, self.shape)[is_short]
        margins = asked + surplus[is_short]
        return float((asked / margins).max()) if margins.min() > 0 else np.inf

    def best_rho(self, point: Point) -> float:
        """A weighted quantile of the margins.

        Raising rho gains `total`, and costs the caps of all that falls short of it.
        """
        if self.total is None:
            return 0.0
        levels = self.space.margins(point.theta, point.b) - self.linear
        if self.row_price:
            levels = levels.min(axis=1, keepdims=True)
        price = self.row_price or self.entry_price or np.inf
        caps = np.broadcast_to(price * self.weights[:, None], levels.shape)
        order = np.argsort(levels, axis=None)
        costs = np.cumsum(caps.flat[order])
        rho = float(levels.flat[order[np.searchsorted(costs[:-1], self.total)]])
        return max(rho, self.least_rho)

    def point_at(self, a: Floats, thresholds: Floats) -> Point:
        """The point of these multipliers, with the k intercepts and rho of `thresholds`."""
        b = thresholds[:-1]
        rho = float(thresholds[-1])
        return Point.from_multipliers(self.space, a, self.scale, b, rho)

    def grows_into(self, other: Loss, factor: float) -> bool:
        has_two_classes = self.shape[1] == 1 and self.layout.has_classes
        is_soft_margin = self.has_slacks and not (self.has_rho or np.ndim(self.linear))
        if not (has_two_classes and is_soft_margin and isinstance(other, ClosedForm)):
            return False
        entry_cap = factor * self.entry_price if self.entry_price else self.entry_price
        row_cap = factor * self.row_price if self.row_price else self.row_price
        return other.structure == replace(self.structure, entry_cap=entry_cap, row_cap=row_cap)

    def _shortfall(self, surplus: Floats) -> Floats:
        return np.abs(surplus) - self.tube if self.is_signed else -surplus
