"""The Karush-Kuhn-Tucker (KKT) conditions of a closed form's dual.

Written as a minimisation, a hinge's dual is

    minimise    scale |v(a)|^2 / 2 - linear . a + tube sum |a|
    subject to  floor <= a <= entry_cap, each row's sum <= row_cap, and the equations of `DualSet`.

The *thresholds* are the multipliers of those equations: the k intercepts, and then rho. An entry's
*surplus* is its margin less the margin that is asked of it. With the thresholds in it, that is the
Lagrangian's gradient g in the entry's multiplier. The rest of the dual, the tube and the bounds,
is a sum of functions h of one multiplier each. So the conditions are

    -g is a subgradient of h at a,

or in words, that no multiplier can rise or fall and so lower the dual. The equation
a = prox_h(a - g) says the same. In a row whose sum is at its cap, g also holds the cap's
multiplier, which may not be negative.

`Subgradients` is the one statement of this, and there are two ways to deal with the rows' caps:

- `Demands` eliminates their multipliers, which leaves linear inequalities for the analyses.
- `WorkingSet` estimates them, and the thresholds, from the entries that a solver lets move.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask

if TYPE_CHECKING:
    from expfam_cvx.expansion import Layout
    from expfam_cvx.losses.closed_form import ClosedForm

ROUNDINGS = 4
"""A violation of so many times a margin's typical rounding error is none."""
CLEAR_OF_FACE = 2
"""A bound is released only if its violation is so many times the worst among the free entries.

Those would have none but for rounding. A twin of a free row shares its error, and so stays held.
"""
NO_COEFFICIENT = 1e-9
"""The equations' coefficients are ratios of small whole numbers, so a smaller one is rounding."""
NO_ENTRY = -1
"""In a demand, it stands for a surplus of 0. It indexes what is appended to an array."""


class Subgradients(NamedTuple):
    """For each multiplier, the interval of slopes that the tube and the bounds have there."""

    low: Floats
    """The slope just below the multiplier; -inf if it cannot fall."""
    high: Floats
    """The slope just above it; inf if it cannot rise."""

    @classmethod
    def at(
        cls,
        a: Floats,
        floor: Floats | float,
        cap: Floats,
        tube: float,
        rounding: Floats | float = 0,
    ) -> Subgradients:
        """Those of tube |a| on [floor, cap], at any multipliers within `rounding` of `a`."""
        below = np.where(a > rounding, tube, -tube) if tube else 0.0
        above = np.where(a >= -rounding, tube, -tube) if tube else 0.0
        can_fall = a - rounding > floor
        can_rise = a + rounding < cap
        return cls(np.where(can_fall, below, -np.inf), np.where(can_rise, above, np.inf))

    def violations(self, gradient: Floats) -> Floats:
        """How steeply the dual falls as each multiplier moves its better way; <= 0 if optimal."""
        return np.maximum(gradient + self.low, -(gradient + self.high))


