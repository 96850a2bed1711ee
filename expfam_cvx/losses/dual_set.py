"""The feasible set of a closed form's dual, and how to move multipliers into it."""

import math

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx.expansion import Sample
from expfam_cvx.objectives import DualStructure

TERM_ROUNDING = 4 * EPS
"""For each of its terms, the share by which a sum of multipliers may miss a cap and be on it."""
BALANCED = 16 * EPS
"""An equation holds if it fails by this share of the multipliers' total, as rounding may do."""
MOST_CORRECTIONS = 8
"""One correction meets the equations unless it is clipped. After so many, there is no room left."""
DEPENDENT = 1e-13
"""The balances sum to zero, so a singular value is always zero, but for this share of rounding."""
NOTHING_KEPT = 10 * DEPENDENT
"""A class that would keep a smaller share of its multipliers owes that share to rounding."""


class DualSet:
    """floor <= a <= entry_cap, row sums <= row_cap, and the equations.

    The k + 1 equations are each class's balance, whose multiplier is its intercept, and the total,
    whose multiplier is rho. A total that is only a floor counts as an equation too, since scaling
    a down to it keeps a feasible and shortens v.
    """

    def __init__(self, sample: Sample, structure: DualStructure) -> None:
        self.layout = sample.space.layout
        self.has_intercept = sample.space.has_intercept
        self.total = structure.total
        self._is_signed = structure.signed
        self.in_force: Mask = np.array(
            [self.has_intercept] * self.layout.n_classes + [self.total is not None]
        )
        """Which of the equations there are."""

        n_rivals = self.layout.shape[1]
        entry_cap = structure.entry_cap or np.inf
        row_cap = structure.row_cap or np.inf
        if n_rivals == 1:  # the row is its one entry
            entry_cap = min(entry_cap, row_cap)
            row_cap = np.inf
        self.row_cap: Floats = sample.weights * row_cap
        self.entry_cap: Floats = self.layout.by_entry(sample.weights * entry_cap)
        self.caps_entries = math.isfinite(self.entry_cap[0, 0])
        """Whether each entry has a cap. That of a row with one entry counts as this."""
        self.caps_rows = math.isfinite(self.row_cap[0])
        """Whether the sum of each row's several entries has one."""
        self.cap = self.entry_cap
        """The most that any one entry can be, under both caps."""
        if row_cap < entry_cap:
            self.cap = self.layout.by_entry(self.row_cap)
        self.floor: Floats | float = -self.entry_cap if structure.signed else 0.0
        self.row_rounding = TERM_ROUNDING * n_rivals
        """The relative error of a row's sum."""

    # The thresholds (b, rho) act on the margins through one linear operator: as a matrix, applied,
    # and transposed.

    def equations(self, entries: Indices) -> Floats:
        """For each flat entry, how its margin less rho depends on the k + 1 thresholds."""
        of_intercepts = self.layout.incidence(entries) * self.has_intercept
        of_rho = np.full(len(entries), -float(self.total is not None))
        return np.column_stack([of_intercepts, of_rho])

    def shifted(self, surplus: Floats, thresholds: Floats) -> Floats:
        """The surplus, with what the thresholds add to it."""
        return surplus + self.layout.intercept_margins(thresholds[:-1]) - thresholds[-1]

    def excess(self, a: Floats) -> Floats:
        """By how much each of the k + 1 equations fails."""
        excess = np.zeros(len(self.in_force))
        if self.has_intercept and a.shape[1] == 1:
            excess[1] = (self.layout.sign * a).sum()
            excess[0] -= excess[1]
        elif self.has_intercept:
            # NumPy sums pairwise, and so accurately, only along a contiguous axis.
            excess[:-1] = np.asfortranarray(self.layout.spread(a)).sum(axis=0)
        if self.total is not None:
            excess[-1] = self.total - a.sum()
        return excess

    def is_balanced(self, a: Floats) -> bool:
        """Whether all the equations hold, to rounding."""
        return bool(np.abs(self.excess(a)).max() <= BALANCED * np.abs(a).sum())

    def is_free(self, a: Floats) -> Mask:
        """Neither on a bound nor at zero, where a signed multiplier has the kink of the tube."""
        return (a != 0) & (a > self.floor) & (a < self.entry_cap)

    def is_full(self, a: Floats) -> Mask:
        """The rows whose sum meets its cap."""
        return a.sum(axis=1) >= self.row_cap * (1 - self.row_rounding)

    def shares(self, a: Floats) -> Floats:
        """The multipliers as an (m, k) array, with each row's unused cap under its own class.

        A row's cap is then a bound like the others, and every move passes some of one class's
        share to another. `layout.narrow` is the way back.
        """
        unused = np.where(self.is_full(a), 0, self.row_cap - a.sum(axis=1))
        return self.layout.widen(a, unused)

    def clip(self, a: Floats) -> Floats:
        """Multipliers within the bounds and the caps. The equations may fail."""
        a = np.minimum(np.maximum(a, self.floor), self.entry_cap)
        return self._fill_rows(a, a.sum(axis=1) > self.row_cap) if self.caps_rows else a

    def snap(self, a: Floats, tolerance: float) -> Floats:
        """Put onto its bound whatever is within a relative `tolerance` of it."""
        size = np.abs(a) if self._is_signed else a
        size = np.where(size >= self.entry_cap * (1 - tolerance), self.entry_cap, size)
        # Nearness to zero is measured against the cap, or the largest multiplier if that is less.
        unit = np.minimum(max(size.max(), 0.0), self.cap)
        a = np.where(size <= tolerance * unit, 0.0, np.copysign(size, a))
        if not self.caps_rows:
            return a
        return self._fill_rows(a, a.sum(axis=1) >= self.row_cap * (1 - tolerance))

    def restore(self, a: Floats) -> Floats:
        """A feasible point near a. Entries on a bound stay there if the others can make up."""
        a = self.clip(a)
        for _ in range(MOST_CORRECTIONS):
            if self.is_balanced(a):
                return a
            a = self.clip(a - self._correction(a))
        a = self._with_total(self._circulation(a))
        return a if self.is_balanced(a) else self.corner()

    def greatest_total(self, rows: Mask | slice = slice(None)) -> float:
        """The largest sum that the caps and the classes' balance allow, in these rows."""
        sizes = self._class_capacities(rows)
        largest = max(sizes)
        others = math.fsum(sorted(sizes)[:-1])
        # A class in balance gives no more than it gets, which is at most all that the others have.
        return others + (min(others, largest) if self.has_intercept else largest)

    def corner(self, total: float | None = None) -> Floats:
        """A feasible point with few free entries, whose sum is `total` or the dual's own."""
        total = total or self.total
        a = np.zeros(self.layout.shape)
        if total is None:
            return a
        flows = self._widest_flows()
        flows *= min(1, total / flows.sum())
        # The north-west corner rule of transport: a class's rows fill up in turn, rival by rival.
        for label, flow in enumerate(flows):
            rows = self.layout.own == label
            to_rivals = flow[np.arange(len(flow)) != label]
            a[rows] = _overlaps(_edges(self.cap[rows, 0]), _edges(to_rivals))
        return self.snap(a, TERM_ROUNDING * len(a))

    def _class_capacities(self, rows: Mask | slice = slice(None)) -> list[float]:
        own = self.layout.own[rows]
        capacity = self.cap[rows, 0]
        return [math.fsum(capacity[own == c].tolist()) for c in range(self.layout.n_classes)]

    def _widest_flows(self) -> Floats:
        """flows[c, y], the sum of a[i, y] over the rows of class c, with the greatest total."""
        k = self.layout.n_classes
        sizes = np.array(self._class_capacities())
        if not self.has_intercept:  # nothing must balance, so each class gives all to the next
            return sizes[:, None] * np.roll(np.eye(k), 1, axis=1)
        # Lay the classes around a circle, and pair every point with the one opposite.
        # No class takes more than half of the circle, so none is paired with itself.
        edges = _edges(np.minimum(sizes, sizes.sum() - sizes.max()))
        ahead = _overlaps(edges, edges + edges[-1] / 2)
        return (ahead + ahead.T) * (1 - np.eye(k))

    def _correction(self, a: Floats) -> Floats:
        """The least change that meets the equations, with each entry's room as its weight.

        An entry on a bound has no room, and stays. A row's unused cap counts as one more entry,
        so a full row keeps its sum.
        """
        n_rivals = a.shape[1]
        room = np.abs(a) * (1 - np.abs(a) / self.entry_cap)
        rows = np.flatnonzero(room.any(axis=1))
        room = room[rows, :, None]
        entries = n_rivals * rows[:, None] + np.arange(n_rivals)
        equations = self.equations(entries.ravel()).reshape(*entries.shape, len(self.in_force))

        unused = np.maximum(self.row_cap[rows] - a[rows].sum(axis=1), 0)
        row_room = unused + room.sum(axis=(1, 2))
        mean = (room * equations).sum(axis=1, keepdims=True) / row_room[:, None, None]
        moves = room * (equations - mean)  # one move of all the entries for each equation
        effect = np.tensordot(equations, moves, axes=([0, 1], [0, 1]))
        correction = np.zeros_like(a)
        correction[rows] = moves @ np.linalg.lstsq(effect, self.excess(a), DEPENDENT)[0]
        return correction

    def _circulation(self, a: Floats) -> Floats:
        """Shrink whole classes until they balance.

        The flows between the classes are the rates of a Markov chain, and the shares that the
        classes keep are a stationary law of it.
        """
        if not self.has_intercept:
            return a
        if self._is_signed:  # the two sides of zero stand for the classes
            sums = np.array([-a[a < 0].sum(), a[a > 0].sum()])
            if not sums.all():
                return 0 * a
            kept = sums.min() / sums
            return a * kept[(a > 0).astype(int)]
        own = self.layout.own
        generator = self.layout.spread(a).T @ np.eye(self.layout.n_classes)[own]
        given_up = np.linalg.lstsq(generator, generator.sum(axis=1), DEPENDENT)[0]
        kept = 1 - given_up
        kept[kept < NOTHING_KEPT] = 0
        return a * (kept / (kept.max() or 1))[own, None]

    def _with_total(self, a: Floats) -> Floats:
        """Scale balanced multipliers down to the total, or mix them with the widest up to it."""
        if self.total is None:
            return a
        if a.sum() >= self.total:
            return a * (self.total / a.sum())
        widest = self.corner(self.greatest_total())
        missing = self.total - a.sum()
        share = missing / max(widest.sum() - a.sum(), missing)
        return self.clip(a + share * (widest - a))

    def _fill_rows(self, a: Floats, rows: Mask) -> Floats:
        """Scale `rows` so that they sum to their caps exactly, in whatever order they are added.

        Each entry becomes a multiple of the cap's last digit, so no sum of them is rounded.
        """
        if rows.any():
            cap = self.row_cap[rows, None]
            grid = np.spacing(cap)
            scaled = a[rows] / a[rows].sum(axis=1, keepdims=True) * cap
            filled = np.floor(scaled / grid) * grid
            largest = np.arange(len(filled)), filled.argmax(axis=1)
            filled[largest] = 0
            filled[largest] = cap[:, 0] - filled.sum(axis=1)
            a[rows] = filled
        return a


def _edges(lengths: Floats) -> Floats:
    """The ends of intervals of these lengths, laid one after another from 0."""
    return np.concatenate([[0], lengths.cumsum()])


def _overlaps(edges: Floats, others: Floats) -> Floats:
    """The length that each interval of one partition of the line shares with each of another."""
    starts = np.maximum(edges[:-1, None], others[:-1])
    ends = np.minimum(edges[1:, None], others[1:])
    return np.maximum(ends - starts, 0)
