"""Put a working set into the terms of the compiled updates in `smo`, and take their result back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.expansion import CodedLayout
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import Subgradients, WorkingSet
from expfam_cvx.solvers.hinge.smo import update_pairs, update_rows
from expfam_cvx.solvers.monitor import Monitor

PAIRS_PER_ROW, LEAST_ROWS = 30, 1000
"""SMO has stalled after so many updates for each row. A small working set counts as more. Tuned."""
MOST_SWEEPS = 60
"""The same for three or more classes, where a sweep visits every row once. Tuned."""
SPELL = 10**8
"""Rows times updates: a fraction of a second, after which Ctrl-C and the time limit are seen."""
RIDGE_ROUNDINGS = 16
"""Of K's diagonal. Such a ridge outweighs the rounding of K, and only damps the steps."""
INSET = 20
"""A level keeps one part in so many away from the least and the greatest slope. Tuned."""
PENALTY = 0.1
"""The equations' share of a step's curvature. More slows the steps, and less slows b and rho."""
SWEEP_ROUNDING = 1e-13
"""What the rounding of many sweeps leaves between a multiplier and its bound."""


class Subproblem(NamedTuple):
    """Move the multipliers of `rows` until none of them is violated by more than `tolerance`."""

    a: Floats
    rows: Indices
    scores: Floats
    thresholds: Floats
    tolerance: float
    gives_up: Callable[[int], bool]
    """Whether another method should take over, now that so many rows have been slow."""


def moves_for(loss: Hinge) -> "PairMoves | RowMoves":
    return PairMoves(loss) if loss.layout.n_classes == 2 else RowMoves(loss)


def likeness_of(loss: Hinge) -> Floats:
    """How far a row's coefficient of one class moves the scores of each class, per unit of K."""
    assert isinstance(loss.layout, CodedLayout)
    return loss.scale * loss.layout.code @ loss.layout.code.T


