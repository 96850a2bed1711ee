"""Decomposition: bring a large hinge's dual near its optimum, a working set of rows at a time.

Problem: the quadratic program of `losses/kkt.py`, to a given accuracy of the margins, while only
the working set's block of K is ever held. An exact method then has little left to do.

A round chooses the free rows and some violators, and lets SMO move those while the others stay.

Invariant: the multipliers are within their bounds, and `scores` are theirs. With two classes the
equations hold too, and the objective falls. With more, the equations hold only in the limit.

Termination: the margins meet the accuracy, or else it gives up: when the gap stops halving, when
nothing moves, or when SMO crawls on a face that another method can finish.

Source: Osuna, Freund and Girosi, An improved training algorithm for support vector machines (1997).
"""

from collections.abc import Callable

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import WorkingSet
from expfam_cvx.solvers.hinge.patience import Patience
from expfam_cvx.solvers.hinge.subproblems import Subproblem, moves_for
from expfam_cvx.solvers.monitor import Monitor

MOST_ROWS = 12_000
"""A working set that leaves out free rows converges slowly, so the limit is a generous one."""
LEAST_NEW_ROWS, MOST_NEW_ROWS = 500, 2000
"""The violators that a working set has room for. Between these it grows with the support. Tuned."""
FREE_PER_NEW_ROW, USED_PER_NEW_ROW = 2, 4
"""There is room for one more with every so many free rows, and multipliers in use. Tuned."""
NEAR_ROWS, FREE_PER_NEAR_ROW = 300, 4
"""Under a smooth kernel the violators all pull one way. Rows near their margins pull back.

So do free rows, of which so many take the place of one. Tuned.
"""
WORST_ROWS, ROUND_GAIN = 50, 10
"""A round aims to beat the median violation of so many worst rows by this factor. Tuned.

More accuracy would be undone by the rows that are left out.
"""
WHOLE_GAIN = 30
"""The same, where no violator is left out. Tuned."""
PATIENCE, STALL_COST = 40, 8
"""Rounds in which the gap must halve. One whose updates ran out counts as several. Tuned."""
CRAWLING_GAP = 0.01
"""Below it the face is near enough to the optimum's for the active-set method to finish."""
FEW_CHANGES, FREE_PER_CHANGE = 20, 200
"""A face hardly changes if so many entries do, and one more for every so many free ones. Tuned."""
FINAL_ACCURACY = 1e-9
"""An accuracy beyond this is asked for only where the face is too large for that method."""
LEAST_MARGIN = 1e-3
"""Of the largest margin. A rho near zero would ask for an accuracy that SMO never reaches."""


def approach(
    loss: Hinge,
    a: Floats,
    thresholds: Floats,
    accuracy: float,
    monitor: Monitor,
    gives_up: Callable[[int], bool] = lambda _: False,
    scores: Floats | None = None,
) -> tuple[Floats, Floats, bool]:
    """Multipliers and (b, rho) near the optimum, and whether the margins met `accuracy`.

    `gives_up` is asked whenever the updates on a working set, of so many rows, are slow.
    `scores` are those of `a`, if the caller has them, and are kept up to date in place.
    """
    space = loss.space
    moves = moves_for(loss)
    if scores is None:
        scores = space.scores(space.v(loss.scale * a))
    patience = Patience(PATIENCE, factor=2)
    while True:
        surplus = loss.layout.margins(scores) - loss.linear
        thresholds = moves.thresholds(a, surplus, thresholds)
        held = WorkingSet.at(loss, a)
        violation = held.worst_by_row(surplus, thresholds)
        gap = held.gap(surplus, thresholds)
        monitor.report("working sets", gap)
        goal = accuracy * margin_size(loss, surplus, thresholds)
        is_accurate = bool(violation.max() <= goal)
        if is_accurate or patience.is_spent or monitor.expired:
            return a, thresholds, is_accurate

        rows = _working_set(loss, a, held.moving, violation)
        among_worst = float(np.median(np.sort(violation[rows])[-WORST_ROWS:]))
        # Aiming below the goal leaves room for SMO's rounding, and for new thresholds.
        has_all_violators = np.sum(violation[rows] > 0) == np.sum(violation > 0)
        gain = WHOLE_GAIN if has_all_violators else ROUND_GAIN
        tolerance = max(goal / 2, among_worst / gain)
        subproblem = Subproblem(a, rows, scores, thresholds, tolerance, gives_up)
        moved, thresholds, has_converged = moves.descend(subproblem, monitor)
        scores += space.scores(space.v(loss.scale * (moved - a)))

        patience.spend(1 if has_converged else STALL_COST)
        patience.observe(gap)
        if not has_converged:
            can_be_finished = gap < CRAWLING_GAP and accuracy > FINAL_ACCURACY
            if gives_up(len(rows)) or (can_be_finished and _keeps_its_face(held, moved)):
                return moved, thresholds, False
        if np.array_equal(a, moved):
            return moved, thresholds, False
        a = moved