@dataclass(frozen=True, eq=False)
class Demands:
    """The conditions as inequalities: surplus[above] - surplus[below] + spare >= 0.

    `above` and `below` are flat entries, or `NO_ENTRY`.
    """

    loss: ClosedForm
    above: Indices
    below: Indices
    spare: Floats

    @classmethod
    def of(cls, loss: ClosedForm, a: Floats, rounding: Floats | float = 0) -> Demands:
        """The demands that all multipliers within `rounding` of `a` make."""
        low, high = loss.subgradients(a, rounding)
        can_fall = np.isfinite(low)
        can_rise = np.isfinite(high)
        is_full = loss.dual_set.is_full(a + rounding)[:, None]
        rising = np.flatnonzero(can_rise & ~is_full)
        falling = np.flatnonzero(can_fall)

        # In a full row, one multiplier can rise only as another falls: a demand for each such pair.
        n_rivals = a.shape[1]
        givers = np.flatnonzero(can_fall & is_full)
        pair, rival = np.nonzero(can_rise[givers // n_rivals])
        givers = givers[pair]
        takers = givers // n_rivals * n_rivals + rival

        # Squared slacks put a square of each multiplier in the dual, which adds to its slopes.
        of_square = a / loss.weights[:, None] / (loss.slope or np.inf)
        spare = [
            (of_square + high).flat[rising],
            -(of_square + low).flat[falling],
            np.zeros(len(givers)),
        ]
        above = [rising, np.full_like(falling, NO_ENTRY), takers]
        below = [np.full_like(rising, NO_ENTRY), falling, givers]
        return cls(loss, np.concatenate(above), np.concatenate(below), np.concatenate(spare))

    def room(self, surplus: Floats, doubt: Floats | float = 0) -> Floats:
        """By how much each demand is met, if each surplus may be off by `doubt` in its favour."""
        return self.spare + self.rates(surplus, doubt)

    def rates(self, change: Floats, doubt: Floats | float = 0) -> Floats:
        """What a change of the surplus adds to `room`."""
        return np.append(change + doubt, 0)[self.above] - np.append(change - doubt, 0)[self.below]

    def allowances(self, tolerances: Floats) -> Floats:
        """By how much each demand may be missed, if each surplus has these tolerances."""
        return self.rates(np.zeros_like(tolerances), tolerances)

    def on_thresholds(self, room: Floats) -> tuple[Floats, Floats]:
        """A and h such that a change of the thresholds meets the demands when A @ change <= h.

        Demands between the same classes are parallel, so the least room speaks for them all.
        """
        by_room = np.argsort(room)
        _, first_of_kind = np.unique(self._kinds()[by_room], return_index=True)
        tightest = by_room[first_of_kind]
        limits = self._equations(self.below[tightest]) - self._equations(self.above[tightest])
        return limits, room[tightest]

    def _kinds(self) -> Indices:
        """A number for each demand, which is the same for those between the same classes."""
        layout = self.loss.layout
        k = layout.n_classes
        class_pairs = np.append(layout.own[:, None] * k + layout.rivals, NO_ENTRY)
        ends = np.array([class_pairs[self.above], class_pairs[self.below]])
        # Between two entries of one row the own class cancels, and only the rivals count.
        is_in_one_row = (self.above != NO_ENTRY) & (self.below != NO_ENTRY)
        above, below = np.where(is_in_one_row, ends % k, ends)
        return above * (k**2 + 1) + below

    def _equations(self, entries: Indices) -> Floats:
        """How the surplus of each entry depends on the thresholds."""
        equations = self.loss.dual_set.equations(np.maximum(entries, 0))
        return np.where((entries != NO_ENTRY)[:, None], equations, 0.0)


def centring_axes(
    layout: Layout, has_intercept: bool, has_rho: bool
) -> Iterator[tuple[Indices, Mask]]:
    """The directions along which to centre the thresholds in turn, and the entries that count.

    If a class with no point has an intercept, that can give way. So the class has no say until the
    others are settled. Its own interval then has one end, the highest.
    """
    has_say = layout.is_present | (not has_intercept)
    unit = np.eye(layout.n_classes + 1, dtype=np.intp)
    # Only the intercepts' differences matter, so the first one stays.
    directions = list(unit[:-1][has_say][1:]) if has_intercept else []
    if has_rho and len(directions) == 1:
        # Along rho + b and rho - b, each of two classes has a threshold of its own.
        directions = [directions[0] + unit[-1], directions[0] - unit[-1]]
    elif has_rho:
        directions.append(unit[-1])
    for direction in directions:
        yield direction, has_say[layout.rivals]
    for absent in np.flatnonzero(~has_say):
        yield unit[absent], has_say[layout.rivals] | (layout.rivals == absent)


@dataclass(frozen=True, eq=False)
class WorkingSet:
    """A hinge's multipliers `a`, and which of their bounds a solver holds as equations.

    Its methods take the `surplus` before any thresholds, as `ClosedForm.bare_surplus` gives it.
    """

    loss: ClosedForm
    a: Floats
    moving: Mask
    """The entries that are not held. One that has just been released is still on its bound."""
    full: Mask
    """The rows whose sum is held at its cap."""
    side: Floats
    """+1 or -1: the side of zero on which each multiplier that is moving, or is not zero, stays."""

    @classmethod
    def at(cls, loss: ClosedForm, a: Floats) -> WorkingSet:
        """With everything held that is on a bound."""
        moving = loss.dual_set.is_free(a)
        full = loss.dual_set.is_full(a) & moving.any(axis=1)
        return cls(loss, a, moving, full, np.where(a < 0, -1.0, 1.0))

    @property
    def face_size(self) -> int:
        """In how many directions the multipliers can move, but for the equations."""
        return int(self.moving.sum() - self.full.sum())

    def violations(self, surplus: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """By how much each entry, and each full row, breaks its condition; <= 0 at an optimum."""
        loss = self.loss
        gradient = loss.dual_set.shifted(surplus, thresholds)
        cap_multipliers = -self._row_means(gradient)
        gradient += cap_multipliers[:, None]
        of_held = loss.subgradients(self.a).violations(gradient)
        # A moving entry has no bound, and keeps to one side of the tube's kink: it has one slope.
        of_moving = np.abs(gradient + loss.tube * self.side)
        of_rows = np.where(self.full, -cap_multipliers, -np.inf)
        return np.where(self.moving, of_moving, of_held), of_rows

    def worst_by_row(self, surplus: Floats, thresholds: Floats) -> Floats:
        """Each row's worst violation; negative where it has room to spare."""
        of_entries, of_rows = self.violations(surplus, thresholds)
        return np.maximum(of_entries.max(axis=1), of_rows)

    def sides(self, surplus: Floats, thresholds: Floats) -> Floats:
        """`side`, and for a signed multiplier that is held at zero, the way that it would go."""
        if not self.loss.is_signed:
            return self.side
        downhill = np.where(self.loss.dual_set.shifted(surplus, thresholds) > 0, -1.0, 1.0)
        return np.where(self.moving | (self.a != 0), self.side, downhill)

    def gap(self, surplus: Floats, thresholds: Floats) -> float:
        """An estimate of the relative duality gap. It steers and reports, and proves nothing."""
        loss = self.loss
        shifted = loss.dual_set.shifted(surplus, thresholds)
        of_tube = loss.tube * np.abs(self.a).sum()
        dual_value = abs(np.vdot(self.a, surplus - loss.linear) / 2 + of_tube)
        if loss.has_slacks:
            of_shortfalls = loss.value(shifted)
        else:  # a shortfall has no finite price, so the largest multiplier stands in for one
            of_shortfalls = self.a.max() * np.maximum(-shifted.min(axis=1), 0).sum()
        gap = abs(np.vdot(self.a, shifted) + of_tube + of_shortfalls)
        return float(gap / (dual_value + gap)) if dual_value else 1.0

    def thresholds(self, surplus: Floats, guess: Floats) -> Floats:
        """The thresholds that fit the moving entries. What those leave open is centred."""
        dual_set = self.loss.dual_set
        is_unknown = dual_set.in_force.copy()
        is_unknown[0] = False  # only the intercepts' differences matter, so the first one stays
        if not is_unknown.any():
            return guess

        thresholds, open_axes = self._least_squares(surplus, guess, is_unknown)
        if dual_set.layout.n_classes == 2 and len(open_axes) == 2:
            # Along rho + b and rho - b, each class has a threshold of its own to be centred.
            open_axes = np.array([[1.0, 1.0], [1.0, -1.0]])
        for axis in open_axes:
            direction = np.zeros_like(thresholds)
            direction[is_unknown] = axis
            thresholds += self._centre(surplus, thresholds, direction) * direction
        return thresholds

    def centred(self, surplus: Floats, thresholds: Floats) -> Floats:
        """Optimal thresholds, moved along each of the `centring_axes`."""
        loss = self.loss
        for direction, counts in centring_axes(loss.layout, loss.space.has_intercept, loss.has_rho):
            counted = np.where(counts, surplus, np.inf)
            step = self._centre(counted, thresholds, direction.astype(float))
            thresholds = thresholds + step * direction
        return thresholds

    def _least_squares(
        self, surplus: Floats, guess: Floats, is_unknown: Mask
    ) -> tuple[Floats, Floats]:
        """The thresholds that best cancel the moving entries' slopes, and the axes left open."""
        entries = np.flatnonzero(self.moving)
        slopes = surplus.flat[entries] + self.loss.tube * self.side.flat[entries]
        equations = self.loss.dual_set.equations(entries)
        design = self._within_rows(equations[:, is_unknown], entries)
        values, axes = np.linalg.eigh(design.T @ design)
        is_fixed = values > NO_COEFFICIENT
        thresholds = guess.copy()
        for _ in range(2):  # the second pass removes the rounding of the first
            errors = slopes + equations @ thresholds
            pull = axes[:, is_fixed].T @ (design.T @ self._within_rows(errors[:, None], entries))
            thresholds[is_unknown] -= axes[:, is_fixed] @ (pull[:, 0] / values[is_fixed])
        return thresholds, axes[:, ~is_fixed].T

    def _centre(self, surplus: Floats, thresholds: Floats, direction: Floats) -> float:
        """The middle of the interval along `direction` that meets every demand; or its one end."""
        dual_set = self.loss.dual_set
        demands = Demands.of(self.loss, self.a)
        room = demands.room(dual_set.shifted(surplus, thresholds))
        rates = demands.rates(dual_set.shifted(np.zeros_like(surplus), direction))
        eases = rates > NO_COEFFICIENT
        tightens = rates < -NO_COEFFICIENT
        low = np.max(-room[eases] / rates[eases], initial=-np.inf)
        high = np.min(-room[tightens] / rates[tightens], initial=np.inf)
        ends = [end for end in (low, high) if np.isfinite(end)]
        return float(np.mean(ends)) if ends else 0.0

    def _row_means(self, values: Floats) -> Floats:
        """The mean over each full row's moving entries, and zero for the other rows."""
        if not self.full.any():
            return np.zeros(len(values))
        counted = self.moving & self.full[:, None]
        return np.sum(values * counted, axis=1) / np.maximum(counted.sum(axis=1), 1)

    def _within_rows(self, values: Floats, entries: Indices) -> Floats:
        """A line of values for each sorted entry, less their mean in each full row.

        That mean is what the multiplier of the row's cap takes up.
        """
        if not len(entries) or not self.full.any():
            return values
        row_of = entries // self.a.shape[1]
        rows, first, counts = np.unique(row_of, return_index=True, return_counts=True)
        means = np.add.reduceat(values, first) * (self.full[rows] / counts)[:, None]
        return values - means.repeat(counts, axis=0)