class PairMoves:
    """One margin for each row, in the variables z = sign a.

    In z, each equation keeps the sum of one *group* of rows, so a pair from one group can move.
    An intercept keeps the sum of y a over all rows, and a total keeps the sum of a. Together, they
    keep the sum in each class. The multiplier of a group's sum is its *level*.
    """

    def __init__(self, loss: Hinge) -> None:
        self.loss = loss
        own = loss.layout.own
        has_intercept = loss.dual_set.has_intercept
        self.y = loss.layout.sign[:, 0]
        self.n_groups = int(has_intercept) + int(loss.has_rho)
        self.group = own if self.n_groups == 2 else np.zeros(len(own), np.intp)
        self.has_only_total = loss.has_rho and not has_intercept
        self.sign = np.ones_like(self.y) if self.has_only_total else self.y

        cap = self.sign * loss.dual_set.entry_cap[:, 0]
        floor = -cap if loss.is_signed else 0
        self.bounds = np.array([np.minimum(cap, floor), np.maximum(cap, floor)])
        """The least and the greatest z."""
        likeness = likeness_of(loss)
        self.curve = likeness[0, 0] + likeness[1, 1] - 2 * likeness[0, 1]
        """The dual's curvature, per unit of K."""

    def thresholds(self, a: Floats, surplus: Floats, guess: Floats) -> Floats:
        """The (b, rho) at which as many z want to rise as to fall, so that each finds a partner."""
        floor, cap = self.bounds
        low, high = Subgradients.at(self.sign * a[:, 0], floor, cap, self.loss.tube)
        slopes = self.sign * surplus[:, 0]
        levels = np.zeros(2)
        for group in range(self.n_groups):
            is_member = self.group == group
            rising = (slopes + high)[is_member & np.isfinite(high)]
            falling = (slopes + low)[is_member & np.isfinite(low)]
            levels[group] = _even_level(rising, falling)
        return self.thresholds_at(levels)

    def thresholds_at(self, levels: Floats) -> Floats:
        """The (b, rho) that cancel these slopes in the groups."""
        if self.has_only_total:
            return np.array([0, 0, levels[0]])
        of_first = levels[0]
        of_second = levels[1] if self.n_groups == 2 else of_first
        return np.array([0, -(of_first + of_second) / 2, (of_second - of_first) / 2])

    def chunk(self, rows: Indices, is_damped: bool) -> tuple[Indices, Floats, Indices]:
        """`rows` by group, the curvature of their z in units of `curve`, and the groups' edges."""
        if self.n_groups == 2:
            rows = rows[np.argsort(self.group[rows], kind="stable")]
        K = _block(self.loss, rows, is_damped)
        if self.has_only_total and self.loss.layout.has_classes:
            y = self.y[rows]  # the labels are not in z, so they go into K
            K *= y
            K *= y[:, None]
        if not self.n_groups:
            return rows, K, np.zeros(0, dtype=np.intp)
        n_in_first = len(rows) - int(np.count_nonzero(self.group[rows]))
        return rows, K, np.array(sorted({0, n_in_first, len(rows)}))

    def descend(self, subproblem: Subproblem, monitor: Monitor) -> tuple[Floats, Floats, bool]:
        """Better multipliers, their thresholds, and whether `rows` met the tolerance."""
        a, rows, scores, thresholds, tolerance, _ = subproblem
        loss = self.loss
        rows, K, edges = self.chunk(rows, is_damped=True)
        sign = self.sign[rows]
        z = sign * a[rows, 0]
        surplus = loss.layout.margins(scores) - loss.linear

        # Each multiplier keeps to one side of the tube's kink, where the dual is a quadratic.
        side = WorkingSet.at(loss, a).sides(surplus, thresholds)[rows, 0]
        far = sign * side * loss.dual_set.entry_cap[rows, 0]
        bounds = np.array([np.minimum(far, 0), np.maximum(far, 0)])
        # The thresholds shift each group as one, and spare single precision the digits.
        shifted = loss.dual_set.shifted(surplus, thresholds)[rows, 0]
        gradient = sign * (shifted + loss.tube * side) / self.curve
        tolerance /= self.curve

        budget = PAIRS_PER_ROW * max(len(rows), LEAST_ROWS)
        spell = min(budget, SPELL // len(rows))
        for _ in range(budget // spell):
            has_converged = update_pairs(K, z, gradient, bounds, edges, tolerance, spell)
            if has_converged or monitor.expired:
                break
        moved = a.copy()
        moved[rows, 0] = sign * np.clip(z, *bounds)
        return moved, thresholds, has_converged


class RowMoves:
    """Three or more classes. The equations hold only in the limit, as b and rho are learnt."""

    def __init__(self, loss: Hinge) -> None:
        self.loss = loss
        self.likeness = likeness_of(loss)

    def thresholds(self, a: Floats, surplus: Floats, guess: Floats) -> Floats:
        """The updates learn them, so they are already the best that is known."""
        return guess

    def descend(self, subproblem: Subproblem, monitor: Monitor) -> tuple[Floats, Floats, bool]:
        """Better multipliers, their thresholds, and whether `rows` met the tolerance."""
        a, rows, scores, thresholds, tolerance, gives_up = subproblem
        layout = self.loss.layout
        dual_set = self.loss.dual_set
        K = _block(self.loss, rows, is_damped=True)
        own = layout.own[rows]
        cap = dual_set.entry_cap[rows, 0]
        p = dual_set.shares(a)[rows]
        scores = np.array(scores[rows].T, K.dtype, order="C")
        excess = dual_set.excess(a)
        penalty = PENALTY * K.diagonal().mean() * self.likeness.diagonal().mean()
        penalties = penalty * dual_set.in_force
        # The updates take the whole margin that is asked for in the place of rho.
        asked = np.append(np.zeros(layout.n_classes), self.loss.threshold)
        thresholds = thresholds + asked

        rng = np.random.default_rng(0)
        for sweep in range(1, MOST_SWEEPS + 1):
            # A fresh order each time: a fixed one is slower when the rows have much in common.
            order = rng.permutation(len(rows))
            steepest = update_rows(
                K, p, scores, own, cap, self.likeness, thresholds, excess, penalties, order
            )
            if steepest <= tolerance or monitor.expired:
                break
            if sweep == MOST_SWEEPS // 2 and gives_up(len(rows)):  # sweeps are dear, so ask early
                break
        moved = a.copy()
        moved[rows] = np.take_along_axis(p, layout.rivals[rows], axis=1)
        moved[rows] = dual_set.snap(moved, SWEEP_ROUNDING)[rows]
        return moved, thresholds - asked, steepest <= tolerance


def _block(loss: Hinge, rows: Indices, is_damped: bool) -> Floats:
    """K among `rows`."""
    K = loss.space.basis.block(rows, rows)
    if is_damped:
        K.flat[:: len(K) + 1] *= 1 + RIDGE_ROUNDINGS * np.finfo(K.dtype).eps
    return K


def _even_level(rising: Floats, falling: Floats) -> float:
    """The level with as many of the `rising` slopes below it as of the `falling` ones above."""
    # That is so where the slopes of either kind below it are as many as all the falling ones.
    both = np.concatenate([rising, falling])
    middle = min(len(falling), len(both) - 1)
    both.partition(middle)  # for two places at once, NumPy has a far slower method
    before = both[:middle].max() if 0 < middle == len(falling) else both[middle]
    level = (before + both[middle]) / 2
    # Among ties that level may leave one side with no violator, so it keeps off the ends.
    low = rising.min(initial=level)
    high = falling.max(initial=level)
    inset = (high - low) / INSET
    return float(min(max(level, low + inset), high - inset))