def margin_size(loss: Hinge, surplus: Floats, thresholds: Floats) -> float:
    """The margin that is asked for, which violations are measured against."""
    if loss.threshold:
        return loss.threshold
    return max(loss.margin_size(thresholds[-1]), LEAST_MARGIN * np.abs(surplus).max())


def widened(loss: Hinge, a: Floats, violation: Floats, is_kept: Mask, count: int) -> Indices:
    """The rows that are kept, and `count` more that violate their conditions or nearly do."""
    is_chosen = is_kept.copy()
    is_chosen[_draw(loss, a, violation, np.flatnonzero(~is_kept), count)] = True
    return np.flatnonzero(is_chosen)


def _working_set(loss: Hinge, a: Floats, moving: Mask, violation: Floats) -> Indices:
    """The free rows, some violators, and the rows that are nearest to being violators."""
    is_free = moving.any(axis=1)
    is_violated = violation > 0
    free = np.flatnonzero(is_free)
    n_used = int(np.count_nonzero(a))

    n_new = LEAST_NEW_ROWS + len(free) // FREE_PER_NEW_ROW + n_used // USED_PER_NEW_ROW
    n_new = min(n_new, MOST_NEW_ROWS)
    new = _draw(loss, a, violation, np.flatnonzero(~is_free & is_violated), n_new)
    n_near = max(NEAR_ROWS - len(free) // FREE_PER_NEAR_ROW, 0)
    near = _draw(loss, a, violation, np.flatnonzero(~is_free & ~is_violated), n_near)

    worst_first = free[np.argsort(-violation[free], kind="stable")]
    kept = worst_first[: MOST_ROWS - len(new) - len(near)]
    return np.sort(np.concatenate([kept, new, near]))


def _draw(loss: Hinge, a: Floats, violation: Floats, rows: Indices, count: int) -> Indices:
    """`count` of `rows`: the violators and the nearest others, or a draw from the violators.

    The worst violators alone would be one cluster of outliers, so chance grows with violation.
    """
    if len(rows) <= count:
        return rows
    violators = rows[violation[rows] > 0]
    if len(violators) <= count:
        return rows[np.argpartition(-violation[rows], count)[:count]]

    # The equations need partners, so no kind of violator may crowd out the others. A kind is a
    # class and one of the three signs of a multiplier, and its share grows as the root of its size.
    sign = np.sign(a[violators].sum(axis=1)).astype(int)
    kind = 3 * loss.layout.own[violators] + sign % 3
    chance = violation[violators] / np.bincount(kind, violation[violators])[kind]
    chance *= np.sqrt(np.bincount(kind))[kind]
    # The first to end exponential waits are a weighted draw without replacement. The seed comes
    # from the problem, so that a solve repeats.
    waits = np.random.default_rng(len(violators)).exponential(size=len(violators)) / chance
    return violators[np.argpartition(waits, count)[:count]]


def _keeps_its_face(held: WorkingSet, moved: Floats) -> bool:
    """Whether nearly the same multipliers are free after a move."""
    n_changes = np.sum(held.loss.dual_set.is_free(moved) != held.moving)
    return bool(n_changes <= FEW_CHANGES + held.moving.sum() / FREE_PER_CHANGE)
