"""The Karush-Kuhn-Tucker conditions of a closed form's dual.

An entry's *gradient* is the slope, in its multiplier, of the dual that is minimised: its margin,
less the margin asked for, plus any tube or square. The conditions are that

    a multiplier that can rise has a gradient >= 0, and one that can fall has a gradient <= 0,

where, in a row whose sum is at its cap, one can rise only as another falls. `Demands` lists these
inequalities. `WorkingSet` is the solvers' view of them, with some multipliers held on their bounds.
The k intercepts and rho, which are the multipliers of the dual's equations, are the *thresholds*.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.losses.dual_set import DualSet

if TYPE_CHECKING:
    from expfam_cvx.losses.closed_form import ClosedForm

WHOLE = 1e-9
"""The equations have small whole coefficients, so whatever is below this is zero."""


@dataclass(frozen=True, eq=False)
class Demands:
    """Inequalities surplus[above] - surplus[below] + spare >= 0, where entry -1 stands for 0."""

    loss: ClosedForm
    above: Indices
    below: Indices
    spare: Floats

    @classmethod
    def of(cls, loss: ClosedForm, a: Floats, rounding: Floats | float = 0) -> Demands:
        """The demands that all multipliers within `rounding` of `a` make."""
        dual_set, structure, q = loss.dual_set, loss.structure, a.shape[1]
        can_fall, can_rise = a - rounding > dual_set.floor, a + rounding < dual_set.entry_cap
        full = dual_set.is_full(a + rounding)[:, None]
        rising, falling = np.flatnonzero(can_rise & ~full), np.flatnonzero(can_fall)
        givers = np.flatnonzero(can_fall & full)
        pair, rival = np.nonzero(can_rise[givers // q])
        above = [rising, np.full_like(falling, -1), givers[pair] // q * q + rival]
        below = [np.full_like(rising, -1), falling, givers[pair]]
        square = a / loss.weights[:, None] / (structure.slope or np.inf)
        up = square + structure.tube * np.where(a >= -rounding, 1, -1)
        down = square + structure.tube * np.where(a > rounding, 1, -1)
        spare = [up.flat[rising], -down.flat[falling], np.zeros(len(pair))]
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
        layout = self.loss.layout
        pairs = np.append(layout.own[:, None] * layout.n_classes + layout.rivals, -1)
        shared = (self.above >= 0) & (self.below >= 0)  # the own class cancels
        keys = np.array([pairs[self.above], pairs[self.below]])
        keys = np.where(shared, keys % layout.n_classes, keys)
        keys = keys[0] * (layout.n_classes**2 + 1) + keys[1]
        order = np.argsort(room)
        least = order[np.unique(keys[order], return_index=True)[1]]
        return self._slopes(self.below[least]) - self._slopes(self.above[least]), room[least]

    def _slopes(self, entries: Indices) -> Floats:
        return self.loss.dual_set.equations(np.maximum(entries, 0)) * (entries >= 0)[:, None]


@dataclass(frozen=True, eq=False)
class WorkingSet:
    """Multipliers `a`, of which `moving` are not held on a bound. `full` rows are held at a cap.

    Its methods take `surplus`, the margins less what is asked of them, before any thresholds.
    """

    loss: ClosedForm
    a: Floats
    moving: Mask
    full: Mask
    side: Floats
    """+1 or -1: the side of zero on which each multiplier that is moving, or is not zero, stays."""

    @classmethod
    def at(cls, loss: ClosedForm, a: Floats) -> WorkingSet:
        """With everything held that is on a bound."""
        moving = loss.dual_set.is_free(a)
        full = loss.dual_set.is_full(a) & moving.any(axis=1)
        return cls(loss, a, moving, full, np.where(a < 0, -1.0, 1.0))

    def violations(self, surplus: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """By how much each entry, and each full row, breaks its condition; <= 0 at an optimum."""
        side = self.sides(surplus, thresholds)
        gradient = side * self._shifted(surplus, thresholds) + self.loss.structure.tube
        level = self._row_means(gradient)
        gradient -= level[:, None]
        held = np.where(self.a != 0, gradient, -gradient)
        return np.where(self.moving, np.abs(gradient), held), np.where(self.full, level, -np.inf)

    def worst_by_row(self, surplus: Floats, thresholds: Floats) -> Floats:
        """Each row's worst violation; negative where it has room to spare."""
        entries, rows = self.violations(surplus, thresholds)
        return np.maximum(entries.max(axis=1), rows)

    def sides(self, surplus: Floats, thresholds: Floats) -> Floats:
        """`side`, and for a signed multiplier that is held at zero, the way that it would go."""
        if not self.loss.is_signed:
            return self.side
        wanted = np.where(self._shifted(surplus, thresholds) > 0, -1.0, 1.0)
        return np.where(self.moving | (self.a != 0), self.side, wanted)

    def gap(self, surplus: Floats, thresholds: Floats) -> float:
        """An estimate of the relative gap, for progress reports."""
        loss, a = self.loss, self.a
        shifted, tube = self._shifted(surplus, thresholds), loss.structure.tube * np.abs(a).sum()
        value = abs(np.vdot(a, surplus - loss.linear) / 2 + tube)
        paid = loss.value(shifted)
        if not loss.has_slacks:
            paid = a.max() * np.maximum(-shifted.min(axis=1), 0).sum()
        gap = abs(np.vdot(a, shifted) + tube + paid)
        return float(gap / (value + gap)) if value else 1.0

    def thresholds(self, surplus: Floats, guess: Floats) -> Floats:
        """The thresholds that fit the moving entries. What those leave open is centred."""
        dual_set, entries = self.loss.dual_set, np.flatnonzero(self.moving)
        k, unknown = dual_set.layout.n_classes, _unknown(dual_set)
        if not unknown.any():
            return guess
        gradient = surplus.flat[entries] + self.loss.structure.tube * self.side.flat[entries]
        equations = self._within_rows(dual_set.equations(entries)[:, unknown], entries)
        values, axes = np.linalg.eigh(equations.T @ equations)
        known = values > WHOLE
        thresholds = guess.copy()
        for _ in range(2):  # the second pass removes the rounding of the first
            errors = gradient + dual_set.equations(entries) @ thresholds
            pull = axes[:, known].T @ (equations.T @ self._within_rows(errors[:, None], entries))
            thresholds[unknown] -= axes[:, known] @ (pull[:, 0] / values[known])
        open_axes = axes[:, ~known].T
        if k == 2 and len(open_axes) == 2:  # each class has a threshold of its own
            open_axes = np.array([[1.0, 1.0], [1.0, -1.0]])
        for axis in open_axes:
            direction = np.zeros_like(thresholds)
            direction[unknown] = axis
            thresholds += self._centre(surplus, thresholds, direction) * direction
        return thresholds

    def _shifted(self, surplus: Floats, thresholds: Floats) -> Floats:
        return surplus + self.loss.layout.intercept_margins(thresholds[:-1]) - thresholds[-1]

    def _centre(self, surplus: Floats, thresholds: Floats, direction: Floats) -> float:
        """The middle of the interval along `direction` that meets every demand; or its one end."""
        demands = Demands.of(self.loss, self.a)
        room = demands.room(self._shifted(surplus, thresholds))
        rates = demands.rates(self._shifted(np.zeros_like(surplus), direction))
        rising, falling = rates > WHOLE, rates < -WHOLE
        low = np.max(-room[rising] / rates[rising], initial=-np.inf)
        high = np.min(-room[falling] / rates[falling], initial=np.inf)
        ends = [end for end in (low, high) if np.isfinite(end)]
        return float(np.mean(ends)) if ends else 0.0

    def _row_means(self, values: Floats) -> Floats:
        """The mean over each full row's moving entries: minus the multiplier of its cap."""
        if not self.full.any():
            return np.zeros(len(values))
        counted = self.moving & self.full[:, None]
        return np.sum(values * counted, axis=1) / np.maximum(counted.sum(axis=1), 1)

    def _within_rows(self, values: Floats, entries: Indices) -> Floats:
        """Rows of values for sorted entries, less their mean in each full row."""
        if not len(entries) or not self.full.any():
            return values
        rows, first, counts = np.unique(
            entries // self.a.shape[1], return_index=True, return_counts=True
        )
        means = np.add.reduceat(values, first) * (self.full[rows] / counts)[:, None]
        return values - means.repeat(counts, axis=0)


def _unknown(dual_set: DualSet) -> Mask:
    """The thresholds to solve for. The first class keeps its intercept: only differences matter."""
    others = [dual_set.has_intercept] * (dual_set.layout.n_classes - 1)
    return np.array([False, *others, dual_set.total is not None])
